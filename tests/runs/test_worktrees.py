"""Making worktrees, many at once, and removing them with nothing lost."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from moorline.base.errors import Refused
from moorline.core.workspace import Workspace
from moorline.runs.worktrees import Worktree, place_for
from tests.runs.crew import HONEST
from tests.scratch import Repo


@pytest.mark.parametrize("verb", ["discard", "merge"])
def test_an_unmerged_commit_an_untracked_file_and_an_ignored_one_are_saved(crew, verb):
    crew.repo.write({".gitignore": "*.log\n.env\n", ".worktreeinclude": ".env\n", ".env": "A=1"})
    crew.configure()
    run = crew.run(
        HONEST + "write('found.log', 'clue'); memory().remember('Tax is odd.', type='observation')"
    )
    tree = Repo(run.worktree)
    if verb == "discard":  # A merge refuses a branch that has moved.
        tree.git("commit", "--allow-empty", "-m", "By hand")
    tree.write({"later.txt": "untracked", "shop/limits.py": "edited", ".env": "A=2"})
    ref, folder = getattr(crew.runs, verb)(run.id).kept
    assert ref == f"refs/moorline/kept/{run.id}" and crew.worktrees() == 0 and not tree.root.exists()
    assert crew.repo.git("show", f"{ref}:later.txt", f"{ref}:shop/limits.py") == "untrackededited"
    assert crew.repo.git("show", f"{ref}:shop/tax.py")
    assert {path.name: path.read_text() for path in Path(folder).iterdir()} == {
        "found.log": "clue",
        ".env": "A=2",
    }
    if verb == "discard":
        assert "By hand" in crew.repo.git("log", ref) and not crew.repo.git("branch", "--list", run.branch)
        assert not crew.project.memory.recall("tax").results
    assert crew.runs.prune(0) == [run.id] and crew.runs.list() == [] and crew.repo.git("rev-parse", ref)


def test_commits_are_saved_when_the_worktree_was_moved_off_them(crew):
    run = crew.run(HONEST)
    Repo(run.worktree).git("checkout", "--detach", run.base)
    assert run.commit in crew.repo.git("rev-parse", *crew.runs.discard(run.id).kept)


def test_edits_made_after_a_failed_setup_are_saved(crew):
    crew.configure(setup=["exit 3"])
    run = crew.run(HONEST)
    Repo(run.worktree).write({"shop/limits.py": "by hand"})
    assert Path(crew.runs.discard(run.id).kept[-1], "shop/limits.py").read_text() == "by hand"


def test_work_in_another_repository_inside_the_worktree_is_saved(crew, tmp_path):
    library = Repo.create(tmp_path / "library")
    library.write({"src/a.txt": "theirs"})
    library.commit()
    local = ("-c", "protocol.file.allow=always")
    crew.repo.git(*local, "submodule", "add", library.root, "module")
    clones = (f"git clone -q {library.root.as_uri()} {name}" for name in ("clone", "untouched"))
    crew.configure(setup=[f"git {' '.join(local)} submodule update --init", *clones])
    run = crew.run(
        "for name in ('module', 'clone'): write(f'{name}/src/a.txt', 'ours')\n"
        "git('-C', 'module', 'commit', '-am', 'x'); raise SystemExit(1)"
    )
    kept = Path(crew.runs.discard(run.id).kept[-1])
    saved = {path.name: (path / "src/a.txt").read_text() for path in kept.iterdir()}
    assert saved == {"module": "ours", "clone": "ours"}


@pytest.mark.parametrize("edits", [False, True])
def test_the_agent_and_the_checks_get_the_submodules_without_a_setup(crew, tmp_path, edits):
    inner, library = Repo.create(tmp_path / "inner"), Repo.create(tmp_path / "library")
    inner.write({"a.txt": "theirs"})
    inner.commit()
    local = ("-c", "protocol.file.allow=always")
    library.git(*local, "submodule", "add", inner.root, "inner")
    library.commit()
    crew.repo.git(*local, "submodule", "add", library.root, "module")
    crew.repo.git(*local, "submodule", "update", "--init", "--recursive")
    crew.configure(checks=["git -C module/inner grep -q theirs"])
    crew.repo.write({"module/inner/a.txt": "not committed"})
    look = "assert open('module/inner/a.txt').read() == 'theirs'; git('status')\n"
    run = crew.run(look + HONEST + ("\nwrite('module/inner/a.txt', 'ours')" if edits else ""))
    assert run.state == "verified"
    merged = crew.runs.merge(run.id)
    saved = [Path(place, "module/inner/a.txt").read_text() for place in merged.kept if Path(place).is_dir()]
    assert (merged.state, saved) == ("merged", ["ours"] if edits else [])
    assert crew.repo.read("module/inner/a.txt") == "not committed"


def test_a_worktree_that_git_has_forgotten_is_not_removed(crew):
    run = crew.run(HONEST)
    tree = Path(run.worktree)
    (tree / "later.txt").write_text("by hand")
    away = tree.rename(tree.with_name("away"))
    crew.repo.git("worktree", "prune")
    away.rename(tree)
    with pytest.raises(Refused, match="Move it away"):
        crew.runs.discard(run.id)
    assert "Move it away" in crew.runs.retry(run.id, "Go on").reason and (tree / "later.txt").exists()
    shutil.move(tree, away)
    assert crew.repo.git("rev-parse", *crew.runs.discard(run.id).kept) == run.commit


def test_worktrees_come_and_go_in_parallel_while_the_config_is_locked(crew):
    crew.repo.git("config", "branch.autoSetupMerge", "always")
    (crew.repo.root / ".git/config.lock").touch()

    def add(number):
        with closing(Workspace(crew.repo.root)) as workspace:
            name = f"r{number}"
            tree = Worktree(workspace, place_for(workspace, name), name, f"moorline/{name}")
            tree.open(crew.base)
            tree.delete()
            tree.open(crew.base)
            return tree.git.run("status", "--porcelain", "--branch")

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(add, range(8))) == [f"## moorline/r{number}" for number in range(8)]
    assert crew.worktrees() == 8
