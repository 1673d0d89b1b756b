"""Reads the value and the words of a constant, for the statement that uses it."""

from moorline.base.files import digest
from moorline.code.claims.body import ConstantRead
from moorline.code.claims.statements import is_structure, statements_of
from moorline.code.claims.words import words_in
from moorline.code.entries import entry_read
from moorline.code.names import Target
from moorline.code.nodes import text
from moorline.code.parsing import Parsed
from moorline.code.source_file import File
from moorline.code.tokens import CLOSE, tokenize

_MAX_CHARS_WITH_WORDS = 300
# To export a constant does not change it. Nodes still differ by where they open.
_OF_EXPORT = ("export", "\x01export_statement", CLOSE.decode())
_LITERAL_TYPES = (
    *("string", "string_literal", "integer", "int_literal", "float", "float_literal", "number"),
    *("true", "false", "boolean", "boolean_literal"),
)


def read_constant(user: File, use: str, constant: Target) -> ConstantRead:
    """Describe a constant that a function in the file `user` reaches through the dotted name `use`."""
    file, name = constant
    parts = use.lstrip(".").split(".")
    own_name = name.rpartition(".")[2]
    spelled = own_name if own_name in parts else parts[0]  # It may be imported under another name.
    if entry := entry_read(user, use, constant):
        key = next(iter(parts[parts.index(spelled) + 1 :]), "")
        return ConstantRead(spelled, entry.hash, words_in(entry.source), literal=[], entry=key)
    return ConstantRead(
        name=spelled,
        value_hash=_value_hash(constant),
        words=words_of_constant(constant),
        literal=file.fact(f"literal of {name}", lambda parsed: _literal(parsed, name)),
    )


def words_of_constant(constant: Target) -> frozenset[str]:
    """Return the words in a constant's name and in the start of its value."""
    file, name = constant
    return words_in(file.fact(f"start of {name}", lambda parsed: _start_of_definition(parsed, name)))


def is_setting(name: str, words: frozenset[str], text_words: frozenset[str]) -> bool:
    """Return True if a constant that the code calls, such as `PATTERN` in `PATTERN.match()`, counts as a value.

    Otherwise it is a function or a bundle of them, such as `utils` in `utils.merge()`, and counts as a callee.
    """
    return name.isupper() or bool((words - words_in(name)) & text_words)


def _value_hash(constant: Target) -> str:
    """In TypeScript a value may have types inside it, as in `new Map<string, Rule>()`, and those do not count."""
    file, name = constant
    is_typescript = file.path.endswith((".ts", ".tsx", ".mts", ".cts"))
    untyped = (
        file.fact(f"untyped {name}", lambda parsed: _untyped_hash(parsed, name)) if is_typescript else ""
    )
    return untyped or file.hashes(name).value


def _untyped_hash(parsed: Parsed, name: str) -> str:
    """The hash is empty if the definition cannot be cut into statements."""
    tokens = [token for statement in statements_of(parsed, name) for token in statement.tokens]
    return digest(" ".join(token for token in tokens if token not in _OF_EXPORT), 16) if tokens else ""


def _start_of_definition(parsed: Parsed, name: str) -> str:
    tokens = tokenize(parsed.occurrences[name][0].definition.nodes, parsed.language.syntax)
    texts = (token.decode(errors="replace") for token in tokens)
    return " ".join(each for each in texts if not is_structure(each))[:_MAX_CHARS_WITH_WORDS]


def _literal(parsed: Parsed, name: str, *, follow: bool = True) -> list[str]:
    """Return the tokens of a constant's value, if it is given once and is one string, number or boolean.

    With `follow`, the value may also be the name of such a constant in the same file.
    """
    first, *others = parsed.occurrences[name]
    definition = first.definition
    if others or first.near_error or definition.ordinal is not None or len(definition.value) != 1:
        return []
    if parsed.surroundings(definition):
        return []
    value = definition.value[0]
    # In a class, a bare name may mean another member.
    if follow and "." not in name and value.type == "identifier" and text(value) in parsed.occurrences:
        return _literal(parsed, text(value), follow=False)
    if not value.type.endswith(_LITERAL_TYPES):
        return []
    tokens = tokenize(definition.value, parsed.language.syntax)
    return [token.decode(errors="backslashreplace") for token in tokens]
