"""What changed under a memory since it was verified, for whoever must judge it again."""

from __future__ import annotations

from collections.abc import Iterator
from difflib import unified_diff
from typing import TYPE_CHECKING

from moorline.base.files import digest
from moorline.base.redaction import redact
from moorline.code.values import SAME, Stamp
from moorline.memory.line_ranges import lines_fingerprint, plain_lines
from moorline.memory.model import Anchor, Memory
from moorline.memory.results import Evidence
from moorline.memory.verdicts import STALE, SUSPECT, Verdict, Verifier

if TYPE_CHECKING:
    from moorline.base.git import Git
    from moorline.code.index import CodeView

_HISTORY_DEPTH = 30
_MAX_LINES = 200


def gather(memory: Memory, judgement: Verdict, judge: Verifier, git: Git) -> list[Evidence]:
    pairs = zip(memory.anchors, judgement.anchors, strict=False)
    return [
        _explain(anchor, found.reason, judge, git)
        for anchor, found in pairs
        if found.verdict in (STALE, SUSPECT)
    ]


def token_for(memory: Memory, judgement: Verdict, view: CodeView) -> str:
    """Proof of having been shown this text beside this code. It lapses when either changes."""
    places = [Anchor(place) for place in judgement.places]
    states = [
        (view.stamp(a.path, a.name) if a.name else None) or digest(view.source.read(a.path) or b"")
        for a in places
    ]
    return digest(f"{memory.digest}{states}", 12)


def code_of(anchor: Anchor, view: CodeView) -> str | None:
    if anchor.lines:
        data = view.source.read(anchor.path)
        return None if data is None else b"\n".join(_range(anchor, data)).decode(errors="replace")
    return view.text(anchor.path, anchor.name)


def _explain(anchor: Anchor, reason: str, judge: Verifier, git: Git) -> Evidence:
    today = code_of(anchor, judge.view)
    if (past := _as_verified(anchor, judge, git)) is None:
        if today is None:
            return Evidence(anchor.ref, reason, "")
        note = "the code as it was verified is not in git's history, so this is today's"
        return Evidence(anchor.ref, f"{reason}; {note}", bounded(today.splitlines()))
    before = code_of(anchor, past) or ""
    likely_at = ""
    if (
        today is None
        and anchor.name
        and (new_name := judge.view.renamed_to(anchor.path, anchor.name, before))
    ):
        likely_at, today = f"{anchor.path}::{new_name}", judge.view.text(anchor.path, new_name)
        reason += f"; it is likely {likely_at} now"
    lines = list(_diff(anchor.ref, before, today))
    for path, name in judge.view.uses(anchor.path, anchor.name) if anchor.name else ():
        if past.stamp(path, name) != judge.view.stamp(path, name):
            lines += _diff(f"{path}::{name}", past.text(path, name), judge.view.text(path, name))
    return Evidence(anchor.ref, reason, bounded(lines or (today or "").splitlines()), likely_at)


def _as_verified(anchor: Anchor, judge: Verifier, git: Git) -> CodeView | None:
    """The recorded commit is only a hint: the code was often uncommitted then, or has been rebased since."""
    if not anchor.fingerprint:
        return None
    for commit in _candidates(anchor, git):
        if (view := judge.view_at(commit)) and _matches(anchor, view):
            return view
    return None


def _candidates(anchor: Anchor, git: Git) -> Iterator[str]:
    yield from (anchor.commit, "HEAD")
    log = git.ask("--literal-pathspecs", "log", f"-{_HISTORY_DEPTH}", "--format=%H", "--", anchor.path)
    yield from (log or "").split()


def _matches(anchor: Anchor, view: CodeView) -> bool:
    if anchor.lines:
        return lines_fingerprint(_range(anchor, view.source.read(anchor.path) or b"")) == anchor.fingerprint
    return (
        view.compare(anchor.path, anchor.name, Stamp(anchor.fingerprint, anchor.members, anchor.calls))
        == SAME
    )


def _range(anchor: Anchor, data: bytes) -> list[bytes]:
    first, last = anchor.lines or (0, 0)
    return plain_lines(data)[first - 1 : last]


def _diff(ref: str, before: str | None, after: str | None) -> Iterator[str]:
    old, new = (before or "").splitlines(), (after or "").splitlines()
    return unified_diff(old, new, f"{ref} (verified)", f"{ref} (now)", lineterm="")


def bounded(lines: list[str]) -> str:
    """Code for display: short, and without the secrets that an anchored settings file may hold."""
    more = [f"… {len(lines) - _MAX_LINES} more lines"] if len(lines) > _MAX_LINES else []
    return redact("\n".join([*(line[:500] for line in lines[:_MAX_LINES]), *more]))
