"""The stores that the timing benchmarks share, and their common tools. Linux and macOS only.

REPOSITORY is cloned into WORK once for each number of memories. WORK is kept, so that a second run need not
embed again. Each memory is two sentences of the repository's own prose, saved with `remember` and anchored to
one of its functions. Every second one also says what that function calls.
"""

import argparse
import json
import os
import random
import re
import resource
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import psutil
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

import moorline
from moorline.core.actors import AGENT_MARKERS
from moorline.storage import folder_watch

PROGRAMS = Path(sys.executable).parent
GIT_COMMIT = ("git", "-c", "user.name=bench", "-c", "user.email=bench@example.invalid", "commit", "-qnm")
MOORLINE_SERVER = ("moorline", "mcp", "--agent", "claude")


class Case(NamedTuple):
    """A memory to ask for, with its file and a line of its function."""

    text: str
    path: str
    line: str

    @property
    def prompt(self):
        return " ".join(self.text.split()[2:14])

    def is_in(self, reply):
        """Look for the memory's first words. The prompt lacks them, so an echo of it does not count."""
        return " ".join(self.text.split()[:6]) in reply


class Bench:
    """A clone of the repository with `count` memories. `texts[n]` is anchored to `refs[n]`."""

    def __init__(self, repository, work, count):
        self.work, self.root = work, work / "repository"
        self.fresh = random.Random()
        contents = work / "contents.json"
        if not contents.exists():
            shutil.rmtree(self.root, ignore_errors=True)  # An interrupted run may have left it half filled.
            subprocess.run(["git", "clone", "-q", repository, self.root], check=True)
            contents.write_text(json.dumps(self._fill(count)))
        stored = json.loads(contents.read_text())
        self.sentences, self.refs, self.texts = stored["sentences"], stored["refs"], stored["texts"]

    def _fill(self, count):
        sentences, texts, chance = prose(self.root), [], random.Random(1)
        self.run("moorline", "init", "--agents", "claude")
        folder_watch.enable()  # As in a server. Otherwise each write lists the repository.
        with moorline.open(self.root) as project:
            symbols = functions(project)
            refs = [f"{symbol.path}::{symbol.name}" for symbol in symbols]
            for number in range(count):
                text = " ".join(chance.sample(sentences, 2))
                if number % 2:
                    text += claim_about(self.root, symbols[number % len(refs)])
                project.memory.remember(text, anchors=[refs[number % len(refs)]])
                texts.append(text)
        self.run("git", "add", "-A")
        self.run(*GIT_COMMIT, "Memories")
        return {"sentences": sentences, "refs": refs, "texts": texts}

    def query(self):
        words = self.fresh.choice(self.sentences).split()
        return " ".join(words[:9])

    def anchor(self):
        return self.fresh.choice(self.refs[: min(500, len(self.texts))])

    def text(self):
        return " ".join(self.fresh.sample(self.sentences, 2))

    def cases(self, count):
        """Return memories whose function an edit can name by its first line, each in another file."""
        cases = {}
        for text, ref in zip(self.texts, self.refs, strict=False):
            path, _, name = ref.partition("::")
            first_line = rf"^.*\b{re.escape(name.rpartition('.')[2])}\(.*[:{{]$"
            lines = re.findall(first_line, (self.root / path).read_text(), re.MULTILINE)
            if len(lines) == 1:
                cases.setdefault(path, Case(text, path, lines[0]))
            if len(cases) == count:
                return list(cases.values())
        sys.exit(f"Only {len(cases)} memories suit a round. Ask for fewer rounds.")

    def run(self, *command, folder=None):
        """Milliseconds of CPU, with child processes."""
        before = cpu_ms(resource.RUSAGE_CHILDREN)
        done = subprocess.run(command, cwd=folder or self.root, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"{command} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
        return cpu_ms(resource.RUSAGE_CHILDREN) - before

    def undo_writes(self):
        self.run("git", "clean", "-qfd", ".moorline/memory")


def cpu_ms(*whose):
    return 1000 * sum(usage.ru_utime + usage.ru_stime for usage in map(resource.getrusage, whose))


def functions(project):
    """Return the functions and methods in a fixed random order, with those of tests last."""
    symbols = [each for each in project.code.view().all_symbols() if each.kind in ("function", "method")]
    random.Random(2).shuffle(symbols)
    return sorted(symbols, key=lambda symbol: "test" in f"{symbol.path}::{symbol.name}")


def claim_about(root, symbol):
    """Return a sentence that names a function and the last thing that it calls, as real memories do."""
    body = (root / symbol.path).read_text(errors="replace").splitlines()[symbol.start : symbol.end]
    calls = re.findall(r"(\w{4,})\(", "\n".join(body))
    return f" `{symbol.name}` calls `{calls[-1]}`." if calls else f" See `{symbol.name}`."


def prose(root):
    files = sorted(path for path in root.rglob("*") if path.suffix in (".txt", ".md", ".rst"))
    text = "\n".join(path.read_text(errors="replace") for path in files if ".moorline" not in path.parts)
    paragraphs = (" ".join(block.split()) for block in text.replace("`", "").split("\n\n"))
    sentences = (sentence for block in paragraphs for sentence in re.split(r"(?<=\.) (?=[A-Z])", block))
    return sorted(
        {sentence for sentence in sentences if re.fullmatch(r"[A-Z][\w ,'()-]{50,200}\.", sentence)}
    )


class Server:
    """A running MCP server."""

    def __init__(self, portal, client, process):
        self._portal, self._client, self.process = portal, client, process

    def call(self, tool, arguments):
        """Return the text of the tool's reply."""
        result = self._portal.call(self._client.call_tool, tool, arguments)
        text = "\n".join(part.text for part in result.content)
        if result.is_error:
            raise RuntimeError(f"{tool} failed: {text}")
        return text

    def wait_until_idle(self):
        """A new server prepares its indexes for a few seconds, while a person types the first prompt."""
        while self.process.cpu_percent(interval=0.8) > 2:
            pass

    def megabytes(self):
        processes = [self.process, *self.process.children(recursive=True)]
        return sum(process.memory_info().rss for process in processes) / 1e6


@contextmanager
def mcp_server(command, folder, environment=os.environ, **client_options):
    parameters = StdioServerParameters(
        command=command[0], args=[*command[1:]], cwd=folder, env={**environment}
    )
    earlier = set(psutil.Process().children())
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(Client(parameters, **client_options)) as client,
    ):
        (process,) = set(psutil.Process().children()) - earlier
        server = Server(portal, client, process)
        server.wait_until_idle()
        yield server


def store_parser(description, rounds):
    """Return a parser of the arguments that choose the stores."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("repository", type=Path)
    parser.add_argument("work", type=lambda text: Path(text).resolve())
    parser.add_argument(
        "--memories", type=lambda text: [*map(int, text.split(","))], default="100,1000,10000"
    )
    parser.add_argument("--rounds", type=int, default=rounds)
    return parser


def open_store(options, count):
    """Return the store with this many memories, after filling it if it is missing."""
    return Bench(options.repository, options.work / str(count), count)


def use_scratch_home(home):
    """Act as a person with this home, and with this environment's programs and their bytecode."""
    for name in (*AGENT_MARKERS, "MOORLINE_AGENT", "PYTHONDONTWRITEBYTECODE"):
        os.environ.pop(name, None)
    home.mkdir(parents=True, exist_ok=True)
    os.environ.update(HOME=str(home), MOORLINE_HOME=str(home / "moorline"))
    os.environ["PATH"] = os.pathsep.join([str(PROGRAMS), os.environ["PATH"]])
    subprocess.run([sys.executable, "-m", "compileall", "-q", *moorline.__path__], check=True)


def figure(value):
    """Format a measurement, with a decimal only if it is small."""
    return f"{value:.1f}" if value < 9.95 else f"{value:,.0f}"


def print_table(title, cells_by_column):
    """Print Markdown. Each column gives its cells by row."""
    print(f"\n| {title} |", *(f"{column} |" for column in cells_by_column))
    print("|---" * (1 + len(cells_by_column)) + "|")
    for row in dict.fromkeys(row for cells in cells_by_column.values() for row in cells):
        print(f"| {row} |", *(f"{cells.get(row, '')} |" for cells in cells_by_column.values()), flush=True)


def print_with_goals(title, values_by_count, goals, format=figure):
    """Print a column for each number of memories, with the values that miss their goal in bold.

    `goals` gives some rows their maximum up to 1,000 memories, and their maximum above that.
    """
    columns = {}
    for count, values in values_by_count.items():
        cells = columns[f"{count:,}"] = {row: format(value) for row, value in values.items()}
        for row in goals.keys() & values.keys():
            small, large = goals[row]
            if values[row] > (small if count <= 1000 else large):
                cells[row] = f"**{cells[row]}**"
    measured = {row: goal for row, goal in goals.items() if any(row in cells for cells in columns.values())}
    columns["Goal at 1,000"] = {row: small for row, (small, _) in measured.items()}
    columns["Goal at 10,000"] = {row: large for row, (_, large) in measured.items()}
    print_table(title, columns)
