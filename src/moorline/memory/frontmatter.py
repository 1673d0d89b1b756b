"""Markdown with YAML frontmatter. Every scalar is read as text, and a rewrite touches only its own keys."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from moorline.base import yaml_style
from moorline.base.errors import Broken

MAX_CHARS = 256_000
_OPENING = r"(?m)\ufeff?\s*?^\ufeff?---[ \t]*\r?\n|\ufeff---[ \t]*\r?\n"
_CLOSING = re.compile(r"^(?:---|\.\.\.)[ \t]*(?:\r?\n|\Z)", re.MULTILINE)
# Taking frontmatter for prose, mdformat turns `---` into underscores, and Biome puts a blank line after it.
_TAKEN_FOR_PROSE = re.compile(r"\ufeff?(?:_{70}|---)\r?\n\r?\n(?:## )?[\w-]+:\s")
REFORMATTED = (
    "a Markdown formatter has rewritten its frontmatter, as Biome and mdformat do by default. "
    "Restore it from git. Run `moorline init` to keep Biome away, or install mdformat-frontmatter"
)

# `_yaml` is imported inside each function. PyYAML is heavy, and a hook that finds its memories indexed needs none.


class _Sections(NamedTuple):
    """The parts of a document, which add up to all of it."""

    opening: str
    header: str
    closing: str
    body: str


def parse(text: str) -> tuple[dict[str, Any], str]:
    """Return the frontmatter's fields, and the body with plain line ends."""
    from moorline.memory import _yaml

    sections = _split(text)
    fields = _yaml.load(sections.header, lines_before=sections.opening.count("\n"))
    return fields, sections.body.replace("\r\n", "\n").strip("\n")


def is_reformatted(text: str) -> bool:
    """Return True if a document starts as it does after a formatter that knows nothing of frontmatter."""
    return _TAKEN_FOR_PROSE.match(text) is not None


def render(fields: dict[str, Any], body: str) -> str:
    """Return a new document."""
    # Formatters put a blank line after the frontmatter.
    return f"---\n{yaml_style.dump(fields)}---\n" + (f"\n{body}\n" if body else "")


def rewrite(text: str, changes: dict[str, Any], body: str | None = None) -> str:
    """Set these keys, where None removes one, and replace the body if one is given.

    Other keys, comments and the style of line ends stay as they are.
    """
    from moorline.memory import _yaml

    opening, header, closing, old_body = _split(text)
    first_line = text[: text.find("\n") + 1]
    newline = "\r\n" if "\r\n" in first_line else "\n"
    header = header.replace("\r\n", "\n")
    if changes:
        header = _yaml.with_changes(header, changes)
    if header and not opening:
        opening = closing = f"---{newline}"
    if closing and not closing.endswith("\n"):
        closing += newline
    gap = "\n" if old_body.startswith(newline) else ""
    new_body = old_body if body is None else f"{gap}{body}\n".replace("\n", newline)
    return opening + header.replace("\n", newline) + closing + new_body


def with_comments(text: str, change: Callable[[str], str]) -> str:
    """Return the document with each comment of its frontmatter passed through `change`."""
    opening, header, _, _ = _split(text)
    changed = re.sub(r"#(?<!\S#).*", lambda comment: change(comment[0]), header)
    return opening + changed + text[len(opening) + len(header) :]


def _split(text: str) -> _Sections:
    if "---\r" in text and re.match(r"\ufeff?\s*---\r(?!\n)", text):  # Its lines end in CR alone.
        text = re.sub(r"\r(?!\n)", "\n", text)
    opening = re.match(_OPENING, text)
    if not opening:
        return _Sections("", "", "", text.removeprefix("\ufeff"))
    closing = _CLOSING.search(text, opening.end())
    if not closing:
        raise Broken("its frontmatter never ends. Close it with a line of ---")
    if closing.start() > MAX_CHARS:
        raise Broken(f"its frontmatter is longer than {MAX_CHARS:,} characters. Move text to the body")
    return _Sections(opening[0], text[opening.end() : closing.start()], closing[0], text[closing.end() :])
