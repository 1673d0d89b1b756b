"""A new plugin that runs as it is written."""

import re

from moorline.base.errors import Refused
from moorline.base.files import write_atomically
from moorline.core.core import Core
from moorline.core.plugins import PLUGIN_FOLDER

_TEMPLATE = '''\
"""A Moorline plugin. Keep the hooks that you need; docs/extending.md in Moorline lists them all."""

import pluggy

hookimpl = pluggy.HookimplMarker("moorline")


@hookimpl
def moorline_memory_types():
    return ["runbook"]


@hookimpl
def moorline_retrieve(project, query, limit):
    """Offer the runbooks whenever the query says that something is on fire."""
    if "incident" in query.lower():
        return [row.id for row in project.memory.list(type="runbook", limit=limit).memories]
    return None
'''


def new_plugin(core: Core, name: str) -> str:
    """Write a plugin that runs as it is, and return its path in the repository."""
    core.actor.require_person("add a plugin")
    if not re.fullmatch(r"[A-Za-z][\w-]{0,63}", name, re.ASCII):
        raise Refused(f"{name!r} cannot name a plugin. Use letters, digits, - and _.")
    if (core.workspace.root / (path := f"{PLUGIN_FOLDER}/{name}.py")).exists():
        raise Refused(f"{path} exists already. Choose another name.")
    was_trusted = core.settings.is_trusted()
    write_atomically(core.workspace.root / path, _TEMPLATE)
    if was_trusted:
        core.settings.record_trust()
    core.audit.record("plugin", name)
    return path
