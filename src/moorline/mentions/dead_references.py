"""Finds what a text mentions and the repository no longer has.

Most missing names are examples, other projects' names, or files that do not exist yet. So one is reported only
if the repository once had it, or if the text plainly gives it as one of the repository's paths.
"""

import posixpath
import re
from collections.abc import Iterator, Mapping
from functools import partial
from typing import NamedTuple
from urllib.parse import unquote

from moorline.mentions import wording
from moorline.mentions.commands import defines_targets, is_of_another_package
from moorline.mentions.file_kinds import is_asset, is_file_name
from moorline.mentions.given import is_missing_from_own_folder, is_placeholder, nearest_paths
from moorline.mentions.history import Citation, History, Missing
from moorline.mentions.recognition import Mention, looks_like_code, mentions_in, name_parts
from moorline.mentions.repository import Repository, has_word
from moorline.mentions.uses import definitions_in

_MIN_NAME_CHARS = 4


class DeadReference(NamedTuple):
    path: str
    line: int
    text: str
    explanation: str  # Whole sentences on what became of it. It may be empty.


class _Suspect(NamedTuple):
    citation: Citation
    text: str
    missing: Missing
    is_plain: bool = False  # True if it is dead even though the history never had it.


def dead_references(
    texts: Mapping[str, str], repository: Repository, history: History
) -> list[DeadReference]:
    """Check Markdown texts, given by the paths of their files."""
    suspects = [
        (suspect, mention)
        for path, text in texts.items()
        for mention in mentions_in(text)
        for suspect in _suspects(mention, Citation(path, mention.line), repository)
        if not _is_known_to_be_gone(mention)
    ]
    removals = history.removals({suspect.missing: suspect.citation for suspect, _ in reversed(suspects)})
    found: dict[tuple[Citation, Missing], DeadReference] = {}
    for (citation, text, missing, is_plain), mention in suspects:
        removal = removals.get(missing)
        # A line that is newer than the removal may tell of it, or mean something else of that name.
        is_ambiguous = (
            missing.place or mention.sentence.is_hedged or (mention.form == "argument" and not is_plain)
        )
        if removal and is_ambiguous and not history.came_after(removal, citation):
            continue
        if missing.place and removal and "/" not in text and removal.new_name.endswith(f"/{text}"):
            continue  # A file that is given by its name alone has only moved.
        if removal or is_plain:
            explanation = removal.describe() if removal else ""
            if missing.kind == "path" and not removal:
                explanation += nearest_paths(missing.text, repository)
            found.setdefault((citation, missing), DeadReference(*citation, text, explanation.strip()))
    return sorted(found.values())


def owner_of(file: str) -> str:
    """Return the folder that a file speaks of: `web` for `web/AGENTS.md` and for `web/.cursor/rules/api.mdc`."""
    return re.sub(r"(?:^|/)\.\w+(?:/.*)?$", "", posixpath.dirname(file))


def linked_path(mention: Mention, file: str) -> str:
    """Return the path from the root that a link or an `@import` in this file leads to."""
    target = unquote(mention.text)
    start = "" if target.startswith("/") else posixpath.dirname(file)
    return posixpath.normpath(posixpath.join(start, target.lstrip("/")))


def _is_known_to_be_gone(mention: Mention) -> bool:
    if mention.form in ("link", "import"):
        return False
    return mention.is_denied or mention.is_forbidden or wording.matches(wording.PAST, mention.sentence.masked)


def _suspects(mention: Mention, citation: Citation, repository: Repository) -> Iterator[_Suspect]:
    yield from _of_commands(mention, citation, repository)
    if mention.path:
        yield from _of_path(mention, citation, repository)
    elif mention.form == "code" and mention.name:
        yield from _of_name(mention, citation, repository)


def _of_commands(mention: Mention, citation: Citation, repository: Repository) -> Iterator[_Suspect]:
    for invocation in mention.invocations:
        recipe = repository.recipe(invocation, [citation.path])
        nearest = repository.files_near(partial(defines_targets, invocation.runner), [citation.path])
        if not recipe:
            yield _Suspect(citation, mention.text, Missing("target", invocation.target))
        elif nearest and not invocation.folder and is_of_another_package(recipe.path, nearest[0]):
            yield _Suspect(citation, mention.text, Missing("target", invocation.target, nearest[0]))


def _of_path(mention: Mention, citation: Citation, repository: Repository) -> Iterator[_Suspect]:
    path = unquote(mention.path)
    folder = posixpath.dirname(citation.path)
    is_outside = path.startswith(("/", "~", ".git/", ".moorline/")) and mention.form != "link"
    is_wordlike = mention.form == "prose" and not ("/" in path and (is_file_name(path) or path.endswith("/")))
    if is_outside or is_wordlike:
        return
    owner = owner_of(citation.path)
    found = repository.find(path.lstrip("/"), [folder, owner])
    if found:
        expected = posixpath.normpath(posixpath.join(owner, path.lstrip("/")))
        if not any(
            found[0].startswith(posixpath.normpath(posixpath.join(start, path)))
            for start in (folder, owner, "")
        ):
            yield _Suspect(citation, mention.text, Missing("path", expected, expected))
        symbol = mention.symbol_in_path
        has_symbol = (
            definitions_in(repository, each, symbol)
            or has_word(repository.text(each), name_parts(symbol)[-1])
            for each in found
        )
        if symbol and not any(has_symbol):
            is_plain = mention.form == "code" and not mention.sentence.is_hedged
            yield _Suspect(citation, mention.text, Missing("name", name_parts(symbol)[-1]), is_plain)
        return
    is_relative = mention.form in ("link", "import") or path.startswith("../")
    whole = linked_path(mention, citation.path) if is_relative else path
    places = {whole, posixpath.join(folder, path)}
    may_be_beside_the_repository = mention.form != "link" and posixpath.normpath(
        f"./{owner}/{path}"
    ).startswith("..")
    if (
        whole.startswith("..")
        or (may_be_beside_the_repository and not is_file_name(path))
        or any(repository.is_absent_by_design(place) for place in places)
    ):
        return
    is_in_root_form = is_relative and not path.startswith(".") and mention.form == "import"
    missing = Missing("path", path if is_in_root_form else whole)
    is_bare_folder = path.endswith("/") and path.count("/") == 1
    if is_relative or not (is_bare_folder or ("/" not in path and repository.holds(path))):
        yield _Suspect(citation, mention.text, missing, _is_plainly_ours(mention, folder, repository))
    else:  # It may be anywhere: a file that the code reads or writes, or a folder with a common name.
        expected = posixpath.join(owner, path).rstrip("/")
        yield _Suspect(citation, mention.text, Missing("path", expected, expected))


def _is_plainly_ours(mention: Mention, folder: str, repository: Repository) -> bool:
    if is_placeholder(mention.path):
        return False
    if mention.form in ("link", "import"):
        # `@types/node` and `@octocat` are no imports.
        return is_file_name(mention.path) or (mention.form == "link" and mention.path.endswith("/"))
    if mention.sentence.is_hedged or mention.is_negated or is_asset(mention.path):
        return False
    # A command's arguments are mostly examples, but the script that it runs is not.
    script = rf"(?:^|\b(?:python3?|node|bash|sh|tsx|ruby|source|run) +)(?:\./)?{re.escape(mention.path)}"
    if mention.form == "argument" and not re.search(script, mention.command):
        return False
    if "/" not in mention.path.rstrip("/"):
        is_pointed_at = wording.matches(wording.POINTS_AT_A_FILE, mention.before)
        return is_pointed_at and is_file_name(mention.path) and not mention.after.strip(" .,)")
    is_whole = is_file_name(mention.path) or mention.path.endswith("/")
    return is_whole and is_missing_from_own_folder(mention, repository, folder)


def _of_name(mention: Mention, citation: Citation, repository: Repository) -> Iterator[_Suspect]:
    for part in name_parts(mention.name.rstrip("?!")):
        if (
            len(part) < _MIN_NAME_CHARS
            or part in wording.NAMING_STYLES
            or part.lower() in wording.COMMON_WORDS
        ):
            continue
        if part not in repository.listing.by_name and not repository.holds(part):
            missing = Missing("name", part) if looks_like_code(part) else Missing("word", part)
            yield _Suspect(citation, mention.text, Missing("target", part) if ":" in part else missing)
            return
