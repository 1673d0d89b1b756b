"""A memory is flagged when something that its code rests on changes, and only if its text is about that."""

import pytest

from moorline.memory import frontmatter
from moorline.memory.model import ANCHORS_KEY

JAVA, KOTLIN = "app/src/main/java/com/shop", "app/src/main/kotlin/com/shop"
JAVA_CONFIG = (
    "package com.shop.conf;\npublic class Config { public static final int MAX = 3; static int OTHER = 5; }\n"
)
RUST_CONFIG = "pub const MAX: u32 = 3;\npub const OTHER: u32 = 5;\n"
# In each project, `send` rests on the 3 and not on the 5.
CONSTANTS = {
    "java package": {
        "Config.java": "class Config { static final int MAX = 3; static int OTHER = 5; }",
        "Hook.java": "class Hook { void send() { go(Config.MAX); } }",
    },
    "java import": {
        f"{JAVA}/conf/Config.java": JAVA_CONFIG,
        f"{JAVA}/Hook.java": "package com.shop;\nimport com.shop.conf.Config;\n"
        "class H { void send() { go(Config.MAX); } }",
    },
    "java static import": {
        f"{JAVA}/conf/Config.java": JAVA_CONFIG,
        f"{JAVA}/H.java": "package com.shop;\nimport static com.shop.conf.Config.MAX;\n"
        "class H { void send() { go(MAX); } }",
    },
    "java static wildcard": {
        f"{JAVA}/conf/Config.java": JAVA_CONFIG,
        f"{JAVA}/H.java": "package com.shop;\nimport static com.shop.conf.Config.*;\n"
        "class H { void send() { go(MAX); } }",
    },
    "java base class in another module": {
        "pom.xml": "<project/>",
        "core/src/main/java/com/shop/conf/Config.java": JAVA_CONFIG,
        f"{JAVA}/H.java": "package com.shop;\nimport com.shop.conf.*;\n"
        "class H extends Config { void send() { go(MAX); } }",
    },
    "kotlin": {
        f"{KOTLIN}/conf/Limits.kt": "package com.shop.conf\nconst val MAX = 3\nconst val OTHER = 5\n",
        f"{KOTLIN}/Hook.kt": "package com.shop\nimport com.shop.conf.MAX\nfun send() = go(MAX)\n",
    },
    "scala": {
        "src/main/scala/shop/conf/Limits.scala": "package shop.conf\nobject Limits { val MAX = 3; val OTHER = 5 }\n",
        "src/main/scala/shop/Hook.scala": "package shop\nimport shop.conf.Limits\ndef send() = go(Limits.MAX)\n",
    },
    "kotlin reads java": {
        f"{JAVA}/conf/Config.java": JAVA_CONFIG,
        f"{KOTLIN}/Hook.kt": "package com.shop\nimport com.shop.conf.Config\nfun send() = go(Config.MAX)\n",
    },
    "c": {
        "inc/limits_.h": "#define MAX 3\n#define OTHER 5\n",
        "src/hook.h": '#include "limits_.h"\n',
        "src/hook.c": '#include "hook.h"\nvoid send(void) { go(MAX); }\n',
    },
    "c extern": {
        "conf.h": "extern const int max_tries;\n",
        "conf.c": "const int max_tries = 3;\nconst int other = 5;\n",
        "hook.c": '#include "conf.h"\nvoid send(void) { go(max_tries); }\n',
    },
    "c++": {
        "include/conf.hpp": "namespace a { struct Config { static constexpr int MAX = 3; int other = 5; }; }\n",
        "src/hook.cpp": '#include "conf.hpp"\nvoid send() { go(a::Config::MAX); }\n',
    },
    "rust use": {
        "src/config.rs": RUST_CONFIG,
        "src/lib.rs": "mod config;\nuse crate::config::MAX;\npub fn send() { go(MAX); }\n",
    },
    "rust path": {
        "src/config.rs": RUST_CONFIG,
        "src/lib.rs": "mod config;\nmod hook;\n",
        "src/hook.rs": "pub fn send() { go(crate::config::MAX); }\n",
    },
    "rust re-export": {
        "src/config.rs": RUST_CONFIG,
        "src/lib.rs": "mod config;\nmod hook;\npub use config::*;\n",
        "src/hook.rs": "use super::MAX as LIMIT;\npub fn send() { go(LIMIT); }\n",
    },
    "c#": {
        "Core/Config.cs": "namespace Core;\nstatic class Config { public const int Max = 3; const int Other = 5; }\n",
        "App/Hook.cs": "using Core;\nclass Hook { void send() { Go(Config.Max); } }\n",
    },
    "php": {
        "composer.json": '{"autoload": {"psr-4": {"App\\\\": "src/"}}}',
        "src/Conf/Config.php": "<?php\nnamespace App\\Conf;\nclass Config { const MAX = 3; const OTHER = 5; }\n",
        "src/hook.php": "<?php\nuse App\\Conf\\Config;\nfunction send() { go(Config::MAX); }\n",
    },
    "php require": {
        "inc/conf.php": "<?php\ndefine('MAX', 3);\nconst OTHER = 5;\n",
        "hook.php": "<?php\nrequire_once __DIR__ . '/inc/conf.php';\nfunction send() { go(MAX); }\n",
    },
    "ruby": {
        "lib/shop/limits.rb": "module Shop\n  MAX = 3\n  OTHER = 5\nend\n",
        "lib/hook.rb": "require 'shop/limits'\nmodule Shop\n  class Hook\n    def send = go(MAX)\n  end\nend\n",
    },
    "ruby autoloaded": {
        "app/models/retry_policy.rb": "class RetryPolicy\n  MAX = 3\n  OTHER = 5\nend\n",
        "app/jobs/hook.rb": "class Hook\n  def send = go(RetryPolicy::MAX)\nend\n",
    },
    "swift": {
        "Sources/App/Conf/Config.swift": "enum Config {\n  static let max = 3\n  static let other = 5\n}\n",
        "Sources/App/Hook.swift": "func send() { go(Config.max) }\n",
    },
    "shell": {
        "bin/lib/conf.sh": "MAX=3\nOTHER=5\n",
        "bin/hook.sh": 'source "$(dirname "$0")/lib/conf.sh"\nsend() { go "$MAX"; }\n',
    },
    "python chain": {
        "conf.py": "BASE = 3\nOTHER = 5\nDEFAULT = BASE + 1\n",
        "hook.py": "from conf import DEFAULT\nMAX = int(env('MAX', DEFAULT))\ndef send(): go(MAX)\n",
    },
    "typescript chain": {
        "a.ts": "const BASE = 3, OTHER = 5\nconst MAX = BASE * 2\nfunction send() { go(MAX) }\n"
    },
    "go chain": {
        "a.go": "package a\nconst Base = 3\nconst Other = 5\nconst Max = Base * 2\nfunc send() { f(Max) }\n"
    },
}
FIELDS = {
    "a.py": "class C:\n    def __init__(self):\n        self.tries = 3\n        self.b = 5\n"
    "    def send(self): go(self.tries)\n",
    "default.py": "class B:\n    def __init__(self, n: int = 3, b=5):\n        self.tries = n\nclass C(B):\n"
    "    def send(self): go(self.tries)\n",
    "constant.py": "N = 3\nM = 5\nclass C:\n    def __init__(self): self.tries = N\n"
    "    def send(self): go(self.tries)\n",
    "a.js": "class C { #tries; constructor(n = 3) { this.#tries = n; this.b = 5 } send() { go(this.#tries) } }\n",
    "a.ts": "class C { constructor(n: number = 3) { this.tries = n; this.b = 5 } send() { go(this.tries) } }\n",
    "C.java": "class C { int tries, b; C() { this.tries = 3; b = 5; } void send() { go(tries); } }\n",
    "C.cs": "class C { int _tries, b; C() { _tries = 3; b = 5; } void send() { Go(_tries); } }\n",
    "a.cpp": "class C { int tries, b; C() : tries(3), b(5) {} void send() { go(tries); } };\n",
    "a.rb": "class C\n  def initialize\n    @tries = 3\n    @b = 5\n  end\n  def send = go(@tries)\nend\n",
    "a.php": "<?php class C { function __construct() { $this->tries = 3; $this->b = 5; }\n"
    "function send() { go($this->tries); } }\n",
    "a.swift": "class C {\n  let tries: Int\n  init() {\n    self.tries = 3\n    b = 5\n  }\n"
    "  func send() { go(tries) }\n}\n",
    "a.kt": "class C {\n  val tries: Int\n  constructor() {\n    tries = 3\n    b = 5\n  }\n"
    "  fun send() = go(tries)\n}\n",
    "init.kt": "class C {\n  val tries: Int\n  init {\n    tries = 3\n    b = 5\n  }\n  fun send() = go(tries)\n}\n",
    "property.kt": "class C(val tries: Int = 3, val b: Int = 5) {\n  fun send() = go(tries)\n}\n",
    "property.ts": "class C { constructor(private tries = 3, private b = 5) {} send() { go(this.tries) } }\n",
    "a.rs": "struct C { tries: u8 }\n"
    "impl C { fn new() -> Self { Self { tries: 3, b: 5 } } fn send(&self) { go(self.tries) } }\n",
    "a.go": "package a\ntype C struct{ tries int }\nfunc NewC() *C { return &C{tries: 3, b: 5} }\n"
    "func (c *C) send() { f(c.tries) }\n",
}
PARAMETERS = {
    "a.py": "class C:\n    def limit(self): return 3\n    def b(self): return 5\ndef send(c: C): go(c.limit())\n",
    "optional.py": "class C:\n    def limit(self): return 3\n    def b(self): return 5\n"
    "def send(c: 'Optional[C]' = None): go(c.limit())\n",
    "a.ts": "class C { limit() { return 3 } b() { return 5 } }\nconst send = (c?: C | null) => { go(c.limit()) }\n",
    "a.go": "package a\ntype C struct{}\nfunc (C) Limit() int { return 3 }\nfunc (C) B() int { return 5 }\n"
    "func send(c *C) { f(c.Limit()) }\n",
    "a.rs": "struct C;\nimpl C { fn limit(&self) -> u8 { 3 } fn b(&self) -> u8 { 5 } }\n"
    "fn send(c: &mut C) { go(c.limit()) }\n",
    "A.java": "class C { int limit() { return 3; } int b() { return 5; } }\n"
    "class A { void send(C c) { go(c.limit()); } }\n",
    "A.cs": "class C { int Limit() => 3; int B() => 5; }\nclass A { void send(C? c) { Go(c.Limit()); } }\n",
    "a.kt": "class C {\n  fun limit() = 3\n  fun b() = 5\n}\nfun send(c: C) = go(c.limit())\n",
    "a.php": "<?php class C { function limit() { return 3; } function b() { return 5; } }\n"
    "function send(?C $c) { go($c->limit()); }\n",
    "a.swift": "class C {\n  func limit() -> Int { 3 }\n  func b() -> Int { 5 }\n}\n"
    "func send(with c: C) { go(c.limit()) }\n",
    "a.cpp": "struct C { int limit() { return 3; } int b() { return 5; } };\n"
    "void send(const C &c) { go(c.limit()); }\n",
}
# Each has a `_` where a member is added.
ENUMS = {
    "a.go": ("package a\ntype Status int\nconst (\n\tOpen Status = iota\n\tPaid\n_)\n", "\tLost\n"),
    "b.go": ('package a\ntype Status string\nconst Open Status = "o"\n_', 'const Lost = Status("l")\n'),
    "a.py": ("class Status(enum.Enum):\n    OPEN = 1\n    PAID = 2\n_", "    LOST = 3\n"),
    "a.ts": ("export enum Status { OPEN, PAID_ }\n", ", LOST"),
    "A.java": ("public enum Status { OPEN, PAID_ }\n", ", LOST"),
    "A.cs": ("enum Status { OPEN, PAID_ }\n", ", LOST"),
    "a.kt": ("enum class Status { OPEN, PAID_ }\n", ", LOST"),
    "a.rs": ("#[derive(Debug)]\npub enum Status { OPEN, PAID_ }\n", ", LOST"),
    "a.php": ("<?php enum Status { case OPEN; case PAID;_ }\n", " case LOST;"),
    "a.swift": ("enum Status {\n  case OPEN\n  case PAID\n_}\n", "  case LOST\n"),
    "a.c": ("enum Status { OPEN, PAID_ };\n", ", LOST"),
    "typedef.c": ("typedef enum { OPEN, PAID_ } Status;\n", ", LOST"),
    "a.cpp": ("enum class Status { OPEN, PAID_ };\n", ", LOST"),
}


def verdicts_after(repo, files, text, *edits, anchors=()):
    """Remember a text, and return its verdict after each edit. `check` must agree with `get`."""
    repo.write(files)
    project = repo.open()
    id = project.memory.remember(text, anchors=anchors).id
    repo.commit()
    verdicts = []
    for old, new in edits:
        files = {path: content.replace(old, new) for path, content in files.items()}
        repo.write(files)
        verdicts.append(project.memory.get(id).verdict)
        assert [row.verdict for row in project.gate.check().memories] == [
            v for v in verdicts[-1:] if v != "fresh"
        ]
    return verdicts


@pytest.mark.parametrize("case", CONSTANTS)
def test_a_constant_is_followed_to_its_value(empty_repo, case):
    found = verdicts_after(empty_repo, CONSTANTS[case], "`send` tries three times.", ("5", "6"), ("3", "9"))
    assert found == ["fresh", "stale"]


@pytest.mark.parametrize("path", FIELDS)
def test_a_field_is_followed_to_its_constructor(empty_repo, path):
    found = verdicts_after(
        empty_repo, {path: FIELDS[path]}, "`send` tries three times.", ("5", "6"), ("3", "9")
    )
    assert found == ["fresh", "stale"]


@pytest.mark.parametrize(
    ("read", "expected"),
    [("this.#options.tries", ["fresh", "stale"]), ("this.#options", ["suspect", "suspect"])],
)
def test_a_field_that_is_an_object_narrows_to_the_entry_that_is_read(empty_repo, read, expected):
    constructor = "constructor(given) { this.#options = { tries: 3, b: 5, ...given } }"
    files = {"a.js": f"class C {{ #options; {constructor} send() {{ go({read}) }} }}\n"}
    text = "`send` tries as often as the options say."
    assert verdicts_after(empty_repo, files, text, ("5", "6"), ("3", "9")) == expected


@pytest.mark.parametrize("path", PARAMETERS)
def test_a_parameter_is_followed_to_the_methods_of_its_type(empty_repo, path):
    found = verdicts_after(
        empty_repo, {path: PARAMETERS[path]}, "`send` tries three times.", ("5", "6"), ("3", "9")
    )
    assert found == ["fresh", "suspect"]


@pytest.mark.parametrize("path", ENUMS)
def test_a_new_member_of_an_enum_ends_a_claim_about_all_of_them(empty_repo, path):
    code, member = ENUMS[path]
    edit = (code.replace("_", ""), code.replace("_", member))
    text = "A status is only ever open or paid."
    assert verdicts_after(empty_repo, {path: edit[0]}, text, edit, anchors=[f"{path}::Status"]) == ["stale"]


def test_a_go_constant_of_another_type_is_no_new_member(empty_repo):
    files = {"a.go": "package a\ntype Status int\nconst (\n\tOpen Status = iota\n\tPaid\n)\n"}
    edit = ("\tPaid\n", "\tPaid\n\tLimit = 3\n\tOther\n")
    assert verdicts_after(empty_repo, files, "`Status` is only ever open or paid.", edit) == ["fresh"]


def test_a_new_member_of_an_enum_only_casts_doubt_on_another_claim(empty_repo):
    files = {"a.py": "class Status(Enum):\n    OPEN = 1\n    PAID = 2\n"}
    edit = ("= 2\n", "= 2\n    LOST = 3\n")
    assert verdicts_after(empty_repo, files, "`Status` is stored by value.", edit) == ["suspect"]


def test_a_change_behind_statements_that_the_text_leaves_alone_does_not_count(empty_repo):
    code = (
        "WIDTH = 5\nBANNER = '=' * WIDTH\nBASE = 3\nTRIES = BASE + 1\n"
        "def send(event, out: Printer):\n    out.show(BANNER)\n    validate(event)\n    post(event, retries=TRIES)\n"
        "class Printer:\n    def show(self, text): print(text, 7)\n"
    )
    edits = (("5", "6"), ("7", "8"), ("3", "9"))
    found = verdicts_after(empty_repo, {"a.py": code}, "`send` posts with four retries.", *edits)
    assert found == ["fresh", "fresh", "stale"]


@pytest.fixture
def chained(empty_repo):
    empty_repo.write(CONSTANTS["python chain"])
    project = empty_repo.open()
    id = project.memory.remember("`send` tries four times.").id
    empty_repo.commit()
    return project, id


def test_the_evidence_shows_the_distant_change_and_verifying_settles_it(empty_repo, chained):
    project, id = chained
    empty_repo.replace("conf.py", "3", "9")
    shown = project.memory.get(id)
    assert "reads `MAX`, whose value changed" in shown.reason
    assert "-BASE = 3\n+BASE = 9" in shown.evidence[0].diff
    assert project.memory.edit(id, text="`send` tries ten times.").verdict == "stale"
    empty_repo.replace("conf.py", "9", "8")
    assert project.memory.get(id).version.partition(".")[2] != shown.version.partition(".")[2]
    assert project.memory.verify(id).verdict == "fresh"


def test_code_that_moved_is_still_followed(empty_repo, chained):
    project, id = chained
    empty_repo.git("mv", "hook.py", "sender.py")
    assert project.memory.get(id).verdict == "moved"
    empty_repo.replace("conf.py", "3", "9")
    assert project.memory.get(id).verdict == "stale"


def test_an_older_stamp_keeps_its_verdict_until_check_adds_the_rest(empty_repo, chained):
    project, id = chained
    path = f".moorline/memory/{id}.md"
    [entry] = frontmatter.parse(empty_repo.read(path))[0][ANCHORS_KEY]
    older = {key: entry[key] for key in ("ref", "fingerprint")}
    empty_repo.write({path: frontmatter.rewrite(empty_repo.read(path), {ANCHORS_KEY: [older]})})
    empty_repo.replace("conf.py", "3", "9")
    assert project.memory.get(id).verdict == "fresh"
    project.gate.check(fix=True)
    empty_repo.replace("conf.py", "9", "8")
    assert project.memory.get(id).verdict == "stale"


@pytest.mark.parametrize(("link", "typed"), [("live.yml", "live.yml::a"), ("live", "live/conf.yml")])
def test_a_link_that_is_pointed_elsewhere_is_followed(repo, project, link, typed):
    def point_to(version):
        (repo.root / link).unlink(missing_ok=True)
        (repo.root / link).symlink_to(version if link == "live" else f"{version}/conf.yml")
        repo.git("add", "-A")

    repo.write({"v1/conf.yml": "a: 1\n", "v2/conf.yml": "a: 2\n", "v3/conf.yml": "a: 2\n"})
    point_to("v1")
    id = project.memory.remember("The value is as agreed.", anchors=[typed]).id
    repo.commit()
    point_to("v2")
    assert "now leads to v2/conf.yml" in project.memory.get(id).reason
    assert not project.gate.check(base="main").ok
    assert not project.gate.check(staged=True).ok
    assert project.memory.verify(id).verdict == "fresh"
    point_to("v3")
    assert project.memory.get(id).verdict == "moved"
    point_to("v1")
    assert project.memory.get(id).verdict == "stale"


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        ("Mind this one.", "suspect"),
        ("It shows the unbound message.", "stale"),
        ("It returns the name.", "stale"),
    ],
)
def test_a_change_behind_a_shared_object_withholds_only_a_text_that_may_rest_on_it(empty_repo, text, verdict):
    empty_repo.write(
        {
            "shared.py": 'UNBOUND = "No app."\napp = Proxy(message=UNBOUND)\n',
            "views.py": "from shared import app\n\n\ndef index():\n    return app.name\n",
        }
    )
    memory = empty_repo.open().memory
    id = memory.remember(text, anchors=["views.py::index"]).id
    empty_repo.replace("shared.py", "No app.", "There is no app.")
    assert memory.get(id).verdict == verdict
