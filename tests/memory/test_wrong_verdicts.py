"""Cases in which a false claim could be served, or a true one withheld, though no anchored symbol was edited."""

import shutil

import pytest

from moorline.base import clock
from moorline.base.errors import NotFound
from moorline.memory import frontmatter
from moorline.memory.file_format import read_memory
from moorline.web.actions import memory as actions
from tests.scratch import Repo


@pytest.fixture
def bumped(repo, project):
    """A branch that moves a submodule on, which makes one memory false. Another was false before."""
    repo.write({"vendor/sub/s.py": "def tries():\n    return 3\n\n\ndef wait():\n    return 1\n"})
    for arguments in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Start"]):
        repo.git("-C", "vendor/sub", *arguments)
    repo.git("submodule", "add", "./vendor/sub", "vendor/sub")
    for name, value in (("wait", "1"), ("tries", "3")):
        project.memory.remember(f"It returns {value}.", anchors=[f"vendor/sub/s.py::{name}"])
    for old, new in (("1", "2"), ("3", "4")):
        repo.replace("vendor/sub/s.py", old, new)
        repo.git("-C", "vendor/sub", "commit", "-qam", "Change")
        repo.commit()
        repo.git("switch", "-qC", "bump")
    return repo


def test_a_submodule_bump_fails_on_what_it_made_stale(bumped, project):
    report = project.gate.check(base="main")
    assert (report.ok, report.earlier) == (False, 1)
    assert "tries" in report.memories[0].reason


def test_a_submodule_bump_fails_when_the_old_commit_was_not_fetched(bumped, project, tmp_path):
    sub = bumped.root / "vendor/sub"
    sub.rename(tmp_path / "sub")
    bumped.git("clone", "-q", "--depth=1", (tmp_path / "sub").as_uri(), sub)
    assert not project.gate.check(base="main").ok
    shutil.rmtree(sub)
    sub.mkdir()
    assert project.gate.check(base="bump").ok


@pytest.mark.parametrize(
    ("stale_after", "verdict"),
    [
        ("2030-05-01", "stale"),
        ("2030-05-01T12:00:00Z", "stale"),
        ("2030-05-01T12:00:01Z", "unanchored"),
        ("2030-05-01 13:00", "unanchored"),
        ("2030-05-01T13:00:00+02:00", "stale"),
        ("2030-04-30T23:00:00-14:00", "unanchored"),
        ("2030-05-02", "unanchored"),
    ],
)
def test_stale_after_is_an_instant(repo, project, monkeypatch, stale_after, verdict):
    monkeypatch.setattr(clock, "now", lambda offset=0: "2030-05-01T12:00:00Z")
    repo.write({".moorline/memory/sale.md": f"---\nstale_after: {stale_after}\n---\nThe sale is on.\n"})
    assert project.memory.get("sale").verdict == verdict
    project.memory.verify("sale")
    assert ("stale_after" in project.memory.get("sale").fields) == (verdict != "stale")


@pytest.mark.parametrize(
    ("given", "status"),
    [
        *((word, "stable") for word in ("active", "Accepted", "done", "[a, b]")),
        *((word, "draft") for word in ("proposed", "in-review", "drafft", "DRAFT")),
        *((word, "deprecated") for word in ("archived", "superseded by 12", "depricated")),
    ],
)
def test_an_unknown_status_counts_as_the_nearest(given, status):
    memory = read_memory("note", "project", f"---\nstatus: {given}\n---\nText.\n".encode())
    assert (memory.problem, memory.status) == ("", status)


def test_an_okf_export_says_which_memories_are_stale(repo, project, tmp_path):
    stale = project.memory.remember("`deliver` gives up after three tries.", until="2999-01-01").id
    fresh = project.memory.remember("`sign` is not keyed.").id
    repo.replace("shop/limits.py", "3", "4")
    project.exchange.export(tmp_path / "bundle", format="okf")

    def expiry(id):
        return frontmatter.parse((tmp_path / f"bundle/{id}.md").read_text())[0].get("stale_after")

    assert expiry(stale) <= clock.now()
    assert expiry(fresh) is None
    assert (tmp_path / "bundle/index.md").read_text().count("(stale)") == 1
    assert project.exchange.import_(tmp_path / "bundle", to="memory").left_out == []
    project.memory.forget(stale)
    repo.replace("shop/limits.py", "4", "3")
    project.exchange.import_(tmp_path / "bundle", to="memory")
    shown = project.memory.get(stale)
    assert (shown.verdict, shown.fields["stale_after"]) == ("fresh", "2999-01-01")


@pytest.mark.parametrize("action", ["approve", "edit", "verify"])
def test_new_text_for_a_draft_anchors_its_new_names(repo, project, action):
    id = repo.open("claude", "trusted-local").memory.remember("`deliver` retries.").id
    getattr(actions, action)(
        project, id, project.memory.get(id).version, text="`deliver` never calls `sign`."
    )
    assert project.memory.get(id).anchors == ["shop/webhooks.py::deliver", "shop/webhooks.py::sign"]


NORM = "def norm(x):\n    return x.lower()\n"


@pytest.mark.parametrize(
    ("anchor", "copy"), [("s.py::norm", "old/t.py"), ("s.py", "old/s.py"), ("s.py", "t.py")]
)
def test_a_copy_that_was_always_there_is_no_move(repo, project, anchor, copy):
    repo.write({"s.py": NORM, copy: NORM})
    id = project.memory.remember("Names are lower-cased.", anchors=[anchor]).id
    (repo.root / "s.py").unlink()
    assert project.memory.get(id).verdict == "stale"
    (repo.root / copy).rename(repo.root / "renamed.py")
    assert project.memory.get(id).verdict == "stale"
    repo.write({copy: NORM})
    shown = project.memory.get(id)
    assert (shown.verdict, shown.anchors) == ("moved", [anchor.replace("s.py", "renamed.py")])


CLEAN = "def clean(name):\n    count()\n    return name.lower()\n"


@pytest.mark.parametrize(
    ("edit", "verdict"), [(("count()", "tally()"), "suspect"), (("lower", "upper"), "stale")]
)
def test_a_claim_follows_a_file_that_was_moved_and_edited(repo, project, edit, verdict):
    repo.write({"lib/names.py": CLEAN, "other/names.py": "A = 1\n"})
    id = project.memory.remember("Names are lower-cased.", anchors=["lib/names.py::clean"]).id
    (repo.root / "lib/names.py").unlink()
    repo.write({"src/lib/names.py": CLEAN.replace(*edit)})
    shown = project.memory.get(id)
    assert shown.verdict == verdict and "is now at src/lib/names.py::clean" in shown.reason
    project.memory.verify(id)
    assert project.memory.get(id).anchors == ["src/lib/names.py::clean"]


def test_a_near_copy_that_was_always_there_is_no_move(repo, project):
    repo.write({"v1/names.py": CLEAN, "v2/names.py": CLEAN.replace("count", "tally")})
    id = project.memory.remember("Names are lower-cased.", anchors=["v1/names.py::clean"]).id
    (repo.root / "v1/names.py").unlink()
    assert project.memory.get(id).reason == "v1/names.py::clean is gone"
    (repo.root / "v2").rename(repo.root / "v3")
    assert project.memory.get(id).reason == "v1/names.py::clean is gone"


def test_the_refusal_of_a_nested_function_names_the_outer_one(repo, project):
    repo.write({"names.py": "def build():\n    def clean(name):\n        return name\n    return clean\n"})
    with pytest.raises(NotFound, match="It is inside build, at line 2"):
        project.memory.remember("Names are kept.", anchors=["names.py::clean"])


def test_a_deleted_function_is_never_likely_one_that_existed_before(repo, project):
    other = NORM.replace("norm", "shout").replace("lower", "upper")
    repo.write({"s.py": NORM + other})
    repo.commit()
    id = project.memory.remember("`norm` lowers the case.").id
    repo.write({"s.py": other})
    assert project.memory.get(id).evidence[0].likely_at == ""
    repo.write({"s.py": other + NORM.replace("norm", "normalise")})
    assert project.memory.get(id).evidence[0].likely_at == "s.py::normalise"


@pytest.fixture
def elsewhere(tmp_path):
    other = Repo.create(tmp_path / "other")
    yield other.open()
    other.close()


def served(project):
    return [result.preview for result in project.memory.recall("tries", tier="knowledge").results]


@pytest.mark.parametrize("then", ["keep", "forget", "correct", "supersede"])
def test_a_promoted_copy_is_withheld_everywhere_once_its_code_changes(repo, project, elsewhere, then):
    text = "`deliver` gives up after three tries."
    id = project.memory.remember(text).id
    copy = project.memory.promote(id).id
    assert served(elsewhere) == [text]
    repo.replace("shop/limits.py", "3", "9")
    if then == "forget":
        project.memory.forget(id)
    elif then == "correct":
        project.memory.verify(id, text=text.replace("three", "nine"))
    elif then == "supersede":
        project.memory.remember(text.replace("three", "nine"), supersedes=[id])
    assert served(project) == served(elsewhere) == []
    assert text not in [result.preview for result in project.memory.recall("tries").results]
    assert "promoted from my shop" in elsewhere.memory.get(copy).reason
    elsewhere.memory.verify(copy)
    assert served(elsewhere) == [text]


def test_a_promoted_copy_follows_its_original_back_and_outlives_it(repo, project, elsewhere):
    text = "`deliver` gives up after some tries."
    id = project.memory.remember(text).id
    project.memory.promote(id)
    repo.replace("shop/limits.py", "3", "9")
    project.memory.verify(id)
    assert served(elsewhere) == [text]
    repo.replace("shop/limits.py", "9", "3")
    project.memory.forget(id)
    assert served(project) == served(elsewhere) == [text]
    repo.close()
    repo.root.rename(repo.root.with_name("gone"))
    assert served(elsewhere) == [text]
