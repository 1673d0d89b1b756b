"""The guards that every project has until `guards.off` names them."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from moorline.base.files import read_bytes
from moorline.core.workspace import TEAM_FOLDER, Workspace
from moorline.memory.file_format import has_conflict
from moorline.rules import bypasses, pushes
from moorline.rules.additions import as_text
from moorline.rules.rule import Denial
from moorline.shell.commands import DOWNLOADED, Call, git_call, is_known, locate, program_name, read_options
from moorline.shell.writes import Write, entries_below

WIPE = "wipe"
FORCE_PUSH = "force-push"
DOWNLOAD = "download-to-shell"
ENV_FILE = "env-file"
POLICY = "policy"
HOOKS = "hooks"
SECRETS = "secrets"  # Applied only to changes, by `diff_check.py`.

# What an agent is told when it breaks each.
DEFAULTS = {
    WIPE: "Do not delete the root folder, the home folder or a repository's history.",
    FORCE_PUSH: "Do not force-push or delete the default branch. Push another branch.",
    DOWNLOAD: "Do not run a download unread. Save it to a file and read it first.",
    ENV_FILE: "Do not write .env files. Edit .env.example, and ask the user to copy the change.",
    POLICY: (
        "Approving, trusting, merging and changing Moorline's files are for people. "
        "Use `moorline remember`, `edit`, `verify` or `rule add`, or ask the user."
    ),
    HOOKS: (
        "Do not skip or take out Moorline's hooks. Fix what a hook reports, "
        "and change a file that holds one with an edit that keeps it."
    ),
    SECRETS: "Do not commit secrets.",
}

_ENV_TEMPLATES = {"example", "examples", "sample", "template", "tpl", "dist", "default", "defaults", "schema"}
# Types, tests and notes about the variables, as in `.env.d.ts`.
_NOT_ENV_ENDINGS = (".ts", ".mts", ".cts", ".test.js", ".spec.js", ".md")
_USER_SETTINGS = ".claude/settings.json"
_GIT_HISTORY = r"(?i)(?:^|/)\.git(?:/(?:objects|refs|refs/heads|HEAD))?$"
# Endings such as `/*` and `/.*`, which name all that a folder holds.
_ALL_CONTENTS = r"(?:/(?:\*\*?|\.\*|\.\[[!^]\.\]\*|\.\?\?\*))*/?$"


class DefaultGuards:
    """Applies the default guards to what an agent is about to do."""

    def __init__(self, workspace: Workspace, agent: str | None, off: set[str]) -> None:
        self._workspace = workspace
        self._agent = agent
        self._off = off

    def call_denial(self, calls: list[Call], *, hides_typed_input: bool) -> Denial | None:
        """Return the first denial that the calls of one command earn, leaving aside the files they write."""
        # A project's own scripts are its maintainers' choice, and a container's files are not this checkout's.
        typed = [call for call in calls if not call.script_file]
        direct = [call for call in typed if not call.indirect]
        checks = [
            (DOWNLOAD, self._downloads_run(direct)),
            (POLICY, self._commands_for_people(typed)),
            (POLICY, self._memories_cleaned(direct)),
            (FORCE_PUSH, self._forced_pushes(typed)),
            (ENV_FILE, self._env_files_cleaned(direct)),
            (HOOKS, self._skipped_hooks(direct)),
            (HOOKS, self._manifest_hooks_edited(direct)),
            (HOOKS, _open_shells(direct if hides_typed_input else [])),
        ]
        for name, breaches in checks:
            what = None if name in self._off else next(breaches, None)
            if what:
                return _denial(name, what)
        return None

    def write_denial(self, write: Write) -> Denial | None:
        checks = {
            WIPE: self.is_wipe,
            ENV_FILE: self._writes_env_file,
            POLICY: self._writes_policy,
            HOOKS: self._drops_hooks,
        }
        for name, is_broken_by in checks.items():
            if name not in self._off and is_broken_by(write):
                verb = "deletes" if write.removes else "writes"
                return _denial(name, f"This {verb} {shown_path(write.path, self._workspace)}")
        return None

    def is_wipe(self, write: Write) -> bool:
        """Return True if a write deletes a repository's history, the project, the home folder or more."""
        if WIPE in self._off or not write.removes or write.within:
            return False
        path = write.path.replace(os.sep, "/")
        folder = re.sub(_ALL_CONTENTS, "", path, count=1)
        if re.search(_GIT_HISTORY, folder):
            # One that the same command is about to clone holds nobody's work.
            return os.path.lexists(folder) or "*" in folder or not is_known(folder)
        # `*` leaves `.git` where it is, so emptying the project's folder that way loses no history.
        project = self._workspace.root if folder == path else self._workspace.root.parent
        return any(
            f"{kept.as_posix()}/".lower().startswith(f"{folder}/".lower()) for kept in (Path.home(), project)
        )

    def _downloads_run(self, calls: list[Call]) -> Iterator[str]:
        saved_scripts: set[str] = set()
        for call in calls:
            if call.program.startswith(DOWNLOADED) or call.program in saved_scripts:
                yield "This runs downloaded text as a script"
            saved = [redirect.target for redirect in call.redirects if DOWNLOADED in redirect.text]
            if call.program in ("curl", "wget"):
                saved += call.arguments
            saved_scripts.update(program_name(word) for word in saved if word.endswith(".sh"))

    def _commands_for_people(self, calls: list[Call]) -> Iterator[str]:
        for call in calls:
            if bypasses.writes_waiver(call):
                yield "This waives a rule in a commit's message, which only a person does"
            if call.program != "moorline":
                continue
            command = bypasses.command_for_people(call)
            if command:
                yield f"This runs `moorline {command}`"
            impersonation = None if call.indirect else bypasses.impersonation(call, self._agent)
            if impersonation:
                yield impersonation

    def _memories_cleaned(self, calls: list[Call]) -> Iterator[str]:
        for clean in _git_calls(calls, "clean"):
            # `-X` deletes only ignored files.
            if "-X" not in _clean_flags(clean):
                files = entries_below(str(self._workspace.root / TEAM_FOLDER))
                yield from self._lost_by_cleaning(clean, files, keep_with=TEAM_FOLDER)

    def _env_files_cleaned(self, calls: list[Call]) -> Iterator[str]:
        for clean in _git_calls(calls, "clean"):
            # An env file is ignored, and only these flags delete ignored files.
            if _clean_flags(clean) & {"-x", "-X"}:
                files = [str(file) for file in self._workspace.root.glob(".env*") if is_env_file(file.name)]
                yield from self._lost_by_cleaning(clean, files, keep_with=".env*")

    def _lost_by_cleaning(self, clean: Call, files: list[str], keep_with: str) -> Iterator[str]:
        """Yield a sentence for each of `files` that `git clean` would delete, and git could not give back."""
        options = read_options(clean.arguments[1:], "-e --exclude")
        is_excluded = keep_with.rstrip("*") in " ".join(options.values("-e", "--exclude"))
        if (
            is_excluded
            or options.has("-n", "--dry-run")
            or not self._workspace.is_git
            or not is_known(clean.cwd)
        ):
            return
        folders = [Path(locate(word, clean.cwd)) for word in options.operands or ["."]]
        reached = [f for f in files if os.path.isfile(f) and any(_is_in(f, folder) for folder in folders)]
        if not reached:
            return
        tracked = set(self._workspace.git.paths("ls-files", "--", keep_with))
        for file in reached:
            path = self._workspace.inside(file)
            if path not in tracked:
                yield f"This deletes {path}, which is not in git. Add `-e '{keep_with}'`"

    def _forced_pushes(self, calls: list[Call]) -> Iterator[str]:
        for push in _git_calls(calls, "push"):
            branch = self._overwritten_branch(push)
            if branch:
                yield f"This overwrites or deletes the remote branch {branch}"

    def _overwritten_branch(self, push: Call) -> str | None:
        """Return the default branch, `main` or `master`, if `git push` would force or delete it."""
        options = pushes.push_options(push)
        forces_all = options.has("-f", "--force", "--force-with-lease", "--mirror", "-d", "--delete")
        refspecs = options.operands[1:]
        forced = [refspec for refspec in refspecs if forces_all or refspec.startswith(("+", ":"))]
        if forces_all and options.has("--all", "--branches", "--mirror"):
            forced = ["*"]
        if not forced or options.has("-n", "--dry-run"):
            return None
        refs = pushes.workspace_of(push, self._workspace).refs
        for refspec in forced:
            branch = refspec.lstrip("+").rpartition(":")[2].removeprefix("refs/").removeprefix("heads/")
            if branch == "*":
                return refs.default_branch()
            if branch in ("main", "master") or branch == refs.default_branch():
                return branch
        return None

    def _skipped_hooks(self, calls: list[Call]) -> Iterator[str]:
        for call in filter(bypasses.skips_commit_hook, calls):
            folder = git_call(call).cwd if call.program == "git" else call.cwd
            if not is_known(folder) or self._workspace.relative(folder) is not None:
                yield "This skips the commit hook"

    def _manifest_hooks_edited(self, calls: list[Call]) -> Iterator[str]:
        for place in bypasses.manifests_with_hooks_edited(calls):
            if self._workspace.inside(place) and bypasses.drops_hooks(as_text(read_bytes(place)), ""):
                yield f"This changes the commit hook in {shown_path(place, self._workspace)}"

    def _writes_env_file(self, write: Write) -> bool:
        # A deleted build folder may hold one.
        if not is_env_file(write.path) or write.within or write.keeps_meaning:
            return False
        if os.path.lexists(write.path):
            return os.path.isfile(write.path)  # A virtual environment may be called `.env`.
        if _is_env_template(write.copied_from) and is_known(write.path):
            return False  # Setting up a fresh clone loses nothing.
        # A new one outside the project is someone's trial.
        return not is_known(write.path) or self._workspace.inside(write.path) is not None

    def _writes_policy(self, write: Write) -> bool:
        workspace = self._workspace
        folders = [workspace.root / TEAM_FOLDER, workspace.local_dir, workspace.state_dir, workspace.home]
        if workspace.common_dir:
            folders.append(workspace.common_dir.parent / TEAM_FOLDER)
        if _is_in(write.path, workspace.root):
            # The worktree of a run may itself lie in one of Moorline's folders.
            folders = [folder for folder in folders if not _is_in(str(workspace.root), folder)]
        return any(_is_in(write.path, folder) for folder in folders) and not _has_conflict(write.path)

    def _drops_hooks(self, write: Write) -> bool:
        git_hooks = os.path.join(self._workspace.common_dir or self._workspace.root, "hooks", "")
        path = self._workspace.inside(write.path) or (write.path if write.path.startswith(git_hooks) else "")
        # Claude Code's settings for the user can turn off the hooks of every project.
        in_home = write.path.removeprefix(os.path.join(Path.home(), "")).replace(os.sep, "/")
        path = path or (in_home if in_home == _USER_SETTINGS else "")
        if write.keeps_meaning or not bypasses.may_hold_hooks(path):
            return False
        before, after = as_text(read_bytes(write.path)), write.text or ""
        if write.partial and is_known(after):
            after = before + after
        elif bypasses.is_manifest(path) and not write.removes and (write.text is None or not is_known(after)):
            return False  # Most edits to it are about something else. The commit check sees the result.
        return bypasses.drops_hooks(before, after) and not has_conflict(before)


def is_env_file(path: str) -> bool:
    """Return True for `.env` and `.env.local`, and False for templates such as `.env.example`."""
    name = os.path.basename(path).lower()
    is_named_so = name == ".env" or name.startswith(".env.")
    return is_named_so and not _is_env_template(name) and not name.endswith(_NOT_ENV_ENDINGS)


def _is_env_template(path: str) -> bool:
    words = set(re.split(r"[._-]", os.path.basename(path).lower()))
    return "env" in words and bool(words & _ENV_TEMPLATES)


def names_in(setting: list[str]) -> set[str]:
    """Return the names in `guards.off`, however they were typed."""
    return {name.replace("_", "-") for entry in setting for name in re.findall(r"[^\s,]+", entry.lower())}


def shown_path(place: str, workspace: Workspace) -> str:
    """Return a place on disk as a message shows it: from the root, with `*` for text that is not known."""
    return "".join(letter if is_known(letter) else "*" for letter in workspace.inside(place) or place)


def _denial(name: str, what: str) -> Denial:
    return Denial(name, f'{what}. Default guard {name}: "{DEFAULTS[name]}"')


def _open_shells(calls: list[Call]) -> Iterator[str]:
    for call in filter(bypasses.opens_shell, calls):
        yield f"This opens `{call.program}` for input that no hook sees. Run each command by itself"


def _git_calls(calls: list[Call], *subcommands: str) -> list[Call]:
    """Return the calls of these git subcommands, each with the subcommand as its first argument."""
    git_calls = (git_call(call) for call in calls if call.program == "git")
    return [git for git in git_calls if git.arguments and git.arguments[0] in subcommands]


def _clean_flags(clean: Call) -> set[str]:
    return set(read_options(clean.arguments[1:], "-e --exclude").flags)


def _has_conflict(path: str) -> bool:
    """Return True for a file with a merge conflict, which an agent must be able to resolve."""
    return has_conflict(as_text(read_bytes(path)))


def _is_in(path: str, folder: Path) -> bool:
    return f"{path}{os.sep}".lower().startswith(f"{folder}{os.sep}".lower())
