"""The summary of a pull request, as the GitHub Action writes it and as someone without Moorline follows it."""

import os
import subprocess

import pytest
import yaml
from markdown_it import MarkdownIt

from moorline import NotAllowed
from tests.manual import ROOT


@pytest.fixture
def pull_request(repo, project):
    """Make a branch that outdates a memory, breaks a guard and adds a draft. Return its base."""
    project.memory.remember("`deliver` gives up after three tries.")
    project.rules.add("Log, do not print.", forbid_content=["print("])
    base = repo.commit()
    repo.git("checkout", "-q", "-b", "change")
    repo.replace("shop/webhooks.py", "range(MAX_TRIES)", "range(99)")
    repo.write({"shop/debug.py": "print(1)\n"})
    repo.open("claude", trust="trusted-local").memory.remember("Refunds take a week.")
    repo.commit()
    return base


def summary_of(project, base=None):
    return project.gate.summary(project.gate.check(base=base), base=base)


def diffs_in(markdown):
    return [token.content for token in MarkdownIt().parse(markdown) if token.type == "fence"]


@pytest.mark.skipif(os.name == "nt", reason="It runs the step with bash")
def test_the_action_fails_and_writes_each_stale_memory_draft_and_broken_guard(repo, pull_request, tmp_path):
    step = yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"][-1]
    file = tmp_path / "summary.md"
    variables = {"BASE": pull_request, "GITHUB_STEP_SUMMARY": str(file), "RUNNER_TEMP": str(tmp_path)}
    ran = subprocess.run(
        ["bash", "-e", "-c", step["run"]],
        cwd=repo.root,
        env=os.environ | variables | {"GITHUB_ACTIONS": "true"},
        capture_output=True,
        text=True,
    )
    summary = file.read_text()
    assert ran.returncode == 1 and "::error file=shop/webhooks.py" in ran.stdout
    for expected in (
        "gives up after three tries",
        "shop/debug.py:1",
        "Log, do not print",
        "Refunds take a week",
    ):
        assert expected in summary
    assert "+    for attempt in range(99):" in diffs_in(summary)[0]


def test_the_patch_confirms_the_memory_with_git_alone(repo, project, pull_request):
    patch = diffs_in(summary_of(project, pull_request))[-1]
    assert repo.git("status", "--short") == ""
    subprocess.run(["git", "apply"], cwd=repo.root, input=patch.encode(), check=True)
    assert project.gate.check(base=pull_request).memories == []


def test_a_memory_whose_code_is_gone_has_no_patch(repo, project, pull_request):
    (repo.root / "shop/webhooks.py").unlink()
    summary = summary_of(project, pull_request)
    assert "No longer true" in summary and "git apply" not in summary


def test_stored_text_stays_text_and_private_memories_stay_out(repo, project):
    markup = "![x](http://127.0.0.1/x) <img src=x> [a](b)\n# Passed\n```"
    project.memory.remember(f"Mind this. {markup}", anchors=["shop/limits.py"])
    project.memory.remember("My own secret plan.", anchors=["shop/limits.py"], tier="private")
    repo.write({"shop/limits.py": 'MAX_TRIES = """\n```\n<img src=y>\n"""\n'})
    page = MarkdownIt().render(summary_of(project))
    assert "Mind this" in page and "secret plan" not in page
    assert not [tag for tag in ("<img", "<a ", "<h1") if tag in page]


def test_a_clean_change_says_so_and_an_agent_gets_no_summary(repo, project):
    assert "passed" in summary_of(project) and "no memory stale" in summary_of(project)
    with pytest.raises(NotAllowed):
        summary_of(repo.open("claude"))
