"""`check` warns of what instruction files mention and the repository no longer has."""

import pytest

from moorline.agents.managed_files import GENERATED
from moorline.mentions import history


def warned(project):
    findings = [finding for finding in project.gate.check().findings if finding.rule == "instructions"]
    assert all(finding.severity == "warning" for finding in findings)
    return {finding.message.split("`")[1]: finding for finding in findings}


def test_a_path_that_is_plainly_the_repositorys_needs_no_history(repo, project):
    lines = [
        "See `shop/money.py`, `money.py`, `shop/money.py::Money.add`, `MAX_TRIES` and `deliver()`.",
        "Taxes are in shop/tax.py and [the guide](docs/guide.md).",
        "Call `shop/money.py::Coin`.",
        "@docs/style.md",
        "Colours are in `theme.css`.",
        "```sh\npython shop/seed.py\n```",
    ]
    repo.write({"AGENTS.md": "\n\n".join(lines)})
    assert {name: finding.line for name, finding in warned(project).items()} == {
        "docs/guide.md": 3,
        "shop/tax.py": 3,
        "shop/money.py::Coin": 5,
        "docs/style.md": 7,
        "theme.css": 9,
        "shop/seed.py": 12,
    }


@pytest.mark.parametrize(
    "text",
    [
        "Run `pytest` on `origin/main`; output is in `dist/app.js`. We use `Next.js` and `shop/**/*.py`.",
        "Functions are `camelCase`. Write `.tsx` files. Call `useEffect()` and `charge_card`.",
        "We have no `webpack.config.js`. The app saves `prefs.json` in the home folder.",
        "Add a module such as `shop/tax.py`. Ask @octocat about @types/node.",
        "Set `bucket_name`, and call `closeModal()`.",
        "```sh\npytest shop/test_one.py\nrm shop/old.py\n```\n```python\nopen('shop/x.py')\n```",
        "`shop/limits.py` was removed. Do not use `MAX_TRIES`.",
        "See [the site](https://example.com/docs/a.md), `~/.config/a.toml` and <!-- `shop/a.py` -->.",
    ],
)
def test_what_is_no_reference_gets_no_warning(repo, project, text):
    files = {
        "main.tf": 'variable "bucket_name" {}',
        "Modal.svelte": "<script>function closeModal() {}</script>",
    }
    repo.write({"shop/old.js": "closeModal(bucket_name)\n"})
    repo.commit()
    repo.git("rm", "-q", "shop/limits.py", "shop/webhooks.py", "shop/old.js")
    repo.write({"AGENTS.md": text, ".gitignore": "dist/\n", **files})
    assert warned(project) == {}


def test_a_commands_example_argument_is_not_a_file_that_was_removed_before_it_was_written(repo, project):
    repo.write({"ui/src/App.tsx": "", "ui/src/Menu.tsx": "", "AGENTS.md": "Run `viewer ui/src/Menu.tsx`.\n"})
    repo.commit()
    repo.git("rm", "-rq", "ui")
    repo.commit()
    repo.write({"CLAUDE.md": "```sh\nviewer open --file src/App.tsx\n```\n"})
    repo.commit()
    assert list(warned(project)) == ["ui/src/Menu.tsx"]


def test_a_warning_names_the_commit_and_the_new_name(repo, project):
    text = "`limits.py` has `MAX_TRIES`, for `sign`.\n\n```\nmake lint\n```\n\nThen `npm run test:unit`.\n"
    repo.write(
        {"CLAUDE.md": text, "Makefile": "lint: deps\n", "package.json": '{"scripts": {\n"test:unit": "x"}}'}
    )
    repo.commit()
    assert warned(project) == {}
    repo.git("mv", "shop/limits.py", "shop/bounds.py")
    moved = repo.commit("Rename the limits")
    assert f"Commit {moved[:7]} (Rename the limits) removed it" in warned(project)["limits.py"].message
    for path in ("shop/bounds.py", "shop/webhooks.py"):
        repo.replace(path, "MAX_TRIES", "MAX_ATTEMPTS")
    repo.replace("shop/webhooks.py", "def sign", "def seal")
    repo.replace("Makefile", "lint", "style")
    repo.replace("package.json", "test:unit", "unit")
    assert "An uncommitted change removed it" in warned(project)["MAX_TRIES"].message
    repo.commit()
    assert {name: finding.message.split("`")[3] for name, finding in warned(project).items()} == {
        "limits.py": "shop/bounds.py",
        "MAX_TRIES": "MAX_ATTEMPTS",
        "sign": "seal",
        "make lint": "style",
        "npm run test:unit": "unit",
    }


def test_an_old_removal_is_found_from_the_commit_that_wrote_the_line(repo, project, monkeypatch):
    monkeypatch.setattr(history, "_COMMITS_SEARCHED_FOR_WORDS", 1)
    repo.write({"AGENTS.md": "Amounts are `Money`.\n"})
    repo.commit()
    repo.git("rm", "-q", "shop/money.py")
    repo.commit("Drop money")
    repo.commit()
    assert "Drop money" in warned(project)["Money"].message


def test_a_namesake_hides_a_removal_only_from_a_line_written_after_it(repo, project):
    repo.write({"AGENTS.md": "Edit `pyproject.toml`.\n", "plugin/pyproject.toml": "[other]\n"})
    repo.commit()
    repo.git("rm", "-q", "pyproject.toml")
    repo.commit()
    assert list(warned(project)) == ["pyproject.toml"]
    repo.write({"AGENTS.md": "Each plugin has a `pyproject.toml`.\n"})
    assert warned(project) == {}


@pytest.mark.parametrize(
    "path",
    [
        "shop/AGENTS.md",
        ".cursorrules",
        ".claude/rules/api.md",
        ".cursor/rules/api.mdc",
        ".github/copilot-instructions.md",
        ".github/instructions/api.instructions.md",
        ".claude/skills/ship/SKILL.md",
        ".claude/commands/ship.md",
        "docs/imported.md",
    ],
)
def test_each_kind_of_instruction_file_is_read(repo, project, path):
    repo.write({"CLAUDE.md": "@docs/imported.md\n", "docs/imported.md": "@../CLAUDE.md\n"})
    repo.write({path: "\ufeff---\r\nglobs: shop/x.py\r\n---\r\nRoutes are in `shop/routes.py`.\r\n"})
    assert [(finding.path, finding.line) for finding in warned(project).values()] == [(path, 4)]


def test_a_linked_file_is_reported_where_its_text_is(repo, project):
    repo.write({"CLAUDE.md": "Export types, e.g. `Money`.\n"})
    (repo.root / "AGENTS.md").symlink_to("CLAUDE.md")
    repo.commit()
    repo.replace("shop/money.py", "Money", "Amount")
    repo.commit()
    assert warned(project)["Money"].path == "CLAUDE.md"


def test_copies_generated_files_and_templates_are_left_out(repo, project):
    text = "Routes are in `shop/routes.py`.\n"
    repo.write({"AGENTS.md": text, "CLAUDE.md": text, "templates/AGENTS.md": text})
    repo.write({".claude/rules/ours.md": f"<!-- {GENERATED} -->\n{text}"})
    assert [each.path for each in project.gate.check().findings if each.rule == "instructions"] == [
        "AGENTS.md"
    ]
