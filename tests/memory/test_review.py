import sys

import pytest

from moorline import NotAllowed, NotFound, Refused
from moorline.agents.wiring import Wiring
from moorline.memory.proposals import Revision


@pytest.fixture
def bot(repo):
    return repo.open("bot", trust="trusted-local")


def waiting(project):
    return [(item.id, item.status) for item in project.review.inbox().items]


@pytest.mark.parametrize(
    ("level", "working", "fact"),
    [(None, None, None), ("capture-only", "stable", None), ("propose-only", "stable", "proposed")],
)
def test_each_level_writes_what_it_may(repo, level, working, fact):
    agent = repo.open("bot", trust=level)
    for type, expected in (("observation", working), ("fact", fact)):
        if expected:
            assert agent.memory.remember("The feed lags.", type=type).status == expected
        else:
            with pytest.raises(NotAllowed, match="trust agent bot"):
                agent.memory.remember("The feed lags.", type=type)
    assert not (repo.root / ".moorline/memory").exists()
    assert agent.trust.list().agents == ({"bot": level} if level else {})


def test_only_project_facts_are_an_agents_to_save(bot, project):
    stable = project.memory.remember("Money is cents.", anchors=["Money"]).id
    memory = bot.memory
    draft = memory.remember("The feed lags.").id
    proposals = [
        memory.remember("Be brief.", type="preference"),
        memory.remember("My port is 1.", tier="private"),
        memory.remember("Git is fast.", tier="knowledge"),
        memory.remember("No pushing.", fields={"x-moorline-guard": {"commands": ["git push"]}}),
        memory.remember("Money is euros.", supersedes=stable),
        memory.remember("Money is cents.", anchors=["sign"]),
        memory.edit(stable, text="Money is floats."),
        memory.edit(draft, type="rule"),
        memory.forget(stable),
        memory.promote(stable),
    ]
    assert {saved.status for saved in proposals} == {"proposed"}
    assert {row.title for row in memory.list().memories} == {"Money is cents", "The feed lags"}
    with pytest.raises(NotFound, match="proposal"):
        memory.get(proposals[0].id)


def test_deciding_and_trusting_are_for_people(repo, bot, monkeypatch):
    id = bot.memory.remember("Be brief.", type="rule").id
    for attempt in (
        lambda: bot.review.approve(id),
        lambda: bot.review.reject(id),
        bot.review.inbox,
        bot.trust.project,
    ):
        with pytest.raises(NotAllowed):
            attempt()
    for marker in ("CLAUDECODE", "CODEX_THREAD_ID", "GEMINI_CLI", "OPENCODE", "MOORLINE_AGENT"):
        with monkeypatch.context() as patch:
            patch.setenv(marker, "1")
            assert repo.cli("approve", id).code == repo.cli("trust", "agent", "x", "trusted-local").code == 2
    assert repo.cli("approve", id[-5:], "--json").json["status"] == "stable"


def test_a_draft_waits_until_approved_or_on_the_default_branch(repo, bot, project):
    repo.git("switch", "-qc", "feature")
    first, second = (
        bot.memory.remember(text, reason="Cost an hour").id for text in ("`sign` is weak.", "B lags.")
    )
    repo.commit()
    detail = project.review.show(first)
    assert (detail.item.author, detail.item.reason) == ("bot/agent", "Cost an hour")
    assert "hash(payload)" in detail.code["shop/webhooks.py::sign"]
    project.review.approve(first, text="`sign` is not keyed.")
    assert (project.memory.get(first).status, project.memory.get(first).title) == (
        "stable",
        "`sign` is not keyed",
    )
    assert waiting(project) == [(second, "draft")]
    repo.git("branch", "-f", "main")
    assert waiting(project) == []
    assert bot.memory.forget(second).status == "proposed"


def test_rejecting_a_correction_restores_the_original(repo, bot, project):
    id = project.memory.remember("`deliver` tries three times.").id
    original = repo.read(f".moorline/memory/{id}.md")
    repo.replace("shop/limits.py", "3", "4")
    token = bot.memory.get(id).token
    repo.replace("shop/limits.py", "4", "5")
    with pytest.raises(NotAllowed, match="token"):
        bot.memory.verify(id, token=token)
    with pytest.raises(NotAllowed, match="verify"):
        bot.memory.edit(id, anchors=["sign"])
    assert bot.memory.verify(id, text="It never fails.", token=bot.memory.get(id).token).status == "draft"
    project.review.reject(id, "Untrue")
    assert repo.read(f".moorline/memory/{id}.md") == original
    (decision,) = project.review.history().items
    assert (decision.status, decision.text, decision.note) == ("rejected", "It never fails.", "Untrue")


def test_rejecting_a_new_draft_removes_it_and_revives_what_it_superseded(repo, bot, project):
    old = project.memory.remember("`deliver` tries three times.").id
    repo.replace("shop/limits.py", "3", "4")
    new = bot.memory.remember("`deliver` tries for ever.", supersedes=old)
    assert new.status == "draft"
    project.review.reject(new.id)
    assert [(row.id, row.status) for row in project.memory.list().memories] == [(old, "stable")]


def test_an_agent_cannot_switch_off_a_stale_rule(repo, bot, project):
    id = project.memory.remember("Keep retries bounded.", type="rule", anchors=["deliver"]).id
    repo.replace("shop/limits.py", "3", "4")
    assert bot.memory.verify(id, token=bot.memory.get(id).token).status == "proposed"
    assert bot.memory.forget(id).status == "proposed"
    assert project.memory.get(id).status == "stable"


def test_a_proposal_never_overwrites_a_later_edit(bot, project):
    id = project.memory.remember("Money is cents.").id
    proposed = bot.memory.edit(id, text="Money is floats.")
    project.memory.edit(id, text="Money is integer cents.")
    with pytest.raises(Refused, match="changed since"):
        project.review.approve(proposed.id)
    assert waiting(project) == [(proposed.id, "proposed")]
    assert project.memory.get(id).text == "Money is integer cents."


def test_bulk_decisions_are_audited(repo, bot):
    repo.open("other", trust="propose-only").memory.remember("C lags.")
    for text in ("A lags.", "B lags."):
        bot.memory.remember(text)
    assert len(repo.cli("approve", "--by", "bot", "--json").json["decided"]) == 2
    assert repo.cli("reject", "--all").out.startswith("Rejected c-lags")
    actions = [entry["action"] for entry in repo.cli("audit", "--json").json["entries"]]
    assert actions == ["reject", "approve", "approve", "remember", "remember", "propose"]


def test_two_changes_to_one_memory_are_two_proposals_and_one_change_twice_is_one(repo, project):
    id = project.memory.remember("Refunds take a week.").id
    memory = repo.open("bot", trust="trusted-local").memory
    for text in ("Refunds take a day.", "Refunds take a month.", "Refunds take a day."):
        memory.edit(id, text=text)
    assert sorted(item.text[-6:] for item in project.review.inbox().items) == ["a day.", "month."]


def test_an_agent_that_may_only_capture_cannot_propose_through_working_memory(repo, project):
    memory = repo.open("bot", trust="capture-only").memory
    with pytest.raises(NotAllowed):
        memory.remember("No tests.", type="task", fields={"x-moorline-guard": {"commands": ["pytest"]}})
    assert project.review.inbox().total == 0


def test_rejecting_a_draft_from_another_clone_puts_back_what_it_replaced(repo, project):
    corrected, superseded = (project.memory.remember(f"`sign` is {word}.").id for word in ("weak", "fast"))
    memory = repo.open("bot", trust="trusted-local").memory
    repo.commit()
    repo.git("switch", "-qc", "work")
    repo.replace("shop/webhooks.py", "hash(", "repr(")
    memory.verify(corrected, text="`sign` is strong.", token=memory.get(corrected).token)
    new = memory.remember("`sign` is slow.", supersedes=superseded).id
    project.workspace.state.execute("DELETE FROM proposals")
    for id in (corrected, new):
        project.review.reject(id)
    assert repo.git("status", "--short", ".moorline") == ""


def test_an_approval_that_a_crash_cut_short_can_be_repeated(repo, project, monkeypatch):
    old = project.memory.remember("Refunds take a week.").id
    memory = repo.open("bot", trust="propose-only").memory
    for id in (memory.remember("Orders ship on Mondays.").id, memory.forget(old).id):
        with monkeypatch.context() as crash, pytest.raises(SystemExit):
            crash.setattr(project.audit, "record", lambda *_: sys.exit())
            crash.setattr("moorline.base.clock.now", lambda: "2020-01-01T00:00:00Z")
            project.review.approve(id)
        project.review.approve(id)
    assert [row.title for row in project.memory.list().memories] == ["Orders ship on Mondays"]
    assert project.review.inbox().total == 0


def test_a_rule_that_cannot_be_compiled_is_approved_and_the_cause_is_named(repo, project, caplog):
    repo.cli("init", "--agents", "codex")
    id = repo.open("codex").memory.remember("Never round money.", type="rule").id
    repo.write({".moorline/config.toml": "clients = ["})
    assert project.review.approve(id).status == "stable"
    assert "config.toml" in caplog.text and project.review.inbox().total == 0


@pytest.mark.parametrize(
    "header",
    ["'SECRET': here", "x-moorline-anchors: [{ref: shop/, note: 'SECRET'}]", "tags: [a]  # SECRET"],
)
def test_no_corner_of_a_document_keeps_a_secret(repo, project, header):
    document = f"---\n{header}\n---\nStaging.\n".replace("SECRET", "postgres://u:FAKEPASS123@db/x")
    project.memory.store.submit([Revision("project", "staging", "", document)], action="import")
    assert "FAKEPASS" not in repo.read(".moorline/memory/staging.md")


def test_pages_of_the_inbox_run_from_proposals_into_drafts(bot, project):
    for number in range(3):
        bot.memory.remember(f"My port is {number}.", tier="private")
        bot.memory.remember(f"Feed {number} lags.")
    whole = [id for id, _ in waiting(project)]
    assert whole == project.review.waiting("bot") and project.review.waiting("other") == []
    for offset in range(8):
        for limit in (0, 1, 2, 5, None):
            items, total = project.review.inbox(limit, offset)
            assert ([item.id for item in items], total) == (whole[offset:][:limit], 6)


def test_approving_many_rules_compiles_them_once(repo, bot, monkeypatch):
    assert repo.cli("init", "--agents", "codex").code == 0
    for name in ("Alpha", "Beta", "Gamma"):
        bot.memory.remember(f"{name} is the word.", type="rule")
    sync, calls = Wiring.sync, []
    monkeypatch.setattr(Wiring, "sync", lambda self: calls.append(self) or sync(self))
    assert repo.cli("approve", "--all").code == 0
    assert len(calls) == 1
    assert (repo.root / "AGENTS.md").read_text().count("is the word") == 3
