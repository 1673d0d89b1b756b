"""Content that is code, generated files, required changes, and paths typed in a subfolder."""

import pytest

from moorline.base.errors import NotAllowed, Refused
from moorline.memory.model import short_id
from moorline.rules import diff_check
from tests.rules.test_rules import FILE, by_hand


@pytest.mark.parametrize(
    ("pattern", "file", "denied", "allowed"),
    [
        (
            "print(",
            "a.py",
            [
                "print(1)",
                "x = 'é print('; print(1)",
                'f"{print(1)}"',
                "builtins.print(1)",
                "print(1",
                "# a\r\nprint(1)",
            ],
            [
                "# print(1)",
                'def f():\n    """Not print(1)."""',
                "console.print(1)",
                "x = 'print(1)'",
                "my_print(1)",
            ],
        ),
        (r"/\bprint\(/", "a.py", ["if a: print(1)"], ["a = 1  # print(1)", "console.print(1)"]),
        ("utcnow(", "a.py", ["datetime.utcnow()"], ["# not utcnow()"]),
        ("os.path", "a.py", ["os.path.join(a)", "patch('os.path')"], ["# os.path", '"""Not os.path."""']),
        (
            "console.log(",
            "a.tsx",
            ["console.log(1)", "`${console.log(1)}`"],
            ["/* console.log(1) */", "`console.log(`"],
        ),
        ("debugger", "a.js", ["debugger;"], ["// attach a debugger"]),
        (".unwrap()", "a.rs", ["fn f() { a.unwrap(); }"], ["/// a.unwrap()\nfn f() {}"]),
        ("fmt.Println(", "a.go", ["func f() { fmt.Println(1) }"], ["// fmt.Println(1)"]),
        ("println(", "A.java", ["class A { void f() { System.out.println(1); } }"], ["/** println(1) */"]),
        (": any", "a.ts", ["let a: any"], ["// note: any value", "let a: anyOf"]),
        ("import *", "a.py", ["from a import *"], ["# no import * here"]),
        ("eval", "a.js", ["eval(a)"], ["// eval is slow", "evaluate(a)"]),
        ("println!", "a.rs", ['fn f() { println!("a"); }'], ["// no println! here"]),
        ("fmt.Print", "a.go", ["func f() { fmt.Println(1) }"], []),
        ("print(", "a.py", ["print(1)"], ["class A:\n    def print(self): pass"]),
        (
            "os.path",
            "a.py",
            ["from os import sep, path"],
            ["# from os import path", "from os import pathsep"],
        ),
        ("@type", "a.ts", ["/** @type {A} */"], []),
        ("TODO", "a.py", ["# TODO: later"], []),
        ("type: ignore", "a.py", ["a = 1  # type: ignore"], []),
        ("eslint-disable", "a.ts", ["// eslint-disable"], []),
        ("// console.log", "a.ts", ["// console.log(1)"], []),
        ("/drop table/i", "a.py", ["run('DROP TABLE a')", "run('drop table a')"], []),
        ("print(", "notes.txt", ["# print(1)"], []),
    ],
)
def test_content_written_like_code_matches_only_code(repo, project, pattern, file, denied, allowed):
    project.rules.add("Not that.", forbid_content=[pattern])
    assert [text for text in denied + allowed if project.actions.path(file, content=text)] == denied
    for text in (denied[0], *allowed[:1]):
        repo.write({file: text})
        assert project.gate.check().ok == (text in allowed)


def test_a_document_may_mention_a_call_unless_the_rule_is_for_it(project):
    project.rules.add("Use the logger.", forbid_content=["print(", "db.internal"])
    project.rules.add("Examples are safe.", forbid_content=["eval("], paths=["docs/**"])
    assert not project.actions.path("CHANGELOG.md", content="Remove print() and eval().")
    assert project.actions.path("CHANGELOG.md", content="Moved to db.internal.")
    assert project.actions.path("docs/a.md", content="eval(a)")


def test_a_conflict_in_a_generated_file_may_be_resolved_with_either_side(repo, project):
    repo.write({"uv.lock": "", "LICENSE": ""})
    project.rules.add("Not by hand.", generated=["uv.lock"], by=["uv lock"], protect=["LICENSE"])
    assert not project.actions.command("git checkout --theirs uv.lock")
    assert project.actions.command("git checkout --theirs LICENSE")


def test_forbidden_text_matches_anywhere(project):
    project.rules.add("Not even a mention.", forbid_text=["print("])
    assert "forbidden text" in project.actions.path("a.py", content="# print(1)").reason


def test_generated_files_are_written_only_by_their_generator(repo, project):
    repo.write({"gen/api.py": "a = 1\n", "Makefile": "api:\n\trm -rf gen; cp a gen/api.py\n"})
    generators = ["make api", "uv run python make_api.py > gen/api.py"]
    project.rules.add("Generated.", generated=["gen/**"], by=generators, deny_commands=["frob"])
    assert "run `make api` or" in project.actions.path("gen/api.py", content="a = 2").reason
    denied = [
        "sed -i s/1/2/ gen/api.py",
        "rm -r gen",
        "python other.py > gen/api.py",
        "make api && echo 'a = 2' >> gen/api.py",
        "python make_api.py > gen/api.py; cp a.py gen/api.py",
    ]
    allowed = [*generators, "python3 make_api.py --all > gen/api.py", "rm -rf gen && make api && black gen"]
    assert [command for command in denied + allowed if project.actions.command(command)] == denied
    repo.commit()
    repo.write({"gen/api.py": "a = 2\n"})
    assert repo.open("claude").gate.check().ok and project.gate.check(base="main", by_agent=True).ok


@pytest.fixture
def required(repo, project):
    """The short id of a rule that wants a changelog entry, on a branch that has changed the shop without one."""
    repo.write({"CHANGELOG.md": "# Changes\n"})
    saved = project.rules.add("Log each change.", when_changed=["shop/**"], require_change=["CHANGELOG.md"])
    repo.commit()
    repo.git("checkout", "-qb", "topic")
    repo.replace("shop/limits.py", "3", "4")
    return short_id(saved.id)


def test_a_branch_fails_until_it_makes_the_required_change(repo, project, required):
    assert project.gate.check().ok
    repo.commit()
    [finding] = project.gate.check(base="main").findings
    assert (finding.path, finding.severity) == ("shop/limits.py", "error")
    assert "CHANGELOG.md did not" in finding.message and f"rule waive {required}" in finding.cure
    (repo.root / "CHANGELOG.md").unlink()
    assert not project.gate.check(base="main").ok
    repo.write({"CHANGELOG.md": "# Changes\n- Four tries.\n"})
    assert project.gate.check(base="main").ok


def test_a_change_cannot_drop_its_own_requirement(repo, project, required):
    project.memory.forget(required)
    assert not project.gate.check(base="main").ok


def test_a_person_waives_it_visibly_for_one_change(repo, project, required):
    repo.git("add", "shop/limits.py")
    assert repo.cli("rule", "waive", required, "--reason", "Only a default.").code == 0
    assert repo.git("diff", "--cached", "--name-only").strip() == "shop/limits.py"
    repo.commit()
    report = project.gate.check(base="main")
    assert report.ok and "Waived by tester" in report.findings[0].message
    assert report.findings[0].message.endswith("Only a default.")
    assert project.audit.entries(action="waived") and not project.guards.missing_changes(
        ["shop/limits.py"], ""
    )
    assert not project.gate.check(base="main", by_agent=True).ok
    repo.git("branch", "-f", "main", "HEAD")
    repo.replace("shop/limits.py", "4", "5")
    assert not project.gate.check(base="main").ok


def test_an_agent_cannot_waive(repo, project, required):
    agent = repo.open("claude", "trusted-local")
    with pytest.raises(NotAllowed):
        agent.guards.waive(required, reason="No need.")
    repo.write({"message.txt": f"Fix\n\nMoorline-Waive: {required} no need\n"})
    for command in (
        f"moorline rule waive {required} --reason x",
        f"git commit -m Fix -m 'moorline-waive: {required} no need'",
        f"git commit --trailer=Moorline-Waive='{required} no need'",
        "git commit -F message.txt",
    ):
        assert agent.actions.command(command).rule == "policy", command
    assert agent.actions.command("git commit -m 'Document the Moorline-Waive: trailer'") is None


def test_only_a_requirement_can_be_waived_and_only_with_a_reason(project, required):
    with pytest.raises(Refused, match="reason"):
        project.guards.waive(required, reason=" ")
    with pytest.raises(Refused, match="not a rule that requires"):
        project.guards.waive(project.rules.add("No make.", deny_commands=["make"]).id, reason="Once.")


def test_missing_changes_are_those_that_the_edited_files_call_for(repo, project, required):
    missing = project.guards.missing_changes
    assert [each.paths for each in missing(["shop/limits.py", "README.md"], "")] == [["shop/limits.py"]]
    assert missing(["shop/money.py"], "") == []
    repo.write({"CHANGELOG.md": "- Four tries.\n"})
    head = repo.commit()
    repo.replace("shop/limits.py", "4", "5")
    assert missing(["shop/limits.py"], head) == []


@pytest.mark.parametrize("check", ["generated", "by", "when_changed", "require_change"])
def test_half_of_a_pair_is_refused(repo, project, check):
    with pytest.raises(Refused, match="only together"):
        project.rules.add("Half.", **{check: ["a"]})
    by_hand(repo, f"type: rule\nx-moorline-guard: {{{check}: a}}")
    assert FILE in project.actions.path("b").reason


def test_a_new_kind_of_guard_names_the_version_that_it_needs(repo, project):
    new = project.rules.add("New.", generated=["gen/"], by=["make"])
    old = project.rules.add("Old.", protect=["db/"])
    assert ["needs-moorline-0.3" in repo.read(f".moorline/memory/{r.id}.md") for r in (new, old)] == [
        True,
        False,
    ]
    assert project.guards.problems() == []


@pytest.mark.parametrize(
    ("typed", "guarded", "free"),
    [
        ("gen/**", "shop/gen/a", "gen/a"),
        ("*.lock", "shop/deep/a.lock", "a.lock"),
        ("./a.txt", "shop/a.txt", "shop/deep/a.txt"),
        ("../NOTES", "NOTES", "shop/NOTES"),
        ("/docs/", "docs/a", "shop/docs/a"),
        ("shop/gen/", "shop/gen/a", "shop/shop/gen/a"),
        ("gen/, !gen/keep", "shop/gen/a", "shop/gen/keep"),
        (".", "shop/a", "a"),
        ("{root}/shop/gen", "shop/gen/a", "gen/a"),
    ],
)
def test_paths_on_the_command_line_start_at_the_current_folder(repo, project, typed, guarded, free):
    pattern = typed.format(root=repo.root)
    assert repo.cli("rule", "add", "Final.", "--protect", pattern, "--project", "shop").code == 0
    assert project.actions.path(guarded) and not project.actions.path(free)


def test_a_folder_named_like_a_pattern_is_taken_literally(repo, project):
    project.rules.add("Final.", protect=["gen/**"], cwd=repo.root / "app/[id]")
    assert project.actions.path("app/[id]/gen/a") and not project.actions.path("app/i/gen/a")


def test_a_huge_file_is_not_read_but_path_guards_still_hold(repo, project, monkeypatch):
    saved = project.rules.add("No dumps.", protect=["*.sql"])
    repo.commit()
    monkeypatch.setattr(diff_check, "MAX_SEARCHED_BYTES", 100)
    repo.write({"dump.sql": "a" * 101})
    assert [finding.rule for finding in project.gate.check().findings] == ["too-large", saved.id]


def test_an_agent_hears_of_a_required_change_once_at_the_end_of_its_turn(repo, required):
    repo.git("restore", "shop")
    lifecycle = repo.open("claude", "propose-only").lifecycle
    for session in ("forgets", "remembers"):
        lifecycle.start(session)
        repo.write({"NOTES.md": session})
        lifecycle.touch(session, ["NOTES.md"], edit=True)
        assert "CHANGELOG.md" not in lifecycle.stop(session)
    repo.replace("shop/limits.py", "3", "4")
    for session in ("forgets", "remembers"):
        lifecycle.touch(session, ["shop/limits.py"], edit=True)
    asked = lifecycle.stop("forgets")
    assert "shop/limits.py changed, but CHANGELOG.md did not" in asked and "Log each change." in asked
    assert lifecycle.stop("forgets") == ""
    repo.write({"CHANGELOG.md": "- Four tries.\n"})
    assert "CHANGELOG.md" not in lifecycle.stop("remembers")
