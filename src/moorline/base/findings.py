"""The result of a check, in one shape for guards, architecture, secrets and instruction files."""

from typing import NamedTuple


class Finding(NamedTuple):
    rule: str
    path: str
    line: int
    message: str
    cure: str = ""  # A hint on how to fix it.
    severity: str = "error"  # An error fails the check; a warning does not.

    @property
    def message_with_hint(self) -> str:
        return f"{self.message} {self.cure}".strip()
