import sqlite3
from contextlib import closing

import pytest

from moorline.storage.database import Database

STEPS = ["CREATE TABLE notes (text)"]


@pytest.fixture
def state(tmp_path):
    with closing(Database(tmp_path / "state.db", disposable=False, wait=0.01)) as database:
        yield database.migrate("notes", STEPS)


def test_the_log_stays_short_and_nobody_can_commit_during_a_checkpoint(state):
    other_could_write = []

    def try_to_write(sql):
        if "wal_checkpoint" in sql:
            with closing(sqlite3.connect(state.path, timeout=0)) as other:
                try:
                    other.execute("BEGIN IMMEDIATE")
                    other_could_write.append(True)
                except sqlite3.OperationalError:
                    other_could_write.append(False)

    state.connection.set_trace_callback(try_to_write)
    for _ in range(30):
        state.executemany("INSERT INTO notes VALUES (?)", [("x" * 500_000,)])
        assert state.path.with_name("state.db-wal").stat().st_size < 5_000_000
    assert state.value("PRAGMA wal_autocheckpoint") == 0
    assert other_could_write and not any(other_could_write)
    assert state.value("SELECT count(*) FROM notes") == 30


def test_a_connection_waits_again_some_time_after_a_timeout(state, monkeypatch):
    with closing(sqlite3.connect(state.path)) as other:
        other.execute("BEGIN IMMEDIATE")
        monkeypatch.setattr("time.monotonic", lambda: 100.0)
        state.try_write("INSERT INTO notes VALUES (?)", [("skipped",)])
    assert state.value("PRAGMA busy_timeout") == 0
    monkeypatch.setattr("time.monotonic", lambda: 200.0)
    assert state.value("PRAGMA busy_timeout") == 10
