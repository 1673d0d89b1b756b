"""Finds the commands and writes that Python or JavaScript on a command line spells out in literals.

Nothing is worked out but a variable that was given a literal. Whatever else the code computes is not seen.
"""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from tree_sitter import Node, Parser

from moorline.code.grammars import grammar
from moorline.shell.commands import UNKNOWN, Call, Redirect, Script, is_known, locate, word_set
from moorline.shell.parser import nodes_in, text_of

_Value = str | list[str]
_Effect = Literal["run", "open", "write", "append", "remove", "remove all", "move", "copy"]


class _Language(NamedTuple):
    grammar: str
    # By module and function. The module is empty for a built-in function, and `_PATH_CLASS` for its methods.
    functions: dict[tuple[str, str], _Effect]


def _functions(module: str, effect: _Effect, names: str) -> dict[tuple[str, str], _Effect]:
    return {(module, name): effect for name in names.split()}


_PATH_CLASS = "Path"
_PYTHON = _Language(
    "tree_sitter_python.language",
    {
        **_functions("", "open", "open"),
        **_functions("subprocess", "run", "run call check_call check_output Popen getoutput getstatusoutput"),
        **_functions("os", "run", "system popen"),
        **_functions("os", "remove", "remove unlink"),
        **_functions("os", "move", "rename replace"),
        **_functions("shutil", "remove all", "rmtree"),
        **_functions("shutil", "move", "move"),
        **_functions("shutil", "copy", "copy copy2 copyfile"),
        **_functions(_PATH_CLASS, "open", "open"),
        **_functions(_PATH_CLASS, "write", "write_text write_bytes"),
        **_functions(_PATH_CLASS, "remove", "unlink"),
        **_functions(_PATH_CLASS, "move", "rename"),
    },
)
_JAVASCRIPT = _Language(
    "tree_sitter_javascript.language",
    {
        **_functions("child_process", "run", "exec execSync execFile execFileSync spawn spawnSync"),
        **_functions("fs", "write", "writeFile writeFileSync createWriteStream"),
        **_functions("fs", "append", "appendFile appendFileSync"),
        **_functions("fs", "remove", "unlink unlinkSync"),
        **_functions("fs", "remove all", "rm rmSync"),
        **_functions("fs", "move", "rename renameSync"),
        **_functions("fs", "copy", "copyFile copyFileSync"),
    },
)
_LANGUAGES = {"python": _PYTHON, "py": _PYTHON, "node": _JAVASCRIPT}
_PROGRAMS = {"remove": ["rm"], "remove all": ["rm", "-r"], "move": ["mv"], "copy": ["cp"]}

_MAX_CODE_CHARS = 100_000
_CALLS = ("call", "call_expression")
# Each of these nodes gives a new value to the names in its field `left`, `name`, `alias` or `parameter`.
_BINDINGS = word_set(
    """
    assignment augmented_assignment for_statement for_in_clause as_pattern aliased_import variable_declarator
    assignment_expression augmented_assignment_expression for_in_statement arrow_function
    """
)
_PARAMETERS = ("parameters", "lambda_parameters", "formal_parameters")
_ESCAPES = {"n": "\n", "t": "\t", "\n": "", "\\": "\\", "'": "'", '"': '"', "`": "`"}


class _Variable(NamedTuple):
    value: _Value
    source: str  # The code that it was given, such as `require("fs")`.


def effects_of_code(code: str, call: Call) -> list[Call | Script]:
    """Return what an interpreter's code would do, as the shell commands that do the same."""
    language = _LANGUAGES.get(call.program)
    if not language or len(code) > _MAX_CODE_CHARS or not any(name in code for _, name in language.functions):
        return []
    root = Parser(grammar(language.grammar)).parse(code.encode(errors="replace")).root_node
    # After a change of folder, it is not known where a relative path leads.
    caller = call._replace(stdin="", cwd=UNKNOWN if "chdir" in code else call.cwd)
    return list(_CodeReader(language, code, caller).effects(root))


class _CodeReader:
    def __init__(self, language: _Language, code: str, caller: Call) -> None:
        self._language = language
        self._code = code
        self._caller = caller
        self._variables: dict[str, _Variable] = {}

    def effects(self, root: Node) -> Iterator[Call | Script]:
        for node in nodes_in(root):
            if node.type in _CALLS:
                yield from self._effects_of_call(node)
            elif node.type in _BINDINGS:
                self._bind(node)
            elif node.type in _PARAMETERS:
                self._forget(node)

    def _bind(self, node: Node) -> None:
        if node.type == "aliased_import":
            target, given = _field(node, "alias"), _field(node, "name")
        else:
            target, given = _field(node, "left", "name", "alias", "parameter"), _field(node, "right", "value")
        if target is None:
            return
        variable = _Variable(self._value(given), text_of(given))
        self._forget(target)
        if not node.type.startswith(("for_", "augmented_")):
            self._variables[text_of(target)] = variable

    def _forget(self, names: Node) -> None:
        for node in nodes_in(names):
            if node.type == "identifier":
                self._variables.pop(text_of(node), None)

    def _effects_of_call(self, node: Node) -> list[Call | Script]:
        function = _field(node, "function")
        owner = _field(function, "object")
        name = text_of(_field(function, "attribute", "property") or function)
        for (module, known_name), effect in self._language.functions.items():
            if name == known_name and self._belongs_to(module, owner, name):
                arguments = [owner] if owner and module == _PATH_CLASS else []
                arguments += _positional_arguments(node)
                return self._as_commands(effect, [self._value(each) for each in arguments], node)
        return []

    def _belongs_to(self, module: str, owner: Node | None, name: str) -> bool:
        """Return True if the function is this module's, unlike the `remove` of a list."""
        if not module:
            return owner is None
        if owner is None:
            python_import = rf"from {module} import [^;\n]*\b{name}\b"
            javascript_import = rf"\b{name}\b[^;\n]*['\"](?:node:)?{module}\b"
            return re.search(f"{python_import}|{javascript_import}", self._code) is not None
        variable = self._variables.get(text_of(owner))
        source = variable.source if variable else text_of(owner)
        if module == _PATH_CLASS:
            return re.match(rf"(?:pathlib\.)?{_PATH_CLASS}\(", source) is not None
        imported = rf"(?:require|__import__)\(['\"](?:node:)?{module}(?:/promises)?['\"]\)"
        return re.fullmatch(rf"(?:{module}|{imported})(?:\.promises)?", source) is not None

    def _as_commands(self, effect: _Effect, values: list[_Value], node: Node) -> list[Call | Script]:
        first, second = [*values, UNKNOWN, UNKNOWN][:2]
        if effect == "run":
            return self._command(first, second, folder=self._option(node, "cwd"))
        if not isinstance(first, str) or not is_known(first) or not isinstance(second, str):
            return []
        if effect in _PROGRAMS:
            paths = [first, second] if effect in ("move", "copy") else [first]
            return [*self._caller.starting([*_PROGRAMS[effect], "--", *paths])]
        redirect = Redirect(first, second, append=effect == "append")
        if effect == "open":
            mode = self._option(node, "mode") or second
            if not re.search("[wax+]", mode):
                return []
            redirect = Redirect(first, UNKNOWN, append="a" in mode)
        caller = self._caller
        return [
            caller._replace(program="", arguments=(), executable="", redirects=(redirect,), parent=caller)
        ]

    def _command(self, first: _Value, second: _Value, folder: str) -> list[Call | Script]:
        """Read a command that is given as shell text, as a list of words, or as a program and a list."""
        caller = self._caller._replace(cwd=locate(folder, self._caller.cwd)) if folder else self._caller
        if isinstance(first, list):
            return [*caller.starting(first)]
        return [*caller.starting([first, *second])] if isinstance(second, list) else [Script(first, caller)]

    def _option(self, call: Node, name: str) -> str:
        """Return a keyword argument, or a key of an object of options. It is empty if it is not given."""
        for node in nodes_in(_field(call, "arguments") or call):
            if node.type in ("keyword_argument", "pair") and text_of(_field(node, "name", "key")) == name:
                return self._text(_field(node, "value"))
        return ""

    def _value(self, node: Node | None) -> _Value:
        if node is None:
            return UNKNOWN
        if node.type in ("list", "tuple", "array"):
            return [self._text(item) for item in node.named_children if item.type != "comment"]
        if node.type in ("string", "template_string"):
            return _string_value(node)
        if node.type in _CALLS and text_of(_field(node, "function")).removeprefix("pathlib.") == _PATH_CLASS:
            return "/".join(map(self._text, _positional_arguments(node))) or "."
        variable = self._variables.get(text_of(node)) if node.type == "identifier" else None
        return variable.value if variable else UNKNOWN

    def _text(self, node: Node | None) -> str:
        value = self._value(node)
        return value if isinstance(value, str) else UNKNOWN


def _field(node: Node | None, *names: str) -> Node | None:
    """Return the first of these fields that a node has. The two grammars name the same parts differently."""
    return next(filter(None, (node.child_by_field_name(name) for name in names)), None) if node else None


def _positional_arguments(call: Node) -> list[Node]:
    arguments = _field(call, "arguments")
    children = arguments.named_children if arguments else []
    return [child for child in children if child.type not in ("keyword_argument", "comment")]


def _string_value(node: Node) -> str:
    is_raw = "r" in text_of(node.children[0]).lower()
    pieces = []
    for child in node.named_children:
        if child.type in ("interpolation", "template_substitution"):
            pieces.append(UNKNOWN)
        elif child.type not in ("string_start", "string_end"):
            pieces.append(text_of(child))
    text = "".join(pieces)
    return text if is_raw else re.sub(r"(?s)\\(.)", lambda found: _ESCAPES.get(found[1], found[0]), text)
