"""`uvx` and `pipx run` start Moorline from a cache, and put it on PATH for that one command."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from moorline import Refused
from moorline.base import running_copy
from moorline.upkeep import installation
from tests.scratch import Repo

INSTALL = "`uv tool install git+https://example.invalid/moorline@4be1c0a`"


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    """Return a folder on PATH that has uv and git, behind the temporary copy's own."""
    prefix, system = tmp_path / "cache/archive/abc", tmp_path / "system"
    (prefix / "bin").mkdir(parents=True)
    system.mkdir()
    (tmp_path / "cache/CACHEDIR.TAG").touch()
    link_programs(prefix / "bin")
    for name, program in {"git": "git", "sh": "sh", "uv": "git"}.items():
        found = Path(shutil.which(program))
        (system / f"{name}{found.suffix}").symlink_to(found)
    monkeypatch.setattr(sys, "prefix", str(prefix))
    monkeypatch.setenv("PATH", os.pathsep.join([str(prefix / "bin"), str(system)]))
    origin = running_copy.GitOrigin("https://example.invalid/moorline", "4be1c0a")
    monkeypatch.setattr(running_copy, "git_origin", lambda: origin)
    return system


def link_programs(folder):
    for program in Repo.programs.glob("moorline*"):
        (folder / program.name).symlink_to(program)


def test_init_and_doctor_say_what_to_install(project, temporary):
    assert INSTALL in project.wiring.init(["claude"]).steps[0]
    errors = [check.detail for check in project.doctor.examine().checks if check.status == "error"]
    assert len(errors) == 2 and all(INSTALL in detail for detail in errors)


def test_an_installed_copy_is_enough_and_is_the_one_that_desktop_programs_get(project, temporary, home):
    link_programs(temporary)
    assert not any("PATH" in step for step in project.wiring.init(["claude-desktop"], global_=True).steps)
    [file] = home.rglob("claude_desktop_config.json")
    [server] = json.loads(file.read_text(encoding="utf-8"))["mcpServers"].values()
    assert Path(server["command"]).parent == temporary


def test_it_is_not_updated_in_place(temporary):
    with pytest.raises(Refused, match="temporary"):
        installation.install_command(installation.installed())
