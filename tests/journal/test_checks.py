import pytest

from moorline.journal.checks import CommandResult, outcomes, steps_of


def outcome(tmp_path, check, command, output="", code=0, folder=""):
    (tmp_path / "web").mkdir(exist_ok=True)
    result = CommandResult(command, output, code, None if code is None else bool(code))
    found = outcomes([check], result, str(tmp_path), str(tmp_path / folder))
    return [found.get(step.name) for step in steps_of(check, str(tmp_path))]


@pytest.mark.parametrize(
    ("check", "command"),
    [
        ("pytest -q", "python -m pytest -x --tb=short"),
        ("pytest -q", "CI=1 timeout 600 uv run pytest -n 4 2>&1"),
        ("uv run pytest tests/", ".venv/bin/pytest ./tests && git commit -m done"),
        ("pytest", "set -o pipefail; pytest | tail -1"),
        ("pytest", "bash -lc 'pytest -q'"),
        ("npm test", "npm run test --silent"),
        ("go test ./...", "go vet ./...; go test -v -count=1 ./..."),
        ("cd web && npm test", "cd web; npm test"),
        ("./check.sh", "./check.sh > out.log"),
    ],
)
def test_other_spellings_of_a_check_pass(tmp_path, check, command):
    assert outcome(tmp_path, check, command) == ["passed"]


@pytest.mark.parametrize(
    ("check", "command"),
    [
        ("pytest", "pytest tests/test_one.py"),
        ("pytest", "pytest -k refund"),
        ("pytest", "pytest --lf"),
        ("pytest", "pytest --collect-only -q"),
        ("pytest", "echo pytest"),
        ("pytest", "cd web && pytest"),
        ("pytest", "git commit -m 'run pytest'"),
        ("pytest", "pip install pytest"),
        ("make test", "make -n test"),
        ("go test ./...", "go test -run TestOne ./..."),
        ("mypy --strict .", "mypy ."),
    ],
)
def test_a_part_or_a_mention_is_no_run(tmp_path, check, command):
    assert outcome(tmp_path, check, command) == [None]


@pytest.mark.parametrize(
    ("command", "output", "code", "expected"),
    [
        ("pytest", "3 passed\ncoverage is too low", 1, "failed"),
        ("pytest && git push", "3 passed\nrejected", 1, "passed"),
        ("pytest | tail -3", "1 failed, 2 passed", 0, "failed"),
        ("pytest | tail -3", "\x1b[32m3 passed\x1b[0m", 0, "passed"),
        ("pytest || true", "", 0, "hidden"),
        ("pytest > log; echo done", "done", 0, "hidden"),
        ("bash -c 'pytest; true'", "", 0, "hidden"),
        ("pytest &", "", 0, "hidden"),
        ("pytest", "", None, "unreported"),
        ("pytest", " 40 pass\n 0 fail\n", None, "passed"),
        ("pytest | tail", " 38 pass\n 2 fail\n", 0, "failed"),
        ("pytest | tail", "\u2139 pass 3\n\u2139 fail 0\n", 0, "passed"),
        ("pytest | tail", "\u2139 pass 3\n\u2139 fail 1\n", 0, "failed"),
        ("pytest", "ModuleNotFoundError: No module named 'shop'", None, "failed"),
        ("pytest", "ok  \tshop/a\n--- FAIL: TestB", None, "failed"),
    ],
)
def test_the_exit_code_decides_only_if_it_is_the_checks_own(tmp_path, command, output, code, expected):
    assert outcome(tmp_path, "pytest", command, output, code) == [expected]


@pytest.mark.parametrize(
    ("check", "command", "expected"),
    [
        ("pytest", "python -m pytest tests/ -v", "passed"),
        ("pytest", "pytest .", "passed"),
        ("pytest", "pytest tests/unit", None),
        ("pytest", "pytest tests -k unit", None),
        ("pytest", "pytest --ignore tests", None),
        ("pytest --doctest-modules", "pytest tests", None),
        ("bun test", "bun test web", None),
        ("bun test", "bun test web shop", "passed"),
        ("mypy", "mypy tests", None),
    ],
)
def test_folders_that_hold_every_test_are_a_full_run(repo, check, command, expected):
    names = ("tests/test_a.py", "tests/unit/test_b.py", "web/a.test.ts", "shop/b.spec.ts")
    repo.write(dict.fromkeys(names, ""))
    assert outcome(repo.root, check, command) == [expected]


def test_the_steps_of_a_check_may_run_apart(tmp_path):
    assert outcome(tmp_path, "ruff check . && pytest", "pytest") == [None, "passed"]


def test_a_client_may_report_the_folder_that_the_command_ended_in(tmp_path):
    assert outcome(tmp_path, "cd web && npm test", "cd web && npm test", folder="web") == ["passed"]
