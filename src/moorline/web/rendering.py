"""Renders the templates, with filters that keep stored text from becoming markup."""

import html
import re
import shlex
from base64 import b64encode
from collections import Counter
from collections.abc import Sequence
from functools import cache
from hashlib import sha256
from io import BytesIO
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markupsafe import Markup, escape

from moorline.base import clock
from moorline.core.settings_schema import TRUST_LEVELS
from moorline.memory import model
from moorline.memory.results import Shown
from moorline.memory.verdicts import UNUSABLE, VERDICTS
from moorline.runs import records
from moorline.upkeep.projects import ListedProject
from moorline.web import diffs
from moorline.web.advice import advised

_FOLDER = Path(__file__).parent
_MAX_MARKDOWN_CHARS = 50_000
_WORD = r"[^\W\d_]+"
_FENCE_LANGUAGE = r"(?m)^[ >]*(?:```+|~~~+) ?[A-Za-z0-9+#]{1,12}$"
# The files in `scripts/` that make up the app's script and the dashboard's.
SCRIPTS = {
    "app": ("base", "requests", "morph", "pages", "forms", "actions", "keyboard", "start"),
    "dashboard": ("base", "dashboard"),
}
# Names such as `__init__` and the stars of `src/**/*.py` are not emphasis.
_LITERAL_MARKS = re.compile(
    r"(?<![\w*])__[a-z]\w*?__(?!\w)|(?<=/)\*\*?|(?<![A-Za-z0-9*`])\*\*?(?=/|\.\w|\.\{)"
)


class _Markdown(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return url.lower().startswith(("https://", "http://", "mailto:"))


def _keep_literal_marks(state: StateInline, silent: bool) -> bool:
    found = _LITERAL_MARKS.match(state.src, state.pos, state.posMax)
    if not found:
        return False
    if not silent:
        state.pending += found[0]
    state.pos = found.end()
    return True


# An image would be fetched, and a link definition would be text that a reviewer cannot see.
_MARKDOWN = _Markdown("js-default", {"html": False}).disable(["image", "reference"])
_MARKDOWN.inline.ruler.before("emphasis", "literal_marks", _keep_literal_marks)
# Most memories are one line, with names in backticks at most. A dashboard is much quicker for not parsing those.
_PLAIN = re.compile(r"(?=[A-Za-z`])(?:[^\x00-\x1f\\`*_\[<&~]|`[\w.:/()-]++`(?!`))*+(?<!\s)")


def markdown(text: str) -> Markup:
    if len(text) > _MAX_MARKDOWN_CHARS:
        return Markup("<pre>{}</pre>").format(text)
    if _PLAIN.fullmatch(text):
        return Markup(f"<p>{inline(text)}</p>\n")
    tokens = _MARKDOWN.parse(text)
    for token in tokens:
        token.attrs.pop("style", None)  # A column's alignment, which the content policy would block.
    return Markup(_MARKDOWN.renderer.render(tokens, _MARKDOWN.options, {}))


def markdown_for_review(text: str) -> Markup:
    """Render a text that a person decides on. Show its source instead if rendering would hide any word.

    Agents get the source, with each link's address and title, a fence's first line and a row's surplus cells.
    """
    rendered = markdown(text)
    shown = Counter(re.findall(_WORD, html.unescape(re.sub(r"<[^>]*>", " ", rendered))))
    written = Counter(re.findall(_WORD, re.sub(_FENCE_LANGUAGE, "", text)))
    return Markup('<pre class="source">{}</pre>').format(text) if written - shown else rendered


def inline(text: str) -> Markup:
    """Escape a title or a message, and show the parts in backticks as code."""
    return Markup(re.sub(r"`([^`\n]+)`", r"<code>\1</code>", str(escape(text))))


def tag_list(tags: Sequence[str]) -> str:
    """Write tags as the editor takes them: between commas, and in quotes if they hold one."""
    return ", ".join('"{}"'.format(tag.replace('"', '""')) if set(tag) & set(',"') else tag for tag in tags)


def renamed_anchors(memory: Shown) -> str:
    """Return a memory's anchors, one a line, with each renamed symbol's new name. It is empty if none has one."""
    renames = {each.ref: each.likely_at for each in memory.evidence if each.likely_at}
    return "\n".join(renames.get(ref, ref) for ref in memory.anchors) if renames else ""


def project_label(entry: ListedProject, listed: Sequence[ListedProject]) -> str:
    """Return a project's name, with the nearest folder that tells it from others of that name."""
    namesakes = [
        set(Path(other.path).parts) for other in listed if other.name == entry.name and other != entry
    ]
    if not namesakes:
        return entry.name
    folders = reversed(Path(entry.path).parent.parts)
    own = (folder for folder in folders if not any(folder in other for other in namesakes))
    return f"{entry.name} ({next(own, Path(entry.path).parent)})"


def ago(moment: str) -> str:
    try:
        seconds = clock.seconds_since(moment)
    except ValueError:
        return moment  # Someone typed it in a file, so show it as it is.
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= size:
            return f"{seconds // size:.0f} {unit} ago" if seconds < 30 * 86400 else moment[:10]
    return "just now"


def url(view: str, /, **values: object) -> str:
    """Build the address of a view. It is relative, since all of a project's views share one path."""
    query = urlencode({name: value for name, value in values.items() if value}, errors="replace")
    return f"{view}?{query}" if query else view


@cache
def stylesheet() -> Markup:
    return Markup((_FOLDER / "app.css").read_text(encoding="utf-8"))


@cache
def script(name: str) -> Markup:
    files = (_FOLDER / "scripts" / f"{part}.js" for part in SCRIPTS[name])
    return Markup("\n".join(file.read_text(encoding="utf-8") for file in files))


def content_policy(script_name: str | None) -> str:
    """Build a content security policy that loads nothing and allows only Moorline's style and that script."""

    def only(text: str) -> str:
        return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"

    policy = f"default-src 'none'; img-src data:; base-uri 'none'; form-action 'none'; style-src {only(stylesheet())}"
    return f"{policy}; script-src {only(script(script_name))}" if script_name else policy


_TEMPLATES = Environment(
    loader=FileSystemLoader(_FOLDER / "templates"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.filters.update(
    markdown=markdown,
    markdown_for_review=markdown_for_review,
    inline=inline,
    diff_lines=diffs.diff_lines,
    ago=ago,
    shell=shlex.quote,
    number="{:,}".format,
    advised=advised,
    tag_list=tag_list,
    renamed_anchors=renamed_anchors,
    project_label=project_label,
)
_TEMPLATES.globals.update(
    url=url,
    stylesheet=stylesheet,
    script_text=script,
    kinds=model,
    VERDICTS=VERDICTS,
    UNUSABLE=UNUSABLE,
    TRUST_LEVELS=TRUST_LEVELS,
    ACTIVE=records.ACTIVE,
    CLOSED=records.CLOSED,
    MAX_DIFF_LINES=diffs.MAX_LINES,
)
_TEMPLATES.globals.update(ui=_TEMPLATES.get_template("macros.html").module)


def render(name: str, /, **values: Any) -> bytes:
    """Render a template as a stream. As one string, a large dashboard would need several times its size."""
    page = BytesIO()
    _TEMPLATES.get_template(f"{name}.html").stream(values).dump(page, "utf-8", errors="replace")
    return page.getvalue()
