"""Follows a name from where it is used to where the repository defines it."""

from collections.abc import Iterable, Sequence

from moorline.code.language import Statement
from moorline.code.resolver import Resolver
from moorline.code.snapshot import File, Snapshot, tracked_cache
from moorline.code.values import FUNCTIONS, Import

Target = tuple[File, str]
# The first symbol along a dotted name, and the parts left over.
_Reached = tuple[File, str, Sequence[str]]

_MAX_REEXPORTS = 32
_MAX_ANCESTORS = 64


class Names:
    def __init__(self, layout: Snapshot) -> None:
        self.layout = layout
        self._resolvers: dict[object, Resolver] = {}

    def _resolver(self, file: File) -> Resolver:
        make = file.language.resolver or Resolver
        if make not in self._resolvers:
            self._resolvers[make] = make(self.layout)
        return self._resolvers[make]

    def imports(self, file: File, statements: Iterable[Statement]) -> list[Import]:
        path, resolve = file.path, self._resolver(file).resolve
        return [
            Import(
                path, it.line, it.spec, found.targets, found.package, found.kind, it.type_only, (*it.names,)
            )
            for it in statements
            if (found := resolve(path, it))
        ]

    def find(self, file: File, user: str, use: str) -> list[Target]:
        """What `use` means inside the symbol `user`: several things, where an import has a fallback."""
        owner = user.rpartition(".")[0]
        if use[0] != "." and not file.language.implicit_members and file.table.kinds[user] == "method":
            # A method sees the namespaces around its class, but no class.
            owner = owner.rpartition(".")[0]
            while owner in file.table.kinds:
                owner = owner.rpartition(".")[0]
        return self._find(file, owner, use)

    @tracked_cache
    def _find(self, file: File, owner: str, use: str) -> list[Target]:
        starts = self._start(file, owner, use)
        starts += [made for reached in starts for made in self._class_of(*reached)]
        return list(filter(None, (self._settle(*reached) for reached in starts)))

    def _class_of(self, file: File, name: str, rest: Sequence[str]) -> list[_Reached]:
        """After `settings = Settings()`, `settings.limit` is also `Settings.limit`."""
        if not rest or name not in file.table.constants:
            return []
        return [
            (home, made, rest)
            for call in file.digest(name).calls
            for home, made, more in self._global(file, tuple(call.split(".")))
            if not more and home.table.kinds[made] == "class"
        ]

    def _start(self, file: File, owner: str, use: str) -> list[_Reached]:
        parts = use.lstrip(".").split(".")
        if use[0] == ".":
            found = self.member(file, owner, parts[0], inherited=use[1:2] == ".") if owner else None
            return [(*found, parts[1:])] if found else []
        reached = []
        while owner:
            if file.language.implicit_members and (found := self.member(file, owner, parts[0])):
                return [(*found, parts[1:])]
            # The search goes on outwards: a field `limit = limit` reads the module's.
            reached += _defined(file, parts, f"{owner}.")
            owner = owner.rpartition(".")[0]
        return reached + self._global(file, tuple(parts))

    def _settle(self, file: File, name: str, rest: Sequence[str]) -> Target | None:
        """Go on through classes. Whatever is taken from a constant or a function counts as that."""
        for part in rest:
            if name in file.table.constants and file.table.kinds[name] != "class":
                break
            if not (found := self.member(file, name, part)):
                # `self.order.total` runs the property `order`.
                return (file, name) if file.table.kinds[name] in FUNCTIONS else None
            file, name = found
        return file, name

    def member(self, file: File, owner: str, name: str, *, inherited: bool = False) -> Target | None:
        if not inherited and f"{owner}.{name}" in file.table.kinds:
            return file, f"{owner}.{name}"
        for home, ancestor in self._lineage(file, owner)[inherited:]:
            if found := self.nearby(home, f"{ancestor}.{name}"):
                return found
        return None

    def nearby(self, file: File, name: str) -> Target | None:
        """The symbol of that name in this file or, as in a Go package, in one that shares its names."""
        if name in file.table.kinds:
            return file, name
        for other in self._neighbours(file):
            if name in other.table.kinds:
                return other, name
        return None

    @tracked_cache
    def _shared_file(self, path: str) -> File | None:
        """None where git ignores it: a fingerprint must be the same in every clone."""
        return None if self.layout.ignores(path) else self.layout.file(path)

    @tracked_cache
    def _neighbours(self, file: File) -> list[File]:
        return list(filter(None, map(self._shared_file, self._resolver(file).neighbours(file.path))))

    @tracked_cache
    def _lineage(self, file: File, name: str) -> list[Target]:
        """A class and its ancestors in the repository, each before those it inherits from."""
        visited: list[Target] = []
        stack = [self.nearby(file, name) or (file, name)]
        while stack and len(visited) < _MAX_ANCESTORS:
            home, current = stack.pop()
            visited.append((home, current))
            outer = current[: current.rfind(".") + 1]
            for base in reversed(home.table.bases.get(current, ())):
                parts = tuple(base.split("."))
                bases = (outer and _defined(home, parts, outer)) or self._global(home, parts)
                found = [(other, ".".join([first, *rest])) for other, first, rest in bases]
                stack += [target for target in found if target not in (visited[0], visited[-1])]
        return list(dict.fromkeys(reversed(visited)))[::-1]

    @tracked_cache
    def _global(self, file: File, parts: tuple[str, ...]) -> list[_Reached]:
        return self._top_level(file, parts, set(), 0)

    def _top_level(
        self, file: File, parts: Sequence[str], seen: set[tuple[str, ...]], depth: int
    ) -> list[_Reached]:
        bindings = file.table.bindings
        reached = _defined(file, parts)
        if parts[0] in bindings:
            for spec, remote in bindings[parts[0]]:
                wanted = [*remote.split("."), *parts[1:]] if remote else parts[1:]
                reached += self._imported(file, spec, wanted, seen, depth)
        elif not reached:
            for other in self._neighbours(file):
                reached += _defined(other, parts)
            for spec, _ in bindings.get("*", ()):
                reached += self._imported(file, spec, parts, seen, depth)
        return reached

    def _imported(
        self, file: File, spec: str, parts: Sequence[str], seen: set[tuple[str, ...]], depth: int
    ) -> list[_Reached]:
        places = self._resolver(file).follow(file.path, spec, parts) if spec else [(file.path, parts)]
        for path, rest in places:
            visit = (path, *rest)
            if not rest or visit in seen or depth > _MAX_REEXPORTS or not (other := self._shared_file(path)):
                continue
            seen.add(visit)
            if reached := self._top_level(other, rest, seen, depth + 1):
                return reached
        return []


def _defined(file: File, parts: Sequence[str], prefix: str = "") -> list[_Reached]:
    """The shortest start of a dotted name that the file defines. Namespaces may lead it."""
    kinds = file.table.kinds
    for count, part in enumerate(parts, 1):
        if prefix + part in kinds:
            return [(file, prefix + part, parts[count:])]
        prefix += f"{part}."
    return []
