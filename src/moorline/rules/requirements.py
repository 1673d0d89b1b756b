"""Rules that require something: a change to some files needs a change to others, unless a person waives it.

A waiver is a trailer in a commit's message. So reviewers see it, CI needs nothing else, and it ends with its change.
"""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from moorline.base.findings import Finding
from moorline.base.git import Git
from moorline.code.sources import Source
from moorline.core.changes import Change
from moorline.core.workspace import TEAM_FOLDER
from moorline.memory.model import short_id
from moorline.rules.rule import WAIVER_TRAILER, Rule, path_matches

_WAIVER = re.compile(rf"(?im)^{WAIVER_TRAILER}:[ \t]*(?P<rule>[^\s:,]+)[:,]?[ \t]+(?P<reason>\S.*)")


class Waiver(NamedTuple):
    rule: str  # The rule's id or short id.
    reason: str
    author: str
    commit: str


class MissingChange(NamedTuple):
    rule: Rule
    paths: list[str]  # The changed files that call for it.
    waiver: Waiver | None

    def sentence(self) -> str:
        others = f" and {len(self.paths) - 1} more" if self.paths[1:] else ""
        required = " or ".join(self.rule.guard.require_change)
        return f"{self.paths[0]}{others} changed, but {required} did not. {self.rule.quote()}"

    def finding(self) -> Finding:
        """Return an error, or a warning that shows the waiver."""
        if self.waiver:
            note = f"Waived by {self.waiver.author} in {self.waiver.commit[:10]}: {self.waiver.reason}"
            return Finding(self.rule.id, self.paths[0], 1, f"{self.sentence()} {note}", severity="warning")
        id = short_id(self.rule.id)
        hint = (
            f"Make that change. If it is not needed, a person runs `moorline rule waive {id} --reason TEXT`, "
            f"or ends a commit's message with the line `{WAIVER_TRAILER}: {id} REASON`."
        )
        return Finding(self.rule.id, self.paths[0], 1, self.sentence(), hint)


def missing_changes(
    rules: list[Rule],
    change: Change,
    source: Source,
    waivers: list[Waiver],
    among: Collection[str] | None = None,
) -> Iterator[MissingChange]:
    """Yield each requirement that a change does not meet. Given `among`, only those files can call for one."""
    for rule in rules:
        required = [path for path in change.paths if path_matches(rule.guard.require_change, path)]
        calling = [
            path
            for path in change.paths
            if path_matches(rule.guard.when_changed, path)
            and not path_matches(rule.guard.require_change, path)
            and not path.startswith(f"{TEAM_FOLDER}/")
            and (among is None or path in among)
        ]
        # Deleting a test or a changelog is not the change that a rule asks for.
        if calling and not any(source.read(path) for path in required):
            waiver = next((each for each in waivers if each.rule in (rule.id, short_id(rule.id))), None)
            yield MissingChange(rule, calling, waiver)


def waivers_since(git: Git, commit: str) -> list[Waiver]:
    """Return the waivers in the commits after `commit`, up to HEAD."""
    search = ["--regexp-ignore-case", f"--grep=^{WAIVER_TRAILER}:", "--no-show-signature"]
    log = git.run("log", "-z", *search, "--format=%H%n%an%n%B", f"{commit}..HEAD", "--")
    waivers = []
    for entry in filter(None, log.split("\0")):
        hash, author, message = entry.split("\n", 2)
        waivers += [
            Waiver(found["rule"], found["reason"].strip(), author, hash)
            for found in _WAIVER.finditer(message)
        ]
    return waivers


def commit_waiver(git: Git, rule: Rule, reason: str) -> Waiver:
    """Add an empty commit that waives a rule. Whatever is staged stays staged."""
    message = (
        f"Waive a rule for this change: {rule.title}\n\n{WAIVER_TRAILER}: {short_id(rule.id)} {reason}\n"
    )
    git.run("commit", "--allow-empty", "--only", "--quiet", "--message", message)
    hash, author = git.run("log", "-1", "--no-show-signature", "--format=%H%n%an").split("\n", 1)
    return Waiver(rule.id, reason, author, hash)
