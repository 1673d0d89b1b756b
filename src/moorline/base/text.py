"""What the journal may keep of a text: no secret, and nothing that Moorline itself supplied."""

import re

from moorline.base.errors import Refused
from moorline.base.redaction import redact

# The tag around all injected context.
FRAME = "moorline"
MAX_INPUT_CHARS = 1_000_000


def scrubbed(text: str) -> str:
    """`text` redacted, without injected context and without the file names of memories."""
    if FRAME in text:
        # Gemini escapes the brackets of injected context, and repeats it in the next prompt.
        text = re.sub(rf"(?s)(?:<|&lt;){FRAME}(?:>|&gt;).*?(?:(?:<|&lt;)/{FRAME}(?:>|&gt;)|\Z)", "", text)
        text = re.sub(r"<hook_context>\s*</hook_context>", "", text)
        text = re.sub(r"moorline[/\\](?:memory|private)[/\\][^\s'\"]+", "moorline/memory/…", text)
    if "\x1b" in text:
        text = re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", text)
    return redact(text).strip()


def one_line(text: str, limit: int) -> str:
    line = " ".join(text[: limit * 8].split())
    return line if len(line) <= limit else line[: limit - 1].rstrip() + "…"


def clean_line(text: str, limit: int) -> str:
    """One scrubbed line. It is cut last, since half a secret is no longer recognised."""
    return one_line(scrubbed(text[:MAX_INPUT_CHARS]), limit)


def require_length(text: str, limit: int, what: str) -> str:
    """What a caller typed, scrubbed; refused rather than cut."""
    if len(text) > limit:
        raise Refused(f"{what} is longer than {limit:,} characters. Shorten it.")
    return scrubbed(text)
