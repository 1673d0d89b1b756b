"""Library results as JSON-ready data, the same for every interface."""

from collections.abc import Mapping
from pathlib import PurePath
from typing import Any


def plain(value: object) -> Any:
    """Convert a result to JSON-ready data. A field named after a keyword, such as `from_`, loses its underscore."""
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return {name.rstrip("_"): plain(item) for name, item in zip(value._fields, value, strict=True)}
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(plain(item) for item in value)
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, PurePath):
        return str(value)
    raise TypeError(f"{type(value).__name__} has no JSON form")
