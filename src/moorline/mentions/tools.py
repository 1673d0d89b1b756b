"""Reads which tools a repository uses: its packages, hooks, CI actions, images, programs and settings files.

Prose seldom gives a package's exact name, so names are compared by their letters and digits alone, and a name is also
found by its parts. "Font Awesome" is in `@fortawesome/fontawesome-svg-core`.
"""

import posixpath
import re
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple

from moorline.code.manifests import declared_in, is_manifest
from moorline.code.naming import is_test
from moorline.mentions.file_kinds import is_ci_settings, is_side_file

# Files, other than CI's, that install or run tools.
_SCRIPTS = (
    r"(?i)(?:^|/)(?:(?:GNU)?makefile|\.?justfile|rakefile|taskfile[^/]*\.ya?ml|tox\.(?:ini|toml)|noxfile\.py"
    r"|\.pre-commit-config\.ya?ml|\.?lefthook\.ya?ml|\.husky/[\w-]+|\.tool-versions|\.?mise\.toml"
    r"|(?:docker|container)file[^/]*|(?:docker-)?compose[^/]*\.ya?ml|scripts?/[\w-]+\.sh"
    r"|[^/]*\.(?:csproj|fsproj)|Directory\.[\w.]+\.props|pubspec\.yaml|mix\.exs|Package\.swift|build\.sbt)$"
)
# A settings or lock file is named after its tool. One of the groups captures that name.
_NAMED_AFTER_A_TOOL = (
    r"(?i)\.([a-z][\w-]+?)rc(?:\.\w+)?|([a-z][\w-]+)\.config\.\w+|([a-z]+)[.-]lock(?:b|\.yaml)?"
    r"|\.?([a-z][\w-]+?)(?:-config)?\.(?:ya?ml|toml|ini|jsonc?|json5|neon)(?:\.dist)?|\w+\.(gradle)(?:\.kts)?"
    r"|\.(flake8|rspec|clang-format|clang-tidy)"
)
_SETTINGS_TABLE = r"(?m)^\[(?:tool[.:])?([a-z][\w-]+)"
_COMMENT = r"(?m)(?:^|\s)(?:#|//\s).*|<!--(?s:.*?)-->"
_LAUNCHERS = r"(?:(?:npx|bunx|uvx|cargo|python3? -m|(?:uv|poetry|pipx|pdm) run|(?:bundle|pnpm) exec) +)?"
_NAME = r"@?[A-Za-z][\w./-]{0,100}"
# What stands before the name of a tool in a script, or in a manifest outside its list of dependencies.
_BEFORE_A_TOOL = (
    r"\b(?:id|uses|image): *[\"']?",  # A hook, an action or an image.
    r"^FROM (?:--\S+ )?",
    r"<artifactId>|\bid[ (]+[\"']",  # A plugin or a parent in Maven, and a plugin in Gradle.
    r"<Package\w+ Include=\"|\{:|\.package\(url: \"https://|%%? \"",  # NuGet, Mix, SwiftPM and sbt.
    r"\"packageManager\": *\"|\"(?=[^\"\n]{1,100}\": *\"npm:)",  # The second is a package's alias.
    rf"(?:^\t[@-]?|\brun: +|&& +|^(?:commands|deps) *= *){_LAUNCHERS}(?:[\w./]*bin/)?",
    rf"^ +(?:- )?{_LAUNCHERS}(?=[a-z][\w-]+(?: +[\w.-]|[<>=~]=))",  # A line of a longer script or list.
)
_TOOL_IN_A_SCRIPT = rf"(?m)(?:{'|'.join(_BEFORE_A_TOOL)})({_NAME})"
_SCRIPTS_OF_A_MANIFEST = r'"scripts"\s*:\s*\{((?:"(?:\\.|[^"\\])*+"|[^"}])*+)'
# People leave these off: Tailwind is `tailwindcss`, and Postgres is `postgresql`.
_OPTIONAL_ENDING = r"(?<=\w{3})(?:js|css)$|(?<=postgres)ql$"


class Tool(NamedTuple):
    path: str
    name: str  # As the file has it.
    is_whole: bool  # False if it was found by a part of its name.
    is_only_configured: bool = False  # True if the file holds its settings, and does not install or run it.

    def starts_with(self, word: str) -> bool:
        """Return True for `drizzle` in `drizzle-orm`, but not for `markdown` in `react-markdown`."""
        return plain_name(_last_part(self.name)).startswith(plain_name(word))


def plain_name(name: str) -> str:
    """Return the form in which names are compared: `nextjs`, "Next.js" and "Next" are all `next`."""
    return re.sub(_OPTIONAL_ENDING, "", re.sub(r"[^a-z0-9]", "", name.lower()))


def installs_or_runs_tools(path: str) -> bool:
    return is_manifest(path) or is_ci_settings(path) or re.search(_SCRIPTS, path) is not None


@lru_cache(maxsize=20_000)
def may_name_tools(path: str) -> bool:
    """Return True for the project's own manifests, scripts and CI, and for files that are named after a tool."""
    if not installs_or_runs_tools(path) and not _named_after(path):
        return False
    return is_ci_settings(path) or not (is_side_file(path) or is_test(path) or path.startswith(".moorline/"))


def _named_after(path: str) -> str:
    folder, name = posixpath.split(path)
    # Deeper down, most JSON and YAML files are data.
    if folder not in ("", ".github") and not re.search(r"^\.|\.config\.|lock", name):
        return ""
    found = re.fullmatch(_NAMED_AFTER_A_TOOL, name)
    return "".join(found.groups("")) if found else ""


@lru_cache(maxsize=1024)
def tools_in(path: str, text: str) -> "ToolsOfFile":
    return ToolsOfFile(path, text)


class ToolsOfFile:
    """The tools that one file names."""

    def __init__(self, path: str, text: str) -> None:
        self._path = path
        self._text = text

    @cached_property
    def by_plain_name(self) -> dict[str, list[Tool]]:
        """Map each name, and each part of one, to its tools in the order of the file."""
        found: dict[str, list[Tool]] = {}
        configured = [_named_after(self._path), *self._settings_tables()]
        for names, is_only_configured in ((self._used(), False), (filter(None, configured), True)):
            for name in names:
                whole = {plain_name(name), plain_name(_last_part(name))}
                for key in whole.union(_parts(name)):
                    found.setdefault(key, []).append(Tool(self._path, name, key in whole, is_only_configured))
        return found

    @cached_property
    def words_in_commands(self) -> set[str]:
        """Return every word that may be a tool which this file runs, in whatever way it does so."""
        if self._path.endswith(".json"):
            commands = self._scripts
        elif is_manifest(self._path):
            return set()
        else:
            commands = re.sub(_SETTINGS_TABLE, "", self._without_comments)
        return {part for word in set(re.findall(_NAME, commands)) for part in _parts(word)}

    @cached_property
    def _scripts(self) -> str:
        """Return the table of scripts in a `package.json` or `composer.json`."""
        return " ".join(re.findall(_SCRIPTS_OF_A_MANIFEST, self._text))

    @cached_property
    def _without_comments(self) -> str:
        return re.sub(_COMMENT, "", self._text)

    def _used(self) -> list[str]:
        packages = sorted(declared_in(self._path, self._text), key=lambda name: (self._text.find(name), name))
        # In these manifests, an indented line is no command.
        has_only_packages = is_manifest(self._path) and not re.search(
            r"\.(?:json|xml|gradle|kts)$", self._path
        )
        others = [] if has_only_packages else re.findall(_TOOL_IN_A_SCRIPT, self._without_comments)
        programs = re.findall(rf'": *"{_LAUNCHERS}({_NAME})', self._scripts)
        return list(dict.fromkeys([*packages, *others, *programs]))

    def _settings_tables(self) -> list[str]:
        if self._path.endswith("pyproject.toml"):
            return re.findall(r"(?m)^\[tool\.([\w-]+)", self._text)
        return (
            re.findall(_SETTINGS_TABLE, self._text) if self._path.endswith(("setup.cfg", "tox.ini")) else []
        )


def _last_part(name: str) -> str:
    """Return `echo` for `github.com/labstack/echo/v4`. A scoped package such as `@babel/core` goes by its scope."""
    parts = re.split("[/:]", re.sub(r"/v\d+$", "", name))
    return parts[0] if name.startswith("@") else parts[-1]


def _parts(name: str) -> Iterator[str]:
    """Yield each run of neighbouring words in a name."""
    words = re.findall(r"[A-Za-z0-9]+", name)
    for start in range(len(words)):
        for end in range(start + 1, len(words) + 1):
            yield plain_name("".join(words[start:end]))
