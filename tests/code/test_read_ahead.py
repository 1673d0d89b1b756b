"""Parsing on several threads gives the graph that one thread gives."""

import threading
from contextlib import suppress

import pytest

from moorline.code import read_ahead
from moorline.code.source_file import File

FILES = {
    **{f"p/m{number}.py": f"import p.m{number // 2}\n" + "x = 1\n" * number for number in range(60)},
    **{f"w/m{number}.ts": f"import './m{number // 2}'\n" + "f()\n" * number for number in range(60)},
    "broken.py": "x = (\nimport p.m1\n",
    "huge.js": "//" + "x" * 3_000_000,
}


@pytest.fixture(autouse=True)
def many_cores(monkeypatch):
    monkeypatch.setattr(read_ahead, "core_count", lambda: 4)
    monkeypatch.setattr(read_ahead, "_MIN_SHARED_BYTES", 1)
    monkeypatch.setattr(read_ahead, "_BATCH_BYTES", 5000)


def assert_is_whole(graph):
    assert graph.files == sorted(FILES)
    assert graph.unparsable == ["broken.py", "huge.js"]
    assert [(found.path, *found.targets) for found in graph.imports] == sorted(
        [("broken.py", "p/m1.py")]
        + [(f"p/m{number}.py", f"p/m{number // 2}.py") for number in range(60)]
        + [(f"w/m{number}.ts", f"w/m{number // 2}.ts") for number in range(60)]
    )


def test_the_threads_results_are_used(code, monkeypatch):
    close = read_ahead._ParseJob.close

    def close_after_a_thread(job):
        thread = threading.Thread(target=job.run)
        thread.start()
        thread.join()
        close(job)

    monkeypatch.setattr(read_ahead._ParseJob, "close", close_after_a_thread)
    monkeypatch.setattr(File, "_read_imports", None)
    assert_is_whole(code.write(FILES).graph())


def test_every_file_is_counted_in_order(code):
    steps = []
    assert_is_whole(code.write(FILES).graph(progress=lambda done, total: steps.append(done)))
    assert steps == list(range(1, len(FILES) + 1))


def test_a_thread_that_fails_changes_nothing(code, monkeypatch):
    monkeypatch.setattr(File, "parse_imports", lambda file: 1 / 0)
    assert_is_whole(code.write(FILES).graph())


def test_no_thread_outlives_an_interrupted_graph(code):
    def interrupt(done, total):
        raise KeyboardInterrupt

    before = set(threading.enumerate())
    with suppress(KeyboardInterrupt):
        code.write(FILES).graph(progress=interrupt)
    assert set(threading.enumerate()) <= before
