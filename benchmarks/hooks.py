"""Wall time of the whole `moorline-hook` process, and of MCP calls, after a pause.

    python benchmarks/hooks.py REPOSITORY WORK [--memories 100,1000,10000] [--rounds N] [--events NAME,...]

stores.py describes REPOSITORY and WORK. Each round is a new session on another function that has a memory, so
that each hook has work to do. The first round only warms up. Hooks are timed with an MCP server and without,
and those that guards affect are timed again with `--guards` guards.
"""

import json
import os
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import contextmanager

from operations import add_guarded_rules
from stores import (
    MOORLINE_SERVER,
    PROGRAMS,
    mcp_server,
    open_store,
    print_with_goals,
    store_parser,
    use_scratch_home,
)

import moorline

LABELS = {
    "start": "at a start",
    "prompt": "at a prompt",
    "read": "at a read",
    "before shell": "before a shell command",
    "after shell": "after a shell command",
    "failed shell": "after a failed command",
    "before edit": "before an edit",
    "after edit": "after an edit, which parses the file",
    "stop": "at a stop",
    "end": "at the end",
}
GUARDED_EVENTS = ("before shell", "before edit")
USUAL_EVENTS = "prompt,read,before shell,before edit,after edit"
SERVER_MEMORY = "The server's memory in MB"
# By the word with which a hook's trace says who answered.
ANSWERERS = {"server": "With a server", "in process": "No server"}


def claude_event(name, root, session, case):
    file = str(root / case.path)
    read = {"tool_name": "Read", "tool_input": {"file_path": file}}
    change = {"file_path": file, "old_string": case.line, "new_string": f"{case.line} "}
    # As a subagent, which has not been given this function's memories by the prompt or the read.
    edit = {"tool_name": "Edit", "tool_input": change, "agent_id": "editor"}
    shell = {"tool_name": "Bash", "tool_input": {"command": "cd tests && python runtests.py basic | tail -5"}}
    hook, fields = {
        "start": ("SessionStart", {}),
        "prompt": ("UserPromptSubmit", {"prompt": case.prompt}),
        "read": ("PreToolUse", read),
        "before shell": ("PreToolUse", shell),
        "after shell": ("PostToolUse", shell),
        "failed shell": ("PostToolUseFailure", shell | {"error": "Exit code 1\nE   KeyError: 'a' in a.py:3"}),
        "before edit": ("PreToolUse", edit),
        "after edit": ("PostToolUse", edit),
        "stop": ("Stop", {}),
        "end": ("SessionEnd", {}),
    }[name]
    return json.dumps({"hook_event_name": hook, "session_id": session, "cwd": str(root), **fields})


class HookBench:
    """Times one store. `samples` holds milliseconds by row."""

    def __init__(self, options, count):
        self.options = options
        self.store = open_store(options, count)
        self.root = self.store.root
        self.store.undo_writes()
        self.store.run("moorline", "index")
        self.store.run("moorline", "check")
        self.cases = self.store.cases(options.rounds + 1)
        self.samples = defaultdict(list)

    @contextmanager
    def timed(self, row, case):
        if case is self.cases[0]:
            yield
            return
        time.sleep(self.options.pause)
        started = time.perf_counter()
        yield
        self.samples[row].append(1000 * (time.perf_counter() - started))

    def hooks(self, answerer, events, suffix=""):
        trace = self.options.work / "trace"
        trace.write_text("")
        environment = os.environ | {"MOORLINE_HOOK_TRACE": str(trace)}
        for case in self.cases:
            session, file = os.urandom(8).hex(), self.root / case.path
            original = file.read_bytes()
            try:
                for name in events:
                    if name == "after edit":
                        file.write_bytes(original + f"# {session}\n".encode())  # New bytes must be parsed.
                    event = claude_event(name, self.root, session, case).encode()
                    command = [PROGRAMS / "moorline-hook", "claude"]
                    with self.timed(f"{ANSWERERS[answerer]}: {LABELS[name]}{suffix}", case):
                        subprocess.run(
                            command,
                            input=event,
                            capture_output=True,
                            check=True,
                            cwd=self.root,
                            env=environment,
                        )
            finally:
                file.write_bytes(original)
        answered_by = set(trace.read_text().splitlines())
        if answered_by != {answerer}:
            sys.exit(f"The hooks should have been answered by {answerer}, and were by {answered_by}.")

    def tools(self, server):
        for case in self.cases:
            name = self.store.anchor().rpartition("::")[2]
            anchored = {"text": self.store.text(), "anchors": [self.store.anchor()]}
            for row, tool, arguments in (
                ("MCP `recall`", "recall", {"query": case.prompt}),
                ("MCP `remember`, anchored", "remember", anchored),
                (
                    "MCP `remember`, with a name in backticks",
                    "remember",
                    {"text": f"{self.store.text()} See `{name}`."},
                ),
            ):
                with self.timed(row, case):
                    server.call(tool, arguments)
        self.store.undo_writes()

    def bare_interpreter(self):
        for case in self.cases:
            with self.timed("A bare interpreter", case):
                subprocess.run([sys.executable, "-c", "import os; os._exit(0)"], check=True)

    @contextmanager
    def guards(self):
        with moorline.open(self.root) as project:
            add_guarded_rules(project, self.options.guards)
        try:
            yield
        finally:
            self.store.run("git", "checkout", "-q", ".")
            self.store.run("git", "clean", "-qfd")

    def measure(self):
        """Return the table's values by row."""
        events, suffix = self.options.events.split(","), f", {self.options.guards} guards"
        guarded_events = [name for name in events if name in GUARDED_EVENTS]
        with mcp_server(MOORLINE_SERVER, self.root) as server:
            self.hooks("server", events)
            self.tools(server)
            megabytes = server.megabytes()
        self.hooks("in process", events)
        if self.options.guards:
            with self.guards():
                with mcp_server(MOORLINE_SERVER, self.root):
                    self.hooks("server", guarded_events, suffix)
                self.hooks("in process", guarded_events, suffix)
        self.bare_interpreter()
        medians = {row: statistics.median(times) for row, times in self.samples.items()}
        return medians | {SERVER_MEMORY: megabytes}


def goal_of(row):
    """Return a row's maximum at 1,000 memories and at 10,000, or None if it has no goal."""
    if row == SERVER_MEMORY:
        return 250, 500
    if row.startswith("MCP"):
        return 15, 30
    answerer, _, event = row.partition(": ")
    if not event or event in (LABELS["start"], LABELS["stop"], LABELS["end"]):
        return None
    if answerer == ANSWERERS["in process"]:
        return (250, 250) if event == LABELS["prompt"] else (80, 100)
    return {LABELS["prompt"]: (18, 36), LABELS["after edit"]: (30, 60)}.get(event, (15, 30))


def main():
    parser = store_parser(__doc__, rounds=5)
    parser.add_argument("--pause", type=float, default=1.0, help="Seconds before each call.")
    parser.add_argument("--guards", type=int, default=20, help="0 leaves those rows out.")
    parser.add_argument("--events", default=USUAL_EVENTS, help=f"Any of: {','.join(LABELS)}.")
    options = parser.parse_args()
    use_scratch_home(options.work / "home")
    os.environ["MOORLINE_HOOK_SECONDS"] = "60"  # A hook that is cut short would look quick.
    values_by_count = {count: HookBench(options, count).measure() for count in options.memories}
    goals = {row: goal_of(row) for row in values_by_count[options.memories[0]] if goal_of(row)}
    print_with_goals(f"Milliseconds, on {options.repository.name}", values_by_count, goals)


if __name__ == "__main__":
    main()
