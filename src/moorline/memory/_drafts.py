"""Knows which drafts still wait for a person, and what each of them replaced.

A draft counts as reviewed once it is on the default branch, as after a pull request, unless an agent
committed it there itself.
"""

from functools import cached_property, lru_cache
from typing import NamedTuple

from moorline.base.git import Git
from moorline.core.workspace import MEMORY_FOLDER, Workspace
from moorline.memory import frontmatter, verification_records
from moorline.memory._index import MemoryIndex
from moorline.memory.file_format import as_list, essence, read_memory
from moorline.memory.model import (
    DEPRECATED,
    DRAFT,
    PROJECT,
    STABLE,
    SUPERSEDED_BY_KEY,
    SUPERSEDES_KEY,
    Memory,
    MemoryKey,
    short_id,
)
from moorline.memory.paths import RECORDS_FOLDER, id_at, memory_paths_of, project_path
from moorline.memory.proposals import Proposals, Revision


class Originals(NamedTuple):
    """The revisions that would put back what a draft replaced."""

    rewritten: Revision | None  # The draft's own file, as it was before the agent changed it.
    superseded: list[Revision]


class Drafts:
    """Remembers what git said, so use one per operation."""

    def __init__(self, workspace: Workspace, index: MemoryIndex, proposals: Proposals) -> None:
        self._workspace = workspace
        self._index = index
        self._proposals = proposals

    def waiting(self) -> list[MemoryKey]:
        """Return the unreviewed drafts. Most of a grown store is reviewed drafts, so none is loaded."""
        drafts = self._index.keys_of(self._index.rows({"status": DRAFT})).values()
        if not drafts:
            return []
        reviewed = self._same_as_on_default_branch() - self._committed_by_agent
        return [key for key in drafts if key.tier != PROJECT or key.id not in reviewed]

    def is_unreviewed(self, memory: Memory) -> bool:
        if memory.status != DRAFT:
            return False
        if memory.tier != PROJECT or memory.id in self._committed_by_agent:
            return True
        return not any(self._is_current_text(memory.id, text) for text in self._on_default_branch(memory.id))

    def originals(self, draft: Memory) -> Originals:
        """Return what a draft replaced. For a draft from another clone, only the default branch knows."""
        if draft.tier != PROJECT:
            return Originals(None, [])
        kept = self._proposals.replaced_by(draft.id)
        earlier = kept.get(draft.id)
        if earlier is None and self.is_unreviewed(draft):
            earlier = self._reviewed_text(draft.id)
        rewritten = None if earlier is None else Revision(PROJECT, draft.id, draft.digest, earlier)
        # Whatever the memory superseded before the agent rewrote it was a person's decision, and stands.
        settled = as_list(_parse(draft.id, earlier).fields.get(SUPERSEDES_KEY)) if earlier else []
        superseded = [
            self._revived(old, kept.get(old.id))
            for old in self._deprecated
            if old.fields.get(SUPERSEDED_BY_KEY) == short_id(draft.id) and short_id(old.id) not in settled
        ]
        return Originals(rewritten, superseded)

    def _revived(self, old: Memory, kept: str | None) -> Revision:
        """Make a superseded memory current again, keeping any edit that it has had since."""
        earlier = kept or (self._reviewed_text(old.id) if old.tier == PROJECT else None)
        before = _parse(old.id, earlier) if earlier else None
        status = before.status if before and before.status != DEPRECATED else _status_by_last_writer(old)
        document = frontmatter.rewrite(
            self._index.document(old.tier, old.id), {"status": status, SUPERSEDED_BY_KEY: None}
        )
        if before and essence(before) == essence(_parse(old.id, document)):
            document = earlier or document  # The very same bytes leave nothing for git to show.
        return Revision(old.tier, old.id, old.digest, document)

    @cached_property
    def _deprecated(self) -> list[Memory]:
        return list(self._index.load(self._index.rows({"status": DEPRECATED})).values())

    @cached_property
    def _agent_commits(self) -> list[Revision]:
        return self._proposals.committed_by_agent()

    @cached_property
    def _committed_by_agent(self) -> set[str]:
        """Return the ids of the drafts that are still as an agent committed them on the default branch."""
        return {
            draft.id for draft in self._agent_commits if self._is_current_text(draft.id, draft.after or "")
        }

    def _reviewed_text(self, id: str) -> str | None:
        """Return the memory's document on the default branch, unless an agent put that text there."""
        by_agent = [(draft.after or "").splitlines() for draft in self._agent_commits if draft.id == id]
        return next((text for text in self._on_default_branch(id) if text.splitlines() not in by_agent), None)

    def _is_current_text(self, id: str, text: str) -> bool:
        # Lines are compared, because git may have changed the line ends.
        return self._index.document(PROJECT, id).splitlines() == text.splitlines()

    def _on_default_branch(self, id: str) -> list[str]:
        """Return a project memory's document at each tip of the default branch that has it."""
        git = self._workspace.git
        return [_document_at(git, tip, id) for tip in self._default_tips if id in _ids_at(git, tip)]

    def _same_as_on_default_branch(self) -> set[str]:
        """Return the ids of the files that a tip of the default branch holds just as they are here."""
        git = self._workspace.git
        same = set[str]()
        untracked = git.paths("ls-files", "--others", "--", RECORDS_FOLDER) if self._default_tips else []
        for tip in self._default_tips:
            differing = git.changes(tip, f"{MEMORY_FOLDER}/", renames=False)
            changed = memory_paths_of([*untracked, *(change.new for change in differing)])
            same |= _ids_at(git, tip).difference(map(id_at, changed))
        return same

    @cached_property
    def _default_tips(self) -> list[str]:
        """Return the commits that the default branch is at, here and at the remote."""
        refs = self._workspace.refs
        branch = refs.default_branch()
        tips = (refs.resolve(f"refs/heads/{branch}"), refs.resolve(f"refs/remotes/origin/{branch}"))
        return [tip for tip in dict.fromkeys(tips) if tip]


def _status_by_last_writer(memory: Memory) -> str:
    """Work out the status that a superseded memory had: a draft if an agent was the last to write or verify it."""
    events = [*as_list(memory.fields.get("generated")), *as_list(memory.fields.get("verified"))]
    in_order = sorted((event for event in events if isinstance(event, dict)), key=lambda e: str(e.get("at")))
    return DRAFT if in_order and not str(in_order[-1].get("by")).startswith("human:") else STABLE


def _parse(id: str, document: str) -> Memory:
    return read_memory(id, PROJECT, document.encode())


@lru_cache(maxsize=4)
def _paths_at(git: Git, commit: str) -> list[str]:
    return git.paths("ls-tree", "-r", "--name-only", commit, "--", f"{MEMORY_FOLDER}/")


@lru_cache(maxsize=4)
def _ids_at(git: Git, commit: str) -> frozenset[str]:
    return frozenset(map(id_at, _paths_at(git, commit)))


@lru_cache(maxsize=4)
def _record_names_at(git: Git, commit: str) -> dict[str, list[str]]:
    names = (path.removeprefix(f"{RECORDS_FOLDER}/") for path in _paths_at(git, commit))
    return verification_records.names_by_id(names)


@lru_cache(maxsize=8)
def _document_at(git: Git, commit: str, id: str) -> str:
    def read(path: str) -> bytes:
        return git.raw("cat-file", "blob", f"{commit}:{path}", accept=(0, 128))

    records = [read(f"{RECORDS_FOLDER}/{name}") for name in _record_names_at(git, commit).get(id, [])]
    return verification_records.combined(read(project_path(id)), records).decode(errors="replace")
