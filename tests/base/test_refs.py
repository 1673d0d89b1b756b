import subprocess
import sys
import time

from moorline.core.workspace import Workspace
from moorline.storage.file_tracker import file_version, is_settled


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


def head_in_a_hook(repo, *, may_run_git=True):
    script = f"""import pathlib, subprocess
from moorline.core.workspace import Workspace
subprocess.run = subprocess.run if {may_run_git} else None
print(Workspace(pathlib.Path(), has_deadline=True).refs.head())"""
    return subprocess.check_output([sys.executable, "-c", script], cwd=repo.root, text=True).strip()


def test_a_hook_reuses_the_last_hooks_answers_until_a_ref_changes(repo):
    repo.write({"a.txt": "one"})
    first = repo.commit()
    while not is_settled(file_version(repo.root / ".git/refs/heads/main")):
        time.sleep(0.02)
    assert head_in_a_hook(repo) == head_in_a_hook(repo, may_run_git=False) == first
    repo.write({"a.txt": "two"})
    second = repo.commit()
    assert head_in_a_hook(repo) == second
    repo.git("checkout", "-qb", "topic", first)
    assert head_in_a_hook(repo) == first
    for garbage in ("{", "[]", '{"symbolic-ref --quiet HEAD": 1}'):
        (repo.root / ".git/moorline/cache/refs.json").write_text(garbage)
        assert head_in_a_hook(repo) == first
