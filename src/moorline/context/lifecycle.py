"""The moments of a session: as calls for a harness of your own, and as the answer to a client's event."""

from __future__ import annotations

import os
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from moorline.agents.edits import Edit
from moorline.agents.events import Answer, Event
from moorline.agents.tools import files_named
from moorline.base.files import digest
from moorline.base.text import clean_line, scrubbed
from moorline.context import collect
from moorline.context.delivery import account, deliver
from moorline.context.items import plain_item
from moorline.context.render import STALE, Gathered, fit
from moorline.context.session_state import FIRST_VERDICT, MARK, TOLD, WINDOW, SessionState
from moorline.core.actors import PROPOSE
from moorline.journal.commands import hides_exit_code, only_looks, own_command
from moorline.journal.log import SessionLog, session_key
from moorline.journal.recorder import Recorder

if TYPE_CHECKING:
    from moorline.context.parts import Parts

_MAX_PATHS = 8
_PROMPT_CHARS = 20_000
_PROMPT_LIMIT = 5
_PLUGIN_CHARS = 400
_REMINDER_CHARS = 3000
_MAX_BYTES = 9_500  # Claude Code and Codex cut an injection of 10,000.
# File times come from a coarser clock than `time.time`.
_CLOCK_SLACK = 0.01


class Lifecycle:
    """Each call returns Markdown for the model, or nothing. `session` is any name that stays the same."""

    def __init__(self, parts: Parts) -> None:
        self._parts = parts

    def start(self, session: str, goal: str = "") -> str:
        """The last checkpoint, personal rules and a short index; with a goal, what bears on it too."""
        opening = self._moment(session).start("startup")
        return "\n".join(filter(None, (opening, goal and self.prompt(session, goal))))

    def prompt(self, session: str, text: str) -> str:
        return self._moment(session).prompt(text)

    def touch(self, session: str, paths: Sequence[str], *, edit: bool = False) -> str:
        """Call after files are read or edited."""
        edits = tuple(map(Edit, paths)) if edit else ()
        return self._moment(session, paths=tuple(paths), edits=edits).after_tool()

    def ran(self, session: str, command: str, exit_code: int, output: str = "") -> str:
        """Call after a shell command. The fix comes back, if it failed in a known way."""
        result = {"command": command, "output": output, "exit_code": exit_code, "failed": exit_code != 0}
        return self._moment(session, **result).after_tool()

    def before_compaction(self, session: str) -> str:
        """Save a checkpoint, and return it for the summary."""
        return self._moment(session).compact()

    def after_compaction(self, session: str) -> str:
        return self._moment(session).start("compact")

    def stop(self, session: str) -> str:
        """At the end of a turn: at most once a session, what the agent should mend or save first."""
        return self._moment(session).stop()

    def end(self, session: str) -> str:
        """Save a checkpoint, release the session's locks, and list its insights for promotion."""
        return self._moment(session).end()

    def handle(self, event: Event) -> Answer:
        moment = _Moment(self._parts, event)
        if event.moment == "stop":
            return Answer(continue_with=moment.stop())
        if event.moment == "start":
            return Answer(moment.start(event.source))
        if event.moment == "prompt":
            return Answer(moment.prompt(event.prompt))
        if event.moment == "before_tool":
            return Answer(moment.before_tool())
        if event.moment == "after_tool":
            return Answer(moment.after_tool())
        if event.moment == "compact":
            moment.compact()
        else:
            moment.end()
        return Answer()

    def _moment(self, session: str, **fields: Any) -> _Moment:
        event = Event("", "prompt", "", session, str(self._parts.workspace.root), can_inject=True, **fields)
        return _Moment(self._parts, event)


class _Moment:
    """One event of one session."""

    def __init__(self, parts: Parts, event: Event) -> None:
        self._parts, self._event = parts, event
        agent = parts.actor.agent or parts.actor.name
        self._session = session_key(event.session or "unnamed")
        if (known := SessionLog(parts.workspace).get(self._session)) and known.agent != agent:
            self._session = session_key(f"{agent}-{self._session}")
        subagent = event.subagent and session_key(event.subagent)
        self._ledger = SessionState(parts.workspace, f"{agent} {self._session}", subagent)
        self._now = time.time()
        # A command ran between the last event and the one that reports it.
        clock, self._opened = f"clock{subagent}", f"opened{subagent}"
        with self._ledger.state.transaction():
            self._recorder = Recorder(parts, self._session)
            self._marks = self._ledger.read(MARK)
            self._since = float(self._marks.get(clock, self._now)) - _CLOCK_SLACK
            self._ledger.write(MARK, {clock: repr(self._now), self._opened: ""})

    def start(self, source: str) -> str:
        if source in ("compact", "clear"):
            self._ledger.forget_told()
        # A resumed conversation holds all that its checkpoint would say.
        opening = collect.for_start(self._parts, self._session, with_checkpoint=source != "resume")
        added = [
            plain_item("From plugins", clean_line(line, _PLUGIN_CHARS))
            for line in self._tell_plugins("start")
        ]
        return self._give(Gathered(opening.items + added), "start")

    def prompt(self, text: str) -> str:
        parts, query = self._parts, scrubbed(text[:_PROMPT_CHARS])
        given = collect.given(parts, self._ledger.read(TOLD))
        self._recorder.prompt(query, given)
        lots = [collect.gone_stale(parts, given)]
        if query and parts.settings.get("context.prompt_budget"):
            found = parts.memory.recall(query, limit=_PROMPT_LIMIT, unasked=True, count=False)
            lots.append(collect.from_recall(found))
        return self._give(collect.together(*lots), "prompt")

    def before_tool(self) -> str:
        event = self._event
        # Where nothing can be said yet, an edit's memories are still judged, to know what the edit changes.
        if not event.can_inject and not event.edits:
            return ""
        return self._tell_about(self._inside(event.paths), edit=bool(event.edits))

    def after_tool(self) -> str:
        event = self._event
        paths, edit, lessons = self._inside(event.paths), bool(event.edits), Gathered([])
        if not event.failed:
            self._recorder.files("edit" if edit else "read", paths)
        if event.command and not edit:
            if written := self._named_and_written():
                self._recorder.files("edit", written)
                paths, edit = written, True
            lessons = self._ran()
        answered = self._marks.get(self._opened) == digest(str(event.paths)) and not edit
        if lessons.items or answered or not event.can_inject:
            return self._give(lessons, "failure")
        return self._tell_about(paths, edit=edit)

    def _inside(self, paths: Sequence[str]) -> list[str]:
        workspace, cwd = self._parts.workspace, Path(self._event.cwd or os.getcwd())
        return [path for given in paths if (path := workspace.relative(given, cwd)) and path != "."]

    def _tell_about(self, paths: list[str], *, edit: bool) -> str:
        parts, lots, states = self._parts, [], {}
        is_before = self._event.moment == "before_tool"
        if edit:
            lots += [collect.for_locks(parts, path, self._session) for path in paths]
        for path in paths[:_MAX_PATHS]:
            key, state = f"file:{digest(path, 12)}", self._state_of(path)
            # An edit mostly follows a read, which said all that there is. The event after the edit looks again.
            if edit and is_before and self._ledger.read(TOLD).get(key) == state:
                continue
            states[key] = state
            lots.append(found := collect.for_path(parts, path, parts.settings.get("context.file_budget")))
            if self._recorder.active and found.items:
                # What is stale in a file that the session has changed may be its own doing.
                ours = self._recorder.log.has(self._session, "edit", path)
                met = {i.key: i.value for i in found.items if i.memory and not (ours and i.value == STALE)}
                self._ledger.write(FIRST_VERDICT, met, keep=True)
        if not states:
            return self._give(collect.together(*lots), "file")
        # Last and together, so that a hook which is cut short has marked nothing as told.
        with self._ledger.state.transaction():
            self._ledger.write(TOLD, states)
            if is_before and not edit:
                # Reading changes nothing, so the event after it need not look again.
                self._ledger.write(MARK, {self._opened: digest(str(self._event.paths))})
            return self._give(collect.together(*lots), "file")

    def _state_of(self, path: str) -> str:
        """Changes with the file, and when a memory or a rule is saved."""
        versions = [shelf.version() for shelf in self._parts.memory.catalog.shelves.values()]
        place = self._parts.workspace.root / path
        return digest(repr([os.path.isfile(place) and os.stat(place).st_mtime_ns, versions]), 12)

    def _ran(self) -> Gathered:
        """Where neither the client nor the exit code says whether the command failed, its output decides."""
        parts, recorder, event = self._parts, self._recorder, self._event
        command, output, failed, exit_code = event.command, event.output, event.failed, event.exit_code
        if recorder.active:
            self._ledger.write(WINDOW, {repr(self._since): repr(self._now)})
            recorder.commits(self._since)
        own = own_command(command)
        if own == "moorline lock acquire" and not failed:
            parts.locks.claim(self._session, output)
        if hides_exit_code(command):
            failed, exit_code = None, None
        if own or failed is False:
            recorder.command(command)
            return Gathered([])
        from moorline.journal.signatures import signs

        found = [] if only_looks(command, failed) else signs(command, output, failed=bool(failed))
        recorder.command(command, found[0].line if found else None)
        if not found:
            return Gathered([])
        if recorder.active:
            known = (sign for sign in found if parts.failures.has_lesson(sign.signature))
            parts.failures.record(command, next(known, found[0]), exit_code)
        return collect.for_errors(parts, (sign.signature for sign in found), self._ledger.read(TOLD))

    def compact(self) -> str:
        self._ledger.forget_told()
        self._tell_plugins("compact")
        if not self._recorder.active:
            return ""
        self._find_shell_edits()
        lines = self._parts.sessions.checkpoint(id=self._session).text.splitlines()
        return fit([plain_item("Checkpoint", line) for line in lines], 2 * _REMINDER_CHARS).text

    def stop(self) -> str:
        parts, recorder = self._parts, self._recorder
        # Where the mark cannot be kept, asking once would be asking every time.
        if not recorder.active or not self._ledger.state.durable:
            return ""
        asked = self._event.stop_hook_active or "asked" in self._marks
        if asked or not parts.actor.may(PROPOSE) or not parts.settings.get("context.stop_reminder"):
            return ""
        self._find_shell_edits()
        session, log = recorder.log.get(self._session), recorder.log.entries(self._session)
        if not session or not any(entry.kind == "edit" for entry in log):
            return ""
        from moorline.context.reminder import reminder

        items, more = reminder(parts, session, log, self._ledger.read(FIRST_VERDICT))
        page = fit(items, _REMINDER_CHARS, more=more)
        with self._ledger.state.transaction():
            if not page.text or "asked" in self._ledger.read(MARK):
                return ""
            self._ledger.write(MARK, {"asked": ""})
            self._ledger.write(TOLD, {item.key: item.value for item in page.items})
            account(parts, page, "stop")
        return page.text

    def end(self) -> str:
        self._tell_plugins("end")
        if not self._recorder.active:
            return ""
        self._parts.locks.release_session(self._session)
        self._find_shell_edits()
        insights = self._parts.sessions.end(self._session).insights
        heading = "Insights of this session: `promote` keeps one"
        return fit([plain_item(heading, f"{id}: {text}") for id, text in insights], _REMINDER_CHARS).text

    def _give(self, gathered: Gathered, moment: str) -> str:
        if not self._event.can_inject or not gathered.items:
            return ""
        budget = self._parts.settings.get(f"context.{'file' if moment == 'failure' else moment}_budget")
        most_bytes = _MAX_BYTES if self._event.client else None
        return deliver(self._parts, self._ledger, gathered, moment, budget, most_bytes)

    def _tell_plugins(self, moment: str) -> list[str]:
        return self._parts.plugins.call("moorline_session", str, moment=moment, session=self._session)

    def _named_and_written(self) -> list[str]:
        """Files that a command names and that changed while it ran. Git finds the rest when the turn ends."""
        command, cwd = self._event.command, self._event.cwd
        times = {name: os.path.getmtime(os.path.join(cwd, name)) for name in files_named(command, cwd)}
        return self._inside([name for name, at in times.items() if self._since <= at <= self._now])

    def _find_shell_edits(self) -> None:
        windows = [(float(start), float(end)) for start, end in self._ledger.read(WINDOW).items()]
        if not windows or windows[-1][1] <= float(self._marks.get("searched", 0)):
            return
        from moorline.context.own_edits import shell_edits
        from moorline.journal.summary import subjects

        log = self._recorder.log.entries(self._session)
        found = shell_edits(self._parts.workspace, windows, subjects(log, "commit"))
        known = set(subjects(log, "edit"))
        self._recorder.files("edit", [path for path in found if path not in known])
        self._ledger.write(MARK, {"searched": repr(self._now)})
