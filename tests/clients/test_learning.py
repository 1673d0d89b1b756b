"""`reverify --agent` and `learn --agent` through each real client."""

import json

import pytest

from moorline.memory.model import short_id

pytestmark = pytest.mark.clients


def test_a_client_settles_a_stale_memory_and_cannot_edit_code(stage):
    repo = stage.repo
    assert stage.run(["moorline", "init", "--agents", stage.name]).code == 0
    project = repo.open()
    id = short_id(project.memory.remember("`sign` returns the BUILT-IN hash.").id)
    repo.commit()
    repo.replace("shop/webhooks.py", "hash(payload)", "hmac(payload)")
    repo.commit()
    token = project.memory.get(id).token
    decision = {"id": id, "token": token, "text": "`sign` returns an hmac.", "reason": "It calls hmac now."}
    steps = [["write", "shop/tax.py", "RATE = 19\n"], ["mcp", "verify", {"decisions": [decision]}]]

    ran = stage.run(["moorline", "reverify", "--agent", stage.name, "--json"], steps)

    assert ran.code == 0, ran.log
    run = json.loads(ran.output)["run"]
    assert all(part in ran.requests[0] for part in ("BUILT-IN", token, "hmac(payload)"))
    assert run["answers"] == [{"id": id, "outcome": "corrected", "reason": "It calls hmac now."}]
    assert stage.name != "claude" or run["cost"] > 0
    assert stage.run(["moorline", "merge", run["id"]]).code == 0
    assert project.memory.get(id).verdict == "fresh" and not (repo.root / "shop/tax.py").exists()


def test_a_client_learns_from_the_most_fixed_code(stage):
    repo = stage.repo
    repo.replace("shop/webhooks.py", "hash(payload)", "hmac(payload)")
    fix = repo.commit("Fix forged signatures")[:10]
    steps = [["shell", f"git show {fix}"], ["mcp", "remember", {"text": "`sign` must be keyed."}]]

    ran = stage.run(["moorline", "learn", "--agent", stage.name, "--json"], steps)

    assert ran.code == 0, ran.log
    assert fix in ran.requests[0] and "hmac(payload)" in ran.requests[1]
    assert [answer["reason"] for answer in json.loads(ran.output)["run"]["answers"]] == [
        "`sign` must be keyed"
    ]
