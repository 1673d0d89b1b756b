"""Undoing a decision puts everything back, and a person's search filters before it cuts."""

import pytest

from moorline.base.errors import NotAllowed, VersionConflict

DELIVER = "shop/webhooks.py::deliver"


def state_of(project):
    folder = project.root / ".moorline/memory"
    files = {path.name: path.read_bytes() for path in folder.glob("*.md")}
    return files, project.review.inbox().items, project.review.history().total


@pytest.mark.parametrize("kind", ["proposal", "draft", "superseding", "rewriting"])
def test_a_rejection_is_undone(repo, project, kind):
    old = project.memory.remember("Delivery gives up quietly.", anchors=[DELIVER])
    repo.commit()
    repo.replace("shop/webhooks.py", "def deliver", "async def deliver")
    repo.replace("shop/limits.py", "3", "5")
    agent = repo.open("claude", trust="propose-only" if kind == "proposal" else "trusted-local").memory
    if kind == "rewriting":
        saved = agent.verify(old.id, text="Delivery raises.", token=agent.get(old.id).token)
    else:
        saved = agent.remember("Delivery raises.", supersedes=old.id if kind == "superseding" else None)
    before = state_of(project)
    [item] = before[1]
    with project.review.recording_undo(item.id) as undo:
        project.review.reject(saved.id)
    assert project.review.inbox().total == 0
    project.review.undo(undo)
    assert state_of(project) == before


def test_a_deletion_is_undone_unless_the_file_is_back(repo, project):
    saved = project.memory.remember("Money is cents.")
    before, path = state_of(project), project.memory.get(saved.id).path
    with project.review.recording_undo(saved.id) as undo:
        project.memory.forget(saved.id)
    with pytest.raises(NotAllowed):
        repo.open("claude", trust="trusted-local").review.undo(undo)
    project.review.undo(undo)
    assert state_of(project) == before
    repo.replace(path, "cents", "euros")
    with pytest.raises(VersionConflict):
        project.review.undo(undo)


def test_a_search_filters_before_it_cuts_and_finds_ids(repo, project):
    note = "---\ntype: fact\n---\nDelivery delivery {}.\n"
    repo.write({f".moorline/memory/n{n}.md": note.format(n) for n in range(260)})
    text = "After many attempts and a long wait, the delivery of a hook gives up quietly."
    stale = project.memory.remember(text, anchors=[DELIVER])
    old = project.memory.remember("Delivery is by post.")
    project.memory.remember("Parcels are collected.", supersedes=old.id)
    repo.replace("shop/webhooks.py", "def deliver", "def send")

    def found(**options):
        return [row.id for row in project.memory.list(**options).memories]

    assert found(query="delivery", verdict="stale") == [stale.id]
    assert found(query="delivery", status="deprecated") == [old.id]
    assert found(query=stale.id)[0] == found(query=stale.id[-10:])[0] == stale.id
    assert stale.id not in found(query=stale.id, verdict="fresh")
    assert found(query="delivery", limit=50, offset=50) == found(query="delivery")[50:100]
    assert found(symbol="deliver") == [stale.id] and found(symbol="sign") == []
