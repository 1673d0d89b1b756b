"""`project.learning`: `learn` and `reverify`."""

from typing import NamedTuple

from moorline.base.errors import Refused
from moorline.core.actors import PROPOSE
from moorline.exchange.values import LeftOut
from moorline.learning.commit_messages import recent_commits
from moorline.learning.proposing import LearnedItem, Proposer
from moorline.services import Services

DEFAULT_LIMIT = 25


class Learned(NamedTuple):
    items: list[LearnedItem]  # The best first.
    waiting: int  # How many of an earlier `learn` are still in the inbox.
    known: int  # How many were passed over because they are saved, waiting or rejected.
    left_out: list[LeftOut]
    checks: list[str]  # A suggestion for `run.checks`. It is empty if that is set.
    dry_run: bool


class Learning:
    def __init__(self, services: Services) -> None:
        self._services = services

    def learn(self, *, limit: int = DEFAULT_LIMIT, dry_run: bool = False) -> Learned:
        """Propose what the repository's commands, decision records, notes and history teach.

        It stops when `limit` such proposals wait in the inbox. `dry_run` only lists them.
        """
        services = self._services
        services.actor.require(PROPOSE, "propose memories")
        if limit < 1:
            raise Refused("The limit must be 1 or more.")
        commits = recent_commits(services.workspace.git) if services.workspace.is_git else []
        proposer = Proposer(services, commits)
        items = proposer.propose(limit, dry_run)
        if items and not dry_run:
            services.audit.record("learn", "", f"{len(items)} proposed")
        checks = [] if services.settings.lookup("run.checks").value else proposer.checks
        return Learned(items, proposer.waiting, proposer.known, proposer.left_out, checks, dry_run)
