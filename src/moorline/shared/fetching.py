"""Fetches the Markdown files of one commit of a git repository.

Nothing is checked out, so no hook, filter or submodule of the source runs.
"""

import os
import re
import tempfile
from pathlib import Path
from typing import NamedTuple

from moorline.base.errors import Refused
from moorline.base.git import Git, GitFailed
from moorline.base.redaction import redact
from moorline.code.git_objects import BlobReader, GitEntry
from moorline.core.workspace import MEMORY_FOLDER
from moorline.memory.paths import is_memory_name, is_plain_path

MAX_FILES, MAX_FILE_BYTES = 2000, 1_000_000
_REGULAR_FILE_MODES = ("100644", "100755")
# A URL comes from a committed file, and git's other transports start a program that the URL names.
_SETTINGS = {
    "protocol.allow": "never",
    **{f"protocol.{name}.allow": "always" for name in ("https", "http", "ssh", "git", "file")},
    "http.lowSpeedLimit": "1",
    "http.lowSpeedTime": "30",
}


class FetchedCommit(NamedTuple):
    commit: str
    date: str
    files: dict[str, bytes]  # By path from the source's memory folder or, if it has none, from its root.


def fetch(url: str, rev: str, root: Path) -> FetchedCommit:
    """Fetch a branch, tag or commit. A `url` that is a relative path starts at `root`."""
    if not re.fullmatch(r"\w[\w./+@-]*", rev):
        raise Refused(f"{rev!r} is not the name of a branch, tag or commit.")
    place = str(root / url) if os.path.isdir(root / url) else url
    with tempfile.TemporaryDirectory(prefix="moorline-shared-", ignore_cleanup_errors=True) as folder:
        git = Git(Path(folder))
        git.run("init", "--quiet", "--bare", "--template=")
        for key, value in _SETTINGS.items():
            git.run("config", key, value)
        try:
            commit = _fetch_commit(git, place, rev)
        except Refused as refusal:
            raise Refused(redact(f"Cannot get {rev} of {url}, so nothing changed: {refusal}")) from None
        date = git.run("log", "-1", "--no-show-signature", "--format=%cs", commit)
        return FetchedCommit(commit, date, _markdown_files(git, commit))


def _fetch_commit(git: Git, place: str, rev: str) -> str:
    try:
        git.run("fetch", "--quiet", "--no-tags", "--depth=1", "--", place, rev)
        return git.commit("FETCH_HEAD")
    except GitFailed:
        if not re.fullmatch(r"[0-9a-f]{4,64}", rev):
            raise
    # A server may refuse a commit by its hash, and none knows a shortened hash.
    git.run("fetch", "--quiet", "--tags", "--", place, "refs/heads/*:refs/heads/*")
    return git.commit(rev)


def _markdown_files(git: Git, commit: str) -> dict[str, bytes]:
    has_memory_folder = git.run("ls-tree", "-d", commit, MEMORY_FOLDER)
    tree = f"{commit}:{MEMORY_FOLDER}" if has_memory_folder else commit
    entries = {}
    for entry in git.paths("ls-tree", "-r", "--long", tree):
        details, _, path = entry.partition("\t")
        mode, _, object_id, size = details.split()
        is_markdown = is_memory_name(path.rpartition("/")[2]) and is_plain_path(path)
        # What the source itself copied from elsewhere is not passed on.
        is_copy = bool(has_memory_folder) and path.startswith("shared/")
        if mode not in _REGULAR_FILE_MODES or not is_markdown or is_copy:
            continue
        if int(size) > MAX_FILE_BYTES:
            raise Refused(
                f"{path} in the source is larger than {MAX_FILE_BYTES // 10**6} MB. Split it there."
            )
        entries[path] = GitEntry(mode, object_id)
    if len(entries) > MAX_FILES:
        raise Refused(
            f"The source has more than {MAX_FILES:,} Markdown files. Share from a smaller repository."
        )
    reader = BlobReader(git)
    return {path: reader.read(entry, path) for path, entry in entries.items()}
