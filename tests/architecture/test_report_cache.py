"""The stored report is always the one that a new check would give."""

import os
import random

import pytest

from moorline.architecture.checking import PolicyCheck
from moorline.architecture.report_cache import ReportCache
from moorline.base import clock
from moorline.code import read_log
from moorline.code.sources import WorkingTree

POLICY = ".moorline/architecture.toml"
BASELINE = ".moorline/architecture-baseline.json"
EXCEPTIONS = ".moorline/architecture-exceptions.toml"
FORBIDDEN = '[[forbidden]]\nfrom = ["app/**"]\nto = ["web/**"]\n'
EXCEPTION = """\
[[exceptions]]
rule = "forbidden"
paths = ["{}"]
owner = "me"
reason = "Later"
expires = "2999-01-01"
"""
ENTRY = (
    '{"version": 1, "files": {}, "entries": [{"rule": "forbidden", "path": "app/a.py", "to": "web/v.py"}]}'
)
VERSIONS = {
    POLICY: [FORBIDDEN, FORBIDDEN + "indirect = true\n", "[[cycles]]\n", "max_files = 2\n" + FORBIDDEN, "["],
    BASELINE: [None, ENTRY],
    EXCEPTIONS: [None, EXCEPTION.format("app/a.py")],
    ".gitignore": ["", "generated.py\n"],
    "app/a.py": [
        "import web.v\n",
        "import web.v\nX = 1\n",
        "\nimport web.v\n",
        "import app.b\n",
        "import (\n",
    ],
    "app/b.py": ["import app.a\n", "import app.a\nX = 1\n", "import lib\n", "from .generated import x\n"],
    "lib.py": ["import web.v\n", ""],
    "web/v.py": ["", "X = 1\n", None],
    "notes.txt": ["a", "b", None],
}


@pytest.fixture
def new_checks(monkeypatch):
    """A list that grows by one whenever the rules are applied."""
    made, report = [], PolicyCheck.report
    monkeypatch.setattr(PolicyCheck, "report", lambda *arguments: made.append(1) or report(*arguments))
    return made


@pytest.mark.parametrize("staged", [False, True])
def test_any_run_of_edits_gives_the_true_report(empty_repo, monkeypatch, new_checks, staged):
    chance = random.Random(3)
    empty_repo.write({path: versions[0] or "" for path, versions in VERSIONS.items() if path != BASELINE})
    empty_repo.write({f"app/m{number}.py": "" for number in range(20)})
    empty_repo.commit()
    architecture = empty_repo.open().architecture
    reused = 0
    for _ in range(90):
        path = chance.choice([*VERSIONS, "app/a.py", "app/b.py"])
        if (text := chance.choice(VERSIONS[path])) is None:
            (empty_repo.root / path).unlink(missing_ok=True)
        else:
            empty_repo.write({path: text})
        if chance.random() < 0.2:
            empty_repo.git("add", "-A")
            empty_repo.git("commit", "-q", "--allow-empty", "-m", "Next")
        elif staged:
            empty_repo.git("add", "-A")
        options = {"staged": staged, "strict": chance.random() < 0.9}
        new_checks.clear()
        stored = architecture.check(**options)
        reused += not new_checks and stored.files > 0
        with monkeypatch.context() as without_caches:
            without_caches.setattr(ReportCache, "find", lambda *_: None)
            without_caches.setattr(read_log, "_version", lambda *_: "")
            without_caches.setattr("moorline.storage.database.Database.try_write", lambda *_: None)
            assert stored == architecture.check(**options), path
    assert reused > 10


def test_only_an_edit_to_the_imports_has_the_rules_applied_again(store, new_checks):
    store.write({f"shop/domain/m{number}.py": "" for number in range(9)})
    architecture = store.open().architecture
    first = architecture.check()
    store.write({"shop/billing/invoice.py": "from shop.domain.order import total\nRATE = 2\n"})
    assert architecture.check() == first
    assert len(new_checks) == 1
    store.write({"shop/billing/invoice.py": "from shop.web.urls import total\nRATE = 2\n"})
    assert [finding.rule for finding in architecture.check().findings] == ["forbidden"]


def test_an_exception_expires_though_no_file_changed(store, monkeypatch):
    store.write({"shop/billing/pdf.py": "import shop.web.urls\n", EXCEPTIONS: EXCEPTION.format("shop/**")})
    architecture = store.open().architecture
    assert architecture.check(strict=True).ok
    monkeypatch.setattr(clock, "today", lambda: "2999-01-02")
    assert not architecture.check(strict=True).ok


@pytest.mark.parametrize("is_settled", [False, True])
def test_an_edit_that_restores_the_size_and_time_is_seen(store, monkeypatch, is_settled):
    file = store.root / "shop/billing/pdf.py"
    file.write_text("import shop.xyz.urls\n")
    before = file.stat()
    if is_settled:
        monkeypatch.setattr("moorline.storage.file_tracker._is_recent", lambda status: False)
    architecture = store.open().architecture
    assert "forbidden" not in [finding.rule for finding in architecture.check().findings]
    while True:  # A settled file is one whose clock tick is over, so its next edit has a later change time.
        file.write_text("import shop.web.urls\n")
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
        if not is_settled or os.name == "nt" or file.stat().st_ctime_ns != before.st_ctime_ns:
            break
    assert [finding.rule for finding in architecture.check().findings] == ["forbidden"]


def test_a_file_that_is_edited_between_two_reads_counts_as_changed(store):
    tree = WorkingTree(store.open().workspace)
    recorder = read_log.RecordingSource(tree)
    for text in ("a", "b"):
        store.write({"notes.txt": text})
        recorder.read("notes.txt")
    for text in ("a", "b"):
        store.write({"notes.txt": text})
        assert read_log.LogComparison(recorder.log, tree).changed == {"notes.txt"}


@pytest.mark.skipif(os.name == "nt", reason="Windows compares contents.")
def test_files_that_were_only_touched_are_read_once(store, monkeypatch):
    monkeypatch.setattr("moorline.storage.file_tracker._is_recent", lambda status: False)
    sources = {f"shop/domain/m{number}.py": "" for number in range(60)}
    store.write(sources)
    architecture = store.open().architecture
    first = architecture.check()
    for path in sources:
        os.utime(store.root / path, (1, 1))
    assert architecture.check() == first
    read, original = [], WorkingTree.read
    monkeypatch.setattr(WorkingTree, "read", lambda tree, path: read.append(path) or original(tree, path))
    assert architecture.check() == first
    assert not sources.keys() & set(read)
