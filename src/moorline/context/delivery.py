"""Turns what was gathered into one injection: drops what was said, fits the rest, and keeps the accounts."""

from __future__ import annotations

from typing import TYPE_CHECKING

from moorline.context.items import RETRACTED, TITLE
from moorline.context.render import STALE, ContextItem, Gathered, Page, fit
from moorline.context.session_state import TOLD, SessionState, count_injection

if TYPE_CHECKING:
    from moorline.context.parts import Parts

# A file with many stale memories must not fill the budget with hashes.
_MAX_WITHHELD = 3
_PASSED = "passed:"


def compose(gathered: Gathered, budget: int, told: dict[str, str], most_bytes: int | None = None) -> Page:
    """What is new to a listener who was `told` that. A retraction comes first, other withheld memories last."""
    new = [item for item in _once(gathered.items) if told.get(item.key) != item.value]
    stale = [item for item in new if item.value == STALE]
    heard = {key.removeprefix(TITLE) for key in told}
    retracted = [item._replace(heading=RETRACTED) for item in stale if item.key in heard]
    unheard = [item for item in stale if item.key not in heard]
    items = [*retracted, *(item for item in new if item.value != STALE), *unheard[:_MAX_WITHHELD]]
    more = gathered.more + len(unheard[_MAX_WITHHELD:])
    page = fit(items, budget, more=more)
    if most_bytes and len(page.text.encode()) > most_bytes:
        return fit(items, min(budget, most_bytes), more=more, in_bytes=True)
    return page


def deliver(
    parts: Parts, ledger: SessionState, gathered: Gathered, moment: str, budget: int, most_bytes: int | None
) -> str:
    if not gathered.items:
        return ""
    # One transaction, since a client runs the hooks of parallel tool calls at once.
    with ledger.state.transaction():
        told = ledger.read(TOLD)
        if moment == "file":
            # What was counted as left out is not dripped in at each later read of the file.
            fresh = [i for i in gathered.items if i.key in told or _PASSED + i.key not in told]
            gathered = gathered._replace(items=fresh)
        page = compose(gathered, budget, told, most_bytes)
        said = {item.key: item.value for item in page.items}
        if moment == "file":
            passed = (i.key for i in gathered.items if i.key not in said and i.key not in told and i.memory)
            said |= {_PASSED + key: "" for key in passed if not key.startswith("rule:")}
        ledger.write(TOLD, said)
        if not page.items and moment == "file" and not said:
            return ""
        account(parts, page, moment)
    return page.text


def account(parts: Parts, page: Page, moment: str) -> None:
    """Count and audit a page that an agent is given."""
    if not page.text:
        return
    count_injection(parts.workspace, len(page.text))
    parts.memory.usage.served(served(page))
    parts.memory.usage.withheld(withheld(page))
    for item in page.items:
        if item.value == STALE:
            parts.audit.record("withheld", item.memory, item.line.partition(": ")[2])
        elif item.memory:
            parts.audit.record("injected", item.memory, moment)


def served(page: Page) -> list[str]:
    return [item.memory for item in page.items if item.memory and item.value != STALE]


def withheld(page: Page) -> list[str]:
    return [item.memory for item in page.items if item.value == STALE]


def _once(items: list[ContextItem]) -> list[ContextItem]:
    first: dict[str, ContextItem] = {}
    for item in items:
        first.setdefault(item.key, item)
    return list(first.values())
