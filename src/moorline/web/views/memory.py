"""The Memory pages: the list, one memory, the graph, and whether memories help."""

from moorline.memory.model import DRAFT, STATUSES, short_id
from moorline.memory.searching import MAX_MATCHES
from moorline.project import Project
from moorline.web import drawings
from moorline.web.calls import Values
from moorline.web.views.paging import ROWS, Paging, fetch_page, page_of

_NOISY_ANCHORS = 20


def memories(
    project: Project,
    query: str = "",
    type: str = "",
    tier: str = "",
    verdict: str = "",
    status: str = "",
    tag: str = "",
    path: str = "",
    symbol: str = "",
    start: int = 0,
) -> Values:
    chosen: Values = {
        "query": query.strip(),
        "verdict": verdict,
        "status": status,
        "type": type,
        "tier": tier,
    }
    chosen |= {"tag": tag, "path": path, "symbol": symbol}
    rows, paging = fetch_page(
        lambda offset: project.memory.list(limit=ROWS, offset=offset, **chosen), start, ROWS
    )
    is_cut = bool(chosen["query"]) and paging.total >= MAX_MATCHES
    return {"rows": rows, "paging": paging, "chosen": chosen, "is_cut": is_cut}


def memory(project: Project, id: str) -> Values:
    found = project.memory.get(id)
    replaces = project.review.show(found.id).item.replaces if found.status == DRAFT else ()
    return {"memory": found, "replaces": replaces, "use": project.memory.usage.of(found.id)}


def graph(project: Project, path: str = "", start: int = 0) -> Values:
    return {"path": path, "start": start}


def graph_drawing(project: Project, path: str = "", start: int = 0) -> Values:
    survey = project.memory.raw.survey(overview=True, paths=[path] if path else None)
    verdicts = survey.verdicts
    drawn = drawings.memory_graph(project.memory.raw.cited_code(survey), verdicts, path, start)
    shown = [(found, verdicts[found.key]) for found in project.memory.raw.load(drawn.memories)]
    return {"graph": drawn, "memories": shown, "paging": Paging(start, drawings.MAX_NODES, drawn.total)}


def usefulness(project: Project, start: int = 0) -> Values:
    outcomes, paging = page_of(project.briefing.outcomes(), start, ROWS)
    return {
        "totals": project.briefing.usefulness(_NOISY_ANCHORS),
        "max_anchors": _NOISY_ANCHORS,
        "outcomes": outcomes,
        "paging": paging,
        "titles": titles_of(project, [outcome.id for outcome in outcomes]),
    }


def titles_of(project: Project, ids: list[str]) -> dict[str, str]:
    """Map the id and the short id of each of these memories to its title. Those that are gone are left out."""
    found = project.memory.raw.list(ids=ids, status=STATUSES)
    return {id: each.title or each.id for each in found for id in (each.id, short_id(each.id))}
