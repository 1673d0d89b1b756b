"""Deleted and damaged databases, through the plain library and the real programs."""

import random
import shutil
import sqlite3

import pytest

from moorline import Broken
from moorline.storage.tables import INDEX_VERSION
from tests.faults.shop import TRUE, Shell, assert_sound
from tests.model import model_folder

PAGE = 4096


def overwrite(path, start, length):
    with path.open("r+b") as file:
        file.seek(start)
        file.write(b"\xa5" * length)


def page_of(path, table):
    db = sqlite3.connect(path)
    (page,) = db.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", [table]).fetchone()
    db.close()
    return (page - 1) * PAGE


@pytest.mark.parametrize("lost", ["cache", f"cache/index-{INDEX_VERSION}.db", "."])
def test_an_open_project_outlives_deleted_databases(shop, lost):
    first, second = shop.open(), shop.open()
    memory = first.memory
    assert_sound(first)
    target = first.workspace.state_dir / lost
    try:
        shutil.rmtree(target) if target.is_dir() else target.unlink()
    except PermissionError:
        pytest.skip("Windows deletes no open file")
    theirs = second.memory.remember("Refunds take a week.", type="task")
    ours = memory.remember("Refunds need a receipt.", type="task")
    for project in (first, second):
        assert {result.id for result in project.memory.recall("refunds").results} == {ours.id, theirs.id}
        assert_sound(project)


def test_search_by_meaning_follows_a_rebuilt_index(repo, monkeypatch):
    monkeypatch.setenv("MOORLINE_SEARCH_MODEL", str(model_folder()))
    project = repo.open()
    gone = [project.memory.remember(text).id for text in ("Logs rotate daily.", "Builds use make.")]
    kept = project.memory.remember("Refunds are paid within a week.").id
    question = "how soon do customers get money back?"
    assert project.memory.recall(question).results[0].id == kept
    for id in gone:
        project.memory.forget(id)
    project.workspace.databases.discard_caches()
    assert [result.id for result in project.memory.recall(question).results] == [kept]


def test_damage_to_any_page_of_any_cache_changes_no_answer(shop):
    assert_sound(project := shop.open())
    project.close()
    sound = {path: path.read_bytes() for path in (project.workspace.state_dir / "cache").glob("*.db")}
    assert len(sound) > 1
    for damaged, data in sound.items():
        for start in range(0, len(data), PAGE):
            for path, original in sound.items():
                path.write_bytes(original)
            overwrite(damaged, start, PAGE)
            assert_sound(project := shop.open())
            project.close()


@pytest.mark.parametrize("garbage", [b"\xa5" * 12, b'"}]\\\n' * 3], ids=["no text", "no JSON"])
def test_damage_inside_a_row_changes_no_answer(shop, garbage):
    assert_sound(project := shop.open())
    index = project.workspace.index.path
    project.close()
    sound = index.read_bytes()
    damaged = sound.replace(b"differ between processes"[: len(garbage)], garbage)
    assert damaged != sound
    index.write_bytes(damaged)
    assert_sound(shop.open())


@pytest.mark.parametrize("seed", range(6))
def test_each_write_is_made_once_whatever_part_of_the_index_is_damaged(shop, seed):
    chance = random.Random(seed)

    def after_damage():
        project = shop.open()
        project.memory.list()
        index = project.workspace.index.path
        shop.close()
        table = chance.choice(["memory_tags", "memory_anchors", "memory_terms", "memory_chunks", "shelves"])
        overwrite(index, page_of(index, table), PAGE)
        return shop.open().memory

    id = after_damage().remember("Refunds take a week.", tags=["money"]).id
    assert after_damage().edit(id, text="Refunds take a day.").id == id
    assert [r.preview for r in after_damage().recall("refunds").results] == ["Refunds take a day."]
    assert after_damage().forget(id).status == "forgotten"
    assert after_damage().list().total == 2


@pytest.mark.parametrize("table", [None, "working"], ids=["header", "middle"])
def test_with_damaged_state_project_memory_is_served_and_the_damage_is_named(shop, table, caplog):
    project = shop.open()
    project.memory.remember("Ship the refunds.", type="task")
    state = project.workspace.state_file
    shop.close()
    overwrite(state, page_of(state, table) if table else 0, PAGE)
    damaged = state.read_bytes()

    assert_sound(project := shop.open())
    assert "doctor --fix" in caplog.text
    with pytest.raises(Broken, match="doctor --fix"):
        project.memory.remember("Pack the orders.", type="task")
    project.close()
    assert table or state.read_bytes() == damaged
    Shell(shop.root).assert_reads()

    assert "fixed" in shop.cli("doctor", "--fix").out
    project = shop.open()
    assert project.memory.remember("Pack the orders.", type="task").status == "stable"
    assert project.memory.get(project.memory.recall("builtin").results[0].id).text == TRUE


def test_a_project_goes_on_after_doctor_has_looked_at_it(shop):
    assert_sound(project := shop.open())
    assert project.doctor.examine(fix=True).ok
    assert_sound(project)


def test_working_memory_is_found_though_another_process_looked_before_it_was_committed(shop):
    writer, reader = shop.open().memory, shop.open().memory
    writer.list(), reader.list()
    with writer.store.lock():
        id = writer.remember("Ship the refunds.", type="task").id
        assert reader._index.reindex("working", id) is None
    assert writer.get(id).text == "Ship the refunds."


def test_a_write_that_sqlite_undoes_is_not_acknowledged(project):
    state = project.workspace.state.migrate("notes", ["CREATE TABLE notes (text)"])
    state.execute(f"PRAGMA max_page_count = {state.value('PRAGMA page_count')}")
    with pytest.raises(sqlite3.OperationalError, match="full"), state.transaction():
        state.execute("INSERT INTO notes VALUES ('must last')")
        state.try_write("INSERT INTO notes VALUES (?)", [("a count" * 9999,)])
