import re

import pytest

from moorline.base.errors import Broken, Refused
from moorline.runs.plans import EXAMPLE, next_wave, parse_plan
from moorline.runs.records import Task
from tests.runs.crew import plan

TASK = "task = prompt.split()[3]\n"


def states(goal):
    return {task.id: task.state for task in goal.tasks}


def test_later_waves_learn_from_earlier_ones_and_nothing_leaks_before_the_merge(crew):
    crew.script(
        TASK + "write(f'shop/{task}.py', 'X = 1')\n"
        "if task == 'tax':\n"
        "    memory().remember('Grow the shop with do report in whole euros.')\n"
        "    memory().remember('Grow the shop: do report needs the ledger.', type='observation')\n"
        "assert task != 'report' or os.path.exists('shop/tax.py')"
    )
    tasks = (
        ("tax", ["shop/tax.py"], []),
        ("fee", ["shop/fee.py"], []),
        ("report", ["shop/report.py"], ["tax"]),
    )
    goal = crew.goals.start(plan(*tasks))
    assert goal.state == "verified", goal
    assert "Files changed: 3. Lines: 3." in [check.detail for check in goal.checks]
    assert "whole euros" in crew.prompts[2] and "needs the ledger" in crew.prompts[2]
    assert crew.is_untouched() and not crew.project.memory.recall("report").results
    with pytest.raises(Refused, match="task of a goal"):
        crew.runs.merge(goal.tasks[0].run)
    with pytest.raises(Refused, match="id of a goal"):
        crew.runs.discard(goal.id)

    crew.repo.write({"tests/test_no_fee.py": "import os\nassert not os.path.exists('shop/fee.py')\n"})
    crew.repo.commit()
    assert f"`moorline goal resume {goal.id}`" in crew.goals.merge(goal.id).reason
    crew.repo.git("revert", "--no-edit", "HEAD")
    assert all(check.ok for check in crew.goals.resume(goal.id).checks)
    assert crew.repo.cli("goal", "merge", goal.id).code == 0
    assert crew.repo.read("shop/fee.py") and crew.repo.read("shop/report.py")
    assert len(crew.project.memory.recall("report").results) == 2 and crew.worktrees() == 0
    assert crew.repo.cli("goal", "merge", goal.id).code == 2


def test_a_conflict_is_settled_as_the_message_says(crew):
    crew.script(
        "write('shop/tax.py', 'RATE = 5\\n'); memory().remember('Tax is odd.')\n"
        "memory().remember('Tax audit is in March.', type='observation')"
    )
    goal = crew.goals.start(plan(("tax", ["shop/tax.py"], [])))
    crew.repo.write({"shop/tax.py": "RATE = 7\n"})
    crew.base = crew.repo.commit()
    refused = crew.repo.cli("goal", "merge", goal.id)
    assert refused.code == 2 and "in shop/tax.py." in refused.err and crew.is_untouched()
    by_hand, add, commit, finish = (said.split()[1:] for said in re.findall("`(.*?)`", refused.err))

    assert "CONFLICT" in crew.repo.git(*by_hand, check=False)
    assert "under way" in crew.repo.cli(*finish).err
    crew.repo.write({"shop/tax.py": "RATE = 6\n", "shop/money.py": "not Python"})
    crew.repo.git(*add, "shop")
    crew.repo.git(*commit, "--no-edit")
    failed = crew.repo.cli(*finish)
    assert failed.code == 1 and "Commit a fix, and merge again" in failed.out

    crew.repo.git("checkout", crew.base, "shop/money.py")
    crew.repo.commit()
    assert crew.repo.cli(*finish).code == 0 and crew.goals.get(goal.id).state == "merged"
    served = {found.type: found.status for found in crew.project.memory.recall("tax").results}
    assert served["fact"] == "stable" and "observation" in served
    assert crew.repo.read("shop/tax.py") == "RATE = 6\n" and not crew.repo.git("status", "--porcelain")


def test_a_goals_branch_is_not_moved_or_removed_under_a_person(crew):
    crew.script(TASK + "assert task == 'a' or (notes / 'fixed').exists()\nwrite(f'{task}.txt', 'x')")
    goal = crew.goals.start(plan(("a", ["a.txt"], []), ("b", ["b.txt"], ["a"])))
    crew.repo.git("switch", goal.branch)
    with pytest.raises(Refused, match="is checked out in"):
        crew.goals.discard(goal.id)
    (crew.notes / "fixed").touch()
    assert "is checked out in" in crew.goals.resume(goal.id).reason
    assert not crew.repo.git("status", "--porcelain")
    crew.repo.git("switch", "main")
    assert crew.goals.resume(goal.id).state == "verified" and len(crew.prompts) == 3


def test_a_failed_task_blocks_only_its_dependants_until_it_is_resumed(crew):
    crew.script(TASK + "assert task != 'a' or (notes / 'fixed').exists()\nwrite(f'{task}.txt', 'x')")
    (crew.notes / "plan.toml").write_text(
        plan(("a", ["a.txt"], []), ("b", ["b.txt"], ["a"]), ("c", ["c.txt"], []))
    )
    ran = crew.repo.cli("goal", "run", crew.notes / "plan.toml", "--json")
    goal = crew.goals.get(ran.json["id"])
    assert ran.code == 1 and states(goal) == {"a": "failed", "b": "blocked", "c": "integrated"}
    with pytest.raises(Refused, match="only verified work"):
        crew.goals.merge(goal.id)
    (crew.notes / "fixed").touch()
    assert crew.goals.resume(goal.id).state == "verified" and len(crew.prompts) == 4
    kept = crew.goals.discard(goal.id).kept
    assert crew.repo.git("show", f"{kept[0]}:b.txt") == "x" and crew.repo.git("branch") == "* main"


@pytest.mark.soak
def test_tasks_that_pass_alone_and_fail_together_are_not_both_integrated(crew):
    crew.script(TASK + "write(f'tests/test_{task}.py', 'import os\\nassert len(os.listdir(\"tests\")) == 2')")
    goal = crew.goals.start(plan(("a", ["tests/test_a.py"], []), ("b", ["tests/test_b.py"], [])))
    assert sorted(states(goal).values()) == ["failed", "integrated"]
    assert any("fails together" in task.reason for task in goal.tasks)


def test_an_agent_drafts_a_plan_and_fixes_it(crew):
    crew.configure(attempts=2)
    crew.script(f"write('moorline-plan.toml', {EXAMPLE!r} if 'Unknown key' in prompt else 'taks = 1')")
    draft = crew.goals.plan("Take orders", agent="mine")
    intent, tasks = parse_plan(draft.path.read_text())
    assert (intent, tasks[1].after, tasks[1].agent) == ("Take orders", ["model"], "mine")
    assert crew.is_untouched() and crew.worktrees() == 0 and crew.goals.list() == []


@pytest.mark.parametrize(
    ("first", "second", "together"),
    [
        (["shop/a.py"], ["shop/b.py"], True),
        (["docs/"], ["shop/**"], True),
        (["shop/*.py"], ["shop/*.md"], True),
        (["new/**"], ["new/deep/a.py"], False),
        (["new/"], ["*.rs"], False),
        (["shop/m*"], ["shop/*y.py"], False),
        (["shop\\money.py"], ["./shop"], False),
        ([], ["docs/"], False),
        (["docs/"], [], False),
    ],
)
def test_tasks_whose_scopes_overlap_do_not_run_together(first, second, together):
    wave = next_wave([Task("a", "", (), first), Task("b", "", (), second)], ["shop/money.py"])
    assert [task.id for task in wave] == (["a", "b"] if together else ["a"])


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("tasks = [", "not valid TOML"),
        ("version = 2", "newer Moorline"),
        ("tasks = []", "1 to 100"),
        (plan(("a", [], ["b"]), ("b", [], ["a"])), "wait for each other"),
        (plan(("model", [], []), ("b", [], ["modle"])), "Did you mean model"),
        (plan(("a", [], []), ("A", [], [])), "Two tasks"),
        (plan(("a", ["shop/a.py,shop/b.py"], [])), "several patterns"),
        (plan(("../a", [], [])), "cannot be a task's id"),
        (plan(("a", [], [])).replace("scope", "scopes"), "plan:6: .* Did you mean scope"),
    ],
)
def test_a_broken_plan_is_explained(text, said):
    with pytest.raises(Broken, match=said):
        parse_plan(text)


def test_a_plan_reads_the_same_however_it_was_saved():
    typed = "\ufeff" + EXAMPLE.replace("\n", "\r\n").replace('["model"]', '"Model"').replace("scope", "Scope")
    assert parse_plan(typed) == parse_plan(EXAMPLE)


def test_scopes_with_alternatives_overlap_in_files_that_do_not_exist_yet():
    tasks = [
        Task("a", "", scope=["{api,web}/**"]),
        Task("b", "", scope=["{web,cli}/**"]),
        Task("c", "", scope=["db/**"]),
    ]
    assert [task.id for task in next_wave(tasks, [])] == ["a", "c"]


def test_a_goal_is_merged_only_at_the_commit_that_was_shown(crew):
    crew.script(TASK + "write(f'{task}.txt', 'x')")
    goal = crew.goals.start(plan(("a", ["a.txt"], [])))
    assert crew.repo.cli("goal", "merge", goal.id, "--commit", goal.base).code == 2 and crew.is_untouched()
    assert crew.repo.cli("goal", "merge", goal.id, "--commit", goal.commit).code == 0


def test_an_oversize_plan_file_is_refused(repo):
    with open(repo.root / "plan.toml", "wb") as file:
        file.truncate(50_000_000)
    ran = repo.cli("goal", "run", "plan.toml")
    assert ran.code == 2 and "plan.toml is" in ran.err and "limit of 1,000 KB" in ran.err
