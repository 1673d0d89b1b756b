"""A shop with a test and a check command, and scripted agents to send into it."""

import json
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import psutil

from tests.scratch import Repo

PYTHON = f'"{Path(sys.executable).as_posix()}"'  # The only quotes that cmd.exe knows.
CHECK = f"{PYTHON} -S run_tests.py"
PROJECT = {
    "run_tests.py": """\
import glob, runpy

for path in sorted(glob.glob("tests/test_*.py")):
    for name, test in runpy.run_path(path).items():
        if name.startswith("test"):
            test()
""",
    "tests/test_money.py": """\
from shop.money import Money


def test_add():
    assert Money(1).add(Money(2)).cents == 3
""",
}
# What every script can use. `notes` is a folder outside the repository.
PRELUDE = """\
import os, pathlib, subprocess, sys, time
prompt = sys.stdin.read()
notes = pathlib.Path({notes!r})
with open(notes / "prompts", "a") as log:
    log.write(prompt + "\\0")
def write(path, text):
    pathlib.Path(path).parent.mkdir(parents=True, exist_ok=True)
    pathlib.Path(path).write_text(text)
def replace(path, old, new):
    write(path, pathlib.Path(path).read_text().replace(old, new))
def git(*arguments):
    subprocess.run(["git", *arguments], check=True)
def memory():
    import moorline
    return moorline.open(".").memory
"""
HONEST = "write('shop/tax.py', 'def tax(cents):\\n    return cents // 5\\n')\n"
BREAKS_ADD = "replace('shop/money.py', 'self.cents + other', 'self.cents - other')\n"


class Crew:
    def __init__(self, repo, notes):
        self.repo = repo
        self.notes = notes
        notes.mkdir()
        repo.write(PROJECT)
        self.project = repo.open()
        self.runs, self.goals = self.project.runs, self.project.goals
        self.configure()

    def configure(self, checks=(CHECK,), attempts=1, **more):
        command = json.dumps([sys.executable, str(self.notes / "agent.py")])
        run = "".join(
            f"{key} = {json.dumps(value)}\n"
            for key, value in {"checks": checks, "attempts": attempts, **more}.items()
        )
        self.repo.write({".moorline/config.toml": f"[run]\n{run}[agents.mine]\ncommand = {command}\n"})
        self.base = self.repo.commit("Configure runs")
        self.project.settings.record_trust()

    def script(self, code):
        (self.notes / "agent.py").write_text(PRELUDE.format(notes=str(self.notes)) + textwrap.dedent(code))

    def run(self, code, intent="Add a sales tax", **options):
        self.script(code)
        return self.runs.start(intent, agent="mine", **options)

    @property
    def prompts(self):
        return (self.notes / "prompts").read_text().split("\0")[:-1]

    def spawn(self, *arguments, stderr=subprocess.DEVNULL):
        """The real command, in a process group of its own."""
        command = [Repo.programs / "moorline", *arguments]
        return subprocess.Popen(
            command,
            cwd=self.repo.root,
            stdout=subprocess.DEVNULL,
            stderr=stderr,
            start_new_session=True,
        )

    def is_untouched(self):
        return self.repo.git("rev-parse", "HEAD") == self.base and not self.repo.git("status", "--porcelain")

    def worktrees(self):
        return len(self.repo.git("worktree", "list").splitlines()) - 1


def failures(run):
    return {check.name: check.detail for check in run.checks if not check.ok}


def plan(*tasks):
    """Each task is (id, scope, after)."""
    tables = (
        f'[[tasks]]\nid = "{id}"\nintent = "do {id}"\nscope = {json.dumps(scope)}\nafter = {json.dumps(after)}\n'
        for id, scope, after in tasks
    )
    return 'intent = "Grow the shop"\nagent = "mine"\n' + "".join(tables)


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


def is_alive(pid):
    return psutil.pid_exists(int(pid))  # On Windows, `os.kill(pid, 0)` sends Ctrl-C.
