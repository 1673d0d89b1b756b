"""An imported rule keeps its meaning when it is read alone."""

import pytest

from moorline.agents.hand_written import instructions


def texts(document, path="CLAUDE.md"):
    return [each.text for each in instructions(path, document)]


@pytest.mark.parametrize(
    ("document", "expected"),
    [
        ("# Team notes\n\n## Never\n\n- Push\n- Guess", ["Never: Push", "Never: Guess"]),
        ("# Shop\n## Don't\n### Git\n- Push\n## Do\n- Test", ["Don't > Git: Push", "Do: Test"]),
        ("# What to avoid\n## Git\n- Push", ["What to avoid > Git: Push"]),
        ("Niemals\n-------\n- Pushen", ["Niemals: Pushen"]),
        ("**Never**\n\n- Push\n\n**Always:**\n- Test", ["Never: Push", "Always: Test"]),
        ("NEVER\n\nPush.\n\nGuess.", ["NEVER: Push.", "NEVER: Guess."]),
        ("<never>\n- Push\n</never>\n- Test", ["never: Push", "Test"]),
        (
            "<details>\n<summary>Old ways</summary>\n\n- Push\n</details>\n\nTest.",
            ["Old ways: Push", "Test."],
        ),
        (
            "## Git\nDo none of these:\n### Main\n- Push\n## CI\n- Wait",
            ["Git > Do none of these > Main: Push", "CI: Wait"],
        ),
        ("## Never use pip\n## Build\n```\nmake\n```", ["Never use pip", "Build:\n\n```\nmake\n```"]),
        ("## Never edit\n- CHANGELOG.md", ["Never edit: CHANGELOG.md"]),
        (
            "- Use cents\n  always.\n- Run:\n  ```\n  make\n  ```",
            ["Use cents\nalways.", "Run:\n```\nmake\n```"],
        ),
        ("Follow [it][style].\n\n[style]: docs/a.md", ["Follow [it][style].\n\n[style]: docs/a.md"]),
        ("Welcome to the shop! Use cents.\n\nThanks!", ["Use cents."]),
        ("This file provides guidance to Claude Code (claude.ai/code).\n\n- Test", ["Test"]),
        ("- [Build](#build)\n- [Test](#test)\n\n@AGENTS.md\n\n<!-- note -->\n\n[a]: https://example.com", []),
        ("AGENTS.md", []),
        ("**Don't:**\n\n- Push\n\nTest first.\n\n- Unit", ["Don't: Push", "Test first.\n\n- Unit"]),
        ("# Verboten\n## Git\n- Pushen", ["Verboten > Git: Pushen"]),
        ("# What you must refuse\n## Git\n- Push", ["What you must refuse > Git: Push"]),
        ("The rules here are for iOS.\n## Style\n- Tabs", ["The rules here are for iOS. > Style: Tabs"]),
        ("- No classes\n- Use cents", ["No classes", "Use cents"]),
        ("**Never**\n- Push\n\n**Always:**\nTest.", ["Never: Push", "Always: Test."]),
    ],
)
def test_a_rule_opens_with_what_it_stood_under(document, expected):
    assert texts(document) == expected


@pytest.mark.parametrize(
    "document",
    [
        "Avoid these:\n\n- a\n- b",
        "All of this is forbidden.\n\n- Push\n- Guess",
        "Never do the following.\n\nPush.\n\nGuess.",
        "Never\n\nPush.\n\nGuess.",
        "What we reject in review.\n\nLarge changes.",
        "- DON'T\n- Push\n- Guess",
        "- Never:\n- Push\n- Guess",
        "- Push\n- Guess\n\nThese are all forbidden.",
        "- No code.\n- **Carve-out:** guides may have code.",
        "Recall first.\n\nDo this without asking.",
        "1. Tag\n2. Push",
        "Use cents.\n\nBad:\n\n```\n1.5\n```\n\nGood:\n\n```\n150\n```",
        "> Never do this:\n\n- Push\n- Guess",
    ],
)
def test_blocks_that_depend_on_each_other_stay_together(document):
    assert texts(document) == [document]


@pytest.mark.parametrize(
    ("path", "front", "type", "paths"),
    [
        (".cursor/rules/a.mdc", "description: For benchmarks\nglobs:\nalwaysApply: false", "skill", ()),
        (".cursor/rules/a.mdc", "globs: []", "skill", ()),
        (".cursor/rules/a.mdc", "globs: *.py\nalwaysApply: true", "rule", ()),
        ("web/.cursor/rules/a.mdc", "globs: *.ts", "rule", ("/web/**/*.ts",)),
        (".cursor/rules/a/RULE.md", "description: For benchmarks", "skill", ()),
        (".github/instructions/a.instructions.md", "applyTo: '**'\nexcludeAgent: coding-agent", "skill", ()),
        (".windsurf/rules/a.md", "trigger: model_decision\nglobs: *.py", "skill", ()),
        (".kiro/steering/a.md", "inclusion: 'manual'", "skill", ()),
        (".github/instructions/a.instructions.md", "description: SQL", "skill", ()),
        (".github/instructions/a.instructions.md", "applyTo: '**'", "rule", ()),
        (".claude/rules/a.md", "paths:\n  - a/**\n  - 'b/**'", "rule", ("a/**", "b/**")),
    ],
)
def test_a_file_keeps_its_way_of_loading(path, front, type, paths):
    [found] = instructions(path, f"---\n{front}\n---\n- Use release mode.\n")
    assert (found.type, found.paths) == (type, paths)


def test_an_on_request_rule_is_compiled_as_a_skill_and_a_repeated_one_keeps_each_folder(repo, project):
    on_request = "---\ndescription: Use for benchmarks\nalwaysApply: false\n---\n- Use release mode.\n"
    repo.write(
        {".cursor/rules/bench.mdc": on_request, "a/AGENTS.md": "Be brief.", "b/AGENTS.md": "Be brief."}
    )
    project.wiring.init(["cursor"])
    for each in project.wiring.import_instructions():
        project.review.approve(each.id)
    assert "release mode" not in repo.read("AGENTS.md")
    assert "Use for benchmarks" in repo.read(".agents/skills/bench/SKILL.md")
    assert [rule.paths for rule in project.rules.list(type="rule")] == [("/a/", "/b/")]


def test_the_files_of_clients_that_are_not_wired_are_imported_too(repo, project):
    files = [".clinerules/a.md", ".junie/guidelines.md", ".roo/rules/a.md", "AGENT.md"]
    repo.write({file: f"Follow rule {number}." for number, file in enumerate([*files, "README.md"])})
    assert [each.path for each in project.wiring.import_instructions(dry_run=True)] == files


def test_sync_names_a_nested_file_that_takes_codex_past_its_limit(repo, project):
    advice = "A line of advice.\n" * 1000
    repo.write({"AGENTS.md": advice, "api/AGENTS.md": advice, "web/AGENTS.md": "Be brief.\n"})
    assert project.wiring.init(["claude"]).left_out == []
    [warning] = project.wiring.init(["codex"]).left_out
    assert warning.startswith("api/AGENTS.md") and "32,768" in warning
