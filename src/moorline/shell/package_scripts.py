"""Finds the scripts in `package.json` that a call of npm, pnpm, yarn, bun or a task runner would run."""

import glob
import os
import shlex
from fnmatch import fnmatchcase
from itertools import islice
from typing import NamedTuple

from moorline.shell.commands import Call, Script, locate, read_options
from moorline.shell.launchers import PACKAGE_MANAGERS, is_own_command, without_workspace
from moorline.shell.script_files import as_table, nearest_file, read_json_file, scripts_from

_MANIFEST = "package.json"
_MAX_WORKSPACES = 300
_NPM_SHORTCUTS = {"t": "test", "test": "test", "start": "start", "stop": "stop", "restart": "restart"}


class _Request(NamedTuple):
    names: list[str]  # The scripts that are asked for. They may hold `*`.
    folder: str
    workspaces: list[str]  # Names or folders of packages. Empty means the nearest package.
    arguments: list[str]  # What is added to the script's command line.


def package_scripts(call: Call) -> list[Script]:
    """Return the scripts that a call runs, each with its `pre` and `post` scripts."""
    request = _request_in(call)
    if request is None or not request.names:
        return []
    scripts = []
    for manifest in _manifests(request):
        bodies = as_table(read_json_file(manifest).get("scripts"))
        for name in bodies:
            if any(fnmatchcase(name, wanted) for wanted in request.names):
                main = f"{bodies[name]} {shlex.join(request.arguments)}"
                stages = (bodies.get(f"pre{name}"), main, bodies.get(f"post{name}"))
                scripts += scripts_from(manifest, [text for text in stages if isinstance(text, str)], call)
    return scripts


def _request_in(call: Call) -> _Request | None:
    if call.program == "npm":
        return _npm_request(call)
    if call.program in PACKAGE_MANAGERS:
        return _package_manager_request(call)
    if call.program == "node":
        return _Request(read_options(call.arguments, "--run", mixed=False).values("--run"), call.cwd, [], [])
    if call.program in ("run-s", "run-p", "npm-run-all", "nr"):
        return _Request(read_options(call.arguments).operands, call.cwd, [], [])
    if call.program == "concurrently":
        names = [word.removeprefix("npm:") for word in call.arguments if word.startswith("npm:")]
        return _Request(names, call.cwd, [], [])
    if call.program in ("turbo", "lerna"):
        options = read_options(call.arguments, "-F --filter --scope")
        is_run = call.program == "turbo" or options.operands[:1] == ["run"]
        names = [word for word in options.operands if word != "run"] if is_run else []
        packages = [name.partition("#")[0] for name in names if "#" in name]  # As in `turbo run web#build`.
        workspaces = packages or options.values("-F", "--filter", "--scope") or ["*"]
        return _Request([name.rpartition("#")[2] for name in names], call.cwd, workspaces, [])
    return _nx_request(call) if call.program == "nx" else None


def _nx_request(call: Call) -> _Request:
    """Read `nx TARGET PROJECT`, `nx run PROJECT:TARGET` and `nx run-many -t TARGET`."""
    options = read_options(call.arguments, "-t --target --targets -p --projects")
    first, *rest = options.operands or [""]
    if first in ("run-many", "affected"):
        targets = ",".join([*options.values("-t", "--target", "--targets"), *rest]).split(",")
        projects = ",".join(options.values("-p", "--projects")) or "*"
        return _Request(targets, call.cwd, projects.split(","), [])
    if first == "run" and rest:
        project, _, target = rest[0].partition(":")
        return _Request([target], call.cwd, [project], [])
    return _Request([first], call.cwd, rest[:1], [])


def _npm_request(call: Call) -> _Request | None:
    options = read_options(call.arguments, "-w --workspace -C --prefix --loglevel")
    verb, *rest = options.operands or [""]
    if verb in _NPM_SHORTCUTS:
        rest = [_NPM_SHORTCUTS[verb], *rest]
    elif verb not in ("run", "run-script"):
        return None
    folder = locate(next(iter(options.values("-C", "--prefix")), "."), call.cwd)
    is_for_all = options.has("--workspaces") or "-ws" in call.arguments
    return _Request(rest[:1], folder, ["*"] if is_for_all else options.values("-w", "--workspace"), rest[1:])


def _package_manager_request(call: Call) -> _Request:
    call, workspaces = without_workspace(call)
    launcher = PACKAGE_MANAGERS[call.program]
    options = read_options(call.arguments, launcher.all_valued, mixed=False)
    words = options.operands
    if words[:1] in (["run"], ["run-script"]):
        after_run = read_options(words[1:], launcher.all_valued, mixed=False)
        options.flags.update(after_run.flags)
        words = after_run.operands
    elif words and call.program == "bun" and is_own_command(call.program, words[0]):
        words = []
    workspaces += options.values("-F", "--filter") or (["*"] if options.has("-r", "--recursive") else [])
    folder = locate(next(iter(options.values(*launcher.folder_options.split())), "."), call.cwd)
    if call.program == "pnpm" and options.has("-w", "--workspace-root"):
        folder = _workspace_root(folder)
    return _Request(words[:1], folder, workspaces, [word for word in words[1:] if word != "--"])


def _workspace_root(folder: str) -> str:
    """Return the top folder of the monorepo that a folder is in, or else that of its own package."""
    manifest = nearest = nearest_file(("pnpm-workspace.yaml",), folder) or nearest_file((_MANIFEST,), folder)
    while manifest and manifest.endswith(_MANIFEST) and "workspaces" not in read_json_file(manifest):
        package = os.path.dirname(manifest)
        above = os.path.dirname(package)
        manifest = nearest_file((_MANIFEST,), above) if above != package else None
    return os.path.dirname(manifest or nearest or os.path.join(folder, _MANIFEST))


def _manifests(request: _Request) -> list[str]:
    """Return the nearest `package.json`, or those of the chosen workspaces."""
    nearest = nearest_file((_MANIFEST,), request.folder)
    if nearest is None or not request.workspaces:
        return [nearest] if nearest else []
    root = _workspace_root(request.folder)
    tops = [name for name in glob.glob("*/", root_dir=root) if not name.startswith("node_modules")]
    found = (
        path
        for top in tops
        for depth in ("", "*/", "@*/*/")
        for path in glob.iglob(f"{glob.escape(top)}{depth}{_MANIFEST}", root_dir=root)
    )
    # pnpm and turbo mark a package's dependencies with dots.
    wanted = [workspace.strip(".^/") for workspace in request.workspaces]
    manifests = []
    for path in islice(found, _MAX_WORKSPACES):
        name = str(read_json_file(os.path.join(root, path)).get("name", ""))
        spellings = (name, name.rpartition("/")[2], os.path.dirname(path).replace(os.sep, "/"))
        if any(fnmatchcase(spelling, pattern) for spelling in spellings for pattern in wanted):
            manifests.append(os.path.join(root, path))
    return manifests
