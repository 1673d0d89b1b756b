"""Lets a short-lived process skip the modules that it imports and never uses.

Most of a hook's or a command's time goes into imports, and each needs only a part of what its modules import.
After `enable`, importing a module that is listed here costs nothing until one of its names is used.
So import it as a module (`from moorline.journal import summary`), and use its names only inside functions.
`from module import name` loads the module at once. Nothing may rely on what a listed module does on import.
"""

import sys
from _thread import allocate_lock
from importlib import import_module
from types import ModuleType

_LIBRARIES = (
    *("difflib", "hashlib", "ipaddress", "platform", "shutil", "subprocess", "tempfile"),
    # These only add docstrings, which takes a sixth of numpy's import.
    *("numpy._core._add_newdocs", "numpy._core._add_newdocs_scalars"),
)
_OWN_MODULES = {
    "agents": ("launching",),
    "base": ("jsonc", "yaml_style"),
    "core": ("changes",),
    "context": ("by_name", "evidence", "reminder", "turn_end"),
    "journal": ("checks", "commands", "commits", "quotations", "signatures", "summary"),
    "memory": (
        *("_agent_commits", "_evidence", "_fields", "_fresh_files", "_versions"),
        *("consolidation", "frontmatter", "searching", "settling"),
    ),
    "mentions": ("checking", "repository"),
    "rules": (
        *("command_patterns", "corrections", "generated", "installers"),
        *("requirements", "source_text", "typed_paths"),
    ),
    "search": ("words",),
}
DEFERRED = (
    *_LIBRARIES,
    *(f"moorline.{package}.{module}" for package, modules in _OWN_MODULES.items() for module in modules),
)

_replacing = allocate_lock()


class _Placeholder(ModuleType):
    """Stands for a module, and passes every use on to it.

    `importlib.util.LazyLoader` does not serve: it loads a module at the second `import` statement that names it.
    """

    def __getattr__(self, name: str) -> object:
        return getattr(_load(self), name)

    def __setattr__(self, name: str, value: object) -> None:
        setattr(_load(self), name, value)


def _load(placeholder: _Placeholder) -> ModuleType:
    with _replacing:
        if sys.modules.get(placeholder.__name__) is placeholder:
            del sys.modules[placeholder.__name__]
    return import_module(placeholder.__name__)


def enable() -> None:
    """Defer the listed modules in this process. Only Moorline's own programs call this, never the library."""
    for name in DEFERRED:
        sys.modules.setdefault(name, _Placeholder(name))


def disable() -> None:
    """Let later imports load the real modules. Call this before running a user's code.

    A placeholder does not serve `from name import *`, `dir`, `find_spec` or `import package.module as name`.
    """
    with _replacing:
        for name in DEFERRED:
            if isinstance(sys.modules.get(name), _Placeholder):
                del sys.modules[name]
