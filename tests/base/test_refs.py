import subprocess
import time

from moorline.core.workspace import Workspace


def test_refs_follow_every_change_at_once(repo):
    refs = Workspace(repo.root).refs
    repo.write({"a.txt": "one"})
    first = repo.commit()
    assert (refs.head(), refs.branch(), refs.default_branch()) == (first, "main", "main")
    repo.git("checkout", "-qb", "topic/x")
    repo.write({"a.txt": "two"})
    second = repo.commit()
    assert (refs.head(), refs.branch()) == (second, "topic/x")
    repo.git("pack-refs", "--all")
    repo.git("branch", "-m", "main", "trunk")
    assert (refs.head(), refs.default_branch(), refs.resolve("refs/heads/main")) == (second, "trunk", "")
    repo.git("checkout", "-q", "--detach", first)
    assert (refs.head(), refs.branch()) == (first, "")


def test_git_is_asked_only_once_while_nothing_changes(repo, monkeypatch):
    repo.write({"a.txt": "one"})
    commit = repo.commit()
    later = time.time_ns() + 60 * 10**9
    monkeypatch.setattr(time, "time_ns", lambda: later)
    assert Workspace(repo.root).refs.head() == commit
    monkeypatch.setattr(subprocess, "run", None)
    assert Workspace(repo.root).refs.head() == commit
