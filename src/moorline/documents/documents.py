"""`project.documents`: files kept as memories, and questions put to a long memory."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from moorline.base.errors import NotFound, Refused, one_of
from moorline.base.files import decode
from moorline.base.redaction import redact
from moorline.code.language import language_name
from moorline.code.sources import Overlay
from moorline.core.actors import CAPTURE
from moorline.documents.answer import AUTO, MODES, PASSAGES, Asking, DocumentAnswer
from moorline.documents.llm import Reasoner, configured
from moorline.documents.passages import Passage, split
from moorline.memory.model import (
    DEPRECATED,
    KNOWLEDGE,
    MAX_BYTES,
    PREVIEW_CHARS,
    Memory,
    content_hash,
    copied_from,
    short_id,
    tier_for,
)
from moorline.memory.parts import Parts
from moorline.memory.verdicts import STALE
from moorline.search.passages import rank_passages

if TYPE_CHECKING:
    from moorline.code.index import CodeView
    from moorline.memory.memories import Memories
    from moorline.memory.results import Saved

_TYPE = "document"
_MAX_SUMMARY_CHARS = 2000
_MAX_QUESTION_CHARS = 4000
_RANKED = 100


class _Parts(Parts, Protocol):
    memory: Memories


class Documents:
    def __init__(
        self, parts: _Parts, plugin_reasoner: Callable[[str], Reasoner | None] = lambda _: None
    ) -> None:
        """`plugin_reasoner` gives the reasoner that a plugin provides under a name."""
        self._parts = parts
        self._plugin_reasoner = plugin_reasoner

    def remember_file(
        self,
        file: Path | str,
        *,
        summary: str | None = None,
        title: str | None = None,
        anchors: Sequence[str] = (),
        tier: str | None = None,
        supersedes: Sequence[str] = (),
        tags: Sequence[str] = (),
        importance: float | None = None,
        reason: str = "",
    ) -> Saved:
        """Save a text file, of which recall shows only the summary. A relative path starts at the root.

        A file of the repository is anchored, and its new copy supersedes the one saved before.
        """
        self._parts.actor.require(CAPTURE, "write memory")
        workspace = self._parts.workspace
        if len(summary or "") > _MAX_SUMMARY_CHARS:
            raise Refused(f"A summary takes at most {_MAX_SUMMARY_CHARS:,} characters. Shorten it.")
        path = workspace.root / file
        body = redact(_read(path))
        tier = tier_for(_TYPE, tier)
        source = workspace.relative(path) if tier != KNOWLEDGE else None
        # Of a file elsewhere only the name is kept: its path is this machine's.
        name = source or path.name
        replaced = [supersedes] if isinstance(supersedes, str) else [*supersedes]
        if source:
            same = content_hash(_TYPE, body)
            earlier = self._parts.memory.catalog.select(type=_TYPE, tier=tier, path=source)
            outdated = [
                m.id for m in earlier if copied_from(m) == source and content_hash(_TYPE, m.text) != same
            ]
            named = [self._parts.memory.find(id).id for id in replaced]
            replaced = list(dict.fromkeys(named + outdated))
        heading, opening = self._opening(name, body)
        return self._parts.memory.remember(
            body,
            type=_TYPE,
            anchors=[source, *anchors] if source else anchors,
            title=title or heading or path.name,
            tier=tier,
            supersedes=replaced,
            tags=tags,
            importance=importance,
            reason=reason,
            fields={"description": " ".join((summary or opening).split()), "sources": [{"resource": name}]},
        )

    def _opening(self, name: str, body: str) -> tuple[str, str]:
        """A title, and a summary: a Markdown file's first heading and paragraph, or the start of another."""
        start = body[:20_000].replace("\r\n", "\n")
        if not name.lower().endswith((".md", ".markdown")):
            return "", start[:PREVIEW_CHARS]
        start = re.sub(r"(?s)\A---\n.*?\n---\n|```.*?```", "", start)
        heading = re.search(r"(?m)^# +(.{1,200})$", start)
        paragraphs = re.sub(r"(?m)^#.*", "", start).split("\n\n")
        prose = next((text for text in paragraphs if re.match(r"\s*[\w`*\"]", text)), start)
        return heading[1] if heading else "", prose[:PREVIEW_CHARS]

    def ask(self, id: str, question: str, mode: str = AUTO, limit: int = 5) -> DocumentAnswer:
        """The passages of a memory that best answer a question; with a reasoner, an answer that cites them."""
        mode = one_of(mode, MODES, "mode")
        if not 0 < len(question.strip()) <= _MAX_QUESTION_CHARS:
            raise Refused(f"Ask a question of 1 to {_MAX_QUESTION_CHARS:,} characters.")
        if limit < 1:
            raise Refused("The limit must be 1 or more.")
        memory = self._parts.memory.find(id)
        judge = self._parts.memory.verifier()
        if (judgement := judge.verdict(memory)).verdict == STALE:
            self._parts.memory.usage.withheld([memory.id])
            raise Refused(
                f"Memory {short_id(memory.id)} is withheld: {judgement.reason}. "
                "See the change with `get`, then save the file again, or `verify` a memory that is no file's copy."
            )
        passages = _passages(memory, judge.view, self._parts)
        cache = self._parts.workspace.cache
        texts = [passage.labelled for passage in passages]
        hits = rank_passages(
            question, texts, self._parts.model, lambda: cache("vectors"), max(limit, _RANKED)
        )
        ranked = [passages[hit.key]._replace(score=round(hit.score, 4)) for hit in hits]
        answer = DocumentAnswer(PASSAGES, "", [], [])
        if mode != PASSAGES and passages:
            try:
                if asking := self._asking(question, mode):
                    self._parts.audit.record("ask", short_id(memory.id), f"Given to the reasoner: {question}")
                    answer = asking.answer(mode, passages, ranked, hits[0].confidence if hits else 0)
            except Refused as refusal:
                answer.warnings.append(f"{refusal} These are the best passages instead.")
        if memory.status == DEPRECATED:
            answer.warnings.append("This memory is superseded. `recall` finds what replaced it.")
        self._parts.memory.usage.served([memory.id])
        shown, outdated = _located(answer.passages or ranked[:limit], memory, judge.view)
        if outdated:
            answer.warnings.append(
                f"{copied_from(memory)} differs from the saved copy, whose lines are given."
            )
        return answer._replace(passages=shown)

    def _asking(self, question: str, mode: str) -> Asking | None:
        if reasoner := configured(self._parts.settings, self._plugin_reasoner):
            return Asking(reasoner, question.strip(), self._parts.settings.get("reasoner.context_chars"))
        if mode != AUTO:
            raise Refused(f"Mode {mode} needs a reasoner. Set reasoner.url or reasoner.plugin.")
        return None


def _read(path: Path) -> str:
    if not path.is_file():
        raise NotFound(f"No file {path}. Name a text file.")
    if path.stat().st_size > MAX_BYTES:
        raise Refused(f"{path.name} is over {MAX_BYTES // 10**6} MB. Split it, or save a summary.")
    if "\0" in (text := decode(path.read_bytes(), path.name)):
        raise Refused(f"{path.name} is not UTF-8 text. Save it as UTF-8.")
    return text


def _passages(memory: Memory, view: CodeView, parts: Parts) -> list[Passage]:
    text = memory.text.replace("\r\n", "\n")
    name = f"document{Path(copied_from(memory)).suffix}"
    name = name if language_name(name) else "document.md"
    symbols = parts.code.view(Overlay(view.source, {name: text.encode(errors="replace")})).symbols(name)
    return [passage._replace(number=number) for number, passage in enumerate(split(text, symbols), 1)]


def _located(passages: list[Passage], memory: Memory, view: CodeView) -> tuple[list[Passage], bool]:
    """With their lines in today's file, which redaction or reformatting may have shifted; and if any is not there."""
    path = copied_from(memory)
    if path not in memory.refs or (data := view.source.read(path)) is None:
        return passages, False
    today = data.decode(errors="replace").replace("\r\n", "\n")
    saved_lines = memory.text.replace("\r\n", "\n").split("\n")
    located = []
    for passage in passages:
        # The same words may occur more than once: take the occurrence that it is in the saved copy.
        earlier = "\n".join(saved_lines[: passage.start - 1]).count(passage.text)
        *before, _ = today.split(passage.text, earlier + 1)
        if len(before) > earlier:
            start = passage.text.join(before).count("\n") + 1
            passage = passage._replace(path=path, start=start, end=start + passage.end - passage.start)
        located.append(passage)
    return located, any(not passage.path for passage in located)
