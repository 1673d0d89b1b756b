"""Shows how a memory's code has changed since it was verified, for whoever must verify it again."""

from collections.abc import Iterator
from difflib import unified_diff
from typing import TYPE_CHECKING

from moorline.base.git import Git
from moorline.base.redaction import redact
from moorline.code.values import SAME, Stamp
from moorline.memory._line_ranges import lines_fingerprint, stripped_lines
from moorline.memory.model import Anchor, Memory
from moorline.memory.results import Evidence
from moorline.memory.verdicts import STALE, SUSPECT, Verdict, Verifier

if TYPE_CHECKING:
    from moorline.code.index import CodeView

_MAX_COMMITS_SEARCHED = 30
_MAX_LINES = 200
_MAX_LINE_CHARS = 500


def evidence_for(memory: Memory, verdict: Verdict, verifier: Verifier, git: Git) -> list[Evidence]:
    """Explain each of the memory's anchors that is stale or suspect."""
    return [
        _explain(anchor, checked.reason, verifier, git)
        for anchor, checked in zip(memory.anchors, verdict.anchors, strict=False)
        if checked.verdict in (STALE, SUSPECT)
    ]


def code_of(anchor: Anchor, view: "CodeView") -> str | None:
    """Return the text of the anchored code, or None if it is not there."""
    if not anchor.lines:
        return view.text(anchor.path, anchor.name)
    data = view.source.read(anchor.path)
    return None if data is None else b"\n".join(_lines_of(anchor, data)).decode(errors="replace")


def for_display(lines: list[str]) -> str:
    """Join lines of code, cut short and without the secrets that an anchored settings file may hold."""
    shown = [line[:_MAX_LINE_CHARS] for line in lines[:_MAX_LINES]]
    if len(lines) > _MAX_LINES:
        shown.append(f"… {len(lines) - _MAX_LINES} more lines")
    return redact("\n".join(shown))


def _explain(anchor: Anchor, reason: str, verifier: Verifier, git: Git) -> Evidence:
    """Compare the anchored code, and all that it uses, with how they were when last verified."""
    view = verifier.view
    today = code_of(anchor, view)
    past = _view_when_verified(anchor, verifier, git)
    if past is None:
        if today is None:
            return Evidence(anchor.ref, reason, "")
        note = "the code as it was verified is not in git's history, so this is today's"
        return Evidence(anchor.ref, f"{reason}; {note}", for_display(today.splitlines()))

    before = code_of(anchor, past) or ""
    likely_at = ""
    new_name = view.renamed_to(anchor.path, anchor.name, before) if today is None and anchor.name else None
    if new_name:
        likely_at = f"{anchor.path}::{new_name}"
        today = view.text(anchor.path, new_name)
        reason += f"; it is likely {likely_at} now"

    lines = list(_diff(anchor.ref, before, today))
    for path, name in view.uses(anchor.path, anchor.name) if anchor.name else ():
        if past.stamp(path, name) != view.stamp(path, name):
            lines += _diff(f"{path}::{name}", past.text(path, name), view.text(path, name))
    return Evidence(anchor.ref, reason, for_display(lines or (today or "").splitlines()), likely_at)


def _view_when_verified(anchor: Anchor, verifier: Verifier, git: Git) -> "CodeView | None":
    """Find a commit whose code matches the anchor's stamp.

    The anchor's own commit is only a first guess: the code was often uncommitted then, or has been rebased.
    """
    if not anchor.fingerprint:
        return None
    for commit in _likely_commits(anchor, git):
        view = verifier.view_at(commit)
        if view and _matches(anchor, view):
            return view
    return None


def _likely_commits(anchor: Anchor, git: Git) -> Iterator[str]:
    yield from (anchor.commit, "HEAD")
    log = git.ask("--literal-pathspecs", "log", f"-{_MAX_COMMITS_SEARCHED}", "--format=%H", "--", anchor.path)
    yield from (log or "").split()


def _matches(anchor: Anchor, view: "CodeView") -> bool:
    if anchor.lines:
        return (
            lines_fingerprint(_lines_of(anchor, view.source.read(anchor.path) or b"")) == anchor.fingerprint
        )
    stamp = Stamp(anchor.fingerprint, anchor.members, anchor.calls)
    return view.compare(anchor.path, anchor.name, stamp) == SAME


def _lines_of(anchor: Anchor, data: bytes) -> list[bytes]:
    first, last = anchor.lines or (0, 0)
    return stripped_lines(data)[first - 1 : last]


def _diff(ref: str, before: str | None, after: str | None) -> Iterator[str]:
    old, new = (before or "").splitlines(), (after or "").splitlines()
    return unified_diff(old, new, f"{ref} (verified)", f"{ref} (now)", lineterm="")
