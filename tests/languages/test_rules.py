"""What each language's formatters change, what only looks like it, and what is followed."""

import pytest

BODIES = {
    "rs": "fn f() { %s }",
    "java": "class f { void g() { %s } }",
    "kt": "fun f() {\n%s\n}\n",
    "cs": "class f { void g() {\n%s\n} }",
    "rb": "def f\n%s\nend\n",
    "php": "<?php function f() { %s }",
    "swift": "func f() {\n%s\n}\n",
    "c": "void f() {\n%s\n}\n",
    "cpp": "void f() {\n%s\n}\n",
    "sh": "f() {\n%s\n}\n",
    "json": '{"f": %s}',
    "toml": "f = %s\n",
    "yaml": "f: %s\nnext: 1\n",
    "md": "# f\n\n%s\n",
}

ALIKE = [
    ("rs", "g(a, b,)", "g((a), b)"),
    ("rs", "vec![a, S { b, },]", "vec![a, S { b }]"),
    ("rs", "match a { | 1 => { g() } _ => { return; } }", "match a { 1 => g(), _ => return, }"),
    ("rs", "g(|a| { a + 1 })", "g(|a| a + 1)"),
    ("rs", "use a::{c, b};", "use a::{b, c};"),
    ("java", "int[] a = {1,}; g((x) -> (x));", "int[] a = {1}; g(x -> x);"),
    ("java", 'g("""\n  a\n   b\n  """);', 'g("""\n    a\n     b\n    """);'),
    ("kt", "g(a, b,); return (a)", "g(a, b)\nreturn a"),
    ("cs", "#region a\nvar a = new[] { (1), };\n#endregion", "var a = new[] { 1 };"),
    ("rb", "g 'a', :b => 1", 'g("a", b: 1,)'),
    ("rb", "a.each { |x| g x }", "a.each do |x|\n  g(x)\nend"),
    ("rb", "if (a) then a.b() end", "if a\n  a.b\nend"),
    ("php", "g(array('it\\'s', TRUE,), new A);", 'g(["it\'s", true], new A());'),
    ("php", "g('\\d');", 'g("\\d");'),
    ("php", "g(<<<A\n  b\n  A);", "g(<<<A\n    b\n    A);"),
    ("swift", "if (a) { g([1,]); }", "if a { g([1]) }"),
    ("swift", 'g("""\n  a\n  """)', 'g("""\n    a\n    """)'),
    ("c", 'g("a " "b"); return (1);', 'g("a b"); return 1;'),
    ("c", "#define A(x) x+1 /* c */ - \\\n 2", "#  define A(x) x + 1 - 2 // d"),
    ("sh", "if a; then echo `b` > c; fi", "if a\nthen\n  echo $(b) \\\n    >c\nfi"),
    ("sh", "case $a in (b) c;; esac", "case $a in\nb) c\nesac"),
    ("sh", "if case $a in b) c;; esac; then d; fi", "if case $a in b) c;; esac then d; fi"),
    ("sh", "cat <<-A\n\tb\n\tA", "cat <<-A\n\t\tb\nA"),
    ("json", '[1.50, "\\u00e9", /* c */]', '[1.5, "é"]'),
    ("toml", "['a\\b',]", '[\n  "a\\\\b"\n]'),
    ("yaml", "['it''s', {a: b}]", '\n  - "it\'s"\n  - a: b'),
    ("yaml", "|\n  a\n   b", "| # c\n    a\n     b"),
    ("yaml", ">\n  a\n  b", ">\n  a b"),
    ("md", "* _a_\n  b\n* c", "- *a* b\n- c"),
    ("md", "|a|b|\n|-|:-|\n|1|2|", "| a   | b   |\n| --- | :-- |\n| 1   | 2   |"),
    ("md", "1. a\n1. b", "1. a\n2. b"),
]

DIFFERENT = [
    ("rs", "g()", "g();"),
    ("rs", "if a { b } else { c }", "if a { b } else { c };"),
    ("rs", "match a { _ => { g(); } }", "match a { _ => g() }"),
    ("rs", "(s.g)()", "s.g()"),
    ("rs", "g((a,))", "g((a))"),
    ("rs", "let (a,): (u8,) = b;", "let (a): (u8) = b;"),
    ("rs", "m!((a,))", "m!((a))"),
    ("rs", "m!(a, b)", "m!(a b)"),
    ("rs", "[a; 2]", "[a, 2]"),
    ("rs", "macro_rules! m { ($($a:tt),*) => {} }", "macro_rules! m { ($($a:tt);*) => {} }"),
    ("java", "for (; ; a()) {}", "for (a(); ; ) {}"),
    ("java", "if (a); b();", "if (a) b();"),
    ("java", "x = (a + b) * c;", "x = a + b * c;"),
    ("java", 'g("""\n  a\n  """);', 'g("""\n  a\n""");'),
    ("kt", "g\n(a)", "g(a)"),
    ("kt", "g('a')", "g('b')"),
    ("kt", "(a ?: b) + c", "a ?: b + c"),
    ("cs", "int[,] a;", "int[] a;"),
    ("cs", "g((a?.b).c);", "g(a?.b.c);"),
    ("cs", "#if A\ng(1);\n#else\ng(2);\n#endif", "#if A\ng(1);\n#else\ng(3);\n#endif"),
    ("rb", "super", "super()"),
    ("rb", "a, = b", "a = b"),
    ("rb", "g { |a,| a }", "g { |a| a }"),
    ("rb", "g { |a; b| a }", "g { |a, b| a }"),
    ("rb", "g a { b }", "g a do b end"),
    ("rb", "'a\\n'", '"a\\n"'),
    ("rb", "'#{a}'", '"#{a}"'),
    ("rb", "g('a': 1)", "g('a' => 1)"),
    ("rb", "g(<<A,\nb\nA\n1)", "g(<<A,\nc\nA\n1)"),
    ("rb", "g { h(<<A) }\nb\nA", "g { h(<<A) }\nc\nA"),
    ("php", "[, $a] = $b;", "[$a] = $b;"),
    ("php", "g('$a');", 'g("$a");'),
    ("php", "g('\\n');", 'g("\\n");'),
    ("php", "($a->b)();", "$a->b();"),
    ("php", "new (a());", "new a();"),
    ("php", "(A)();", "A();"),
    ("php", "?> a <?php", "?> a  <?php"),
    ("swift", "g((a, b))", "g(a, b)"),
    ("swift", "let x = (a?.b).c", "let x = a?.b.c"),
    ("swift", "func g() throws(A) {}", "func g() throws(B) {}"),
    ("c", "x = (A) * 2;", "x = A * 2;"),
    ("c", "#define A(x) x", "#define A (x) x"),
    ("c", "#define A \\\ng();", "#define A \ng();"),
    ("c", "#define A a + +b", "#define A a ++b"),
    ("c", '#define A "http://a"', '#define A "http://b"'),
    ("c", 'g("\\1" "2");', 'g("\\12");'),
    ("cpp", "int a GUARDED_BY(b);", "int a GUARDED_BY(c);"),
    ("cpp", "new A;", "new A();"),
    ("sh", "a; b", "a b"),
    ("sh", "a & b", "a; b"),
    ("sh", "(a)", "a"),
    ("sh", "echo $a", 'echo "$a"'),
    ("sh", 'echo "a""b"', 'echo "a" "b"'),
    ("sh", "echo 2>a", "echo 2 >a"),
    ("sh", "a=1 b", "a= 1 b"),
    ("sh", "cat <<A\n b\nA", "cat <<A\nb\nA"),
    ("sh", "cat <<A\n\nb\nA", "cat <<A\nb\nA"),
    ("sh", "cat <<A\n$b\nA", "cat <<'A'\n$b\nA"),
    ("json", "1", "1.0"),
    ("json", "1", '"1"'),
    ("toml", "'a\\n'", '"a\\n"'),
    ("yaml", "no", '"no"'),
    ("yaml", "'a\\n'", '"a\\n"'),
    ("yaml", "|\n  a\n  b", "|\n  a\n   b"),
    ("yaml", "|\n  a", "|-\n  a"),
    ("yaml", "|+\n  a", "|+\n  a\n"),
    ("yaml", "|\n  a # b", "|\n  a # c"),
    ("yaml", "|1\n  a", "|1\n   a"),
    ("yaml", ">\n  a\n\n  b", ">\n  a\n  b"),
    ("yaml", "\n  a:\n    b: 1", "\n  a:\n  b: 1"),
    ("md", "- a\n  - b", "- a\n- b"),
    ("md", "- [ ] a", "- [x] a"),
    ("md", "`_a_`", "`*a*`"),
    ("md", "![a](b)", "![c](b)"),
    ("md", "```\na\n b\n```", "```\na\nb\n```"),
]


def both(code, ending, *bodies):
    return [code.fingerprint(f"a.{ending}", BODIES[ending] % body, "f") for body in bodies]


def test_what_formatters_change_is_ignored(code):
    assert [case for case in ALIKE if len(set(both(code, *case))) != 1] == []


def test_what_only_looks_like_formatting_counts(code):
    assert [case for case in DIFFERENT if len(set(both(code, *case))) != 2] == []


# In each, the 1 becomes a 2.
FOLLOWED = [
    ("a.rs::f", 'const K: u8 = 1; fn f() { println!("{K}") }', "changed"),
    ("a.rs::S.f", "impl S { const K: u8 = 1; fn f() { assert!(Self::K > 0) } }", "changed"),
    ("a.rs::m.f", "const K: u8 = 1; mod m { fn f() -> u8 { super::K } }", "changed"),
    ("a.rs::f", "mod m { pub const K: u8 = 1; } use m::K; fn f() -> u8 { K }", "changed"),
    ("a.rs::f", "enum E { A = 1, B } fn f() -> u8 { E::B as u8 }", "changed"),
    ("a.rs::f", "macro_rules! m { () => { 1 } } fn f() { m!() }", "suspect"),
    ("a.java::A.f", "class A { int K = 1; void f() { g(K).h().i(); } }", "changed"),
    (
        "a.java::A.f",
        "class B { int g() { return 1; } } class A extends B { void f() { h(this::g); } }",
        "suspect",
    ),
    ("a.java::A.f", "class A { A() { g(1); } void f() { new A(); } }", "suspect"),
    ("a.java::A.f", "class A { void f() {} void f(int a) { g(1); } }", "changed"),
    ("a.kt::f", 'val K = 1\nfun f() = "a $K"\n', "changed"),
    ("a.kt::A", "@Target(1)\nannotation class A\n\nfun f() {}\n", "changed"),
    ("a.cs::A.f", "class A {\n#if X\nint f() => 0;\n#else\nint f() => 1;\n#endif\n}", "changed"),
    ("a.cs::A.f", "class A { int K => 1; int f() => K; }", "changed"),
    ("a.rb::A.f", "class A\n  def g = 1\n  def f = g\nend\n", "suspect"),
    ("a.rb::A.f", "module M\n  K = 1\nend\nclass A\n  include M\n  def f = K\nend\n", "changed"),
    ("a.rb::f", "K = <<A.strip # c\n1\nA\ndef f = K\n", "changed"),
    ("a.rb::P.f", "P = Struct.new(:x) do\n  def f = 1\nend\n", "changed"),
    ("a.php::f", "<?php define('K', 1); function f() { return \\K; }", "changed"),
    ("a.php::A.f", '<?php class A { private $k = 1; function f() { return "$this->k"; } }', "changed"),
    ("a.swift::A.f", "struct A {\n  var k: Int { 1 }\n  func f() -> Int { k }\n}\n", "changed"),
    ("a.c::B", "#define A 1\n#define B (A + 3)\n", "changed"),
    ("a.c::f", "#define M(x) x /* c */ + 1\nint f() { return M(0); }\n", "changed"),
    ("a.c::f", "#ifdef X\n#define K 0\n#else\n#define K 1\n#endif\nint f() { return K; }\n", "changed"),
    ("a.c::K", "#define GUARD /* c */\n#define K 1\n", "changed"),
    ("a.h::f", "enum class E { A = 1, B };\nint f() { return g(ns::E::B); }\n", "changed"),
    ("a.h::A.f", "class DB_EXPORT A { int f() { return 1; } };\n", "changed"),
    ("a.cc::Suite.Name", "TEST(Suite, Name) { g(1); }\nTEST(Suite, Other) {}\n", "changed"),
    ("a.sh::f", 'K=1\nf() { echo "${K:-0}"; }\n', "changed"),
    ("a.sh::f", "K=1\nf() {\ncat <<A\n$K\nA\n}\n", "changed"),
    ("a.yaml::c.d", "a: &a {x: 1}\nb: &b\n  <<: *a\nc:\n  d: [*b]\n", "changed"),
    ("a.yaml::c", "a: &a 1\nb: &a 0\nc: *a\n", "same"),
    ("a.yaml::kind", "kind: a\n---\nkind: 1\n", "changed"),
    ("a.toml::project", "[project]\na = 0\n[other]\n[project.urls]\nb = 1\n", "changed"),
    ("a.toml::project.a", "[project]\na = 0\nb = 1\n", "same"),
    ("a.md::A", "# A\n## B\n1\n# C\n", "changed"),
    ("a.md::A", "A\n===\ntext\n\nB\n===\n1", "same"),
]


@pytest.mark.parametrize(("anchor", "text", "state"), FOLLOWED)
def test_what_a_symbol_depends_on(code, anchor, text, state):
    path = anchor.partition("::")[0]
    assert code.after({path: text}, {path: ("1", "2")}, anchor).state == state


@pytest.mark.parametrize(
    ("anchor", "text", "edit"),
    [
        ("a.c::B", "enum { A, B };\n", ("A,", "A, N,")),
        ("a.java::R", "record R(int a, int b) {}", ("int a, int b", "int b, int a")),
        ("a.kt::R", "class R(val a: Int)\n", ("Int", "Int, val b: Int")),
    ],
)
def test_position_counts_where_it_has_meaning(code, anchor, text, edit):
    path = anchor.partition("::")[0]
    assert code.after({path: text}, {path: edit}, anchor).state == "changed"


def test_a_c_header_for_both_languages_parses(code):
    guard = "#ifdef __cplusplus\n%s\n#endif\n"
    view = code.write({"a.h": guard % 'extern "C" {' + "LIB_API int f(void);\n" + guard % "} // C"})
    assert [(symbol.name, symbol.start) for symbol in view.symbols("a.h")] == [("f", 4)]
    assert view.graph().unparsable == []


def test_a_kotlin_constructor_may_start_a_line(code):
    text = "actual class A\ninternal actual constructor(\n  val a: Int,\n) {\n  fun f() {}\n}\n"
    symbols = code.write({"a.kt": text}).symbols("a.kt")
    assert [(symbol.name, symbol.start) for symbol in symbols] == [("A", 1), ("A.a", 3), ("A.f", 5)]


def test_aliases_that_multiply_are_not_expanded(code):
    levels = [f"k{n}: &k{n} [*k{n - 1}, *k{n - 1}]" for n in range(1, 100)]
    files = {"a.yaml": "\n".join(["k0: &k0 old", *levels])}
    assert code.after(files, {"a.yaml": ("old", "new")}, "a.yaml::k99").state == "changed"


@pytest.mark.parametrize(
    ("anchor", "text", "edit", "state"),
    [
        ("a.rs::S.f", "impl A for S { fn f() {} }", ("A for", "B for"), "changed"),
        ("a.rs::S.f", "impl<T> S<T> where T: A { fn f() {} }", ("A {", "A, {\n fn g() {}"), "same"),
        ("a.swift::S.f", "extension S {\nfunc f() {}\n}\n", ("extension", "private extension"), "changed"),
        ("a.rb::S.f", "class S\n  def g; end\n  def f; end\nend\n", ("def f", "private\n  def f"), "changed"),
        ("a.rb::S.g", "class S\n  def g; end\n  def f; end\nend\n", ("def f", "private\n  def f"), "same"),
        ("a.cc::S.f", "class S {\npublic:\n#if A\nvoid f();\n#endif\n};", ("public", "private"), "changed"),
        ("a.c::f", "#ifdef A\nvoid f() {}\n#endif\n", ("ifdef", "ifndef"), "changed"),
        ("a.c::f", "#if A > 1\n#else\nvoid f() {}\n#endif\n", ("1", "2"), "changed"),
        ("a.c::f", "#if A > 1\nvoid f() {}\n#endif\n", ("#if A > 1", "#  if A>1"), "same"),
        ("a.h::f", "#ifndef A_H\n#define A_H\nvoid f();\n#endif\n", ("A_H", "B_H"), "same"),
    ],
)
def test_what_surrounds_a_definition_counts(code, anchor, text, edit, state):
    path = anchor.partition("::")[0]
    assert code.after({path: text}, {path: edit}, anchor).state == state


REJECTED = {"c": "va_arg(ap, char *);\n%s", "cs": "var a = 1 $ 2;\n%s"}


@pytest.mark.parametrize(
    ("ending", "one", "other", "is_alike"),
    [
        ("c", 'g(a,"b c"); // d', 'g( a,\n "b "\n "c" ); /* e */', True),
        ("c", "#define A 1 + \\\n 2", "#  define A 1+2", True),
        ("c", 'g("a b");', 'g("a  b");', False),
        ("c", 'g("http://a");', 'g("http://b");', False),
        ("c", 'g("\\1" "2");', 'g("\\12");', False),
        ("c", "a - -b;", "a --b;", False),
        ("c", "#define A(x) 1", "#define A (x) 1", False),
        ("c", "#define A\ng();", "#define A g();", False),
        ("c", 'g(R"(" a ")");', 'g(R"("a")");', False),
        ("cs", 'g( $"{a}" ,b );', 'g($"{a}", b);', True),
        ("cs", 'g(@"\\", " a");', 'g(@"\\", "a");', False),
        ("cs", 'g($"{h(" a")}");', 'g($"{h("a")}");', False),
        ("cs", 'g(""" " a " """);', 'g(""" "a" """);', False),
    ],
)
def test_code_that_the_grammar_rejects_is_compared_by_its_tokens(code, ending, one, other, is_alike):
    path, texts = f"a.{ending}", [BODIES[ending] % (REJECTED[ending] % body) for body in (one, other)]
    assert code.write({path: texts[0]}).graph().unparsable == [path]
    for name in ("f", ""):
        assert (len({code.fingerprint(path, text, name) for text in texts}) == 1) == is_alike
