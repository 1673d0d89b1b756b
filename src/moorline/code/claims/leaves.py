"""Sorts a statement's tokens into kinds, so that an edit can be described: an operator changed, a call was added."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from moorline.code.claims import node_types
from moorline.code.claims.body import Body, ConstantRead
from moorline.code.claims.constants import is_setting
from moorline.code.claims.statements import BEFORE_A_MEMBER, is_structure
from moorline.code.claims.words import ClaimText, words_in
from moorline.code.tokens import CLOSE, kinds

# Each kind is stored as its letter.
VARIABLE = "v"
OPERATOR = "o"
VALUE = "l"  # A literal, or the value of a constant.
KEYWORD = "k"
CALL = "c"
NAME = "n"
DETAIL = "d"  # A qualifier, or a call inside another call's arguments, that has none of the text's words.
STRUCTURE = "s"  # It says how the other leaves are grouped, and counts only in the statement's hash.

_CLOSE = CLOSE.decode()
# These differ between equivalent ways to write a declaration, a function or a literal.
_SPELLING = kinds("function => = := export default ; , ( ) { } $ new as")
_SPELLING_NODE = re.compile(
    "statement|assignment|declar|modifiers|function|formal_parameters|_spec$|expression_list"
    "|string|regex|integer|float|number"
)
_TEXT_NODE = re.compile("string|regex")
_PUNCTUATION = BEFORE_A_MEMBER | kinds("[ ] : ${ ` ?")
_KEYWORDS = kinds("""return raise throw await break continue yield defer async go if elif else unless while until for
    try except catch finally switch case match with assert""")
_OPERATOR = re.compile(r"[-+*/%<>=!&|^~?]{1,4}|\.\.[.=]?|not|and|or|is|in|instanceof|-(?:eq|ne|[lg][te])")
_LITERAL = re.compile(r"""(?is)\d.*|["'].+|true|false|none|null|nil|undefined""")
# These calls do the work of an operator, so they count wherever they stand.
_OPERATOR_CALL = re.compile(
    r"min|max|abs|round|floor|ceil|trunc|any|all|some|every|sum|len|sort\w*|reverse\w*|\w*(?:lower|upper)\w*"
    r"|(?:starts|ends)_?with|has(?:pre|suf)fix"
)

_MIN_MESSAGE_WORDS = 4
_MIN_ERROR_WORDS = 3  # What is raised is a message more surely than any other string.
_MIN_PLAIN_SHARE = 0.7
_PLAIN_WORD = re.compile(r"""["'(]?[A-Za-z][a-z']*["').,:;!?]*""")
_DENIAL = re.compile(r"\b(?:no|not|never)\b")
_PLACEHOLDER = re.compile(r"\{[^{}]*\}")
_PLACEHOLDER_NAME = re.compile(r"\{[a-z_]\w*(?=[:}])")
_INTERPOLATED = re.compile(r"(?:(?<=\$)|(?<=\$\{))\w+")
_QUERY = re.compile(
    r"(?i)\b(?:select\b.*\bfrom|insert into|delete from|update \w+ set|where \w+ |order by)\b"
)


class Leaf(NamedTuple):
    kind: str
    text: str


class _Message(NamedTuple):
    wording: str
    end: int  # The position after its last token.


class LeafReader:
    """Reads the leaves of one statement, as one text sees them."""

    def __init__(self, body: Body, position: int, claim: ClaimText) -> None:
        statement = body.statements[position]
        self._tokens = statement.tokens
        self._variables = {at for at in statement.variables if self._tokens[at] in body.variable_names}
        self._variable_names = body.variable_names
        self._constants = [
            each for each in body.constants(position) if each.name not in claim.names_to_extend
        ]
        self._literals = body.literals(position)
        self._raises = "raise" in self._tokens[:2] or "throw" in self._tokens[:2]
        self._text_words = claim.words
        self._open_nodes: list[str] = []

    def leaves(self) -> Iterator[Leaf]:
        skip_until = 0
        for at, token in enumerate(self._tokens):
            if at < skip_until:
                continue
            if self._raises and (message := _error_message_at(self._tokens, at)):
                skip_until = message.end
                yield self._message(message.wording)
            elif is_structure(token):
                yield from self._structure(token)
            elif _TEXT_NODE.search("".join(self._open_nodes[-1:])) or _LITERAL.fullmatch(token):
                yield from self._value_with_variables(token)
            elif at in self._variables:
                if not self._fills_a_placeholder(at):
                    yield Leaf(VARIABLE, token)
            elif token in self._literals:  # To give a literal a name changes nothing.
                yield from (self._value(part) for part in self._literals[token] if not is_structure(part))
            elif token not in _SPELLING:
                yield self._word(at)
                yield from (Leaf(VALUE, each.value_hash) for each in self._constants if self._reads(each, at))
        # These are read in text that has no tokens, or in no one statement.
        yield from (Leaf(VALUE, each.value_hash) for each in self._constants if each.name not in self._tokens)

    def _structure(self, token: str) -> Iterator[Leaf]:
        if token == _CLOSE:
            node_type = self._open_nodes.pop() if self._open_nodes else ""
            if _OPERATOR.fullmatch(node_type):  # JavaScript's `&&` and `||` are nodes and not tokens.
                yield Leaf(OPERATOR, node_type)
        else:
            node_type = token[1:]
            self._open_nodes.append(node_type)
        # `raise Error` is short for `raise Error()`.
        if not _SPELLING_NODE.search(node_type) and not self._raises:
            yield Leaf(STRUCTURE, token)

    def _word(self, at: int) -> Leaf:
        token = self._tokens[at]
        if token in _PUNCTUATION:
            return Leaf(STRUCTURE, token)
        if token in _KEYWORDS or self._open_nodes[-1:] == ["next"]:  # Ruby's `continue`.
            return Leaf(KEYWORD, token)
        if _OPERATOR.fullmatch(token):
            return Leaf(OPERATOR, token)
        name = plain_name(token)
        kind = CALL if self._is_called(at) else NAME
        if words_in(token) & self._text_words or (kind == CALL and _OPERATOR_CALL.fullmatch(name.lower())):
            return Leaf(kind, name)
        is_argument = any(node in node_types.ARGUMENT_LISTS for node in self._open_nodes)
        is_inner_call = kind == CALL and is_argument
        return Leaf(DETAIL if is_inner_call or self._following(at) in BEFORE_A_MEMBER else kind, name)

    def _fills_a_placeholder(self, at: int) -> bool:
        """Return True for the `x` of Rust's `format!("{}", x)`, which may as well be written `format!("{x}")`."""
        is_argument = self._tokens[at - 1] == "," and self._following(at) in (",", ")")
        return is_argument and self._is_in_macro() and any(map(_PLACEHOLDER.search, self._tokens[:at]))

    def _is_in_macro(self) -> bool:
        return "token_tree" in self._open_nodes

    def _following(self, at: int) -> str:
        return next((token for token in self._tokens[at + 1 :] if token != _CLOSE), "")

    def _is_called(self, at: int) -> bool:
        following = self._following(at)
        return following[1:] in node_types.ARGUMENT_LISTS or following == "!"

    def _reads(self, constant: ConstantRead, at: int) -> bool:
        """Return True if the token at this place stands for the constant's value, and is not only called."""
        if constant.name != self._tokens[at]:
            return False
        is_owner = self._following(at) in BEFORE_A_MEMBER and self._is_called(at + 2)
        is_called = self._is_called(at) or is_owner
        return not is_called or is_setting(constant.name, constant.words, self._text_words)

    def _value_with_variables(self, token: str) -> Iterator[Leaf]:
        """Take the variables out of a string such as `"Hello, $name"`, which some grammars leave in one piece."""
        found = [each for each in _INTERPOLATED.findall(token) if each in self._variable_names]
        yield self._value(_INTERPOLATED.sub(lambda each: "" if each[0] in found else each[0], token))
        yield from (Leaf(VARIABLE, name) for name in found)

    def _value(self, token: str) -> Leaf:
        if self._is_in_macro():
            token = _PLACEHOLDER_NAME.sub("{", token)
        wording = _PLACEHOLDER.sub("", token)
        pieces = wording.split()
        plain_words = sum(1 for piece in pieces if _PLAIN_WORD.fullmatch(piece))
        if plain_words < max(_MIN_MESSAGE_WORDS, _MIN_PLAIN_SHARE * len(pieces)) or _QUERY.search(wording):
            return Leaf(VALUE, token)
        return self._message(wording)

    def _message(self, wording: str) -> Leaf:
        """Of a message for people, only its numbers, its denials and the text's words count, so it may be reworded."""
        kept = (word for word in words_in(wording) if word in self._text_words or word.isdigit())
        return Leaf(VALUE, " ".join([*sorted(kept), *_DENIAL.findall(wording)]))


def _error_message_at(tokens: list[str], start: int) -> _Message | None:
    """Read a string of several words that opens at this token, without the values that are put into it."""
    if not is_structure(tokens[start]) or not _TEXT_NODE.search(tokens[start]):
        return None
    open_nodes: list[str] = []
    pieces = []
    for at, token in enumerate(tokens[start:], start):
        if token == _CLOSE:
            open_nodes.pop()
        elif is_structure(token):
            open_nodes.append(token)
        elif _TEXT_NODE.search(open_nodes[-1]):
            pieces.append(token)
        if not open_nodes:
            wording = _PLACEHOLDER.sub("", " ".join(pieces))
            return _Message(wording, at + 1) if len(wording.split()) >= _MIN_ERROR_WORDS else None
    return None


def plain_name(name: str) -> str:
    """Drop the underscores or the capital that makes a name private or public."""
    name = name.strip("_#")
    return name[:1].lower() + name[1:]
