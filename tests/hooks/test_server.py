"""Hooks that a running server answers, and what they do when it fails."""

import json
import marshal
import os
import shutil
import signal
import socket
import stat
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from mcp import StdioServerParameters

import moorline
from moorline.context.lifecycle import Lifecycle
from moorline.hooks import faults, protocol
from moorline.hooks.listener import HookListener
from tests.hooks.program import payload, run
from tests.interfaces import mcp_session, stdio_server, tool_caller
from tests.runs.crew import until

posix_only = pytest.mark.skipif(os.name != "posix", reason="It needs signals or file modes")

# The server's side in a process of its own. It reports when it listens, and each time it is done with a hook.
SERVER = """
import os, pathlib, signal, sys
from moorline.hooks import answering, listener
from moorline.context.lifecycle import Lifecycle

def then(owner, name, action):
    original = getattr(owner, name)
    def call(*arguments, **options):
        result = original(*arguments, **options)
        action()
        return result
    setattr(owner, name, call)

def signal_once(number, sent=[]):
    if not sent:
        sent.append(number)
        signal.raise_signal(number)

{setup}
then(listener.HookListener, "_serve", lambda: print("served", flush=True))
listener.HookListener(pathlib.Path.cwd(), "claude").start()
print("listening", flush=True)
sys.stdin.read()
"""
IMPATIENT = "limits.TAKEOVER_SECONDS = 1"


@contextmanager
def server_process(repo, setup="", **environment):
    command = [sys.executable, "-c", SERVER.format(setup=setup)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=repo.root, env=os.environ | environment, text=True, **pipes) as server:
        try:
            assert server.stdout.readline() == "listening\n"
            yield server
        finally:
            server.kill()


def resume(server):
    server.send_signal(signal.SIGCONT)
    assert server.stdout.readline() == "served\n"


def registered():
    return sorted(Path(protocol.registry_folder()).glob("*"))


def reason(repo, call, **options):
    return json.loads(run(repo, payload(repo, "claude", "before_shell", **call), **options).stdout)["reason"]


def read(repo, **options):
    return run(repo, payload(repo, options.get("client", "claude"), "after_read"), **options).stdout.decode()


def denials(project):
    return [entry for entry in project.audit.entries() if entry.action == "denied"]


def prompts(project):
    return [entry.subject for entry in project.sessions.show("s1").log if entry.kind == "prompt"]


def test_the_hook_loads_only_its_thin_client(repo, guarded, listener, trace):
    done = run(repo, payload(repo, "claude", "before_shell", **guarded), python=["-X", "importtime"])
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.decode().splitlines()}
    assert b"Deploy from CI" in done.stdout and trace() == ["server"]
    assert [name for name in imported if name.startswith("moorline.") and "hooks" not in name] == []


def test_work_for_the_stop_follows_an_edit_and_gives_way_to_the_next_hook(
    repo, noted, listener, trace, monkeypatch
):
    began, original = threading.Event(), Lifecycle.prepare_for_stop

    def prepare_until_interrupted(lifecycle, is_interrupted):
        original(lifecycle, is_interrupted)
        began.set()
        until(is_interrupted)

    monkeypatch.setattr(Lifecycle, "prepare_for_stop", prepare_until_interrupted)
    run(repo, payload(repo, "claude", "before_edit"))
    repo.write({"a.txt": "bye\n"})
    run(repo, payload(repo, "claude", "after_edit"))
    assert began.wait(60)
    assert noted in run(repo, payload(repo, "claude", "stop")).stdout.decode()
    assert trace() == ["server"] * 3


def test_the_package_still_offers_its_names():
    assert [
        name for name in moorline.__all__ if not hasattr(moorline, name) or name not in dir(moorline)
    ] == []
    assert not hasattr(moorline, "Nothing")


class TestAGuardStillDenies:
    @posix_only
    @pytest.mark.parametrize("harm", ["SIGKILL", "SIGSTOP"])
    def test_when_the_server_fails_in_the_middle_of_the_call(self, repo, project, guarded, trace, harm):
        setup = f"then(answering, 'open_for_hook', lambda: signal_once(signal.{harm}))"
        with server_process(repo, setup) as server:
            assert "Deploy from CI" in reason(repo, guarded, setup=IMPATIENT)
            if harm == "SIGSTOP":
                resume(server)
        assert trace() == ["in process"] and len(denials(project)) == 1

    @posix_only
    def test_when_the_server_is_killed_after_it_decided(self, repo, guarded, trace):
        setup = "then(listener, '_send_output', lambda: signal_once(signal.SIGKILL))"
        with server_process(repo, setup):
            assert "Deploy from CI" in reason(repo, guarded)
        assert trace() == ["server, no answer"]

    @posix_only
    def test_when_the_server_is_stopped(self, repo, project, guarded, trace):
        with server_process(repo) as server:
            server.send_signal(signal.SIGSTOP)
            assert "Deploy from CI" in reason(repo, guarded, MOORLINE_HOOK_SECONDS="")
            resume(server)
            assert "Deploy from CI" in reason(repo, guarded)
        assert trace() == ["in process", "server"] and len(denials(project)) == 2

    def test_when_the_server_is_dead_and_its_files_are_removed(self, repo, guarded, trace):
        with server_process(repo):
            pass
        assert registered()
        assert "Deploy from CI" in reason(repo, guarded)
        assert trace() == ["in process"] and registered() == []

    def test_when_the_server_is_another_version(self, repo, guarded, trace, tmp_path):
        shutil.copytree(Path(moorline.__file__).parent, tmp_path / "other" / "moorline")
        lenient = "answering.needs_guard = lambda event: False"
        with server_process(repo, lenient, PYTHONPATH=str(tmp_path / "other")):
            assert "Deploy from CI" in reason(repo, guarded)
            assert trace() == ["in process"] and registered()

    @pytest.mark.parametrize("content", [b"", b"\xff\x00", marshal.dumps([1]), marshal.dumps({})])
    def test_when_the_registration_is_damaged(self, repo, guarded, listener, content):
        next(path for path in registered() if path.suffix == ".server").write_bytes(content)
        assert "Deploy from CI" in reason(repo, guarded)

    def test_when_the_server_is_busy_with_a_long_check(self, repo, guarded, trace, tmp_path):
        """The check here computes until the test lets it end, so the hook cannot have waited for it."""
        began, may_end = tmp_path / "began", tmp_path / "may end"
        program = f"""
import os, sys
from moorline.__main__ import main
from moorline.gate.check import Gate
check = Gate.check
def long_check(self, **options):
    open({str(began)!r}, "w").close()
    while not os.path.exists({str(may_end)!r}):
        sum(number for number in range(200_000))
    return check(self, **options)
Gate.check = long_check
sys.exit(main())"""
        server = StdioServerParameters(
            command=sys.executable, args=["-c", program, "mcp"], cwd=repo.root, env=dict(os.environ)
        )
        with mcp_session(server) as session, ThreadPoolExecutor(1) as pool:
            checking = pool.submit(tool_caller(*session), "check")
            try:
                until(began.exists)
                assert "Deploy from CI" in reason(repo, guarded)
                assert trace() == ["server"] and not checking.done()
            finally:
                may_end.touch()
            assert checking.result()


@posix_only
class TestAHookThatGivesUp:
    def test_before_the_server_records_it_records_the_event_itself(self, repo, project, noted):
        setup = "then(answering, 'open_for_hook', lambda: signal_once(signal.SIGSTOP))"
        with server_process(repo, setup) as server:
            done = run(repo, payload(repo, "claude", "prompt", prompt="Zanzibar kiosk"), setup=IMPATIENT)
            resume(server)
        assert b"kiosk release" in done.stdout and prompts(project) == ["Zanzibar kiosk"]

    def test_afterwards_leaves_one_record_and_gets_the_context_next_time(self, repo, project, noted):
        with server_process(repo, "then(Lifecycle, 'handle', lambda: signal_once(signal.SIGSTOP))") as server:
            event = payload(repo, "claude", "prompt", prompt="Zanzibar kiosk")
            brief = "limits.allowed_seconds = lambda: 0; "
            brief += "limits.greeting_seconds = lambda: 60; limits.WORKING_SECONDS = 1"
            assert run(repo, event, setup=brief).stdout == b""
            os.waitpid(server.pid, os.WUNTRACED)
            resume(server)
            assert prompts(project) == ["Zanzibar kiosk"]
            assert "kiosk release" in read(repo)
            assert read(repo) == ""
        assert "did not answer" in (project.workspace.state_dir / faults.LOG_FILE).read_text()


def test_two_agents_that_share_a_server_keep_their_own_trust(repo, project, noted, trace):
    project.settings.write({"agents.gemini.trust": "read-only", "agents.bot.trust": "trusted-local"})
    with mcp_session(stdio_server(repo, "--agent", "bot")):
        for client in ("claude", "gemini", "claude"):
            event = payload(repo, client, "prompt", prompt="Zanzibar kiosk", session_id=client)
            run(repo, event, client=client)
        assert [(session.id, session.agent) for session in project.sessions.list()] == [("claude", "claude")]
        project.settings.write({"agents.gemini.trust": "capture-only"})
        run(repo, payload(repo, "gemini", "prompt", session_id="gemini"), client="gemini")
    assert {session.agent for session in project.sessions.list()} == {"claude", "gemini"}
    assert trace() == ["server"] * 4


def test_settings_come_from_the_hook_and_not_from_the_server(repo, noted, trace):
    with server_process(repo, MOORLINE_CONTEXT_FILE_BUDGET="0", MOORLINE_EXPLICIT_HOOKS="claude"):
        assert read(repo, client="gemini", MOORLINE_CONTEXT_FILE_BUDGET="0") in ("", "{}")
        assert "kiosk release" in read(repo)
    assert trace() == ["server"] * 2


def test_personal_rules_come_from_the_hooks_own_home(repo, project, listener, trace, tmp_path):
    project.rules.add("Deploy from CI.", deny_commands=["make deploy"], tier="knowledge")
    call = {"tool_input": {"command": "make deploy"}}
    assert "Deploy from CI" in reason(repo, call)
    other_home = {"MOORLINE_HOME": str(tmp_path / "other")}
    assert run(repo, payload(repo, "claude", "before_shell", **call), **other_home).stdout == b""
    run(repo, payload(repo, "claude", "before_shell"), XDG_DATA_HOME=str(tmp_path))
    assert trace() == ["server", "server", "in process"]


def test_a_lock_is_the_agents_own_by_the_hooks_parent_and_not_the_servers(repo, noted, listener, trace):
    with mcp_session(stdio_server(repo, "--agent", "claude", "--tools", "all")) as session:
        tool_caller(*session)("lock_acquire", path="a.txt", reason="MINE")
    assert b"MINE" not in run(repo, payload(repo, "claude", "before_edit")).stdout
    stranger = "import os; os.getppid = lambda: 1"
    assert b"MINE" in run(repo, payload(repo, "claude", "before_edit"), setup=stranger).stdout
    assert trace() == ["server"] * 2


def test_the_next_hook_sees_each_change_to_the_guards(repo, project, listener, trace):
    def is_denied(command):
        event = payload(repo, "claude", "before_shell", tool_input={"command": command})
        return b"block" in run(repo, event).stdout

    assert not is_denied("make deploy")
    rule = project.rules.add("Deploy from CI.", deny_commands=["make deploy"])
    assert is_denied("make deploy")
    time.sleep(0.1)  # The folder's version settles, so only a look at the file itself can show the edit.
    assert not is_denied("make release")
    repo.replace(f".moorline/memory/{rule.id}.md", "make deploy", "make release")
    assert is_denied("make release") and not is_denied("make deploy")
    project.memory.forget(rule.id)
    assert not is_denied("make release")
    assert set(trace()) == {"server"}


def test_an_event_in_another_worktree_is_not_the_servers(repo, noted, listener, trace):
    repo.git("worktree", "add", "-q", "inner")
    repo.write({"inner/a.txt": "bye\n"})
    inner = repo.root / "inner"
    event = payload(repo, "claude", "after_read", cwd=str(inner), tool_input={"file_path": "a.txt"})
    assert b"Withheld" in run(repo, event).stdout and trace() == ["in process"]


def test_plugins_run_in_the_hooks_own_process(repo, project, listener, trace):
    run(repo, payload(repo, "claude", "start"))
    plugin = "import os, pluggy\n@pluggy.HookimplMarker('moorline')\ndef moorline_session(): return os.environ['WHO']"
    repo.write({".moorline/plugins/who.py": plugin})
    project.settings.record_trust()
    assert b"the hook" in run(repo, payload(repo, "claude", "start"), WHO="the hook").stdout
    run(repo, payload(repo, "claude", "before_shell"))
    assert trace() == ["server", "in process", "server"]


def test_a_large_event_with_braces_in_it_arrives_whole(repo, guarded, listener):
    assert "Deploy from CI" in reason(repo, guarded | {"padding": "}" * 300_000})


@pytest.mark.parametrize("transport", ["unix", "loopback"])
def test_a_deep_repository_is_served_and_only_to_who_knows_the_secret(repo, trace, monkeypatch, transport):
    deep = type(repo).create(repo.root / ("d" * 60) / ("e" * 60))
    if transport == "loopback":
        monkeypatch.delattr(socket, "AF_UNIX", raising=False)
    with ExitStack() as cleanup:
        listener = HookListener(deep.root, "claude")
        listener.start()
        cleanup.callback(listener.stop)
        assert "wipe" in reason(deep, {"tool_input": {"command": "rm -rf /"}}) and trace() == ["server"]
        if os.name == "posix":
            modes = {stat.S_IMODE(path.stat().st_mode) for path in registered()}
            assert modes == {0o600} and stat.S_IMODE(registered()[0].parent.stat().st_mode) == 0o700
        if transport == "loopback":
            with socket.create_connection(marshal.loads(registered()[0].read_bytes())["address"]) as stranger:
                stranger.sendall(b"x" * 32)
                assert stranger.recv(1) == b""
    assert registered() == []


def test_a_server_registers_again_and_clears_dead_ones_away(repo, trace):
    with server_process(repo):
        dead = registered()
    with server_process(repo):
        assert not set(dead) & set(registered())
        shutil.rmtree(protocol.registry_folder())
        until(lambda: any(path.stat().st_size for path in registered()))
        read(repo)
    assert trace() == ["server"]


@posix_only
@pytest.mark.parametrize("lost", [protocol.REGISTRATION_SUFFIX, protocol.SOCKET_SUFFIX])
def test_a_server_clears_away_what_a_half_registered_one_left(repo, lost):
    with server_process(repo):
        dead = registered()
    for path in dead:
        if path.suffix == lost:
            path.unlink()
    with server_process(repo):
        assert not set(dead) & set(registered())


@pytest.mark.parametrize("ending", ["input", pytest.param("signal", marks=posix_only)])
def test_nothing_is_left_when_the_server_ends(repo, ending):
    with subprocess.Popen(["moorline", "mcp"], cwd=repo.root, stdin=subprocess.PIPE) as server:
        until(lambda: any(path.stat().st_size for path in registered()))
        server.terminate() if ending == "signal" else server.stdin.close()
        server.wait(timeout=60)
    assert registered() == []
