"""Has the agents' instruction files compiled after rules change, even if a process is killed in between."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from moorline.base.errors import Refused, explain
from moorline.core.workspace import Workspace

_MARKER = "rules-not-compiled"


class PendingCompilation:
    """A marker file is made before a rule changes, and deleted once the instruction files hold the change."""

    def __init__(self, workspace: Workspace, compile_rules: Callable[[], Sequence[str]]) -> None:
        self._workspace = workspace
        self._compile_rules = compile_rules
        self._is_deferred = False

    def mark(self) -> None:
        self._workspace.local_dir.mkdir(parents=True, exist_ok=True)
        (self._workspace.local_dir / _MARKER).touch()

    @contextmanager
    def deferred(self) -> Iterator[list[str]]:
        """Compile once at the end of the block. The list that is yielded then holds the warnings of `run`."""
        warnings: list[str] = []
        was_deferred, self._is_deferred = self._is_deferred, True
        try:
            yield warnings
        finally:
            self._is_deferred = was_deferred
            warnings += self.run()

    def run(self) -> list[str]:
        """Compile if a change is waiting, and return a warning if that failed.

        It does not raise, because the rule is saved by now, and its guard is in force.
        """
        marker = self._workspace.local_dir / _MARKER
        if self._is_deferred or not marker.exists():
            return []
        try:
            problems = " ".join(self._compile_rules())
        except (Refused, OSError) as error:
            problems = explain(error) or repr(error)
        if not problems:
            marker.unlink(missing_ok=True)
            return []
        warning = f"The agents' instruction files were not updated: {problems} Then run `moorline sync`."
        import logging  # It is slow to import, and every hook loads this module.

        logging.getLogger("moorline").warning("moorline: %s", warning)
        return [warning]
