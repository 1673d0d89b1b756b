"""Times `moorline arch check` as a whole process, beside tach and grimp, and on generated trees.

    python benchmarks/architecture.py peers PATH/TO/django/django --programs VENV/bin
    python benchmarks/architecture.py scale
    python benchmarks/architecture.py edits

`edits` times the pre-edit hook under a strict policy, in generated repositories of 3,000 source files.
`--programs` is the folder of a Python that has tach and grimp. Each time is in milliseconds: wall
time, then in brackets CPU time, user and system, with child processes. Linux and macOS only.
"""

import argparse
import json
import os
import re
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from moorline.core.actors import AGENT_MARKERS

MOORLINE = str(Path(sys.executable).with_name("moorline"))
CHECK = [MOORLINE, "arch", "check", "--strict"]
STATES = ("warm", "one file edited", "one import added", "cold")
POLICY = ".moorline/architecture.toml"
SCALE_POLICY = """\
[[layers]]
name = "all"
paths = ["app/**"]
may_import = []
[[forbidden]]
from = ["app/p0/m0.py"]
to = ["{last}"]
indirect = true
[[cycles]]
"""
# By file ending: a file, an import of one of the repository's, and an import of a package.
LANGUAGES = {
    "py": ("class {name}: ...\n", "from shop.{package} import {name}\n", "import requests\n"),
    "java": (
        "package shop.{package};\nclass {name} {{}}\n",
        "import shop.{package}.{name};\n",
        "import org.a.B;\n",
    ),
    "kt": ("package shop.{package}\nclass {name}\n", "import shop.{package}.{name}\n", "import org.a.B\n"),
    "cs": ("namespace shop.{package};\nclass {name} {{}}\n", "using shop.{package};\n", "using Dapper;\n"),
    "swift": ("class {name} {{}}\n", "import Foundation\n", "import Alamofire\n"),
    "cc": ("class {name} {{}};\n", '#include "{package}/{name}.cc"\n', "#include <boost/any.hpp>\n"),
}


class Timing(NamedTuple):
    wall: float
    cpu: float

    def __str__(self):
        return f"{self.wall:.0f} ({self.cpu:.0f})"


def median(timings):
    return Timing(*map(statistics.median, zip(*timings, strict=True)))


def run(command, folder, expect=0, stdin=""):
    """The command's timing and output."""
    dropped = {*AGENT_MARKERS, "MOORLINE_AGENT", "PYTHONDONTWRITEBYTECODE"}
    variables = {name: value for name, value in os.environ.items() if name not in dropped}
    variables["MOORLINE_HOME"] = str(folder.parent / "home")
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    start = time.perf_counter()
    done = subprocess.run(command, cwd=folder, env=variables, input=stdin, capture_output=True, text=True)
    wall = time.perf_counter() - start
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if done.returncode != expect:
        sys.exit(f"{command} exited with {done.returncode}:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return Timing(1000 * wall, 1000 * cpu), done.stdout


def add_to_git(folder):
    run(["git", "init", "-q"], folder)
    run(["git", "add", "-A"], folder)
    identity = ["-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.invalid"]
    run(["git", *identity, "-c", "gc.auto=0", "commit", "-q", "--no-gpg-sign", "-m", "Start"], folder)


def beside_peers(package, programs, rounds, folder):
    name = package.name
    shutil.copytree(package, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    add_to_git(folder)
    # Both tools get the same policy: each subpackage is a module that may import what it imports today.
    run([MOORLINE, "arch", "init"], folder)
    run([MOORLINE, "arch", "baseline"], folder)  # Bundled scripts import files that are not there.
    modules = [name, *(f"{name}.{init.parent.name}" for init in sorted(package.glob("*/__init__.py")))]
    tables = "".join(f'[[modules]]\npath = "{module}"\ndepends_on = []\n' for module in modules)
    (folder / "tach.toml").write_text(f'source_roots = ["."]\n{tables}')
    run([programs / "tach", "sync"], folder)
    grimp = [programs / "python", "-c", f"import grimp; grimp.build_graph({name!r})"]
    tools = {
        "moorline arch check": (CHECK, ".git/moorline"),
        "tach check": ([programs / "tach", "check"], ".tach"),
        "grimp, graph only": (grimp, ".grimp_cache"),
    }
    times = {(tool, state): [] for tool in tools for state in STATES}
    for _ in range(rounds):
        for tool, (command, cache) in tools.items():
            shutil.rmtree(folder / cache, ignore_errors=True)
            times[tool, "cold"].append(run(command, folder)[0])
            times[tool, "warm"].append(run(command, folder)[0])
            for state, line in [("one file edited", "# Edited.\n"), ("one import added", "import os\n")]:
                with open(folder / name / "__init__.py", "a") as file:
                    file.write(line)
                times[tool, state].append(run(command, folder)[0])
    print(run(CHECK, folder)[1].splitlines()[-1])
    print(f"| Median of {rounds} | Warm | One file edited | One import added | Cold |\n|---|---|---|---|---|")
    for tool in tools:
        print(f"| {tool} |", *(f"{median(times[tool, state])} |" for state in STATES))


def generate(folder, count, imports_of):
    def place(number):
        return f"app/p{number // 100}/m{number}"

    for number in range(count):
        file = folder / f"{place(number)}.py"
        file.parent.mkdir(parents=True, exist_ok=True)
        lines = [f"import {place(other).replace('/', '.')}\n" for other in imports_of(number, count)]
        file.write_text(f"{''.join(lines)}NUMBER = {number}\n")
    (folder / POLICY).parent.mkdir()
    (folder / POLICY).write_text(SCALE_POLICY.format(last=f"{place(count - 1)}.py"))
    add_to_git(folder)


def at_scale(folder):
    # Each closes a cycle and breaks the indirect rule, so the walks cover the whole graph.
    shapes = {
        "tree": (
            (12_500, 25_000, 50_000),
            lambda n, count: [m for m in (2 * n + 1, 2 * n + 2) if m < count] or [0],
        ),
        "chain": ((2_500, 5_000, 10_000), lambda n, count: [(n + 1) % count]),
    }
    print("| Shape | Files | Warm | Cold | Warm, µs a file | Cold, µs a file |\n|---|---|---|---|---|---|")
    for shape, (counts, imports_of) in shapes.items():
        for count in counts:
            generate(folder, count, imports_of)
            cold, _ = run(CHECK, folder, expect=1)
            warm, output = run(CHECK, folder, expect=1)
            if f"{count} files reach each other" not in output or "Reaches" not in output:
                sys.exit(f"The check missed the cycle or the chain:\n{output}")
            each = f"{1000 * warm.wall / count:.0f} | {1000 * cold.wall / count:.0f}"
            print(f"| {shape} | {count} | {warm} | {cold} | {each} |", flush=True)
            shutil.rmtree(folder)


def edits(folder):
    hook = [f"{MOORLINE}-hook", "claude"]
    print("| Files | First | Own import | Package | Denied |\n|---|---|---|---|---|")
    for ending, (text, own, external) in LANGUAGES.items():
        for number in range(3000):
            file = folder / f"shop/p{number // 30}/C{number}.{ending}"
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text.format(package=file.parent.name, name=file.stem) + "\n" * 4000)
        (folder / POLICY).parent.mkdir()
        (folder / POLICY).write_text('mode = "strict"\n[[packages]]\ndenied = ["banned"]\n')
        add_to_git(folder)
        run(CHECK, folder)

        def timed(line, rounds, denied=False, path=f"shop/p0/New.{ending}"):
            times = []
            for _ in range(rounds):
                # New bytes each time, so that there is something to parse.
                given = {"file_path": path, "content": line + " " * int.from_bytes(os.urandom(1)) + "\n"}
                event = {"hook_event_name": "PreToolUse", "session_id": "s", "cwd": str(folder)}
                timing, said = run(
                    hook, folder, stdin=json.dumps(event | {"tool_name": "Write", "tool_input": given})
                )
                if ("would break" in said) != denied:
                    sys.exit(f"Unexpected answer to {line!r}: {said!r}")
                times.append(timing)
            return str(median(times))

        own = own.format(package="p50", name="C1500")
        banned = re.sub("requests|org|Dapper|Alamofire|boost", "banned", external)
        row = [timed(own, 1), timed(own, 7), timed(external, 7), timed(banned, 3, denied=True)]
        print(f"| .{ending} |", " | ".join(row), "|", flush=True)
        shutil.rmtree(folder)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    kinds = parser.add_subparsers(dest="kind", required=True)
    peers = kinds.add_parser("peers")
    peers.add_argument("package", type=Path)
    peers.add_argument("--programs", type=Path, required=True)
    peers.add_argument("--rounds", type=int, default=7)
    kinds.add_parser("scale")
    kinds.add_parser("edits")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "repository"
        if options.kind == "peers":
            beside_peers(options.package.resolve(), options.programs.absolute(), options.rounds, folder)
        else:
            {"scale": at_scale, "edits": edits}[options.kind](folder)


if __name__ == "__main__":
    main()
