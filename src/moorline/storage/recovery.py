"""Gives every public method of a service the recovery of `Databases.attempt`."""

from collections.abc import Callable
from functools import wraps
from types import FunctionType
from typing import Any, TypeVar

from moorline.storage.databases import Databases

Service = TypeVar("Service")
Method = TypeVar("Method", bound=Callable[..., Any])

_ONLY_READS = "_only_reads"


def only_reads(method: Method) -> Method:
    """Mark a service's method as one that can answer when the disk is full or `state.db` is damaged."""
    setattr(method, _ONLY_READS, True)
    return method


def with_recovery(service: Service, databases: Databases) -> Service:
    """Wrap each public method of this instance, and return the instance."""
    for name in dir(type(service)):
        if not name.startswith("_") and isinstance(getattr(type(service), name), FunctionType):
            setattr(service, name, _recovering(getattr(service, name), databases))
    return service


def _recovering(method: Callable[..., Any], databases: Databases) -> Callable[..., Any]:
    reading = hasattr(method, _ONLY_READS)

    @wraps(method)
    def call(*arguments: Any, **options: Any) -> Any:
        return databases.attempt(lambda: method(*arguments, **options), reading=reading)

    return call
