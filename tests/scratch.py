"""A scratch git repository, with the library and the command line at hand."""

import io
import json
import subprocess
import sysconfig
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple

import moorline
from moorline.cli.main import main

SHOP = {
    "shop/__init__.py": "",
    "shop/limits.py": "MAX_TRIES = 3\n",
    "shop/money.py": """\
class Money:
    currency = "EUR"

    def __init__(self, cents):
        self.cents = cents

    def add(self, other):
        return Money(self.cents + other.cents)
""",
    "shop/webhooks.py": """\
from shop.limits import MAX_TRIES


def post(event):
    return event.url.startswith("https")


def deliver(event):
    for attempt in range(MAX_TRIES):
        if post(event):
            return attempt
    return None


def sign(payload):
    return hash(payload)
""",
    "pyproject.toml": '[project]\nname = "shop"\ndependencies = ["requests"]\n',
}

# A repository of rules and knowledge for a whole organisation.
HANDBOOK = {
    "README.md": "# Handbook\n",
    "clocks.md": "---\ntype: convention\n---\nEvery service stores timestamps in UTC.\n",
    "rules/no-pip.md": (
        '---\ntype: rule\nx-moorline-guard:\n  commands: ["pip install"]\n---\nUse uv, never pip.\n'
    ),
    "rules/no-print.md": '---\ntype: rule\nx-moorline-guard:\n  content: ["print("]\n---\nLog, do not print.\n',
    "skills/release/SKILL.md": "---\nname: release\ndescription: Use it to release.\n---\n* Tag *first*.\n",
    "skills/release/run.sh": "exit 1\n",
}


class Ran(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.out, self.err
        return json.loads(self.out)


class Repo:
    programs = Path(sysconfig.get_path("scripts"))

    def __init__(self, root):
        self.root = Path(root)
        self._opened = []

    @classmethod
    def create(cls, root):
        root.mkdir(parents=True)
        repo = cls(root)
        repo.git("init", "-q", "--template=")
        return repo

    def git(self, *arguments, check=True):
        done = subprocess.run(
            ["git", *map(str, arguments)], cwd=self.root, capture_output=True, encoding="utf-8"
        )
        assert done.returncode == 0 or not check, done.stderr + done.stdout
        return done.stdout.strip()

    def write(self, files):
        for path, content in files.items():
            target = self.root / path
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(content.encode() if isinstance(content, str) else content)

    def read(self, path):
        return (self.root / path).read_bytes().decode()

    def replace(self, path, old, new):
        assert old in self.read(path)
        self.write({path: self.read(path).replace(old, new)})

    def commit(self, message="Change"):
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message)
        return self.git("rev-parse", "HEAD")

    def open(self, agent=None, trust=None):
        """The project, as its owner or as an agent, which is first given `trust`."""
        self._opened.append(project := moorline.open(self.root, agent=agent))
        if trust:
            project.settings.write({f"agents.{agent}.trust": trust})
        return project

    def cli(self, *arguments):
        """Run `moorline` in this process."""
        out, err = io.StringIO(), io.StringIO()
        with chdir(self.root), redirect_stdout(out), redirect_stderr(err):
            code = main([str(argument) for argument in arguments])
        return Ran(code, out.getvalue(), err.getvalue())

    def close(self):
        for project in self._opened:
            project.close()
