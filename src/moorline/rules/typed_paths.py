"""Rewrites path patterns that were typed in a subfolder, so that they start at the repository's root."""

import os
import posixpath
import re
from pathlib import Path

from moorline.base.errors import Refused
from moorline.core.workspace import Workspace
from moorline.rules.values import split_paths


def patterns_from_root(patterns: tuple[str, ...], workspace: Workspace, cwd: Path) -> tuple[str, ...]:
    """Read patterns as a `.gitignore` in `cwd` would, except that a leading `/` means the repository's root."""
    folder = workspace.relative(cwd) or "."
    rewritten = []
    for pattern in split_paths(patterns):
        negation = "!" if pattern.startswith("!") else ""
        rewritten.append(negation + _from_root(pattern.removeprefix("!"), folder, workspace))
    return tuple(rewritten)


def _from_root(typed: str, folder: str, workspace: Workspace) -> str:
    pattern = typed.replace("\\", "/")
    ending = "/" if pattern.endswith("/") else ""
    if pattern.startswith("~"):
        return typed  # It is refused later, as outside the repository.
    if os.path.isabs(typed) or pattern.startswith("/"):
        inside = workspace.relative(typed)
        return f"/{inside}{ending}" if inside and inside != "." else typed
    # In `web`, `web/gen` was meant from the root, unless there is a `web/web`.
    names_own_folder = pattern.startswith(f"{folder}/") and not (workspace.root / folder / folder).exists()
    if folder == "." or names_own_folder:
        return typed
    # A pattern with no slash before its end matches at any depth.
    any_depth = "" if "/" in pattern.rstrip("/") or pattern.rstrip("/") in (".", "..") else "**/"
    # A folder such as `[id]` must not be read as a pattern, and these patterns have no escapes.
    literal_folder = re.sub(r"[*[{]", "?", folder)
    joined = posixpath.normpath(f"{literal_folder}/{any_depth}{pattern}")
    if joined == ".." or joined.startswith("../"):
        raise Refused(f"{typed!r} is not in the repository. Name a path inside it.")
    if joined == ".":
        return "**"
    return f"{joined}{ending}" if "/" in joined else f"/{joined}{ending}"
