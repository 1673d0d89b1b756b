"""Reduces prose and code to the same words, so that a sentence can be matched with the code that it describes.

Stored claim facts depend on these rules. Raise `facts.VERSION` with any change that gives other words.
"""

import re
from collections.abc import Iterable
from functools import lru_cache

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_A-Za-z]+")
# `tokens.number` spells 3 as `3.e0`, where the 0 is no word.
_NORMALISED_NUMBER = re.compile(r"\b(\d+)\.(\d*)e0 ")
_IDENTIFIER = re.compile(r"[\w$]+")
_ENDINGS = re.compile(r"(?:i[sz]ation|ation|ion|ing|i[sz](?:e[ds]?|ing)|ate[ds]?|ed|er|ly|e)$")

_STOP_WORDS = """a about after again all already also although always an and another any anything are as at be
because been before being both but by call can cannot could d did do does doesn don each either else even ever every
everything for from function get give go had has have helper here how however if in instead into is isn it its
itself just ll make may method might more most much must need neither never no nor not nothing of off on once one
only onto or other otherwise our out over own per rather re s same self should since so some something still such t
take than that the their them themselves then there these they this those though through to too under unless until
up us use used using ve very via was we were what whatever when whenever where whether which while who whose why will
with within without won would yet you your yourself const let var def fn func mut pub elif"""

# Code and prose spell one idea in several ways. Each word stands for the first of its group.
_SYNONYMS = """raise throw thrown threw panic bail
error err exception exc
catch rescue caught
none null nil undefined
argument arg
parameter param
context ctx
command cmd
request req
response res resp
message msg
directory dir folder
environment env
configuration config cfg
option opt
string str
length len
maximum max
minimum min
buffer buf
index idx
value val
temporary tmp temp
extension ext
boolean bool
integer int
delete del remove
0 zero
2 two twice
3 three
4 four
5 five
6 six
7 seven
8 eight
9 nine
10 ten"""

# A clause that says what does not happen can be made false by added code that speaks of the same thing.
_NEGATION = re.compile(
    r"(?i)\b(?:no|not|never|nothing|neither|nor|cannot|without|only|rather)\b|n['\u2019]t\b"
)
# A text that allows no exception can be made false by any added code.
_ABSOLUTE = re.compile(
    r"(?i)\b(?:always|exactly|regardless|whatever|no matter|no way|nothing (?:else|but)|cannot|can['\u2019]t"
    r"|verbatim|unchanged|untouched|as is|ignor\w+|hard-?coded|fixed)\b"
)
# A text that reports a fault is made false by the fix, which seldom has any of its words.
_FAULT = re.compile(
    r"(?i)\b(?:bug(?:s|gy)?|leak(?:s|ed)?|wrongly|incorrectly|mistakenly|accidentally|by (?:mistake|accident)"
    r"|off[ -]by[ -]one|race condition|deadlocks?|forgets to|fails to|double-count\w*|not yet|fixme"
    r"|(?:return|break|await|check|lock|call|case)`? is missing"
    r"|(?:count|call|run|send|write|appl|add|clos|log|fir|encod|decod|escap)\w* (?:\S+ ){0,3}twice)\b"
)
_CODE_BLOCK = re.compile(r"(?s)```.*?```")
_CLAUSE_END = re.compile(r"[.;:!?]\s|, (?:so|but|and|which|because|since)\b")
_ABOUT_TYPES = re.compile(
    r"(?i)\b(?:signatures?|overload\w*|generics?|typed|typing|mypy|lifetimes?|public|private"
    r"|(?:return|argument|parameter|static) type"
    r"|type[ -](?:annotat|hint|error|check|parameter|argument|safe|level)\w*)\b"
)


def _stem(word: str) -> str:
    if len(word) > 3 and not word.endswith(("ss", "us", "is")):
        word = re.sub(r"ie[sd]$", "y", word).removesuffix("s")
    stem = _ENDINGS.sub("", word)
    if len(stem) < 3:
        return word
    is_doubled = stem[-1] == stem[-2] and stem[-1].isalpha() and len(stem) > 3
    return stem[:-1] if is_doubled else stem


_IGNORED = frozenset(_STOP_WORDS.split())
_CANONICAL = {_stem(word): _stem(line.split()[0]) for line in _SYNONYMS.splitlines() for word in line.split()}


@lru_cache(maxsize=4096)
def words_in(text: str) -> frozenset[str]:
    """Split at blanks, punctuation and changes of case, and return the stems of the meaningful words."""
    stems = set()
    text = _NORMALISED_NUMBER.sub(lambda number: f"{number[1]}.{number[2]} ", text)
    for word in map(str.lower, _WORD.findall(text)):
        is_letter = len(word) == 1 and word.isascii() and word.isalpha()
        if not is_letter and word not in _IGNORED and word.removesuffix("s") not in _IGNORED:
            stem = _stem(word)
            stems.add(_CANONICAL.get(stem, stem))
    return frozenset(stems)


def words_of(texts: Iterable[str]) -> frozenset[str]:
    return frozenset[str]().union(*map(words_in, texts))


class ClaimText:
    """A memory's text, read for what it says about one symbol."""

    def __init__(self, text: str, subject: str = "") -> None:
        """`subject` is the symbol's dotted name. To name it says nothing about any one part of it."""
        for part in filter(None, subject.split(".")):
            name = re.escape(part.lstrip("#"))
            # A name that is an ordinary word may also be meant as one, except in backticks.
            is_ordinary = part.isalpha() and part[1:].islower()
            text = re.sub(rf"(?<=[`.]){name}(?=[`.(])" if is_ordinary else rf"\b{name}\b", "", text)
        self.subject_words = words_in(subject)
        self.words = words_in(text)
        self.quoted = [span for span in re.findall(r"`([^`\n]*)`", text) if span.strip(".()")]
        self.code_names = _code_names(text, self.quoted)
        denials = list(filter(_NEGATION.search, _CLAUSE_END.split(text)))
        self.denied_words = words_of(denials)
        self.denied_names = self.code_names.intersection(_IDENTIFIER.findall(" ".join(denials)))
        # A quoted commit message or error describes a fault of its own day.
        self.reports_fault = _FAULT.search(_CODE_BLOCK.sub("", text)) is not None
        self.is_absolute = _ABSOLUTE.search(text) is not None
        self.is_about_types = _ABOUT_TYPES.search(text) is not None
        # In `str()` and `None`, the name is not meant as a type.
        self.type_names = self.code_names - {*re.findall(r"(\w+)\(", text), "None", "null", "undefined"}


def _code_names(text: str, quoted: list[str]) -> frozenset[str]:
    """Return the names that are written as code: in backticks, or spelled as no ordinary word is."""
    spelled_as_code = (name for name in _IDENTIFIER.findall(text) if re.search(r"\w_|_\w|[a-z][A-Z]", name))
    return frozenset([*_IDENTIFIER.findall(" ".join(quoted)), *spelled_as_code]) - {"self", "this"}
