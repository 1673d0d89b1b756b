"""A server that watches the working tree answers as a new process would."""

import gc
import random
import subprocess
import sys
from pathlib import Path

import pytest

from moorline.code import tree_watch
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


def files_defining(project, name):
    return set(project.memory.raw.verifier().repository.candidates(name))


def test_a_program_that_keeps_listing_a_large_repository_starts_to_watch_it(repo, server, monkeypatch):
    if not server.code.watch.is_watching:
        pytest.skip("This system cannot watch folders.")
    monkeypatch.setattr(folder_watch, "_inotify", None)
    monkeypatch.setattr(tree_watch, "_MANY_FILES", 1)
    project = repo.open()
    watching = []
    for number in range(6):
        repo.write({"shop/money.py": f"def throttle{number}():\n    pass\n"})
        assert files_defining(project, f"throttle{number}") == {"shop/money.py"}
        watching.append(project.code.watch.is_watching)
    assert watching == [False] * 3 + [True] * 3


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux reports edits")
def test_a_forked_child_and_its_parent_both_see_an_edit(tmp_path):
    program = """if True:
        import os, sys
        from moorline.storage import folder_watch
        folder_watch.enable()
        watch = folder_watch.FolderWatch()
        watch.restart()
        watch.add(sys.argv[1])
        open(sys.argv[1] + "new", "w").close()
        if os.fork() == 0:
            folder_watch.enable()
            print("child", watch.take_edits(), flush=True)
            os._exit(0)
        os.wait()
        print("parent", watch.take_edits() != set())
    """
    printed = subprocess.check_output([sys.executable, "-c", program, f"{tmp_path}/"], text=True)
    assert printed == "child None\nparent True\n"


def test_a_watch_that_is_dropped_gives_back_only_its_own_folders(repo, server, tmp_path_factory):
    if not server.code.watch.is_watching:
        pytest.skip("This system cannot watch folders.")
    gc.collect()
    kernel_list = Path(f"/proc/self/fdinfo/{folder_watch._inotify._descriptor}")
    before = kernel_list.read_text().count("inotify wd")
    other = folder_watch.FolderWatch()
    other.restart()
    other.add(f"{repo.root}/shop/")
    other.add(f"{tmp_path_factory.mktemp('other')}/")
    assert kernel_list.read_text().count("inotify wd") == before + 1
    del other
    assert kernel_list.read_text().count("inotify wd") == before
    repo.write({"shop/money.py": "def throttle():\n    pass\n"})
    assert files_defining(server, "throttle") == {"shop/money.py"}
