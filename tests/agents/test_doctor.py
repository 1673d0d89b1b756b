"""`doctor` launches each client's hook as that client would."""

import json
import os

import pytest

from moorline.agents.registry import all_clients, client_named
from moorline.hooks.in_process import answer
from moorline.upkeep import agent_checks


@pytest.fixture
def examine(project, monkeypatch):
    """Return the notes on hooks. Starting every client's MCP server is slow, and tested elsewhere."""
    monkeypatch.setattr(agent_checks, "_tools_of", lambda *_: ["recall"])
    return lambda: [f"{status}: {detail}" for status, detail in agent_checks.check_agents(project)]


def count(notes, words):
    return sum(words in note for note in notes)


def test_a_hook_that_works_is_told_apart_from_one_that_has_fired(repo, project, examine):
    names = project.wiring.init([client.name for client in all_clients() if client.entries()]).clients
    entries_before = project.audit.entries()
    kiro = client_named("kiro")

    notes = examine()
    assert count(notes, "works: it denied") == count(notes, "never seen an event") == len(names) == 9
    assert count(notes, "error:") == 0 and project.audit.entries() == entries_before

    project.wiring.uninstall([name for name in names if name != "kiro"])
    answer(kiro.parse(kiro.sample_call("ls", "s", str(repo.root))))
    notes = examine()
    assert count(notes, "ok: The last event from kiro") == 1 and count(notes, "warning:") == 0


def test_a_hook_that_answers_without_denying_is_an_error(project, examine, tmp_path, monkeypatch):
    project.wiring.init(["cursor"])
    (tmp_path / "moorline-hook").write_text("#!/bin/sh\necho '{}'\n")
    (tmp_path / "moorline-hook").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    assert count(examine(), "error: cursor hook in .cursor/hooks.json: It did not deny") == 1


def test_another_guard_is_tried_if_one_is_off(project, examine):
    project.wiring.init(["windsurf"])
    project.settings.write({"guards.off": ["policy"]})
    assert count(examine(), "works: it denied") == 1


def test_older_wiring_is_sent_back_to_init(repo, project, examine):
    project.wiring.init(["claude", "cursor", "windsurf"])
    settings = json.loads(repo.read(".claude/settings.json"))
    settings["hooks"]["PreToolUse"][0]["matcher"] = "Edit|Bash"
    repo.write({".claude/settings.json": json.dumps(settings)})
    repo.replace(".cursor/hooks.json", '"moorline-hook cursor"', '"touch ran; moorline-hook cursor #>"')
    (repo.root / ".devin/hooks.v1.json").unlink()

    assert count(examine(), "Run `moorline init` again") == 3 and not (repo.root / "ran").exists()
    project.wiring.init()
    assert count(examine(), "Run `moorline init`") == 0
