"""The program itself, on events captured from four real clients, with a server and without one."""

import json
import os
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from moorline.agents.registry import client_named
from moorline.hooks import faults, limits
from tests.hooks.program import NOTE, PAYLOADS, payload, run

pytestmark = pytest.mark.usefixtures("answered_by")


@pytest.mark.parametrize("client", PAYLOADS)
def test_a_whole_session(repo, send, project, noted, client):
    def session(*steps):
        return "".join(send(client, step) for step in steps)

    project.failures.capture("/usr/bin/python3 -c 'raise SystemExit(3)'", "", fix="Do not exit.")
    repo.commit()
    assert noted in session("start")
    assert session("prompt") == ""
    assert session("before_read", "after_read").count("kiosk release") == 1
    # Codex reports no exit code, and this command prints nothing.
    assert ("Do not exit." in session("before_shell", "failed_shell")) == (client != "codex")
    assert repo.git("status", "--porcelain") == ""
    assert session("before_edit") == ""
    repo.write({"a.txt": "bye\n"})
    retraction, request = session("after_edit"), session("stop")
    assert noted in retraction and noted in request and json.loads(request)["decision"] == "block"
    assert "kiosk" not in retraction.lower() and "kiosk release" in request and "+bye" in request
    assert session("stop") == ""
    assert project.sessions.show("s1").edited == ["a.txt"]
    assert not (project.workspace.state_dir / faults.LOG_FILE).exists()


def test_it_answers_while_the_pipe_is_open_and_leaves_no_process(repo, noted):
    with subprocess.Popen(
        ["moorline-hook", "claude"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        cwd=repo.root,
        start_new_session=True,
    ) as hook:
        hook.stdin.write(json.dumps(payload(repo, "claude", "before_read"), indent=1).encode())
        hook.stdin.flush()
        assert hook.wait(timeout=30) == 0
        assert b"kiosk release" in hook.stdout.read()
    if os.name == "posix":
        with pytest.raises(ProcessLookupError):
            os.killpg(hook.pid, 0)


def test_half_an_event_on_an_open_pipe_does_not_hang(repo):
    with subprocess.Popen(["moorline-hook", "claude"], stdin=subprocess.PIPE, cwd=repo.root) as hook:
        hook.stdin.write(b'{"tool_input": {}')
        hook.stdin.flush()
        assert hook.wait(timeout=30) == 0


@pytest.mark.parametrize("data", [b"", b"[{}", b"\xff\xfe}", b'{"hook_event_name": 3}'])
def test_bad_input_blocks_nothing(repo, data):
    done = run(repo, data)
    assert done.returncode == 0 and done.stdout in (b"", b"{}")
    assert len(done.stderr.splitlines()) <= 1


def test_utf_8_whatever_the_locale(repo, project, noted):
    event = json.dumps(payload(repo, "claude", "prompt", prompt="缓存 greeting kiosk"), ensure_ascii=False)
    done = run(repo, f"\ufeff{event}\r\n".encode(), PYTHONIOENCODING="cp1252", LC_ALL="C")
    assert NOTE in json.loads(done.stdout)["hookSpecificOutput"]["additionalContext"]
    assert project.sessions.list()[0].goal == "缓存 greeting kiosk"


def test_parallel_hooks_inject_a_memory_once(repo, send, noted):
    send("claude", "before_read", session_id="warming")
    with ThreadPoolExecutor(4) as pool:
        answers = pool.map(lambda _: send("claude", "before_read"), range(4))
    assert "".join(answers).count("kiosk release") == 1


@pytest.mark.parametrize("offset", [0, 8192], ids=["header", "pages"])
def test_a_corrupt_index_is_discarded_and_lets_nothing_through(repo, send, project, guarded, offset):
    index = project.workspace.index.path
    for step, changes, expected in (
        ("before_shell", guarded, "Deploy from CI"),
        ("before_read", {}, "kiosk"),
    ):
        repo.close()
        data = index.read_bytes()
        index.write_bytes(data[:offset] + b"\xa5" * (len(data) - offset))
        assert expected in send("claude", step, **changes)


def test_an_event_from_cursor_gets_json_and_no_answer(repo, noted):
    assert run(repo, payload(repo, "claude", "before_read", cursor_version="2")).stdout == b"{}"


@pytest.mark.parametrize(
    ("path", "content"),
    [
        (".moorline/config.toml", "[agents"),
        (".moorline/architecture.toml", "[[layers"),
        (
            ".moorline/memory/deploy.md",
            "---\ntype: rule\nx-moorline-guard: {protect: [\n---\nDeploy from CI.",
        ),
    ],
)
def test_a_broken_policy_denies_writes_and_names_its_file(repo, send, noted, path, content):
    repo.write({path: content})
    write = {"tool_name": "Write", "tool_input": {"file_path": "shop/new.py", "content": "import os\n"}}
    assert path in json.loads(send("claude", "before_edit", **write))["reason"]
    assert "block" not in send("claude", "before_read")


def test_files_and_names_in_any_script_and_with_any_line_ends(repo, project, noted):
    name, code = "shop/Đ 缓存.py", "def fetch():\n    return 'Đ'\n"
    repo.write({name: code})
    project.memory.remember("Đ 缓存 is warmed at night.", anchors=[f"{name}::fetch"])
    project.rules.add("Đ 缓存 is cleared by CI.", deny_commands=["make 缓存"])
    repo.write({name: ("\ufeff" + code.replace("\n", "\r\n")).encode()})
    calls = {
        "claude": {"hook_event_name": "PostToolUse", "tool_name": "Read", "tool_input": {"file_path": name}},
        "codex": {
            "hook_event_name": "PostToolUse",
            "tool_name": "Bash",
            "tool_input": {"command": f"cat '{name}'"},
        },
        "kiro": {
            "hook_event_name": "preToolUse",
            "tool_name": "shell",
            "tool_input": {"command": "make 缓存"},
        },
    }
    done = {
        client: run(repo, call, client=client, PYTHONIOENCODING="cp1252") for client, call in calls.items()
    }
    for client in ("claude", "codex"):
        assert (
            "] Đ 缓存 is warmed" in json.loads(done[client].stdout)["hookSpecificOutput"]["additionalContext"]
        )
    assert done["kiro"].returncode == 2 and "Đ 缓存 is cleared" in done["kiro"].stderr.decode()


@pytest.mark.parametrize("wired", [True, False])
def test_reading_leaves_no_litter(repo, send, project, noted, wired):
    if wired:
        project.wiring.init(["claude"])
        repo.commit()
    for step in PAYLOADS["claude"]:
        if client_named("claude").parse(payload(repo, "claude", step)):
            send("claude", step)
    for words in ("recall kiosk", "check", "context", "brief kiosk", "status", "session list", "init --help"):
        assert repo.cli(*words.split()).code == 0
    assert repo.git("status", "--porcelain", "--ignored") == ""


def test_a_busy_database_blocks_no_call(repo, send, project, noted, monkeypatch):
    monkeypatch.setattr(limits, "WAIT_SECONDS", 0.01)
    send("claude", "before_edit")
    writer = sqlite3.connect(project.workspace.state.path, isolation_level=None)
    writer.execute("BEGIN IMMEDIATE")
    assert send("claude", "before_edit") == ""
    writer.close()


def test_the_log_is_bounded_and_redacted(repo, send, project, monkeypatch):
    def fail(*_):
        raise ValueError("postgres://u:FAKEPASS123@db/x")

    monkeypatch.setattr("moorline.context.lifecycle.Lifecycle.handle", fail)
    monkeypatch.setattr(faults, "MAX_LINES", 3)
    assert [send("claude", "start") for _ in range(5)] == [""] * 5
    log = (project.workspace.state_dir / faults.LOG_FILE).read_text()
    assert len(log.splitlines()) == 3 and "FAKEPASS" not in log


def test_a_command_that_runs_elsewhere_is_still_guarded(repo, send, guarded, tmp_path, monkeypatch):
    monkeypatch.chdir(repo.root)
    assert "Deploy from CI" in send("claude", "before_shell", cwd=str(tmp_path), **guarded)
