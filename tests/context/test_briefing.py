import pytest

from moorline import Refused

DELIVER = "Webhook receivers must catch up from the orders feed."


def test_labels(repo, project):
    agent = repo.open("claude", "trusted-local")
    agent.memory.remember("Webhook drafts exist.", anchors=["shop/webhooks.py::post"])
    project.memory.remember(DELIVER, anchors=["shop/webhooks.py::deliver"])
    project.memory.remember("Webhook signing is weak.", anchors=["shop/webhooks.py::sign"])
    project.memory.remember("Webhook owners sit upstairs.")
    signing = "def sign(payload):\n    return hash(payload)\n"
    repo.replace("shop/webhooks.py", signing, "")
    repo.write({"shop/signing.py": signing})
    repo.replace("shop/webhooks.py", '"https"', '"http"')
    agent.memory.remember("Webhook money is a draft.", anchors=["shop/money.py::Money"])
    lines = project.briefing.brief("webhook").text.splitlines()

    def label(words):
        return next(line for line in lines if words in line).partition("] ")[0]

    assert "agent-written" in label("is a draft")
    assert "suspect" in label("orders feed") and "post" in label("orders feed")
    assert "shop/signing.py::sign" in label("is weak")
    assert "unanchored" in label("upstairs") and "agent-written" not in label("upstairs")
    assert "drafts exist" not in "".join(lines)


def test_a_withheld_memory_is_only_a_hash_an_anchor_and_a_reason(repo, project):
    saved = project.memory.remember(DELIVER, anchors=["shop/webhooks.py::deliver"], title="Zanzibar webhook")
    repo.replace("shop/limits.py", "3", "5")
    briefing = project.briefing
    asked = [
        briefing.context("webhook receivers"),
        briefing.context(path="shop/webhooks.py"),
        briefing.brief("webhook receivers"),
    ]
    for found in asked:
        assert f"{saved.id[-10:]}: shop/webhooks.py::deliver changed" in found.text
    said = repr([*asked, briefing.context()]).lower()
    assert "zanzibar" not in said and "orders feed" not in said


def test_a_file_has_its_rules_memories_failures_and_history(repo, project):
    project.memory.remember(DELIVER, anchors=["shop/webhooks.py::deliver"])
    project.rules.add("Log every attempt.", paths=["shop/web*.py"])
    project.rules.add("Never use floats.", paths=["shop/money.py"])
    project.failures.capture(
        "make", "fatal: no receiver", fix="Start one.", anchors=["shop/webhooks.py::post"]
    )
    text = repo.cli("context", "--path", "shop/webhooks.py").out
    assert all(part in text for part in (DELIVER, "Log every attempt.", "Start one.", "Open the shop"))
    assert "floats" not in text


def test_a_brief(repo, project):
    project.memory.remember(DELIVER, anchors=["shop/webhooks.py::deliver"])
    project.failures.capture("make", "fatal: webhook refused", fix="Start a receiver.")
    project.rules.add("Keep functions short.")
    project.rules.add("Never use floats.", paths=["shop/money.py"])
    project.settings.write({"run.checks": ["pytest -q"]})
    project.contracts.start("Retry later", allow=["shop/webhooks.py"])
    text = project.briefing.brief(
        "deliver a webhook", paths=["shop/web*"], notes=["Wave one renamed post."]
    ).text
    wanted = (
        DELIVER,
        "Start a receiver.",
        "functions short",
        "pytest -q",
        "Retry later",
        "def deliver",
        "Wave one",
    )
    assert [part for part in wanted if part not in text] == []
    assert "floats" not in text
    small = repo.cli("brief", "deliver a webhook", "--budget", 300, "--json").json
    assert len(small["text"]) <= 300 and "pytest -q" in small["text"] and small["left_out"]


def test_status_does_not_count_checkpoints_as_memories(repo, project):
    project.memory.remember("`deliver` gives up.")
    life = repo.open("bot", "trusted-local").lifecycle
    life.start("s1", goal="Retry for a day")
    life.touch("s1", ["shop/limits.py"], edit=True)
    life.end("s1")
    assert "Retry for a day" in life.start("s2")
    status = project.briefing.status()
    assert (status.memories, status.verdicts["unanchored"], status.usefulness.injected) == (1, 0, 1)


def test_status_counts_what_agents_got_and_not_previews(repo, project):
    project.memory.remember(DELIVER, anchors=["shop/webhooks.py::deliver"])
    project.memory.remember("Money is cents.", anchors=["shop/money.py::Money"])
    project.briefing.context(path="shop/money.py")
    lifecycle = repo.open("claude").lifecycle
    given = lifecycle.touch("s", ["shop/webhooks.py"])
    repo.replace("shop/limits.py", "3", "5")
    given += lifecycle.touch("s", ["shop/webhooks.py"])
    status = repo.cli("status", "--json").json
    assert (status["served"], status["withheld"], status["never_used"]) == (1, 1, 1)
    assert (status["injections"], status["characters_injected"]) == (2, len(given))
    assert status["verdicts"]["stale"] == status["verdicts"]["fresh"] == 1
    assert [entry.action for entry in project.audit.entries(2)] == ["withheld", "injected"]


def test_bad_input(project):
    for given in ({"budget": -1}, {"path": "../other"}):
        with pytest.raises(Refused):
            project.briefing.context(**given)
    with pytest.raises(Refused):
        project.briefing.brief(" ")
