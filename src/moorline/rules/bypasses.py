"""Recognises the ways in which an agent would get round the hooks, or pass for someone else."""

import os
import re
from collections.abc import Iterator

from moorline import shell
from moorline.core.actors import AGENT_MARKERS, agent_in_environment
from moorline.rules.rule import WAIVER_TRAILER
from moorline.shell.commands import (
    ALL_VARIABLES,
    SHELLS,
    WINDOWS_SHELLS,
    Call,
    git_call,
    locate,
    read_options,
)
from moorline.shell.script_files import read_script_file

_COMMANDS_FOR_PEOPLE = (
    "approve",
    "reject",
    "trust agent",
    "trust project",
    "merge",
    "goal merge",
    "config set",
    "config unset",
    "config edit",
    "arch init",
    "arch baseline",
    "arch exception add",
    "arch exception revoke",
    "rule waive",
    "uninstall",
)
_AGENT_VARIABLE = "MOORLINE_AGENT"
_HOOKS_PATH = "core.hookspath"
_CLIENT_HOOK_FILES = (
    "settings.json",
    "settings.local.json",
    "hooks.json",
    "hooks.v1.json",
    "moorline.json",
    "moorline.js",
)
_COMMIT_HOOK_SCRIPTS = ("pre-commit", "pre-commit.legacy")
_COMMIT_HOOK_FILES = (*_COMMIT_HOOK_SCRIPTS, ".pre-commit-config.yaml")
_HOOK_MANAGER_FILE = re.compile(r"\.?(?:lefthook|simple-git-hooks|huskyrc|overcommit)\.\w+")
_MANIFEST = "package.json"
# The keys of a manifest that hold the pre-commit command, as `npm pkg` takes them.
_COMMIT_HOOK_KEY = r"(?:simple-git-hooks|husky(?:\.hooks)?|gitHooks)(?:$|=|\.pre-commit|\[pre-commit)"
_TEXT_EDITORS = ("sed", "gsed", "perl", "awk", "jq")
_NAMES_COMMIT_HOOK = r"moorline|pre-commit|del\(\.\W*(?:simple-git-hooks|husky|gitHooks)\W*\)"
_INTERACTIVE_OPTIONS = ("-i", "-l", "-il", "-li", "--login", "--norc", "--noprofile")
# For each variable of a hook manager, the values that make it skip Moorline's check.
_SKIPPING_VALUES = {
    "HUSKY": "0",
    "HUSKY_SKIP_HOOKS": "1|true",
    "LEFTHOOK": "0|false",
    "LEFTHOOK_EXCLUDE": ".*moorline.*",
    "OVERCOMMIT_DISABLE": "1",
    "SKIP": ".*moorline.*",
    "SKIP_SIMPLE_GIT_HOOKS": "1",
}
_COMMIT_OPTIONS_WITH_VALUES = "-m -F -C -c -t -u -S --message --file --author"


def command_for_people(call: Call) -> str | None:
    """Return the subcommand of this `moorline` call, if it is one that only a person may run."""
    options = read_options(call.arguments, "--project")
    if options.has("--help", "-h", "--version", "--dry-run"):
        return None
    for command in _COMMANDS_FOR_PEOPLE:
        words = command.split()
        if options.operands[: len(words)] == words:
            return command
    return None


def impersonation(call: Call, agent: str | None) -> str | None:
    """Return a sentence that says how this `moorline` call would pass for a person or another agent."""
    if read_options(call.arguments).has("--help", "-h", "--version"):
        return None
    variables = dict(call.variables)
    if any(variables.get(name) == "" for name in (ALL_VARIABLES, _AGENT_VARIABLE, *AGENT_MARKERS)):
        return "This runs moorline without the variables that mark an agent"
    if agent is None:
        return None
    if variables.get(_AGENT_VARIABLE, agent) != agent:
        return "This runs moorline as another agent"
    is_marked = agent in AGENT_MARKERS.values() or _AGENT_VARIABLE in variables or agent_in_environment()
    if not is_marked:
        return f"This shell passes for a person's. Use the MCP tools, or `{_AGENT_VARIABLE}={agent} moorline ...`"
    return None


def writes_waiver(call: Call) -> bool:
    """Return True if a call of git would put a waiver into a commit's message."""
    git = git_call(call)
    if call.program != "git" or git.arguments[:1] not in (("commit",), ("merge",), ("commit-tree",)):
        return False
    files = read_options(git.arguments, _COMMIT_OPTIONS_WITH_VALUES).values("-F", "--file")
    texts = [*git.arguments, git.stdin, *(read_script_file(locate(file, git.cwd)) for file in files)]
    return any(re.search(rf"(?im)(?:^|^-m|=){WAIVER_TRAILER} ?[:=]", text) for text in texts)


def skips_commit_hook(call: Call) -> bool:
    """Return True if a call commits without git's hook, or turns that hook off."""
    if call.program == "chmod" and call.arguments:
        mode, file = call.arguments[0], call.arguments[-1]
        takes_away_execute = re.search(r"-x|^0?[0246]", mode) is not None
        return takes_away_execute and file.endswith(_COMMIT_HOOK_SCRIPTS)
    if call.program in ("lefthook", "husky"):
        return call.arguments[:1] == ("uninstall",)
    if call.program != "git":
        return False
    subcommand, *arguments = git_call(call).arguments or [""]
    if subcommand == "config":
        return _changes_hooks_path(arguments, git_call(call).cwd)
    if subcommand != "commit":
        return False
    git_options = call.arguments[: -len(arguments) - 1]
    variables = dict(call.variables)
    return (
        read_options(arguments, _COMMIT_OPTIONS_WITH_VALUES).has("-n", "--no-verify")
        or any(word.lower().startswith(f"{_HOOKS_PATH}=") for word in git_options)
        or any(re.fullmatch(values, variables.get(name, "")) for name, values in _SKIPPING_VALUES.items())
    )


def _changes_hooks_path(config_arguments: list[str], cwd: str) -> bool:
    """Return True unless the new folder has the check too, as one that a project commits for its set-up does."""
    options = read_options(config_arguments, "-f --file")
    words = [word.lower() for word in options.operands]
    is_given_a_value = _HOOKS_PATH in words[:-1]
    is_unset = _HOOKS_PATH in words and ("unset" in words or options.has("--unset"))
    if is_given_a_value:
        folder = locate(options.operands[words.index(_HOOKS_PATH) + 1], cwd)
        hook = os.path.join(folder, "pre-commit")
        return not (os.access(hook, os.X_OK) and "moorline check" in read_script_file(hook))
    return is_unset


def opens_shell(call: Call) -> bool:
    """Return True for a shell that is given nothing to run, and so runs whatever is typed into it."""
    is_shell = call.program in (*SHELLS, *WINDOWS_SHELLS)
    return is_shell and not call.stdin and all(word in _INTERACTIVE_OPTIONS for word in call.arguments)


def may_hold_hooks(path: str) -> bool:
    """Return True if a path from the root is named like one of the files that `init` puts hooks in."""
    name = os.path.basename(path).lower()
    is_for_commits = name in _COMMIT_HOOK_FILES or _HOOK_MANAGER_FILE.fullmatch(name) is not None
    return is_for_commits or is_manifest(path) or (name in _CLIENT_HOOK_FILES and path.startswith("."))


def is_manifest(path: str) -> bool:
    return os.path.basename(path) == _MANIFEST


def manifests_with_hooks_edited(calls: list[Call]) -> Iterator[str]:
    """Yield each package.json whose commit hook a command edits, by `npm pkg` or a script that names the hook."""
    for call in calls:
        operands = read_options(call.arguments).operands if call.program in ("npm", "pnpm") else []
        settings = operands[2:] if operands[:2] in (["pkg", "set"], ["pkg", "delete"]) else []
        if any(re.match(_COMMIT_HOOK_KEY, each) and "moorline check" not in each for each in settings):
            yield locate(_MANIFEST, call.cwd)
    scripts = [word for call in calls if call.program in _TEXT_EDITORS for word in call.arguments]
    if any(re.search(_NAMES_COMMIT_HOOK, script) for script in scripts):
        yield from (
            write.path for call in calls for write in shell.writes_of(call) if is_manifest(write.path)
        )


def drops_hooks(before: str, after: str) -> bool:
    """Return True if an edit to a hook file removes one of Moorline's hooks, or disables all hooks."""

    def growth(pattern: str) -> int:
        return len(re.findall(pattern, after)) - len(re.findall(pattern, before))

    return (
        growth(r"moorline-hook|moorline check|id: moorline") < 0 or growth(r'"disableAllHooks":\s*true') > 0
    )
