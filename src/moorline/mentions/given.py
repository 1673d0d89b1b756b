"""Turns the `absent` and `users` that a writer gave into assumptions, and refuses paths that a text made up."""

import posixpath
import re
from difflib import get_close_matches

from moorline.base.errors import NotFound, Refused, suggest
from moorline.mentions.assumptions import ABSENT, ABSENT_PATH, USERS, Assumption
from moorline.mentions.checking import current_users, present_in, present_paths
from moorline.mentions.file_kinds import is_file_name
from moorline.mentions.recognition import Mention, mentions_in, name_parts
from moorline.mentions.repository import Repository
from moorline.mentions.uses import definitions, definitions_in

MAX_USERS = 50
_MAX_NAME_CHARS = 300
_PLACEHOLDER = (
    r"(?i:(?<![a-z])(?:foo|bar|baz|xxx+|xyz|your|my|some|example|name|path/to)(?![a-z]))"
    r"|\b[Mm]y[A-Z]|[a-z]Name(?:Here)?\b|[$\[(]"
)


def absence_of(name: str, repository: Repository) -> Assumption:
    """Return the assumption that a path, a pattern, a name or `path::name` does not exist, though it may."""
    path, _, symbol = name.partition("::")
    if symbol and ("/" in path or is_file_name(path)):
        return Assumption(ABSENT, symbol, path)
    is_package = name.startswith("@")
    if is_package or not ("/" in name or "*" in name or is_file_name(name)):
        return Assumption(ABSENT, name.removesuffix("()"))
    path = name.removeprefix("./").lstrip("/")
    # A bare file name means any folder, unless some package already has such a file.
    anywhere = f"**/{path}"
    is_bare = "/" not in name.rstrip("/") and not present_paths(anywhere, repository)
    return Assumption(ABSENT_PATH, name, anywhere if is_bare or name.startswith("*.") else path)


def places_of(absence: Assumption, repository: Repository) -> list[str]:
    """Return the paths that contradict an assumption of absence."""
    if absence.kind == ABSENT_PATH:
        return present_paths(absence.at, repository)
    return present_in(absence.name, absence.at, repository)


def given_absence(typed: str, repository: Repository) -> Assumption:
    name = _one_line(typed, "absent", "a name or a path").replace("\\", "/")
    if ".." in name.split("/"):
        raise Refused(f"{typed} is not inside the repository. Give a path from its root.")
    absence = absence_of(name, repository)
    found = places_of(absence, repository)
    if found:
        place = "" if found[0] == name else f", in {found[0]}"
        raise Refused(f"{name} is not absent: it exists{place}. Name something that does not.")
    if absence.kind == ABSENT_PATH and repository.would_ignore(absence.at.removeprefix("**/")):
        raise Refused(f"git ignores {name}, so no clone can tell whether it exists. Name something else.")
    return absence._replace(given=True)


def given_users(typed: str, repository: Repository) -> Assumption:
    name = _one_line(typed, "users", "a symbol: Name or path::Name").removesuffix("()")
    path, _, symbol = name.partition("::")
    if symbol and repository.existing(path):
        found = definitions_in(repository, repository.existing(path), ".".join(name_parts(symbol)))
    else:
        found = definitions(repository, ".".join(name_parts(name)))
    refs = list(dict.fromkeys(f"{symbol.path}::{symbol.name}" for symbol in found))
    if len(refs) > 1:
        raise Refused(f"{name} names more than one symbol. Choose: {', '.join(refs[:5])}.")
    assumption = Assumption(USERS, name, refs[0] if refs else "", given=True)
    users = current_users(assumption, repository) or []
    if not refs and not users:
        known = {symbol.name.rpartition(".")[2] for symbol in repository.view.all_symbols()}
        raise NotFound(f"No symbol {name}.{suggest(name, known) or ' Name one that exists.'}")
    if len(users) > MAX_USERS:
        raise Refused(
            f"{len(users)} files use {name}, and a memory follows at most {MAX_USERS}. Anchor it instead."
        )
    return assumption._replace(values=tuple(users))


def _one_line(typed: str, option: str, expected: str) -> str:
    name = typed.strip().strip("`")
    if not re.search(r"\w", name) or len(name) > _MAX_NAME_CHARS or not name.isprintable():
        raise Refused(f"`{option}` takes one line, with {expected}.")
    return name


def refuse_missing_files(text: str, repository: Repository) -> None:
    """Refuse a text that cites, in backticks and as a fact, a file that one of the repository's folders lacks."""
    for mention in mentions_in(text):
        is_cited = mention.form == "code" and is_file_name(mention.path) and not mention.may_be_missing
        if is_cited and is_missing_from_own_folder(mention, repository):
            raise NotFound(
                f"No file {mention.path}.{nearest_paths(mention.path, repository, likeness=0)} "
                "Correct the path, or say in that sentence that the file is planned, an example or absent."
            )


def is_placeholder(path: str) -> bool:
    return re.search(_PLACEHOLDER, path) is not None


def is_missing_from_own_folder(mention: Mention, repository: Repository, folder: str = "") -> bool:
    """Return True if a path starts in one of the repository's folders, and nothing that it could mean exists."""
    path = mention.path
    top, slash, _ = path.rstrip("/").partition("/")
    if not slash or is_placeholder(path) or mention.is_negated or top == ".moorline":
        return False
    for start in dict.fromkeys((folder, "")):
        whole = posixpath.normpath(posixpath.join(start, path))
        if repository.existing(posixpath.join(start, top)):
            return not (repository.is_absent_by_design(whole) or repository.find(path, [folder]))
    return False


def nearest_paths(path: str, repository: Repository, likeness: float = 0.6) -> str:
    """Return a sentence that names the paths most like a missing one, with a leading space.

    Files of its own folder must have at least this `likeness`, from 0 to 1.
    """
    folder, name = posixpath.split(path.rstrip("/"))
    same_name = repository.listing.by_name.get(name, [])
    if same_name:
        return suggest(path, same_name) or f" Did you mean {same_name[0]}?"
    beside = [other for other in repository.listing.files if posixpath.dirname(other) == folder]
    alike = get_close_matches(
        name,
        list(map(posixpath.basename, beside or repository.listing.by_name)),
        n=3,
        cutoff=likeness if beside else 0.85,
    )
    paths = [
        posixpath.join(folder, other) if beside else repository.listing.by_name[other][0] for other in alike
    ]
    return f" Did you mean {' or '.join(paths)}?" if paths else ""
