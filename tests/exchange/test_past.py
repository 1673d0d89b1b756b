"""Imported notes are narrowed to symbols, and judged against the code as it was when they were written."""

import json
from hashlib import sha256

import pytest

from moorline.exchange import intake
from tests.exchange.files import written
from tests.memory.started_workers import noted_workers

FILE = "shop/webhooks.py"


@pytest.fixture
def commit_on(repo, monkeypatch):
    def commit(day):
        monkeypatch.setenv("GIT_COMMITTER_DATE", f"2024-03-{day:02}T12:00:00Z")
        repo.commit()

    monkeypatch.setenv("GIT_COMMITTER_DATE", "2024-03-01T12:00:00Z")
    repo.git("commit", "-q", "--amend", "--no-edit")
    return commit


def packet(text, *, title="A note", day=5, paths=(FILE,), sha=None):
    state = {"freshness": {"path_fingerprints": [{"path": FILE, "sha256": sha}] if sha else []}}
    header = (
        f"x-kage-id: a\ntitle: {title}\ntimestamp: '2024-03-{day:02}T10:00:00Z'\nx-kage-paths: {list(paths)}"
    )
    return f"---\n{header}\n---\n{text}\n\n## Kage state\n\n```json kage-state\n{json.dumps(state)}\n```\n"


def imported(project, folder, **notes):
    project.exchange.import_(
        written(folder, {f"{name}.md": text for name, text in notes.items()}), to="memory"
    )
    return {each.title: (each.anchors, each.verdict) for each in project.memory.list().memories}


@pytest.mark.parametrize("by", ["hash", "date"])
def test_only_the_notes_whose_own_code_changed_are_withheld(repo, project, tmp_path, commit_on, by):
    sha = sha256(repo.read(FILE).encode()).hexdigest() if by == "hash" else None
    repo.replace(FILE, "hash(payload)", "hmac(payload)")
    commit_on(10)
    assert imported(
        project,
        tmp_path / "kage",
        a=packet("We post nothing after deliver() gives up.", title="Tries", sha=sha),
        b=packet("`sign` uses the built-in hash.", title="Hash", sha=sha),
        c=packet("We sign what we post.", title="Vague", sha=sha),
        d=packet("`sign` uses hmac.", title="Later", day=11),
    ) == {
        "Tries": ([f"{FILE}::deliver"], "fresh"),
        "Hash": ([f"{FILE}::sign"], "stale"),
        "Vague": ([FILE], "stale"),
        "Later": ([f"{FILE}::sign"], "fresh"),
    }
    [stale] = [each for each in project.memory.list().memories if each.title == "Hash"]
    assert "+    return hmac(payload)" in project.memory.get(stale.id).evidence[0].diff


def test_a_worker_parses_the_cited_code_and_stores_no_note(repo, project, tmp_path, commit_on, monkeypatch):
    repo.replace(FILE, "hash(payload)", "hmac(payload)")
    commit_on(10)
    monkeypatch.setattr(intake, "_MIN_NOTES_FOR_WORKERS", 2)
    started = noted_workers(monkeypatch)
    consider_each = intake.Intake.consider_each

    def after_the_worker(self, found):
        assert [worker.wait() for worker in started] == [0]
        assert not project.memory.raw.list() and not project.memory.raw.proposals.pending()
        with monkeypatch.context() as patch:
            patch.delattr("moorline.code.source_file.File.parsed")
            consider_each(self, found)

    monkeypatch.setattr(intake.Intake, "consider_each", after_the_worker)
    assert imported(
        project,
        tmp_path / "kage",
        a=packet("We post nothing after deliver() gives up.", title="Tries"),
        b=packet("`sign` uses the built-in hash.", title="Hash"),
    ) == {"Tries": ([f"{FILE}::deliver"], "fresh"), "Hash": ([f"{FILE}::sign"], "stale")}


def test_a_version_that_this_clone_lacks_does_not_hide_the_others(repo, project, tmp_path, commit_on):
    sha = sha256(repo.read(FILE).encode()).hexdigest()
    repo.replace(FILE, "hash(payload)", "hmac(payload)")
    commit_on(5)
    blob = repo.git("rev-parse", f"HEAD:{FILE}").strip()
    repo.replace(FILE, "hmac(payload)", "sha(payload)")
    commit_on(20)
    (repo.root / ".git/objects" / blob[:2] / blob[2:]).unlink()
    note = packet("We post nothing after deliver() gives up.", sha=sha)
    assert imported(project, tmp_path / "kage", a=note) == {"A note": ([f"{FILE}::deliver"], "fresh")}


def test_a_note_about_edits_that_were_never_committed_is_withheld(project, tmp_path, commit_on):
    notes = imported(project, tmp_path / "kage", a=packet("`sign` uses md5.", sha="0" * 64))
    assert notes == {"A note": ([FILE], "stale")}


def test_a_note_that_names_nothing_is_about_what_its_own_commit_changed(repo, project, commit_on):
    repo.replace(FILE, "hash(payload)", "hmac(payload)")
    note = packet("Signatures are keyed now.", paths=[FILE, "README.md"])
    repo.write({".agent_memory/a.md": note, "README.md": "Shop"})
    commit_on(5)
    repo.replace(FILE, "return None", "return -1")
    repo.write({"README.md": "The shop"})
    commit_on(9)
    assert imported(project, repo.root / ".agent_memory") == {"A note": ([f"{FILE}::sign"], "fresh")}


def test_a_title_may_spell_out_its_function(repo, project, tmp_path, commit_on):
    repo.replace(FILE, "def sign(", "def sign_payload(")
    commit_on(2)
    notes = imported(project, tmp_path / "kage", a=packet("It is not keyed.", title="How we sign payloads"))
    assert notes == {"How we sign payloads": ([f"{FILE}::sign_payload"], "fresh")}


def test_a_large_import_is_summed_up_in_a_few_lines(repo, tmp_path, commit_on):
    repo.replace(FILE, "hash(payload)", "hmac(payload)")
    commit_on(10)
    notes = {f"{number}.md": packet(f"`sign` is {number}.") for number in range(30)}
    notes |= {f"other{number}.md": "No packet." for number in range(30)}
    lines = repo.cli("import", written(tmp_path / "kage", notes)).out.splitlines()
    assert len(lines) <= 5 and lines[0] == "Left out 30 items: it is not a packet."
    assert "Imported 30 items" in lines[1] and "written: 30" in lines[2]


@pytest.mark.parametrize("options", [[], ["--format", "okf"]])
def test_only_decision_records_in_force_are_imported(repo, project, options):
    records = {
        "0001-a.md": "# 1. Jobs in Redis\n\n##\u00a0Status\n\nSuperseded by [2](0002-b.md)\n\n## Decision\n\nLists.",
        "0002-b.md": "---\nstatus: accepted\n---\n# Jobs in Postgres\n\nRows.",
        "0003-c.md": "# Jobs in Kafka\r\n\r\n* **Status:** rejected\r\n\r\nTopics.",
        "0004-d.md": "---\nstatus: Proposed\n---\n# Jobs in files\n\nLines.",
    }
    done = repo.cli("import", written(repo.root / "adr", records), "--to", "memory", "--json", *options).json
    assert [each.title for each in project.memory.recall("jobs").results] == ["Jobs in Postgres"]
    assert len(done["left_out"]) == 3


@pytest.mark.parametrize(
    ("path", "tier"),
    [(".serena/memories", "project"), ("memory-bank", "project"), (".claude/projects/a/memory", "private")],
)
def test_notes_need_no_format(project, tmp_path, path, tier):
    project.exchange.import_(written(tmp_path / path, {"tries.md": "# Tries\n\n`deliver` stops at three."}))
    [item] = project.review.inbox().items
    assert (item.title, item.tier, item.anchors) == ("Tries", tier, [f"{FILE}::deliver"])
