"""What came of injected memories, and a session's whole story."""

from tests.hooks.agent import Agent

HOOKS = "shop/webhooks.py"


def remember(project, text, name):
    return project.memory.remember(text, anchors=[f"{HOOKS}::{name}"]).id[-10:]


def test_injected_memories_are_acted_on_corrected_or_unused(repo, project):
    used, corrected = remember(project, "It is weak.", "sign"), remember(project, "It is slow.", "deliver")
    unused = remember(project, "It is strict.", "post")
    agents = [Agent(repo, f"s{number}") for number in range(3)]
    for agent in agents:
        agent.read(HOOKS)
    agents[0].edit(HOOKS, "hash(payload)", "hash(payload)  # Weak.")
    # This one learns of the memory only with its edit, which it has decided on already.
    Agent(repo, "late").edit(HOOKS, "# Weak.", "# Very weak.")
    project.memory.edit(corrected, text="It is quick.")

    outcomes = {
        each.id: (each.sessions, each.acted_on, each.corrected) for each in project.briefing.outcomes()
    }
    assert outcomes == {used: (4, 1, False), corrected: (3, 0, True), unused: (3, 0, False)}
    printed = repo.cli("status").out
    assert "3 (1 acted on, 1 corrected, 1 unused)" in printed and f"{unused} on {HOOKS}::post" in printed


def test_an_anchor_is_noisy_if_its_memory_keeps_being_verified_unchanged(repo, project):
    noisy, right = remember(project, "It is weak.", "sign"), remember(project, "It wants https.", "post")
    for old, new, scheme, new_scheme in (("hash(", "id(", "https", "ftp"), ("id(", "len(", "ftp", "ssh")):
        repo.replace(HOOKS, old, new), repo.replace(HOOKS, scheme, new_scheme)
        project.memory.verify(noisy), project.memory.verify(right, text=f"It wants {new_scheme}.")
    assert project.briefing.usefulness().noisy_anchors == [(f"{HOOKS}::sign", 2, 0)]
    assert f"{HOOKS}::sign: 2 false, 0 true" in repo.cli("status").out


def test_the_story_has_what_was_injected_withheld_asked_and_denied(repo, project):
    id = remember(project, "Zanzibar is weak.", "sign")
    project.rules.add("No deploys.", deny_commands=["make deploy"])
    agent = Agent(repo)
    agent.read(HOOKS)
    assert agent.send("PreToolUse", tool_name="Bash", tool_input={"command": "make deploy"}).deny
    agent.edit(HOOKS, "hash(payload)", "id(payload)")
    agent.stop()

    shown = project.sessions.show(agent.session)
    assert [(entry.kind, entry.subject[:11].rstrip(":")) for entry in shown.story][:7] == [
        ("injected", id),
        ("read", HOOKS[:11]),
        ("denied", "make deploy"),
        ("acted on", id),
        ("edit", HOOKS[:11]),
        ("withheld", id),
        ("asked", id),
    ]
    assert [entry.kind for entry in shown.log] == ["read", "edit"]
    assert "zanzibar" not in repr(shown).lower() and "denied" in repo.cli("session", "show").out
