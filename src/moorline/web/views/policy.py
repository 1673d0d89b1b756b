"""The Rules and Architecture pages."""

from moorline.project import Project
from moorline.rules.defaults import DEFAULTS, names_in
from moorline.web import drawings
from moorline.web.calls import Values
from moorline.web.views.paging import ROWS, page_of


def rules(project: Project, id: str = "", start: int = 0) -> Values:
    """Show the rules, default guards and shared sources or, with `id`, only that rule or default guard."""
    shown, paging = page_of([rule for rule in project.rules.list() if id in ("", rule.id)], start, ROWS)
    return {
        "chosen": id,
        "rules": shown,
        "paging": paging,
        "defaults": {name: text for name, text in DEFAULTS.items() if id in ("", name)},
        "off": names_in(project.settings.get("guards.off")),
        "sources": project.shared.list(),
    }


def layers(project: Project) -> Values:
    return {"architecture": drawings.architecture_of(project)}
