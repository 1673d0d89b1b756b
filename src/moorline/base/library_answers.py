"""Keeps the answers of libraries that are slow to import, so that the next hook need not import them.

Reading a path pattern takes microseconds, but importing the library for it takes a fifth of a hook's time.
An answer is kept under everything that it depends on, so it cannot be outdated.
"""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache, wraps
from importlib.machinery import PathFinder
from os import stat
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from moorline.base.files import digest, write_atomically

_MAX_ANSWERS = 1000

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")

_answers: ContextVar[dict[str, Any] | None] = ContextVar("library answers", default=None)


@contextmanager
def kept_in(file: Path) -> Iterator[None]:
    """Keep answers in this file meanwhile. At other times, each function simply runs."""
    stored = _read(file)
    answers = dict(stored)
    token = _answers.set(answers)
    try:
        yield
    finally:
        _answers.reset(token)
    if answers != stored:
        newest = dict(list(answers.items())[-_MAX_ANSWERS:])
        with suppress(OSError):  # On a full or read-only disk, the next hook asks the library again.
            write_atomically(file, json.dumps(newest), mode=0o600, flush=False)


def from_library(library: str) -> Callable[[Callable[Arguments, Value]], Callable[Arguments, Value]]:
    """Mark a function whose result is JSON data, and depends only on its arguments and on this library."""

    def mark(function: Callable[Arguments, Value]) -> Callable[Arguments, Value]:
        @wraps(function)
        def answer(*arguments: Arguments.args, **options: Arguments.kwargs) -> Value:
            answers = _answers.get()
            version = answers is not None and _code_version(library, function.__code__.co_filename)
            if answers is None or not version:
                return function(*arguments, **options)
            key = digest(repr((version, function.__name__, arguments, options)))
            if key not in answers:
                answers[key] = function(*arguments, **options)
            known: Value = answers[key]
            return known

        return answer

    return mark


@cache
def _code_version(library: str, own_file: str) -> str:
    """Return a text that an upgrade of the library or of Moorline changes, or "" if their files are not found."""
    spec = PathFinder.find_spec(library)
    try:
        statuses = [stat(spec.origin if spec and spec.origin else ""), stat(own_file)]
    except OSError:
        return ""
    return " ".join(f"{status.st_ino}:{status.st_mtime_ns}" for status in statuses)


def _read(file: Path) -> dict[str, Any]:
    try:
        stored = json.loads(file.read_bytes())
    except (OSError, ValueError):
        return {}
    return stored if isinstance(stored, dict) else {}
