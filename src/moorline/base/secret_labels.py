"""Finds the values that a label marks as secret, as in `password: x` or "the API key for staging is x"."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import NamedTuple

from moorline.base import secret_words
from moorline.base.secret_values import Label, Wording, is_passphrase, is_secret, looks_chosen, looks_random

# A text that has none of these has no label.
LABEL_CUES = (
    *("pass", "pasw", "pw", "p/w", "psk", "secret", "token", "key", "credential", "auth", "code", "pin"),
    *secret_words.PASSWORD,
    *secret_words.SHORT_PASSWORD,
    *secret_words.TOKEN,
)

_OWNER = r"(?:db|database|admin|root|user|smtp|mail|ftp|ssh|vpn|wifi|redis|mysql|pg|proxy|login|staging|prod)"
_PURPOSE = (
    r"(?:api|access|private|secret|account|signing|encryption|master|license|app|auth|subscription|ssh)"
)
_TRANSLATED_PASSWORD = "|".join(secret_words.PASSWORD) + rf"|\b(?:{'|'.join(secret_words.SHORT_PASSWORD)})\b"
# Which of several it is: `DB_PASSWORD_PROD`, `password2`. Other endings name a setting, as in `PASSWORD_HASHERS`.
_WHICH_ONE = rf"(?:[_.-]?(?:{_OWNER}|production|stage|dev|test|live|qa|uat|local|old|new|\d\d?))?"
_LABEL = (
    rf"(?i)(?:(?P<password>(?P<translated>{_TRANSLATED_PASSWORD})|pass?words?|pass(?:wd|phrase|code)|pass phrase"
    rf"|(?<![a-z])(?:pwd?|p/w|psk|(?:{_OWNER}|bind)[_. -]?(?:pass|pwd?))|(?-i:[A-Z_]PASS|\bPIN))"
    rf"|(?P<secret>{_PURPOSE}[_ -]?key(?:_base)?|(?-i:[a-z]Secret)|[_.-]secret"
    r"|(?:client|jwt|app|api|webhook|shared|signing|session|cookie|hmac|oauth|totp) secret|(?-i:_TOKEN|\bSECRET))"
    r"|(?P<other_secret>secret|(?<![a-z])pass)"
    r"|token|credentials?|(?-i:_KEY)|(?:recovery|backup) code|(?<![a-z])auth"
    rf"|{'|'.join(secret_words.TOKEN)}){_WHICH_ONE}(?:(?![a-z0-9])|(?<![\0-\u2e7f]))"
)
# Quotes, brackets and emphasis may close the label: `"password"`, `env["PASSWORD"]`, `**Password**`.
_LABEL_END = r"(?:\\?[\"'`*_\]]){0,3}"
_QUALIFIER = r"(?: \([^()\n]{1,40}\)| (?:for|of|to|on|in|at)(?: [\w@./'`-]{1,40}){1,4}?)?"
_SPACE = r"[ \t\u00a0\u202f\u3000]{0,24}"
# The ways to get from a label to its value. The first one that leads to a secret is taken.
_LINKS = {
    "typed": r": ?&?(?:str|string|String)\??" + _SPACE + "=" + _SPACE,
    "assigned": _LABEL_END + r"=(?![=>])",
    "spaced": _LABEL_END + _QUALIFIER + _SPACE + r"(?:=>|:=|=(?!=)|===?(?= ?[\"']))" + _SPACE,
    "block": r"[\"']?: [|>][+-]?[ \t]*\r?\n[ \t]{1,40}",
    "colon": _LABEL_END + _QUALIFIER + _SPACE + r"(?::(?![:=])|：|->|→|[—–-](?= ))(?:\*\*|__)?" + _SPACE,
    "verb": _LABEL_END
    + _QUALIFIER
    + r"(?:, (?:it's|it is|which is)| (?:is|was|remains|stays|will be|should be|has been)"
    r"(?: (?:now|still|just|always|currently))?"
    r"(?: (?:set|changed|reset|rotated|updated) to)?|(?: (?:set|changed|reset|rotated|defaults))? to):?\s{1,2}",
    "short verb": r"'s ",
    "translated verb": _LABEL_END + r"(?: \w{1,20}){0,5}?" + secret_words.IS,
    "translated colon": r"(?: [\w'’-]{1,20}){1,5} ?: ",
    "longer name": r"(?<=[A-Z])(?:_[A-Z0-9]{1,20}){1,3}(?:=|: )",
    "element": r"\"?>(?=[^<>\n]{1,200}</)",
    "cell": _LABEL_END + _SPACE + r"\|" + _SPACE,
    "argument": r"(?:\(|[\"'], ?)(?=[\"'])",
    "value key": r"[\"']?,?\s{1,40}[\"']?value[\"']?[:=] ?",
    "next line": r":\**[ \t]*\r?\n\s{0,24}(?=\S+[ \t]*(?:\r?\n|$))",
    "next word": r"[ \t]{1,24}",
}
_QUOTED = (
    r"[bru]?(?:\\\"(?P<escaped>[^\"\\\n]+)\\\"|\"(?P<double>(?:[^\"\\\n]|\\.)+)\"|'(?P<single>[^'\n]+)'"
    r"|`{1,2}(?P<code>[^`\n]+)`|[“‘«„「] ?(?P<curly>[^“”’»」\n]{1,200}?) ?[“”’»」]|\*\*(?P<bold>[^*\s]+)\*\*)"
)
# Chinese, Japanese and Korean put no space between a value and the next word.
_UNSPACED = r"\u2e80-\ud7ff\uff00-\uffef"
# A bare value ends at a space, at a closing tag or link, or where the next `key=` of a connection string starts.
_BARE_CHARACTER = rf"(?:(?![;&,][A-Za-z][\w ]{{0,30}}=|</|\]\(|\\n)[^\s`\"{_UNSPACED}])"
_ANY_CHARACTER = r"(?:(?![;&,][A-Za-z][\w ]{2,30}=|</\w+>|\\?[\"'],\\?[\"'])[!-~])"
_TRAILING_PUNCTUATION = ".,;:)]}'\\"
_MAX_VALUE_CHARS = 200
_WORDS_TO_LINE_END = r"[a-z]+(?: [a-z]+){2,7}(?=\.?[ \t]*(?:\r?\n|$))"
# After these, the next word is the password even if it is an ordinary word.
_INTRODUCES_VALUE = (
    r"(?i)(?:\(|\b(?:with|using)(?: the)? "
    r"|\b(?:user(?:name)?|login|as):? (?!and |or )\S+ (?:(?:and|with|/) )?)$"
)
_OPTION_OR_SETTING = r"(?:(?<!\S)--?[\w.-]*|\bENV \w*|\bset \S*_)$"
_TABLE = r"(?m)^(?P<headings>\|.*)\n\|[ :|-]+\r?\n(?P<rows>(?:\|.*\n?)+)"
# A case, and then what happens in it: "Wrong password: retry."
_NAMES_A_CASE = r"(?i)\b(?:wrong|bad|empty|blank|missing|no|invalid|incorrect|weak|expired|forgot(?:ten)?) $"
# The rest of a sentence, in which a password may stand some words after its label.
_REST_OF_SENTENCE = r"(?:(?![.!?;]\s)[^\n。|]){0,100}"
_LEADS_TO_VALUE = r"(?:\b(?:is|are|was|were)(?: [a-z]+ly| the \w+)?|^ from|[:—–]) $"
_CHANGES_VALUE = r"(?i)\b(?:set|reset|change[ds]?|rotated?|updated?)\b[\w '-]{0,30}$"


class LabelledValue(NamedTuple):
    label: Label
    start: int
    end: int


@lru_cache(maxsize=256)  # The same few keys come up in every document.
def is_label(key: str) -> bool:
    """Return True if a key of structured data, such as `db_password`, ends in a label."""
    return any(label.end() == len(key) for label in re.finditer(_LABEL, key))


@cache
def _links() -> dict[str, re.Pattern[str]]:
    """Compile these only once a text has a label. That takes longer than the rest of a hook's work."""
    return {name: re.compile(pattern) for name, pattern in _LINKS.items()}


def labelled_values(text: str) -> Iterator[LabelledValue]:
    """Yield the secrets that follow a label, in order."""
    masked_until = 0
    for label in re.finditer(_LABEL, text):
        if label.start() < masked_until:
            continue
        if found := _linked_value(label) or _value_later_in_sentence(label):
            masked_until = found.end
            yield found


def table_values(text: str) -> Iterator[LabelledValue]:
    """Yield the secrets in those columns of a Markdown table whose heading is a label."""
    for table in re.finditer(_TABLE, text):
        headings = [heading.strip(" *`\r") for heading in table["headings"].split("|")]
        labels = {column: re.fullmatch(_LABEL, heading) for column, heading in enumerate(headings)}
        position = table.start("rows")
        for row in table["rows"].split("\n") if any(labels.values()) else ():
            for column, cell in enumerate(row.split("|")):
                label, value = labels.get(column), cell.strip(" `\r")
                kind = Label.PASSWORD if label and label["password"] else Label.TOKEN
                if label and len(value) <= _MAX_VALUE_CHARS and is_secret(value, kind, Wording.STATED):
                    start = position + cell.index(value)
                    yield LabelledValue(kind, start, start + len(value))
                position += len(cell) + 1


def _linked_value(label: re.Match[str]) -> LabelledValue | None:
    for name, pattern in _links().items():
        if name == "translated colon" and not label["translated"]:
            continue  # In English, "password rules: x" is not about one password.
        link = pattern.match(label.string, label.end())
        if link and (found := _value_after(label, name, link)):
            return found
    return None


def _value_later_in_sentence(label: re.Match[str]) -> LabelledValue | None:
    """Find a password by its shape, as in "the password that we use for staging is Sunflower42"."""
    text = label.string
    if not label["password"] or not re.match(rf"[\s,:{_UNSPACED}]", text[label.end() : label.end() + 1]):
        return None
    sentence_end = _match_end(_REST_OF_SENTENCE, text, label.end())
    for word in re.compile(rf"[^\s{_UNSPACED}]+").finditer(
        text, label.end(), sentence_end + _MAX_VALUE_CHARS
    ):
        if word.start() >= sentence_end:
            break
        value = word[0].strip("\"'`*“”„«»(),.;:")
        is_led_to = re.search(_LEADS_TO_VALUE, text[label.end() : word.start()])
        # The verbs of other languages are not all known, so there the last word counts too.
        is_last = label["translated"] and word.end() >= sentence_end
        if (is_led_to or is_last) and looks_chosen(value):
            start = word.start() + word[0].index(value)
            return LabelledValue(Label.PASSWORD, start, start + len(value))
    return None


def _value_after(label: re.Match[str], link_name: str, link: re.Match[str]) -> LabelledValue | None:
    text, start = label.string, link.end()
    before = text[max(0, label.start() - 60) : label.start()]
    quoted = re.compile(_QUOTED).match(text, start)
    wording = _wording(link_name, link[0], before, quoted)
    if link_name == "argument" and label[0][-1].isdigit():
        return None  # A form's fields: `"password1", "password2"`.
    if label[0].lower() == "pass" and wording is Wording.ADJACENT:
        return None  # The verb, as in "pass status=404".
    kind = _label_kind(label, link_name, is_quoted=bool(quoted))
    may_be_generated = kind is not Label.TOKEN and wording is not Wording.ADJACENT
    if may_be_generated and (span := _random_span(text, start, quoted)):
        return LabelledValue(kind, *span)
    if quoted:
        start, end = quoted.span(quoted.lastgroup or 0)
    else:
        # After "the password is", several words are a description.
        may_be_phrase = link_name == "colon" or (link_name.endswith("verb") and "phrase" in label[0].lower())
        is_stated_password = kind is Label.PASSWORD and wording is not Wording.ADJACENT
        if is_stated_password and may_be_phrase and (phrase := _passphrase(text, start)):
            return phrase
        start, end = _bare_span(text, start)
    value = text[start : min(end, start + _MAX_VALUE_CHARS)]
    if not quoted and link_name in ("assigned", "spaced") and _is_variable(value, label, link_name, before):
        return None
    if label["translated"] and wording is Wording.STATED and re.fullmatch(secret_words.DESCRIPTION, value):
        return None
    if not is_secret(value, kind, wording, following="" if quoted else text[end : end + 40]):
        return None
    if not quoted and end - start >= _MAX_VALUE_CHARS - 10:
        end = _match_end(f"{_BARE_CHARACTER}*", text, end)
    return LabelledValue(kind, start, end)


def _label_kind(label: re.Match[str], link_name: str, *, is_quoted: bool) -> Label:
    if link_name == "longer name":
        return Label.TOKEN  # `SMTP_PASSWORD_EU` holds a secret, and `PASSWORD_HASHER` does not.
    if label["password"]:
        return Label.PASSWORD
    # In prose, "the secret is patience" and "second pass: cleanup" are about something else.
    is_setting = link_name == "assigned" or (is_quoted and link_name in ("colon", "spaced"))
    if label["other_secret"] and is_setting:
        return Label.SECRET
    if label["secret"] and not link_name.endswith("verb"):
        return Label.SECRET
    return Label.TOKEN


def _wording(link_name: str, link: str, before: str, quoted: re.Match[str] | None) -> Wording:
    # Backticks and bold also mark the names of fields and functions, so they prove less than quotes.
    is_string = quoted is not None and quoted.lastgroup not in ("code", "bold")
    if link_name == "next word":
        if re.search(_OPTION_OR_SETTING, before):
            return Wording.STATED
        if re.search(_INTRODUCES_VALUE, before):
            return Wording.LITERAL if is_string else Wording.STATED
        return Wording.STATED if is_string else Wording.ADJACENT
    if link_name == "verb" and re.fullmatch(r"(?: \w+ .*)? to:?\s+", link) and " is " not in link:
        # "Set the password to x" gives a value. "Send the password to Sam" does not.
        if not re.search(_CHANGES_VALUE, before + link):
            return Wording.ADJACENT
    elif link_name == "argument":
        if re.search(r"\([\"'][A-Z_]+$", before):
            return Wording.LITERAL  # A setting's name and its value: `define("DB_PASSWORD", "x")`.
        is_setter = link.startswith("(") and before.lower().endswith(("set", "set_"))
        return Wording.STATED if is_setter else Wording.ADJACENT
    elif link_name == "translated colon" or (
        link_name == "colon" and not quoted and re.search(_NAMES_A_CASE, before)
    ):
        return Wording.ADJACENT
    elif link_name in ("next line", "cell"):
        return Wording.STATED if quoted else Wording.ADJACENT
    if is_string or link_name in ("assigned", "block", "element", "value key"):
        return Wording.LITERAL
    return Wording.STATED


def _is_variable(value: str, label: re.Match[str], link_name: str, before: str) -> bool:
    """Tell `connect(password=raw)` and `token = next_token` from the setting `password=swordfish`."""
    if not re.fullmatch(r"[A-Za-z_]+\d?", value) or (label[0].isupper() and link_name == "assigned"):
        return False
    is_argument = bool(re.search(r"(?:\(|, |self\.|this\.)\w*$", before)) and not value[-1].isdigit()
    names_a_secret = bool(re.search(r"(?i)pass(?:word|wd)|secret|token|key", value)) and not value.islower()
    is_snake_case = "_" in value and not value[-1].isdigit()
    return is_argument or names_a_secret or is_snake_case


def _random_span(text: str, start: int, quoted: re.Match[str] | None) -> tuple[int, int] | None:
    """Find a generated password. It may hold quotes and brackets anywhere, and so pass for code or a placeholder."""
    if quoted and not text[quoted.end() : quoted.end() + 1].isalnum():
        start, end = quoted.span(quoted.lastgroup or 0)
    else:
        end = _match_end(f"{_ANY_CHARACTER}{{0,{_MAX_VALUE_CHARS}}}", text, start)
        if end - start == _MAX_VALUE_CHARS:
            return None  # One as long as this is a key, which `_bare_span` finds.
        end = start + len(text[start:end].rstrip(_TRAILING_PUNCTUATION + '"`'))
    return (start, end) if looks_random(text[start:end]) else None


def _bare_span(text: str, start: int) -> tuple[int, int]:
    # A quote that is never closed, as in a line that was cut, is not part of the value.
    if text.startswith(("'", '"'), start):
        start += 1
    end = _match_end(f"{_BARE_CHARACTER}{{0,{_MAX_VALUE_CHARS}}}", text, start)
    return start, start + len(text[start:end].rstrip(_TRAILING_PUNCTUATION))


def _passphrase(text: str, start: int) -> LabelledValue | None:
    words = re.compile(_WORDS_TO_LINE_END).match(text, start, start + _MAX_VALUE_CHARS)
    if words and words[0].count(" ") >= 3 and is_passphrase(words[0]):
        return LabelledValue(Label.PASSWORD, *words.span())
    return None


def _match_end(pattern: str, text: str, start: int) -> int:
    match = re.compile(pattern).match(text, start)
    return match.end() if match else start
