"""Reads a shell command with the bash grammar, and lists the calls that it would make. Runs nothing."""

from __future__ import annotations

import os
import re

from tree_sitter import Node

from moorline.base.errors import Refused
from moorline.shell.commands import (
    PIPE,
    UNKNOWN,
    Call,
    Redirect,
    git_call,
    locate,
    program_name,
    read_options,
)
from moorline.shell.parser import DOCUMENT, TOO_MUCH, HereDocument, parse
from moorline.shell.wrappers import printed, script_of, wrapped

_MAX_CHARACTERS = 1_000_000
_MAX_STEPS = 20_000
_MAX_WORDS = 1_000

# Within a word being expanded, these mark the blanks and braces that were outside quotes.
_BLANK, _OPEN, _COMMA, _CLOSE = "\ue003\ue004\ue005\ue006"
_BRACES = str.maketrans("{,}", _OPEN + _COMMA + _CLOSE)
_PLAIN = str.maketrans(_OPEN + _COMMA + _CLOSE, "{,}")
_REDIRECTS = ("file_redirect", "herestring_redirect")
_IN_DOCUMENT = (
    r"\\[$`\\\n]|\$\((?P<command>(?:[^()]|\([^()]*\))++)\)|`(?P<quoted>[^`]+)`|\$\w+|\$\{[^{}$`]*\}"
)
_EXPANSIONS = ("simple_expansion", "expansion", "command_substitution", "arithmetic_expansion")


def calls_in(command: str, cwd: str, root: str | None = None) -> list[Call]:
    """Return every call that the command would make in `cwd`, in order. A launcher precedes what it starts.

    All branches count, since any of them may be taken. `root` is the top of the repository, and defaults
    to `cwd`. Raises `Refused` if the command is too long or too deeply nested to read.
    """
    reader = _Reader(root or cwd)
    try:
        reader.script(command, _Scope(cwd, {"HOME": os.path.expanduser("~")}), "")
    except RecursionError:
        raise Refused(TOO_MUCH) from None
    return reader.calls


def _text(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


class _Scope:
    """What one shell process knows."""

    def __init__(self, cwd: str, variables: dict[str, str]) -> None:
        self.cwd = cwd
        self.variables = variables

    def child(self) -> _Scope:
        return _Scope(self.cwd, dict(self.variables))


class _Reader:
    """Each method that reads a statement is given its standard input and returns its output."""

    def __init__(self, root: str) -> None:
        self.calls: list[Call] = []
        self._root = root
        self._documents: list[HereDocument] = []
        self._steps = 0
        self._mending = False

    def _spend(self, text: str = "") -> str:
        self._steps += 1 + len(text) // 1000
        if self._steps > _MAX_STEPS or len(text) > _MAX_CHARACTERS:
            raise Refused(TOO_MUCH)
        return text

    def script(self, text: str, scope: _Scope, stdin: str) -> str:
        return self._statement(parse(self._spend(text), self._documents), scope, stdin, [])

    def _statement(self, node: Node, scope: _Scope, stdin: str, redirects: list[Node]) -> str:
        self._spend()
        kind, children = node.type, node.named_children
        if kind == "redirected_statement":
            body = node.child_by_field_name("body")
            redirects = [child for child in children if child != body] + redirects
            if body is None:
                return self._command(None, scope, stdin, redirects)
            return self._statement(body, scope, stdin, redirects)
        if kind in ("list", "pipeline"):
            return self._chain(node, scope, stdin, redirects)
        if kind == "command" or redirects:
            return self._command(node, scope, stdin, redirects)
        if kind == "variable_assignment":
            self._assign(node, scope, stdin)
        elif kind == "unset_command":
            for name in children:
                scope.variables["".join(self._words([name], scope, stdin))] = ""
        elif kind == "for_statement":
            return self._loop(node, scope, stdin)
        elif kind == "ERROR" and not self._mending:
            self._mend(node, scope, stdin)
        else:
            own = scope.child() if kind == "subshell" or kind.endswith("_substitution") else scope
            return self._spend("".join([self._statement(child, own, stdin, []) for child in children]))
        return ""

    def _chain(self, node: Node, scope: _Scope, stdin: str, redirects: list[Node]) -> str:
        # The grammar nests `a && b && c` to the left, and hangs the last one's redirects on the whole.
        links = [node]
        while links[0].type == node.type and links[0].named_children:
            links[:1] = [link for link in links[0].named_children if link.type != "comment"]
        output = ""
        for link in links:
            own = redirects if link is links[-1] else []
            if node.type == "list":
                output += self._statement(link, scope, stdin, own)
            else:
                # It also puts the `cd x &&` of `cd x && a 2>&1 | b` inside the pipeline.
                stage = scope.child() if link.type == "command" else scope
                output = stdin = self._statement(link, stage, stdin, own)
        return output

    def _loop(self, node: Node, scope: _Scope, stdin: str) -> str:
        output = ""
        for value in self._words(node.children_by_field_name("value"), scope, stdin) or [UNKNOWN]:
            scope.variables[_text(node.child_by_field_name("variable"))] = value
            for body in node.children_by_field_name("body"):
                output += self._statement(body, scope, stdin, [])
        return output

    def _mend(self, node: Node, scope: _Scope, stdin: str) -> None:
        """The shell may accept what the grammar does not, so each piece of it is read by itself."""
        self._mending = True
        self._statement(node, scope, stdin, [])
        for piece in re.split(r"[;\n()]|&&|\|\|", _text(node)):
            self.script(piece, scope, stdin)
        self._mending = False

    def _assign(self, node: Node, scope: _Scope, stdin: str) -> None:
        value = self._expand(node.child_by_field_name("value"), scope, stdin).translate(_PLAIN)
        scope.variables[_text(node.child_by_field_name("name"))] = value.replace(_BLANK, " ")

    def _command(self, node: Node | None, scope: _Scope, stdin: str, redirects: list[Node]) -> str:
        """A simple command, or any other statement that has redirects."""
        compound = node if node and node.type != "command" else None
        parts = node.named_children if node and not compound else []
        words, targets, assigned = [], [], scope.child()
        pending = parts + redirects
        for part in pending:
            if part.type == "variable_assignment":
                self._assign(part, assigned, stdin)
            elif part.type in _REDIRECTS:
                stdin, written, others = self._redirect(part, scope, stdin)
                targets += written
                pending += others
            elif part.type in ("subshell", "ERROR"):
                self._statement(part, scope, stdin, [])
            elif part.type != "comment":
                words.append(part)
        name, *arguments = self._words(words, scope, stdin) or [""]
        call = Call(
            program_name(name), tuple(arguments), scope.cwd, stdin, (), (*assigned.variables.items(),), name
        )
        output = self._statement(compound, scope, stdin, []) if compound else self._run(call, scope)
        if not targets:
            return output
        written_to = (Redirect(target, output if own else UNKNOWN, add) for target, own, add in targets)
        self.calls.append(Call("", (), call.cwd, redirects=tuple(written_to)))
        return "" if any(own for _, own, _ in targets) else output

    def _redirect(
        self, node: Node, scope: _Scope, stdin: str
    ) -> tuple[str, list[tuple[str, bool, bool]], list[Node]]:
        """The new input; each target, whether it gets the output, and appends; and the nodes left to read."""
        if node.type == "herestring_redirect":
            return " ".join(self._words(node.named_children, scope, stdin)) + "\n", [], []
        operator = "".join(_text(c) for c in node.children if not c.is_named or c.type == "ERROR")
        # The grammar takes the arguments after a redirect for more destinations.
        destinations = node.children_by_field_name("destination")
        target = "".join(self._words(destinations[:1], scope, stdin)[:1])
        if ">" not in operator:
            return self._read(target, scope), [], destinations[1:]
        is_file = target and not (operator.endswith("&") and target.rstrip("-").isdecimal())
        is_output = _text(node.child_by_field_name("descriptor")) in ("", "1")
        return stdin, [(target, is_output, ">>" in operator)] if is_file else [], destinations[1:]

    def _read(self, target: str, scope: _Scope) -> str:
        if target.startswith(PIPE):
            return target[1:]
        found = re.fullmatch(f"{DOCUMENT}([0-9]{{1,6}})", target)
        if not found or int(found[1]) >= len(self._documents):
            return UNKNOWN
        text, expands = self._documents[int(found[1])]

        def filled(part: re.Match[str]) -> str:
            if command := part["command"] or part["quoted"]:
                return self.script(command, scope.child(), "").rstrip("\n")
            return _variable(part[0], scope) if part[0][0] == "$" else _unescape(part[0].encode())

        return self._spend(re.sub(_IN_DOCUMENT, filled, text)) if expands else text

    def _run(self, call: Call, scope: _Scope) -> str:
        self._spend()
        self.calls.append(call)
        if call.program in ("cd", "pushd", "popd", "set-location"):
            self._change_folder(call, scope)
        elif call.program == "git" and git_call(call).arguments == ("rev-parse", "--show-toplevel"):
            return self._root
        elif inner := wrapped(call):
            output = "".join([self._run(each, scope) for each in inner])
            return printed(call) if call.program == "find" else output
        elif script := script_of(call):
            text, parameters = script
            variables = dict(call.variables) | {str(place): value for place, value in enumerate(parameters)}
            variables["@"] = " ".join(parameters[1:]) or UNKNOWN
            in_place = call.program in ("eval", "source", ".")
            inside = scope if in_place else _Scope(call.cwd, variables)
            return self.script(text, inside, "" if text == call.stdin else call.stdin)
        return self._spend(printed(call))

    def _change_folder(self, call: Call, scope: _Scope) -> None:
        folder = "-" if call.program == "popd" else (read_options(call.arguments).operands or ["~"])[0]
        named = {"-": scope.variables.get("OLDPWD", UNKNOWN), "~": scope.variables["HOME"]}
        scope.variables["OLDPWD"] = scope.cwd
        scope.cwd = locate(named.get(folder, folder), scope.cwd)

    def _words(self, nodes: list[Node], scope: _Scope, stdin: str) -> list[str]:
        expanded: list[str] = []
        for place, node in enumerate(nodes):
            text = self._expand(node, scope, stdin)
            if place and (joint := _joint(nodes[place - 1], node)) is not None:
                expanded[-1] += joint + text
            else:
                expanded.append(text)
        words: list[str] = []
        for text in expanded:
            for choice in _expand_braces(text):
                words += filter(None, choice.split(_BLANK)) if _BLANK in choice else [choice]
        return words

    def _expand(self, node: Node | None, scope: _Scope, stdin: str) -> str:
        if node is None:
            return ""
        kind, text = node.type, _text(node)
        if kind == "raw_string":
            return text[1:-1]
        if kind == "ansi_c_string":
            return re.sub(r"\\(x[\da-fA-F]{1,2}|[0-7]{1,3}|.)", _escaped, text[2:-1])
        if kind == "string":
            if text == '"$@"':
                return scope.variables.get("@", UNKNOWN).replace(" ", _BLANK)
            return self._interpolate(node, scope, stdin)[1:-1]
        if kind in _EXPANSIONS:
            return re.sub(r"\s+", _BLANK, self._value(node, scope, stdin)) or _BLANK * _stands_alone(node)
        if kind == "process_substitution":
            return PIPE + self._statement(node, scope, stdin, [])
        if node.named_children:
            return self._spend("".join([self._expand(child, scope, stdin) for child in node.children]))
        home = scope.variables["HOME"] if text == "~" or text.startswith("~/") else ""
        bare = text[1:] if home else text
        return home + re.sub(r"(?s)\\(.)|[{,}]", lambda found: found[1] or found[0].translate(_BRACES), bare)

    def _interpolate(self, node: Node, scope: _Scope, stdin: str) -> str:
        """Text between double quotes, with its expansions filled in."""
        source, pieces, position = node.text or b"", [], 0
        for child in node.named_children:
            if child.type in _EXPANSIONS:
                # The grammar counts the blanks before an expansion as part of it.
                start = child.end_byte - node.start_byte - len((child.text or b"").lstrip())
                pieces += [_unescape(source[position:start]), self._value(child, scope, stdin)]
                position = child.end_byte - node.start_byte
        return self._spend("".join(pieces) + _unescape(source[position:]))

    def _value(self, node: Node, scope: _Scope, stdin: str) -> str:
        if node.type == "command_substitution":
            return self._statement(node, scope, stdin, []).rstrip("\n")
        self._statement(node, scope, stdin, [])  # For the commands nested in `${a:-$(b)}`.
        return _variable(_text(node).strip(), scope)


def _variable(expansion: str, scope: _Scope) -> str:
    found = re.fullmatch(r"\$(\w+|@)|\$\{(\w+|@)(?::?[-=]([\w./-]+)|:?[-=?].*|%/)?\}", expansion)
    if not found:
        return UNKNOWN
    name = found[1] or found[2]
    return scope.cwd if name == "PWD" else scope.variables.get(name, found[3] or UNKNOWN)


def _stands_alone(node: Node) -> bool:
    return node.parent is not None and node.parent.type in ("command", "command_name")


def _joint(before: Node, after: Node) -> str | None:
    """The grammar may end a word at an escaped blank or line end. This is what joins the halves, if so."""
    parent = after.parent
    if parent is None or before.parent != parent or (after.start_byte - before.end_byte) % 2:
        return None
    gap = (parent.text or b"")[before.end_byte - parent.start_byte : after.start_byte - parent.start_byte]
    return gap[1::2].decode().replace("\n", "") if re.fullmatch(rb"(?:\\\s)*", gap) else None


def _unescape(source: bytes) -> str:
    return re.sub(r'\\([$`"\\])|\\\n', r"\1", source.decode(errors="replace"))


def _escaped(found: re.Match[str]) -> str:
    code = found[1]
    if code[0] in "01234567" or (code[0] == "x" and code[1:]):
        return chr(int(code[1:], 16) if code[0] == "x" else int(code, 8))
    return {"n": "\n", "t": "\t"}.get(code, code)


def _expand_braces(text: str) -> list[str]:
    words, pending = [], [text]
    while pending:
        word = pending.pop()
        found = _COMMA in word and re.search(f"{_OPEN}([^{_OPEN}{_CLOSE}]*){_CLOSE}", word)
        if not found:
            words.append(word.translate(_PLAIN))
            continue
        choices = found[1].split(_COMMA) if _COMMA in found[1] else [f"{{{found[1]}}}"]
        pending += [word[: found.start()] + choice + word[found.end() :] for choice in reversed(choices)]
        if len(words) + len(pending) > _MAX_WORDS:
            raise Refused(TOO_MUCH)
    return words
