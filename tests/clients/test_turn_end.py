"""The end of a turn in each real client. A step of None ends the model's turn."""

import pytest

from tests.clients.test_sessions import COMMANDS, take_printed_steps

# `opencode run` exits as soon as its turn ends.
pytestmark = [
    pytest.mark.clients,
    pytest.mark.parametrize("stage", ["claude", "codex", "gemini"], indirect=True),
]

LIMITS = "shop/limits.py"
EDIT = [["read", LIMITS], ["write", LIMITS, "MAX_TRIES = 4\n"]]
CHECK = "touch checked.log"


@pytest.fixture
def project(stage):
    assert stage.run(["moorline", "init", "--agents", stage.name]).code == 0
    take_printed_steps(stage)
    return stage.repo.open()


def test_one_call_settles_the_memories_that_the_turn_put_in_doubt(stage, project):
    repo = stage.repo
    texts = ("There are 3 TRIES in all.", "OPERATORS chose the limit of 3.")
    corrected, forgotten = (
        project.memory.remember(text, anchors=[f"{LIMITS}::MAX_TRIES"]).id[-10:] for text in texts
    )
    repo.commit()
    # The script is written beforehand, so the tokens are taken from a rehearsal of the edit.
    repo.replace(LIMITS, "3", "4")
    tokens = {id: project.memory.get(id).token for id in (corrected, forgotten)}
    repo.replace(LIMITS, "4", "3")
    decisions = [
        {"id": corrected, "token": tokens[corrected], "text": "There are 4 tries in all."},
        {"id": forgotten, "token": tokens[forgotten], "forget": True},
    ]
    steps = [*EDIT, None, ["mcp", "verify", {"decisions": decisions}]]

    ran = stage.run(COMMANDS[stage.name], steps, "Allow one more.")

    assert ran.code == 0 and len(ran.requests) == len(steps) + 1, ran.log
    assert all(part in ran.requests[3] for part in (*tokens.values(), "-MAX_TRIES = 3", "+MAX_TRIES = 4"))
    assert [result.preview for result in project.memory.recall(path=LIMITS).results] == [
        "There are 4 tries in all."
    ]
    assert project.memory.raw.get(forgotten) is None or project.memory.raw.proposals.count("pending") == 1


@pytest.mark.parametrize("runs_the_check", [True, False])
def test_done_needs_evidence(stage, project, runs_the_check):
    project.settings.write({"run.checks": [CHECK], "context.stop_reminder": False})
    steps = [*EDIT, None, *([["shell", CHECK]] if runs_the_check else [])]
    shows_messages = ["--output-format", "stream-json", "--verbose"] if stage.name == "claude" else []

    ran = stage.run([*COMMANDS[stage.name], *shows_messages], steps, "Allow one more.")

    assert ran.code == 0 and len(ran.requests) == len(steps) + 1, ran.log
    assert f"`{CHECK}` has not been run" in ran.requests[3]
    # Codex reports no exit code, and this check prints nothing.
    passed = "unconfirmed" if stage.name == "codex" else "verified"
    assert project.sessions.list()[0].verification == (passed if runs_the_check else "unverified")
    if shows_messages:
        assert ("this work is unverified" in ran.output) != runs_the_check, ran.log
