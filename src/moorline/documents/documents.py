"""`project.documents`: files that are kept as memories, and questions that are put to a long memory."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from moorline.base.errors import NotAllowed, NotFound, Refused, one_of
from moorline.base.files import decode
from moorline.base.redaction import Redactor
from moorline.code.index import CodeIndex
from moorline.code.language import language_name
from moorline.code.sources import Overlay, Source
from moorline.core.actors import CAPTURE
from moorline.core.core import Core
from moorline.documents.answer import AUTO, MODES, PASSAGES, Answerer, DocumentAnswer
from moorline.documents.llm import configured_reasoner
from moorline.documents.passages import Passage, located_in_file, split
from moorline.memory.memories import Memories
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
from moorline.memory.results import Saved
from moorline.search.model import Model
from moorline.search.passages import rank_passages

_TYPE = "document"
_MAX_SUMMARY_CHARS = 2000
_MAX_QUESTION_CHARS = 4000
# A reasoner is given more passages than the caller is shown.
_MIN_RANKED_PASSAGES = 100


class _Labels(NamedTuple):
    title: str
    summary: str


class Documents:
    def __init__(self, core: Core, *, memories: Memories, code: CodeIndex, model: Model) -> None:
        self._core = core
        self._memories = memories
        self._code = code
        self._model = model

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
        """Save a copy of a text file, of which recall shows only the summary. A relative path starts at the root.

        A file of the repository is anchored, and its new copy supersedes the one saved before.
        """
        self._core.actor.require(CAPTURE, "write memory")
        if len(summary or "") > _MAX_SUMMARY_CHARS:
            raise Refused(f"A summary takes at most {_MAX_SUMMARY_CHARS:,} characters. Shorten it.")
        path = self._core.workspace.root / file
        repository_path = self._repository_path(path)
        redactor = Redactor()
        text = redactor.clean(_read(path), path.name)
        tier = tier_for(_TYPE, tier)
        anchored_path = None if tier == KNOWLEDGE else repository_path
        # Of a file elsewhere only the name is kept, since its path means nothing on another machine.
        name = anchored_path or path.name

        copies = self._copies_of(anchored_path, tier) if anchored_path else []
        copies += [m for m in self._memories.raw.with_same_text(_TYPE, text) if m.tier == tier]
        outdated = [copy.id for copy in copies if content_hash(_TYPE, copy.text) != content_hash(_TYPE, text)]
        given = [supersedes] if isinstance(supersedes, str) else supersedes
        named = [self._memories.raw.find(id).id for id in given]

        derived = _derived_labels(name, text)
        written = _written_labels(copies[0]) if copies else _Labels("", "")
        summary = " ".join(redactor.clean(summary or "", "summary").split())
        saved = self._memories.remember(
            text,
            type=_TYPE,
            anchors=[anchored_path, *anchors] if anchored_path else anchors,
            title=title or written.title or derived.title,
            tier=tier,
            supersedes=list(dict.fromkeys(named + outdated)),
            tags=tags,
            importance=importance,
            reason=reason,
            fields={
                "description": summary or written.summary or derived.summary,
                "sources": [{"resource": name}],
            },
        )
        return saved._replace(redactions=[*redactor.redactions, *saved.redactions])

    def _repository_path(self, path: Path) -> str | None:
        """Return the file's path in the repository, or None if it lies elsewhere, which only a person may save."""
        inside = self._core.workspace.relative(path)
        # The git folder holds private memories, and in a worktree `.git` names a path on this machine.
        if inside is not None and ".git" not in inside.lower().split("/"):
            return inside
        if not self._core.actor.is_person:
            raise NotAllowed(
                f"{path.name} is not one of this repository's files, so an agent may not save it. "
                "Ask the user to run this."
            )
        return None

    def _copies_of(self, path: str, tier: str) -> list[Memory]:
        found = self._memories.raw.list(type=_TYPE, tier=tier, paths=[path])
        return [memory for memory in found if copied_from(memory) == path]

    def ask(self, id: str, question: str, mode: str = AUTO, limit: int = 5) -> DocumentAnswer:
        """Return the passages of a memory that best answer a question and, with a reasoner, an answer from them."""
        mode = one_of(mode, MODES, "mode")
        if not 0 < len(question.strip()) <= _MAX_QUESTION_CHARS:
            raise Refused(f"Ask a question of 1 to {_MAX_QUESTION_CHARS:,} characters.")
        if limit < 1:
            raise Refused("The limit must be 1 or more.")
        memory = self._usable(id)
        files = self._code.view().source
        passages = self._passages(memory, files)
        hits = rank_passages(
            question,
            [passage.labelled for passage in passages],
            self._model,
            lambda: self._core.workspace.cache("vectors"),
            max(limit, _MIN_RANKED_PASSAGES),
        )
        ranked = [passages[hit.key]._replace(score=round(hit.score, 4)) for hit in hits]

        answer = DocumentAnswer(PASSAGES, "", [], [])
        if mode != PASSAGES and passages:
            try:
                answerer = self._answerer(question, mode)
                if answerer:
                    self._core.audit.record("ask", short_id(memory.id), f"Given to the reasoner: {question}")
                    answer = answerer.answer(mode, passages, ranked, hits[0].confidence if hits else 0)
            except Refused as refusal:
                answer.warnings.append(f"{refusal} These are the best passages instead.")
        if memory.status == DEPRECATED:
            answer.warnings.append("This memory is superseded. `recall` finds what replaced it.")
        self._memories.usage.served([memory.id])

        shown = answer.passages or ranked[:limit]
        file = copied_from(memory)
        data = files.read(file) if file in memory.refs else None
        if data is not None:
            shown = located_in_file(shown, memory.text, file, data.decode(errors="replace"))
            if not all(passage.path for passage in shown):
                answer.warnings.append(f"{file} differs from the saved copy, whose lines are given.")
        return answer._replace(passages=shown)

    def _usable(self, id: str) -> Memory:
        """Return the memory that `id` names. Refuse one that is stale or has expired."""
        wanted = self._memories.raw.find(id)
        found = self._memories.select(ids=[wanted.id], tier=wanted.tier, status=wanted.status, scan=False)
        if found.withheld:
            self._memories.usage.withheld([wanted.id])
            raise Refused(
                f"Memory {short_id(wanted.id)} is withheld: {found.withheld[0].reason}. "
                "See the change with `get`, then save the file again, or `verify` a memory that is no file's copy."
            )
        if not found.usable:
            raise NotFound(f"Memory {short_id(wanted.id)} has expired.")
        return found.usable[0].memory

    def _passages(self, memory: Memory, files: Source) -> list[Passage]:
        """Cut a memory's text by the symbols of its file's language, or else by Markdown headings."""
        text = memory.text.replace("\r\n", "\n")
        name = f"document{Path(copied_from(memory)).suffix}"
        if not language_name(name):
            name = "document.md"
        symbols = self._code.view(Overlay(files, {name: text.encode(errors="replace")})).symbols(name)
        return [passage._replace(number=number) for number, passage in enumerate(split(text, symbols), 1)]

    def _answerer(self, question: str, mode: str) -> Answerer | None:
        """Return None if no reasoner is set and the mode can do without one."""
        settings = self._core.settings
        reasoner = configured_reasoner(settings, self._core.plugins)
        if reasoner:
            return Answerer(reasoner, question.strip(), settings.get("reasoner.context_chars"))
        if mode != AUTO:
            raise Refused(f"Mode {mode} needs a reasoner. Set reasoner.url or reasoner.plugin.")
        return None


def _read(path: Path) -> str:
    if not path.is_file():
        raise NotFound(f"No file {path}. Name a text file.")
    if path.stat().st_size > MAX_BYTES:
        raise Refused(f"{path.name} is over {MAX_BYTES // 10**6} MB. Split it, or save a summary.")
    text = decode(path.read_bytes(), path.name)
    if "\0" in text:
        raise Refused(f"{path.name} is not UTF-8 text. Save it as UTF-8.")
    return text


def _derived_labels(name: str, text: str) -> _Labels:
    """Take a Markdown file's first heading and paragraph, or any other file's name and opening."""
    title = Path(name).name
    opening = text.replace("\r\n", "\n").lstrip("\n")[:20_000]
    if name.lower().endswith((".md", ".markdown")):
        opening = re.sub(r"(?s)\A---\n.*?\n---\n|```.*?```", "", opening)
        heading = re.search(r"(?m)^# +(.{1,200})$", opening)
        if heading:
            title = heading[1]
        paragraphs = re.sub(r"(?m)^#.*", "", opening).split("\n\n")
        opening = next((prose for prose in paragraphs if re.match(r"\s*[\w`*\"]", prose)), opening)
    return _Labels(" ".join(title.split()), " ".join(opening[:PREVIEW_CHARS].split()))


def _written_labels(copy: Memory) -> _Labels:
    """Return the title and summary of an earlier copy that someone wrote. A derived one is left empty."""
    derived = _derived_labels(copied_from(copy), copy.text)
    return _Labels(
        title="" if copy.title == derived.title else copy.title,
        summary="" if copy.description == derived.summary else copy.description,
    )
