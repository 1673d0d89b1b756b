"""Moorline's main loop, run for real on a scratch copy of this repository, with a home of its own."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from moorline.core.actors import AGENT_MARKERS

SOURCE = Path(__file__).resolve().parents[1]
CODE = "src/moorline/memory/model.py"
LESSON = "`lifetime` grows by half with each use, so a task that agents keep recalling never expires."
PROMPT = "Why does a task that agents keep recalling never expire?"


def step(title):
    print(f"\n== {title}", flush=True)


def run(*command, agent=None, expect=0):
    print(f"$ {f'MOORLINE_AGENT={agent} ' * bool(agent)}{shlex.join(command)}", flush=True)
    code = subprocess.run(command, env=os.environ | ({"MOORLINE_AGENT": agent} if agent else {})).returncode
    if code != expect:
        sys.exit(f"That exited with {code}, not {expect}.")


def prompt(session, *, expect_lesson):
    """What Claude Code's hook adds to a prompt."""
    event = {
        "hook_event_name": "UserPromptSubmit",
        "session_id": session,
        "cwd": os.getcwd(),
        "prompt": PROMPT,
    }
    reply = subprocess.check_output(["moorline-hook", "claude"], input=json.dumps(event).encode())
    context = json.loads(reply)["hookSpecificOutput"]["additionalContext"] if reply.strip() else "(nothing)"
    print(f"Prompt: {PROMPT}\n{context}", flush=True)
    if ("grows by half" in context) != expect_lesson:
        sys.exit("The hook did not do as it should.")


def commit(message):
    subprocess.run(["git", "add", "-A"], check=True)
    subprocess.run(["git", "commit", "-qm", message], check=True)


def loop():
    step("Set up a repository")
    run("moorline", "init", "--agents", "claude")
    step("An agent saves what it learned")
    run("moorline", "remember", LESSON, "--type", "gotcha", agent="claude")
    commit("Remember how lifetimes grow")
    step("The next agent is given it without asking")
    prompt("second", expect_lesson=True)

    step("A pull request changes that code")
    run("git", "switch", "-qc", "shorter-lifetimes")
    Path(CODE).write_text(Path(CODE).read_text().replace("0.5 * uses", "0.25 * uses"))
    commit("Extend lifetimes by a quarter")
    run("moorline", "check", "--base", "main", expect=1)
    step("Now the memory is withheld")
    prompt("third", expect_lesson=False)

    step("A person reads the change, and corrects the memory")
    short_id = next(Path(".moorline/memory").glob("lifetime-*.md")).stem[-10:]
    run("moorline", "get", short_id)
    run("moorline", "verify", short_id, "--text", LESSON.replace("half", "a quarter"))
    run("moorline", "check", "--base", "main")


def main():
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        home, copy = Path(scratch, "home"), Path(scratch, "copy")
        home.mkdir()
        (home / ".gitconfig").write_text("[user]\nname = demo\nemail = demo@example.invalid\n")
        for name in list(os.environ):
            if name in AGENT_MARKERS or name.startswith(("MOORLINE_", "GIT_", "GITHUB_", "XDG_")):
                del os.environ[name]
        os.environ.update(HOME=str(home), USERPROFILE=str(home), MOORLINE_HOME=str(home / "moorline"))
        os.environ["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
        for folder in ("src", "docs"):
            shutil.copytree(SOURCE / folder, copy / folder, ignore=shutil.ignore_patterns("__pycache__"))
        os.chdir(copy)
        subprocess.run(["git", "init", "-qb", "main"], check=True)
        commit("Copy Moorline")
        try:
            loop()
        finally:
            os.chdir(SOURCE)


if __name__ == "__main__":
    main()
