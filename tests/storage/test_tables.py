from contextlib import closing
from pathlib import Path

import pytest

import moorline
from moorline.storage import tables
from moorline.storage.database import Database


def test_every_table_is_declared_and_listed_in_one_place():
    package = Path(moorline.__file__).parent
    creating = {path.name for path in package.rglob("*.py") if "CREATE TABLE" in path.read_text("utf-8")}
    assert creating == {"tables.py", "database.py"}
    declared = [value for value in vars(tables).values() if isinstance(value, tables.Schema)]
    assert declared == list(tables.SCHEMAS)


@pytest.mark.parametrize("schema", tables.SCHEMAS, ids=lambda schema: f"{schema.database}-{schema.part}")
def test_the_flags_of_a_schema_match_its_tables(schema, tmp_path):
    with closing(Database(tmp_path / "test.db", disposable=True)) as database:
        rows = database.apply(schema).execute(
            "SELECT t.name FROM sqlite_master t, pragma_table_info(t.name) c "
            "WHERE t.type = 'table' AND c.name = 'run'"
        )
        assert {name for (name,) in rows} == set(schema.run_scoped)
    assert not schema.backed_up or schema.database == tables.STATE_DB
