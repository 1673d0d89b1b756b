"""Reads the rules that a sparse checkout leaves off the disk, so that their guards still hold."""

import os

from moorline.code.sources import Staged
from moorline.core.workspace import MEMORY_FOLDER, Workspace
from moorline.memory.file_format import memory_at
from moorline.memory.model import Memory
from moorline.storage.file_tracker import file_version

# Only files with these words can be a rule or hold a guard. Git finds them far faster than all are parsed.
_RULE_WORDS = r"guard|^[[:space:]]*[\"']?type[\"']?[[:space:]]*:[^[:alnum:]]*(rule|preference|skill)"


def may_be_sparse(workspace: Workspace) -> bool:
    """Return False if the checkout has never been sparse. This starts no process, so every hook can ask."""
    return workspace.git_dir is not None and os.path.exists(workspace.git_dir / "info" / "sparse-checkout")


class SparseRules:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._version = ""
        self._memories: list[Memory] = []

    def version(self) -> str:
        """Return a value that changes when `memories` may. It is "" if the checkout has never been sparse."""
        return file_version(f"{self._workspace.git_dir}/index") if may_be_sparse(self._workspace) else ""

    def memories(self) -> list[Memory]:
        """Return the project memories that may be rules and that only git holds, unusable ones included."""
        version = self.version()
        if version != self._version:
            self._memories = self._read() if version else []
            self._version = version
        return self._memories

    def _read(self) -> list[Memory]:
        git, root = self._workspace.git, self._workspace.root
        # The tag S marks a file that git has left out of the working tree.
        tagged = git.paths("ls-files", "-t", "--", MEMORY_FOLDER)
        left_out = {
            entry[2:] for entry in tagged if entry[0] == "S" and not os.path.lexists(root / entry[2:])
        }
        if not left_out:
            return []
        search = ["-ilE", "--cached", "--no-color", "-e", _RULE_WORDS, "--", MEMORY_FOLDER]
        paths = left_out.intersection(git.paths("grep", *search, accept=(0, 1)))
        staged = Staged(self._workspace)
        memories = (memory_at(path, staged.read(path)) for path in sorted(paths))
        return [memory for memory in memories if memory]
