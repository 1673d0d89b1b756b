"""A decision applies to the version that was shown."""

import pytest

from moorline import NotFound, Refused, VersionConflict
from moorline.mcp.server import Server
from moorline.memory import _versions
from tests.interfaces import mcp_session, tool_caller

GUARD = {"x-moorline-guard": {"commands": ["git push"]}}


@pytest.fixture
def bot(repo):
    return repo.open("bot", trust="trusted-local").memory


def append(repo, id, line):
    path = f".moorline/memory/{id}.md"
    repo.write({path: repo.read(path) + line + "\n"})


WRITES = {
    "edit": lambda project, id, version: project.memory.edit(id, text="Mine.", version=version),
    "verify": lambda project, id, version: project.memory.verify(id, version=version),
    "forget": lambda project, id, version: project.memory.forget(id, version=version),
    "approve": lambda project, id, version: project.review.approve(id, version=version),
    "correct": lambda project, id, version: project.review.approve(id, "Mine.", version=version),
    "reject": lambda project, id, version: project.review.reject(id, version=version),
}


@pytest.mark.parametrize("write", WRITES)
def test_a_write_to_a_changed_memory_is_refused_with_the_change(repo, project, bot, write):
    id = bot.remember("`deliver` gives up.").id
    version = project.memory.get(id).version
    assert version == project.review.show(id).item.version == project.review.inbox().items[0].version
    append(repo, id, "Added since.")
    with pytest.raises(VersionConflict, match="changed since it was shown") as refusal:
        WRITES[write](project, id, version)
    assert "\n+Added since." in refusal.value.diff
    assert project.memory.get(id).text == "`deliver` gives up.\nAdded since."
    assert project.review.history().total == 0
    WRITES[write](project, id, refusal.value.version)


@pytest.mark.parametrize("write", ["verify", "forget", "approve", "correct"])
@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("shop/webhooks.py", "return None", "return 77"),
        ("shop/limits.py", "4", "77"),
        ("shop/webhooks.py", '"https"', '"77"'),
    ],
)
def test_code_that_was_not_shown_is_never_vouched_for(repo, project, bot, write, path, old, new):
    id = bot.remember("`deliver` gives up.").id
    repo.replace("shop/limits.py", "3", "4")
    version = project.memory.get(id).version
    repo.replace(path, old, new)
    with pytest.raises(VersionConflict, match="The code of") as refusal:
        WRITES[write](project, id, version)
    assert any(line.startswith("+") and "77" in line for line in refusal.value.diff.splitlines())
    assert project.memory.get(id).verdict == "stale"


def test_a_change_that_a_write_does_not_depend_on_is_no_conflict(repo, project):
    id = project.memory.remember("`deliver` gives up.").id
    version = project.memory.get(id).version
    repo.replace("shop/webhooks.py", "hash(payload)", "id(payload)  # Elsewhere in the file.")
    assert project.memory.get(id).version == version
    repo.replace("shop/limits.py", "3", "4")
    assert project.memory.edit(id, text="`deliver` stops.", version=version).verdict == "stale"


@pytest.mark.parametrize("write", ["approve", "correct", "reject"])
def test_a_guard_that_was_added_to_a_proposal_is_not_decided_unseen(project, bot, write):
    id = bot.remember("Ask before you publish.", type="rule").id
    version = project.review.show(id).item.version
    assert bot.remember("Ask before you publish.", type="rule", fields=GUARD).id == id
    with pytest.raises(VersionConflict) as refusal:
        WRITES[write](project, id, version)
    assert "git push" in refusal.value.diff
    assert project.rules.list() == [] and project.review.inbox().total == 1


def test_a_version_from_another_process_is_refused_with_the_current_text(repo, project, monkeypatch):
    id = project.memory.remember("Refunds take a week.").id
    version = repo.cli("get", id, "--json").json["version"]
    monkeypatch.setattr(_versions, "_shown", _versions._ShownTexts())
    append(repo, id, "Or two.")
    for command in (["edit", id, "Mine."], ["verify", id], ["forget", id]):
        refused = repo.cli(*command, "--version", version)
        assert refused.code == 2 and "Or two." in refused.err and "changed since" in refused.err
    assert repo.cli("forget", id, "--version", project.memory.get(id).version).code == 0


def test_the_editor_does_not_overwrite_an_edit_made_meanwhile(repo, project, monkeypatch):
    id = project.memory.remember("Refunds take a week.").id
    monkeypatch.setattr("sys.stdin.isatty", lambda: True)
    monkeypatch.setattr("click.edit", lambda *_, **__: append(repo, id, "Or two.") or "What I typed.")
    refused = repo.cli("edit", id)
    assert refused.code == 2 and "What I typed." in refused.err and "+Or two." in refused.err
    assert project.memory.get(id).text.endswith("Or two.")


def test_the_interactive_inbox_shows_a_change_and_keeps_what_was_typed(
    repo, project, bot, monkeypatch, capsys
):
    from moorline.cli.review import _review_one

    id = bot.remember("Refunds take a week.").id
    opened_with = []

    def edit(text, **_):
        opened_with.append(text)
        if len(opened_with) == 1:
            append(repo, id, "Or two.")
        return "What I typed.\n"

    monkeypatch.setattr("click.getchar", iter("ee").__next__)
    monkeypatch.setattr("click.edit", edit)
    assert _review_one(project, id)
    assert "+Or two." in capsys.readouterr().out
    assert opened_with == ["Refunds take a week.\n", "What I typed.\n"]
    assert project.memory.get(id)[1:2] == ("What I typed.",) and project.review.inbox().total == 0


@pytest.mark.parametrize("from_another_clone", [False, True])
def test_a_draft_comes_with_the_text_that_it_replaces(repo, project, bot, from_another_clone):
    rewritten, superseded = (project.memory.remember(f"`sign` is {word}.").id for word in ("weak", "fast"))
    repo.commit()
    repo.replace("shop/webhooks.py", "hash(", "repr(")
    bot.verify(rewritten, text="`sign` is strong.", token=bot.get(rewritten).token)
    new = bot.remember("`sign` is slow.", supersedes=superseded).id
    plain = bot.remember("Refunds take a week.").id
    if from_another_clone:
        project.workspace.state.execute("DELETE FROM proposals")
    replaces = {
        item.id: [(old.how, old.text) for old in item.replaces] for item in project.review.inbox().items
    }
    assert replaces == {
        rewritten: [("rewrites", "`sign` is weak.")],
        new: [("supersedes", "`sign` is fast.")],
        plain: [],
    }
    assert "-`sign` is weak.\n+`sign` is strong." in project.review.show(rewritten).diff
    assert "`sign` is fast." in repo.cli("inbox", new).out


def test_a_proposal_comes_with_the_text_that_it_replaces(project, bot):
    old = project.memory.remember("Refunds take a week.").id
    for proposed in (bot.edit(old, text="A day."), bot.remember("A month.", supersedes=old)):
        assert [each.text for each in project.review.show(proposed.id).item.replaces] == [
            "Refunds take a week."
        ]


def test_a_corrected_stale_draft_is_served_and_an_uncorrected_one_is_not_called_approved(repo, project, bot):
    corrected, as_it_is = (bot.remember(f"`deliver` tries {n}.").id for n in ("three times", "thrice"))
    repo.replace("shop/limits.py", "3", "4")
    assert repo.cli("approve", corrected, "--text", "`deliver` tries four times.").out.startswith("Approved")
    said = repo.cli("approve", as_it_is).out
    assert "Approved" not in said and "moorline verify" in said
    assert [result.id for result in project.memory.recall("deliver").results] == [corrected]


def test_a_correction_of_a_draft_whose_code_is_gone_needs_a_new_anchor(repo, project, bot):
    id = bot.remember("It is weak.", anchors=["sign"]).id
    repo.replace("shop/webhooks.py", "def sign", "def seal")
    with pytest.raises(NotFound, match="no longer exists"):
        project.review.approve(id, "It is strong.")
    assert project.review.inbox().total == 1
    assert not project.review.approve(id, "It is strong.", anchors=["seal"]).is_withheld
    assert project.memory.get(id).verdict == "fresh"


def test_over_mcp_a_write_takes_the_version_and_reports_what_it_masked(repo):
    with mcp_session(Server(repo.open("bot", trust="trusted-local"), all_tools=True)) as session:
        call = tool_caller(*session)
        id = call("remember", text="Refunds take a week.")["id"]
        version = call("get", id=id)["version"]
        append(repo, id, "Or two.")
        for tool in ("edit", "verify", "forget"):
            with pytest.raises(Refused, match="changed since it was shown"):
                call(tool, id=id, version=version, **({"text": "Mine."} if tool == "edit" else {}))
        version = call("get", id=id)["version"]
        saved = call("edit", id=id, text="Use postgres://u:FAKEPASS123@db/x", version=version)
        assert [(each["action"], each["column"]) for each in saved["redactions"]] == [("masked", 18)]
