"""Counts and audits the context that agents are given."""

from typing import NamedTuple

from moorline.context.render import Page
from moorline.core.core import Core
from moorline.memory.memories import Memories
from moorline.storage import tables


class InjectionTotals(NamedTuple):
    times: int = 0
    characters: int = 0


def record_delivery(core: Core, memory: Memories, page: Page, moment: str) -> None:
    """Count a page that an agent is given, and audit each memory in it. `moment` says what it was for."""
    if not page.text:
        return
    core.workspace.database(tables.SESSION_STATE).try_write(
        "INSERT INTO injections VALUES (1, 1, ?1)"
        " ON CONFLICT DO UPDATE SET times = times + 1, characters = characters + ?1",
        [(len(page.text),)],
    )
    memory.usage.served(page.served)
    memory.usage.withheld(page.withheld)
    for item in page.items:
        if item.is_withheld:
            core.audit.record("withheld", item.memory_id, item.line.removeprefix(f"{item.memory_id}: "))
        elif item.memory_id:
            core.audit.record("injected", item.memory_id, moment)


def injection_totals(core: Core) -> InjectionTotals:
    row = (
        core.workspace.database(tables.SESSION_STATE)
        .execute("SELECT times, characters FROM injections")
        .fetchone()
    )
    return InjectionTotals(*row) if row else InjectionTotals()
