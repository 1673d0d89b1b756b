"""The work that a new server does while idle, so that the first prompt, hook and call need not wait for it."""

from collections.abc import Iterator
from importlib import import_module

from moorline.agents.registry import all_clients
from moorline.base.redaction import redact
from moorline.project import Project
from moorline.rules.corrections import is_standing_correction

_FILES_AT_ONCE = 10
# While verdicts come from the cache, nothing loads the code that works them out. The first edit needs it.
_MODULES_OF_HOOKS = (
    "moorline.code.claims.claims",
    "moorline.code.claims.indirect_change",
    "moorline.code.fingerprints",
    "moorline.code.indirect",
    "moorline.code.weakening",
    "moorline.context.lifecycle",
    "moorline.gate.actions",
    "moorline.journal.failures",
    "moorline.journal.locks",
    "moorline.journal.sessions",
)
# The patterns that find secrets are compiled when a text first has their words.
_TEXT_WITH_LABELS = (
    'The password is checked first. Set api_key = "example" and token: value1, or https://a:b@c.'
)
_CORRECTION = "No, always run the tests first."
# Checking a command loads the shell's grammar and compiles the guards' patterns. It is not run.
_COMMAND = "cd src && python example.py | tail -5"


def steps(project: Project) -> Iterator[None]:
    """Yield after each short piece of work, the most urgent first. No memory is saved, and no use is counted."""
    for name in _MODULES_OF_HOOKS:
        import_module(name)
        yield
    redact(_TEXT_WITH_LABELS)
    is_standing_correction(_CORRECTION)
    yield
    all_clients()
    project.actions.command(_COMMAND)
    yield
    project.memory.warm_up_search()
    yield
    while project.memory.raw.prepare(_FILES_AT_ONCE):
        yield
    project.memory.warm_up_writing()
    yield
    project.memory.raw.in_doubt()
