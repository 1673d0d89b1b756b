"""The worktrees of runs: making them, committing what is in them, and removing them with nothing lost."""

import json
import os
import shutil
import stat
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from moorline.base.errors import Refused
from moorline.base.files import digest, first_line, read_bytes, write_atomically
from moorline.base.git import Git
from moorline.base.redaction import find_secrets
from moorline.core.workspace import RUN_MARKER, Workspace
from moorline.runs.quiet_git import QuietGit
from moorline.runs.submodules import copy_submodules, submodules_of

INCLUDE_FILE = ".worktreeinclude"
# Maps the files that setup left in a worktree to their hashes. Its time stamp tells them from later work.
_PREPARED = "moorline-prepared"
_PREPARING = "moorline-preparing"
# Running code leaves these behind; they are never anyone's work.
_CACHES = {"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".coverage", ".venv"}
_CACHES |= {".tox", "node_modules", ".eslintcache", ".nyc_output", ".gradle", ".DS_Store"}
_REMOVING_THREADS = 16
_CACHE_TAG = "CACHEDIR.TAG"  # Tools such as cargo mark their cache folders with this file.


def place_for(workspace: Workspace, name: str) -> Path:
    """Return the folder for a new worktree.

    It is outside the repository, so that tools do not find a second copy of the code, and not under `.git`,
    which clients protect.
    """
    return workspace.home / "worktrees" / digest(str(workspace.common_dir), 10) / name


def current_place(workspace: Workspace, recorded: Path, owner: str) -> Path:
    """Find a run's worktree, given that the repository or Moorline's home may have moved since it was made.

    A copy of a repository has the same records as the original, but must not take over its worktrees.
    """
    in_current_home = workspace.home / "worktrees" / recorded.parent.name / recorded.name
    for path in (recorded, in_current_home):
        if path.is_dir() and not _belongs_to_another_repository(workspace, path, owner):
            return path
    return place_for(workspace, owner)


def _linked_git_dir(worktree: Path) -> Path | None:
    """Return the git folder that a worktree's `.git` file names."""
    link = worktree / ".git"
    if not link.is_file():
        return None
    return (worktree / first_line(link).removeprefix("gitdir: ")).resolve()


def _belongs_to_another_repository(workspace: Workspace, worktree: Path, owner: str) -> bool:
    assert workspace.common_dir
    linked = _linked_git_dir(worktree)
    if linked is None or linked.is_relative_to(workspace.common_dir.resolve()):
        return False
    return first_line(linked / RUN_MARKER) == owner


class Worktree:
    def __init__(self, workspace: Workspace, path: Path, owner: str, branch: str = "") -> None:
        """`owner` is the id of the run or goal. Anything saved in this worktree stays private to it."""
        assert workspace.common_dir
        self._workspace = workspace
        self._owner = owner
        self._branch = branch
        self.path = path
        self.git = QuietGit(path)
        self.git_dir = workspace.common_dir / "worktrees" / path.name

    def _listing_lock(self) -> FileLock:
        # Adding a worktree reads every other one's files, and fails on any that is half written.
        self._workspace.state_dir.mkdir(parents=True, exist_ok=True)
        return FileLock(self._workspace.state_dir / "worktrees.lock")

    @property
    def exists(self) -> bool:
        return (self.path / ".git").is_file() and first_line(self.git_dir / RUN_MARKER) == self._owner

    @property
    def is_prepared(self) -> bool:
        return (self.git_dir / _PREPARED).exists()

    def open(self, commit: str) -> None:
        """Make the worktree, at its branch or else at `commit`, or take over one that a dead driver left."""
        for stale in self.git_dir.glob("*.lock"):
            stale.unlink()
        if self.exists:
            self._repair_links()
            return
        if self.is_prepared and self.path.is_dir():
            # The agent removed the link to the repository, or the marker. Its files are still its work.
            self._repair_links()
        else:
            self.delete()
            shared = QuietGit(self._workspace.root)
            if self._branch and not shared.tip(self._branch):
                shared.set_branch(self._branch, commit)
            start = [self._branch] if self._branch else ["--detach", commit]
            with self._listing_lock():
                shared.run("worktree", "add", "--quiet", "--no-checkout", str(self.path), *start)
            # A sparse checkout is inherited, and would hide files from the agent and the checks.
            (self.git_dir / "info" / "sparse-checkout").unlink(missing_ok=True)
            self.git.run("reset", "--quiet", "--hard")
        write_atomically(self.git_dir / RUN_MARKER, self._owner)

    def _repair_links(self) -> None:
        """Point the worktree and its git folder at each other. Git's links break when either one moves."""
        link = self.path / ".git"
        if _linked_git_dir(self.path) != self.git_dir.resolve():
            write_atomically(link, f"gitdir: {self.git_dir}\n")
        back_link = self.git_dir / "gitdir"
        if (self.git_dir / first_line(back_link)).resolve() != link.resolve():
            write_atomically(back_link, f"{link}\n")

    def include(self) -> list[str]:
        """Copy the user's submodules, and the ignored files that `.worktreeinclude` names. Return those files."""
        root = self._workspace.root
        copy_submodules(root, self.path)
        if not (root / INCLUDE_FILE).is_file():
            return []
        git = Git(root)
        named = git.raw("ls-files", "-z", "--others", "--ignored", f"--exclude-from={root / INCLUDE_FILE}")
        ignored = git.raw("check-ignore", "-z", "--stdin", stdin=named, accept=(0, 1))
        copied = []
        for path in os.fsdecode(ignored).split("\0")[:-1]:
            target = self.path / path
            inside = target.resolve().is_relative_to(self.path.resolve())
            if inside and (root / path).is_file():
                if not os.path.lexists(target):
                    target.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy2(root / path, target)
                copied.append(path)
        return copied

    def start_preparing(self) -> None:
        """Record that setup has begun. Until `mark_prepared`, no file here counts as the agent's work."""
        (self.git_dir / _PREPARING).touch()

    def mark_prepared(self, included: Sequence[str]) -> None:
        made = {
            path: self._hash(path) if is_tracked else "" for path, is_tracked in self._uncommitted().items()
        }
        write_atomically(self.git_dir / _PREPARED, json.dumps(made | dict.fromkeys(included, "")))

    def _hash(self, path: str) -> str:
        return digest(read_bytes(self.path / path) or b"")

    def _untracked(self, *options: str) -> list[str]:
        """List the untracked files, except for caches."""
        paths = self.git.paths("ls-files", "--others", *options)
        tagged = tuple(path.removesuffix(_CACHE_TAG) for path in paths if path.endswith(f"/{_CACHE_TAG}"))
        return [path for path in paths if _CACHES.isdisjoint(path.split("/")) and not path.startswith(tagged)]

    def _uncommitted(self) -> dict[str, bool]:
        """Map each file that differs from the index to whether git tracks it."""
        # A name that ends in a slash is another repository.
        new = [path for path in self._untracked("--exclude-standard") if not path.endswith("/")]
        # Tracked files go first, so that a folder can give way to a link of its name.
        return dict.fromkeys(self.git.paths("ls-files", "--modified"), True) | dict.fromkeys(new, False)

    def _stage_work(self) -> None:
        if (self.git_dir / _PREPARING).exists() and not self.is_prepared:
            return
        made = json.loads(read_bytes(self.git_dir / _PREPARED) or b"{}")
        # A file that setup only edited becomes work once it is edited again.
        work = [p for p in self._uncommitted() if p not in made or made[p] not in ("", self._hash(p))]
        if work:
            listed = os.fsencode("".join(f"{path}\0" for path in work))
            self.git.run("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=listed)

    def history_problem(self, base: str) -> str:
        """Say how the agent left its branch or rewrote earlier commits. Return "" if it did neither."""
        self.open(base)
        if self.git.ask("symbolic-ref", "HEAD") != f"refs/heads/{self._branch}":
            return "The agent switched away from its branch."
        if not self.git.contains("HEAD", base):
            return f"The agent rewrote history, dropping commit {base[:10]}."
        return ""

    def commit(self, base: str, message: str) -> str:
        """Commit what is uncommitted, and put the branch there, wherever the agent left HEAD."""
        self._stage_work()
        tree = self.git.run("write-tree")
        head, _, head_tree = (self.git.ask("rev-parse", "HEAD", "HEAD^{tree}") or "").partition("\n")
        merging = first_line(self.git_dir / "MERGE_HEAD")
        parents = [parent for parent in (head, merging) if parent]
        if head != base and (
            not any(self.git.contains(parent, base) for parent in parents) or self._holds_secret(base, head)
        ):
            # One commit on the base then stands for the history, so that a removed secret is never merged.
            head = self.git.commit_tree(tree, [base], message)
        elif tree != head_tree or merging:
            head = self.git.commit_tree(tree, parents, message)
        is_away = first_line(self.git_dir / "HEAD") != f"ref: refs/heads/{self._branch}"
        old_tip = self.git.tip(self._branch) if is_away else None
        if old_tip and not self.git.contains(head, old_tip):
            self.git.keep(f"{self._owner}.{old_tip[:10]}", old_tip)
        self.git.set_branch(self._branch, head)
        if is_away:
            self.git.run("symbolic-ref", "HEAD", f"refs/heads/{self._branch}")
        if merging:
            self.git.run("merge", "--quit")
        return head

    def _holds_secret(self, base: str, head: str) -> bool:
        history = self.git.run(
            "log", "-p", "-U0", "--no-ext-diff", "--no-textconv", "--no-color", f"{base}..{head}"
        )
        added = "\n".join(line[1:] for line in history.splitlines() if line.startswith(("+", " ")))
        return any(secret.certain for secret in find_secrets(added))

    def merge(self, commit: str) -> list[str]:
        """Merge without committing, and return the paths that conflict."""
        options = ["--no-ff", "--no-commit", "--no-autostash", "--quiet"]
        message = self.git.run(*self.git.identity(), "merge", *options, commit, accept=(0, 1))
        if not first_line(self.git_dir / "MERGE_HEAD"):
            raise Refused(f"git could not merge {commit[:10]}: {message}. Merge it by hand.")
        return sorted({entry.partition("\t")[2] for entry in self.git.paths("ls-files", "--unmerged")})

    def set_aside(self) -> Path | None:
        """Move the files that no commit holds, such as ignored ones, to a folder, and return that folder.

        Files that are still as setup left them are not moved.
        """
        marker = self.git_dir / _PREPARED
        since = marker.stat().st_mtime_ns if marker.exists() else 0
        aside = self.path.parent / "kept" / self.path.name
        # What was committed in a submodule goes with this worktree.
        for path in [*self._untracked("--modified"), *submodules_of(self.path)]:
            source = self.path / path
            if _is_written_since(source, since):
                (aside / path).parent.mkdir(parents=True, exist_ok=True)
                source.replace(aside / path)
        return aside if aside.exists() else None

    def delete(self) -> None:
        link = self.path / ".git"
        if self._branch and link.is_file() and not self.git_dir.exists():
            raise Refused(
                f"git has forgotten the worktree {self.path}, which may hold work. Move it away first."
            )
        # These go first, so that what a killed removal leaves is not taken for work.
        for mark in (link, self.git_dir / _PREPARED):
            with suppress(OSError):
                mark.unlink()
        # Not `git worktree prune`, which would also forget the user's worktrees on an absent disk.
        with self._listing_lock():
            _remove(self.git_dir)
        _remove(self.path)


def checkout_of(workspace: Workspace, owner: str) -> Worktree:
    return Worktree(workspace, place_for(workspace, f"{owner}.check"), owner)


@contextmanager
def clean_checkout(workspace: Workspace, owner: str, commit: str) -> Iterator[Worktree]:
    """Make a temporary worktree that holds exactly `commit`. The caller must hold the claim on `owner`."""
    checkout = checkout_of(workspace, owner)
    try:
        checkout.delete()
        checkout.open(commit)
        yield checkout
    finally:
        # Windows keeps a folder that any program has open. That must not fail the run, and the next use removes it.
        with suppress(OSError):
            checkout.delete()


def _is_written_since(path: Path, since: int) -> bool:
    """Return True if `path` was written after `since`. For a nested repository, any file in it counts."""
    if path.parts[-2:] in ((".git", "index"), (".git", "objects")):
        return False  # Reading a repository or cloning it touches these. A commit changes other files too.
    if path.is_dir() and not path.is_symlink():
        return any(_is_written_since(child, since) for child in path.iterdir() if child.name not in _CACHES)
    if not os.path.lexists(path):
        return False
    status = path.lstat()
    # A file that was moved in keeps its mtime, and on Windows an edited file keeps its ctime.
    return max(status.st_mtime_ns, status.st_ctime_ns) > since


def _subfolders(folder: Path) -> list[Path]:
    """List the folders in a folder. No link is followed or listed."""
    with suppress(OSError):
        if not folder.is_symlink():
            return [path for path in folder.iterdir() if path.is_dir() and not path.is_symlink()]
    return []


def _remove(folder: Path) -> None:
    # Deleting mostly waits for the disk, and waits can overlap. A junction on Windows would pass for a folder.
    if os.name != "nt":
        with ThreadPoolExecutor(_REMOVING_THREADS) as pool:
            for child in _subfolders(folder):
                for grandchild in _subfolders(child):
                    pool.submit(shutil.rmtree, grandchild, ignore_errors=True)
    shutil.rmtree(folder, ignore_errors=True)
    if not folder.exists():
        return
    # Build tools leave read-only files and folders.
    for parent, folders, files in os.walk(folder):
        for path in (Path(parent, name) for name in (".", *folders, *files)):
            if not path.is_symlink() and (path.is_dir() or os.name == "nt"):
                with suppress(OSError):
                    path.chmod(stat.S_IRWXU)
    shutil.rmtree(folder)
