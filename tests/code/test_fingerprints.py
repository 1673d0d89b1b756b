"""What a fingerprint drops, what it keeps, and that it stays the same from release to release."""

import pytest

SAME = {
    "py": [
        ("def f(a,b): return a+b", 'def f(\n  a,\n  b,\n):\n  """Doc."""\n  # Why.\n  return (\n a\n + b)'),
        ("x = 'it\\'s'", 'x = u"it\'s"'),
        ("x = 'a' 'b' f'{c}' '{'", 'x = f"ab{c}{{"'),
        ("x = r'\\\"'", 'x = R"\\""'),
        ("x = '\\xAB'", "x = '''\\xab'''"),
        ("x = f'{a+1}{d[\"k\"]!r:>{w}}'", "x = f\"{ a + 1 }{d['k']!r:>{w}}\""),
        ("x = 0XFF, 1., .5, 1E+5", "x = (0xff, 1.0, 0.5, 1e5,)"),
        ("a, b = c; del a, b", "(a, b) = (c)\ndel (a, b)"),
        ("from a import b, c", "from a import (\n b,\n c,\n)"),
        ("with a as b, c: pass", "with (\n a as b,\n c,\n):\n pass"),
        ("with a as b: pass", "with (a as b): pass"),
        ("class A: pass", "class A(): pass"),
        ("f(x for x in y)", "f((x for x in y),)"),
        ("x[a, b]", "x[(a, b)]"),
        ("x = a \\\n + b", "x = a + b"),
        ("def f() -> list[a.B] | C | None: ...", "def f() -> (\n list[a.B]\n | C\n | None\n): ..."),
        ("match a, b:\n case c, d: pass", "match (a, b):\n case (c, d): pass"),
        ("x = '''a\nb'''\n", "\ufeffx = '''a\r\nb'''\r\n"),
    ],
    "tsx": [
        ("const f = x => { g('a') }", 'const f = (x,) => {\n  // Why.\n  g("a",);\n};'),
        ("x = {a: 1, 'b': 2}", "x = {'a': 1, b: 2,}"),
        ("type A = B | C | D", "type A =\n | B\n | (C)\n | D;"),
        ("interface A { a: 1, b(): void }", "interface A {\n a: 1;\n 'b'(): void;\n}"),
        ("x = new A", "x = new A()"),
        ("x = a && (b && c) || d", "x = (a && b && c) || d"),
        ("x = 1.50 + 0XAB + 2.0", "x = 1.5 + 0xab + 2"),
        ("x = `a${b+1}`", "x = `a${ b + 1 }`"),
        ("x = <a b='c'>one two <i/></a>", 'x = (\n<a b="c">\n  one\n  two{" "}\n  <i />\n</a>\n)'),
        ("x = (a?.b)?.c", "x = a?.b?.c"),
        ("a\n;[b] = c", "a;\n[b] = c;"),
    ],
    "go": [
        ("func f(a int) (error) { if (a > 0) { g(a); }; return nil }", "func f(\na int,\n) error {\n// Why.\n"
         "if a > 0 {\ng(a)\n}\nreturn nil\n}"),
        ("func f() { for ; a; {} }", "func f() { for a {} }"),
        ('import ("b"; "a")', 'import (\n"a"\n"b"\n)'),
        ("const a = 0XFF", "const a = 0xFF"),
    ],
}  # fmt: skip

DIFFERENT = {
    "py": [
        ("y = (x,)", "y = (x)"),
        ("d[a,]", "d[a]"),
        ("a, = x", "a = x"),
        ("(a,) = x", "(a) = x"),
        ("f((a, b))", "f(a, b)"),
        ("x = (a + b) * c", "x = a + b * c"),
        ("x = ['a', 'b']", "x = ['a' 'b']"),
        ("if a:\n b\n c", "if a:\n b\nc"),
        ("x = 'a\\nb'", "x = 'c\\nb'"),
        ("x = 'a\\n'", "x = r'a\\n'"),
        ("x = 'a b'", "x = 'a  b'"),
        ("x = 'a'", "x = b'a'"),
        ("x = '{a}'", "x = f'{a}'"),
        ("x = f'{a:.2f}'", "x = f'{a:.3f}'"),
        ("x = f'{a=}'", "x = f'{a = }'"),
        ("if a:\n b\n c", "if a:\n b\n   c"),
        ("x = b'a'", "x = bb'a'"),
        ("x = 1", "x = 1.0"),
        ("x = 10", "x = 100"),
        ("x = ()", "x = []"),
        ("f'{launch()}'", "f'{abort()}'"),
        ("assert (a, b)", "assert a, b"),
        ("@a\ndef f(): pass", "@b\ndef f(): pass"),
    ],
    "tsx": [
        ("(a?.b).c", "a?.b.c"),
        ("x = [a, , b]", "x = [a, b]"),
        ("x = [a, ,]", "x = [a,]"),
        ("for (a;;) {}", "for (;a;) {}"),
        ("f((a, b))", "f(a, b)"),
        ("x = a && (b || c)", "x = a && b || c"),
        ("x = `a\\nb`", "x = `a\\nc`"),
        ("x = `a b`", "x = `a  b`"),
        ("x = 'a'", "x = a"),
        ("x = {a: 1}", "x = {[a]: 1}"),
        ("x = <a>b <i/></a>", "x = <a>b<i/></a>"),
        ("x = /a b/", "x = /ab/"),
        ("function f() { return a }", "function f() { return\na }"),
        ("type A = (B | C)[]", "type A = B | C[]"),
    ],
    "go": [
        ("//go:embed a.txt\nvar a string", "//go:embed b.txt\nvar a string"),
        ("func f() { for a();; {} }", "func f() { for ;; a() {} }"),
        ('var a = "x\\ny"', 'var a = "x\\nz"'),
        ('type T struct { a int `json:"a"` }', 'type T struct { a int `json:"b"` }'),
        ("var a = b[1:]", "var a = b[:1]"),
    ],
}


def cases(table):
    return [(f"a.{ending}", *pair) for ending, pairs in table.items() for pair in pairs]


@pytest.mark.parametrize(("path", "one", "other"), cases(SAME))
def test_formatting_is_dropped(code, path, one, other):
    assert code.fingerprint(path, one) == code.fingerprint(path, other)


def test_meaning_is_kept(code):
    for path, one, other in cases(DIFFERENT):
        # Broken code is compared as text, which would pass here for the wrong reason.
        assert not code.write({f"1{path}": one + "\n", f"2{path}": other + "\n"}).graph().unparsable, one
        assert code.fingerprint(path, one + "\n") != code.fingerprint(path, other + "\n"), one


GOLDEN = [
    (
        "a.py",
        "N = 3\n@cache\ndef f(a: int = 1):\n    return [f'{x:>2}' for x in range(N) if a]\n",
        "f",
        "1:a3fe32a0f560c15e",
    ),
    (
        "a.py",
        "class A(B):\n    x = 1, 2.0\n    def f(self):\n        return self.x[0]\n",
        "A",
        "1:929dd49dbc4e8f34",
    ),
    ("a.js", "const N = 3\nexport const f = async (a, ...b) => `${a?.c}` + N\n", "f", "1:d3e48e9c7770e349"),
    (
        "a.ts",
        "export class A<T> extends B {\n  x: T | 1 = 1\n  f(a?: T): void {}\n}\n",
        "A",
        "1:c670fca6f00433f1",
    ),
    ("a.tsx", "function F() {\n  return <p id='a'>one {two}</p>\n}\n", "F", "1:4ce92f1a1b4746cc"),
    (
        "a.go",
        "package a\nconst (\nM = iota\nN\n)\nfunc (t *T) F(a int) int { return a + N }\n",
        "T.F",
        "1:f436faf0f0781378",
    ),
    ("a.txt", "plain text\n", "", "1:1b4e8267380de582"),
]


@pytest.mark.parametrize(("path", "text", "name", "expected"), GOLDEN)
def test_golden_fingerprints(code, path, text, name, expected):
    """A failure means that stored memories would go stale: undo the change, or add a scheme."""
    assert code.fingerprint(path, text, name) == expected


def test_text_ignores_only_line_ends_and_trailing_blanks(code):
    plain = code.fingerprint("notes", "a\n b\n")
    assert code.fingerprint("notes", "\ufeffa  \r\n b\r\n\r\n") == plain
    assert code.fingerprint("notes", "a\nb\n") != plain
    assert code.fingerprint("image", "\0a\r\n") != code.fingerprint("image", "\0a\n")


@pytest.mark.parametrize(("path", "start"), [("a.py", "x = "), ("a.js", "const x = "), ("a.go", "var x = ")])
def test_very_deep_nesting(code, path, start):
    deep = start + "f(" * 5000 + "1" + ")" * 5000 + " + a" * 5000 + ".b" * 5000 + "\n"
    assert code.fingerprint(path, deep, "x") != code.fingerprint(path, deep.replace("1", "2"), "x")


def test_a_file_past_the_parse_limit_is_compared_as_text(code):
    small = "def f(): return 1\n"
    stamp = code.write({"a.py": small}).stamp("a.py", "f")
    large = small + "#" * 2**21 + "\n"
    view = code.write({"a.py": large})
    assert view.symbols("a.py") == []
    assert "2 MB" in view.compare("a.py", "f", stamp).detail
    assert view.graph().unparsable == ["a.py"]
    assert code.fingerprint("a.py", large) == code.fingerprint("a.py", large.replace("\n", "\r\n"))
    assert code.fingerprint("a.py", large) != code.fingerprint("a.py", large + "# more")
