"""Who may call the app: the person's key, the one-use codes that stand for it, and agents' tokens.

All are files that only their owner can read, so the command line and a running server agree at once.
"""

import re
import secrets
import time
from pathlib import Path
from typing import NamedTuple

from moorline.base.auth_tokens import is_token, token_in
from moorline.base.files import digest, read_text, write_atomically

CODE_MINUTES = 10


class Bearer(NamedTuple):
    project: str
    agent: str


class Keys:
    def __init__(self, home: Path) -> None:
        self.folder = home / "app"
        self._key = self.folder / "key"

    def renew(self) -> str:
        """A new key, which signs every browser out."""
        self.revoke()
        return token_in(self._key)

    def revoke(self) -> None:
        for path in (self._key, *self.folder.glob("codes/*")):
            path.unlink(missing_ok=True)

    def is_key(self, given: str) -> bool:
        return _holds(self._key, given)

    def code(self) -> str:
        """What a link carries in place of the key: links end up in histories, scrollback and process lists."""
        code = secrets.token_urlsafe(16)
        write_atomically(self.folder / "codes" / digest(code), "", mode=0o600)
        return code

    def redeem(self, code: str) -> str | None:
        """The key, once, for a code that has not expired."""
        path = self.folder / "codes" / digest(code)
        try:
            age = time.time() - path.stat().st_mtime
            path.unlink()
        except FileNotFoundError:
            return None
        return read_text(self._key) if age < 60 * CODE_MINUTES else None

    def token(self, bearer: Bearer, *, rotate: bool = False) -> str:
        return f"{bearer.project}.{bearer.agent.encode().hex()}.{token_in(self._file(bearer), rotate=rotate)}"

    def bearer_of(self, token: str) -> Bearer | None:
        if not (parts := re.fullmatch(r"([0-9a-f]+)\.((?:[0-9a-f]{2})+)\.(.+)", token)):
            return None
        bearer = Bearer(parts[1], bytes.fromhex(parts[2]).decode(errors="replace"))
        return bearer if _holds(self._file(bearer), parts[3]) else None

    def _file(self, bearer: Bearer) -> Path:
        return self.folder / "tokens" / digest(f"{bearer.project} {bearer.agent}")


def _holds(path: Path, given: str) -> bool:
    kept = (read_text(path) or "").strip()
    return bool(kept) and is_token(given, kept)
