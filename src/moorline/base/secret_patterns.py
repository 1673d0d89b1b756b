"""Finds secrets in text, by their format or by the words around them."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

MASK = "[redacted]"


class Secret(NamedTuple):
    kind: str
    start: int
    end: int
    # False for a guess from a nearby word such as "password": worth masking, not worth failing a commit.
    certain: bool


_SECRET_WORD = (
    r"(?:pass(?:word|wd|phrase)|secret|token|credentials?|(?-i:_PASS|_PWD|;Pwd)"
    r"|(?:api|access|private|secret|account|signing|encryption)[_-]?key(?:_base)?)"
)
_CUE_WORDS = ("pass", "pwd", "secret", "token", "key", "credential")

# (kind, cues, pattern). A pattern is compiled only when a cue is present, which keeps hooks quick.
# Its last group, or else the whole match, is the secret.
_FORMATS = (
    (
        "private key",
        ("private key",),
        r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,6}-----(?=[\s\\n]*[\w+/:, -]{20})"
        r"(?s:.*?)(?:-----END [A-Z ]{0,30}-----|\Z)",
    ),
    ("AWS key", ("akia", "asia"), r"\b(?:AKIA|ASIA)[0-9A-Z]{16}\b"),
    ("GitHub token", ("ghp_", "gho_", "ghu_", "ghs_", "ghr_"), r"\bgh[pousr]_[A-Za-z0-9]{20,}"),
    ("GitHub token", ("github_pat_",), r"\bgithub_pat_\w{22,}"),
    ("GitLab token", ("glpat-",), r"\bglpat-[\w-]{20,}"),
    ("Slack token", ("xox", "xapp-"), r"\b(?:xox[abeprs]|xapp)-[A-Za-z0-9-]{10,}"),
    ("Slack webhook", ("hooks.slack",), r"hooks\.slack\.com/services/([\w/]{20,})"),
    ("API key", ("sk-",), r"(?<![\w-])sk-(?=[\w-]{0,64}[A-Z]|[a-z0-9-]{0,12}[a-z0-9]{20})[\w-]{20,}"),
    ("Stripe key", ("k_live_", "k_test_", "whsec_"), r"\b(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{16,}"),
    ("Google key", ("aiza", "ya29."), r"\b(?:AIza[\w-]{35}|ya29\.[\w-]{20,})"),
    (
        "package token",
        ("npm_", "pypi-", "hf_"),
        r"\b(?:npm_[A-Za-z0-9]{36}|pypi-AgE[\w-]{30,}|hf_[A-Za-z0-9]{30,})",
    ),
    ("SendGrid key", ("sg.",), r"\bSG\.[\w-]{16,}\.[\w-]{16,}"),
    ("JSON web token", ("eyj",), r"(?<![\w-])eyJ[\w-]{8,}\.eyJ[\w-]{4,}\.[\w-]{8,}"),
    ("password in a URL", ("://",), r"://[^\s:/@]{0,200}:(?!\d+(?:[/?#]|\s))([^\s/]{1,200})@(?=[\w\[$<{])"),
)
_GUESSES = (
    (
        "authorization header",
        ("bearer", "basic"),
        r"(?i)\b(?:bearer|authorization: basic) +([\w.~+/=-]{12,})",
    ),
    (
        "password",
        ("-u ", "--user"),
        r"\bcurl\b[^\n|;]{0,300}? (?:-u|--user)[ =][\"']?[^\s:]{1,80}:([^\s\"']+)",
    ),
    (
        "password",
        _CUE_WORDS,
        rf"(?i){_SECRET_WORD}[\"']?[ \t]{{0,8}}(?:=>|:=|[:=])[ \t]{{0,8}}[\"']([^\"'\n]{{4,}})",
    ),
    (
        "password",
        _CUE_WORDS,
        rf"(?i){_SECRET_WORD}(?:=|[ \t]{{0,8}}[:=][ \t]{{1,8}}|:(?!:))([^\s\"'`,;&=]{{4,}})",
    ),
    (
        "password",
        (" -p",),
        r"\b(?:(?:mysql|mariadb)[\w-]{0,9}(?= )[^\n|;]{0,200}? -p|sshpass -p ?)[\"']?([^\s\"'`]+)",
    ),
    ("password", ("--",), rf"(?i)--(?:[a-z]{{1,20}}-)?{_SECRET_WORD} +(?!-)[\"']?([^\s\"'`]{{6,}})"),
    ("password", ("password is",), r"(?i)password is:? +[\"'`]?([^\s\"'`]{6,})"),
)
_CUES = {cue for _, cues, _ in (*_FORMATS, *_GUESSES) for cue in cues}
_PLACEHOLDER = r"(?i)[$<{%\[*(]|(?:x{3,}|\.{3}|pass(?:word|wd)?|secret|user|example|changeme|none|null)\W*$"
# A call, an attribute, a constant's name, a count, a switch, a path or an address.
_NO_SECRET = (
    r"[A-Za-z_][\w.]*[(\[].*|[A-Za-z_]+(?:\.[A-Za-z_]\w*)+|[A-Z]+(?:_[A-Z]+)+|\d{1,5}(?:\w|:\d+)?"
    r"|(?i:true|false|include|same-origin|omit)|[~.]{0,2}/[a-z._-]+/[\w./-]*|https?://[a-z./-]+"
)


@lru_cache
def names_a_secret(key: str) -> bool:
    return key.isascii() and bool(re.search(f"(?i){_SECRET_WORD}$", key))


def find_secrets(text: str) -> Iterator[Secret]:
    present = set(filter(text.lower().__contains__, _CUES))
    for patterns, certain in ((_FORMATS, True), (_GUESSES, False)) if present else ():
        for kind, cues, pattern in patterns:
            if present.isdisjoint(cues):
                continue
            for match in re.finditer(pattern, text):
                group = match.lastindex or 0
                if not re.match(_PLACEHOLDER, match[group]) and (certain or _looks_like_a_value(match)):
                    yield Secret(kind, *match.span(group), certain)


def _looks_like_a_value(match: re.Match[str]) -> bool:
    """Tells `password: hunter2` from prose and code such as `token: expires hourly` or `token = get()`."""
    value, lead = match[1].rstrip(".,:;)"), match[0][: match.start(1) - match.start()]
    if re.fullmatch(_NO_SECRET, value):
        return False
    if lead.endswith(("'", '"', "-p", "-p ")) or (lead.endswith("=") and lead.isupper()):
        return True
    # `token: AccessToken` and `password=auth_password` name a type and a variable.
    is_name = re.fullmatch(r"[A-Za-z_]+", value) and not (value.isalpha() and value.islower())
    if is_name and re.search(r"(?i)password|secret|token|key$", value):
        return False
    return (lead.endswith("=") and "pass" in lead.lower()) or not re.fullmatch(r"[A-Za-z][a-z_-]*", value)
