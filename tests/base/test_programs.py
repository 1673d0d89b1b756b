import os
import shutil
import sys
from types import SimpleNamespace

import pytest

from moorline.base import programs
from moorline.base.git import Git


def test_on_windows_a_program_comes_from_path_and_never_from_the_current_folder(tmp_path, monkeypatch):
    (tmp_path / "npm").mkdir()
    for name in ("claude.exe", "codex.cmd", "npm/claude", "npm/claude.cmd"):
        (tmp_path / name).touch(0o755)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", os.pathsep.join([".", "", str(tmp_path / "npm")]))
    monkeypatch.setattr(programs, "os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    assert programs.on_path("claude") == programs.on_path("claude.cmd") == str(tmp_path / "npm/claude.cmd")
    assert programs.on_path("codex") is None


@pytest.mark.skipif(os.name != "nt", reason="only Windows looks in the current folder")
def test_a_clone_cannot_stand_in_for_git(repo, monkeypatch):
    shutil.copy(sys.executable, repo.root / "git.exe")
    monkeypatch.chdir(repo.root)
    assert Git(repo.root).run("branch", "--show-current") == "main"


def test_git_has_no_answer_in_a_folder_that_is_gone(tmp_path):
    (tmp_path / "file").touch()
    assert Git(tmp_path / "gone").ask("status") is Git(tmp_path / "file").ask("status") is None
