"""Finds the shell text in a project's own files that a call would run: tasks, script files and git aliases."""

import os
import re
from pathlib import Path

from moorline.base.git import Git
from moorline.shell.commands import (
    SHELLS,
    Call,
    Script,
    git_call,
    is_known,
    locate,
    word_set,
)
from moorline.shell.launchers import git_alias_script
from moorline.shell.package_scripts import package_scripts
from moorline.shell.script_files import read_script_file
from moorline.shell.task_runners import task_scripts

_SHELL_SHEBANG = re.compile(rf"#![^\n]*\b(?:{'|'.join(SHELLS)})\b")
_CONTAINER_TOOLS = ("docker", "docker-compose", "podman", "podman-compose")
# Git ignores an alias with the name of one of its commands, so for these it need not be asked.
_COMMON_GIT_COMMANDS = word_set(
    """
    add apply blame branch checkout cherry-pick clean clone commit config describe diff fetch grep init
    log ls-files merge mv pull push rebase remote reset restore rev-list rev-parse revert rm show stash
    status submodule switch tag worktree
    """
)


def project_scripts(call: Call) -> list[Script]:
    """Return the scripts that a call would run from the project's files. This reads the disk."""
    # A container that is started from the project mostly holds the project's own files.
    folders = [call.cwd, *(each.cwd for each in call.lineage() if each.program in _CONTAINER_TOOLS)]
    call = call._replace(cwd=next(filter(is_known, folders), call.cwd))
    if not is_known(call.cwd):
        return []
    if call.program == "git":
        return _git_alias_scripts(call)
    return task_scripts(call) or package_scripts(call) or _shell_script_file(call)


def _shell_script_file(call: Call) -> list[Script]:
    is_given_to_shell = call.parent is not None and call.parent.program in (*SHELLS, "source", ".")
    if "/" not in call.executable and not (is_given_to_shell and call.program.endswith(".sh")):
        return []
    file = locate(call.executable, call.cwd)
    text = read_script_file(file)
    if not (file.endswith(".sh") or _SHELL_SHEBANG.match(text)):
        return []
    return [Script(text, call._replace(indirect=True, script_file=file), (call.executable, *call.arguments))]


def _git_alias_scripts(call: Call) -> list[Script]:
    git = git_call(call)
    subcommand, *arguments = git.arguments or [""]
    if (
        subcommand in _COMMON_GIT_COMMANDS
        or not re.fullmatch(r"\w[\w-]*", subcommand)
        or not os.path.isdir(git.cwd)
    ):
        return []
    alias = Git(Path(git.cwd)).ask("config", "--get", f"alias.{subcommand}")
    caller = call._replace(indirect=True, script_file=f"the git alias {subcommand}")
    return [git_alias_script(caller, alias, arguments)] if alias else []
