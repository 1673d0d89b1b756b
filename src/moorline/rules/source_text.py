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
_CODE_IN_STRINGS = ("interpolation", "substitution")

_SCRIPT_GLOBALS = {"alert", "confirm", "prompt", "print", "eval", "fetch", "open", "require"}
# Functions that a language has built in. A method of the same name, as in `console.print(`, is something else.
_BUILT_IN = {
    "python": set(dir(builtins)),
    **dict.fromkeys(("javascript", "typescript", "typescript.TSX"), _SCRIPT_GLOBALS),
    "ruby": {"p", "print", "puts", "eval"},
    "swift": {"print"},
}
_GLOBAL_OBJECT = re.compile(r"(?<![\w.])(?:builtins|__builtins__|window|globalThis|global|Kernel|Swift)\.$")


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
        if _NAME.match(matched) or self._is_keywords(matched):
            # In a string, a dotted name may be a host or a module that is imported by name.
            return self._place(line_number, line[:start]) != "comment"
        return True

    def _is_longer_name(self, name: str, before: str) -> bool:
        """Return True where a call's name only ends another, as in `pretty_print(` and `console.print(`."""
        if before.endswith("_"):
            return True
        is_method = before.endswith(".") and not _GLOBAL_OBJECT.search(before[-20:])
        return is_method and name in _BUILT_IN.get(self._language_name, ())

    def _is_keywords(self, matched: str) -> bool:
        """Return True for words such as `debugger` and `as any`, which the language's grammar reserves."""
        if not re.fullmatch(r"[a-z ]+;?", matched):
            return False
        return all(self._grammar.id_for_node_kind(word, False) for word in matched.rstrip(";").split())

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
