import re

import pytest

from moorline.agents.edits import Edit, Replacement
from moorline.agents.events import Event
from moorline.agents.registry import client_names

POLICY = 'mode = "strict"\n[[forbidden]]\nfrom = ["shop/money.py"]\nto = ["shop/webhooks.py"]\n'


@pytest.fixture
def judge(repo):
    actions = repo.open("claude").actions

    def judged(action, cwd=""):
        what = {"command": action} if isinstance(action, str) else {"edits": (action,)}
        event = Event("claude", "before_tool", "PreToolUse", cwd=str(repo.root / cwd), **what)
        denial = actions.denial_of(event)
        if denial is None:
            return None
        actions.record_denial(event, denial)
        return denial.reason

    return judged


def replacing(path, old, new):
    return Edit(path, replacements=(Replacement(old, new),))


def test_a_denial_quotes_the_rule_and_is_audited(project, judge):
    saved = project.rules.add("Use uv.", deny_commands=["pip install"])
    assert judge("pip list") is None
    assert '"Use uv."' in judge("pip install x")
    [entry] = project.audit.entries(action="denied")
    assert (entry.actor, entry.subject, entry.detail) == ("claude/agent", saved.id, "pip install x")


def test_reads_are_not_judged(repo, project):
    repo.write({".moorline/config.toml": "broken ["})
    assert project.actions.denial_of(Event("claude", "before_tool", "PreToolUse", paths=(".env",))) is None


def test_a_rule_binds_only_its_agents(project, judge):
    project.rules.add("No make.", agents=["codex"], deny_commands=["make"])
    project.rules.add("No just.", agents=["claude"], deny_commands=["just"], tier="private")
    assert judge("make") is None and judge("just")


def test_file_tools(repo, project, judge):
    project.rules.add("Guarded.", needs_person=["shop/limits.py"], forbid_content=["/range\\(\\d/", "hash("])
    project.rules.add("No flask.", forbid_dependencies=["flask"])
    assert "only by a person" in judge(Edit("limits.py", "x"), cwd="shop")
    assert judge(Edit(str(repo.root / "shop/../shop/limits.py"), delete=True))
    assert judge(replacing("shop/webhooks.py", "MAX_TRIES):", "5):"))
    assert judge(Edit("book.ipynb", fragment="hash(1)"))
    assert judge(replacing("shop/webhooks.py", "https", "http")) is None
    assert "No flask." in judge(replacing("pyproject.toml", "requests", "Flask"))
    assert "env-file" in judge(Edit(".ENV", "A=1"))
    assert judge(Edit("a\0b", "")) is None


def test_a_new_line_is_not_taken_for_its_copy_in_a_later_docstring(repo, project, judge):
    repo.write({"shop/show.py": 'x = 1\ny = 2\n"""\nprint(x)\n"""\n'})
    project.rules.add("Log instead.", forbid_content=["print("])
    assert judge(replacing("shop/show.py", "x = 1\n", "x = 1\nprint(x)\n"))
    assert judge(replacing("shop/show.py", "x = 1", "x = 3")) is None


def test_moorlines_files_are_closed_except_for_conflicts(repo, judge):
    note = ".moorline/memory/note.md"
    repo.write({note: "Text.\n"})
    (repo.root / "notes").symlink_to(".moorline/memory")
    assert judge(Edit(note, "x")) and judge(Edit("notes/new.md", "x"))
    repo.write({note: "<<<<<<< ours\na\n=======\nb\n>>>>>>> theirs\n"})
    assert judge(Edit(note, "a\n")) is None
    assert judge(f"git checkout --theirs {note}") is None


def test_every_file_with_a_hook_keeps_it(repo, project, judge):
    wired = project.wiring.init([name for name in client_names() if name != "claude-desktop"])
    files = [change.path for change in wired.changes if re.search("moorline(-hook| check -)", change.diff)]
    assert len(files) == 10
    for file in files:
        for action in (
            f"rm {file}",
            f"jq . a > {file}",
            Edit(file, "{}"),
            f"rm -r {file.rpartition('/')[0]}",
        ):
            assert "guard hooks" in judge(action), action
        assert judge(Edit(file, f"{repo.read(file)}\n")) is None
    assert judge(replacing(".claude/settings.json", '"allow": [', '"allow": ["Bash(ls)",')) is None
    assert judge(replacing(".claude/settings.json", "exec moorline-hook", "true"))
    assert judge(Edit(".claude/settings.local.json", '{"disableAllHooks": true}'))
    assert judge("echo '{}' > .claude/settings.local.json; echo make >> .git/hooks/pre-commit") is None


def test_a_worktree_in_the_state_folder_is_open_for_work(repo):
    worktree = repo.root / ".git/moorline/worktrees/one"
    repo.git("worktree", "add", "-q", worktree)
    inner = type(repo)(worktree)
    with inner.open("claude") as project:
        assert project.actions.path("shop/money.py") is None
        for closed in (".moorline/config.toml", "../../state.db", str(repo.root / ".moorline/config.toml")):
            assert project.actions.path(closed).rule == "policy"


def test_contract(project, judge):
    project.contracts.start("Round money", allow=["shop/money.py"])
    assert judge(Edit("shop/money.py", "")) is None
    assert judge("git checkout shop/limits.py") is None
    assert judge("pytest > /tmp/log 2>&1; sed -i s/a/b/ shop/money.py") is None
    for action in (Edit("shop/limits.py", ""), "cd shop && echo x >> limits.py", "rm -r shop"):
        assert "contract" in judge(action)


def test_a_forbidden_import_is_denied_in_strict_mode_only(repo, judge):
    repo.write({".moorline/architecture.toml": POLICY})
    edit = replacing("shop/money.py", "class Money", "import shop.webhooks\nclass Money")
    assert "webhooks" in judge(edit)
    assert "webhooks" in judge("echo 'from shop import webhooks' >> shop/money.py")
    assert judge("echo 'from shop import limits' >> shop/money.py") is None
    repo.replace(".moorline/architecture.toml", "strict", "review")
    assert judge(edit) is None


def test_a_broken_architecture_policy_can_be_mended(repo, judge):
    repo.write({".moorline/architecture.toml": "[[forbidden"})
    assert "architecture.toml" in judge(Edit("shop/money.py", ""))
    assert judge(Edit(".moorline/architecture.toml", POLICY)) is None
    repo.write({".moorline/architecture.toml": POLICY})
    assert judge(Edit(".moorline/architecture.toml", ""))
