"""Finds the symbols that a memory's text names, and follows a rename in it."""

import posixpath
import re
from collections.abc import Collection

from moorline.code.values import Symbol
from moorline.memory.model import Anchor
from moorline.mentions.inference import MAX_READ_CHARS
from moorline.mentions.recognition import mentions_in

MAX_NAMED_SYMBOLS = 30
# Symbols of these kinds are everyday words, so a text names one only by putting it in backticks.
DATA_KINDS = ("key", "heading")
_CODE_BLOCK = r"```.*?(?:```|\Z)"
# A word that opens a sentence, follows a dot, is called, or is said to be a function.
_WRITTEN_AS_CODE = (
    r"(?m)(?:(?:^|[.!?] )(?:(?:Only|But|So|Then|When|If) )?|\.|function |method )(\w+)"
    r"|\b(\w+)(?=\(| function| method)"
)
# Leaves the name in `await name`, `new Name` and `name = 3`.
_AROUND_A_NAME = r"^(?:await|new) |^([\w$.]+) ?= ?[^=].*"
_IDENTIFIER = r"(?!\d)[\w$]{2,}(?:\.[\w$]+)*[?!]?"


class Mentions:
    """The names in one text."""

    def __init__(self, text: str, *, in_prose: bool = False, skipped: Collection[str] = ()) -> None:
        """Find the names, except `skipped`. If `in_prose`, a qualified name or a call needs no backticks."""
        # The ASCII pass finds a name between Chinese or Japanese words, which have no spaces.
        self._words = set(re.findall(r"[\w$]+", text, re.ASCII)) | set(re.findall(r"\w+", text))
        prose = re.sub(_CODE_BLOCK, "", text, flags=re.DOTALL)
        self.quoted: list[str] = list(dict.fromkeys(re.findall(r"`([^`\n]{1,200})`", prose)))
        self._written_as_code = {word for groups in re.findall(_WRITTEN_AS_CODE, text) for word in groups}
        self._written_as_code.update(re.findall(r"\w+", " ".join(self.quoted)))
        spans = [*self.quoted, *(_qualified_in_prose(text) if in_prose else ())]
        names = dict.fromkeys(dotted(re.sub(_AROUND_A_NAME, r"\1", span)) for span in spans)
        for name in skipped:
            names.pop(dotted(name), None)
        self.identifiers = [name for name in names if re.fullmatch(_IDENTIFIER, name)][:MAX_NAMED_SYMBOLS]

    def may_name(self, symbol: Symbol) -> bool:
        """Return True if the symbol's name occurs in the text."""
        if symbol.kind in DATA_KINDS:
            return symbol.name in self.quoted
        name = last_part(symbol.name)
        return name in self.identifiers or (len(name) > 2 and name in self._words)

    def names_as_code(self, symbol: Symbol) -> bool:
        """Return True if a mention is written as code, and not as an ordinary word, like `log` in "we log it"."""
        name = last_part(symbol.name)
        is_ordinary_word = name.isalpha() and name.islower()
        return not is_ordinary_word or name in self._written_as_code


def _qualified_in_prose(text: str) -> list[str]:
    """Return the words such as Money.add, Money::add and add() that the text describes."""
    return [
        mention.text
        for mention in mentions_in(text[:MAX_READ_CHARS])
        if mention.form == "prose" and re.search(r"\w(?:\.|::|#|->|\()", mention.text)
        if not (mention.path or mention.is_denied or mention.is_aside)
    ]


def dotted(name: str) -> str:
    """Spell `Money::add()` and `Money#add` as `Money.add`, and `self.add(x)` as `add`, as the code index does."""
    name = re.sub(r"\(\*([\w.]+)\)\.", r"\1.", name.strip())  # Go's `(*Money).Add`.
    return re.sub(r"::|#|->", ".", re.sub(r"^(?:@|self\.|this\.)|\(.*\)$", "", name))


def last_part(name: str) -> str:
    """Return `add` for `Money.add`."""
    return name.rpartition(".")[2]


def renamed_in(text: str, old_ref: str, new_ref: str, other_refs: Collection[str]) -> str:
    """Put a symbol's new name in each pair of backticks that holds only its name or a call of it.

    A mention that could also mean one of `other_refs` is left alone, and so are code blocks.
    """
    old_name, new_name = last_part(Anchor(old_ref).name), last_part(Anchor(new_ref).name)
    if old_name == new_name or any(new_name in name.split(".") for name in Mentions(text).identifiers):
        return text  # The text tells of the rename, or of something else that has the new name.
    mention = re.compile(
        r"(?P<opening>`(?:await |new )?)(?P<qualifier>(?:[\w$./@-]+(?:\.|::|#|->))?@?)"
        rf"{re.escape(old_name)}(?P<closing>(?:\(.*\))?`)"
    )

    def renamed(span: re.Match[str]) -> str:
        found = mention.fullmatch(span[0])
        if not found:
            return span[0]
        name = dotted(found["qualifier"] + old_name)
        if not _may_mean(name, old_ref) or any(_may_mean(name, other) for other in other_refs):
            return span[0]
        return found["opening"] + found["qualifier"] + new_name + found["closing"]

    return re.sub(rf"{_CODE_BLOCK}|``[^\n]*?``|`[^`\n]{{1,200}}`", renamed, text, flags=re.DOTALL)


def _may_mean(name: str, ref: str) -> bool:
    """Return True if a dotted name is an ending of the symbol's full name, which starts with its module or file."""
    anchor = Anchor(ref)
    module = posixpath.splitext(anchor.path)[0].replace("/", ".")
    return any(f".{start}.{anchor.name}".endswith(f".{name}") for start in (module, anchor.path))
