"""Shell scripts, as Bash reads them."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from moorline.code.language import Definer, Definition, Language, Preceding
from moorline.code.languages.common import function, mentions
from moorline.code.nodes import Node, child, children, descendants, field_text, operands, raw, text
from moorline.code.resolver import Resolver
from moorline.code.snapshot import join
from moorline.code.sources import parents
from moorline.code.tokens import Part, Syntax, kinds, nest, split_at

_VARIABLE = rb"\$\{?[#!]?([A-Za-z_]\w*)"
# `$((N))`, `let N`, `a[N]` and `${s:N}`.
_ARITHMETIC = (
    rb"\$\(\((.{1,300}?)\)\)|\blet +([^;&|\n]+)"
    rb"|(?<=\w)\[([^]\n]{1,300})\]|\$\{[\w@]+:(?![-=?+])([^}\n]{1,300})"
)
# The literal end of the path in `source "$(dirname "$0")/lib/config.sh"`.
_SOURCED = (
    r"""(?m)(?:^|[;&])[ \t]*(?:source|\.)[ \t][^\n;&#]*?(?<![\w$.-])/?([\w.-][\w./-]*\.(?:sh|bash))\b"""
)
_CODE_IN_TEXT = ("command_substitution", "arithmetic_expansion", "expansion", "string")


def _variables(node: Node, _: Preceding) -> Iterator[Definition]:
    for assignment in children(node, "variable_assignment") or [node]:
        if name := field_text(assignment, "name").partition("[")[0]:
            yield Definition(name, "constant", (node,), value=(assignment,))


def _defaults(node: Node, _: Preceding) -> Iterator[Definition]:
    """`: "${N:=3}"` sets `N`, unless the environment has."""
    for expansion in descendants(node, ["expansion"], outside=["command_substitution"]):
        if match := re.match(r"\$\{([A-Za-z_]\w*):?=", text(expansion)):
            yield Definition(match[1], "constant", (node,), value=(expansion,))


def _text(node: Node) -> list[Part]:
    """Every byte, but for the layout of the commands inside."""
    parts = split_at(node, _CODE_IN_TEXT)
    return [*nest(node.type, parts), *mentions(_VARIABLE, raw(node))]


def _heredoc(node: Node) -> list[Part]:
    """The grammar leaves the blanks that start a heredoc out of its body."""
    body = child(node, "heredoc_body")
    if not body or not (before := body.prev_sibling):
        return nest(node.type, [raw(node)])
    content = raw(node)[before.end_byte - node.start_byte :].partition(b"\n")[2]
    if child(node, "<<-"):
        content = re.sub(rb"(?m)^\t+", b"", content)
    opening = [part for part in node.children if part.end_byte <= before.end_byte]
    return [*nest(node.type, [*opening, content]), *mentions(_VARIABLE, content)]


def _command(node: Node) -> list[Part]:
    """The grammar splits some words, such as `$"a"`, and a blank between the halves would matter."""
    parts: list[Part] = list(node.children[:1])
    for before, after in pairwise(node.children):
        touches = before.end_byte == after.start_byte and not after.type.endswith("redirect")
        parts += [b"", after] if touches else [after]
    return nest(node.type, parts)


def _substitution(node: Node) -> list[Part]:
    """Backquotes are `$(...)`, unless they change what a backslash means."""
    spelled = raw(node)
    blanks = spelled[: len(spelled) - len(spelled.lstrip())]  # Inside a string, the grammar puts them here.
    escapes = spelled.endswith(b"`") and b"\\" in spelled
    return nest(node.type, [blanks, b"`" if escapes else b"", *operands(node)])


def plain_function(node: Node) -> list[Part]:
    return nest(node.type, operands(node))


def _with_arithmetic(node: Node) -> list[Part]:
    """There a variable needs no `$`, and the grammar often sees only text."""
    sums = re.findall(_ARITHMETIC, re.sub(rb"(?m)(?:^|\s)#.*", b"", raw(node)))
    return [*plain_function(node), *mentions(rb"\b[A-Za-z_]\w*", b" ".join(map(b"".join, sums)))]


def _counting_loop(node: Node) -> list[Part]:
    """Its `;` say which of the three parts is left out, but the one before `do` is optional."""
    end = child(node, "))") or node
    inside = (
        raw(part) if part.type == ";" and part.start_byte < end.end_byte else part for part in node.children
    )
    return nest(node.type, inside)


def _case_item(node: Node) -> list[Part]:
    return nest(node.type, [part for part in node.children if part.type not in ("(", ";;")])


class ShellResolver(Resolver):
    passes_names_on = True

    def visible(self, path: str, parts: Sequence[str]) -> Iterator[tuple[str, Sequence[str]]]:
        """Look in the sourced files, the last one first. Each may be relative to any folder above the script."""
        for sourced in reversed(re.findall(_SOURCED, self.snapshot.text(path))):
            found = self.first_file(join(folder, sourced) for folder in parents(path))
            if found:
                yield found, parts


_DEFINITIONS: dict[str, Definer] = {
    "function_definition": function,
    "command": _defaults,
    **dict.fromkeys(("variable_assignment", "variable_assignments", "declaration_command"), _variables),
}

_SYNTAX = Syntax(
    drop=frozenset({";", "\n"}),
    rewrites={
        **dict.fromkeys(("string", "expansion", "translated_string"), _text),
        "comment": lambda node: raw(node).split() if raw(node)[:2] == b"#!" and not node.start_byte else [],
        "heredoc_redirect": _heredoc,
        "command": _command,
        "command_substitution": _substitution,
        "function_definition": _with_arithmetic,
        "case_item": _case_item,
        "c_style_for_statement": _counting_loop,
    },
    names=kinds("variable_name word"),
    calls={"command": lambda node: child(node.child_by_field_name("name"), "word")},
)

LANGUAGE = Language(
    grammar="tree_sitter_bash.language",
    syntax=_SYNTAX,
    definitions=_DEFINITIONS,
    containers=kinds("""program compound_statement list if_statement elif_clause else_clause case_statement case_item
        redirected_statement"""),
    resolver=ShellResolver,
    # The grammar needs a `;` in `esac then`, which shfmt leaves out.
    respell=lambda source: re.sub(rb"\b(esac|fi|done) (?=(?:then|do|done|fi|else)\b)", rb"\1;", source),
    # It also rejects some arithmetic, such as `$((2#0$bits))`, which imports nothing.
    respell_imports=lambda source: re.sub(rb"\$\(\([^()\n]*\)\)", b"0", source),
    restart=rb"[ \t]*(?:function +[\w:.-]+|[\w:.-]+ *\(\))",
)
