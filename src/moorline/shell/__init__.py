"""Reads shell commands without running them. No other package splits or parses a command.

- `calls_in` lists every program that a command would start, looking through launchers and nested shells.
- `pipelines_in` splits a command into its simple commands, as they were typed.
- `writes_of` lists the files that one call would write, move or delete.

To teach it a launcher, add a row to `launcher_table.py`. To teach it a program that writes files, add a row to
`_EFFECTS` in `file_effects.py`.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from moorline.shell.commands import Call, is_known, locate, read_options, readings, split_words
from moorline.shell.writes import Write

# These load the parser, which the hook of a read or an edit does not need. They are imported on first use.
if TYPE_CHECKING:
    from moorline.shell.file_effects import writes_of
    from moorline.shell.interpreter import calls_in
    from moorline.shell.splitting import SimpleCommand, pipelines_in
else:
    _MODULES = {
        "writes_of": "file_effects",
        "calls_in": "interpreter",
        "SimpleCommand": "splitting",
        "pipelines_in": "splitting",
    }

    def __getattr__(name):
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


__all__ = [
    "Call",
    "SimpleCommand",
    "Write",
    "calls_in",
    "is_known",
    "locate",
    "pipelines_in",
    "read_options",
    "readings",
    "split_words",
    "writes_of",
]
