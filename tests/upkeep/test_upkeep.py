import os
import subprocess
import time

import pytest

from moorline import Broken, NotAllowed


def statuses(ran):
    return {(check["name"], check["status"]) for check in ran.json["checks"] if check["status"] != "ok"}


def test_config_keeps_comments_names_sources_and_suggests(repo, project):
    repo.write({".moorline/config.toml": "# Ours.\n"})
    assert repo.cli("config", "set", "run.checks", "pytest -q", "ruff check").code == 0
    assert repo.read(".moorline/config.toml").startswith("# Ours.\n")
    assert project.settings.get("run.checks") == ["pytest -q", "ruff check"]
    assert repo.cli("config", "set", "run.attempts", "5", "--user", "--json").json["source"] == "user"
    assert "Did you mean run.attempts" in repo.cli("config", "get", "run.atempts").err
    assert "secret" in repo.cli("config", "set", "reasoner.url", "http://u:FAKEPASS123@localhost").err
    assert repo.cli("config", "unset", "run.checks", "--json").json["source"] == "default"
    with pytest.raises(NotAllowed):
        repo.open("bot").config.set("guards.off", "wipe")


def test_setting_one_command_does_not_trust_another(repo, project):
    repo.write({".moorline/config.toml": '[run]\nsetup = ["unread"]\n'})
    project.config.set("run.checks", "pytest")
    assert not project.settings.is_trusted()


def test_a_bad_edit_changes_nothing_and_is_kept(repo, project):
    project.config.edit(lambda text: text + "[run]\nattempts = 2\n")
    with pytest.raises(Broken, match=r"config\.rejected\.toml"):
        project.config.edit(lambda text: text + "atempts = 9\n")
    assert project.settings.get("run.attempts") == 2
    assert "atempts = 9" in repo.read(".git/moorline/config.rejected.toml")


def test_pruning_needs_force_and_spares_durable_memory(repo, project, monkeypatch):
    kept = project.memory.remember("Money is cents.").id
    project.memory.remember("Finish the page.", type="task")
    project.sessions.start("Old work")
    later = time.time() + 40 * 86400
    monkeypatch.setattr(time, "time", lambda: later)
    project.sessions.start("New work", id="new")
    for flags in ([], ["--force", "--dry-run"], ["--force"]):
        stores = repo.cli("retention", "prune", "--older-than", "30d", "--json", *flags).json["stores"]
        assert {"name": "sessions", "rows": 2, "older": 1} in stores
    assert [session.goal for session in project.sessions.list()] == ["New work"]
    assert [memory.id for memory in project.memory.raw.list()] == [kept]


def test_doctor_launches_what_is_wired_and_mends_what_is_derived(repo, monkeypatch):
    repo.cli("init", "--agents", "claude")
    repo.write({".moorline/memory/rule.md": "---\ntype: rule\n---\nBe brief.\n"})
    before = repo.cli("doctor", "--json")
    assert (before.code, statuses(before)) == (1, {("compiled files", "error"), ("agents", "warning")})
    server, hook, unseen = (check["detail"] for check in before.json["checks"] if check["name"] == "agents")
    assert "answers" in server and "works" in hook and "never seen an event" in unseen
    monkeypatch.setattr("moorline.upkeep.agent_checks.installed_program", lambda name: None)
    monkeypatch.setenv("MOORLINE_SEARCH_MODEL", "default")
    repo.write({".moorline/memory/bad.md": "---\ntags: [\n---\n"})
    assert statuses(repo.cli("doctor", "--fix", "--json")) == {
        ("compiled files", "fixed"),
        ("agents", "error"),
        ("memories", "error"),
        ("search", "warning"),
    }


def test_doctor_salvages_damaged_state(repo):
    with repo.open("bot", trust="propose-only") as agent:
        proposed = agent.memory.remember("Orders ship on Mondays.")
        page = agent.workspace.state.value("SELECT rootpage FROM sqlite_master WHERE name = 'audit'")
    with (repo.root / ".git/moorline/state.db").open("r+b") as state:
        state.seek((page - 1) * 4096)
        state.write(b"\xff" * 4096)
    assert "doctor --fix" in repo.cli("audit").err
    assert ("storage", "error") in statuses(repo.cli("doctor", "--json"))
    assert ("storage", "fixed") in statuses(repo.cli("doctor", "--fix", "--json"))
    assert repo.cli("approve", proposed.id).code == repo.cli("audit").code == 0


@pytest.mark.skipif(os.name == "nt", reason="needs bash")
def test_completion_completes(repo):
    script = repo.cli("completion", "bash").out
    typed = 'COMP_WORDS=(moorline rem); COMP_CWORD=1; _moorline_completion moorline; echo "${COMPREPLY[@]}"'
    assert subprocess.check_output(["bash", "-c", f"{script}\n{typed}"], cwd=repo.root).strip() == b"remember"


def test_the_doctor_reports_progress_through_the_commands_that_it_launches(project, monkeypatch):
    project.wiring.init(["claude"])
    monkeypatch.setenv("PATH", "")  # Each launch then fails at once.
    steps = []
    project.workspace.progress = lambda *step: steps.append(step)
    project.doctor.examine()
    assert steps[-2:] == [(1, 2), (2, 2)]
