"""Context on request: for a question, for a file, or for a whole task."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from moorline.base.errors import Refused
from moorline.base.patterns import glob_regex, matches
from moorline.base.text import clean_line, one_line
from moorline.context.collect import for_path, for_start, from_recall, most_lines, together
from moorline.context.delivery import account, compose, served, withheld
from moorline.context.items import plain_item, rule_item
from moorline.context.render import ContextItem, Gathered
from moorline.context.session_state import injection_totals
from moorline.memory.kinds import DRAFT
from moorline.memory.proposals import PENDING
from moorline.memory.verdicts import VERDICTS

if TYPE_CHECKING:
    from moorline.context.parts import Parts

LEAST_BUDGET = 100
_HISTORY = 5
_SYMBOLS = 6
_SCOPE_FILES = 30


class ContextReply(NamedTuple):
    text: str
    served: list[str]
    withheld: list[str]
    left_out: int
    budget: int


class Status(NamedTuple):
    memories: int
    verdicts: dict[str, int]  # As the code is now.
    drafts: int
    proposals: int
    served: int  # Times that a memory was recalled or injected.
    withheld: int  # Times that one was held back.
    never_used: int  # Memories that were never served.
    injections: int
    characters_injected: int
    sessions: int
    locks: int


class Briefing:
    """What a person asks for is a preview. What an agent or a run is given is counted and audited."""

    def __init__(self, parts: Parts) -> None:
        self._parts = parts

    def context(self, query: str = "", *, path: str | None = None, budget: int | None = None) -> ContextReply:
        """What an agent would be given with this prompt or this file; with neither, at its start."""
        parts, query = self._parts, query.strip()
        moments = [name for name, asked in (("prompt", query), ("file", path is not None)) if asked] or [
            "start"
        ]
        budget = self._budget(budget, *moments)
        parts.memory.catalog.refresh(thorough=True)
        if moments == ["start"]:
            return self._deliver(for_start(parts, "", with_checkpoint=True), budget, "context")
        place = None if path is None else parts.workspace.typed_path(path)
        lots = [for_path(parts, place, budget)] if place else []
        if query:
            near = [place] if place else []
            found = parts.memory.recall(query, limit=most_lines(budget), near=near, unasked=True, count=False)
            lots.insert(0, from_recall(found))
        if place:
            lots.append(Gathered(self._history(place)))
        return self._deliver(together(*lots), budget, "context")

    def brief(
        self,
        intent: str,
        *,
        paths: Sequence[str] = (),
        checks: Sequence[str] | None = None,
        notes: Sequence[str] = (),
        budget: int | None = None,
    ) -> ContextReply:
        """What to know before doing `intent` in the files or patterns `paths`, and how it will be judged."""
        if not intent.strip():
            raise Refused("The intent is empty. Say what is to be done.")
        parts, budget = self._parts, self._budget(budget, "brief")
        files = self._files(paths)
        # Shown, not run, so this needs no trust.
        commands = parts.settings.lookup("run.checks").value if checks is None else checks
        judged = [*(clean_line(command, 300) for command in commands), "moorline check"]
        terms = [
            *(plain_item("Checks that will judge the work", line) for line in judged),
            *(plain_item("Contract", line) for line in parts.contracts.summary()),
        ]
        memory, limit = parts.memory, min(most_lines(budget), 12)
        found = memory.recall(intent, limit=limit, near=files, intent="implementation", count=False)
        failures = memory.recall(intent, type="failure", limit=3, count=False)
        local = [
            from_recall(memory.recall(path=path, limit=4, unasked=True, count=False))
            for path in files[:_SCOPE_FILES]
        ]
        known = together(from_recall(found), from_recall(failures)._replace(more=0), *local)
        symbols = [
            plain_item("Existing code to reuse", one_line(f"{match.ref}: {match.signature} {match.doc}", 220))
            for match in parts.reuse.find(intent, _SYMBOLS).results
        ]
        sections = [
            self._rules(files),
            [plain_item("Learned earlier in this work", clean_line(note, 600)) for note in notes],
            known.items,
            [plain_item("Architecture", line) for line in parts.architecture.summary(files)],
            symbols,
        ]
        return self._deliver(Gathered(terms + _in_turns(sections), known.more), budget, "brief")

    def status(self) -> Status:
        parts = self._parts
        memory = parts.memory
        verdicts, uses = memory.survey().verdicts, memory.usage.totals()
        counts = Counter(verdicts.values())
        used = set(map(memory.catalog.key_of, uses.used))
        return Status(
            len(verdicts),
            {verdict: counts[verdict] for verdict in VERDICTS},
            len(verdicts.keys() & memory.catalog.keys(status=DRAFT)),
            memory.proposals.count(PENDING),
            uses.served,
            uses.withheld,
            len(verdicts.keys() - used),
            *injection_totals(parts.workspace),
            len(parts.sessions.list()),
            len(parts.locks.status()),
        )

    def _budget(self, given: int | None, *moments: str) -> int:
        if given is None:
            return sum(int(self._parts.settings.get(f"context.{moment}_budget")) for moment in moments)
        if given < LEAST_BUDGET:
            raise Refused(f"A budget of {given} characters holds nothing. Give at least {LEAST_BUDGET}.")
        return given

    def _deliver(self, gathered: Gathered, budget: int, moment: str) -> ContextReply:
        page = compose(gathered, budget, {})
        if self._parts.actor.agent or self._parts.workspace.run:
            account(self._parts, page, moment)
        return ContextReply(page.text, served(page), withheld(page), page.left_out, budget)

    def _files(self, patterns: Sequence[str]) -> list[str]:
        """The files in scope, with those that are named outright, which may not exist yet."""
        if not patterns:
            return []
        scope = glob_regex(patterns)
        named = [
            self._parts.workspace.typed_path(pattern)
            for pattern in patterns
            if not set(pattern) & set("*?[!")
        ]
        listed = [path for path in self._parts.code.view().source.files() if matches(scope, path)]
        return list(dict.fromkeys(named + listed))

    def _rules(self, files: list[str]) -> list[ContextItem]:
        rules = self._parts.rules.list(agent=self._parts.actor.agent, type=("rule", "preference"))
        scopes = {
            rule.id: glob_regex(rule.paths) for rule in rules if rule.paths and files and not rule.problem
        }
        return [
            rule_item(rule)
            for rule in rules
            if rule.id not in scopes or any(matches(scopes[rule.id], path) for path in files)
        ]

    def _history(self, path: str) -> list[ContextItem]:
        arguments = (f"-{_HISTORY}", "--no-show-signature", "--format=%h %as %s", "--", f":(literal){path}")
        log = self._parts.workspace.git.ask("log", *arguments) or ""
        return [plain_item("Recent commits", clean_line(line, 120)) for line in log.splitlines()]


def _in_turns(sections: list[list[ContextItem]]) -> list[ContextItem]:
    """Three from each in turn, so that one long section cannot take the whole budget."""
    longest = max(map(len, sections))
    return [
        item for start in range(0, longest, 3) for section in sections for item in section[start : start + 3]
    ]
