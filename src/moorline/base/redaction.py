"""Takes private sections, secrets, terminal escapes and invisible characters out of text before it is stored.

Use a `Redactor` for text that a person or an agent asks to save: it refuses what is unclear, and lists what
it took out so that the reply can say so. Use `redact` for logs and messages, which cannot be refused.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from moorline.base.errors import Refused
from moorline.base.secret_labels import is_label
from moorline.base.secret_patterns import Secret, find_secrets

__all__ = [
    "MASK",
    "Redaction",
    "Redactor",
    "Secret",
    "describe",
    "find_secrets",
    "has_open_section",
    "redact",
    "redact_all",
    "without_private_tags",
]

MASK = "[redacted]"
_PRIVATE_SECTION = "private section"
_INVISIBLE_CHARACTER = "invisible character"
# Direction overrides and tag characters hide instructions from a reviewer; lone surrogates cannot be saved.
_INVISIBLE = "[\0\u202a-\u202e\u2066-\u2069\u200b\u200e\u200f\u061c\ufeff\ud800-\udfff\U000e0000-\U000e007f]+"
# A terminal obeys these, so they can hide or rewrite what a person sees. The forms are CSI, OSC and single codes.
TERMINAL_ESCAPE = r"(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[\x07\x08\x1b\x9b]"
# Spaces and attributes are allowed, as in HTML. A placeholder such as `<private key>` is not a tag.
_PRIVATE_TAG = r"""(?i)< ?(?P<closes>/ ?)?private(?: [\w-]+=(?:"[^"<>\n]*"|'[^'<>\n]*'|\w+))* ?>"""
_MAX_DESCRIBED = 20
# Keys and values up to this length come up in nearly every document of an import or export.
_MAX_RECURRING_CHARS = 24


class Redaction(NamedTuple):
    """One thing that was taken out of a text. It never holds the secret itself."""

    kind: str  # Such as "password", "AWS key" or "private section".
    action: str  # "masked" or "removed".
    field: str  # The input that it was in, such as "text", "title" or a file's name.
    line: int  # Lines and columns count from 1, in the text as it was given.
    column: int


class Redactor:
    """Cleans the texts that one operation saves, and lists in `redactions` what it took out of them."""

    def __init__(self) -> None:
        self.redactions: list[Redaction] = []

    def clean(self, text: str, field: str = "text") -> str:
        """Return `text` without private sections, secrets and invisible characters.

        Raises `Refused` if a `<private>` tag has no partner, since it is then unclear what to hide.
        """
        if len(text) <= _MAX_RECURRING_CHARS and _is_clean(text):
            return text
        cleaning = _Cleaning(text)
        if cleaning.unpaired_tag is not None:
            raise Refused(_unpaired_message(text, cleaning.unpaired_tag, field))
        self._report(cleaning, field)
        return cleaning.text

    def clean_output(self, text: str, field: str) -> str:
        """Clean a program's output. An unclosed `<private>` is not refused: all that follows it is masked."""
        cleaning = _Cleaning(text)
        self._report(cleaning, field)
        return cleaning.text

    def clean_all(self, value: Any, field: str = "fields") -> Any:
        """Clean every string in JSON-like data. A string under a key is reported under that key."""
        return _map_strings(value, field, self._clean_entry)

    def _clean_entry(self, text: str, field: str, is_secret: bool) -> str:
        cleaned = self.clean(text, field)
        if is_secret and (masked := _masked_under(field, cleaned)) != cleaned:
            self.redactions.append(Redaction("password", "masked", field, 1, 1))
            return masked
        return cleaned

    def _report(self, cleaning: "_Cleaning", field: str) -> None:
        text, line, counted_to = cleaning.original, 1, 0
        line_start = 0
        for cut in sorted(cleaning.cuts):
            if breaks := text.count("\n", counted_to, cut.start):
                line += breaks
                line_start = text.rfind("\n", counted_to, cut.start) + 1
            counted_to = cut.start
            action = "masked" if cut.replacement else "removed"
            self.redactions.append(Redaction(cut.kind, action, field, line, cut.start - line_start + 1))


def describe(redactions: Sequence[Redaction]) -> list[str]:
    """Return the lines that tell a person or an agent what was taken out, and where."""
    lines = [
        f"{each.action.capitalize()}: {each.kind} at line {each.line}, column {each.column} of {each.field}."
        for each in redactions[:_MAX_DESCRIBED]
    ]
    if len(redactions) > _MAX_DESCRIBED:
        lines.append(f"{len(redactions) - _MAX_DESCRIBED:,} more were masked or removed.")
    return lines


def redact(text: str) -> str:
    """Return `text` cleaned for a log or a message. All that follows an unclosed `<private>` is masked."""
    return _Cleaning(text).text


def redact_all(value: Any) -> Any:
    """Apply `redact` to every string in JSON-like data."""

    def redact_entry(text: str, field: str, is_secret: bool) -> str:
        return _masked_under(field, redact(text)) if is_secret else redact(text)

    return _map_strings(value, "", redact_entry)


def has_open_section(text: str) -> bool:
    """Return True if a private section or a private key begins in `text` and does not end there."""
    tags = list(re.finditer(_PRIVATE_TAG, text))
    is_private = any(section.replacement for section in _pair_tags(tags, len(text))[0])
    return is_private or bool(re.search(r"(?is)-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?!.*-----END)", text))


def without_private_tags(text: str) -> str:
    """Defuse the tags in a text that Moorline put together from cleaned parts, so that it can be saved whole."""
    return re.sub(_PRIVATE_TAG, lambda tag: f"‹{tag[0][1:-1]}›", text)


def _map_strings(
    value: Any, field: str, clean: Callable[[str, str, bool], str], is_secret: bool = False
) -> Any:
    if isinstance(value, dict):
        cleaned = {}
        for key, item in value.items():
            safe_key = _map_strings(key, field, clean)
            cleaned[safe_key] = _map_strings(item, str(safe_key), clean, is_label(str(key)))
        return cleaned
    if isinstance(value, list | tuple):
        return [_map_strings(item, field, clean) for item in value]
    return clean(value, field, is_secret) if isinstance(value, str) else value


def _masked_under(key: str, value: str) -> str:
    """Mask a value whose key, such as `password`, is all that marks it as a secret."""
    prefix = f"{key}: "
    return redact(prefix + value).removeprefix(prefix)


class _Cut(NamedTuple):
    start: int
    end: int
    kind: str
    replacement: str = ""


class _Cleaning:
    """Cleans one text in several passes. Each pass works on what the last one left.

    The order matters: an invisible character or a private section may split a secret in two.
    """

    def __init__(self, text: str) -> None:
        self.original = text
        self.text = text
        self.cuts: list[_Cut] = []  # With their places in the original text.
        self.unpaired_tag: int | None = None  # Its place in the original text.
        self._passes: list[list[_Cut]] = []
        self._remove_invisible_characters()
        self._remove_terminal_escapes()
        self._remove_private_sections()
        self._mask_secrets()

    def _remove_invisible_characters(self) -> None:
        if not self.text.isascii() or "\0" in self.text:
            self._apply(
                [_Cut(*run.span(), _INVISIBLE_CHARACTER) for run in re.finditer(_INVISIBLE, self.text)]
            )

    def _remove_terminal_escapes(self) -> None:
        if any(code in self.text for code in "\x07\x08\x1b\x9b"):
            self._apply(
                [_Cut(*each.span(), "terminal escape") for each in re.finditer(TERMINAL_ESCAPE, self.text)]
            )

    def _remove_private_sections(self) -> None:
        if "private" not in self.text.lower():
            return
        tags = list(re.finditer(_PRIVATE_TAG, self.text))
        meant = [tag for tag in tags if not _is_only_mentioned(tag)]
        sections, unpaired = _pair_tags(meant, len(self.text))
        if unpaired is not None:
            # Its partner may be one of the tags that looked like a mention.
            sections_of_all, unpaired_of_all = _pair_tags(tags, len(self.text))
            if unpaired_of_all is None:
                sections, unpaired = sections_of_all, None
        if unpaired is not None:
            [self.unpaired_tag] = self._in_original([unpaired])
        self._apply(sections)

    def _mask_secrets(self) -> None:
        cuts: list[_Cut] = []
        for secret in sorted(find_secrets(self.text), key=lambda secret: (secret.start, not secret.certain)):
            if cuts and secret.start < cuts[-1].end:
                cuts[-1] = cuts[-1]._replace(end=max(cuts[-1].end, secret.end))
            else:
                cuts.append(_Cut(secret.start, secret.end, secret.kind, MASK))
        self._apply(cuts)

    def _apply(self, cuts: list[_Cut]) -> None:
        """Make cuts, which are in order and do not overlap."""
        if not cuts:
            return
        starts = self._in_original(cut.start for cut in cuts)
        self.cuts += [cut._replace(start=start) for cut, start in zip(cuts, starts, strict=True)]
        pieces, position = [], 0
        for cut in cuts:
            pieces += [self.text[position : cut.start], cut.replacement]
            position = cut.end
        self.text = "".join(pieces) + self.text[position:]
        self._passes.append(cuts)

    def _in_original(self, places: Iterable[int]) -> list[int]:
        """Translate ascending places in the current text to places in the original."""
        translated = list(places)
        for cuts in reversed(self._passes):
            shift = passed = 0
            for number, place in enumerate(translated):
                while passed < len(cuts) and cuts[passed].start <= place + shift:
                    cut = cuts[passed]
                    shift += cut.end - cut.start - len(cut.replacement)
                    passed += 1
                translated[number] = place + shift
        return translated


@lru_cache(maxsize=256)
def _is_clean(text: str) -> bool:
    cleaning = _Cleaning(text)
    return not cleaning.cuts and cleaning.unpaired_tag is None


def _is_only_mentioned(tag: re.Match[str]) -> bool:
    """Return True for a tag that stands alone in backticks, and for a type such as `List<Private>`."""
    before, after = tag.string[tag.start() - 1 : tag.start()], tag.string[tag.end() : tag.end() + 1]
    return before == after == "`" or (tag[0] == "<Private>" and before.isalnum())


def _pair_tags(tags: list[re.Match[str]], text_length: int) -> tuple[list[_Cut], int | None]:
    """Return the outermost private sections, and the place of a tag that has no partner, if there is one."""
    sections = []
    unpaired = None
    depth = start = 0
    for tag in tags:
        if not tag["closes"]:
            if not depth:
                start = tag.start()
            depth += 1
        elif depth:
            depth -= 1
            if not depth:
                sections.append(_Cut(start, tag.end(), _PRIVATE_SECTION))
        elif unpaired is None:
            unpaired = tag.start()
    if depth:
        sections.append(_Cut(start, text_length, _PRIVATE_SECTION, MASK))
        unpaired = start
    return sections, unpaired


def _unpaired_message(text: str, place: int, field: str) -> str:
    line = text.count("\n", 0, place) + 1
    if text.startswith(("</", "< /"), place):
        fault = f"The `</private>` at line {line} of {field} closes nothing"
        hint = "Put `<private>` before the part to leave out"
    else:
        fault = f"The `<private>` at line {line} of {field} is never closed"
        hint = "Put `</private>` after the part to leave out"
    return f"{fault}, so nothing was saved. {hint}, or put the tag in backticks to keep it as text."
