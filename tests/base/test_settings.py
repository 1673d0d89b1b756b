import pytest
from platformdirs import user_data_path

from moorline import Broken, NotAllowed, Refused
from moorline.core.actors import agent_in_environment
from moorline.core.workspace import user_home

CONFIG = ".moorline/config.toml"


def test_layers_in_order(repo, project, monkeypatch):
    settings = project.settings
    seen = [settings.lookup("run.attempts")]
    settings.write({"run.attempts": "4"}, "user")
    seen.append(settings.lookup("run.attempts"))
    repo.write({CONFIG: "\ufeff\r\n[Run]\r\nAttempts = 5\r\n"})
    seen.append(settings.lookup("run.attempts"))
    monkeypatch.setenv("MOORLINE_RUN_ATTEMPTS", "6")
    seen.append(settings.lookup("run.attempts"))
    assert [entry[1:] for entry in seen] == [
        (3, "default"),
        (4, "user"),
        (5, "project"),
        (6, "MOORLINE_RUN_ATTEMPTS"),
    ]


def test_no_variable_raises_an_agents_trust(repo, monkeypatch):
    monkeypatch.setenv("MOORLINE_AGENTS_BOT_TRUST", "trusted-local")
    assert repo.open("bot").actor.level == "read-only"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[run]\nchekcs = []", "Did you mean run.checks"),
        ("[run]\nattempts = true", "whole number"),
        ("[run\n", "line 1"),
        ("version = 2", "newer Moorline"),
        ("[agents.bot]\ntrust = 'root'", "read-only"),
    ],
)
def test_a_broken_file_is_not_a_missing_one(repo, project, text, cause):
    repo.write({CONFIG: text})
    with pytest.raises(Broken, match=cause):
        project.settings.get("run.attempts")


def test_writing_keeps_comments_line_ends_and_spelling(repo, project):
    repo.write({CONFIG: "# Ours.\r\n[Run]\r\nAttempts = 2  # Enough.\r\n"})
    project.settings.write({"run.attempts": 4})
    assert repo.read(CONFIG) == "# Ours.\r\n[Run]\r\nAttempts = 4  # Enough.\r\n"


def test_commands_need_trust_and_need_it_again_when_they_change(repo, project):
    repo.write({CONFIG: '[run]\nchecks = ["pytest"]\n'})
    with pytest.raises(NotAllowed, match="trust project"):
        project.settings.get("run.checks")
    project.trust.project()
    project.settings.write({"run.attempts": 1})
    assert project.settings.get("run.checks") == ["pytest"]
    repo.write({".moorline/plugins/new.py": "print()"})
    assert not project.settings.is_trusted()


def test_state_from_a_newer_moorline_is_refused_and_older_state_is_migrated(project):
    state, first = project.workspace.state, "CREATE TABLE things (a TEXT DEFAULT ';')"
    state.migrate("things", [first]).execute("INSERT INTO things DEFAULT VALUES")
    state.migrate("things", [first, "ALTER TABLE things ADD COLUMN b DEFAULT 2"])
    assert state.execute("SELECT * FROM things").fetchall() == [(";", 2)]
    with pytest.raises(Refused, match="newer Moorline"):
        state.migrate("things", [first])


@pytest.mark.parametrize(
    ("value", "agent"), [("github_copilot_vscode_agent", "copilot"), ("other", "unknown")]
)
def test_the_shared_marker_names_copilot_and_no_other_agent(monkeypatch, value, agent):
    monkeypatch.setenv("AI_AGENT", value)
    assert agent_in_environment() == agent


@pytest.mark.parametrize("xdg", ["", "relative", "/srv/data"])
def test_the_default_home_is_the_platforms_data_folder(monkeypatch, xdg):
    monkeypatch.delenv("MOORLINE_HOME")
    monkeypatch.setenv("XDG_DATA_HOME", xdg)
    assert user_home() == user_data_path("moorline", appauthor=False)


def test_line_ends_that_toml_forbids_are_named(repo):
    repo.write({".moorline/config.toml": "[run]\rattempts = 2\r"})
    assert "CR alone" in repo.cli("config", "list").err


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x = " + "[" * 5000 + "]" * 5000, "nested"),
        ("x = " + "[" * 60 + "]" * 60, "nested"),
        ("x = " + "{a = " * 5000 + "1" + "}" * 5000, "nested"),
        ("a." * 100_000 + "a = 1", "nested"),
        ("[" + '"a" . ' * 30_000 + "a]", "nested"),
        ("version = " + "1" * 5000, "not valid TOML"),
        ("# a comment\n" * 30_000, "limit of 256 KB"),
    ],
    ids=range(7),
)
def test_settings_past_a_limit_are_refused_by_name(repo, text, cause):
    repo.write({CONFIG: text})
    for command in (["config", "list"], ["config", "set", "run.attempts", "2"]):
        error = repo.cli(*command).err
        assert cause in error and "config.toml" in error
    assert repo.read(CONFIG) == text


@pytest.mark.parametrize(
    ("line", "cause"),
    [("attempts =\u00a02", "no-break space"), ("timeout = \u201c5m\u201d", "curly"), ("```", "code fence")],
)
def test_what_comes_with_pasted_text_is_named(repo, line, cause):
    repo.write({CONFIG: f"[run]\n{line}\n"})
    assert cause in repo.cli("config", "list").err
