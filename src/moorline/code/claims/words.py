"""Reduces prose and code to the same words, so that a sentence can be matched with the code that it describes.

Stored claim facts depend on these rules. Raise `facts.VERSION` with any change that gives other words.
"""

import re
from collections.abc import Iterable
from functools import cached_property, lru_cache

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_A-Za-z]+")
# `tokens.number` spells 3 as `3.e0`, where the 0 is no word.
_NORMALISED_NUMBER = re.compile(r"\b(\d+)\.(\d*)e0 ")
_IDENTIFIER = re.compile(r"[\w$]+")
_SPELLED_AS_CODE = re.compile(r"\w_|_\w|[a-z][A-Z]")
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
fail failure
expire expiry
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
# These say that the code lacks something, and not just that it does one thing rather than another.
_ABSENCE = re.compile(
    r"(?i)\b(?:no|never|nothing|cannot|without|(?:does|do|is|are|will) not)\b|n['\u2019]t\b"
)
# In "if there is no body, it ...", the "no" says when the claim applies, and rules nothing out.
_CONDITION = re.compile(r"(?i)(?:\b(?:if|when|whenever|unless)|^\W*(?:with no|without|for))\b[^,]*")
# A text that lists the parameters is made false by another one.
_ABOUT_PARAMETERS = re.compile(
    r"(?i)\b(?:(?:takes|accepts)(?= )|only(?! (?:when|if|after)| *$)|just|single|configur(?:ed|able)|no|without)\b"
)
# A text that lists the cases is made false by another one.
_ABOUT_CASES = re.compile(r"(?i)\b(?:only|other|otherwise|else|unknown|unrecogni[sz]ed|unsupported|either)\b")
_ABOUT_ORDER = re.compile(r"(?i)\b(?:before|after|first|last|then|order|wins?|precedence)\b")
_ABOUT_LOGGING = re.compile(
    r"(?i)\b(?:log(?:s|ged|ging|ger)?|debug|warn\w*|trac\w+|print\w*|deprecat\w+|console)\b"
)
# A text that allows no exception can be made false by any added code.
_ABSOLUTE = re.compile(
    r"(?i)\b(?:always|exactly|regardless|whatever|no matter|no way|no other"
    r"|(?:only|just) [a-z]+s(?= (?:the|a|an|`))|returns (?:only|just)|nothing (?:else|but)|cannot|can['\u2019]t"
    r"|verbatim|unchanged|untouched|as is|ignor\w+|hard-?coded|fixed)\b"
)
# A text that reports a fault is made false by the fix, which seldom has any of its words.
_FAULT = re.compile(
    r"(?i)\b(?:bug(?:s|gy)?|leak(?:s|ed)?|wrongly|incorrectly|mistakenly|accidentally|by (?:mistake|accident)"
    r"|off[ -]by[ -]one|race condition|deadlocks?|forgets to|fails to|double-count\w*|not yet|fixme"
    r"|(?:return|break|await|check|lock|call|case)`? is missing"
    r"|(?:count|call|run|send|write|appl|add|clos|log|fir|encod|decod|escap)\w* (?:\S+ ){0,3}twice)\b"
)
# What follows one of these, as in "this prevents a leak", is a fault that the code does not have.
_AVERTED = re.compile(r"(?i)\b(?:fix(?:e[sd])?|prevent\w*|avoid\w*|would|used to|guards? against)\b[^.;\n]*")
_PROHIBITION = re.compile(
    r"(?i)\W*(?:do not|don['\u2019]t) (?:remove|drop|delete|change|move|simplify|reorder|replace)\b"
)
# "A new option must be added to `KNOWN`" stays true when somebody does that.
_ASKS_TO_EXTEND = re.compile(
    r"(?i)\b(?:be (?:added|registered|listed)|add|register)\b[^.;]{0,60}?\b(?:to|in) (?:the )?`(?:\w+\.)*(\w+)`"
)
_CODE_BLOCK = re.compile(r"(?s)```.*?```")
_CLAUSE_END = re.compile(r"[.;:!?]\s|, (?:so|but|and|which|because|since)\b")
_ABOUT_TYPES = re.compile(
    r"(?i)\b(?:signatures?|overload\w*|generics|generic over|typed|typing|mypy|lifetimes?|public|private"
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
        self.names_to_extend = frozenset(_ASKS_TO_EXTEND.findall(text))
        for part in filter(None, subject.split(".")):
            if part.lstrip("#") not in text:
                continue
            name = re.escape(part.lstrip("#"))
            # A name that is an ordinary word may also be meant as one, except in backticks.
            is_ordinary = part.isalpha() and part[1:].islower()
            text = re.sub(rf"(?<=[`.]){name}(?=[`.(])" if is_ordinary else rf"\b{name}\b", "", text)
        # A quoted commit message or error speaks of its own day, so only the prose says how strictly to judge.
        self._prose = _CODE_BLOCK.sub("", text)
        self.subject = subject
        self.subject_words = words_in(subject)
        self.words = words_in(text)
        self.quoted = [span for span in re.findall(r"`([^`\n]*)`", text) if span.strip(".()")]
        self.code_names = _code_names(text, self.quoted)

    def _has(self, pattern: re.Pattern[str]) -> bool:
        return pattern.search(self._prose) is not None

    @cached_property
    def type_names(self) -> frozenset[str]:
        """Return the names that may be meant as types, which those in `str()` and `None` are not."""
        return self.code_names - {*re.findall(r"(\w+)\(", self._prose), "None", "null", "undefined"}

    @cached_property
    def _clauses(self) -> list[str]:
        """Return the clauses that speak of the code. "Do not remove the lock" speaks to the reader."""
        return [clause for clause in _CLAUSE_END.split(self._prose) if not _PROHIBITION.match(clause)]

    @cached_property
    def _denials(self) -> list[str]:
        return list(filter(_NEGATION.search, self._clauses))

    @cached_property
    def _assertions(self) -> list[str]:
        """Return the clauses without the conditions under which they apply."""
        return [_CONDITION.sub("", clause) for clause in self._clauses]

    @cached_property
    def denied_words(self) -> frozenset[str]:
        """Return the words of each clause that has any kind of negation."""
        return words_of(self._denials)

    @cached_property
    def denied_names(self) -> frozenset[str]:
        return self.code_names.intersection(_IDENTIFIER.findall(" ".join(self._denials)))

    @cached_property
    def absent_words(self) -> frozenset[str]:
        """Return the words of each clause which says that the code lacks something."""
        return words_of(filter(_ABSENCE.search, self._assertions))

    @cached_property
    def is_absolute(self) -> bool:
        return self._has(_ABSOLUTE)

    @property
    def rules_something_out(self) -> bool:
        return self.is_absolute or bool(self.absent_words)

    @property
    def reports_fault(self) -> bool:
        return _FAULT.search(_AVERTED.sub("", self._prose)) is not None

    @property
    def is_about_parameters(self) -> bool:
        return any(map(_ABOUT_PARAMETERS.search, self._assertions))

    @property
    def is_about_cases(self) -> bool:
        return self._has(_ABOUT_CASES)

    @cached_property
    def is_about_order(self) -> bool:
        return self._has(_ABOUT_ORDER)

    @cached_property
    def is_about_logging(self) -> bool:
        return self._has(_ABOUT_LOGGING)

    @property
    def is_about_types(self) -> bool:
        return self._has(_ABOUT_TYPES)


def _code_names(text: str, quoted: list[str]) -> frozenset[str]:
    """Return the names that are written as code: in backticks, or spelled as no ordinary word is."""
    spelled_as_code = filter(_SPELLED_AS_CODE.search, set(_IDENTIFIER.findall(text)))
    return frozenset([*_IDENTIFIER.findall(" ".join(quoted)), *spelled_as_code]) - {"self", "this"}
