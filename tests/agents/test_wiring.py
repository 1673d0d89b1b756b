"""`init` and `uninstall` in real repositories."""

import json
import os
import shutil

import pytest

from moorline.agents.registry import all_clients
from moorline.base import jsonc
from moorline.base.errors import NotAllowed, Refused
from tests.scratch import Repo

EVERY = [client.name for client in all_clients() if not client.global_only]
THEIRS = {
    "AGENTS.md": "\ufeff# Ours\r\n\r\nNo final line end",
    "GEMINI.md": "",
    ".gitattributes": "*.png binary\n",
    ".mcp.json": '{ /* keep */ "u": "http://a//b", }',
    ".claude/settings.json": '{\n\t"hooks": {\n\t\t"Stop": [{"hooks": [{"command": "say"}]}] // mine\n\t}\n}\n',
    ".codex/config.toml": '# mine\nmodel = "x"\n\n[mcp_servers.other]\ncommand = "y"\n',
}
# What removal alone cannot tell from Moorline's own.
THEIR_EMPTY = {
    ".gemini/settings.json": '{"hooks": {}, "mcpServers": {\n}}',
    ".cursor/hooks.json": '{"version": 1}\n',
    ".moorline/config.toml": '[agents.codex]\ntrust = "read-only"\n\n[run]\nattempts = 2',
    "opencode.json": "{}",
}


def snapshot(root):
    paths = (path for path in root.rglob("*") if ".git" not in path.relative_to(root).parts)
    return {
        path.relative_to(root).as_posix(): os.readlink(path)
        if path.is_symlink()
        else path.is_dir() or path.read_bytes()
        for path in paths
    }


@pytest.fixture
def clone(repo, tmp_path):
    def make():
        repo.commit()
        repo.git("clone", "-q", ".", tmp_path / "clone")
        made.append(Repo(tmp_path / "clone"))
        return made[0]

    made = []
    yield make
    for each in made:
        each.close()


def test_init_twice_then_uninstall_gives_every_byte_back(repo, project):
    repo.write({**THEIRS, **THEIR_EMPTY})
    (repo.root / "CLAUDE.md").symlink_to("AGENTS.md")
    (repo.root / ".kiro").mkdir()
    before, git_config = snapshot(repo.root), repo.read(".git/config")

    assert project.wiring.init(EVERY).skipped == []
    assert project.wiring.init(EVERY).changes == []

    assert (repo.root / "CLAUDE.md").is_symlink()
    assert repo.read("AGENTS.md").count("moorline:begin") == 1
    assert repo.read("AGENTS.md").startswith(THEIRS["AGENTS.md"])
    assert repo.read(".mcp.json").startswith('{ /* keep */ "u": "http://a//b",')
    assert jsonc.load(repo.read(".claude/settings.json"))["hooks"]["Stop"][0] == {
        "hooks": [{"command": "say"}]
    }
    project.wiring.uninstall()
    assert snapshot(repo.root) == before
    assert repo.read(".git/config") == git_config and not (repo.root / ".git/hooks/pre-commit").exists()


def test_a_fresh_clone_changes_no_tracked_file_and_can_uninstall(repo, project, clone, monkeypatch):
    repo.write({**THEIRS, "GEMINI.md": "Hello\n\n"})
    before = snapshot(repo.root)
    project.wiring.init(EVERY, trust="propose-only")
    teammate = clone()
    monkeypatch.setenv("MOORLINE_CLIENTS", "cursor")

    assert teammate.open().wiring.init().clients == EVERY

    assert teammate.git("status", "--porcelain") == ""
    assert "merge-driver" in teammate.git("config", "merge.moorline.driver")
    teammate.open().wiring.uninstall()
    assert snapshot(teammate.root) == before


def test_a_checkout_with_other_line_ends_is_current(repo, project):
    project.wiring.init(EVERY)
    project.rules.add("Use cents.", paths=["shop/"])
    files = {path: data for path, data in snapshot(repo.root).items() if isinstance(data, bytes)}
    repo.write({path: data.replace(b"\n", b"\r\n") for path, data in files.items()})
    assert project.wiring.init().changes == []


def test_uninstall_keeps_memories_and_later_edits(repo, project):
    project.wiring.init(["claude"])
    saved = project.rules.add("Use cents.", paths=["shop/"])
    repo.write({"CLAUDE.md": repo.read("CLAUDE.md") + "Mine.\n"})
    repo.replace(".mcp.json", '"mcpServers": {', '"mcpServers": {"mine": {},')
    project.settings.write({"run.attempts": 2})

    project.wiring.uninstall()

    assert repo.read("CLAUDE.md") == "Mine.\n"
    assert json.loads(repo.read(".mcp.json")) == {"mcpServers": {"mine": {}}}
    assert project.settings.get("run.attempts") == 2 and project.wiring.clients() == []
    assert project.memory.get(saved.id).text.strip() == "Use cents."
    assert not (repo.root / ".claude").exists()


def test_one_agent_can_leave(repo, project):
    project.wiring.init(["claude"])
    before = snapshot(repo.root)
    assert project.wiring.init(["Codex, cursor"]).clients == ["claude", "codex", "cursor"]
    project.wiring.uninstall(["codex", "cursor"])
    after = snapshot(repo.root)
    assert after.pop(".moorline/config.toml").split() == before.pop(".moorline/config.toml").split()
    assert after == before


def test_init_fixes_its_entries_and_keeps_fields_that_the_user_added(repo, project):
    project.wiring.init(["claude"])
    repo.replace(".mcp.json", '"command": "moorline"', '"command": "/gone", "env": {"A": "1"}')
    repo.replace(".claude/settings.json", "exec moorline-hook claude", "exec moorline-hook")
    assert all(probe.problem for probe in project.wiring.probes())
    project.wiring.init()
    server = json.loads(repo.read(".mcp.json"))["mcpServers"]["moorline"]
    assert (server["command"], server["env"]) == ("moorline", {"A": "1"})
    assert all(not probe.problem and not probe.is_outdated for probe in project.wiring.probes())


@pytest.mark.parametrize(
    ("path", "content", "cause"),
    [
        (".mcp.json", '{"u":', "not valid JSON"),
        (".mcp.json", '{"mcpServers": []}', "mcpServers is not an object"),
        (".mcp.json", "{}".encode("utf-16"), "not UTF-8"),
        (".codex/config.toml", "model = ", "not valid TOML"),
        ("CLAUDE.md", "Mine\n<!-- moorline:begin -->\nMore of mine\n", "moorline:begin on line 2"),
        (".opencode/plugins/moorline.js", "// mine", "did not write it"),
    ],
)
def test_a_broken_file_is_named_and_left_alone(repo, path, content, cause):
    repo.write({path: content})
    before = (repo.root / path).read_bytes()
    ran = repo.cli("init", "--agents", "claude,codex,opencode")
    assert ran.code == 1 and f"Left {path} alone" in ran.out and cause in ran.out
    assert (repo.root / ".claude/settings.json").exists()
    repo.cli("uninstall")
    assert (repo.root / path).read_bytes() == before


def test_a_link_out_of_the_repository_is_not_followed(repo, project, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (repo.root / ".claude").symlink_to(outside)
    (repo.root / "CLAUDE.md").symlink_to(".git/config")
    skipped = project.wiring.init(["claude"]).skipped
    assert {each.path for each in skipped} == {".claude/settings.json", "CLAUDE.md"}
    assert list(outside.iterdir()) == [] and "moorline:begin" not in repo.read(".git/config")


def test_a_dry_run_shows_a_diff_and_writes_nothing(repo):
    repo.write(
        {
            ".mcp.json": '{"u": "postgres://u:FAKEPASS123@db/x"}',
            ".git/hooks/pre-commit": "#!/usr/bin/env node\n",
        }
    )
    before, git_config = snapshot(repo.root), repo.read(".git/config")
    ran = repo.cli("init", "--agents", "claude", "--dry-run")
    assert repo.cli("init", "--agent", "claude", "--dry-run") == ran
    assert "+<!-- moorline:begin" in ran.out and "FAKEPASS123" not in ran.out
    assert (snapshot(repo.root), repo.read(".git/config")) == (before, git_config)
    assert os.listdir(repo.root / ".git/hooks") == ["pre-commit"]


def test_agents_in_use_are_found(repo, project, monkeypatch, tmp_path):
    (programs := tmp_path / "bin").mkdir()
    (programs / "git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", str(programs))
    nothing = project.wiring.init(dry_run=True)
    assert nothing.clients == ["agents-md"] and "on PATH" in nothing.steps[0]
    (programs / "codex").touch(0o755)
    repo.write({".cursorrules": ""})
    found = project.wiring.init()
    assert found.clients == ["codex", "cursor"] and any("/hooks" in step for step in found.steps)
    assert not any("/hooks" in step for step in project.wiring.init(["claude"]).steps)


def test_no_agent_and_unknown_agents(repo):
    assert repo.cli("init", "--agents", "claud").code == 2 and repo.git("status", "--porcelain") == ""
    assert repo.cli("init", "--agents", "none", "--json").json["clients"] == []
    assert sorted(repo.git("status", "--porcelain").split()[1::2]) == [
        ".gitattributes",
        ".ignore",
        ".moorline/",
    ]


def test_an_agent_may_init_but_not_raise_a_level_or_uninstall(repo, project):
    project.wiring.init(["claude"], trust="capture-only")
    agent = repo.open("claude")
    agent.wiring.init(["claude", "codex"])
    with pytest.raises(NotAllowed, match="raise claude"):
        agent.wiring.init(["claude"], trust="trusted-local")
    with pytest.raises(NotAllowed):
        agent.wiring.uninstall()
    assert (agent.actor.level, repo.open("codex").actor.level) == ("capture-only", "trusted-local")
    project.wiring.init(["claude"], trust="propose-only")
    assert agent.actor.level == "propose-only"


def test_the_home_is_written_only_on_request(repo, project, home):
    before = snapshot(home)
    with pytest.raises(Refused, match="--global"):
        project.wiring.init(["claude-desktop"])
    project.wiring.init(EVERY)
    assert snapshot(home) == before
    project.wiring.init(["claude-desktop"], global_=True)
    [file] = home.rglob("claude_desktop_config.json")
    [server] = json.loads(file.read_text())["mcpServers"].values()
    assert server["args"] == ["mcp", "--agent", "claude-desktop", "--project", str(repo.root)]
    committed = b"".join(data for data in snapshot(repo.root).values() if isinstance(data, bytes))
    assert not any(str(path).encode() in committed for path in (repo.root, home, Repo.programs))
    project.wiring.uninstall(global_=True)
    assert snapshot(home) == before


def test_a_folder_without_git(tmp_path):
    (folder := tmp_path / "plain").mkdir()
    assert Repo(folder).cli("init", "--agents", "claude").code == 0
    assert Repo(folder).cli("uninstall").code == 0 and snapshot(folder) == {}


def test_init_names_the_files_that_a_commit_would_leave_out(repo, project):
    assert not any("Git ignores" in step for step in project.wiring.init(["claude"], dry_run=True).steps)
    repo.write({".gitignore": ".mcp.json\nCLAUDE.md\n"})
    assert project.wiring.init(["claude"]).steps[-1].startswith("Git ignores .mcp.json, CLAUDE.md. ")
