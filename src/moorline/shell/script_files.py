"""Reads the files in which a project keeps shell commands."""

import json
import os
from typing import Any

from moorline.base.files import read_bytes
from moorline.shell.commands import Call, Script, is_known

# Anything larger is generated, like `configure`, and would take a hook too long.
MAX_SCRIPT_BYTES = 200_000


def read_script_file(path: str) -> str:
    """Return a file's text, or "" if it is missing, unreadable or too large."""
    try:
        data = read_bytes(path, MAX_SCRIPT_BYTES) if is_known(path) and os.path.isfile(path) else None
    except OSError:
        return ""
    if not data or len(data) > MAX_SCRIPT_BYTES:
        return ""
    return data.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")


def read_json_file(path: str) -> dict[str, Any]:
    """Return a file's JSON object, or an empty one. A tool that cannot read its own file runs nothing."""
    try:
        return as_table(json.loads(read_script_file(path)))
    except (ValueError, RecursionError):
        return {}


def read_toml_file(path: str) -> dict[str, Any]:
    import tomllib  # Few commands need it.

    try:
        return tomllib.loads(read_script_file(path))
    except (ValueError, RecursionError):
        return {}


def scripts_from(file: str, texts: list[str], call: Call) -> list[Script]:
    """Return shell texts from a file, which a call runs in that file's folder."""
    caller = call._replace(cwd=os.path.dirname(file), indirect=True, script_file=file)
    return [Script(text, caller) for text in texts]


def as_list(value: Any) -> list[Any]:
    if isinstance(value, list):
        return value
    return [value] if value else []


def as_table(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def nearest_file(names: tuple[str, ...], folder: str) -> str | None:
    """Return the first file with one of these names in a folder, or else in the folders above it."""
    while is_known(folder):
        for name in names:
            if os.path.isfile(os.path.join(folder, name)):
                return os.path.join(folder, name)
        if os.path.dirname(folder) == folder:
            break
        folder = os.path.dirname(folder)
    return None
