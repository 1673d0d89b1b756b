"""What delegated runs cost beyond their agents and checks, and what the test-weakening check flags.

    python benchmarks/runs.py overhead REPOSITORY [--repeats 5]
    python benchmarks/runs.py store WORK [--repeats 5]
    python benchmarks/runs.py parallel REPOSITORY [--tasks 8] [--seconds 60]
    python benchmarks/runs.py history REPOSITORY [--commits 300]

Each works on a clone in a temporary folder. The agent is a shell line and the check is `true`.
Set MOORLINE_SEARCH_MODEL to a model's folder to include vectors.

`store` takes a WORK folder of speed.py, and works on a copy of its repository and home, with their memories,
caches and model. It adds a goal of three tasks in two waves, doctor, retention and the workflows.
"""

import argparse
import json
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from moorline.code.sources import Commit
from moorline.code.weakening import weakened_tests
from moorline.core.actors import AGENT_MARKERS
from moorline.core.workspace import Workspace

# The brief's third line is the intent.
ADD_MODULE = 'read _; read _; read task; printf "def $task():\\n    return $$\\n" > "$task.py"'
UPKEEP = (
    "doctor",
    "retention status",
    "workflow run memory-review --dry-run",
    "workflow run memory-consolidation --dry-run",
)


def git(folder, *arguments):
    identity = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid"]
    return subprocess.check_output(["git", *identity, *arguments], cwd=folder, text=True)


def moorline(folder, *arguments):
    """The reply, and the seconds that it took: on the clock, and of CPU with all its children."""
    used, start = cpu_seconds(), time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-m", "moorline", *arguments, "--json"], cwd=folder, capture_output=True
    )
    if done.returncode and not (arguments == ("doctor",) and done.stdout):  # It may dislike a copy's wiring.
        sys.exit((done.stdout + done.stderr).decode())
    return json.loads(done.stdout), time.perf_counter() - start, cpu_seconds() - used


def cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def configure(clone, agent):
    (clone / ".moorline").mkdir(exist_ok=True)
    with open(clone / ".moorline/config.toml", "a") as settings:
        settings.write(
            f'[run]\nchecks = ["true"]\n[agents.mine]\ncommand = {json.dumps(["sh", "-c", agent])}\n'
        )
    git(clone, "add", ".moorline")
    git(clone, "commit", "-qm", "Configure runs")
    moorline(clone, "trust", "project")


def write_plan(clone, names, last=()):
    """Each task adds the module of its name. Those in `last` wait for the others."""
    tasks = (
        f'[[tasks]]\nid = "{name}"\nintent = "{name}"\nscope = ["{name}.py"]\n'
        f"after = {json.dumps(names if name in last else [])}\n"
        for name in (*names, *last)
    )
    (plan := clone.parent / "plan.toml").write_text(
        'intent = "Add modules"\nagent = "mine"\n' + "".join(tasks)
    )
    return plan


def overhead(clone, options):
    configure(clone, ADD_MODULE)
    times = defaultdict(list)

    def timed(name, *arguments):
        reply, *seconds = moorline(clone, *name.split(), *arguments)
        times[name].append(seconds)
        return reply

    for number in range(options.repeats + 1):
        timed("merge", timed("run", f"added_option_{number}", "--agent", "mine")["id"])
        if options.measure == "store":
            plan = write_plan(clone, [f"left{number}", f"right{number}"], [f"last{number}"])
            timed("goal merge", timed("goal run", plan)["id"])
            for name in UPKEEP:
                timed(name)
    for name, (first, *later) in times.items():
        wall, cpu = map(statistics.median, zip(*later, strict=True))
        print(
            f"{name}: first {first[0]:.2f} s ({first[1]:.2f} CPU); then median {wall:.2f} s ({cpu:.2f} CPU)"
        )


def parallel(clone, options):
    configure(clone, f"sleep {options.seconds}; {ADD_MODULE}")
    plan = write_plan(clone, [f"task{number}" for number in range(options.tasks)])
    goal, wall, cpu = moorline(clone, "goal", "run", plan, "--jobs", str(options.tasks))
    print(f"{options.tasks} tasks of {options.seconds} s: {goal['state']} in {wall:.1f} s ({cpu:.1f} CPU)")


def history(clone, options):
    """Commits by people stand in for honest agents: how many would need --allow-test-changes?"""
    workspace = Workspace(clone)
    pairs = git(
        clone, "log", "--no-merges", "--min-parents=1", "--format=%H %P", f"-{options.commits}"
    ).splitlines()
    flagged = 0
    for commit, parent in map(str.split, pairs):
        paths = workspace.git.paths("diff-tree", "-r", "--name-only", parent, commit)
        if findings := weakened_tests(Commit(workspace, parent), Commit(workspace, commit), paths):
            flagged += 1
            print(commit[:8], len(findings), findings[0].path, findings[0].message[:150])
    print(f"{flagged} of {len(pairs)} commits are flagged")


def main():
    measures = {"overhead": overhead, "store": overhead, "parallel": parallel, "history": history}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("repository", type=Path)
    for name, default in (("repeats", 5), ("tasks", 8), ("seconds", 60), ("commits", 300)):
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name in (*AGENT_MARKERS, "MOORLINE_AGENT"):
            os.environ.pop(name, None)
        os.environ.update(HOME=folder, MOORLINE_HOME=f"{folder}/home")
        os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        if options.measure == "store":
            shutil.copytree(options.repository / "repository", f"{folder}/clone", symlinks=True)
            shutil.copytree(options.repository / "home/moorline", f"{folder}/home", symlinks=True)
            git(f"{folder}/clone", "status")  # Git learns the copies' time stamps.
        else:
            os.environ.setdefault("MOORLINE_SEARCH_MODEL", "none")
            git(folder, "clone", "-q", options.repository.resolve(), "clone")
            moorline(f"{folder}/clone", "index")
        measures[options.measure](Path(folder, "clone"), options)


if __name__ == "__main__":
    main()
