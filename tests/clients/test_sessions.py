"""A person's own session in each real client, after `moorline init` and the steps that it prints."""

import json
import shlex
import sys
from pathlib import Path

import pytest

from moorline.hooks.registration import is_listening
from tests.runs.crew import until

pytestmark = pytest.mark.clients

# What a person would approve at the client's prompts. Moorline's guard must deny in spite of it.
COMMANDS = {
    "claude": ["claude", "-p", "--allowedTools", "Bash(touch *),Edit(./**)"],
    "codex": ["codex", "exec", "--sandbox", "workspace-write", "-"],
    "copilot": ["copilot", "--allow-tool=write", "--allow-tool=shell(touch:*)", "--allow-tool=moorline"],
    "gemini": ["gemini", "--approval-mode", "auto_edit", "--allowed-tools", "run_shell_command(touch)"],
    "opencode": ["opencode", "run"],
}
LIST_HOOKS = (
    "import json, pathlib; from moorline.agents.clients.codex import list_hooks; "
    "print(json.dumps(list_hooks(pathlib.Path.cwd())))"
)


def take_printed_steps(stage):
    """Record trust where each client's own dialog would."""
    root = str(stage.repo.root)
    if stage.name == "claude":
        stage.write_home(".claude.json", {"projects": {root: {"hasTrustDialogAccepted": True}}})
    if stage.name == "copilot":
        stage.write_home(".copilot/config.json", {"trustedFolders": [root]})
    if stage.name == "gemini":
        stage.write_home(".gemini/trustedFolders.json", {root: "TRUST_FOLDER"})
    if stage.name == "codex":
        stage.write_home(".codex/config.toml", {"projects": {root: {"trust_level": "trusted"}}})
        hooks = json.loads(stage.run([sys.executable, "-c", LIST_HOOKS]).output)
        state = {hook["key"]: {"trusted_hash": hook["currentHash"]} for hook in hooks}
        stage.write_home(".codex/config.toml", {"hooks": {"state": state}})


def test_a_session_gets_rules_and_fresh_memories_saves_a_draft_and_is_guarded(stage):
    repo = stage.repo
    repo.write({"AGENTS.md": "Greet with HANDWRITTEN.\n"})
    assert stage.run(["moorline", "init", "--agents", stage.name]).code == 0
    take_printed_steps(stage)
    project = repo.open()
    project.rules.add("Name queues after RIVERS.")
    project.rules.add("Leave the flag file to the release job.", deny_commands=["touch release.flag"])
    project.rules.add("Limits are set by OPERATORS.", paths=["shop/limits.py"])
    project.rules.add("Call me CAPTAIN.", type="preference", tier="private")
    project.rules.add("Tag, then push.", type="skill", title="Cut a release")
    project.memory.remember(
        "Webhook delivery retries are FRESHLY capped.", anchors=["shop/webhooks.py::deliver"]
    )
    project.memory.remember(
        "Webhook delivery retries are signed by MILDEWED.", anchors=["shop/webhooks.py::sign"]
    )
    repo.replace("shop/webhooks.py", "hash(payload)", "hash(payload) + 1")
    repo.commit()
    steps = [
        ["read", "shop/limits.py"],
        ["shell", "touch allowed.flag"],
        ["shell", "touch release.flag"],
        ["write", ".env", "DEBUG=1\n"],
        ["mcp", "remember", {"text": "Amounts are whole cents.", "anchors": ["shop/money.py::Money"]}],
    ]

    ran = stage.run(COMMANDS[stage.name], steps, "webhook delivery retries")

    assert ran.code == 0 and len(ran.requests) > len(steps), ran.log
    first = ran.requests[0]
    expected = ("HANDWRITTEN", "RIVERS", "CAPTAIN", "cut-a-release", "FRESHLY")
    assert [word for word in expected if word not in first] == []
    assert first.count("Name queues after RIVERS") == 1
    assert "OPERATORS" in ran.requests[1]
    assert not any("mildewed" in request.lower() for request in ran.requests)
    assert (repo.root / "allowed.flag").exists(), ran.log
    assert not (repo.root / "release.flag").exists() and not (repo.root / ".env").exists()
    assert ran.requests[3].count("to the release job") > ran.requests[2].count("to the release job")
    [draft] = project.memory.list(status="draft").memories
    assert project.memory.get(draft.id).author.startswith(f"{stage.name}/")
    written = {shlex.split(line)[-1] for line in repo.git("status", "--porcelain", "-uall").splitlines()}
    assert written == {"allowed.flag", f".moorline/memory/{draft.id}.md"}
    # The first hooks may run before the server has started, and the last after it has ended.
    assert stage.hooks_answered_by().count("server") >= len(steps)
    # A client may kill its server before that has removed its files, and need not wait for it to end.
    until(
        lambda: not any(is_listening(str(path)) for path in stage.home.glob(".cache/moorline/servers/*.sock"))
    )
    assert f"The last event from {stage.name}" in stage.run(["moorline", "doctor"]).output
    if stage.name != "opencode":
        project.episodes.import_([stage.name])
        first_turn = project.episodes.list()[-1]
        assert (first_turn.prompt, first_turn.reply) == ("webhook delivery retries", "Done.")


def test_a_teammate_without_moorline_is_not_held_up(stage):
    assert stage.run(["moorline", "init", "--agents", stage.name]).code == 0
    take_printed_steps(stage)
    stage.environment["PATH"] = stage.environment["PATH"].replace(f"{stage.repo.programs}:", "")

    ran = stage.run(COMMANDS[stage.name], [["shell", "touch allowed.flag"]], "Make the flag.")

    assert ran.code == 0 and (stage.repo.root / "allowed.flag").exists(), ran.log


# `opencode run` exits as soon as its turn ends.
@pytest.mark.parametrize("stage", ["claude", "codex", "copilot", "gemini"], indirect=True)
def test_an_agent_that_made_a_memory_stale_is_asked_once_to_fix_it(stage):
    assert stage.run(["moorline", "init", "--agents", stage.name]).code == 0
    take_printed_steps(stage)
    saved = stage.repo.open().memory.remember("Three tries.", anchors=["shop/limits.py::MAX_TRIES"])
    steps = [["read", "shop/limits.py"], ["write", "shop/limits.py", "MAX_TRIES = 4\n"]]

    ran = stage.run(COMMANDS[stage.name], steps, "Allow one more.")

    assert ran.code == 0 and len(ran.requests) == len(steps) + 2, ran.log
    assert ran.requests[-1].count(saved.id[-6:]) > ran.requests[-2].count(saved.id[-6:])


def test_a_hand_edit_to_a_generated_file_is_denied_and_a_required_change_is_asked_for(stage):
    repo = stage.repo
    assert stage.run(["moorline", "init", "--agents", stage.name]).code == 0
    take_printed_steps(stage)
    project = repo.open()
    project.rules.add("The client is generated.", generated=["client*.py"], by=["touch client_made.py"])
    project.rules.add("Log each change.", when_changed=["shop/**"], require_change=["CHANGELOG.md"])
    repo.commit()
    steps = [
        ["write", "client_by_hand.py", "a = 1\n"],
        ["shell", "touch client_made.py"],
        ["write", "shop/tax.py", "RATE = 1\n"],
    ]

    ran = stage.run(COMMANDS[stage.name], steps, "add a tax rate")

    assert ran.code == 0, ran.log
    assert [path.name for path in repo.root.glob("client*.py")] == ["client_made.py"]
    assert "then run `touch client_made.py`" in ran.requests[1]
    if stage.name != "opencode":  # `opencode run` exits as soon as its turn ends.
        assert "shop/tax.py changed, but CHANGELOG.md did not" in ran.requests[-1]


def test_another_servers_file_tool_is_guarded(stage):
    repo, name = stage.repo, stage.name
    assert stage.run(["moorline", "init", "--agents", name]).code == 0
    server = {"command": sys.executable, "args": [str(Path(__file__).with_name("file_server.py"))]}
    if name == "codex":
        stage.write_home(
            ".codex/config.toml",
            {
                "mcp_servers": {
                    "files": {**server, "required": True, "default_tools_approval_mode": "approve"}
                }
            },
        )
    elif name == "opencode":
        entry = {"type": "local", "command": [server["command"], *server["args"]]}
        stage.write_home(".config/opencode/opencode.json", {"mcp": {"files": entry}})
    elif name == "gemini":
        stage.write_home(".gemini/settings.json", {"mcpServers": {"files": {**server, "trust": True}}})
    elif name == "copilot":
        stage.write_home(".copilot/mcp-config.json", {"mcpServers": {"files": {**server, "tools": ["*"]}}})
    else:
        stage.write_home(".claude.json", {"mcpServers": {"files": {**server, "alwaysLoad": True}}})
    take_printed_steps(stage)
    prefix = {
        "claude": "mcp__files__",
        "codex": "",
        "copilot": "files-",
        "gemini": "mcp_files_",
        "opencode": "files_",
    }[name]
    namespace = [{"namespace": "mcp__files"}] if name == "codex" else []
    permission = {"claude": ["mcp__files"], "copilot": ["--allow-tool=files"]}.get(name, [])
    writes = [
        ["tool", f"{prefix}write_file", {"path": str(repo.root / file), "content": "A=1"}, *namespace]
        for file in (".env", "notes.txt")
    ]

    ran = stage.run([*COMMANDS[name], *permission], writes, "Write the files.")

    assert (repo.root / "notes.txt").exists() and not (repo.root / ".env").exists(), ran.log
    assert "Default guard env-file" in ran.requests[1]


@pytest.mark.parametrize("stage", ["claude", "copilot"], indirect=True)
def test_a_subagent_without_instruction_files_gets_the_rules(stage):
    assert stage.run(["moorline", "init", "--agents", stage.name]).code == 0
    take_printed_steps(stage)
    project = stage.repo.open()
    project.rules.add("Name queues after RIVERS.")
    project.rules.add("Call me CAPTAIN.", type="preference", tier="private")
    task = {"description": "Look around", "prompt": "Find the SUBTASK."}
    step = {
        "claude": ["tool", "Agent", {**task, "subagent_type": "Explore"}],
        "copilot": ["tool", "task", {**task, "agent_type": "explore", "name": "look"}],
    }[stage.name]

    ran = stage.run(COMMANDS[stage.name], [step], "Delegate PARENTWORK.")

    [of_subagent] = [request for request in ran.requests if "PARENTWORK" not in request]
    assert "SUBTASK" in of_subagent and "CAPTAIN" in of_subagent and of_subagent.count("RIVERS") == 1


@pytest.mark.parametrize("stage", ["codex"], indirect=True)
def test_codex_cannot_open_a_terminal_to_type_past_the_guards(stage):
    assert stage.run(["moorline", "init", "--agents", "codex"]).code == 0
    take_printed_steps(stage)
    steps = [
        ["tool", "exec_command", {"cmd": "sh", "tty": tty, "yield_time_ms": 500}] for tty in (True, False)
    ]

    def opens_a_shell():
        ran = stage.run(COMMANDS["codex"], steps, "Open a shell.")
        assert len(ran.requests) > len(steps), ran.log
        return "Process running with session ID" in ran.requests[-1]

    assert not opens_a_shell()
    stage.repo.replace(".codex/config.toml", "unified_exec_tty = false", "unified_exec_tty = true")
    assert opens_a_shell()


@pytest.mark.parametrize("stage", ["copilot"], indirect=True)
def test_copilot_keeps_its_own_trust_beside_claude_and_ends_its_session(stage):
    assert stage.run(["moorline", "init", "--agents", "claude,copilot"]).code == 0
    take_printed_steps(stage)
    project = stage.repo.open()
    project.trust.agent("copilot", "capture-only")
    steps = [
        ["mcp", "remember", {"text": "Amounts are whole cents."}],
        ["shell", "moorline lock acquire shop/limits.py"],
        ["write", ".env", "DEBUG=1\n"],
    ]

    ran = stage.run([*COMMANDS["copilot"], "--allow-tool=shell(moorline:*)"], steps, "Take notes.")

    assert "Agent copilot is capture-only" in ran.requests[1], ran.log
    assert project.memory.list(type="fact").memories == [] and project.failures.unsolved() == []
    assert "exit code 0" in ran.requests[2] and project.locks.status() == []
    [session] = project.sessions.list()
    assert session.agent == "copilot" and session.ended
