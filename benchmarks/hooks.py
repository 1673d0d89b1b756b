"""CPU time of the whole `moorline-hook` process, event by event.

    python benchmarks/hooks.py REPOSITORY FILE [--prompt TEXT] [--rounds N] [--guards N]

REPOSITORY is a scratch copy that holds memories and trusts the agent `claude`; FILE is a source file in it
that has some. The file is changed and put back. Each round is a new session, so each hook has work to do.
The tool hooks are timed again with rules of one's own that have guards, which are then forgotten.
"""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
from pathlib import Path

import moorline

GUARDS = (
    {"deny_commands": ["make deploy-{}"]},
    {"deny_commands": ["/kubectl .*delete .*{}/"]},
    {"protect": ["generated/{}/**"]},
    {"forbid_content": ["/print\\(.*{}/"], "paths": ["*.py"]},
    {"forbid_dependencies": ["leftpad{}"]},
)


def cpu_ms(argv: list[str], payload: dict[str, object], folder: Path) -> tuple[float, int]:
    def used() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before = used()
    done = subprocess.run(
        argv, input=json.dumps(payload).encode(), capture_output=True, check=True, cwd=folder
    )
    return 1000 * (used() - before), len(done.stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", type=Path)
    parser.add_argument("file")
    parser.add_argument("--prompt", default="How are permissions checked?")
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--guards", type=int, default=20)
    given = parser.parse_args()
    root = given.repository.resolve()
    os.environ["MOORLINE_HOOK_SECONDS"] = "60"  # A hook that is cut short would look cheap.
    samples = {
        "bare interpreter": [cpu_ms([sys.executable, "-c", ""], {}, root) for _ in range(given.rounds)]
    }
    samples |= sessions(root, root / given.file, given.prompt, given.rounds)
    with moorline.open(root) as project:
        rules = [project.rules.add(f"Guard {number}.", **guard(number)) for number in range(given.guards)]
    try:
        guarded = sessions(
            root,
            root / given.file,
            "",
            given.rounds,
            only=("before shell", "read", "before edit, unread", "before edit"),
        )
        samples |= {f"{label}, {given.guards} guards": rows for label, rows in guarded.items()}
    finally:
        with moorline.open(root) as project:
            for rule in rules:
                project.memory.forget(rule.id)
    print(f"{'event':32}{'median ms':>10}{'least':>8}{'bytes out':>11}")
    for label, rows in samples.items():
        times = [time for time, _ in rows]
        print(f"{label:32}{statistics.median(times):10.0f}{min(times):8.0f}{rows[-1][1]:11}")


def guard(number: int) -> dict[str, list[str]]:
    return {
        key: [each.format(number) for each in values] for key, values in GUARDS[number % len(GUARDS)].items()
    }


def sessions(
    root: Path, file: Path, prompt: str, rounds: int, only: tuple[str, ...] = ()
) -> dict[str, list[tuple[float, int]]]:
    original = file.read_bytes()
    read = {"tool_name": "Read", "tool_input": {"file_path": str(file)}}
    edit = {
        "tool_name": "Edit",
        "tool_input": {"file_path": str(file), "old_string": "\n", "new_string": "\n"},
    }
    shell = {"tool_name": "Bash", "tool_input": {"command": "pytest -q tests/"}}
    writing = {"tool_name": "Bash", "tool_input": {"command": "cd docs && echo x > out.txt"}}
    events = {
        "start": ("SessionStart", {}),
        "prompt": ("UserPromptSubmit", {"prompt": prompt}),
        "read": ("PostToolUse", read),
        "before shell": ("PreToolUse", shell),
        "before shell (parses)": ("PreToolUse", writing),
        "failed shell": ("PostToolUseFailure", shell | {"error": "Exit code 1\nE   KeyError: 'a' in a.py:3"}),
        "after shell": ("PostToolUse", shell),
        "before edit, unread": ("PreToolUse", edit | {"agent_id": "another listener"}),
        "before edit": ("PreToolUse", edit),
        "after edit (parses)": ("PostToolUse", edit),
        "stop": ("Stop", {}),
        "end": ("SessionEnd", {}),
    }
    hook = [str(Path(sys.executable).with_name("moorline-hook")), "claude"]
    samples: dict[str, list[tuple[float, int]]] = {}
    middle = original.index(b"\n", len(original) // 2) + 1
    for _ in range(rounds):
        session = os.urandom(8).hex()
        try:
            for label in only or events:
                if label.startswith("after edit"):
                    # Blank lines in a new pattern: new bytes to parse, in any language.
                    blanks = b"".join(b" " * int(digit, 16) + b"\n" for digit in session)
                    file.write_bytes(original[:middle] + blanks + original[middle:])
                name, fields = events[label]
                payload = {"hook_event_name": name, "session_id": session, "cwd": str(root), **fields}
                samples.setdefault(label, []).append(cpu_ms(hook, payload, root))
        finally:
            file.write_bytes(original)
    return samples


if __name__ == "__main__":
    main()
