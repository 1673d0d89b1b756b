"""The main promises, each kept through every interface."""

import json

import pytest

from moorline import Refused
from tests.interfaces import INTERFACES, connect

LESSON = "`deliver` drops the event after three tries, so receivers catch up from the orders feed."


@pytest.fixture(params=INTERFACES)
def call(request, repo):
    repo.open("bot", trust="trusted-local")
    repo.commit("Trust the bot")
    with connect(request.param, repo, "bot") as call:
        yield call


def test_a_lesson_is_served_then_withheld_then_mended(call, repo):
    saved = call("remember", text=LESSON, type="gotcha", tags=["webhooks"])
    assert (saved["status"], saved["anchors"]) == ("draft", ["shop/webhooks.py::deliver"])
    repo.commit()
    (found,) = call("recall", query="are events dropped?")["results"]
    assert (found["id"], found["verdict"], found["status"]) == (saved["id"], "fresh", "draft")
    assert call("recall", path="shop/webhooks.py")["results"][0]["id"] == saved["id"]
    assert call("recall", query="zebra giraffe safari")["results"] == []
    assert call("check")["ok"]

    repo.replace("shop/limits.py", "3", "5")
    recalled, checked = call("recall", query="are events dropped?"), call("check")
    handle = saved["id"][-10:]
    assert recalled["results"] == []
    reason = "shop/webhooks.py::deliver changed `for attempt in range(MAX_TRIES)`"
    assert recalled["withheld"] == [{"id": handle, "reason": reason}]
    assert not checked["ok"]
    assert [(row["id"], row["verdict"]) for row in checked["memories"]] == [(handle, "stale")]
    assert "drops" not in json.dumps([recalled, checked])

    shown = call("get", id=handle)
    assert (shown["verdict"], shown["text"]) == ("stale", LESSON)
    assert "+MAX_TRIES = 5" in shown["evidence"][0]["diff"]
    with pytest.raises(Refused, match="token"):
        call("verify", id=handle)
    call("verify", id=handle, token=shown["token"], text=LESSON.replace("three", "five"))
    (found,) = call("recall", query="are events dropped?")["results"]
    assert (found["id"], found["verdict"]) == (saved["id"], "fresh")
    assert "five" in found["title"]


def test_what_is_not_an_agents_to_decide_waits_for_a_person(call, repo, project):
    stable = project.memory.remember("Money is integer cents.", anchors=["Money"])
    rule = call("remember", text="Never round money with floats.", type="rule")
    dropped = call("forget", id=stable.id)
    assert (rule["status"], dropped["status"]) == ("proposed", "proposed")
    assert [result["id"] for result in call("recall", query="money")["results"]] == [stable.id]

    project.review.approve(rule["id"])
    project.review.approve(dropped["id"])
    assert [result["id"] for result in call("recall", query="money")["results"]] == [rule["id"]]

    project.trust.agent("bot", "read-only")
    with pytest.raises(Refused, match="read-only"):
        call("remember", text="Orders ship on Mondays.")


def test_bad_input_is_refused_and_secrets_are_masked(call, repo):
    for anchor, cause in [
        ("shop/webhooks.py::delivr", "deliver"),
        ("../x.py", "outside"),
        ("gone.py", "gone.py"),
    ]:
        with pytest.raises(Refused, match=cause):
            call("remember", text="Something true.", anchors=[anchor])
    with pytest.raises(Refused, match="no text"):
        call("remember", text="<private>all of it</private>")
    with pytest.raises(Refused, match="No memory"):
        call("get", id="nothing")
    assert repo.git("status", "--short") == ""

    secret = "postgres://u:FAKEPASS123@db/x"
    saved = call("remember", text=f"Staging is {secret} Đ 缓存", title=secret, tags=[secret], reason=secret)
    assert call("get", id=saved["id"])["text"] == "Staging is postgres://u:[redacted]@db/x Đ 缓存"
    for path in filter(lambda path: path.is_file(), repo.root.rglob("*")):
        assert b"fakepass123" not in (str(path).encode() + path.read_bytes()).lower()
