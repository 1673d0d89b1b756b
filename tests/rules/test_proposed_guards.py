"""A correction becomes a guard: an agent proposes it, and a person previews, changes and approves it."""

import pytest

from moorline import Refused
from moorline.agents.events import Event
from moorline.base.errors import VersionConflict
from moorline.cli.review import _review_one
from moorline.rules.corrections import is_standing_correction
from tests.hooks.agent import Agent
from tests.interfaces import connect


@pytest.fixture
def bot(repo):
    return repo.open("bot", trust="trusted-local")


def is_denied(repo, command):
    return repo.cli("guard", "command", command).code == 1


def test_an_agent_proposes_a_guard_over_mcp_and_it_waits_for_a_person(repo, project, bot):
    with connect("mcp", repo, "bot") as call:
        saved = call("remember", text="Use uv.", guard={"commands": ["pip install"], "paths": ["shop/"]})
        with pytest.raises(Refused, match="commands"):
            call("remember", text="Use uv.", guard={"comands": ["pip"]})
        with pytest.raises(Refused, match="list of texts"):
            bot.rules.add("Use uv.", guard={"commands": 3})
    assert saved["status"] == "proposed" and not is_denied(repo, "pip install x")
    project.review.approve(saved["id"])
    assert is_denied(repo, "pip install x") and project.rules.list()[0].paths == ("shop/",)


@pytest.mark.parametrize(("trust", "is_asked"), [("propose-only", True), ("capture-only", False)])
def test_the_prompt_hook_asks_once_for_a_rule(repo, trust, is_asked):
    agent = Agent(repo, trust=trust)
    assert agent.prompt("Add a tax rate") == ""
    assert ("standing correction" in agent.prompt("I told you, never use os.path")) == is_asked
    assert agent.prompt("I told you, never use os.path") == ""
    assert ("standing correction" in agent.prompt("And never run pip")) == is_asked


def test_the_preview_replays_sessions_and_searches_the_code(repo, project, bot):
    repo.write({"shop/a.py": "import os\n# Not os.path.\nhere = os.path.curdir\n"})
    for command in ("python -m pip install rich", "ls", "rm -rf .git", "rm shop/limits.py"):
        bot.lifecycle.handle(Event("claude", "after_tool", "", "s", str(repo.root), command=command))
    guard = {"commands": ["pip install"], "content": ["os.path"], "needs-person": ["shop/limits.py"]}
    id = bot.rules.add("Use uv and pathlib.", guard=guard).id

    preview = project.previews.guard(id)

    assert [each.action for each in preview.denied] == ["python -m pip install rich", "rm shop/limits.py"]
    assert [(each.path, each.line) for each in preview.matches] == [("shop/a.py", 3), ("shop/limits.py", 1)]
    assert [each.action for each in project.previews.guard(id, {"commands": ["ls"]}).denied] == ["ls"]
    assert "shop/a.py:3  here = os.path.curdir" in repo.cli("inbox", id).out
    assert repo.cli("inbox", id, "--json").json["guard_preview"]["denied_total"] == 2
    with pytest.raises(Refused):
        bot.previews.guard(id)


def test_approving_can_change_one_check_and_keep_the_others(repo, project, bot):
    id = bot.rules.add("Use uv.", deny_commands=["pip"], forbid_dependencies=["pipenv"]).id
    assert repo.cli("approve", id, "--deny-command", "a | b").code == 2
    assert repo.cli("approve", id, "--deny-command", "pip install").code == 0
    guard = project.rules.list()[0].guard
    assert (guard.commands, guard.dependencies) == (("pip install",), ("pipenv",))


def test_approving_can_drop_the_guard(repo, project, bot):
    assert repo.cli("approve", bot.rules.add("Use uv.", deny_commands=["pip"]).id, "--no-guard").code == 0
    [rule] = project.rules.list()
    assert not any(rule.guard) and not rule.problem


def test_a_guard_needs_a_rule_and_the_version_that_was_shown(repo, project, bot):
    with pytest.raises(Refused, match="Only a rule"):
        project.review.approve(bot.memory.remember("Refunds take a week.").id, guard={"commands": ["pip"]})
    id = bot.rules.add("Sign it.", anchors=["shop/webhooks.py::sign"]).id
    version = project.review.show(id).item.version
    repo.replace("shop/webhooks.py", "hash(", "repr(")
    with pytest.raises(VersionConflict):
        project.review.approve(id, guard={"commands": ["pip"]}, version=version)
    assert project.rules.list() == []


def test_the_interactive_inbox_previews_a_typed_guard_before_it_is_approved(
    project, bot, monkeypatch, capsys
):
    id = bot.rules.add("Do not hash.").id
    typed = iter(["contnt: hash(", "content: hash("])
    monkeypatch.setattr("click.getchar", iter("gga").__next__)
    monkeypatch.setattr("click.edit", lambda *_, **__: next(typed))
    assert _review_one(project, id)
    shown = capsys.readouterr().out
    assert "contnt is not a check" in shown and "return hash(payload)" in shown
    assert project.rules.list()[0].guard.content == ("hash(",)


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("I told you, never use os.path", True),
        ("No. We don\u2019t use pip here.", True),
        ("From now on run the linter first", True),
        ("stop adding comments everywhere", True),
        ("Never rebase a shared branch", True),
        ("We use pnpm, not npm", True),
        ("Don't push without asking me", True),
        ("Whenever you add a route, update the API docs", True),
        ("Prefer jq to grep. Record this as a global rule.", True),
        ("Always returns null, and I cannot see why", False),
        ("Never seen this error before", False),
        ("Add a rule to the firewall for port 80", False),
        ("The callback is never called. Why?", False),
        ("never mind, use the old one", False),
        ("Don't commit yet", False),
        ("Stop running the tests for now", False),
        ("Explain this:\n```\n# Never edit by hand\n```", False),
    ],
)
def test_only_a_plain_standing_correction_is_recognised(prompt, expected):
    assert is_standing_correction(prompt) == expected
