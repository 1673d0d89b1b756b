import pytest

from moorline.search.index import SearchIndex
from moorline.search.model import Model
from moorline.storage.database import Database
from tests.model import model_folder


@pytest.fixture
def connect(tmp_path):
    """Opens a database by name. Each call is a connection of its own, as another process would have."""
    opened = []

    def connect(name="index"):
        opened.append(Database(tmp_path / f"{name}.db", disposable=True, wait=0.2))
        return opened[-1]

    yield connect
    for db in opened:
        db.close()


@pytest.fixture
def model(tmp_path):
    return Model(tmp_path, str(model_folder()))


@pytest.fixture
def build(tmp_path, connect):
    """An index of these texts, keyed by their places, and embedded if there is a model."""

    def build(texts=(), model=None, db=None):
        db, cache = db or connect(), connect("vectors")
        index = SearchIndex(db, "notes", model or Model(tmp_path, "none"), lambda: cache)
        with db.transaction():
            for key, text in enumerate(texts):
                index.put(key, "", text)
        index.embed_backlog()
        return index

    return build
