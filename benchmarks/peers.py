"""Moorline and other tools, with the same memories and the same calls, in one run.

    python benchmarks/peers.py REPOSITORY WORK PEER.toml... [--memories 100,1000,10000] [--rounds N]

stores.py describes REPOSITORY and WORK. Each peer gets its own clone and home in WORK, which are kept.
A figure is the median wall time after a pause. The first round only warms up. A peer's file says how to call it,
and leaves out what the peer does not offer:

    name = "Other"
    installed = "/opt/other"         # The folder whose size is reported.
    max_memories = 1000              # Larger stores are skipped.
    environment = { OTHER_LOG = "off" }
    load = "other import"            # Reads a JSON list of objects with `text` and `path`.
    before_edit = "other hook"       # Reads Claude Code's event.
    prompt = "other search {prompt}" # Reads that event too.
    check = "other verify"           # Checks every memory against the code.
    server = "other mcp"
    recall = { tool = "search", arguments = { query = "{prompt}", folder = "{root}" } }
    remember = { tool = "save", arguments = { text = "{text}", files = ["{path}"] } }

Each call asks for one memory. The last table counts the replies that held it, since a tool that finds nothing
would look quick.
"""

import json
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import tomllib
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path

from hooks import claude_event
from stores import (
    MOORLINE_SERVER,
    figure,
    mcp_server,
    open_store,
    print_table,
    store_parser,
    use_scratch_home,
)

MOORLINE = {
    "name": "Moorline",
    "installed": sys.prefix,
    "before_edit": "moorline-hook claude",
    "prompt": "moorline-hook claude",
    "check": "moorline check",
    "server": shlex.join(MOORLINE_SERVER),
    "recall": {"tool": "recall", "arguments": {"query": "{prompt}"}},
    "remember": {"tool": "remember", "arguments": {"text": "{text}", "anchors": ["{ref}"]}},
}
# In the order of the calls. The writes come last, so that the others find the store as it was loaded.
LABELS = {
    "before_edit": "Hook before an edit",
    "prompt": "Hook at a prompt",
    "check": "Check of every memory",
    "recall": "Recall over MCP",
    "remember": "Write over MCP",
}
EVENTS = {"before_edit": "before edit", "prompt": "prompt"}
SEARCHES = ("before_edit", "prompt", "recall")
SERVER_MEMORY, INSTALL_SIZE = "The server's memory in MB", "Install size in MB"


def filled(template, values):
    """Return the template with the values in its strings, at any depth."""
    if isinstance(template, dict):
        return {key: filled(part, values) for key, part in template.items()}
    if isinstance(template, list):
        return [filled(part, values) for part in template]
    return template.format(**values) if isinstance(template, str) else template


class Contender:
    """One tool, on one store."""

    def __init__(self, description, bench, root, environment):
        self.description, self.bench, self.root, self.environment = description, bench, root, environment

    def run(self, name, text="", **values):
        command = filled(shlex.split(self.description[name]), values)
        done = subprocess.run(
            command, input=text, capture_output=True, text=True, cwd=self.root, env=self.environment
        )
        if done.returncode:
            sys.exit(f"{command} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
        return done.stdout

    def call(self, name, case, server):
        """Make one call, and return its reply."""
        if name in EVENTS:
            event = claude_event(EVENTS[name], self.root, os.urandom(8).hex(), case)
            return self.run(name, event, prompt=case.prompt)
        if name == "check":
            return self.run(name)
        ref = self.bench.anchor()
        values = {"prompt": case.prompt, "root": self.root, "text": self.bench.text()}
        values |= {"ref": ref, "path": ref.partition("::")[0]}
        return server.call(
            self.description[name]["tool"], filled(self.description[name]["arguments"], values)
        )

    def measure(self, options):
        """Return the figures by row, and the number of replies that held their memory, by row."""
        warm_up, *cases = self.bench.cases(options.rounds + 1)
        figures, found = {}, {}
        # The oldest handshake is the one that every server knows.
        with mcp_server(
            shlex.split(self.description["server"]), self.root, self.environment, mode="legacy"
        ) as server:
            for name in (name for name in LABELS if name in self.description):
                self.call(name, warm_up, server)
                samples, hits = [], 0
                for case in cases:
                    time.sleep(options.pause)
                    started = time.perf_counter()
                    reply = self.call(name, case, server)
                    samples.append(1000 * (time.perf_counter() - started))
                    hits += case.is_in(reply)
                figures[LABELS[name]] = statistics.median(samples)
                if name in SEARCHES:
                    found[LABELS[name]] = hits
            figures[SERVER_MEMORY] = server.megabytes()
        return figures, found


@contextmanager
def set_up(description, bench, repository):
    """Yield a contender whose store is loaded, and undo its writes afterwards."""
    if description is MOORLINE:
        bench.undo_writes()
        bench.run("moorline", "index")
        yield Contender(description, bench, bench.root, dict(os.environ))
        bench.undo_writes()
        return
    folder = bench.work / "peers" / description["name"].lower().replace(" ", "-")
    environment = os.environ | {"HOME": str(folder / "home")} | description.get("environment", {})
    contender = Contender(description, bench, folder / "repository", environment)
    loaded = folder.with_name(f"{folder.name}.loaded")
    shutil.rmtree(folder, ignore_errors=True)
    if loaded.exists():
        shutil.copytree(loaded, folder, symlinks=True)
    else:
        (folder / "home").mkdir(parents=True)
        subprocess.run(["git", "clone", "-q", repository, contender.root], check=True)
        memories = [
            {"text": text, "path": bench.refs[number % len(bench.refs)].partition("::")[0]}
            for number, text in enumerate(bench.texts)
        ]
        contender.run("load", json.dumps(memories))
        with tempfile.TemporaryDirectory(dir=folder.parent) as aside:
            shutil.copytree(folder, Path(aside, "copy"), symlinks=True).rename(loaded)
    yield contender


def installed_megabytes(folder):
    return int(subprocess.check_output(["du", "-sk", folder]).split()[0]) * 1024 / 1e6


def print_comparison(title, figures_by_tool):
    """Print each tool's figures by row, with each peer's divided by Moorline's."""
    ours = figures_by_tool.pop(MOORLINE["name"])
    order = [*LABELS.values(), SERVER_MEMORY, INSTALL_SIZE]
    rows = [row for label in order for row in ours if row.startswith(label)]
    columns = {MOORLINE["name"]: {row: figure(ours[row]) for row in rows}}
    for name, figures in figures_by_tool.items():
        columns[name] = {row: figure(value) for row, value in figures.items()}
        columns[f"{name} / Moorline"] = {row: ratio(value / ours[row]) for row, value in figures.items()}
    print_table(title, columns)


def ratio(value):
    return f"{value:.2f}" if value < 1 else figure(value)


def main():
    parser = store_parser(__doc__, rounds=5)
    parser.add_argument("peers", type=Path, nargs="+")
    parser.add_argument("--pause", type=float, default=1.0, help="Seconds before each call.")
    parser.add_argument("--load-only", action="store_true", help="Load the stores, and time nothing.")
    options = parser.parse_args()
    use_scratch_home(options.work / "home")
    os.environ["MOORLINE_HOOK_SECONDS"] = "60"  # A hook that is cut short would look quick.
    tools = [MOORLINE, *(tomllib.loads(file.read_text()) for file in options.peers)]
    figures_by_tool, hits_by_tool = defaultdict(dict), defaultdict(dict)
    for count in options.memories:
        bench = open_store(options, count)
        for tool in (tool for tool in tools if count <= tool.get("max_memories", count)):
            with set_up(tool, bench, options.repository) as contender:
                if options.load_only:
                    continue
                figures, hits = contender.measure(options)
            print(tool["name"], count, figures, hits, file=sys.stderr)
            figures_by_tool[tool["name"]] |= {f"{row}, at {count:,}": value for row, value in figures.items()}
            hits_by_tool[tool["name"]] |= {f"{row}, at {count:,}": value for row, value in hits.items()}
    if not options.load_only:
        for tool in tools:
            figures_by_tool[tool["name"]][INSTALL_SIZE] = installed_megabytes(tool["installed"])
        print_comparison(f"Milliseconds, on {options.repository.name}", figures_by_tool)
        print_table(f"Replies that held the memory, of {options.rounds}", hits_by_tool)


if __name__ == "__main__":
    main()
