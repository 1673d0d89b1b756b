"""Several memories in doubt are fetched with one call and settled with another, in every interface."""

import json

import pytest

from moorline import Refused
from moorline.base.to_json import plain
from tests.interfaces import INTERFACES, connect

HOOKS = "shop/webhooks.py"


@pytest.fixture
def ids(repo, project):
    texts = ("It is weak.", "It is fast.", "It is temporary.")
    saved = [project.memory.remember(text, anchors=[f"{HOOKS}::sign"]).id[-10:] for text in texts]
    project.memory.remember("It still holds.", anchors=[f"{HOOKS}::post"])
    project.memory.remember("It is elsewhere.", anchors=["shop/limits.py::MAX_TRIES"])
    repo.commit()
    repo.replace(HOOKS, "hash(payload)", "id(payload)")
    repo.replace("shop/limits.py", "3", "4")
    return saved


@pytest.fixture(params=INTERFACES)
def calls(request, repo, monkeypatch):
    """Yield an agent's `fetch(ids=, path=)` and `settle(decisions)`, which return JSON data."""
    memory = repo.open("bot", "trusted-local").memory

    def cli(*words):
        with monkeypatch.context() as patch:
            patch.setenv("MOORLINE_AGENT", "bot")
            return repo.cli(*words, "--json").json

    if request.param == "library":
        yield lambda **given: plain(memory.get_many(**given)), lambda given: plain(memory.settle(given))
    elif request.param == "cli":
        yield (
            lambda ids=(), path="": cli("get", *ids, *(["--path", path] if path else [])),
            lambda given: cli("verify", "--decisions", json.dumps(given))["settled"],
        )
    else:
        with connect("mcp", repo, "bot") as call:
            yield (
                lambda **given: call("get", **given),
                lambda given: call("verify", decisions=given)["settled"],
            )


def test_one_call_fetches_and_one_settles(project, ids, calls):
    fetch, settle = calls
    assert fetch(ids=[ids[0], "nothing"])["missing"] == ["nothing"]
    shown = {each["id"][-10:]: each for each in fetch(path=HOOKS)["memories"]}
    assert sorted(shown) == sorted(ids)
    assert all("+    return id(payload)" in each["evidence"][0]["diff"] for each in shown.values())

    extras = ({}, {"text": "It is slow."}, {"forget": True, "reason": "Replaced."})
    decisions = [
        {"id": id, "token": shown[id]["token"], **extra} for id, extra in zip(ids, extras, strict=True)
    ]
    settled = settle([{"id": "nothing"}, *decisions])

    assert [bool(each["refused"]) for each in settled] == [True, False, False, False]
    served = {result.preview for result in project.memory.recall(path=HOOKS).results}
    assert served == {"It is weak.", "It is slow.", "It still holds."}
    assert fetch(path=HOOKS)["memories"] == []


@pytest.mark.parametrize("extra", [{}, {"forget": True}, {"token": "0.0"}, {"token": "0.0", "forget": True}])
def test_an_agent_settles_nothing_without_the_token(repo, project, ids, extra):
    [settled] = repo.open("bot", "trusted-local").memory.settle([{"id": ids[0], **extra}])
    assert settled.refused and project.memory.get(ids[0]).verdict == "stale"


def test_a_decision_cannot_forget_a_memory_that_holds(repo, project):
    id = project.memory.remember("It holds.", anchors=[HOOKS]).id
    decision = {"id": id, "token": project.memory.get(id).version, "forget": True}
    assert "use `forget`" in repo.open("bot", "trusted-local").memory.settle([decision])[0].refused


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ("id", "object with an id"),
        ({"id": "a", "txt": "b"}, "no field txt"),
        ({"id": "a", "forget": "no"}, "true or false"),
        ({"id": "a", "anchors": "b"}, "list of strings"),
        ({"id": "a", "forget": True, "text": "b"}, "Choose one"),
    ],
)
def test_one_malformed_decision_stops_all(project, ids, bad, message):
    with pytest.raises(Refused, match=message):
        project.memory.settle([{"id": ids[0]}, bad])
    assert project.memory.get(ids[0]).verdict == "stale"


def test_the_command_line_says_what_was_refused(repo, ids):
    ran = repo.cli("verify", "--decisions", json.dumps([{"id": ids[0]}, {"id": "nothing"}]))
    assert ran.code == 1 and "Verified" in ran.out and "Not settled, nothing: No memory" in ran.out
    assert "not JSON" in repo.cli("verify", "--decisions", "[{").err


@pytest.fixture
def suspect(repo, project):
    """Return the id of an approved memory whose function has changed away from what it says."""
    id = project.memory.remember("`deliver` tries at most three times.").id
    repo.commit()
    repo.replace(HOOKS, "    return None", "    log(event)\n    return None")
    assert project.memory.get(id).verdict == "suspect"
    return id


@pytest.mark.parametrize(
    ("extra", "served"),
    [
        ({}, ["`deliver` tries at most three times."]),
        ({"text": "`deliver` logs when it gives up."}, ["`deliver` logs when it gives up."]),
        ({"forget": True}, []),
    ],
)
def test_a_trusted_agent_settles_a_suspect_memory_at_once(repo, project, suspect, extra, served):
    memory = repo.open("bot", "trusted-local").memory
    memory.settle([{"id": suspect, "token": memory.get(suspect).token, **extra}])
    results = project.memory.recall(path=HOOKS).results
    assert [(each.preview, each.verdict, each.status) for each in results] == [
        (text, "fresh", "draft") for text in served
    ]


def test_without_the_token_a_change_to_a_suspect_memory_is_proposed(repo, suspect):
    memory = repo.open("bot", "trusted-local").memory
    assert memory.edit(suspect, text="It never gives up.").status == "proposed"
    assert memory.forget(suspect).status == "proposed"


def test_a_later_verification_replaces_the_one_that_waits(repo, project, suspect):
    memory = repo.open("bot", "propose-only").memory
    for name in ("warn", "alert"):
        repo.replace(HOOKS, "    return None", f"    {name}(event)\n    return None")
        repo.commit()
        memory.verify(suspect, token=memory.get(suspect).token)
    [item] = project.review.inbox().items
    project.review.approve(item.id)
    assert project.memory.get(suspect).verdict == "fresh"


def test_a_change_is_shown_once(repo, project):
    repo.write({"go.mod": "module shop\n\ngo 1.14\n"})
    repo.commit()
    id = project.memory.remember("We support Go 1.14.", anchors=["go.mod"]).id
    repo.replace("go.mod", "1.14", "1.20")
    assert ["+go 1.20" in each.diff for each in project.memory.get(id).evidence] == [True, False]
