"""CPU time of the operations on memory through the library, the command line and MCP.

    python benchmarks/speed.py REPOSITORY WORK [--memories N] [--memkernel VENV/bin] [--only PART,...]

REPOSITORY is cloned into WORK, which is kept so that a second run need not embed again. Each memory is two
sentences of the repository's own prose, saved with `remember` and anchored to one of its functions. Every second
one also says what that function calls. Queries are words from other sentences, and none is asked twice.
`--memkernel` gives MemKernel the same texts and the same calls. Linux and macOS only.
"""

import argparse
import json
import os
import random
import re
import resource
import shutil
import statistics
import subprocess
import sys
from pathlib import Path

import anyio
import psutil
from mcp import Client, StdioServerParameters

import moorline
from moorline.core.actors import AGENT_MARKERS
from moorline.storage import folder_watch

PROGRAMS = Path(sys.executable).parent
PARTS = ("cold", "cli", "library", "mcp")
GIT_COMMIT = ("git", "-c", "user.name=bench", "-c", "user.email=bench@example.invalid", "commit", "-qnm")
LOAD_MEMKERNEL = """
import sys
from memkernel.config import MemKernelSettings
from memkernel.core.models import MemoryType
from memkernel.factory import build_service
service = build_service(MemKernelSettings())
for line in sys.stdin:
    service.retain(content=line.strip(), type=MemoryType.FACT)
"""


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
        return self.fresh.choice(self.refs[:500])

    def write_drafts(self):
        with moorline.open(self.root, agent="claude") as project:
            self.drafts = [
                project.memory.remember(self.text(), anchors=[self.anchor()]).id for _ in range(120)
            ]
            project.memory.embed_backlog()

    def text(self):
        return " ".join(self.fresh.sample(self.sentences, 2))

    def run(self, *command, folder=None):
        """Milliseconds of CPU, with child processes."""
        before = cpu_ms(resource.RUSAGE_CHILDREN)
        done = subprocess.run(command, cwd=folder or self.root, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{command} exited with {done.returncode}:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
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


def report(label, value, unit="ms"):
    print(f"{label:52}{value:10.1f} {unit}", flush=True)


def cold(bench):
    clone, tree = bench.work / "clone", bench.work / "tree"
    for folder in (clone, tree):
        shutil.rmtree(folder, ignore_errors=True)
    bench.run("git", "clone", "-q", ".", clone)
    build = (sys.executable, "-c", "import moorline; moorline.open().code.build()")
    report("first code index", bench.run(*build, folder=clone))
    for command in (["recall", bench.query()], ["check"]):
        shutil.rmtree(clone / ".git/moorline")
        report(f"fresh clone, first {command[0]}", bench.run("moorline", *command, folder=clone))

    def recall_after(label, *change, folder=clone):
        bench.run(*change, folder=clone)
        report(f"recall after {label}", bench.run("moorline", "recall", bench.query(), folder=folder))

    tip = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=clone, text=True).strip()
    aside = sorted((clone / ".moorline/memory").glob("*.md"))[:1000]
    bench.run("git", "checkout", "-qb", "behind", folder=clone)
    bench.run("git", "rm", "-q", *aside, folder=clone)
    bench.run(*GIT_COMMIT, "Fewer", folder=clone)
    bench.run("moorline", "recall", bench.query(), folder=clone)
    recall_after(f"a pull or switch brings {len(aside):,}", "git", "checkout", "-q", tip)
    recall_after(f"a switch takes {len(aside):,} away", "git", "checkout", "-q", "behind")
    recall_after("adding a worktree", "git", "worktree", "add", "-qf", "--detach", tree, folder=tree)
    report("check in that worktree", bench.run("moorline", "check", folder=tree))


def operations(bench):
    """Each label's MCP tool, and a function that gives its arguments anew for each call.

    The ids are those of drafts by the same agent, which it may change without review.
    """
    anchor = bench.anchor
    return {
        "recall": ("recall", lambda: {"query": bench.query()}),
        "recall a path": ("recall", lambda: {"path": anchor().partition("::")[0]}),
        "remember": ("remember", lambda: {"text": bench.text()}),
        "remember, anchored": ("remember", lambda: {"text": bench.text(), "anchors": [anchor()]}),
        "remember, a name in backticks": (
            "remember",
            lambda: {"text": f"`{anchor().partition('::')[2]}`: {bench.text()}"},
        ),
        "get": ("get", lambda: {"id": bench.fresh.choice(bench.drafts)}),
        "ask": ("ask", lambda: {"id": bench.fresh.choice(bench.drafts), "question": bench.query()}),
        "edit": ("edit", lambda: {"id": bench.fresh.choice(bench.drafts), "text": bench.text()}),
        "verify": ("verify", lambda: {"id": bench.fresh.choice(bench.drafts), "text": bench.text()}),
        "forget": ("forget", lambda: {"id": bench.drafts.pop()}),
        "find_code": ("find_code", lambda: {"query": bench.query()}),
        "list 50": ("list", lambda: {"limit": 50}),
        "status": ("status", dict),
        "check": ("check", dict),
        "consolidate": ("consolidate", dict),
    }


def rounds_for(tool):
    return {"status": 2, "check": 2, "consolidate": 2, "list": 20, "recall": 300}.get(tool, 100)


def cli(bench):
    def arguments_for(tool, given):
        first = [given.pop(name) for name in ("id", "question", "query") if name in given]
        first += [given.pop("text")] if tool == "remember" else []
        given["anchor"] = given.pop("anchors", [None])[0]
        options = [f"--{name}={value}" for name, value in given.items() if value]
        return [*(["arch", "reuse"] if tool == "find_code" else [tool]), *first, *options]

    commands = {
        label: lambda tool=tool, given=given: arguments_for(tool, given())
        for label, (tool, given) in operations(bench).items()
    }
    commands |= {
        "recall --keyword": lambda: ["recall", "--keyword", bench.query()],
        "check --staged": lambda: ["check", "--staged", "--warn-stale"],
        "list all": lambda: ["list"],
        "inbox": lambda: ["inbox"],
        "approve": lambda: ["approve", bench.drafts.pop()],
    }
    for label, arguments in commands.items():
        rounds = 1 if label == "consolidate" else 5
        report(f"CLI {label}", statistics.median(bench.run("moorline", *arguments()) for _ in range(rounds)))


def library(bench):
    with moorline.open(bench.root) as project:
        elsewhere = {
            "ask": project.documents.ask,
            "find_code": project.reuse.find,
            "status": project.briefing.status,
            "check": project.gate.check,
        }
        for label, (tool, arguments) in operations(bench).items():
            call, rounds = elsewhere.get(tool) or getattr(project.memory, tool), rounds_for(tool)
            call(**arguments())
            started = cpu_ms(resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
            for _ in range(rounds):
                call(**arguments())
            report(
                f"library {label}",
                (cpu_ms(resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN) - started) / rounds,
            )


async def over_mcp(name, server, calls, rounds, **options):
    """The mean CPU time of the server's process, which is all that the kernel counts finely enough."""
    async with Client(server, **options) as client:
        (process,) = psutil.Process().children()

        async def mean(tool, arguments, count, pause=0):
            before = sum(process.cpu_times()[:4])
            for _ in range(count):
                await anyio.sleep(pause)
                result = await client.call_tool(tool, arguments())
                assert not result.is_error, result.content
            return 1000 * (sum(process.cpu_times()[:4]) - before) / count

        for label, (tool, arguments) in calls.items():
            await mean(tool, arguments, 1 + rounds(tool) // 10)
            report(f"{name} {label}", await mean(tool, arguments, rounds(tool)))
            if label in ("recall", "remember, a name in backticks"):
                await anyio.sleep(8)  # The idle server embeds what was written.
                report(f"{name} {label}, after a pause", await mean(tool, arguments, 10, pause=1.2))
            if label in ("remember", "check", "consolidate"):
                report(f"{name} server memory after {label}", process.memory_info().rss / 1e6, "MB")


def mcp(bench):
    arguments = ["mcp", "--agent", "claude", "--tools", "all"]
    server = StdioServerParameters(command="moorline", args=arguments, cwd=bench.root, env=dict(os.environ))
    anyio.run(over_mcp, "MCP", server, operations(bench), rounds_for)


def memkernel(bench, programs):
    folder = bench.work / "memkernel"
    os.environ["ANONYMIZED_TELEMETRY"] = "False"
    if not folder.exists():
        folder.mkdir()
        texts = "\n".join(bench.texts).encode()
        subprocess.run([programs / "python", "-c", LOAD_MEMKERNEL], cwd=folder, input=texts, check=True)
    calls = {
        "recall": ("recall", lambda: {"query": bench.query(), "top_k": 10}),
        "remember": ("retain", lambda: {"content": bench.text(), "type": "fact"}),
    }
    server = StdioServerParameters(command=str(programs / "memkernel"), cwd=folder, env=dict(os.environ))
    anyio.run(lambda: over_mcp("MemKernel MCP", server, calls, lambda _: 30, mode="legacy"))


def use_scratch_home(home):
    """Act as a person with this home, and with this environment's programs and their bytecode."""
    for name in (*AGENT_MARKERS, "MOORLINE_AGENT", "PYTHONDONTWRITEBYTECODE"):
        os.environ.pop(name, None)
    home.mkdir(parents=True, exist_ok=True)
    os.environ.update(HOME=str(home), MOORLINE_HOME=str(home / "moorline"))
    os.environ["PATH"] = os.pathsep.join([str(PROGRAMS), os.environ["PATH"]])
    subprocess.run([sys.executable, "-m", "compileall", "-q", *moorline.__path__], check=True)


def print_table(title, cells_by_count):
    """Print Markdown with a column for each number of memories. Its cells are given by row."""
    print(f"\n| {title} |", *(f"{count:,} |" for count in cells_by_count))
    print("|---" * (1 + len(cells_by_count)) + "|")
    for row in dict.fromkeys(row for cells in cells_by_count.values() for row in cells):
        print(f"| {row} |", *(f"{cells.get(row, '')} |" for cells in cells_by_count.values()), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("repository", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--memories", type=int, default=10_000)
    parser.add_argument("--memkernel", type=Path)
    parser.add_argument("--only", default=",".join(PARTS))
    options = parser.parse_args()
    work = options.work.resolve()
    use_scratch_home(work / "home")
    bench = Bench(options.repository, work, options.memories)
    bench.run("moorline", "index")
    for part in filter(None, options.only.split(",")):
        bench.run("moorline", "recall", bench.query())
        try:
            if part in ("cli", "library", "mcp"):
                bench.write_drafts()
            globals()[part](bench)
        finally:
            bench.undo_writes()
    if options.memkernel:
        memkernel(bench, options.memkernel)


if __name__ == "__main__":
    main()
