"""Judges one file's new content before it lands, in the time that a hook has."""

from __future__ import annotations

import re
from collections import defaultdict
from functools import cached_property
from typing import TYPE_CHECKING

from moorline.architecture.policy import EXCEPTIONS_FILE, Policy
from moorline.code.sources import Overlay, WorkingTree
from moorline.core.workspace import Workspace

if TYPE_CHECKING:
    from moorline.architecture.parts import Parts
    from moorline.architecture.violations import Violation

# They say where imports lead, whatever those are called.
_BUILD_FILES = (".gemspec", "Package.swift")


def added_violation(parts: Parts, policy: Policy, path: str, content: bytes) -> Violation | None:
    """Chains and cycles need the whole graph, and are left to the check."""
    workspace, view, written = parts.workspace, parts.code.view, {path: content}
    tree = WorkingTree(workspace)
    added = view(Overlay(tree, written)).import_statements(path) - view(tree).import_statements(path)
    if not added:
        return None
    from moorline.architecture.violations import file_violations

    found: list[Violation] = []
    # A look at the likely files clears most edits. Only the whole repository can convict one.
    for source in (_Likely(workspace, [str(statement[0]) for statement in added]), tree):
        found = file_violations(policy, view(Overlay(source, written)).imports(path))
        old = {v.key for v in file_violations(policy, view(source).imports(path))} if found else set()
        if not (found := [violation for violation in found if violation.key not in old]):
            return None
        from moorline.architecture.exceptions import read_waivers

        waivers = read_waivers(workspace, tree.read(EXCEPTIONS_FILE))
        if not (found := [v for v in found if not any(waiver.covers(*v.key) for waiver in waivers)]):
            return None
    return found[0]


class _Likely(WorkingTree):
    """Lists only the files that some imports may name.

    Java's imports and their like are resolved by reading every file that is listed.
    """

    def __init__(self, workspace: Workspace, specs: list[str]) -> None:
        super().__init__(workspace)
        self._specs = specs

    def files(self) -> list[str]:
        return self._likely

    @cached_property
    def _likely(self) -> list[str]:
        paths = super().files()
        found = {path for path in paths if path.endswith(_BUILD_FILES)}
        by_stem, by_folder = defaultdict(set), defaultdict(set)
        for path in paths:
            folder, _, name = path.rpartition("/")
            by_stem[name.partition(".")[0]].add(path)
            by_folder[folder.rpartition("/")[2]].add(path)
        for spec in self._specs:
            words = re.findall(r"[^./\\]+", spec)
            named, inside = ({path for word in words for path in by[word]} for by in (by_stem, by_folder))
            # With no class of that name in its package, it is a function, a namespace or `*`.
            found |= named if named & inside else named | inside
        return sorted(found)
