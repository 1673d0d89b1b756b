"""What `compare` says after an edit: constants, calls, classes, moves and broken files."""

import pytest

from moorline.code import parsing
from moorline.code.values import Stamp

CONSTANTS = [
    # How the function is written, and whether it reads the module's `limit`.
    ("def f(): return limit", True),
    ("def f(): return limit.real", True),
    ("def f(): return f'{limit}'", True),
    ("def f(limit=limit): return limit", True),
    ("def f(limit=1, other=limit): return other", True),
    ("@retry(limit)\ndef f(limit): pass", True),
    ("def f():\n global limit\n limit = limit + 1", True),
    ("def f():\n [limit for limit in x]\n return limit", True),
    ("def f():\n g(lambda limit: 1)\n return limit", True),
    ("def f():\n class A:\n  limit = 1\n  def g(self): return limit", True),
    ("def f(limit): return limit", False),
    ("def f(*limit: int): return limit", False),
    ("def f():\n a, limit = 1, 2\n return limit", False),
    ("def f():\n with x as limit: return limit", False),
    ("def f(a: limit) -> limit:\n b: limit = 1", False),
    ("def f(): return g(limit=1).limit", False),
]


@pytest.mark.parametrize(("function", "reads"), CONSTANTS)
def test_python_constants(code, function, reads):
    found = code.after({"a.py": f"limit = 30\n{function}\n"}, {"a.py": ("30", "40")}, "a.py::f")
    assert found.state == ("changed" if reads else "same")


@pytest.mark.parametrize(
    ("path", "text", "reads"),
    [
        ("a.js", "const N = 30\nfunction f() { return {N} }", True),
        ("a.js", "const {N} = load(30)\nconst f = () => N", True),
        ("a.js", "const N = 30\nfunction f() { { const N = 1 } return N }", True),
        ("a.js", "const N = 30\nfunction f({a = N}) {}", True),
        ("a.js", "const N = 30\nfunction f({a: N}) { return N }", False),
        ("a.js", "const N = 30\nconst f = N => x.N + N", False),
        ("a.ts", "enum E { A = 30, B }\nfunction f() { return E.B }", True),
        ("a.ts", "enum E { A = 30, B = 1 }\nfunction f() { return E.B }", False),
        ("a.ts", "namespace S { export const N = 30 }\nfunction f() { return S.N }", True),
        ("a.ts", "const N = 30\nfunction f(a: typeof N) {}", False),
        ("a.go", "const (\nA = iota + 30\nB\n)\nfunc f() int { return B }", True),
        ("a.go", "const A, B = 30, 1\nfunc f() int { return B }", False),
        ("a.go", "var N = 30\nfunc f() int { N := N + 1; return N }", True),
        ("a.go", "var N = 30\nfunc f() int { N := 1; return N }", False),
        ("a.go", "//go:embed 30.txt\nvar N string\nfunc f() string { return N }", True),
    ],
)
def test_constants_in_other_languages(code, path, text, reads):
    found = code.after({path: text + "\n"}, {path: ("30", "40")}, f"{path}::f")
    assert found.state == ("changed" if reads else "same")


def test_constants_are_followed_one_hop_and_by_value_alone(code):
    files = {"a.py": "A = 1\nB: int = A + 1\ndef f(): return B\n"}
    assert code.after(files, {"a.py": ("A = 1", "A = 2")}, "a.py::f").state == "same"
    assert code.after(files, {"a.py": ("A = 1", "A = 2")}, "a.py::B").state == "changed"
    assert code.after(files, {"a.py": (": int", ": Final")}, "a.py::f").state == "same"
    assert code.after(files, {"a.py": ("def", "B += 1\ndef")}, "a.py::f").state == "changed"
    assert code.after(files, {"a.py": ("B: int = A + 1", "")}, "a.py::f").state == "changed"


def test_a_new_line_in_an_iota_block_changes_the_later_values(code):
    files = {"a.go": "const (\nA = iota\nB\n)\nfunc f() int { return B }\n"}
    assert code.after(files, {"a.go": ("B\n)", "X\nB\n)")}, "a.go::f").state == "changed"
    assert code.after(files, {"a.go": ("B\n)", "B\nX\n)")}, "a.go::f").state == "same"


PYTHON = {
    "src/shop/__init__.py": "from .net import *\nfrom .net import post as send\n",
    "src/shop/net.py": "N = 30\ndef post(): return 50\nclass Base:\n M = 30\n def go(self): return 50\n",
}
SCRIPT = {
    "lib/index.ts": "export * from './net'\nexport { post as send } from './net.js'\n",
    "lib/net.ts": "export const N = 30\nexport function post() { return 50 }\n"
    "export default class Base { M = 30; go() { return 50 } }\n",
}
COMMON = {"lib/net.js": "const M = 30\nfunction post() { return 50 }\nmodule.exports = { N: M, post }\n"}
GO = {
    "go.mod": "module example.com/shop\n",
    "net/a.go": "package net\ntype Base struct{}\n",
    "net/net.go": "package net\nconst N = 30\nfunc Post() int { return 50 }\nfunc (b *Base) Go() int { return 50 }\n",
}
ACROSS = [
    (PYTHON, "app.py::f", "from shop.net import N, post\ndef f(): post(N)"),
    (PYTHON, "app.py::f", "import shop.net\ndef f(): shop.net.post(shop.net.N)"),
    (PYTHON, "app.py::f", "from shop import net as n\ndef f(): n.post(n.N)"),
    (PYTHON, "app.py::f", "def f():\n from shop import N, send\n send(N)"),
    (PYTHON, "src/shop/b.py::A.f", "from . import net\nclass A(net.Base):\n def f(self): self.go(self.M)"),
    (PYTHON, "app.py::A.go", "from shop import Base\nclass A(Base):\n def go(self): super().go(A.M)"),
    (SCRIPT, "app.ts::f", "import { N, send } from './lib'\nconst f = () => send(N)"),
    (SCRIPT, "app.ts::f", "import * as net from './lib/net'\nfunction f() { net.post(net.N) }"),
    (SCRIPT, "app.ts::A.f", "import B from './lib/net'\nclass A extends B { f() { this.go(this.M) } }"),
    (COMMON, "app.js::f", "const { N, post } = require('./lib/net')\nexports.f = function () { post(N) }"),
    (COMMON, "app.js::f", "const net = require('./lib/net')\nfunction f() { net.post(net.N) }"),
    (COMMON, "app.mjs::f", "import net from './lib/net.js'\nfunction f() { net.post(net.N) }"),
    (GO, "main.go::f", 'package main\nimport "example.com/shop/net"\nfunc f() { net.Post(net.N) }'),
    (GO, "net/b.go::f", "package net\nfunc f() { Post(N) }"),
    (GO, "net/b.go::A.f", "package net\ntype A struct{ *Base }\nfunc (a A) f() { a.Go(N) }"),
]


@pytest.mark.parametrize(("library", "anchor", "text"), ACROSS)
def test_constants_and_calls_are_followed_across_files(code, library, anchor, text):
    files = {**library, anchor.partition("::")[0]: text + "\n"}
    home = list(library)[-1]
    assert code.after(files, {home: ("30", "40")}, anchor).state == "changed"
    state, detail = code.after(files, {home: ("50", "60")}, anchor)
    assert state == "suspect"
    assert detail.lower() in ("calls `post`, which changed", "calls `base.go`, which changed")
    assert code.after(files, {home: files[home] + "\n\n"}, anchor).state == "same"


def test_only_direct_calls_make_a_function_suspect(code):
    files = {
        "a.py": "def h(): return 1\ndef g(): return h()\ndef f(): return g(), A()\nclass A:\n def __init__(s): 5\n"
    }
    assert code.after(files, {"a.py": ("1", "2")}, "a.py::f").state == "same"
    assert code.after(files, {"a.py": ("def g", "def k")}, "a.py::f") == (
        "suspect",
        "calls `g`, which is gone",
    )
    assert code.after(files, {"a.py": ("5", "6")}, "a.py::f").detail == "calls `A.__init__`, which changed"


def test_circles_of_imports_and_bases_end(code):
    view = code.write(
        {
            "a.py": "from b import *\nfrom b import X, B\nclass A(B):\n def f(self): return X, Y, self.z\n",
            "b.py": "from a import *\nfrom a import X, A\nclass B(A): pass\n",
        }
    )
    assert view.compare("a.py", "A.f", view.stamp("a.py", "A.f")).state == "same"


ORDER = """
RATE = 20
@model
class Order(Base):
    'Doc.'
    currency = 'EUR'
    rate = RATE
    class Meta:
        ordering = 'id'
    @property
    def total(self): return 1
    @total.setter
    def total(self, value): self.set(2)
    def pay(self): return 3
"""


@pytest.mark.parametrize(
    ("edit", "state", "detail"),
    [
        (("(Base)", "(Other)"), "changed", "changed its header"),
        (("@model", "@table"), "changed", "changed its header"),
        (("EUR", "USD"), "changed", "changed its field `currency`"),
        (("20", "21"), "changed", "changed its field `rate`"),
        (("'id'", "'name'"), "changed", "changed its field `Meta.ordering`"),
        (("def pay", "def settle"), "changed", "lost its member `pay`"),
        (("return 3", "return 4"), "suspect", "changed its method `pay`"),
        (("set(2)", "set(4)"), "suspect", "changed its method `total`"),
        (("    def pay", "    @cached\n    def new(self): pass\n    def pay"), "same", ""),
        (("Doc.", "More."), "same", ""),
    ],
)
def test_the_class_rule(code, edit, state, detail):
    assert code.after({"a.py": ORDER}, {"a.py": edit}, "a.py::Order") == (state, detail)


@pytest.mark.parametrize(
    ("path", "text", "added"),
    [
        ("a.ts", "export class A {\n x = 1;\n @log 'a b'() { return 2 }\n /**/\n}\n", "@log g() {}"),
        ("a.go", "type A struct {\n x [1]int\n /**/\n}\nfunc (a A) f() int { return 2 }\n", "y int"),
    ],
)
def test_the_class_rule_in_other_languages(code, path, text, added):
    edits = [("1", "5"), (" x ", " z "), ("2", "5"), ("/**/", added)]
    states = [code.after({path: text}, {path: edit}, f"{path}::A").state for edit in edits]
    assert states == ["changed", "changed", "suspect", "same"]


def test_a_go_method_may_move_within_its_package(code):
    method = "func (a A) f() {}\n"
    files = {"a.go": "package a\ntype A int\n" + method}
    assert (
        code.after(files, {"a.go": (method, ""), "b.go": "package a\n" + method}, "a.go::A").state == "same"
    )


def test_a_bare_fingerprint_is_judged_alone(code):
    bare = Stamp(code.write({"a.py": ORDER}).stamp("a.py", "Order").fingerprint)
    assert code.view().compare("a.py", "Order", bare).state == "same"
    assert code.write({"a.py": ORDER.replace("EUR", "USD")}).compare("a.py", "Order", bare).state == "changed"


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.py", "@overload\ndef f(a: One): ...\n@overload\ndef f(a: Two): ...\ndef f(a): return Three\n"),
        ("a.ts", "function f(a: One): void\nfunction f(a: Two): void\nfunction f(a) { return Three }\n"),
    ],
)
def test_overloads_are_one_symbol(code, path, text):
    assert [symbol.name for symbol in code.write({path: text}).symbols(path)] == ["f"]
    for word in ("One", "Two", "Three"):
        assert code.after({path: text}, {path: (word, "Other")}, f"{path}::f").state == "changed"


@pytest.mark.parametrize("tail", ["    b = (\n", "    )\n", "    if\n", "    b = 'open\n", "    def\n"])
def test_a_broken_last_line_belongs_to_its_function(code, tail):
    text = "def f():\n    a = 1\n"
    rest = "\n@wrapped\ndef g():\n    return '''\ndef inside(): pass\n'''\n"
    assert code.after({"a.py": text + rest}, {"a.py": text + tail + rest}, "a.py::f").state != "same"
    assert code.after({"a.py": text + rest}, {"a.py": text + tail + rest}, "a.py::g").state == "same"


def test_a_broken_symbol_is_compared_as_text(code):
    files = {"a.py": "def f():\n    return 1 $ 2\n"}
    assert code.after(files, {"a.py": ("\n", "\r\n")}, "a.py::f").state == "same"
    assert code.after(files, {"a.py": ("$", "?")}, "a.py::f").state == "changed"


def test_typescript_that_the_grammar_rejects_is_still_understood(code):
    text = "export type * from './b'\ninterface A {\n  <T>(a: T): T[]\n\n  // Two.\n  <T, U>(a: T): U\n}\n"
    graph = code.write({"a.ts": text, "b.ts": ""}).graph()
    assert graph.unparsable == []
    assert [(found.targets, found.type_only) for found in graph.imports] == [(("b.ts",), True)]


def test_a_symbol_has_moved_only_to_one_identical_place(code):
    function = "def f(): return N\n"
    stamp = code.write({"a.py": "N = 1\n" + function}).stamp("a.py", "f")
    view = code.write(
        {"a.py": "N = 1\n", "b.py": "from a import N\n" + function, "c.py": "N = 2\n" + function}
    )
    assert view.compare("a.py", "f", stamp).state == "gone"
    assert view.moves.moved_to("a.py", "f", stamp) == "b.py"
    assert code.write({"c.py": "N = 1\n" + function}).moves.moved_to("a.py", "f", stamp) is None


@pytest.mark.parametrize("ending", ["py", "txt"])
def test_a_moved_file_is_found_by_its_name_and_then_by_its_content(code, ending):
    old, renamed, moved = f"a.{ending}", f"b.{ending}", f"sub/a.{ending}"
    stamp = code.write({old: "x = 1\n", f"c.{ending}": "x = 2\n"}).stamp(old)
    assert code.write({old: None}).moves.moved_to(old, "", stamp) is None
    assert code.write({renamed: "x = 1\r\n"}).moves.moved_to(old, "", stamp) == renamed
    assert code.write({moved: "x = 1\n"}).moves.moved_to(old, "", stamp) == moved


def test_the_likely_new_name(code):
    old = "def send(event):\n    return post(event.url, event.body)\n"
    other = "def other(a, b):\n    for x in a:\n        yield x * b\n"
    assert (
        code.write({"a.py": other + old.replace("send", "deliver")}).moves.renamed_to("a.py", "send", old)
        == "deliver"
    )
    assert code.write({"a.py": other}).moves.renamed_to("a.py", "send", old) is None


def test_what_a_symbol_uses(code):
    view = code.write(
        {**PYTHON, "a.py": "from shop import N, send\nclass A:\n def f(self): send(N, self.f)\n"}
    )
    expected = [("src/shop/net.py", "N"), ("src/shop/net.py", "post")]
    assert view.uses("a.py", "A.f") == view.uses("a.py", "A") == expected
    assert view.uses("a.py", "gone") == []


def test_what_a_symbol_uses_follows_a_change_in_another_file(code):
    files = {"a.py": "from b import send\ndef f(): send()\n", "c.py": "def send(): pass\n"}
    assert code.write({**files, "b.py": "def send(): pass\n"}).uses("a.py", "f") == [("b.py", "send")]
    assert code.write({**files, "b.py": "from c import send\n"}).uses("a.py", "f") == [("c.py", "send")]


def test_a_generated_file_that_other_clones_lack_is_not_followed(code):
    files = {".gitignore": "!\n[\n_*.py\n", "pkg/a.py": "from ._version import N\ndef f(): return N\n"}
    files["pkg/_version.py"] = "N = 1\n"
    assert code.after(files, {"pkg/_version.py": None}, "pkg/a.py::f").state == "same"
    code.write(files)
    code.git("add", "--force", "pkg/_version.py")
    assert code.after(files, {"pkg/_version.py": ("1", "2")}, "pkg/a.py::f").state == "changed"


@pytest.mark.parametrize(
    ("path", "text", "used"),
    [
        ("a.py", "def g(): return 30\ndef f(a): return sorted(a, key=g)", "g"),
        ("a.py", "class A:\n @property\n def g(self): return 30\n def f(self): return self.g", "A.g"),
        ("a.py", "class A:\n @property\n def g(self): return 30\n def f(self): self.g.a(self.g.b)", "A.g"),
        ("a.js", "const g = () => 30\nconst f = a => a.map(g)", "g"),
        ("a.ts", "class A { get g() { return 30 }\n f() { return this.g } }", "A.g"),
        ("a.go", "func g() int { return 30 }\nfunc f() { run(g) }", "g"),
        ("a.c", "int g() { return 30; }\nvoid f() { run(g); }", "g"),
        ("a.cs", "class A { int g { get { return 30; } }\n int f() { return g; } }", "A.g"),
        ("a.py", "def g(): return 30\ndef f(g): return g", None),
        ("a.py", "class A:\n def __init__(self): self.a = 30\ndef f(a): return isinstance(a, A)", None),
        ("a.cs", "class A { A() { g(30); }\n A f() { return this; } }", None),
        ("a.java", "class A { int g() { return 30; }\n int f(int g) { return g; } }", None),
    ],
)
def test_a_property_or_callback_that_changed_makes_its_user_suspect(code, path, text, used):
    view = code.write({path: text + "\n"})
    (user,) = view.named("f")
    assert len(view.stamp(path, user.name).calls.split()) == bool(used)
    found = code.after({path: text + "\n"}, {path: ("30", "40")}, f"{path}::{user.name}")
    assert found == (("suspect", f"uses `{used}`, which changed") if used else ("same", ""))


@pytest.mark.parametrize("modifier", ["private", "readonly", "public readonly"])
def test_a_typescript_parameter_property_is_a_field(code, modifier):
    files = {"a.ts": f"class A {{ constructor({modifier} tries = 30, other = 50) {{}} }}\n"}
    assert code.after(files, {"a.ts": ("30", "40")}, "a.ts::A") == ("changed", "changed its field `tries`")
    assert code.after(files, {"a.ts": ("50", "40")}, "a.ts::A").state == "suspect"


@pytest.mark.parametrize("default", [': "${N:=30}"', ": ${M:=1} ${N=30}", 'if a; then : "${N:=30}"; fi'])
def test_a_shell_default_is_a_constant(code, default):
    files = {"a.sh": default + '\nf() { seq "$N"; }\ng() { seq "$M"; }\n'}
    assert code.after(files, {"a.sh": ("30", "40")}, "a.sh::f").state == "changed"
    assert code.after(files, {"a.sh": ("30", "40")}, "a.sh::g").state == "same"


def test_an_edit_does_not_scan_the_other_long_functions_again(code, monkeypatch):
    long = "def f():\n" + "    g(N, 30)\n" * 100
    stamp = code.write({"a.py": "N = 1\n" + long}).stamp("a.py", "f")
    scanned, scan = [], parsing.scan
    monkeypatch.setattr(parsing, "scan", lambda parts, *a, **k: scanned.extend(parts) or scan(parts, *a, **k))
    assert code.write({"a.py": "M = 2\nN = 1\n" + long}).compare("a.py", "f", stamp).state == "same"
    assert code.write({"a.py": "N = 2\n" + long}).compare("a.py", "f", stamp).state == "changed"
    assert "function_definition" not in {node.type for node in scanned}
    edited = "N = 1\n" + long.replace("30", "40", 1)
    assert code.write({"a.py": edited}).compare("a.py", "f", stamp).state == "changed"
