"""Finds the memories that a session's own edits made stale."""

from collections.abc import Mapping

from moorline.code.index import CodeIndex, CodeView
from moorline.code.sources import Commit, Overlay, Source, WorkingTree
from moorline.core.workspace import Workspace
from moorline.journal.log import Session
from moorline.journal.shell_edits import MAX_EDITED_FILES
from moorline.memory.memories import Memories
from moorline.memory.model import STANDING, WORKING, Memory, short_id
from moorline.memory.results import Withheld
from moorline.memory.verdicts import STALE, Verdict


class OwnEdits:
    """Tells the memories that a session made stale from those that were stale before it."""

    def __init__(self, workspace: Workspace, memory: Memories, code: CodeIndex) -> None:
        self._workspace = workspace
        self._memory = memory
        self._code = code

    def made_stale(
        self, session: Session, edited: list[str], stale_at_first: Mapping[str, bool]
    ) -> list[Withheld]:
        """Return the memories that editing these files made stale.

        `stale_at_first` says, by short id, whether each memory that the session met was stale at that time.
        """
        edited = edited[:MAX_EDITED_FILES]
        before = self._code_before(session, edited)
        readers = self._readers_of_changed_constants(before, edited) if before else []
        verifier_before = self._memory.raw.verifier(before) if before else None
        made_stale = []
        for memory, verdict in self._memory.raw.survey(paths=[*edited, *readers]).doubtful:
            if verdict.verdict != STALE or not _is_lasting_fact(memory):
                continue
            id = short_id(memory.id)
            in_edited_file = _is_stale_in(edited, memory, verdict)
            if in_edited_file and id in stale_at_first:
                is_our_doing = not stale_at_first[id]
            elif in_edited_file and (memory.created > session.started or not verifier_before):
                # A memory saved on uncommitted code does not fit the starting commit either.
                is_our_doing = True
            else:
                is_our_doing = (
                    verifier_before is not None and verifier_before.verdict(memory).verdict != STALE
                )
            if is_our_doing:
                made_stale.append(Withheld(id, verdict.reason))
        return made_stale

    def _code_before(self, session: Session, edited: list[str]) -> Source | None:
        """Return the working tree with the edited files as they were in the session's starting commit."""
        if not session.head or not self._workspace.git.ask("cat-file", "-t", session.head):
            return None
        commit = Commit(self._workspace, session.head, edited)
        return Overlay(WorkingTree(self._workspace), {path: commit.read(path) or b"" for path in edited})

    def _readers_of_changed_constants(self, before: Source, edited: list[str]) -> list[str]:
        """Return the files that name a constant which the edits changed, since their memories may be stale too."""
        view_before, view_now = self._code.view(before), self._code.view()
        names: set[str] = set()
        for path in edited:
            now = _constants(view_now, path)
            changed = (
                name for name, lines in _constants(view_before, path).items() if now.get(name) != lines
            )
            names.update(name.rpartition(".")[2] for name in changed)
        if not names:
            return []
        patterns = [f"-e{name}" for name in sorted(names)[:MAX_EDITED_FILES]]
        readers = self._workspace.git.paths("grep", "-lIwF", "--untracked", *patterns, accept=(0, 1))
        return readers[:MAX_EDITED_FILES]


def _is_lasting_fact(memory: Memory) -> bool:
    return memory.tier != WORKING and memory.type not in STANDING and not memory.problem


def _is_stale_in(paths: list[str], memory: Memory, verdict: Verdict) -> bool:
    stale_refs = {anchor.ref for anchor in verdict.anchors if anchor.verdict == STALE}
    in_anchor = any(anchor.path in paths for anchor in memory.anchors if anchor.ref in stale_refs)
    return in_anchor or any(path in paths for broken in verdict.broken for path in broken.assumption.subjects)


def _constants(view: CodeView, path: str) -> dict[str, list[str]]:
    """Return the source lines of each constant in a file, by name."""
    constants = [symbol for symbol in view.symbols(path) if symbol.kind == "constant"]
    lines = (view.text(path) or "").split("\n") if constants else []
    return {constant.name: lines[constant.start - 1 : constant.end] for constant in constants}
