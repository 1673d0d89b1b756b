"""The default guard `secrets`: finds the secrets that a change adds to a file."""

from collections.abc import Callable, Iterator

from moorline.base.findings import Finding
from moorline.base.redaction import find_secrets
from moorline.rules.defaults import SECRETS

ALLOW_LINE = "moorline: allow-secret"
ALLOW_FILE = "moorline: allow-secrets-in-file"
# A line that is marked for another scanner need not be marked twice.
_LINE_MARKS = (ALLOW_LINE, "gitleaks:allow", "pragma: allowlist secret")
_HINT = f"Remove it and replace it. Mark a test value with `{ALLOW_LINE}` on or above its line."


def added_secrets(path: str, text: str, read_earlier_text: Callable[[], str]) -> Iterator[Finding]:
    """Yield a finding for each secret of a known format that is new and is not marked as a test value."""
    secrets = [secret for secret in find_secrets(text) if secret.certain]
    if not secrets or ALLOW_FILE in text:
        return
    lines = text.split("\n")
    earlier = read_earlier_text().replace("\r", "")
    for secret in secrets:
        number = text.count("\n", 0, secret.start) + 1
        line_and_previous = "".join(lines[max(0, number - 2) : number])
        is_new = text[secret.start : secret.end].replace("\r", "") not in earlier
        if is_new and not any(mark in line_and_previous for mark in _LINE_MARKS):
            yield Finding(SECRETS, path, number, f"This line adds a secret: {secret.kind}.", _HINT)
