"""The tools. Signatures give the schemas, docstrings the descriptions, and the library does the work.

There is no tool to approve, trust or change policy: those are for people.
"""

from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import Field, WithJsonSchema

from moorline.base.errors import Refused
from moorline.base.to_json import plain
from moorline.memory.results import Shown
from moorline.project import Project

Id = Annotated[str, Field(description="A memory's id or short id.")]
Anchors = Annotated[
    Sequence[str], Field(description="Code it describes: path::Name, Name, path:10-20, path or folder/.")
]
Reason = Annotated[str, Field(description="Why, for the person who reviews it.")]
Version = Annotated[str, Field(description="From get. Refuse if it has changed since.")]
# The schema is written out, because one made from a class has a `$ref`, which some clients cannot follow.
_DECISION_FIELDS = {
    **{name: {"type": "string"} for name in ("id", "token", "text", "reason")},
    "anchors": {"type": "array", "items": {"type": "string"}},
    "forget": {"type": "boolean"},
}
Decisions = Annotated[
    Sequence[dict[str, Any]],
    WithJsonSchema({"type": "array", "items": {"type": "object", "properties": _DECISION_FIELDS}}),
    Field(description="Instead: settle several at once."),
]
GuardChecks = Annotated[
    dict[str, list[str] | str],
    WithJsonSchema({"type": "object"}),
    Field(
        description="Enforces a rule. Lists to deny: commands, content, dependencies, protected; in paths."
    ),
]

DEFAULT_TOOLS = ("recall", "get", "remember", "verify", "forget", "ask", "check", "find_code")
FURTHER_TOOLS = (
    "list",
    "status",
    "edit",
    "promote",
    "consolidate",
    "wiki_import",
    "wiki_export",
    "failure_capture",
    "failure_search",
    "failure_propose",
    "lock_acquire",
    "lock_release",
    "lock_status",
)
READ_ONLY_TOOLS = (
    "recall",
    "get",
    "ask",
    "check",
    "find_code",
    "list",
    "status",
    "failure_search",
    "lock_status",
)
# About 5,000 tokens. A document may hold 10 MB.
_MAX_TEXT_CHARS = 20_000
_RESULT_KEYS = ("id", "title", "preview", "verdict", "status", "type", "anchors", "score", "confidence")


def _cut(shown: Shown, max_chars: int) -> Shown:
    if len(shown.text) <= max_chars:
        return shown
    note = f"[Cut at {max_chars:,} of {len(shown.text):,} characters. `ask` searches all of it.]"
    return shown._replace(text=f"{shown.text[:max_chars]}\n{note}")


class Tools:
    def __init__(self, project: Project) -> None:
        self._project = project

    def recall(
        self,
        query: str = "",
        path: Annotated[str, Field(description="Only memories about this file or folder.")] = "",
        type: str = "",
        tier: str = "",
        tag: str = "",
        intent: Annotated[
            str, Field(description="debugging, architecture, onboarding, implementation, review")
        ] = "",
        limit: int = 10,
    ) -> object:
        """Search what the team and earlier agents learned about this code. Memories whose code has changed
        are withheld: they are named, but not to be relied on. Status draft means agent-written, unreviewed."""
        found = self._project.memory.recall(
            query, path=path, type=type, tier=tier, tag=tag, intent=intent, limit=limit
        )
        results: list[dict[str, Any]] = [
            {key: getattr(result, key) for key in _RESULT_KEYS}
            | ({"note": result.note} if result.note else {})
            for result in found.results
        ]
        return {"results": results, "withheld": plain(found.withheld)}

    def get(
        self,
        id: Id = "",
        ids: Sequence[str] = (),
        path: Annotated[
            str, Field(description="Instead: all stale or suspect ones on this file or folder.")
        ] = "",
    ) -> object:
        """Read one memory or several. A stale one comes with the diff of its code, and a token for verify."""
        if id and not ids and not path:
            return _cut(self._project.memory.get(id), _MAX_TEXT_CHARS)
        found = self._project.memory.get_many([id, *ids] if id else ids, path=path)
        share = _MAX_TEXT_CHARS // max(1, len(found.memories))
        return found._replace(memories=[_cut(shown, share) for shown in found.memories])

    def remember(
        self,
        text: Annotated[str, Field(description="One self-contained lesson. Put symbols in `backticks`.")],
        type: Annotated[
            str,
            Field(
                description="fact, decision, convention, gotcha, procedure, failure, code or document; "
                "task or observation (these expire); rule, preference or skill (these need approval)."
            ),
        ] = "fact",
        anchors: Anchors = (),
        title: str = "",
        tags: Sequence[str] = (),
        tier: Annotated[
            str, Field(description="project (default), private, or knowledge for all projects.")
        ] = "",
        supersedes: Annotated[str, Field(description="Id of a memory that this one replaces.")] = "",
        importance: Annotated[float | None, Field(description="0 to 1.")] = None,
        reason: Reason = "",
        absent: Annotated[Sequence[str], Field(description="Stale once these names or paths exist.")] = (),
        users: Annotated[Sequence[str], Field(description="Stale once other files use these symbols.")] = (),
        proof: Annotated[Sequence[str], Field(description="Tests that show it, as anchors.")] = (),
        until: Annotated[str, Field(description="Stale from this date.")] = "",
        guard: GuardChecks = {},  # noqa: B006  It is only read, and None would make the schema a union.
    ) -> object:
        """Save something that the code does not show and the next agent would need: a reason, a trap, a
        convention. Anchor it, so that it is withheld once that code changes. The reply names similar memories."""
        if guard:
            if absent or users or proof or until or importance is not None:
                raise Refused("A rule with a guard takes no absent, users, proof, until or importance.")
            checks = dict(guard)
            return self._project.rules.add(
                text,
                type="rule" if type == "fact" else type,
                paths=checks.pop("paths", ()),
                guard=checks,
                anchors=anchors,
                title=title,
                tags=tags,
                tier=tier or None,
                supersedes=supersedes or None,
                reason=reason,
            )
        return self._project.memory.remember(
            text,
            type=type,
            anchors=anchors,
            title=title,
            tags=tags,
            tier=tier or None,
            supersedes=supersedes or None,
            importance=importance,
            reason=reason,
            absent=absent or None,
            users=users or None,
            proof=proof or None,
            until=until or None,
        )

    def verify(
        self,
        id: Id = "",
        token: Annotated[str, Field(description="From get.")] = "",
        text: Annotated[str, Field(description="The corrected text, if the old is no longer true.")] = "",
        title: str = "",
        anchors: Annotated[Sequence[str], Field(description="New anchors, if the code was renamed.")] = (),
        description: str = "",
        version: Version = "",
        decisions: Decisions = (),
        absent: Sequence[str] = (),
        users: Sequence[str] = (),
        proof: Sequence[str] = (),
        until: str = "",
    ) -> object:
        """Confirm or correct a stale memory, after comparing it with the diff that get gave."""
        if decisions:
            if any((id, token, text, title, anchors, description, version, absent, users, proof, until)):
                raise Refused("Give either decisions, or one memory's id and token.")
            return {"settled": self._project.memory.settle(decisions)}
        return self._project.memory.verify(
            id,
            text=text or None,
            title=title,
            description=description or None,
            anchors=anchors or None,
            token=token,
            absent=absent or None,
            users=users or None,
            proof=proof or None,
            until=until or None,
            version=version or None,
        )

    def forget(self, id: Id, reason: Reason = "", version: Version = "") -> object:
        """Remove a memory that is wrong or no longer needed. For an approved one that holds, this is a proposal."""
        return self._project.memory.forget(id, reason, version=version or None)

    def ask(self, id: Id, question: str, mode: str = "auto") -> object:
        """Ask a question of a long document memory. Returns the best passages with their lines."""
        return self._project.documents.ask(id, question, mode=mode)

    def check(
        self,
        base: Annotated[str, Field(description="Check only what changed since this git ref.")] = "",
        staged: bool = False,
    ) -> object:
        """Before you finish: list memories that the code no longer matches, and broken rules or architecture."""
        return self._project.gate.check(base=base or None, staged=staged)

    def find_code(self, query: str, limit: int = 10) -> object:
        """Find existing functions and types by name or purpose. Use it before you write a new one."""
        return self._project.reuse.find(query, limit)

    def status(self) -> object:
        """Counts of memories, verdicts, use, sessions and locks."""
        return self._project.briefing.status()

    def edit(
        self,
        id: Id,
        text: str = "",
        title: str = "",
        description: str = "",
        tags: Sequence[str] = (),
        reason: Reason = "",
        version: Version = "",
        absent: Sequence[str] = (),
        users: Sequence[str] = (),
        proof: Sequence[str] = (),
        until: str = "",
    ) -> object:
        """Change a memory that is not stale. For an approved one, this is a proposal."""
        return self._project.memory.edit(
            id,
            text=text or None,
            title=title,
            description=description or None,
            tags=tags or None,
            absent=absent or None,
            users=users or None,
            proof=proof or None,
            until=until or None,
            reason=reason,
            version=version or None,
        )

    def promote(self, id: Id, to: str = "", type: str = "") -> object:
        """Make working memory last in the project, or propose a project memory as knowledge for all projects."""
        return self._project.memory.promote(id, to or None, type or None)

    def consolidate(self) -> object:
        """Drop expired working memory. Returns promotion candidates, near duplicates and contradictions."""
        return self._project.memory.consolidate()

    def wiki_import(self, path: str) -> object:
        """Propose the pages of a wiki folder in this repository as memories."""
        return self._project.exchange.import_(self._project.root / path, format="wiki")

    def wiki_export(self, path: str) -> object:
        """Write the project's memories as wiki pages in a folder of this repository. No page is overwritten."""
        return self._project.exchange.export(self._project.root / path, format="wiki")

    def failure_capture(
        self,
        command: str,
        error: str,
        root_cause: str = "",
        fix: str = "",
        exit_code: int | None = None,
        evidence: str = "",
        anchors: Anchors = (),
    ) -> object:
        """Record a failed command with its cause and fix. Whoever meets this error next is given the fix."""
        return self._project.failures.capture(
            command,
            error,
            root_cause=root_cause,
            fix=fix,
            exit_code=exit_code,
            evidence=evidence,
            anchors=anchors,
        )

    def failure_search(self, query: str = "", limit: int = 10) -> object:
        """Find lessons by an error message or by words."""
        return self._project.failures.search(query, limit=limit)

    def failure_propose(self, id: Id, text: str = "", as_: str = "rule") -> object:
        """Propose a failure's lesson as a rule, skill or procedure."""
        return self._project.failures.propose(id, text=text or None, as_=as_)

    def lock_acquire(self, path: str, ttl: str = "15m", reason: str = "") -> object:
        """Tell other agents that you are working on a file or folder. Refused while another holds it."""
        return self._project.locks.acquire(path, ttl=ttl, reason=reason)

    def lock_release(self, path: str) -> object:
        """Give up a lock."""
        return self._project.locks.release(path)

    def lock_status(self, path: str = "") -> object:
        """List the locked paths and their holders."""
        return {"locks": self._project.locks.status(path or None)}

    def list(
        self,
        type: str = "",
        tier: str = "",
        tag: str = "",
        path: str = "",
        verdict: str = "",
        limit: int = 50,
    ) -> object:
        """List memories with their verdicts."""
        return self._project.memory.list(
            type=type, tier=tier, tag=tag, path=path, verdict=verdict, limit=limit
        )
