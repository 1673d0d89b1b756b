"""Checks an assumption against the repository. The usual case reads only the file that the assumption names."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import partial

from moorline.code.language import is_code
from moorline.code.naming import is_test
from moorline.mentions import assumptions as kinds
from moorline.mentions.assumptions import Assumption
from moorline.mentions.commands import (
    RUNNERS,
    Invocation,
    defines_targets,
    invocations_in,
    is_of_another_package,
)
from moorline.mentions.file_kinds import is_settings, is_side_file
from moorline.mentions.repository import Repository, has_word, occurrences
from moorline.mentions.tools import plain_name
from moorline.mentions.uses import NameUse, callers, definitions, definitions_in, lines_using, uses_of
from moorline.mentions.versions import (
    LANGUAGES,
    VERSION_CATALOG,
    declared_versions,
    declaring_files,
    is_version,
    runtime_packages,
)

# A value counts as a name's own if it is this near, which leaves room for a formatter to wrap the line.
_NEARBY_CHARS = 160
_MAX_NAMED = 3


def problem_with(assumption: Assumption, repository: Repository) -> str:
    """Return why an assumption no longer holds, as words that follow its name, or an empty string if it holds."""
    check = _CHECKS.get(assumption.kind)
    return check(assumption, repository) if check else "cannot be checked by this version. Upgrade Moorline"


def holds_text(path: str, text: str, name: str, values: Iterable[str] = ()) -> bool:
    """Return True if a file has a name, or the words of a phrase together, with each of `values` nearby."""
    first, *others = re.findall(r"[\w$][\w$.:/-]*(?<![.:])", name) if " " in name else [name]
    if not has_word(text, first) and "." in first and is_settings(path):
        # A settings file spells `tool.ruff.line-length` as nested keys.
        *tables, first = first.split(".")
        if not all(has_word(text, table) for table in tables):
            return False
    for position in occurrences(text, first):
        nearby = text[max(0, position - _NEARBY_CHARS) : position + len(first) + _NEARBY_CHARS]
        assigned = assigned_value(text, position + len(first)).lower()
        has_values = all(_has_value(assigned, value.lower()) for value in values)
        if has_values and all(has_word(nearby, word) for word in others):
            return True
    return False


def assigned_value(text: str, name_end: int) -> str:
    """Return what follows a name up to the end of its line, or of the list or call that opens there."""
    line, _, rest = text[name_end : name_end + _NEARBY_CHARS].partition("\n")
    line = re.split(r"\s(?:#|//)", line)[0].rstrip()
    return line + re.split(r"[\])}]|\n\n", rest)[0] if line.endswith(("[", "(", "{", "=", ":")) else line


def _has_value(assigned: str, value: str) -> bool:
    is_number = value[:1].isdigit()
    if is_number:  # 3.1 is not in 3.12, and 1000 is in 1_000.
        return value in re.findall(r"\d+(?:\.\d+)*", re.sub(r"(?<=\d)_(?=\d)", "", assigned))
    return has_word(assigned, value)


def _path(assumption: Assumption, repository: Repository) -> str:
    if repository.existing(assumption.at):
        return ""
    # A text that gives only the end of a path is still right after a move.
    is_whole_path = assumption.name.strip("./") == assumption.at.strip("./")
    found = [] if is_whole_path else repository.find(assumption.name)
    is_own = not is_side_file(assumption.at)
    return "" if any(not (is_own and is_side_file(path)) for path in found) else "is gone"


def present_paths(pattern: str, repository: Repository) -> list[str]:
    """Return the paths that an absent path would be. One that starts with `**/` may be in any folder."""
    name = pattern.removeprefix("**/")
    if "*" in name:
        found = [
            path for path in repository.listing.files if fnmatchcase(path, name) or fnmatchcase(path, pattern)
        ]
    elif name == pattern or repository.existing(name):
        return [path for path in [repository.existing(name)] if path]
    else:
        found = repository.ending_in(name)
    return (
        found if name == pattern else [path for path in found if not is_side_file(path) and not is_test(path)]
    )


def _absent_path(assumption: Assumption, repository: Repository) -> str:
    found = present_paths(assumption.at, repository)
    if not found and assumption.name.endswith(".json") and "/" not in assumption.name:
        # `express.json` may as well be a function.
        paths = filter(is_code, present_in(assumption.name, "", repository))
        found = [path for path in paths if f"{assumption.name}(" in repository.text(path)]
    if not found:
        return ""
    return "exists now" if found == [assumption.name] else f"exists now: {_some(found)}"


def present_in(name: str, scope: str, repository: Repository) -> list[str]:
    """Return the files in which the code has a name. A word that is not spelt as code may have any case."""
    dotted = re.sub(r"::|#|->", ".", name)
    in_one_file = scope and not scope.endswith("/")
    paths = (
        [scope] if in_one_file else [path for path in repository.candidates(name) if not is_side_file(path)]
    )
    is_plain = name.isalpha() and name.islower()
    found = []
    for path in (path for path in paths if path.startswith(scope)):
        text = repository.text(path).lower() if is_plain else repository.text(path)
        is_used = next(lines_using(path, text, name, in_strings=True), None) is not None
        if is_used or ("." in dotted and definitions_in(repository, path, dotted)):
            found.append(path)
    if not found and not scope:
        package = repository.package(name, anywhere=False)
        paths = [path for path in repository.ending_in(name) if not is_side_file(path) and not is_test(path)]
        return [package.path] if package else paths
    return found


def _absent(assumption: Assumption, repository: Repository) -> str:
    found = present_in(assumption.name, assumption.at, repository)
    return f"exists now, in {_some(found)}" if found else ""


def _symbol(assumption: Assumption, repository: Repository) -> str:
    if definitions_in(repository, assumption.path, assumption.key):
        return ""
    return f"is no longer defined in {assumption.path}"


def _text(assumption: Assumption, repository: Repository) -> str:
    path, name = assumption.path, assumption.name
    key = assumption.key or name
    if holds_text(path, repository.text(path), key, assumption.values):
        return ""
    if holds_text(path, repository.text(path), key):
        return f"no longer has {_some(assumption.values)} in {path}"
    return f"is no longer in {path}"


def _name(assumption: Assumption, repository: Repository) -> str:
    problem = _text(assumption, repository)
    key = assumption.key or assumption.name
    if not problem or holds_text(assumption.path, repository.text(assumption.path), key):
        return problem
    # It has left that file, and may be in another. A name that only tests still have is gone.
    paths = repository.candidates(key)
    paths += repository.candidates(key, tests=True) if is_test(assumption.path) else []
    holders = [path for path in paths if holds_text(path, repository.text(path), key)]
    if any(holds_text(path, repository.text(path), key, assumption.values) for path in holders):
        return ""
    return f"no longer has {_some(assumption.values)}" if holders else "is gone"


def _command(assumption: Assumption, repository: Repository) -> str:
    written = [each for each in invocations_in(assumption.name) if each.target == assumption.key]
    runners = [runner for runner in RUNNERS if defines_targets(runner, assumption.path)]
    for invocation in written or [Invocation(runner, assumption.key) for runner in runners]:
        recipe = repository.recipe(invocation, [assumption.path])
        if recipe and not is_of_another_package(recipe.path, assumption.path):
            missing = [word for word in assumption.values if not has_word(recipe.text.lower(), word)]
            return f"no longer has {_some(missing)} in {recipe.path}" if missing else ""
    return f"is no longer defined in {assumption.path}"


def _package(assumption: Assumption, repository: Repository) -> str:
    return "" if repository.package(assumption.key, [assumption.path]) else "is no longer a dependency"


def _tool(assumption: Assumption, repository: Repository) -> str:
    key = plain_name(assumption.name)
    # Settings are often left behind when a tool is dropped, so they count only where there was nothing else.
    settings_count = assumption.kind == kinds.CONFIGURED_TOOL

    def is_in(path: str) -> bool:
        named = repository.tools_in(path)
        tools = named.by_plain_name.get(key, [])
        return any(settings_count or not tool.is_only_configured for tool in tools) or (
            key in named.words_in_commands
        )

    if (repository.existing(assumption.path) and is_in(assumption.path)) or any(
        map(is_in, repository.listing.tool_files)
    ):
        return ""
    return f"is gone from {assumption.path}, and no other file installs or runs it"


def files_with_tool(name: str, repository: Repository) -> list[str]:
    """Return the files that install, run or configure a tool."""
    return list(dict.fromkeys(tool.path for tool in repository.tools(plain_name(name))))


def _absent_tool(assumption: Assumption, repository: Repository) -> str:
    found = files_with_tool(assumption.name, repository)
    return f"is used now, in {_some(found)}" if found else ""


def version_files(subject: str, near: Sequence[str], repository: Repository) -> Iterator[str]:
    """Yield the files that may declare the version of a language or a package, nearest and most binding first."""
    if subject not in LANGUAGES:
        yield from (tool.path for tool in repository.tools(plain_name(subject), near))
        yield VERSION_CATALOG
        return
    for search in (repository.files_near, repository.project_files):
        for pattern in declaring_files(subject):
            yield from search(partial(_is_named, pattern), near)


def _is_named(pattern: str, path: str) -> bool:
    return re.fullmatch(pattern, path.rpartition("/")[2]) is not None


def _version(assumption: Assumption, repository: Repository) -> str:
    subject, path = assumption.key, assumption.path
    declared = declared_versions(subject, path, repository.text(path))
    for other in () if declared else version_files(subject, [path], repository):
        path, declared = other, declared_versions(subject, other, repository.text(other))
        if declared:
            break
    if any(is_version(stated, version) for stated in assumption.values for version in declared):
        return ""
    return f"is out of date: {path} has {declared[0]}" if declared else "is no longer declared"


def _runtime_packages(assumption: Assumption, repository: Repository) -> str:
    packages = runtime_packages(assumption.path, repository.text(assumption.path))
    if packages is None:
        return f"can no longer be read from {assumption.path}"
    difference = _difference(assumption.values, packages)
    return f"has changed in {assumption.path}: {difference}" if difference else ""


def current_uses(assumption: Assumption, repository: Repository) -> list[NameUse] | None:
    """Return where the assumption's symbol is used now, or None if it is gone."""
    path, name = assumption.path, assumption.key or assumption.name
    if path and not definitions_in(repository, path, name):
        moved = definitions(repository, name)
        if not moved:
            return None
        path = moved[0].path
    return uses_of(repository, name, path)


def current_users(assumption: Assumption, repository: Repository) -> list[str] | None:
    """Return the files or the symbols that use the assumption's symbol now, or None if that is gone."""
    uses = current_uses(assumption, repository)
    if uses is None:
        return None
    return (
        callers(repository, uses) if assumption.kind == kinds.CALLERS else sorted({use.path for use in uses})
    )


def _users(assumption: Assumption, repository: Repository) -> str:
    users = current_users(assumption, repository)
    if users is None:
        return "is gone"
    difference = _difference(assumption.values, users)
    return f"has other {assumption.kind} now: {difference}" if difference else ""


def _difference(before: Iterable[str], now: Iterable[str]) -> str:
    changes = {"added": sorted(set(now) - set(before)), "removed": sorted(set(before) - set(now))}
    return ", ".join(f"{_some(names)} {change}" for change, names in changes.items() if names)


def _some(names: Iterable[str]) -> str:
    listed = list(names)
    more = f" and {len(listed) - _MAX_NAMED} more" if len(listed) > _MAX_NAMED else ""
    return ", ".join(listed[:_MAX_NAMED]) + more


_CHECKS: dict[str, Callable[[Assumption, Repository], str]] = {
    kinds.PATH: _path,
    kinds.ABSENT: _absent,
    kinds.ABSENT_PATH: _absent_path,
    kinds.SYMBOL: _symbol,
    kinds.TEXT: _text,
    kinds.NAME: _name,
    kinds.COMMAND: _command,
    kinds.PACKAGE: _package,
    kinds.TOOL: _tool,
    kinds.CONFIGURED_TOOL: _tool,
    kinds.ABSENT_TOOL: _absent_tool,
    kinds.VERSION: _version,
    kinds.RUNTIME_PACKAGES: _runtime_packages,
    kinds.USERS: _users,
    kinds.CALLERS: _users,
}
