"""The rules of fingerprint scheme 1, for the six languages that are now stamped in scheme 2.

A stored scheme 1 stamp is compared under these rules, so they must never change.
"""

from collections.abc import Mapping

from moorline.code.language import Language
from moorline.code.languages import c, cpp, csharp, rust, shell, swift
from moorline.code.tokens import Rewrite


def _with_rewrites(language: Language, changes: Mapping[str, Rewrite | None]) -> Language:
    """Replace some of a language's rewrites. A change of None removes one."""
    merged = {**language.syntax.rewrites, **changes}
    rewrites = {kind: rewrite for kind, rewrite in merged.items() if rewrite}
    return language._replace(syntax=language.syntax._replace(rewrites=rewrites))


# Code that the grammar rejects was compared as text, not as tokens.
C = c.LANGUAGE._replace(lex=None)
CPP = cpp.LANGUAGE._replace(lex=None)
CSHARP = csharp.LANGUAGE._replace(lex=None)

# The constant in `{x:WIDTH$}` was not followed.
RUST = _with_rewrites(rust.LANGUAGE, dict.fromkeys(rust.STRINGS, rust.plain_string))

# `${N:=3}` defined nothing, `esac then` was a syntax error, and variables in arithmetic were not followed.
SHELL = _with_rewrites(shell.LANGUAGE, {"function_definition": shell.plain_function})._replace(
    definitions={kind: define for kind, define in shell.LANGUAGE.definitions.items() if kind != "command"},
    respell=None,
)

# The constants in `a*b` were not followed.
SWIFT = _with_rewrites(swift.LANGUAGE, {"simple_identifier": None})
