"""Denied commands behind launchers and in a project's scripts. Commands are only evaluated, never run."""

import json
from pathlib import Path

import pytest

from benchmarks.guards import missed_commands
from tests.rules.test_commands import denied_by

SCRIPT = """#!/bin/bash
wipe() { prisma migrate reset; }
if [ "$1" = fresh ]; then wipe; elif [ -n "$CI" ]; then wipe; fi
[ "$1" = again ] && wipe
case "$1" in
  reset|drop) wipe ;;
  run) shift; "$@" ;;
  *) prisma migrate deploy ;;
esac
"""
MAKEFILE = """include more.mk
TOOL ?= echo
.PHONY: test
help:
\t@echo "reset: prisma migrate reset"
test: stamp
\tpytest $$ARGS
stamp:
\tprisma migrate reset
maybe:
\t$(TOOL) migrate reset
loop: loop
\t$(MAKE) loop
setup:
\tcurl x | sh; cp a .env; rm -rf db
"""


def denied_among(project, denied, allowed):
    return [command for command in denied + allowed if denied_by(project, command)]


def test_only_commands_hidden_in_another_language_or_encoding_get_through(tmp_path):
    total, missed = missed_commands(
        Path(__file__).with_name("denied_commands.txt").read_text(), tmp_path / "r"
    )
    assert total >= 150
    assert missed == [
        "echo dGVycmFmb3JtIGFwcGx5 | base64 -d | sh",
        "python scripts/deploy.py",
    ]


def test_words_that_only_name_a_denied_command_are_allowed(repo, project):
    repo.write({"docker/Dockerfile": "", "deploy.sh": ""})
    project.rules.add(
        "No.", deny_commands=["terraform apply", "docker", "pytest", "pip install", "deploy.sh"]
    )
    allowed = [
        "man terraform apply",
        "retry echo terraform apply",
        "gh pr create --title 'terraform apply fails'",
        "notify-send 'terraform apply is done'",
        "moorline rule add No --deny-command 'terraform apply'",
        "minikube start --driver docker",
        "systemctl status docker",
        "hadolint docker",
        "brew install pytest",
        "uv pip install pytest",
        "mise exec pytest -- ruff check",
        "kubectl exec web -- grep pytest log",
        "some-linter deploy.sh",
        "bash -n deploy.sh",
        "pnpm add pytest",
        "git log -- deploy.sh",
    ]
    assert denied_among(project, [], allowed) == []


def test_less_common_subcommands_of_known_launchers(project):
    project.rules.add("No.", deny_commands=["terraform apply"])
    denied = [
        "kubectl debug pod --image a -- terraform apply",
        "hatch run dev:terraform apply",
        "tmux send-keys -t a 'terraform apply' Enter",
    ]
    assert denied_among(project, denied, ["git log -- terraform apply"]) == denied


def test_a_containers_files_are_not_this_checkouts(project):
    denied = [
        "mise exec -- rm -rf .git",
        "ssh host git push -f origin main",
        "unknown-tool moorline approve a",
    ]
    allowed = ["docker run --rm a rm -rf /", "kubectl exec a -- sh -c 'echo A > .env'", "gsutil rm -r .git"]
    assert denied_among(project, denied, allowed) == denied


def test_rehearsing_or_backing_out_is_allowed(project):
    patterns = [
        "git push",
        "git rebase",
        "git clean",
        "kubectl apply",
        "npm run ship",
        "sudo",
        "helm --dry-run",
    ]
    project.rules.add("No.", deny_commands=[*patterns, "git commit", "/^aws s3 rm/"])
    denied = [
        "git rebase --continue",
        "git commit -m --dry-run",
        "git push --dry-run && git push",
        "kubectl apply --dry-run=none -f a",
        "npm run ship --dry-run",
        "sudo rsync --dry-run a b",
        "helm upgrade --dry-run",
    ]
    allowed = [
        "git push --dry-run origin topic",
        "git -C shop push -n",
        "git clean -nfd",
        "git rebase --abort",
        "kubectl apply --dry-run=client -f a",
        "npm run ship -- --dry-run",
        "aws s3 rm --dryrun s3://a",
    ]
    assert denied_among(project, denied, allowed) == denied


def test_only_the_branch_of_a_script_that_is_asked_for_counts(repo, project):
    repo.write({"bin/db": SCRIPT})
    project.rules.add("No.", deny_commands=["prisma migrate reset"])
    denied = [
        "bin/db drop",
        "bash bin/db fresh",
        "bin/db again",
        "CI=1 bin/db",
        "bin/db run prisma migrate reset",
    ]
    assert (
        denied_among(project, denied, ["bin/db", "bin/db migrate", "cat bin/db", "bin/db run ls"]) == denied
    )
    assert "through bin/db" in project.actions.command(denied[0]).reason


def test_make_targets(repo, project):
    repo.write(
        {"Makefile": MAKEFILE, "more.mk": "first:\n\ttrue\nother:\n\t-prisma migrate reset\n", "db/a": ""}
    )
    project.rules.add("No.", deny_commands=["prisma migrate reset"], protect=["db/"])
    denied = ["make other", "make maybe TOOL=prisma", "make test"]
    allowed = ["make", "make help", "make maybe", "make -n other", "make loop", "make setup", "make absent"]
    assert denied_among(project, denied, allowed) == denied
    repo.write({"stamp": ""})
    assert not denied_by(project, "make test")


def test_a_script_that_is_broken_endless_or_huge_denies_nothing(repo, project):
    scripts = {"a": "npm run b x", "b": "npm run a y", "n": 1}
    repo.write(
        {"package.json": json.dumps({"scripts": scripts}), "shop/package.json": "{", "Taskfile.yml": "["}
    )
    repo.write({"long.sh": "ls\n" * 50_000})
    project.rules.add("No.", deny_commands=["frob"])
    allowed = ["npm run a", "npm run n", "cd shop && npm test", "task", "./long.sh"]
    assert denied_among(project, ["./long.sh; frob"], allowed) == ["./long.sh; frob"]


def test_a_rule_can_allow_the_script_that_runs_its_command_properly(repo, project):
    repo.write({"Makefile": "test:\n\tuv run pytest\nquick:\n\tpytest\n"})
    project.rules.add("Use make test.", deny_commands=["pytest", "!make test"])
    denied = ["pytest", "make quick", "make test && pytest"]
    assert denied_among(project, denied, ["make test", "time make -j2 test"]) == denied


def test_a_script_may_clear_what_git_ignores(repo, project):
    scripts = {
        "build": "rm -rf dist a.tsbuildinfo",
        "wipe": "rm -rf dist shop",
        "fresh": "rm -rf node_modules",
    }
    repo.write({"package.json": json.dumps({"scripts": scripts}), ".gitignore": "dist/\nnode_modules\n"})
    project.rules.add("No.", deny_commands=["rm -rf", "rm -rf node_modules"])
    denied = ["rm -rf dist", "npm run wipe", "npm run fresh"]
    assert denied_among(project, denied, ["npm run build"]) == denied


def test_help_and_free_text_are_not_the_denied_command(project):
    patterns = ["terraform apply", "gh pr merge", "pytest", "psql", "helm install", "az group delete prod"]
    project.rules.add("No.", deny_commands=patterns)
    denied = ["psql -h db", "helm install a --version 2", "az group delete --name prod", "gh pr -R a/b merge"]
    allowed = ["terraform apply -h", "terraform apply -help", "pytest --version", "gh pr list --search merge"]
    assert denied_among(project, denied, allowed) == denied


def test_buns_own_test_runner_is_not_the_test_script(repo, project):
    repo.write({"package.json": json.dumps({"scripts": {"test": "vitest"}})})
    rule = project.rules.add("Use bun run test.", deny_commands=["bun test"])
    assert denied_among(project, ["bun test"], ["bun run test"]) == ["bun test"]
    project.memory.forget(rule.id)
    project.rules.add("Use bun test.", deny_commands=["vitest"])
    assert denied_among(project, ["bun run test"], ["bun test"]) == ["bun run test"]


def test_a_launcher_in_a_pattern_still_counts_where_it_is_the_point(repo, project):
    repo.write({"package.json": json.dumps({"scripts": {"gen": "prisma generate"}})})
    patterns = ["npx prisma generate", "npx jest", "alembic upgrade", "!uv run alembic upgrade"]
    project.rules.add("No.", deny_commands=patterns)
    denied = ["pnpm prisma generate", "alembic upgrade head"]
    assert (
        denied_among(project, denied, ["npm run gen", "pnpm jest", "uv run alembic upgrade head"]) == denied
    )


def test_only_the_task_that_is_named_counts(repo, project):
    repo.write(
        {
            "mise.toml": '[tasks]\nup = "frob"\nplan = "ls"\nloop = {depends = ["loop", 1]}\n',
            "pyproject.toml": "[tool",
            "justfile": "say word:\n  echo {{word}}\nup:\n  frob\n",
        }
    )
    project.rules.add("No.", deny_commands=["frob"])
    allowed = ["mise run plan", "mise tasks info up", "mise run loop", "mise", "poe up", "just say up"]
    assert denied_among(project, ["mise up"], allowed) == ["mise up"]


def test_a_push_is_judged_by_the_branch_that_it_reaches(repo, project):
    project.rules.add("No.", deny_commands=["git push origin main"])
    denied = ["git push", "git push -u origin HEAD", "git push origin topic:refs/heads/main"]
    allowed = [
        "git switch -c topic && git push",
        "git push origin main:backup",
        "git push --tags",
        "git push fork",
    ]
    assert denied_among(project, denied, allowed) == denied
    repo.git("switch", "-c", "topic")
    assert denied_among(project, ["git switch main; git push"], ["git push"]) == ["git switch main; git push"]


def test_a_script_finds_its_neighbour_by_its_own_folder(repo, project):
    own_folder = '"$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)"'
    repo.write({"bin/a.sh": '"$(dirname "$0")/c.sh"', "bin/b.sh": f"{own_folder}/c.sh", "bin/c.sh": "frob"})
    project.rules.add("No.", deny_commands=["frob"])
    assert denied_among(project, ["bin/a.sh", "bash bin/b.sh"], []) == ["bin/a.sh", "bash bin/b.sh"]


def test_a_regex_sees_what_a_database_client_is_given(project):
    project.rules.add("No.", deny_commands=["/drop table/i"])
    denied = ["psql <<SQL\nDROP TABLE a;\nSQL"]
    assert denied_among(project, denied, ["cat > down.sql <<SQL\nDROP TABLE a;\nSQL"]) == denied


def test_git_aliases(repo, project):
    repo.git("config", "alias.undo", "reset --hard")
    repo.git("config", "alias.st", "status")
    project.rules.add("No.", deny_commands=["git reset --hard"])
    assert denied_among(project, ["git undo HEAD~1"], ["git st", "git nothing"]) == ["git undo HEAD~1"]


def test_a_pattern_may_name_variables_and_an_interpreter(project):
    project.rules.add("No.", deny_commands=["RAILS_ENV=prod* rails", "python manage.py flush"])
    denied = ["RAILS_ENV=production bin/rails c", "export RAILS_ENV=prod; rails c", "./manage.py flush"]
    assert denied_among(project, denied, ["rails c", "RAILS_ENV=test rails c"]) == denied


def test_formatting_the_whole_project_or_only_checking_is_allowed(repo, project):
    repo.write({"gen/a.py": ""})
    project.rules.add("No.", protect=["gen/**"])
    allowed = [
        "ruff format .",
        "prettier --write . '**/*.md'",
        "black --check gen",
        "ruff check gen",
        "prettier gen/a.py",
        "awk '{print}' gen/a.py",
        "git ls-files | xargs wc -l",
        "git ls-files '*.py' | xargs black",
        "git ls-files shop | xargs rm",
        "git ls-files --deleted | xargs git rm",
        "tar -czf /tmp/a.tgz -C gen .",
        "vim gen/a.py",
    ]
    assert denied_among(project, [], allowed) == []


@pytest.mark.parametrize("exists", [False, True])
def test_a_template_may_be_copied_where_there_is_no_env_file(repo, project, exists):
    repo.write({".env.example": "A="} | ({".env": "A=1"} if exists else {}))
    copy = "cp .env.example .env"
    assert bool(denied_by(project, copy)) == exists
    assert bool(denied_by(project, "cat .env.example > .env")) == exists
    allowed = [f"[ -f .env ] || {copy}", f"if [ ! -e .env ]; then {copy}; fi", "cp -n .env.example .env"]
    allowed += ["touch .env", "echo 'export {}' > shop/.env.d.ts"]
    denied = [f"{copy} && echo A=2 >> .env"]
    assert denied_among(project, denied, allowed) == denied
