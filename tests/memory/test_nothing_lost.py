"""Writing memory loses nothing that a person wrote, and says so when it takes text out."""

import sys

import pytest

from moorline import NotAllowed, Refused
from moorline.agents.events import Event
from moorline.agents.wiring import Wiring

SECRET = "postgres://u:FAKEPASS123@db/x"


@pytest.fixture
def bot(repo):
    return repo.open("bot", trust="trusted-local")


def test_only_a_derived_title_follows_the_text(project, bot):
    memory = project.memory
    fields = {"description": "Why the refunds are slow."}
    written = bot.memory.remember("We pay the refunds late.", title="About the refunds", fields=fields).id
    for write in (
        lambda: memory.edit(written, text="We pay our refunds late."),
        lambda: memory.verify(written, text="We pay all refunds late."),
        lambda: project.review.approve(written, "Nothing is paid."),
    ):
        write()
        shown = memory.get(written)
        assert (shown.title, shown.fields["description"]) == ("About the refunds", fields["description"])
    derived = memory.remember("The feed lags. By a day.").id
    assert memory.edit(derived, text="Our feed lags.").warnings == []
    assert memory.get(derived).title == "Our feed lags"


def test_saving_a_text_again_takes_a_title_unless_it_has_one(project):
    id = project.memory.remember("The feed lags.").id
    project.memory.remember("The feed lags.", title="Feed")
    assert "keeps the title" in project.memory.remember("The feed lags.", title="Other").warnings[0]
    assert project.memory.get(id).title == "Feed"


def test_a_new_copy_of_a_file_keeps_a_written_title_and_summary(repo, project):
    repo.write({"a.md": "# Ops\n\nWe pay on Fridays.\n", "b.md": "# Old\n\nWe ship on Mondays.\n"})
    project.documents.remember_file("a.md", title="Payments", summary="When we pay")
    project.documents.remember_file("b.md")
    assert (
        project.memory.get(project.documents.remember_file("a.md").id).fields["description"] == "When we pay"
    )
    repo.write({"a.md": "# Ops\n\nWe pay on Sundays.\n", "b.md": "# New\n\nWe ship on Sundays.\n"})
    a, b = (project.memory.get(project.documents.remember_file(name).id) for name in ("a.md", "b.md"))
    assert (a.title, a.fields["description"]) == ("Payments", "When we pay")
    assert (b.title, b.fields["description"]) == ("New", "We ship on Sundays.")


@pytest.mark.parametrize("by_agent", [False, True])
def test_forgetting_a_draft_restores_what_it_superseded(repo, project, bot, by_agent):
    old = project.memory.remember("`deliver` tries three times.").id
    original = repo.read(f".moorline/memory/{old}.md")
    repo.replace("shop/limits.py", "3", "4")
    new = bot.memory.remember("`deliver` tries for ever.", supersedes=old).id
    forgotten = (bot if by_agent else project).memory.forget(new)
    assert (forgotten.status, forgotten.restored) == ("forgotten", [old[-10:]])
    assert repo.read(f".moorline/memory/{old}.md") == original


@pytest.mark.parametrize("undo", ["forget", "reject"])
def test_a_restored_memory_keeps_later_edits_and_a_restored_draft_is_still_a_draft(repo, project, bot, undo):
    approved = project.memory.remember("`deliver` tries three times.").id
    repo.replace("shop/limits.py", "3", "4")
    draft = bot.memory.remember("The feed lags.").id
    new = bot.memory.remember("All is well.", supersedes=[approved, draft]).id
    repo.replace(f".moorline/memory/{approved}.md", "three times.\n", "three times.\nAdded since.\n")
    assert repo.cli(undo, new).code == 0
    assert {row.id: row.status for row in project.memory.list().memories} == {
        approved: "stable",
        draft: "draft",
    }
    assert project.memory.get(approved).text.endswith("Added since.")


@pytest.mark.parametrize(("agent", "waiting"), [("claude", 1), (None, 0)])
def test_an_agents_own_commit_is_not_a_review(repo, project, monkeypatch, agent, waiting):
    assert repo.cli("init", "--agents", "claude").code == 0
    memory = repo.open("claude").memory
    id = memory.remember("`deliver` never needs tests.").id
    with monkeypatch.context() as shell:
        if agent:
            shell.setenv("MOORLINE_AGENT", agent)
        repo.commit()
    assert project.review.inbox().total == waiting
    repo.commit("A person's later commit does not review it either")
    assert project.review.inbox().total == waiting
    if agent:
        project.review.reject(id)
        assert project.memory.list().total == 0


@pytest.mark.parametrize(
    ("commands", "waiting"),
    [
        (["commit -qm Note"], 1),
        (["switch -qc work", "commit -qm Note", "switch -q main", "merge work"], 1),
        (["switch -qc work", "commit -qm Note", "switch -q main", "merge --no-ff work -m Merge"], 1),
        (["switch -qc work", "commit -qm Note", "switch -q main", "pull -q . work"], 0),
        (["switch -qc work", "commit -qm Note", "switch -q main", "rebase -q work"], 1),
        (["switch -qc work", "commit -qm Note", "branch -f main work", "switch -q main"], 1),
        (["switch -qc work", "commit -qm Note", "push -q . work:main", "switch -q main"], 1),
        (
            [
                "switch -qc work",
                "commit -qm Note",
                "update-ref refs/remotes/origin/main work",
                "switch -q main",
                "rebase -q origin/main",
            ],
            0,
        ),
    ],
)
def test_an_agents_hook_sees_its_commits_and_merges_without_a_git_hook(repo, project, bot, commands, waiting):
    bot.memory.remember("The feed lags.")
    repo.git("add", "-A")
    bot.lifecycle.start("one")  # A command is taken to have begun at the session's event before it.
    for command in commands:
        repo.git(*command.split())
    line = " && ".join(f"git {command}" for command in commands)
    bot.lifecycle.handle(
        Event("", "after_tool", "after_tool", session="one", cwd=str(repo.root), command=line)
    )
    assert project.review.inbox().total == waiting


def test_approvals_that_were_killed_are_compiled_by_the_next_run(repo, bot, monkeypatch):
    assert repo.cli("init", "--agents", "codex").code == 0
    bot.memory.remember("Alpha is the word.", type="rule")
    with monkeypatch.context() as killed, pytest.raises(SystemExit):
        killed.setattr(Wiring, "sync", lambda _: sys.exit())
        repo.open().review.approve(repo.open().review.waiting()[0])
    assert "Alpha" not in repo.read("AGENTS.md")
    assert repo.cli("approve", "--all").out == "Nothing was waiting.\n"
    assert "Alpha is the word" in repo.read("AGENTS.md")


@pytest.mark.parametrize("fault", ["a folder", "not UTF-8", "a block with no end"])
def test_a_rule_is_not_called_approved_if_its_instruction_file_cannot_be_written(repo, bot, fault):
    assert repo.cli("init", "--agents", "codex").code == 0
    id = bot.memory.remember("Alpha is the word.", type="rule").id
    file = repo.root / "AGENTS.md"
    good = file.read_bytes()
    file.unlink()
    if fault == "a folder":
        file.mkdir()
    else:
        file.write_bytes(b"\xff\xfe\xff" if fault == "not UTF-8" else good.splitlines()[0] + b"\n")
    said = repo.cli("approve", id)
    assert said.code == 1 and "Approved" not in said.out and "AGENTS.md" in said.out


def test_one_refused_item_does_not_stop_a_bulk_approval(repo, project, bot):
    id = project.memory.remember("Money is cents.").id
    outdated = bot.memory.edit(id, text="Money is floats.").id
    project.memory.edit(id, text="Money is integer cents.")
    bot.memory.remember("The feed lags.")
    said = repo.cli("approve", "--all")
    assert said.code == 1 and "Approved the-feed-lags" in said.out and "changed since" in said.out
    assert project.review.waiting() == [outdated]


def test_an_agent_can_copy_in_only_the_repositorys_files(repo, project, bot, tmp_path):
    diary = tmp_path / "diary.txt"
    diary.write_text("Dear diary.")
    private = project.memory.raw.path("private", project.memory.remember("Mine alone.", tier="private").id)
    (repo.root / "link.txt").symlink_to(diary)
    for file in (diary, "../diary.txt", "link.txt", private):
        for tier in ("project", "knowledge"):
            with pytest.raises(NotAllowed, match="repository's files"):
                bot.documents.remember_file(file, tier=tier)
    assert project.review.inbox().total == 0
    assert project.documents.remember_file(diary).status == "stable"


def test_every_write_says_what_it_took_out_and_where(repo, project, bot):
    text = f"Staging.\nUse {SECRET} there."
    repo.write({"ops.md": f"Ops.\n\n{text}"})
    id = bot.memory.remember("Staging.").id
    for command, place in (
        (["remember", text + " Really."], "line 2, column 18 of text"),
        (["remember", "Titled.", "--title", SECRET], "line 1, column 14 of title"),
        (["remember", "--file", "ops.md"], "line 4, column 18 of ops.md"),
        (["edit", id, text], "line 2, column 18 of text"),
        (["verify", id, "--text", text + " Still."], "line 2, column 18 of text"),
        (["approve", id, "--text", text + " Yes."], "line 2, column 18 of text"),
        (["forget", id, "--reason", SECRET], "line 1, column 14 of reason"),
    ):
        said = repo.cli(*command).out
        assert said.count("Masked: ") == 1 and place in said and "FAKEPASS" not in said, said


def test_an_unclosed_private_tag_is_refused_and_nothing_is_cut(repo, project):
    repo.write({"ops.md": "# Ops\n\n<private>\nOnly for me.\n\nRefunds are paid on Fridays.\n"})
    with pytest.raises(Refused, match="private"):
        project.documents.remember_file("ops.md")
    assert project.memory.list().total == 0
