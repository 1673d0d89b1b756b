"""`raw.in_doubt` skips files that were fresh, and still finds what a full survey finds."""

import random
import time

import pytest

from moorline.code.sources import WorkingTree
from moorline.memory.verdicts import Verifier

# For each file, the text that the memories were saved with, and then others. None deletes it.
STATES = {
    "shop/__init__.py": [""],
    "shop/limits.py": ["BASE = 3\nTRIES = BASE * 2\n", "BASE = 4\nTRIES = BASE * 2\n", None],
    "shop/money.py": [
        "def rounded(x):\n    return round(x, 2)\n",
        "def rounded(x):\n    return round(x, 3)\n",
        "from shop.maths import rounded\n",
    ],
    "shop/maths.py": [
        None,
        "def rounded(x):\n    return round(x, 2)\n",
        "def rounded(x):\n    return int(x)\n",
    ],
    "shop/money/__init__.py": [None, "def rounded(x):\n    return x\n"],
    "shop/pay.py": [
        "from shop.limits import TRIES\nfrom shop.money import rounded\n\n"
        "def pay(x):\n    return rounded(x)\n\ndef retry():\n    return range(TRIES)\n"
    ],
    "notes.txt": ["one\n", "two\n", None],
}
REFS = ["shop/pay.py::pay", "shop/pay.py::retry", "notes.txt"]


def put(repo, path, text):
    if text is None:
        (repo.root / path).unlink(missing_ok=True)
    else:
        repo.write({path: text})


def in_doubt(project):
    return [checked.memory.refs[0] for checked in project.memory.raw.in_doubt()]


@pytest.fixture
def shop(repo, project):
    for path, states in STATES.items():
        put(repo, path, states[0])
    for number, ref in enumerate(REFS):
        project.memory.remember(f"Mind point {number}.", anchors=[ref])
    repo.commit()
    return project


@pytest.fixture
def settled(monkeypatch):
    """Makes file versions final at once, as they are a moment after a write. Each test's edits change sizes."""
    later = time.time_ns() + 3600 * 10**9
    monkeypatch.setattr(time, "time_ns", lambda: later)


@pytest.mark.parametrize("seed", range(4))
def test_it_agrees_with_a_survey_after_any_edits(repo, shop, seed):
    chance, outcomes = random.Random(seed), set()
    for step in range(40):
        path = chance.choice(list(STATES))
        put(repo, path, chance.choice([STATES[path][0], *STATES[path]]))
        if step % 10 == 9:
            shop.memory.remember(f"Mind step {step}.", anchors=["shop/pay.py::pay"])
        surveyed = [each for each in shop.memory.raw.survey().doubtful if each.verdict.needs_verifying]
        assert shop.memory.raw.in_doubt() == surveyed
        outcomes.add(len(surveyed))
    assert len(outcomes) > 1


@pytest.mark.parametrize("seed", range(3))
def test_checking_ahead_never_changes_the_answer_wherever_it_is_interrupted(repo, shop, seed):
    chance, raw, outcomes = random.Random(seed), shop.memory.raw, set()
    for _ in range(30):
        for _ in range(2):
            raw.check_ahead(lambda: chance.random() < 0.3)
            path = chance.choice(list(STATES))
            put(repo, path, chance.choice([STATES[path][0], *STATES[path]]))
        found = raw.in_doubt()
        assert found == [each for each in raw.survey().doubtful if each.verdict.needs_verifying]
        outcomes.add(len(found))
    assert len(outcomes) > 1


def test_files_that_were_checked_ahead_are_not_read_again(repo, shop, settled, monkeypatch):
    read, original = [], WorkingTree.read
    monkeypatch.setattr(WorkingTree, "read", lambda tree, path: read.append(path) or original(tree, path))
    shop.memory.raw.check_ahead(lambda: True)
    assert read == []
    shop.memory.raw.check_ahead(lambda: False)
    read.clear()
    assert in_doubt(repo.open()) == [] and read == []


def test_scanning_ahead_does_not_put_off_the_next_scan(repo, shop):
    saved = shop.memory.remember("Be brief.")
    raw = repo.open().memory.raw
    raw.scan_ahead()
    file = raw.path("project", saved.id)
    file.write_text(file.read_text().replace("Be brief.", "Mind the zebra."))
    raw.scan()
    assert [memory.id for memory in raw.with_words("zebra", 5)] == [saved.id]


@pytest.mark.parametrize("seed", range(2))
def test_an_overview_agrees_with_a_full_survey_after_any_edits(repo, shop, monkeypatch, seed):
    monkeypatch.setattr("moorline.memory.raw._FEW_MEMORIES", 0)
    shop.memory.remember("Be brief.")
    chance, raw, outcomes = random.Random(seed), shop.memory.raw, set()
    for step in range(30):
        path = chance.choice(list(STATES))
        put(repo, path, chance.choice([STATES[path][0], *STATES[path]]))
        if step % 10 == 9:
            shop.memory.remember(f"Mind step {step}.", anchors=["shop/pay.py::pay"])
        verdicts = raw.survey(overview=True).verdicts
        assert verdicts == raw.survey().verdicts
        outcomes.update(verdicts.values())
    assert outcomes >= {"unanchored", "fresh", "suspect", "stale"}


def test_a_repeated_overview_reads_no_code(shop, settled, monkeypatch):
    monkeypatch.setattr("moorline.memory.raw._FEW_MEMORIES", 0)
    for _ in range(2):
        first = shop.memory.raw.survey(overview=True).verdicts
    monkeypatch.setattr(WorkingTree, "read", None)
    assert shop.memory.raw.survey(overview=True).verdicts == first


def test_a_listed_memory_is_compared_by_content_whatever_the_overview_says(repo, shop, monkeypatch):
    monkeypatch.setattr("moorline.memory.raw._FEW_MEMORIES", 0)
    monkeypatch.setattr("moorline.memory._fresh_files.file_version", lambda path: "never changes")
    for _ in range(2):
        shop.memory.list(verdict="fresh", limit=10)
    repo.write({"notes.txt": "two\n"})
    verdicts = [listed.verdict for listed in shop.memory.list(verdict="fresh", limit=10).memories]
    assert sorted(verdicts) == ["fresh", "fresh", "stale"]


def test_only_files_that_an_edit_can_reach_are_read(repo, shop, settled, monkeypatch):
    assert in_doubt(shop) == []
    read, original = [], WorkingTree.read
    monkeypatch.setattr(WorkingTree, "read", lambda tree, path: read.append(path) or original(tree, path))
    assert in_doubt(repo.open()) == [] and read == []
    repo.write({"shop/limits.py": "BASE = 40\nTRIES = BASE * 2\n"})
    assert in_doubt(repo.open()) == ["shop/pay.py::retry"] and "notes.txt" not in read


def test_an_edit_is_followed_through_code_that_moved_since_the_last_call(repo, shop, settled):
    assert in_doubt(shop) == []
    repo.write({"shop/money.py": STATES["shop/money.py"][2], "shop/maths.py": STATES["shop/maths.py"][1]})
    assert in_doubt(shop) == []
    repo.write({"shop/maths.py": STATES["shop/maths.py"][2]})
    assert in_doubt(shop) == ["shop/pay.py::pay"]


def test_a_stale_memory_that_arrives_for_a_fresh_file_is_found(repo, shop, settled):
    repo.write({"notes.txt": "an older text\n"})
    saved = shop.memory.remember("Mind the older text.", anchors=["notes.txt"])
    file = shop.memory.raw.path("project", saved.id)
    document = file.read_bytes()
    shop.memory.forget(saved.id)
    repo.write({"notes.txt": "one\n"})
    assert in_doubt(shop) == []
    file.write_bytes(document)
    shop.memory.raw.scan()
    assert in_doubt(shop) == ["notes.txt"]


def test_an_edit_during_a_call_is_found_by_the_next(repo, shop, settled, monkeypatch):
    original = Verifier.possibly_changed_in_file

    def edit_afterwards(verifier, anchors):
        rows = original(verifier, anchors)
        repo.write({"notes.txt": "edited meanwhile\n"})
        return rows

    with monkeypatch.context() as patch:
        patch.setattr(Verifier, "possibly_changed_in_file", edit_afterwards)
        assert in_doubt(shop) == []
    assert in_doubt(shop) == ["notes.txt"]
