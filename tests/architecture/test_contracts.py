import pytest

from moorline.base.errors import NotAllowed, NotFound, Refused
from moorline.code.sources import WorkingTree
from moorline.core.changes import Change
from moorline.core.workspace import RUN_MARKER
from tests.scratch import Repo

FILE = ".git/moorline/contract.toml"


def findings(project, base=None):
    found = project.architecture.findings(Change(project.workspace, base), WorkingTree(project.workspace))
    return [(finding.rule, finding.path, finding.severity) for finding in found]


def test_a_contract_from_start_to_close(repo):
    start = ("arch", "contract", "start", "Add refunds", "--allow", "shop/**", "--expect", "shop/refunds.py")
    assert repo.cli(*start, "--no-dependencies").code == 0
    assert repo.git("status", "--porcelain") == ""
    shown = repo.cli("arch", "contract", "show", "--json").json["contract"]
    assert (shown["task"], shown["owner"], shown["dependencies"]) == ("Add refunds", "tester", [])
    assert "--replace" in repo.cli(*start).err
    assert repo.cli("arch", "contract", "close").code == 1
    repo.cli(*start)
    repo.write({"shop/refunds.py": ""})
    assert repo.cli("arch", "contract", "close").code == 0
    with pytest.raises(NotFound):
        repo.open().contracts.close()


def test_writes_outside_it_are_denied(project):
    contracts = project.contracts
    assert contracts.denial("README.md") is None
    contracts.start("T", allow=[f"{project.root}/shop/**"], forbid=["limits.py"], expect=["CHANGES.md"])
    assert "outside the contract" in contracts.denial("README.md")
    assert "forbidden" in contracts.denial("shop/limits.py")
    for path in ("shop/new/a.py", "CHANGES.md", ".moorline/memory/a.md"):
        assert contracts.denial(path) is None


def test_commits_since_its_start_count_and_earlier_edits_do_not(repo, project):
    repo.write({"scratch.txt": "before"})
    project.contracts.start("T", allow=["shop/**"])
    assert findings(project) == []
    repo.git("mv", "pyproject.toml", "shop/pyproject.toml")
    repo.commit()
    repo.write({"scratch.txt": "after"})
    expected = [("contract-scope", path, "error") for path in ("pyproject.toml", "scratch.txt")]
    assert findings(project) == expected
    project.contracts.start("U", allow=["shop/**"], replace=True)
    assert findings(project) == expected
    assert not project.architecture.check().ok


def test_what_is_missing_warns_during_the_work_and_fails_against_a_base(project):
    project.contracts.start("T", expect=["shop/refunds.py"])
    assert findings(project) == [("contract-expected", FILE, "warning")]
    assert findings(project, "main") == [("contract-expected", FILE, "error")]


@pytest.mark.parametrize(
    ("wanted", "is_there"),
    [
        ("cancel an open order", True),
        ("cancel a paid order", False),
        ("tests/test_orders.py", True),
        ("tests/test_orders.py::test_cancels_open_order", True),
        ("tests/test_orders.py::test_cancels", False),
        ("tests/test_refunds.py", False),
    ],
)
def test_required_tests(repo, project, wanted, is_there):
    project.contracts.start("T", tests=[wanted])
    repo.write({"tests/test_orders.py": "def test_cancels_open_order():\n    pass\n"})
    assert findings(project) == ([] if is_there else [("contract-tests", FILE, "warning")])


def test_only_listed_dependencies_may_be_added(repo, project):
    repo.write({"shop/old.py": "import yaml\n"})
    repo.commit()
    project.contracts.start("T", dependencies=["stripe"])
    repo.write({"shop/new.py": "import os, yaml, stripe, requests\n"})
    assert findings(project) == []
    repo.write({"shop/new.py": "import left_pad\n"})
    repo.replace("pyproject.toml", '"requests"', '"requests>=2", "stripe", "httpx"')
    assert findings(project) == [
        ("contract-dependency", p, "error") for p in ("pyproject.toml", "shop/new.py")
    ]


@pytest.mark.parametrize("setter", ["person", "other agent", "run"])
def test_an_agent_cannot_leave_a_contract_that_it_did_not_set(repo, setter):
    if setter == "run":
        repo.write({f".git/{RUN_MARKER}": "r1"})
    agent = {"person": None, "other agent": "codex", "run": "claude"}[setter]
    repo.open(agent, agent and "trusted-local").contracts.start("T", allow=["shop/**"])
    contracts = repo.open("claude", "trusted-local").contracts
    for leave in (contracts.close, lambda: contracts.start("U", replace=True), lambda: contracts.start("U")):
        with pytest.raises(NotAllowed):
            leave()
    assert contracts.show().task == "T"


def test_an_agent_may_manage_its_own_unless_it_is_read_only(repo):
    with pytest.raises(NotAllowed):
        repo.open("stranger").contracts.start("T")
    contracts = repo.open("claude", "capture-only").contracts
    assert contracts.start("T").owner == "claude"
    contracts.start("U", replace=True)
    assert contracts.close().contract.task == "U"


def test_each_worktree_has_its_own(repo, project, tmp_path):
    repo.git("worktree", "add", "-q", tmp_path / "other")
    other = Repo(tmp_path / "other")
    other.open().contracts.start("T", allow=["shop/**"])
    assert project.contracts.show() is None
    assert other.open().contracts.denial("README.md")
    other.close()


@pytest.mark.parametrize(("text", "line"), [('task = "T"\nalow = ["a"]\n', 2), ('\n\ntask = "T', 3), ("", 1)])
def test_a_malformed_contract_fails_closed_until_a_person_closes_it(repo, project, text, line):
    repo.write({FILE: text})
    assert f"{FILE}:{line}:" in project.contracts.denial("shop/money.py")
    assert findings(project) == [("contract", FILE, "error")]
    with pytest.raises(Refused):
        repo.open("claude", "trusted-local").contracts.close()
    project.contracts.close()
    assert project.contracts.denial("shop/money.py") is None


@pytest.mark.parametrize(
    "terms",
    [{"task": " "}, {"allow": [""]}, {"forbid": ["a/**,b/**"]}, {"expect": ["a.py"], "forbid": ["*.py"]}],
)
def test_bad_terms_are_refused(project, terms):
    with pytest.raises(Refused):
        project.contracts.start(**{"task": "T", **terms})
    assert project.contracts.show() is None
