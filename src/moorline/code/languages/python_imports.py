"""Finds Python modules as the interpreter would, from source roots that are given or found."""

import sys
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from moorline.code.language import Statement
from moorline.code.resolver import UNRESOLVED, Resolution, Resolver, internal, outside
from moorline.code.snapshot import join, tracked_cache
from moorline.code.sources import parents

# The answer must not depend on which Python runs Moorline, so add what came or went since 3.11.
_STANDARD = sys.stdlib_module_names | {
    *("aifc", "annotationlib", "asynchat", "asyncore", "audioop", "cgi", "cgitb", "chunk", "compression"),
    *("crypt", "distutils", "imghdr", "imp", "lib2to3", "mailcap", "msilib", "nis", "nntplib"),
    *("ossaudiodev", "pipes", "smtpd", "sndhdr", "spwd", "sunau", "telnetlib", "uu", "xdrlib"),
    *("__main__", "_typeshed"),
}
# These are built into the interpreter or loaded at its start, before it looks at any project's folder.
_NEVER_HIDDEN = {
    "abc",
    "builtins",
    "codecs",
    "errno",
    "gc",
    "io",
    "itertools",
    "os",
    "site",
    "stat",
    "sys",
    "time",
}
_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
_SOURCE_FOLDERS = ("src", "lib", "python")
_PROJECT_PARENTS = ("", "packages", "libs", "services", "apps", "projects", "plugins", "python", "src")

_Start = tuple[str, ...]  # Where an import is looked for: the source roots, or the folder of a relative one.


class _Located(NamedTuple):
    module: str | None
    folders: list[str]  # Where its submodules would be.
    is_ours: bool  # Whether it was meant for the repository, found or not.


class PythonResolver(Resolver):
    def resolve(self, path: str, statement: Statement) -> Resolution:
        return self._resolve(self._start(path, statement.spec), statement.spec, *statement.names)

    @tracked_cache
    def _resolve(self, start: _Start, spec: str, *names: str) -> Resolution:
        module, folders, is_ours = self._locate(start, spec)
        if module and not folders:
            return internal(module)
        if is_ours or folders:
            # A name that is imported from a package may be a submodule.
            found = [self._submodule(folders, name) or module for name in names] or [module]
            if targets := dict.fromkeys(filter(None, found)):
                return internal(*targets)
        if is_ours:
            return internal() if folders and not names else UNRESOLVED
        top = spec.partition(".")[0]
        return outside(top, is_standard=top in _STANDARD)

    def follow(self, path: str, spec: str, parts: Sequence[str]) -> Iterator[tuple[str, Sequence[str]]]:
        module, folders, _ = self._locate(self._start(path, spec), spec)
        for count in range(len(parts) - 1 if folders else 0, 0, -1):
            if inner := self._submodule(folders, "/".join(parts[:count])):
                yield inner, parts[count:]
        if module:
            yield module, parts

    def _start(self, path: str, spec: str) -> _Start:
        folder, _, name = path.rpartition("/")
        if spec.startswith("."):
            return (folder,)
        roots = self._roots_for(folder)
        if name == f"{spec.partition('.')[0]}.py":  # A script named after a library means that library.
            return tuple(root for root in roots if root != folder)
        return roots

    @tracked_cache
    def _locate(self, start: _Start, spec: str) -> _Located:
        below = spec.lstrip(".")
        if ups := len(spec) - len(below):
            return self._at([join(start[0], "../" * (ups - 1) + below.replace(".", "/"))], is_ours=True)
        top, slash, below = spec.replace(".", "/").partition("/")
        homes = self._homes(start, top)
        # A bare folder may only share a library's name, so the rest of the import has to fit it too.
        second = below.partition("/")[0]
        is_ours = any(self._module(home) or self.snapshot.is_folder(f"{home}/{second}") for home in homes)
        return self._at([home + slash + below for home in homes], is_ours=is_ours)

    def _at(self, places: list[str], *, is_ours: bool) -> _Located:
        module = next(filter(None, map(self._module, places)), None)
        return _Located(module, list(filter(self.snapshot.is_folder, places)), is_ours)

    @tracked_cache
    def _homes(self, roots: tuple[str, ...], top: str) -> list[str]:
        """The top-level package: one folder or module, or each portion of a namespace package."""
        if top in _STANDARD:
            # Only a folder that is itself on `sys.path` can hide the standard library, and a package is not.
            usual = [root for root in ("", "src") if not self._has(root, "__init__.py")]
            on_path = [] if top in _NEVER_HIDDEN else [*self.snapshot.roots, *usual]
            places = (join(root, top) for root in on_path if root in roots)
            return [place for place in places if self._module(place)][:1]
        portions = []
        for root in self._then_other_projects(roots):
            place = f"{root}/{top}" if root else top
            if self._module(place):
                return [place]
            if self.snapshot.is_folder(place):
                portions.append(place)
        return portions

    def _then_other_projects(self, roots: tuple[str, ...]) -> Iterator[str]:
        yield from dict.fromkeys(roots)
        yield from (root for root in self._other_projects() if root not in roots)

    @tracked_cache
    def _roots_for(self, folder: str) -> tuple[str, ...]:
        """The given roots; then, nearest first, each folder above that is in no package, and its `src`."""
        found: list[str] = []
        for above in reversed(list(parents(f"{folder}/file" if folder else "file"))):
            is_project = not above or self._is_project(above)
            if not is_project and above != "src" and self._has(above, "__init__.py"):
                break
            found[:0] = self._project_roots(above) if is_project else [above]
        return (*self.snapshot.roots, *found)

    def _is_project(self, folder: str) -> bool:
        return not self._has(folder, "__init__.py") and self._has(folder, *_PROJECT_FILES)

    def _has(self, folder: str, *names: str) -> bool:
        return any(self.snapshot.is_file(join(folder, name)) for name in names)

    def _project_roots(self, folder: str) -> list[str]:
        inner = filter(self.snapshot.is_folder, (join(folder, name) for name in _SOURCE_FOLDERS))
        return [folder, *(root for root in inner if root.endswith("src") or not self._module(root))]

    @tracked_cache
    def _other_projects(self) -> list[str]:
        """The roots of a monorepo's projects, where they are kept in the usual places."""
        folders = (
            join(parent, name)
            for parent in _PROJECT_PARENTS
            if self.snapshot.is_folder(parent)
            for name in self.snapshot.names_in(parent, folders=True)
            if not name.startswith(".")
        )
        projects = filter(self._is_project, folders)
        return list(dict.fromkeys(root for folder in projects for root in self._project_roots(folder)))

    def _submodule(self, folders: Sequence[str], name: str) -> str | None:
        for folder in folders:
            if module := self._module(f"{folder}/{name}" if folder else name):
                return module
        return None

    @tracked_cache
    def _module(self, place: str) -> str | None:
        stems = [join(place, "__init__"), place] if self.snapshot.is_folder(place) else [place]
        return self.first_file(stem + ending for ending in (".py", ".pyi") for stem in stems)
