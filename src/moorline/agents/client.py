"""The base class for clients, which are the agent programs that Moorline wires: Claude Code, Codex and others."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from moorline.agents import hook_commands
from moorline.agents.events import Answer, Event, Output
from moorline.base.errors import Refused

SERVER = "moorline"
HOOK_SECONDS = 15
# A delegated run passes its own hooks, with the flag, and sets the variable to silence the committed ones.
EXPLICIT_FLAG = "--explicit"
EXPLICIT_VARIABLE = "MOORLINE_EXPLICIT_HOOKS"


class ConfigEntry(NamedTuple):
    """Moorline's entry in a JSON or TOML file that others write to as well."""

    file: str
    keys: tuple[str, ...]
    value: Any
    # key: the value under `keys`. item: one item of the list there.
    # default: set only where absent, and removed only with the whole file.
    # option: set only where absent, and removed unless the user changed it.
    role: Literal["key", "item", "default", "option"] = "key"


class RuleFiles(NamedTuple):
    """A folder where each file holds rules, and its frontmatter says when they load."""

    pattern: str  # A path with {name}.
    always: str  # Frontmatter of a file that always loads.
    scoped: str  # Frontmatter with {list} (JSON), {joined} (with commas) or {quoted} (that, as a string).
    limit: int = 12_000  # Bytes in one file.


class HeadlessJob(NamedTuple):
    """A headless run. Its prompt goes on standard input."""

    worktree: Path
    scratch: Path  # A folder outside the worktree, for temporary files.
    commands: Sequence[str] = ()  # Shell commands that the agent may run, with any further arguments.
    arguments: Sequence[str] = ()  # The user's own, such as a model.


class Launch(NamedTuple):
    argv: list[str]
    environment: dict[str, str]  # To add to the caller's.
    files: dict[Path, str]  # To write first, with their folders.


class HookLaunch(NamedTuple):
    """The process that a client starts to hand a payload to its hook."""

    argv: list[str]
    stdin: str


class AgentReport(NamedTuple):
    """The text, cost and error in one line of a headless client's output."""

    text: str = ""
    cost: float | None = None  # In US dollars. The costs of all lines add up.
    tokens: int | None = None  # These add up too.
    error: str = ""


class Client:
    """Describes one client: its files, its hook events and its headless command."""

    name: str
    title: str
    # Paths in a repository, and programs on PATH, that show that it is in use.
    signs: tuple[str, ...] = ()
    programs: tuple[str, ...] = ()
    mcp_names: tuple[str, ...] = ()  # The start of the name that it gives MCP servers, in lower case.
    # The file of instructions that it always loads, and the line that makes it load AGENTS.md too.
    instructions = "AGENTS.md"
    import_line = ""
    instructions_limit = 32_768  # Bytes of that file that it reads.
    fallback = ""  # The file that it reads where there is no AGENTS.md.
    rule_files: RuleFiles | None = None
    skill_folders: tuple[str, ...] = (".agents/skills",)  # Any one of them serves.
    ignore_file = ""  # Keeps the memory folder, whose file names give memories away, out of its listings.
    steps: tuple[str, ...] = ()  # Steps that only the user can take after `init`.
    global_only = False
    silence = ""  # A hook's output when Moorline is absent or ignores the event.

    def parse(self, payload: Mapping[str, Any]) -> Event | None:
        """Translate a hook's payload. Return None for an event that Moorline does not use."""
        return None

    def render(self, event: Event, answer: Answer) -> Output:
        return Output()

    def sample_call(self, command: str, session: str, cwd: str) -> dict[str, Any]:
        """Return the payload that the client sends before it runs a shell command."""
        return {}

    def instruction_file(self, read: Callable[[str], str]) -> str:
        """Return the path of the file of instructions. `read` gives the text of a settings file that may name it."""
        return self.instructions

    def entries(self) -> list[ConfigEntry]:
        return []

    def retired_entries(self) -> list[ConfigEntry]:
        """Return the entries that an earlier Moorline wrote and the client no longer reads. `init` removes them."""
        return []

    def own_files(self) -> dict[str, str]:
        """Return the path and content of each file that Moorline writes whole."""
        return {}

    def user_entries(self, root: Path) -> list[ConfigEntry]:
        """Return the entries outside the repository, by absolute path. Only `--global` writes them."""
        return []

    def retired_user_entries(self, root: Path) -> list[ConfigEntry]:
        """Return the retired entries outside the repository. Only `--global` removes them."""
        return []

    def personal_rules_file(self) -> Path | None:
        """Return the instruction file that it loads in all projects, if no start hook is sure to reach it."""
        return None

    def headless(self, job: HeadlessJob) -> Launch:
        raise Refused(f"Moorline cannot start {self.title}. Set agents.{self.name}.command to a program.")

    def report(self, line: str) -> AgentReport:
        """Read one line of a headless run's output."""
        try:
            record = json.loads(line)
        except ValueError:
            record = None
        return self.read_record(record) if isinstance(record, dict) else AgentReport(line.strip())

    def read_record(self, record: dict[str, Any]) -> AgentReport:
        return AgentReport()

    @property
    def can_run(self) -> bool:
        return type(self).headless is not Client.headless

    @property
    def server(self) -> dict[str, Any]:
        """Return the entry for Moorline in a list of MCP servers."""
        return {"command": "moorline", "args": ["mcp", "--agent", self.name]}

    @property
    def hook_command(self) -> str:
        """Return the command line in the client's committed hook file."""
        return hook_commands.for_posix_and_powershell(self.name, self.silence)

    def hook_launch(self, payload: str) -> HookLaunch:
        """Return the process that the client starts for a hook on this system."""
        return HookLaunch(in_system_shell(self.hook_command), payload)


def in_system_shell(command: str, *, cmd_on_windows: bool = False) -> list[str]:
    if os.name != "nt":
        return ["sh", "-c", command]
    return ["cmd", "/c", command] if cmd_on_windows else ["powershell", "-NoProfile", "-Command", command]
