import os
import sys
import time
from functools import partial

import pytest

from moorline.agents.events import Event
from moorline.base.caller import Caller, acting_for
from moorline.context.session_state import DeliveryUndo
from moorline.journal.log import SessionLog
from moorline.memory.verdicts import Verifier
from tests.hooks.agent import Agent
from tests.model import model_folder

DELIVER = "Webhook receivers must catch up from the orders feed after an outage, since nothing is sent again."
HOOKS = "shop/webhooks.py"


@pytest.fixture
def saved(project):
    return project.memory.remember(DELIVER, anchors=[f"{HOOKS}::deliver"]).id[-10:]


@pytest.fixture
def agent(repo):
    return Agent(repo)


def test_an_empty_project_says_nothing(agent):
    assert agent.start() + agent.prompt("hello") + agent.read(HOOKS) + agent.shell("ls") + agent.stop() == ""


@pytest.mark.parametrize("moment", ["before_tool", "after_tool", "prompt"])
def test_an_answer_that_was_undone_is_delivered_again(repo, saved, moment):
    lifecycle, undo = repo.open("claude").lifecycle, DeliveryUndo()
    event = Event("claude", moment, "", "s", str(repo.root), True, prompt=DELIVER, paths=(HOOKS,))
    assert DELIVER in lifecycle.handle(event, undo).context
    undo.apply()
    assert DELIVER in lifecycle.handle(event).context
    assert lifecycle.handle(event).context == ""


def test_an_event_without_a_folder_uses_the_hooks_folder_not_the_servers(repo, saved):
    event = Event("claude", "after_tool", "", "s", can_inject=True, paths=("webhooks.py",))
    with acting_for(Caller(os.environ, str(repo.root / "shop"), 1)):
        assert DELIVER in repo.open("claude").lifecycle.handle(event).context


def test_a_memory_just_saved_reaches_the_next_prompt_but_a_long_text_waits(repo, monkeypatch):
    monkeypatch.setenv("MOORLINE_SEARCH_MODEL", str(model_folder()))
    memory = repo.open().memory
    memory.remember(text := "The CSV export must start with a UTF-8 BOM, or Excel garbles umlauts.")
    memory.remember("Excel is installed on the laptops in the office. " * 200)
    assert text in Agent(repo).prompt("German characters look wrong when the export is opened in Excel")
    assert memory.backlog() == 1


def test_a_start_has_the_checkpoint_personal_rules_an_index_and_the_update_notice(
    repo, project, saved, agent
):
    project.rules.add("Answer in French.", type="preference", tier="private")
    project.rules.add("Keep functions short.")
    project.workspace.home.mkdir(exist_ok=True)
    (project.workspace.home / "update-notice").write_text("Moorline 9 is out.\nSecond line")
    agent.prompt("Speed up checkout")
    agent.end()
    text = Agent(repo, "next").start()
    assert all(part in text for part in ("Speed up checkout", "French", saved, "Moorline 9 is out."))
    assert not any(part in text for part in ("functions short", "Second line", "sent again"))


def test_after_compaction_a_session_gets_its_own_checkpoint(repo, agent):
    other = Agent(repo, "other")
    agent.prompt("My goal"), other.prompt("Their goal")
    agent.send("PreCompact"), other.send("PreCompact")
    text = agent.start("compact")
    assert "My goal" in text and "Their goal" not in text


def test_a_killed_session_is_taken_up_from_its_log_and_a_forgotten_checkpoint_is_not(repo, project, agent):
    agent.prompt("Speed up checkout")
    assert "Speed up checkout" in Agent(repo, "second").start()
    project.memory.forget(project.sessions.end(agent.session).checkpoint.id)
    assert Agent(repo, "third").start() == ""


def test_two_agents_may_use_one_name_for_their_sessions(repo, project, saved, agent):
    for each in (agent, Agent(repo, agent.session, client="codex")):
        assert DELIVER in each.prompt("webhook receivers orders feed")
        each.end()
    assert len(project.sessions.list()) == 2


def test_a_checkpoint_saved_by_hand_comes_back(project, agent):
    project.memory.remember("Half of the refunds are migrated.", type="checkpoint")
    assert "Half of the refunds" in agent.start()


def test_stale_working_notes_and_lessons_are_in_no_summary(repo, project, agent):
    agent.start()
    anchors = [f"{HOOKS}::deliver"]
    for type in ("checkpoint", "task"):
        project.memory.remember(f"Zanzibar {type} is half done.", type=type, anchors=anchors)
    project.failures.capture("make", "fatal: no rule here", fix="Go to Zanzibar.", anchors=anchors)
    agent.project.sessions.observe("Zanzibar is why `deliver` gives up.", kind="insight")
    assert Agent(repo, "before").start().count("Zanzibar") == 3
    repo.replace("shop/limits.py", "3", "5")
    later = Agent(repo, "after")
    said = [
        later.start(),
        later.shell("make", "fatal: no rule here", 2),
        agent.project.briefing.brief("deliver half done, no rule", paths=[HOOKS]),
        agent.project.sessions.show(agent.session),
        agent.project.lifecycle.end(agent.session),
    ]
    assert "zanzibar" not in repr(said).lower() and "Withheld" in said[0] and "Withheld" in said[1]


@pytest.mark.parametrize("trust", ["read-only", "trusted-local"])
def test_nothing_is_injected_twice_between_compactions(repo, project, saved, trust):
    agent = Agent(repo, trust=trust)
    assert agent.prompt("zebra giraffe safari") == ""
    assert agent.prompt("webhook receivers orders feed").count(DELIVER) == 1
    assert agent.read(HOOKS) + agent.prompt("webhook receivers orders feed") == ""
    assert DELIVER in agent.read(HOOKS, agent_id="helper")
    agent.compact()
    assert agent.read(HOOKS).count(DELIVER) == 1
    assert len(project.sessions.list()) == (trust != "read-only")


def test_a_memory_that_goes_stale_is_retracted_once_and_comes_back_when_true(repo, saved, agent):
    agent.read(HOOKS)
    repo.replace("shop/limits.py", "3", "5")
    told = agent.prompt("carry on")
    assert "No longer true" in told and saved in told and "orders feed" not in told
    assert agent.prompt("carry on") + agent.read(HOOKS) == ""
    repo.replace("shop/limits.py", "5", "3")
    assert DELIVER in agent.read(HOOKS)


def test_a_title_in_the_index_is_retracted_too(repo, saved, agent):
    assert "orders feed" in agent.start()
    repo.replace("shop/limits.py", "3", "5")
    assert "No longer true" in agent.prompt("carry on")
    assert agent.prompt("carry on") == ""


def test_one_huge_note_and_500_small_ones_stay_in_budget(repo, project, agent):
    anchored = "---\ntype: fact\nx-moorline-anchors: [{ref: shop/}]\n---\n"
    notes = {f".moorline/memory/n{n}.md": f"{anchored}Webhook retries, case {n}." for n in range(500)}
    repo.write(notes | {".moorline/memory/z.md": anchored + "Webhook retries matter. " * 3400})
    project.memory.list(limit=1)
    # In one session, the read could already have told the very notes that the prompt finds.
    for text, budget in ((agent.read(HOOKS), 1200), (Agent(repo, "other").prompt("webhook retries"), 1600)):
        assert 0 < len(text) <= budget and "more left out" in text
    assert agent.read(HOOKS) == ""
    for asked in (
        project.briefing.context("webhook retries", path=HOOKS),
        project.briefing.brief("webhook retries"),
    ):
        assert 0 < len(asked.text) <= asked.budget and f"{asked.left_out} more left out" in asked.text
    assert len(start := Agent(repo, "next").start()) <= 2400 and "501 in all" in start


def test_a_large_budget_stays_within_what_the_client_takes(repo, project, agent):
    project.settings.write({"context.start_budget": 100_000})
    for number in range(20):
        project.rules.add(f"{number} " + "缓存" * 250, type="preference", tier="private")
    assert 5000 < len(agent.start().encode()) <= 9500


def test_a_rule_comes_with_its_files_and_codex_reads_through_the_shell(repo, project, saved):
    project.rules.add("Log every attempt.", paths=[HOOKS])
    text = Agent(repo, client="codex").shell(f"sed -n 1,40p {HOOKS}")
    assert text.count(DELIVER) == text.count("Log every attempt.") == 1


@pytest.mark.parametrize("client", ["claude", "codex"])
def test_a_known_failure_gets_its_fix_at_once(repo, project, client):
    project.failures.capture("pytest", "OSError: port 8080 is taken in /srv/a.py", fix="Stop the dev server.")
    agent = Agent(repo, client=client)
    agent.start()
    assert agent.shell("make", "OSError: something else", 1) == ""
    assert "Stop the dev server." in agent.shell(
        "make", "...\nOSError: port 9090 is taken in /b.py\nmake: *** Error 1", 2
    )
    assert project.failures.search().lessons[0].count == 2


def test_looking_is_not_failing(repo, project):
    Agent(repo, "a").shell("grep -r nothing shop", code=1)
    Agent(repo, "b", client="codex").shell("cd shop && rg Error: logs | head", "logs/a:KeyError: 'sku'")
    assert project.failures.search().unsolved == []


@pytest.mark.parametrize("command", ["ls; pytest", "pytest && git diff", "cat a.sql | psql"])
def test_a_failure_beside_a_look_is_a_failure(project, agent, command):
    agent.shell(command, "KeyError: 'sku'", 1)
    agent.shell("cd shop; grep 'a;b' x.py | wc -l", "grep: x.py: No such file or directory", 1)
    assert [each.command for each in project.failures.unsolved()] == [command]


def test_a_filter_hides_neither_a_failure_nor_its_end(project, agent):
    project.failures.capture("pytest", "KeyError: 'sku'", fix="Load the fixtures.")
    assert "Load the fixtures." in agent.shell("pytest -q 2>&1 | tail -20", "E   KeyError: 'sku'\n1 failed")
    assert "Still failing: pytest -q (" in agent.compact()
    agent.shell("pytest -q | tee out.txt | head -3; echo done", "3 passed")
    assert "Still failing" not in agent.compact()


def test_an_edit_through_the_shell_hears_of_the_lock_and_of_what_it_made_stale(repo, project, saved, agent):
    project.locks.acquire("shop", reason="renaming")
    told = agent.shell(
        f"sed -i s/a/b/ {HOOKS}", does=lambda: repo.replace(HOOKS, "return attempt", "return 1")
    )
    assert "renaming" in told and "No longer true" in told


def test_a_question_does_not_push_aside_unfinished_work(repo, agent):
    agent.prompt("Raise the limit")
    agent.edit("shop/limits.py", "3", "5")
    agent.end()
    Agent(repo, "chat").prompt("What is a webhook?")
    assert "Raise the limit" in Agent(repo, "next").start()


def test_lessons_and_working_notes_do_not_crowd_out_the_index(project, saved, agent):
    for number in range(7):
        project.failures.capture("make", f"fatal: no rule for target{number}", fix="Add it.")
        project.memory.remember(f"Seen {number}", type="observation")
    task = project.memory.remember("Migrate the refunds, " + "then the orders, " * 6, type="task").id
    text = agent.start()
    assert saved in text and text.count("Seen ") == 2 and text.count(task[-10:]) == 1


def test_being_listed_at_each_start_does_not_keep_a_task_alive(repo, project, monkeypatch):
    project.memory.remember("Migrate the refunds", type="task")
    now, listed = time.time(), []
    for hours in (20, 40):
        monkeypatch.setattr(time, "time", lambda hours=hours: now + hours * 3600)
        listed.append("refunds" in Agent(repo, f"s{hours}").start())
    assert listed == [True, False]


def test_an_edit_looks_at_a_file_that_was_just_read_only_if_something_is_new(
    project, saved, agent, monkeypatch
):
    def before_edit():
        call = {"file_path": HOOKS, "old_string": "def", "new_string": "def"}
        return agent.send("PreToolUse", tool_name="Edit", tool_input=call).context

    # A file written within the last clock tick always counts as new.
    monkeypatch.setattr("moorline.storage.file_tracker._is_recent", lambda status: False)
    agent.read(HOOKS)
    with monkeypatch.context() as patch:
        patch.delattr(Verifier, "verdict")
        assert before_edit() == ""
    project.memory.remember("Signing is weak.", anchors=[f"{HOOKS}::sign"])
    assert "Signing is weak." in before_edit()
    agent.send("PreCompact")
    assert DELIVER in before_edit()


def test_a_read_that_was_cut_short_leaves_its_memories_to_the_edit(saved, agent, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Verifier, "verdict", lambda *_: sys.exit())
        agent.read(HOOKS)
    call = {"file_path": HOOKS, "old_string": "def", "new_string": "def"}
    assert DELIVER in agent.send("PreToolUse", tool_name="Edit", tool_input=call).context


def test_a_private_memory_is_labelled(project, agent):
    project.memory.remember("This module is a mess.", tier="private", anchors=[HOOKS])
    assert ", private, " in agent.read(HOOKS)


def test_an_edit_hears_of_anothers_lock(project, agent):
    project.locks.acquire("shop", reason="renaming")
    assert agent.read("shop/limits.py") == ""
    assert agent.edit("shop/limits.py", "3", "4").count("renaming") == 1


def test_a_lock_taken_over_mcp_is_its_clients_own(repo, agent, monkeypatch):
    repo.open("claude").locks.acquire("shop/limits.py")
    assert agent.edit("shop/limits.py", "3", "4") == ""
    monkeypatch.setattr(os, "getppid", lambda: -1)
    assert "holds shop/limits.py" in Agent(repo, "other client").edit("shop/limits.py", "4", "5")


def test_a_lock_taken_in_the_shell_belongs_to_that_session_until_it_ends(repo, project, agent, monkeypatch):
    monkeypatch.setenv("MOORLINE_AGENT", "claude")
    agent.shell("moorline lock acquire shop", does=lambda: repo.cli("lock", "acquire", "shop").out)
    monkeypatch.setattr(os, "getppid", lambda: -1)
    assert agent.edit("shop/limits.py", "3", "4") == ""
    assert "holds shop" in Agent(repo, "other").edit("shop/limits.py", "4", "5")
    agent.end()
    assert project.locks.status() == []


def test_a_plugin_hears_of_each_moment_and_adds_a_line_at_the_start(repo, project, agent):
    hook = """\
import pluggy

@pluggy.HookimplMarker("moorline")
def moorline_session(project, moment):
    (project.root / moment).touch()
    return "Freeze today."
"""
    repo.write({".moorline/plugins/freeze.py": hook})
    project.settings.record_trust()
    assert "Freeze today." in agent.compact()
    agent.end()
    assert all((repo.root / moment).exists() for moment in ("start", "compact", "end"))


def test_the_same_moments_as_library_calls(project, saved):
    lifecycle = project.lifecycle
    assert DELIVER in lifecycle.start("s", "webhook receivers orders feed")
    lifecycle.ran("s", "make", 2, "fatal: no rule")
    assert "Still failing: make" in lifecycle.before_compaction("s")
    assert "Still failing: make" in lifecycle.after_compaction("s")
    project.sessions.observe("Make needs a rule.", kind="insight", id="s")
    assert "Make needs a rule." in lifecycle.end("s")


class TestStop:
    def test_a_harness_that_reports_only_the_edit_is_asked_too(self, repo, project, saved):
        repo.replace(HOOKS, "return attempt", "return True")
        project.lifecycle.touch("s", [HOOKS], edit=True)
        assert saved in project.lifecycle.stop("s")

    @pytest.mark.parametrize("edit", [(HOOKS, "return attempt", "return True"), ("shop/limits.py", "3", "5")])
    def test_asks_once_about_what_its_edit_made_stale(self, saved, agent, edit):
        agent.edit(*edit)
        assert agent.stop(active=True) == ""
        asked = agent.stop()
        assert saved in asked and f"text: {DELIVER}" in asked
        agent.edit("shop/money.py", "EUR", "USD")
        agent.compact()
        assert agent.stop() == ""

    @pytest.mark.parametrize("committed", [True, False])
    def test_leaves_out_what_was_stale_before(self, repo, saved, agent, committed):
        repo.replace(HOOKS, "return attempt", "return True")
        if committed:
            repo.commit()
        agent.prompt("Use the id, because hashes collide")
        agent.edit(HOOKS, "hash(payload)", "id(payload)")
        asked = agent.stop()
        assert saved not in asked and "Did you learn" in asked

    def test_leaves_out_what_someone_else_edits_meanwhile(self, repo, saved, agent):
        agent.read(HOOKS)
        agent.shell("ls")
        time.sleep(0.03)
        repo.replace(HOOKS, "return attempt", "return True")
        time.sleep(0.03)
        agent.shell("ls")
        assert agent.stop() == ""

    @pytest.mark.parametrize("how", ["write", "delete", "stage", "commit"])
    def test_finds_edits_made_through_the_shell(self, repo, saved, agent, how):
        def script():
            repo.replace(HOOKS, "return attempt", "return True")
            stage = partial(repo.git, "mv", HOOKS, "shop/a b.py")
            {"write": str, "delete": (repo.root / HOOKS).unlink, "stage": stage, "commit": repo.commit}[how]()

        agent.shell("python codemod.py", does=script)
        assert saved in agent.stop()

    def test_knows_a_memory_that_was_saved_on_uncommitted_code(self, repo, project, agent):
        repo.write({"new.py": "def f():\n    return 1\n"})
        id = project.memory.remember("It is one.", anchors=["new.py::f"]).id
        agent.edit("new.py", "1", "2")
        assert id[-10:] in agent.stop()

    @pytest.mark.parametrize(
        ("old", "new", "stale"),
        [("return attempt", "return 1", 1), ("shop.limits", "shop.other", 1), ("def sign", "\ndef sign", 0)],
    )
    def test_names_only_the_memories_that_an_edit_made_stale(
        self, repo, project, monkeypatch, old, new, stale
    ):
        repo.write({"shop/other.py": "MAX_TRIES = 9\n"})
        for name in ("deliver", "sign"):
            project.memory.remember(f"About {name}.", anchors=[f"{HOOKS}::{name}"])
        repo.commit()
        later = time.time() + 5
        monkeypatch.setattr(time, "time", lambda: later)
        repo.open("claude", "trusted-local").lifecycle.start("s")
        repo.replace(HOOKS, old, new)
        SessionLog(project.workspace).add("s", "edit", HOOKS)
        request = repo.open("claude").lifecycle.stop("s")
        assert request.count("::deliver changed") == stale
        assert "::sign" not in request

    def test_is_silent_for_an_agent_that_saved_or_changed_no_code(self, repo, agent):
        agent.prompt("Try more often, because the receivers asked")
        agent.edit("pyproject.toml", "requests", "httpx")
        assert agent.stop() == ""
        agent.edit("shop/limits.py", "3", "5")
        agent.project.memory.remember("Five is what the receivers asked for.")
        assert agent.stop() == ""

    def test_its_own_checkpoint_is_not_something_saved(self, agent):
        agent.prompt("Raise the limit, because the receivers asked")
        agent.edit("shop/limits.py", "3", "5")
        agent.compact()
        assert "Did you learn" in agent.stop()

    @pytest.mark.parametrize("client", ["claude", "codex"])
    def test_asks_for_the_lesson_of_a_mended_failure(self, repo, client):
        agent = Agent(repo, client=client)
        agent.shell("make flaky", "fatal: timed out here", 1), agent.shell("make flaky")
        agent.shell("pytest -q", "E   KeyError: 'sku'", 1)
        agent.shell("sed -i s/3/5/ shop/limits.py", does=lambda: repo.replace("shop/limits.py", "3", "5"))
        agent.shell("pytest -q", "3 passed")
        asked = agent.stop()
        assert "pytest -q failed with: KeyError: 'sku'" in asked and "flaky" not in asked

    @pytest.mark.parametrize("trust", ["read-only", "capture-only"])
    def test_never_asks_an_agent_that_may_not_write(self, repo, saved, trust):
        agent = Agent(repo, trust=trust)
        agent.edit(HOOKS, "return attempt", "return True")
        assert agent.stop() == ""

    def test_can_be_turned_off(self, project, saved, agent):
        project.settings.write({"context.stop_reminder": False})
        agent.edit(HOOKS, "return attempt", "return True")
        assert agent.stop() == ""


def test_an_agent_that_opens_a_stale_memorys_file_is_told_so(repo, project):
    id = project.memory.remember("It uses `hash`.", anchors=[f"{HOOKS}::sign"]).id
    path = f".moorline/memory/{id}.md"
    assert Agent(repo).read(path) == Agent(repo).read(".moorline/memory/missing.md") == ""
    repo.replace(HOOKS, "hash(payload)", "id(payload)")
    for told in (Agent(repo, "second").read(path), Agent(repo, "third").shell(f"cat {path}")):
        assert "Withheld as stale" in told and id[-10:] in told
