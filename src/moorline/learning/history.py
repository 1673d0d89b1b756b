"""Lessons from git's history: reverts, and fixes whose message explains the fault."""

from collections import Counter
from collections.abc import Iterator
from textwrap import fill
from typing import NamedTuple

from moorline.base.git import Git
from moorline.code.index import CodeView
from moorline.learning.candidates import LessonCandidate, excerpt
from moorline.learning.commit_messages import (
    MAX_COMMITS,
    LoggedCommit,
    explanation,
    is_routine,
    reverted_hashes,
    strength,
)
from moorline.learning.surviving_code import SurvivingCode, changed_files, hunks_of
from moorline.memory.model import Anchor

_MAX_QUOTE_CHARS = 700
_COLUMNS = 100
_MIN_STRENGTH = 0.25
# Messages are cheap to read and diffs are not, so the best messages' diffs are read a few at a time.
_COMMITS_PER_READ = 60
_MAX_COMMITS_READ = 600
_MAX_FILES = 4
# A revert that gives no reason is worth knowing only while someone might try the same again.
_RECENT_COMMITS = 100
_MAX_FIXES_COUNTED = 1000


class _Explained(NamedTuple):
    commit: LoggedCommit
    quote: str
    score: float


def lessons_from(git: Git, view: CodeView, commits: list[LoggedCommit]) -> Iterator[LessonCandidate]:
    """Yield a lesson for each revert and explained fix whose code is still there, the best first."""
    ranked = sorted(_explained(commits), key=lambda each: -each.score)[:_MAX_COMMITS_READ]
    code = SurvivingCode(view)
    subjects: set[str] = set()  # A fix that was also made on a release branch is there twice.
    for start in range(0, len(ranked), _COMMITS_PER_READ):
        chunk = ranked[start : start + _COMMITS_PER_READ]
        changed = changed_files(git, [each.commit.hash for each in chunk])
        small = {commit: paths for commit, paths in changed.items() if 0 < len(paths) <= _MAX_FILES}
        hunks = hunks_of(git, list(small), sorted({path for paths in small.values() for path in paths}))
        for each in chunk:
            refs = code.symbols(hunks.get(each.commit.hash, []))
            if refs and each.commit.summary not in subjects:
                subjects.add(each.commit.summary)
                yield _lesson(each, refs)


def _explained(commits: list[LoggedCommit]) -> Iterator[_Explained]:
    reverted = reverted_hashes(commits)
    for age, commit in enumerate(commits):
        is_undoing = commit.is_revert and not is_routine(commit.summary) and "Revert" not in commit.summary
        if not (is_undoing or commit.is_fix) or commit.hash.startswith(reverted):
            continue
        quote = excerpt(explanation(commit), _MAX_QUOTE_CHARS)
        rating = strength(quote)
        if is_undoing and (rating or age < _RECENT_COMMITS):
            rating = min(1, rating + _MIN_STRENGTH)
        if rating >= _MIN_STRENGTH:
            yield _Explained(commit, quote, 0.2 + 0.5 * rating + 0.1 * (1 - age / MAX_COMMITS))


def _lesson(explained: _Explained, refs: list[str]) -> LessonCandidate:
    commit = explained.commit
    short = commit.hash[:10]
    names = ", ".join(dict.fromkeys(f"`{Anchor(ref).name}`" for ref in refs))
    if commit.is_revert:
        title = f"Tried and reverted: {commit.summary}"
        lead = f"A change to {names} was tried, and reverted in {short} ({commit.date})."
    else:
        title = f"Past fix: {commit.summary}"
        lead = f"Keep the fix that {short} ({commit.date}) made in {names}."
    # The message describes the code of its day. In a code block, its words become no anchors of their own.
    paragraphs = [commit.subject, *explained.quote.split("\n\n")]
    wrapped = (
        fill(each, _COLUMNS, break_long_words=False, break_on_hyphens=False) for each in paragraphs if each
    )
    message = "\n\n".join(wrapped).replace("```", "")
    return LessonCandidate(
        key=f"commit:{short}",
        kind="revert" if commit.is_revert else "fix",
        source=f"commit {short}",
        score=explained.score,
        type="gotcha",
        title=title,
        text=f"{lead} At the time, the commit said:\n\n```text\n{message}\n```",
        anchors=refs,
    )


def most_fixed_files(git: Git, view: CodeView, commits: list[LoggedCommit]) -> dict[str, list[str]]:
    """Map today's files to the commits that fixed them, newest first. The most often fixed file comes first."""
    fixes = [commit.hash for commit in commits if commit.is_fix or commit.is_revert][:_MAX_FIXES_COUNTED]
    code = SurvivingCode(view)
    by_file: dict[str, list[str]] = {}
    for commit, paths in changed_files(git, fixes).items():
        for path in filter(None, map(code.path_today, paths if len(paths) <= _MAX_FILES else [])):
            by_file.setdefault(path, []).append(commit)
    counts = Counter({path: len(found) for path, found in by_file.items()})
    return {path: by_file[path] for path, _ in counts.most_common()}
