"""The work that a new server does while idle, so that the first prompt, hook and call need not wait for it."""

from collections.abc import Iterator
from importlib import import_module

from moorline.base.redaction import redact
from moorline.project import Project

_FILES_AT_ONCE = 10
_MODULES_OF_HOOKS = (
    "moorline.context.lifecycle",
    "moorline.gate.actions",
    "moorline.journal.failures",
    "moorline.journal.sessions",
    "moorline.shell.interpreter",
)
# The patterns that find secrets are compiled when a text first has their words.
_TEXT_WITH_LABELS = (
    'The password is checked first. Set api_key = "example" and token: value1, or https://a:b@c.'
)


def steps(project: Project) -> Iterator[None]:
    """Yield after each short piece of work, the most urgent first. No memory is saved, and no use is counted."""
    for name in _MODULES_OF_HOOKS:
        import_module(name)
        yield
    redact(_TEXT_WITH_LABELS)
    yield
    project.memory.warm_up_search()
    yield
    while project.memory.raw.prepare(_FILES_AT_ONCE):
        yield
    project.memory.warm_up_writing()
    yield
    project.memory.raw.in_doubt()
