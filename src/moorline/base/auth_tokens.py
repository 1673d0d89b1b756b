"""Keys for local servers, kept in files that only their owner can read."""

import secrets
from pathlib import Path

from moorline.base.files import read_text, write_atomically


def token_in(path: Path, *, rotate: bool = False) -> str:
    """Return the token in this file. Create one if there is none, or if `rotate` is true."""
    token = "" if rotate else (read_text(path) or "").strip()
    if not token:
        token = secrets.token_urlsafe(32)
        write_atomically(path, token, mode=0o600)
    return token


def is_token(given: str, token: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), token.encode())
