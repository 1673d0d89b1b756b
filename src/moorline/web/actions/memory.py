"""Deciding on proposals and drafts, and changing memories. A field that is None was not changed."""

import csv
from collections.abc import Callable, Sequence
from typing import Any, TypedDict, Unpack

from moorline.base.errors import Refused
from moorline.base.redaction import describe
from moorline.memory.results import Saved
from moorline.memory.store import Outcome
from moorline.memory.undo import Undo
from moorline.project import Project
from moorline.web.actions.done import Done
from moorline.web.calls import Values
from moorline.web.rendering import url
from moorline.web.undoing import UndoHistory

_UNDO_HISTORY = UndoHistory()


class _EditorFields(TypedDict, total=False):
    """What the editors of `verify` and `edit` share. Only the fields that were changed are sent."""

    text: str
    until: str
    anchors: str
    absent: str
    users: str
    proof: str


def _arguments(typed: _EditorFields) -> dict[str, Any]:
    """Return the fields as the library takes them. All but the text and the date are lists, one entry a line."""
    return {name: value if name in ("text", "until") else _lines(str(value)) for name, value in typed.items()}


def _lines(text: str | None) -> list[str] | None:
    return None if text is None else [line.strip() for line in text.splitlines() if line.strip()]


def _tags(text: str | None) -> list[str] | None:
    """Split at commas, except inside quotes."""
    if text is None:
        return None
    rows = csv.reader(text.splitlines(), skipinitialspace=True)
    return [tag.strip() for row in rows for tag in row if tag.strip()]


def _notes(result: Saved | Outcome) -> list[str]:
    return [*describe(result.redactions), *result.warnings]


def _undo_address(project: Project, undos: Sequence[Undo]) -> str:
    possible = [each for each in undos if each.is_possible]
    return url("undo", token=_UNDO_HISTORY.keep(project.root, possible)) if possible else ""


def _guard(text: str | None) -> dict[str, list[str]] | None:
    """Read lines of the form `check: entry`."""
    if text is None:
        return None
    checks: dict[str, list[str]] = {}
    for line in _lines(text) or ():
        check, colon, entry = line.partition(":")
        if not colon:
            raise Refused(f"{line!r} names no check. Write it as in `commands: pip install`.")
        checks.setdefault(check.strip().lower(), []).append(entry.strip())
    return checks


def guard_preview(
    project: Project, id: str, version: str, guard: str | None = None, text: str = "", anchors: str = ""
) -> Values:
    """Try the guard as it is typed. The editor sends its other fields too."""
    return {"preview": project.previews.guard(id, _guard(guard))}


def approve(
    project: Project,
    id: str,
    version: str,
    text: str | None = None,
    anchors: str | None = None,
    guard: str | None = None,
) -> Done:
    outcome = project.review.approve(id, text, anchors=_lines(anchors), guard=_guard(guard), version=version)
    if outcome.is_withheld:
        return Done("Approved, but still withheld", notes=_notes(outcome))
    return Done("Approved" if outcome.compiled else "Approved, but not compiled", notes=_notes(outcome))


def reject(project: Project, id: str, version: str, reason: str = "") -> Done:
    with project.review.recording_undo(id) as recorded:
        outcome = project.review.reject(id, reason, version=version)
    return Done("Rejected", notes=_notes(outcome), undo=_undo_address(project, [recorded]))


def approve_many(project: Project, items: str = "") -> Done:
    count, notes = _decide_each(
        project, items, lambda id, version: project.review.approve(id, version=version)
    )
    return Done(f"Approved {count}", notes=notes)


def reject_many(project: Project, items: str = "") -> Done:
    undos = []

    def reject_one(id: str, version: str) -> Outcome:
        with project.review.recording_undo(id) as recorded:
            outcome = project.review.reject(id, version=version)
        undos.append(recorded)
        return outcome

    count, notes = _decide_each(project, items, reject_one)
    return Done(f"Rejected {count}", notes=notes, undo=_undo_address(project, undos))


def _decide_each(
    project: Project, items: str, decide: Callable[[str, str], Outcome]
) -> tuple[int, list[str]]:
    """Decide each line of `items`, which is a version and an id. Return how many were decided, and the notes."""
    lines = _lines(items)
    if not lines:
        raise Refused("Nothing is ticked. Tick the items to decide.")
    count, notes = 0, []
    with project.memory.store.compiling_once() as compile_warnings:
        for line in lines:
            version, _, id = line.partition(" ")
            try:
                notes += _notes(decide(id, version))
                count += 1
            except Refused as refusal:
                notes.append(f"Not decided: {refusal}")
    return count, [*notes, *compile_warnings]


def verify(project: Project, id: str, version: str, **typed: Unpack[_EditorFields]) -> Done:
    saved = project.memory.verify(id, version=version, **_arguments(typed))
    return Done("Verified", url("memory", id=saved.id), _notes(saved))


def verify_all(project: Project, path: str) -> Done:
    groups = project.memory.verify_all(path.strip() or None)
    verified = sum(len(group.ids) for group in groups if not group.refused)
    left = [f"{len(group.ids)} not verified: {group.refused}" for group in groups if group.refused]
    return Done(f"Verified {verified}", notes=left)


def edit(
    project: Project,
    id: str,
    version: str,
    title: str | None = None,
    tags: str | None = None,
    **typed: Unpack[_EditorFields],
) -> Done:
    saved = project.memory.edit(id, version=version, title=title, tags=_tags(tags), **_arguments(typed))
    return Done("Saved", url("memory", id=saved.id), _notes(saved))


def forget(project: Project, id: str, version: str) -> Done:
    with project.review.recording_undo(id) as recorded:
        saved = project.memory.forget(id, version=version)
    restored = [f"Restored {id}, which it had superseded." for id in saved.restored]
    return Done("Forgotten", "memories", [*_notes(saved), *restored], _undo_address(project, [recorded]))


def undo(project: Project, token: str) -> Done:
    count = 0
    notes: list[str] = []
    for each in reversed(_UNDO_HISTORY.take(project.root, token)):
        try:
            notes += project.review.undo(each)
            count += 1
        except Refused as refusal:
            notes.append(str(refusal))
    if not count:
        raise Refused(f"Nothing was undone. {' '.join(notes)}")
    return Done("Undone, with warnings" if notes else "Undone", notes=notes)
