"""Tells, without parsing it, whether a command could break any guard."""

import os
import re
from collections.abc import Iterable

from moorline.rules.rule import Compiled
from moorline.shell.commands import DOWNLOADERS, SHELLS, program_name
from moorline.shell.file_effects import WRITERS

_ALWAYS = {*SHELLS, *DOWNLOADERS, "moorline", "xargs", "eval", "su", "printf"}
# Programs that mostly read, and the text without which they do.
_ONLY_WITH = {
    "git": r"\b(?:push|rm|mv|checkout|restore|apply|clean|HUSKY|SKIP)\b|[hH]ooks[pP]ath|--no-v"
    r"|\A(?=[\s\S]*commit)[\s\S]*\s-[aqsv]*n",
    "find": "-delete|-exec|-ok",
    "sed": r"\s-\S*i",
    "sort": r"\s-\S*o",
}


def may_matter(command: str, entries: Iterable[Compiled]) -> bool:
    """False only where no guard can apply. Loading the grammar is a third of a hook's time."""
    text = re.sub(r"['\"\0]|\d*>&\d\b|>\s*/dev/null(?![^\s;&|)])", "", command)
    if any(mark in text for mark in "$`{>"):
        return True
    # A backslash may quote a letter, or be part of a path or of `\n`.
    spelt = " ".join([re.sub(r"\\(?:\r?\n)?", "", text), text.replace("\\n", " "), text])
    words = {name for word in re.findall(r"[\w.+-]+", spelt) for name in _names(word)}
    lowered = spelt.replace("~", os.path.expanduser("~")).lower()
    installs = words & {"i", "install", "add", "get", "require"}
    for entry in entries:
        if installs and entry.rule.guard.dependencies:
            return True
        for program, word in entry.command_cues:
            if (not program or program in words) and word in lowered:
                return True
    programs = {*_ALWAYS, *WRITERS} - _ONLY_WITH.keys()
    return bool(words & programs) or any(re.search(_ONLY_WITH[p], spelt) for p in words & _ONLY_WITH.keys())


def _names(word: str) -> tuple[str, str]:
    """As a program, and as a module in `-mmoorline.cli`."""
    attached = word.partition("m")[2] if word.startswith("-") else word
    return program_name(word), program_name(attached.partition(".")[0])
