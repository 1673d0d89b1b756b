"""Calls a handler with a request's values. The handler's signature declares the values that it takes."""

import inspect
import json
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, get_args

from starlette.requests import Request

from moorline.base.errors import Refused
from moorline.project import Project, open_project

Handler = Callable[..., Any]
Values = dict[str, Any]  # For a template.
MAX_BODY_BYTES = 1_000_000
_MAX_IDLE = 4


def by_name(*handlers: Handler) -> dict[str, Handler]:
    return {handler.__name__.replace("_", "-"): handler for handler in handlers}


async def values_of(request: Request) -> dict[str, Any]:
    """Collect the values of the query string, the JSON body and the path."""
    body = b""
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise Refused(f"A request takes at most {MAX_BODY_BYTES:,} bytes. Send less.")
    try:
        return {**request.query_params, **json.loads(body or b"{}"), **request.path_params}
    except (ValueError, TypeError, RecursionError):
        raise Refused("The body is not a JSON object. Send one, in UTF-8.") from None


def arguments_for(handler: Handler, values: Mapping[str, Any]) -> dict[str, Any]:
    _project, *parameters = inspect.signature(handler).parameters.values()
    kinds = {}
    if parameters and parameters[-1].kind is inspect.Parameter.VAR_KEYWORD:
        [optional_fields] = get_args(parameters.pop().annotation)  # It is written as `Unpack[SomeTypedDict]`.
        kinds = optional_fields.__annotations__
    kinds = {parameter.name: parameter.annotation for parameter in parameters} | kinds
    given = {name: value for name, value in values.items() if value is not None}
    unknown = sorted(given.keys() - kinds.keys())
    if unknown:
        raise Refused(f"Unknown parameter {unknown[0]!r}. This takes: {', '.join(kinds) or 'none'}.")
    for parameter in parameters:
        if parameter.default is parameter.empty and parameter.name not in given:
            raise Refused(f"The parameter {parameter.name} is missing. Add it.")
    return {name: _converted(name, value, kinds[name]) for name, value in given.items()}


def _converted(name: str, value: object, kind: object) -> object:
    if kind is bool:  # A browser sends a checkbox only when it is ticked.
        return value == "on"
    if kind in (int, int | None):
        if not (str(value).isdecimal() and len(str(value)) < 16):
            raise Refused(f"{name} must be a whole number, 0 or more.")
        return int(str(value))
    if not isinstance(value, str) or "\0" in value:
        raise Refused(f"{name} must be text.")
    return value.encode(errors="replace").decode()  # JSON can hold half a character; SQLite cannot.


class ProjectPool:
    """Keeps projects open and lends each to one thread at a time, so that a long merge delays no page."""

    def __init__(self) -> None:
        self._idle: dict[tuple[str, str | None], list[Project]] = defaultdict(list)
        self._lock = threading.Lock()

    @contextmanager
    def borrow(self, path: str, agent: str | None = None) -> Iterator[Project]:
        with self._lock:
            idle = self._idle[path, agent]
            project = idle.pop() if idle else open_project(path, agent=agent)
        try:
            yield project
        finally:
            if len(idle) < _MAX_IDLE:
                idle.append(project)
            else:
                project.close()
