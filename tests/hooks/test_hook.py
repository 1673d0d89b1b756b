"""The program itself, on events captured from four real clients."""

import json
import os
import re
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from moorline.agents.client import client_named
from moorline.agents.events import Answer
from moorline.hooks import faults, main

PAYLOADS = json.loads(Path(__file__).with_name("payloads.json").read_text())
NOTE = "Đ 缓存: the greeting is checked by the kiosk before it opens, so changing the greeting needs a kiosk release."
HEAVY = "yaml click numpy tree_sitter"


def payload(repo, client, step, **changes):
    text = json.dumps(PAYLOADS[client][step]).replace('"/repo', json.dumps(str(repo.root))[:-1])
    text = re.sub(r'(session_id|sessionID)": "[^"]*', r'\1": "s1', text)
    return {**json.loads(text), "cwd": str(repo.root), **changes}


def in_process(repo, client, step, **changes):
    event = client_named(client).parse(payload(repo, client, step, **changes))
    return client_named(client).render(event, main.answer(event)).stdout


def run(repo, data, *, python=(), setup="", client="claude", **environment):
    program = [sys.executable, *python, "-c", f"from moorline.hooks import main\n{setup}\nmain.main()"]
    raw = data if isinstance(data, bytes) else json.dumps(data, ensure_ascii=False).encode()
    environment = {name: value for name, value in (os.environ | environment).items() if value}
    return subprocess.run(
        [*program, client], input=raw, cwd=repo.root, capture_output=True, env=environment, timeout=120
    )


@pytest.fixture
def noted(repo, project):
    repo.write({"a.txt": "hello\n"})
    project.settings.write({f"agents.{client}.trust": "trusted-local" for client in PAYLOADS})
    saved = project.memory.remember(NOTE, anchors=["a.txt"], title="Zanzibar kiosk")
    repo.commit()
    return saved.id[-10:]


@pytest.fixture
def guarded(repo, project, noted):
    """A call that a stored rule denies."""
    project.rules.add("Deploy from CI.", deny_commands=["make deploy"])
    return {"tool_input": {"command": "make deploy"}}


@pytest.mark.parametrize("client", PAYLOADS)
def test_a_whole_session(repo, project, noted, client):
    def send(*steps):
        return "".join(in_process(repo, client, step) for step in steps)

    project.failures.capture("/usr/bin/python3 -c 'raise SystemExit(3)'", "", fix="Do not exit.")
    repo.commit()
    assert noted in send("start")
    assert send("prompt") == ""
    assert send("before_read", "after_read").count("kiosk release") == 1
    # Codex reports no exit code, and this command prints nothing.
    assert ("Do not exit." in send("before_shell", "failed_shell")) == (client != "codex")
    assert repo.git("status", "--porcelain") == ""
    assert send("before_edit") == ""
    repo.write({"a.txt": "bye\n"})
    retraction, request = send("after_edit"), send("stop")
    assert noted in retraction and noted in request and json.loads(request)["decision"] == "block"
    assert "kiosk" not in (retraction + request).lower()
    assert send("stop") == ""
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


@pytest.mark.parametrize("step", ["before_read", "before_edit", "failed_shell", "start"])
def test_a_warm_hook_imports_nothing_heavy(repo, guarded, step):
    run(repo, payload(repo, "claude", step, session_id="warming"), MOORLINE_HOME="")
    done = run(repo, payload(repo, "claude", step), python=["-X", "importtime"], MOORLINE_HOME="")
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.decode().splitlines()}
    assert "moorline.context.lifecycle" in imported
    assert imported & set(HEAVY.split()) == set()


def test_parallel_hooks_inject_a_memory_once(repo, noted):
    in_process(repo, "claude", "before_read", session_id="warming")
    with ThreadPoolExecutor(4) as pool:
        answers = pool.map(lambda _: in_process(repo, "claude", "before_read"), range(4))
    assert "".join(answers).count("kiosk release") == 1


@pytest.mark.parametrize("offset", [0, 8192], ids=["header", "pages"])
def test_a_corrupt_index_is_discarded_and_lets_nothing_through(repo, project, guarded, offset):
    index = project.workspace.index.path
    for step, changes, expected in (
        ("before_shell", guarded, "Deploy from CI"),
        ("before_read", {}, "kiosk"),
    ):
        repo.close()
        data = index.read_bytes()
        index.write_bytes(data[:offset] + b"\xa5" * (len(data) - offset))
        assert expected in in_process(repo, "claude", step, **changes)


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
def test_a_broken_policy_denies_writes_and_names_its_file(repo, noted, path, content):
    repo.write({path: content})
    write = {"tool_name": "Write", "tool_input": {"file_path": "shop/new.py", "content": "import os\n"}}
    assert path in json.loads(in_process(repo, "claude", "before_edit", **write))["reason"]
    assert "block" not in in_process(repo, "claude", "before_read")


class TestDeadline:
    """Each hook here would wait for ever, so that it ends at all shows the deadline at work."""

    def overdue(self, repo, project, event, setup):
        done = run(repo, event, setup=setup, MOORLINE_HOOK_SECONDS="")
        assert (done.returncode, done.stderr) == (0, b"")
        return done.stdout, (project.workspace.state_dir / faults.LOG_FILE).read_text()

    def test_with_every_database_locked(self, repo, project, noted):
        in_process(repo, "claude", "before_read")
        writers = [sqlite3.connect(path) for path in project.workspace.state_dir.rglob("*.db")]
        for writer in writers:
            writer.execute("BEGIN IMMEDIATE")
        said, log = self.overdue(repo, project, payload(repo, "claude", "prompt"), "main.WAIT_SECONDS = 9999")
        for writer in writers:
            writer.close()
        assert said == b"" and "claude prompt: It was stopped after" in log

    def test_with_a_plugin_that_never_returns(self, repo, project):
        waiting = "import pluggy, time\n@pluggy.HookimplMarker('moorline')\ndef moorline_session(): time.sleep(9999)"
        repo.write({".moorline/plugins/slow.py": waiting})
        project.settings.record_trust()
        said, log = self.overdue(repo, project, payload(repo, "claude", "start"), "")
        assert said == b"" and main.SECONDS_VARIABLE in log

    def test_work_goes_on_past_the_time_allowed_for_waiting(self, repo):
        slow = """
main._OVERHEAD_SECONDS, main.WORKING_SECONDS = 1, 9999
def open_project(*arguments, **options):
    while main.time.process_time() < 0.6: pass
    main.os._exit(7)
main.open_project = open_project"""
        done = run(repo, payload(repo, "claude", "start"), setup=slow, MOORLINE_HOOK_SECONDS="")
        assert done.returncode == 7

    def test_work_that_never_ends(self, repo, project):
        spin = "main.WORKING_SECONDS = 0.2; main.open_project = lambda *_, **__: any(0 for _ in iter(int, 1))"
        said, log = self.overdue(repo, project, payload(repo, "claude", "start"), spin)
        assert said == b"" and "It was stopped" in log

    def test_a_call_that_was_not_judged_in_time_is_denied(self, repo, project):
        stuck = "main.GUARD_SECONDS = 0.2; main.open_project = lambda *_, **__: main.time.sleep(9999)"
        said, _ = self.overdue(repo, project, payload(repo, "claude", "before_shell"), stuck)
        assert "took too long" in json.loads(said)["reason"]

    def test_what_was_marked_as_told_while_the_fault_was_logged_is_given(self, repo, project, noted):
        late = """
import threading
logging, told, answer = threading.Event(), threading.Event(), main.answer
main._log = lambda *_: (logging.set(), told.wait())
def late(event, if_overdue):
    if_overdue(main.Answer()); logging.wait(); answer(event, if_overdue); told.set(); main.time.sleep(9999)
main.answer = late"""
        done = run(repo, payload(repo, "claude", "start"), setup=late, MOORLINE_HOOK_SECONDS="0")
        assert noted.encode() in done.stdout

    def test_the_end_of_a_session_waits_for_a_slow_git(self, repo, project):
        slow = "main._OVERHEAD_SECONDS, main.WORKING_SECONDS = 1, 9999\n"
        slow += "main.open_project = lambda *_, **__: (main.time.sleep(0.5), main.os._exit(7))"
        event = payload(repo, "claude", "start", hook_event_name="SessionEnd")
        assert run(repo, event, setup=slow, MOORLINE_HOOK_SECONDS="").returncode == 7

    def test_the_stages(self, repo, noted):
        """Once the guard has passed a call, running out of time neither denies it nor loses what was told."""
        stages = []
        event = client_named("claude").parse(payload(repo, "claude", "before_edit"))
        found = main.answer(event, stages.append)
        assert stages[0].deny and stages[1:] == [Answer(), found] and "kiosk" in found.context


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
def test_reading_leaves_no_litter(repo, project, noted, wired):
    if wired:
        project.wiring.init(["claude"])
        repo.commit()
    for step in PAYLOADS["claude"]:
        if client_named("claude").parse(payload(repo, "claude", step)):
            in_process(repo, "claude", step)
    for words in ("recall kiosk", "check", "context", "brief kiosk", "status", "session list", "init --help"):
        assert repo.cli(*words.split()).code == 0
    assert repo.git("status", "--porcelain", "--ignored") == ""


def test_a_busy_database_blocks_no_call(repo, project, noted, monkeypatch):
    monkeypatch.setattr(main, "WAIT_SECONDS", 0.01)
    in_process(repo, "claude", "before_edit")
    writer = sqlite3.connect(project.workspace.state.path, isolation_level=None)
    writer.execute("BEGIN IMMEDIATE")
    assert in_process(repo, "claude", "before_edit") == ""
    writer.close()


def test_the_log_is_bounded_and_redacted(repo, project, monkeypatch):
    def fail(*_):
        raise ValueError("postgres://u:FAKEPASS123@db/x")

    monkeypatch.setattr("moorline.context.lifecycle.Lifecycle.handle", fail)
    monkeypatch.setattr(faults, "MAX_LINES", 3)
    assert [in_process(repo, "claude", "start") for _ in range(5)] == [""] * 5
    log = (project.workspace.state_dir / faults.LOG_FILE).read_text()
    assert len(log.splitlines()) == 3 and "FAKEPASS" not in log


def test_a_command_that_runs_elsewhere_is_still_guarded(repo, guarded, tmp_path, monkeypatch):
    monkeypatch.chdir(repo.root)
    assert "Deploy from CI" in in_process(repo, "claude", "before_shell", cwd=str(tmp_path), **guarded)
