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
