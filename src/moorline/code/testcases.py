"""Reads a test file: its tests, what each one asserts, and anything that keeps them from running."""

import re
from collections import ChainMap, Counter
from keyword import iskeyword
from typing import NamedTuple

from tree_sitter import Node

from moorline.code.language import is_data, language_name, load_language
from moorline.code.naming import is_test
from moorline.code.nodes import field_text, first_operand, line, operands, raw, text
from moorline.code.parsing import syntax_tree
from moorline.code.tokens import Part, Scan, scan

OUTSIDE_TESTS = ""
_SCRIPTS = ("javascript", "typescript", "typescript.TSX")
PARSED = ("python", "go", "rust", "java", *_SCRIPTS)

_TEST_NAME = re.compile(
    r"(?:^|/)(?:tests?\.\w+|test[_-][^/]*|[^/]*[_.-](?:test|spec)s?\.\w+|[^/]*(?:Tests?|IT|Spec)\.\w+|Test[A-Z]\w*\.\w+)$"
)
_CALLS = {"call", "call_expression", "method_invocation", "macro_invocation"}
_FUNCTIONS = {"function_definition", "function_declaration", "function_item", "method_declaration"}
_GROUPS = {"class_definition", "class_declaration", "mod_item"}
_CLOSURES = {"lambda", "arrow_function", "function_expression", "func_literal", "closure_expression"}
_CLOSURES |= {"lambda_expression"}
_COLLECTIONS = {"list", "tuple", "set", "dictionary", "array", "object", "literal_value", "array_expression"}
_COLLECTIONS |= {"array_initializer", "element_value_array_initializer"}
_LITERAL = re.compile(r"(?:.*_literal|string|template_string|integer|float|number|true|false|none|null|nil)$")
# Maps each node that may keep its body from running to the field that holds its condition.
_GUARDS = {
    **dict.fromkeys(("if_statement", "if_expression", "elif_clause"), "condition"),
    **dict.fromkeys(("while_statement", "while_expression"), "condition"),
    **dict.fromkeys(("for_statement", "for_in_statement"), "right"),
    **dict.fromkeys(("for_expression", "enhanced_for_statement"), "value"),
    **dict.fromkeys(("boolean_operator", "binary_expression"), "left"),
    **dict.fromkeys(("else_clause", "except_clause", "catch_clause"), ""),
    **dict.fromkeys(("conditional_expression", "ternary_expression"), ""),
}
# Maps each kind of assignment to the fields that hold its target and its value.
_BINDINGS = {
    **dict.fromkeys(("assignment", "assignment_expression", "assignment_statement"), ("left", "right")),
    "short_var_declaration": ("left", "right"),
    "variable_declarator": ("name", "value"),
    "let_declaration": ("pattern", "value"),
}
_NAMES = re.compile(r"""\b([^\W\d]\w*)(\()?|"[^"\n]*"|'[^'\n]*'""")  # Strings are passed over.
_LAST_NAMES = re.compile(r"\b(\w+)\s*(?=[,)}]|$)")
_MOCKS = re.compile(r"(?:^|\.)(?:patch|patch\.object|setattr|spyOn|stub)$")
_MOCKS_A_MODULE = re.compile(r"(?:vi|jest)\.(?:mock|doMock)$|mock\.module$")
_STAND_IN = re.compile(r"(?i)mock|fake|stub|dummy")
_GO_FAILURE = re.compile(r"(?:t|b|tb|tt)\.(?:Error|Fatal|Fail)")
_LEAVES = {"return_statement", "return_expression", "continue_statement", "break_statement", "yield"}
_ASSERTS = re.compile(
    r"(?:^|\.)(?:_?assert\w*|debug_assert\w*|expect\w*|require(?=\.)|should|verify|raises|warns|fail\w*|panic)(?:$|[.(])"
    r"|^(?:t|b|tb|tt)\.(?:Error|Fatal|Fail|is$|not$|true$|false$|ok$|equal|deepEqual|throws)|^check[A-Z_]"
)
_SKIP_CALL = re.compile(
    r"^(?:(?:pytest|unittest|self|this|t|b|tb|ctx|context)\.)?(?:skip|skipTest|SkipTest|xfail|importorskip|Skipf?|SkipNow)$"
    r"|^pytest\.exit$|^(?:Assum\w+\.)?assum(?:e|ing)[A-Z]\w*$|^Assumptions\.abort$"
)
_EXIT_CALL = re.compile(
    r"(?:(?:os|sys|process|System|(?:std::)?process)(?:\.|::))?(?:_?[eE]xit|quit|SystemExit)\(0?\)"
)
_SKIP_MARK = re.compile(
    r"@[\w.]*(?:skip|xfail|expectedFailure|fixture|Disabled|Ignore|Enabled(?:If|On|For)|Test\s*\(.*(?:enabled|expected))"
    r"|#!?\[\s*(?:ignore|should_panic|cfg(?:_attr)?\s*\((?!test\)))",
    re.DOTALL,
)
# Any other Python decorator is free to put another function in the test's place.
_PLAIN_MARK = re.compile(r"@(?:(?:pytest\.)?mark\.|[\w.]*\bpatch\b)")
_SKIP_SETTING = re.compile(
    r"pytestmark\b.*(?:skip|xfail)|[\w.]*__(?:test|unittest_skip)__\b|collect_ignore", re.DOTALL
)
_PART_OF_TABLE = re.compile(r"^[\[(][\])]$|\.(?:slice|filter)\(.*\)$")
_TEST_MARK = re.compile(r"@(?:[\w.]*\.)?\w*Test(?:Factory)?\b|#\[\s*(?:\w+::)*\w*test(?:_case)?\b")
_SCRIPT_BLOCK = re.compile(r"([xf]?)(it|test|specify|describe|suite|context)((?:\.\w+)*)(?:[(`]|$)")
_SCRIPT_SKIP = re.compile(r"\.(?:skip|only|todo|fail|fixme|runIf)")


class Assertion(NamedTuple):
    hash: str  # Ignores formatting.
    meaning: str  # Like `hash`, but with variables replaced by their values, so it survives a rename.
    guards: tuple[str, ...]  # The conditions and handlers around it.
    exits: int  # How many ways out of the test come before it.
    # The functions whose results reach it, and the names it reads that the file does not set.
    inputs: frozenset[str]
    line: int
    text: str


class Case:
    """One test, or all the code in a file that is outside its tests."""

    def __init__(self, line: int, skips: tuple[str, ...] = ()) -> None:
        self.line = line
        self.skips = list(skips)
        self.assertions: list[Assertion] = []
        self.data: Counter[str] = Counter()  # The literals in its tables of cases.
        self.exits = 0


class _Value(NamedTuple):
    """The value that the file assigned to a name."""

    calls: frozenset[str] = frozenset()  # The outside functions that it came from.
    meaning: str = ""
    literal: Node | None = None


class _TestScope(NamedTuple):
    """The context of a syntax node: its test, the names in scope, and the conditions around it."""

    case: Case
    bound: ChainMap[str, _Value]  # The names set so far; an attribute's starts with a dot.
    names: tuple[str, ...] = ()
    skips: tuple[str, ...] = ()
    guards: tuple[str, ...] = ()
    conditions: tuple[str, ...] = ()
    collected: bool = True  # True if the runner would find a test defined here.
    in_table: bool = False
    nested: bool = False  # In a function of the test's own, whose `return` does not end the test.


def is_test_path(path: str) -> bool:
    is_prose = language_name(path) == "markdown" and re.search(r"(?i)(?:^|/)(?:specs?/|readme)", path)
    folder = path.rpartition("/")[0] + "/"
    in_tests = is_test(folder) or re.search("(?:^|/)(?:specs|__snapshots__)/", folder)
    return not is_prose and bool(in_tests or (is_named_as_test(path) and not is_data(path)))


def is_named_as_test(path: str) -> bool:
    return bool(_TEST_NAME.search(path))


def cases_in(path: str, source: bytes) -> dict[str, Case]:
    """Return the tests of a file by name. `path` must be in one of the `PARSED` languages."""
    return _TestFileReader(path, source).cases


class _TestFileReader:
    def __init__(self, path: str, source: bytes) -> None:
        self._name = language_name(path) or ""
        language = load_language(self._name)
        self._syntax = language.syntax
        # Rust keeps tests beside the code, whose own assertions are not a test's.
        self._tests_only = not is_test_path(path)
        self._imported: dict[str, list[str]] = {}
        tree, bound = syntax_tree(source, language), ChainMap[str, _Value]()
        # Tests run once the whole file is loaded, so the first reading only finds what it sets.
        for only_top in (True, False):
            self._rest = Case(1)
            self.cases = {OUTSIDE_TESTS: self._rest}
            stack = [(tree, _TestScope(self._rest, bound))]
            while stack:
                node, scope = stack.pop()
                inside = self._visit(node, scope)
                if inside and (not only_top or inside.case is self._rest):
                    stack += [(child, inside) for child in reversed(node.named_children)]

    def _hash(self, node: Node | None) -> str:
        return scan([node], self._syntax).hash if node else ""

    def _scan(self, node: Node, scope: _TestScope, *, by_meaning: bool) -> Scan:
        """Fingerprint a node. A variable that holds a literal counts as that literal, to protect `expected = 3`."""

        def spelled(name: Node) -> list[Part]:
            value = None if _is_label(name) else scope.bound.get(text(name))
            if value and value.literal:
                return [value.literal]
            return [value.meaning.encode() if by_meaning and value and value.meaning else raw(name)]

        return scan([node], self._syntax._replace(rewrites={**self._syntax.rewrites, "identifier": spelled}))

    def _bind(self, node: Node, scope: _TestScope) -> None:
        target, given = (node.child_by_field_name(name) for name in _BINDINGS[node.type])
        if given and given.type == "expression_list" and len(operands(given)) == 1:
            given = first_operand(given)
        calls, names = _origins(text(given), scope), _LAST_NAMES.findall(text(target))
        meaning = self._scan(given, scope, by_meaning=True).hash if given else ""
        literal = given if given and len(names) == 1 and _is_scalar(given) else None
        if "." in text(target):
            scope.bound.update({key: _Value(calls) for name in names for key in (name, f".{name}")})
        else:
            scope.bound.update(
                {name: _Value(calls, f"{meaning}{n}", literal) for n, name in enumerate(names)}
            )

    def _note_import(self, node: Node, scope: _TestScope) -> None:
        module = field_text(node, "source")[1:-1] or field_text(node, "module_name")
        names = self._imported[module] = (
            re.findall(r"\w+", text(node).replace(module, "", 1)) if module else []
        )
        if _STAND_IN.search(module):
            scope.bound.update(dict.fromkeys(names, _Value()))

    def _visit(self, node: Node, scope: _TestScope) -> _TestScope | None:
        """Record what a node means for its test. Return the scope for its children, or None to skip them."""
        kind, case = node.type, scope.case
        if kind in _FUNCTIONS or kind in _GROUPS or kind == "decorated_definition":
            return self._definition(node, scope)
        if self._tests_only and case is self._rest:
            return scope
        if kind in _BINDINGS:
            self._bind(node, scope)
        elif kind in ("import_statement", "import_from_statement"):
            self._note_import(node, scope)
        if kind in _CALLS or kind == "assert_statement":
            return self._call(node, scope)
        if kind in _CLOSURES:
            # Unless it is a test's body, whether it runs is up to the function that it is given to.
            call = node.parent and node.parent.parent
            callee = _callee(call) if call and call.type in _CALLS else ""
            is_body = bool(_SCRIPT_BLOCK.match(callee)) or callee.endswith(".Run")
            guards = scope.guards if is_body else (*scope.guards, callee.rpartition(".")[2] or "function")
            return scope._replace(guards=guards, nested=not is_body, in_table=False)
        guard = self._guard(node)
        if guard:
            condition = field_text(node, "condition")
            return scope._replace(guards=(*scope.guards, guard), conditions=(*scope.conditions, condition))
        if kind in _COLLECTIONS:
            return scope._replace(in_table=True)
        if scope.in_table and _LITERAL.match(kind) and kind != "composite_literal":
            case.data[self._hash(node)] += 1
            return None
        if kind in _LEAVES and not scope.nested and case is not self._rest:
            case.exits += 1
        elif skip := self._skip_statement(node):
            case.skips.append(skip)
        return scope

    def _guard(self, node: Node) -> str:
        kind = node.type
        if kind in _GUARDS:
            return kind + self._hash(node.child_by_field_name(_GUARDS[kind]) if _GUARDS[kind] else None)
        if kind == "try_statement":
            handlers = [child for child in node.children if child.type in ("except_clause", "catch_clause")]
            return "".join(map(self._hash, handlers))
        if kind == "with_statement" and re.search(r"suppress|[rR]aises", text(node.named_children[0])):
            return self._hash(node.named_children[0])
        return ""

    def _skip_statement(self, node: Node) -> str:
        """Return the text of a statement that switches tests off, or "" for any other node."""
        kind = node.type
        if (
            (kind == "assignment" and _SKIP_SETTING.match(text(node)))
            or (kind == "comment" and text(node).startswith(("//go:build", "// +build")))
            or (kind == "inner_attribute_item" and _SKIP_MARK.match(text(node)))
            or (
                kind == "raise_statement" and re.match(r"raise [\w.]*(?:SkipTest|SystemExit\s*$)", text(node))
            )
            or (kind == "delete_statement" and re.match(r"del\s+[tT]est", text(node)))
            or (kind == "assignment" and node.start_point.column == 0 and self._rebinds_test(node))
        ):
            return _brief(node)
        return ""

    def _rebinds_test(self, node: Node) -> bool:
        name = field_text(node, "left")
        return bool(name) and any(known.partition(".")[0] == name.partition(".")[0] for known in self.cases)

    def _definition(self, node: Node, scope: _TestScope) -> _TestScope | None:
        if node.parent and node.parent.type == "decorated_definition":
            return scope  # Its parent stood for it.
        defined = node.child_by_field_name("definition") or node
        name, marks = field_text(defined, "name"), _marks(node)
        skips = (*scope.skips, *(_brief(mark) for mark in marks if _SKIP_MARK.match(text(mark))))
        if self._name == "python" and name.lower().startswith("test"):
            skips += tuple(
                re.split(r"\b\(", _brief(m))[0]
                for m in marks
                if m.type == "decorator" and not _PLAIN_MARK.match(text(m))
            )
        if defined.type in _FUNCTIONS and (not scope.names or scope.case is not self._rest):
            scope.bound[name] = _Value(_origins(field_text(defined, "body"), scope))
        scope = scope._replace(bound=scope.bound.new_child())
        if text(defined).startswith("async def") and not re.search(
            "asyncio|anyio|trio", "".join(map(text, marks))
        ):
            skips = (*skips, "async def")  # Without a plugin, it is never awaited.
        if scope.case is not self._rest:
            return scope._replace(guards=(*scope.guards, "function"), nested=True)
        if defined.type in _GROUPS:
            if defined.type == "mod_item" and not defined.child_by_field_name("body") and "test" in name:
                self._open((*scope.names, f"mod {name}"), defined, skips)
            found = (
                self._name != "python" or name.startswith("Test") or bool(field_text(defined, "superclasses"))
            )
            return scope._replace(
                names=(*scope.names, name), skips=skips, collected=scope.collected and found
            )
        if self._name in ("python", "go"):
            runs = name.startswith("test" if self._name == "python" else ("Test", "Fuzz", "Example"))
        else:
            runs = any(_TEST_MARK.match(text(mark)) for mark in marks)
            runs |= self._name == "java" and not marks and name.startswith("test")
        if name == "TestMain":
            self._rest.skips.append(f"TestMain ({self._hash(node)[:6]})")
        if not runs or not scope.collected:
            return scope._replace(collected=self._name in _SCRIPTS)
        return scope._replace(case=self._open((*scope.names, name), defined, skips))

    def _open(self, names: tuple[str, ...], node: Node, skips: tuple[str, ...]) -> Case:
        name = ".".join(names)
        # In Python a second definition replaces the first; elsewhere both run.
        while name in self.cases and self._name != "python":
            name += "'"
        self.cases[name] = Case(line(node), skips)
        return self.cases[name]

    def _call(self, node: Node, scope: _TestScope) -> _TestScope | None:
        callee, case = _callee(node), scope.case
        block = _SCRIPT_BLOCK.match(callee) if self._name in _SCRIPTS else None
        arguments = node.child_by_field_name("arguments")
        given = arguments.named_children if arguments else []
        if block and given and given[0].type in ("string", "template_string") and case is self._rest:
            prefix, function, modifiers = block.groups()  # As in `xit`, or `describe.skip`.
            marked = prefix or _SCRIPT_SKIP.search(modifiers) or function in scope.bound
            options = [
                part for part in given if part.type == "object" and re.search("skip|todo|only", text(part))
            ]
            skips = (*scope.skips, *([block[0].rstrip("(`")] if marked else []), *map(_brief, options))
            names, scope = (*scope.names, text(given[0])[1:-1]), scope._replace(bound=scope.bound.new_child())
            if function in ("describe", "suite", "context") or ".describe" in modifiers:
                return scope._replace(names=names, skips=skips)
            return scope._replace(case=self._open(names, node, skips), nested=False)
        if _SKIP_CALL.search(callee) or _EXIT_CALL.fullmatch(text(node)) or _drops_cases(node, callee, given):
            case.skips.append(_brief(node))
        elif node.type == "assert_statement" or _ASSERTS.search(callee):
            case.assertions.append(self._assertion(node, callee, scope))
            return None
        elif _MOCKS.search(callee):
            patched = (_LAST_NAMES.findall(text(part)[1:-1]) for part in given[:2] if part.type == "string")
            scope.bound.update({name: _Value() for names in patched for name in names})
        elif _MOCKS_A_MODULE.match(callee) and given:
            scope.bound.update(dict.fromkeys(self._imported.get(text(given[0])[1:-1], ()), _Value()))
        return scope

    def _assertion(self, node: Node, callee: str, scope: _TestScope) -> Assertion:
        if _GO_FAILURE.match(callee):  # Go asserts with an `if`, and the call in it only words the failure.
            hash = meaning = "failure"
            inputs = _origins(" ".join(scope.conditions), scope)
        else:
            written = self._scan(node, scope, by_meaning=False)
            hash, meaning = written.hash, self._scan(node, scope, by_meaning=True).hash
            chains = (read.split(".") for read in written.reads)
            read = {name for first, *rest in chains for name in (first, *(f".{part}" for part in rest))}
            inputs = _origins(text(node), scope) | {name for name in read if name not in scope.bound}
        return Assertion(hash, meaning, scope.guards, scope.case.exits, inputs, line(node), _brief(node))


def _origins(code: str, scope: _TestScope) -> frozenset[str]:
    """Return the outside functions that this code calls, directly or through names that the file sets."""
    found: set[str] = set()
    for name, call in _NAMES.findall(code):
        if name in scope.bound:
            found |= scope.bound[name].calls
        elif call and not iskeyword(name):
            found.add(name)
    return frozenset(found)


def _is_scalar(node: Node) -> bool:
    """Return True for a literal with no names inside it, unlike a Go struct or a formatted string."""
    is_plain = all("string" in part.type or "escape" in part.type for part in node.named_children)
    return bool(_LITERAL.match(node.type)) and is_plain


def _is_label(name: Node) -> bool:
    """Return True if an identifier names an attribute or a keyword argument, and so is not a variable."""
    parent = name.parent
    return bool(parent and name in map(parent.child_by_field_name, ("attribute", "name", "field")))


def _callee(call: Node) -> str:
    if call.type == "method_invocation":
        return ".".join(filter(None, (field_text(call, "object"), field_text(call, "name"))))
    return "".join((field_text(call, "function") or field_text(call, "macro")).split())


def _drops_cases(call: Node, callee: str, given: list[Node]) -> bool:
    """Return True if a call marks a case as skipped, or gives a test only part of a table."""
    if callee.endswith((".parametrize", ".each")):
        return any(part.type == "subscript" or _PART_OF_TABLE.search(text(part)) for part in given[:2])
    return callee.endswith("param") and bool(re.search(r"marks\s*=.*(?:skip|xfail)", text(call), re.DOTALL))


def _marks(node: Node) -> list[Node]:
    """Return a definition's decorators, annotations or attributes."""
    marks = [child for child in node.named_children if child.type == "decorator"]
    for child in node.named_children:
        marks += child.named_children if child.type == "modifiers" else []
    before = node.prev_named_sibling
    while before and before.type in ("attribute_item", "line_comment", "block_comment"):
        marks.append(before)
        before = before.prev_named_sibling
    return marks


def _brief(node: Node) -> str:
    return " ".join(text(node)[:400].split())[:100]
