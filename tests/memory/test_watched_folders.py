"""In a server, a scan looks only at the files that the operating system reports. It must find the same."""

import os
import random
import shutil
import sys

import pytest

from moorline.memory._backends import FolderBackend
from moorline.storage import file_tracker, folder_watch

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux reports edits")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    folder_watch.enable()
    monkeypatch.setattr(
        file_tracker, "_is_recent", lambda status: False
    )  # Versions must not depend on the time.
    made = tmp_path / "top" / "memory"
    made.mkdir(parents=True)
    return made


@pytest.mark.parametrize("seed", range(5))
def test_any_changes_give_the_result_of_a_full_scan(folder, seed):
    chance, watched = random.Random(seed), FolderBackend(folder)
    for step in range(150):
        path = (
            folder / chance.choice(["", "", "a", "a/b"]) / chance.choice(["x.md", "Đ y.md", "z.txt", ".w.md"])
        )
        path.parent.mkdir(parents=True, exist_ok=True)
        action = chance.choice(
            ["write"] * 5 + ["delete", "rename", "link", "remove folder", "move the parent"]
        )
        if action == "write":
            path.write_text("x" * step)
        elif action == "delete":
            path.unlink(missing_ok=True)
        elif action == "rename" and path.exists():
            path.replace(folder / "x.md")
        elif action == "link":
            path.unlink(missing_ok=True)
            path.symlink_to(folder.parent / "elsewhere")
        elif action == "remove folder":
            shutil.rmtree(path.parent)
        elif action == "move the parent":
            folder.parent.rename(folder.parent.with_name(f"old-{step}"))
        if chance.random() < 0.7:
            assert watched.scan() == FolderBackend(folder).scan(thorough=True), (step, action)


def test_only_the_edited_file_is_looked_at(folder, monkeypatch):
    watch = folder_watch.FolderWatch()
    watch.restart()
    watch.add(f"{folder}/")
    if watch.take_edits() is None:
        pytest.skip("This disk does not report edits")
    for name in "abc":
        (folder / f"{name}.md").write_text(name)
    # A file that was just written is looked at once more in any case.
    monkeypatch.setattr("moorline.storage.file_tracker._is_recent", lambda status: False)
    backend, looked_at, lstat = FolderBackend(folder), [], os.lstat
    before = dict(backend.scan().documents)
    (folder / "b.md").write_text("longer")
    monkeypatch.setattr(os, "lstat", lambda path: (looked_at.append(path), lstat(path))[1])
    after = backend.scan().documents
    assert [id for id in after if after[id] != before[id]] == ["b"] and looked_at == [f"{folder}/b.md"]


def test_an_overview_sees_a_memory_that_was_just_edited_in_place(repo, folder):
    repo.write({".moorline/memory/note.md": "Be brief.\n"})
    raw = repo.open().memory.raw
    for _ in range(2):
        assert list(raw.survey(overview=True).verdicts.values()) == ["unanchored"]
    (repo.root / ".moorline/memory/note.md").write_text("---\nstale_after: 2001-01-01\n---\nBe brief.\n")
    assert list(raw.survey(overview=True).verdicts.values()) == ["stale"]
