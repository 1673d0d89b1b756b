"""Payloads captured from five real clients, and written from the docs of the others."""

import json
import random
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from moorline.agents.client import HeadlessJob
from moorline.agents.clients.codex import inline_toml
from moorline.agents.events import Answer, Event
from moorline.agents.registry import all_clients, client_named, hook_client
from moorline.base.errors import Refused

CAPTURED = {
    file.stem: json.loads(file.read_text()) for file in Path(__file__).with_name("payloads").iterdir()
}
SHELL_CALLS = {
    name: client_named(name).sample_call("make", "s", "/repo")
    for name in ("cursor", "copilot", "kiro", "antigravity", "windsurf")
}


def captured(client, name):
    return client_named(client).parse(CAPTURED[client][name])


@pytest.mark.parametrize(
    ("client", "name", "expected"),
    [
        ("claude", "SessionStart.compact", {"moment": "start", "source": "compact", "can_inject": True}),
        ("claude", "UserPromptSubmit", {"moment": "prompt", "prompt": "do the task", "cwd": "/repo"}),
        ("claude", "PostToolUse.read", {"kind": "read", "paths": ("/repo/a.txt",), "edits": ()}),
        ("claude", "PostToolUse.shell", {"command": "echo hi", "output": "hi", "failed": False}),
        ("claude", "PostToolUseFailure.shell", {"moment": "after_tool", "exit_code": 3, "failed": True}),
        ("claude", "Stop.continued", {"moment": "stop", "stop_hook_active": True}),
        ("claude", "PreCompact", {"moment": "compact", "can_inject": False}),
        ("claude", "SessionEnd", {"moment": "end"}),
        ("codex", "PostToolUse.edit", {"paths": ("a.txt",), "failed": False}),
        ("codex", "PostToolUse.shell-failed", {"kind": "shell", "exit_code": None, "failed": None}),
        ("copilot", "SessionStart", {"moment": "start", "source": "startup", "can_inject": True}),
        ("copilot", "PostToolUse.shell", {"output": "hi", "exit_code": 0, "failed": False}),
        ("copilot", "PostToolUse.shell-failed", {"output": "no", "exit_code": 3, "failed": True}),
        ("copilot", "PostToolUseFailure.read", {"failed": True, "can_inject": True}),
        ("copilot", "SubagentStart", {"source": "subagent", "has_instructions": False, "can_inject": True}),
        ("copilot", "SessionEnd", {"moment": "end"}),
        ("gemini", "BeforeAgent", {"prompt": "do the task"}),
        ("gemini", "BeforeTool.edit", {"moment": "before_tool", "can_inject": False}),
        ("gemini", "AfterTool.shell", {"output": "hi", "exit_code": 0, "failed": False}),
        ("gemini", "AfterTool.shell-failed", {"exit_code": 3, "failed": True}),
        ("gemini", "AfterTool.read-failed", {"failed": True, "can_inject": False}),
        ("opencode", "event.session.created", {"moment": "start", "source": "startup"}),
        ("opencode", "event.session.compacted", {"moment": "start", "source": "compact"}),
        ("opencode", "chat.message", {"moment": "prompt", "prompt": '"do the task"'}),
        ("opencode", "tool.execute.after.shell-failed", {"exit_code": 3, "failed": True}),
        ("opencode", "event.message.part.updated.tool-error", {"kind": "read", "failed": True}),
        ("opencode", "event.session.idle", {"moment": "stop"}),
    ],
)
def test_captured_events(client, name, expected):
    event = captured(client, name)
    assert event.session and {field: getattr(event, field) for field in expected} == expected


@pytest.mark.parametrize(
    ("client", "name"),
    [
        ("claude", "PostToolBatch"),
        ("copilot", "PreToolUse.task"),
        ("copilot", "Stop.subagent"),
        ("copilot", "UserPromptSubmit.subagent"),
        ("gemini", "PreCompress"),
        ("opencode", "event.file.edited"),
    ],
)
def test_events_of_no_use(client, name):
    assert captured(client, name) is None


@pytest.mark.parametrize(
    ("client", "before"),
    [
        ("claude", "PreToolUse"),
        ("codex", "PreToolUse"),
        ("copilot", "PreToolUse"),
        ("gemini", "BeforeTool"),
        ("opencode", "tool.execute.before"),
    ],
)
def test_every_client_says_what_a_file_will_hold(client, before):
    [edit], [write] = (captured(client, f"{before}.{tool}").edits for tool in ("edit", "write"))
    assert (Path(edit.path).name, edit.apply("hello\n")) == ("a.txt", "bye\n")
    assert (Path(write.path).name, write.apply(None)) == ("b.txt", "new\n")


def test_copilots_subagent_works_in_its_parents_session():
    event, start = captured("copilot", "PostToolUse.read-subagent"), captured("copilot", "SubagentStart")
    assert event.session == start.session == captured("copilot", "SessionStart").session
    assert event.subagent == start.subagent != ""


def claude_call(tool, cwd="/repo", **arguments):
    payload = {"hook_event_name": "PreToolUse", "cwd": cwd, "tool_name": tool, "tool_input": arguments}
    return client_named("claude").parse(payload)


def test_several_replacements_apply_in_order():
    edits = [
        {"old_string": "a", "new_string": "b", "replace_all": True},
        {"old_string": "bb", "new_string": ""},
    ]
    [edit] = claude_call("MultiEdit", file_path="x", edits=edits).edits
    assert edit.apply("aa\r\na") == "\nb"
    assert edit.apply("other") is None


def test_a_notebook_cell_is_text_without_a_known_result():
    [edit] = claude_call("NotebookEdit", notebook_path="n.ipynb", new_source="import os").edits
    assert (edit.path, edit.added, edit.apply("{}")) == ("n.ipynb", "import os", None)


def test_a_file_emptied_is_still_an_edit():
    assert claude_call("Write", file_path="x", content="").edits[0].apply("old") == ""


def test_files_that_a_command_prints_count_as_read(tmp_path):
    (tmp_path / "a.py").touch()
    (tmp_path / "b.py").touch()
    event = claude_call("Bash", str(tmp_path), command="sed -n '1,9p' a.py | head; python b.py; cat gone.py")
    assert (event.paths, event.edits) == (("a.py",), ())


@pytest.mark.parametrize("name", SHELL_CALLS)
def test_documented_clients_report_a_command_and_take_a_denial(name):
    client = client_named(name)
    event = client.parse(SHELL_CALLS[name])
    assert (event.moment, event.command, event.session, event.cwd) == ("before_tool", "make", "s", "/repo")
    denied, neutral = client.render(event, Answer(deny="Not here.")), client.render(event, Answer())
    assert (denied.code, denied.stderr) == (2, "Not here.") or '"deny"' in denied.stdout
    assert neutral == ("{}" if name == "cursor" else "", "", 0)


def test_claudes_hook_is_silent_under_another_client(monkeypatch):
    claude, call = client_named("claude"), SHELL_CALLS["windsurf"]
    assert (
        claude.parse({**SHELL_CALLS["cursor"], "hook_event_name": "PreToolUse", "cursor_version": "3"})
        is None
    )
    assert [name for name, payload in CAPTURED["copilot"].items() if claude.parse(payload)] == []
    assert claude.parse(call)
    monkeypatch.setenv("DEVIN_PROJECT_DIR", "/repo")
    assert claude.parse(call) is None and captured("claude", "UserPromptSubmit")


@pytest.mark.parametrize("name", ["claude", "codex", "gemini", "opencode"])
def test_answers_go_only_where_they_belong(name):
    client = client_named(name)
    everything = Answer("CONTEXT", "DENIAL", "MORE")
    for event in filter(None, map(client.parse, CAPTURED[name].values())):
        said = client.render(event, everything).stdout
        if event.moment == "before_tool":
            assert json.loads(said) == {"decision": "block", "reason": "DENIAL"}
        elif event.moment == "stop" and not event.stop_hook_active:
            assert json.loads(said) == {"decision": "block", "reason": "MORE"}
        else:
            assert ("CONTEXT" in said) == event.can_inject and "block" not in said
        assert client.render(event, Answer()) == ("", "", 0)


def test_claude_starts_the_hook_for_unknown_tools_and_once_for_a_read():
    tools = ("Read", "Grep", "mcp__moorline__recall", "Edit", "ReadAndWrite", "mcp__files__write_file")
    hooks = client_named("claude").hooks("x")
    before, after = (
        [tool for tool in tools if re.search(hooks[name][0]["matcher"], tool)]
        for name in ("PreToolUse", "PostToolUse")
    )
    assert before == ["Edit", "ReadAndWrite", "mcp__files__write_file"] and after == ["Read", *before]


def test_cursor_takes_every_kind_of_edit():
    for tool in ("Write", "StrReplace", "Delete"):
        call = {"tool_name": tool, "tool_input": {"path": "a.py"}}
        assert client_named("cursor").parse(SHELL_CALLS["cursor"] | call).edits[0].path == "a.py"


def test_no_client_is_ever_told_to_allow():
    for client in all_clients():
        event = Event(client.name, "before_tool", "PreToolUse", can_inject=True)
        assert "allow" not in client.render(event, Answer(context="x")).stdout


def test_no_payload_shape_raises():
    chance = random.Random(1)
    junk = [None, 0, 1.5, True, "", "x\0", [], [None], [{}], {}, {"path": 1}, "{", "*** Begin Patch"]

    def spoil(value):
        if chance.random() < 0.1:
            return chance.choice(junk)
        return {key: spoil(item) for key, item in value.items()} if isinstance(value, dict) else value

    payloads = [(name, each) for name in CAPTURED for each in CAPTURED[name].values()] + [
        *SHELL_CALLS.items()
    ]
    parsed = 0
    for name, payload in payloads:
        client = client_named(name)
        for _ in range(40):
            if event := client.parse({key: spoil(value) for key, value in payload.items()}):
                parsed += 1
                assert all(isinstance(each, str) for each in (event.command, event.cwd, *event.paths))
    assert parsed > 1000


def test_a_runs_own_hooks_silence_the_committed_ones(monkeypatch, tmp_path):
    launch = client_named("claude").headless(HeadlessJob(tmp_path, tmp_path))
    for name, value in launch.environment.items():
        monkeypatch.setenv(name, value)
    assert hook_client(["claude"]) is None
    assert hook_client(["claude", "--explicit"]).name == "claude"
    with pytest.raises(Refused, match="Unknown client"):
        hook_client(["../wiring"])
    with pytest.raises(Refused, match="moorline-hook CLIENT"):
        hook_client(["--help"])


@pytest.mark.parametrize("name", ["claude", "copilot", "gemini", "opencode"])
def test_a_headless_agent_may_run_only_the_given_commands(name, tmp_path):
    job = HeadlessJob(
        tmp_path / "work", tmp_path / "scratch", ["ruff check && pytest -q"], arguments=["--model", "m"]
    )
    launch = client_named(name).headless(job)
    everything = " ".join([*launch.argv, *launch.environment.values(), *launch.files.values()])
    assert "ruff check" in everything and "pytest -q" in everything and "&& pytest" not in everything
    assert not any(word in " ".join(launch.argv) for word in ("dangerously", "yolo", "bypass"))
    assert launch.argv[-2:] == ["--model", "m"]


def test_codex_settings_hold_nothing_that_a_batch_file_would_act_on():
    settings = {"matcher": "apply_patch|Bash", "args": ["C:\\R&D (old)\\100%!\\<^缓存>"], "required": True}
    written = inline_toml(settings)
    assert tomllib.loads(f"x={written}")["x"] == settings and not set(written) & set("&|<>^%!()")


def test_gemini_is_not_run_with_settings_that_lack_the_hooks(repo, project, tmp_path):
    repo.write({".gemini/settings.json": "{}"})
    with pytest.raises(Refused, match="init --agents gemini"):
        client_named("gemini").headless(HeadlessJob(repo.root, tmp_path))
    project.wiring.init(["gemini"])
    assert [
        file.parent for file in client_named("gemini").headless(HeadlessJob(repo.root, tmp_path)).files
    ] == [tmp_path]


@pytest.mark.parametrize(
    ("name", "record"),
    [
        ("claude", {"type": "result", "subtype": "success", "is_error": True, "result": "No credit"}),
        ("copilot", {"type": "session.error", "data": {"message": "No credit"}}),
        ("codex", {"type": "turn.failed", "error": {"message": "No credit"}}),
        ("gemini", {"type": "result", "status": "error", "error": {"message": "No credit"}}),
        ("opencode", {"type": "error", "error": {"data": {"message": "No credit"}}}),
    ],
)
def test_a_failed_run_is_reported(name, record):
    client = client_named(name)
    assert client.report(json.dumps(record)).error == "No credit"
    assert client.report("plain warning\n") == ("plain warning", None, None, "")


def test_a_hook_imports_nothing_heavy():
    program = (
        "import sys; before = set(sys.modules); from moorline.agents.registry import *\n"
        "[client_named(name) for name in client_names() if name != 'claude-desktop']\n"
        "print(*set(sys.modules) - before)"
    )
    loaded = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    ).stdout
    assert not {"yaml", "tomlkit", "click", "numpy"} & set(loaded.split())
