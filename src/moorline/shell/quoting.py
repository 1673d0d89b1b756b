"""The parts of shell word expansion that need only text: escapes, braces and variables."""

import re
from collections.abc import Mapping

from moorline.base.errors import Refused
from moorline.shell.commands import UNKNOWN
from moorline.shell.parser import TOO_COMPLEX

_MAX_WORDS = 1_000

# While a word is expanded, these mark the blanks and braces that were outside quotes. Only those split it.
BLANK, _OPEN, _COMMA, _CLOSE = "\ue003", "\ue004", "\ue005", "\ue006"
_MARK_BRACES = str.maketrans("{,}", _OPEN + _COMMA + _CLOSE)
_UNMARK_BRACES = str.maketrans(_OPEN + _COMMA + _CLOSE, "{,}")
_INNERMOST_BRACES = re.compile(f"{_OPEN}([^{_OPEN}{_CLOSE}]*){_CLOSE}")
_VARIABLE = re.compile(
    r"\$(?P<bare>\w+|[@*])|\$\{(?P<braced>\w+|[@*])(?::?[-=](?P<default>[\w./-]*)|:?[-=?].*|%/)?\}"
)


def unquoted_text(text: str) -> str:
    """Remove the backslashes from text outside quotes, and mark the braces that they do not escape."""
    return re.sub(r"(?s)\\(.)|[{,}]", lambda found: found[1] or found[0].translate(_MARK_BRACES), text)


def double_quoted_text(source: bytes) -> str:
    """Remove the backslashes that escape something between double quotes."""
    return re.sub(r'\\([$`"\\])|\\\n', r"\1", source.decode(errors="replace"))


def ansi_c_text(text: str) -> str:
    """Decode the escapes inside `$'...'`."""

    def decoded(escape: re.Match[str]) -> str:
        if escape["hex"]:
            return chr(int(escape["hex"], 16))
        if escape["octal"]:
            return chr(int(escape["octal"], 8))
        return {"n": "\n", "t": "\t"}.get(escape["other"], escape["other"])

    return re.sub(r"\\(?:x(?P<hex>[\da-fA-F]{1,2})|(?P<octal>[0-7]{1,3})|(?P<other>.))", decoded, text)


def variable_value(expansion: str, variables: Mapping[str, str], cwd: str) -> str:
    """Return the value of `$name`, `${name}` or `${name:-default}`. Other forms are unknown."""
    found = _VARIABLE.fullmatch(expansion.replace("BASH_SOURCE[0]", "BASH_SOURCE"))
    if not found:
        return UNKNOWN
    name = (found["bare"] or found["braced"]).replace("*", "@")
    if name == "PWD":
        return cwd
    return (variables[name] or found["default"] or "") if name in variables else found["default"] or UNKNOWN


def as_one_word(text: str) -> str:
    """Remove the marks from expanded text that is not split, such as the value in an assignment."""
    return text.translate(_UNMARK_BRACES).replace(BLANK, " ")


def split_words(text: str) -> list[str]:
    """Split expanded text into words, at its marked braces and then at its marked blanks."""
    words: list[str] = []
    for choice in _expand_braces(text):
        words += filter(None, choice.split(BLANK)) if BLANK in choice else [choice]
    return words


def _expand_braces(text: str) -> list[str]:
    words, pending = [], [text]
    while pending:
        word = pending.pop()
        braces = _INNERMOST_BRACES.search(word) if _COMMA in word else None
        if braces is None:
            words.append(word.translate(_UNMARK_BRACES))
            continue
        # Braces with no comma between them are ordinary text.
        choices = braces[1].split(_COMMA) if _COMMA in braces[1] else [f"{{{braces[1]}}}"]
        pending += [word[: braces.start()] + choice + word[braces.end() :] for choice in reversed(choices)]
        if len(words) + len(pending) > _MAX_WORDS:
            raise Refused(TOO_COMPLEX)
    return words
