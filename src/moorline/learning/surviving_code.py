"""Finds out whether the code that a commit wrote is still there, and in which symbols."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from moorline.base.git import Git
from moorline.code.index import CodeView
from moorline.code.language import is_code
from moorline.code.naming import is_test
from moorline.exchange.file_history import OfflineGit

_NOT_PRODUCT = re.compile(
    r"(?i)(?:^|/)(?:docs?|examples?|samples?|bench(?:es|marks?)?|vendor|third_party|node_modules|dist|\.\w+)/"
    r"|\.min\.|\.d\.ts$|(?:^|/)\w+Test/"
)
_COMMENT = re.compile(r"#(?!\[|if|define)|//|/\*|\*(?:\s|/|$)|\"\"\"|'''")
_IMPORT = re.compile(r"(?:import|from|use|using|require|#include)\b|\"[\w./-]+\"$")
# A larger change is a feature or a rewrite, which one message does not explain.
_MAX_CHANGED_LINES = 80
_MAX_SYMBOLS = 3
_MIN_SURVIVING_SHARE = 0.85


class Hunk(NamedTuple):
    """One run of changed lines. Each line is normalized, and those that are not code are left out."""

    path: str
    added: list[str]
    removed: list[str]
    before: str  # The unchanged line of code above it.
    after: str


def is_product_code(path: str) -> bool:
    return is_code(path) and not is_test(path) and not _NOT_PRODUCT.search(path)


def changed_files(git: Git, commits: Sequence[str]) -> dict[str, list[str]]:
    """Return the files of product code that each commit changed."""
    changed = {}
    for commit, listing in _shown(git, commits, "--name-only"):
        changed[commit] = [path for path in listing.split("\n") if path and is_product_code(path)]
    return changed


def hunks_of(git: Git, commits: Sequence[str], paths: Sequence[str]) -> dict[str, list[Hunk]]:
    """Return what each commit changed in these files."""
    options = ["-p", "-U3", "--no-ext-diff", "--no-textconv", "--no-color", "--no-prefix"]
    patches = _shown(git, commits, *options, paths=paths)
    return {commit: list(_hunks_in(patch)) for commit, patch in patches}


def _shown(
    git: Git, commits: Sequence[str], *options: str, paths: Sequence[str] = ()
) -> Iterator[tuple[str, str]]:
    if not commits:
        return
    request = "\n".join([*commits, "--", *(f":(literal){path}" for path in paths)]) + "\n"
    log = OfflineGit(git.folder).run(
        *("log", "--no-walk=unsorted", "--no-show-signature", "--no-renames", "--format=%x00%H", *options),
        "--stdin",
        stdin=request.encode(),
        accept=(0, 128),  # In a partial clone it stops at the first file that is not here.
    )
    for record in log.split("\0")[1:]:
        commit, _, rest = record.partition("\n")
        yield commit, rest


def _normalized(line: str) -> str:
    """Return a line without its spacing and style of quotes, or an empty string if it is not a statement."""
    line = line.strip()
    if _COMMENT.match(line) or _IMPORT.match(line) or not re.search(r"\w\w", line):
        return ""
    return re.sub(r"\s+", "", line).replace("'", '"').rstrip(";,")


def _hunks_in(patch: str) -> Iterator[Hunk]:
    for file in re.split(r"(?m)^diff --git .*\n", patch)[1:]:
        header, *blocks = re.split(r"(?m)^@@ .*\n", file)
        named = re.search(r"(?m)^\+\+\+ (.*?)\t?$", header)
        if not named or not is_product_code(named[1]):
            continue
        for block in blocks:
            hunk = Hunk(named[1], [], [], "", "")
            for line in block.split("\n"):
                code = _normalized(line[1:])
                if not code:
                    continue
                if line[0] == "+":
                    hunk.added.append(code)
                elif line[0] == "-":
                    hunk.removed.append(code)
                elif line[0] == " ":
                    if hunk.added != hunk.removed:
                        yield hunk._replace(after=code)
                    hunk = Hunk(named[1], [], [], code, "")
            if hunk.added != hunk.removed:
                yield hunk


class _CodeLine(NamedTuple):
    number: int
    code: str


class SurvivingCode:
    def __init__(self, view: CodeView) -> None:
        self._view = view
        self._lines: dict[str, list[_CodeLine]] = {}
        self._by_name: dict[str, list[str]] = defaultdict(list)
        for path in filter(is_product_code, view.source.files()):
            self._by_name[posixpath.basename(path)].append(path)

    def path_today(self, path: str) -> str:
        """Return the path of a file that may have moved to another folder, or an empty string if it is gone."""
        namesakes = self._by_name.get(posixpath.basename(path), [])
        if path in namesakes:
            return path
        return namesakes[0] if len(namesakes) == 1 else ""

    def symbols(self, hunks: Sequence[Hunk]) -> list[str]:
        """Return the refs of the symbols that hold a change today. There are none if it is large, or was undone."""
        size = sum(max(len(hunk.added), len(hunk.removed)) for hunk in hunks)
        if not 0 < size <= _MAX_CHANGED_LINES:
            return []
        surviving = 0
        weights: Counter[str] = Counter()
        for hunk in hunks:
            path = self.path_today(hunk.path)
            numbers = self._place_of(hunk, path) if path else []
            surviving += max(len(hunk.added), len(hunk.removed)) if numbers else 0
            holders = [self._symbol_at(path, number) for number in numbers]
            # Lines that were only removed belong to a symbol if both their neighbours do.
            weights.update(holders if hunk.added or len(set(holders)) == 1 else [])
        refs = sorted(filter(None, weights), key=lambda ref: -weights[ref])
        return refs if surviving >= size * _MIN_SURVIVING_SHARE and len(refs) <= _MAX_SYMBOLS else []

    def _place_of(self, hunk: Hunk, path: str) -> list[int]:
        """Return the line numbers of a hunk's result, if it is in the file exactly once."""
        if path not in self._lines:
            lines = (self._view.text(path) or "").split("\n")
            numbered = (_CodeLine(number, _normalized(line)) for number, line in enumerate(lines, 1))
            self._lines[path] = [line for line in numbered if line.code]
        in_context = self._runs(path, [line for line in (hunk.before, *hunk.added, hunk.after) if line])
        if len(in_context) == 1:
            start = 1 if hunk.before else 0
            return in_context[0][start : start + len(hunk.added)] or in_context[0]
        # Its neighbours may have changed since. A short line could then be any other that looks the same.
        is_distinct = sum(map(len, hunk.added)) >= 25
        alone = self._runs(path, hunk.added) if is_distinct else []
        return alone[0] if len(alone) == 1 else []

    def _runs(self, path: str, wanted: list[str]) -> list[list[int]]:
        lines = self._lines[path]
        starts = (start for start, line in enumerate(lines) if wanted and line.code == wanted[0])
        runs = (lines[start : start + len(wanted)] for start in starts)
        return [[line.number for line in run] for run in runs if [line.code for line in run] == wanted]

    def _symbol_at(self, path: str, number: int) -> str:
        around = [symbol for symbol in self._view.symbols(path) if symbol.start <= number <= symbol.end]
        innermost = min(around, key=lambda symbol: symbol.end - symbol.start, default=None)
        return f"{path}::{innermost.name}" if innermost else ""
