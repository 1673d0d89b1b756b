"""Finds where this copy of Moorline came from, lists the releases there, and installs another."""

import os
import re
import subprocess
import sys
import tempfile
from base64 import b64encode
from contextlib import suppress
from http.client import HTTPException
from importlib import metadata, util
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit
from urllib.request import Request, urlopen

from packaging.version import InvalidVersion, Version

from moorline.base.errors import Refused
from moorline.base.programs import on_path
from moorline.base.redaction import redact
from moorline.base.running_copy import git_origin, is_temporary, path_hint

_ASK_SECONDS = 15
_INSTALL_SECONDS = 1200
_MAX_PAGE_BYTES = 5_000_000
_EXTRAS = {"cluster": "distributed", "window": "webview"}
_SELF_TEST = """
import importlib.metadata, pathlib, moorline, moorline.cli.main, moorline.hooks.main, moorline.mcp.server
pathlib.Path("a.py").write_text("def probe(): ...")
with moorline.open() as project:
    project.memory.remember("It is healthy.", anchors=["probe"])
    assert project.memory.recall("healthy").results[0].verdict == "fresh"
print(importlib.metadata.version("moorline"))
"""


class Release(NamedTuple):
    version: str
    url: str  # The address of the git repository or the package index.
    commit: str  # Empty for a package index.


def installed() -> Release:
    """Return the running release. Its `url` and `commit` are empty unless it was installed from git."""
    origin = git_origin()
    return Release(metadata.version("moorline"), origin.url, origin.commit)


def installer() -> str:
    if Path(sys.prefix, "uv-receipt.toml").exists():
        return "uv tool"
    if Path(sys.prefix, "pipx_metadata.json").exists():
        return "pipx"
    recorded = metadata.distribution("moorline").read_text("INSTALLER") or ""
    return "uv pip" if recorded.strip() == "uv" else "pip"


def releases(url: str, *, is_index: bool) -> list[Release]:
    """Return a git repository's version tags, or the versions in a package index, oldest first."""
    found = {}
    for name, commit in _index_versions(url) if is_index else _tags(url):
        with suppress(InvalidVersion):
            found[Version(name)] = Release(str(Version(name)), url, commit)
    return [found[version] for version in sorted(found)]


def _tags(url: str) -> list[tuple[str, str]]:
    # An annotated tag is listed twice, and the second line has its commit.
    listed = _run(["git", "ls-remote", "--tags", "--", url], _ASK_SECONDS)
    return [(name, commit) for commit, name in re.findall(r"(?m)^(\w+)\trefs/tags/(v?\d[^^\s]*)", listed)]


def _index_versions(url: str) -> list[tuple[str, str]]:
    try:
        # Installers take a login in the address. urllib takes it as a header, which no redirect is given.
        address = urlsplit(f"{url.rstrip('/')}/moorline/")
        login, _, host = address.netloc.rpartition("@")
        request = Request(address._replace(netloc=host).geturl())
        if login:
            pair = unquote(login if ":" in login else f"{login}:")
            request.add_unredirected_header("Authorization", f"Basic {b64encode(pair.encode()).decode()}")
        with urlopen(request, timeout=_ASK_SECONDS) as response:
            page = response.read(_MAX_PAGE_BYTES).decode(errors="replace")
    except (OSError, ValueError, HTTPException) as error:
        raise Refused(redact(f"Cannot read the index {url}: {error}. Check update.index.")) from None
    links = (link for link in re.findall(r"(?is)<a\b.*?</a>", page) if "data-yanked" not in link)
    names = (re.search(r">\s*moorline-([^-<]+?)(?:-[^<]*\.whl|\.tar\.gz)\s*<", link) for link in links)
    return [(name[1], "") for name in names if name]


def install_command(release: Release) -> list[str]:
    """Return the command that installs exactly this release, with the installer that made this copy."""
    if is_temporary():
        raise Refused(path_hint())
    extras = ",".join(extra for extra, module in _EXTRAS.items() if util.find_spec(module))
    name = f"moorline[{extras}]" if extras else "moorline"
    wanted = [f"{name} @ git+{release.url}@{release.commit}"]
    if installer() == "pip":
        # It keeps the extras that are there, and older versions take no name before a file URL.
        wanted = [f"git+{release.url}@{release.commit}"]
    if not release.commit:
        wanted = ["--index-url", release.url, f"{name}=={release.version}"]
    return {
        "uv tool": ["uv", "tool", "install", "--force", "--python", os.path.realpath(sys.executable)],
        "pipx": ["pipx", "install", "--force"],
        "uv pip": ["uv", "pip", "install", "--python", sys.executable, "--reinstall-package", "moorline"],
        "pip": [sys.executable, "-I", "-m", "pip", "install", "--quiet"],
    }[installer()] + wanted


def install(command: list[str], version: str) -> None:
    """Install, then have a new process prove that it is that version and that it works."""
    _run(command, _INSTALL_SECONDS)
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, ".moorline/memory").mkdir(parents=True)
        if on_path("git"):  # Or a repository around the temporary folder would get the test's memory.
            _run(["git", "init", "--quiet", "--template="], _ASK_SECONDS, scratch)
        variables = {"MOORLINE_HOME": f"{scratch}/home", "MOORLINE_SEARCH_MODEL": "none"}
        output = _run([sys.executable, "-I", "-c", _SELF_TEST], 120, scratch, **variables)
    if (found := output.strip().rpartition("\n")[2]) != version:
        raise Refused(f"It says that it is version {found}, not {version}.")


def _run(command: list[str], seconds: int, folder: str | None = None, **variables: str) -> str:
    if not (program := on_path(command[0])):
        raise Refused(f"{command[0]} is not on PATH, and the update needs it.")
    try:
        ran = subprocess.run(
            [program, *command[1:]],
            # Never in a project, whose own settings could send an installer to another index.
            cwd=folder or Path.home(),
            env={**os.environ, "GIT_TERMINAL_PROMPT": "0", **variables},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=seconds,
        )
    except subprocess.TimeoutExpired:
        raise Refused(f"{Path(program).name} did not finish within {seconds} seconds.") from None
    if ran.returncode:
        raise Refused(redact(f"{Path(program).name} failed: {' '.join(ran.stderr.split())[-300:]}"))
    return ran.stdout
