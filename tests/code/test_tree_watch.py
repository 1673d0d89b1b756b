"""A server that watches the working tree answers as a new process would."""

import random

import pytest

from moorline.storage import folder_watch

PATHS = ["shop/a.py", "shop/api/b.py", "new/deep/c.py", "dist/d.py"]


@pytest.fixture
def server(repo, monkeypatch):
    monkeypatch.setattr(folder_watch, "_inotify", None)
    folder_watch.enable()
    repo.write({".gitignore": "dist/\n"})
    project = repo.open()
    while project.memory.raw.prepare(limit=1):
        pass
    return project


@pytest.mark.parametrize("seed", range(3))
def test_searches_for_a_symbol_miss_no_edit(repo, server, seed):
    chance = random.Random(seed)
    holders = set()
    for _ in range(25):
        path, action = chance.choice(PATHS), chance.choice(["add", "add", "clear", "delete"])
        repo.write({path: "def throttle():\n    pass\n" if action == "add" else "x = 1\n"})
        holders = holders | {path} if action == "add" else holders - {path}
        if action == "delete":
            (repo.root / path).unlink()
        expected = holders - {"dist/d.py"}
        assert {symbol.path for symbol in server.code.view().named("throttle")} == expected
        assert {
            match.path for match in server.reuse.find("throttle").results if match.name == "throttle"
        } == expected
        assert set(server.memory.raw.verifier().repository.candidates("throttle")) == expected


def test_a_prepared_server_starts_no_process_to_find_a_symbol(repo, server, monkeypatch):
    if not server.code.watch.is_watching:
        pytest.skip("This system cannot watch folders.")
    monkeypatch.setattr(server.workspace.git, "raw", lambda *arguments, **_: pytest.fail(f"git {arguments}"))
    repo.write({"shop/money.py": "def throttle():\n    pass\n"})
    assert [symbol.path for symbol in server.code.view().named("throttle")] == ["shop/money.py"]


def test_preparing_leaves_a_check_nothing_to_work_out(repo):
    repo.write({"shop/limits.py": "def throttle():\n    pass\n"})
    project = repo.open()
    project.memory.remember("Requests are not limited yet.", anchors=["shop/limits.py::throttle"])
    while project.memory.raw.prepare(limit=1):
        pass
    survey = repo.open().memory.raw.survey()
    assert list(survey.verdicts.values()) == ["fresh"]
    assert survey.verifier.view.cache_misses == 0
