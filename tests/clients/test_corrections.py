"""In a real client, a correction in the prompt ends as a guard that denies the next attempt."""

import pytest

from tests.clients.test_sessions import COMMANDS, take_printed_steps

pytestmark = pytest.mark.clients


def test_a_correction_becomes_a_guard(stage):
    repo = stage.repo
    assert stage.run(["moorline", "init", "--agents", stage.name]).code == 0
    take_printed_steps(stage)
    repo.commit()
    proposal = {"text": "Leave flags to CI.", "type": "rule", "guard": {"commands": ["touch *.flag"]}}
    steps = [["shell", "touch first.flag"], ["mcp", "remember", proposal]]

    ran = stage.run(COMMANDS[stage.name], steps, "I told you, never create flag files")

    assert ran.code == 0 and "standing correction" in ran.requests[0], ran.log
    project = repo.open()
    [item] = project.review.inbox().items
    assert [each.action for each in project.previews.guard(item.id).denied] == ["touch first.flag"]
    project.review.approve(item.id, version=item.version)
    stage.run(COMMANDS[stage.name], [["shell", "touch second.flag"]], "go on")
    assert [path.name for path in repo.root.glob("*.flag")] == ["first.flag"]
