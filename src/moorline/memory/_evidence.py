"""Shows how a memory's code has changed since it was verified, for whoever must verify it again."""

import re
from collections.abc import Iterator
from difflib import unified_diff
from itertools import groupby, islice
from typing import TYPE_CHECKING, NamedTuple

from moorline.base.git import Git
from moorline.base.redaction import redact
from moorline.code.values import SAME
from moorline.memory._line_ranges import lines_fingerprint, stripped_lines
from moorline.memory.model import Anchor, Memory
from moorline.memory.results import Evidence
from moorline.memory.verdicts import STALE, SUSPECT, AnchorVerdict, Verdict, Verifier

if TYPE_CHECKING:
    from moorline.code.index import CodeView

_MAX_COMMITS_SEARCHED = 30
_MAX_LINES = 200
_MAX_LINE_CHARS = 500
# Only the start of a larger text is compared.
_MAX_COMPARED_CHARS = 2_000_000
_CONTEXT_LINES = 3


class _Hunk(NamedTuple):
    ref: str
    lines: list[str]  # In unified format, starting with the `@@` line.


def evidence_for(memory: Memory, verdict: Verdict, verifier: Verifier, git: Git) -> list[Evidence]:
    """Explain each of the memory's anchors that is stale, and then each that is suspect."""
    return [
        _explain(anchor, checked, verifier, git)
        for wanted in (STALE, SUSPECT)
        for anchor, checked in zip(memory.anchors, verdict.anchors, strict=False)
        if checked.verdict == wanted
    ]


def without_repeated_diffs(evidence: list[Evidence]) -> list[Evidence]:
    """Show a change once, though several anchors or mentions of a memory rest on it."""
    diffs = [each.diff for each in evidence]
    return [each._replace(diff="") if each.diff in diffs[:at] else each for at, each in enumerate(evidence)]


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


def _explain(anchor: Anchor, checked: AnchorVerdict, verifier: Verifier, git: Git) -> Evidence:
    """Compare the anchored code, and all that it uses, with how they were when last verified."""
    view = verifier.view
    reason = checked.reason
    place = Anchor(checked.now_at or anchor.ref)
    today = code_of(place, view)
    named_line = _line_at(anchor.path, checked.line, view)
    past = _view_when_verified(anchor, verifier, git)
    if past is None:
        if today is None:
            return Evidence(anchor.ref, reason, "")
        note = "the code as it was verified is not in git's history, so this is today's"
        return Evidence(
            anchor.ref, f"{reason}; {note}", for_display(_from_line(_first_lines(today), named_line))
        )

    before = code_of(anchor, past) or ""
    likely_at = ""
    new_name = None
    if today is None and anchor.name:
        old_names = {symbol.name for symbol in past.symbols(anchor.path)}
        new_name = view.moves.renamed_to(anchor.path, anchor.name, before, old_names)
    if new_name:
        likely_at = f"{anchor.path}::{new_name}"
        today = view.text(anchor.path, new_name)
        reason += f"; it is likely {likely_at} now"

    hunks = list(_hunks(anchor.ref, before, today))
    for path, name in view.uses(place.path, place.name) if place.name else ():
        if past.stamp(path, name) != view.stamp(path, name):
            hunks += _hunks(f"{path}::{name}", past.text(path, name), view.text(path, name))
    hunks.sort(key=lambda hunk: _rank(hunk, reason, named_line))
    lines = _joined(hunks)
    return Evidence(anchor.ref, reason, for_display(lines or _first_lines(today)), likely_at)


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
    if view.compare(anchor.path, anchor.name, anchor.stamp) != SAME:
        return False
    return not anchor.reads or not view.differing_reads(anchor.path, [(anchor.name, anchor.reads)])


def _lines_of(anchor: Anchor, data: bytes) -> list[bytes]:
    first, last = anchor.lines or (0, 0)
    return stripped_lines(data)[first - 1 : last]


def _first_lines(text: str | None) -> list[str]:
    return (text or "")[:_MAX_COMPARED_CHARS].splitlines()


def _line_at(path: str, number: int, view: "CodeView") -> str:
    """Return a line of today's file, or an empty string for line 0."""
    lines = (view.text(path) or "").split("\n") if number else []
    return lines[number - 1] if 0 < number <= len(lines) else ""


def _from_line(lines: list[str], named_line: str) -> list[str]:
    """Skip to just before the named line, if it would be cut off otherwise."""
    start = lines.index(named_line) - _CONTEXT_LINES if named_line and named_line in lines else 0
    return [f"… {start} lines", *lines[start:]] if start > _MAX_LINES // 2 else lines


def _hunks(ref: str, before: str | None, after: str | None) -> Iterator[_Hunk]:
    diff = unified_diff(_first_lines(before), _first_lines(after), n=_CONTEXT_LINES, lineterm="")
    lines: list[str] = []
    for line in islice(diff, 2, None):  # The first two lines name the files.
        if line.startswith("@@") and lines:
            yield _Hunk(ref, lines)
            lines = []
        lines.append(line)
    if lines:
        yield _Hunk(ref, lines)


def _rank(hunk: _Hunk, reason: str, named_line: str) -> int:
    """Rank first the hunk that changes the named line, then those of a symbol named with it, then those near it."""
    if named_line and f"+{named_line}" in hunk.lines:
        return 0
    own_name = Anchor(hunk.ref).name.rpartition(".")[2]
    if own_name in re.findall(r"\w+", f"{reason} {named_line}"):
        return 1
    return 2 if named_line and f" {named_line}" in hunk.lines else 3


def _joined(hunks: list[_Hunk]) -> list[str]:
    lines = []
    for ref, group in groupby(hunks, key=lambda hunk: hunk.ref):
        lines += [f"--- {ref} (verified)", f"+++ {ref} (now)"]
        lines += [line for hunk in group for line in hunk.lines]
    return lines
