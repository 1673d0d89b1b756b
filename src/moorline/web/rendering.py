"""Renders the templates, with filters that keep stored text from becoming markup."""

import re
import shlex
from base64 import b64encode
from collections.abc import Iterator
from functools import cache
from hashlib import sha256
from io import BytesIO
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markdown_it import MarkdownIt
from markupsafe import Markup, escape

from moorline.base import clock
from moorline.core.settings_schema import TRUST_LEVELS
from moorline.memory import model
from moorline.memory.verdicts import VERDICTS
from moorline.runs import records

_FOLDER = Path(__file__).parent
_MAX_MARKDOWN_CHARS = 50_000
_MAX_DIFF_LINES = 3000
_DIFF_MARKS = {"+": "added", "-": "removed", "@": "hunk"}


class _Markdown(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return url.lower().startswith(("https://", "http://", "mailto:"))


# An image would be fetched, and a link definition would be text that a reviewer cannot see.
_MARKDOWN = _Markdown("js-default", {"html": False}).disable(["image", "reference"])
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


def inline(text: str) -> Markup:
    """Escape a title or a message, and show the parts in backticks as code."""
    return Markup(re.sub(r"`([^`\n]+)`", r"<code>\1</code>", str(escape(text))))


def diff_lines(text: str) -> Iterator[tuple[str, str]]:
    """Yield the CSS class and the text of each line. Text that is not a diff gets no classes."""
    lines = text.rstrip("\n").split("\n")
    marks = _DIFF_MARKS if text.startswith(("--- ", "+++ ", "diff ")) else {}
    for line in lines[:_MAX_DIFF_LINES]:
        names_a_file = marks and line.startswith(
            ("--- ", "+++ ", "diff ", "index ", "new file", "deleted file")
        )
        yield "file" if names_a_file else marks.get(line[:1], ""), line
    if len(lines) > _MAX_DIFF_LINES:
        yield "hunk", f"{len(lines) - _MAX_DIFF_LINES:,} more lines are not shown here."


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
def asset(name: str) -> Markup:
    return Markup((_FOLDER / name).read_text(encoding="utf-8"))


def content_policy(*, script: bool) -> str:
    """Build a content security policy that loads nothing and allows only Moorline's own style and script."""

    def only(name: str) -> str:
        return f"'sha256-{b64encode(sha256(asset(name).encode()).digest()).decode()}'"

    policy = (
        f"default-src 'none'; img-src data:; base-uri 'none'; form-action 'none'; style-src {only('app.css')}"
    )
    return f"{policy}; script-src {only('app.js')}" if script else policy


_TEMPLATES = Environment(
    loader=FileSystemLoader(_FOLDER / "templates"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.filters.update(
    markdown=markdown, inline=inline, diff_lines=diff_lines, ago=ago, shell=shlex.quote, number="{:,}".format
)
_TEMPLATES.globals.update(url=url, asset=asset, kinds=model, VERDICTS=VERDICTS, TRUST_LEVELS=TRUST_LEVELS)
_TEMPLATES.globals.update(ACTIVE=records.ACTIVE, CLOSED=records.CLOSED)
_TEMPLATES.globals.update(ui=_TEMPLATES.get_template("macros.html").module)


def render(name: str, /, **values: Any) -> bytes:
    """Render a template as a stream. As one string, a large dashboard would need several times its size."""
    page = BytesIO()
    _TEMPLATES.get_template(f"{name}.html").stream(values).dump(page, "utf-8", errors="replace")
    return page.getvalue()
