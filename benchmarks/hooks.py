"""Wall time of the whole `moorline-hook` process after a pause, with and without an MCP server.

    python benchmarks/hooks.py REPOSITORY WORK [--memories 100,1000,10000] [--rounds N] [--events NAME,...]
        [--guards N] [--peer-load COMMAND --peer-edit COMMAND --peer-prompt COMMAND]

REPOSITORY is cloned into WORK once for each size, and filled as `speed.py` describes. WORK is kept, so that a
second run need not embed again. Each round is a new session on another file that has memories, so that each
hook has work to do. The hooks that guards affect are timed again with `--guards` guards. Linux and macOS only.

A peer's commands run in the same repository, with a home of their own. `--peer-load` reads the memories from
standard input, as a JSON list of objects with `text` and `path`. `--peer-edit` reads Claude Code's event.
In `--peer-prompt`, the word {prompt} stands for the prompt.
"""

import argparse
import json
import os
import shlex
import statistics
import subprocess
import sys
import time
from collections import Counter, defaultdict
from contextlib import contextmanager
from pathlib import Path

import psutil
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from speed import PROGRAMS, Bench, print_table, use_scratch_home

import moorline

GUARDS = (
    {"deny_commands": ["make deploy-{}"]},
    {"deny_commands": ["/kubectl .*delete .*{}/"]},
    {"protect": ["generated/{}/**"]},
    {"forbid_content": ["/print\\(.*{}/"], "paths": ["*.py"]},
    {"forbid_dependencies": ["leftpad{}"]},
)
GUARDED_EVENTS = ("before shell", "before edit")
USUAL_EVENTS = "prompt,read,before shell,before edit,after edit"
OTHER_EVENTS = "start,after shell,failed shell,stop,end"


def claude_event(name, root, session, file, prompt):
    read = {"tool_name": "Read", "tool_input": {"file_path": str(file)}}
    line = next(line for line in file.read_text().splitlines() if line.strip())
    change = {"file_path": str(file), "old_string": line, "new_string": f"{line} "}
    # As a subagent, which has not been given this file's memories by the read.
    edit = {"tool_name": "Edit", "tool_input": change, "agent_id": "editor"}
    shell = {"tool_name": "Bash", "tool_input": {"command": "cd tests && python runtests.py basic | tail -5"}}
    hook, fields = {
        "start": ("SessionStart", {}),
        "prompt": ("UserPromptSubmit", {"prompt": prompt}),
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


def wait_until_idle(server):
    """A new server prepares its indexes for a few seconds, while a person types the first prompt."""
    while server.cpu_percent(interval=0.8) > 2:
        pass


class HookBench:
    """Times one store. `samples` holds milliseconds by row and column."""

    def __init__(self, options, count):
        self.options = options
        self.store = Bench(options.repository, options.work / str(count), count)
        self.root = self.store.root
        self.store.undo_writes()
        self.store.run("moorline", "index")
        self.store.run("moorline", "check")
        self.paths = [ref.partition("::")[0] for ref in self.store.refs[:count]]
        self.samples = defaultdict(list)
        self.outputs = Counter()

    def time(self, cell, command, text, environment=None):
        """Run a command. Without a cell to put its time in, it only warms up."""
        if cell:
            time.sleep(self.options.pause)
        started = time.perf_counter()
        done = subprocess.run(
            command, input=text.encode(), capture_output=True, check=True, cwd=self.root, env=environment
        )
        if cell:
            self.samples[cell].append(1000 * (time.perf_counter() - started))
            self.outputs[cell] += len(done.stdout) > len("{}\n")

    def rounds(self):
        """Yield whether a round counts, its file and its prompt. The first round only warms up."""
        for number in range(self.options.rounds + 1):
            prompt = " ".join(self.store.texts[number].split()[:12])
            yield number > 0, self.root / self.paths[number], prompt

    def hooks(self, column, events, suffix=""):
        trace = self.options.work / "trace"
        trace.write_text("")
        environment = os.environ | {"MOORLINE_HOOK_TRACE": str(trace)}
        for counts, file, prompt in self.rounds():
            session, original = os.urandom(8).hex(), file.read_bytes()
            try:
                for name in events:
                    if name == "after edit":
                        file.write_bytes(original + f"# {session}\n".encode())  # New bytes must be parsed.
                    event = claude_event(name, self.root, session, file, prompt)
                    cell = (name + suffix, column) if counts else None
                    self.time(cell, [PROGRAMS / "moorline-hook", "claude"], event, environment)
            finally:
                file.write_bytes(original)
        answered_by = set(trace.read_text().splitlines())
        if answered_by != {column}:
            sys.exit(f"The hooks should have been answered by {column}, and were by {answered_by}.")

    def tools(self, call):
        for counts, _, prompt in self.rounds():
            symbol = self.store.anchor().rpartition("::")[2]
            calls = {
                "recall": {"query": prompt},
                "remember": {"text": self.store.text(), "anchors": [self.store.anchor()]},
                "remember, by a name": {"text": f"{self.store.text()} See `{symbol}`."},
            }
            for name, arguments in calls.items():
                time.sleep(self.options.pause if counts else 0)
                started = time.perf_counter()
                result = call(name.partition(",")[0], arguments)
                if result.is_error:
                    sys.exit(result.content[0].text)
                if counts:
                    self.samples[f"MCP {name}", "server"].append(1000 * (time.perf_counter() - started))
        self.store.undo_writes()

    def peer(self):
        home = self.store.work / "peer"
        home.mkdir(exist_ok=True)
        environment = os.environ | {"HOME": str(home)}
        memories = [
            {"text": text, "path": path} for text, path in zip(self.store.texts, self.paths, strict=True)
        ]
        self.time(None, shlex.split(self.options.peer_load), json.dumps(memories), environment)
        for counts, file, prompt in self.rounds():
            for name, command in (
                ("before edit", self.options.peer_edit),
                ("prompt", self.options.peer_prompt),
            ):
                words = [prompt if word == "{prompt}" else word for word in shlex.split(command)]
                event = claude_event(name, self.root, "peer", file, prompt)
                self.time((name, "peer") if counts else None, words, event, environment)

    @contextmanager
    def server(self):
        """Run an MCP server, and yield a function that calls its tools."""
        parameters = StdioServerParameters(
            command="moorline", args=["mcp", "--agent", "claude"], cwd=self.root, env=dict(os.environ)
        )
        with (
            start_blocking_portal() as portal,
            portal.wrap_async_context_manager(Client(parameters)) as client,
        ):
            wait_until_idle(psutil.Process().children()[0])
            yield lambda name, arguments: portal.call(client.call_tool, name, arguments)

    @contextmanager
    def guards(self):
        with moorline.open(self.root) as project:
            for number in range(self.options.guards):
                template = GUARDS[number % len(GUARDS)]
                guard = {key: [each.format(number) for each in values] for key, values in template.items()}
                project.rules.add(f"Guard {number}.", **guard)
        try:
            yield
        finally:
            self.store.run("git", "checkout", "-q", ".")
            self.store.run("git", "clean", "-qfd")

    def measure(self):
        """Fill `samples`, and return the server's memory in MB."""
        events, suffix = self.options.events.split(","), f", {self.options.guards} guards"
        guarded_events = [name for name in events if name in GUARDED_EVENTS]
        with self.server() as call:
            self.hooks("server", events)
            self.tools(call)
            megabytes = max(child.memory_info().rss for child in psutil.Process().children()) / 1e6
        if self.options.peer_load:
            self.peer()
        self.hooks("in process", events)
        if self.options.guards:
            with self.guards():
                with self.server():
                    self.hooks("server", guarded_events, suffix)
                self.hooks("in process", guarded_events, suffix)
        return megabytes

    def describe(self, cell):
        times = self.samples[cell]
        return f"{statistics.median(times):.1f} ({min(times):.1f})" + ("*" if self.outputs[cell] else "")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("repository", type=Path)
    parser.add_argument("work", type=lambda text: Path(text).resolve())
    parser.add_argument("--memories", default="100,1000,10000")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--pause", type=float, default=1.0, help="Seconds before each call.")
    parser.add_argument("--guards", type=int, default=20, help="0 leaves those rows out.")
    parser.add_argument("--events", default=USUAL_EVENTS, help=f"Also: {OTHER_EVENTS}.")
    for name in ("load", "edit", "prompt"):
        parser.add_argument(f"--peer-{name}", metavar="COMMAND")
    options = parser.parse_args()
    if len({bool(options.peer_load), bool(options.peer_edit), bool(options.peer_prompt)}) > 1:
        parser.error("Give all three of the peer's commands, or none.")

    use_scratch_home(options.work / "home")
    os.environ["MOORLINE_HOOK_SECONDS"] = "60"  # A hook that is cut short would look quick.

    cells_by_count = {}
    for count in map(int, options.memories.split(",")):
        bench = HookBench(options, count)
        megabytes = bench.measure()
        bench.time(("bare interpreter", "in process"), [sys.executable, "-c", "import os; os._exit(0)"], "")
        cells = {", ".join(cell): bench.describe(cell) for cell in bench.samples}
        cells_by_count[count] = cells | {"server memory, MB": f"{megabytes:.0f}"}
    print_table("Milliseconds: median (least). A star means that the hook gave context.", cells_by_count)


if __name__ == "__main__":
    main()
