"""What reaches the clients that cannot be run here, and the wiring that each of them needs."""

import json
import os
from pathlib import Path

import anyio
import pytest
from mcp import Client, StdioServerParameters
from mcp_types import Implementation

from moorline.agents.registry import all_clients, client_named
from moorline.hooks.in_process import answer
from tests.scratch import Repo

HOOKED = [client.name for client in all_clients() if client.entries()]


def fire(name, **payload):
    """Return what the client's hook prints, or None if it ignores the event."""
    client = client_named(name)
    event = client.parse(payload)
    return client.render(event, answer(event)).stdout if event else None


@pytest.fixture
def briefed(repo, project, monkeypatch):
    project.wiring.init(HOOKED)
    project.rules.add("Name queues after RIVERS.")
    project.rules.add("Call me CAPTAIN.", type="preference", tier="private")
    project.memory.remember(
        "Webhook delivery retries are FRESHLY capped.", anchors=["shop/webhooks.py::deliver"]
    )
    return str(repo.root)


def test_devin_gets_context_in_the_folder_that_its_variable_names(briefed, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DEVIN_PROJECT_DIR", briefed)
    for name in ("SessionStart", "PostCompaction"):
        specific = json.loads(fire("devin", hook_event_name=name, session_id="s"))["hookSpecificOutput"]
        assert specific["hookEventName"] == name and "CAPTAIN" in specific["additionalContext"]
    assert "FRESHLY" in fire(
        "devin", hook_event_name="UserPromptSubmit", session_id="t", prompt="webhook delivery retries"
    )


def test_devin_reports_exit_codes():
    response = {
        "success": True,
        "output": "Output from command in shell 1:\nno\n\nExit code: 3",
        "error": None,
    }
    call = {"tool_name": "exec", "tool_input": {"command": "make"}, "tool_response": response}
    event = client_named("devin").parse({"hook_event_name": "PostToolUse", **call})
    assert (event.exit_code, event.failed) == (3, True)


def test_antigravity_gets_context_at_its_start_and_once_for_each_prompt(briefed):
    common = {"conversationId": "s", "cwd": briefed, "lastUserInput": "webhook delivery retries"}
    assert "FRESHLY" in fire("antigravity", hookEventName="PreInvocation", invocationNum=0, **common)
    assert fire("antigravity", hookEventName="PreInvocation", invocationNum=1, **common) is None
    [step] = json.loads(fire("antigravity", hookEventName="SessionStart", **common))["injectSteps"]
    assert "CAPTAIN" in step["systemMessage"]["systemMessage"]
    assert "CAPTAIN" in fire("antigravity", conversationId="old", workspacePaths=[briefed], invocationNum=0)


def test_antigravity_is_held_only_at_an_ordinary_stop_and_only_once():
    def stop(**fields):
        return client_named("antigravity").parse(
            {"hookEventName": "Stop", "terminationReason": "NO_TOOL_CALL", **fields}
        )

    assert not stop().stop_hook_active and stop(continuationActive=True).stop_hook_active
    assert stop(terminationReason="USER_CANCELED") is None and stop(error="Out of quota") is None


def test_cursor_gets_context_at_a_prompt_and_before_an_edit(briefed):
    common = {"workspace_roots": [briefed]}
    prompt = fire(
        "cursor",
        hook_event_name="beforeSubmitPrompt",
        conversation_id="a",
        prompt="webhook delivery retries",
        **common,
    )
    call = {"tool_name": "Write", "tool_input": {"file_path": "shop/webhooks.py", "content": ""}}
    before = fire("cursor", hook_event_name="preToolUse", conversation_id="b", **call, **common)
    assert all("FRESHLY" in json.loads(each)["additional_context"] for each in (prompt, before))


def test_cursor_reports_a_denial_as_a_failure_but_it_is_not_logged_as_one(briefed, project):
    call = {"tool_name": "Shell", "tool_input": {"command": "make"}, "error_message": "Error: no such target"}
    common = {"hook_event_name": "postToolUseFailure", "conversation_id": "s", "cwd": briefed, **call}
    fire("cursor", failure_type="permission_denied", **common)
    assert project.failures.search().unsolved == []
    fire("cursor", failure_type="error", **common)
    assert len(project.failures.search().unsolved) == 1


@pytest.mark.parametrize(("kind", "gets_team_rules"), [("Explore", True), ("general-purpose", False)])
def test_a_subagent_gets_the_rules_that_no_file_gives_it(briefed, kind, gets_team_rules):
    fire("claude", hook_event_name="SessionStart", session_id="s", cwd=briefed)
    context = fire(
        "claude", hook_event_name="SubagentStart", session_id="s", cwd=briefed, agent_id="a", agent_type=kind
    )
    assert "CAPTAIN" in context and ("RIVERS" in context) == gets_team_rules and "FRESHLY" not in context


def test_init_replaces_windsurfs_old_wiring_and_takes_the_new_name(repo, project):
    ours = {"command": client_named("windsurf").hook_command}
    old = {"hooks": {"pre_write_code": [ours], "pre_run_command": [{"command": "mine"}, ours]}}
    repo.write({".windsurf/hooks.json": json.dumps(old)})

    assert project.wiring.init(["Devin"]).clients == ["windsurf"]

    assert json.loads(repo.read(".windsurf/hooks.json")) == {
        "hooks": {"pre_run_command": [{"command": "mine"}]}
    }
    assert (
        json.loads(repo.read(".devin/hooks.v1.json"))["PreToolUse"][0]["hooks"][0]["command"]
        == ours["command"]
    )
    assert repo.open("devin").actor.level == "trusted-local"


def test_init_global_removes_the_server_from_windsurfs_old_list(repo, project):
    [entry] = client_named("windsurf").retired_user_entries(repo.root)
    file = Path(entry.file)
    file.parent.mkdir(parents=True)
    file.write_text(json.dumps({"mcpServers": {entry.keys[-1]: entry.value, "mine": {}}}))
    project.wiring.init(["windsurf"], global_=True)
    assert json.loads(file.read_text()) == {"mcpServers": {"mine": {}}}


def test_codex_gets_no_terminals_unless_the_user_chose_them(repo, project):
    project.wiring.init(["codex"])
    repo.replace(".codex/config.toml", "unified_exec_tty = false", "unified_exec_tty = true")
    assert project.wiring.init().changes == []
    project.wiring.uninstall()
    assert repo.read(".codex/config.toml").split() == ["[features]", "unified_exec_tty", "=", "true"]


def test_claude_desktop_is_wired_in_its_windows_package(project, tmp_path, monkeypatch, home):
    package = tmp_path / "Local" / "Packages" / "Claude_abc123"
    package.mkdir(parents=True)
    monkeypatch.setenv("LOCALAPPDATA", str(tmp_path / "Local"))
    project.wiring.init(["claude-desktop"], global_=True)
    assert "moorline" in (package / "LocalCache/Roaming/Claude/claude_desktop_config.json").read_text()
    assert list(home.rglob("claude_desktop_config.json")) == []


def test_rules_for_all_projects_reach_user_files_only_after_init_global(project, home):
    file = client_named("agents-md").personal_rules_file()
    assert file.is_relative_to(home)
    first = project.rules.add("Answer in WELSH.", type="preference", tier="knowledge")
    project.rules.add("Call me CAPTAIN.", type="preference", tier="private")
    project.wiring.init(["agents-md"])
    assert not file.exists()

    project.wiring.init(global_=True)
    assert "WELSH" in file.read_text() and "CAPTAIN" not in file.read_text()
    file.write_text("Mine.\n\n" + file.read_text())
    project.memory.forget(first.id)
    project.rules.add("Answer in BRETON.", type="preference", tier="knowledge")
    assert "BRETON" in file.read_text() and "WELSH" not in file.read_text()

    project.wiring.uninstall(global_=True)
    assert file.read_text() == "Mine.\n"


def remember_over_mcp(repo, arguments, client_name):
    async def call():
        server = StdioServerParameters(
            command=str(Repo.programs / "moorline"), args=arguments, cwd=repo.root, env=dict(os.environ)
        )
        async with Client(server, client_info=Implementation(name=client_name, version="1")) as client:
            return await client.call_tool("remember", {"text": "Amounts are whole cents."})

    return anyio.run(call)


@pytest.mark.parametrize(
    ("launched_as", "client_name", "read_only", "outcome"),
    [
        ("claude", "copilot-cli", "copilot", "Agent copilot is read-only"),
        ("claude", "copilot-cli", "claude", "Agent claude is read-only"),
        ("claude", "copilot-cli", "codex", "copilot/agent"),
        ("claude", "some-proxy", "codex", "claude/agent"),
        ("reviewer", "claude-code", "reviewer", "Agent reviewer is read-only"),
    ],
)
def test_the_name_that_a_client_gives_never_raises_its_trust(
    repo, project, launched_as, client_name, read_only, outcome
):
    project.wiring.init(["claude", "copilot"])
    project.trust.agent(read_only, "read-only")
    result = remember_over_mcp(repo, ["mcp", "--agent", launched_as], client_name)
    authors = [project.memory.get(memory.id).author for memory in project.memory.list().memories]
    assert (outcome in result.content[0].text and authors == []) if result.is_error else authors == [outcome]


def test_cursors_server_starts_when_its_placeholder_is_not_expanded(repo, project):
    project.wiring.init(["cursor"])
    arguments = json.loads(repo.read(".cursor/mcp.json"))["mcpServers"]["moorline"]["args"]
    assert "${workspaceFolder}" in arguments and not remember_over_mcp(repo, arguments, "Cursor").is_error
    assert len(project.memory.list().memories) == 1
