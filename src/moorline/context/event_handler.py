"""Answers one event of one session: has it recorded, collects context for it, and delivers what is new."""

from __future__ import annotations

import os
import time
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from moorline.agents.events import Answer, Event
from moorline.agents.tools import files_named
from moorline.base import caller
from moorline.base.files import digest
from moorline.base.text import clean_line, scrubbed
from moorline.context import evidence, turn_end
from moorline.context.collect import Collector, recently_delivered
from moorline.context.file_context import FileContext
from moorline.context.items import RULE_PREFIX, plain_item
from moorline.context.packages import Package, package_of
from moorline.context.render import MAX_HOOK_BYTES, ItemGroup, Page, fit, merge, render
from moorline.context.session_state import DeliveryUndo, SessionState
from moorline.context.usage import record_delivery
from moorline.core.actors import PROPOSE
from moorline.core.core import Core
from moorline.journal import checks, commands
from moorline.journal.log import session_key
from moorline.journal.recorder import Recorder
from moorline.journal.shell_edits import TimeWindow
from moorline.memory.memories import Memories
from moorline.memory.model import STATUSES
from moorline.memory.paths import id_at, is_memory_path
from moorline.rules import corrections

if TYPE_CHECKING:
    from moorline.context.reminder import StopReminder
    from moorline.journal.sessions import Sessions

_MAX_PATHS = 8
_MAX_PROMPT_CHARS = 20_000
_MAX_PROMPT_MEMORIES = 5
_MAX_PLUGIN_CHARS = 400
_INSIGHTS_BUDGET = 3000
_SUBAGENT_BUDGET_FACTOR = 3  # Its start may have to stand in for the instruction files.
_CHECKPOINT_BUDGET = 6000
_MAX_FILES_FOR_PACKAGE = 3
# File times come from a coarser clock than `time.time`.
_CLOCK_SLACK_SECONDS = 0.01


class EventHandler:
    """Handles one event, through the one method for its moment. Each returns text for the agent, or none."""

    def __init__(
        self,
        event: Event,
        *,
        core: Core,
        memory: Memories,
        sessions: Sessions,
        recorder: Recorder,
        collector: Collector,
        undo: DeliveryUndo | None = None,
    ) -> None:
        self._event = event
        self._core = core
        self._memory = memory
        self._sessions = sessions
        self._recorder = recorder
        self._collector = collector
        self._session = recorder.session_id
        self._folder = Path(event.cwd or caller.cwd())
        subagent = session_key(event.subagent) if event.subagent else ""
        self._state = SessionState(core.workspace, f"{recorder.agent} {self._session}", subagent, undo)
        now = time.time()
        self._previous = self._state.begin_event(now, event.paths)
        # A command ran between the last event and the one that reports it.
        self._window = TimeWindow(self._previous.time - _CLOCK_SLACK_SECONDS, now)

    @property
    def _evidence(self) -> evidence.SessionEvidence:
        return evidence.SessionEvidence(self._core, self._state, self._recorder)

    def start(self) -> str:
        source = self._event.source
        if source == "subagent":
            rules = self._collector.for_subagent(has_instructions=self._event.has_instructions)
            return self._deliver(rules, "subagent")
        if source in ("compact", "clear"):
            self._state.forget_delivered()
        # A resumed conversation holds all that its checkpoint would say.
        opening = self._collector.for_start(
            self._session, self._package(), with_checkpoint=source != "resume"
        )
        lines = self._call_plugins("start")
        from_plugins = [plain_item("From plugins", clean_line(line, _MAX_PLUGIN_CHARS)) for line in lines]
        if source in ("startup", "clear"):
            self._evidence.note_earlier_weakening()
        return self._deliver(ItemGroup(opening.items + from_plugins), "start")

    def prompt(self) -> str:
        query = scrubbed(self._event.prompt[:_MAX_PROMPT_CHARS])
        self._state.mark_held(False)
        ids = recently_delivered(self._state.delivered())
        self._recorder.record_prompt(query, self._memory.raw.list(ids=ids, status=STATUSES) if ids else [])
        groups = [self._collector.gone_stale(ids)]
        if corrections.is_standing_correction(query) and self._core.actor.may(PROPOSE):
            # Each correction is asked about once, so the prompt is the item's version.
            request = plain_item("Make it a rule", corrections.REQUEST_FOR_RULE)._replace(
                version=digest(query, 8)
            )
            groups.append(ItemGroup([request]))
        if query and self._budget("prompt"):
            groups.append(self._collector.for_prompt(query, _MAX_PROMPT_MEMORIES, self._package()))
        return self._deliver(merge(groups), "prompt")

    def before_tool(self) -> str:
        event = self._event
        # Even if the client takes no context now, verdicts from before an edit show what the edit changes.
        if not event.can_inject and not event.edits:
            return ""
        return self._file_context(self._repository_paths(event.paths), is_edit=bool(event.edits))

    def after_tool(self) -> str:
        event = self._event
        paths, is_edit = self._repository_paths(event.paths), bool(event.edits)
        if not event.failed:
            self._recorder.record_files("edit" if is_edit else "read", paths)
        if event.command and not is_edit:
            self._memory.commits.after_command(event.command, self._window.start)
            named = [self._folder / name for name in files_named(event.command, str(self._folder))]
            if written := self._recorder.record_named_edits(named, self._window):
                paths, is_edit = written, True
            lessons = self._lessons_for_command()
            if self._recorder.is_active and commands.may_remove_files(event.command):
                # Only its folder's time dates a deletion, and the next new file there overwrites that.
                self._record_shell_edits()
            if lessons.items:
                return self._deliver(lessons, "failure")
        if not event.can_inject or (self._previous.answered_read and not is_edit):
            return ""
        return self._file_context(paths, is_edit=is_edit)

    def compact(self) -> str:
        """Save a checkpoint before the conversation is summarised, and return it."""
        self._state.forget_delivered()
        self._call_plugins("compact")
        if not self._recorder.is_active:
            return ""
        self._record_shell_edits()
        lines = self._sessions.checkpoint(id=self._session).text.splitlines()
        return fit([plain_item("Checkpoint", line) for line in lines], _CHECKPOINT_BUDGET).text

    def stop(self, reminder: StopReminder) -> Answer:
        """Return what the agent should do before it stops, or else what the person should know."""
        session = self._recorder.session()
        # If the marks cannot be stored, asking once would be asking every time.
        if not session or not self._recorder.is_active or not self._state.is_durable:
            return Answer()
        self._record_shell_edits()
        if not self._recorder.edited():
            return Answer()
        turn = turn_end.TurnEnd(self._core, self._state, self._recorder, reminder, session)
        answer, page = turn.answer(was_forced=self._event.stop_hook_active)
        with self._state.transaction():
            record_delivery(self._core, self._memory, page, "stop")
            self._recorder.record_request(item.line for item in page.items)
        return answer

    def end(self) -> str:
        """End the session, and return its insights."""
        self._call_plugins("end")
        if not self._recorder.is_active:
            return ""
        self._recorder.release_locks()
        self._record_shell_edits()
        insights = self._sessions.end(self._session).insights
        heading = "Insights of this session: `promote` keeps one"
        return fit(
            [plain_item(heading, f"{each.id}: {each.text}") for each in insights], _INSIGHTS_BUDGET
        ).text

    def _package(self) -> Package:
        """Return the package that the session last touched a file in, or else the one that it runs in."""
        workspace = self._core.workspace
        recent = self._recorder.recent_files(_MAX_FILES_FOR_PACKAGE)
        return package_of(workspace.root, [*recent, workspace.relative(self._folder) or ""])

    def _repository_paths(self, given: Sequence[str]) -> list[str]:
        paths = (self._core.workspace.relative(path, self._folder) for path in given)
        return [path for path in paths if path and path != "."]

    def _file_context(self, paths: list[str], *, is_edit: bool) -> str:
        """Deliver the locks, rules and memories for files that are read or edited."""
        if not paths:
            return ""
        files = FileContext(
            self._event,
            folder=self._folder,
            is_edit=is_edit,
            workspace=self._core.workspace,
            memory=self._memory,
            collector=self._collector,
            state=self._state,
            recorder=self._recorder,
        )
        groups = [self._collector.for_locks(path, self._session) for path in paths] if is_edit else []
        groups += [files.collect(path, self._budget("file")) for path in paths[:_MAX_PATHS]]
        # Opening a memory's file must not be a way to read it without its verdict.
        groups.append(self._collector.gone_stale([id_at(path) for path in paths if is_memory_path(path)]))
        # These writes come last and together, so that a hook which is cut short has marked nothing.
        with self._state.transaction():
            files.mark()
            if self._event.moment == "before_tool" and is_edit:
                self._state.note_base_commit(paths, self._core.workspace.refs.head())
            elif self._event.moment == "before_tool":
                # Reading changes nothing, so the event after it need not look again.
                self._state.mark_read_answered(self._event.paths)
            return self._deliver(merge(groups), "file", never_skipped=files.on_the_lines)

    def _lessons_for_command(self) -> ItemGroup:
        """Record the event's shell command, and collect the lessons for its errors."""
        event = self._event
        if self._recorder.is_active:
            self._state.add_command_window(self._window)
        result = checks.CommandResult(event.command, event.output, event.exit_code, event.failed)
        if not event.in_background:
            self._evidence.note_command(result, os.path.realpath(self._folder), self._window.end)
        errors = self._recorder.record_command(result, self._window)
        if not errors:
            return ItemGroup([])
        return self._collector.for_errors([error.signature for error in errors], self._state.delivered())

    def _record_shell_edits(self) -> None:
        windows = self._state.command_windows()
        if windows and windows[-1].end > self._state.edits_searched_at():
            self._recorder.record_shell_edits(windows)
            self._state.mark_edits_searched(self._window.end)

    def _deliver(self, group: ItemGroup, moment: str, never_skipped: Collection[str] = ()) -> str:
        """Render the items that the agent does not have yet, and mark them as delivered."""
        if not self._event.can_inject or not group.items:
            return ""
        if moment == "subagent":
            budget = self._budget("start") * _SUBAGENT_BUDGET_FACTOR
        else:
            budget = self._budget("file" if moment == "failure" else moment)
        max_bytes = MAX_HOOK_BYTES if self._event.client else None
        # This is one transaction, since a client runs the hooks of parallel tool calls at once.
        with self._state.transaction():
            if moment == "file":
                page = self._render_file_context(group, budget, max_bytes, never_skipped)
            else:
                page = render(group, budget, self._state.delivered(), max_bytes)
            if page:
                self._mark_delivered(page, moment)
        return page.text if page else ""

    def _render_file_context(
        self, group: ItemGroup, budget: int, max_bytes: int | None, never_skipped: Collection[str]
    ) -> Page | None:
        """Render a file's items, or return None if there is nothing new.

        Memories that do not fit are counted once and then skipped, or each later read would deliver a few more.
        """
        delivered, skipped = self._state.delivered(), self._state.skipped().difference(never_skipped)
        items = [item for item in group.items if item.key in delivered or item.key not in skipped]
        page = render(group._replace(items=items), budget, delivered, max_bytes)
        given = {item.key for item in page.items} | delivered.keys()
        left_out = [
            item.key
            for item in items
            if item.memory_id and item.key not in given and not item.key.startswith(RULE_PREFIX)
        ]
        self._state.mark_skipped(left_out)
        return page if page.items or left_out else None

    def _mark_delivered(self, page: Page, moment: str) -> None:
        self._state.mark_delivered({item.key: item.version for item in page.items})
        record_delivery(self._core, self._memory, page, moment)
        self._recorder.record_delivery(page.served, page.withheld, moment)

    def _budget(self, moment: str) -> int:
        return int(self._core.settings.get(f"context.{moment}_budget"))

    def _call_plugins(self, moment: str) -> list[str]:
        return self._core.plugins.call("moorline_session", str, moment=moment, session=self._session)
