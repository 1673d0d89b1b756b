"""Turns text into the terms that keyword search compares."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from Stemmer import Stemmer

_STOP_WORDS = frozenset(
    """
    a about after again all also am an and any are aren't as at be because been before being both but by can
    can't could couldn't did didn't do does doesn't doing don't during each for from had hadn't has hasn't
    have haven't having he he's her here hers herself him himself his how i i'd i'll i'm i've if in into is
    isn't it it's its itself just let's many me might more most much must my myself no nor not of on onto or
    other our ours ourselves please shall she she's should shouldn't so some such than that that's the their
    theirs them themselves then there there's these they they're this those through to too us very was wasn't
    we we'll we're we've were weren't what what's when where which while who whom whose why will with won't
    would wouldn't you you'd you'll you're you've your yours yourself
    """.split()  # noqa: SIM905
)
# This prefix marks a stop word, so that it is never mistaken for a stem.
_STOP = "_"
_MAX_WORD_CHARS = 64

# Patterns are compiled on first use: hooks import this module, and plain ASCII needs only two of them.
_ASCII_WORD = r"\w{1,200}(?:'[a-zA-Z]{1,2}\b|(?:\+\+|#)(?!\w))?"
# Scripts written without spaces: Thai, Lao, kana, Han and Hangul (whose particles join the word).
_UNSPACED = "[\u0e00-\u0eff\u3041-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7a3\U00020000-\U0003134f]{1,200}"
# `\w` leaves out the vowel signs of Indic scripts and Thai.
_WORD = _ASCII_WORD.replace(r"\w", "[\\w\u0900-\u0963\u0966-\u0eff]", 1)
_ACCENTS = "[\u0300-\u036f\u0591-\u05bd\u064b-\u065f]"
_IDENTIFIER_PART = r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![^\W\d_A-Z])|[A-Z]?[^\W\d_A-Z]+|\d+"
_PLAIN_LETTERS = str.maketrans("ĐđŁłØøı’", "DdLlOoi'")


class Words(NamedTuple):
    terms: list[str]  # Stems in the order of the text, without stop words.
    wholes: list[str]  # Identifiers that were split, joined again.
    minor: list[str]  # Stop words and single CJK characters: they count when a query has nothing else.


def terms(text: str) -> list[str]:
    """Return stems, with accents folded, stop words dropped, identifiers split and CJK as bigrams."""
    return [term for word in _split(text) for term in _analyse(word).terms]


def words(text: str) -> Words:
    found = _split(text)
    analysed = {word: _analyse(word) for word in dict.fromkeys(found)}
    return Words(
        [term for word in found for term in analysed[word].terms],
        [whole for one in analysed.values() for whole in one.wholes],
        list(dict.fromkeys(minor for one in analysed.values() for minor in one.minor)),
    )


def _split(text: str) -> list[str]:
    if text.isascii():
        return re.findall(_ASCII_WORD, text)
    bare = re.sub(_ACCENTS, "", unicodedata.normalize("NFKD", text.translate(_PLAIN_LETTERS)))
    return re.findall(_WORD, re.sub(_UNSPACED, r" \g<0> ", unicodedata.normalize("NFC", bare)))


@lru_cache(maxsize=20_000)
def _analyse(word: str) -> Words:
    if not word.isascii() and re.match(_UNSPACED, word):
        pairs = [word[place : place + 2] for place in range(len(word) - 1)]
        return Words(pairs or [word], [], list(word) if pairs else [])
    lower = word.casefold()
    if lower in _STOP_WORDS:
        return Words([], [], [_STOP + lower.replace("'", "")])
    if "'" in word:
        head, _, tail = word.partition("'")
        return _analyse(tail if len(head) == 1 and tail != "s" else head)
    if len(word) > _MAX_WORD_CHARS and "_" not in word:
        return Words([lower[:_MAX_WORD_CHARS]], [], [])
    # A stemmer is not safe to share between threads, and costs nothing to make.
    stem = Stemmer("english", 0).stemWord
    is_identifier = "_" in word or (word.isascii() and word.isalnum() and not _is_hash(lower))
    parts = [part.casefold() for part in re.findall(_IDENTIFIER_PART, word)] if is_identifier else [lower]
    if len(parts) < 2:
        return Words([stem(part) for part in parts], [], [])
    kept = [stem(part) for part in parts if part not in _STOP_WORDS]
    return Words(kept, [stem("".join(parts)[:_MAX_WORD_CHARS])], [])


def _is_hash(word: str) -> bool:
    return len(word) >= 7 and not word.isalpha() and not word.strip("0123456789abcdef")
