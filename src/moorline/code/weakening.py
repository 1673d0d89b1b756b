"""Finds tests that a change deleted, skipped or weakened.

No program can tell a corrected expectation from one bent to fit a bug. So tests may be added, extended,
renamed, moved and reformatted, but all that they asserted before must still be asserted.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from moorline.base.findings import Finding
from moorline.code.language import is_code, language_name
from moorline.code.manifests import is_requirements_file
from moorline.code.sources import Source
from moorline.code.testcases import (
    OUTSIDE_TESTS,
    PARSED,
    Assertion,
    Case,
    cases_in,
    is_named_as_test,
    is_test_path,
)

RULE = "tests"
_ASSERTING_LINE = re.compile(
    r"(?i)assert|expect|should|verify|require|check|refute|must|\btest|\bit\b|\[fact|\bexit\b"
)
_SKIPPING_LINE = re.compile(
    r"(?i)^\W*(?:skip\b|pending\b|x(?:it|describe|context)\b|ignore\b|disabled\b|exit 0)"
    r"|\bskip ?[=:]|markTest(?:Skipped|Incomplete)|XCTSkip|GTEST_SKIP|DISABLED_"
)

_Key = tuple[str, str]  # A path, and a test's name.


def weakened_tests(before: Source, after: Source, paths: Sequence[str]) -> list[Finding]:
    old: dict[_Key, Case] = {}
    new: dict[_Key, Case] = {}
    others = []
    for path in paths:
        if language_name(path) in PARSED and (is_test_path(path) or path.endswith(".rs")):
            for source, cases in ((before, old), (after, new)):
                data = source.read(path)
                if data is not None:
                    cases |= {(path, name): case for name, case in cases_in(path, data).items()}
        elif is_test_path(path):
            others.append(path)
    findings = [*_compare_cases(old, new), *_compare_lines(before, after, others)]
    return sorted(findings, key=lambda finding: (finding.path, finding.line))


def _compare_cases(old: dict[_Key, Case], new: dict[_Key, Case]) -> Iterator[Finding]:
    added = {key: case for key, case in new.items() if key not in old}
    for key, case in added.items():
        # These stop tests other than their own.
        for skip in case.skips:
            if re.search(r"\.only|^f(?:it|describe)|[eE]xit|^quit|^TestMain", skip) and not _had_skip(
                old, key[0], skip
            ):
                yield Finding(RULE, key[0], case.line, f"`{skip}` keeps other tests from running")
    for key, case in old.items():
        path, name = key
        what = f"`{name}`" if name else "the code outside its tests"
        successor = key if key in new else _successor(key, case, added)
        if successor is None:
            if name != OUTSIDE_TESTS or case.assertions:
                yield Finding(RULE, path, case.line, f"{what} was deleted, or is no longer collected")
            continue
        if name != OUTSIDE_TESTS:
            added.pop(successor, None)
        for line, loss in _losses(case, new[successor]):
            yield Finding(RULE, successor[0], line, f"{what} {loss}")


def _had_skip(old: dict[_Key, Case], path: str, skip: str) -> bool:
    return any(skip in case.skips for key, case in old.items() if key[0] == path)


def _successor(key: _Key, case: Case, added: dict[_Key, Case]) -> _Key | None:
    """Find the test that this one became: renamed, or moved to a file that its runner still collects."""
    path, name = key
    reachable = [other for other in added if _still_found(path, other[0]) and bool(other[1]) == bool(name)]
    namesakes = [other for other in reachable if other[1].rpartition(".")[2] == name.rpartition(".")[2]]
    candidates = [*namesakes, *(reachable if case.assertions else ())]
    intact = (other for other in candidates if not any(_losses(case, added[other])))
    return next(intact, namesakes[0] if namesakes and name else None)


def _still_found(old: str, new: str) -> bool:
    same_tree = old.rpartition("/")[0].partition("/")[0] == new.rpartition("/")[0].partition("/")[0]
    return same_tree and (is_named_as_test(new) or not is_named_as_test(old))


def _losses(old: Case, new: Case) -> Iterator[tuple[int, str]]:
    """Yield a line number and a description for each way in which `new` checks less than `old`."""
    known_skips = {_normalized(skip) for skip in old.skips}
    new_skips = [skip for skip in new.skips if _normalized(skip) not in known_skips]
    if new_skips or len(new.skips) > len(old.skips):
        yield new.line, f"may be skipped by `{new_skips[0] if new_skips else new.skips[-1]}`"
    changed, unmatched = _without_unchanged(old.assertions, new.assertions)
    for was in changed:
        same = [now for now in unmatched if now.hash == was.hash or now.meaning == was.meaning]
        reached = [now for now in same if set(now.guards) <= set(was.guards) and now.exits <= was.exits]
        intact = [now for now in reached if now.inputs >= was.inputs]
        if intact:
            # Use up the weakest match, and leave the stronger ones for the remaining assertions.
            unmatched.remove(min(intact, key=lambda now: (-len(now.guards), -now.exits, len(now.inputs))))
        elif reached:
            yield reached[0].line, f"no longer tests `{min(was.inputs - reached[0].inputs)}` in `{was.text}`"
        elif same:
            yield same[0].line, f"may no longer reach, or fail at, `{was.text}`"
        else:
            yield new.line, f"no longer asserts `{was.text}`"
    lost = (old.data - new.data).total()
    if lost:
        yield new.line, f"lost or changed {lost} of the values in its tables of cases"


def _without_unchanged(old: list[Assertion], new: list[Assertion]) -> tuple[list[Assertion], list[Assertion]]:
    """Pair off the assertions that differ only in their place, and return the other old and new ones.

    Go's assertions all have one hash, so a looser match could take the partner of another assertion.
    """
    changed, unmatched = [], list(new)
    for was in old:
        twin = next((now for now in unmatched if now._replace(line=was.line) == was), None)
        if twin:
            unmatched.remove(twin)
        else:
            changed.append(was)
    return changed, unmatched


def _normalized(text: str) -> str:
    """Reduce a skip marker to a form that a code formatter does not change."""
    return re.sub(r"\W", "", text)[:50]


def _compare_lines(before: Source, after: Source, paths: Sequence[str]) -> Iterator[Finding]:
    """Compare line by line: expected output, test data, and tests in languages that are not parsed."""
    old = {path: _lines(before, path) for path in paths}
    new = {path: _lines(after, path) for path in paths}
    arrived = sum((new[path] - old[path] for path in paths), Counter[str]())
    for path in paths:
        if is_requirements_file(path) or path.lower().endswith((".lock", "-lock.json")):
            continue
        lost = list(old[path] - new[path] - arrived)
        if is_code(path):
            lost = [line for line in lost if _ASSERTING_LINE.search(line)]
            for line in new[path] - old[path] if old[path] else ():
                if _SKIPPING_LINE.search(line):
                    yield Finding(RULE, path, 1, f"a test is skipped by `{line[:100]}`")
        if lost:
            yield Finding(
                RULE, path, 1, f"{len(lost)} of its lines were changed or removed, such as `{lost[0][:100]}`"
            )


def _lines(source: Source, path: str) -> Counter[str]:
    text = (source.read(path) or b"").decode("utf-8-sig", errors="replace")
    return Counter(filter(None, (" ".join(line.split()).rstrip(",") for line in text.splitlines())))
