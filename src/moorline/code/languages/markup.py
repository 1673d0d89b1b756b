"""The tokens of a component's markup, without what a formatter adds or changes.

Expressions are read as TypeScript and styles as CSS, so that each ignores what it ignores in a file of its own.
"""

import re

from moorline.code.formats import css
from moorline.code.languages import typescript
from moorline.code.nodes import operands
from moorline.code.parsing import syntax_tree
from moorline.code.tokens import tokenize


def _inside_braces(depth: int) -> str:
    """Make a pattern for text whose braces are balanced, and nested no deeper than this."""
    return rf"(?:[^{{}}]++|\{{{_inside_braces(depth - 1)}\}})*+" if depth else r"[^{}]*+"


_PIECE = re.compile(
    rf"""
    <style\b(?P<style_attributes>[^<>]*+)>(?P<style>.*?)(?:</style\s*>|\Z)
    | (?<=\s)style="(?P<inline_style>[^"{{]*+)"
    | (?<=\s)(?P<directive>(?:v-|[:@\#])[^\s=<>"']*+)=(?P<quote>["'])(?P<value>.*?)(?P=quote)
    | \{{(?P<block>[\#:@]\w++(?:\ if\b)?)?(?P<expression>{_inside_braces(5)})\}}
    """,
    re.VERBOSE | re.DOTALL,
)
_COMMENT = re.compile(r"(?s)<!--.*?(?:-->|\Z)")
_TAG_END = re.compile(r"</[A-Za-z]|/>")
# Formatters write `<a />` for `<a></a>`, and Svelte's `{x}` for `x={x}` and `bind:x` for `bind:x={x}`.
_EMPTY_ELEMENT = re.compile(r"""(<([\w.:-]++)(?:[^<>"]|=>|"[^"]*+")*+(?<!/)>)\s*+</\2\s*>""")
_NAMED_AFTER_VALUE = re.compile(r'(?<=\s)((?:bind|class|let|style):)?(\w++)=("?)\{\s*\2\s*\}\3')
# Quotes, the `/` of `/>`, closing commas and semicolons, and Astro's `{" "}` and parentheses around elements.
_OPTIONAL = re.compile(r"""\{["'] ["']\}|["']|/(?=>)|[;,](?=\s*+[])}"])|\((?=\s*+<)|(?<=>)[\s),]*\)""")


def markup_tokens(markup: str) -> list[bytes]:
    markup = _EMPTY_ELEMENT.sub(r"\1", _COMMENT.sub(" ", markup))
    markup = _NAMED_AFTER_VALUE.sub(lambda name: name[1] + name[2] if name[1] else f"{{{name[2]}}}", markup)
    tokens: list[bytes] = []
    read = searched = 0
    while piece := _PIECE.search(markup, searched):
        inside = _piece_tokens(piece)
        if inside is None:  # It may still hold expressions.
            searched = piece.start() + 1
        else:
            tokens += [*_words(markup[read : piece.start()]), *inside]
            read = searched = piece.end()
    return tokens + _words(markup[read:])


def _piece_tokens(piece: re.Match[str]) -> list[bytes] | None:
    """Return None for braces that hold elements, or anything else that is no expression."""
    if piece["style"] is not None:
        return [b"<style", *_words(piece["style_attributes"]), *_style_tokens(piece["style"])]
    if piece["inline_style"] is not None:
        return [b"style=", *_style_tokens(piece["inline_style"])]
    if piece["directive"]:
        # Vue's `v-for="(item, index) in list"` starts with names, whose parentheses are optional.
        loop = re.split(r"\s(in|of)\s", piece["value"], maxsplit=1) if piece["directive"] == "v-for" else []
        *names, code = loop or [piece["value"]]
        head = [piece["directive"].encode(), *_words(re.sub(r"[()]", "", " ".join(names)))]
        return head + (_code_tokens(code) or _words(code))
    if not piece["expression"].strip("\"' "):
        return [piece["block"].encode()] if piece["block"] else []
    code_tokens = None if _TAG_END.search(piece["expression"]) else _code_tokens(piece["expression"])
    return code_tokens and [b"{", *_words(piece["block"] or ""), *code_tokens, b"}"]


def _code_tokens(code: str) -> list[bytes] | None:
    """Read an expression, or else the statements of an event handler."""
    code = code.strip().removesuffix(";")
    for source in (f"({code}\n)", code):
        root = syntax_tree(source.encode(), typescript.LANGUAGE)
        if not root.has_error:
            return tokenize(operands(root), typescript.LANGUAGE.syntax)
    return None


def _style_tokens(style: str) -> list[bytes]:
    spellings = (css.FORMAT.spelling(token.text) for token in css.FORMAT.tokens(style))
    return [spelling.encode() for spelling in spellings if spelling]


def _words(text: str) -> list[bytes]:
    text = re.sub(r"\(\s*+(\w++)[\s,]*+\)(?=\s*+=>)", r" \1", text)  # `(a) =>` is `a =>`.
    return [word.encode() for word in re.findall(r"\w+|\S", _OPTIONAL.sub(" ", text))]
