"""Context on request: for a question, for a file, or for a whole task."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from moorline.architecture.architecture import Architecture
from moorline.architecture.contracts import Contracts
from moorline.base import caller
from moorline.base.errors import Refused
from moorline.base.patterns import PathPatterns
from moorline.base.text import clean_line, one_line
from moorline.code.index import CodeIndex
from moorline.code.sources import Commit
from moorline.context.collect import Collector, max_lines
from moorline.context.items import ContextItem, plain_item, rule_item
from moorline.context.packages import Package, package_of
from moorline.context.render import ItemGroup, merge, render
from moorline.context.usage import injection_totals, record_delivery
from moorline.context.usefulness import MemoryOutcome, Usefulness, outcomes, usefulness
from moorline.core.core import Core
from moorline.core.workspace import MEMORY_FOLDER
from moorline.journal.failures import Failures
from moorline.journal.locks import Locks
from moorline.journal.log import UNVERIFIED
from moorline.journal.sessions import Sessions
from moorline.memory.memories import Memories
from moorline.memory.model import DRAFT, short_id
from moorline.memory.paths import id_at
from moorline.memory.proposals import PENDING
from moorline.memory.verdicts import STALE, VERDICTS, Verifier
from moorline.reuse.reuse import Reuse
from moorline.rules.rules import Rules

MIN_BUDGET = 100
_MAX_COMMITS = 5
_MAX_SYMBOLS = 6
_MAX_FILES_RECALLED = 30
_ITEMS_PER_TURN = 3
_MAX_IN_STATUS = 5


class ContextReply(NamedTuple):
    text: str
    served: list[str]
    withheld: list[str]
    left_out: int
    budget: int


class Status(NamedTuple):
    memories: int
    verdicts: dict[str, int]  # The number of memories with each verdict, as the code is now.
    drafts: int
    proposals: int
    served: int  # How often a memory was recalled or injected.
    withheld: int  # How often one was withheld.
    never_used: int  # The number of memories that were never served.
    injections: int
    characters_injected: int
    sessions: int
    locks: int
    unverified_sessions: int  # Their last turn ended without evidence that the work is done.
    usefulness: Usefulness


class Briefing:
    """Context for an agent or a run is counted and audited. Context for a person is only a preview."""

    def __init__(
        self,
        core: Core,
        *,
        memory: Memories,
        code: CodeIndex,
        rules: Rules,
        sessions: Sessions,
        failures: Failures,
        locks: Locks,
        architecture: Architecture,
        contracts: Contracts,
        reuse: Reuse,
    ) -> None:
        self._core = core
        self._memory = memory
        self._code = code
        self._rules = rules
        self._sessions = sessions
        self._locks = locks
        self._architecture = architecture
        self._contracts = contracts
        self._reuse = reuse
        self._collector = Collector(core, memory, rules, sessions, failures, locks)

    def context(self, query: str = "", *, path: str | None = None, budget: int | None = None) -> ContextReply:
        """Return what an agent would be given with this prompt or this file, or with neither at its start."""
        query = query.strip()
        moments = ["prompt"] if query else []
        if path is not None:
            moments.append("file")
        budget = self._budget(budget, moments or ["start"])
        self._memory.raw.scan()
        files = [] if path is None else [self._core.workspace.typed_path(path)]
        package = self._package(files)
        if not moments:
            return self._reply(
                self._collector.for_start("", package, with_checkpoint=True), budget, "context"
            )

        groups = [self._collector.for_prompt(query, max_lines(budget), package, near=files)] if query else []
        for file in files:
            groups += [self._collector.for_path(file, budget, query), self._recent_commits(file)]
        return self._reply(merge(groups), budget, "context")

    def brief(
        self,
        intent: str,
        *,
        paths: Sequence[str] = (),
        checks: Sequence[str] | None = None,
        notes: Sequence[str] = (),
        budget: int | None = None,
        agent: str | None = None,
        commit: str | None = None,
        origin: "Briefing | None" = None,
    ) -> ContextReply:
        """Return what to know before doing `intent` in the files or patterns `paths`, and how it is checked.

        The last three are for runs. `agent` and `commit` preview the brief of that agent's run from that commit.
        In a run's worktree, `origin` is the user's checkout, whose rules and uncommitted memories count too.
        """
        if not intent.strip():
            raise Refused("The intent is empty. Say what is to be done.")
        budget = self._budget(budget, ["brief"])
        files = self._files_in_scope(paths)
        memories = self._memories_for_task(intent, files, budget)
        if commit:
            memories = self._as_at_commit(memories, commit, intent)
        if origin:
            memories = self._with_uncommitted(memories, origin, intent, files, budget)
        sections = [
            (origin or self)._rules_for(files, agent or self._core.actor.agent),
            [plain_item("Learned earlier in this work", clean_line(note, 600)) for note in notes],
            memories.items,
            [plain_item("Architecture", line) for line in self._architecture.summary(files)],
            self._code_to_reuse(intent),
        ]
        items = self._requirements(checks) + _interleaved(sections)
        return self._reply(ItemGroup(items, memories.more), budget, "brief")

    def status(self) -> Status:
        """Count the memories, and how they were used."""
        raw = self._memory.raw
        # Each session leaves a checkpoint, and those would soon outnumber what the team has written.
        checkpoints = set(raw.keys(type="checkpoint"))
        surveyed = raw.survey(overview=True).verdicts
        verdicts = {key: verdict for key, verdict in surveyed.items() if key not in checkpoints}
        counts = Counter(verdicts.values())
        uses = self._memory.usage.totals()
        injections = injection_totals(self._core)
        sessions = self._sessions.list()
        return Status(
            memories=len(verdicts),
            verdicts={verdict: counts[verdict] for verdict in VERDICTS},
            drafts=len(verdicts.keys() & raw.keys(status=DRAFT)),
            proposals=raw.proposals.count(PENDING),
            served=uses.served,
            withheld=uses.withheld,
            never_used=sum(short_id(key.id) not in uses.used for key in verdicts),
            injections=injections.times,
            characters_injected=injections.characters,
            sessions=len(sessions),
            locks=len(self._locks.status()),
            unverified_sessions=sum(session.verification == UNVERIFIED for session in sessions),
            usefulness=self.usefulness(_MAX_IN_STATUS),
        )

    def usefulness(self, limit: int = 10) -> Usefulness:
        """Say what came of the injected memories. Each list holds up to `limit` entries."""
        if limit < 1:
            raise Refused("The limit must be 1 or more.")
        return usefulness(self._core, self._memory, limit)

    def outcomes(self) -> list[MemoryOutcome]:
        """Return what came of each memory that a session was given, the most often given first."""
        return outcomes(self._core, self._memory)

    def _package(self, files: list[str]) -> Package:
        """Return the package of the files, or else that of the current folder."""
        workspace = self._core.workspace
        return package_of(workspace.root, [*files[:1], workspace.relative(caller.cwd()) or ""])

    def _budget(self, given: int | None, moments: list[str]) -> int:
        if given is None:
            return sum(int(self._core.settings.get(f"context.{moment}_budget")) for moment in moments)
        if given < MIN_BUDGET:
            raise Refused(f"A budget of {given} characters holds nothing. Give at least {MIN_BUDGET}.")
        return given

    def _reply(self, group: ItemGroup, budget: int, moment: str) -> ContextReply:
        page = render(group, budget, delivered={})
        if self._core.actor.agent or self._core.workspace.run:
            record_delivery(self._core, self._memory, page, moment)
        return ContextReply(page.text, page.served, page.withheld, page.left_out, budget)

    def _files_in_scope(self, patterns: Sequence[str]) -> list[str]:
        """Return the files that match, and those that are named outright, which may not exist yet."""
        if not patterns:
            return []
        scope = PathPatterns(patterns)
        named = [self._core.workspace.typed_path(each) for each in patterns if not set(each) & set("*?[!{")]
        matching = [path for path in self._code.view().source.files() if scope.match(path)]
        return list(dict.fromkeys(named + matching))

    def _requirements(self, checks: Sequence[str] | None) -> list[ContextItem]:
        # The commands are shown, not run, so the setting needs no trust.
        commands = self._core.settings.lookup("run.checks").value if checks is None else checks
        lines = [*(clean_line(command, 300) for command in commands), "moorline check"]
        return [
            *(plain_item("Checks that will verify the work", line) for line in lines),
            *(plain_item("Contract", line) for line in self._contracts.summary()),
        ]

    def _memories_for_task(self, intent: str, files: list[str], budget: int) -> ItemGroup:
        recall = self._memory.recall
        limit = min(max_lines(budget), 12)
        package = self._package(files)
        matches = recall(intent, limit=limit, near=files, intent="implementation", count=False)
        matches.results.sort(key=lambda result: package.distance(result.anchors))
        groups = [
            self._collector.from_recall(matches, lambda: intent),
            # The first search has counted any further lessons.
            self._collector.from_recall(recall(intent, type="failure", limit=3, count=False))._replace(
                more=0
            ),
        ]
        for path in files[:_MAX_FILES_RECALLED]:
            groups.append(self._collector.from_recall(recall(path=path, limit=4, unasked=True, count=False)))
        return merge(groups)

    def _as_at_commit(self, found: ItemGroup, commit: str, intent: str) -> ItemGroup:
        """Check the memories again, against a commit. Uncommitted edits may have made one stale, or true."""
        ids = [item.memory_id for item in found.items if item.memory_id]
        checked = self._memory.places(Commit(self._core.workspace, commit)).recall(ids, limit=len(ids) + 1)
        return self._collector.from_recall(checked, lambda: intent)._replace(more=found.more)

    def _with_uncommitted(
        self, own: ItemGroup, origin: "Briefing", intent: str, files: list[str], budget: int
    ) -> ItemGroup:
        """Take each memory that is saved, edited or forgotten in `origin`, and not committed, as it is there."""
        options = ["--porcelain", "--no-renames", "--untracked-files=all"]
        status = origin._core.workspace.git.paths("status", *options, "--", MEMORY_FOLDER)
        changed = {short_id(id_at(entry[3:])) for entry in status}
        if not changed:
            return own
        found = origin._memories_for_task(intent, files, budget).items
        newer = [item for item in found if item.key in changed and not item.is_withheld]
        kept = [item for item in own.items if item.key not in changed]
        return own._replace(items=origin._holding(newer, self._memory.raw.verifier()) + kept)

    def _holding(self, items: list[ContextItem], verifier: Verifier) -> list[ContextItem]:
        """Leave out the served memories that are stale for the code that `verifier` sees."""
        served = self._memory.raw.list(ids=[item.memory_id for item in items if not item.is_withheld])
        stale = {memory.id for memory in served if verifier.verdict(memory).verdict == STALE}
        return [item for item in items if item.memory_id not in stale]

    def _rules_for(self, files: list[str], agent: str | None) -> list[ContextItem]:
        """Return the rules that apply to any of the files, or all rules if no file is known."""
        items = []
        package = self._package(files)
        rules = self._rules.list(agent=agent, type=("rule", "preference"))
        for rule in sorted(rules, key=lambda rule: (rule.level != "critical", package.distance(rule.paths))):
            if rule.paths and files and not rule.problem:
                scope = PathPatterns(rule.paths)
                if not any(scope.match(path) for path in files):
                    continue
            items.append(rule_item(rule))
        return items

    def _code_to_reuse(self, intent: str) -> list[ContextItem]:
        return [
            plain_item("Existing code to reuse", one_line(f"{match.ref}: {match.signature} {match.doc}", 220))
            for match in self._reuse.find(intent, _MAX_SYMBOLS).results
        ]

    def _recent_commits(self, path: str) -> ItemGroup:
        options = (f"-{_MAX_COMMITS}", "--no-show-signature", "--format=%h %as %s")
        log = self._core.workspace.git.ask("log", *options, "--", f":(literal){path}") or ""
        return ItemGroup([plain_item("Recent commits", clean_line(line, 120)) for line in log.splitlines()])


def _interleaved(sections: list[list[ContextItem]]) -> list[ContextItem]:
    """Take a few items from each section in turn, so that one long section cannot take the whole budget."""
    items = []
    for start in range(0, max(map(len, sections)), _ITEMS_PER_TURN):
        for section in sections:
            items += section[start : start + _ITEMS_PER_TURN]
    return items
