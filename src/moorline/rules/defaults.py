"""The guards that every project has until `guards.off` names them."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from moorline.base.files import read_bytes
from moorline.core.workspace import TEAM_FOLDER, Workspace
from moorline.rules.bypasses import acts_as_another, skips_commit_hook
from moorline.shell.commands import DOWNLOADED, Call, git_call, is_known, locate, program_name, read_options
from moorline.shell.file_effects import Write, below

DEFAULTS = {
    "wipe": "Do not delete the root folder, the home folder or a repository's history.",
    "force-push": "Do not force-push or delete the default branch. Push another branch.",
    "download-to-shell": "Do not run a download unread. Save it to a file and read it first.",
    "env-file": "Do not write .env files. Edit .env.example, and ask the user to copy the change.",
    "policy": (
        "Approving, trusting, merging and changing Moorline's files are for people. "
        "Use `moorline remember`, `edit`, `verify` or `rule add`, or ask the user."
    ),
    "hooks": (
        "Do not skip or take out Moorline's hooks. Mend what a hook reports, "
        "and change a file that holds one with an edit that keeps it."
    ),
    "secrets": "Do not commit secrets.",
}
WIPE, FORCE_PUSH, DOWNLOAD, ENV_FILE, POLICY, HOOKS, SECRETS = DEFAULTS

_ENV_TEMPLATES = {"example", "examples", "sample", "template", "tpl", "dist", "default", "defaults", "schema"}
_HISTORY = r"(?i)(?:^|/)\.git(?:/(?:objects|refs|refs/heads|HEAD))?$"


def call_breaches(calls: list[Call], workspace: Workspace, agent: str | None) -> Iterator[tuple[str, str]]:
    """Each default that these calls break, with what breaks it."""
    switched: dict[str, str] = {}
    scripts: set[str] = set()
    for call in calls:
        if call.program.startswith(DOWNLOADED) or call.program in scripts:
            yield DOWNLOAD, "This runs downloaded text as a script"
        elif call.program == "moorline" and (what := acts_as_another(call, agent)):
            yield POLICY, what
        elif call.program == "git":
            git = git_call(call)
            if git.arguments[:1] in (("checkout",), ("switch",)) and "--" not in git.arguments:
                options = read_options(git.arguments[1:], "-b -B -c -C")
                for branch in (options.values("-b", "-B", "-c", "-C") or options.operands)[:1]:
                    if not os.path.lexists(os.path.join(git.cwd, branch)):
                        switched[git.cwd] = branch
            elif git.arguments[:1] == ("push",) and (branch := _overwritten(git, workspace, switched)):
                yield FORCE_PUSH, f"This overwrites or deletes the remote branch {branch}"
            elif git.arguments[:1] == ("clean",):
                yield from _cleaned(git, workspace)
        if skips_commit_hook(call) and _runs_in(git_call(call) if call.program == "git" else call, workspace):
            yield HOOKS, "This skips the commit hook"
        saved = [target for target, text, _ in call.redirects if DOWNLOADED in text]
        saved += call.arguments if call.program in ("curl", "wget") else ()
        scripts.update(program_name(word) for word in saved if word.endswith(".sh"))


def _runs_in(call: Call, workspace: Workspace) -> bool:
    return not is_known(call.cwd) or workspace.relative(call.cwd) is not None


def _cleaned(clean: Call, workspace: Workspace) -> Iterator[tuple[str, str]]:
    """What `git clean` would delete that git cannot give back."""
    options = read_options(clean.arguments[1:], "-e --exclude")
    if options.has("-n", "--dry-run") or not workspace.git_dir or not is_known(clean.cwd):
        return
    # The index spells out each tracked path, up to its third version.
    index = read_bytes(workspace.git_dir / "index") or b""
    if index[7:8] > b"\3":
        return
    kept = " ".join(options.values("-e", "--exclude"))
    files = []
    if options.has("-x", "-X") and ".env" not in kept:
        files += [
            (ENV_FILE, ".env*", str(file)) for file in workspace.root.glob(".env*") if is_env_file(file.name)
        ]
    if not options.has("-X") and TEAM_FOLDER not in kept:
        files += [(POLICY, TEAM_FOLDER, file) for file in below(str(workspace.root / TEAM_FOLDER))]
    places = [Path(locate(word, clean.cwd)) for word in options.operands or ["."]]
    for name, pattern, file in files:
        if any(_is_in(file, place) for place in places) and os.path.isfile(file):
            path = Path(file).relative_to(workspace.root).as_posix()
            if os.fsencode(f"{path}\0") not in index:
                yield name, f"This deletes {path}, which is not in git. Add `-e '{pattern}'`"


def _overwritten(push: Call, workspace: Workspace, switched: dict[str, str]) -> str:
    options = read_options(push.arguments[1:], "-o --push-option --repo --receive-pack --exec")
    if options.has("-n", "--dry-run"):
        return ""
    refs = (Workspace(Path(push.cwd)) if is_known(push.cwd) and os.path.isdir(push.cwd) else workspace).refs
    default = refs.default_branch()
    forced = options.has("-f", "--force", "--force-with-lease", "--mirror", "-d", "--delete")
    if forced and options.has("--all", "--branches", "--mirror"):
        return default
    for spec in options.operands[1:] or ([] if options.has("--tags") else ["HEAD"]):
        branch = spec.lstrip("+").rpartition(":")[2].removeprefix("refs/").removeprefix("heads/")
        if branch in ("HEAD", "@"):
            branch = switched.get(push.cwd) or refs.branch()
        if (forced or spec.startswith(("+", ":"))) and branch in (default, "main", "master", "*"):
            return default if branch == "*" else branch
    return ""


def wipes(write: Write, workspace: Workspace) -> bool:
    if not write.removes or write.within:
        return False
    path = write.path.replace(os.sep, "/")
    folder = re.sub(r"(?:/(?:\*\*?|\.\*|\.\[[!^]\.\]\*|\.\?\?\*))*/?$", "", path, count=1)
    if re.search(_HISTORY, folder):
        # One that the same command is about to clone holds nobody's work.
        return os.path.lexists(folder) or "*" in folder or not is_known(folder)
    # `*` leaves `.git` where it is, so emptying the project's folder that way loses no history.
    whole = (Path.home(), workspace.root if folder == path else workspace.root.parent)
    return any(f"{precious.as_posix()}/".lower().startswith(f"{folder}/".lower()) for precious in whole)


def is_env_file(path: str) -> bool:
    first, *endings = os.path.basename(path).lower().removeprefix(".").split(".")
    is_named = first == "env" and os.path.basename(path).startswith(".")
    return is_named and not _ENV_TEMPLATES & set(endings)


def is_policy(path: str, workspace: Workspace) -> bool:
    """Whether an absolute path is in one of Moorline's own folders."""
    folders = [workspace.root / TEAM_FOLDER, workspace.local_dir, workspace.state_dir, workspace.home]
    if workspace.common_dir:
        folders.append(workspace.common_dir.parent / TEAM_FOLDER)
    # The worktree of a run may itself lie in one of these.
    in_project = _is_in(path, workspace.root)
    return any(_is_in(path, f) and not (in_project and _is_in(str(workspace.root), f)) for f in folders)


def _is_in(path: str, folder: Path) -> bool:
    return f"{path}{os.sep}".lower().startswith(f"{folder}{os.sep}".lower())


def names_in(setting: list[str]) -> set[str]:
    """The names in `guards.off`, however they were typed."""
    return {name.replace("_", "-") for entry in setting for name in re.findall(r"[^\s,]+", entry.lower())}
