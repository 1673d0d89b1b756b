"""A hook that works in its own process. Each would wait for ever, so that it ends at all shows the deadline."""

import json
import sqlite3

from moorline.agents.events import Answer
from moorline.agents.registry import client_named
from moorline.hooks import faults, in_process, limits
from tests.hooks.program import payload, run

IMPORTS = "import os, time, threading\nfrom moorline.hooks import answering, in_process, limits\n"


def overdue(repo, project, event, setup):
    done = run(repo, event, setup=IMPORTS + setup, MOORLINE_HOOK_SECONDS="")
    assert (done.returncode, done.stderr) == (0, b"")
    return done.stdout, (project.workspace.state_dir / faults.LOG_FILE).read_text()


def test_with_every_database_locked(repo, project, noted):
    run(repo, payload(repo, "claude", "before_read"))
    writers = [sqlite3.connect(path) for path in project.workspace.state_dir.rglob("*.db")]
    for writer in writers:
        writer.execute("BEGIN IMMEDIATE")
    said, log = overdue(repo, project, payload(repo, "claude", "prompt"), "limits.WAIT_SECONDS = 9999")
    for writer in writers:
        writer.close()
    assert said == b"" and "claude prompt: It was stopped after" in log


def test_with_a_plugin_that_never_returns(repo, project):
    waiting = (
        "import pluggy, time\n@pluggy.HookimplMarker('moorline')\ndef moorline_session(): time.sleep(9999)"
    )
    repo.write({".moorline/plugins/slow.py": waiting})
    project.settings.record_trust()
    said, log = overdue(repo, project, payload(repo, "claude", "start"), "")
    assert said == b"" and limits.SECONDS_VARIABLE in log


def test_work_goes_on_past_the_time_allowed_for_waiting(repo):
    slow = """
in_process._OVERHEAD_SECONDS, limits.WORKING_SECONDS = 1, 9999
def open_project(*arguments, **options):
    while time.process_time() < 0.6: pass
    os._exit(7)
answering.open_project = open_project"""
    done = run(repo, payload(repo, "claude", "start"), setup=IMPORTS + slow, MOORLINE_HOOK_SECONDS="")
    assert done.returncode == 7


def test_work_that_never_ends(repo, project):
    spin = (
        "limits.WORKING_SECONDS = 0.2; answering.open_project = lambda *_, **__: any(0 for _ in iter(int, 1))"
    )
    said, log = overdue(repo, project, payload(repo, "claude", "start"), spin)
    assert said == b"" and "It was stopped" in log


def test_a_call_that_was_not_checked_in_time_is_denied(repo, project):
    stuck = "limits.GUARD_SECONDS = 0.2; answering.open_project = lambda *_, **__: time.sleep(9999)"
    said, _ = overdue(repo, project, payload(repo, "claude", "before_shell"), stuck)
    assert "took too long" in json.loads(said)["reason"]


def test_context_that_was_marked_as_delivered_while_the_fault_was_logged_is_given(repo, noted):
    late = """
logging, delivered, answer = threading.Event(), threading.Event(), in_process.answer
answering.log_fault = lambda *_: (logging.set(), delivered.wait())
def late(event, fall_back_to, before_exit):
    fall_back_to(in_process.Answer()); logging.wait(); answer(event, fall_back_to); delivered.set(); time.sleep(9999)
in_process.answer = late"""
    done = run(repo, payload(repo, "claude", "start"), setup=IMPORTS + late, MOORLINE_HOOK_SECONDS="0")
    assert noted.encode() in done.stdout


def test_the_end_of_a_session_waits_for_a_slow_git(repo):
    slow = "in_process._OVERHEAD_SECONDS, limits.WORKING_SECONDS = 1, 9999\n"
    slow += "answering.open_project = lambda *_, **__: (time.sleep(0.5), os._exit(7))"
    event = payload(repo, "claude", "start", hook_event_name="SessionEnd")
    assert run(repo, event, setup=IMPORTS + slow, MOORLINE_HOOK_SECONDS="").returncode == 7


def test_a_call_that_passed_the_guard_is_not_denied_by_running_out_of_time(repo, noted):
    fallbacks = []
    event = client_named("claude").parse(payload(repo, "claude", "before_edit"))
    found = in_process.answer(event, fallbacks.append)
    assert fallbacks[0].deny and fallbacks[1:] == [Answer(), found] and "kiosk" in found.context
