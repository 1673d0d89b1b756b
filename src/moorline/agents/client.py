"""What Moorline knows of a client, and how one is found by name."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, Literal, NamedTuple

from moorline.agents.events import Answer, Event, Output
from moorline.base import caller
from moorline.base.errors import Refused, one_of

SERVER = "moorline"
HOOK_PROGRAM = "moorline-hook"
HOOK_SECONDS = 15
# A delegated run passes its own hooks, with the flag, and sets the variable to silence the committed ones.
EXPLICIT_FLAG, EXPLICIT_VARIABLE = "--explicit", "MOORLINE_EXPLICIT_HOOKS"


class ConfigEntry(NamedTuple):
    """Moorline's part of a JSON or TOML file that others write to as well."""

    file: str
    keys: tuple[str, ...]
    value: Any
    # key: the value under `keys`. item: one item of the list there. default: set only where absent.
    role: Literal["key", "item", "default"] = "key"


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


class AgentReport(NamedTuple):
    """What one line of a headless client's output says."""

    text: str = ""
    cost: float | None = None  # In US dollars. The costs of all lines add up.
    tokens: int | None = None  # These add up too.
    error: str = ""


class Client:
    name: str
    title: str
    # Paths in a repository, and programs on PATH, that show that it is in use.
    signs: tuple[str, ...] = ()
    programs: tuple[str, ...] = ()
    # The file of instructions that it always loads, and the line that makes it load AGENTS.md too.
    instructions = "AGENTS.md"
    import_line = ""
    instructions_limit = 32_768  # Bytes of that file that it reads.
    fallback = ""  # What it reads where there is no AGENTS.md.
    rule_files: RuleFiles | None = None
    skill_folders: tuple[str, ...] = (".agents/skills",)  # Any one of them serves.
    ignore_file = ""  # Keeps the memory folder, whose file names give memories away, out of its listings.
    steps: tuple[str, ...] = ()  # What only the user can do after `init`.
    global_only = False
    silence = ""  # What a hook prints where Moorline is absent, or has no use for the event.

    def parse(self, payload: Mapping[str, Any]) -> Event | None:
        """None for an event that Moorline has no use for."""
        return None

    def render(self, event: Event, answer: Answer) -> Output:
        return Output()

    def instruction_file(self, read: Callable[[str], str]) -> str:
        """`read` gives a repository file's text, for a client whose settings can name another file."""
        return self.instructions

    def entries(self) -> list[ConfigEntry]:
        return []

    def own_files(self) -> dict[str, str]:
        """Files that hold nothing but Moorline's."""
        return {}

    def user_entries(self, root: Path) -> list[ConfigEntry]:
        """Entries outside the repository, by absolute path, written only on request."""
        return []

    def headless(self, job: HeadlessJob) -> Launch:
        raise Refused(f"Moorline cannot start {self.title}. Set agents.{self.name}.command to a program.")

    def report(self, line: str) -> AgentReport:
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
        return {"command": "moorline", "args": ["mcp", "--agent", self.name]}

    @property
    def hook_command(self) -> str:
        """One committed line must serve every teammate, and on Windows clients give it to PowerShell.

        PowerShell takes the first half, from `<#` to `#>`, as a comment. A POSIX shell never gets further.
        """
        return f"echo `# <#` >/dev/null; {self.posix_hook} #> | Out-Null; {self.powershell_hook}"

    @property
    def posix_hook(self) -> str:
        """Silent where Moorline is absent. `exec` hands on the exit code, which may be a denial."""
        absent = f"{{ echo '{self.silence}'; exit 0; }}" if self.silence else "exit 0"
        return f"command -v {HOOK_PROGRAM} >/dev/null || {absent}; exec {HOOK_PROGRAM} {self.name}"

    @property
    def powershell_hook(self) -> str:
        present = f"Get-Command {HOOK_PROGRAM} -ErrorAction Ignore"
        absent = f"'{self.silence}'; exit 0" if self.silence else "exit 0"
        return f"if ({present}) {{ {HOOK_PROGRAM} {self.name}; exit $LASTEXITCODE }}; {absent}"


def client_names() -> list[str]:
    files = os.listdir(Path(__file__).with_name("clients"))
    return sorted(file[:-3].replace("_", "-") for file in files if file.endswith(".py") and file[0] != "_")


def client_named(name: str) -> Client:
    module = one_of(name, client_names(), "client").replace("-", "_")
    found: Client = import_module(f"moorline.agents.clients.{module}").CLIENT
    return found


def all_clients() -> list[Client]:
    return [client_named(name) for name in client_names()]


def hook_client(arguments: Sequence[str]) -> Client | None:
    """The client that `moorline-hook ARGUMENTS` serves, or None where another hook will answer."""
    if not arguments or arguments[0].startswith("-"):
        raise Refused(
            "Agents run `moorline-hook CLIENT`, with an event on standard input. `moorline init` sets that up."
        )
    client = client_named(arguments[0])
    superseded = caller.environ().get(EXPLICIT_VARIABLE) == client.name and EXPLICIT_FLAG not in arguments
    return None if superseded else client
