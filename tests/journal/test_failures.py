import pytest

from moorline import NotAllowed, Refused

ERROR = 'Traceback:\n  File "/a/b.py", line 3\nTimeoutError: webhook receiver did not answer'
FIX = "Start the fake receiver before the tests."


def lesson(project, **more):
    return project.failures.capture(
        "pytest -q", ERROR, fix=FIX, root_cause="Nothing listens.", exit_code=1, **more
    )


def test_repeats_are_counted_and_listed_until_they_have_a_lesson(project):
    project.failures.capture("pytest -q", ERROR)
    again = project.failures.capture("pytest", ERROR.replace("/a/b.py", "/c.py"))
    assert (again.count, again.status, again.id) == (2, "counted", None)
    assert [repeat.count for repeat in project.failures.unsolved()] == [2]
    lesson(project)
    assert project.failures.search().unsolved == []


def test_a_lesson_is_found_by_words_by_output_and_by_signature(project):
    saved = lesson(project, evidence="Three green runs.")
    for query in ("fake receiver", f"other noise\n{ERROR}\n1 failed", saved.signature, ""):
        [found] = project.failures.search(query).lessons
        assert found.id == saved.id
    assert all(part in found.text for part in (FIX, "Nothing listens.", "exit code 1", "Three green runs."))
    assert not any(project.failures.search("zebra giraffe safari"))


def test_a_stale_lesson_is_withheld_and_makes_no_rule(repo, project):
    saved = lesson(project, anchors=["shop/webhooks.py::post"])
    repo.replace("shop/webhooks.py", '"https"', '"http"')
    found = repo.open("claude").failures.search(ERROR)
    assert [held.id for held in found.withheld] == [saved.id[-10:]]
    assert "receiver" not in repr(found)
    with pytest.raises(Refused, match="stale"):
        project.failures.propose(saved.id)


def test_a_rule_is_only_proposed_even_by_a_person(project):
    assert project.failures.propose(lesson(project).id).status == "proposed"
    assert project.rules.list() == []
    assert FIX in project.memory.raw.proposals.pending()[0].revisions[0].after


def test_trust_levels(repo):
    with pytest.raises(NotAllowed):
        repo.open("stranger").failures.capture("make", ERROR)
    assert repo.open("a", "capture-only").failures.capture("make", ERROR).count == 1
    with pytest.raises(NotAllowed):
        lesson(repo.open("a"))
    assert lesson(repo.open("b", "propose-only")).status == "proposed"
    assert lesson(repo.open("c", "trusted-local")).status == "draft"
    with pytest.raises(NotAllowed):
        repo.open("c").failures.prune(0)


@pytest.mark.parametrize(
    "given", [{"command": " "}, {"root_cause": "No fix."}, {"fix": "x" * 5000}, {"exit_code": 2**70}]
)
def test_bad_input_is_refused_and_counts_nothing(project, given):
    with pytest.raises(Refused):
        project.failures.capture(**{"command": "make", "error": ERROR, **given})
    assert not any(project.failures.search())


def test_command_line(repo):
    saved = repo.cli("failure", "capture", "make", "--error", ERROR, "--fix", FIX, "--json").json
    assert FIX in repo.cli("failure", "search", "webhook receiver").out
    assert repo.cli("failure", "propose", saved["id"], "--json").json["status"] == "proposed"
    assert repo.cli("failure", "propose", "nothing").code == 2


def test_a_rule_is_proposed_by_the_signature_too(project):
    captured = project.failures.capture("make", "fatal: no rule for docs", fix="Run configure first.")
    assert project.failures.propose(captured.signature).status == "proposed"


@pytest.mark.parametrize("type", ["skill", "procedure"])
def test_a_lesson_is_proposed_as_another_type(repo, project, type):
    captured = project.failures.capture("make", ERROR, fix=FIX, anchors=["shop/limits.py::MAX_TRIES"])
    assert repo.cli("failure", "propose", captured.id, "--as", "fact").code == 2
    proposed = repo.cli("failure", "propose", captured.id, "--as", type, "--json").json
    assert proposed["status"] == "proposed"
    [proposal] = project.memory.raw.proposals.pending()
    file = proposal.revisions[0].after
    assert f"type: {type}" in file and FIX in file and ("MAX_TRIES" in file) == (type == "procedure")
