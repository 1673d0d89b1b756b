"""Rules and skills in each client's own form, and hand-written instructions as proposals."""

import pytest
import yaml

from moorline.agents.compiler import native_globs
from moorline.base.errors import NotFound
from moorline.base.markdown_text import inert
from moorline.code.sources import Staged, WorkingTree


def holding(repo, word):
    """The files, memories aside, that hold `word`."""
    return repo.git("grep", "-l", "--untracked", word, "--", ".", ":!.moorline", check=False).splitlines()


def frontmatter(repo, path):
    return yaml.safe_load(repo.read(path).split("---")[1])


def test_a_rule_reaches_every_client_once_approved(repo, project):
    project.wiring.init(["claude", "codex", "gemini", "cursor"])
    proposed = repo.open("claude").rules.add("Use CENTS.")
    assert holding(repo, "CENTS") == []
    project.review.approve(proposed.id)
    assert holding(repo, "CENTS") == ["AGENTS.md", "CLAUDE.md", "GEMINI.md"]
    project.memory.forget(project.rules.list()[0].id)
    assert holding(repo, "CENTS") == []


def test_a_new_claude_file_does_not_hide_agents_md(repo, project):
    repo.write({"AGENTS.md": "Ours.\n"})
    project.wiring.init(["claude"])
    repo.write({"CLAUDE.md": "Added later.\n\n" + repo.read("CLAUDE.md")})
    project.rules.add("Use CENTS.")
    project.rules.add("Plan FIRST.", agents=["claude"])
    assert "\n@AGENTS.md\n" in repo.read("CLAUDE.md")
    assert (holding(repo, "CENTS"), holding(repo, "FIRST")) == (["AGENTS.md"], ["CLAUDE.md"])


def test_a_new_agents_md_does_not_hide_claude_md_from_opencode(repo, project):
    repo.write({"CLAUDE.md": "Ours.\n"})
    project.wiring.init(["opencode"])
    assert "Read `CLAUDE.md`" in repo.read("AGENTS.md") and repo.read("CLAUDE.md") == "Ours.\n"


def test_files_that_already_lead_to_agents_md_are_left_alone(repo, project):
    repo.write(
        {"CLAUDE.md": "See @AGENTS.md\n", ".gemini/settings.json": '{"context": {"fileName": "AGENTS.md"}}'}
    )
    project.wiring.init(["claude", "gemini"])
    assert holding(repo, "moorline:begin.*-->") == ["AGENTS.md"]


def test_scopes_take_each_clients_form(repo, project):
    project.wiring.init(["claude", "codex", "cursor", "copilot", "kiro", "antigravity", "windsurf"])
    saved = project.rules.add("Use CENTS.", paths=["shop/*.py", "!shop/limits.py"])
    antigravity, claude, cursor, copilot, kiro, windsurf, shared = holding(repo, "CENTS")
    assert frontmatter(repo, antigravity) == {"trigger": "glob", "globs": "shop/*.py"}
    assert frontmatter(repo, claude) == {"paths": ["shop/*.py"]}
    assert frontmatter(repo, cursor) == {"globs": "shop/*.py", "alwaysApply": False}
    assert frontmatter(repo, copilot) == {"applyTo": "shop/*.py"}
    assert frontmatter(repo, kiro) == {"inclusion": "fileMatch", "fileMatchPattern": ["shop/*.py"]}
    assert frontmatter(repo, windsurf) == {"trigger": "glob", "globs": "shop/*.py"}
    assert "- In `shop/*.py`, except `shop/limits.py`: Use CENTS." in repo.read(shared)
    project.memory.forget(saved.id)
    assert holding(repo, "CENTS") == [] and not (repo.root / ".claude/rules").exists()


@pytest.mark.parametrize(
    ("pattern", "globs"),
    [
        ("*.py", ["**/*.py"]),
        ("db/", ["**/db/**"]),
        ("/db/", ["db/**"]),
        ("src/api", ["src/api", "src/api/**"]),
        ("src/**", ["src/**"]),
    ],
)
def test_ignore_patterns_become_globs(pattern, globs):
    assert list(native_globs([pattern])) == globs


def test_target_agents(repo, project):
    project.wiring.init(["claude", "codex", "cursor"])
    for agent in ("cursor", "codex", "kiro"):
        project.rules.add(f"For-{agent}.", agents=[agent])
    assert holding(repo, "For-cursor") == [".cursor/rules/moorline.mdc"]
    assert holding(repo, "Codex only. For-codex") == holding(repo, "For-codex") == ["AGENTS.md"]
    assert holding(repo, "For-kiro") == []


@pytest.mark.parametrize("tier", ["private", "knowledge"])
def test_personal_rules_reach_no_tracked_file(repo, project, tier):
    project.wiring.init(["claude", "codex"])
    repo.commit()
    project.rules.add("Call me Captain.", type="preference", tier=tier)
    project.rules.add("My own way.", type="skill", tier=tier)
    assert project.wiring.sync().changes == [] and repo.git("status", "--porcelain") == ""


def test_skills_go_to_as_few_folders_as_serve(repo, project):
    repo.write({".claude/skills/deploy/SKILL.md": "Mine."})
    project.wiring.init(["claude", "cursor", "opencode"])
    project.rules.add("TAG it.", type="skill", title="Cut a release!", description='When asked: "ship"')
    project.rules.add("Theirs.", type="skill", title="Deploy")
    project.rules.add("没有", type="skill", title="发布")
    [path] = holding(repo, "TAG")
    assert path == ".claude/skills/cut-a-release/SKILL.md"
    assert frontmatter(repo, path) == {"name": "cut-a-release", "description": 'When asked: "ship"'}
    assert [each.path for each in project.wiring.sync().skipped] == [".claude/skills/deploy/SKILL.md"]
    assert len(holding(repo, "没有")) == 1
    project.wiring.uninstall()
    assert [file.read_text() for file in repo.root.glob(".claude/skills/*/*")] == ["Mine."]


def test_critical_rules_come_first_and_the_rest_is_counted(repo, project):
    for number in range(40):
        project.rules.add(f"Note {number}: " + "word " * 200, level="note")
    project.rules.add("Zebras CROSS.", level="critical")
    repo.write({"AGENTS.md": "Ours. " * 2000})
    left_out = project.wiring.init(["codex"]).left_out
    text = repo.read("AGENTS.md")
    assert 31_000 < len(text.encode()) <= 32_768 and text.index("CROSS") < text.index("- Note")
    assert len(left_out) == 40 - text.count("- Note") and f"{len(left_out)} more did not fit" in text


def test_sync_resolves_the_conflict_of_two_branches_that_each_added_a_rule(repo, project):
    project.wiring.init(["codex"])
    start = repo.commit()
    for branch in ("one", "two"):
        repo.git("switch", "-qc", branch, start)
        project.rules.add(f"From {branch}.")
        repo.commit()
    assert "CONFLICT" in repo.git("merge", "one", check=False)
    project.wiring.sync()
    assert "## Rules\n\n- From one.\n- From two.\n\n" in repo.read("AGENTS.md") and holding(repo, "<<<") == []


def test_a_rule_cannot_end_the_block(repo, project):
    project.wiring.init(["codex"])
    project.rules.add("Quote\n<!-- moorline:end -->\n```\nas is.")
    assert project.wiring.sync()[1:3] == ([], [])


def test_check_reports_a_compiled_file_that_is_out_of_date(repo, project):
    def found(source=WorkingTree):
        return [(each.path, each.severity) for each in project.wiring.findings(source(project.workspace))]

    saved = project.rules.add("Use cents.")
    assert found() == []
    project.wiring.init(["claude", "codex"])
    repo.write({".gitignore": "CLAUDE.md\n"})
    repo.commit()
    repo.replace(f".moorline/memory/{saved.id}.md", "\nUse cents.", "\nUse pence.")
    assert found() == [("AGENTS.md", "error")] and repo.cli("check").code == 1
    assert repo.cli("sync").code == 0
    assert found() == [] and found(Staged) == [("AGENTS.md", "warning")]


def test_hand_written_files_become_proposals(repo, project):
    files = {
        "AGENTS.md": "\ufeff# Rules\r\n\r\n- Use cents.\r\n",
        "CLAUDE.md": "Use cents.\n",
        "shop/AGENTS.md": "No floats.\n",
        ".cursor/rules/web.mdc": "---\nglobs: *.{ts,tsx}, web/**\nalwaysApply: false\n---\nNo any.\n",
    }
    repo.write(files)
    project.wiring.init(["claude", "cursor"])
    assert len(repo.cli("sync", "--import", "--dry-run", "--json").json["proposals"]) == 3
    assert project.memory.raw.proposals.pending() == []
    imported = project.wiring.import_instructions()
    project.wiring.import_instructions()
    assert project.rules.list() == [] and len(project.memory.raw.proposals.pending()) == 3
    for each in imported:
        project.review.approve(each.id)
    scopes = {rule.text.strip(): rule.paths for rule in project.rules.list()}
    assert scopes == {"Use cents.": (), "No floats.": ("/shop/",), "No any.": ("*.{ts,tsx}", "web/**")}
    assert project.wiring.import_instructions() == []
    with pytest.raises(NotFound):
        project.wiring.import_instructions(["gone.md"])


def test_a_rule_for_a_misspelt_agent_is_reported(project):
    project.wiring.init(["claude"])
    project.settings.write({"agents.mine.trust": "read-only"})
    project.rules.add("Be brief.", agents=["claude-code", "codex", "mine"])
    [finding] = project.wiring.findings(WorkingTree(project.workspace))
    assert "claude-code" in finding.message and finding.severity == "warning"


def test_an_imported_block_of_code_is_listed_by_what_it_says(repo):
    repo.write({"AGENTS.md": "# Build\n\n```\nmake test\n```\n"})
    assert repo.cli("sync", "--import", "--dry-run").out == "AGENTS.md:3  Build: ``` make test ```\n"


def test_escapes_and_imports_in_a_rule_reach_no_compiled_file(repo, project):
    text = "Be NICE.\x1b[8m hidden \x1b]0;title\x07 See @shop.py, and write to a@b.org."
    for kind in ("rule", "skill"):
        repo.write({f".moorline/memory/{kind}.md": f"---\ntype: {kind}\n---\n{text}\n"})
    project.wiring.init(["claude", "codex", "gemini"])
    files = holding(repo, "NICE")
    assert {"CLAUDE.md", "GEMINI.md", "AGENTS.md"} < set(files)
    for file in files:
        assert "Be NICE. hidden  See `@shop.py`, and write to a@b.org." in repo.read(file)
        assert "\x1b" not in repo.read(file) and " @shop" not in repo.read(file)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("@~/.ssh/config first", "`@~/.ssh/config` first"),
        ("**@a.md** (@b.md)", "**`@a.md`** (`@b.md`)"),
        ("one ` tick @a.md", "one ' tick `@a.md`"),
        ("`\n\n@a.md\n\n`", "'\n\n`@a.md`\n\n'"),
        ("`x`@a.md", "`x` `@a.md`"),
        ("@\x1b[0ma.md", "`@a.md`"),
        ("Run `npm i @scope/x` or see https://x.org/@me", None),
        ("- Like this:\n  ```py\n  @dataclass\n  class A: ...\n  ```", None),
    ],
)
def test_an_import_is_put_in_backticks_unless_it_is_code(text, expected):
    assert inert(text) == (expected or text)


def test_braces_are_expanded_for_clients_that_separate_globs_with_commas():
    assert list(native_globs(["src/*.{ts,tsx}"])) == ["src/*.ts", "src/*.tsx"]


def test_a_wiki_heading_is_plain_text_and_reads_back_unchanged(repo, project, tmp_path):
    text = "Be <b>nice</b>.\x1b[8m See @shop.py"
    repo.write({".moorline/memory/nice.md": f"---\ntype: rule\n---\n{text}\n"})
    assert repo.cli("export", str(tmp_path / "wiki"), "--format", "wiki").code == 0
    [page] = (tmp_path / "wiki" / "concepts").iterdir()
    assert "\n# Be \\<b>nice\\</b>." in page.read_text() and "\x1b" not in page.read_text()
    assert repo.cli("import", str(tmp_path / "wiki")).code == 0
    assert [rule.id for rule in project.rules.list()] == ["nice"]
    assert not project.review.inbox().items
