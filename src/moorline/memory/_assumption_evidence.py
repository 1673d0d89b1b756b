"""Shows what has happened to a path, name, command or version that a memory's text mentions."""

import re
from difflib import unified_diff

from moorline.base.git import Git
from moorline.core.workspace import Workspace
from moorline.memory._evidence import for_display
from moorline.memory.results import Evidence
from moorline.memory.verdicts import Verdict, Verifier
from moorline.mentions import assumptions as kinds
from moorline.mentions.assumptions import Assumption
from moorline.mentions.checking import current_uses, files_with_tool
from moorline.mentions.given import nearest_paths, places_of
from moorline.mentions.history import History, Missing
from moorline.mentions.repository import Repository

_MAX_COMMITS_SEARCHED = 30
_MAX_FILES_SHOWN = 10
_MAX_LINES_OF_A_FILE = 5


def assumption_evidence(verdict: Verdict, verifier: Verifier, workspace: Workspace) -> list[Evidence]:
    """Explain each assumption that no longer holds."""
    return [
        Evidence(
            broken.assumption.label,
            broken.reason,
            for_display(_lines(broken.assumption, verifier, workspace)),
        )
        for broken in verdict.broken
    ]


def _lines(assumption: Assumption, verifier: Verifier, workspace: Workspace) -> list[str]:
    repository = verifier.repository
    if assumption.kind == kinds.ABSENT_PATH:
        return [f"+ {path}" for path in places_of(assumption, repository)]
    if assumption.kind == kinds.ABSENT_TOOL:
        paths = files_with_tool(assumption.name, repository)[:_MAX_FILES_SHOWN]
        word = assumption.name.split()[-1]
        return [f"+ {line}" for path in paths for line in _lines_with(word, path, repository) or [path]]
    if assumption.kind == kinds.ABSENT:
        paths = places_of(assumption, repository)[:_MAX_FILES_SHOWN]
        word = re.split(r"\.|::|#", assumption.name)[-1]
        return [f"+ {line}" for path in paths for line in _lines_with(word, path, repository)]
    if assumption.kind in (kinds.USERS, kinds.CALLERS):
        uses = current_uses(assumption, repository) or []
        found = [
            f"  {path}:{line}: {repository.text(path).split(chr(10))[line - 1].strip()}"
            for path, line in uses
        ]
        return [f"It was used by: {', '.join(assumption.values) or 'nothing'}", "It is used now at:", *found]
    if not repository.existing(assumption.path):
        missing = Missing("path", assumption.path)
        removal = History(workspace).removals({missing: None}).get(missing)
        hint = "" if removal and removal.new_name else nearest_paths(assumption.path, repository)
        return [f"- {assumption.path}", f"{removal.describe() if removal else ''}{hint}".strip()]
    return _change_in_file(assumption, verifier, workspace.git)


def _change_in_file(assumption: Assumption, verifier: Verifier, git: Git) -> list[str]:
    """Compare the file with its last version in which the assumption held, showing the hunks that concern it."""
    path, word = assumption.path, (assumption.key or assumption.name).rpartition(".")[2]
    log = git.ask("--literal-pathspecs", "log", f"-{_MAX_COMMITS_SEARCHED}", "--format=%H", "--", path) or ""
    for commit in log.split():
        past = verifier.of_file_at(commit, path)
        if not past.problem_with(assumption):
            old, new = past.repository.text(path).splitlines(), verifier.repository.text(path).splitlines()
            diff = "\n".join(unified_diff(old, new, f"{path} (verified)", f"{path} (now)", lineterm=""))
            header, *hunks = re.split(r"\n(?=@@)", diff)
            words = [each.lower() for each in (word, *assumption.values)]
            relevant = [hunk for hunk in hunks if any(each in hunk.lower() for each in words)]
            return "\n".join([header, *(relevant or hunks)]).splitlines()
    return _lines_with(word, path, verifier.repository)


def _lines_with(word: str, path: str, repository: Repository) -> list[str]:
    numbered = enumerate(repository.text(path).split("\n"), 1)
    found = [f"{path}:{number}: {line.strip()}" for number, line in numbered if word.lower() in line.lower()]
    return found[:_MAX_LINES_OF_A_FILE]
