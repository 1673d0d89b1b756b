import os

import pytest

from moorline.core.changes import Change

ODD_NAME = "a b.txt" if os.name == "nt" else '"odd\n\\é.txt'


def touch_everything(repo):
    for path in repo.git("ls-files", "-z").split("\0")[:-1]:
        os.utime(repo.root / path, (1, 1), follow_symlinks=os.name == "nt")


@pytest.mark.parametrize("command", [["check"], ["check", "--base", "HEAD"], ["inbox", "--list"], ["status"]])
def test_reading_leaves_the_index_of_git_alone(repo, command):
    repo.open("claude", trust="trusted-local").memory.remember("Orders ship on Mondays.")
    repo.commit()
    touch_everything(repo)
    before = (repo.root / ".git/index").read_bytes()
    assert repo.cli(*command).code == 0
    assert (repo.root / ".git/index").read_bytes() == before


def test_a_file_that_was_only_touched_is_no_change(repo):
    repo.write({ODD_NAME: "odd", "image.bin": b"\0\1", "edited.txt": "one", "restored.txt": "one"})
    repo.write({".gitattributes": "*.bat text eol=crlf\n", "run.bat": "echo\r\n", "old.txt": "moved\n" * 9})
    if os.name != "nt":
        (repo.root / "link").symlink_to("edited.txt")
    repo.commit()
    repo.write({"restored.txt": "two"})
    repo.git("add", "restored.txt")
    repo.git("mv", "old.txt", "new.txt")
    repo.write({"edited.txt": "two", "restored.txt": "one"})
    touch_everything(repo)
    change = Change(repo.open().workspace)
    assert (change.paths, change.renames) == (["edited.txt", "new.txt", "old.txt"], {"new.txt": "old.txt"})


def test_a_large_file_is_a_change_only_if_it_was_edited(repo, monkeypatch):
    monkeypatch.setattr("moorline.base.git._LARGE_FILE_BYTES", 0)
    repo.write({"shop/limits.py": "MAX_TRIES = 30\n"})
    touch_everything(repo)
    assert Change(repo.open().workspace).paths == ["shop/limits.py"]
