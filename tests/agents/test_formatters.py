"""Formatters leave Moorline's files alone, or change them without failing `check`."""

import pytest

from moorline.agents.formatting import kept_from_prettier, same_markdown
from moorline.base import jsonc, yaml_style


@pytest.mark.parametrize(
    ("written", "formatted"),
    [
        ('---\npaths: ["a/*.ts"]\n---\n\n- Use *cents*.', "---\npaths:\n  - 'a/*.ts'\n---\n* Use _cents_.\n"),
        ("- Keep a * b in one line.", "- Keep a \\* b\n  in one line."),
        ("See https://example.com/a.", "See <https://example.com/a>."),
        ("|a|b|\n|-|-|\n|1|2|", "| a   | b   |\n| --- | --- |\n| 1   | 2   |"),
        ("```js\nf(x => 'a')\n```", '```js\nf((x) => "a");\n```'),
    ],
)
def test_formatting_changes_nothing_that_a_file_says(written, formatted):
    assert same_markdown(written, formatted)


@pytest.mark.parametrize(
    ("written", "edited"),
    [
        ('---\npaths: ["a/*.ts"]\n---\nA.', '---\npaths: ["a/**/*.ts"]\n---\nA.'),
        ("- Keep n > 1.", "- Keep n < 1."),
        ("- Never.", "- **Never**."),
        ("[Guide](a.md)", "[Guide](b.md)"),
        ("```sh\nrm $a\n```", '```sh\nrm "$a"\n```'),
    ],
)
def test_an_edit_is_not_taken_for_formatting(written, edited):
    assert not same_markdown(written, edited)


def test_only_text_that_prettier_might_change_is_marked():
    plain = "## Rules\n\n- In `*.py`: Use cents.\n- Test."
    assert kept_from_prettier(plain) == plain
    assert "prettier-ignore-start" in kept_from_prettier("## Rules\n\n- Use *cents*.")


def test_settings_and_frontmatter_are_laid_out_as_prettier_does():
    assert jsonc.put("{}\n", ["a"], {"b": ["x", "y"]}) == '{\n  "a": {\n    "b": ["x", "y"]\n  }\n}\n'
    fields = {"a": {"by": "x:y"}, "b": [{"ref": "r" * 70, "n": "1"}], "c": 'Say: "no"'}
    assert (
        yaml_style.dump(fields)
        == f'a: {{ by: "x:y" }}\nb:\n  - ref: {"r" * 70}\n    "n": "1"\nc: \'Say: "no"\'\n'
    )


def test_prettier_is_kept_away_from_memories_only_where_it_is_used(repo, project):
    project.wiring.init(["none"])
    assert not (repo.root / ".prettierignore").exists()
    repo.write({"package.json": '{"devDependencies": {"prettier": "3"}}'})
    project.wiring.init()
    assert "/.moorline/memory/" in repo.read(".prettierignore")
    project.wiring.uninstall()
    assert not (repo.root / ".prettierignore").exists()


def test_a_reformatted_plugin_is_not_out_of_date(repo, project):
    project.wiring.init(["opencode"])
    plugin = ".opencode/plugins/moorline.js"
    repo.write({plugin: repo.read(plugin).replace(";\n", "\n").replace("  ", "\t")})
    assert project.wiring.init().changes == []
    assert not any(probe.is_outdated for probe in project.wiring.probes())


def test_check_passes_after_a_formatter_and_fails_after_an_edit(repo, project):
    project.wiring.init(["claude"])
    project.rules.add("Use *cents*.", paths=["shop/*.py"])
    [file] = (repo.root / ".claude/rules").iterdir()
    file.write_text(file.read_text().replace('"', "'").replace("*cents*", "_cents_"))
    assert repo.cli("check").code == 0
    file.write_text(file.read_text().replace("cents", "floats"))
    assert repo.cli("check").code == 1


MDFORMAT_HOOK = "repos:\n- repo: local\n  hooks:\n  - id: mdformat  # docs\n    args: [--number]\n"


@pytest.mark.parametrize(
    ("path", "settings"),
    [
        ("biome.jsonc", '{\n\t// Ours.\n\t"overrides": [{ "includes": ["a/**"] }]\n}\n'),
        ("dprint.json", '{ "excludes": ["dist"] }\n'),
        ("deno.json", '{ "tasks": {} }\n'),
        (".pre-commit-config.yaml", MDFORMAT_HOOK),
    ],
)
def test_a_formatter_that_came_later_is_noticed_and_kept_away(repo, project, path, settings):
    project.wiring.init(["none"])
    repo.write({path: settings})
    assert project.wiring.formatter_gaps() == [path]
    project.wiring.init()
    assert ".moorline/" in repo.read(path)
    assert project.wiring.formatter_gaps() == []
    project.wiring.uninstall()
    assert repo.read(path) == settings


@pytest.mark.parametrize(("version", "is_written"), [("^2.1.0", True), ("1.9.4", False)])
def test_only_a_biome_that_knows_the_setting_gets_it(repo, project, version, is_written):
    repo.write({"package.json": f'{{"devDependencies": {{"@biomejs/biome": "{version}"}}}}'})
    project.wiring.init(["none"])
    assert (repo.root / "biome.json").exists() == is_written


def test_no_biome_file_is_put_above_one_in_a_folder(repo, project):
    repo.write({"package.json": '{"devDependencies": {"@biomejs/biome": "^2.1.0"}}', "web/biome.json": "{}"})
    project.wiring.init(["none"])
    assert not (repo.root / "biome.json").exists()


@pytest.mark.parametrize(("exclude", "problems"), [("^docs/", 1), (r"^\.", 0)])
def test_a_teams_own_exclude_for_mdformat_stays(repo, project, exclude, problems):
    settings = f"{MDFORMAT_HOOK}    exclude: {exclude}\n"
    repo.write({".pre-commit-config.yaml": settings})
    assert len(project.wiring.init(["none"]).skipped) == problems
    assert repo.read(".pre-commit-config.yaml") == settings


@pytest.mark.parametrize(
    "damaged",
    [
        "_" * 70 + "\n\n## type: rule status: stable\n\nUse cents.\n",
        "---\n\ntype: rule\nx-moorline-guard:\ncontent: [print(]\n---\n\nNo print.\n",
        "---\n\n## type: rule\n\nUse cents.\n",
    ],
)
def test_a_memory_that_a_formatter_damaged_names_the_cause(repo, damaged):
    repo.write({".moorline/memory/a.md": damaged})
    result = repo.cli("check")
    assert result.code == 1
    assert "Markdown formatter" in result.out


def test_a_blank_line_in_frontmatter_is_no_damage(repo):
    repo.write({".moorline/memory/a.md": "---\n\ntype: rule\n---\n\nUse cents.\n"})
    assert repo.cli("check").code == 0


def test_a_compiled_rule_that_a_formatter_damaged_names_the_cause(repo, project):
    project.wiring.init(["claude"])
    project.rules.add("Use cents.", paths=["shop/*.py"])
    [file] = (repo.root / ".claude/rules").iterdir()
    file.write_text(file.read_text().replace("---\npaths", "---\n\n## paths").replace("]\n---", "]"))
    assert "Markdown formatter" in repo.cli("check").out
