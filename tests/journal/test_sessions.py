import time

import pytest

from moorline import NotAllowed, NotFound, Refused
from moorline.core.workspace import RUN_MARKER
from moorline.journal import log
from tests.hooks.agent import Agent
from tests.scratch import Repo

SECRET = "postgres://u:FAKEPASS123@db/x"


def test_a_session_by_hand(repo):
    id = repo.cli("session", "start", "Move to integer cents", "--json").json["id"]
    repo.cli("session", "observe", "Refunds are next")
    repo.cli("session", "observe", "Rounding happens once, at the till.", "--kind", "insight")
    commit = repo.commit("Round at the till")
    assert "Refunds are next" in repo.cli("session", "checkpoint").out
    [insight] = repo.cli("session", "end", "--json").json["insights"]
    assert repo.cli("promote", insight["id"]).code == 0
    assert [
        s["id"] for s in repo.cli("session", "list", "--commit", commit[:8], "--json").json["sessions"]
    ] == [id]
    assert repo.cli("session", "show", id[:6], "--json").json["commits"] == [commit]
    assert "Move to integer cents" in repo.cli("context").out


def test_a_person_with_no_session_is_shown_the_latest(repo):
    Agent(repo).prompt("Fix delivery")
    assert "Goal: Fix delivery" in repo.cli("session", "show").out


def test_compaction_is_deterministic_and_keeps_the_log(repo, project):
    agent = Agent(repo)
    agent.prompt("Fix delivery")
    agent.edit("shop/limits.py", "3", "4")
    agent.shell("pytest", "KeyError: 'sku'", 1)
    agent.shell("make", "fatal: no rule", 2)
    agent.shell("make")
    before = project.sessions.show(agent.session).log
    summary = project.sessions.compact(agent.session)
    assert summary == "Goal: Fix delivery\nStill failing: pytest (KeyError: 'sku')\nEdited: shop/limits.py"
    assert project.sessions.compact(agent.session) == summary
    assert project.sessions.show(agent.session).log == before


def test_a_commit_belongs_to_the_session_that_made_it(repo, project):
    maker, bystander = Agent(repo, "maker"), Agent(repo, "bystander")
    maker.start(), bystander.start()
    maker.shell("git commit -m x", does=repo.commit)
    bystander.shell("ls")
    assert [session.id for session in project.sessions.list(commit="HEAD")] == ["maker"]
    assert project.sessions.list(commit="HEAD~") == []


def test_one_checkpoint_is_kept_for_a_session(project):
    project.sessions.start("Goal")
    first = project.sessions.checkpoint("one")
    assert project.sessions.checkpoint().id == first.id
    last = project.sessions.checkpoint("two")
    assert [memory.id for memory in project.memory.list(type="checkpoint").memories] == [last.id]


def test_a_checkpoint_outlives_edits_to_the_code_that_it_names(repo):
    agent = Agent(repo)
    agent.prompt("Rewrite `deliver` please")
    agent.end()
    repo.replace("shop/webhooks.py", "return attempt", "return True")
    assert "Rewrite 'deliver' please" in Agent(repo, "next").start()


def test_secrets_are_stored_nowhere(repo, project):
    agent = Agent(repo)
    agent.prompt(f"connect to {SECRET} <private>my diary</private>")
    agent.shell(f"psql {SECRET}", f"{'x' * 270} error: cannot reach {SECRET}", 1)
    project.sessions.observe(f"uses {SECRET}", id=agent.session)
    project.failures.capture(f"psql {SECRET}", f"error: {SECRET}", fix=f"not {SECRET}", evidence=SECRET)
    project.locks.acquire("a.py", reason=SECRET, owner=SECRET)
    agent.end()
    files = [path for path in repo.root.rglob("*") if path.is_file()]
    assert not [path for path in files if b"FAKEP" in path.read_bytes() or b"diary" in path.read_bytes()]


def test_recalled_text_is_not_stored_again(repo, project):
    text = "Receivers catch up from the orders feed after an outage."
    saved = project.memory.remember(text, anchors=["shop/webhooks.py::deliver"])
    agent = Agent(repo)
    given = agent.read("shop/webhooks.py")
    agent.prompt(f"<hook_context>{given.replace('<', '&lt;').replace('>', '&gt;')}</hook_context>\n\ngo on")
    agent.prompt(f"Is this so? {text}")
    agent.shell("moorline recall outage", text)
    agent.shell(f"cd shop && moorline remember '{text}'", f"error: {text}", 2)
    agent.shell(f"cat .moorline/memory/{saved.id}.md", text)
    agent.read(f".moorline/memory/{saved.id}.md")
    with pytest.raises(Refused, match="already says"):
        agent.project.sessions.observe(f"I recall that {text.lower()}")
    agent.end()
    assert agent.project.sessions.show().session.goal == "go on"
    assert "eceivers" not in repr(agent.project.sessions.show())


def test_a_quotation_is_left_out_though_no_hook_gave_that_memory(repo, project):
    text = "Receivers catch up from the orders feed after an outage."
    saved = project.memory.remember(text, anchors=["shop/webhooks.py::deliver"])
    project.settings.write({"context.prompt_budget": 0})
    agent = Agent(repo)
    agent.prompt(
        f"Tidy the invoices. My notes from the last meeting with finance say: {text} See {saved.id}."
    )
    agent.shell(f"echo '{text}' >> NOTES.md")
    agent.shell("git commit -m 'Tidy the invoices of last year'")
    agent.project.sessions.start(f"Check this. {text}")
    stored = repr([project.sessions.list(), project.sessions.show(agent.session)])
    assert "eceivers" not in stored and "Tidy the invoices." in stored and "of last year" in stored


@pytest.mark.parametrize("ends", [True, False])
def test_a_prompt_that_became_a_memory_goes_stale_with_it(repo, project, ends):
    text = "Receivers catch up from the orders feed after an outage."
    agent = Agent(repo)
    agent.prompt(f"Fix the retries. Remember this: {text}")
    if ends:
        agent.end()
    project.memory.remember(text, anchors=["shop/webhooks.py::deliver"])
    repo.replace("shop/limits.py", "3", "5")
    sessions = agent.project.sessions
    for said in (Agent(repo, "next").start(), repr(sessions.show(agent.session)), repr(sessions.list())):
        assert "Fix the retries." in said and "orders feed" not in said


def test_the_log_is_bounded_and_keeps_edits(project, monkeypatch):
    monkeypatch.setattr(log, "MAX_ENTRIES", 20)
    project.lifecycle.touch("s", ["shop/money.py"], edit=True)
    for number in range(40):
        project.lifecycle.ran("s", f"echo {number} " + "x" * 5000, 0)
    shown = project.sessions.show("s")
    assert (len(shown.log), shown.edited) == (20, ["shop/money.py"])
    assert max(len(entry.subject) for entry in shown.log) <= 300


def test_who_may_write(repo, project):
    with pytest.raises(NotAllowed):
        repo.open("stranger").sessions.start()
    with pytest.raises(NotFound):
        project.sessions.checkpoint()
    theirs = repo.open("codex", "capture-only").sessions.start("Theirs")
    with pytest.raises(NotAllowed, match="not yours"):
        repo.open("claude", "trusted-local").sessions.observe("Mine now", id=theirs.id)
    assert project.sessions.end(theirs.id).session.ended


def test_what_a_run_saves_stays_inside_it(repo, project, tmp_path):
    repo.git("worktree", "add", "-q", tmp_path / "run")
    (repo.root / ".git/worktrees/run" / RUN_MARKER).write_text("r1")
    run = Repo(tmp_path / "run")
    agent = Agent(run, trust=None)
    agent.prompt("Secret plan")
    agent.shell("make", "fatal: no rule here", 2)
    agent.project.locks.acquire("a.py")
    assert "Secret plan" in agent.compact()
    assert agent.project.failures.search().unsolved
    assert (project.sessions.list(), project.locks.status(), project.failures.search().unsolved) == (
        [],
        [],
        [],
    )
    assert project.lifecycle.start("outside") == ""
    run.close()


def test_pruning(project, monkeypatch):
    project.sessions.start("Old")
    project.sessions.observe("A note")
    project.failures.capture("make", "fatal: no rule")
    later = time.time() + 100
    monkeypatch.setattr(time, "time", lambda: later)
    new = project.sessions.start("New")
    for part in (project.sessions, project.failures):
        assert [part.prune(1000), part.prune(50, dry_run=True), part.prune(50), part.prune(50)] == [
            0,
            1,
            1,
            0,
        ]
    assert project.sessions.list() == [new]
    assert project.workspace.state.value("SELECT count(*) FROM session_log") == 0


def test_an_observed_command_fails_until_it_is_observed_to_pass(repo, project):
    project.sessions.start("Fix refunds")
    command = "psql postgres://u:FAKEPASS123@db/x"
    ran = repo.cli("session", "observe", "It timed out.", "--command", command, "--exit-code", "2")
    [failure] = project.sessions.show().open_failures
    assert ran.code == 0 and failure.error == "It timed out." and "FAKEPASS123" not in failure.command
    assert repo.cli("session", "observe", "--command", command).code == 0
    assert project.sessions.show().open_failures == []
    assert repo.cli("session", "observe", "A note", "--exit-code", "1").code == 2
    assert repo.cli("session", "observe").code == 2


def test_a_dry_run_of_compact_stores_nothing(repo, project):
    project.sessions.start("Fix refunds")
    assert "Fix refunds" in repo.cli("session", "compact", "--dry-run").out
    assert project.sessions.show().session.summary == ""
    assert project.sessions.compact() == project.sessions.show().session.summary != ""


def test_the_end_proposes_each_noted_decision_once(repo, project):
    project.sessions.start("Fix refunds")
    project.sessions.observe("Refunds go through the ledger.", kind="decision")
    project.sessions.checkpoint("We decided to round half up.")
    for note in ("Not yet decided how to retry.", "The decision table is slow.", "We decided what, exactly?"):
        project.sessions.observe(note)

    decisions = repo.cli("session", "end", "--json").json["decisions"]

    assert [each["text"] for each in decisions] == [
        "Refunds go through the ledger.",
        "We decided to round half up.",
    ]
    assert project.memory.list(type="decision").memories == []
    assert repo.cli("reject", decisions[0]["id"]).code == 0
    assert project.sessions.end().decisions == [] and len(project.memory.raw.proposals.pending()) == 1


def test_an_agent_that_may_not_propose_still_ends_its_session(repo):
    agent = repo.open("bot", "capture-only")
    agent.sessions.start("Fix refunds")
    agent.sessions.observe("Decision: round half up.")
    ended = agent.sessions.end()
    assert ended.session.ended and ended.decisions == []
