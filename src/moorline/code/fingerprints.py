"""Stamps a symbol together with what it uses, and compares an old stamp with today's code."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from moorline.base.files import digest
from moorline.code.names import AliasedNames, Names, Target
from moorline.code.snapshot import tracked_cache
from moorline.code.source_file import File
from moorline.code.values import CHANGED, FUNCTIONS, SAME, Comparison, Stamp

_FIELD, _FUNCTION, _IMPORT = "=", ":", "<"
_SHORT_HASH = 6
_GONE = "which is gone"


class StampEntry(NamedTuple):
    """One of the entries in a stamp's `members` or `calls`, which are stored with a space between them."""

    name: str  # Empty for a class's header.
    mark: str  # Says whether it is a field, a function or an import.
    hash: str

    def matches(self, full_hash: str) -> bool:
        return full_hash[:_SHORT_HASH] == self.hash[:_SHORT_HASH]


class Fingerprints:
    """Computes and compares the stamps of symbols. Here a fingerprint has no scheme number before it."""

    def __init__(self, names: Names) -> None:
        self.names = names
        self.snapshot = names.snapshot

    @cached_property
    def aliased(self) -> "Fingerprints":
        """The same rules, with names followed through frameworks' aliases too."""
        return _AliasedFingerprints(AliasedNames(self.snapshot))

    def stamp(self, file: File, name: str) -> Stamp:
        calls = {entry.name: entry for entry in self.outside_imports(file, name)}
        if file.table.kinds[name] == "class":
            members = self._members(file, name).values()
            return Stamp(_class_hash(members), pack_entries(members), pack_entries(calls.values()))
        for use, callees in self.functions_used(file, name).items():
            calls[use] = StampEntry(use, _FUNCTION, self.joint_hash(callees))
        return Stamp(self.symbol_hash(file, name), calls=pack_entries(calls.values()))

    def functions_used(self, file: File, name: str) -> dict[str, list[Target]]:
        """Find the functions that a symbol calls, passes on or reads as properties, by its names for them."""
        own = file.hashes(name)
        found = {}
        for use in dict.fromkeys([*own.calls, *own.reads]):
            if callees := self.functions_behind(file, name, use):
                found[self._shortest_spelling(file, name, use)] = callees
        return found

    def functions_behind(self, file: File, name: str, use: str) -> list[Target]:
        """Return `callees` if the symbol calls `use` or takes it as a function's value, and otherwise none."""
        is_used = use in file.hashes(name).calls or (
            file.language.function_values and any(map(_is_plain_function, self.names.find(file, name, use)))
        )
        return self.callees(file, name, use) if is_used else []

    def _shortest_spelling(self, file: File, name: str, use: str) -> str:
        """Shorten `self.order.total` to `self.order` where both lead to the property `order`."""
        while True:
            shorter = use.rpartition(".")[0]
            if not shorter.strip(".") or self.names.find(file, name, shorter) != self.names.find(
                file, name, use
            ):
                return use
            use = shorter

    def outside_imports(self, file: File, name: str) -> Iterator[StampEntry]:
        """Yield the imported names that a symbol uses and that lead to nothing in the repository."""
        for use in file.hashes(name).reads:
            local = use.partition(".")[0]
            if local in file.table.bindings and not self.names.find(file, name, use):
                yield StampEntry(local, _IMPORT, _origin_hash(file, local))

    def compare(self, file: File, name: str, stamp: Stamp) -> Comparison:
        comparison = self._compare(file, name, stamp)
        if comparison == SAME or not self.names.has_aliases(file):
            return comparison
        # Moorline 0.2 followed aliases in clones that had the framework's generated tsconfig, so its stamps may
        # cover the code behind them.
        aliased = self.aliased._compare(file, name, stamp)
        is_better = aliased == SAME or comparison.state == "changed" or comparison.detail.endswith(_GONE)
        return aliased if is_better and aliased.state != "changed" else comparison

    def _compare(self, file: File, name: str, stamp: Stamp) -> Comparison:
        if file.table.kinds[name] == "class":
            comparison = self._compare_class(file, name, stamp)
            if comparison != SAME:
                return comparison
        elif self.symbol_hash(file, name) != stamp.fingerprint:
            return CHANGED
        for _, detail in self.changed_uses(file, name, stamp):
            return Comparison("suspect", detail)
        return SAME

    def changed_uses(self, file: File, name: str, stamp: Stamp) -> Iterator[tuple[str, str]]:
        """Yield each name in the stamp's `calls` that now means other code, with words that say so."""
        for entry in unpack_entries(stamp.calls):
            use = entry.name
            if entry.mark == _IMPORT:
                if not entry.matches(_origin_hash(file, use)):
                    yield use, f"uses `{use}`, whose import changed"
                continue
            callees = self.callees(file, name, use) if use.strip(".") else []
            if callees and entry.matches(self.joint_hash(callees)):
                continue
            verb = "calls" if use in file.hashes(name).calls else "uses"
            if callees:
                yield use, f"{verb} `{callees[0].name}`, which changed"
            else:
                yield use, f"{verb} `{use.lstrip('.')}`, {_GONE}"

    def uses(self, file: File, name: str) -> list[Target]:
        """Find the constants that a symbol reads and the functions that it calls, or that its members do."""
        users = [name]
        if file.table.kinds[name] == "class":
            users += [other for other in file.table.kinds if other.startswith(f"{name}.")]
        found: list[Target] = []
        for user in users:
            found += [constant for _, constant in self.constants_read(file, user)]
            found += [callee for callees in self.functions_used(file, user).values() for callee in callees]
        return [used for used in dict.fromkeys(found) if used.file is not file or used.name not in users]

    def constants_read(self, file: File, name: str) -> Iterator[tuple[str, Target]]:
        """Yield each constant that a symbol reads, after the symbol's own name for it."""
        for use in file.hashes(name).reads:
            for target in self.names.find(file, name, use):
                if target.name in target.file.table.constants:
                    yield use, target

    def _compare_class(self, file: File, name: str, stamp: Stamp) -> Comparison:
        if _class_hash(self._members(file, name).values()) == stamp.fingerprint:
            return SAME
        if not any(unpack_entries(stamp.members)):
            return CHANGED
        changes = [comparison for _, comparison in self.changed_members(file, name, stamp)]
        return min(changes, key=lambda comparison: comparison.state != "changed", default=SAME)

    def changed_members(self, file: File, name: str, stamp: Stamp) -> Iterator[tuple[str, Comparison]]:
        """Yield each of the stamp's members that is gone or different. The class's header has an empty name."""
        members = self._members(file, name)
        for entry in unpack_entries(stamp.members):
            member = entry.name
            if member in members:
                now = members[member].hash
            elif elsewhere := self.names.nearby(file, f"{name}.{member}"):
                now = self.symbol_hash(*elsewhere)
            else:
                yield member, Comparison("changed", f"lost its member `{member}`")
                continue
            if entry.matches(now):
                continue
            if entry.mark == _FIELD:
                what = f"field `{member}`" if member else "header"
                yield member, Comparison("changed", f"changed its {what}")
            else:
                yield member, Comparison("suspect", f"changed its method `{member}`")

    @tracked_cache
    def symbol_hash(self, file: File, name: str) -> str:
        """Hash the symbol's own tokens and the value of each constant that it reads."""
        own = file.hashes(name).own
        values = [
            f"{use}={constant.file.hashes(constant.name).value}"
            for use, constant in self.constants_read(file, name)
        ]
        return digest(" ".join([own, *values]), 16) if values else own

    def joint_hash(self, targets: list[Target]) -> str:
        if len(targets) == 1:
            return self.symbol_hash(*targets[0])
        return digest(" ".join(sorted(self.symbol_hash(*target) for target in targets)))

    def callees(self, file: File, name: str, use: str) -> list[Target]:
        """Find the functions that run when the symbol `name` calls `use`. Calling a class runs its constructor."""
        callees = []
        for target in self.names.find(file, name, use):
            kind = target.file.table.kinds[target.name]
            if kind in FUNCTIONS:
                callees.append(target)
            elif kind == "class":
                constructor = target.file.language.constructor or target.name.rpartition(".")[2]
                if found := self.names.member(target.file, target.name, constructor):
                    callees.append(found)
        return [callee for callee in callees if callee != (file, name)]

    def _members(self, file: File, name: str) -> dict[str, StampEntry]:
        prefix = f"{name}."
        members = {"": StampEntry("", _FIELD, self.symbol_hash(file, name))}
        for other, kind in file.table.kinds.items():
            if other.startswith(prefix):
                member = other.removeprefix(prefix)
                mark = _FUNCTION if kind in FUNCTIONS else _FIELD
                members[member] = StampEntry(member, mark, self.symbol_hash(file, other))
        return members


class _AliasedFingerprints(Fingerprints):
    """A class of its own, because `tracked_cache` keeps one set of answers for each class."""


def _is_plain_function(target: Target) -> bool:
    """Constructors are left out, since in some languages every mention of a type would be taken for one."""
    owner, _, own_name = target.name.rpartition(".")
    constructors = (owner.rpartition(".")[2], target.file.language.constructor)
    return target.file.table.kinds[target.name] in FUNCTIONS and own_name not in constructors


def _origin_hash(file: File, local: str) -> str:
    """Hash where a name is imported from, which is all that can be known of code outside the repository."""
    return digest(" ".join(sorted(map(" ".join, file.table.bindings.get(local, ())))), _SHORT_HASH)


def _class_hash(members: Iterable[StampEntry]) -> str:
    """Hash every member, so that a stamp that has lost its `members` errs towards stale."""
    return digest(" ".join(map("".join, sorted(members))), 16)


def pack_entries(entries: Iterable[StampEntry]) -> str:
    return " ".join(
        entry.name.replace("%", "%25").replace(" ", "%20") + entry.mark + entry.hash[:_SHORT_HASH]
        for entry in entries
    )


def unpack_entries(packed: str) -> Iterator[StampEntry]:
    for entry in packed.split(" "):
        if len(entry) > _SHORT_HASH:
            name = entry[: -_SHORT_HASH - 1].replace("%20", " ").replace("%25", "%")
            yield StampEntry(name, mark=entry[-_SHORT_HASH - 1], hash=entry[-_SHORT_HASH:])
