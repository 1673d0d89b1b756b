"""Recognises a prompt that corrects an agent for good, such as "I told you, never use os.path".

It reads English, and prefers missing a correction to interrupting an ordinary request.
"""

import re

REQUEST_FOR_RULE = (
    "This prompt reads as a standing correction. If no rule covers it, also propose one with `remember`: "
    'type "rule", and a guard if a command, path, text or package shows a breach, as in '
    '{"commands": ["pip install"]} or {"content": ["os.path"]}. A person approves it.'
)

# A longer prompt is a specification or a pasted log, whose "never" is about the program.
_MAX_PROMPT_CHARS = 1200
_QUOTED = re.compile(r"(?sm)```.*?(?:```|\Z)|^>[^\n]*|\"[^\"\n]{20,}\"")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")

_NOT = r"(?:don'?t|do not|never|not to|stop|no more)"
_WORK = (
    r"(?:use|run|add|commit|push|edit|modify|touch|change|delete|remove|create|write|call|import|install|put"
    r"|make|do|skip|mock|hard-?code|check|ask|update|prefer|follow|keep|include|merge|leave|test)"
)
# After "never" or "always" at the start of a clause, any other word is taken for an order.
_NOT_AN_ORDER = (
    r"(?:mind|the|a|an|in|on|at|with|be|been|seen|had|got|gets?"
    r"|true|false|null|empty|again|before|\w+(?:ed|ing|[^s]s))\b"
)
_OPENING = r"(?:^|[,;:] *| - |\b(?:and|but|please|pls|also|so|just|no|remember) )"
_SAID_BEFORE = (
    r"\b(?:i(?:'ve| have)? (?:already |just )?(?:told|asked) you|i keep (?:telling|saying|asking)"
    r"|how many times|for the (?:last|\w+th|second|third) time|(?:as|like) i (?:already )?said|i already said)\b"
)
_FOR_GOOD = r"\b(?:from now on|going forward|in (?:the )?future,|from here on|henceforth)"
# This is compiled on first use, since every hook imports this module.
_CORRECTIONS = "|".join(
    [
        rf"{_OPENING}(?:never|always|(?:don'?t|do not) ever)(?: ever)? {_WORK}\b",
        rf"(?:^|\b(?:please|pls|no|also|remember),? )(?:never|always) (?!{_NOT_AN_ORDER})[a-z`]",
        r", always[.!]*$",
        r"\b(?:you|we) (?:should|must|shall|have to|need to) (?:never|always) (?!be\b|have\b|see\b|get\b)",
        rf"^no\b.*\b(?:should|must) (?:never|always) {_WORK}\b",
        rf"\b(?:don'?t|do not) (?:want to )?{_WORK}\b.*\bever\b",
        r"^next time, |\byou do (?:this|that) next time\b",
        r"\b(?:make|add|create|update) (?:a|that|the) rule\b.*\b(?:always|never)\b",
        r"\b(?:make (?:it|this|that)|(?:record|save|add) (?:it|this|that) as) an? (?:\w+ )?rule\b",
        r"\bmake a rule (?:for (?:it|this|that)\b|to re(?:cord|member)\b)",
        rf"{_OPENING}we(?: never| always| don'?t| do not| no longer| only)(?: want to)? use\b",
        rf"{_OPENING}we(?:'re| are) not using\b",
        r"\bwe(?: use|(?:'re| are) using) [^.]{1,40}\bnot\b",
        r"\byou(?:'re| are) not (?:allowed|supposed) to\b",
        rf"{_OPENING}(?:don'?t|do not) {_WORK}\b.*\b(?:without (?:asking|my)|unless (?:i|explicitly|asked|told))\b",
        rf"^(?:whenever|every time|each time|any ?time) you {_WORK}\b[^,]*, (?:{_NOT}|always|please|{_WORK})\b",
        rf"{_SAID_BEFORE}(?! to [^,]*, not to).*\b(?:{_NOT}|always|to use)\b",
        rf"{_FOR_GOOD}.*\b(?:{_NOT}|always|{_WORK})\b",
        rf"\b(?:{_NOT}|always|{_WORK})\b.*\b(?:from now on|going forward)\b",
        rf"\b(?:don'?t|do not|never) {_WORK}\b.*\b(?:ever again|anymore|any more)\b",
        r"\b(?:don'?t|do not|never) do (?:that|this|it) again\b",
        rf"{_OPENING}stop (?:using|adding|running|creating|editing|committing|pushing|writing|putting)\b",
        r"\bremember (?:to (?:always|never)|not to)\b",
    ]
)
_ONLY_FOR_NOW = re.compile(r"\b(?:for now|this time|right now|yet|for this (?:task|change|pr|one))\b")


def is_standing_correction(prompt: str) -> bool:
    own_words = _QUOTED.sub(" ", prompt).replace("\u2019", "'").replace("*", "").lower()
    if len(own_words) > _MAX_PROMPT_CHARS:
        return False
    sentences = (sentence.strip(" -") for sentence in _SENTENCE_END.split(own_words))
    return any(re.search(_CORRECTIONS, each) and not _ONLY_FOR_NOW.search(each) for each in sentences)
