"""Every way of saving text says what was taken out of it, and refuses an unclosed `<private>`."""

import pytest

from moorline import Refused
from moorline.mcp.server import Server
from tests.hooks.agent import Agent
from tests.interfaces import mcp_session, tool_caller

MASKED = "Use the replica.\nThe staging password is correcthorse"
UNCLOSED = "Use the replica.\nA <private> base hides its members."
COMMANDS = {
    "remember": lambda text, id: ["remember", text],
    "remember --file": lambda text, id: ["remember", "Notes", "--file", "notes.md"],
    "edit": lambda text, id: ["edit", id, "--text", text],
    "verify": lambda text, id: ["verify", id, "--text", text],
    "rule add": lambda text, id: ["rule", "add", text],
    "session start": lambda text, id: ["session", "start", text],
    "session observe": lambda text, id: ["session", "observe", text],
    "session checkpoint": lambda text, id: ["session", "checkpoint", text],
    "failure capture": lambda text, id: [
        "failure",
        "capture",
        "make",
        "--error",
        "Error: no db",
        "--fix",
        text,
    ],
}


@pytest.fixture
def id(project):
    project.sessions.start("Work")
    return project.memory.remember("Delivery gives up.").id


@pytest.mark.parametrize("command", COMMANDS.values(), ids=COMMANDS)
def test_a_command_reports_a_mask_and_refuses_an_unclosed_tag(repo, id, command):
    repo.write({"notes.md": UNCLOSED})
    refused = repo.cli(*command(UNCLOSED, id))
    assert refused.code == 2 and "`<private>` at line 2" in refused.err
    repo.write({"notes.md": MASKED})
    saved = repo.cli(*command(MASKED, id))
    assert saved.out.count("Masked: password at line 2, column 25") == 1 and "correcthorse" not in saved.out


@pytest.mark.parametrize("format", ["okf", "wiki"])
def test_an_import_reports_a_mask_and_leaves_out_a_file_with_an_unclosed_tag(repo, format):
    repo.write(
        {f"in/{name}.md": f"---\ntype: fact\n---\n{text}" for name, text in (("a", MASKED), ("b", UNCLOSED))}
    )
    imported = repo.cli("import", str(repo.root / "in"), "--format", format)
    assert imported.out.count("Masked: password at line 2, column 25") == 1 and "a.md." in imported.out
    assert "Left out b.md: The `<private>`" in imported.out and "Imported 1 item" in imported.out


@pytest.mark.parametrize("tool", ["remember", "edit", "verify", "failure_capture", "wiki_import"])
def test_a_tool_reports_a_mask(repo, tool):
    project = repo.open("bot", trust="trusted-local")
    id = project.memory.remember("Delivery gives up.").id
    repo.write({"wiki/a.md": f"---\npage_type: concept\n---\n{MASKED}"})
    with mcp_session(Server(project, all_tools=True)) as session:
        call = tool_caller(*session)
        arguments = {
            "remember": {"text": MASKED},
            "edit": {"id": id, "text": MASKED},
            "verify": {"id": id, "text": MASKED, "token": call("get", id=id).get("token", "")},
            "failure_capture": {"command": "make", "error": "Error: no db", "fix": MASKED},
            "wiki_import": {"path": "wiki"},
        }
        [redaction] = call(tool, **arguments[tool])["redactions"]
        assert (redaction["kind"], redaction["line"], redaction["column"]) == ("password", 2, 25)
        with pytest.raises(Refused, match="never closed"):
            call("remember", text=UNCLOSED)


def test_a_log_hides_an_unclosed_section_and_its_checkpoint_is_still_saved(repo, project):
    agent = Agent(repo)
    agent.prompt("Explain `<private>` and the stray </private> tag")
    agent.prompt("Deploy with <private>swordfish")
    agent.end()
    [session] = project.sessions.list()
    assert session.checkpoint and "Deploy with [redacted]" in project.sessions.show(session.id).summary


def test_passwords_reach_no_file_name_index_or_log(repo, project, home):
    notes = {
        "swordfish": "db password: swordfish",
        "correcthorse": "The staging password is correcthorse",
        "5ecret": "password: $uper5ecret!9",
        "9fqx": "Use postgres://app:Zk3/9fQx+a@db.internal/x",
        "s3cr3t": "Use redis-cli -a S3cr3tPassw0rd",
    }
    agent = Agent(repo)
    for text in notes.values():
        project.memory.remember(text)
        agent.prompt(text)
        agent.shell(f"echo {text}")
    agent.end()
    files = [path for folder in (repo.root, home) for path in folder.rglob("*") if path.is_file()]
    stored = b"".join(str(path).encode() + path.read_bytes() for path in files).lower()
    assert [secret for secret in notes if secret.encode() in stored] == []
