"""The guards at `check`."""

import pytest

from moorline.code.sources import Staged, WorkingTree
from moorline.core.changes import Change

TOKEN = "ghp_" + "a1B2" * 9


def findings(project, base=None, staged=False, **options):
    workspace = project.workspace
    source = Staged(workspace) if staged else WorkingTree(workspace)
    return project.guards.findings(Change(workspace, base, staged=staged), source, **options)


def places(*arguments, **options):
    return [(finding.path, finding.line) for finding in findings(*arguments, **options)]


@pytest.fixture
def agent(repo):
    opened = repo.open("claude", "trusted-local")
    repo.commit()
    return opened


def test_only_added_content_counts(repo, project):
    repo.write({"shop/old.py": "a = 1\nprint(a)\n" + "b = 2\n" * 20})
    repo.commit()
    project.rules.add("Log, never print(...).", paths=["shop/", "*.md"], forbid_content=["print("])
    repo.git("mv", "shop/old.py", "shop/moved.py")
    repo.replace("shop/moved.py", "a = 1\nprint(a)\n", "print(a)\r\na = 1\nprint(2)\nBlueprint()\n")
    repo.write(
        {"tool.py": "print(1)\n", "AGENTS.md": "- Log, never print(...).\n", "shop/a.bin": b"\0print("}
    )
    [found] = findings(project)
    assert (found.path, found.line) == ("shop/moved.py", 3) and "Log, never" in found.message


def test_staged_files_are_judged_as_staged(repo, project):
    project.rules.add("Use httpx.", forbid_dependencies=["requests", "urllib3"])
    repo.replace("pyproject.toml", '"requests"', '"requests>=2",\n"urllib3"')
    assert places(project, staged=True) == []
    repo.git("add", "-A")
    repo.replace("pyproject.toml", "urllib3", "httpx")
    assert places(project, staged=True) == [("pyproject.toml", 4)]
    assert places(project) == []


def test_protected_paths_bind_everyone_and_the_others_only_agents(repo, project, agent):
    project.rules.add("Hands off.", protect=["shop/money.py"], needs_person=["shop/limits.py"])
    repo.commit()
    repo.git("mv", "shop/money.py", "shop/cash.py")
    repo.replace("shop/limits.py", "3", "4")
    assert places(project) == [("shop/money.py", 1)]
    assert places(agent) == places(project, by_agent=True) == [("shop/limits.py", 1), ("shop/money.py", 1)]


def test_a_change_cannot_drop_its_own_guard(repo, project):
    saved = project.rules.add("Hands off.", protect=["shop/money.py"])
    base = repo.commit()
    project.memory.forget(saved.id)
    project.settings.write({"guards.off": ["secrets"]})
    repo.write({"shop/money.py": f"\nkey = '{TOKEN}'\n"})
    assert places(project) == []
    repo.commit()
    assert [finding.rule for finding in findings(project, base)] == [saved.id, "secrets"]


def test_what_a_merge_brings_is_not_the_mergers_doing(repo, project, agent):
    project.rules.add("Hands off.", needs_person=["shop/*.py"])
    repo.commit()
    repo.git("checkout", "-qb", "topic")
    repo.replace("shop/limits.py", "3", "4")
    repo.commit()
    repo.git("checkout", "-q", "main")
    repo.git("merge", "--no-ff", "--no-commit", "topic")
    repo.replace("shop/money.py", "EUR", "USD")
    repo.git("add", "-A")
    assert places(agent, staged=True) == [("shop/money.py", 1)]


def test_secrets(repo, project):
    repo.write({"old.py": f"a = '{TOKEN}'\n"})
    repo.commit()
    repo.write(
        {
            "old.py": f"renamed = '{TOKEN}'\n",
            "new.py": f"password = 'only a guess'\ncommit = '{'ab12' * 10}'\nkey = '{TOKEN}'\n",
            "marked.py": f"a = '{TOKEN}'  # moorline: allow-secret\n",
            "above.py": f"# moorline: allow-secret\na = '{TOKEN}'\n",
            "fixture.json": f'{{"note": "moorline: allow-secrets-in-file",\n\n\n"a": "{TOKEN}"}}',
        }
    )
    [found] = findings(project)
    assert found[:3] == ("secrets", "new.py", 3) and TOKEN not in repr(found)


def test_a_first_commit_is_judged(empty_repo):
    empty_repo.write({".env": "A=1\n", ".env.example": "A=\n", "a.py": TOKEN})
    empty_repo.git("add", "-A")
    assert places(empty_repo.open(), staged=True) == [(".env", 1), ("a.py", 1)]


def test_an_agent_may_commit_drafts_approved_rules_and_what_init_wrote(repo, project):
    agent = repo.open("claude")
    agent.wiring.init(["claude"])
    assert agent.memory.remember("Money is cents.").status == "draft"
    saved = project.rules.add("No make.", deny_commands=["make"])
    repo.git("add", "-A")
    assert places(agent, staged=True) == []
    assert places(project, by_agent=True) == [(f".moorline/memory/{saved.id}.md", 1)]


def test_only_a_person_commits_a_change_of_policy(repo, project, agent):
    file = f".moorline/memory/{project.rules.add('No make.', deny_commands=['make']).id}.md"
    repo.commit()
    repo.replace(file, "[make]", "[other]")
    project.settings.write({"guards.off": ["policy"]})
    repo.write({".moorline/architecture.toml": ""})
    repo.git("add", "-A")
    assert places(project, staged=True) == []
    assert places(agent, staged=True) == [
        (".moorline/architecture.toml", 1),
        (".moorline/config.toml", 1),
        (file, 1),
    ]
    # These may be the user's own edits, which an agent must not be told to throw away.
    assert all("leave it as it is" in finding.cure for finding in findings(agent))


def test_only_a_person_takes_hooks_out(repo, project, agent):
    project.wiring.init(["claude"])
    repo.git("add", "-A")
    repo.git("commit", "-qnm", "Wire")
    repo.write({".claude/settings.json": "{}"})
    assert [finding.rule for finding in findings(agent)] == ["hooks"] and not findings(project)


def test_a_person_can_share_an_env_file(repo, project, agent):
    repo.write({".env.test": "# moorline: allow-secrets-in-file\nPORT=1\n"})
    assert [finding.rule for finding in findings(agent)] == ["env-file"] and not findings(project)


@pytest.mark.parametrize("hidden", [None, "--assume-unchanged", "--skip-worktree"])
def test_a_rule_that_was_dropped_only_on_disk_still_judges(repo, project, hidden):
    saved = project.rules.add("Leave the limits alone.", protect=["shop/limits.py"])
    base, file = repo.commit(), f".moorline/memory/{saved.id}.md"
    repo.replace("shop/limits.py", "3", "4")
    repo.git("add", "-A")
    if hidden:
        repo.git("update-index", hidden, file)
    repo.write({file: "A note.\n"})
    for options in (["--staged"], ["--base", base]):
        assert saved.id in [
            finding["rule"] for finding in repo.cli("check", "--json", *options).json["findings"]
        ]
