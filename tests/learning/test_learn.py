"""`learn` without an agent: what it proposes, what it leaves out, and that nothing comes twice."""

import json
import os
import re
import shlex
import subprocess

import pytest

from moorline.base.errors import NotAllowed, Refused
from tests.exchange.files import SECRET_URL, written

WHY = "Plain http was accepted too, so that a proxy saw what `sign` and Money.add made. That leaked data."
ADR = "# {number}. {title}\n\n## Status\n\n{status}\n\n## Context\n\nLong.\n\n## Decision\n\n{decision}\n"


def fix_post(repo, message=f"fix: refuse unencrypted webhooks (#12)\n\n{WHY}\n\nSigned-off-by: tester"):
    repo.replace("shop/webhooks.py", 'startswith("https")', 'lower().startswith("https://")')
    return repo.commit(message)


def adr(number, title, status="Accepted", decision="Jobs are rows."):
    text = ADR.format(number=number, title=title, status=status, decision=decision)
    return {f"docs/adr/{number:04}-record.md": text}


def claude_folder(repo, home):
    return home / ".claude/projects" / re.sub(r"[^A-Za-z0-9]", "-", str(repo.root)) / "memory"


def test_an_explained_fix_is_quoted_anchored_and_served_only_once_approved(repo, project):
    commit = fix_post(repo)
    [item] = project.learning.learn().items
    assert (item.kind, item.source) == ("fix", f"commit {commit[:10]}")
    assert item.title == "Past fix: refuse unencrypted webhooks" and item.text.endswith(f"{WHY}\n```")
    assert item.anchors == ["shop/webhooks.py::post"]
    assert project.review.inbox().items[0].reason == f"Learned from commit {commit[:10]}"
    assert not project.memory.recall("webhooks").results
    project.review.approve(item.id)
    assert [found.verdict for found in project.memory.recall("unencrypted").results] == ["fresh"]


@pytest.mark.parametrize(
    "message",
    ["Fix post", "fix: post\n\nCloses #12", f"docs: fix a typo\n\n{WHY}", f"Add secure posting\n\n{WHY}"],
)
def test_a_commit_that_explains_no_fix_teaches_nothing(repo, project, message):
    fix_post(repo, message)
    assert project.learning.learn().items == []


@pytest.mark.parametrize("later", ["rewritten", "deleted", "reverted"])
def test_a_fix_whose_code_is_gone_is_not_proposed(repo, project, later):
    commit = fix_post(repo)
    if later == "reverted":
        repo.git("revert", "--no-edit", commit)
    elif later == "deleted":
        repo.git("rm", "shop/webhooks.py")
    else:
        repo.replace("shop/webhooks.py", 'lower().startswith("https://")', "is_secure")
    repo.commit()
    assert "fix" not in [item.kind for item in project.learning.learn().items]


def test_a_fix_is_followed_through_a_move_and_a_reformatting(repo, project):
    fix_post(repo)
    repo.replace("shop/webhooks.py", '("https://")', "( 'https://' )")
    repo.git("mv", "shop", "store")
    repo.commit()
    assert [item.anchors for item in project.learning.learn().items] == [["store/webhooks.py::post"]]


def test_a_revert_is_proposed_until_it_is_undone(repo, project):
    repo.replace(
        "shop/webhooks.py", "        if post(event):", "        sleep(2**attempt)\n        if post(event):"
    )
    tried = repo.commit("Back off between tries")
    repo.git("revert", "--no-commit", tried)
    why = "Sleeping blocked the only worker, because deliveries run inline."
    revert = repo.commit(f'Revert "Back off between tries"\n\nThis reverts commit {tried}.\n\n{why}')
    [item] = project.learning.learn(dry_run=True).items
    assert item.title == "Tried and reverted: Back off between tries" and why in item.text
    assert item.anchors == ["shop/webhooks.py::deliver"] and project.review.inbox().total == 0
    repo.git("revert", "--no-edit", revert)
    assert project.learning.learn().items == []


@pytest.mark.parametrize("decision", ["waits", "rejected", "reworded", "forgotten", "in another clone"])
def test_nothing_comes_twice(repo, project, tmp_path, decision):
    fix_post(repo)
    [item] = project.learning.learn().items
    if decision == "rejected":
        project.review.reject(item.id)
    elif decision != "waits":
        project.review.approve(item.id, "`post` takes only https.")
    if decision == "forgotten":
        project.memory.forget(item.id)
    if decision == "in another clone":
        repo.commit()
        repo.git("clone", "-q", ".", tmp_path / "clone")
        repo = type(repo)(tmp_path / "clone")
    again = repo.cli("learn", "--json").json
    assert (again["items"], again["known"]) == ([], 1)


def test_the_best_come_first_and_the_limit_counts_what_waits(repo, project):
    fix_post(repo)
    repo.write(adr(1, "Queue jobs in Postgres") | {"Makefile": "test:\n\tpytest -q\n"})
    assert [item.kind for item in project.learning.learn(limit=2).items] == ["command", "decision"]
    assert project.learning.learn(limit=2).items == []
    assert [item.kind for item in project.learning.learn().items] == ["fix"]
    with pytest.raises(Refused, match="1 or more"):
        project.learning.learn(limit=0)


def test_many_records_leave_room_for_other_sources(repo, project):
    fix_post(repo)
    for number in range(30):
        repo.write(adr(number, f"Choice {number}", decision=f"We take option {number}."))
    kinds = [item.kind for item in project.learning.learn(dry_run=True).items]
    assert len(kinds) == 25 and "fix" in kinds


CI = "jobs:\n  ci:\n    steps:\n      - run: {}\n"


@pytest.mark.parametrize(
    ("files", "commands", "checks"),
    [
        (
            {"Makefile": ".PHONY: test\r\ntest: deps\r\n\t@pytest -q\r\nclean:\r\n\trm x\r\n"},
            ["make test"],
            None,
        ),
        ({"justfile": "lint:\n    ruff check\n"}, ["just lint"], None),
        (
            {
                "package.json": '\ufeff{"scripts": {"test": "vitest run", "build": "tsc"}}',
                "pnpm-lock.yaml": "",
            },
            ["pnpm run test", "pnpm run build"],
            ["pnpm run test"],
        ),
        ({"package.json": '{"scripts": {"lint": "eslint --fix ."}}'}, ["npm run lint"], []),
        ({"package.json": '{"scripts": {"test": "echo \\"Error: no test specified\\""}}'}, [], []),
        ({"package.json": "{broken", "pyproject.toml": "[broken", ".gitlab-ci.yml": "a: ["}, [], []),
        ({"pyproject.toml": "[tool.pytest.ini_options]\nx = 1\n", "uv.lock": ""}, ["uv run pytest"], None),
        ({"go.mod": "module shop\n"}, [], ["go test ./..."]),
        (
            {"go.mod": "module shop\n", ".github/workflows/ci.yml": CI.format("go test -race ./store/...")},
            [],
            ["go test ./..."],
        ),
        (
            {".github/workflows/ci.yml": CI.format("cargo test -p a\n      - run: cargo test --workspace")},
            ["cargo test --workspace"],
            None,
        ),
        ({"Taskfile.yml": "tasks:\n  test:\n    cmds:\n      - go test ./...\n"}, ["task test"], None),
        ({"bin/rails": "#!/usr/bin/env ruby\n"}, [], ["bin/rails test"]),
        (
            {".github/workflows/ci.yml": CI.format("cargo test --all-features")},
            ["cargo test --all-features"],
            None,
        ),
        ({".gitlab-ci.yml": "test:\n  script:\n    - go test -race ./...\n"}, ["go test -race ./..."], None),
        ({".github/workflows/ci.yml": CI.format("pytest ${{ matrix.args }}")}, [], []),
        ({".github/workflows/ci.yml": CI.format("pytest\n        working-directory: api")}, [], []),
        ({"Makefile": "test:\n\tpytest\n", "AGENTS.md": "Run `make test`.\n"}, [], ["make test"]),
    ],
)
def test_commands_come_from_manifests_makefiles_and_ci(repo, project, files, commands, checks):
    repo.write(files)
    learned = project.learning.learn()
    assert [re.search("`(.*)`", item.title)[1] for item in learned.items] == commands
    assert learned.checks == (commands if checks is None else checks)
    assert all(item.verdict == "fresh" for item in project.review.inbox().items)


@pytest.mark.parametrize(
    "command",
    ["go test ./... -race -covermode=atomic", "pytest", "python -m pytest -q", "./gradlew check", "npx jest"],
)
def test_a_command_from_ci_outlasts_the_other_steps_but_not_its_own(repo, project, command):
    path = ".github/workflows/ci.yml"
    repo.write({path: CI.format(command) + "      - uses: actions/cache@v2\n"})
    [item] = project.learning.learn().items
    project.review.approve(item.id)
    repo.replace(path, "cache@v2", "cache@v4")
    assert project.memory.get(item.id).verdict == "fresh"
    repo.replace(path, command, "true")
    assert project.memory.get(item.id).verdict == "stale"


def test_a_tox_command_follows_its_environment(repo, project):
    repo.write({"tox.ini": "[testenv:style]\ncommands = flake8\n"})
    [item] = project.learning.learn().items
    project.review.approve(item.id)
    repo.replace("tox.ini", "[testenv:style]", "[tox]\n\n[testenv:style]")
    assert project.memory.get(item.id).verdict == "fresh"
    (repo.root / "tox.ini").unlink()
    assert project.memory.get(item.id).verdict == "stale"
    repo.write({"pyproject.toml": '[tool.tox.env.style]\ncommands = [["flake8"]]\n'})
    assert project.memory.get(item.id).verdict == "fresh"


@pytest.mark.parametrize("table", ["tool.ruff.lint", "tool.pytest.ini_options", "tool.tox.env.lint"])
def test_a_tools_command_outlasts_its_options_but_not_the_tool(repo, project, table):
    repo.write({"pyproject.toml": f'[{table}]\nignore = ["E203"]\n'})
    [item] = project.learning.learn().items
    project.review.approve(item.id)
    repo.replace("pyproject.toml", "E203", "E501")
    assert project.memory.get(item.id).verdict == "fresh"
    repo.replace("pyproject.toml", table, "tool.other")
    assert project.memory.get(item.id).verdict == "stale"


def test_the_suggested_checks_are_set_by_the_printed_command(repo, project):
    repo.write({"Makefile": "test:\n\tpytest -q\n"})
    printed = re.search("moorline (config set .*)", repo.cli("learn").out)[1]
    assert project.settings.get("run.checks") == []
    assert repo.cli(*shlex.split(printed)).code == 0
    assert project.settings.get("run.checks") == ["make test"] and project.learning.learn().checks == []


@pytest.mark.skipif(os.name == "nt", reason="It needs a pseudo-terminal")
@pytest.mark.parametrize(("typed", "checks"), [(b"y\n", ["make test"]), (b"\n", [])])
def test_at_a_terminal_the_person_is_offered_the_checks(repo, project, typed, checks):
    repo.write({"Makefile": "test:\n\tpytest -q\n"})
    keyboard, terminal = os.openpty()
    os.write(keyboard, typed)
    subprocess.run(["moorline", "learn"], cwd=repo.root, stdin=terminal, stdout=terminal, check=True)
    os.close(terminal)
    os.close(keyboard)
    assert project.settings.get("run.checks") == checks


@pytest.mark.parametrize(
    ("status", "is_proposed"),
    [
        ("Accepted", True),
        ("**Accepted** (2024-01-02)\n\nSupersedes [1. The deprecated queue](0001-a.md)", True),
        ("Accepted\n\nAmended by [3](0003-c.md)", True),
        ("Accepted\n\nSuperseded by [3](0003-c.md)", False),
        *((status, False) for status in ("Superceded by 3", "Proposed", "REJECTED", "Deprecated", "Draft")),
    ],
)
def test_a_decision_record_counts_only_while_it_is_in_force(repo, project, status, is_proposed):
    repo.write(adr(2, "Queue jobs in Postgres", status) | adr(1, "Record architecture decisions"))
    learned = project.learning.learn()
    assert [item.title for item in learned.items] == ["Queue jobs in Postgres"] * is_proposed
    assert len(learned.left_out) == (not is_proposed)


def test_superseding_a_learned_decision_withholds_it(repo, project):
    repo.write(adr(2, "Queue jobs in Postgres"))
    [item] = project.learning.learn().items
    assert item.text.startswith("Jobs are rows.") and "Long" not in item.text
    project.review.approve(item.id)
    repo.write(adr(2, "Queue jobs in Postgres", "Superseded by 3"))
    assert project.memory.get(item.id).verdict == "stale"


def test_the_clients_own_notes_are_private_and_only_for_this_repository(repo, project, home):
    note = "---\nname: tries\ndescription: Three tries\nmetadata:\n  type: feedback\n---\n`deliver` stops at three.\n"
    written(
        claude_folder(repo, home), {"tries.md": note, "MEMORY.md": "# Index\n- [Tries](tries.md) — three\n"}
    )
    written(home / ".claude/projects/-elsewhere/memory", {"other.md": "Another project's note."})
    gemini = {"a/.project_root": str(repo.root), "a/memory/MEMORY.md": f"Staging is {SECRET_URL}\n"}
    written(home / ".gemini/tmp", gemini | {"b/.project_root": "/elsewhere", "b/memory/MEMORY.md": "Other."})
    assert repo.open("helper", trust="propose-only").learning.learn().items == []

    first, second = project.learning.learn().items
    assert (first.title, first.type, first.anchors) == (
        "Three tries",
        "convention",
        ["shop/webhooks.py::deliver"],
    )
    assert second.text.startswith("Staging is") and "fakepass" not in repr(second).lower()
    assert {item.tier for item in project.review.inbox().items} == {"private"}
    assert str(home) not in repr(project.review.show(first.id))


def test_a_repository_cannot_name_the_folder_that_notes_are_read_from(repo, project, home):
    settings = json.dumps({"autoMemoryDirectory": str(written(home / "diary", {"a.md": "Always mine."}))})
    repo.write({".claude/settings.local.json": settings})
    assert len(project.learning.learn(dry_run=True).items) == 1
    repo.write({".claude/settings.json": settings, ".serena/memories/keep": ""})
    os.symlink(home / "diary/a.md", repo.root / ".serena/memories/link.md")
    repo.commit()
    assert project.learning.learn().items == []


def test_serena_and_cline_notes_come_without_overviews_or_outdated_claims(repo, project):
    repo.write(
        {
            ".serena/memories/project_overview.md": "The shop has `Money` and `deliver`.",
            ".serena/memories/money.md": "# Money\n\n`Money.add` never converts currencies.",
            ".serena/memories/signing.md": "`sign` uses the built-in hash.",
            "memory-bank/activeContext.md": "We must finish `deliver` today.",
            "memory-bank/systemPatterns.md": "Always go through `deliver`, because it retries.",
            "memory-bank/techContext.md": "We use Python.",
        }
    )
    repo.commit()
    repo.replace("shop/webhooks.py", "hash(payload)", "hmac(payload)")
    repo.commit()
    learned = project.learning.learn()
    assert [item.source for item in learned.items] == [
        ".serena/memories/money.md",
        "memory-bank/systemPatterns.md",
    ]
    assert [each.name for each in learned.left_out] == [".serena/memories/signing.md"]


def test_it_needs_permission_but_no_commit(empty_repo):
    with pytest.raises(NotAllowed):
        empty_repo.open("stranger").learning.learn()
    assert "Found nothing" in empty_repo.cli("learn").out
    assert "moorline learn" in empty_repo.cli("init", "--agents", "none").out
