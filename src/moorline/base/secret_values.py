"""Decides whether the value next to a word such as "password" or "token" is a secret.

The same words stand in prose ("refresh token: 30days"), in code (`password = read_input()`) and in examples
(`--password <yours>`). So the answer depends on the label, on how the value is written, and on its shape.
"""

import re
from enum import Enum
from itertools import pairwise


class Label(Enum):
    """The word that introduces a value. Each member's value is the kind of secret that is reported."""

    PASSWORD = "password"  # People choose these, so any word can be one.
    SECRET = "secret"  # Such as `client_secret` or `API_KEY`: mostly generated, but sometimes chosen.
    TOKEN = "token"  # The word has other meanings, so only a value that looks generated counts.


class Wording(Enum):
    LITERAL = "literal"  # In quotes, or as a variable's or an option's value: `PASSWORD=x`.
    STATED = "stated"  # After a colon or a verb: "password: x", "the password is x".
    ADJACENT = "adjacent"  # Merely the next word: "password x".


_SECRET_WORDS = r"(?:pass(?:word|wd|phrase)?|pwd?|secret|token|key|credentials?)"
_PLACEHOLDER = (
    # Variables and templates of shells and of programming languages.
    r"\$(?:[A-Z_][A-Z0-9_]*|[A-Za-z_]+|\d)(?:(?:->|[.:/\[]).*)?|\$?\{.*|\$\(.*|#\{.*|<.*|\[.*|\(.*"
    r"|%(?:[sdrvq]|\(\w+\)s|\w+%)|@[a-z_]+|:[a-z_]+|![A-Za-z][a-z]+"
    # Text that stands for a value.
    r"|[\W_]*|(?i:x{3,}|n{3}[n-]*|.*\.{3}|.*…|user(?:name)?|example|change[-_]?(?:me|it)|redacted|todo|tbd|n/a|foo|bar)"
    r"|(?i:(?:(?:your|my|the|an?|new|old|some|test|example|fake|dummy)[-_ ]?)?(?:(?:api|secret|access)[-_ ]?)?"
    rf"{_SECRET_WORDS}|your[-_ ].*|.*[-_ ]here)"
)
_SWITCH = r"(?i:true|false|yes|no|on|off|none|null|nil|undefined|include|omit|same-origin)"
# A call, an index, a constant's name, an option, a path, an address, or a documentation link.
_CODE = (
    r"(?:[A-Za-z_][\w.:]*(?:\[['\"]\w+['\"]\].*|\((?:[\w.'\"*-]*\)?[.,].*|[\w'\"=*-]*\)?)"
    r"|\[[\w'\"\[\], |.]*|<[\w<>, ]*)"
    r"|[&*]?[A-Za-z_]+(?:(?:\??\.|::|->)[A-Za-z_]\w*)+[(\[].*|[A-Z]+(?:_[A-Z]+\d*)+|--?[a-z][a-z-]*(?:=.*)?"
    r"|[~.]{0,2}/[a-z._-]+(?:/[\w./-]*)?|[\w./-]+\.(?:txt|json|ya?ml|toml|env|pem|key|py|[jt]s|md|html)(?::\d+)?"
    r"|[A-Z]:\\.*|[a-z]+://[^@]*|[a-z]+(?:/[a-z_-]+)+|(?:env|file|vault|arn):.*|:[a-z:]+:.*"
    r"|[A-Za-z_][\w.]*\([A-Za-z_.]+\(.*|[a-z]+=[a-z]+>?|[\w:>-]+\(\$.*|[A-Za-z]+::[$A-Za-z].*"
    # Regular expressions, validation rules such as `required|min:8`, and HTTP methods.
    r"|.*\[\^?(?:A-Z|a-z|0-9).*|[a-z_]+(?::(?:[a-z]+|\d{1,3}(?:,\d+)*)|\|[a-z_]+)+|POST|PATCH|DELETE|HEAD)"
)
_ATTRIBUTE = r"[&*]?[A-Za-z_]+(?:(?:\??\.|::|->)[A-Za-z_]\w*)+!?"
_NAME_OF_SECRET = (
    r"[A-Za-z_]*(?i:password|passwd|secret|token|key|hash)[A-Za-z_]*|[A-Za-z]+(?:Str|String|Field|Type|Input)"
)
# Chance seldom makes these: a space, an empty call, a quoted index, or a regular expression's range.
_CODE_OR_PATTERN = r"\s|\w\(\)|\[[\"']\w+[\"']\]|A-Z|a-z|0-9"
# The name of a class, such as `Auth0Provider` or `ERC20Token`.
_CLASS_NAME = r"(?:[A-Z][a-z]{2,}\d{0,3}|[A-Z]{2,5}\d{1,4}){1,4}[A-Z][a-z]{3,}"
# Words with a small number, such as `page_2` or `new_password1`.
_NUMBERED_NAME = r"[a-z]+(?:[-_.](?:[a-z]+\d?|\d{1,2}))+|(?:[a-z]+-){2,}\d{3}"
_ALGORITHM = r"(?:sha|md|aes|pbkdf|argon|base|utf|oauth|pkcs|rfc|x|win|int|fido|v)[-_#]?\d"
# A length, a lifetime, a date, a version, or the name of an algorithm, an encoding or a type.
_TECHNICAL = (
    r"(?i)[~<>≥≤]?=?\d{1,5}(?:[.,:/-]\d{1,4}){0,2}\+?-?"
    r"(?:[smhdwykx%]|ms|[kmg]i?b|(?:sec|second|min|minute|hr|hour|day|week|month|year|bit|byte|char|character|digit"
    r"|word|token|req|request)s?)(?:[-/][a-z]+)*"
    r"|\d{1,3}(?:[-.:]\d{1,3})*\+?|\d{4}-\d\d-\d\d\S*|v\d[\d.]*|2fa|\d+(?:st|nd|rd|th)"
    r"|(?:(?:hmac|sha|md|aes|rsa|[hrep]s|ed|pbkdf|argon|base|utf|oauth|uuid|u?int|[iuf]|x|rfc|ipv|ec|tls|http|latin"
    r"|scram-sha|varchar|gpio|erc|iso|wpa)[-_.v]?\d{1,5}(?:id|[id])?[-_/+]?)+[a-z-]*|1password|k8s[a-z-]*"
)
_FUNCTION_WORDS = frozenset(
    """a all also an and any are as at be been being both but by can cannot could do does each either else for
    from has have here how if in into is it its just may me must my neither never no nor not now of on once one
    only or our over per please see shall should so some still such than that the their them then there these
    they this those to too under unless until up use used very via was we were what whatever when where whether
    which while who why will with within without would yet you your""".split()  # noqa: SIM905
)
# These say something about a password, or name a type or a variable. Words with the endings below do too.
_DESCRIBING_WORDS = frozenset(
    """above absent active again alphanumeric always ambiguous argument array ascii ask attribute auth automatic
    bad bcrypt below binary blank bool boolean broken built bytes change changing char characters check
    chosen ciphertext clear cleartext common complex complexity confidential config constant correct
    critical current custom daily data default different digest done due dynamic easy elsewhere email
    empty encrypted enough entry env environment equal error expires expiring expiry external failing
    false fatal field fields file fine first flow forbidden forgotten form fresh function given global
    gone good grant hard hash hashed hashes hashing help hidden hint identical important incorrect input
    insecure int integer internal invalid irrelevant jwt keep kept keepass keychain lastpass known later lazy left
    legacy length less link list literal live local login long longer lost lowercase management manager
    mandatory match max maximum min minimum mismatch missing more name necessary new next normal nothing
    number numeric object obsolete okay old opaque open option optional other out output page param
    parameter part pending permanent personal plain plaintext policy present private prompt prompts
    public random raw read ready real recovery redundant required requirement reset resets right rules
    safe salt same scrypt secure security sent separate set setting short shorter shown similar simple slow
    something special stale standard static stdin stolen str strength string strong stronger sufficient
    support temporary text true type unique unknown unsafe unset unusual uppercase useful user valid
    value variable vault weak weaker working written wrong
    """.split()  # noqa: SIM905
)
# Participles that do not end in "ed", as in "the password is held in memory".
_IRREGULAR_PARTICIPLE = (
    r"(?:re|un|over|with)?(?:taken|drawn|held|split|found|made|written|thrown|seen|built|bound|brought|caught"
    r"|sent|set|read|known|given|hidden|ridden|frozen|meant|told|spelt|dealt)"
)
_DESCRIBING_ENDING = (
    r"[a-z]{2,}(?:[^e]ed|(?:al|nt|ous|ve|ful|ed|ct|te|re|om|th|ek|ar|ur)ly"
    r"|[ai]ble|less|ous|ful|[st]ions?|[st]ive)"
)
# A lone word is the value only if the sentence does not go on about it, as in "password: ask Sam".
_END_OF_CLAUSE = (
    r" ?(?:[，。、；]|です|입니다)|[.,;:!)\]}\"'`*]*(?:[ \t]*(?:$|\r|\n|\\n)|[ \t]+(?:[(#|&/—–-]|\w+[=:]))|[.,;!)]+\s"
    r"|[ \t]+(?:and|but|for|on|in|at|so|until|since|because|if|now|when|as|to|with|from|by|then|unless|before|after)\b"
)


def is_placeholder(value: str) -> bool:
    """Return True for a variable, a template or a stand-in such as `<password>` or `xxxx`."""
    return bool(re.fullmatch(_PLACEHOLDER, value))


def is_secret(value: str, label: Label, wording: Wording, following: str = "") -> bool:
    """Return True if `value` should be masked. `following` is the text that comes right after it."""
    if len(value) < 4 or is_placeholder(value) or re.fullmatch(_SWITCH, value):
        return False
    if " " in value:
        return label is not Label.TOKEN and is_passphrase(value)
    if re.fullmatch(_CODE, value) or re.fullmatch(_TECHNICAL, value) or _is_attribute(value, label):
        return False
    if label is Label.TOKEN:
        return _looks_generated(value) and not re.fullmatch(_CLASS_NAME, value)
    if _looks_generated(value):
        return True
    if wording is Wording.LITERAL:
        return value.lower() not in _DESCRIBING_WORDS
    if re.fullmatch(_NAME_OF_SECRET, value):
        return False
    if _mixes_character_classes(value):
        return wording is Wording.STATED or (len(value) >= 6 and not re.fullmatch(_NUMBERED_NAME, value))
    if wording is Wording.ADJACENT:
        return False
    is_joined_words = re.fullmatch(r"(?:[A-Z][a-z]{2,}){2,}|\w+\.\w+", value)
    return not _describes(value) and bool(is_joined_words or re.match(_END_OF_CLAUSE, following))


def is_passphrase(text: str) -> bool:
    """Tell a run of unrelated words from a sentence, such as a form's label or an error message."""
    words = [word.strip(".,:;!?()").lower() for word in text.split()]
    if any(word in _FUNCTION_WORDS or is_placeholder(word) for word in words):
        return any(map(_looks_generated, words)) and len(words) <= 3
    return sum(map(_describes, words)) < len(words) / 2


def looks_chosen(word: str) -> bool:
    """Return True for a word that is taken for a password by its shape alone, such as `Sunflower42!`.

    It has small letters, digits, and a capital or a symbol, and is not a name from code or a standard.
    """
    return (
        bool(re.fullmatch(r"(?=.*[a-z]{3})(?=.*\d)(?=.*[A-Z!#$%&*])[^\W_][\w!@#$%^&*+?~-]{7,40}", word))
        and not re.search(rf"(?i){_SECRET_WORDS}|{_ALGORITHM}|\w@\w+\d*$", word)
        and not re.fullmatch(f"{_NUMBERED_NAME}|{_CLASS_NAME}|{_CODE}", word)
        and not re.fullmatch(_TECHNICAL, word)
    )


def looks_random(value: str) -> bool:
    """Return True for what a password generator makes: both cases and symbols, in no order."""
    if len(value) < 10 or re.search(_CODE_OR_PATTERN, value):
        return False
    kinds = re.sub("[^aA0]", "!", re.sub(r"\d", "0", re.sub("[A-Z]", "A", re.sub("[a-z]", "a", value))))
    changes = sum(first != second for first, second in pairwise(kinds))
    return {"a", "A", "!"} <= set(kinds) and changes >= len(value) / 2


def _is_attribute(value: str, label: Label) -> bool:
    """Tell `settings.db_password` from a password with a dot in it, such as `Blue.Moon42`."""
    if not re.fullmatch(_ATTRIBUTE, value):
        return False
    if label is Label.TOKEN:
        return not _looks_generated(value)
    return bool(re.search(rf"(?i){_SECRET_WORDS}|env|conf|setting|arg|opt|param|self|this|value|data", value))


def _looks_generated(value: str) -> bool:
    if len(value) < 8 or not value.isascii():
        return False
    has_letter, has_digit = any(map(str.isalpha, value)), any(map(str.isdigit, value))
    if has_letter and has_digit:
        return not re.fullmatch(_NUMBERED_NAME, value)
    if has_digit:
        return len(value) >= 16
    case_changes = len(re.findall("[a-z][A-Z]", value))
    return (len(value) >= 12 and case_changes > len(value) / 5) or bool(re.fullmatch("[a-z]{20,}", value))


def _mixes_character_classes(value: str) -> bool:
    return any(map(str.isalpha, value)) and bool(
        re.search(r"[\d!@#$%^&*+=?~]", value.strip("*").rstrip("!?"))
    )


def _describes(value: str) -> bool:
    """Return True for a word such as "required" or "case-sensitive", which is not itself a password."""
    if not value.isascii():
        # Text in a script without spaces is a whole phrase, not one word.
        return not any(character.isascii() for character in value)
    words = re.split("[-_/]", value.lower().rstrip("!?"))
    if len(words) > 2:
        return all(map(_is_describing_word, words)) or any(word in _FUNCTION_WORDS for word in words)
    return _is_describing_word(words[-1]) or words[0] in ("non", "not", "no", "per", "read", "write", "one")


def _is_describing_word(word: str) -> bool:
    is_listed = word in _FUNCTION_WORDS or word in _DESCRIBING_WORDS
    return is_listed or bool(re.fullmatch(f"{_DESCRIBING_ENDING}|{_IRREGULAR_PARTICIPLE}", word))
