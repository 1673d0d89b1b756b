"""Every example in the manual works as typed. A page that needs files, or promises a result, has a scene here."""

import json
import os
import re
import sys
import webbrowser

import pytest

from moorline.runs.planning import PLAN_FILE
from tests.manual import PAGES, Block, Reader, blocks
from tests.scratch import HANDBOOK, Repo

SCENES = {}
# Stands in for Claude Code: it drafts the page's plan, or adds a module where its task may.
CLAUDE = """\
#!{python}
import pathlib, sys
prompt = sys.stdin.read()
if {plan_file!r} in prompt:
    pathlib.Path({plan_file!r}).write_text({plan!r})
else:
    scopes = [folder for folder in ("shop/web", "shop/refunds", "shop") if f"{{folder}}/**" in prompt]
    pathlib.Path(scopes[0]).mkdir(exist_ok=True)
    pathlib.Path(scopes[0], "added.py").write_text("ADDED = True\\n")
print('{{"type": "result"}}')
"""


def scene(name):
    return lambda function: SCENES.setdefault(name, function)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.stem)
def test_the_examples_work(page, repo, monkeypatch):
    reader = Reader(repo, page)
    if page.stem in SCENES:
        SCENES[page.stem](reader, repo, monkeypatch)
    reader.follow()


def test_every_scene_has_its_page():
    assert set(SCENES) <= {page.stem for page in PAGES if blocks(page)}


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("sh", "moorline recall --no-such-option"),
        ("sh", "moorline check  # exits with 1"),
        ("sh", "no-such-program"),
        ("python", "project.no_such_part"),
        ("toml", "[run]\nattempts = 2\n"),
        ("toml", "# .moorline/config.toml\n[run]\natempts = 2\n"),
        ("toml", "# .moorline/architecture.toml\n[[layer]]\n"),
        ("markdown", "---\ntype: gotcha\ntags: [\n---\nText\n"),
        ("yaml", "run: moorline chek"),
        ("json", "{}"),
    ],
)
def test_a_wrong_example_fails_and_so_does_one_that_nothing_tries(repo, language, text):
    reader = Reader(repo, PAGES[0])
    reader.left = [Block(language, text)]
    with pytest.raises((AssertionError, AttributeError, KeyError)):
        reader.follow()


@scene("README")
def _readme(reader, repo, monkeypatch):
    reader.follow()
    assert "fresh" in reader.said("moorline recall")
    repo.replace("shop/limits.py", "3", "4")
    assert repo.cli("check").code == 1


@scene("tutorial")
def _tutorial(reader, repo, monkeypatch):
    reader.repo = Repo(repo.root.with_name("empty"))
    reader.repo.root.mkdir()
    transcript = ""
    while reader.left:
        reader.follow(1)
        transcript += "".join(reader.printed.values())

    def without_ids(text):
        return re.sub(r"\b[0-9a-f]{10}\b", "ID", text)

    page = next(page for page in PAGES if page.stem == "tutorial").read_text(encoding="utf-8")
    outputs = re.findall(r"(?s)```text\n(.*?)```", page)
    assert outputs and [out for out in outputs if without_ids(out) not in without_ids(transcript)] == []


@scene("agents")
def _agents(reader, repo, monkeypatch):
    repo.write({"docs/style.md": "- Keep functions short.\n", "AGENTS.md": "- Prices are in cents.\n"})
    reader.follow()
    assert "Prices are in cents" in reader.said("moorline inbox")


@scene("rules")
def _rules(reader, repo, monkeypatch):
    reader.follow()
    for denied in (
        ("command", "alembic downgrade -1"),
        ("path", "shop/migrations/1.py"),
        ("path", "shop/db.py", "--content", "drop table orders"),
    ):
        assert "Migrations only go forward" in repo.cli("guard", *denied).out
    assert repo.cli("guard", "path", ".env").code == 0


@scene("ci")
def _ci(reader, repo, monkeypatch):
    repo.git("update-ref", "refs/remotes/origin/main", base := repo.git("rev-parse", "HEAD"))
    reader.variables = {"GITHUB_BASE_REF": "main", "CI_MERGE_REQUEST_DIFF_BASE_SHA": base}


@scene("shared")
def _shared(reader, repo, monkeypatch):
    handbook = Repo.create(repo.root.with_name("handbook"))
    handbook.write(HANDBOOK)
    handbook.commit()
    reader.follow()
    assert "rules/no-pip" in reader.said("moorline shared list")


@scene("sessions")
def _sessions(reader, repo, monkeypatch):
    reader.follow()
    assert "Stop the dev server" in reader.said("moorline failure search")
    assert repo.open().sessions.show("s1").edited == ["shop/webhooks.py"]


@scene("search")
def _search(reader, repo, monkeypatch):
    repo.open().memory.remember("Prices are stored in cents, and webhooks stop retrying at MAX_TRIES.")
    reader.follow()
    assert all("in cents" in out for out in reader.printed.values())


@scene("documents")
def _documents(reader, repo, monkeypatch):
    repo.write(
        {"docs/operations.md": "# Stock\n\nCounted weekly.\n\n# Refunds\n\nRefunds are paid on Fridays.\n"}
    )
    reader.follow()
    assert "on Fridays" in reader.said("moorline ask")


@scene("fingerprints")
def _fingerprints(reader, repo, monkeypatch):
    source = f"{reader.left[0].text}\n\ndef post(event):\n    send(event)\n\n\ndef send(event):\n    pass\n"
    repo.write({"shop/webhooks.py": source})
    memory = repo.open().memory
    id = memory.remember("`deliver` gives up.").id
    for old, new, verdict in (
        ("BASE + 1", "5", "stale"),
        ("BASE = 2", "BASE = 4", "stale"),
        ("    send(event)", "    return send(event)", "suspect"),
        ("pass", "return 1", "fresh"),
    ):
        repo.write({"shop/webhooks.py": source.replace(old, new)})
        assert memory.get(id).verdict == verdict


@scene("architecture-guard")
def _architecture(reader, repo, monkeypatch):
    repo.write(dict.fromkeys(["shop/domain/order.py", "shop/web/urls.py", "shop/billing/pdf.py"], ""))
    repo.write({"shop/generated/api.py": "", "tests/test_order.py": ""})
    reader.follow(2)
    repo.git("update-ref", "refs/remotes/origin/main", repo.commit())
    reader.follow(2)
    repo.commit()
    repo.write({"shop/billing/pdf.py": "import shop.web.urls\n"})
    assert "[forbidden]" in repo.cli("arch", "check").out
    repo.write({"shop/billing/pdf.py": ""})


@scene("learning")
def _learning(reader, repo, monkeypatch):
    (claude := repo.root.parent / "bin/claude").parent.mkdir()
    claude.write_text("#!/bin/sh\nexit 1\n")  # With no fix and nothing stale, it is never started.
    claude.chmod(0o755)
    monkeypatch.setenv("PATH", str(claude.parent), prepend=os.pathsep)
    repo.write({"Makefile": "test:\n\tpytest -q\n"})
    repo.commit()
    reader.follow()
    assert "make test" in reader.said("moorline inbox")


@scene("runs")
def _runs(reader, repo, monkeypatch):
    (claude := repo.root.parent / "bin/claude").parent.mkdir()
    claude.write_text(CLAUDE.format(python=sys.executable, plan_file=PLAN_FILE, plan=reader.left[-1].text))
    claude.chmod(0o755)
    monkeypatch.setenv("PATH", str(claude.parent), prepend=os.pathsep)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")  # The example's check starts faster.
    repo.write(
        {
            "tests/test_shop.py": "import pathlib\n\n\ndef test_shop():\n    assert pathlib.Path('shop').is_dir()\n"
        }
    )
    repo.commit()
    reader.follow(3)
    reader.type("moorline trust project")
    reader.follow()
    assert repo.git("ls-files", "*added.py").split() == [
        f"shop/{at}added.py" for at in ("", "refunds/", "web/")
    ]


@scene("app")
def _app(reader, repo, monkeypatch):
    monkeypatch.setattr(webbrowser, "open", (opened := []).append)
    try:
        reader.follow()
    finally:
        repo.cli("app", "stop")
    assert [address.partition(":")[0] for address in opened] == ["http", "file"]


@scene("http-api")
def _http_api(reader, repo, monkeypatch):
    repo.open().memory.remember("Webhooks are retried three times.")
    try:
        reader.follow()
    finally:
        repo.cli("app", "stop")
    assert "three times" in json.loads(reader.said("curl"))["text"]


@scene("import-export")
def _import_export(reader, repo, monkeypatch):
    repo.write({"../handbook/refunds.md": "---\ntype: fact\n---\nRefunds are paid on Fridays.\n"})
    reader.follow()
    assert "on Fridays" in repo.read("../bundle/refunds.md")


@scene("library")
def _library(reader, repo, monkeypatch):
    reader.follow()
    assert repo.open().memory.list().total == 1
