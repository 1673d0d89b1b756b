import os
import subprocess
import sys

from moorline.code import git_objects
from moorline.code.index import CodeIndex
from moorline.code.sources import Commit
from moorline.code.values import Symbol

PYTHON = '''\
LIMIT = 3
try:
    a, (b, c) = load()
except Error:
    pass

class Order(Base):
    """An order.

    More."""
    total: int

    @property
    def paid(
        self,
    ) -> bool:
        def inner(): pass

    def between(self): pass

    @paid.setter
    def paid(self, value): pass
'''


def outline(code, path, text):
    return " ".join(f"{symbol.kind}:{symbol.name}" for symbol in code.write({path: text}).symbols(path))


def test_python_symbols(code):
    assert outline(code, "a.py", PYTHON) == (
        "constant:LIMIT constant:a constant:b constant:c class:Order constant:Order.total "
        "method:Order.paid method:Order.between"
    )
    view = code.view()
    assert view.named("Order") == [Symbol("a.py", "Order", "class", 7, 22, "class Order(Base)", "An order.")]
    assert view.named("paid")[0][3:6] == (13, 22, "def paid( self, ) -> bool")
    assert "@paid.setter" in view.text("a.py", "Order.paid")
    assert "between" not in view.text("a.py", "Order.paid")
    assert view.text("a.py") == PYTHON
    assert view.text("a.py", "missing") is view.stamp("a.py", "missing") is view.stamp("missing.py") is None


def test_script_symbols(code):
    text = """
    const fs = require('fs')
    /** Sends it. */
    export const send = async () => {}, N = 1
    export default function () {}
    export abstract class A { static x = 1; #y = () => 1; get z() {} abstract w(): void }
    interface I { a: 1; b(): void }
    type Shape = { a: 1 }
    type Id = string
    enum E { One }
    declare function outside(): void
    namespace S.T { export function inner() {} }
    Old.prototype.run = function () {}
    """
    assert outline(code, "a.ts", text) == (
        "function:send constant:N function:default class:A constant:A.x method:A.#y method:A.z method:A.w "
        "class:I constant:I.a method:I.b class:Shape constant:Shape.a constant:Id class:E constant:E.One "
        "function:outside function:S.T.inner method:Old.run"
    )
    assert code.view().named("send")[0].doc == "Sends it."
    assert outline(code, "a.cjs", "module.exports = { a() {}, b: 1, c }") == "function:a constant:b"


def test_go_symbols(code):
    text = """package a
const A, _ = 1, 2
var (
    b int
)
// List holds things.
type List[T any] struct{ head, tail *T }
type Reader interface{ Read() }
func (l *List[T]) Push(item T) {}
func New() {}
"""
    assert outline(code, "a.go", text) == (
        "constant:A constant:b class:List constant:List.head constant:List.tail class:Reader "
        "method:Reader.Read method:List.Push function:New"
    )
    assert code.view().named("List")[0].doc == "List holds things."
    assert code.view().named("Push")[0].signature == "func (l *List[T]) Push(item T)"


def test_names_are_found_by_their_ending_in_source_that_git_does_not_ignore(code):
    files = {"a.py": PYTHON, "b.js": "function paid() {}", "c.py": "paid()", "d.json": '{"paid": 1}'}
    code.write({**files, ".gitignore": "out/", "out/a.py": PYTHON})
    for padding in ([], [f"word{n}" for n in range(30)]):  # Many names are searched another way.
        found = code.view().refs_named(["paid", "Order.paid", "der.paid", "", *padding])
        assert [ref.partition("::")[0] for ref in found["paid"]] == ["a.py", "b.js"]
        assert found["Order.paid"] == ["a.py::Order.paid"]
        assert found["der.paid"] == found[""] == []
    assert {symbol.path for symbol in code.view().all_symbols()} == {"a.py", "b.js"}


def test_build_counts_and_reports_progress(code):
    code.write({"a.py": "def f(): pass", "b.py": "def (", "notes.txt": ""})
    steps = []
    assert code.index.build(lambda *step: steps.append(step)) == (2, 1, 1)
    assert steps == [(1, 2), (2, 2)]


def test_a_new_view_sees_an_edit_that_kept_size_and_time(code):
    old = code.write({"a.py": "def f(): return 1"})
    stamp, times = old.stamp("a.py", "f"), (code.root / "a.py").stat()
    code.write({"a.py": "def f(): return 2"})
    os.utime(code.root / "a.py", ns=(times.st_atime_ns, times.st_mtime_ns))
    assert code.view().compare("a.py", "f", stamp).state == "changed"
    assert old.compare("a.py", "f", stamp).state == "same"


def test_a_damaged_cache_is_rebuilt(code):
    stamp = code.write({"a.py": "def f(): return 1"}).stamp("a.py", "f")
    cache = code.workspace.cache("code").path
    code.workspace.close()
    cache.write_bytes(b"not a database" * 100)
    assert CodeIndex(code.workspace).view().stamp("a.py", "f") == stamp


def test_a_warm_view_loads_no_grammar(code):
    files = {
        "a.py": "from b import N\ndef f(): return N",
        "b.py": "N = 1",
        "a.ts": "import {N} from './b'\nconst f = () => N",
        "b.ts": "export const N = 1",
        "a.go": "package a\nfunc f() int { return N }",
        "b.go": "package a\nconst N = 1",
    }
    view = code.write(files)
    expected = [(view.stamp(path, "f"), view.imports(path)) for path in files]
    script = f"""
import pathlib, sys
from moorline.core.workspace import Workspace
from moorline.code.index import CodeIndex
view = CodeIndex(Workspace(pathlib.Path())).view()
print([(view.stamp(path, "f"), view.imports(path)) for path in {list(files)}])
print({{"tree_sitter_python", "tree_sitter_typescript", "tree_sitter_go"}} & set(sys.modules))
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=code.root, capture_output=True, text=True)
    assert done.stdout.splitlines() == [str(expected), "set()"], done.stderr


def test_odd_bytes_are_indexed_without_a_crash(code):
    odd = {
        "a.py": b"x = '\xe9'\ndef f(): pass\n",
        "b.ts": bytes(range(256)),
        "c.go": "func f".encode("utf-16"),
    }
    view = code.write({**odd, "d.py": b""})
    assert [symbol.name for symbol in view.symbols("a.py")] == ["x", "f"]
    assert all(view.stamp(path) for path in view.graph().files)
    assert code.write({"a.py": odd["a.py"].replace(b"\xe9", b"\xe8")}).stamp("a.py", "x") != view.stamp(
        "a.py", "x"
    )


def test_a_long_lived_index_finds_names_as_they_are_now(code):
    code.write({"a.py": "def f(): pass", "b.py": "def g(): pass"}).refs_named(f"word{n}" for n in range(30))
    view = code.write({"a.py": "def h(): pass", "b.py": None, "c.py": "def g(): pass"})
    assert view.refs_named("fgh") == {"f": [], "g": ["c.py::g"], "h": ["a.py::h"]}


def test_a_shared_reader_gives_each_commit_its_own_files(repo, monkeypatch):
    monkeypatch.setattr(git_objects, "_MAX_CACHED_BYTES", 20)
    workspace = repo.open().workspace
    commits = {}
    for number in range(5):
        repo.write({"limit.py": f"LIMIT = {number}\n"})
        repo.commit()
        commits[number] = workspace.git.commit("HEAD")
    blobs = git_objects.CachingBlobReader(workspace.git)
    for number in (0, 1, 0, 2, 3, 0, 4, 1):
        assert Commit(workspace, commits[number], blobs=blobs).read("limit.py") == b"LIMIT = %d\n" % number
