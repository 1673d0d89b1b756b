"""Vue, Svelte and Astro components: TypeScript in script blocks, with markup around it."""

import re
from collections.abc import Iterator

from moorline.code.language import Definition, Preceding
from moorline.code.languages import javascript, typescript
from moorline.code.languages.markup import markup_tokens
from moorline.code.nodes import Node, field_text, first_operand, operands

# An attribute may hold a `>`, as Vue's `generic="T extends Array<string>"` does. A comment hides a script.
_SCRIPT = re.compile(
    rb"""<!--.*?(?:-->|\Z)|<script(?P<attributes>(?:\s(?:[^<>"']|"[^"]*+"|'[^']*+')*+)?)(?<!/)>"""
    rb"(?P<code>.*?)(?:</script\s*>|\Z)",
    re.DOTALL,
)
_ASTRO_FRONTMATTER = re.compile(rb"\s*---[ \t]*\n(?P<code>.*?)^---", re.DOTALL | re.MULTILINE)
_OTHER_LANGUAGE = re.compile(
    rb"""\b(?:type=["']?(?!module|text/(?:java|type)script|application/javascript)\w|lang=["']?coffee)"""
)
_OPTIONS_WITH_FUNCTIONS = ("methods", "computed", "watch")


def _script_spans(source: bytes) -> Iterator[tuple[int, int]]:
    frontmatter = _ASTRO_FRONTMATTER.match(source)
    if frontmatter:
        yield frontmatter.span("code")
    for match in _SCRIPT.finditer(source, frontmatter.end() if frontmatter else 0):
        if match["code"] and not _OTHER_LANGUAGE.search(match["attributes"]):
            yield match.span("code")


def _scripts(source: bytes) -> bytes:
    """Blank all but the scripts, so that they keep their lines and columns."""
    blanked = bytearray(re.sub(rb"[^\n]", b" ", source))
    for start, end in _script_spans(source):
        blanked[start:end] = source[start:end]
    return bytes(blanked)


def _markup(source: bytes) -> list[bytes]:
    """Return the tokens of all but the scripts."""
    edges = [0, *(edge for span in _script_spans(source) for edge in span), len(source)]
    markup = b"".join(source[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
    return markup_tokens(markup.decode(errors="replace"))


def _export(node: Node, preceding: Preceding) -> Iterator[Definition]:
    """In Vue's `export default {...}`, each hook, method and computed property is a function too."""
    yield from typescript.LANGUAGE.definitions["export_statement"](node, preceding)
    options = node.child_by_field_name("value")
    if options and options.type == "call_expression":  # `defineComponent({...})`
        options = first_operand(options.child_by_field_name("arguments"))
    for option in operands(options) if options and options.type == "object" else ():
        is_group = option.type == "pair" and field_text(option, "key") in _OPTIONS_WITH_FUNCTIONS
        for member in operands(option.child_by_field_name("value")) if is_group else [option]:
            if member.type == "method_definition":
                yield from javascript.function(member, ())


LANGUAGE = typescript.LANGUAGE._replace(
    definitions={**typescript.LANGUAGE.definitions, "export_statement": _export},
    extract=_scripts,
    outside=_markup,
    other_grammar=typescript.TSX.grammar,
)
