"""A trust level that a person lowers applies to the whole clone."""

import pytest

import moorline
from moorline import NotAllowed
from moorline.core.workspace import RUN_MARKER
from tests.scratch import Repo

SETTING = "agents.claude.trust"
WAYS_TO_LOWER = {
    "trust": lambda project: project.trust.agent("claude", "read-only"),
    "config set": lambda project: project.config.set(SETTING, "Read-Only"),
    "config edit": lambda project: project.config.edit(
        lambda text: text.replace("trusted-local", "read-only")
    ),
    "init": lambda project: project.wiring.init(["claude"], trust="read-only"),
}


def add_worktree(repo, tmp_path):
    repo.git("worktree", "add", "-q", tmp_path / "other")
    return Repo(tmp_path / "other")


@pytest.mark.parametrize("way", WAYS_TO_LOWER)
def test_a_lowered_level_holds_in_other_worktrees_and_after_a_stash(repo, tmp_path, way):
    repo.open().trust.agent("claude", "trusted-local")
    repo.commit()
    with moorline.open(add_worktree(repo, tmp_path).root, agent="claude") as running:
        assert running.actor.level == "trusted-local"
        WAYS_TO_LOWER[way](repo.open())
        repo.git("stash")
        for agent in (running, repo.open("claude")):
            with pytest.raises(NotAllowed, match="read-only"):
                agent.memory.remember("Orders ship on Mondays.")
        assert repo.open().config.get(SETTING) == (SETTING, "read-only", "clone")
        repo.open().trust.agent("claude", "trusted-local")
        assert running.actor.level == "trusted-local"


def test_a_run_keeps_to_a_level_that_is_not_committed(repo, tmp_path):
    repo.commit()
    other = add_worktree(repo, tmp_path)
    (repo.root / ".git/worktrees/other" / RUN_MARKER).write_text("run-1")
    with moorline.open(other.root, agent="claude") as run:
        assert run.actor.level == "trusted-local"
        repo.open().trust.agent("claude", "capture-only")
        assert run.actor.level == "capture-only"


def test_the_level_of_the_clone_never_raises_a_checkout(repo):
    repo.open().trust.agent("claude", "propose-only")
    repo.replace(".moorline/config.toml", "propose-only", "read-only")
    assert repo.open("claude").actor.level == "read-only"
