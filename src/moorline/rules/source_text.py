"""Tells a use of forbidden code from a mention of it in a comment, a docstring or a string."""

import builtins
import re
from functools import cached_property

from tree_sitter import Language, Node, Parser

from moorline.code.grammars import grammar
from moorline.code.language import language_name, load_language

_MAX_PARSED_CHARS = 2_000_000
# Capitals alone are left out: `TODO(` and `NOW()` belong in comments and in SQL.
_CALL = re.compile(r"\.?(?=[\w.:]*[a-z])(?P<name>[A-Za-z_$][\w$]*(?:(?:\.|::)[\w$]+)*)!?\s*\(")
# A dotted name, an import, snake_case or camelCase.
_NAME = re.compile(r"\.?[A-Za-z_]\w*\.[A-Za-z_]|(?:import|from) \w|_*[a-z]+(?:_[a-z]|[A-Z])")
_MACRO = re.compile(r"[a-z_]+!")
# Words with operators, such as `as any`, `: any` and `import *`. Marks that open a comment or a directive are left out.
_WORDS_AND_OPERATORS = re.compile(r"[:=!<>? ]*[a-z][a-z:;*=!<>? ]*")
_DEFINES_FUNCTION = re.compile(r"\b(?:def|function|func|fn|fun) +$")
_CODE_IN_STRINGS = ("interpolation", "substitution")

_SCRIPT_GLOBALS = {"alert", "confirm", "prompt", "print", "eval", "fetch", "open", "require"}
# Functions that a language has built in. A method of the same name, as in `console.print(`, is something else.
_BUILT_IN = {
    "python": set(dir(builtins)),
    **dict.fromkeys(("javascript", "typescript", "typescript.TSX"), _SCRIPT_GLOBALS),
    "ruby": {"p", "print", "puts", "eval"},
    "swift": {"print"},
}
_ALSO_PROSE = ("copyright", "credits", "license")  # Python has these built in.
_GLOBAL_OBJECT = re.compile(r"(?<![\w.])(?:builtins|__builtins__|window|globalThis|global|Kernel|Swift)\.$")


def is_call(pattern: str) -> bool:
    """Return True for text that is written like a call, such as `print(`."""
    return _CALL.match(pattern) is not None


class SourceText:
    """The text of a file in a programming language. It is parsed only once a match needs it."""

    def __init__(self, path: str, text: str) -> None:
        self._language_name = language_name(path) or ""
        self._text = text

    def counts(self, line_number: int, line: str, start: int, end: int) -> bool:
        """Return False if a match is written like code, but at this place is not that code.

        A match that is written like prose or a directive, such as `TODO` or `# noqa`, counts anywhere.
        """
        matched = line[start:end].lstrip()
        start = end - len(matched)
        call = _CALL.match(matched)
        if call:
            is_another_function = not matched.startswith(".") and self._is_longer_name(
                call["name"], line[:start]
            )
            return not is_another_function and self._place(line_number, line[:start]) == "code"
        is_reserved = self._is_reserved(matched)
        if is_reserved and re.fullmatch(r"\w\w", line[end - 1 : end + 1]):
            return (
                False  # `eval` is not in `evaluate`, whereas `fmt.Print` may well be meant for `fmt.Println`.
            )
        if is_reserved or _NAME.match(matched) or _MACRO.fullmatch(matched):
            # In a string, a dotted name may be a host or a module that is imported by name.
            return self._place(line_number, line[:start]) != "comment"
        return True

    def _is_longer_name(self, name: str, before: str) -> bool:
        """Return True where a call's name is another's, as in `pretty_print(`, `console.print(` and `def print(`."""
        if before.endswith("_"):
            return True
        is_method = before.endswith(".") and not _GLOBAL_OBJECT.search(before[-20:])
        is_own = is_method or _DEFINES_FUNCTION.search(before[-20:]) is not None
        return is_own and name in _BUILT_IN.get(self._language_name, ())

    def _is_reserved(self, matched: str) -> bool:
        """Return True for the language's own words, such as `debugger`, `: any` and `eval`."""
        if matched in _BUILT_IN.get(self._language_name, ()) and matched not in _ALSO_PROSE:
            return True
        if not _WORDS_AND_OPERATORS.fullmatch(matched):
            return False
        return all(self._grammar.id_for_node_kind(word, False) for word in re.findall("[a-z]+", matched))

    @cached_property
    def _grammar(self) -> Language:
        return grammar(load_language(self._language_name).grammar)

    @cached_property
    def _root(self) -> Node | None:
        if len(self._text) > _MAX_PARSED_CHARS:
            return None
        source, extract = self._text.encode(errors="replace"), load_language(self._language_name).extract
        return Parser(self._grammar).parse(extract(source) if extract else source).root_node

    def _place(self, line_number: int, before: str) -> str:
        """Return `code`, `string` or `comment` for the place after `before` on a line. A docstring is a comment."""
        row, column = line_number - 1, len(before.encode(errors="replace"))
        node = self._root.descendant_for_point_range((row, column), (row, column + 1)) if self._root else None
        place = "code"
        while node is not None and not node.type.endswith(_CODE_IN_STRINGS):
            if "comment" in node.type:
                return "comment"
            if node.is_named and ("string" in node.type or node.type in ("heredoc_body", "jsx_text")):
                is_docstring = node.parent is not None and node.parent.type == "expression_statement"
                place = "comment" if is_docstring and self._language_name == "python" else "string"
            elif place != "code":
                break
            node = node.parent
        return place
