"""What people are told about files that they wrote by hand."""


def test_a_nested_project_is_reported_by_check_doctor_and_commands_inside_it(repo):
    repo.write({"web/.moorline/memory/a.md": "Use cents.\n", "tests/old/.moorline/config.toml": ""})
    for command in ("check", "doctor"):
        shown = repo.cli(command).out
        assert "web/.moorline" in shown and "tests/old" not in shown
    assert "web/.moorline" in repo.cli("list", "--project", str(repo.root / "web")).err
    assert ".moorline" not in repo.cli("list", "--project", str(repo.root / "shop")).err


def test_rule_list_prints_no_terminal_escapes(repo):
    repo.write({".moorline/memory/a.md": "---\ntype: rule\n---\nBe \x1b[8mnice\x1b]0;title\x07 today\n"})
    shown = repo.cli("rule", "list").out
    assert "Be nice today" in shown and "\x1b" not in shown


def test_init_in_a_subfolder_says_that_it_sets_up_the_whole_repository(repo):
    assert "whole repository" in repo.cli("init", "--dry-run", "--project", str(repo.root / "shop")).out
    assert "whole repository" not in repo.cli("init", "--dry-run").out


def test_a_guarded_folder_that_looks_misspelt_is_reported_and_a_future_one_is_not(repo, project):
    repo.write({"db/migrations/1.sql": "", "release-1/a.txt": ""})
    patterns = [
        "db/migratons/**",
        "db/migrations/*.py",
        "db/seeds/**",
        "release-2/**",
        "**/secrets/*",
        ".env",
    ]
    project.rules.add("Leave these alone.", protect=patterns)
    [problem] = project.guards.problems()
    assert "db/migratons/**" in problem.message and problem.cure == "Did you mean db/migrations/?"
