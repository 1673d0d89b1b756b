"""Answers the questions that mentions raise: is there such a path, and which files hold this word or target?"""

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from moorline.base.git import GitFailed
from moorline.code.manifests import is_manifest
from moorline.code.naming import is_test
from moorline.code.sources import (
    Commit,
    Overlay,
    Source,
    Staged,
    WorkingTree,
    ignore_files,
    is_ignored,
    parents,
)
from moorline.core.workspace import Workspace
from moorline.mentions.commands import Invocation, defines_targets, recipe_in
from moorline.mentions.file_index import MAX_SEARCHED_BYTES, FileIndex, FileListing
from moorline.mentions.file_kinds import is_side_file
from moorline.mentions.tools import Tool, ToolsOfFile, installs_or_runs_tools, tools_in
from moorline.mentions.versions import packages_in, spelling_of

if TYPE_CHECKING:
    from moorline.code.index import CodeView

# An import names a module without its ending.
_MODULE_ENDINGS = (".js", ".ts", ".tsx", ".jsx", ".mjs", ".py", ".rb", ".rs", ".go")
_MAX_PROJECT_FILES = 300


class Recipe(NamedTuple):
    path: str
    text: str


class DeclaredPackage(NamedTuple):
    path: str
    name: str


class Repository:
    """One state of the repository, as every clone has it: ignored files do not exist. Use one per operation."""

    def __init__(self, workspace: Workspace, view: "CodeView", index: FileIndex) -> None:
        self.view = view
        self._workspace = workspace
        self._source = view.source
        self._index = index
        self._texts: dict[str, str] = {}
        self._held: dict[str, bool] = {}
        self._entries: dict[str, dict[str, bool]] = {}
        self._ignore_files: dict[str, list[tuple[str, bytes]]] = {}

    # Paths.

    @cached_property
    def listing(self) -> FileListing:
        """Return every path. This can take a process, so the usual checks do without it."""
        if isinstance(self._source, WorkingTree):
            return self._index.listing(self._source)
        return FileListing(self._source.files())

    def entries(self, folder: str) -> dict[str, bool]:
        """Map each name in a folder to True if it is a folder. Ignored names are among them."""
        if folder not in self._entries:
            self._entries[folder] = dict(self._source.entries(folder))
        return self._entries[folder]

    def would_ignore(self, path: str) -> bool:
        """Return True if a `.gitignore` covers the path, whether or not it exists. A folder ends in a slash."""
        folder = posixpath.dirname(path.rstrip("/"))
        if folder not in self._ignore_files:
            self._ignore_files[folder] = ignore_files(path.rstrip("/"), self._source.read)
        return is_ignored(path, self._ignore_files[folder])

    def is_absent_by_design(self, path: str) -> bool:
        """Return True if git would ignore the path, or it is in a submodule, which a clone need not have."""
        path = posixpath.normpath(path)
        submodules = re.findall(r"path = (.*)", self.text(".gitmodules"))
        is_in_submodule = any(f"{path}/".startswith(f"{module}/") for module in submodules)
        return is_in_submodule or self.would_ignore(path) or self.would_ignore(f"{path}/")

    def existing(self, path: str) -> str:
        """Return the path, with a final slash for a folder, or an empty string if there is no such thing."""
        path = posixpath.normpath(path)
        if path.startswith(("/", "../")) or path in (".", "..") or ".git" in path.split("/"):
            return ""
        # Asking the disk for one name would ignore letter case on some systems.
        folder, _, name = path.rpartition("/")
        is_folder = self.entries(folder).get(name)
        if is_folder is None:
            return ""
        if is_folder:
            return f"{path}/" if self._holds_a_file(path) else ""
        return path if not self.would_ignore(path) or path in self.listing.paths else ""

    def _holds_a_file(self, folder: str) -> bool:
        """Look for a file that is not ignored. Ignored ones keep a folder on disk after git deletes it."""
        files = (name for name, is_folder in self.entries(folder).items() if not is_folder)
        if not self.would_ignore(f"{folder}/") and any(
            not self.would_ignore(f"{folder}/{name}") for name in files
        ):
            return True
        return folder in self.listing.folders or f"path = {folder}\n" in self.text(".gitmodules")

    def find(self, path: str, folders: Iterable[str] = ()) -> list[str]:
        """Return what a written path may mean: in one of `folders`, at the root, or with leading folders left out."""
        endings = ("", *_MODULE_ENDINGS) if "/" in path and not path.endswith("/") else ("",)
        for folder in (*folders, ""):
            for ending in endings:
                found = self.existing(posixpath.join(folder, path + ending))
                if found:
                    return [found]
        return [found for ending in endings for found in self.ending_in(path + ending)]

    def ending_in(self, path: str) -> list[str]:
        path = path.strip("/")
        alike = self.listing.by_name.get(posixpath.basename(path), ())
        return [other for other in alike if f"/{other.rstrip('/')}".endswith(f"/{path}")]

    def project_files(self, wanted: Callable[[str], bool], near: Iterable[str] = ()) -> Iterator[str]:
        """Yield the wanted files beside or above the paths `near` and at the root, and then all others."""
        nearby = self.files_near(wanted, near)
        yield from nearby
        others = [path for name, paths in self.listing.by_name.items() if wanted(name) for path in paths]
        own = (
            path for path in others if not path.endswith("/") and not is_side_file(path) and not is_test(path)
        )
        shallowest_first = sorted(set(own).difference(nearby), key=lambda path: (path.count("/"), path))
        yield from shallowest_first[:_MAX_PROJECT_FILES]

    def files_near(self, wanted: Callable[[str], bool], near: Iterable[str] = ()) -> list[str]:
        """Return the wanted files in the folders above the paths `near`, and at the root."""
        folders = dict.fromkeys([*(folder for path in near for folder in parents(path)), ""])
        files = (
            posixpath.join(folder, name)
            for folder in folders
            for name, is_folder in sorted(self.entries(folder).items())
            if not is_folder
        )
        return [path for path in files if wanted(path) and self.existing(path)]

    # Content.

    def text(self, path: str) -> str:
        """Return a file's text. It is empty if the file is missing, binary, unreadable or too large to search."""
        if path not in self._texts:
            is_large = isinstance(self._source, WorkingTree) and self._source.size(path) > MAX_SEARCHED_BYTES
            try:
                data = b"" if is_large else self._source.read(path) or b""
            except PermissionError:
                data = b""
            is_text = b"\0" not in data and len(data) <= MAX_SEARCHED_BYTES
            self._texts[path] = data.decode("utf-8-sig", "replace").replace("\r\n", "\n") if is_text else ""
        return self._texts[path]

    def candidates(self, word: str, *, tests: bool = False) -> list[str]:
        """Return paths that include each file with this word, other than prose. They are tests, or else not."""
        if isinstance(self._source, WorkingTree):
            return self._index.candidates(self._source, word, tests=tests)
        searched = self.listing.searched(tests=tests)
        if self._unlike_disk is None:
            return sorted(searched)
        on_disk = self._index.candidates(self._working_tree, word, tests=tests)
        return sorted(searched & self._unlike_disk.union(on_disk))

    @cached_property
    def _working_tree(self) -> WorkingTree:
        return WorkingTree(self._workspace)

    @cached_property
    def _unlike_disk(self) -> set[str] | None:
        """Return the files that may differ from those on disk, which the index cannot speak for. None stands
        for all.
        """
        try:
            return self._differing(self._source)
        except GitFailed:
            return None

    def _differing(self, source: Source) -> set[str] | None:
        if isinstance(source, Overlay):
            below = self._differing(source.source)
            return None if below is None else below.union(source.written)
        if isinstance(source, Commit):
            return {change.old for change in self._workspace.git.changes(source.commit, renames=False)}
        if isinstance(source, Staged):
            return set(self._workspace.git.paths("ls-files", "--modified"))
        return set() if isinstance(source, WorkingTree) else None

    def holds(self, word: str) -> bool:
        """Return True if any file other than prose has this word."""
        if word not in self._held:
            paths = (path for tests in (False, True) for path in self.candidates(word, tests=tests))
            self._held[word] = any(has_word(self.text(path), word) for path in paths)
        return self._held[word]

    # Targets and packages.

    def recipe(self, invocation: Invocation, near: Sequence[str] = ()) -> Recipe | None:
        """Find the definition of a target. In a monorepo it may be in any package, unless the command names one."""
        runner, target, folder = invocation
        places = [f"{posixpath.normpath(folder)}/"] if folder else near
        for path in self.project_files(lambda path: defines_targets(runner, path), places):
            text = recipe_in(runner, path, self.text(path), target) if target in self.text(path) else None
            if text is not None:
                return Recipe(path, text)
        return None

    def package(
        self, word: str, near: Sequence[str] = (), *, anywhere: bool = True
    ) -> DeclaredPackage | None:
        """Find a manifest that declares the package which a text calls `word`."""
        for path in (self.project_files if anywhere else self.files_near)(is_manifest, near):
            package = packages_in(path, self.text(path)).get(spelling_of(word))
            if package:
                return DeclaredPackage(path, package)
        return None

    def tools_in(self, path: str) -> ToolsOfFile:
        return tools_in(path, self.text(path) if installs_or_runs_tools(path) else "")

    @cached_property
    def _tool_tables(self) -> list[dict[str, list[Tool]]]:
        return [self.tools_in(path).by_plain_name for path in self.listing.tool_files]

    def tools(self, plain_name: str, near: Sequence[str] = ()) -> list[Tool]:
        """Return the tools that have this name or part of a name, the likeliest first."""
        found = [tool for table in self._tool_tables for tool in table.get(plain_name, ())]
        if len(found) < 2:
            return found
        folders = {folder for path in near for folder in parents(path) if folder}
        return sorted(
            found,
            key=lambda tool: (
                tool.is_only_configured,
                not tool.is_whole,
                posixpath.dirname(tool.path) not in folders,
            ),
        )


def occurrences(text: str, word: str) -> Iterator[int]:
    """Yield each position at which the text has this whole word."""
    position = text.find(word) if word else -1
    while position >= 0:
        end = position + len(word)
        if not re.search(r"\w", text[max(0, position - 1) : position] + text[end : end + 1], re.ASCII):
            yield position
        position = text.find(word, end)


def has_word(text: str, word: str) -> bool:
    return next(occurrences(text, word), None) is not None
