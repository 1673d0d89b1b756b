"""Makes users' text safe to place in a Markdown file that terminals show and agents load."""

import re

from moorline.base.redaction import TERMINAL_ESCAPE

_CONTROL_CODES = re.compile(rf"{TERMINAL_ESCAPE}|[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_CODE_OR_IMPORT = re.compile(
    r"""
      (?P<fenced> ^(?:-[ ])?[ ]{0,3}(?P<fence>`{3,})[^`\n]*\n (?:.*\n)*? [ ]*(?P=fence)[ ]*$ )
    | (?P<span> (?P<ticks>`+)(?!`) [^\n]*? (?<!`)(?P=ticks)(?!`) )
    | (?P<stray> \\?`+ )
    | \\.
    | (?<![^\W_])(?<![/:=.-]) (?P<path> @[^\s`]*[\w/] )
    """,
    re.VERBOSE | re.MULTILINE,
)


def without_control_codes(text: str) -> str:
    """Remove terminal escapes and control characters, which can hide text from a reviewer."""
    return _CONTROL_CODES.sub("", text)


def inert(text: str) -> str:
    """Remove control codes, and put each `@path` that is outside code in backticks.

    Claude Code and Gemini CLI replace a bare `@path` with the content of that file.
    """
    text = without_control_codes(text)
    return _CODE_OR_IMPORT.sub(_make_inert, text) if "@" in text or "`" in text else text


def _make_inert(match: re.Match[str]) -> str:
    if match["stray"]:
        # An unpaired backtick would pair with a later one, and turn the code after it into plain text.
        return "'" * match["stray"].count("`")
    if not match["path"]:
        return match[0]
    # Backticks that touch would run together.
    before = " " if match.string.endswith("`", 0, match.start()) else ""
    after = " " if match.string.startswith("`", match.end()) else ""
    return f"{before}`{match['path']}`{after}"
