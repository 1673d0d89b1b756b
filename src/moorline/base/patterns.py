"""Path patterns, written as in `.gitignore`, with `{a,b}` for alternatives.

Rules, the architecture policy, contracts and runs all match paths with `PathPatterns`.
"""

import re
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property

from moorline.base.errors import Refused
from moorline.base.library_answers import from_library

# On these systems `DB/x` and `db/x` are usually one file.
DISK_IGNORES_CASE = sys.platform in ("darwin", "win32")
MAX_ALTERNATIVES = 1024

# One pattern in a typed list: quoted text, or a run of brace groups, classes and other characters.
_LISTED_PATTERN = re.compile(r""""([^"]+)"|'([^']+)'|((?:\{[^{}]*\}|\[[^\]\s]*\]|[^\s,;])+)""")
_AS_TYPED = str.maketrans("`\u201c\u201d\u201e\u2018\u2019\uff0c\u3001", '""""\'\',,')
_INNERMOST_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")


class PathPattern:
    """One pattern. Raises `Refused` if the text is not a valid pattern."""

    def __init__(self, text: str, line: int = 0) -> None:
        self.text = text
        self.line = line  # Where it is written, if it was read from a file.
        self.is_negated = text.strip().startswith("!")
        body = text.strip().removeprefix("!")
        # The text itself stays an alternative, because a file's name may hold braces.
        alternatives = dict.fromkeys([body, *expand_braces(body)])
        lines = [form.strip().replace("\\", "/").removeprefix("./") for form in alternatives]
        try:
            self._expressions = _as_expressions(lines)
        except (ValueError, re.error):
            raise Refused(f"{text!r} is not a path pattern. Write it as in .gitignore.") from None

    @cached_property
    def _regexes(self) -> list[re.Pattern[str]]:
        return list(map(re.compile, self._expressions))

    def match(self, path: str, *, ignore_case: bool = False) -> bool:
        """Return whether the pattern names this path, leaving a leading `!` aside."""
        for regex in self._regexes:
            if re.search(regex.pattern, path, re.IGNORECASE) if ignore_case else regex.search(path):
                return True
        return False

    def among(self, paths: Collection[str]) -> set[str]:
        """Return the paths that the pattern names, leaving a leading `!` aside."""
        return {path for regex in self._regexes for path in filter(regex.search, paths)}


@from_library("pathspec")
def _as_expressions(lines: list[str]) -> list[str]:
    """Return the regular expressions for some lines of a `.gitignore`."""
    from pathspec import PathSpec  # Slow to import, and many hooks have no pattern to match.

    parsed = PathSpec.from_lines("gitignore", lines, backend="simple").patterns
    return [pattern.regex.pattern for pattern in parsed if pattern.regex and pattern.include]


class PathPatterns:
    """A list of patterns. The last one that matches a path decides, so `!pattern` takes paths out again.

    An empty list is false and matches nothing. Raises `Refused` if a pattern is not valid.
    """

    def __init__(self, patterns: Iterable[str] = (), lines: Mapping[str, int] | None = None) -> None:
        """`lines` gives the line of each pattern in the file that it was read from."""
        self._patterns = [PathPattern(text, (lines or {}).get(text, 0)) for text in patterns]

    @property
    def patterns(self) -> list[str]:
        """Return the patterns as they were written."""
        return [pattern.text for pattern in self._patterns]

    def match(self, path: str, *, on_disk: bool = False) -> bool:
        """Return whether a path matches. Pass `on_disk` to ignore letter case where the disk does."""
        ignore_case = on_disk and DISK_IGNORES_CASE
        for pattern in reversed(self._patterns):
            if pattern.match(path, ignore_case=ignore_case):
                return not pattern.is_negated
        return False

    def among(self, paths: Collection[str]) -> set[str]:
        """Return those of `paths` that match."""
        found: set[str] = set()
        for pattern in self._patterns:
            if pattern.is_negated:
                found -= pattern.among(found)
            else:
                found |= pattern.among(paths)
        return found

    def __iter__(self) -> Iterator[PathPattern]:
        return iter(self._patterns)

    def __len__(self) -> int:
        return len(self._patterns)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PathPatterns) and self.patterns == other.patterns

    def __hash__(self) -> int:
        return hash(tuple(self.patterns))

    def __str__(self) -> str:
        return ", ".join(self.patterns)

    def __repr__(self) -> str:
        return f"PathPatterns({self.patterns!r})"


def expand_braces(pattern: str) -> list[str]:
    """Turn `*.{ts,tsx}` into `*.ts` and `*.tsx`. Braces with no comma between them are ordinary text."""
    expanded = [pattern]
    while any(_INNERMOST_BRACES.search(text) for text in expanded):
        expanded = list(dict.fromkeys(choice for text in expanded for choice in _expand_once(text)))
        if len(expanded) > MAX_ALTERNATIVES:
            raise Refused(f"{pattern!r} has more than {MAX_ALTERNATIVES} alternatives. Use a wildcard.")
    return expanded


def _expand_once(text: str) -> list[str]:
    braces = _INNERMOST_BRACES.search(text)
    if braces is None:
        return [text]
    return [text[: braces.start()] + choice.strip() + text[braces.end() :] for choice in braces[1].split(",")]


def split_patterns(text: str) -> list[str]:
    """Split a typed list at commas and white space, except inside braces or quotes.

    It may be pasted from a chat, from Markdown, or from a settings file with its brackets.
    """
    text = re.sub(r"""^\s*\[\s*(["'].*["']),?\s*\]\s*$""", r"\1", text.translate(_AS_TYPED), flags=re.DOTALL)
    return ["".join(groups) for groups in _LISTED_PATTERN.findall(text)]


def looks_like_several(pattern: str) -> bool:
    """Return whether a pattern has a comma outside braces, or a space after a wildcard or a folder."""
    return has_loose_comma(pattern) or any(re.search(r"[*/]\s+\S", text) for text in expand_braces(pattern))


def has_loose_comma(pattern: str) -> bool:
    """Return whether a comma stands outside braces, which suggests several patterns typed as one."""
    return any("," in text for text in expand_braces(pattern))
