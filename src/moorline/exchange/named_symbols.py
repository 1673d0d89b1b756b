"""Finds the symbols of a cited file that an imported note is about.

Such notes are long, and seldom put names in backticks. Most of their ordinary words are also the name of some
symbol, so an ordinary word alone never counts.
"""

import re
from collections.abc import Sequence

from moorline.code.values import FUNCTIONS, Symbol

_MAX_NAMED = 30
_MAX_DESCRIBED = 8
# A word that is called, is said to be a function, or opens a sentence in lower case.
_WRITTEN_AS_FUNCTION = r"(?m)\b(\w+)(?=\(| function| method)|(?:^|[.!?] )([a-z]\w+) "
_WORD_OF_A_NAME = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


def named_in(text: str, symbols: Sequence[Symbol]) -> list[Symbol]:
    """Return the symbols that a text names as code: in backticks, as a call, or by a name of several words."""
    words = set(re.findall(r"[\w$]+", text))
    as_code = set(re.findall(r"`([\w$.]+)(?:\([^`]*)?`", text))
    as_function = {word for groups in re.findall(_WRITTEN_AS_FUNCTION, text) for word in groups}

    def is_named(symbol: Symbol) -> bool:
        name = symbol.name.rpartition(".")[2]
        if symbol.name in as_code or (name != symbol.name and symbol.name in text):
            return True
        if symbol.kind in ("key", "heading"):
            return False
        if symbol.kind in FUNCTIONS and (name in as_code or name in as_function):
            return True
        return name in words and (len(_words_of(name)) > 1 or (symbol.kind == "class" and name.istitle()))

    named = list(filter(is_named, symbols))
    return named if len(named) <= _MAX_NAMED else []


def described_by(title: str, symbols: Sequence[Symbol]) -> list[Symbol]:
    """Return the functions and classes whose names a title spells out, as "retry limit" does `retryLimit`."""
    words = set(_words_of(title))
    described = [
        symbol
        for symbol in symbols
        if symbol.kind in (*FUNCTIONS, "class")
        and len(parts := _words_of(symbol.name.rpartition(".")[2])) > 1
        and words.issuperset(parts)
    ]
    # A title that spells out only a type leaves open where the behaviour is.
    has_behaviour = any(symbol.kind in FUNCTIONS for symbol in described)
    return described if has_behaviour and len(described) <= _MAX_DESCRIBED else []


def _words_of(name: str) -> list[str]:
    return [word.lower().removesuffix("s") for word in _WORD_OF_A_NAME.findall(name)]
