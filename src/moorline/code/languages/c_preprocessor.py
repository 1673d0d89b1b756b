"""Respells the uses of the preprocessor that the C and C++ grammars misread. No byte moves."""

import re

from moorline.base.files import digest
from moorline.code.languages.common import COMMENT

_LITERAL = rb""""(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'"""
_DEFINE = rb"^[ \t]*#[ \t]*define\b(?:%s|%s|\\\n|[^\n])*+" % (_LITERAL, COMMENT)
_CPLUSPLUS = rb'^#[ \t]*if[^\n]*__cplusplus\)?(\s*(?:extern "C"\s*\{|\})(?:\s|%s)*+)#[ \t]*endif' % COMMENT
# Macros that by convention stand for an attribute: `class DB_EXPORT Table`, `int n GUARDED_BY(mutex)`.
_ATTRIBUTE = (
    rb"\b(?:[A-Z][A-Z0-9_]*_(?:EXPORT|API|DEPRECATED|NODISCARD|LOCKABLE)\b(?=[ \t\n]+[A-Za-z_])"
    rb"|(?:[A-Z_]*GUARDED_BY|[A-Z_]*LOCKS_[A-Z]+|[A-Z_]*LOCK_FUNCTION)\([\w \t,.>*&-]*\))"
)


def prepare(source: bytes) -> bytes:
    parts = _DEFINE, _CPLUSPLUS, _LITERAL, COMMENT, _ATTRIBUTE
    return re.sub(rb"(?ms)(%s)|%s|^[ \t]*#[^\n]*|%s|%s|(%s)" % parts, _respelled, source)


def _respelled(match: re.Match[bytes]) -> bytes:
    define, guarded, attribute = match.groups()
    if define:
        # The grammar ends a macro at its first comment, and runs on to the next line after a last blank.
        bare = re.sub(rb"(?s)%s|(%s)" % (_LITERAL, COMMENT), _blanked, define).rstrip(b" \t")
        return bare.replace(b"#", b"#".ljust(1 + len(define) - len(bare)), 1)
    if guarded:  # A brace that opens inside one `#ifdef` and closes inside another.
        return guarded.rjust(match.end(2) - match.start()).ljust(len(match[0]))
    if attribute and len(attribute) >= len("[[abc]]"):
        # The hash keeps a change to the macro's name or arguments in the fingerprint.
        hashed = digest(b"".join(attribute.split()), 8)[: len(attribute) - len("[[]]")]
        name = hashed.translate(str.maketrans("0123456789abcdef", "ABCDEFGHIJKMNOPQ"))
        return f"[[{name}]]".encode().ljust(len(attribute))
    return match[0]


def _blanked(match: re.Match[bytes]) -> bytes:
    if not match[1]:
        return match[0]
    return re.sub(rb"[^\n]", b" ", match[1]).replace(b" \n", b"\\\n")
