"""One worktree of a repository, or a plain folder: where its files and databases are."""

import os
import sys
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TypeVar
from unicodedata import normalize

from moorline.base import caller
from moorline.base.errors import Refused
from moorline.base.files import first_line
from moorline.base.git import Git
from moorline.base.progress import Progress
from moorline.core import plain_folders
from moorline.core.refs import Refs
from moorline.storage import tables
from moorline.storage.database import WAIT_SECONDS, Database
from moorline.storage.databases import Databases

TEAM_FOLDER = ".moorline"
MEMORY_FOLDER = f"{TEAM_FOLDER}/memory"
CONFIG_FILE = f"{TEAM_FOLDER}/config.toml"
SHARED_FILE = f"{TEAM_FOLDER}/shared.toml"
POLICY_FILE = f"{TEAM_FOLDER}/architecture.toml"
# Holds a run's id, in the git folder of that run's worktree.
RUN_MARKER = "moorline-run"

# On these systems `DB/x` and `db/x` are usually one file.
DISK_IGNORES_CASE = sys.platform in ("darwin", "win32")
# macOS opens a name whether or not its accents are separate characters, and git there composes them.
COMPOSES_NAMES = sys.platform == "darwin"
# These are the answers of `platformdirs`, whose import would take an eighth of a hook's time.
_USUAL_DATA_FOLDERS = {"linux": "~/.local/share", "darwin": "~/Library/Application Support"}


T = TypeVar("T")


class Workspace:
    """One worktree of a repository, or a plain folder."""

    def __init__(self, start: Path, *, wait: float = WAIT_SECONDS, has_deadline: bool = False) -> None:
        """Find the workspace that holds the folder `start`.

        `wait` is how many seconds to wait for another process's write. A caller that `has_deadline`, such as
        a hook, also spends at most that long on indexing, and leaves the rest for a later call.
        """
        if not start.is_dir():
            raise Refused(f"{start} is not a folder. Name a project's folder.")
        self.root, self.git_dir = _locate(Path(unextended(str(start))).resolve())
        self.is_git = self.git_dir is not None
        self.git = Git(self.root)
        self.wait = wait
        self.has_deadline = has_deadline
        # Any operation may have to build an index first, as in a fresh clone. It reports that work here.
        self.progress: Progress = lambda done, total: None

    @cached_property
    def common_dir(self) -> Path | None:
        """Return the git folder that all worktrees share."""
        return self.git_dir and (self.git_dir / first_line(self.git_dir / "commondir")).resolve()

    @cached_property
    def refs(self) -> Refs:
        cache_file = self.local_dir / "cache" / "refs.json" if self.git_dir and self.has_deadline else None
        return Refs(self.root, self.git_dir, self.common_dir, cache_file)

    @cached_property
    def home(self) -> Path:
        return user_home()

    @cached_property
    def state_dir(self) -> Path:
        """Return the untracked folder that all worktrees share."""
        without_git = plain_folders.state_dir_of(self.home, self.root)
        folder = self.common_dir / "moorline" if self.common_dir else without_git
        plain_folders.adopt_earlier_state(self.home, self.root, folder)
        if not self.is_git:
            plain_folders.record_folder(folder, self.root)
        return folder

    @property
    def state_file(self) -> Path:
        return self.databases.state_file

    @cached_property
    def local_dir(self) -> Path:
        """Return the untracked folder of this worktree. Git removes it with the worktree."""
        return self.git_dir / "moorline" if self.git_dir else self.state_dir

    @property
    def contract_file(self) -> Path:
        return self.local_dir / "contract.toml"

    @cached_property
    def run(self) -> str:
        """Return the id of the delegated run that owns this worktree, or "". See `Schema.run_scoped`."""
        return first_line(self.git_dir / RUN_MARKER) if self.git_dir else ""

    @cached_property
    def databases(self) -> Databases:
        return Databases(self.state_dir, self.local_dir, self.wait)

    def database(self, schema: tables.Schema) -> Database:
        """Return the database that holds `schema`, with its tables up to date."""
        return self.databases.holding(schema)

    @property
    def state(self) -> Database:
        """Return the database of everything that cannot be derived. All worktrees share it."""
        return self.databases.state

    @property
    def index(self) -> Database:
        """Return the database of what is derived from this worktree."""
        return self.databases.index

    def cache(self, name: str) -> Database:
        """Return a derived database that is keyed by content, and so is shared by all worktrees."""
        return self.databases.cache(name)

    def relative(self, path: str | Path, cwd: Path | None = None) -> str | None:
        """Return `path` relative to the root, following links, or None if it leads outside."""
        if "\0" in str(path):
            return None
        full = os.path.realpath(unextended(str((cwd or self.root) / path)))
        inside = self.inside(os.path.join(full, ""))
        return None if inside is None else inside.rstrip("/") or "."

    def inside(self, place: str) -> str | None:
        """Return an absolute path relative to the root, without following links, or None if it is outside."""
        prefix = os.path.join(self.root, "")
        if COMPOSES_NAMES and not place.isascii():
            place, prefix = normalize("NFC", place), normalize("NFC", prefix)
        start = place[: len(prefix)]
        is_inside = start == prefix or (DISK_IGNORES_CASE and start.lower() == prefix.lower())
        return place[len(prefix) :].replace(os.sep, "/") if is_inside else None

    def typed_path(self, typed: str) -> str:
        """Return the repository path that a user typed, relative to the root or else to the current folder."""
        written = typed.strip().replace("\\", "/")
        inside = [path for cwd in (self.root, caller.cwd()) if (path := self.relative(written, cwd))]
        if not inside:
            raise Refused(f"{typed} is outside the repository. Name a path inside {self.root}.")
        return next((path for path in inside if os.path.exists(self.root / path)), inside[0])

    def attempt(self, operation: Callable[[], T], *, reading: bool = False) -> T:
        """Run an operation with the recovery that `Databases.attempt` describes."""
        return self.databases.attempt(operation, reading=reading)

    def close(self, *, before_exit: bool = False) -> None:
        if "databases" in vars(self):
            self.databases.close(before_exit=before_exit)
            if not self.is_git:
                plain_folders.record_folder(self.state_dir, self.root)


def unextended(path: str) -> str:
    r"""Some programs on Windows write `C:\x` as `\\?\C:\x`, which Python takes for another drive."""
    return path[4:] if path.startswith("\\\\?\\") and path[5:6] == ":" else path


def user_home() -> Path:
    """Return the folder that holds this user's knowledge, settings and search model."""
    if chosen := caller.environ().get("MOORLINE_HOME"):
        return Path(chosen).expanduser().absolute()
    if sys.platform in _USUAL_DATA_FOLDERS and "XDG_DATA_HOME" not in os.environ:
        return Path(os.path.expanduser(_USUAL_DATA_FOLDERS[sys.platform]), "moorline")
    from platformdirs import user_data_path

    return user_data_path("moorline", appauthor=False)


def find_root(start: Path) -> Path:
    """Return the root of the workspace that holds the folder `start`."""
    return _locate(start)[0]


def _locate(start: Path) -> tuple[Path, Path | None]:
    """Return the root and its git folder.

    This follows the layout in gitrepository-layout(5) and does not ask git. Memory and guards must be found
    even where git is missing or refuses the repository, as it does when another user owns it.
    """
    folders = (start, *start.parents)
    for folder in folders:
        marker = folder / ".git"
        if (marker / "HEAD").is_file():
            return folder, marker
        if (link := first_line(marker) if marker.is_file() else "").startswith("gitdir: "):
            git_dir = (folder / link.removeprefix("gitdir: ")).resolve()
            # A worktree or submodule that was mounted in a container has left its git folder behind.
            return folder, git_dir if git_dir.is_dir() else None
    marked = (f for f in folders if (f / MEMORY_FOLDER).is_dir() or (f / CONFIG_FILE).is_file())
    return next(marked, start), None
