"""Where a project's things live, found from files alone."""

import json
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, wraps
from pathlib import Path
from typing import Any, TypeVar, cast

from moorline.base.errors import Refused, has_no_room
from moorline.base.files import digest
from moorline.base.git import Git
from moorline.base.progress import Progress
from moorline.base.refs import Refs, first_line
from moorline.storage import tables
from moorline.storage.database import WAIT_SECONDS, Database, Place, is_damage

TEAM_FOLDER = ".moorline"
MEMORY_FOLDER = f"{TEAM_FOLDER}/memory"
CONFIG_FILE = f"{TEAM_FOLDER}/config.toml"
POLICY_FILE = f"{TEAM_FOLDER}/architecture.toml"
# Holds a run's id, in the git folder of that run's worktree.
RUN_MARKER = "moorline-run"
_INDEX_FILE = f"cache/index-{tables.INDEX_VERSION}.db"

# On these systems `DB/x` and `db/x` are usually one file.
DISK_IGNORES_CASE = sys.platform in ("darwin", "win32")
# macOS opens a name whether or not its accents are separate characters, and git there composes them.
COMPOSES_NAMES = sys.platform == "darwin"


T = TypeVar("T")
Method = TypeVar("Method", bound=Callable[..., Any])


class Workspace:
    """One worktree of a repository, or a plain folder."""

    def __init__(self, start: Path, *, wait: float = WAIT_SECONDS) -> None:
        if not start.is_dir():
            raise Refused(f"{start} is not a folder. Name a project's folder.")
        self.root, self.git_dir = _locate(Path(unextended(str(start))).resolve())
        self.is_git = self.git_dir is not None
        self.git = Git(self.root)
        self.wait = wait
        # Hears of catching up that any operation may have to do first, as in a fresh clone.
        self.progress: Progress = lambda done, total: None
        self._databases: dict[Path, Database] = {}
        self._place: Place = "disk"

    @cached_property
    def common_dir(self) -> Path | None:
        """The git folder that all worktrees share."""
        return self.git_dir and (self.git_dir / first_line(self.git_dir / "commondir")).resolve()

    @cached_property
    def refs(self) -> Refs:
        """In a plain folder every ref reads as absent."""
        absent = self.root / ".git"
        return Refs(self.git_dir or absent, self.common_dir or absent)

    @cached_property
    def home(self) -> Path:
        return user_home()

    @cached_property
    def state_dir(self) -> Path:
        """Shared by worktrees, never tracked."""
        if self.common_dir:
            return self.common_dir / "moorline"
        return self.home / "folders" / f"{self.root.name}-{digest(str(self.root), 12)}"

    @cached_property
    def state_file(self) -> Path:
        return self.state_dir / "state.db"

    @cached_property
    def local_dir(self) -> Path:
        """This worktree's own; git removes it with the worktree."""
        return self.git_dir / "moorline" if self.git_dir else self.state_dir

    @property
    def contract_file(self) -> Path:
        return self.local_dir / "contract.toml"

    @cached_property
    def run(self) -> str:
        """The delegated run that owns this worktree, or nothing.

        A table of `state` whose rows must stay inside a run has a column `run`: write this value to it,
        and read `WHERE run IN ('', :run)`. Merging the run clears the column.
        """
        return first_line(self.git_dir / RUN_MARKER) if self.git_dir else ""

    def database(self, schema: tables.Schema) -> Database:
        """Return the database that holds `schema`, with its tables up to date."""
        if schema.database == tables.STATE_DB:
            return self.state.apply(schema)
        if schema.database == tables.INDEX_DB:
            return self.index.apply(schema)
        return self.cache(schema.database).apply(schema)

    @property
    def state(self) -> Database:
        """What cannot be derived: working memory, inbox, sessions, locks, runs, use counts, audit."""
        return self._database(self.state_file, disposable=False)

    @property
    def index(self) -> Database:
        """What is derived from this worktree."""
        return self._database(self._index_file, disposable=True)

    @cached_property
    def _index_file(self) -> Path:
        path = self.local_dir / _INDEX_FILE
        if not path.exists():
            from moorline.storage.recovery import start_index

            start_index(path, self.state_dir / _INDEX_FILE)
        return path

    def cache(self, name: str) -> Database:
        """A disposable database keyed by content, and so shared by worktrees."""
        return self._database(self.state_dir / "cache" / f"{name}-{tables.CACHE_VERSION}.db", disposable=True)

    def _database(self, path: Path, *, disposable: bool) -> Database:
        if path not in self._databases:
            self._databases[path] = Database(path, disposable=disposable, wait=self.wait, place=self._place)
        return self._databases[path]

    def derived(self, name: str, source: bytes | str, build: Callable[[], Any]) -> Any:
        """JSON data built from `source`, kept until that changes: hooks then import no parser."""
        index = self.database(tables.DERIVED)
        key = digest(source)
        kept = index.value("SELECT value FROM derived WHERE name = ? AND source = ?", [name, key])
        if kept is None:
            kept = json.dumps(build(), default=str)
            index.try_write("INSERT OR REPLACE INTO derived VALUES (?, ?, ?)", [(name, key, kept)])
        return json.loads(kept)

    def relative(self, path: str | Path, cwd: Path | None = None) -> str | None:
        """`path` as a repository path, links followed; None where it leads outside."""
        if "\0" in str(path):
            return None
        full = os.path.realpath(unextended(str((cwd or self.root) / path)))
        inside = self.inside(os.path.join(full, ""))
        return None if inside is None else inside.rstrip("/") or "."

    def inside(self, place: str) -> str | None:
        """The repository path of a place on disk, without following links."""
        prefix = os.path.join(self.root, "")
        if COMPOSES_NAMES and not place.isascii():
            from unicodedata import normalize

            place, prefix = normalize("NFC", place), normalize("NFC", prefix)
        start = place[: len(prefix)]
        is_inside = start == prefix or (DISK_IGNORES_CASE and start.lower() == prefix.lower())
        return place[len(prefix) :].replace(os.sep, "/") if is_inside else None

    def typed_path(self, typed: str) -> str:
        """The repository path that a user means: from the root, or else from the folder that they are in."""
        written = typed.strip().replace("\\", "/")
        inside = [path for cwd in (self.root, Path.cwd()) if (path := self.relative(written, cwd))]
        if not inside:
            raise Refused(f"{typed} is outside the repository. Name a path inside {self.root}.")
        return next((path for path in inside if os.path.exists(self.root / path)), inside[0])

    def attempt(self, operation: Callable[[], T], *, reading: bool = False) -> T:
        """Run an operation; where an index turns out damaged or deleted, again on a new one.

        One that is only `reading` also goes on with a full disk or with damaged state, and records nothing.
        """
        databases = list(self._databases.values())
        if any(database.connection.in_transaction for database in databases):
            return operation()  # Only whoever began the transaction can begin it again.
        try:
            for database in databases:
                if database.is_detached():
                    self._reconnect(database)
            return operation()
        except Exception as error:
            if not (is_damage(error) or (reading and has_no_room(error))):
                raise
            from moorline.storage.recovery import retry

            return retry(self, operation, error, reading)

    def _reconnect(self, database: Database) -> None:
        # Should it fail to open, the next use tries again and does not find a closed one.
        self._databases.pop(database.path).reopen(self._place)
        self._databases[database.path] = database

    def off_disk(self, operation: Callable[[], T], *, with_state: bool) -> T:
        """Run an operation on state in memory: a copy, where the disk is full, or else a blank."""
        kept = self._databases.pop(self.state_file, None)
        try:
            if with_state:
                self._place = "copy"
                for database in list(self._databases.values()):
                    self._reconnect(database)
            else:
                self._databases[self.state_file] = Database(self.state_file, disposable=False, place="blank")
            return self.attempt(operation)
        finally:
            self._place = "disk"
            self.close_state()
            if kept:
                self._databases[self.state_file] = kept

    def discard_caches(self) -> None:
        """Delete all that is derived."""
        for folder in {self.local_dir / "cache", self.state_dir / "cache"}:
            for path in folder.glob("*.db*"):
                with suppress(OSError):
                    path.unlink()
        for database in self._databases.values():
            if database.disposable:
                database.renew()

    def close_state(self) -> None:
        """The next use opens it again."""
        if state := self._databases.pop(self.state_file, None):
            state.close()

    def close(self) -> None:
        while self._databases:
            self._databases.popitem()[1].close()


def attempted(*, reading: bool = False) -> Callable[[Method], Method]:
    """For a part's method: run it through `Workspace.attempt`."""

    def decorate(method: Method) -> Method:
        @wraps(method)
        def call(part: Any, /, *arguments: Any, **options: Any) -> Any:
            core = getattr(part, "_core", None) or part._parts
            return core.workspace.attempt(lambda: method(part, *arguments, **options), reading=reading)

        return cast(Method, call)

    return decorate


def unextended(path: str) -> str:
    r"""Some programs on Windows write `C:\x` as `\\?\C:\x`, which Python takes for another drive."""
    return path[4:] if path.startswith("\\\\?\\") and path[5:6] == ":" else path


def user_home() -> Path:
    """Where this user's knowledge, settings and model live."""
    if chosen := os.environ.get("MOORLINE_HOME"):
        return Path(chosen).expanduser().absolute()
    # Where platformdirs would put it, whose import takes a quarter of a hook's time.
    if sys.platform == "win32":
        return Path(os.environ.get("LOCALAPPDATA") or Path.home() / "AppData/Local", "moorline")
    if os.path.isabs(chosen := os.environ.get("XDG_DATA_HOME", "").strip()):
        return Path(chosen, "moorline")
    usual = "Library/Application Support" if sys.platform == "darwin" else ".local/share"
    return Path.home() / usual / "moorline"


def _locate(start: Path) -> tuple[Path, Path | None]:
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
