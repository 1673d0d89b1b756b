"""Each client's committed hook line, in the shells and the forms in which that client launches it."""

import json
import os
import shutil
import subprocess

import pytest

from moorline.agents.registry import client_named
from tests.scratch import Repo

POSIX_SHELLS = [shell for shell in ("sh", "bash", "zsh") if shutil.which(shell)]
POWERSHELL = ["pwsh"] if shutil.which("pwsh") else []
# Cursor adds code to this effect, so that PowerShell reports a failure or a missing program.
KEEP_EXIT_CODE = "; if ($LASTEXITCODE) { exit $LASTEXITCODE } elseif ($Error) { exit 127 }"


@pytest.fixture
def programs(tmp_path):
    """An empty folder to put on PATH, before the system's own."""
    (tmp_path / "bin").mkdir()
    return tmp_path / "bin"


def run_in(shell, script, path, stdin="", cwd=None):
    environment = {
        **os.environ,
        "PATH": f"{path}{os.pathsep}{os.defpath}",
        "POWERSHELL_TELEMETRY_OPTOUT": "1",
        "POWERSHELL_UPDATECHECK": "Off",
    }
    argv = [shutil.which(shell), "-c", script]
    return subprocess.run(argv, input=stdin, env=environment, cwd=cwd, capture_output=True, text=True)


def install_stand_in(programs, exit_code):
    (programs / "moorline-hook").write_text(f'#!/bin/sh\nread line; echo "$1 $line"; exit {exit_code}\n')
    (programs / "moorline-hook").chmod(0o755)


@pytest.mark.parametrize("shell", POSIX_SHELLS + POWERSHELL)
@pytest.mark.parametrize("name", ["claude", "copilot", "gemini", "kiro", "devin"])
def test_a_line_is_silent_without_moorline_and_passes_on_a_denial(shell, name, programs):
    client = client_named(name)
    absent = run_in(shell, client.hook_command, programs, "event\n")
    assert (absent.returncode, absent.stdout.strip(), absent.stderr) == (0, client.silence, "")
    install_stand_in(programs, 2)
    present = run_in(shell, client.hook_command, programs, "event\n")
    assert (present.returncode, present.stdout, present.stderr) == (2, f"{name} event\n", "")


@pytest.mark.parametrize("shell", POSIX_SHELLS)
def test_antigravity_gets_neither_output_nor_a_failure_without_moorline(shell, programs):
    line = client_named("antigravity").hook_command
    absent = run_in(shell, line, programs)
    assert (absent.returncode, absent.stdout) == (0, "")
    install_stand_in(programs, 0)
    assert run_in(shell, line, programs, "event\n").stdout == "antigravity event\n"


def launch_as_cursor(shell, form, command, payload, path, folder):
    """Reproduce the four ways in which Cursor's SDK 1.5.3 hands a payload to a hook."""
    event = json.dumps(payload)
    if shell in POSIX_SHELLS and form == "default":
        return run_in(shell, f"{command} <<'CURSOR_HOOK_EOF'\n{event}\nCURSOR_HOOK_EOF", path, cwd=folder)
    if shell in POSIX_SHELLS:
        return run_in(shell, command, path, event, folder)
    if form == "default":
        return run_in(shell, f"@'\n{event}\n'@ | & {command}{KEEP_EXIT_CODE}", path, cwd=folder)
    file = folder.parent / "payload.json"
    file.write_text(event)
    script = f"Get-Content -LiteralPath '{file}' -Raw | & {{ $input | {command} }}{KEEP_EXIT_CODE}"
    return run_in(shell, script, path, cwd=folder)


@pytest.mark.parametrize("shell", POSIX_SHELLS + POWERSHELL)
@pytest.mark.parametrize("form", ["default", "piped"])
def test_every_way_in_which_cursor_launches_a_hook(shell, form, repo, programs):
    with_moorline = os.pathsep.join([str(Repo.programs), os.environ["PATH"]])

    def launch(name, path):
        call = client_named("cursor").sample_call("echo $HOME > .env", "s", str(repo.root))
        payload = {**call, "cursor_version": "3"}
        return launch_as_cursor(shell, form, client_named(name).hook_command, payload, path, repo.root)

    assert json.loads(launch("cursor", with_moorline).stdout)["permission"] == "deny"
    # Cursor lets the tool run after any exit code but these two.
    absent = launch("cursor", programs)
    assert absent.returncode not in (0, 2) and absent.stdout == ""
    # Cursor runs Claude Code's hooks too, and some versions block the tool on empty output.
    for path in (with_moorline, programs):
        foreign = launch("claude", path)
        assert (foreign.returncode, foreign.stdout.strip()) == (0, "{}")
    assert not (repo.root / ".env").exists()
