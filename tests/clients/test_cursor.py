"""Cursor's own hook runner, from its SDK.

Its tools are called by Cursor's servers, so offline a session gets as far as its start and its prompt. Calls of
tools are covered by `tests/agents/test_hook_commands.py`, which reproduces how this runner launches a hook.
"""

import shlex
import shutil
import subprocess

import pytest

from tests.clients.conftest import HERE, MODULES, Stage

pytestmark = pytest.mark.clients
REACHED_THE_BACKEND = "API key exchange"


class CursorStage(Stage):
    def find_program(self):
        """The SDK runs inside Node, and crashes before version 22. `.ci/run` installs that one."""
        for node in (HERE.parents[1] / ".cache/node/bin/node", shutil.which("node")):
            if node and shutil.which(node):
                version = subprocess.run([node, "--version"], capture_output=True, text=True).stdout
                if int(version.removeprefix("v").partition(".")[0]) >= 22:
                    return node
        pytest.skip("Cursor's SDK needs Node.js 22.")

    def _point_cursor(self, url):
        return {"CURSOR_BACKEND_URL": url}

    def send(self, prompt):
        # The SDK starts hooks in a login shell, which takes its PATH from the user's profile.
        (self.home / ".profile").write_text(f"export PATH={shlex.quote(self.environment['PATH'])}\n")
        return self.run(["cursor", HERE / "cursor_session.mjs", MODULES, prompt])


@pytest.fixture
def cursor(repo, home, tmp_path, isolation):
    if not isolation:
        pytest.skip("Cursor's SDK has no offline mode, so it runs only in a network namespace.")
    stage = CursorStage("cursor", repo, home, tmp_path, isolation)
    assert stage.run(["moorline", "init", "--agents", "claude,cursor"]).code == 0
    return stage


def test_cursor_hands_over_its_events_and_claudes_hooks_stay_out(cursor):
    project = cursor.repo.open()
    saved = project.memory.remember(
        "Webhook delivery retries are capped.", anchors=["shop/webhooks.py::deliver"]
    )

    ran = cursor.send("Are webhook delivery retries safe?")

    assert REACHED_THE_BACKEND in ran.output, ran.log
    [session] = project.sessions.list()
    assert (session.agent, session.goal) == ("cursor", "Are webhook delivery retries safe?")
    story = project.sessions.show(session.id).story
    assert any(entry.kind == "injected" and saved.id[-10:] in entry.subject for entry in story)


def test_a_teammate_without_moorline_is_not_held_up(cursor):
    cursor.environment["PATH"] = cursor.environment["PATH"].replace(f"{cursor.repo.programs}:", "")
    ran = cursor.send("Hello.")
    assert REACHED_THE_BACKEND in ran.output, ran.log
