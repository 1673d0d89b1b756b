"""`v2/` is a project as version 0.2.0 stored it. Every later version must open it whole.

`memories.json` holds what 0.2.0 answered to `get`, and the verdicts below are those that it gave. `wiring.json` holds
the files that its `init` wrote, which would take effect in this repository if they were stored as files.
Never edit the folder to make these pass: add a migration.
"""

import json
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from moorline.runs.plans import parse_plan

STORED = Path(__file__).with_name("v2")
MEMORIES = json.loads((STORED / "memories.json").read_text(encoding="utf-8"))
WIRING = json.loads((STORED / "wiring.json").read_text(encoding="utf-8"))


@pytest.fixture
def stored(empty_repo, home):
    shutil.copytree(STORED / "project", empty_repo.root, dirs_exist_ok=True)
    empty_repo.write(WIRING)
    empty_repo.git("add", "-A")
    empty_repo.git("commit", "-q", "--no-verify", "-m", "Open the shop")
    (empty_repo.root / ".git/hooks/pre-commit").chmod(0o755)
    shutil.copytree(STORED / "clone", empty_repo.root / ".git/moorline")
    shutil.copytree(STORED / "home", home / "moorline")
    # The contract names the commit that it started from, which has another id in this repository.
    contract = ".git/moorline/contract.toml"
    base = re.search(r"[0-9a-f]{40}", empty_repo.read(contract))[0]
    empty_repo.replace(contract, base, empty_repo.git("rev-parse", "HEAD"))
    with closing(sqlite3.connect(empty_repo.root / ".git/moorline/state.db")) as state:
        state.executescript((STORED / "state.sql").read_text(encoding="utf-8"))
    return empty_repo


def assert_memories_are_whole(repo):
    for id, expected in MEMORIES.items():
        shown = repo.cli("get", id, "--json").json
        assert {key: shown[key] for key in expected} == expected


def doubted(project):
    """Return the verdicts that a change to the code has brought about, by title."""
    return {
        row.title: row.verdict
        for row in project.memory.list().memories
        if row.verdict not in ("fresh", "unanchored") and row.id != "expired"
    }


def test_memories_keep_their_contents_and_verdicts_and_reading_changes_no_file(stored):
    assert_memories_are_whole(stored)
    checked = stored.cli("check", "--json").json
    assert ([row["id"] for row in checked["memories"]], checked["findings"]) == (["expired"], [])
    assert stored.git("status", "--short") == ""


@pytest.mark.parametrize("upgraded", [False, True])
def test_stamps_see_a_change_in_each_file(stored, upgraded):
    if upgraded:
        stored.cli("check", "--fix")
    project = stored.open()
    assert doubted(project) == {}
    native, pages = "Native code works in threes", "The pages show three of each thing"
    schemas, lines = "The schemas agree on three", "These lines are changed together"
    for titles, paths in [
        ([native], "native/sum.c native/cart.cpp native/Tax.cs native/pad.rs native/scale.swift retry.sh"),
        ([pages], "web/Badge.svelte web/Page.astro"),
        ([pages, lines], "web/Cart.vue web/site.css"),
        ([schemas], "data/report.ipynb data/order.proto data/order.graphql data/schema.prisma Dockerfile"),
        ([schemas, lines], "data/main.tf data/schema.sql Makefile"),
        (["`deliver` drops the event after three tries", "Limits live in one module"], "shop/limits.py"),
    ]:
        for path in paths.split():
            before = stored.read(path)
            stored.replace(path, "3", "55")
            assert doubted(project) == dict.fromkeys(titles, "stale"), path
            stored.write({path: before})


def test_every_guard_holds(stored):
    actions = stored.open("claude").actions
    for denied in (
        actions.command("make deploy"),
        actions.command("pip install leftpad"),
        actions.path("deploy.yaml"),
        actions.path("NOTES.txt"),
        actions.path("shop/new.py", content="breakpoint()\n"),
        actions.path("shop/new.py", content="QUERY = 'DROP TABLE orders'\n"),
    ):
        assert "Deploy from CI" in denied.reason
    assert "scratch database" in actions.command("dropdb shop").reason
    assert actions.path("shop/new.py", content="RATE = 20\n") is None


def test_settings_and_trust(stored):
    settings = stored.open().settings
    assert [settings.get(name) for name in ("run.checks", "context.file_budget", "run.attempts")] == [
        ["git diff --check"],
        900,
        1,
    ]
    assert [stored.open(agent).actor.level for agent in ("claude", "codex")] == [
        "trusted-local",
        "propose-only",
    ]


def test_the_policy_baseline_exception_and_contract(stored):
    assert stored.cli("arch", "check").code == 0
    stored.replace("shop/money.py", "class Money", "import shop.webhooks\nclass Money")
    findings = stored.cli("arch", "check", "--json").json["findings"]
    assert {finding["path"] for finding in findings} == {"shop/money.py"}
    assert {finding["rule"] for finding in findings} == {"layers", "forbidden", "contract-scope"}


def test_every_part_of_the_state_opens(stored):
    project = stored.open()
    assert {item.title for item in project.review.inbox().items} == {
        "Orders ship on Mondays",
        "Never round money with floats",
    }
    assert [item.note for item in project.review.history().items] == ["Spaces."]
    project.review.approve("767a72ff1b")
    assert "with floats" in project.actions.path("shop/new.py", content="round(1.5)\n").reason
    assert project.memory.get("2e187f49cf").text == "Split the refund job."
    assert project.sessions.show("session-1").session.goal == "Retry webhooks"
    assert project.sessions.show("session-2").read == ["shop/webhooks.py"]
    assert [episode.reply for episode in project.episodes.search("refunds")] == ["The ledger rounds twice."]
    assert "Install the shop" in stored.cli("failure", "search", "ImportError: no module named tax").out
    assert project.runs.get("r2ff9941").state == "verified"
    assert "starts from" in stored.cli("runs", "log", "r2ff9941").out
    plan = parse_plan(stored.read("plan.toml"))
    assert (
        [task.id for task in project.goals.get("g3f28c2a").tasks]
        == [task.id for task in plan.tasks]
        == ["tax"]
    )


def test_init_replaces_the_wiring_and_leaves_none_of_it_behind(stored):
    assert stored.cli("init").code == 0
    upgraded = {path: stored.read(path) for path in WIRING if (stored.root / path).exists()}
    for path in upgraded:
        (stored.root / path).unlink()
    assert stored.cli("init").code == 0
    for path, text in upgraded.items():
        load = json.loads if path.endswith(".json") else str
        assert load(stored.read(path)) == load(text), path


def test_the_backup_restores(empty_repo):
    shutil.copytree(
        STORED / "project", empty_repo.root, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".moorline")
    )
    empty_repo.commit()
    assert empty_repo.cli("import", STORED / "backup.zip", "--replace").code == 0
    assert_memories_are_whole(empty_repo)
    for path in (STORED / "project/.moorline").glob("*.*"):
        assert empty_repo.read(f".moorline/{path.name}") == path.read_text(encoding="utf-8")
    assert [item.status for item in empty_repo.open().review.inbox().items].count("proposed") == 2


def test_data_that_the_second_release_would_drop_or_fail_on_has_a_higher_version(stored, home):
    project = stored.open()

    def project_list_version():
        return json.loads((home / "moorline/projects.json").read_text(encoding="utf-8"))["version"]

    project.projects.add()
    assert project_list_version() == 1
    project.projects.add(agent="claude")
    assert project_list_version() > 1
    project.runs.list()
    with closing(sqlite3.connect(stored.root / ".git/moorline/state.db")) as state:
        assert dict(state.execute("SELECT part, version FROM schema_versions"))["runs"] > 1
