"""The HTTP API, as a harness uses it."""

from pathlib import Path

import pytest

from moorline.web.api import ENDPOINTS
from moorline.web.launcher import Launcher
from tests.exchange.files import files_in


@pytest.fixture
def call(app, project):
    headers = {"Authorization": f"Bearer {Launcher(project).token('harness')}"}
    return lambda method, path, **given: app.stranger.request(
        method, f"/api/v1/{path}", headers=headers, **given
    )


def test_context_serves_what_holds_and_gives_away_nothing_stale(call, repo, project):
    project.memory.remember("Delivery gives up quietly.", anchors=["shop/webhooks.py::deliver"])
    ask = {"path": "shop/webhooks.py"}
    assert "gives up quietly" in call("POST", "context", json=ask).json()["text"]
    repo.replace("shop/limits.py", "3", "5")
    reply = call("POST", "context", json=ask)
    assert len(reply.json()["withheld"]) == 1 and "quietly" not in reply.text
    assert call("GET", "status").json()["verdicts"]["stale"] == 1


def test_no_endpoint_gives_away_a_memory_that_went_stale_after_it_was_served(call, repo, project):
    project.trust.agent("harness", "trusted-local")
    project.memory.remember("Zebra delivery gives up.", anchors=["shop/webhooks.py::deliver"], tags=["zebra"])
    asks = [{}, {"query": "delivery gives up"}, {"path": "shop/webhooks.py"}]
    id = call("POST", "sessions", json={"goal": "Mend delivery"}).json()["id"]
    assert "Zebra" in "".join(call("POST", "context", json=ask).text for ask in asks)
    call("POST", "observe", json={"text": "Zebra says `deliver` is slow.", "kind": "insight"})
    repo.replace("shop/limits.py", "3", "5")
    assert project.memory.list(verdict="stale").total == 2
    replies = [call(method, path.format(id=id)) for method, path, _ in ENDPOINTS]
    replies += [call("GET", f"sessions/{id}"), *(call("POST", "context", json=ask) for ask in asks)]
    assert [reply.url.path for reply in replies if reply.status_code != 200] == ["/api/v1/observe"]
    assert [reply.url.path for reply in replies if "zebra" in reply.text.lower()] == []


def test_a_secret_sent_to_the_api_or_typed_in_a_page_is_kept_nowhere(app, call, repo, project, home):
    project.trust.agent("harness", "trusted-local")
    secret = "postgres://u:FAKEPASS123@db/x"
    id = call("POST", "sessions", json={"goal": secret}).json()["id"]
    replies = [call("POST", "observe", json={"text": secret, "kind": kind}) for kind in ("note", "insight")]
    replies += [call("POST", "context", json={"query": secret}), call("POST", f"sessions/{id}/end")]
    replies += [call("GET", f"sessions/{id}"), app.post("brief", intent=secret)]
    one, two, three = (project.memory.remember(text, propose=True).id for text in ("One.", "Two.", "Three."))
    for action, id, view, values in [
        ("approve", one, "proposal", {"text": secret}),
        ("reject", two, "proposal", {"reason": secret}),
        ("approve", three, "proposal", {}),
        ("edit", three, "memory", {"title": secret, "text": secret, "tags": secret}),
        ("verify", three, "memory", {"text": f"Still {secret}"}),
    ]:
        replies.append(app.post(action, id=id, version=app.version(f"{view}?id={id}"), **values))
    assert {reply.status_code for reply in replies} == {200}
    kept = repr((files_in(repo.root), files_in(home), [reply.text for reply in replies])).lower()
    assert "fakepass" not in kept and "[redacted]" in kept


def test_sessions_follow_the_agents_trust(call, project, monkeypatch):
    assert call("GET", "health").json()["trust"] == "read-only"
    refusal = call("POST", "sessions", json={"goal": "Fix tax"})
    assert refusal.status_code == 403 and "moorline trust agent harness" in refusal.json()["error"]
    project.trust.agent("harness", "capture-only")
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", "of-the-shell")
    first, second = (call("POST", "sessions", json={"goal": "Fix tax"}).json()["id"] for _ in range(2))
    assert first != second
    assert (
        call("POST", "observe", json={"text": "Tax is rounded \ud7ff.", "session": first}).status_code == 200
    )
    assert "Tax is rounded" in call("GET", f"sessions/{first}").json()["summary"]
    assert call("POST", f"sessions/{first}/end").json()["session"]["ended"]
    assert len(call("GET", "sessions?limit=1").json()["sessions"]) == 1
    assert call("POST", f"sessions/{project.sessions.start('Mine').id}/end").status_code == 403


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("context", b"{", 400, "not a JSON object"),
        ("context", b"[1]", 400, "not a JSON object"),
        ("context", b'{"query": 5}', 400, "query must be text"),
        ("context", b'{"budget": -1}', 400, "whole number"),
        ("context", b'{"agent": "claude"}', 400, "Unknown parameter"),
        ("context", b'{"path": "../x"}', 400, "outside the repository"),
        pytest.param("context", b" " * 1_000_001, 400, "at most", id="large"),
        ("observe", b"{}", 400, "text is missing"),
        ("approve", b"{}", 404, "Check the path"),
        ("health", b"", 405, "method"),
    ],
)
def test_bad_input_is_answered_with_its_cause(call, path, body, status, cause):
    response = call("POST", path, content=body)
    assert (response.status_code, cause in response.json()["error"]) == (status, True)


def test_half_a_character_is_no_fault(call):
    assert call("POST", "context", content=b'{"query": "tax \\ud800"}').status_code == 200


def test_every_endpoint_is_documented():
    manual = (Path(__file__).parents[2] / "docs" / "http-api.md").read_text(encoding="utf-8")
    assert [path for method, path, _ in ENDPOINTS if f"`{method} /{path}`" not in manual] == []
