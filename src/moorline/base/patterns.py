"""Path patterns, written as in `.gitignore`.

Patterns are translated once, by pathspec, to a regular expression that can be stored as text, so that a
hook matches paths without importing it.
"""

import re
from collections.abc import Iterable

from moorline.base.errors import Refused


def glob_regex(patterns: Iterable[str]) -> str:
    """One expression for all the patterns; a later `!pattern` takes paths out again."""
    from pathspec import PathSpec

    expression = "(?!)"
    for pattern in patterns:
        try:
            compiled = PathSpec.from_lines(
                "gitignore", [pattern.strip().replace("\\", "/").removeprefix("./")]
            )
        except (ValueError, re.error):
            raise Refused(f"{pattern!r} is not a path pattern. Write it as in .gitignore.") from None
        for rule in compiled.patterns:
            if rule.regex is not None:
                body = re.sub(r"\(\?P<\w+>", "(?:", rule.regex.pattern)
                body = body if body.startswith("^") else f".*(?:{body})"
                expression = f"{expression}|{body}" if rule.include else f"(?!{body})(?:{expression})"
    return expression


def matches(regex: str, path: str) -> bool:
    return re.match(regex, path) is not None
