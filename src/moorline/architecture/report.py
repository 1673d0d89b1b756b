"""The result of checking the code against the policy."""

from collections.abc import Sequence
from typing import NamedTuple

from moorline.base.findings import Finding


class ArchitectureReport(NamedTuple):
    ok: bool
    findings: Sequence[Finding]
    mode: str = "review"
    files: int = 0  # How many files had their imports checked.
    imports: int = 0
    unresolved: int = 0
    unparsable: int = 0
    baselined: int = 0
    excepted: int = 0
    fixed: int = 0
    notes: Sequence[str] = ()
