"""Lessons from what people and agents wrote down: decision records, and the notes of other memory tools."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from moorline.base import caller
from moorline.base.errors import Refused
from moorline.base.files import digest, first_line, read_bytes
from moorline.code.index import CodeView
from moorline.code.naming import is_test
from moorline.core.workspace import TEAM_FOLDER, Workspace
from moorline.exchange.decision_records import DecisionRecord, read_record
from moorline.exchange.importers.notes import notes_in
from moorline.exchange.past_anchors import PastAnchors
from moorline.exchange.sections import MarkdownPage, parse_page
from moorline.exchange.values import LeftOut
from moorline.learning.candidates import LessonCandidate, excerpt
from moorline.memory.model import PRIVATE, PROJECT
from moorline.memory.verdicts import STALE
from moorline.services import Services
from moorline.shell.script_files import read_json_file

_MAX_FILE_BYTES = 200_000
_MAX_DECISION_CHARS = 1200
_MAX_NOTE_CHARS = 2000
_RECORD_PATH = re.compile(r"(?i)(?:^|[/_-])(?:adrs?|decisions?)(?:[/_-]|\d).*\.md$")
_FOREIGN_FOLDER = re.compile(r"(?:^|/)(?:vendor|node_modules|third_party|examples?|fixtures)/")
# Tools write this record when they set up the folder.
_STOCK_RECORD = re.compile(
    r"(?i)record architect\w+ decisions|use (?:markdown )?(?:architect\w+|any) decision rec"
)
_NOTE_FOLDERS = (".serena/memories", "memory-bank", "cline_docs")
# Summaries of the whole project, and reports of progress, which are outdated within days.
_OVERVIEW = re.compile(
    r"(?i)overview|project.?brief|product.?context|active.?context|progress|structure|tech(?:nology|nologies)?.?stack"
    r"|technologies|onboarding|readme|changelog|road.?map|next steps|current (?:task|status|focus)|system commands"
)
_ADVICE = re.compile(
    r"(?i)\b(?:must|never|always|because|do not|don't|avoid|only|instead of|beware|otherwise)\b"
)
_MAX_CLAUDE_SLUG = 200


class _NoteFolder(NamedTuple):
    path: Path
    label: str  # How a source in it is shown. It holds no path outside the repository.
    is_personal: bool
    is_for_all_projects: bool = False


def decisions(view: CodeView) -> Iterator[LessonCandidate | LeftOut]:
    """Yield the decision of each record that is in force, the latest first."""
    paths = [path for path in view.source.files() if path.endswith(".md") and _RECORD_PATH.search(path)]
    for path in sorted(paths, reverse=True):
        if is_test(path) or _FOREIGN_FOLDER.search(path) or path.startswith(f"{TEAM_FOLDER}/"):
            continue
        try:
            document = _parsed(view.source.read(path) or b"")
        except Refused as refusal:
            yield LeftOut(path, str(refusal))
            continue
        record = read_record(path, document.fields, document.body)
        if record is None or _STOCK_RECORD.search(record.title):
            continue
        if record.objection:
            yield LeftOut(path, record.objection)
            continue
        quote = excerpt(_paragraphs(_stated_decision(record, document.body)), _MAX_DECISION_CHARS)
        if quote:
            text = f"{quote}\n\nThe decision record {path} has the reasons."
            yield LessonCandidate(
                f"decision:{path}", "decision", path, 0.8, "decision", record.title, text, [path]
            )


def _stated_decision(record: DecisionRecord, body: str) -> str:
    if record.decision is None:
        return re.sub(r"\A\s*# .*", "", body)
    # Subsections mostly weigh the consequences, unless the section only introduces them.
    own = record.decision.own_text
    return own if own and not own.endswith(":") else record.decision.text


class NoteReader:
    """Reads the notes of Serena and Cline and, for a person, those that their clients keep for this repository."""

    def __init__(self, services: Services) -> None:
        self._workspace = services.workspace
        self._is_person = services.actor.is_person
        self._verifier = services.memory.raw.verifier()
        self._past = PastAnchors(services.workspace, services.memory)

    def lessons(self) -> Iterator[LessonCandidate | LeftOut]:
        workspace = self._workspace
        folders = [_NoteFolder(workspace.root / name, name, is_personal=False) for name in _NOTE_FOLDERS]
        if self._is_person:
            folders += [*_claude_folders(workspace), *_gemini_folders(workspace)]
        for folder in folders:
            for file in sorted(folder.path.rglob("*.md")):
                source = f"{folder.label}/{file.relative_to(folder.path).as_posix()}"
                try:
                    yield from self._lessons_in(file, source, folder)
                except Refused as refusal:
                    yield LeftOut(source, str(refusal))
                except OSError as error:
                    yield LeftOut(source, error.strerror or "it cannot be read")

    def _lessons_in(
        self, file: Path, source: str, folder: _NoteFolder
    ) -> Iterator[LessonCandidate | LeftOut]:
        tree = self._verifier.view.source
        is_private = folder.is_personal or tree.ignores(source)
        if (is_private and not self._is_person) or (not folder.is_personal and _OVERVIEW.search(file.name)):
            return
        # The working tree follows no link out of the repository, which could lead to any file of the user's.
        data = read_bytes(file, _MAX_FILE_BYTES) if folder.is_personal else tree.read(source)
        for note in notes_in(source, *_parsed(data or b"")):
            anchors = self._past.of_note(note.text, file)
            gives_advice = _ADVICE.search(note.text) is not None
            if folder.is_personal:
                is_wanted = bool(anchors) or not folder.is_for_all_projects
            else:
                is_wanted = (bool(anchors) or gives_advice) and not _OVERVIEW.search(note.title)
            if not is_wanted:
                continue
            if any(self._verifier.anchor(anchor).verdict == STALE for anchor in anchors):
                yield LeftOut(source, "the code that it names has changed since it was written")
                continue
            yield LessonCandidate(
                key=f"note:{digest(' '.join(note.text.split()), 12)}",
                kind="note",
                source=source,
                score=0.75 if folder.is_personal or (anchors and gives_advice) else 0.65,
                type=note.type,
                title=note.title,
                text=excerpt(_paragraphs(note.text), _MAX_NOTE_CHARS),
                tier=PRIVATE if is_private else PROJECT,
            )


def _parsed(data: bytes) -> MarkdownPage:
    if len(data) > _MAX_FILE_BYTES:
        raise Refused(f"it is larger than {_MAX_FILE_BYTES // 1000} KB")
    return parse_page(data)


def _paragraphs(markdown: str) -> list[str]:
    """Split a text at its blank lines, but not inside a code block."""
    return re.findall(r"(?s)(?=\S)(?:```.*?```|[^\n]|\n(?![ \t]*\n))+", markdown.strip())


def _checkouts(workspace: Workspace) -> set[Path]:
    """Return this checkout and the main one, under whose name a client files the notes of every worktree."""
    common = workspace.common_dir
    return {workspace.root, common.parent if common and common.name == ".git" else workspace.root}


def _claude_folders(workspace: Workspace) -> Iterator[_NoteFolder]:
    label = "Claude Code memory"
    home = Path(caller.environ().get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")
    for root in sorted(_checkouts(workspace)):
        slug = re.sub(r"[^A-Za-z0-9]", "-", str(root))
        # Claude Code cuts a long name short, and adds a hash.
        pattern = slug if len(slug) <= _MAX_CLAUDE_SLUG else f"{slug[:_MAX_CLAUDE_SLUG]}-*"
        for folder in (home / "projects").glob(f"{pattern}/memory"):
            yield _NoteFolder(folder, label, is_personal=True)
    # Committed settings are not read: a repository must not choose which of the user's folders is opened.
    local = ".claude/settings.local.json"
    is_committed = workspace.is_git and workspace.git.ask("ls-files", "--", local)
    for file in (
        [home / "settings.json"] if is_committed else [home / "settings.json", workspace.root / local]
    ):
        moved = read_json_file(str(file)).get("autoMemoryDirectory")
        if isinstance(moved, str) and os.path.isabs(os.path.expanduser(moved)):
            folder = Path(moved).expanduser()
            yield _NoteFolder(folder, label, is_personal=True, is_for_all_projects=file.parent == home)


def _gemini_folders(workspace: Workspace) -> Iterator[_NoteFolder]:
    home = Path(caller.environ().get("GEMINI_CLI_HOME") or Path.home()) / ".gemini"
    for marker in sorted(home.glob("tmp/*/.project_root")):
        if Path(first_line(marker)) in _checkouts(workspace):
            yield _NoteFolder(marker.parent / "memory", "Gemini CLI memory", is_personal=True)
