"""The manual's pages, and a reader who types a page's examples into a scratch repository."""

import os
import re
import shlex
import subprocess
from contextlib import chdir
from pathlib import Path
from string import Template
from typing import NamedTuple

import yaml

from moorline.runs.plans import parse_plan

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# Commands, by how they start.
NOT_RUN = {
    "pipx install": "It needs a package index. tests/upkeep installs a real copy.",
    "pip install": "The same.",
    "uv tool install": "The same.",
    "moorline app --lan": "It would open this machine to its network.",
}
_USUAL_ADDRESS = "http://127.0.0.1:7439"
_ID = r"\b[a-z]?[0-9a-f]{7,}\b"


class Block(NamedTuple):
    language: str
    text: str


def blocks(page):
    """Its examples. A `text` block, or one with no language, shows output."""
    found = re.findall(r"(?ms)^ *```(\w*)\n(.*?)^ *```", page.read_text(encoding="utf-8"))
    return [Block(*each) for each in found if each[0] not in ("", "text")]


def commands(text):
    return [line for line in re.sub(r"\\\n *", "", text).splitlines() if line.strip()]


class Reader:
    """Fails on an example that does not work, or that it cannot tell how to try.

    A command exits with 0, unless its comment says "exits with 1". `ID` is the id that an earlier command
    printed first. A `toml` example names its file in a comment, and a `markdown` example is a memory.
    """

    def __init__(self, repo, page):
        self.repo = repo
        self.left = blocks(page)
        self.printed = {}  # By command.
        self.variables = {}
        self._id = None

    def follow(self, count=None):
        for _ in range(count or len(self.left)):
            language, text = self.left.pop(0)
            getattr(self, f"_try_{language}")(text)

    def said(self, start):
        """What the last command that starts so printed."""
        return [out for command, out in self.printed.items() if command.startswith(start)][-1]

    def type(self, line):
        if line.startswith(tuple(NOT_RUN)):
            return
        if assigned := re.fullmatch(r"(\w+)=\$\((.*)\)", line):
            self.type(assigned[2])
            self.variables[assigned[1]] = self.printed[assigned[2]].strip()
            return
        needs_shell = not line.startswith("moorline ") or " > " in line
        code, out, err = self._shell(line) if needs_shell else self._moorline(line)
        assert code == ("exits with 1" in line), (line, out, err)
        self.printed[line] = out
        if " ID" not in line:
            self._id = next(iter(re.findall(_ID, out)), self._id)

    def _moorline(self, line):
        words = shlex.split(Template(line).safe_substitute(self.variables), comments=True)[1:]
        return self.repo.cli(*(self._id if word == "ID" else word for word in words))

    def _shell(self, line):
        if "://" in line:
            # Another server may hold the usual port, and no example may reach anything but this test's own.
            assert set(re.findall(r"\w+://[^/\s]+", line)) == {_USUAL_ADDRESS}
            line = line.replace(_USUAL_ADDRESS, self.repo.cli("app", "status", "--json").json["url"])
        environment = os.environ | self.variables | {"no_proxy": "*"}
        done = subprocess.run(
            ["sh", "-c", line], cwd=self.repo.root, env=environment, capture_output=True, encoding="utf-8"
        )
        return done.returncode, done.stdout, done.stderr

    def _try_sh(self, text):
        for line in commands(text):
            self.type(line)

    def _try_python(self, text):
        with chdir(self.repo.root):
            exec(text, {"project": self.repo.open()})

    def _try_markdown(self, text):
        self.repo.write({".moorline/memory/example.md": text})
        self.type("moorline sync")
        assert f"\ntype: {self.repo.open().memory.get('example').type}\n" in text

    def _try_toml(self, text):
        path = text.splitlines()[0].removeprefix("# ")
        if path == "plan.toml":
            assert parse_plan(text).tasks
            return
        check = {".moorline/config.toml": "config list", ".moorline/architecture.toml": "arch validate"}[path]
        is_added = "config" in check and (self.repo.root / path).exists()
        self.repo.write({path: self.repo.read(path) + text if is_added else text})
        ran = self.repo.cli(*check.split())
        assert (ran.code, ran.err) == (0, "") and "warning" not in ran.out, ran

    def _try_yaml(self, text):
        """Another tool's settings: they load, and the commands in them run."""
        values = _values(yaml.safe_load(text))
        lines = [value for value in values if re.match(r"(moorline|pipx?) ", value)]
        assert lines or "OWNER/moorline@main" in values  # tests/gate/test_summary.py runs the Action.
        for line in lines:
            self.type(line)


def _values(data):
    if isinstance(data, dict | list):
        return [
            found for each in (data.values() if isinstance(data, dict) else data) for found in _values(each)
        ]
    return [str(data)]
