"""The app's credentials: the person's key, one-use codes that are traded for it, and agents' tokens.

All are files that only their owner can read, so the command line and a running server always agree.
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
        """Replace the key, which signs every browser out."""
        self.revoke()
        return token_in(self._key)

    def revoke(self) -> None:
        for path in (self._key, *self.folder.glob("codes/*")):
            path.unlink(missing_ok=True)

    def is_key(self, given: str) -> bool:
        return _holds(self._key, given)

    def code(self) -> str:
        """Make a one-use code for a link. Links end up in histories and process lists, so they never hold the key."""
        code = secrets.token_urlsafe(16)
        write_atomically(self.folder / "codes" / digest(code), "", mode=0o600)
        return code

    def redeem(self, code: str) -> str | None:
        """Use up a code and return the key. Return None if the code is unknown or has expired."""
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
        match = re.fullmatch(r"(?P<project>[0-9a-f]+)\.(?P<agent>(?:[0-9a-f]{2})+)\.(?P<secret>.+)", token)
        if not match:
            return None
        bearer = Bearer(match["project"], bytes.fromhex(match["agent"]).decode(errors="replace"))
        return bearer if _holds(self._file(bearer), match["secret"]) else None

    def _file(self, bearer: Bearer) -> Path:
        return self.folder / "tokens" / digest(f"{bearer.project} {bearer.agent}")


def _holds(path: Path, given: str) -> bool:
    kept = (read_text(path) or "").strip()
    return bool(kept) and is_token(given, kept)
