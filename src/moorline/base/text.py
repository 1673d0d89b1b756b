"""Shortens and cleans text for logs: no secret stays, and nothing that Moorline itself injected."""

import re

from moorline.base.errors import Refused
from moorline.base.redaction import Redactor, redact

# The tag around all injected context.
FRAME = "moorline"
MAX_INPUT_CHARS = 1_000_000


def scrubbed(text: str) -> str:
    """Return `text` redacted, without injected context and without the file names of memories."""
    return redact(_without_injected(text)).strip()


def _without_injected(text: str) -> str:
    if FRAME in text:
        # Gemini escapes the brackets of injected context, and repeats it in the next prompt.
        text = re.sub(rf"(?s)(?:<|&lt;){FRAME}(?:>|&gt;).*?(?:(?:<|&lt;)/{FRAME}(?:>|&gt;)|\Z)", "", text)
        text = re.sub(r"<hook_context>\s*</hook_context>", "", text)
        text = re.sub(r"moorline[/\\](?:memory|private)[/\\][^\s'\"]+", "moorline/memory/…", text)
    if "\x1b" in text:
        text = re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", text)
    return text


def one_line(text: str, limit: int) -> str:
    """Return `text` on one line of at most `limit` characters."""
    line = " ".join(text[: limit * 8].split())
    return line if len(line) <= limit else line[: limit - 1].rstrip() + "…"


def clean_line(text: str, limit: int) -> str:
    """Return one scrubbed line. It is cut last, since half a secret is no longer recognised."""
    return one_line(scrubbed(text[:MAX_INPUT_CHARS]), limit)


def require_length(text: str, limit: int, field: str) -> str:
    """Return `text` scrubbed. One that is too long is refused, not cut."""
    _refuse_if_longer(text, limit, field)
    return scrubbed(text)


def clean_input(text: str, limit: int, field: str, redactor: Redactor) -> str:
    """Scrub text that someone asks to save, and note in `redactor` what is taken out."""
    _refuse_if_longer(text, limit, field)
    return redactor.clean(_without_injected(text), field).strip()


def _refuse_if_longer(text: str, limit: int, field: str) -> None:
    if len(text) > limit:
        raise Refused(f"The {field} is longer than {limit:,} characters. Shorten it.")


def without_code_style(code: str) -> str:
    """Return code without the blanks, quotes and punctuation that formatters add and drop."""
    return re.sub(r"[\s\"'(),;]", "", code)
