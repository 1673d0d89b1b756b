"""List the warnings about instruction files in real repositories, then remove things that those files mention.

    python benchmarks/dead_references.py CLONE... [--removals N] [--seed N]

Each warning is printed with its line, for labelling. Then, in a copy of each clone, N things that its root
instruction files have in backticks are deleted or renamed, one commit each: paths, symbols, and targets or
scripts in turn. They are chosen by a plain pattern, not by Moorline's own recognition. The clones are only read.
"""

import argparse
import os
import random
import re
import subprocess
import tempfile
from collections.abc import Iterator
from itertools import chain, zip_longest
from pathlib import Path
from typing import NamedTuple

from moorline.base.findings import Finding
from moorline.project import open_project

INSTRUCTIONS = ("AGENTS.md", "CLAUDE.md", "GEMINI.md", ".github/copilot-instructions.md")
NOT_PROSE = (":!*.md", ":!*.mdc", ":!*.mdx")
DEFINERS = ("Makefile", "package.json", "justfile")
COMMAND = r"\b(?:make|just|(?:npm|pnpm|bun|yarn) run|pnpm|yarn) ([\w:-]+)"


class Thing(NamedTuple):
    kind: str
    name: str


def git(folder: Path, *arguments: str) -> str:
    identity = ("-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid")
    done = subprocess.run(["git", *identity, *arguments], cwd=folder, capture_output=True, check=True)
    return done.stdout.decode(errors="replace")


def warnings(root: Path) -> list[Finding]:
    with open_project(root) as project:
        return [finding for finding in project.gate.check().findings if finding.rule == "instructions"]


def mentioned_things(root: Path, chance: random.Random) -> list[Thing]:
    text = "\n".join(read(root / name) for name in INSTRUCTIONS)
    spans = sorted({span.removesuffix("()") for span in re.findall(r"`([^`\s]+)`", text)})
    files = git(root, "ls-files").splitlines()
    paths = [
        span
        for span in spans
        if not span.endswith(INSTRUCTIONS)
        and 0 < sum(file == span or file.startswith(f"{span.rstrip('/')}/") for file in files) <= 100
    ]
    with open_project(root) as project:
        defined = {symbol.name.rpartition(".")[2] for symbol in project.code.view().all_symbols()}
    # A plain word such as `main` is seldom meant as the symbol that happens to have that name.
    symbols = [span for span in spans if span in defined and span not in paths and re.search("[A-Z_]", span)]
    definitions = "\n".join(read(root / name) for name in DEFINERS)
    targets = sorted(name for name in set(re.findall(COMMAND, text)) if re.search(heading(name), definitions))
    groups = [
        [Thing(kind, name) for name in chance.sample(names, len(names))]
        for kind, names in (("path", paths), ("symbol", symbols), ("target", targets))
    ]
    return [thing for thing in chain.from_iterable(zip_longest(*groups)) if thing]


def heading(target: str) -> str:
    return rf'(?m)(?:^|(?<="))({re.escape(target)})(?="?:\s)'


def read(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace") if path.is_file() else ""


def remove(root: Path, thing: Thing, chance: random.Random) -> None:
    if thing.kind == "path":
        path = Path(thing.name)
        renamed = path.with_name(f"moved_{path.name}")
        git(root, *(("rm", "-rq", str(path)) if chance.random() < 0.5 else ("mv", str(path), str(renamed))))
        return
    is_target = thing.kind == "target"
    holders = DEFINERS if is_target else git(root, "grep", "-lwFI", thing.name, "--", *NOT_PROSE).splitlines()
    pattern = heading(thing.name) if is_target else rf"\b({re.escape(thing.name)})\b"
    for file in (root / holder for holder in holders):
        if file.is_file() and not file.is_symlink():
            file.write_text(re.sub(pattern, r"\g<1>2", read(file)), encoding="utf-8")


def removals(root: Path, count: int, chance: random.Random) -> Iterator[tuple[Thing, bool]]:
    """Yield each thing that was removed, and True if a new warning names it."""
    start, before = git(root, "rev-parse", "HEAD").strip(), set(warnings(root))
    for thing in mentioned_things(root, chance)[:count]:
        remove(root, thing, chance)
        git(root, "commit", "-qam", f"Remove {thing.name}")
        named = (finding.message.split("`")[1] for finding in set(warnings(root)) - before)
        yield thing, any(thing.name.rstrip("/") in name for name in named)
        git(root, "reset", "-q", "--hard", start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("clones", type=Path, nargs="+")
    parser.add_argument("--removals", type=int, default=3, help="things to remove from each clone")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    warned, results = 0, []
    for clone in options.clones:
        with tempfile.TemporaryDirectory() as scratch:
            os.environ |= {"MOORLINE_HOME": f"{scratch}/home", "MOORLINE_SEARCH_SEMANTIC": "false"}
            root = Path(scratch, "copy")
            git(Path(scratch), "clone", "--shared", str(clone.resolve()), str(root))
            print(f"## {clone.name} at {git(root, 'rev-parse', '--short', 'HEAD').strip()}")
            for finding in warnings(root):
                warned += 1
                line = read(root / finding.path).split("\n")[finding.line - 1]
                print(f"{finding.path}:{finding.line}: {finding.message}\n    > {line.strip()[:300]}")
            for thing, is_reported in removals(root, options.removals, random.Random(options.seed)):
                results.append(is_reported)
                print(f"{'reported' if is_reported else 'MISSED'}: the {thing.kind} {thing.name}")
    print(f"{warned} warnings to label. {sum(results)} of {len(results)} removals were reported.")


if __name__ == "__main__":
    main()
