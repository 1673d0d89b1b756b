"""The Review page: the inbox as cards or as one batch, and the stale memories."""

from moorline.base.errors import NotFound
from moorline.memory.model import DRAFT, STANDING
from moorline.memory.review import InboxItem
from moorline.memory.settling import MANY_STALE
from moorline.memory.verdicts import STALE, SUSPECT
from moorline.project import Project
from moorline.rules.rule import CHECK_KEYS
from moorline.web.calls import Values
from moorline.web.views.paging import CARDS, ROWS, fetch_page


def review(project: Project, start: int = 0, stale_start: int = 0) -> Values:
    return {"position": {"start": start, "stale_start": stale_start}}


def inbox(project: Project, start: int = 0, stale_start: int = 0) -> Values:
    items, paging = fetch_page(lambda offset: project.review.inbox(CARDS, offset), start, CARDS)
    return {"items": items, "paging": paging, "stale_start": stale_start}


def waiting(project: Project) -> Values:
    return {"total": project.review.inbox(0).total}


def proposal(project: Project, id: str) -> Values:
    detail = project.review.show(id)
    checks = project.previews.checks(id) if detail.item.type == "rule" else {}
    return {"detail": detail, "is_plain": _is_plain(detail.item), "checks": checks, "CHECK_KEYS": CHECK_KEYS}


def guard_preview(project: Project, id: str, version: str = "") -> Values:
    """Try a proposed guard. `version` is only there to give each version of the proposal its own address."""
    return {"preview": project.previews.guard(id)}


def batch(project: Project, start: int = 0) -> Values:
    """Show the inbox compactly, but with all that approval would change."""
    items, paging = fetch_page(lambda offset: project.review.inbox(ROWS, offset), start, ROWS)
    exact = {item.id: project.review.show(item.id).diff for item in items if not _is_plain(item)}
    return {"items": items, "paging": paging, "exact_changes": exact}


def _is_plain(item: InboxItem) -> bool:
    """Return True if an item only adds its text. A guard, a description or a replaced memory needs the diff."""
    is_note = item.action in (DRAFT, "remember") and item.type not in (*STANDING, "files")
    return is_note and not item.replaces and not item.description


def stale_list(project: Project, start: int = 0, stale_start: int = 0) -> Values:
    items, paging = fetch_page(
        lambda offset: project.memory.list(verdict=STALE, limit=CARDS, offset=offset), stale_start, CARDS
    )
    is_many = paging.total >= MANY_STALE
    return {
        "items": items,
        "paging": paging,
        "start": start,
        "is_many": is_many,
        "agents": project.runs.agents() if is_many else [],
        "default_agent": project.runs.default_agent() if is_many else "",
    }


def stale(project: Project, id: str) -> Values:
    memory = project.memory.get(id)
    if memory.verdict not in (STALE, SUSPECT):
        raise NotFound("This memory is no longer stale.")
    return {"memory": memory}
