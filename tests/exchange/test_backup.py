import json
import re
import subprocess
import sys

import pytest

import moorline
from moorline.base.errors import Broken, Refused
from moorline.exchange import restore, tables
from moorline.exchange.trees import packed, read_tree
from tests.exchange.files import SAMPLES, SECRET_URL, files_in, memories, reasons, written

POLICY = '[[forbidden]]\nfrom = ["shop/money.py"]\nto = ["shop/webhooks.py"]\n'


def fill(repo):
    project = repo.open()
    repo.write({".moorline/architecture.toml": POLICY})
    project.settings.write(
        {"agents.claude.trust": "trusted-local", "run.checks": ["true"], "run.attempts": 7}
    )
    project.settings.write({"context.file_budget": 900, "agents.mine.command": ["true"]}, "user")
    project.trust.project()
    project.memory.remember("Money is cents.", anchors=["shop/money.py::Money"])
    project.memory.remember("Port 4100.", tier="private")
    project.memory.remember("Short subjects.", tier="knowledge")
    project.rules.add("No destroying.", deny_commands=["terraform destroy"])
    project.memory.remember("Still waiting.", propose=True)
    project.review.reject(project.memory.remember("Turned down.", propose=True).id)
    project.sessions.start("Add refunds", id="first")
    project.sessions.observe("Refunds are slow.", kind="insight", id="first")
    project.failures.capture("npm test", "ERR_MODULE_NOT_FOUND")
    episode = "INSERT INTO episodes VALUES (NULL, 'abc', 'claude', 'first', '2027-01-02T10:00:00Z', 'Why?', 'JSONB')"
    project.episodes.list()
    project.workspace.state.execute(episode)
    project.memory.recall("money")
    return project


def assert_restored(project):
    tiers = {text: memory.tier for text, memory in memories(project).items() if memory.tier != "working"}
    assert tiers == {
        "Money is cents.": "project",
        "No destroying.": "project",
        "Port 4100.": "private",
        "Short subjects.": "knowledge",
    }
    assert list(memories(project, tier="working")) == ["Refunds are slow."]
    assert project.memory.usage.of(memories(project)["Money is cents."].id).served == 1
    assert project.memory.recall("money").results[0].verdict == "fresh"
    assert [item.text for item in project.review.inbox().items] == ["Still waiting."]
    assert [item.text for item in project.review.history().items] == ["Turned down."]
    assert project.sessions.show("first").session.goal == "Add refunds" and project.sessions.show("first").log
    assert [failure.count for failure in project.failures.search().unsolved] == [1]
    assert [episode.reply for episode in project.episodes.search("JSONB")] == ["JSONB"]
    assert project.actions.command("terraform destroy") and project.architecture.policy()
    assert (project.settings.get("run.attempts"), project.settings.get("context.file_budget")) == (7, 900)
    assert project.settings.get("agents.mine.command") == []


@pytest.fixture
def saved(repo, tmp_path):
    fill(repo).exchange.export(tmp_path / "backup.zip")
    return tmp_path / "backup.zip"


def test_a_backup_restores_into_an_empty_home_without_project_trust(saved, elsewhere):
    other = elsewhere()
    assert "guard, commands: terraform destroy" in other.cli("import", saved, "--replace", "--inspect").out
    assert other.cli("import", saved, "--replace").code == 0
    assert_restored(project := other.open())
    assert project.trust.list().agents["claude"] == "trusted-local" and not project.settings.is_trusted()


def test_a_plain_import_adds_once_and_raises_no_trust(saved, elsewhere):
    project = elsewhere().open()
    assert "agents.claude.trust" in reasons(project.exchange.import_(saved, to="memory"))
    assert project.exchange.import_(saved, to="memory").items == []
    assert_restored(project)
    assert project.trust.list().agents == {} and project.settings.get("run.checks") == []


def test_by_default_a_backups_memories_wait_in_the_inbox(saved, elsewhere):
    other = elsewhere()
    assert "--to memory" in reasons(other.open().exchange.import_(saved))
    assert other.open().review.inbox().total == 4 and not other.git("status", "--porcelain")


@pytest.mark.parametrize("options", [{"replace": True}, {"to": "memory"}])
def test_the_first_backup_format_still_opens(project, options):
    project.exchange.import_(SAMPLES / "backup-1.zip", **options)
    assert_restored(project)


def test_rows_of_an_older_schema_are_upgraded():
    old = {"id": "a", "revisions": "[]", "verbatim": 0} | dict.fromkeys(
        ["action", "title", "reason", "author", "created", "state", "decided_by", "decided", "note", "run"],
        "",
    )
    assert tables.upgraded({"proposals": [old]}, {"proposals": 1})["proposals"][0]["files"] == "[]"


def test_a_backup_is_redacted_and_observations_are_optional(repo, tmp_path):
    project = fill(repo)
    repo.write({".moorline/memory/db.md": SECRET_URL, ".git/moorline/mcp-token": "FAKEPASS123"})
    project.workspace.state.execute("UPDATE failures SET error = ?", [SECRET_URL])
    project.exchange.export(tmp_path / "all.zip")
    project.exchange.export(tmp_path / "less.zip", observations=False)
    everything, less = (repr(read_tree(tmp_path / name)) for name in ("all.zip", "less.zip"))
    assert "FAKEPASS123" not in everything and "Refunds are slow" in everything
    assert "Refunds are slow" not in less and "Add refunds" in less


def test_replace_removes_the_rest_after_saving_it_but_keeps_other_knowledge(project, saved):
    project.memory.remember("Added later.")
    project.memory.remember("For all projects.", tier="knowledge")
    assert "removed" in {
        item.note for item in project.exchange.import_(saved, replace=True, inspect=True).items
    }
    assert "Added later." in memories(project)
    done = project.exchange.import_(saved, replace=True)
    assert "Added later." not in memories(project) and "For all projects." in memories(project)
    project.exchange.import_(done.backup, replace=True)
    assert "Added later." in memories(project)


def test_a_failed_replace_changes_nothing(saved, elsewhere, monkeypatch):
    project = elsewhere().open()
    project.memory.remember("Mine.")
    project.memory.remember("Mine, waiting.", propose=True)
    before, load = files_in(project.root / ".moorline"), tables.load

    def fill_the_disk(*arguments, **options):
        load(*arguments, **options)
        raise OSError("No space left")

    monkeypatch.setattr(tables, "load", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        project.exchange.import_(saved, replace=True)
    project = moorline.open(project.root)
    assert files_in(project.root / ".moorline") == before and list(memories(project)) == ["Mine."]
    assert [item.text for item in project.review.inbox().items] == ["Mine, waiting."]
    project.close()


_DIE_AT_A_RENAME = """
import itertools, os, sys, moorline
count, rename = itertools.count(1), os.replace
os.replace = lambda *paths: os._exit(9) if next(count) == int(sys.argv[2]) else rename(*paths)
moorline.open(".").exchange.import_(sys.argv[1], replace=True)
"""


@pytest.mark.parametrize(("step", "outcome"), [(2, "nothing"), (3, "all"), (6, "all")])
def test_a_killed_replace_is_all_or_nothing(saved, elsewhere, step, outcome):
    other = elsewhere()
    other.open().memory.remember("Mine.")
    killed = subprocess.run([sys.executable, "-c", _DIE_AT_A_RENAME, saved, str(step)], cwd=other.root)
    assert killed.returncode == 9
    if outcome == "all":
        assert_restored(other.open())
    else:
        assert list(memories(other.open())) == ["Mine."]
    assert not (other.open().workspace.local_dir / restore.JOURNAL).exists()


def tampered(saved, name, change):
    tree = read_tree(saved)
    change(data := json.loads(tree[name]))
    saved.write_bytes(packed(tree | {name: json.dumps(data).encode()}, saved.name))
    return saved


@pytest.mark.parametrize("newer", [{"version": 99}, {"schema_versions": {"uses": 99}}])
def test_a_newer_backup_is_refused(project, saved, newer):
    with pytest.raises(Refused, match="newer Moorline"):
        project.exchange.import_(
            tampered(saved, "moorline-backup.json", lambda m: m.update(newer)), replace=True
        )


def test_a_backup_reaches_only_its_own_tables_and_folders(saved, elsewhere, tmp_path):
    project = elsewhere().open()
    tampered(saved, "state.json", lambda state: state.update(trusted_content=[{"digest": "x"}]))
    folder = written(tmp_path / "unpacked", read_tree(saved) | {"user/key": "x", "hooks/pre-commit": "x"})
    assert reasons(project.exchange.import_(folder, replace=True)).count("does not belong in a backup") == 2
    assert not project.workspace.state.value("SELECT 1 FROM sqlite_master WHERE name = 'trusted_content'")
    climbing = json.dumps([["private", "../../x", "", "Text."]])
    tampered(saved, "state.json", lambda state: state["proposals"][0].update(revisions=climbing))
    with pytest.raises(Broken, match="outside memory"):
        project.exchange.import_(saved, replace=True)


def test_a_replacement_says_what_it_would_drop(repo, project, tmp_path):
    project.exchange.export(tmp_path / "early.zip")
    project.memory.remember("Later.")
    project.sessions.start("Add refunds")
    lines = repo.cli("import", tmp_path / "early.zip", "--replace", "--inspect").out.splitlines()
    assert lines[0].endswith("removed") and "episodes" not in str(lines)
    assert any(re.search("Records of sessions: 0 +in place of 1", line) for line in lines)


def test_a_superseded_memory_is_history_and_is_not_proposed(project, tmp_path, elsewhere):
    project.memory.remember("Use Postgres.", supersedes=project.memory.remember("Use MySQL.").id)
    project.exchange.export(saved := tmp_path / "backup.zip")
    project.exchange.export(bundle := tmp_path / "bundle", format="okf")
    other = elsewhere().open()
    assert "it is superseded" in reasons(other.exchange.import_(saved))
    assert [item.text for item in other.review.inbox().items] == ["Use Postgres."]
    # A bundle comes in whole, so there the inbox says what it is.
    other.exchange.import_(bundle)
    assert other.review.inbox().items[1].title == "Superseded, not served: Use MySQL"
    other.exchange.import_(saved, to="memory")
    assert [list(memories(other, status=one)) for one in (None, "deprecated")] == [
        ["Use Postgres."],
        ["Use MySQL."],
    ]


@pytest.mark.parametrize("format", ["backup", "okf"])
@pytest.mark.parametrize("to", ["inbox", "memory"])
def test_what_was_superseded_since_an_earlier_import_is_served_no_more(
    project, tmp_path, elsewhere, to, format
):
    old, edited = (project.memory.remember(text).id for text in ("Use MySQL.", "Use Redis."))
    project.exchange.export(early := tmp_path / "early.zip", format=format)
    project.memory.remember("Use Postgres.", supersedes=[old, edited])
    project.exchange.export(late := tmp_path / "late.zip", format=format)
    other = (repo := elsewhere()).open()
    other.exchange.import_(early, to="memory")
    other.memory.edit(edited, text="Use Redis for queues.")
    other.exchange.import_(late, to=to)
    assert other.exchange.import_(late).items == []
    assert len(memories(other)) == 2 and ("Use MySQL." in memories(other)) == (to == "inbox")
    assert repo.cli("approve", "--all").code == 0
    other.exchange.import_(early, to="memory")
    assert set(memories(other)) == {"Use Postgres.", "Use Redis for queues."}


@pytest.mark.parametrize("options", [{}, {"replace": True}])
def test_long_work_reports_its_progress(project, tmp_path, elsewhere, options):
    written(project.root / ".moorline/memory", {f"{number}.md": f"Note {number}." for number in range(3)})
    steps = []
    other = elsewhere().open()
    project.workspace.progress = other.workspace.progress = lambda *step: steps.append(step)
    project.exchange.export(tmp_path / "b.zip")
    assert steps[:3] == [(1, 3), (2, 3), (3, 3)]
    steps.clear()
    other.exchange.import_(tmp_path / "b.zip", **options)
    assert steps[0][0] == 1 and steps[-1][0] == steps[-1][1]
