"""Finds secrets in text: by a known format, by their place in a command or an address, or by a label."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from moorline.base.secret_labels import LABEL_CUES, labelled_values, table_values
from moorline.base.secret_values import Label, Wording, is_placeholder, is_secret


class Secret(NamedTuple):
    kind: str
    start: int
    end: int
    # Only a known format is certain. The rest is worth masking, but not worth failing a commit.
    certain: bool


class _Pattern(NamedTuple):
    kind: str
    cues: tuple[str, ...]  # The pattern is tried only on a text that has one of these, in any case.
    regex: str  # Its last group, or else the whole match, is the secret.
    wording: Wording = Wording.LITERAL


_FORMATS = (
    _Pattern(
        "private key",
        ("private key",),
        r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,6}-----(?=[\s\\n]*[\w+/:, -]{20})"
        r"(?s:.*?)(?:-----END [A-Z ]{0,30}-----|\Z)",
    ),
    _Pattern("AWS key", ("akia", "asia"), r"\b(?:AKIA|ASIA)[0-9A-Z]{16}\b"),
    _Pattern("GitHub token", ("ghp_", "gho_", "ghu_", "ghs_", "ghr_"), r"\bgh[pousr]_[A-Za-z0-9]{20,}"),
    _Pattern("GitHub token", ("github_pat_",), r"\bgithub_pat_\w{22,}"),
    _Pattern("GitLab token", ("glpat-",), r"\bglpat-[\w-]{20,}"),
    _Pattern("Slack token", ("xox", "xapp-"), r"\b(?:xox[abeprs]|xapp)-[A-Za-z0-9-]{10,}"),
    _Pattern("Slack webhook", ("hooks.slack",), r"hooks\.slack\.com/services/([\w/]{20,})"),
    _Pattern("API key", ("sk-",), r"(?<![\w-])sk-(?=[\w-]{0,64}[A-Z]|[a-z0-9-]{0,12}[a-z0-9]{20})[\w-]{20,}"),
    _Pattern(
        "Stripe key", ("k_live_", "k_test_", "whsec_"), r"\b(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{16,}"
    ),
    _Pattern("Google key", ("aiza", "ya29."), r"\b(?:AIza[\w-]{35}|ya29\.[\w-]{20,})"),
    _Pattern(
        "package token",
        ("npm_", "pypi-", "hf_"),
        r"\b(?:npm_[A-Za-z0-9]{36}|pypi-AgE[\w-]{30,}|hf_[A-Za-z0-9]{30,})",
    ),
    _Pattern("SendGrid key", ("sg.",), r"\bSG\.[\w-]{16,}\.[\w-]{16,}"),
    _Pattern("JSON web token", ("eyj",), r"(?<![\w-])eyJ[\w-]{8,}\.eyJ[\w-]{4,}\.[\w-]{8,}"),
    _Pattern(
        "password in a URL", ("://",), r"://[^\s:/@]{0,200}:(?!\d+(?:[/?#]|\s))([^\s/]{1,200})@(?=[\w\[$<{])"
    ),
    _Pattern("DigitalOcean token", ("_v1_",), r"\bdo[opr]_v1_[0-9a-f]{64}"),
    _Pattern("Shopify token", ("shp",), r"\bshp(?:at|ca|pa|ss)_[0-9a-fA-F]{32}"),
    _Pattern("Docker token", ("dckr_",), r"\bdckr_pat_[\w-]{20,}"),
    _Pattern("Vault token", ("hvs.",), r"\bhvs\.[\w-]{24,}"),
    _Pattern("Google key", ("gocspx-",), r"\bGOCSPX-[\w-]{24,}"),
    _Pattern("age key", ("age-secret",), r"\bAGE-SECRET-KEY-1[0-9A-Z]{58}"),
    _Pattern("Telegram token", (":aa",), r"(?<!\d)\d{8,10}:AA[\w-]{33}(?![\w-])"),
    _Pattern("Discord webhook", ("/api/webhooks/",), r"discord(?:app)?\.com/api/webhooks/\d+/([\w-]{30,})"),
)

_ARGUMENT = r"""(?:"([^"\n]{1,200})"|'([^'\n]{1,200})'|(?!-)([^\s"'`]{1,200}))"""
# The rest of one command, which may go on after a backslash at the end of a line.
_SAME_COMMAND = r"(?= )(?:[^\n|;]|(?<=\\)\n){0,300}?"
_USER = r"[\w.@+-]{1,80}"


def _option(programs: str, option: str, cues: tuple[str, ...]) -> _Pattern:
    """Make the pattern for a program that takes a password after an option whose name does not say so."""
    return _Pattern("password", cues, rf"\b(?:{programs}){_SAME_COMMAND} {option}{_ARGUMENT}")


_PLACES = (
    _option(r"(?:mysql|mariadb)[\w-]{0,9}|7za?|(?:un)?rar", "-p", (" -p",)),
    _option(r"sshpass", "-p ?", ("sshpass",)),
    _option(
        r"mongo(?:sh|dump|restore|export|import)?|cqlsh|cypher-shell|[\w-]{2,12} login", "-p ", (" -p ",)
    ),
    _option(r"sqlcmd|bcp|(?:un)?zip|mosquitto_[ps]ub|ipmitool", "-P ?", (" -p",)),
    _option(r"(?:redis|valkey|keydb)-(?:cli|benchmark)", "(?:-a|--pass) ", (" -a ", "--pass ")),
    _option(r"ldap[a-z]{3,8}|security add-[a-z-]{1,20}", "-w ", (" -w ",)),
    _option(r"ssh-keygen", "-[NP] ", ("ssh-keygen",)),
    _option(r"openssl", "(?:-k |-pass(?:in|out|word)? pass:)", ("openssl",)),
    _option(r"keytool|jarsigner", r"-[a-z]{0,4}(?:store|key)pass ", ("pass ",)),
    _option(r"smbclient|rpcclient", r"-U ?[^\s%]{1,80}%", (" -u",)),
    _option(r"sqlplus|expdp|impdp", r"\w{1,40}/(?=\S+@)", ("sqlplus", "pdp ")),
    _option(r"htpasswd -\w{0,4}b\w{0,4}", r"(?!-)\S+ \S+ ", ("htpasswd",)),
    _option(r"net use", r"\\\\\S+ (?!/)", ("net use ",)),
    _option(r"lftp", r"-u [^\s,]{1,80},", ("lftp",)),
    _option(r"mysqladmin", "password ", ("mysqladmin",)),
    _option(r"rabbitmqctl", r"(?:add_user|change_password) \S+ ", ("rabbitmqctl",)),
    _Pattern(
        "password",
        ("-u ", "--user", "-a ", "--auth", "--proxy-user"),
        rf"\b(?:curl|https?){_SAME_COMMAND} (?:-[ua]|--(?:user|auth|proxy-user))[ =][\"']?[^\s:]{{1,80}}:([^\s\"'`]+)",
    ),
    _Pattern(
        "password",
        ("sudo -s", "-stdin", "chpasswd"),
        rf"\b(?:echo|printf)(?: -n)? (?:[\"']?{_USER}:)?[\"']?([^\s\"'|]{{1,200}})[\"']? ?\| ?"
        r"(?:sudo -S|(?:sudo )?chpasswd|[^\n|]{0,200}-stdin)",
    ),
    _Pattern(
        "password",
        ("requirepass", "masterauth"),
        rf"\b(?:requirepass|masterauth) {_ARGUMENT}",
        Wording.STATED,
    ),
    _Pattern("password", ("auth ",), rf"\bAUTH (?:default )?{_ARGUMENT}", Wording.ADJACENT),
    _Pattern(
        "password",
        ("identified ", "password '"),
        r"(?i:\bidentified (?:with \w+ )?by|\b(?:with|login|encrypted) password|(?-i:\bPASSWORD))"
        r" ['\"]([^'\"\n]+)['\"]",
    ),
    _Pattern(
        "password",
        ("auth", "login(", "credential"),
        r"(?i)(?:auth ?= ?|auth|login|credentials?)\(['\"][^'\"\n]{1,80}['\"], ?['\"]([^'\"\n]+)['\"]\)",
    ),
    # A user name and a password as a pair: "log in as admin / x", "credentials: admin:x".
    _Pattern(
        "password",
        ("login", "log in", "sign in", "cred", "/pass", "account", "auth"),
        r"(?i)\b(?:(?:log|sign) ?in(?: to \S+)? (?:as|with)|(?:login|cred(?:ential)?s|user(?:name)?/pass(?:word)?"
        rf"|account|basic auth)(?: for \S+)?(?::| is| are)) `?{_USER}`?(?: / |[/:](?!/))`?([^\s`\"']{{1,200}})",
        Wording.STATED,
    ),
    _Pattern(
        "password",
        (" password", " passphrase"),
        r"(?i)(?<![^\s(])[\"'`]?([^\s\"'`]{4,80})[\"'`]? (?:as|is)(?: the)?(?: \w{1,20})? pass(?:word|phrase)\b",
        Wording.ADJACENT,
    ),
    _Pattern(
        "password",
        (" password", " passphrase"),
        r"(?i)\b(?:use|enter|type) [\"'`]?([^\s\"'`]{4,80})[\"'`]?"
        r"(?= (?:as|for|at|when)(?: \w+){0,5} pass(?:word|phrase)\b)",
        Wording.STATED,
    ),
    _Pattern(
        "password",
        ("log in", "login", "sign in"),
        r"(?i)\b(?:log|sign) ?in(?: to(?: \S+){1,3})? (?:as|with) (?:\S{1,80}@\S{1,80}|admin|root)"
        r" and [\"'`]?([^\s\"'`]{1,200})",
        Wording.STATED,
    ),
    # After the name of a usual account, the pair needs no label: "Portainer: admin / x".
    _Pattern(
        "password",
        (" / ",),
        r"(?i)(?<![\w/])(?<!/ )(?:admin|administrator|root)`? / `?([^\s`\"']{1,200})",
        Wording.ADJACENT,
    ),
    _Pattern("password", ("jdbc:oracle",), r"jdbc:oracle:\w+:\w{1,80}/(\S{1,200})@"),
    _Pattern("password", (" p: ",), rf"(?i)\bu(?:ser)?: {_USER},? (?:/ )?p: {_ARGUMENT}", Wording.STATED),
    _Pattern("password", ("getconnection(",), r"getConnection\([^\n]{1,200}?, ?\"\w+\", ?\"([^\"\n]+)\"\)"),
    _Pattern("token", ("sess",), r"(?i)sess(?:ion)?[_-]?(?:id)?=([\w%+/=.-]{20,})"),
    # A line of `.pgpass`: host, port, database, user and password.
    _Pattern("password", (":5432:",), r":5432:[\w*-]{1,80}:[\w*-]{1,80}:([^\s\"'`]{1,200})"),
    _Pattern("token", ("vault login ",), r"\bvault login ([\w.+/=-]{16,})"),
    # "Key" alone has many meanings, so it counts only before a long value that is not a plain hash.
    _Pattern(
        "token",
        ("key",),
        r"\b(?<!public )[Kk]ey(?: (?:for|of|to)(?: [\w.-]{1,40}){1,4}?)?(?::| is) [\"'`]?"
        r"(?=[\w+/]{0,80}[G-Z])(?=[\w+/]{0,80}\d)([A-Za-z0-9+/]{20,}=*)(?![\w.-]\w)",
    ),
    # People paste passwords into addresses without escaping `/`, `?` or `#`.
    _Pattern(
        "password in a URL",
        ("://",),
        r"://[\w.%+-]{0,80}:(?!\d{1,5}(?:[/?#]|\s))([^\s\"'`]{1,100})@(?=[\w.-]{1,200}(?:[:/?\s\"'`,)]|$))",
    ),
    _Pattern("password in a URL", ("@tcp(", "@unix("), r"\b\w{1,80}:([^\s\"']{1,100})@(?:tcp|unix)\("),
    _Pattern("token", ("://",), r"://([\w-]{20,200})@", Wording.ADJACENT),
    _Pattern(
        "token", ("key=", "sig=", "signature="), r"(?i)[?&](?:key|sig|(?:x-amz-)?signature)=([\w%+/=.-]{16,})"
    ),
    _Pattern(
        "authorization header",
        ("bearer", "authorization"),
        r"(?i)\b(?:bearer|authorization[\"']?: [\"']?(?:basic|token|bot|apikey)) +([\w.~+/=-]{12,})",
    ),
)


def find_secrets(text: str) -> Iterator[Secret]:
    """Yield the secrets in a text, in no particular order. They may overlap."""
    lowered = text.lower()
    for pattern, match in _matches(_FORMATS, text, lowered):
        group = match.lastindex or 0
        if not is_placeholder(match[group]):
            yield Secret(pattern.kind, *match.span(group), certain=True)
    for pattern, match in _matches(_PLACES, text, lowered):
        if secret := _secret_in_place(pattern, match):
            yield secret
    if any(cue in lowered for cue in LABEL_CUES):
        for value in (*labelled_values(text), *table_values(text)):
            yield Secret(value.label.value, value.start, value.end, certain=False)


def _matches(
    patterns: tuple[_Pattern, ...], text: str, lowered: str
) -> Iterator[tuple[_Pattern, re.Match[str]]]:
    for pattern in patterns:
        for cue in pattern.cues:  # A plain loop: `any` would take most of the time for a short text.
            if cue in lowered:
                yield from ((pattern, match) for match in re.finditer(pattern.regex, text))
                break


def _secret_in_place(pattern: _Pattern, match: re.Match[str]) -> Secret | None:
    group = match.lastindex or 0
    value, start = match[group].rstrip(".,;:)"), match.start(group)
    end = start + len(value)
    label = Label.PASSWORD if pattern.kind.startswith("password") else Label.TOKEN
    is_port_mapping = re.fullmatch(r"\d+:\d+", value)
    if is_port_mapping or not is_secret(
        value, label, pattern.wording, following=match.string[end : end + 40]
    ):
        return None
    return Secret(pattern.kind, start, end, certain=False)
