"""Private memories stay with a folder that has no git."""

import errno
import shutil
from pathlib import Path

import pytest

import moorline
from tests.scratch import Repo

TEXT = "My own note."


def private_texts(folder):
    with moorline.open(folder) as project:
        return [project.memory.get(row.id).text for row in project.memory.list(tier="private").memories]


def stranded(folder):
    with moorline.open(folder) as project:
        return [
            check.detail for check in project.doctor.examine().checks if "private memories" in check.detail
        ]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "plain").mkdir()
    (tmp_path / "plain/notes.txt").write_text("notes")
    with moorline.open(tmp_path / "plain") as project:
        project.memory.remember(TEXT, tier="private")
    return tmp_path / "plain"


@pytest.mark.parametrize("steps", ["rename", "git", "rename git", "rename open git", "git rename"])
def test_private_memories_follow_their_folder(folder, steps):
    for step in steps.split():
        if step == "rename":
            folder = folder.rename(folder.with_name("renamed"))
        elif step == "git":
            Repo(folder).git("init", "-q")
        else:
            private_texts(folder)
    assert private_texts(folder) == [TEXT] and not stranded(folder)


def test_they_follow_to_a_git_folder_on_another_disk(folder, monkeypatch):
    rename = Path.rename

    def within_one_folder(old, new):
        if old.parent != new.parent:
            raise OSError(errno.EXDEV, "Invalid cross-device link")
        return rename(old, new)

    monkeypatch.setattr(Path, "rename", within_one_folder)
    Repo(folder).git("init", "-q")
    assert private_texts(folder) == [TEXT]


def test_they_follow_a_folder_that_is_moved_to_another_disk(folder, tmp_path):
    moved = Path(shutil.copytree(folder, tmp_path / "disk" / folder.name))
    shutil.rmtree(folder)
    assert private_texts(moved) == [TEXT]


def test_doctor_names_the_cause_in_a_worktree_whose_repository_was_moved(repo, tmp_path):
    repo.git("worktree", "add", "-q", str(tmp_path / "linked"))
    repo.root.rename(tmp_path / "moved")
    with moorline.open(tmp_path / "linked") as project:
        assert any("git worktree repair" in check.detail for check in project.doctor.examine().checks)


def test_they_join_a_repository_that_has_state_already(folder):
    Repo(folder).git("init", "-q")
    (folder / ".git/moorline").mkdir()
    assert private_texts(folder) == [TEXT]


def test_a_copy_or_a_new_folder_gets_none_and_doctor_names_those_left_behind(folder):
    copy = Path(shutil.copytree(folder, folder.with_name("copy")))
    assert private_texts(copy) == [] and not stranded(copy)
    shutil.rmtree(folder)
    new = folder.with_name("new")
    new.mkdir()  # On many file systems it gets the inode of the deleted folder.
    assert private_texts(new) == []
    (warning,) = stranded(new)
    assert str(folder) in warning
