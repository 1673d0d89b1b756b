"""Turns the project's approved rules and skills into each client's own files."""

import json
import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from moorline.agents import managed, managed_files
from moorline.agents.client import Client, RuleFiles
from moorline.agents.formatting import kept_from_prettier
from moorline.agents.managed_files import GENERATED, ManagedFile
from moorline.agents.registry import all_clients
from moorline.base import yaml_style
from moorline.base.errors import Broken
from moorline.base.files import digest
from moorline.base.markdown_text import inert, without_control_codes
from moorline.base.patterns import expand_braces
from moorline.code.sources import Source, parents
from moorline.memory.model import short_id
from moorline.rules.rule import Rule

SHARED = "AGENTS.md"
GUIDE = """\
## Project memory

Moorline keeps what this team has learned, and withholds a memory once the code it describes changes. \
Use its MCP tools, or the `moorline` commands of the same names. If you have neither, skip this list.

- `recall` before you work on code that is new to you. Do not read or edit `.moorline/` yourself.
- `remember` what the code does not show: a decision and its reason, a trap, a convention. \
Anchor it to the code, as `path::name`.
- When your change makes a memory stale, `get` it, then `verify` or correct it. `check` lists them."""

# These clients apply their limit to all the files from the root to the current folder together.
_LIMITED_IN_TOTAL = ("codex",)
_HEADINGS = {"critical": "Critical rules", "standard": "Rules", "note": "Notes"}
# However long the hand-written text is, the block has room for the first rules.
_MIN_BLOCK_BYTES = 4_000
_OVERHEAD_BYTES = 470  # Markers, headings and the line that counts what was left out.


class Compiler:
    """Works out the files to write. The same rules, clients and hand-written text give the same bytes."""

    def __init__(
        self, source: Source, resolve_link: Callable[[str], object], clients: Sequence[Client]
    ) -> None:
        """`resolve_link` gives one value for all the paths that are links to one file."""
        self._source = source
        self._resolve_link = resolve_link
        self._clients = [client for client in clients if not client.global_only]
        self.left_out: list[str] = []

    def compile(self, rules: Sequence[Rule]) -> list[ManagedFile]:
        """Return the files to write, then the removals of files that are no longer needed."""
        lines = [rule for rule in rules if rule.type != "skill"]
        skills = [rule for rule in rules if rule.type == "skill"]
        wanted: dict[object, ManagedFile] = {}
        for file in (*self._instructions(lines), *self._skills(skills)):
            wanted.setdefault(self._resolve_link(file.path), file)
        earlier = {self._resolve_link(file.path): file for file in self._compiled_earlier()}
        return [*wanted.values(), *(each.reversed() for key, each in earlier.items() if key not in wanted)]

    def overlong_chains(self, files: Sequence[ManagedFile]) -> Iterator[str]:
        """Warn of each nested AGENTS.md that takes a client past its limit, once `files` are written."""
        readers = [client for client in self._clients if client.name in _LIMITED_IN_TOTAL]
        if not readers:
            return
        sizes = {
            posixpath.dirname(path): _size(self._read(path))
            for path in self._source.files()
            if posixpath.basename(path) == SHARED
        }
        for file in files:
            if file.path == SHARED:
                with suppress(Broken):  # The writer names the damage.
                    sizes[""] = _size(file.wire(self._read(SHARED)))
        for client in readers:
            limit = client.instructions_limit
            for folder in sorted(sizes.keys() - {""}):
                above = sum(sizes.get(parent, 0) for parent in parents(folder))
                if above <= limit < above + sizes[folder]:
                    yield (
                        f"{folder}/{SHARED} and the {SHARED} files above it hold {above + sizes[folder]:,} "
                        f"bytes. {client.title} reads {limit:,} in all, and drops the rest. Shorten them."
                    )

    def _read(self, path: str) -> str:
        return (self._source.read(path) or b"").decode("utf-8-sig", errors="replace")

    def _hand_written(self, path: str) -> str:
        return managed.strip_blocks(self._read(path)).strip()

    def _instructions(self, rules: Sequence[Rule]) -> Iterator[ManagedFile]:
        """Place each rule in AGENTS.md, in a client's rule files, or in its own file of instructions."""
        own_files = {client: self._own_file(client) for client in self._clients}
        own = {client: file for client, file in own_files.items() if file}
        # These clients load AGENTS.md, directly or through an import in their own file.
        readers = [each for each in self._clients if each not in own or self._imports_shared(own[each])]

        def has_other_place(client: Client, rule: Rule) -> bool:
            return bool(rule.paths or rule.agents) and (client in own or client.rule_files is not None)

        common = [
            rule
            for rule in rules
            if any(rule.is_for(client.name) and not has_other_place(client, rule) for client in readers)
        ]
        if readers:
            yield self._block(SHARED, [GUIDE, *self._hidden_files(readers)], common, readers)
        for client in self._clients:
            mine = [rule for rule in rules if rule.is_for(client.name)]
            scoped = [rule for rule in mine if rule.paths and client.rule_files]
            covered = {rule.id for rule in (*scoped, *(common if client in readers else ()))}
            rest = [rule for rule in mine if rule.id not in covered]
            if client.rule_files:
                yield from self._rule_files(
                    client, client.rule_files, [*scoped, *(() if client in own else rest)]
                )
            if client in own:
                imported = _has_import(self._hand_written(own[client]))
                opening = [] if imported else [client.import_line if client in readers else GUIDE]
                if opening or rest:
                    yield self._block(own[client], opening, rest, [client])

    def _own_file(self, client: Client) -> str:
        """Return the client's file of instructions, or an empty string if that is the shared one."""
        file = client.instruction_file(self._read)
        # Where links are turned off, git checks one out as a file that holds its target.
        linked = self._resolve_link(file) == self._resolve_link(SHARED) or self._read(file) in (
            SHARED,
            f"./{SHARED}",
        )
        return "" if linked else file

    def _imports_shared(self, file: str) -> bool:
        """Return whether a client's own file imports AGENTS.md, or is about to.

        A new file would hide a hand-written AGENTS.md from the client, so it gets the import and keeps it.
        """
        if _has_import(self._hand_written(file)):
            return True
        is_new = not self._hand_written(file) or _has_import(self._read(file))
        return is_new and bool(self._hand_written(SHARED))

    def _hidden_files(self, readers: Sequence[Client]) -> list[str]:
        """Return a line for each hand-written file that a client stops reading once AGENTS.md exists."""
        files = sorted({client.fallback for client in readers if client.fallback})
        hidden = [] if self._hand_written(SHARED) else [file for file in files if self._hand_written(file)]
        return [f"Read `{file}` too: it holds this project's other instructions." for file in hidden]

    def _block(
        self, path: str, opening: list[str], rules: Sequence[Rule], readers: Sequence[Client]
    ) -> ManagedFile:
        strictest = min(readers, key=lambda client: client.instructions_limit)
        room = strictest.instructions_limit - _size(self._hand_written(path))
        if room < _MIN_BLOCK_BYTES:
            self.left_out.append(
                f"{path} is near or over the {strictest.instructions_limit:,} bytes that {strictest.title} "
                "takes, so its end may go unread. Shorten it."
            )
        budget = max(room, _MIN_BLOCK_BYTES) - _size("".join(opening))
        return managed_files.block(
            path, "\n\n".join([*opening, *self._sections(path, rules, readers, budget)])
        )

    def _rule_files(self, client: Client, form: RuleFiles, rules: Sequence[Rule]) -> Iterator[ManagedFile]:
        by_scope: dict[tuple[str, ...], list[Rule]] = {}
        for rule in rules:
            by_scope.setdefault(tuple(native_globs(rule.paths)), []).append(rule)
        for globs, group in by_scope.items():
            joined = ",".join(globs)
            name = (
                "-".join(filter(None, ["moorline", _slug(globs[0], 30), digest(joined, 6)])) if globs else ""
            )
            path = form.pattern.format(name=name or "moorline")
            scope = form.scoped.format(list=json.dumps(globs), joined=joined, quoted=json.dumps(joined))
            front = _within_width(scope, globs) if globs else form.always
            listed = self._sections(path, group, [client], form.limit - _size(front))
            yield managed_files.whole(path, _whole_file(front, "\n\n".join(listed)))

    def _sections(
        self, path: str, rules: Sequence[Rule], readers: Sequence[Client], budget: int
    ) -> list[str]:
        """Return a Markdown section for each level, in `budget` bytes.

        Rules come most important first. Once one does not fit, none of a lower level takes its room.
        """
        sections: dict[str, list[str]] = {}
        missing: list[Rule] = []
        budget -= _OVERHEAD_BYTES
        for rule in rules:
            item = list_item(rule, readers)
            if _size(item) >= budget or (missing and missing[0].level != rule.level):
                missing.append(rule)
            else:
                budget -= _size(item) + 1
                sections.setdefault(rule.level, []).append(item)
        self.left_out += [f"{path} has no room for {rule.id} ({rule.level})." for rule in missing]
        texts = [f"## {_HEADINGS[level]}\n\n" + "\n".join(items) for level, items in sections.items()]
        texts = [kept_from_prettier("\n\n".join(texts))] if texts else []
        more = f"{len(missing)} more did not fit here. `moorline rule list` shows them all."
        return [*texts, more] if missing else texts

    def _skills(self, skills: Sequence[Rule]) -> Iterator[ManagedFile]:
        names = [_slug(skill.title, 48) for skill in skills]
        for skill, name in zip(skills, names, strict=True):
            unique = name if name and names.count(name) == 1 else _slug(f"{name}-{short_id(skill.id)}", 64)
            folders: list[str] = []
            # Clients that read one folder choose first, so that the others find a copy and need no second.
            for client in sorted(self._clients, key=lambda client: len(client.skill_folders)):
                if skill.is_for(client.name) and not set(client.skill_folders) & set(folders):
                    folders.append(client.skill_folders[0])
            for folder in folders:
                readers = [client for client in self._clients if folder in client.skill_folders]
                description = f"{_scope(skill, readers)}{skill.description or skill.title}"
                summary = inert(" ".join(description.split()))
                front = f"name: {json.dumps(unique)}\ndescription: {yaml_style.quoted(summary[:1024])}"
                yield managed_files.whole(
                    f"{folder}/{unique}/SKILL.md",
                    _whole_file(front, kept_from_prettier(inert(skill.text.strip()))),
                )

    def _compiled_earlier(self) -> Iterator[ManagedFile]:
        known = all_clients()
        for file in sorted({SHARED, *(client.instruction_file(self._read) for client in known)}):
            try:
                if not managed.block_of(self._read(file)):
                    continue
            except Broken:
                pass  # The writer names the damage.
            yield managed_files.block(file, "")
        ruled = {posixpath.dirname(client.rule_files.pattern) for client in known if client.rule_files}
        files = [f"{folder}/{name}" for folder in ruled for name in self._source.entries(folder)]
        for folder in {folder for client in known for folder in client.skill_folders}:
            files += [f"{folder}/{name}/SKILL.md" for name in self._source.entries(folder)]
        yield from (managed_files.whole(file, "") for file in sorted(files) if GENERATED in self._read(file))


def native_globs(patterns: Sequence[str]) -> Iterator[str]:
    """Translate patterns to globs from the root. Clients have no `!`, so the rule's text names exclusions."""
    for pattern in sorted(_expanded(patterns)):
        if pattern.startswith("!"):
            continue
        pattern = pattern.replace("\\", "/").removeprefix("./")
        glob = pattern.strip("/") if "/" in pattern.rstrip("/") else f"**/{pattern.rstrip('/')}"
        if not pattern.endswith("/"):
            yield glob
        if pattern.endswith("/") or not re.search(r"\*$|[^/]\.\w+$", glob):
            yield f"{glob}/**"


def _expanded(patterns: Sequence[str]) -> list[str]:
    """Expand braces, because some clients separate globs with commas."""
    return [without_control_codes(choice) for pattern in patterns for choice in expand_braces(pattern)]


def _within_width(front: str, globs: Sequence[str]) -> str:
    """Give each glob a line of its own if a formatter would break their list."""
    if all(len(line) <= yaml_style.LINE_WIDTH for line in front.split("\n")):
        return front
    return front.replace(f" {json.dumps(globs)}", "".join(f"\n  - {json.dumps(glob)}" for glob in globs))


def _has_import(text: str) -> bool:
    return re.search(r"(?:^|\s)@(?:\./)?AGENTS\.md\b", text) is not None


def _scope(rule: Rule, readers: Sequence[Client]) -> str:
    """Return the words that open a rule which is only for some clients or paths."""
    meant = [client.title for client in readers if rule.is_for(client.name)]
    audience = f"{' and '.join(meant)} only. " if len(meant) < len(readers) else ""
    paths = _expanded(rule.paths)
    inside = ", ".join(f"`{path}`" for path in paths if not path.startswith("!"))
    outside = ", ".join(f"`{path[1:]}`" for path in paths if path.startswith("!"))
    if not inside:
        return audience
    return f"{audience}In {inside}, except {outside}: " if outside else f"{audience}In {inside}: "


def list_item(rule: Rule, readers: Sequence[Client]) -> str:
    first, *rest = (line.rstrip() for line in (rule.text.strip() or rule.title).split("\n"))
    indented = (f"  {line}" if line else "" for line in rest)
    return inert("\n".join([f"- {_scope(rule, readers)}{first}", *indented]))


def _whole_file(front: str, body: str) -> str:
    head = f"---\n{front}\n---\n\n" if front else ""
    return f"{head}<!-- {GENERATED} -->\n\n{body}\n".replace("\r\n", "\n")


def _slug(text: str, length: int) -> str:
    return re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")[:length].rstrip("-")


def _size(text: str) -> int:
    return len(text.replace("\r\n", "\n").encode())
