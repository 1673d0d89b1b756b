"""Finds the values that a label marks as secret, as in `password: x` or "the API key for staging is x"."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from moorline.base.secret_values import Label, Wording, is_passphrase, is_secret

# A text that has none of these has no label.
LABEL_CUES = (
    "pass",
    "pw",
    "secret",
    "token",
    "key",
    "credential",
    "auth",
    "code",
    "pin",
    "contraseña",
    "密码",
)

_OWNER = r"(?:db|database|admin|root|user|smtp|mail|ftp|ssh|vpn|wifi|redis|mysql|pg|proxy|login|staging|prod)"
_PURPOSE = (
    r"(?:api|access|private|secret|account|signing|encryption|master|license|app|auth|subscription|ssh)"
)
_LABEL = (
    r"(?i)(?:(?P<password>pass(?:word|wd|phrase|code|wort)|pass phrase|mot de passe|contraseña|密码"
    rf"|(?<![a-z])(?:pwd?|{_OWNER}[_. -]?(?:pass|pwd?))|(?-i:[A-Z_]PASS|\bPIN))"
    rf"|(?P<secret>{_PURPOSE}[_ -]?key(?:_base)?|(?-i:[a-z]Secret)|[_.-]secret"
    r"|(?:client|jwt|app|api|webhook|shared|signing|session|cookie|hmac|oauth|totp) secret|(?-i:_TOKEN|\bSECRET))"
    r"|(?P<other_secret>secret|(?<![a-z])pass)"
    r"|token|credentials?|(?-i:_KEY)|(?:recovery|backup) code|(?<![a-z])auth)"
    r"(?![a-z0-9_])"
)
# Quotes, brackets and emphasis may close the label: `"password"`, `env["PASSWORD"]`, `**Password**`.
_LABEL_END = r"(?:\\?[\"'`*\]]){0,3}"
_QUALIFIER = r"(?: \([^()\n]{1,40}\)| (?:for|of|to|on|in|at)(?: [\w@./'`-]{1,40}){1,4}?)?"
_SPACE = r"[ \t\u00a0]{0,24}"
# The ways to get from a label to its value. The first one that leads to a secret is taken.
_LINKS = {
    "typed": r": ?&?(?:str|string|String)\??" + _SPACE + "=" + _SPACE,
    "assigned": _LABEL_END + r"=(?![=>])",
    "spaced": _LABEL_END + _QUALIFIER + _SPACE + r"(?:=>|:=|=(?!=)|===?(?= ?[\"']))" + _SPACE,
    "colon": _LABEL_END + _QUALIFIER + _SPACE + r"(?::(?![:=])|：|->|→|[—–-](?= ))(?:\*\*|__)?" + _SPACE,
    "verb": _LABEL_END
    + _QUALIFIER
    + r"(?:'s|, (?:it's|it is|which is)| (?:is|was|remains|stays|will be|should be|has been|ist|est|es)"
    r"(?: (?:now|still|just|always|currently))?"
    r"(?: (?:set|changed|reset|rotated|updated) to)?|(?: (?:set|changed|reset|rotated|defaults))? to):?\s{1,2}",
    "element": r"\"?>(?=[^<>\n]{1,200}</)",
    "cell": _LABEL_END + _SPACE + r"\|" + _SPACE,
    "argument": r"(?:\(|[\"'], ?)(?=[\"'])",
    "value key": r"[\"']?,?\s{1,40}[\"']?value[\"']?[:=] ?",
    "next line": r":\**[ \t]*\r?\n\s{0,24}(?=\S+[ \t]*(?:\r?\n|$))",
    "next word": r"[ \t]{1,24}",
}
_QUOTED = (
    r"[bru]?(?:\\\"(?P<escaped>[^\"\\\n]+)\\\"|\"(?P<double>(?:[^\"\\\n]|\\.)+)\"|'(?P<single>[^'\n]+)'"
    r"|`{1,2}(?P<code>[^`\n]+)`|[“‘«](?P<curly>[^”’»\n]{1,200})[”’»]|\*\*(?P<bold>[^*\s]+)\*\*)"
)
# A bare value ends at a space, at a closing tag or link, or where the next `key=` of a connection string starts.
_BARE_CHARACTER = r"(?:(?![;&,][A-Za-z][\w ]{0,30}=|</|\]\(|\\n)[^\s`\"，。])"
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
_CHANGES_VALUE = r"(?i)\b(?:set|reset|change[ds]?|rotated?|updated?)\b[\w '-]{0,30}$"


class LabelledValue(NamedTuple):
    label: Label
    start: int
    end: int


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
        for name, pattern in _links().items():
            link = pattern.match(text, label.end())
            if link and (found := _value_after(label, name, link)):
                masked_until = found.end
                yield found
                break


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


def _value_after(label: re.Match[str], link_name: str, link: re.Match[str]) -> LabelledValue | None:
    text, start = label.string, link.end()
    before = text[max(0, label.start() - 60) : label.start()]
    quoted = re.compile(_QUOTED).match(text, start)
    wording = _wording(link_name, link[0], before, quoted)
    if label[0].lower() == "pass" and wording is Wording.ADJACENT:
        return None  # The verb, as in "pass status=404".
    kind = _label_kind(label, link_name, is_quoted=bool(quoted))
    if quoted:
        start, end = quoted.span(quoted.lastgroup or 0)
    else:
        # After "the password is", several words are a description.
        may_be_phrase = link_name == "colon" or (link_name == "verb" and "phrase" in label[0].lower())
        if kind is Label.PASSWORD and may_be_phrase and (phrase := _passphrase(text, start)):
            return phrase
        start, end = _bare_span(text, start)
    value = text[start : min(end, start + _MAX_VALUE_CHARS)]
    if not quoted and link_name in ("assigned", "spaced") and _is_variable(value, label, link_name, before):
        return None
    if not is_secret(value, kind, wording, following="" if quoted else text[end : end + 40]):
        return None
    if not quoted and end - start >= _MAX_VALUE_CHARS - 10:
        end = _match_end(f"{_BARE_CHARACTER}*", text, end)
    return LabelledValue(kind, start, end)


def _label_kind(label: re.Match[str], link_name: str, *, is_quoted: bool) -> Label:
    if label["password"]:
        return Label.PASSWORD
    # In prose, "the secret is patience" and "second pass: cleanup" are about something else.
    is_setting = link_name == "assigned" or (is_quoted and link_name in ("colon", "spaced"))
    if label["other_secret"] and is_setting:
        return Label.SECRET
    if label["secret"] and link_name != "verb":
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
    elif link_name in ("next line", "cell"):
        return Wording.STATED if quoted else Wording.ADJACENT
    if is_string or link_name in ("assigned", "element", "value key"):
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
