"""Stamps what a symbol rests on beyond the reach of its fingerprint. The result is a stamp's `reads`.

That is the constants in other files, the constants behind a constant, the fields that a constructor sets,
the methods of an annotated parameter, the functions behind a framework's alias, and the list of an enum's members.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from moorline.base.files import digest
from moorline.code import instances
from moorline.code.entries import entry_read
from moorline.code.fingerprints import Fingerprints, StampEntry, pack_entries, unpack_entries
from moorline.code.names import Target
from moorline.code.source_file import File
from moorline.code.values import FUNCTIONS
from moorline.code.wider_names import WiderNames

# The mark that comes between a name and its hash.
CONSTANT, FIELD, METHOD, ENUM, CALLEE = "=", "~", ":", "+", ">"
_MAX_CONSTANTS_FOLLOWED = 200
_ENUM_BASE = re.compile(r"(?:Enum|Flag|Choices)$")


class IndirectUse(NamedTuple):
    """One name in a symbol's code, and what stands behind it."""

    name: str  # As the symbol spells it. It is empty for the members of an enum.
    mark: str
    hash: str
    targets: list[Target]  # The definitions that the hash covers, nearest first.
    text: str = ""  # For a field, the code of its value.
    is_called: bool = False  # For a constant, True if the symbol calls it or one of its methods.
    is_object: bool = False  # For a field, True if its value has entries, which are uses of their own.


class IndirectUses:
    def __init__(self, fingerprints: Fingerprints) -> None:
        self._fingerprints = fingerprints
        self._names = WiderNames(fingerprints.snapshot)

    def stamp(self, file: File, name: str) -> str:
        return pack_entries(StampEntry(use.name, use.mark, use.hash) for use in self.all(file, name))

    def all(self, file: File, name: str) -> list[IndirectUse]:
        """Find a symbol's indirect uses, leaving out any that its fingerprint covers in full."""
        direct = {
            found for user in _users(file, name) for _, found in self._fingerprints.constants_read(file, user)
        }

        def is_covered(use: IndirectUse) -> bool:
            if use.mark == CALLEE:
                callees = self._fingerprints.callees(file, name, use.name)
                return bool(callees) and self._fingerprints.joint_hash(callees) == use.hash
            return use.mark == CONSTANT and direct.issuperset(use.targets)

        found = (self._find(file, name, use, mark) for use, mark in self._candidates(file, name))
        return [use for use in found if use and not is_covered(use)]

    def changed(self, file: File, name: str, stamped: str) -> Iterator[IndirectUse]:
        """Yield each stamped use that the symbol still has, and that now means something else.

        One that leads nowhere any more has no hash and no targets.
        """
        candidates = self._candidates(file, name)
        for entry in unpack_entries(stamped):
            if (entry.name, entry.mark) in candidates:
                now = self._find(file, name, entry.name, entry.mark)
                if now is None or not entry.matches(now.hash):
                    yield now or IndirectUse(entry.name, entry.mark, "", [])

    def _candidates(self, file: File, name: str) -> list[tuple[str, str]]:
        """List each name and mark that could have an entry. This looks at no other file."""
        kind = file.table.kinds[name]
        reads = sorted({use for user in _users(file, name) for use in file.hashes(user).reads})
        candidates = [(use, CONSTANT) for use in reads]
        if kind == "class":
            candidates.append(("", ENUM))
        elif self._names.has_aliases(file):
            candidates += [(use, CALLEE) for use in sorted({*reads, *file.hashes(name).calls})]
        if kind == "method":
            candidates += [(field, FIELD) for field in _fields_read(file, name)]
        if kind in FUNCTIONS:
            candidates += [(use, METHOD) for use in _parameter_uses(file, name)]
        return candidates

    def _find(self, file: File, name: str, use: str, mark: str) -> IndirectUse | None:
        if mark == ENUM:
            return _enum_members(file, name)
        if mark == FIELD:
            return self._field(file, name, use)
        if mark == CALLEE:
            aliased = self._fingerprints.aliased
            callees = aliased.functions_behind(file, name, use)
            return IndirectUse(use, CALLEE, aliased.joint_hash(callees), callees) if callees else None
        if mark == METHOD:
            return self._member_of_parameter(file, name, use)
        users = [user for user in _users(file, name) if use in file.hashes(user).reads]
        user = Target(file, users[0])
        is_called = use in file.hashes(user.name).calls
        first = next(self._constants(user, [use]), None)
        if first and (entry := entry_read(file, use, first)):
            behind = [each for each in self._constants_behind(first, entry.reads) if each != first]
            joint_hash = _joint_hash([entry.hash, *_values(behind)])
            return IndirectUse(use, CONSTANT, joint_hash, [first, *behind], is_called=is_called)
        constants = self._constants_behind(user, [use])
        # A class's own fields are compared one by one.
        constants = [
            each for each in constants if each.file is not file or each.name not in _users(file, name)
        ]
        if not constants:
            return None
        return IndirectUse(use, CONSTANT, _joint_hash(_values(constants)), constants, is_called=is_called)

    def _constants_behind(self, user: Target, uses: Iterable[str]) -> list[Target]:
        """Find the constants that these names mean, those that they are defined from, and so on."""
        found = list(dict.fromkeys(self._constants(user, uses)))
        for constant in found:  # The list grows as more are found.
            if len(found) > _MAX_CONSTANTS_FOLLOWED:
                break
            further = self._constants(constant, constant.file.hashes(constant.name).reads)
            found += [each for each in dict.fromkeys(further) if each not in found]
        return found

    def _constants(self, user: Target, uses: Iterable[str]) -> Iterator[Target]:
        for use in uses:
            for target in self._names.find(user.file, user.name, use):
                if target.name in target.file.table.constants:
                    yield target

    def _field(self, file: File, name: str, field: str) -> IndirectUse | None:
        """Hash what the constructors of a method's class, or of its ancestors, give to a field."""
        owner = name.rpartition(".")[0]
        declared = self._names.member(file, owner, field.lstrip("."))
        if not declared and not field.startswith((".", "@")):
            return None  # A bare name is a field only if the class declares it.
        for constructor in self._constructors(file, owner):
            fields = _assigned_fields(constructor)
            assigned = fields.get(field.lstrip("."))
            if assigned and constructor != (file, name):
                paths = [read for read in _paths_read(file, name) if f"{read}.".startswith(f"{field}.")]
                if paths and all(path != field and path.lstrip(".") in fields for path in paths):
                    return None  # The method reads only entries of the field, and those have their own uses.
                is_object = any(other.startswith(f"{field.lstrip('.')}.") for other in fields)
                constants = self._constants_behind(constructor, assigned.reads)
                joint_hash = _joint_hash([assigned.hash, *_values(constants)])
                targets = [constructor, *constants]
                return IndirectUse(field, FIELD, joint_hash, targets, assigned.text, is_object=is_object)
        if declared and _is_parameter_with_default(declared):
            own_hash = self._fingerprints.symbol_hash(*declared)
            return IndirectUse(
                field, FIELD, own_hash, [declared], declared.file.symbols[declared.name].signature
            )
        return None

    def _constructors(self, file: File, owner: str) -> Iterator[Target]:
        """Yield the constructors of a class and its ancestors. Rust and Go have them only by convention."""
        for ancestor in self._names.ancestors(file, owner):
            own_name = ancestor.name.rpartition(".")[2]
            methods = [ancestor.file.language.constructor or own_name, "new"]
            for name in (*(f"{ancestor.name}.{method}" for method in methods), f"New{own_name}"):
                found = self._names.nearby(ancestor.file, name)
                if found and found.file.table.kinds[found.name] in FUNCTIONS:
                    yield found
            if ancestor.file.path.endswith(".kt") and ancestor.name in ancestor.file.table.kinds:
                yield ancestor

    def _member_of_parameter(self, file: File, name: str, use: str) -> IndirectUse | None:
        found = self._names.find(file, name, _parameter_uses(file, name)[use])
        members = [
            each
            for each in found
            if each != (file, name)
            and (each.file.table.kinds[each.name] in FUNCTIONS or each.name in each.file.table.constants)
        ]
        hashes = [self._fingerprints.symbol_hash(*member) for member in members]
        return IndirectUse(use, METHOD, _joint_hash(hashes), members) if members else None


def _users(file: File, name: str) -> list[str]:
    """Return the symbol and, for a class, its fields."""
    kinds = file.table.kinds
    if kinds[name] != "class":
        return [name]
    return [name, *(other for other in kinds if other.startswith(f"{name}.") and kinds[other] == "constant")]


def _is_parameter_with_default(field: Target) -> bool:
    """Return True for a field such as Kotlin's `class Client(val tries: Int = 3)`, which counts as no constant."""
    table = field.file.table
    is_plain_field = table.kinds[field.name] == "constant" and field.name not in table.constants
    return is_plain_field and "=" in field.file.symbols[field.name].signature


def _fields_read(file: File, name: str) -> list[str]:
    reads = file.hashes(name).reads
    paths = _paths_read(file, name)
    fields = paths | {f".{path.split('.')[1]}" for path in paths}
    if file.language.implicit_members:
        fields.update(use.partition(".")[0] for use in reads if not use.startswith("."))
        fields.update(
            file.fact(f"variables {name}", lambda parsed: instances.instance_variables(parsed, name))
        )
    return sorted(fields)


def _paths_read(file: File, name: str) -> set[str]:
    """Return what a method reads from its own object, at most two names deep, as in `.options.timeout`."""
    reads = (use for use in file.hashes(name).reads if use.startswith(".") and not use.startswith(".."))
    return {".".join(use.split(".")[:3]) for use in reads}


def _parameter_uses(file: File, name: str) -> dict[str, str]:
    uses: dict[str, str] = file.fact(
        f"parameters {name}", lambda parsed: instances.parameter_uses(parsed, name)
    )
    return uses


def _assigned_fields(constructor: Target) -> dict[str, instances.AssignedField]:
    file, name = constructor
    rows = file.fact(f"assigned {name}", lambda parsed: instances.assigned_fields(parsed, name))
    return {field: instances.AssignedField(*row) for field, row in rows.items()}


def _enum_members(file: File, name: str) -> IndirectUse | None:
    own_name = re.escape(name.rpartition(".")[2])
    is_declared = re.search(rf"\benum\s+(?:\w+\s+)?{own_name}\b", file.symbols[name].signature)
    if is_declared or any(map(_ENUM_BASE.search, file.table.bases.get(name, ()))):
        members = _users(file, name)[1:]
    else:
        constants_of_type = file.language.constants_of_type
        constants = constants_of_type(file.source, name) if constants_of_type else []
        members = [constant for constant in constants if constant in file.table.kinds]
        if not members:
            return None
    joint_hash = _joint_hash(sorted(member.removeprefix(name) for member in members))
    return IndirectUse("", ENUM, joint_hash, [Target(file, member) for member in members])


def _values(constants: Iterable[Target]) -> Iterator[str]:
    return (constant.file.hashes(constant.name).value for constant in constants)


def _joint_hash(hashes: Iterable[str]) -> str:
    return digest(" ".join(hashes))
