"""Ranks the lessons of every source, and sends the best new ones to the inbox."""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from moorline.agents.hand_written import instruction_files
from moorline.base.errors import Refused
from moorline.base.redaction import redact
from moorline.base.text import one_line
from moorline.exchange.values import LeftOut
from moorline.learning import documents
from moorline.learning.candidates import LessonCandidate
from moorline.learning.commands import find_commands
from moorline.learning.commit_messages import LoggedCommit
from moorline.learning.history import lessons_from
from moorline.memory.file_format import title_from
from moorline.memory.model import STATUSES, Memory, content_hash
from moorline.memory.proposals import Proposal
from moorline.memory.store import result_of
from moorline.services import Services

# The frontmatter key that holds `LessonCandidate.key`, and the start of each proposal's reason.
LEARNED_KEY = "x-moorline-learned"
LEARNED_FROM = "Learned from "
_MAX_PER_SYMBOL = 2
_DECAY = 0.015
_MAX_TITLE_CHARS = 120


class LearnedItem(NamedTuple):
    id: str  # Empty in a dry run.
    kind: str  # command, decision, note, revert or fix
    source: str
    type: str
    tier: str
    title: str
    text: str
    anchors: list[str]


class Proposer:
    """Carries out one `learn`."""

    def __init__(self, services: Services, commits: list[LoggedCommit]) -> None:
        self._services = services
        self._commits = commits
        self._view = services.code.view()
        self._commands = find_commands(self._view)
        self.checks = self._commands.checks
        self.left_out: list[LeftOut] = []
        self.known = 0
        raw = services.memory.raw
        raw.scan()
        waiting = _subjects(raw.proposals.pending())
        self.waiting = sum(LEARNED_KEY in memory.fields for memory in waiting)
        # The history holds what was rejected, and what was approved and later forgotten.
        seen = [*raw.list(status=STATUSES), *waiting, *_subjects(raw.proposals.history())]
        self._seen_keys = {str(memory.fields.get(LEARNED_KEY)) for memory in seen}
        self._seen_texts = {content_hash("", memory.text) for memory in seen}

    def propose(self, limit: int, dry_run: bool) -> list[LearnedItem]:
        """Fill the inbox up to `limit` lessons, counting those that wait there already."""
        items: list[LearnedItem] = []
        lessons = self._new(self._ranked())
        while len(items) + self.waiting < limit and (lesson := next(lessons, None)):
            try:
                items.append(self._item(lesson, dry_run))
            except Refused as refusal:
                self.left_out.append(LeftOut(redact(lesson.source), redact(str(refusal))))
        return items

    def _ranked(self) -> Iterator[LessonCandidate]:
        workspace = self._services.workspace
        source = self._view.source
        instructions = b"\n".join(source.read(path) or b"" for path in instruction_files(source))
        # Agents already have a command that their instruction files name.
        written = [
            lesson
            for lesson in self._commands.lessons
            if lesson.key.removeprefix("command:").encode() not in instructions
        ]
        notes = documents.NoteReader(self._services).lessons()
        for found in (*documents.decisions(self._view), *notes):
            if isinstance(found, LessonCandidate):
                written.append(found)
            elif (left := LeftOut(redact(found.name), redact(found.reason))) not in self.left_out:
                self.left_out.append(left)
        from_history = lessons_from(workspace.git, self._view, self._commits)
        return heapq.merge(_mixed(written), from_history, key=lambda lesson: -lesson.score)

    def _new(self, lessons: Iterable[LessonCandidate]) -> Iterator[LessonCandidate]:
        per_symbol: Counter[str] = Counter()
        for lesson in lessons:
            text = content_hash("", redact(lesson.text))
            per_symbol.update(lesson.anchors[:1])
            if lesson.key in self._seen_keys or text in self._seen_texts:
                self.known += 1
            elif lesson.kind != "fix" or per_symbol[lesson.anchors[0]] <= _MAX_PER_SYMBOL:
                self._seen_texts.add(text)
                yield lesson

    def _item(self, lesson: LessonCandidate, dry_run: bool) -> LearnedItem:
        text = redact(lesson.text)
        title = one_line(redact(lesson.title), _MAX_TITLE_CHARS) or title_from(text)
        source = redact(lesson.source)
        item = LearnedItem("", lesson.kind, source, lesson.type, lesson.tier, title, text, [*lesson.anchors])
        if dry_run:
            return item
        saved = self._services.memory.remember(
            lesson.text,
            type=lesson.type,
            anchors=lesson.anchors,
            title=title,
            tier=lesson.tier,
            reason=f"{LEARNED_FROM}{source}",
            fields={"sources": [{"resource": source}], LEARNED_KEY: lesson.key},
            propose=True,
        )
        return item._replace(id=saved.id, anchors=saved.anchors)


def _mixed(lessons: list[LessonCandidate]) -> list[LessonCandidate]:
    """Rank lessons. Each counts a little less than the last of its kind, so that no source fills the inbox."""
    earlier: Counter[str] = Counter()
    scored = []
    for lesson in sorted(lessons, key=lambda lesson: -lesson.score):
        scored.append(lesson._replace(score=lesson.score - _DECAY * earlier[lesson.kind]))
        earlier[lesson.kind] += 1
    return sorted(scored, key=lambda lesson: -lesson.score)


def _subjects(proposals: Iterable[Proposal]) -> list[Memory]:
    results = (result_of(proposal.revisions[0]) for proposal in proposals if proposal.revisions)
    return [memory for memory in results if memory]
