"""Wires a project's agents, keeps their files current, and takes it all out again."""

import os
import shutil
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from moorline.agents import entries, managed, managed_files
from moorline.agents.client import Client, ConfigEntry
from moorline.agents.compiler import Compiler
from moorline.agents.formatter_settings import formatter_settings
from moorline.agents.hand_written import Instruction, distinct, instruction_files, instructions
from moorline.agents.hook_commands import HOOK_PROGRAM
from moorline.agents.managed_files import ManagedFile
from moorline.agents.personal_rules import has_personal_rules_block, personal_rule_files
from moorline.agents.probes import Probe, probes
from moorline.agents.registry import all_clients, client_named, client_names
from moorline.agents.repository import GitWiring
from moorline.agents.writer import FileChange, Skipped, Writer
from moorline.base.errors import Broken, NotFound, Refused, one_of, suggest
from moorline.base.files import decode, read_bytes
from moorline.base.findings import Finding
from moorline.base.running_copy import installed_program, path_hint
from moorline.code.sources import Source, Staged, WorkingTree
from moorline.core.actors import PROPOSE, SAVE
from moorline.core.core import Core
from moorline.core.settings import parse_settings
from moorline.core.settings_schema import SETTINGS_VERSION, TRUST_LEVELS
from moorline.core.workspace import CONFIG_FILE, MEMORY_FOLDER
from moorline.memory import frontmatter
from moorline.rules.rule import Rule
from moorline.rules.rules import Rules

_PLAIN = "agents-md"
# ripgrep, and so the agents' search tools, read this file. Git does not.
_IGNORE = managed_files.block(".ignore", f"/{MEMORY_FOLDER}/", managed.HASH)


class Wired(NamedTuple):
    clients: list[str]
    changes: list[FileChange]
    skipped: list[Skipped]
    left_out: list[str]  # Rules that did not fit.
    steps: list[str]  # Steps that only the user can take.
    dry_run: bool


class ImportedRules(NamedTuple):
    id: str  # The proposal's id. Empty in a dry run.
    path: str
    line: int
    text: str
    type: str  # rule, or skill for a file that its client loads only on request.


class Wiring:
    def __init__(self, core: Core, rules: Rules) -> None:
        self._core = core
        self._rules = rules
        self._workspace = core.workspace

    def clients(self) -> list[Client]:
        """Return the clients that `init` wired."""
        return self._wired_clients() or []

    def init(
        self,
        agents: Sequence[str] | None = None,
        *,
        trust: str | None = None,
        global_: bool = False,
        dry_run: bool = False,
    ) -> Wired:
        """Wire `agents` beside those already wired. By default a new project gets those in use here."""
        wired = self._wired_clients()
        if agents is None:
            asked = self._detect(global_) if wired is None else wired
        else:
            asked = _clients_named(agents)
            for client in asked:
                if client.global_only and not global_:
                    raise Refused(
                        f"{client.title} is set up outside the repository. Add --global to allow that."
                    )
        clients = sorted({*(wired or ()), *asked}, key=lambda client: client.name)
        changes = {"clients": [client.name for client in clients], **self._trust_levels(asked, trust)}
        writer = Writer(self._workspace, dry_run=dry_run)
        settings = self._settings_file(self._core.settings.edited(changes))
        writer.apply([settings])
        if writer.skipped:
            raise Broken(f"{CONFIG_FILE}: {writer.skipped[0].reason}")
        if trust and not dry_run and self._core.actor.is_person:
            self._core.settings.record_maximum_trust(changes)
        writer.apply([_IGNORE, *self._config_files(clients, global_)])
        writer.apply(formatter_settings(WorkingTree(self._workspace)))
        left_out = self._compile(clients, writer)
        self._write_personal_rules(writer, new_for=clients if global_ else [])
        for_agents = [change.path for change in writer.changes]
        steps = GitWiring(self._workspace, writer).wire(global_=global_) if self._workspace.is_git else []
        steps += self._user_steps(asked, writer, guessed=agents is None and wired is None)
        steps += self._commit_steps(for_agents) if self._workspace.is_git else []
        return self._result("init", clients, writer, left_out, steps)

    def sync(self, *, dry_run: bool = False) -> Wired:
        """Compile the approved rules and skills. It writes only what people approved, so anyone may."""
        writer = Writer(self._workspace, dry_run=dry_run)
        self._write_personal_rules(writer, new_for=[])
        clients = self._wired_clients()
        if clients is None:
            return self._result("sync", [], writer, [], ["No agent is wired here. Run `moorline init`."])
        return self._result("sync", clients, writer, self._compile(clients, writer), [])

    def uninstall(
        self, agents: Sequence[str] | None = None, *, global_: bool = False, dry_run: bool = False
    ) -> Wired:
        """Take out `agents`, or all that `init` wrote. Memories, and settings that people added, stay."""
        self._core.actor.require_person("uninstall Moorline")
        wired = self.clients()
        leaving = all_clients() if agents is None else _clients_named(agents)
        staying = [client for client in wired if client not in leaving]
        writer = Writer(self._workspace, dry_run=dry_run)
        writer.apply(file.reversed() for file in self._config_files(leaving, global_))
        if global_:
            writer.apply(file.reversed() for file in personal_rule_files(leaving, []))
        left_out = self._compile(staying, writer)
        if agents is None:
            writer.apply(
                file.reversed() for file in (_IGNORE, *formatter_settings(WorkingTree(self._workspace)))
            )
            if self._workspace.is_git:
                GitWiring(self._workspace, writer).unwire(global_=global_)
            writer.apply([self._settings_file("").reversed()] if self._wired_clients() is not None else [])
        elif staying != wired:
            kept = self._core.settings.edited({"clients": [client.name for client in staying]})
            writer.apply([self._settings_file(entries.remove(kept, _trust_entries(leaving)))])
        gone = [client for client in wired if client in leaving]
        outside = [
            each.title
            for each in gone
            if not global_ and (each.user_entries(self._workspace.root) or has_personal_rules_block(each))
        ]
        steps = [
            f"If you wired {title} with --global, run `moorline uninstall --global`." for title in outside
        ]
        return self._result("uninstall", gone, writer, left_out, steps)

    def findings(self, source: Source) -> list[Finding]:
        """Report compiled files that no longer say what the rules say."""
        clients = self._wired_clients(source)
        if not clients:
            return []
        problems = {}
        rules = self._rules.list(tier="project")
        for file in self._compiler(source, clients).compile(rules):
            try:
                text = decode(source.read(file.path) or b"", "it")
                if file.wire(text) == text:
                    continue
                problems[file.path] = (
                    (f"It cannot be used: {frontmatter.REFORMATTED}.", "Run `moorline sync`.")
                    if frontmatter.is_reformatted(text)
                    else ("It is out of date with the approved rules.", "Run `moorline sync`.")
                )
            except Broken as problem:
                problems[file.path] = (f"Rules cannot be compiled into it: {problem}", "")
        # Rules are read from the working tree, which a commit need not take whole.
        severity = "warning" if isinstance(source, Staged) else "error"
        found = [
            Finding("compiled-rules", path, 1, *problems[path], severity)
            for path in self._not_ignored(problems)
        ]
        return [*found, *self.unknown_agents(rules)]

    def unknown_agents(self, rules: Sequence[Rule]) -> Iterator[Finding]:
        """Report rules for an unknown agent. A misspelt name keeps a rule and its guard from every agent."""
        for rule in rules:
            for name in sorted(set(rule.agents) - set(client_names())):
                settings = (
                    self._core.settings.lookup(f"agents.{name}.{key}") for key in ("trust", "command")
                )
                if all(setting.source == "default" for setting in settings):
                    message = f"It is for {name}, which is no agent here.{suggest(name, client_names())}"
                    hint = "Fix x-moorline-agents."
                    yield Finding(
                        "malformed-rule", f"{MEMORY_FOLDER}/{rule.id}.md", 1, message, hint, "warning"
                    )

    def import_instructions(self, paths: Sequence[str] = (), *, dry_run: bool = False) -> list[ImportedRules]:
        """Propose each rule in these hand-written files, or in all of them. The files are not changed."""
        self._core.actor.require(PROPOSE, "propose rules")
        source = WorkingTree(self._workspace)
        texts = {}
        for path in [*map(self._workspace.typed_path, paths)] or instruction_files(source):
            data = source.read(path)
            if data is not None:
                texts[path] = decode(data, path)
            elif paths:
                raise NotFound(f"This repository has no file {path}. Name a file of instructions in it.")
        known = {rule.text.strip() for rule in self._rules.list()}
        found = distinct(each for path, text in texts.items() for each in instructions(path, text))
        return [
            ImportedRules("" if dry_run else self._propose(each), each.file, each.line, each.text, each.type)
            for each in found
            if each.text not in known
        ]

    def _propose(self, found: Instruction) -> str:
        place = f"From {found.file}:{found.line}"
        return self._rules.add(
            found.text,
            type=found.type,
            paths=found.paths,
            title=found.title,
            description=found.description,
            reason=f"{place}, under {found.heading}" if found.heading else place,
            propose=True,
        ).id

    def probes(self) -> list[Probe]:
        return [probe for client in self.clients() for probe in probes(client, self._workspace.root)]

    def git_gaps(self) -> list[str]:
        """List the git hooks and settings that `init` would write here. A hook manager may have dropped them."""
        writer = Writer(self._workspace, dry_run=True)
        if self._workspace.is_git and self._wired_clients() is not None:
            GitWiring(self._workspace, writer).wire(global_=False)
        return [change.path for change in writer.changes]

    def formatter_gaps(self) -> list[str]:
        """List the settings of formatters that would rewrite memories, as one does that came after `init`."""
        writer = Writer(self._workspace, dry_run=True)
        if self._wired_clients() is not None:
            writer.apply(formatter_settings(WorkingTree(self._workspace)))
        return [*(change.path for change in writer.changes), *(skipped.path for skipped in writer.skipped)]

    def _wired_clients(self, source: Source | None = None) -> list[Client] | None:
        """Return the wired clients, or None if `init` never ran.

        Only the project's settings file counts, because the clients decide what tracked files hold.
        """
        settings = source.read(CONFIG_FILE) if source else read_bytes(self._workspace.root / CONFIG_FILE)
        names = parse_settings(settings, CONFIG_FILE).get("clients") if settings else None
        try:
            return None if names is None else _clients_named(names)
        except Refused as refusal:
            raise Broken(f"{CONFIG_FILE}: {refusal}") from None

    def _detect(self, global_: bool) -> list[Client]:
        preferred = self._core.settings.get("clients")
        if preferred:
            return _clients_named(preferred)
        found = [
            client
            for client in all_clients()
            if any(map(shutil.which, client.programs))
            or any((self._workspace.root / sign).exists() for sign in client.signs)
        ]
        return [client for client in found if global_ or not client.global_only] or [client_named(_PLAIN)]

    def _trust_levels(self, clients: Sequence[Client], trust: str | None) -> dict[str, str]:
        level = one_of(trust, TRUST_LEVELS, "trust level") if trust is not None else SAVE
        levels = {}
        for client in clients:
            setting = self._core.settings.lookup(f"agents.{client.name}.trust")
            is_set = setting.source != "default"
            if is_set and trust and TRUST_LEVELS.index(level) > TRUST_LEVELS.index(setting.value):
                self._core.actor.require_person(f"raise {client.name} above {setting.value}")
            if trust or not is_set:
                levels[setting.name] = level
        return levels

    def _settings_file(self, edited: str) -> ManagedFile:
        own = [
            ConfigEntry(CONFIG_FILE, ("version",), SETTINGS_VERSION, "default"),
            ConfigEntry(CONFIG_FILE, ("clients",), None),
            *_trust_entries(all_clients()),
        ]
        return ManagedFile(
            CONFIG_FILE,
            lambda _: edited,
            lambda text: entries.remove(text, own),
            lambda text: "clients" in entries.load(CONFIG_FILE, text),
        )

    def _config_files(self, clients: Sequence[Client], global_: bool) -> Iterator[ManagedFile]:
        """Yield all of the clients' files except those compiled from rules."""
        for client in clients:
            if client.ignore_file:
                yield _IGNORE._replace(path=client.ignore_file)
            personal = client.user_entries(self._workspace.root) if global_ else []
            yield from managed_files.shared([*client.entries(), *personal])
            retired = client.retired_entries()
            retired += client.retired_user_entries(self._workspace.root) if global_ else []
            yield from (file.reversed() for file in managed_files.shared(retired))
            yield from (managed_files.whole(path, content) for path, content in client.own_files().items())

    def _write_personal_rules(self, writer: Writer, *, new_for: Sequence[Client]) -> None:
        """Add the block of personal rules for some clients, and update it wherever it is already."""
        clients = [each for each in all_clients() if each in new_for or has_personal_rules_block(each)]
        if clients:
            writer.apply(personal_rule_files(clients, self._rules.list(tier="knowledge")))

    def _compiler(self, source: Source, clients: Sequence[Client]) -> Compiler:
        return Compiler(source, lambda path: os.path.realpath(self._workspace.root / path), clients)

    def _compile(self, clients: Sequence[Client], writer: Writer) -> list[str]:
        compiler = self._compiler(WorkingTree(self._workspace), clients)
        files = compiler.compile(self._rules.list(tier="project") if clients else [])
        too_long = list(compiler.overlong_chains(files))
        writer.apply(files)
        return [*compiler.left_out, *too_long]

    def _not_ignored(self, paths: Collection[str]) -> list[str]:
        """Return the paths that git does not ignore. An ignored file is missing from every clone, by choice."""
        if not paths or not self._workspace.is_git:
            return list(paths)
        listed = "".join(f"{path}\0" for path in paths).encode()
        ignored = self._workspace.git.run("check-ignore", "-z", "--stdin", stdin=listed, accept=(0, 1, 128))
        return [path for path in paths if path not in ignored.split("\0")]

    def _user_steps(self, clients: Sequence[Client], writer: Writer, *, guessed: bool) -> list[str]:
        steps = []
        if not (installed_program("moorline") and installed_program(HOOK_PROGRAM)):
            steps.append(f"No hook runs until moorline and {HOOK_PROGRAM} are on PATH. {path_hint()}")
        if guessed and [client.name for client in clients] == [_PLAIN]:
            steps.append(f"No agent was found here. Name yours with --agents: {', '.join(client_names())}.")
        for client in clients if writer.changes else ():
            steps += client.steps
        return steps

    def _commit_steps(self, written: list[str]) -> Iterator[str]:
        if not self._not_ignored([CONFIG_FILE]):
            yield f"Git ignores {CONFIG_FILE}. Stop ignoring its folder, or nothing is shared."
        elif CONFIG_FILE in written:
            yield "Commit the changed files, so that every clone and worktree has them."
            inside = {path for path in written if not os.path.isabs(path)}
            ignored = sorted(inside.difference(self._not_ignored(inside)))
            if ignored:
                hint = "Add them with `git add -f`, or run `moorline init` in each clone and worktree."
                yield f"Git ignores {', '.join(ignored)}. {hint}"

    def _result(
        self, action: str, clients: Sequence[Client], writer: Writer, left_out: list[str], steps: list[str]
    ) -> Wired:
        names = [client.name for client in clients]
        if writer.changes and not writer.dry_run:
            self._core.audit.record(action, ",".join(names), ", ".join(each.path for each in writer.changes))
        return Wired(names, writer.changes, writer.skipped, left_out, steps, writer.dry_run)


def _clients_named(names: Sequence[str]) -> list[Client]:
    """Look up names as they are typed: `claude,codex`, or `none`."""
    given = [names] if isinstance(names, str) else names
    words = [word for name in given for word in name.lower().replace(",", " ").split()]
    return sorted({client_named(word) for word in words if word != "none"}, key=lambda client: client.name)


def _trust_entries(clients: Sequence[Client]) -> list[ConfigEntry]:
    return [ConfigEntry(CONFIG_FILE, ("agents", client.name, "trust"), None) for client in clients]
