"""`reverify` without an agent: a stale memory is restamped if its proof is unchanged and passes."""

import pytest

from moorline.base.errors import NotAllowed, Refused
from moorline.memory.model import short_id
from tests.runs.crew import PYTHON

PROOF = "tests/test_money.py::test_add"
COMMAND = f"{PYTHON} -m pytest -q -p no:cacheprovider {{test}}"


def stale_with_proof(crew, command=COMMAND, proof=PROOF, **options):
    crew.project.config.set("reverify.command", command)
    saved = crew.project.memory.remember("`Money.add` sums the cents.", proof=[proof], **options)
    crew.repo.replace("shop/money.py", "self.cents + other.cents", "sum([self.cents, other.cents])")
    assert crew.project.memory.get(saved.id).verdict == "stale"
    return short_id(saved.id)


def test_a_passing_proof_restamps_its_memory_and_no_other(crew):
    other = crew.project.memory.remember("`Money.add` adds other.cents to self.cents.").id
    id = stale_with_proof(crew)
    done = crew.repo.cli("reverify", "--json").json
    assert done["restamped"] == [id] and done["left"] == [
        {"id": short_id(other), "reason": "it has no proof"}
    ]
    assert [crew.project.memory.get(each).verdict for each in (id, other)] == ["fresh", "stale"]
    assert f"Its proof passed: {PROOF}" in crew.project.audit.entries(action="verify")[0].detail


@pytest.mark.parametrize(
    ("path", "old", "new", "reason"),
    [
        ("shop/money.py", "sum([", "max([", "failed"),
        ("tests/test_money.py", "== 3", "> 0", "changed"),
        (
            "tests/test_money.py",
            "from shop",
            "import pytest\npytestmark = pytest.mark.skip\nfrom shop",
            "skipped",
        ),
    ],
)
def test_a_proof_that_shows_nothing_restamps_nothing(crew, path, old, new, reason):
    id = stale_with_proof(crew)
    crew.repo.replace(path, old, new)
    done = crew.project.learning.reverify()
    assert done.restamped == [] and reason in done.left[0].reason
    assert crew.project.memory.get(id).verdict == "stale"


def test_a_proof_does_not_extend_a_date(crew, monkeypatch):
    stale_with_proof(crew, until="2999-01-01")
    crew.repo.replace(next((crew.repo.root / ".moorline/memory").glob("*.md")), "2999", "2001")
    assert "its date has passed" in crew.project.learning.reverify().left[0].reason


def test_the_command_must_be_trusted_and_name_the_test(crew):
    stale_with_proof(crew, "true")
    with pytest.raises(Refused, match="where the test goes"):
        crew.project.learning.reverify()
    crew.repo.replace(".moorline/config.toml", '"true"', '"true {test}"')
    with pytest.raises(NotAllowed, match="trust project"):
        crew.project.learning.reverify()
    crew.project.config.set("reverify.command", None)
    assert "reverify.command is not set" in crew.repo.cli("reverify").out


def test_the_name_of_a_proof_cannot_add_to_the_command(crew):
    crew.repo.write({"tests/a;touch made;.py": "def test_a():\n    pass\n"})
    stale_with_proof(crew, "echo {test}", "tests/a;touch made;.py::test_a")
    assert "characters" in crew.project.learning.reverify().left[0].reason
    assert not (crew.repo.root / "made").exists()


def test_with_an_agent_proofs_go_on_the_branch_and_cost_no_call(crew):
    id = stale_with_proof(crew, f"{COMMAND} --junitxml report.xml")
    crew.base = crew.repo.commit()
    crew.script("sys.exit(1)")
    run = crew.project.learning.reverify(agent="mine").run
    assert (run.state, run.attempt) == ("verified", 0) and crew.is_untouched()
    assert run.answers == [(id, "kept", f"Its proof passed: {PROOF}")]
    assert crew.runs.merge(run.id).state == "merged" and crew.project.memory.get(id).verdict == "fresh"
