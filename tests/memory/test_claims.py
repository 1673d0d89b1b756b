"""A memory is withheld only by a change that can touch what it says."""

import json
import re

import pytest

from moorline.base.errors import Refused
from moorline.code.index import MAX_ANCHORED_BYTES

PATH = "shop/fees.py"
FILLER = "".join(f"    step{n}(order)\n" for n in range(8))
FEES = f"""\
FREE_ABOVE = 50


def fee(order):
    log.info("pricing")
{FILLER}    if order.total > FREE_ABOVE:
        return 0
    return flat_rate(order)
"""
TEXT = "`fee` is zero once the total is above the free limit."


@pytest.fixture
def saved(repo, project):
    repo.write({PATH: FEES})
    repo.git("add", "-A")
    repo.git("commit", "-qm", "Add fees")
    return project.memory.remember(TEXT).id


def file_of(repo, id):
    return repo.root / ".moorline/memory" / f"{id}.md"


def test_a_change_elsewhere_is_served_and_passes_check(repo, project, saved):
    repo.replace(PATH, "pricing", "quoting")
    shown = project.memory.get(saved)
    assert (shown.verdict, shown.reason) == (
        "suspect",
        f"{PATH}::fee changed, but not in what the memory describes",
    )
    assert repo.cli("check").code == 0


def test_the_reason_names_the_statement_and_the_diff_starts_there(repo, project, saved):
    repo.replace(PATH, "pricing", "quoting")
    repo.replace(PATH, "total >", "total >=")
    shown = project.memory.get(saved)
    assert shown.reason == f"{PATH}::fee changed `if order.total >= FREE_ABOVE`"
    diff = shown.evidence[0].diff
    assert diff.index("total >=") < diff.index("quoting")
    assert [(row.verdict, row.line) for row in project.gate.check().memories] == [("stale", 14)]


def test_a_changed_constant_is_shown_first(repo, project, saved):
    repo.replace(PATH, "pricing", "quoting")
    repo.replace(PATH, "50", "80")
    diff = project.memory.get(saved).evidence[0].diff
    assert diff.index("+FREE_ABOVE = 80") < diff.index("quoting")


@pytest.mark.parametrize("old", ["is zero once the total is above the free limit.\n", "title: "])
def test_words_edited_by_hand_are_judged_by_the_whole_anchor(repo, project, saved, old):
    new = "logs its pricing.\n" if old.startswith("is") else "title: Logs pricing\nx-old-title: "
    file = file_of(repo, saved)
    file.write_text(file.read_text().replace(old, new))
    repo.replace(PATH, "pricing", "quoting")
    assert repo.open().memory.get(saved).verdict == "stale"


def test_an_edit_records_facts_for_the_new_text(repo, project, saved):
    project.memory.edit(saved, text="`fee` logs that it is pricing.")
    repo.replace(PATH, "total >", "total >=")
    assert project.memory.get(saved).verdict == "suspect"
    repo.replace(PATH, "pricing", "quoting")
    assert project.memory.get(saved).verdict == "stale"


def test_an_edit_never_vouches_for_changed_code(repo, project, saved):
    repo.replace(PATH, "total >", "total >=")
    project.memory.edit(saved, text="`fee` logs that it is pricing.")
    assert project.memory.get(saved).verdict == "stale"


def test_verifying_renews_the_facts(repo, project, saved):
    repo.replace(PATH, "total >", "total >=")
    project.memory.verify(saved)
    repo.replace(PATH, "pricing", "quoting")
    assert project.memory.get(saved).verdict == "suspect"


@pytest.mark.parametrize(("fix_first", "verdict"), [(True, "suspect"), (False, "stale")])
def test_check_fix_adds_facts_only_while_the_code_is_as_stamped(repo, saved, fix_first, verdict):
    file = file_of(repo, saved)
    without_facts, count = re.subn(r",? *claim: [^}\n]*", "", file.read_text())
    assert count == 1
    file.write_text(without_facts)
    if fix_first:
        assert [repo.open().gate.check(fix=True).upgraded for _ in range(2)] == [1, 0]
    repo.replace(PATH, "pricing", "quoting")
    assert repo.open().gate.check(fix=True).upgraded == 0
    assert repo.open().memory.get(saved).verdict == verdict


def test_a_release_leaves_a_memory_about_a_manifest_alone(repo, project):
    manifest = {"name": "shop", "version": "1.0.0", "scripts": {"test": "vitest"}}
    repo.write({"package.json": json.dumps(manifest)})
    saved = project.memory.remember("Shop has no runtime dependencies.", anchors=["package.json"]).id
    repo.replace("package.json", "1.0.0", "1.1.0")
    assert project.memory.get(saved).verdict == "fresh"
    repo.write({"package.json": json.dumps(manifest | {"dependencies": {"left-pad": "1"}})})
    assert project.memory.get(saved).verdict == "stale"


def test_a_file_past_the_limit_cannot_be_anchored(repo, project):
    with open(repo.root / "data.csv", "wb") as file:
        file.truncate(MAX_ANCHORED_BYTES + 1)
    with pytest.raises(Refused, match="over 250 MB"):
        project.memory.remember("The data is sorted.", anchors=["data.csv"])
