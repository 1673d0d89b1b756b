"""Splits a Markdown file into its frontmatter and its sections."""

from typing import Any, NamedTuple

from markdown_it import MarkdownIt

from moorline.base.files import decode
from moorline.memory import frontmatter


class MarkdownPage(NamedTuple):
    fields: dict[str, Any]  # The frontmatter, with its keys in lower case.
    body: str


class Section(NamedTuple):
    heading: str  # Empty for the text before the first heading.
    level: int  # From 1 to 6, or 0 for the text before the first heading.
    own_text: str  # Up to the next heading.
    text: str  # With its subsections.


class _Heading(NamedTuple):
    text: str
    level: int
    start: int
    end: int


def parse_page(data: bytes) -> MarkdownPage:
    fields, body = frontmatter.parse(decode(data, "it"))
    return MarkdownPage({key.lower(): value for key, value in fields.items()}, body.replace("\r\n", "\n"))


def sections_of(markdown: str) -> list[Section]:
    lines = markdown.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    tokens = MarkdownIt().disable("inline").parse("\n".join(lines).replace("\u00a0", " "))
    headings = [
        _Heading(tokens[position + 1].content.strip("*_ "), int(token.tag[1]), *token.map)
        for position, token in enumerate(tokens)
        if token.type == "heading_open" and token.map and token.level == 0
    ]

    def text(start: int, end: int) -> str:
        return "\n".join(lines[start:end]).strip()

    opening = text(0, headings[0].start if headings else len(lines))
    sections = [Section("", 0, opening, opening)]
    for position, heading in enumerate(headings, 1):
        own_end = headings[position].start if position < len(headings) else len(lines)
        later = (headings[index] for index in range(position, len(headings)))
        end = next((other.start for other in later if other.level <= heading.level), len(lines))
        sections.append(
            Section(heading.text, heading.level, text(heading.end, own_end), text(heading.end, end))
        )
    return sections
