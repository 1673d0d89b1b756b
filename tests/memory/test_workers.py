"""A large check with an empty cache is shared among processes."""

import os
import shutil
import subprocess

import pytest

from moorline.memory import _index, _index_rows, verdicts, workers
from tests.memory.started_workers import noted_workers

FILES = {f"many/part{number}.py": f"def part():\n    return {number}\n" for number in range(6)}


@pytest.fixture
def started(repo, monkeypatch):
    """Save memories, change the code of one, empty the caches, and list the workers that start afterwards."""
    repo.write(FILES)
    with repo.open() as project:
        for path in FILES:
            project.memory.remember(f"The answer in {path} is fixed.", anchors=[f"{path}::part"])
        cache = project.workspace.state_dir / "cache"
    shutil.rmtree(cache)
    repo.write({"many/part4.py": "def part():\n    yield\n"})
    monkeypatch.setattr(verdicts, "_MISSES_BEFORE_WORKERS", 1)
    monkeypatch.setattr(verdicts, "_PARSES_BEFORE_WORKERS", 1)
    monkeypatch.setattr(verdicts, "_MIN_FILES_FOR_WORKERS", 2)
    return noted_workers(monkeypatch)


def stale_paths(survey):
    return [checked.memory.anchors[0].path for checked in survey.doubtful]


def test_a_worker_leaves_answers_that_the_check_uses(repo, started):
    project = repo.open()
    project.workspace.progress = lambda done, total: [worker.wait() for worker in started]
    (repo.root / "json.py").write_text("raise SystemExit(3)\n")
    survey = project.memory.raw.survey()
    assert [worker.returncode for worker in started] == [0]
    assert stale_paths(survey) == ["many/part4.py"]
    assert survey.verifier.view.cache_misses < len(FILES)


def test_no_worker_outlives_the_check(repo, started):
    assert stale_paths(repo.open().memory.raw.survey()) == ["many/part4.py"]
    assert [worker.returncode is not None for worker in started] == [True]


def test_a_check_goes_on_alone_if_no_worker_can_start(repo, started, monkeypatch):
    popen = subprocess.Popen

    def refuse_workers(command, **options):
        if "moorline.memory._worker" in command:
            raise PermissionError
        return popen(command, **options)

    monkeypatch.setattr(subprocess, "Popen", refuse_workers)
    assert stale_paths(repo.open().memory.raw.survey()) == ["many/part4.py"]
    assert not started


@pytest.fixture
def many_files(repo, monkeypatch):
    """Write more memory files than one transaction takes, and list the workers that start to index them."""
    repo.write(
        {f".moorline/memory/note{number}.md": f"Kiln {number} fires word{number}.\n" for number in range(300)}
    )
    monkeypatch.setattr(_index, "_MIN_DOCUMENTS_FOR_WORKERS", 2)
    return noted_workers(monkeypatch)


def test_a_worker_and_its_caller_index_each_memory_once(repo, many_files):
    project = repo.open()
    project.workspace.progress = lambda done, total: [worker.wait() for worker in many_files]
    assert len(project.memory.raw.survey().verdicts) == 300
    assert [worker.returncode for worker in many_files] == [0]
    for number in (0, 150, 299):
        assert [memory.id for memory in project.memory.raw.with_words(f"word{number}", 1)] == [
            f"note{number}"
        ]


def test_search_sees_changes_made_between_a_check_and_the_first_search(repo, many_files):
    assert repo.open().gate.check().judged == 300
    repo.write({".moorline/memory/note7.md": "The kiln cools overnight.\n"})
    (repo.root / ".moorline/memory/note8.md").unlink()
    raw = repo.open().memory.raw
    raw.scan()
    assert [memory.id for memory in raw.with_words("overnight", 5)] == ["note7"]
    assert {memory.id for memory in raw.with_words("kiln", 400)} == set(raw.stored_ids("project"))


def test_a_file_that_is_edited_while_it_is_indexed_is_read_again(repo, many_files, monkeypatch):
    monkeypatch.setattr(workers, "core_count", lambda: 1)
    parsed = _index_rows.parsed

    def edit_meanwhile(tier, id, data):
        if id == "note7" and b"Kiln" in data:
            repo.write({".moorline/memory/note7.md": "---\nstale_after: 2001-01-01\n---\nOver.\n"})
        return parsed(tier, id, data)

    monkeypatch.setattr(_index_rows, "parsed", edit_meanwhile)
    repo.open().memory.raw.scan()
    assert [checked.memory.id for checked in repo.open().memory.raw.survey().doubtful] == ["note7"]


def test_touched_files_keep_their_rows_and_an_edit_among_them_is_seen(repo, many_files):
    repo.open().memory.raw.scan()
    for path in (repo.root / ".moorline/memory").glob("note*.md"):
        os.utime(path, (1_000_000, 1_000_000))
    repo.write({".moorline/memory/note7.md": "---\nstale_after: 2001-01-01\n---\nOver.\n"})
    raw = repo.open().memory.raw
    assert [checked.memory.id for checked in raw.survey().doubtful] == ["note7"]
    assert raw.version() == "300:301"
