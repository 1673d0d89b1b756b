import json
import queue
import re
import shutil
import subprocess
import sys
import urllib.error
import urllib.request

import httpx2
import pytest
from mcp.client.streamable_http import streamable_http_client

from moorline import Refused
from moorline.mcp.server import Server
from tests.interfaces import mcp_session, tool_caller


def listed(repo, **options):
    with mcp_session(Server(repo.open("bot"), **options)) as (client, run):
        return [tool.model_dump(by_alias=True, exclude_none=True) for tool in run(client.list_tools).tools]


def test_the_default_tools_are_few_and_small(repo):
    tools = listed(repo)
    hints = {tool["name"]: tool["annotations"]["readOnlyHint"] for tool in tools}
    assert hints == dict.fromkeys(["recall", "get", "ask", "check", "find_code"], True) | dict.fromkeys(
        ["remember", "verify", "forget"], False
    )
    assert len(json.dumps(tools)) < 6000


def test_schemas_are_plain_and_nothing_for_people_is_a_tool(repo):
    tools = listed(repo, all_tools=True)
    assert not re.search(r'anyOf|\$ref|"type": \[', json.dumps(tools))
    assert all("type" in schema for tool in tools for schema in tool["inputSchema"]["properties"].values())
    assert not [tool for tool in tools if re.search("approve|reject|trust|merge|config", tool["name"])]


def test_a_mistyped_parameter_is_refused_not_dropped(repo):
    with mcp_session(Server(repo.open("bot", trust="trusted-local"))) as session:
        call = tool_caller(*session)
        with pytest.raises(Refused, match="Did you mean anchors"):
            call("remember", text="Money is cents.", anchor="Money")
        assert call("remember", text="Money is cents.", title=None)["status"] == "draft"


def test_get_cuts_a_long_document_and_points_to_ask(repo, project):
    repo.write({"guide.md": "Orders ship on Mondays.\n\n" * 2000 + "Refunds take a week."})
    id = project.documents.remember_file("guide.md").id
    with mcp_session(Server(repo.open("bot"))) as session:
        call = tool_caller(*session)
        text = call("get", id=id)["text"]
        assert len(text) < 20_100 and "`ask`" in text
        assert "Refunds take a week." in call("ask", id=id, question="refunds")["passages"][0]["text"]
    assert "Refunds take a week." in project.memory.get(id).text


def test_further_tools_reach_the_library(repo):
    with mcp_session(Server(repo.open("bot", trust="trusted-local"), all_tools=True)) as session:
        call = tool_caller(*session)
        noted = call("remember", text="The staging feed lags an hour.", type="observation")
        assert call("promote", id=noted["id"])["status"] == "draft"
        call("edit", id=noted["id"], title="Staging lags")
        assert [row["title"] for row in call("list")["memories"]] == ["Staging lags"]
        assert call("status")["drafts"] == 1
        assert call("consolidate")["expired"] == []
        assert call("find_code", query="deliver")["results"][0]["ref"] == "shop/webhooks.py::deliver"
        lesson = call(
            "failure_capture", command="pytest", error="KeyError: 'sku'", root_cause="No seed", fix="Seed it"
        )
        assert call("failure_search", query="KeyError: 'sku'")["lessons"][0]["id"] == lesson["id"]
        assert call("failure_propose", id=lesson["id"])["status"] == "proposed"
        call("lock_acquire", path="shop/money.py")
        assert [lock["path"] for lock in call("lock_status")["locks"]] == ["shop/money.py"]
        call("lock_release", path="shop/money.py")
        assert call("lock_status")["locks"] == []


@pytest.mark.parametrize("harm", ["deleted", "overwritten"])
def test_a_running_server_outlives_its_index(repo, harm):
    if harm == "deleted" and sys.platform == "win32":
        pytest.skip("Windows deletes no file that is open")
    agent = repo.open("bot")
    saved = repo.cli("remember", "Refunds take a week.", "--json").json
    with mcp_session(Server(agent)) as session:
        call = tool_caller(*session)
        assert call("recall", query="refunds")["results"]
        cache = repo.root / ".git/moorline/cache"
        if harm == "deleted":
            shutil.rmtree(cache)
        else:
            agent.workspace.index.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            agent.workspace.index.execute("PRAGMA shrink_memory")
            agent.workspace.index.path.write_bytes(b"not a database" * 9000)
        assert [result["id"] for result in call("recall", query="refunds")["results"]] == [saved["id"]]


def test_the_server_ends_with_its_input(repo):
    ended = subprocess.run(["moorline", "mcp"], cwd=repo.root, input=b"", capture_output=True, timeout=60)
    assert (ended.returncode, ended.stdout) == (0, b"")


def test_http_needs_the_token_and_a_local_origin(repo, project):
    project.memory.remember("Refunds take a week.")
    command = ["moorline", "mcp", "--http", "--port", "0"]
    with subprocess.Popen(command, cwd=repo.root, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = re.search(r"http://127\.0\.0\.1:\d+/mcp", server.stderr.readline())[0]
            key = {"Authorization": f"Bearer {(repo.root / '.git/moorline/mcp-token').read_text()}"}
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            for headers, status in [
                ({}, 401),
                ({"Authorization": "Bearer wrong"}, 401),
                (key | {"Origin": "https://other.invalid"}, 403),
                (key | {"Host": "other.invalid"}, 421),
            ]:
                request = urllib.request.Request(url, b"{}", headers | {"Content-Type": "application/json"})
                with pytest.raises(urllib.error.HTTPError) as refusal:
                    direct.open(request, timeout=30)
                assert refusal.value.code == status
            transport = streamable_http_client(
                url, http_client=httpx2.AsyncClient(headers=key, trust_env=False)
            )
            with mcp_session(transport) as session:
                call = tool_caller(*session)
                assert call("recall", query="refunds")["results"][0]["title"] == "Refunds take a week"
                with pytest.raises(Refused, match="read-only"):
                    call("remember", text="An unknown agent may not write.")
        finally:
            server.terminate()


def test_a_wiki_goes_out_and_an_edited_page_comes_back_as_a_proposal(repo, project):
    project.memory.remember("Refunds take a week.")
    project.memory.remember("My port is 5433.", tier="private")
    with mcp_session(Server(repo.open("bot", trust="trusted-local"), all_tools=True)) as session:
        call = tool_caller(*session)
        call("wiki_export", path="wiki")
        pages = {path: path.read_text() for path in (repo.root / "wiki").rglob("*.md")}
        assert not any("5433" in text for text in pages.values())
        assert call("wiki_import", path="wiki")["items"] == []
        (page,) = (path for path in pages if path.name.startswith("refunds"))
        page.write_text(pages[page].replace("a week", "a month"))
        call("wiki_import", path="wiki")
        with pytest.raises(Refused):
            call("wiki_export", path="../outside")
    assert [(item.status, "a month" in item.text) for item in project.review.inbox().items] == [
        ("proposed", True)
    ]
    assert not (repo.root.parent / "outside").exists()


def test_the_server_indexes_in_the_pause_after_a_call(repo, monkeypatch):
    monkeypatch.setattr("moorline.mcp.server._QUIET_SECONDS", 0.01)
    monkeypatch.setattr("moorline.mcp.server._POLL_SECONDS", 9999)
    passes = queue.SimpleQueue()
    monkeypatch.setattr(Server, "_index_a_few", lambda self: passes.put("indexed") or 0)
    with mcp_session(Server(repo.open("bot"))) as session:
        assert passes.get(timeout=60) == "indexed" and passes.empty()
        tool_caller(*session)("recall", query="refunds")
        assert passes.get(timeout=60) == "indexed"
