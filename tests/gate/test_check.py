import json
import time

import pytest


@pytest.fixture
def saved(repo, project):
    id = project.memory.remember("`deliver` tries three times.").id
    repo.commit()
    return id


def test_staged_files_are_judged_as_staged(repo, project, saved):
    repo.replace("shop/limits.py", "3", "4")
    assert (repo.cli("check").code, repo.cli("check", "--staged").code) == (1, 0)
    repo.git("add", "shop")
    repo.replace("shop/limits.py", "4", "3")
    assert (repo.cli("check").code, repo.cli("check", "--staged").code) == (0, 1)
    warned = repo.cli("check", "--staged", "--warn-stale")
    assert warned.code == 0
    assert "warning [stale]" in warned.out

    repo.git("checkout", "shop")
    project.memory.verify(saved)
    assert repo.cli("check", "--staged").code == 1
    repo.git("add", ".moorline")
    assert repo.cli("check", "--staged").code == 0


def test_a_change_fails_only_on_what_it_made_stale(repo, project, saved):
    signing = project.memory.remember("`sign` is not keyed.").id
    repo.replace("shop/limits.py", "3", "4")
    repo.commit()
    repo.git("switch", "-qc", "feature")
    report = project.gate.check(base="main")
    assert (report.ok, report.earlier) == (True, 1)
    repo.replace("shop/webhooks.py", "hash(", "hmac(")
    repo.commit()
    ran = repo.cli("check", "--base", "main", "--json")
    assert (ran.code, [row["id"] for row in ran.json["memories"]]) == (1, [signing])
    assert "no commit 'nowhere'" in repo.cli("check", "--base", "nowhere").err


def test_annotations_point_at_the_code_and_keep_text_as_text(repo, project, monkeypatch):
    project.memory.remember("It signs.", title="100% ::error::x", anchors=["sign"])
    repo.replace("shop/webhooks.py", "hash(", "hmac(")
    (result,) = json.loads(repo.cli("check", "--format", "sarif").out)["runs"][0]["results"]
    assert result["locations"][0]["physicalLocation"]["region"] == {"startLine": 15}
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    annotation, _ = repo.cli("check").out.splitlines()
    assert annotation.startswith("::error file=shop/webhooks.py,line=15,title=Moorline stale::")
    assert "100%25" in annotation


def test_reading_leaves_no_litter(repo, saved):
    for arguments in (
        ["recall", "deliver"],
        ["get", saved],
        ["list"],
        ["check"],
        ["inbox"],
        ["check", "--help"],
    ):
        assert repo.cli(*arguments).code == 0
    assert repo.git("status", "--short", "--ignored") == ""


def test_impact_leaves_out_an_expired_memory(project, monkeypatch):
    saved = project.memory.remember(
        "Tries stay at three today.", anchors=["shop/limits.py"], type="observation"
    )
    assert [memory.id for memory in project.gate.impact("shop/limits.py").memories] == [saved.id]
    next_year = time.time() + 365 * 86_400
    monkeypatch.setattr(time, "time", lambda: next_year)
    assert project.gate.impact("shop/limits.py").memories == []
