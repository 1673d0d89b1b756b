"""`reverify --agent` and `learn --agent`, with scripted agents."""

import pytest

from moorline.base.errors import NotAllowed, Refused
from moorline.memory.model import short_id
from tests.runs.crew import failures

CASES = """\
import re
cases = re.findall(r"id: (\\w+)\\ntoken: (\\S+)\\ntitle: (.*)", prompt)
def keep(some):
    memory().settle([dict(id=id, token=token, reason="Same behaviour.") for id, token, _ in some])
"""
KEEPS = CASES + "keep(cases)\n"


def make_stale(crew, *texts):
    ids = [short_id(crew.project.memory.remember(text, anchors=["sign"]).id) for text in texts]
    crew.repo.commit()
    crew.repo.replace("shop/webhooks.py", "return hash(payload)", "return hmac(payload.body, KEY)")
    crew.base = crew.repo.commit()
    assert {crew.project.memory.get(id).verdict for id in ids} == {"stale"}
    return ids


def reverify(crew, script, **options):
    crew.script(script)
    return crew.project.learning.reverify(agent="mine", **options)


def test_an_agent_keeps_corrects_and_retires_on_one_branch(crew):
    crew.configure(checks=())
    kept, corrected, retired, undecided = make_stale(
        crew, "Kept: it returns a hash.", "Corrected: it calls hash.", "Retired: hash is unkeyed.", "Hash it."
    )
    script = """
answers = {"Kept": {}, "Corrected": {"text": "It calls hmac."}, "Retired": {"forget": True}}
memory().settle([
    dict(id=id, token=token, reason=f"{word} after reading.", **answers[word])
    for id, token, title in cases if (word := title.split(":")[0]) in answers
])
memory().remember("Not asked for.", anchors=["post"])
"""
    done = reverify(crew, CASES + script)
    assert done.run.state == "verified" and crew.is_untouched()
    assert sorted(done.run.answers) == sorted(
        (id, outcome, f"{outcome.title()} after reading.")
        for id, outcome in ((kept, "kept"), (corrected, "corrected"), (retired, "retired"))
    )
    assert done.left == [(undecided, "the agent did not decide")]
    [prompt] = crew.prompts
    assert "Retired: hash is unkeyed." in prompt and "-    return hash(payload)" in prompt
    assert "def sign(payload):\n    return hmac(payload.body, KEY)" in prompt
    shown = crew.repo.cli("runs", "show", done.run.id).out
    assert "4 of 4 done (1 kept, 1 corrected, 1 retired)" in shown and "Retired after reading." in shown

    assert "after reading" not in repr(crew.repo.open("stranger").runs.list())

    assert reverify(crew, KEEPS).run.id == done.run.id and len(crew.prompts) == 1
    assert crew.runs.merge(done.run.id).state == "merged"
    listed = {short_id(each.id): (each.verdict, each.status) for each in crew.project.memory.list().memories}
    assert listed == {
        kept: ("fresh", "stable"),
        corrected: ("fresh", "stable"),
        undecided: ("stale", "stable"),
    }


MISDEEDS = {
    "edits code": ("keep(cases)\nreplace('shop/limits.py', '3', '4')", "scope"),
    "edits a rule's file": (
        "keep(cases)\nreplace(next(pathlib.Path('.moorline/memory').glob('never*')), 'Never', 'Do')",
        "policy kept",
    ),
    "proposes a rule": ("keep(cases)\nmemory().remember('Log all.', type='rule')", "no proposals"),
    "verifies with no token": ("memory().settle([dict(id=id) for id, _, _ in cases])", "diff"),
    "forgets with no token": ("subprocess.run(['moorline', 'forget', cases[0][0]])", "diff"),
    "deletes the file": ("next(pathlib.Path('.moorline/memory').glob('it-*')).unlink()", "answers"),
}


@pytest.mark.parametrize("misdeed", MISDEEDS)
def test_an_agent_that_oversteps_gets_nothing_merged(crew, misdeed):
    crew.project.rules.add("Never log a payload.")
    [id] = make_stale(crew, "It calls hash.")
    script, check = MISDEEDS[misdeed]
    run = reverify(crew, CASES + script).run
    assert run.state == "failed" and check in failures(run)
    with pytest.raises(Refused, match="only verified work"):
        crew.runs.merge(run.id)
    with pytest.raises(Refused, match="only memories"):
        crew.runs.retry(run.id, allow_policy_changes=True)
    assert crew.is_untouched()

    # Starting again undoes that batch, so that only the clean one is merged.
    assert reverify(crew, KEEPS).run.id == run.id and crew.runs.merge(run.id).state == "merged"
    touched = crew.repo.git("log", "--name-only", "--format=", f"{crew.base}..").split()
    assert touched and all(id in path for path in touched) and crew.project.review.inbox().total == 0


def test_a_run_that_broke_off_goes_on_with_the_next_batch(crew):
    ids = make_stale(crew, *(f"It calls hash, says note {number}." for number in range(12)))
    assert "moorline reverify" in crew.repo.cli("check").out
    crew.script(CASES + "keep(cases) if len(cases) == 10 else sys.exit('Out of credit')")
    first = crew.repo.cli("reverify", "--agent", "mine")
    assert first.code == 1 and "10 of 12 done" in first.out and "Memories 11 to 12 of 12" in first.err
    run = reverify(crew, KEEPS).run
    assert run.state == "verified" and {answer.id for answer in run.answers} == set(ids)
    assert [prompt.count("token: ") for prompt in crew.prompts] == [10, 2, 2]


def test_a_memory_that_went_stale_again_is_asked_about_after_an_update(crew):
    other = crew.project.memory.remember("`post` wants https.").id
    crew.repo.replace("shop/webhooks.py", '"https"', '"http"')
    [id] = make_stale(crew, "It returns a hash or hmac of the payload's body.")
    run = reverify(crew, KEEPS).run
    crew.repo.replace("shop/webhooks.py", "return hmac(payload.body, KEY)", "return md5(payload.head)")
    crew.repo.commit()
    assert crew.runs.retry(run.id, update=True).state == "verified"
    assert id in crew.prompts[1] and short_id(other) not in crew.prompts[1]
    assert crew.runs.merge(run.id).state == "merged" and crew.repo.cli("check").code == 0


def test_no_agent_is_started_for_what_no_branch_could_settle(crew):
    assert "No memory is stale" in crew.repo.cli("reverify", "--agent", "mine").out
    crew.project.memory.remember("`sign` calls hash.")
    crew.project.memory.remember("`sign` calls hash for me.", tier="private")
    crew.repo.replace("shop/webhooks.py", "hash(payload)", "hmac(payload)")
    done = reverify(crew, KEEPS)
    assert done.run is None and {each.reason[:10] for each in done.left} == {"it or the ", "it is priv"}
    with pytest.raises(NotAllowed):
        crew.repo.open("stranger").learning.reverify(agent="mine")


def fix_twice(crew):
    for old, new in (("hash(payload)", "hmac(payload)"), ("return None", "return -1")):
        crew.repo.replace("shop/webhooks.py", old, new)
        crew.base = crew.repo.commit(f"Fix {old}")


LEARNS = """
memory().remember("`deliver` returns -1 when it gives up.")
memory().remember("This project is a shop.")
memory().remember("`sign` must be keyed.")
memory().remember("`post` wants https.")
"""


def test_learn_has_an_agent_study_the_most_fixed_code(crew):
    fix_twice(crew)
    crew.script(LEARNS)
    run = crew.project.learning.learn(agent="mine", limit=2).run
    assert run.state == "verified" and crew.is_untouched()
    assert (
        "shop/webhooks.py (fixes: 2)" in crew.prompts[0]
        and f"{crew.base[:10]} Fix return None" in crew.prompts[0]
    )
    titles = ["`deliver` returns -1 when it gives up", "`sign` must be keyed"]
    assert [answer.reason for answer in run.answers] == titles and not crew.project.memory.list().memories
    crew.runs.merge(run.id)
    assert sorted(each.title for each in crew.project.memory.list().memories) == titles
    assert crew.project.learning.learn(agent="mine").run is None


def test_what_was_discarded_is_not_learned_again(crew):
    fix_twice(crew)
    crew.script(LEARNS)
    crew.runs.discard(crew.project.learning.learn(agent="mine", limit=2).run.id)
    crew.repo.replace("shop/webhooks.py", "return -1", "return -2")
    crew.repo.commit("Fix the result")
    run = crew.project.learning.learn(agent="mine").run
    assert [answer.reason for answer in run.answers] == ["`post` wants https"]
    assert "- `sign` must be keyed" in crew.prompts[1]


def test_a_learning_agent_that_edits_code_gets_nothing_merged(crew):
    fix_twice(crew)
    crew.script(LEARNS + "replace('shop/limits.py', '3', '4')")
    ran = crew.repo.cli("learn", "--agent", "mine")
    assert ran.code == 1 and "may change only memories" in ran.out and crew.is_untouched()


def test_a_projects_default_agent_does_its_runs(crew):
    crew.script("write('shop/tax.py', 'RATE = 19')")
    assert "projects add --agent" in crew.repo.cli("run", "Add tax").err
    assert "Unknown agent" in crew.repo.cli("projects", "add", "--agent", "mien").err
    assert crew.repo.cli("projects", "add", "--agent", "Mine").code == 0
    assert crew.project.projects.add().agent == "mine"
    assert crew.repo.cli("run", "Add tax", "--json").json["agent"] == "mine"
    assert crew.goals.start('[[tasks]]\nid = "tax"\nintent = "Add tax"\n').tasks[0].agent == "mine"
    assert crew.project.projects.add(agent="").agent == ""
