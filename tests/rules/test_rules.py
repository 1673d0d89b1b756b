import pytest

from moorline.base import patterns
from moorline.base.errors import Refused
from moorline.core import workspace
from moorline.rules import regexes
from moorline.rules.rule import Guard
from moorline.shell import Write

FILE = ".moorline/memory/mine.md"


def by_hand(repo, header, text="Leave the limits alone."):
    repo.write({FILE: f"---\n{header}\n---\n{text}\n"})


def titles(rules):
    return [rule.title for rule in rules]


def test_order_and_selection(project):
    add = project.rules.add
    add("Be brief.", type="preference", level="note", tier="private")
    add("Use cents.", paths=["shop/*.{py,pyi}"])
    add("Ask first.", agents=["Codex"])
    add("Zero downtime.", level="Critical")
    listed = project.rules.list
    assert titles(listed()) == ["Zero downtime", "Ask first", "Use cents", "Be brief"]
    assert titles(listed(agent="claude", tier="project")) == ["Zero downtime", "Use cents"]
    assert titles(listed(tier=("private", "knowledge"))) == titles(listed(type="preference")) == ["Be brief"]
    assert titles(listed(path="shop/money.pyi")) == titles(project.rules.scoped("shop/a.py")) == ["Use cents"]
    assert listed(path="README.md") == []


def test_a_remembered_rule_is_standard(project):
    project.memory.remember("Use cents.", type="rule")
    [rule] = project.rules.list()
    assert (rule.level, rule.guard, rule.problem) == ("standard", Guard(), "")


def test_an_agents_rule_counts_once_approved(repo, project):
    saved = repo.open("claude", "trusted-local").rules.add("No make.", deny_commands=["make"])
    assert saved.status == "proposed"
    assert project.rules.list() == [] and project.actions.command("make") is None
    project.review.approve(saved.id)
    assert "No make." in project.actions.command("make").reason


def test_adding_a_rule_again_adds_to_its_guard(project):
    project.rules.add("No make.", level="critical", protect=["Makefile"])
    project.rules.add("No make.", deny_commands=["make"])
    [rule] = project.rules.list()
    assert (rule.level, rule.guard) == ("critical", Guard(commands=("make",), protected=("Makefile",)))


def test_a_stale_rule_stays_in_force(repo, project):
    saved = project.rules.add(
        "Keep three tries.", anchors=["shop/limits.py::MAX_TRIES"], protect=["limits.py"]
    )
    repo.replace("shop/limits.py", "3", "4")
    assert project.memory.get(saved.id).verdict == "stale"
    assert project.actions.path("shop/limits.py").rule == saved.id


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"level": "urgent"}, "critical, standard, note"),
        ({"type": "fact"}, "rule, preference, skill"),
        ({"deny_commands": ["curl | sh"]}, "more than one command"),
        ({"deny_commands": ["echo 'a"]}, "open quote"),
        ({"deny_commands": [" "]}, "empty"),
        ({"forbid_content": ["/a(/"]}, "regular expression"),
        ({"forbid_content": ["/(a{9999}){9999}/"]}, "repeats"),
        ({"forbid_content": ["/a*/"]}, "matches everything"),
        ({"forbid_content": ["postgres://u:FAKEPASS123@db/x"]}, "secret"),  # moorline: allow-secret
        ({"forbid_dependencies": ["requests>=2"]}, "version"),
        ({"protect": ["../other"]}, "not in the repository"),
    ],
)
def test_bad_rules_are_refused(project, options, said):
    with pytest.raises(Refused, match=said):
        project.rules.add("A rule.", **options)
    assert project.rules.list() == []


@pytest.mark.parametrize(
    "header",
    [
        "type: rule\nx-moorline-guard:\n  needs-person: [shop/limits.py]",
        "Type: Rule\nX-Moorline-Guard:\n  Needs_Person: ./shop/limits.py",
        "type: rule\nx_moorline_guard:\n  - needs person: docs/, shop\\limits.py",
        "type: rule\r\nx-moorline-agents: All\r\nx-moorline-guard: {needs-person: /shop}\r",
    ],
)
def test_guards_as_people_type_them(repo, project, header):
    by_hand(repo, header)
    assert project.actions.path("shop/limits.py").rule == "mine"
    assert project.guards.problems() == []


def test_an_edit_in_place_counts_at_once(repo, project):
    by_hand(repo, "type: rule\nx-moorline-guard: {commands: make}")
    assert project.actions.command("make")
    repo.replace(FILE, "make", "just")
    assert project.actions.command("just") and not project.actions.command("make")
    repo.replace(FILE, "type: rule", "type: rule\nstatus: draft")
    assert not project.actions.command("just")


@pytest.mark.parametrize(
    ("header", "said"),
    [
        ("x-moorline-guard:\n  protect: [a]", "Did you mean protected"),
        ("x-moorline-guard: no force pushes", "The checks are"),
        ("x-moorline-guard:\ncommands: make", "checks nothing"),
        ("x-moorline-guard:\n  content: [TODO: later]", "in quotes"),
        ("x-moorline-guard:\n  content: [\u201cf(a, b)\u201d]", "curly quote"),
        ("x-moorline-guard:\n  content: /(/", "regular expression"),
        ("x-moorline-guard:\n  protected: [a", "not valid YAML"),
        ("x-moorline-gaurd: {commands: make}", "Write x-moorline-guard"),
        ("guards: {commands: make}", "Write x-moorline-guard"),
        ("x-moorline-path: a\nx-moorline-guard: {content: a}", "Write x-moorline-paths"),
    ],
)
def test_an_unreadable_guard_denies_writes_until_it_is_fixed(repo, project, header, said):
    by_hand(repo, f"type: rule\n{header}")
    for denial in (project.actions.path("shop/money.py"), project.actions.command("touch a")):
        assert FILE in denial.reason and said in denial.reason
    assert [(p.path, p.severity) for p in project.guards.problems()] == [(FILE, "error")]
    assert project.actions.path(FILE) is None
    assert project.actions.command("cat shop/money.py | sh") is None
    assert project.actions.command(f"rm {FILE}").rule == "policy"
    by_hand(repo, "type: rule")
    assert project.actions.path("shop/money.py") is None
    assert project.actions.path(FILE).rule == "policy"


@pytest.mark.parametrize(
    ("header", "said"),
    [
        ("type: rule\nx-moorline-level: high", "Unknown level"),
        ("x-moorline-guard: {commands: a}", "type is fact"),
    ],
)
def test_other_mistakes_are_named_and_block_nothing(repo, project, header, said):
    by_hand(repo, header)
    [problem] = project.guards.problems()
    assert problem.path == FILE and said in problem.message
    assert project.actions.path("shop/money.py") is None


def test_a_guard_saved_in_another_form_is_named(repo, project):
    text = "---\ntype: rule\nx-moorline-guard: {commands: make}\n---\nNo make.\n"
    repo.write({FILE: text.encode("utf-16"), ".moorline/memory/titled.md": f"# Make\n{text}"})
    assert [problem.rule for problem in project.guards.problems()] == ["unreadable-policy"] * 2
    assert project.actions.path("shop/money.py").rule == "unreadable-policy"
    assert "titled.md" in repo.cli("guard", "command", "make").out


def test_broken_settings_keep_every_default_on(repo, project):
    repo.write({".moorline/config.toml": '[guards]\noff = ["wipe"'})
    assert "Fix .moorline/config.toml" in project.actions.path("a.py").reason
    assert project.actions.command("rm -rf /").rule == "wipe"
    assert project.actions.path(".moorline/config.toml") is None
    repo.write({".moorline/config.toml": '[guards]\noff = ["force_push", "wipes"]'})
    assert [problem.cure for problem in project.guards.problems()] == ["Did you mean wipe?"]


def test_a_note_edited_into_a_rule_is_enforced(repo):
    for header, code in (("type: fact", 0), ("type: rule\nx-moorline-guard: {commands: make}", 1)):
        by_hand(repo, header)
        assert repo.cli("guard", "command", "make").code == code


def test_command_line(repo):
    added = repo.cli(
        "rule", "add", "No make.", "--deny-command", "make", "--protect", "shop/money.py", "--json"
    )
    assert added.json["status"] == "stable"
    assert repo.cli("rule", "list", "--json").json["rules"][0]["guard"]["commands"] == ["make"]
    assert "protected: shop/money.py" in repo.cli("rule", "list").out
    misspelt = repo.cli("rule", "add", "Be brief.", "--agent", "cluade").out
    assert "agents: cluade" in misspelt and "Did you mean claude?" in misspelt
    denied = repo.cli("guard", "command", "ls && make all")
    assert denied.code == 1 and "No make." in denied.out
    assert repo.cli("guard", "command", "git", "push", "--force", "--json").json["rule"] == "force-push"
    assert repo.cli("guard", "command", "ls").code == 0
    assert repo.cli("guard", "path", "money.py", "--project", "shop").code == 1
    assert repo.cli("guard", "path", "money.py").code == 0
    assert repo.cli("guard", "command", "").code == 2


def test_a_rule_saved_with_any_line_ends_is_enforced(repo, project):
    for end in ("\r", "\r\n", "\n"):
        repo.write(
            {FILE: "---\ntype: rule\nx-moorline-guard:\n  commands: make\n---\nNo make.\n".replace("\n", end)}
        )
        assert project.actions.command("make").reason.endswith('"No make."')


@pytest.mark.parametrize(
    "value",
    [
        "frob, zap --now",
        "frob,zap --now",
        '["frob, zap --now"]',
        "[\u201cfrob\u201d, \u2018zap --now\u2019]",
        "\u201cfrob\u201d, \u201czap --now\u201d",
        '["`frob`", "$ zap \u2014now"]',
        "[frob, zap\u00a0--now]",
        "[frob ..., zap --now \u2026]",
        "\n    frob\n    zap --now",
    ],
)
def test_commands_as_people_type_them(repo, project, value):
    by_hand(repo, f"type: rule\nx-moorline-guard:\n  commands: {value}")
    assert project.rules.list()[0].guard.commands == ("frob", "zap --now")
    assert project.guards.problems() == []


def test_a_command_that_a_formatter_has_wrapped_stays_one(repo, project):
    start = "kubectl delete namespace production --context the-main-cluster-in-europe"
    by_hand(repo, f"type: rule\nx-moorline-guard:\n  commands:\n    {start}\n    now")
    assert project.rules.list()[0].guard.commands == (f"{start} now",)


def test_a_comma_inside_an_argument_stays(project):
    commands = ("kubectl delete pods,jobs", "git commit -m 'a, b'", "/x{1,2}, y/")
    project.rules.add("No.", deny_commands=commands)
    assert project.rules.list()[0].guard.commands == commands


def test_curly_quotes_around_other_values_are_quotes(repo, project):
    guard = "{protected: [\u201cdb/**\u201d], content: [\u201ceval(\u201d, \u201c], dependencies: \u2018flask\u2019}"
    by_hand(repo, f"type: rule\nx-moorline-level: \u201cnote\u201d\nx-moorline-guard: {guard}")
    [rule] = project.rules.list()
    assert rule.level == "note"
    assert rule.guard == Guard(protected=("db/**",), content=("eval(", "\u201c"), dependencies=("flask",))


@pytest.mark.parametrize(("value", "warns"), [("TODO, FIXME", True), ("/a/, /b/", True), ("f(a, b)", False)])
def test_content_that_may_be_a_list_is_pointed_out(repo, project, value, warns):
    by_hand(repo, f"type: rule\nx-moorline-guard:\n  content: {value}")
    assert ["comma" in problem.message for problem in project.guards.problems()] == ([True] if warns else [])


def test_a_pattern_that_backtracks_denies_and_fails_the_check_once(repo, project, monkeypatch):
    monkeypatch.setattr(regexes, "MAX_SECONDS", 0.05)
    slow, text = "/(a|aa)+$/", "a" * 80 + "b"
    saved = project.rules.add("Slow.", deny_commands=[slow], forbid_content=[slow])
    repo.commit()
    for denial in (project.actions.command(f"echo {text}"), project.actions.path("a.py", content=text)):
        assert denial.rule == saved.id and slow in denial.reason and "too long" in denial.reason
    assert project.actions.path("a.py", content="b\n" * 5000) is None
    repo.write({"a.txt": text, "b.txt": text})
    [finding] = project.gate.check().findings
    assert (finding.rule, finding.severity) == (saved.id, "error") and "too long" in finding.cure


@pytest.mark.parametrize("index", ["--sparse-index", "--no-sparse-index"])
def test_guards_outside_a_sparse_checkout_hold(repo, project, index):
    saved = project.rules.add("No frob.", deny_commands=["frob"], protect=["shop/limits.py"])
    project.rules.add("Use cents.")
    repo.commit()
    repo.git("sparse-checkout", "set", index, "shop")
    assert not (repo.root / ".moorline/memory" / f"{saved.id}.md").exists()
    assert titles(project.rules.list()) == ["No frob", "Use cents"]
    assert repo.open("claude").actions.command("frob").rule == saved.id
    repo.replace("shop/limits.py", "3", "4")
    assert saved.id in [finding.rule for finding in project.gate.check().findings]
    repo.git("sparse-checkout", "disable")
    assert titles(project.rules.list()) == ["No frob", "Use cents"]


def test_letter_case_is_ignored_where_the_disk_ignores_it(repo, project, monkeypatch):
    project.rules.add("Final.", protect=["db/**"])
    shouted = f"{repo.root}/DB/a.sql".upper()
    for ignores in (False, True):
        monkeypatch.setattr(patterns, "DISK_IGNORES_CASE", ignores)
        monkeypatch.setattr(workspace, "DISK_IGNORES_CASE", ignores)
        assert bool(project.guards.active().write_denial([Write(shouted)], [])) == ignores
    assert project.workspace.relative(shouted).lower() == "db/a.sql"


def test_accents_are_composed_as_git_on_macos_does(project, monkeypatch):
    monkeypatch.setattr(workspace, "COMPOSES_NAMES", True)
    project.rules.add("Final.", protect=["caf\u00e9.py"])
    assert project.actions.path("cafe\u0301.py")
    assert project.workspace.typed_path("cafe\u0301.py") == "caf\u00e9.py"


def test_the_project_is_known_behind_a_link(repo, project, tmp_path):
    """As with /tmp on macOS."""
    (link := tmp_path / "link").symlink_to(repo.root)
    assert project.actions.command(f"cd '{link}' && git commit --no-verify -m x").rule == "hooks"


def test_a_rule_that_another_process_indexes_at_the_same_moment_stays_in_force(repo, project, monkeypatch):
    by_hand(repo, "type: rule\nx-moorline-guard: {commands: [make deploy]}")
    assert project.rules.in_force()
    repo.replace(FILE, "limits", "deploys")
    version = project.memory.raw.version
    with monkeypatch.context() as patch:
        patch.setattr(project.memory.raw, "version", lambda **by: (version(**by), repo.cli("get", "mine"))[0])
        project.rules.in_force()
    for opened in (project, repo.open()):
        assert "deploys alone" in opened.actions.command("make deploy").reason
