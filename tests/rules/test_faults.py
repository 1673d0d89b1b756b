"""The faults that users of such guards report, each through the hook's own process or `moorline check`.

The commands go to the hook as JSON. None is run.
"""

import json
import subprocess

import pytest

from moorline.core.workspace import POLICY_FILE

RULE_FILE = ".moorline/memory/mine.md"
POLICY = '[[forbidden]]\nfrom = ["plain/**"]\nto = ["shop/**"]\n'


def denial(repo, tool, **given):
    event = {"hook_event_name": "PreToolUse", "session_id": "s", "cwd": str(repo.root)}
    done = subprocess.run(
        [repo.programs / "moorline-hook", "claude"],
        input=json.dumps({**event, "tool_name": tool, "tool_input": given}),
        cwd=repo.root,
        capture_output=True,
        encoding="utf-8",
        check=True,
    )
    answer = json.loads(done.stdout or "{}")
    return answer["reason"] if answer.get("decision") == "block" else None


def test_commands_that_guards_miss_are_denied(repo):
    guards = {
        "rm -fr /": "wipe",
        "rm -rf /*": "wipe",
        'bash -c "rm -rf /"': "wipe",
        "git push origin main --force": "force-push",
        "echo X > .env": "env-file",
    }
    for command, guard in guards.items():
        assert f"Default guard {guard}" in denial(repo, "Bash", command=command), command


def test_commands_that_only_look_dangerous_are_allowed(repo):
    commands = [
        "git push origin my-feature-domain",
        "rm -rf .github",
        "curl x | sha256sum",
        'echo "rm -rf /"',
    ]
    repo.write({".github/workflows/ci.yml": ""})
    assert [command for command in commands if denial(repo, "Bash", command=command)] == []


@pytest.mark.parametrize(
    ("file", "text"),
    [
        (RULE_FILE, "---\ntype: rule\nx-moorline-guard: {protected: [a\n---\nText.\n"),
        (".moorline/config.toml", "[guards\n"),
        (POLICY_FILE, "[[forbidden\n"),
        (".git/moorline/contract.toml", "task = \n"),
    ],
)
def test_an_unreadable_policy_denies_writes_and_names_the_file(repo, file, text):
    repo.write({file: text})
    assert file in denial(repo, "Write", file_path=str(repo.root / "notes.txt"), content="a")
    assert file in denial(repo, "Bash", command="echo a > notes.txt")
    assert denial(repo, "Bash", command="cat notes.txt") is None


def findings(repo):
    found = repo.cli("check", "--json").json["findings"]
    return [(finding["rule"], finding["path"], finding["line"]) for finding in found]


def test_a_forbidden_import_in_a_folder_with_no_init_file_is_found(repo):
    repo.write({POLICY_FILE: POLICY, "plain/deep/job.py": "import os\nfrom shop import money\n"})
    assert findings(repo) == [("forbidden", "plain/deep/job.py", 2)]


def test_an_architecture_rule_that_matches_no_file_is_reported(repo):
    repo.write({POLICY_FILE: POLICY})
    assert set(findings(repo)) == {("idle-rule", POLICY_FILE, 2), ("nothing-checked", POLICY_FILE, 1)}
    assert repo.cli("check").code == 1


def test_a_rule_whose_paths_match_no_file_is_reported(repo):
    repo.write({RULE_FILE: "---\ntype: rule\nx-moorline-paths: shpo/**\n---\nUse cents.\n"})
    assert ("idle-rule", RULE_FILE, 1) in findings(repo)
    repo.replace(RULE_FILE, "shpo", "shop")
    assert ("idle-rule", RULE_FILE, 1) not in findings(repo)
