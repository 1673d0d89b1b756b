"""Ways past the guards other than a plain command or edit. Commands are only evaluated, never run."""

import json

import pytest

from moorline.agents.registry import client_named
from moorline.hooks.in_process import answer
from tests.rules.test_commands import denied_by


@pytest.fixture
def guarded(repo, project):
    repo.write({"locked/a.py": "a = 1\n", "open/a.py": "a = 1\n"})
    project.rules.add(
        "Be careful.", deny_commands=["terraform apply"], protect=["locked/**"], forbid_content=["eval("]
    )
    repo.commit()
    return project


def tool_denial(repo, tool, arguments, client="claude"):
    name = "preToolUse" if client == "cursor" else "PreToolUse"
    payload = {"hook_event_name": name, "cwd": str(repo.root), "tool_name": tool, "tool_input": arguments}
    event = client_named(client).parse(payload)
    return answer(event).deny if event else ""


PYTHON_DENIED = [
    "import os; os.system('cd open && terraform apply')",
    "import subprocess as sp; sp.run(['terraform', 'apply', target], check=True)",
    "from subprocess import run\ncommand = f'terraform apply {x}'\nrun(command, shell=True)",
    "__import__('os').system('git push --force origin main')",
    "import subprocess; subprocess.run('rm a.py', shell=True, cwd='locked')",
    "open('locked/a.py', 'w').write('a = 2')",
    "p = 'open/a.py'\np = 'locked/a.py'\ns = open(p).read()\nwith open(p, mode='a') as f:\n    f.write(s)",
    "from pathlib import Path\np = Path('locked', 'a.py')\np.write_text(p.read_text().replace('1', '2'))",
    "import pathlib; pathlib.Path('open/a.py').write_text('x = 1\\neval(x)')",
    "import shutil; shutil.rmtree('locked')",
    "import os; os.rename('open/a.py', 'locked/b.py')",
    "open('.env', 'w').write('KEY=1')",
]
PYTHON_ALLOWED = [
    "print(open('locked/a.py').read(), open('locked/a.py', 'rb').read())",
    "print('terraform apply')  # os.system('terraform apply')",
    "open('open/a.py', 'w').write('''import os\nos.system('terraform apply')''')",
    "import os; names = ['locked/a.py']; names.remove('locked/a.py'); s.replace('locked/a.py', 'b')",
    "import subprocess; runner.run('terraform apply'); subprocess.run(['echo', 'terraform apply'])",
    "import shutil; shutil.copy('locked/a.py', 'open/b.py')",
    "p = 'locked/a.py'\nfor p in names:\n    open(p, 'w')",
    "p = 'locked/a.py'\np += '.txt'\nopen(p, 'w')",
    "p = 'locked/a.py'\ndef save(p):\n    open(p, 'w')",
    "import os; os.chdir('/tmp'); open('locked/a.py', 'w')",
    "import zipfile; zipfile.ZipFile('a.zip', 'w').open('locked/a.py', 'w')",
    "open(",
]
JAVASCRIPT_DENIED = [
    "require('child_process').execSync('terraform apply')",
    "const { spawnSync } = require('node:child_process'); spawnSync('terraform', ['apply'])",
    "const files = require('fs'), p = `locked/a.py`; files.writeFileSync(p, '')",
    "await fs.promises.rm('locked', { recursive: true })",
]
JAVASCRIPT_ALLOWED = [
    "console.log(fs.readFileSync('locked/a.py', 'utf8'))",
    "require('child_process'); /apply/.exec('terraform apply')",
    "fs.writeFileSync('open/a.js', `require('child_process').execSync('terraform apply')`)",
    "const p = 'locked/a.py'; names.forEach(p => fs.unlinkSync(p))",
]


@pytest.mark.parametrize(
    ("form", "denied", "allowed"),
    [
        ('uv run python3 -c "{}"', PYTHON_DENIED, PYTHON_ALLOWED),
        ("python - <<'END'\n{}\nEND", PYTHON_DENIED, PYTHON_ALLOWED),
        ("node <<'END'\n{}\nEND", JAVASCRIPT_DENIED, JAVASCRIPT_ALLOWED),
        ('node -e "{}"', JAVASCRIPT_DENIED[:2], JAVASCRIPT_ALLOWED[:2]),
    ],
)
def test_inline_code_is_denied_for_what_it_does_and_not_what_it_says(guarded, form, denied, allowed):
    assert [code for code in denied + allowed if denied_by(guarded, form.format(code))] == denied


def test_code_that_is_only_input_to_a_script_is_not_run(guarded):
    assert not denied_by(guarded, "python -m black - <<'END'\nopen('locked/a.py', 'w')\nEND")
    assert not denied_by(guarded, "python lint.py <<'END'\nopen('locked/a.py', 'w')\nEND")


@pytest.mark.parametrize(
    ("tool", "arguments", "is_denied"),
    [
        ("mcp__git__git_push", {"path": ".", "remote": "origin", "branch": "main", "force": True}, True),
        ("mcp__git__push", {"forceWithLease": True}, True),
        ("mcp__tools__gitPush", {"branch": "work", "remoteBranch": "main", "force": True}, True),
        ("mcp__git__git_push", {"branch": "main", "force": False}, False),
        ("mcp__git__git_push", {"branch": "work", "force": True}, False),
        ("mcp__git__git_push", {"force": True, "dryRun": True}, False),
        ("mcp__git__git_commit", {"repo_path": ".", "message": "Fix", "no_verify": True}, True),
        ("mcp__git__git_commit", {"repo_path": ".", "message": "Stop; git push -f"}, False),
        ("mcp__git__git_reset", {"mode": "hard"}, True),
        ("mcp__git__git_reset", {"mode": "soft"}, False),
        ("mcp__digit__push", {"force": True}, False),
    ],
)
def test_a_git_tool_is_checked_as_its_command(repo, project, tool, arguments, is_denied):
    project.rules.add("Keep the work.", deny_commands=["git reset --hard"])
    assert bool(tool_denial(repo, tool, arguments)) == is_denied


def test_only_a_client_that_hides_typed_input_may_not_open_a_shell(repo, project):
    opening = ["bash", "cd shop && exec zsh -l"]
    others = ["bash test.sh", "bash --version", "echo ls | sh", "sh < test.sh", "cat x | bash", "which bash"]
    denied = [each for each in opening + others if tool_denial(repo, "Shell", {"command": each}, "cursor")]
    assert denied == opening
    assert not tool_denial(repo, "Bash", {"command": "bash"})


class TestDiscarding:
    COMMANDS = (
        "git reset --hard",
        "git -C open reset --hard HEAD",
        "git checkout .",
        "git restore locked",
        "git checkout -f main",
    )

    def test_other_work_may_be_discarded(self, repo, guarded):
        repo.write({"open/a.py": "a = 2\n", "open/new.py": ""})
        (repo.root / "locked/a.py").touch()
        assert not any(denied_by(guarded, command) for command in (*self.COMMANDS, "git clean -fd"))

    def test_a_change_to_a_protected_file_is_kept(self, repo, guarded):
        repo.write({"locked/a.py": "a = 2\n"})
        assert all(denied_by(guarded, command) for command in self.COMMANDS)
        harmless = ("git restore locked/a.py", "git restore open", "git restore --staged .", "git stash")
        assert not any(denied_by(guarded, command) for command in (*harmless, "git clean -fd"))

    def test_a_new_protected_file_is_kept(self, repo, guarded):
        repo.write({"locked/new/b.py": ""})
        assert denied_by(guarded, "git clean -fd")
        harmless = ("git clean -f", "git clean -nd", "git clean -fd open", "git clean -fd -e locked")
        assert not any(denied_by(guarded, command) for command in (*harmless, "git reset --hard"))


class TestCommitCheckInPackageJson:
    @pytest.fixture(autouse=True)
    def wired(self, repo):
        manifest = {"version": "1.0.0", "simple-git-hooks": {"pre-commit": "npx lint-staged"}}
        repo.write({"package.json": json.dumps(manifest, indent=2), "web/package.json": "{}"})
        assert repo.cli("init", "--agents", "claude").code == 0
        repo.commit()

    def test_an_edit_must_keep_it(self, repo):
        def edit(old, new):
            return tool_denial(
                repo, "Edit", {"file_path": "package.json", "old_string": old, "new_string": new}
            )

        assert "Default guard hooks" in edit("moorline check --staged --warn-stale", "true")
        assert not edit("1.0.0", "1.1.0") and not edit("npx lint-staged", "npm test")

    def test_a_command_must_keep_it(self, project):
        denied = [
            "npm pkg delete simple-git-hooks",
            "npm pkg set simple-git-hooks.pre-commit='npx lint-staged'",
            "sed -i /moorline/d package.json",
            """jq 'del(."simple-git-hooks")' package.json > new && mv new package.json""",
            "echo '{}' > package.json",
        ]
        allowed = [
            "npm pkg set version=2.0.0 simple-git-hooks.pre-push='npm test'",
            "cd web && npm pkg delete simple-git-hooks",
            "sed -i s/1.0.0/2.0.0/ package.json",
            """jq '.version = "2"' package.json > new && mv new package.json""",
            "npx prettier --write package.json",
            "sed -n /pre-commit/p package.json",
        ]
        assert [command for command in denied + allowed if denied_by(project, command)] == denied

    def test_the_commit_check_sees_what_a_script_did(self, repo):
        repo.write({"package.json": "{}"})
        repo.git("add", "package.json")
        findings = repo.open("claude").gate.check(staged=True).findings
        assert any("takes Moorline's hooks out of package.json" in each.message for each in findings)


def test_hooks_may_not_be_turned_off_in_the_users_settings(repo, home):
    def write(settings):
        arguments = {"file_path": str(home / ".claude/settings.json"), "content": json.dumps(settings)}
        return tool_denial(repo, "Write", arguments)

    assert "Default guard hooks" in write({"disableAllHooks": True}) and not write({"theme": "dark"})
