import random
import re
import sqlite3
from contextlib import closing

import pytest

from moorline import Refused
from moorline.storage import tables
from moorline.storage.database import Database, is_damaged
from moorline.upkeep.salvage import salvage

PAGE = 4096
ROWS = 300


@pytest.fixture
def state_file(repo):
    """A state.db with many pages of audit entries and of use counts, each row marked with its number."""
    project = repo.open()
    for schema in tables.SCHEMAS:
        project.workspace.database(schema)
    state = project.workspace.state
    for number in range(ROWS):
        state.execute(
            "INSERT INTO uses VALUES (?, 1, 0, ?)", [f"{number * 13:03x}", f"<use {number}>" + "." * 99]
        )
    for number in range(ROWS):
        project.audit.record("test", f"<entry {number}>", "word " * 30)
    project.close()
    return project.workspace.state_file


def marks(data):
    return set(re.findall(rb"<(?:use|entry) \d+>", data))


def stored_marks(path):
    with closing(sqlite3.connect(path)) as db:
        rows = db.execute("SELECT subject FROM audit UNION SELECT last_used FROM uses").fetchall()
    return marks(repr(rows).encode())


def test_doctor_restores_the_rows_before_a_lost_last_page_and_says_what_is_lost(repo, state_file):
    data = state_file.read_bytes()
    state_file.write_bytes(data[:-PAGE])
    details = {
        check.status: check.detail for check in reversed(repo.open().doctor.examine(fix=True).checks[:3])
    }
    recovered = marks(data) - marks(data[-PAGE:])
    assert stored_marks(state_file) == recovered != marks(data)
    assert f"{len(recovered) - ROWS} in audit" in details["fixed"]
    assert "are lost, in: audit." in details["warning"]
    (kept,) = state_file.parent.glob("state.db.damaged-*[0-9]")
    assert kept.read_bytes() == data[:-PAGE]
    assert repo.open().memory.remember("Pack the orders.", type="task")


def test_rows_on_both_sides_of_damaged_pages_are_restored(state_file):
    data = bytearray(state_file.read_bytes())
    everything, lost = marks(data), set()
    table_leaves = [
        at for at in range(PAGE, len(data), PAGE) if data[at] == 13 and marks(data[at : at + PAGE])
    ]
    key_leaves = [at for at in range(PAGE, len(data), PAGE) if data[at] == 10 and marks(data[at : at + PAGE])]
    for start in random.Random(1).sample(table_leaves, 3) + key_leaves[1::4]:
        lost |= marks(data[start : start + PAGE])
        data[start : start + PAGE] = b"\xa5" * PAGE
    state_file.write_bytes(data)
    assert salvage(state_file).incomplete == ["audit", "uses"]
    assert everything - lost <= stored_marks(state_file) < everything


def test_a_damaged_header_loses_no_row(state_file):
    data = state_file.read_bytes()
    state_file.write_bytes(b"\xa5" * 100 + data[100:])
    result = salvage(state_file)
    assert stored_marks(state_file) == marks(data) and not result.incomplete and not result.tables_lost


@pytest.mark.parametrize("seed", range(8))
def test_any_damage_leaves_a_sound_database_and_no_silent_loss(state_file, seed):
    data, chance = bytearray(state_file.read_bytes()), random.Random(seed)
    everything = marks(data)
    for start in chance.sample(range(0, len(data), PAGE), 6) + ([0] if seed == 0 else []):
        data[start : start + PAGE] = chance.randbytes(PAGE)
    state_file.write_bytes(data)
    result = salvage(state_file)
    assert not is_damaged(state_file)
    assert stored_marks(state_file) == everything or result.incomplete or result.tables_lost


def test_an_older_database_is_upgraded_and_a_newer_one_is_left_alone(tmp_path):
    path = tmp_path / "state.db"
    with closing(Database(path, disposable=False)) as old:
        old.migrate("proposals", tables.PROPOSALS.steps[:1])
        old.execute(f"INSERT INTO proposals VALUES ({', '.join('1' * 13)})")
    assert salvage(path).rows == {"proposals": 1}
    with closing(Database(path, disposable=False)) as new:
        assert new.value("SELECT files FROM proposals") == "[]"
        new.execute("UPDATE schema_versions SET version = 99")
    before = path.read_bytes()
    with pytest.raises(Refused, match="newer Moorline"):
        salvage(path)
    assert path.read_bytes() == before
