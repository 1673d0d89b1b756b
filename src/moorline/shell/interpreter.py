"""Walks a shell command as bash would, and lists the calls that it would make. It runs nothing."""

import os
import re
from contextlib import suppress
from typing import NamedTuple

from tree_sitter import Node

from moorline.base.errors import Refused
from moorline.shell import branches, quoting
from moorline.shell.commands import (
    PIPE,
    UNKNOWN,
    Call,
    Redirect,
    Script,
    is_known,
    locate,
    program_name,
    read_options,
)
from moorline.shell.expansion import Expander
from moorline.shell.file_effects import changes_files
from moorline.shell.guesses import guessed_commands
from moorline.shell.launchers import launched_by
from moorline.shell.output import printed
from moorline.shell.parser import DOCUMENT, TOO_COMPLEX, HereDocument, parse, text_of
from moorline.shell.project_scripts import project_scripts
from moorline.shell.scope import Scope, WorkLimit

_MAX_STEPS = 20_000
_MAX_STEPS_IN_SCRIPT_FILES = 5_000
_REDIRECTS = ("file_redirect", "herestring_redirect")
_EXPANSION_IN_DOCUMENT = re.compile(
    r"\\[$`\\\n]|\$\((?P<command>(?:[^()]|\([^()]*\))++)\)|`(?P<backticks>[^`]+)`|\$\w+|\$\{[^{}$`]*\}"
)


def calls_in(
    command: str, cwd: str, root: str | None = None, *, indirect: bool = False, script_files: bool = False
) -> list[Call]:
    """Return every call that the command would make in `cwd`, in order. A launcher precedes what it starts.

    `root` is the top of the repository, and defaults to `cwd`. `indirect` adds the calls in containers, on other
    machines and behind unknown programs. `script_files` adds those in Makefiles, package scripts and the like.
    Raises `Refused` if the command is too long or too deeply nested to read.
    """
    interpreter = _Interpreter(root or cwd, indirect=indirect, script_files=script_files)
    try:
        interpreter.script(command, Scope(cwd, {"HOME": os.path.expanduser("~")}), stdin="")
    except RecursionError:
        raise Refused(TOO_COMPLEX) from None
    return interpreter.calls


class _OutputFile(NamedTuple):
    path: str
    gets_stdout: bool
    append: bool


class _Redirected(NamedTuple):
    stdin: str
    files: list[_OutputFile]
    arguments: list[Node]  # Words after the redirect, which the grammar takes for more of its targets.


class _Interpreter:
    """Each method that reads a statement is given its standard input, and returns what it would print."""

    def __init__(self, root: str, *, indirect: bool, script_files: bool) -> None:
        self.calls: list[Call] = []
        self._root = root
        self._follows_indirect = indirect
        self._follows_script_files = script_files
        self._documents: list[HereDocument] = []
        self._limit = WorkLimit(_MAX_STEPS)
        self._script_file_limit = WorkLimit(_MAX_STEPS_IN_SCRIPT_FILES)
        self._scripts_read: set[tuple[str, str, tuple[str, ...] | None]] = set()
        self._running: set[str] = set()  # The functions and aliases being read, which may call themselves.
        self._in_syntax_error = False
        self._disk_is_current = True

    def script(self, text: str, scope: Scope, stdin: str) -> str:
        return self._statement(parse(self._limit.spend(text), self._documents), scope, stdin)

    def _expander(self, scope: Scope, stdin: str) -> Expander:
        return Expander(scope, self._limit, run=lambda node: self._statement(node, scope, stdin))

    def _statement(self, node: Node, scope: Scope, stdin: str, redirects: tuple[Node, ...] = ()) -> str:
        self._limit.spend()
        kind = node.type
        if kind == "redirected_statement":
            body = node.child_by_field_name("body")
            redirects = (*(child for child in node.named_children if child != body), *redirects)
            if body is None:
                return self._command(None, scope, stdin, redirects)
            return self._statement(body, scope, stdin, redirects)
        if kind == "list":
            return self._list(node, scope, stdin, redirects)
        if kind == "pipeline":
            return self._pipeline(node, scope, stdin, redirects)
        if kind == "command" or redirects:
            return self._command(node, scope, stdin, redirects)
        if kind == "for_statement":
            return self._for_loop(node, scope, stdin)
        if kind == "if_statement":
            return self._if(node, scope, stdin)
        if kind == "case_statement" and scope.in_script_file:
            return self._each(branches.chosen_case_items(node, self._expander(scope, stdin)), scope, stdin)
        if kind == "variable_assignment":
            self._assign(node, scope, stdin)
        elif kind == "unset_command":
            scope.variables.update(dict.fromkeys(self._expander(scope, stdin).words(node.named_children), ""))
        elif kind == "function_definition":
            self._define_function(node, scope, stdin)
        elif kind == "ERROR" and not self._in_syntax_error:
            self._syntax_error(node, scope, stdin)
        else:
            is_subshell = kind == "subshell" or kind.endswith("_substitution")
            return self._each(node.named_children, scope.subshell() if is_subshell else scope, stdin)
        return ""

    def _each(self, nodes: list[Node], scope: Scope, stdin: str) -> str:
        return self._limit.spend("".join([self._statement(node, scope, stdin) for node in nodes]))

    def _list(self, node: Node, scope: Scope, stdin: str, redirects: tuple[Node, ...]) -> str:
        """Read `a && b || c`. The grammar hangs the last link's redirects on the whole."""
        links = _links_of(node)
        outcomes, output = branches.BOTH, ""
        for link in links:
            operator = link.prev_sibling.type if link.prev_sibling else ""
            if outcomes.failure if operator == "||" else outcomes.success:
                output += self._statement(link, scope, stdin, redirects if link is links[-1] else ())
                outcomes = self._outcomes(link, scope, stdin) if link is links[0] else branches.BOTH
        return output

    def _pipeline(self, node: Node, scope: Scope, stdin: str, redirects: tuple[Node, ...]) -> str:
        links = _links_of(node)
        for link in links:
            # The grammar puts the `cd x &&` of `cd x && a 2>&1 | b` inside the pipeline, and it must last.
            stage = scope.subshell() if link.type == "command" else scope
            stdin = self._statement(link, stage, stdin, redirects if link is links[-1] else ())
        return stdin

    def _if(self, node: Node, scope: Scope, stdin: str) -> str:
        """Read an `if` statement, or one of its `elif` clauses."""
        output = ""
        for clause in (node, *(child for child in node.children if child.type.endswith("_clause"))):
            then = next((child.start_byte for child in clause.children if child.type == "then"), 0)
            statements = [child for child in clause.named_children if not child.type.endswith("_clause")]
            conditions = [child for child in statements if child.start_byte < then]
            output += self._each(conditions, scope, stdin)
            outcomes = self._outcomes(conditions[-1], scope, stdin) if conditions else branches.BOTH
            if outcomes.success:
                output += self._each(statements[len(conditions) :], scope, stdin)
            if not outcomes.failure:
                break
        return output

    def _outcomes(self, condition: Node, scope: Scope, stdin: str) -> branches.Outcomes:
        expander = self._expander(scope, stdin)
        return branches.outcomes_of(condition, scope, expander, disk_is_current=self._disk_is_current)

    def _for_loop(self, node: Node, scope: Scope, stdin: str) -> str:
        output = ""
        for value in self._expander(scope, stdin).words(node.children_by_field_name("value")) or [UNKNOWN]:
            scope.variables[text_of(node.child_by_field_name("variable"))] = value
            output += self._each(node.children_by_field_name("body"), scope, stdin)
        return output

    def _define_function(self, node: Node, scope: Scope, stdin: str) -> None:
        body = node.child_by_field_name("body")
        if body is not None:
            scope.functions[text_of(node.child_by_field_name("name"))] = body
        if not scope.in_script_file:  # An agent's shell may live on, so a later command can call it.
            self._each(node.named_children, scope, stdin)

    def _syntax_error(self, node: Node, scope: Scope, stdin: str) -> None:
        """Read each piece of a syntax error by itself, since the shell may accept what the grammar does not."""
        self._in_syntax_error = True
        try:
            self._statement(node, scope, stdin)
            for piece in () if scope.in_script_file else re.split(r"[;\n()]|&&|\|\|", text_of(node)):
                self.script(piece, scope, stdin)
        finally:
            self._in_syntax_error = False

    def _assign(self, node: Node, scope: Scope, stdin: str) -> None:
        value = self._expander(scope, stdin).one_word(node.child_by_field_name("value"))
        scope.variables[text_of(node.child_by_field_name("name"))] = value

    def _command(self, node: Node | None, scope: Scope, stdin: str, redirects: tuple[Node, ...]) -> str:
        """Read a simple command, or any other statement that has redirects."""
        is_simple = node is not None and node.type == "command"
        parts = [*(node.named_children if node and is_simple else []), *redirects]
        word_nodes: list[Node] = []
        files: list[_OutputFile] = []
        environment = scope.subshell()  # `A=1 program` sets A for that program alone.
        for part in parts:
            if part.type == "variable_assignment":
                self._assign(part, environment, stdin)
            elif part.type in _REDIRECTS:
                redirected = self._redirect(part, scope, stdin)
                stdin = redirected.stdin
                files += redirected.files
                parts += redirected.arguments
            elif part.type in ("subshell", "ERROR"):
                self._statement(part, scope, stdin)
            elif part.type != "comment":
                word_nodes.append(part)
        words = self._expander(scope, stdin).words(word_nodes) or [""]
        call = _new_call(words, scope, stdin, environment.variables)
        output = self._statement(node, scope, stdin) if node and not is_simple else self._run(call, scope)
        if not files:
            return output
        written = tuple(
            Redirect(file.path, output if file.gets_stdout else UNKNOWN, file.append) for file in files
        )
        self.calls.append(
            call._replace(program="", arguments=(), executable="", redirects=written, parent=call)
        )
        return "" if any(file.gets_stdout for file in files) else output

    def _redirect(self, node: Node, scope: Scope, stdin: str) -> _Redirected:
        expander = self._expander(scope, stdin)
        if node.type == "herestring_redirect":
            return _Redirected(" ".join(expander.words(node.named_children)) + "\n", [], [])
        operator = "".join(
            text_of(child) for child in node.children if not child.is_named or child.type == "ERROR"
        )
        destinations = node.children_by_field_name("destination")
        target = "".join(expander.words(destinations[:1])[:1])
        if ">" not in operator:
            return _Redirected(self._input_from(target, scope), [], destinations[1:])
        copies_descriptor = operator.endswith("&") and target.rstrip("-").isdecimal()
        gets_stdout = text_of(node.child_by_field_name("descriptor")) in ("", "1")
        files = (
            [_OutputFile(target, gets_stdout, append=">>" in operator)]
            if target and not copies_descriptor
            else []
        )
        return _Redirected(stdin, files, destinations[1:])

    def _input_from(self, target: str, scope: Scope) -> str:
        """Return the text that `< target` supplies. It is known for `<(...)` and for a here-document."""
        if target.startswith(PIPE):
            return target[1:]
        number = re.fullmatch(f"{DOCUMENT}([0-9]{{1,6}})", target)
        if not number or int(number[1]) >= len(self._documents):
            return UNKNOWN
        document = self._documents[int(number[1])]

        def expanded(found: re.Match[str]) -> str:
            command = found["command"] or found["backticks"]
            if command:
                return self.script(command, scope.subshell(), stdin="").rstrip("\n")
            if found[0].startswith("$"):
                return quoting.variable_value(found[0], scope.variables, scope.cwd)
            return quoting.double_quoted_text(found[0].encode())

        if not document.expands:
            return document.text
        return self._limit.spend(_EXPANSION_IN_DOCUMENT.sub(expanded, document.text))

    def _run(self, call: Call, scope: Scope) -> str:
        """Record a call, then follow whatever it starts."""
        self._limit.spend()
        self.calls.append(call)
        if changes_files(call.program):
            self._disk_is_current = False
        _apply_builtin(call, scope)
        name = call.executable
        if (name in scope.functions or name in scope.aliases) and name not in self._running:
            return self._run_function_or_alias(call, scope)
        if self._follows_script_files:
            self._read_project_scripts(call, scope)
        launched = launched_by(call)
        output = "".join([self._follow(each, scope) for each in launched])
        if self._follows_indirect and not launched:
            for guess in guessed_commands(call):
                self._follow(guess, scope.subshell())
        prints_for_itself = not launched or call.program == "find"
        return self._limit.spend(printed(call, self._root) if prints_for_itself else output)

    def _follow(self, started: Call | Script, scope: Scope) -> str:
        call = started if isinstance(started, Call) else started.caller
        if call.indirect and not (self._follows_indirect or call.script_file):
            return UNKNOWN
        if isinstance(started, Call):
            return self._run(started, scope)
        if call.program not in ("eval", "source", "."):  # Only these run their text in the same shell.
            variables = {"HOME": scope.variables["HOME"], **dict(call.variables)}
            scope = Scope(call.cwd, variables, call)
            name = started.parameters[0] if started.parameters else UNKNOWN
            scope.variables.update(dict.fromkeys(("0", "BASH_SOURCE"), name))
            scope.set_arguments(started.parameters[1:] if started.parameters else None)
        return self.script(started.text, scope, "" if started.text == call.stdin else call.stdin)

    def _run_function_or_alias(self, call: Call, scope: Scope) -> str:
        name, outer_arguments = call.executable, scope.arguments()
        self._running.add(name)
        scope.set_arguments(call.arguments)
        try:
            if name in scope.functions:
                return self._statement(scope.functions[name], scope, call.stdin)
            return self.script(f'{scope.aliases[name]} "$@"', scope, call.stdin)
        finally:
            scope.set_arguments(outer_arguments)
            self._running.remove(name)

    def _read_project_scripts(self, call: Call, scope: Scope) -> None:
        """Follow a make target, package script or script file, as far as the limit for those allows.

        Unlike a typed command, one that is too long is not refused: the agent could not make it shorter.
        """
        outer_limit, self._limit = self._limit, self._script_file_limit
        with suppress(Refused, RecursionError):
            for script in project_scripts(call):
                key = (script.text, script.caller.cwd, script.parameters)
                if key not in self._scripts_read:
                    self._scripts_read.add(key)
                    self._follow(script, scope.subshell())
        self._limit = outer_limit


def _links_of(chain: Node) -> list[Node]:
    """Flatten a list or pipeline, which the grammar nests to the left."""
    links = [chain]
    while links[0].type == chain.type and links[0].named_children:
        links[:1] = [link for link in links[0].named_children if link.type != "comment"]
    return links


def _new_call(words: list[str], scope: Scope, stdin: str, variables: dict[str, str]) -> Call:
    name, *arguments = words
    call = Call(
        program=program_name(name),
        arguments=tuple(arguments),
        cwd=scope.cwd,
        stdin=stdin,
        variables=tuple(variables.items()),
        executable=name,
        parent=scope.caller,
    )
    if scope.caller is None:
        return call
    caller = scope.caller
    return call._replace(indirect=caller.indirect, certainty=caller.certainty, script_file=caller.script_file)


def _apply_builtin(call: Call, scope: Scope) -> None:
    """Make the change to the shell's own state that `cd`, `read`, `shift` or `alias` would make."""
    if call.program in ("cd", "pushd", "popd", "set-location"):
        folder = "-" if call.program == "popd" else (read_options(call.arguments).operands or ["~"])[0]
        shortcuts = {"-": scope.variables.get("OLDPWD", UNKNOWN), "~": scope.variables["HOME"]}
        scope.variables["OLDPWD"] = scope.cwd
        scope.cwd = locate(shortcuts.get(folder, folder), scope.cwd)
    elif call.program == "read":
        # In `list | while read name`, the first line stands for all of them.
        names = read_options(call.arguments, "-d -n -p -t -u").operands
        first_line = call.stdin.partition("\n")[0] if len(names) == 1 else ""
        scope.variables.update(dict.fromkeys(names, first_line or UNKNOWN))
    elif call.program == "shift":
        arguments = scope.arguments()
        scope.set_arguments(arguments[1:] if arguments and not call.arguments else None)
    elif call.program == "alias":
        definitions = (word.partition("=") for word in call.arguments if "=" in word and is_known(word))
        scope.aliases.update({name: text for name, _, text in definitions})
