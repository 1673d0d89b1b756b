"""Tells each Markdown formatter that a project uses to leave Moorline's files alone.

Any of them changes what a memory says, such as `__init__` to `**init**`. Biome and mdformat also take frontmatter
for prose, so they are kept away from compiled rules and skills as well.
"""

import re
from collections.abc import Iterator
from typing import Any

from moorline.agents import managed, managed_files
from moorline.agents.client import ConfigEntry
from moorline.agents.events import table, tables
from moorline.agents.managed_files import ManagedFile
from moorline.base.errors import Broken
from moorline.base.jsonc import line_end
from moorline.code.sources import Source
from moorline.core.workspace import MEMORY_FOLDER

_PRE_COMMIT = ".pre-commit-config.yaml"
_PRETTIER_IGNORE = managed_files.block(".prettierignore", f"/{MEMORY_FOLDER}/", managed.HASH)
_BIOME_FILES = ("biome.json", "biome.jsonc", ".biome.json", ".biome.jsonc")
# Biome 1 formats no Markdown, and refuses the key `includes`.
_BIOME_1 = re.compile(rb'biomejs\.dev/schemas/1\.|@biomejs/biome(?:": *"[~^=]?|@)1\b')
# The keys of the list of excluded paths, by settings file.
_EXCLUDE_LISTS = {
    **dict.fromkeys(("dprint.json", "dprint.jsonc", ".dprint.json", ".dprint.jsonc"), ("excludes",)),
    **dict.fromkeys(("deno.json", "deno.jsonc"), ("fmt", "exclude")),
}
_MDFORMAT_EXCLUDE = r"^\.moorline/|^\..*/(moorline[^/]*|SKILL)\.md$"
_MDFORMAT_LINE = f"exclude: {_MDFORMAT_EXCLUDE}"


def formatter_settings(source: Source) -> Iterator[ManagedFile]:
    """Yield a change to the settings of each formatter that the project uses."""
    names = source.entries("")
    manifests = b"".join(source.read(path) or b"" for path in ("package.json", _PRE_COMMIT))
    # Oxfmt reads Prettier's ignore file.
    has_settings = any(name.startswith((".prettier", "prettier.config.", ".oxfmt")) for name in names)
    if has_settings or re.search(b"prettier|oxfmt", manifests):
        yield _PRETTIER_IGNORE
    biome = next((name for name in _BIOME_FILES if name in names), _BIOME_FILES[0])
    uses_biome = biome in names or (b"biomejs/" in manifests and not _has_biome_file(source))
    if uses_biome and not _BIOME_1.search(manifests + (source.read(biome) or b"")):
        yield from managed_files.shared([ConfigEntry(biome, ("overrides",), _biome_override(), "item")])
    for name, keys in _EXCLUDE_LISTS.items():
        if name in names:
            yield from managed_files.shared([ConfigEntry(name, keys, MEMORY_FOLDER, "item")])
    if b"mdformat" in (source.read(_PRE_COMMIT) or b""):
        yield ManagedFile(
            _PRE_COMMIT,
            _exclude_from_mdformat,
            lambda text: re.sub(rf"(?m)^ *{re.escape(_MDFORMAT_LINE)}\r?\n", "", text),
            lambda text: _MDFORMAT_LINE in text,
        )


def _has_biome_file(source: Source) -> bool:
    """Return True if any folder has Biome's settings. A new file above them would make Biome refuse to run."""
    return any(path.rpartition("/")[2] in _BIOME_FILES for path in source.files())


def _biome_override() -> dict[str, Any]:
    off = {"enabled": False}
    compiled = [".*/**/moorline*.md", ".*/skills/*/SKILL.md"]
    return {"includes": [f"{MEMORY_FOLDER}/**", *compiled], "formatter": off, "linter": off}


def _exclude_from_mdformat(text: str) -> str:
    """Give pre-commit's mdformat hook an `exclude`. Mdformat's own setting is an error before Python 3.13."""
    if not _mdformat_reaches_memories(text):
        return text
    end = line_end(text)
    edited = re.sub(
        r"""(?m)^( *- +| +)id: *["']?mdformat["']?[ \t]*(?:#[^\r\n]*)?(?=\r?$)""",
        lambda line: f"{line[0]}{end}{' ' * len(line[1])}{_MDFORMAT_LINE}",
        text,
    )
    if any("exclude" in hook for hook in _mdformat_hooks(_load(text))) or _mdformat_reaches_memories(edited):
        raise Broken(f"mdformat would damage memories. Add `{_MDFORMAT_EXCLUDE}` to that hook's `exclude`.")
    return edited


def _mdformat_reaches_memories(text: str) -> bool:
    settings, memory = _load(text), f"{MEMORY_FOLDER}/memory.md"

    def takes_memory(filters: dict[str, Any]) -> bool:
        included, excluded = str(filters.get("files", "")), str(filters.get("exclude", "^$"))
        try:
            return bool(re.search(included, memory)) and not re.search(excluded, memory)
        except re.error as error:
            raise Broken(f"one of its patterns is not a regex: {error}. Fix it.") from None

    return takes_memory(settings) and any(map(takes_memory, _mdformat_hooks(settings)))


def _mdformat_hooks(settings: dict[str, Any]) -> list[dict[str, Any]]:
    hooks = (hook for repo in tables(settings.get("repos")) for hook in tables(repo.get("hooks")))
    return [hook for hook in hooks if hook.get("id") == "mdformat"]


def _load(text: str) -> dict[str, Any]:
    import yaml  # Slow to import.

    try:
        return table(yaml.safe_load(text))
    except yaml.YAMLError:
        raise Broken("it is not valid YAML. Fix it.") from None
