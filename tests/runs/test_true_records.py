"""A run's record, brief and diff say what is so."""

import pytest

from moorline.base.errors import NotFound, Refused, VersionConflict
from moorline.base.patterns import split_patterns
from tests.runs.crew import BREAKS_ADD, HONEST, Crew, plan, until

WAITS = "(notes / 'started').touch()\ntime.sleep(120)\n"


@pytest.fixture
def crew(repo, tmp_path):
    return Crew(repo, tmp_path / "notes")


def test_the_agent_gets_the_uncommitted_rules_and_memories_that_the_preview_lists(crew, repo):
    memory = crew.project.memory
    forgotten = memory.remember("The sales tax is never rounded.")
    memory.remember("A sales tax is signed too.", anchors=["shop/webhooks.py::sign"])
    repo.commit()
    memory.forget(forgotten.id)
    repo.replace("shop/webhooks.py", "def sign", "def seal")
    crew.project.rules.add("Name every constant.")
    memory.remember("The sales tax is added to cents.", anchors=["shop/money.py::Money"])
    repo.write({"shop/vat.py": "def vat():\n    return 1\n"})
    memory.remember("The sales tax comes from a helper.", anchors=["shop/vat.py::vat"])
    preview = crew.runs.preview("Add a sales tax", agent="mine", allow=["shop/**", "nope/"])
    run = crew.run(HONEST)
    for text in (preview.brief.text, crew.prompts[-1]):
        assert "Name every constant" in text and "added to cents" in text and "signed too" in text
        assert "from a helper" not in text and "never rounded" not in text
    assert preview.has_uncommitted_code and preview.matches["shop/**"] > preview.matches["nope/"] == 0
    assert run.state == "verified" and ".moorline" not in crew.runs.diff(run.id)


def test_a_merged_run_names_the_branch_that_it_went_into(crew, repo):
    run = crew.run(HONEST)
    repo.git("switch", "-c", "release")
    with pytest.raises(VersionConflict, match="release is checked out"):
        crew.runs.merge(run.id, into=run.target)
    assert crew.runs.merge(run.id, into="release").target == "release"


def test_a_merge_conflict_stays_on_the_record(crew, repo):
    run = crew.run(HONEST)
    repo.write({"shop/tax.py": "RATE = 1\n"})
    repo.commit()
    with pytest.raises(Refused, match="conflicts"):
        crew.runs.merge(run.id)
    assert "shop/tax.py" in crew.runs.get(run.id).reason


def test_a_cancelled_follow_up_keeps_no_passed_checks(crew):
    run = crew.run(HONEST)
    crew.script(BREAKS_ADD + WAITS)
    crew.runs.retry(run.id, "Change add", detach=True)
    until((crew.notes / "started").exists)
    cancelled = crew.runs.cancel(run.id)
    assert cancelled.commit != run.commit and cancelled.checks == []


def test_an_interrupted_run_shows_its_work(crew, repo):
    crew.script(HONEST + WAITS)
    driver = crew.spawn("run", "Add a tax", "--agent", "mine")
    until((crew.notes / "started").exists)
    driver.kill()
    driver.wait()
    [run] = crew.runs.list()
    assert "+def tax" in crew.runs.diff(run.id)
    assert crew.runs.states() == {run.id: "interrupted"}


def test_a_goal_is_not_failed_once_its_task_is_fixed_and_takes_a_follow_up(crew):
    crew.script(BREAKS_ADD)
    goal = crew.goals.start(plan(("tax", ["shop/**"], [])))
    assert goal.state == "failed" and crew.runs.states() == {}
    crew.script("replace('shop/money.py', ' - ', ' + ')\n" + HONEST)
    crew.runs.retry(goal.tasks[0].run, "Leave add alone.")
    assert crew.goals.states() == {goal.id: "interrupted"}
    assert crew.goals.resume(goal.id).state == "verified"
    crew.script("write('notes.txt', 'More')")
    followed = crew.goals.resume(goal.id, "Write it down.")
    assert followed.state == "verified" and "Write it down." in crew.prompts[-1]
    assert "+More" in crew.goals.diff(goal.id)


def test_planning_in_the_background_is_cancelled_resumed_and_started_once(crew):
    crew.script(WAITS)
    draft = crew.goals.start_planning("Grow the shop", agent="mine")
    until((crew.notes / "started").exists)
    assert crew.goals.cancel(draft.id).state == "cancelled" and crew.worktrees() == 0
    crew.script(f"write('moorline-plan.toml', {plan(('tax', ['shop/**'], []))!r})")
    assert crew.goals.resume(draft.id).state == "planned"
    text = crew.goals.planned(draft.id).text
    crew.script(HONEST)
    goal = crew.goals.start(text, replaces=draft.id)
    assert crew.goals.states() == {goal.id: "verified"}
    with pytest.raises(NotFound):
        crew.goals.start(text, replaces=draft.id)


@pytest.mark.parametrize(
    ("typed", "patterns"),
    [
        ("a/** b/**", ["a/**", "b/**"]),
        ("*.{py, txt},docs/\n!x", ["*.{py, txt}", "docs/", "!x"]),
        ('"my docs/**", [a,b].py', ["my docs/**", "[a,b].py"]),
        (" , ", []),
        ("\u201ca/**\u201d `b/**`\uff0cc", ["a/**", "b/**", "c"]),
        ('["a/**", "my docs/**"]', ["a/**", "my docs/**"]),
    ],
)
def test_a_typed_list_of_patterns_is_split(typed, patterns):
    assert split_patterns(typed) == patterns


def test_two_patterns_in_one_are_refused_before_any_attempt(crew):
    with pytest.raises(Refused, match="several patterns"):
        crew.run(HONEST, allow=["a/** b/**"])
