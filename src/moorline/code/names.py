"""Follows a name from where it is used to where the repository defines it."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from moorline.code.language import Statement
from moorline.code.resolver import Resolver
from moorline.code.snapshot import Snapshot, tracked_cache
from moorline.code.source_file import File
from moorline.code.values import FUNCTIONS, Import

_MAX_REEXPORTS = 32
_MAX_ANCESTORS = 64


class Target(NamedTuple):
    """A symbol that a name leads to."""

    file: File
    name: str


class Reached(NamedTuple):
    """The first symbol along a dotted name, and the parts of the name that are left over."""

    file: File
    name: str
    rest: Sequence[str]


class Names:
    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self._resolvers: dict[object, Resolver] = {}

    def _resolver(self, file: File) -> Resolver:
        resolver_class = file.language.resolver or Resolver
        if resolver_class not in self._resolvers:
            self._resolvers[resolver_class] = resolver_class(self.snapshot)
        return self._resolvers[resolver_class]

    def imports(self, file: File, statements: Iterable[Statement]) -> list[Import]:
        resolver = self._resolver(file)
        return [
            Import(
                path=file.path,
                line=statement.line,
                spec=statement.spec,
                targets=found.targets,
                package=found.package,
                kind=found.kind,
                type_only=statement.type_only,
                names=tuple(statement.names),
            )
            for statement in statements
            if (found := resolver.resolve(file.path, statement))
        ]

    def find(self, file: File, user: str, use: str) -> list[Target]:
        """Find what `use` means inside the symbol `user`. An import with a fallback gives several answers."""
        owner = user.rpartition(".")[0]
        is_member = use.startswith(".")
        if not is_member and not file.language.implicit_members and file.table.kinds[user] == "method":
            # A method sees the namespaces around its class, but no class.
            owner = owner.rpartition(".")[0]
            while owner in file.table.kinds:
                owner = owner.rpartition(".")[0]
        return self._find(file, owner, use)

    @tracked_cache
    def _find(self, file: File, owner: str, use: str) -> list[Target]:
        starts = self._first_symbols(file, owner, use)
        starts += [made for reached in starts for made in self._classes_of_instance(reached)]
        return list(filter(None, map(self._follow_members, starts)))

    def _classes_of_instance(self, reached: Reached) -> list[Reached]:
        """After `settings = Settings()`, `settings.limit` is also `Settings.limit`."""
        file = reached.file
        if not reached.rest or reached.name not in file.table.constants:
            return []
        return [
            called._replace(rest=reached.rest)
            for call in file.hashes(reached.name).calls
            for called in self._global(file, tuple(call.split(".")))
            if not called.rest and called.file.table.kinds[called.name] == "class"
        ]

    def _first_symbols(self, file: File, owner: str, use: str) -> list[Reached]:
        parts = use.lstrip(".").split(".")
        if use.startswith("."):
            found = self.member(file, owner, parts[0], inherited=use.startswith("..")) if owner else None
            return [Reached(found.file, found.name, parts[1:])] if found else []
        reached = []
        while owner:
            if file.language.implicit_members and (found := self.member(file, owner, parts[0])):
                return [Reached(found.file, found.name, parts[1:])]
            # The search goes on outwards: a field `limit = limit` reads the module's.
            reached += defined_in(file, parts, f"{owner}.")
            owner = owner.rpartition(".")[0]
        return reached + self._global(file, tuple(parts))

    def _follow_members(self, reached: Reached) -> Target | None:
        """Follow the rest of a name through classes. An attribute of a constant or function counts as that."""
        target = Target(reached.file, reached.name)
        for part in reached.rest:
            table = target.file.table
            if target.name in table.constants and table.kinds[target.name] != "class":
                break
            member = self.member(target.file, target.name, part)
            if not member:
                # `self.order.total` runs the property `order`.
                return target if table.kinds[target.name] in FUNCTIONS else None
            target = member
        return target

    def member(self, file: File, owner: str, name: str, *, inherited: bool = False) -> Target | None:
        """Find a member of a class or of its ancestors. With `inherited`, look in the ancestors alone."""
        if not inherited and f"{owner}.{name}" in file.table.kinds:
            return Target(file, f"{owner}.{name}")
        lineage = self._lineage(file, owner)
        for ancestor in lineage[1:] if inherited else lineage:
            if found := self.nearby(ancestor.file, f"{ancestor.name}.{name}"):
                return found
        return None

    def nearby(self, file: File, name: str) -> Target | None:
        """Find the symbol of that name in this file or, as in a Go package, in one that shares its names."""
        if name in file.table.kinds:
            return Target(file, name)
        for other in self._neighbours(file):
            if name in other.table.kinds:
                return Target(other, name)
        return None

    @tracked_cache
    def _shared_file(self, path: str) -> File | None:
        """Return None for a file that git ignores, since a fingerprint must be the same in every clone."""
        return None if self.snapshot.ignores(path) else self.snapshot.file(path)

    @tracked_cache
    def _neighbours(self, file: File) -> list[File]:
        return list(filter(None, map(self._shared_file, self._resolver(file).neighbours(file.path))))

    @tracked_cache
    def _lineage(self, file: File, name: str) -> list[Target]:
        """List a class and its ancestors in the repository, each before those that it inherits from."""
        visited: list[Target] = []
        stack = [self.nearby(file, name) or Target(file, name)]
        while stack and len(visited) < _MAX_ANCESTORS:
            current = stack.pop()
            visited.append(current)
            for base in reversed(current.file.table.bases.get(current.name, ())):
                stack += [found for found in self._bases(current, base) if found not in (visited[0], current)]
        # A base that two ancestors share comes after both of them.
        return list(dict.fromkeys(reversed(visited)))[::-1]

    def _bases(self, subclass: Target, base: str) -> list[Target]:
        parts = tuple(base.split("."))
        enclosing = subclass.name[: subclass.name.rfind(".") + 1]
        beside_it = defined_in(subclass.file, parts, enclosing) if enclosing else []
        return [
            Target(reached.file, ".".join([reached.name, *reached.rest]))
            for reached in beside_it or self._global(subclass.file, parts)
        ]

    @tracked_cache
    def _global(self, file: File, parts: tuple[str, ...]) -> list[Reached]:
        return self._top_level(file, parts, set(), 0)

    def _top_level(
        self, file: File, parts: Sequence[str], seen: set[tuple[str, ...]], depth: int
    ) -> list[Reached]:
        bindings = file.table.bindings
        reached = defined_in(file, parts)
        if parts[0] in bindings:
            for spec, remote in bindings[parts[0]]:
                wanted = [*remote.split("."), *parts[1:]] if remote else parts[1:]
                reached += self._imported(file, spec, wanted, seen, depth)
        elif not reached:
            for other in self._neighbours(file):
                reached += defined_in(other, parts)
            for spec, _ in bindings.get("*", ()):
                reached += self._imported(file, spec, parts, seen, depth)
        return reached

    def _imported(
        self, file: File, spec: str, parts: Sequence[str], seen: set[tuple[str, ...]], depth: int
    ) -> list[Reached]:
        places = self._follow(file, spec, parts) if spec else [(file.path, parts)]
        for path, rest in places:
            visit = (path, *rest)
            if not rest or visit in seen or depth > _MAX_REEXPORTS:
                continue
            if other := self._shared_file(path):
                seen.add(visit)
                if reached := self._top_level(other, rest, seen, depth + 1):
                    return reached
        return []

    def _follow(self, file: File, spec: str, parts: Sequence[str]) -> Iterable[tuple[str, Sequence[str]]]:
        return self._resolver(file).follow(file.path, spec, parts)

    def has_aliases(self, file: File) -> bool:
        """Return whether `AliasedNames` can find more than `Names` does for this file."""
        return self._resolver(file).has_aliases


class AliasedNames(Names):
    """Also follows imports through the aliases that frameworks and bundlers define, as the import graph does."""

    def _follow(self, file: File, spec: str, parts: Sequence[str]) -> Iterable[tuple[str, Sequence[str]]]:
        return self._resolver(file).follow_aliases(file.path, spec, parts)


def defined_in(file: File, parts: Sequence[str], prefix: str = "") -> list[Reached]:
    """Find the shortest start of a dotted name that the file defines. Namespaces may come before it."""
    kinds = file.table.kinds
    for count, part in enumerate(parts, 1):
        if prefix + part in kinds:
            return [Reached(file, prefix + part, parts[count:])]
        prefix += f"{part}."
    return []
