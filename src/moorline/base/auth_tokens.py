"""Keys for local servers, kept in files that only their owner can read."""

import secrets
from pathlib import Path

from moorline.base.files import read_text, write_atomically


def token_in(path: Path, *, rotate: bool = False) -> str:
    """The token in this file, made on first use."""
    if rotate or not (token := (read_text(path) or "").strip()):
        write_atomically(path, token := secrets.token_urlsafe(32), mode=0o600)
    return token


def is_token(given: str, token: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), token.encode())
