"""Ways in which an agent would get round the hooks, or pass for someone else."""

import os
import re

from moorline.core.actors import AGENT_MARKERS, agent_in_environment
from moorline.shell.commands import Call, git_call, read_options

_FOR_PEOPLE = (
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
    "uninstall",
)
_AGENT = "MOORLINE_AGENT"
_HOOKS_PATH = "core.hookspath"
_CLIENT_FILES = ("settings.json", "settings.local.json", "hooks.json", "moorline.json", "moorline.js")
_GIT_FILES = ("pre-commit", "pre-commit.legacy", ".pre-commit-config.yaml")


def acts_as_another(call: Call, agent: str | None) -> str:
    """How this run of `moorline` would act as a person or as another agent, if it would."""
    options = read_options(call.arguments, "--project")
    if options.has("--help", "-h", "--version"):
        return ""
    for verb in () if options.has("--dry-run") else _FOR_PEOPLE:
        if options.operands[: verb.count(" ") + 1] == verb.split():
            return f"This runs `moorline {verb}`"
    variables = dict(call.variables)
    if "" in map(variables.get, ("*", _AGENT, *AGENT_MARKERS)):
        return "This runs moorline without the variables that mark an agent"
    if agent and variables.get(_AGENT, agent) != agent:
        return "This runs moorline as another agent"
    if agent and agent not in AGENT_MARKERS.values() and not (_AGENT in variables or agent_in_environment()):
        return f"This shell passes for a person's. Use the MCP tools, or `{_AGENT}={agent} moorline ...`"
    return ""


def skips_commit_hook(call: Call) -> bool:
    if call.program == "chmod":
        mode = "".join(call.arguments[:1])
        return "".join(call.arguments[-1:]).endswith(_GIT_FILES[:2]) and bool(
            re.search(r"-x|^0?[0246]", mode)
        )
    if call.program != "git":
        return False
    verb, *arguments = git_call(call).arguments or [""]
    if verb == "config":
        options = read_options(arguments, "-f --file")
        words = [word.lower() for word in options.operands]
        return _HOOKS_PATH in words[:-1] or (
            _HOOKS_PATH in words and ("unset" in words or options.has("--unset"))
        )
    variables = dict(call.variables)
    return verb == "commit" and (
        read_options(arguments, "-m -F -C -c -t -u -S --message --file --author").has("-n", "--no-verify")
        or any(word.lower().startswith(f"{_HOOKS_PATH}=") for word in call.arguments[: -len(arguments) - 1])
        or variables.get("HUSKY") == "0"
        or "moorline" in variables.get("SKIP", "")
    )


def may_hold_hooks(path: str) -> bool:
    """Whether a path, from the root, is named as the files are that `init` puts hooks in."""
    name = os.path.basename(path).lower()
    return name in _GIT_FILES or (name in _CLIENT_FILES and path.startswith("."))


def drops_hooks(before: str, after: str) -> bool:
    def count(pattern: str) -> int:
        return len(re.findall(pattern, after)) - len(re.findall(pattern, before))

    return count(r"moorline-hook|moorline check|id: moorline") < 0 or count(r'"disableAllHooks":\s*true') > 0
