"""Writes the Markdown summary of a check for a pull request.

Its readers may not have Moorline, so each remedy can be followed with git and an editor alone.
"""

import re
from collections.abc import Iterator, Sequence
from difflib import unified_diff

from moorline.base.errors import Refused
from moorline.base.findings import Finding
from moorline.core.changes import Change
from moorline.memory.memories import Memories
from moorline.memory.model import DRAFT, PROJECT, short_id
from moorline.memory.paths import id_at, is_memory_path, project_path

# GitHub drops a summary of more than 1 MiB altogether.
_MAX_BYTES = 900_000
_MAX_STALE_SHOWN, _MAX_LISTED, _MAX_TEXT_CHARS = 30, 100, 2000


def markdown_summary(
    ok: bool, stale_ids: Sequence[str], findings: Sequence[Finding], change: Change, memory: Memories
) -> str:
    """Summarise the stale project memories, the findings, and the drafts that the change adds."""
    blocks = [
        f"## Moorline: {'passed' if ok else 'failed'}",
        *_findings("Broken guards and other errors", [each for each in findings if each.severity == "error"]),
        *_stale_memories(stale_ids, memory),
        *_drafts(change, memory),
        *_findings("Warnings", [each for each in findings if each.severity != "error"]),
    ]
    if len(blocks) == 1:
        blocks.append("This change makes no memory stale, adds no draft and breaks no guard.")
    size = 0
    for count, block in enumerate(blocks):
        size += len(block.encode()) + 2
        if size > _MAX_BYTES:
            blocks[count:] = ["The rest is too long to show here. See the log of this check."]
            break
    return "\n\n".join(blocks) + "\n\n"


def _findings(heading: str, findings: Sequence[Finding]) -> Iterator[str]:
    if not findings:
        return
    yield f"### {heading}"
    lines = []
    for finding in findings:
        place = f"{finding.path}:{finding.line}" if finding.line else finding.path
        lines.append(f"- {_code(place or finding.rule)}: {_plain(f'{finding.message} {finding.cure}')}")
    yield _limited(lines)


def _stale_memories(ids: Sequence[str], memory: Memories) -> Iterator[str]:
    # A check without a base also covers private memories, which must not reach a pull request.
    stale = [each for each in memory.raw.list(ids=ids, tier=PROJECT) if not each.problem] if ids else []
    if not stale:
        return
    yield "### Stale memories"
    yield (
        "A memory is a note that coding agents are given. The code that these describe has changed, "
        "so agents no longer get them. Please decide for each whether it is still true."
    )
    for each in stale[:_MAX_STALE_SHOWN]:
        shown = memory.get(each.id)
        yield f"#### {_plain(shown.title)}"
        yield f"> {_plain(shown.text[:_MAX_TEXT_CHARS])}"
        yield f"Why it is stale: {_plain(shown.reason)}."
        yield from (_fenced(evidence.diff, "diff") for evidence in shown.evidence if evidence.diff)
        yield _remedy(each.id, memory.raw.document(each), memory)
    if len(stale) > _MAX_STALE_SHOWN:
        yield f"{len(stale) - _MAX_STALE_SHOWN} more are stale. The log of this check names them."


def _remedy(id: str, document: str, memory: Memories) -> str:
    path = project_path(id)
    lines = [
        f"- **No longer true, or not worth keeping:** delete {_code(path)}.",
        f"- **Worth keeping, with Moorline:** run `moorline verify {short_id(id)}`. Add `--text` to correct it.",
    ]
    try:
        confirmed = memory.preview_verify(id)
    except Refused:  # Its code is gone, so someone has to choose a new anchor.
        return "\n".join(lines)
    patch = unified_diff(document.splitlines(), confirmed.splitlines(), f"a/{path}", f"b/{path}", lineterm="")
    lines.append(
        "- **Worth keeping, without Moorline:** apply the patch below with `git apply`, which records "
        "that the memory was checked against this code. Then correct its text, if that is needed."
    )
    shown_patch = _fenced("\n".join(patch), "diff")
    return "\n".join(lines) + f"\n\n<details><summary>The patch</summary>\n\n{shown_patch}\n\n</details>"


def _drafts(change: Change, memory: Memories) -> Iterator[str]:
    ids = [id_at(path) for path in change.paths if is_memory_path(path)]
    drafts = memory.raw.list(ids=ids, tier=PROJECT, status=DRAFT) if ids else []
    if not drafts:
        return
    yield "### Drafts"
    yield "Agents wrote these memories. Merging accepts them, so correct or delete the file of any that is wrong."
    yield _limited(
        [f"- {_code(project_path(draft.id))}: {_plain(draft.text[:_MAX_TEXT_CHARS])}" for draft in drafts]
    )


def _limited(lines: list[str]) -> str:
    more = [f"- And {len(lines) - _MAX_LISTED} more."] if len(lines) > _MAX_LISTED else []
    return "\n".join([*lines[:_MAX_LISTED], *more])


def _plain(text: str) -> str:
    """Put text on one line, escaped so that it cannot add a link, an image, HTML or a heading."""
    return re.sub(r"([\\`*_\[\]<>#&|~!@$])", r"\\\1", " ".join(text.split()))


def _code(text: str) -> str:
    ticks = _more_backticks_than(text, at_least=1)
    return f"{ticks} {' '.join(text.split())} {ticks}"


def _fenced(text: str, language: str) -> str:
    fence = _more_backticks_than(text, at_least=3)
    return f"{fence}{language}\n{text}\n{fence}"


def _more_backticks_than(text: str, at_least: int) -> str:
    return "`" * max([at_least, *(len(run) + 1 for run in re.findall("`+", text))])
