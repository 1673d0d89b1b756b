"""Runs continue when the repository or Moorline's home is renamed or copied."""

import shutil
from pathlib import Path

import pytest

import moorline
from tests.runs.crew import HONEST

MORE = "write('shop/more.py', 'MORE = 1\\n')\n"


def rename(crew):
    crew.project.close()
    crew.repo.root = crew.repo.root.rename(crew.repo.root.with_name("renamed"))


@pytest.mark.parametrize("message", ["", "Add more"])
def test_a_verified_run_stays_verified_after_a_rename(crew, message):
    run = crew.run(HONEST)
    rename(crew)
    crew.script(MORE)
    with moorline.open(crew.repo.root) as project:
        again = project.runs.retry(run.id, message)
        assert (again.state, again.reason) == ("verified", "")
        assert project.runs.merge(run.id).state == "merged"
    assert (crew.repo.root / "shop/tax.py").exists()
    assert (crew.repo.root / "shop/more.py").exists() == bool(message)
    assert crew.worktrees() == 0 and not Path(run.worktree).exists()


@pytest.mark.parametrize("operation", ["merge", "discard"])
def test_uncommitted_work_is_kept_after_a_rename(crew, operation):
    run = crew.run(HONEST)
    Path(run.worktree, "notes.txt").write_text("by hand")
    rename(crew)
    with moorline.open(crew.repo.root) as project:
        kept = getattr(project.runs, operation)(run.id).kept
    assert crew.repo.git("show", f"{kept[0]}:notes.txt") == "by hand"


def test_a_run_follows_its_worktree_into_a_renamed_home(crew, monkeypatch):
    run = crew.run(HONEST)
    Path(run.worktree, "notes.txt").write_text("by hand")
    home = crew.project.workspace.home
    crew.project.close()
    monkeypatch.setenv("MOORLINE_HOME", str(home.rename(home.with_name("new home"))))
    with moorline.open(crew.repo.root) as project:
        again = project.runs.retry(run.id)
    assert again.state == "verified" and "new home" in again.worktree and not home.exists()
    assert crew.repo.git("show", f"{again.commit}:notes.txt") == "by hand"
    assert "prunable" not in crew.repo.git("worktree", "list")


def test_a_copy_of_the_repository_leaves_the_original_worktree_alone(crew):
    run = crew.run(HONEST)
    copy = shutil.copytree(crew.repo.root, crew.repo.root.with_name("copy"))
    crew.script(MORE)
    with moorline.open(copy) as project:
        project.settings.record_trust()
        again = project.runs.retry(run.id, "Add more")
        assert again.state == "verified" and again.worktree != run.worktree
        project.runs.discard(run.id)
    assert Path(run.worktree, "shop/tax.py").exists() and not Path(run.worktree, "shop/more.py").exists()
    assert crew.runs.merge(run.id, commit=run.commit).state == "merged"
