"""Every setting: its default, its meaning, and whether a repository needs trust to set it."""

from contextlib import suppress
from typing import Any, NamedTuple

from moorline.base import clock
from moorline.base.errors import Broken, Refused, one_of, suggest
from moorline.base.toml import parse_toml

SETTINGS_VERSION = 1
TRUST_LEVELS = ("read-only", "capture-only", "propose-only", "trusted-local")


class Key(NamedTuple):
    default: Any  # Its type is the setting's type.
    help: str
    choices: tuple[str, ...] = ()
    # It executes something or sends data elsewhere.
    needs_trust: bool = False


# `*` stands for a name that the user chooses.
KEYS: dict[str, Key] = {
    "version": Key(SETTINGS_VERSION, "Format of this file."),
    "agents.*.trust": Key("read-only", "What this agent may write.", TRUST_LEVELS),
    "agents.*.command": Key([], "Program and arguments that `run` starts for it.", needs_trust=True),
    "agents.*.args": Key([], "Extra arguments for a built-in client in `run`.", needs_trust=True),
    "clients": Key([], "Clients that `init` wired and `sync` compiles for."),
    "code.source_roots": Key([], "Folders that imports start from, besides those found."),
    "context.start_budget": Key(2400, "Characters injected at a session's start."),
    "context.prompt_budget": Key(1600, "Characters injected with a prompt."),
    "context.file_budget": Key(1200, "Characters injected when a file is read or edited."),
    "context.brief_budget": Key(8000, "Characters in the brief of a run."),
    "context.stop_reminder": Key(True, "At the end of a turn, ask the agent to settle and save memories."),
    "context.stop_checks": Key(True, "At the end of a turn, ask for passing `run.checks` and whole tests."),
    "guards.off": Key([], "Default guards to turn off, by name."),
    "reasoner.url": Key("", "OpenAI-compatible base URL for `ask`.", needs_trust=True),
    "reasoner.model": Key("", "Model to ask there."),
    "reasoner.key_variable": Key("", "Environment variable that holds its key.", needs_trust=True),
    "reasoner.plugin": Key("", "Plugin reasoner to use in place of a URL."),
    "reasoner.context_chars": Key(24000, "Characters that fit in one request."),
    "reverify.command": Key("", "Shell command that runs the proof `{test}`.", needs_trust=True),
    "run.checks": Key([], "Shell commands that verify a run.", needs_trust=True),
    "run.setup": Key([], "Shell commands that prepare a run's worktree.", needs_trust=True),
    "run.attempts": Key(3, "Most attempts in a run."),
    "run.timeout": Key("30m", "Time limit of an attempt."),
    "run.check_timeout": Key("15m", "Time limit of a check or setup command."),
    "run.max_changed_lines": Key(2000, "Largest diff that a run may make."),
    "search.model": Key("default", "`default`, `none`, or a folder with an ONNX model.", needs_trust=True),
    "update.index": Key("", "Package index to update from, in place of the git URL.", needs_trust=True),
}


def require_agent_name(name: str) -> str:
    if len(name) > 64 or not name.replace("-", "a").replace("_", "a").isalnum():
        raise Refused(f"{name!r} cannot name an agent. Use letters, digits, - and _.")
    return name


def key_for(name: str) -> Key:
    parts = name.split(".")
    if len(parts) == 3:
        require_agent_name(parts[1])
    if found := KEYS.get(name) or (len(parts) == 3 and KEYS.get(f"{parts[0]}.*.{parts[2]}")):
        return found
    named = [known.replace("*", parts[1] if len(parts) == 3 else "NAME") for known in KEYS]
    raise Refused(f"Unknown setting {name}.{suggest(name, named) or ' See `moorline config list`.'}")


def checked(name: str, value: Any) -> Any:
    """Return `value` as this setting's type. Text is converted, since variables and flags give text."""
    key = key_for(name)
    kind = type(key.default)
    if isinstance(value, str):
        value = one_of(value, key.choices, name) if key.choices else _from_text(value, kind)
    if type(value) is not kind or (kind is list and not all(isinstance(item, str) for item in value)):
        wanted = {bool: "true or false", int: "a whole number", str: "text", list: "a list of strings"}[kind]
        raise Refused(f"{name} must be {wanted}, not {value!r}.")
    if kind is int and value < 0:
        raise Refused(f"{name} must not be negative.")
    if name.endswith("timeout"):
        clock.duration(value)
    if name == "version" and value > SETTINGS_VERSION:
        raise Refused(f"Version {value} is for a newer Moorline. Upgrade Moorline.")
    return value


def _from_text(text: str, kind: type) -> Any:
    word = text.strip().lower()
    if kind is bool:
        return {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}.get(word, text)
    if kind is int and word.isdecimal():
        return int(word)
    if kind is list and word.startswith("["):
        with suppress(Broken):  # A shell test such as `[ -f x ]` is one item.
            return parse_toml(f"value = {text}".encode(), "The value")["value"]
    return ([text] if word else []) if kind is list else text
