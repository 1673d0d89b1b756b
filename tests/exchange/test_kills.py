"""An import or export of several batches, killed at a random moment and then run again."""

import multiprocessing
import os
import random
import signal
import time

import pytest

import moorline
from moorline.exchange import intake
from tests.exchange.files import files_in, memories, written
from tests.scratch import Repo

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork and SIGKILL")
NOTES = {f"{number}.md": f"---\ntype: fact\n---\nNote {number}.\n".encode() for number in range(12)}
WORKS = {
    "inbox": lambda exchange, backup: exchange.import_(backup),
    "memory": lambda exchange, backup: exchange.import_(backup, to="memory"),
    "replace": lambda exchange, backup: exchange.import_(backup, replace=True),
}


def work_in(root, work, backup):
    with moorline.open(root) as project:
        WORKS[work](project.exchange, backup)
        project.exchange.export(root / "wiki", format="wiki")


@pytest.mark.parametrize("kills", [2, pytest.param(40, marks=pytest.mark.soak)])
@pytest.mark.parametrize("work", WORKS)
def test_a_killed_import_leaves_no_half_file_and_can_be_finished(repo, tmp_path, monkeypatch, work, kills):
    monkeypatch.setattr(intake, "BATCH", 4)
    monkeypatch.setattr(intake, "_PAUSE_SECONDS", 0)
    written(repo.root / ".moorline/memory", NOTES)
    backup = tmp_path / "backup.zip"
    assert repo.cli("export", backup).code == 0
    chance, longest, killed = random.Random(work), 60, 0
    while killed < kills:
        other = Repo.create(tmp_path / f"other {chance.random()}")
        # The parent has no database open: SQLite's locks do not survive a fork.
        child = multiprocessing.get_context("fork").Process(target=work_in, args=(other.root, work, backup))
        started = time.monotonic()
        child.start()
        child.join(longest if longest == 60 else chance.uniform(0, longest))
        child.kill()
        child.join()
        assert child.exitcode in (0, -signal.SIGKILL)
        killed += bool(child.exitcode)
        longest = longest if child.exitcode else time.monotonic() - started
        with moorline.open(other.root) as project:
            there = {n: data for n, data in files_in(other.root / ".moorline/memory").items() if n[0] != "."}
            assert there.items() <= NOTES.items() and (work != "replace" or there in ({}, NOTES))
            work_in(other.root, work, backup)
            assert project.review.inbox().total == (len(NOTES) if work == "inbox" else 0)
        assert other.cli("approve", "--all").code == 0
        with moorline.open(other.root) as project:
            assert len(memories(project)) == len(NOTES)
            project.exchange.export(other.root / "wiki", format="wiki")
        assert other.read("wiki/index.md").count("\n* ") == len(NOTES)
