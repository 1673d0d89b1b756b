"""Spells out the call of a tool such as `git_push` as the git command that it stands for."""

import re
import shlex
from typing import Any, NamedTuple

from moorline.agents.events import text

# Only the subcommands that change something. The tool may be `git_push`, `gitPush`, or `push` of a server `git`.
_TOOL = (
    r"(?:^|[\W_])[Gg]it[\W_]*"
    r"(?i:(push|pull|commit|reset|clean|checkout|switch|merge|rebase|revert|stash|add|cherry.?pick))$"
)
# By an argument's name in lower case and without separators, the option that it turns on.
_OPTIONS = {
    "force": "--force",
    "forcewithlease": "--force-with-lease",
    "forcelease": "--force-with-lease",
    "delete": "--delete",
    "mirror": "--mirror",
    "tags": "--tags",
    "all": "--all",
    "amend": "--amend",
    "noverify": "--no-verify",
    "hard": "--hard",
    "abort": "--abort",
    "dryrun": "--dry-run",
    "directories": "-d",
    "ignored": "-x",
}
_FOLDER = ("repopath", "path", "directory", "cwd")
_REVISION = ("branch", "branchname", "refspec", "ref", "target", "commit")


class GitToolCall(NamedTuple):
    command: str
    folder: str


def git_tool_call(tool: str, arguments: dict[str, Any]) -> GitToolCall | None:
    """Return the command for a git tool's call, or None for any other tool."""
    named = re.search(_TOOL, tool)
    if not named:
        return None
    subcommand = re.sub("cherry.?", "cherry-", named[1].lower())
    words = [subcommand, *(option for name, option in _OPTIONS.items() if arguments.get(name) is True)]
    mode, message, revision = text(arguments, "mode"), text(arguments, "message"), text(arguments, *_REVISION)
    if mode:
        words.append(mode if subcommand == "stash" else f"--{mode}")
    if message:
        words += ["-m", message]
    if subcommand in ("push", "pull"):
        words.append(text(arguments, "remote") or ("origin" if revision else ""))
    if subcommand == "push" and text(arguments, "remotebranch"):
        words[-1] = words[-1] or "origin"
        revision = f"{revision or 'HEAD'}:{text(arguments, 'remotebranch')}"
    return GitToolCall(shlex.join(filter(None, ["git", *words, revision])), text(arguments, *_FOLDER))
