"""A repository's head and default branch, read from its files: hooks cannot afford a git process."""

from pathlib import Path

from moorline.base.files import read_bytes


class Refs:
    def __init__(self, git_dir: Path, common_dir: Path) -> None:
        self._git_dir = git_dir
        self._common_dir = common_dir

    def head(self) -> str:
        """The hash of HEAD, or nothing before the first commit."""
        head = first_line(self._git_dir / "HEAD")
        return self.resolve(head.removeprefix("ref: ")) if head.startswith("ref: ") else head

    def branch(self) -> str:
        """The current branch, or nothing on a detached head."""
        return first_line(self._git_dir / "HEAD").partition("ref: refs/heads/")[2]

    def default_branch(self) -> str:
        link = first_line(self._common_dir / "refs/remotes/origin/HEAD")
        remote = link.partition("refs/remotes/origin/")[2]
        usual = (name for name in ("main", "master", "trunk") if self.resolve(f"refs/heads/{name}"))
        return remote or next(usual, "main")

    def resolve(self, ref: str) -> str:
        """The hash that a full ref name points at, or nothing."""
        if loose := first_line(self._common_dir / ref):
            return loose
        packed = (read_bytes(self._common_dir / "packed-refs") or b"").decode(errors="replace")
        before, found, _ = packed.partition(f" {ref}\n")
        return before.rpartition("\n")[2] if found else ""


def first_line(path: Path) -> str:
    return (read_bytes(path) or b"").decode(errors="surrogateescape").partition("\n")[0].strip()
