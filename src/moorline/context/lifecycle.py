"""The moments of a session: as calls for a harness of your own, and as the answer to a client's event."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from moorline.agents.edits import Edit
from moorline.agents.events import Answer, Event, Moment
from moorline.base import caller
from moorline.context import reminder
from moorline.context.collect import Collector
from moorline.context.event_handler import EventHandler
from moorline.context.session_state import DeliveryUndo
from moorline.core.actors import PROPOSE
from moorline.core.core import Core
from moorline.journal.recorder import Recorder
from moorline.memory.memories import Memories
from moorline.rules.rules import Rules
from moorline.storage import tables

if TYPE_CHECKING:
    from moorline.journal.failures import Failures
    from moorline.journal.locks import Locks
    from moorline.journal.sessions import Sessions
    from moorline.rules.guards import Guards


class Lifecycle:
    """Each call returns Markdown for the model, or an empty string. `session` is any name that stays the same.

    All state is in the database, so one instance can serve any number of sessions.
    """

    def __init__(
        self,
        core: Core,
        *,
        memory: Memories,
        rules: Rules,
        guards: Guards,
        sessions: Sessions,
        failures: Failures,
        locks: Locks,
    ) -> None:
        self._core = core
        self._memory = memory
        self._sessions = sessions
        self._failures = failures
        self._locks = locks
        self._collector = Collector(core, memory, rules, sessions, failures, locks)
        self._guards = guards

    @property
    def _reminder(self) -> reminder.StopReminder:
        return reminder.StopReminder(self._memory, self._failures, self._guards)

    def start(self, session: str, goal: str = "") -> str:
        """Return the last checkpoint, personal rules and a short index, then the memories that bear on `goal`."""
        opening = self._handler_for("start", session, source="startup").start()
        for_goal = self.prompt(session, goal) if goal else ""
        return "\n".join(filter(None, (opening, for_goal)))

    def prompt(self, session: str, text: str) -> str:
        """Return the memories that bear on a prompt, and retract those that went stale since their delivery."""
        return self._handler_for("prompt", session, prompt=text).prompt()

    def touch(
        self, session: str, paths: Sequence[str], *, edit: bool = False, lines: tuple[int, int] | None = None
    ) -> str:
        """Return the context for files after they are read or edited. `lines` are the first and last of a part."""
        edits = tuple(map(Edit, paths)) if edit else ()
        return self._handler_for(
            "after_tool", session, paths=tuple(paths), edits=edits, lines=lines
        ).after_tool()

    def ran(self, session: str, command: str, exit_code: int, output: str = "") -> str:
        """Record a shell command, and return the fix if it failed in a known way."""
        handler = self._handler_for(
            "after_tool", session, command=command, output=output, exit_code=exit_code, failed=exit_code != 0
        )
        return handler.after_tool()

    def before_compaction(self, session: str) -> str:
        """Save a checkpoint, and return it for the summary."""
        return self._handler_for("compact", session).compact()

    def after_compaction(self, session: str) -> str:
        """Return the opening context again, since the model no longer has it."""
        return self._handler_for("start", session, source="compact").start()

    def stop(self, session: str) -> str:
        """At the end of a turn, return what the agent should change, fix or save first. Nothing is asked twice."""
        return self._handler_for("stop", session).stop(self._reminder).continue_with

    def end(self, session: str) -> str:
        """Save a checkpoint, release the session's locks, and list its insights for promotion."""
        return self._handler_for("end", session).end()

    def handle(self, event: Event, undo: DeliveryUndo | None = None) -> Answer:
        """Answer a client's event. If the answer then fails to reach the agent, call `undo.apply()`."""
        handler = self._handler(event, undo)
        match event.moment:
            case "start":
                return Answer(handler.start())
            case "prompt":
                return Answer(handler.prompt())
            case "before_tool":
                return Answer(handler.before_tool())
            case "after_tool":
                return Answer(handler.after_tool())
            case "stop":
                return handler.stop(self._reminder)
            case "compact":
                handler.compact()
            case "end":
                handler.end()
        return Answer()

    def prepare_for_stop(self, is_interrupted: Callable[[], bool]) -> None:
        """Check the memories that the edits so far can affect, so that the end of the turn is answered sooner."""
        if self._core.actor.may(PROPOSE) and self._core.settings.get("context.stop_reminder"):
            self._memory.raw.check_ahead(is_interrupted)

    def record_denial(self, event: Event, rule: str, reason: str) -> None:
        """Add a tool call that a guard denied to its session's story."""
        workspace = self._core.workspace
        paths = [workspace.relative(path, Path(event.cwd or caller.cwd())) or path for path in event.paths]
        recorder = Recorder(self._core, self._memory, self._failures, self._locks, event.session)
        recorder.record_denial(rule, reason, event.command, paths)

    def _handler_for(self, moment: Moment, session: str, **fields: Any) -> EventHandler:
        root = str(self._core.workspace.root)
        event = Event(client="", moment=moment, name="", session=session, cwd=root, can_inject=True, **fields)
        return self._handler(event)

    def _handler(self, event: Event, undo: DeliveryUndo | None = None) -> EventHandler:
        # Opening the session and noting the event's time are one write.
        with self._core.workspace.database(tables.SESSION_STATE).transaction():
            return EventHandler(
                event,
                core=self._core,
                memory=self._memory,
                sessions=self._sessions,
                recorder=Recorder(self._core, self._memory, self._failures, self._locks, event.session),
                collector=self._collector,
                undo=undo,
            )
