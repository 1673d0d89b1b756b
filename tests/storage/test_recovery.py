import sqlite3
from functools import cached_property

import pytest

from moorline import Project
from moorline.storage.databases import Databases

SERVICES = [name for name in dir(Project) if isinstance(getattr(Project, name), cached_property)]


@pytest.mark.parametrize("name", [name for name in SERVICES if name != "model"])
def test_every_public_method_of_a_service_runs_with_recovery(project, name, monkeypatch):
    service = getattr(project, name)
    methods = [key for key in dir(type(service)) if key[0] != "_" and callable(getattr(type(service), key))]
    monkeypatch.setattr(Databases, "attempt", lambda *_, reading: "attempted")
    assert {getattr(service, method)() for method in methods} == {"attempted"}


def test_a_damaged_index_is_rebuilt_under_any_service(repo):
    with repo.open() as project:
        expected = project.reuse.find("deliver")
        index = project.workspace.index.path
    database = sqlite3.connect(index)
    (page,) = database.execute("SELECT rootpage FROM sqlite_master WHERE name = 'indexed_files'").fetchone()
    database.close()
    with index.open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"\xa5" * 4096)
    assert repo.open().reuse.find("deliver") == expected
