import os
import time

import pytest

from moorline.storage import file_tracker
from moorline.storage.file_tracker import file_version, has_changed


def set_clock(monkeypatch, path, seconds_later):
    now = path.stat().st_ctime_ns + seconds_later * 10**9
    monkeypatch.setattr(time, "time_ns", lambda: now)


@pytest.fixture
def path(tmp_path):
    (tmp_path / "a.txt").write_text("one")
    return tmp_path / "a.txt"


def test_an_edit_within_one_clock_tick_is_noticed(path, monkeypatch):
    set_clock(monkeypatch, path, 0)
    status, before = path.stat(), file_version(path)
    path.write_text("two")
    monkeypatch.setattr(file_tracker, "_status", lambda _: status)  # The size and times did not change.
    assert file_version(path) != before and has_changed(path, before)
    set_clock(monkeypatch, path, 60)
    assert file_version(path) != before and has_changed(path, before)


def test_a_file_that_only_grew_older_has_not_changed(path, monkeypatch):
    set_clock(monkeypatch, path, 0)
    recent = file_version(path)
    assert file_version(path) == recent
    set_clock(monkeypatch, path, 60)
    assert not has_changed(path, recent) and not has_changed(path, file_version(path))


def test_a_replaced_file_with_the_same_size_and_time_has_changed(path, monkeypatch):
    set_clock(monkeypatch, path, 60)
    before, status = file_version(path), path.stat()
    other = path.with_name("b.txt")
    other.write_text("two")
    os.utime(other, ns=(status.st_atime_ns, status.st_mtime_ns))
    other.replace(path)
    assert has_changed(path, before)


def test_a_missing_file_has_an_empty_version(path):
    before = file_version(path)
    assert has_changed(path, "")
    path.unlink()
    assert file_version(path) == "" and has_changed(path, before) and not has_changed(path, "")
