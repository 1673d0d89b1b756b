"""The packages that a manifest declares."""

import json
import re
import tomllib
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any

_TABLES = r"(?i)(?:.*[-_]|dev|peer|optional)?(?:dependencies|packages)|dependency-groups|requires?(?:-dev)?"
_QUOTED = r"""["']([^"'\n]+)["']"""


def is_named(package: str, pattern: str) -> bool:
    """Return True if `pattern` names the package.

    `a_b` is `A-b`, a Go module covers its packages, and a Maven artifact may be given without its group.
    """
    name, wanted = (re.sub(r"[-_.]+", "-", text.lower()) for text in (package, pattern))
    is_below = "/" in wanted and name.startswith(f"{wanted}/")
    return is_below or any(fnmatchcase(form, wanted) for form in (name, name.rpartition(":")[2]))


def declared_in(path: str, text: str) -> set[str]:
    """Return the packages that a file declares. In a manifest that cannot be parsed, every word counts."""
    reader = _reader(path)
    try:
        return {package_name(entry) for entry in reader(text)} - {""} if reader else set()
    except (ValueError, TypeError, RecursionError):
        return set(re.findall(r"@?[\w./-]+", text))


@lru_cache(maxsize=20_000)  # A write may ask about the name of every file in the repository.
def is_manifest(path: str) -> bool:
    return re.search(_MANIFEST_NAMES, path) is not None


def package_name(requirement: str) -> str:
    """Return a requirement's package, without its version, extras or alias."""
    found = re.match(r"\s*(@?\w[\w./-]*(?::[A-Za-z][\w.-]*)?)", requirement.rpartition("npm:")[2])
    return found[1] if found else ""


def _reader(path: str) -> Callable[[str], Any] | None:
    return next((reader for name, reader in _READERS if re.search(f"(?i)(?:^|/)(?:{name})$", path)), None)


def _in_tables(data: Any, inside: bool = False) -> Iterator[str]:
    """Yield the entries of every table or list of dependencies, however deep it is."""
    if isinstance(data, list) and inside:
        yield from (item for item in data if isinstance(item, str))
    for key, value in data.items() if isinstance(data, dict) else ():
        if not inside:
            # A list called `packages` names this project's own folders.
            is_own = key == "packages" and not isinstance(value, dict)
            yield from _in_tables(value, bool(re.fullmatch(_TABLES, key)) and not is_own)
        elif isinstance(value, list) and all(
            isinstance(item, str) or "include-group" in item for item in value
        ):
            yield from _in_tables(value, True)  # An extra or a group.
        else:
            real = value.get("package") if isinstance(value, dict) else value
            is_alias = isinstance(real, str) and (isinstance(value, dict) or real.startswith("npm:"))
            yield str(real) if is_alias else key


def _toml(text: str) -> Iterator[str]:
    return _in_tables(tomllib.loads(text))


def _gradle(text: str) -> list[str]:
    code = re.sub(r"(?m)^\s*(?://|#|exclude\b).*", "", text)
    split = re.findall(rf"group\s*[:=]\s*{_QUOTED}\s*,\s*name\s*[:=]\s*{_QUOTED}", code)
    return [*map(":".join, split), *re.findall(r"""["']([\w.-]+:[\w.-]+)[:"']""", code)]


def _maven(text: str) -> Iterator[str]:
    code = re.sub(r"(?s)<!--.*?-->|<exclusions>.*?</exclusions>", "", text)
    for entry in re.findall(r"(?s)<dependency>(.*?)</dependency>", code):
        parts = dict(re.findall(r"<(groupId|artifactId)>\s*([\w.-]+)", entry))
        yield ":".join(filter(None, (parts.get("groupId"), parts.get("artifactId"))))


def _setup(text: str) -> list[str]:
    lists = re.findall(r"(?s)_requires?\s*=\s*[\[{(](.*?)[\]})]\s*[,)]?\s*(?:\n\s*(?:\w+\s*=|\))|\Z)", text)
    return re.findall(_QUOTED, re.sub("#.*", "", "\n".join(lists)))


def _setup_cfg(text: str) -> list[str]:
    return "\n".join(re.findall(r"_requires?[ \t]*=(.*(?:\n[ \t]+.*)*)", text)).splitlines()


def _go(text: str) -> list[str]:
    code = re.sub(r"(?s)\b(?:exclude|replace|retract)\s*\(.*?\)", "", text)
    return re.findall(r"(?m)^\s*(?:require\s+)?(\S+)\s+v\d\S*\s*(?://(?!\s*indirect).*)?$", code)


_REQUIREMENTS_FILE = r"(?:requirements/[^/]*|[^/]*requirements[^/]*)\.(?:txt|in)"
_READERS: tuple[tuple[str, Callable[[str], Any]], ...] = (
    (r"package\.json|composer\.json", lambda text: _in_tables(json.loads(text or "{}"))),
    (r"pyproject\.toml|cargo\.toml|pipfile", _toml),
    (_REQUIREMENTS_FILE, str.splitlines),
    (r"setup\.py", _setup),
    (r"setup\.cfg", _setup_cfg),
    (r"go\.mod", _go),
    (
        r"gemfile|[^/]*\.gemspec",
        lambda text: re.findall(rf"(?m)^[^#\n]*(?:\bgem|_dependency)[ (]+{_QUOTED}", text),
    ),
    (r"pom\.xml", _maven),
    (r"[^/]*\.(?:gradle|gradle\.kts|versions\.toml)", _gradle),
)
_MANIFEST_NAMES = f"(?i)(?:^|/)(?:{'|'.join(name for name, _ in _READERS)})$"


def is_requirements_file(path: str) -> bool:
    """Return True for a list of Python packages, such as `test-requirements.txt` or `requirements/tests.in`."""
    return re.search(rf"(?i)(?:^|/){_REQUIREMENTS_FILE}$", path) is not None
