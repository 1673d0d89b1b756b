"""Finding and calling plugins. A plugin that fails is named and skipped."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from functools import cached_property, lru_cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple, TypeVar

from moorline.base import deferred_imports
from moorline.base.files import read_bytes
from moorline.base.redaction import redact
from moorline.core.settings import Settings
from moorline.core.workspace import TEAM_FOLDER, Workspace
from moorline.storage.file_tracker import file_version

PLUGIN_FOLDER = f"{TEAM_FOLDER}/plugins"
_GROUP = "moorline"

T = TypeVar("T")


class Plugin(NamedTuple):
    name: str
    source: str
    hooks: list[str]
    problem: str


class Plugins:
    def __init__(self, workspace: Workspace, settings: Settings, project: object) -> None:
        self._workspace = workspace
        self._settings = settings
        self._project = project
        self._problems: dict[str, str] = {}
        self._calling = False

    def call(self, hook: str, convert: Callable[[Any], T], **arguments: object) -> list[T]:
        """Call a hook in each plugin, and return the answers other than None, each passed through `convert`.

        An error in `convert` counts as a failure of that plugin.
        """
        # A plugin may use the project, which must not call it back.
        if self._calling or not self._sources:
            return []
        arguments["project"] = self._project
        answers = []
        for implementation in getattr(self._manager.hook, hook).get_hookimpls():
            with self._catching_errors(implementation.plugin_name):
                answer = implementation.function(*(arguments[name] for name in implementation.argnames))
                if answer is not None:
                    answers.append(convert(answer))
        return answers

    def reasoner(self, name: str) -> Callable[[str], str] | None:
        found: list[Callable[[str], str]] = self.call("moorline_reasoner", partial, name=name)
        return found[0] if found else None

    def describe(self) -> list[Plugin]:
        def hooks(name: str) -> list[str]:
            plugin = self._manager.get_plugin(name)
            return sorted(caller.name for caller in self._manager.get_hookcallers(plugin)) if plugin else []

        return [
            Plugin(name, at, hooks(name), self._problems.get(name, "")) for name, at in self._sources.items()
        ]

    @cached_property
    def _sources(self) -> dict[str, str]:
        return plugin_sources(self._workspace.root)

    @cached_property
    def _manager(self) -> Any:
        import pluggy

        from moorline.core import hookspecs

        manager = pluggy.PluginManager(_GROUP)
        manager.add_hookspecs(hookspecs)
        for name, source in self._sources.items():
            is_local = source.startswith(PLUGIN_FOLDER)
            if is_local and not self._settings.is_trusted():
                self._problems[name] = "Not loaded until a person reads it and runs `moorline trust project`."
                continue
            with self._catching_errors(name):
                plugin = load_module(self._workspace.root / source) if is_local else _load_installed(source)
                try:
                    manager.register(plugin, name)
                    manager.check_pending()
                except pluggy.PluginValidationError:
                    manager.unregister(plugin)
                    raise
        return manager

    @contextmanager
    def _catching_errors(self, name: str) -> Iterator[None]:
        self._calling = True
        try:
            with redirect_stdout(sys.stderr):  # Standard output is JSON, or a client's protocol.
                yield
        except (Exception, SystemExit) as error:
            import logging

            self._problems[name] = redact(" ".join(f"{type(error).__name__}: {error}".split()))[:300]
            logging.getLogger("moorline").warning(
                "moorline: skipped plugin %s: %s", name, self._problems[name]
            )
        finally:
            self._calling = False


def plugin_sources(root: Path) -> dict[str, str]:
    """Map each plugin's name to its entry point's target, or to its file's path in the repository."""
    # Installing or removing a package changes the folder that holds it.
    installed = _entry_points(tuple((path, file_version(path)) for path in sys.path[1:]))
    return installed | {name: f"{PLUGIN_FOLDER}/{name}.py" for name in modules_in(root / PLUGIN_FOLDER)}


def modules_in(folder: Path) -> list[str]:
    names = os.listdir(folder) if folder.is_dir() else []
    return sorted(name[:-3] for name in names if name.endswith(".py") and not name.startswith(("_", ".")))


def load_module(path: Path) -> ModuleType:
    """Run a file as a module. Bytecode is neither read nor written, since trust covers only the source."""
    deferred_imports.disable()
    module = ModuleType(f"moorline_{path.parent.name}_{path.stem.replace('-', '_')}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module


def _load_installed(target: str) -> object:
    from pkgutil import resolve_name  # Slow to import, and most projects have no plugin.

    deferred_imports.disable()
    return resolve_name(target)


@lru_cache(maxsize=1)
def _entry_points(folder_versions: tuple[tuple[str, str], ...]) -> dict[str, str]:
    """Read the metadata of every installed package, which is slow. `folder_versions` is the cache's key."""
    if not any(_may_hold_a_plugin(folder) for folder in sys.path):
        return {}
    from importlib.metadata import entry_points

    return {point.name: point.value for point in entry_points(group=_GROUP)}


def _may_hold_a_plugin(folder: str) -> bool:
    """Return False if no package here names the group. This takes a twentieth of the time of asking `importlib`."""
    try:
        described = [name for name in os.listdir(folder or ".") if name.lower().endswith("-info")]
        listings = (read_bytes(os.path.join(folder, name, "entry_points.txt")) or b"" for name in described)
        return any(f"[{_GROUP}]".encode() in listing for listing in listings)
    except FileNotFoundError:
        return False
    except OSError:  # It is a zip file, or cannot be read.
        return True
