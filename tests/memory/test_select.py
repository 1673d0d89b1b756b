"""The checked reader that other packages use."""

from moorline.code.sources import Commit
from moorline.memory.model import STATUSES, short_id


def ids(selection):
    return {checked.memory.id for checked in selection.usable}


def test_of_a_stale_memory_even_its_owner_gets_only_a_short_id_and_a_reason(repo, project):
    stale = project.memory.remember("`deliver` gives up quietly.").id
    fresh = project.memory.remember("`sign` is weak.").id
    repo.replace("shop/limits.py", "3", "4")
    found = project.memory.select(paths=["shop"])
    assert ids(found) == {fresh}
    assert [entry.id for entry in found.withheld] == [short_id(stale)]
    assert "quietly" not in repr(found)
    committed = Commit(project.workspace, repo.git("rev-parse", "HEAD"))
    assert ids(project.memory.select(source=committed)) == {stale, fresh}


def test_expired_and_superseded_memories_are_left_out(project, monkeypatch):
    with monkeypatch.context() as past:
        past.setattr("moorline.base.clock.now", lambda *_: "2020-01-01T00:00:00Z")
        expired = project.memory.remember("Fix `sign` today.", type="task").id
    old = project.memory.remember("Refunds take a week.").id
    new = project.memory.remember("Refunds take a day.", supersedes=old).id
    assert ids(project.memory.select()) == {new}
    assert ids(project.memory.select(status=STATUSES)) == {old, new}
    assert project.memory.raw.get(expired) is None
    assert project.memory.expire() == [expired]


def test_filters_by_id_and_by_several_paths(project):
    remember = project.memory.remember
    folder = remember("The shop is small.", anchors=["shop/"]).id
    money = remember("Money is cents.", anchors=["Money"]).id
    settings = remember("We need requests.", anchors=["pyproject.toml"]).id
    remember("`sign` is weak.")
    assert ids(project.memory.select(paths=["shop/money.py", "pyproject.toml"])) == {folder, money, settings}
    assert ids(project.memory.select(ids=[money, short_id(folder), "absent"])) == {money, folder}
    assert project.memory.select(ids=[]) == project.memory.select(paths=[]) == ([], [])


def test_promoted_knowledge_is_withheld_with_its_original(repo, project):
    project.memory.promote(project.memory.remember("`deliver` gives up.").id)
    assert len(project.memory.select(tier="knowledge").usable) == 1
    repo.replace("shop/limits.py", "3", "4")
    assert project.memory.select(tier="knowledge").usable == []
