"""`v1/` is a project as the first release stored it. Every later version must open it whole.

Never edit it to make these pass: add a migration, and store a new format in a folder beside it.
"""

import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from moorline.storage.tables import SCHEMAS, STATE_DB

STORED = Path(__file__).with_name("v1")
DUMP = (STORED / "state.sql").read_text(encoding="utf-8")


@pytest.fixture
def stored(empty_repo, home):
    shutil.copytree(STORED / "project", empty_repo.root, dirs_exist_ok=True)
    empty_repo.commit()
    shutil.copytree(STORED / "private", empty_repo.root / ".git/moorline/private")
    shutil.copytree(STORED / "knowledge", home / "moorline/knowledge")
    with closing(sqlite3.connect(empty_repo.root / ".git/moorline/state.db")) as state:
        state.executescript(DUMP)
    return empty_repo


def test_memories_keep_their_verdicts_and_reading_changes_no_file(stored):
    memory = stored.open().memory
    lasting = memory.list(type=["fact", "gotcha", "convention", "procedure", "rule", "failure"]).memories
    assert {row.title: (row.tier, row.status, row.verdict) for row in lasting} == {
        "`deliver` drops the event after three tries": ("project", "stable", "fresh"),
        "Money is integer cents": ("project", "stable", "fresh"),
        "Carts, queues and workers are sized together": ("project", "stable", "fresh"),
        "Publishing needs a tag": ("project", "stable", "fresh"),
        "`post` refuses plain addresses": ("project", "draft", "fresh"),
        "Orders ship on Mondays": ("project", "stable", "unanchored"),
        "Deploy from CI": ("project", "stable", "unanchored"),
        "ImportError: no module named tax": ("project", "stable", "unanchored"),
        "`sign` is not cryptographic": ("private", "stable", "fresh"),
        "Small commits are easier to review": ("knowledge", "stable", "unanchored"),
    }
    assert [row.title for row in memory.list(status="deprecated").memories] == ["Events are retried forever"]
    assert memory.get("2e187f49cf").text == "Split the refund job."
    assert memory.remember("Money is integer cents.", type="convention").existed
    assert stored.cli("check", "--strict").code == 0
    assert stored.git("status", "--short") == ""


@pytest.mark.parametrize(
    ("path", "old", "new", "ending", "verdict"),
    [
        ("shop/limits.py", "3", "4", "1405c45dfc", "stale"),
        ("shop/webhooks.py", "https", "http", "1405c45dfc", "suspect"),
        ("shop/money.py", "+ other", "- other", "d838a742a7", "suspect"),
        ("web/cart.ts", "50", "60", "10142582d6", "stale"),
        ("queue/queue.go", "1 <<", "2 <<", "10142582d6", "stale"),
        ("deploy.yaml", "4", "5", "10142582d6", "stale"),
        ("NOTES.txt", "Release", "Read this\nRelease", "ea683e088b", "moved"),
    ],
)
def test_stamps_still_see_changes(stored, path, old, new, ending, verdict):
    stored.replace(path, old, new)
    assert stored.open().memory.get(ending).verdict == verdict


def test_settings_policy_and_trust(stored):
    project = stored.open()
    assert (project.settings.get("run.checks"), stored.open("claude").actor.level) == (
        ["pytest -q"],
        "trusted-local",
    )
    assert "Deploy from CI" in project.actions.command("make deploy").reason
    stored.replace("shop/money.py", "class Money", "import shop.webhooks\nclass Money")
    assert not project.architecture.check(strict=True).ok


def test_every_part_of_the_state_opens(stored):
    project = stored.open()
    assert [item.note for item in project.review.history().items] == ["Spaces."]
    assert [item.title for item in project.review.inbox().items] == ["Never round money with floats"]
    assert project.review.approve("767a72ff1b").status == "stable"
    assert project.sessions.show("session-1").read == ["shop/webhooks.py"]
    assert [episode.reply for episode in project.episodes.search("refunds")] == ["The ledger rounds twice."]
    assert [
        lesson.count for lesson in project.failures.search("ImportError: no module named tax").lessons
    ] == [1]
    assert project.memory.usage.of("d838a742a7").served == 1
    assert project.briefing.status().injections == 3
    assert project.runs.get("rce71008").intent == "Add a sales tax"
    assert [task.id for task in project.goals.get("g10771f2").tasks] == ["tax"]
    assert project.audit.entries(action="reject")[0].detail == "Spaces."
    assert [lock.reason for lock in project.locks.status()] == ["Rounding"]
    assert project.doctor.examine().ok


def test_the_stored_state_has_rows_in_every_table_and_names_every_part():
    assert set(re.findall(r"CREATE TABLE (\w+)", DUMP)) <= set(re.findall(r'INSERT INTO "(\w+)"', DUMP))
    dumps = "".join(path.read_text(encoding="utf-8") for path in STORED.parent.glob("*/state.sql"))
    assert {schema.part for schema in SCHEMAS if schema.database == STATE_DB} == set(
        re.findall(r"schema_versions\" VALUES\('(\w+)'", dumps)
    )


@pytest.mark.parametrize(
    ("ref", "text", "fingerprint"),
    [
        ("a.sh::retry", ': "${TRIES:=3}"\nretry() { seq "$TRIES"; }\n', "1:54f685ee0c220e80"),
        ("a.c::sum", "int sum(va_list ap) {\n  return f(va_arg(ap, char *), 3);\n}\n", "1:e0cd199312bcf8f6"),
        ("a.cs::A.F", "class A {\n  int F() { var a = 1 $ 2; return 3; }\n}\n", "1:3ed891701c27eddc"),
        (
            "a.rs::go",
            'const CAP: usize = 7;\nfn go(x: u8) -> u8 { println!("{x:CAP$}"); return x; }\n',
            "1:654fafb75dbb7ffb",
        ),
        ("a.swift::go", "let cap = 7\nfunc go(x: Int) -> Int { return x*cap }\n", "1:53090b68d08ac4ab"),
    ],
)
def test_a_stamp_of_the_first_scheme_is_judged_by_its_rules_with_no_commit(repo, ref, text, fingerprint):
    path, anchor = ref.partition("::")[0], f"{{ref: '{ref}', fingerprint: '{fingerprint}'}}"
    repo.write({path: text, ".moorline/memory/old.md": f"---\nx-moorline-anchors: [{anchor}]\n---\nOld.\n"})
    memory = repo.open().memory
    new = memory.remember("New.", anchors=[ref]).id
    assert memory.raw.find(new).anchors[0].fingerprint[2:] != fingerprint[2:]
    assert memory.get("old").verdict == "fresh" and repo.cli("check").code == 0
    repo.commit()
    repo.write({path: text.replace("return", "return 1 +").replace("seq", "seq 2")})
    assert [row["verdict"] for row in repo.cli("check", "--json").json["memories"]] == ["stale", "stale"]
    assert re.search(r"(?m)^-.*(return|seq)", repo.cli("get", "old").out)
    assert memory.verify("old").verdict == "fresh"
    assert memory.raw.find("old").anchors[0].fingerprint.startswith("2:")
