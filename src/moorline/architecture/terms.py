"""The contract file: what it may say, and what it says."""

from typing import Any, NamedTuple

from moorline.architecture.paths import Paths
from moorline.base.toml_schema import TomlTable, compiled
from moorline.core.workspace import MEMORY_FOLDER, Workspace

_KEYS = [
    *("task", "owner", "allow", "forbid", "expect", "dependencies", "tests"),
    *("set_by", "started", "base", "already_changed"),
]


class Contract(NamedTuple):
    task: str
    owner: str
    allow: list[str]  # Empty: anywhere.
    forbid: list[str]
    expect: list[str]  # Each must match a changed file.
    dependencies: list[str] | None  # The packages that may be added. None: any.
    tests: list[str]
    set_by: str
    started: str
    base: str  # The commit at its start.

    def lines(self) -> list[str]:
        listed = {
            "May change": self.allow,
            "Must not change": self.forbid,
            "Must change": self.expect,
            "New dependencies": [] if self.dependencies is None else self.dependencies or ["none"],
            "Required tests": self.tests,
        }
        details = [f"{label}: {', '.join(items)}" for label, items in listed.items() if items]
        return [f"Contract: {self.task} (owner: {self.owner})", *details]


class ParsedContract(NamedTuple):
    """A contract, ready to match."""

    contract: Contract
    allow: Paths
    forbid: Paths
    expect: Paths
    already_changed: list[str]  # "digest path" of each file that was uncommitted at the start.
    file: str

    def objection(self, path: str) -> str | None:
        """The rest of a sentence that starts with `path`."""
        task = self.contract.task.partition("\n")[0][:80]
        if self.forbid.match(path, on_disk=True):
            return f'is forbidden by the contract "{task}" ({self.forbid}).'
        is_allowed = not self.allow or self.allow.match(path) or self.expect.match(path)
        if is_allowed or path.startswith(f"{MEMORY_FOLDER}/"):
            return None
        return f'is outside the contract "{task}", which allows {self.allow}.'


def read_terms(workspace: Workspace, file: str, data: bytes) -> ParsedContract:
    """Raises `Malformed`."""
    contract, allow, forbid, expect, changed = compiled(workspace, file, data, "contract", _KEYS, _terms)
    return ParsedContract(Contract(*contract), Paths(allow), Paths(forbid), Paths(expect), changed, file)


def _terms(top: TomlTable) -> Any:
    allow, forbid, expect = top.paths("allow"), top.paths("forbid"), top.paths("expect")
    if not top.text("task"):
        top.add_error("task", "The contract has no task.", 'Add task = "...".')
    for key, paths in (("allow", allow), ("forbid", forbid), ("expect", expect)):
        # A contract may name files that do not exist yet, so nothing else would notice these.
        for pattern in (pattern for pattern in paths.patterns if "," in pattern):
            cure = "Braces and commas are not expanded: give each pattern by itself."
            top.add_error(key, f"{pattern} looks like several patterns.", cure, pattern)
    for pattern in filter(forbid.match, expect.patterns):
        top.add_error("expect", f"{pattern} is both expected and forbidden.", "Take it out of one.", pattern)
    contract = Contract(
        top.text("task"),
        top.text("owner"),
        allow.patterns,
        forbid.patterns,
        expect.patterns,
        top.words("dependencies") if "dependencies" in top else None,
        top.words("tests"),
        top.text("set_by"),
        top.text("started"),
        top.text("base"),
    )
    return contract, allow, forbid, expect, top.words("already_changed")
