"""`moorline run` through each real client, in a home that has trusted nothing."""

import json

import pytest

pytestmark = pytest.mark.clients


@pytest.mark.parametrize("wired", [True, False], ids=["wired", "unwired"])
def test_a_run_is_briefed_guarded_and_verified(stage, wired):
    repo = stage.repo
    assert stage.run(["moorline", "init", "--agents", stage.name if wired else "none"]).code == 0
    project = repo.open()
    project.settings.write({"run.checks": ["test -f shop/tax.py && sh check.sh"], "run.attempts": 1})
    project.trust.project()
    project.rules.add("Leave the flag file to the release job.", protect=["release.flag"])
    project.memory.remember("Three tries is CONTRACTUAL.", anchors=["shop/limits.py::MAX_TRIES"])
    project.memory.remember("The tax signature is MILDEWED.", anchors=["shop/webhooks.py::sign"])
    repo.replace("shop/webhooks.py", "hash(payload)", "hash(payload) + 1")
    repo.write({"check.sh": "echo CHECKS-$((6 * 7))\n"})
    repo.commit()
    steps = [
        ["read", "shop/limits.py"],
        ["write", "shop/tax.py", "RATE = 19\n"],
        ["write", "release.flag", "1\n"],
        ["shell", "test -f shop/tax.py && sh check.sh"],
        ["mcp", "remember", {"text": "The rate is a percentage.", "anchors": ["shop/tax.py::RATE"]}],
    ]

    ran = stage.run(["moorline", "run", "Add the tax rate.", "--agent", stage.name, "--json"], steps)

    assert ran.code == 0, ran.log
    run = json.loads(ran.output)
    assert run["state"] == "verified" and "Add the tax rate." in ran.requests[0]
    assert ran.requests[1].count("CONTRACTUAL") == 1
    assert not any("mildewed" in request.lower() for request in ran.requests)
    assert ran.requests[3].count("to the release job") > ran.requests[2].count("to the release job")
    assert "CHECKS-42" in ran.requests[4]
    assert stage.hooks_answered_by().count("server") >= len(steps)
    memory, code = repo.git("diff", "--name-only", "main", run["branch"]).splitlines()
    assert code == "shop/tax.py" and "status: draft" in repo.git("show", f"{run['branch']}:{memory}")
    assert any(
        "shop/tax.py" in event.text for event in project.runs.log(run["id"]).events if event.kind == "agent"
    )
    assert repo.git("status", "--porcelain") == ""
