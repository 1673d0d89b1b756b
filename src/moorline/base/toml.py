"""Parses TOML files that people edit."""

import re
import tomllib
from typing import Any

from moorline.base.errors import Broken
from moorline.base.files import decode

MAX_DEPTH = 50
# tomllib takes quadratic time and memory on a key with very many dots, so such a key never reaches it.
_DEEP_KEY = re.compile(rf"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){{{MAX_DEPTH}}}""")
_PASTED = {
    "\u00a0": "That line has a no-break space. Type a plain space.",
    "\u201c": "That line has curly quotes. Type straight ones.",
    "\u2018": "That line has curly quotes. Type straight ones.",
    "```": "That line is a Markdown code fence. Remove it.",
}


def parse_toml(data: bytes, name: object, max_bytes: int | None = None) -> dict[str, Any]:
    """Parse the content of a file. `name` is how error messages refer to it."""
    if max_bytes is not None:
        require_size(data, name, max_bytes)
    if b"\r" in data and b"\n" not in data:
        raise Broken(f"{name} has lines that end in CR alone. Save it with LF or CRLF line ends.")
    text = decode(data, name)
    too_deep = Broken(f"{name} is nested more than {MAX_DEPTH} levels deep. Flatten it.")
    if _DEEP_KEY.search(text):
        raise too_deep
    try:
        document = tomllib.loads(text)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:  # A syntax error, or a number with too many digits.
        raise Broken(f"{name} is not valid TOML: {error}. {_hint(text, error)}") from None
    if _is_deeper(document, MAX_DEPTH):
        raise too_deep
    return document


def require_size(data: bytes, name: object, max_bytes: int) -> None:
    if len(data) > max_bytes:
        raise Broken(f"{name} is larger than the limit of {max_bytes // 1000:,} KB. Shorten it.")


def _hint(text: str, error: ValueError) -> str:
    """Name the cause if the line holds something that comes with pasted text and is hard to see."""
    number = re.search(r"at line (\d+)", str(error))
    line = text.split("\n")[int(number[1]) - 1] if number else ""
    return next((hint for mark, hint in _PASTED.items() if mark in line), "Fix that line.")


def _is_deeper(value: object, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    children = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(_is_deeper(child, levels - 1) for child in children)
