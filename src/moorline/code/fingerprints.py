"""Fingerprints of symbols with what they use, and the judgement of an old stamp against today's code."""

from collections.abc import Iterator
from functools import partial

from moorline.base.files import digest
from moorline.code.names import Names, Target
from moorline.code.snapshot import File, tracked_cache
from moorline.code.values import CHANGED, FUNCTIONS, SAME, Comparison, Stamp

# A stamp's `members` and `calls` are entries with a space between: a name, a mark and a short hash.
# The entry with no name is a class's header.
_FIELD, _FUNCTION, _IMPORT = "=", ":", "<"
_SHORT = 6


class Stamps:
    """Here a fingerprint is the hash alone, with no scheme before it."""

    def __init__(self, names: Names) -> None:
        self.names = names
        self.layout = names.layout

    def stamp(self, file: File, name: str) -> Stamp:
        if file.table.kinds[name] == "class":
            members = self._members(file, name)
            return Stamp(_of_class(members), _pack(members), _pack(self._outside(file, name)))
        calls = {use: _FUNCTION + self._joint_hash(found) for use, found in self._run_by(file, name).items()}
        return Stamp(self._hash(file, name), calls=_pack(self._outside(file, name) | calls))

    def _run_by(self, file: File, name: str) -> dict[str, list[Target]]:
        """The functions that a symbol calls, passes on, or reads as properties, by the names that it gives them."""
        own, found, find = file.digest(name), {}, partial(self.names.find, file, name)
        named = own.reads if file.language.function_values else ()
        for use in [*own.calls, *(use for use in named if any(map(_is_plain_function, find(use))))]:
            if callees := self._callees(file, name, use):
                # `self.order.total` and `self.order.paid` are both `self.order`.
                while (shorter := use.rpartition(".")[0]).strip(".") and find(shorter) == find(use):
                    use = shorter
                found[use] = callees
        return found

    def _outside(self, file: File, name: str) -> dict[str, str]:
        """The imported names that a symbol uses and that lead to nothing in the repository."""
        return {
            local: _IMPORT + _origin(file, local)
            for use in file.digest(name).reads
            if (local := use.partition(".")[0]) in file.table.bindings
            if not self.names.find(file, name, use)
        }

    def compare(self, file: File, name: str, stamp: Stamp) -> Comparison:
        if file.table.kinds[name] == "class":
            if (verdict := self._compare_class(file, name, stamp)) != SAME:
                return verdict
        elif self._hash(file, name) != stamp.fingerprint:
            return CHANGED
        for use, mark, before in _unpack(stamp.calls):
            if mark == _IMPORT:
                if _origin(file, use) != before:
                    return Comparison("suspect", f"uses `{use}`, whose import changed")
                continue
            callees = self._callees(file, name, use) if use.strip(".") else []
            if not callees or self._joint_hash(callees)[:_SHORT] != before:
                verb = "calls" if use in file.digest(name).calls else "uses"
                what = (
                    f"`{callees[0][1]}`, which changed" if callees else f"`{use.lstrip('.')}`, which is gone"
                )
                return Comparison("suspect", f"{verb} {what}")
        return SAME

    def uses(self, file: File, name: str) -> list[Target]:
        """The constants that a symbol reads and the functions that it calls. A class's are its members'."""
        inner = [other for other in file.table.kinds if other.startswith(f"{name}.")]
        users = [name, *inner] if file.table.kinds[name] == "class" else [name]
        found: list[Target] = []
        for user in users:
            read = (target for use in file.digest(user).reads for target in self.names.find(file, user, use))
            found += [(home, constant) for home, constant in read if constant in home.table.constants]
            found += [callee for callees in self._run_by(file, user).values() for callee in callees]
        return [
            (home, other) for home, other in dict.fromkeys(found) if home is not file or other not in users
        ]

    def _compare_class(self, file: File, name: str, stamp: Stamp) -> Comparison:
        members = self._members(file, name)
        if _of_class(members) == stamp.fingerprint:
            return SAME
        entries = list(_unpack(stamp.members))
        if not entries:
            return CHANGED
        verdict = SAME
        for member, mark, before in entries:
            if member in members:
                now = members[member][1:]
            elif elsewhere := self.names.nearby(file, f"{name}.{member}"):
                now = self._hash(*elsewhere)
            else:
                return Comparison("changed", f"lost its member `{member}`")
            if now[:_SHORT] == before:
                continue
            if mark == _FIELD:
                what = f"field `{member}`" if member else "header"
                return Comparison("changed", f"changed its {what}")
            if verdict is SAME:
                verdict = Comparison("suspect", f"changed its method `{member}`")
        return verdict

    @tracked_cache
    def _hash(self, file: File, name: str) -> str:
        """Covers the symbol's own tokens and the value of each constant that it reads."""
        own = file.digest(name)
        values = [
            f"{use}={home.digest(constant).value}"
            for use in own.reads
            for home, constant in self.names.find(file, name, use)
            if constant in home.table.constants
        ]
        return digest(" ".join([own.own, *values]), 16) if values else own.own

    def _joint_hash(self, targets: list[Target]) -> str:
        if len(targets) == 1:
            return self._hash(*targets[0])
        return digest(" ".join(sorted(self._hash(*target) for target in targets)))

    def _callees(self, file: File, name: str, use: str) -> list[Target]:
        callees = []
        for home, callee in self.names.find(file, name, use):
            kind = home.table.kinds[callee]
            if kind in FUNCTIONS:
                callees.append((home, callee))
            elif kind == "class":
                constructor = home.language.constructor or callee.rpartition(".")[2]
                callees += filter(None, [self.names.member(home, callee, constructor)])
        return [callee for callee in callees if callee != (file, name)]

    def _members(self, file: File, name: str) -> dict[str, str]:
        prefix = f"{name}."
        members = {"": _FIELD + self._hash(file, name)}
        for other, kind in file.table.kinds.items():
            if other.startswith(prefix):
                mark = _FUNCTION if kind in FUNCTIONS else _FIELD
                members[other[len(prefix) :]] = mark + self._hash(file, other)
        return members


def _is_plain_function(target: Target) -> bool:
    """No constructor: in some languages, every mention of its type would be taken for it."""
    home, name = target
    owner, _, last = name.rpartition(".")
    return home.table.kinds[name] in FUNCTIONS and last not in (
        owner.rpartition(".")[2],
        home.language.constructor,
    )


def _origin(file: File, local: str) -> str:
    """Where a name is imported from: all that can be known of code outside the repository."""
    return digest(" ".join(sorted(map(" ".join, file.table.bindings.get(local, ())))), _SHORT)


def _of_class(members: dict[str, str]) -> str:
    """Covers every member, so that a stamp that has lost its `members` errs towards stale."""
    return digest(" ".join(name + entry for name, entry in sorted(members.items())), 16)


def _pack(entries: dict[str, str]) -> str:
    return " ".join(
        name.replace("%", "%25").replace(" ", "%20") + entry[: _SHORT + 1] for name, entry in entries.items()
    )


def _unpack(packed: str) -> Iterator[tuple[str, str, str]]:
    for entry in packed.split(" "):
        if len(entry) > _SHORT:
            name = entry[: -_SHORT - 1].replace("%20", " ").replace("%25", "%")
            yield name, entry[-_SHORT - 1], entry[-_SHORT:]
