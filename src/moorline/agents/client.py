"""The base class for clients, which are the agent programs that Moorline wires: Claude Code, Codex and others."""

import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from moorline.agents.events import Answer, Event, Output
from moorline.base.errors import Refused

SERVER = "moorline"
HOOK_PROGRAM = "moorline-hook"
HOOK_SECONDS = 15
# A delegated run passes its own hooks, with the flag, and sets the variable to silence the committed ones.
EXPLICIT_FLAG = "--explicit"
EXPLICIT_VARIABLE = "MOORLINE_EXPLICIT_HOOKS"


class ConfigEntry(NamedTuple):
    """Moorline's entry in a JSON or TOML file that others write to as well."""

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

    def instruction_file(self, read: Callable[[str], str]) -> str:
        """Return the path of the file of instructions. `read` gives the text of a settings file that may name it."""
        return self.instructions

    def entries(self) -> list[ConfigEntry]:
        return []

    def own_files(self) -> dict[str, str]:
        """Return the path and content of each file that Moorline writes whole."""
        return {}

    def user_entries(self, root: Path) -> list[ConfigEntry]:
        """Return the entries outside the repository, by absolute path. Only `--global` writes them."""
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
        """The hook's command line. It is committed, so it must work in both POSIX shells and PowerShell.

        PowerShell takes the first half, from `<#` to `#>`, as a comment. A POSIX shell never gets further.
        """
        return f"echo `# <#` >/dev/null; {self.posix_hook} #> | Out-Null; {self.powershell_hook}"

    @property
    def posix_hook(self) -> str:
        """The command is silent where Moorline is absent. `exec` passes on the exit code, which may be a denial."""
        absent = f"{{ echo '{self.silence}'; exit 0; }}" if self.silence else "exit 0"
        return f"command -v {HOOK_PROGRAM} >/dev/null || {absent}; exec {HOOK_PROGRAM} {self.name}"

    @property
    def powershell_hook(self) -> str:
        present = f"Get-Command {HOOK_PROGRAM} -ErrorAction Ignore"
        absent = f"'{self.silence}'; exit 0" if self.silence else "exit 0"
        return f"if ({present}) {{ {HOOK_PROGRAM} {self.name}; exit $LASTEXITCODE }}; {absent}"
