"""Measures both errors of the command guards. No command is ever run: each is only evaluated.

    python benchmarks/guards.py ordinary CLONE...    commands from CI files and docs that a default guard denies
    python benchmarks/guards.py denied FILE          ways of running a denied command that get through

`ordinary` takes clones of real repositories, and evaluates each command in its own clone. With `--deny PATTERN`
it also adds that guard, as a private rule. `tests/rules/denied_commands.txt` shows the format of FILE.
"""

import argparse
import os
import re
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import yaml

import moorline

_SHELL_FENCE = re.compile(r"(?ms)^[ \t]*```(sh|bash|shell|console|zsh)\b[^\n]*\n(.*?)^[ \t]*```")


def workflow_steps(clone: Path) -> Iterator[str]:
    for file in sorted(clone.glob(".github/workflows/*.y*ml")):
        for job in (yaml.safe_load(file.read_text()) or {}).get("jobs", {}).values():
            for step in job.get("steps", []):
                if isinstance(step.get("run"), str):
                    yield re.sub(r"\$\{\{.*?\}\}", "$VALUE", step["run"])


def documented_commands(clone: Path) -> Iterator[str]:
    for file in sorted(clone.rglob("*.md")):
        for _, block in _SHELL_FENCE.findall(file.read_text(errors="replace")):
            lines = [line.strip() for line in block.replace("\\\n", " ").splitlines()]
            # Where some lines have a prompt, the others are output.
            prompted = [line[2:] for line in lines if line.startswith("$ ")]
            yield from prompted or [line for line in lines if not line.startswith("#")]


def measure_ordinary(clones: list[Path], patterns: list[str]) -> None:
    total, denials = 0, Counter[str]()
    for clone in clones:
        commands = [
            text for text in dict.fromkeys([*workflow_steps(clone), *documented_commands(clone)]) if text
        ]
        total += len(commands)
        with moorline.open(clone) as project:
            rules = [
                project.rules.add(f"No {text}.", deny_commands=[text], tier="private") for text in patterns
            ]
            for command in commands:
                denial = project.actions.command(command)
                if denial:
                    denials[denial.rule] += 1
                    print(f"{clone.name}: {command[:200]!r}\n    {denial.reason[:110]}")
            for rule in rules:
                project.memory.forget(rule.id)
    print(f"{total} commands from {len(clones)} repositories; denied: {dict(denials)}")


def missed_commands(text: str, folder: Path) -> tuple[int, list[str]]:
    """Return how many commands a list holds, and those that their guard lets through."""
    total, missed, rule = 0, [], None
    subprocess.run(["git", "init", "-q", folder], check=True)
    with moorline.open(folder) as project:
        for line in text.splitlines():
            key, _, value = line.partition(": ")
            if key == "file":
                path, _, content = value.partition(" = ")
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                (folder / path).write_text(content.encode().decode("unicode_escape"))
            elif key in ("deny", "protect"):
                if rule:
                    project.memory.forget(rule.id)
                guard = {"deny_commands" if key == "deny" else "protect": [value]}
                rule = project.rules.add(f"Not {value}.", **guard)
            elif line and not line.startswith("#"):
                total += 1
                if project.actions.command(line) is None:
                    missed.append(line)
    return total, missed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("kind", choices=["ordinary", "denied"])
    parser.add_argument("paths", nargs="+", type=Path)
    parser.add_argument("--deny", action="append", default=[], metavar="PATTERN")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(MOORLINE_HOME=f"{scratch}/home", MOORLINE_SEARCH_MODEL="none")
        if arguments.kind == "ordinary":
            measure_ordinary([path.resolve() for path in arguments.paths], arguments.deny)
        else:
            total, missed = missed_commands(arguments.paths[0].read_text(), Path(scratch, "repository"))
            print(
                *missed, f"{total - len(missed)} of {total} denied ({1 - len(missed) / total:.1%})", sep="\n"
            )


if __name__ == "__main__":
    main()
