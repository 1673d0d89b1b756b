"""Collects the rules and memories for the files of one tool call, by the lines that it reads or changes."""

from functools import cached_property
from pathlib import Path

from moorline.agents.edits import Edit
from moorline.agents.events import Event
from moorline.base.files import digest
from moorline.context.by_place import Ranking, rank_for_file
from moorline.context.collect import Collector, max_lines
from moorline.context.items import waiting_item, was_served
from moorline.context.lines import LineRange, lines_printed, lines_to_change, lines_written
from moorline.context.render import ItemGroup, merge
from moorline.context.session_state import SessionState
from moorline.core.workspace import Workspace
from moorline.journal.recorder import Recorder
from moorline.memory.memories import Memories
from moorline.memory.model import short_id
from moorline.memory.verdicts import STALE
from moorline.storage.file_tracker import as_settled, file_version

_MAX_FILE_BYTES = 2_000_000  # A larger file is not parsed, so it has no symbols.
# Verdicts cost time, so a file with more memories leaves the rest to a comparison with the session's first commit.
_MAX_FIRST_VERDICTS = 24
_MAX_RECHECKED = 12


class FileContext:
    """Call `collect` for each file, and then `mark` in the transaction that delivers the items."""

    def __init__(
        self,
        event: Event,
        *,
        folder: Path,
        is_edit: bool,
        workspace: Workspace,
        memory: Memories,
        collector: Collector,
        state: SessionState,
        recorder: Recorder,
    ) -> None:
        self._event = event
        self._folder = folder
        self._is_edit = is_edit
        self._is_before = event.moment == "before_tool"
        self._workspace = workspace
        self._memory = memory
        self._collector = collector
        self._state = state
        self._recorder = recorder
        self._places = memory.places()
        self._delivered = state.delivered()
        self._versions: dict[str, str] = {}
        self._first_verdicts: dict[str, str] = {}
        self._acted_on: list[str] = []
        # The memories on the very lines in hand. They are delivered even if they did not fit with the whole file.
        self.on_the_lines: set[str] = set()

    def collect(self, path: str, budget: int) -> ItemGroup:
        rules = self._collector.for_rules(path)
        anchors = self._places.of_memories_on(path)
        if not anchors and not self._places.has_symbol_anchors():
            return rules
        announced = self._state.announced_lines(path, self._edit_key(path)) if self._follows_an_edit else None
        lines = announced or self._lines(path)
        ranking = rank_for_file(self._places, path, anchors, lines, lambda: self._prompts)
        self.on_the_lines.update(ranking.on_the_lines if lines else ())
        served = [id for id in ranking.in_file if was_served(self._delivered, id)]
        if self._is_edit and announced is None:
            self._acted_on += [id for id in ranking.on_the_lines if id in served]

        version = self._context_version(path)
        self._versions[path] = version
        # An edit mostly follows a read, which checked what it delivered. The event after the edit looks again.
        is_checked = self._is_edit and self._is_before and self._state.has_file_context(path, version)
        wanted = [id for id in ranking.wanted if not (is_checked and id in self._delivered)]
        # An edit of the whole file reaches every line, so nothing can wait for a later one.
        waiting = [
            place for place in ranking.can_wait if place.id not in served and (lines or not self._is_edit)
        ]
        waiting_ids = {place.id for place in waiting}
        wanted = [id for id in wanted if id not in waiting_ids]
        found = self._places.recall(wanted, max_lines(budget))
        groups = [
            rules,
            self._collector.from_recall(found, lambda: " ".join([*ranking.names, self._prompts])),
        ]
        if waiting:
            groups.append(ItemGroup([waiting_item(path, (place.name for place in waiting))]))
        if not is_checked:
            others = [id for id in served if id not in wanted[: max_lines(budget)]][:_MAX_RECHECKED]
            withheld = self._places.recall(others, _MAX_RECHECKED)._replace(results=[], more=0)
            groups.append(self._collector.from_recall(withheld))
        if self._recorder.is_active and not self._recorder.has_edited(path):
            self._first_verdicts |= {short_id(each.id): each.verdict for each in found.results}
            self._first_verdicts |= {short_id(each.id): STALE for each in found.withheld}
            if self._is_edit:
                self._note_other_verdicts(ranking)
        return merge(groups)

    def mark(self) -> None:
        """Store what was looked at."""
        self._state.note_first_verdicts(self._first_verdicts)
        self._state.mark_file_context(self._versions)
        self._recorder.record_acted_on(self._acted_on)

    @property
    def _follows_an_edit(self) -> bool:
        return bool(self._event.edits) and not self._is_before

    @cached_property
    def _prompts(self) -> str:
        return self._recorder.recent_prompts()

    def _note_other_verdicts(self, ranking: Ranking) -> None:
        """Before a file's first edit, check its other memories, so that the edit is not blamed for their state."""
        known = self._state.first_verdicts().keys() | self._first_verdicts.keys()
        unseen = [id for id in ranking.in_file if id not in known][:_MAX_FIRST_VERDICTS]
        found = self._places.recall(unseen, _MAX_FIRST_VERDICTS)
        self._first_verdicts |= {short_id(each.id): each.verdict for each in found.results}
        self._first_verdicts |= {short_id(each.id): STALE for each in found.withheld}

    def _lines(self, path: str) -> list[LineRange] | None:
        """Return the lines of the file that the call is about, or None for all of them."""
        event = self._event
        if event.lines is None and not event.edits and (self._is_edit or not event.command):
            return None
        text = self._text(path)
        if self._follows_an_edit and not event.lines:
            return lines_written(self._edits_of(path), text)
        if event.edits and self._is_before:
            changed = lines_to_change(self._edits_of(path), text) if text else None
            # Afterwards the old text is gone, and some clients take context only then.
            self._state.announce_lines(path, self._edit_key(path), changed.after if changed else [])
            return changed.before if changed else None
        count = text.removesuffix("\n").count("\n") + 1
        if event.lines:
            lines: list[LineRange] | None = [LineRange(*event.lines)]
        else:
            lines = lines_printed(event.command, self._folder, self._workspace.root / path, count)
        is_whole = not text or any(each.first <= 1 and each.last >= count for each in lines or ())
        return None if is_whole else lines

    def _text(self, path: str) -> str:
        try:
            is_small = (self._workspace.root / path).stat().st_size <= _MAX_FILE_BYTES
        except OSError:
            return ""
        return (self._places.verifier.view.text(path) or "") if is_small else ""

    def _edits_of(self, path: str) -> list[Edit]:
        return [
            edit for edit in self._event.edits if self._workspace.relative(edit.path, self._folder) == path
        ]

    def _edit_key(self, path: str) -> str:
        return digest(ascii(self._edits_of(path)), 8)

    def _context_version(self, path: str) -> str:
        """Return a hash that changes with the file, and when a memory or a rule is saved."""
        file = self._workspace.root / path
        return digest(f"{as_settled(file_version(file))} {self._memory.raw.version()}", 12)
