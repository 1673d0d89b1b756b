"""The static dashboard."""

import json
import re
import subprocess

import pytest

from moorline.web.dashboard import write_dashboard
from tests.scratch import Repo
from tests.web.markup import live_parts


def written(project, **options):
    return write_dashboard(project, **options).path.read_text(encoding="utf-8")


def before_tool(repo, tool, **tool_input):
    """Run Claude Code's hook before a tool, and return its answer."""
    event = {"hook_event_name": "PreToolUse", "session_id": "s1", "cwd": str(repo.root)}
    event |= {"tool_name": tool, "tool_input": tool_input}
    hook = [Repo.programs / "moorline-hook", "claude"]
    return subprocess.run(hook, input=json.dumps(event), cwd=repo.root, capture_output=True, text=True).stdout


def test_it_holds_what_is_stored_and_no_empty_section(repo, project):
    assert repo.cli("dashboard", "--no-open", "--json").json["sections"] == ["updates"]
    project.rules.add("Use uv.", deny_commands=["pip install"])
    project.rules.add("Tag, then build.", type="skill", title="Release", description="When releasing.")
    project.memory.remember("Delivery gives up quietly.", anchors=["shop/webhooks.py::deliver"])
    session = project.sessions.start("Raise the limit")
    repo.replace("shop/limits.py", "3", "5")
    commit = repo.commit()
    project.sessions.end(session.id)
    proposal = repo.open("claude", trust="propose-only").memory.remember("Tabs are best.")
    status, uses = repo.git("status", "--porcelain"), project.memory.usage.totals()
    result = write_dashboard(project)
    assert {"proposals", "stale", "rules", "skills", "guards", "commits", "agents", "audit"} < {
        *result.sections
    }
    assert not {"episodes", "architecture", "history"} & {*result.sections}
    page = result.path.read_text(encoding="utf-8")
    version = project.review.show(proposal.id).item.version
    assert (
        f"moorline approve --version {version} {proposal.id}" in page
        and commit[:10] in page
        and "pip install" in page
    )
    assert (repo.git("status", "--porcelain"), project.memory.usage.totals()) == (status, uses)


def test_markup_stays_text_and_nothing_may_load(project, marked_up):
    page, plain = written(project), written(project, script=False)
    assert live_parts(page) == ["script"] and live_parts(plain) == []
    assert page.startswith("<!doctype html>") and "default-src &#39;none&#39;" in page
    assert "script-src" not in plain and "<button" not in plain


def test_personal_memories_appear_only_on_request(repo, project):
    project.memory.remember("Zebra stripes.", tier="private", reason="zebra")
    project.memory.forget(project.memory.remember("Zebra gone.", tier="private").id)
    project.rules.add("Zebra rule.", tier="knowledge", deny_commands=["zebra"])
    agent = repo.open("claude", trust="propose-only")
    agent.memory.remember("Zebra proposal.", tier="private")
    project.review.reject(agent.memory.remember("Zebra rejected.", tier="private").id)
    assert "zebra" not in written(project).lower()
    page = written(project, private=True)
    assert all(f"Zebra {word}" in page for word in ("stripes", "rule", "proposal", "rejected"))


def test_prompts_commands_and_other_projects_appear_only_on_request(repo, project, home, tmp_path):
    other = Repo.create(tmp_path / "okapi")
    project.projects.add(str(other.root))
    project.memory.remember(f"The client is in {other.root}/client.py.")
    transcript = home / ".claude" / "projects" / re.sub(r"\W", "-", str(repo.root)) / "one.jsonl"
    transcript.parent.mkdir(parents=True)
    turn = {"type": "user", "cwd": str(repo.root), "sessionId": "one", "timestamp": "2026-03-01T10:00:00Z"}
    transcript.write_text(
        json.dumps(turn | {"message": {"role": "user", "content": "Remember the ibex"}}) + "\n"
    )
    assert project.episodes.import_().episodes == 1
    agent = repo.open("claude", trust="trusted-local")
    session = agent.sessions.start("Remember the gazelle")
    agent.sessions.observe("Mind the wombat", id=session.id)
    repo.write({"new.txt": "x"})
    repo.commit()
    agent.sessions.end(session.id)
    agent.failures.capture("cd shop && pytest -k narwhal", "ValueError: no tapir here")
    project.rules.add("Ask first.", deny_commands=["moorline remember"])
    assert "denied command" in before_tool(
        repo, "Bash", command="moorline remember --tier private 'The quokka sleeps'"
    )
    words = ["okapi", "ibex", "gazelle", "wombat", "narwhal", "tapir", "quokka"]
    page, whole = written(project), written(project, private=True)
    assert [word for word in words if word in page] == []
    assert [word for word in words if word in whole] == words
    assert all(kept in page for kept in ("cd, pytest", ">denied<", session.id, "(another project)/client.py"))


def test_the_code_that_a_withheld_private_memory_cites_appears_only_on_request(repo, project):
    repo.write({"shop/secret_plan.py": "def layoffs():\n    return 1\n"})
    project.memory.remember("The number is final.", tier="private", anchors=["shop/secret_plan.py::layoffs"])
    repo.replace("shop/secret_plan.py", "return 1", "raise ValueError")
    repo.open("claude", trust="trusted-local").briefing.context(path="shop/secret_plan.py")
    assert "layoffs" in project.audit.entries(action="withheld")[0].detail
    page = written(project)
    assert ">withheld<" in page and "layoffs" not in page and "secret_plan" not in page
    assert "layoffs" in written(project, private=True)


def test_a_draft_shows_the_text_that_it_replaces_unless_that_is_personal(repo, project):
    shared = project.memory.remember("Use MySQL.")
    personal = project.memory.remember("Zebra stripes.", tier="private")
    project.memory.remember("Use Postgres.", supersedes=shared.id, propose=True)
    project.memory.remember("Plain walls.", supersedes=personal.id, propose=True)
    page = written(project)
    assert "It supersedes “Use MySQL”" in page and "Plain walls" in page and "zebra" not in page.lower()
    assert "It supersedes “Zebra stripes”" in written(project, private=True)


def test_each_memory_has_its_own_verdict_and_a_superseded_one_says_so(repo, project):
    project.memory.remember("Use Postgres.", supersedes=project.memory.remember("Use MySQL.").id)
    project.memory.remember("It signs.", anchors=["shop/webhooks.py::sign"])
    project.memory.promote(project.memory.remember("It gives up.", anchors=["shop/limits.py"]).id)
    repo.replace("shop/limits.py", "3", "5")
    summaries = re.findall("<summary>(.*?)</summary>", written(project, private=True))
    assert sorted(re.sub("(<.*?>)+", "|", summary) for summary in summaries) == [
        *["|It gives up|stale|"] * 2,
        "|It signs|fresh|",
        "|Use MySQL|deprecated|unanchored|",
        "|Use Postgres|unanchored|",
    ]


def test_secrets_and_places_on_disk_are_replaced(repo, project, home):
    project.projects.add()
    text = (
        f"See {repo.root}/shop/money.py, {home}/notes.txt, file:///home/ann/a.txt and C:\\Users\\bob\\b.txt. "
        "GET /api/orders at https://example.invalid/home/page uses postgres://u:FAKEPASS123@db/x"
    )
    repo.write({".moorline/memory/by-hand.md": text})
    page = written(project)
    for hidden in (str(repo.root), str(home), "/ann/", "\\bob", "FAKEPASS123"):
        assert hidden not in page
    for kept in ("./shop/money.py", "~/notes.txt", "…/b.txt", "/api/orders", "example.invalid/home/page"):
        assert kept in page


@pytest.mark.parametrize("out", ["link.html", "linked/precious.html"])
def test_it_is_never_written_through_a_link(repo, tmp_path, out):
    (precious := tmp_path / "precious.html").write_text("mine")
    (repo.root / "link.html").symlink_to(precious)
    (repo.root / "linked").symlink_to(tmp_path)
    ran = repo.cli("dashboard", "--no-open", "--out", out)
    assert (ran.code, "symbolic link" in ran.err, precious.read_text()) == (2, True, "mine")


def test_a_private_dashboard_is_kept_out_of_git(repo):
    for name, options in (("team.html", ()), ("mine.html", ("--private",))):
        assert repo.cli("dashboard", "--no-open", "--out", repo.root / name, *options).code == 0
    status = repo.git("status", "--short")
    assert "team.html" in status and "mine.html" not in status


def test_an_agent_gets_no_dashboard(repo, monkeypatch):
    monkeypatch.setenv("CLAUDECODE", "1")
    ran = repo.cli("dashboard", "--no-open", "--out", "d.html")
    assert (ran.code, "Only a person" in ran.err, (repo.root / "d.html").exists()) == (2, True, False)


def test_it_does_not_replace_a_file_of_another_kind(repo):
    before = repo.read("shop/money.py")
    assert repo.cli("dashboard", "--no-open", "--out", repo.root / "shop/money.py").code == 2
    assert repo.read("shop/money.py") == before
