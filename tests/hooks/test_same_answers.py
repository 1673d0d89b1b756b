"""A server keeps its project open, and must still answer as a new process would after any change."""

import random
import shutil

import pytest

from moorline.agents.registry import client_named
from moorline.hooks import in_process
from tests.hooks.program import payload, run

POLICY = '[[forbidden]]\nfrom = ["shop/money.py"]\nto = ["shop/webhooks.py"]\n'
FUNCTIONS = ("deliver", "post", "sign")
STEPS = 20


def change_something(repo, project, chance, step):
    def toggle(path, text):
        if (repo.root / path).exists():
            (repo.root / path).unlink()
        else:
            repo.write({path: text})

    def remember():
        function = chance.choice(FUNCTIONS)
        project.memory.remember(
            f"Webhook note {step} on {function}.", anchors=[f"shop/webhooks.py::{function}"]
        )

    def edit_code():
        old = repo.read("shop/webhooks.py").rpartition("return ")[2]
        repo.replace("shop/webhooks.py", f"return {old}", f"return hash(payload) + {step}\n")

    def add_guard():
        project.rules.add(f"Guard {step}.", deny_commands=[chance.choice(["make deploy", "make other"])])

    def forget():
        for memory in project.memory.list().memories[:1]:
            project.memory.forget(memory.id)

    def undo_uncommitted():
        repo.git("checkout", "-q", ".")
        repo.git("clean", "-qfd")

    changes = [
        remember,
        remember,
        edit_code,
        add_guard,
        forget,
        repo.commit,
        undo_uncommitted,
        lambda: toggle(".moorline/architecture.toml", POLICY),
        lambda: project.settings.write({"context.file_budget": chance.choice([0, 300, 1200])}),
        lambda: shutil.rmtree(repo.root / ".git/moorline/cache", ignore_errors=True),
    ]
    chance.choice(changes)()


@pytest.mark.parametrize("seed", [1, 2])
def test_both_ways_give_the_same_answers(repo, project, listener, trace, seed):
    chance, claude, answers = random.Random(seed), client_named("claude"), set()
    importing = {"file_path": "shop/money.py", "content": "import shop.webhooks\n"}
    events = [
        ("after_read", {"tool_input": {"file_path": "shop/webhooks.py"}}),
        ("before_shell", {"tool_input": {"command": "make deploy"}}),
        ("before_edit", {"tool_name": "Write", "tool_input": importing}),
    ]
    for step in range(STEPS):
        change_something(repo, project, chance, step)
        for name, fields in events:
            served = run(repo, payload(repo, "claude", name, session_id=f"a{step}", **fields)).stdout.decode()
            event = claude.parse(payload(repo, "claude", name, session_id=f"b{step}", **fields))
            assert served == claude.render(event, in_process.answer(event)).stdout, (step, name)
            answers.add(served)
    assert set(trace()) == {"server"} and len(answers) > 3
