"""The process that the current work is done for.

That is usually this process. But the MCP server answers hooks on a thread, and must then see the hook's
variables, folder and parent, not its own. Code that a hook can reach therefore asks this module, not `os`.
The home folder needs no such care: a server only answers hooks that have the same one.
"""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple


class Caller(NamedTuple):
    environ: Mapping[str, str]
    cwd: str
    parent_pid: int


_other_process: ContextVar[Caller | None] = ContextVar("caller", default=None)


@contextmanager
def acting_for(caller: Caller) -> Iterator[None]:
    """Make the functions below describe `caller`, on this thread only."""
    token = _other_process.set(caller)
    try:
        yield
    finally:
        _other_process.reset(token)


def environ() -> Mapping[str, str]:
    caller = _other_process.get()
    return caller.environ if caller else os.environ


def cwd() -> Path:
    caller = _other_process.get()
    return Path(caller.cwd) if caller else Path.cwd()


def parent_pid() -> int:
    caller = _other_process.get()
    return caller.parent_pid if caller else os.getppid()
