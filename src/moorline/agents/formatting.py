"""Lets compiled files and code formatters live together.

Files are written as Prettier would leave them. Another formatter, or other settings, may still rewrite one,
so a file is out of date only if it says something else.
"""

import re

from moorline.base.text import without_code_style

_IGNORE_START, _IGNORE_END = "<!-- prettier-ignore-start -->", "<!-- prettier-ignore-end -->"
_CODE_SPAN = re.compile(r"`[^`\n]+`")
# Markup, spacing and line starts that Prettier may write in another way.
_MAY_BE_REFORMATTED = re.compile(
    r"[*_|\\<\[`~$\t]|\S  |\n(?!- |\n|#+ )|^(?:- )?[-+>\d]|\n- [-+>#\d]", re.DOTALL
)
_FRONTMATTER = re.compile(r"\s*---\n(.*?)\n---\n", re.DOTALL)
_SHELLS = ("", "sh", "bash", "shell", "console", "text")


def kept_from_prettier(markdown: str) -> str:
    """Mark users' text for Prettier to leave alone, unless it is too plain to be changed."""
    if not _MAY_BE_REFORMATTED.search(_CODE_SPAN.sub("code", markdown).replace("\n\n", "\n").lstrip("- ")):
        return markdown
    return f"{_IGNORE_START}\n\n{markdown}\n\n{_IGNORE_END}"


def same_code(one: str, other: str) -> bool:
    return without_code_style(one) == without_code_style(other)


def same_markdown(one: str, other: str) -> bool:
    """Compare two documents, ignoring what formatters change: quotes, markers, escapes and wrapping."""
    one, other = one.replace("\r\n", "\n"), other.replace("\r\n", "\n")
    return one.strip() == other.strip() or _content(one) == _content(other)


def _content(document: str) -> list[str]:
    from markdown_it import MarkdownIt  # Slow to import, and files mostly match byte for byte.

    front = _FRONTMATTER.match(document)
    # Frontmatter is not read as YAML, which refuses Cursor's `globs: *.py`.
    parts = [re.sub(r"(?m)^\s*- |[\s\"'\\,\[\]]", "", front[1]) if front else ""]
    body = document[front.end() :] if front else document
    body = body.replace(_IGNORE_START, "").replace(_IGNORE_END, "")
    for token in MarkdownIt().enable("table").parse(body):
        if token.type == "inline":
            # Linters put a bare URL between angle brackets, which makes it a link.
            inside = [
                each
                for each in token.children or ()
                if each.type != "softbreak" and each.markup != "autolink"
            ]
            text = "".join(f"{each.tag}{each.attrs.get('href', '')}{each.content}" for each in inside)
            parts.append("".join(text.split()))
        elif token.type == "fence" and token.info not in _SHELLS:
            parts.append(without_code_style(token.content))
        elif token.content:
            parts.append(" ".join(token.content.split()))
    return parts
