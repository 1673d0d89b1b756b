"""Asks git what became of a path, name or target. History explains a memory's verdict, and never decides one."""

import json
import posixpath
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

from moorline.code.language import is_code, language_name
from moorline.code.manifests import is_manifest
from moorline.core.workspace import Workspace
from moorline.mentions.commands import RUNNERS, defines_targets
from moorline.mentions.file_kinds import is_searched, is_side_file
from moorline.storage import tables

# Searching a commit's lines costs far more than searching its file names.
_COMMITS_SEARCHED_FOR_PATHS = 3000
_COMMITS_SEARCHED_FOR_WORDS = 200
_MAX_OLD_COMMITS_READ = 8
_MAX_FILES_FOLLOWED = 30
_DEFINES = r"\b(?:def|class|fn|func|function|const|let|var|type|interface|struct|enum|trait|module)\s+(?:\([^)]*\) )?"
_WORD = r"[\w$]+"
_TARGET_WORD = r"[\w.-]+(?::[\w.-]+)*"
_LOG = ("log", "--first-parent", "-m", "--format=%x01%h %s")
_PATCH = ("-p", "-U0", "--no-renames", "--no-ext-diff", "--no-textconv", "--no-color", "--no-prefix")
_NOT_SEARCHED = tuple(
    f":(exclude)*{ending}" for ending in (".md", ".rst", "lock.json", "lock.yaml", ".lock", ".min.js")
)


class Missing(NamedTuple):
    """Something that the repository does not have now."""

    # A name may have been on any line of code. An ordinary word must have been defined, or been a package.
    kind: Literal["path", "name", "word", "target"]
    text: str  # A path may lack its leading folders.
    place: str = ""  # If it is set, only a removal of this very path, or from this very file, counts.


class Removal(NamedTuple):
    commit: str  # Abbreviated. It is empty if the removal is not committed yet.
    subject: str = ""
    path: str = ""  # The file that was removed, or that held the name.
    new_name: str = ""

    def describe(self) -> str:
        when = f"Commit {self.commit} ({self.subject[:80]})" if self.commit else "An uncommitted change"
        return f"{when} removed it." + (f" It is likely `{self.new_name}` now." if self.new_name else "")


class Citation(NamedTuple):
    """The line of a tracked file that mentions something."""

    path: str
    line: int


class History:
    """Use one per operation. Answers are cached, so that a later call searches only the commits made since."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._git = workspace.git
        self._blamed: dict[str, list[str]] = {}

    def removals(self, cited: dict[Missing, Citation | None]) -> dict[Missing, Removal]:
        """Return the latest removal of each thing that this clone's history once had."""
        head = self._workspace.refs.head() if cited and self._workspace.is_git else ""
        if not head:
            return {}
        found = self._committed(cited, head)
        changed = self._git.ask("diff", "--name-only", "--no-renames", "--diff-filter=DM", "HEAD", "--")
        if changed:
            found |= self._search(list(cited), ("diff",), ["HEAD"])
        return {missing: found[missing] for missing in cited if missing in found}

    def _committed(self, cited: dict[Missing, Citation | None], head: str) -> dict[Missing, Removal]:
        database = self._workspace.database(tables.REMOVALS)
        found: dict[Missing, Removal] = {}
        by_last_commit: dict[str, list[Missing]] = {}
        for missing in cited:
            sql = "SELECT searched_to, removal FROM removals WHERE kind = ? AND text = ? AND place = ?"
            searched_to, stored = database.execute(sql, missing).fetchone() or ("", None)
            by_last_commit.setdefault(searched_to, []).append(missing)
            if stored:
                found[missing] = Removal(*json.loads(stored))
        by_last_commit.pop(head, None)
        for searched_to, group in by_last_commit.items():
            if searched_to and self._git.ask("merge-base", "--is-ancestor", searched_to, head) is not None:
                found |= self._search(group, _LOG, [f"{searched_to}..{head}"])
            else:  # It is new, or was last searched for on another branch.
                found = {missing: removal for missing, removal in found.items() if missing not in group}
                found |= self._first_search({missing: cited[missing] for missing in group})
            rows = [(*each, head, json.dumps(found[each]) if each in found else None) for each in group]
            database.try_write("INSERT OR REPLACE INTO removals VALUES (?, ?, ?, ?, ?)", rows)
        return found

    def _first_search(self, cited: dict[Missing, Citation | None]) -> dict[Missing, Removal]:
        paths = [missing for missing in cited if missing.kind == "path"]
        words = [missing for missing in cited if missing.kind != "path"]
        found = self._search(paths, _LOG, self._last(_COMMITS_SEARCHED_FOR_PATHS)) if paths else {}
        if not words or self._is_partial:
            return found
        found |= self._search(words, _LOG, self._last(_COMMITS_SEARCHED_FOR_WORDS))
        # For anything older, the commit that wrote the mention shows which few files to follow.
        by_commit: dict[str, list[Missing]] = {}
        for missing in words:
            commit = "" if missing in found else self._written_in(cited[missing])
            if commit:
                by_commit.setdefault(commit, []).append(missing)
        largest_first = sorted(by_commit, key=lambda commit: -len(by_commit[commit]))
        for commit in largest_first[:_MAX_OLD_COMMITS_READ]:
            found |= self._removed_since(commit, by_commit[commit])
        return found

    def came_after(self, removal: Removal, citation: Citation) -> bool:
        """Return True if the removal came after a line was written, so that the line spoke of what was there."""
        written = self._written_in(citation)
        if not removal.commit or not written:
            return not removal.commit
        return self._git.ask("merge-base", "--is-ancestor", written, f"{removal.commit}^") is not None

    def _written_in(self, citation: Citation | None) -> str:
        """Return the commit that last changed a line, or an empty string if none has it."""
        if citation is None or self._is_partial:
            return ""
        if citation.path not in self._blamed:
            blame = self._git.ask("blame", "--root", "-l", "-s", "--", citation.path) or ""
            self._blamed[citation.path] = [line.partition(" ")[0].lstrip("^") for line in blame.split("\n")]
        commit = "".join(self._blamed[citation.path][citation.line - 1 : citation.line])
        return commit if commit.strip("0") else ""

    def _removed_since(self, commit: str, wanted: list[Missing]) -> dict[Missing, Removal]:
        patterns = [f"-e{missing.text}" for missing in wanted]
        listed = self._git.ask("grep", "-lIwFz", *patterns, commit, "--", *_NOT_SEARCHED) or ""
        files = [f":(literal){entry.partition(':')[2]}" for entry in listed.split("\0") if entry]
        return self._search(wanted, _LOG, [f"{commit}..HEAD"], files[:_MAX_FILES_FOLLOWED]) if files else {}

    def _last(self, count: int) -> list[str]:
        oldest = self._git.ask("rev-parse", "--verify", "--quiet", f"HEAD~{count}")
        return [f"{oldest}..HEAD" if oldest else "HEAD"]

    @cached_property
    def _is_partial(self) -> bool:
        """Return True if git would download old files in order to compare them."""
        return bool(self._git.ask("config", "--get-regexp", r"^remote\..*\.promisor$"))

    def _search(
        self,
        wanted: Sequence[Missing],
        command: Sequence[str],
        revisions: list[str],
        files: Sequence[str] = _NOT_SEARCHED,
    ) -> dict[Missing, Removal]:
        """Search the changes that a `log` or a `diff` shows, newest first."""
        found = self._deleted_paths([each for each in wanted if each.kind == "path"], command, revisions)
        words = [each for each in wanted if each.kind != "path"]
        if words and not (command == _LOG and self._is_partial):
            pattern = "|".join(sorted({re.sub(r"[^\w:-]", ".", each.text) for each in words}))
            patches = self._git.ask(*command, *_PATCH, f"-G{pattern}", *revisions, "--", *files) or ""
            for change, patch in _changes(patches):
                for missing in (each for each in words if each not in found and each.text in patch):
                    removal = _removal_in(patch, missing, change)
                    if removal:
                        found[missing] = removal
        return found

    def _deleted_paths(
        self, wanted: Collection[Missing], command: Sequence[str], revisions: list[str]
    ) -> dict[Missing, Removal]:
        if not wanted:
            return {}
        listing = (
            self._git.ask(*command, "--name-only", "--no-renames", "--diff-filter=D", *revisions, "--") or ""
        )
        found = {}
        for change, deleted in _changes(listing):
            for missing in (each for each in wanted if each not in found and each.text.strip("/") in deleted):
                ending = re.escape(missing.text.strip("/"))
                paths = re.findall(rf"(?m)^((?:.*/)?{ending})(?=/|$)", deleted)
                own = [path for path in paths if path == missing.text.strip("/") or not is_side_file(path)]
                own = [path for path in own if missing.place in ("", path)]
                if own:
                    path = min(own, key=len)
                    found[missing] = change._replace(path=path, new_name=self._new_path(path, change.commit))
        return found

    def _new_path(self, path: str, commit: str) -> str:
        """Return where a file went, or where most of a folder's files did."""
        compared = (f"{commit}^", commit) if commit else ("HEAD",)
        likeness = "-M100%" if self._is_partial else "-M"
        fields = (
            self._git.ask("diff", "-z", "--name-status", likeness, "--diff-filter=R", *compared) or ""
        ).split("\0")
        homes = Counter[str]()
        for old, new in zip(fields[1::3], fields[2::3], strict=False):
            if old == path:
                return new
            if old.startswith(f"{path}/"):
                rest = old.removeprefix(path)
                homes[f"{new.removesuffix(rest) if new.endswith(rest) else posixpath.dirname(new)}/"] += 1
        return next((home for home, _ in homes.most_common(1) if home != "/"), "")


def _changes(output: str) -> Iterator[tuple[Removal, str]]:
    """Split git's output by commit. That of `diff` has none, and is one uncommitted change."""
    uncommitted, *commits = re.split(r"(?m)^\x01", output)
    yield Removal(""), uncommitted
    for text in commits:
        heading, _, body = text.partition("\n")
        commit, _, subject = heading.partition(" ")
        yield Removal(commit, subject), body


def _removal_in(patch: str, missing: Missing, change: Removal) -> Removal | None:
    for section in re.split(r"(?m)^diff --git ", patch):
        header = re.search(r"(?m)^--- (.*?)\t?$", section)
        if not header or missing.text not in section:
            continue
        path, body = header[1], section[header.end() :]
        pattern = _removed_line(missing, path)
        removed = re.search(pattern, body) if pattern else None
        if removed:
            new_name = _replacement(removed[0][1:], missing, re.findall(r"(?m)^\+(.*)", body))
            return change._replace(path=path, new_name=new_name)
    return None


def _removed_line(missing: Missing, path: str) -> str:
    """Return a pattern for a removed line of this file that shows that the repository had the thing."""
    word = re.escape(missing.text)
    if not is_searched(path) or is_side_file(path) or missing.place not in ("", path):
        return ""
    if missing.kind == "target":
        is_definer = any(defines_targets(runner, path) for runner in RUNNERS)
        before = r"(?:\s*[\"']|@?|  |\[[\w.]*[:.]|def |\s*task[ (]+[:'\"]?)"
        return (
            rf"(?m)^-{before}{word}(?:[\"']?\s*(?::(?!\w)|=)|[\](]| do\b| [^:\n]*:).*" if is_definer else ""
        )
    if missing.text.startswith("--") and (not is_code(path) or language_name(path) == "shell"):
        return ""  # A script or a settings file passes options to other programs.
    if missing.kind == "name":
        return rf"(?m)^-(?!\s*(?:#|//|\*|/\*)).*(?<![\w$]){word}(?!\w).*"
    if is_manifest(path):
        return rf"(?m)^-\s*[\"']?{word}(?:[\"']?\s*[:=]|[<>=~!\[\"']|$).*"
    return rf"(?m)^-(?:export |pub |async |\s+(?=def |class |fn |pub |async ))*{_DEFINES}{word}\b.*"


def _replacement(removed: str, missing: Missing, added_lines: list[str]) -> str:
    """Return the word that stands in the missing one's place, in an added line that is otherwise the same."""
    word = _TARGET_WORD if missing.kind == "target" else _WORD
    old = re.findall(word, removed)
    for line in added_lines:
        new = re.findall(word, line)
        differing = {pair for pair in zip(old, new, strict=False) if pair[0] != pair[1]}
        if len(old) == len(new) > 1 and len(differing) == 1:
            before, after = differing.pop()
            if before == missing.text:
                return str(after)
    return ""
