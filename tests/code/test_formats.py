"""Components, notebooks and declarative formats: their names, what changes them, and what does not."""

import json
import random
from typing import NamedTuple

import pytest

from moorline.code.values import Stamp, text_hash


def notebook(*cells, count=1):
    rows = [
        {"cell_type": kind, "execution_count": count, "outputs": [count], "source": text.splitlines(True)}
        for kind, text in cells
    ]
    return json.dumps({"cells": rows, "nbformat": 4}, indent=1)


CELLS = [
    ("markdown", "def prose(): pass\n"),
    ("code", "%matplotlib inline\nRATE = 3\n"),
    ("code", "%%bash\nif true; then ls; fi\n"),
    ("code", "def train(data):\n    !ls\n    return data * RATE\n\ndef plot():\n    return 7\n"),
]


class Sample(NamedTuple):
    text: str
    names: list[str]  # The first is the anchor.
    starts_at: str  # Something on the anchor's first line.
    reformatted: str
    changes: list[tuple[str, str]]  # Each of these edits changes the anchor.
    elsewhere: tuple[str, str]  # This one does not.


SAMPLES = {
    "main.tf": Sample(
        'variable "days" {\n  default = 30\n}\nlocals {\n  team = "ops"\n}\n'
        'resource "aws_s3_bucket" "logs" {\n  bucket = "a-${lower("B}")}"\n  tags = [local.team]\n'
        "  policy = <<EOT\n} # kept\nEOT\n  rule {\n    days = var.days\n  }\n}\n"
        'data "aws_ami" "base" {\n  owner = "me"\n}\nmodule "net" {}\n',
        [
            "aws_s3_bucket.logs",
            "aws_s3_bucket.logs.rule.days",
            "var.days",
            "local.team",
            "data.aws_ami.base",
            "module.net",
        ],
        "resource",
        '# Days\nvariable "days" {\n    default  = 30\n}\nlocals {\n  team = "ops" // Ours\n}\n'
        'resource "aws_s3_bucket" "logs" {\n  bucket = "a-${lower("B}")}"\n  tags   = [\n    local.team,\n  ]\n'
        "  policy = <<EOT\n} # kept\nEOT\n\n  rule {\n    days = var.days\n  }\n}\n"
        'data "aws_ami" "base" {\n  owner = "me"\n}\nmodule "net" {\n}\n',
        [("30", "60"), ('"ops"', '"dev"'), ("# kept", "# lost"), ("B}", "C}")],
        ('"me"', '"you"'),
    ),
    "schema.sql": Sample(
        "create table if not exists public.users (id int, \"email\" text default 'a;B', primary key (id));\n"
        "create trigger audit after insert on users begin select 1; select case when 1 then 2 end; end;\n"
        "create or replace function total() returns int as $$ begin return 5; end $$ language plpgsql;\n"
        "alter table public.users add column age int;\ncreate unique index by_email on users (email);\n",
        ["public.users", "public.users.email", "public.users.age", "audit", "total", "by_email"],
        "create table",
        "CREATE TABLE IF NOT EXISTS public.users (\n  id INT, -- Key\n  \"email\" TEXT DEFAULT 'a;B',\n"
        "  PRIMARY KEY (id)\n);\n"
        "CREATE TRIGGER audit AFTER INSERT ON users BEGIN\nSELECT 1;\nSELECT CASE WHEN 1 THEN 2 END;\nEND;\n"
        "CREATE OR REPLACE FUNCTION total() RETURNS INT AS $$\nBEGIN RETURN 5; END\n$$ LANGUAGE plpgsql;\n"
        "ALTER TABLE public.users\nADD COLUMN age INT;\nCREATE UNIQUE INDEX by_email ON users (email);\n",
        [("a;B", "a;b"), ("age int", "age text"), ("id int", "id bigint")],
        ("return 5", "return 6"),
    ),
    "shop.proto": Sample(
        "syntax = 'proto3';\nmessage Order { map<string, int32> sizes = 1 [json_name = 's']; oneof "
        "pay { string card = 2; }\n"
        "  enum State { NEW = 0; } }\n"
        "service Shop { rpc Buy(Order) returns (Order) {} rpc Sell(Order) returns (Order); }\n",
        ["Order", "Order.sizes", "Order.card", "Order.State.NEW", "Shop.Buy", "Shop.Sell"],
        "message",
        'syntax = "proto3";\n// An order.\nmessage Order {\n  map<string, int32> sizes = 1 [json_name = "s"];\n'
        "  oneof pay {\n    string card = 2;\n  }\n  enum State {\n    NEW = 0;\n  }\n}\n"
        "service Shop {\n  rpc Buy(Order) returns (Order) {}\n  rpc Sell(Order) returns (Order);\n}\n",
        [("= 2", "= 3"), ("NEW", "OLD")],
        ("Sell", "Rent"),
    ),
    "api.graphql": Sample(
        'type User implements Node @key(by: "id") { id: ID!, type(first: Int = 10): [Post!]! @auth, name: String }\n'
        "union Hit = User | Post\nenum Role { ADMIN GUEST }\nextend type User { age: Int }\nquery Me { me { id } }\n",
        ["User", "User.type", "User.name", "User.age", "Hit", "Role.GUEST", "Me"],
        "type User",
        '"""\nA user.\n"""\ntype User implements Node @key(by: "id") {\n  "Its key."\n  id: ID!\n'
        "  type(first: Int = 10): [Post!]! @auth\n  name: String\n}\nunion Hit =\n  | User\n  | Post\n"
        "enum Role {\n  ADMIN\n  GUEST\n}\nextend type User {\n  age: Int\n}\nquery Me {\n  me {\n    id\n  }\n}\n",
        [("10", "20"), ('"id"', '"name"'), ("age: Int", "age: Int!")],
        ("ADMIN", "OWNER"),
    ),
    "schema.prisma": Sample(
        'model User {\n id Int @default(1) @id\n @@map("users")\n email String?\n}\nenum Role {\n ADMIN\n}\n',
        ["User", "User.id", "User.email", "Role.ADMIN"],
        "model",
        'model User {\n  id    Int     @id @default(1) // Key\n  email String?\n\n  @@map("users")\n}\n\n'
        "enum Role {\n  ADMIN\n}\n",
        [("String?", "String"), ("users", "people")],
        ("ADMIN", "OWNER"),
    ),
    "Makefile": Sample(
        "FLAGS?=-q\n.PHONY: test lint\ntest: ready\n\tpytest $(FLAGS) \\\n\t  -k 'a  b'\nifdef CI\n"
        "\tcoverage\nendif\n"
        "define HELP\nusage: make\nendef\nlint docs:\n\truff check http://x:1\n",
        ["test", "FLAGS", "HELP", "lint", "docs"],
        "test: ready",
        "FLAGS ?= -q\n\n.PHONY: test lint\ntest : ready ## Tests\n\t# Quickly\n"
        "\tpytest  $(FLAGS) -k 'a  b'\nifdef CI\n\tcoverage\n"
        "endif\n\ndefine HELP\nusage: make\nendef\nlint docs:\n\truff check http://x:1\n",
        [("-q", "-v"), ("a  b", "a b"), ("coverage", "true"), (": ready", ":"), ("ifdef", "ifndef")],
        ("ruff", "flake8"),
    ),
    "Dockerfile.prod": Sample(
        "ARG PY=3.11\nfrom python:${PY} as build\nRUN a && \\\n  # Then\n  b\nRUN <<END\nfrom x import y\n"
        'END\nCMD ["a","b c"]\n'
        "FROM nginx\nEXPOSE 80\n",
        ["build", "PY", "1"],
        "from python",
        "ARG PY=3.11\n\n# Build\nFROM python:${PY} AS build\nRUN a \\\n    && b\nRUN <<END\n"
        'from x import y\nEND\nCMD [ "a", "b c" ]\n'
        "FROM nginx\nEXPOSE 80\n",
        [("3.11", "3.12"), ("import y", "import z"), ("b c", "bc")],
        ("80", "81"),
    ),
    "site.scss": Sample(
        ":root{--gap:.50rem}\n$ink:#FFF;\n.btn,a[rel=x]>b{margin:var(--gap);color:$ink;background:url(//x/a;b.png);"
        "&:hover{content:'a'}.icon b{top:0}}\n@media (min-width:1px){.btn{width:1px}}\n"
        "@keyframes spin{to{top:9px}}\n",
        [".btn", 'a[rel="x"] > b', ".btn:hover", ".btn .icon b", "--gap", "$ink", "spin"],
        ".btn,",
        ':root {\n  --gap: 0.5rem;\n}\n$ink: #fff; // Ink\n.btn,\na[rel="x"] > b {\n  margin: var(--gap);\n'
        "  color: $ink;\n"
        '  background: url(//x/a;b.png);\n  &:hover {\n    content: "a";\n  }\n  .icon b {\n    top: 0;\n  }\n}\n'
        "@media (min-width: 1px) {\n  .btn {\n    width: 1px;\n  }\n}\n@keyframes spin {\n  to {\n"
        "    top: 9px;\n  }\n}\n",
        [
            (".50", ".75"),
            ("#FFF", "#000"),
            ("min-width", "max-width"),
            (".icon b", ".iconb"),
            ("b.png", "c.png"),
        ],
        ("9px", "8px"),
    ),
    "Page.vue": Sample(
        "<template><a :x='go'>Hi</a><br/></template>\n<!-- <script>function no() {}</script> -->\n"
        '<script lang="tsx" generic="T extends A<B>">\nconst MAX = 3\n'
        "export default defineComponent({ methods: {\nsave() { return <b>{MAX}</b> } }, mounted() {} })\n</script>\n",
        ["save", "MAX", "mounted"],
        "save()",
        '<template>\n  <a :x="go">Hi</a>\n  <br />\n</template>\n'
        '<script lang="tsx" generic="T extends A<B>">\nconst MAX = 3;\n'
        "export default defineComponent({\n  methods: {\n    save() {\n      return <b>{MAX}</b>;\n    },\n"
        "  },\n  mounted() {},\n});\n</script>\n",
        [("= 3", "= 4"), ("return", "throw")],
        ("Hi", "Bye"),
    ),
    "Page.svelte": Sample(
        "<script context='module'>export const MAX = 3</script>\n<p>Hi é</p>\n<script>\n"
        "function go() { return MAX }\n</script>\n"
        '<script type="application/ld+json">{"a": 1}</script>',
        ["go", "MAX"],
        "function go",
        '<script context="module">\n  export const MAX = 3;\n</script>\n\n<p>\n  Hi é\n</p>\n<script>\n'
        "  function go() {\n    return MAX;\n  }\n"
        '</script>\n<script type="application/ld+json">\n  { "a": 1 }\n</script>\n',
        [("= 3", "= 4")],
        ("Hi", "Bye"),
    ),
    "Page.astro": Sample(
        "---\nconst MAX = 3\nfunction go() { return MAX }\n---\n<p>Hi</p>\n<script>function click() {}</script>\n",
        ["go", "click"],
        "function go",
        "---\nconst MAX = 3;\nfunction go() {\n  return MAX;\n}\n---\n\n<p>Hi</p>\n<script>\n"
        "  function click() {}\n</script>\n",
        [("= 3", "= 4")],
        ("Hi", "Bye"),
    ),
    "model.ipynb": Sample(
        notebook(*CELLS),
        ["train", "RATE", "plot"],
        "def train",
        json.dumps(json.loads(notebook(*CELLS, count=9))),
        [("RATE = 3", "RATE = 4"), ("data *", "data +")],
        ("def prose", "def other"),
    ),
}
each_sample = pytest.mark.parametrize("path", SAMPLES)


def state_after(code, path, name, new_text):
    stamp = code.write({path: SAMPLES[path].text}).stamp(path, name)
    return code.write({path: new_text}).compare(path, name, stamp).state


@each_sample
def test_names_and_lines(code, path):
    sample = SAMPLES[path]
    view = code.write({path: sample.text})
    symbols = {symbol.name: symbol for symbol in view.symbols(path)}
    assert set(sample.names) <= symbols.keys()
    assert not {"no", "prose", "usage", "primary", ".PHONY", "x"} & symbols.keys()
    assert sample.starts_at in sample.text.split("\n")[symbols[sample.names[0]].start - 1]
    assert sample.starts_at in view.text(path, sample.names[0])


@each_sample
def test_formatting_and_windows_line_ends_change_nothing(code, path):
    sample = SAMPLES[path]
    for name in ("", *sample.names):
        for text in (sample.reformatted, "\ufeff" + sample.text.replace("\n", "\r\n")):
            assert state_after(code, path, name, text) == "same", name


@each_sample
def test_an_edit_changes_its_own_symbol_and_the_whole_file(code, path):
    sample = SAMPLES[path]
    for old, new in (*sample.changes, sample.elsewhere):
        assert old in sample.text
        edited = sample.text.replace(old, new)
        expected = "same" if (old, new) == sample.elsewhere else "changed"
        assert state_after(code, path, sample.names[0], edited) == expected, old
        assert state_after(code, path, "", edited) == "changed", old


@each_sample
def test_a_whole_file_stamp_of_the_first_scheme_keeps_its_verdicts(code, path):
    sample = SAMPLES[path]
    stamp = Stamp("1:" + text_hash(sample.text.encode()))
    assert code.write({path: sample.text}).compare(path, "", stamp).state == "same"
    assert code.write({path: sample.reformatted}).compare(path, "", stamp).state == "changed"


@each_sample
def test_damaged_files_are_read_without_an_error(code, path):
    shuffle = random.Random(path)
    for _ in range(25):
        text = SAMPLES[path].text
        start, end = sorted(shuffle.randrange(len(text)) for _ in range(2))
        view = code.write(
            {path: text[:start] + shuffle.choice(["", "{", "}", "'", "\\\n", "\n"]) + text[end:]}
        )
        assert all(view.stamp(path, symbol.name) for symbol in view.symbols(path))


def test_a_routine_covers_its_whole_body(code):
    for name, old in (("audit", "then 2"), ("total", "plpgsql")):
        edited = SAMPLES["schema.sql"].text.replace(old, f"{old}0")
        assert state_after(code, "schema.sql", name, edited) == "changed"


def test_a_terraform_variable_is_followed_into_another_file_of_the_module(code):
    files = {
        "main.tf": 'resource "a" "b" {\n  size = var.size\n}\n',
        "vars.tf": 'variable "size" { default = 1 }\n',
    }
    stamp = code.write(files).stamp("main.tf", "a.b")
    view = code.write({"vars.tf": 'variable "size" { default = 2 }\n'})
    assert view.compare("main.tf", "a.b", stamp).state == "changed"


def test_imports_of_components_have_their_true_lines(code):
    page = '<template>\n  import "no"\n</template>\n<script setup lang="ts">\nimport { q } from "./db"\n</script>\n'
    graph = code.write({"db.ts": "", "Page.vue": page, "main.ts": 'import Page from "./Page.vue"\n'}).graph()
    found = [(each.path, each.line, each.targets) for each in graph.imports]
    assert found == [("Page.vue", 5, ("db.ts",)), ("main.ts", 1, ("Page.vue",))]
    assert graph.unparsable == []


def test_a_memory_on_a_component_covers_its_markup_and_one_on_a_stage_only_that_stage(repo, project):
    repo.write({path: SAMPLES[path].text for path in ("Page.vue", "Dockerfile.prod")})
    page = project.memory.remember("The link calls `save`.", anchors=["Page.vue"])
    stage = project.memory.remember("It needs no compiler.", anchors=["Dockerfile.prod::build"])
    repo.replace("Page.vue", "go", "stop")
    repo.replace("Dockerfile.prod", "80", "81")
    assert [project.memory.get(saved.id).verdict for saved in (page, stage)] == ["stale", "fresh"]


@pytest.mark.parametrize(
    ("path", "text", "names"),
    [
        ("Makefile", "$(error Not found: see https://x)\n$(addprefix a, b): c\n", ["$(addprefix a, b)"]),
        ("Makefile", "ifdef CI\n\tCC = gcc\nendif\nall:\n\tX=1 run\n", ["CC", "all"]),
        ("Dockerfile", "FROM a AS one\nRUN echo $((1<<n))\nFROM b AS two\n", ["one", "two"]),
        ("a.css", "@-webkit-keyframes spin { from { top: 0 } }\n:is(a, b), i {}", ["spin", ":is(a, b)", "i"]),
        ("a.sql", "create table t (key text, key k (a), projection p (select 1));", ["t", "t.key"]),
        ("a.sql", "alter table t rename column a to b; alter table t rename to u;", ["t", "t.a", "t.b", "u"]),
        ("a.sql", "create extension citext with schema public;", []),
        ("a.sql", "# Don't\ninsert into t values ('it\\'s', 'C:\\'); create view v as select 1;", ["v"]),
        ("a.sql", "DELIMITER $$\ncreate procedure p() begin select 1; end$$\nDELIMITER ;\n", ["p"]),
        (
            "a.scala",
            "package a {\n  class B(x: Int, val y: Int)\n}\nextension (s: String)\n  def up = s\n"
            "given order: Ord[Int] with\n  def compare = 1\nval (c, d) = (1, 2)\n",
            ["B", "B.y", "up", "order", "order.compare", "c", "d"],
        ),
    ],
)
def test_exactly_these_names_are_found(code, path, text, names):
    assert sorted(symbol.name for symbol in code.write({path: text}).symbols(path)) == sorted(names)


@pytest.mark.parametrize(
    ("path", "old", "new", "state"),
    [
        (
            "a.vue",
            '<a :b="(c || d) ? 0.50 : e" @f="g = 1;" />',
            '<a :b="c || d ? 0.5 : e" @f="(g = 1)"></a>',
            "same",
        ),
        ("a.vue", '<a v-for="b, i of c">{{ (d) + 1 }}</a>', '<a v-for="(b, i) of c">{{d + 1}}</a>', "same"),
        (
            "a.vue",
            '<a style="top:.50em"/><style>a{b:#FFF}</style>',
            '<a style="top: 0.5em;"/><style>a { b: #fff; }</style>',
            "same",
        ),
        ("a.vue", '<a :b="(c || d) && e" />', '<a :b="c || d && e" />', "changed"),
        ("a.vue", "<a :b=\"'c'\" />", '<a :b="c" />', "changed"),
        ("a.vue", "<style>a .b {}</style>", "<style>a.b {}</style>", "changed"),
        ("a.svelte", "{#if (a)}<b c={c} bind:d={d} />{/if}", "{#if a}<b {c} bind:d></b>{/if}", "same"),
        ("a.svelte", "<p>{f('a b')}</p>", "<p>{f('a  b')}</p>", "changed"),
        ("a.astro", "{a.map(b => <i>{b}</i>)}", '{\na.map((b) => (\n<i>{b}{" "}</i>\n))\n}', "same"),
        ("a.tf", 'a = "${var.b}"\nc = "x${ f(1,2) }"\n', 'a = var.b\nc = "x${f(1, 2)}"\n', "same"),
        ("a.tf", 'a = "$${b} ${f("c d")}"\n', 'a = "$${ b} ${f("c d")}"\n', "changed"),
        ("a.scss", "a { b: #{f($c, .5)} }", "a { b: #{f(\n  $c,\n  0.5\n)} }", "same"),
        ("a.scss", "$a: (b: 1, c: 2);", "$a: (\n  b: 1,\n  c: 2,\n);", "same"),
        ("a.graphql", 'type A { b(c: [D] = [E, "f"]): G }', 'type A { b(c: [D] = [E, "h"]): G }', "changed"),
        ("a.graphql", 'input A { b: C = "d" "One" e: F }', 'input A { b: C = "d" "Two" e: F }', "same"),
        (
            "a.scala",
            "object A { def f = { g(1); h } }",
            "object A:\n  def f =\n    g(1)\n    h\nend A\n",
            "same",
        ),
        ("a.scala", "def f = g(1)\n", "def f =\n  g(\n    1,\n  )\n", "same"),
        ("a.scala", "def f = { a + b } * c\n", "def f = a + b * c\n", "changed"),
        ("a.scala", "def f =\n  if a then\n    b\n  c\n", "def f =\n  if a then\n    b\n    c\n", "changed"),
    ],
)
def test_what_a_formatter_does_is_told_from_an_edit(code, path, old, new, state):
    stamp = code.write({path: old}).stamp(path)
    assert code.write({path: new}).compare(path, "", stamp).state == state


def test_a_scala_file_that_was_stamped_as_text_keeps_its_verdicts(code):
    text = "object A { val b = 1 }\n"
    stamp = Stamp("1:" + text_hash(text.encode()))
    assert code.write({"A.scala": text}).compare("A.scala", "", stamp).state == "same"
    assert code.write({"A.scala": text.replace("1", "2")}).compare("A.scala", "", stamp).state == "changed"


def test_an_indented_scala_body_ends_before_the_next_definition(code):
    text = "object A {\n  def f =\n    g(1)\n\n  /** Two. */\n  def h = {\n    2\n  }\n}\n"
    spans = {
        symbol.name: (symbol.start, symbol.end) for symbol in code.write({"A.scala": text}).symbols("A.scala")
    }
    assert spans == {"A": (1, 9), "A.f": (2, 3), "A.h": (6, 8)}
