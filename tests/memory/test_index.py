"""The index and its shortcuts give the answers that reading every file would."""

import os
import random
import threading
import time
from contextlib import suppress

import pytest

from moorline import Refused
from moorline.memory import file_format
from moorline.memory._backends import FolderBackend
from tests.model import model_folder
from tests.scratch import SHOP, Repo

REFS = ["deliver", "post", "sign", "Money", "Money.add", "shop/limits.py", "shop/webhooks.py:1-1", "shop/"]
EDITS = [
    ("shop/limits.py", "3", "4"),
    ("shop/webhooks.py", "https", "http"),
    ("shop/webhooks.py", "def sign", "def seal"),
    ("shop/webhooks.py", "from shop", "\nfrom shop"),
    ("shop/money.py", "EUR", "USD"),
    ("shop/money.py", "+ other", "- other"),
]


@pytest.mark.parametrize("seed", range(4))
def test_a_survey_agrees_with_judging_each_memory(repo, project, seed):
    chance, memory = random.Random(seed), project.memory
    for step in range(25):
        with suppress(Refused):  # The anchor may be gone by now.
            saved = memory.remember(
                f"Lesson {step}.",
                anchors=chance.sample(REFS, chance.randrange(3)),
                fields=chance.choice([{}, {}, {"stale_after": "2020-01-01"}]),
                **chance.choice([{}, {}, {"tier": "private"}, {"type": "task"}]),
            )
            if chance.random() < 0.2:
                memory.promote(saved.id)
        path, old, new = chance.choice(EDITS)
        repo.write({path: chance.choice([SHOP[path], repo.read(path).replace(old, new)])})
        if step == 10:
            repo.write(
                {".moorline/memory/bad.md": "---\ntags: [\n---\n", "shop/copy.py": SHOP["shop/webhooks.py"]}
            )
        survey = memory.raw.survey()
        each = {found.key: memory.get(found.id).verdict for found in memory.raw.list()}
        assert survey.verdicts == each
        assert memory.list() == memory.list(limit=100)
    assert {"stale", "unanchored"} <= set(each.values())


def test_check_sees_an_anchor_edited_in_place_at_once(repo, project):
    saved = project.memory.remember("Delivery gives up.", anchors=["deliver"])
    assert project.gate.check().ok
    file = repo.root / f".moorline/memory/{saved.id}.md"
    before = file.stat()
    file.write_text(file.read_text().replace("::deliver", "::delivex"))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert not project.gate.check().ok


def test_a_new_worktree_parses_only_the_memories_that_differ(repo, project, tmp_path, monkeypatch):
    project.memory.remember("Delivery gives up.", anchors=["deliver"])
    edited = project.memory.remember("Delivery is signed.")
    repo.commit()
    project.memory.edit(edited.id, text="Delivery is sealed.")
    project.memory.remember("Delivery is only known here.")
    repo.git("worktree", "add", "-q", tmp_path / "other")
    parsed, read = [], file_format.read_memory
    monkeypatch.setattr(
        "moorline.memory._index_rows.read_memory", lambda id, *rest: parsed.append(id) or read(id, *rest)
    )
    with Repo(tmp_path / "other").open() as other:
        found = other.memory.recall("delivery").results
    assert sorted(result.preview for result in found) == ["Delivery gives up.", "Delivery is signed."]
    assert parsed == [edited.id]


def test_an_index_of_another_version_is_replaced_and_its_vectors_come_back(repo, monkeypatch):
    monkeypatch.setenv("MOORLINE_SEARCH_MODEL", str(model_folder()))
    with repo.open() as project:
        project.memory.remember("Delivery gives up.")
        assert project.memory.index().embedded == 1
        index = project.workspace.index.path
    old = index.rename(index.with_name("index-0.db"))
    memory = repo.open().memory
    assert memory.raw.counts()["project"] == 1
    assert memory.backlog() == 0
    assert not old.exists()


def test_catching_up_reports_progress(repo, project, monkeypatch):
    # The version of a file that was just written changes once more, which would have it indexed twice.
    later = time.time_ns() + 3600 * 10**9
    monkeypatch.setattr(time, "time_ns", lambda: later)
    note = "---\nx-moorline-anchors: shop/limits.py\n---\nNote"
    repo.write({f".moorline/memory/note-{number}.md": note for number in range(300)})
    heard = []
    project.workspace.progress = lambda *step: heard.append(step)
    project.gate.check()
    assert heard == [(250, 300), (300, 300), (300, 300)]


def test_a_copy_of_the_index_that_was_killed_halfway_is_cleared_away(repo, project, tmp_path):
    project.memory.remember("Delivery gives up.")
    repo.git("worktree", "add", "-q", tmp_path / "other")
    with Repo(tmp_path / "other").open() as other:
        half = other.workspace.local_dir / "cache" / project.workspace.index.path.with_suffix(".1.db").name
        half.parent.mkdir(parents=True)
        half.touch()
        assert other.workspace.index.path.exists() and not half.exists()


def test_a_running_server_follows_a_change_of_source_roots(repo, project):
    repo.write({"odd/place/far.py": "N = 1\n", "a.py": "from far import N\ndef f():\n    return N\n"})
    assert project.memory.remember("Before.", anchors=["sign"]) and project.memory.list().total == 1
    repo.open().settings.write({"code.source_roots": ["odd/place"]})
    id = repo.open().memory.remember("It gives one.", anchors=["a.py::f"]).id
    assert project.memory.get(id).verdict == "fresh"


def test_a_scan_clears_what_a_killed_write_left_but_not_a_write_in_progress(repo, project):
    old, new = (f".moorline/memory/.{name}.moorline-tmp" for name in ("old", "new"))
    repo.write({old: "Half", new: "Half"})
    os.utime(repo.root / old, (0, 0))
    project.memory.recall("half")
    assert [(repo.root / path).exists() for path in (old, new)] == [False, True]


@pytest.mark.parametrize("git_index", ["--sparse-index", "--no-sparse-index"])
def test_memories_outside_a_sparse_checkout_are_read_from_git(repo, project, git_index):
    id = project.memory.remember("`deliver` gives up.").id
    repo.commit()
    repo.git("sparse-checkout", "set", git_index, "shop")
    assert not (repo.root / ".moorline/memory").exists()
    for reader in (project, repo.open()):
        assert [result.id for result in reader.memory.recall("deliver").results] == [id]
    for write in (lambda: project.memory.forget(id), lambda: project.memory.remember("New.", supersedes=id)):
        with pytest.raises(Refused, match="sparse-checkout add"):
            write()
    assert repo.git("status", "--short") == ""
    repo.replace("shop/limits.py", "3", "4")
    assert not project.gate.check().ok
    repo.git("reset", "-q", "--hard", "HEAD~1")
    assert project.memory.list().total == 0


def test_a_write_does_not_make_the_next_one_scan_the_folder(project, monkeypatch):
    for number in range(2):
        project.memory.remember(f"Note {number}.")
    listed = []
    names_in = FolderBackend._names_in
    monkeypatch.setattr(
        FolderBackend, "_names_in", lambda self, folder: listed.append(folder) or names_in(self, folder)
    )
    for number in range(2, 6):
        project.memory.remember(f"Note {number}.")
    assert listed == [] and project.memory.raw.counts()["project"] == 6


def test_working_memory_is_found_though_a_reader_missed_it_just_before_its_commit(repo, project):
    saved = project.memory.remember("The build is slow.", type="observation")
    reader = repo.open().memory.raw._index
    row = reader.row_of(saved.id)
    # The reader is still taking the memory out of the index when its writer looks for it.
    reader.db.execute("BEGIN IMMEDIATE")
    reader._remove(row)
    finishing = threading.Timer(0.2, reader.db.connection.commit)
    finishing.start()
    try:
        assert project.memory.raw.find(saved.id).text == "The build is slow."
    finally:
        finishing.join()
