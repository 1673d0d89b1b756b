"""A cached verdict is always the one that working it out afresh would give."""

import random
import subprocess
import sys

import pytest

from moorline.code.index import CodeView
from moorline.code.values import SAME
from moorline.code.verdict_cache import VerdictCache

# Each file's possible contents. The first is where the test starts, and None is no file.
PYTHON = {
    "src/shop/__init__.py": ["from .limits import *", "from .other import LIMIT", "LIMIT = 7", "", None],
    "src/shop/limits.py": ["LIMIT = 1", "LIMIT = 2", "LIMIT = 1  # Same.", "from .other import LIMIT", None],
    "src/shop/limits/__init__.py": [None, None, "LIMIT = 3"],
    "src/shop/other.py": ["LIMIT = 1", "LIMIT = 4", None],
    "src/shop/base.py": [
        "from shop import LIMIT\nclass Base:\n    size = 1\n    def run(self): return LIMIT",
        "class Base:\n    size = 2\n    def run(self): return 0",
        "from vendor import Root\nclass Base(Root): pass",
    ],
    "src/shop/orders.py": [
        "import vendor\nfrom shop import LIMIT, base, limits\n"
        "def f(): return LIMIT\ndef g(): return limits.LIMIT, LIMIT\ndef h(): return f(), vendor.SIZE\n"
        "class Order(base.Base):\n    def pay(self): return self.run()\n    def ship(self): return self.size"
    ],
    "tests/test_orders.py": [
        "from shop import LIMIT, orders\nfrom vendor import SIZE\n"
        "def test_f(): return orders.f()\ndef test_g(): return LIMIT, SIZE\ndef test_h(): return SIZE"
    ],
    "tests/shop.py": [None, None, "LIMIT = 9"],
    "libs/extra/pyproject.toml": ["", None],
    "libs/extra/vendor.py": ["SIZE = 1\nclass Root:\n    size = 1", "SIZE = 2\nclass Root:\n    size = 3"],
    ".gitignore": ["*.log", "limits.py", "other.py\nvendor.py", None],
    "src/.gitignore": [None, "!limits.py", "base.py"],
}
TYPESCRIPT = {
    "package.json": ['{"workspaces": ["packages/*"]}', "{}", "{"],
    "base.json": [
        '{"compilerOptions": {"paths": {"@/*": ["./app/one/*"]}}}',
        '{"compilerOptions": {"paths": {"@/*": ["./app/two/*"]}}}',
    ],
    "tsconfig.json": ['{"extends": "./base"}', "{}", None],
    "app/tsconfig.json": [None, None, '{"compilerOptions": {"paths": {"@/*": ["./two/*"]}}}'],
    "app/one/limits.ts": ["export const LIMIT = 1", "export * from '../two/limits'", None],
    "app/one/limits/index.ts": ["export const LIMIT = 3", None],
    "app/two/limits.ts": ["export const LIMIT = 2", "export const LIMIT = 1"],
    "packages/core/package.json": ['{"name": "core"}', '{"name": "core", "main": "b.ts"}', '{"name": "x"}'],
    "packages/core/index.ts": ["export { SIZE } from './b'", "export const SIZE = 1", None],
    "packages/core/b.ts": ["export const SIZE = 1", "export const SIZE = 2"],
    "app/main.ts": [
        "import { LIMIT } from '@/limits'\nimport { SIZE } from 'core'\n"
        "export function f() { return LIMIT }\nexport function g() { return SIZE }"
    ],
    "app/pages/page.ts": [
        "import { LIMIT } from '@/limits'\nimport { SIZE } from 'core'\nimport { f } from '../main'\n"
        "function h() { return f() }\nfunction i() { return SIZE }\nfunction j() { return LIMIT }"
    ],
    ".gitignore": [None, "two/", "b.ts"],
}
GO = {
    "go.mod": ["module shop", "module other", None],
    "limits/a.go": ["package limits\nconst Max = 1", "package limits\nconst Max = 2", "package limits", None],
    "limits/b.go": [None, "package limits\nconst Max = 1"],
    "orders/size.go": ["package orders\nconst size = 1", "package orders\nconst size = 2", None],
    "orders/pay.go": ['package orders\nimport "shop/limits"\nfunc Pay() int { return limits.Max + size }'],
    "orders/ship.go": [
        'package orders\nimport "shop/limits"\nfunc Ship() int { return Pay() }\nfunc Max() int { return limits.Max }'
    ],
    ".gitignore": [None, "size.go"],
}


@pytest.mark.parametrize("versions", [PYTHON, TYPESCRIPT, GO], ids=["python", "typescript", "go"])
def test_cached_verdicts_follow_every_edit(code, monkeypatch, versions):
    chance = random.Random(5)
    view = code.write({path: texts[0] for path, texts in versions.items() if texts[0] is not None})
    anchors = [(s.path, s.name, view.stamp(s.path, s.name)) for s in view.all_symbols()]
    states = set()
    for step in range(150):
        path = chance.choice([path for path, texts in versions.items() if len(texts) > 1])
        # Leaning towards the start keeps most chains of names whole, so that the next edit matters.
        text = chance.choice([*versions[path], versions[path][0]])
        if text is not None or (code.root / path).exists():
            code.write({path: text})
        if step % 20 == 19:
            code.git(*chance.choice([("add", "-Af"), ("read-tree", "--empty")]))
        chance.shuffle(anchors)  # Which anchor fills a view's memos, and which only draws on them.
        view = code.view()
        cached = [view.compare(*anchor) for anchor in anchors]
        for home in {anchor[0] for anchor in anchors}:
            rows = sorted((name, *stamp) for other, name, stamp in anchors if other == home)
            doubtful = {
                a[1] for a, found in zip(anchors, cached, strict=True) if a[0] == home and found != SAME
            }
            assert {rows[at][0] for at in view.compare_all(home, rows)} == doubtful
        with monkeypatch.context() as patch:
            patch.setattr(VerdictCache, "answer", lambda _traces, _question, work_out: work_out())
            view = code.view()
            assert cached == [view.compare(*anchor) for anchor in anchors], (step, path, text)
        states.update(comparison.state for comparison in cached)
    assert states == {"same", "suspect", "changed", "gone"}


def test_a_cached_verdict_loads_no_grammar(code):
    view = code.write({"a.py": "from b import N\ndef f(): return N", "b.py": "N = 1", ".gitignore": "*.log"})
    stamp = view.stamp("a.py", "f")
    assert view.compare("a.py", "f", stamp).state == "same"
    script = f"""
import pathlib, sys
from moorline.core.workspace import Workspace
from moorline.code.index import CodeIndex
from moorline.code.values import Stamp
print(CodeIndex(Workspace(pathlib.Path())).view().compare("a.py", "f", {stamp!r}).state, *sys.modules)
"""
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=code.root, text=True).split()
    assert printed[0] == "same"
    unwanted = {"moorline.code.languages", "tree_sitter_python"}
    assert not unwanted.intersection(printed)


def test_adding_an_ignored_file_to_git_changes_a_cached_verdict(code):
    view = code.write({"a.py": "from b import N\ndef f(): return N", "b.py": "N = 1", ".gitignore": "b.py"})
    stamp = view.stamp("a.py", "f")
    assert view.compare("a.py", "f", stamp).state == "same"
    code.git("add", "-f", "b.py")
    assert code.view().compare("a.py", "f", stamp).state == "changed"


def test_a_new_file_spoils_no_cached_verdict_that_it_has_no_part_in(code, monkeypatch):
    view = code.write({"a.py": "import requests, b\ndef f(): return b.N, requests.M", "b.py": "N = 1"})
    stamp = view.stamp("a.py", "f")
    assert view.compare("a.py", "f", stamp).state == "same"
    monkeypatch.delattr(CodeView, "_compare")
    assert code.write({"new.py": ""}).compare("a.py", "f", stamp).state == "same"


def test_claim_facts_are_recorded_again_only_after_a_change_that_they_rest_on(code):
    def facts_and_misses(view):
        facts = view.claim_facts("a.py", "f", stamp, "`f` returns what `retries` gives, which is the limit.")
        return facts, view.cache_misses

    view = code.write(
        {
            "a.py": "from b import retries\ndef f(): return retries()",
            "b.py": "def retries(): return limit + 1",
        }
    )
    stamp = view.stamp("a.py", "f")
    first, _ = facts_and_misses(view)
    assert first
    assert facts_and_misses(code.view()) == (first, 0)
    changed, misses = facts_and_misses(code.write({"b.py": "def retries(): return limit + 2"}))
    assert changed != first and misses == 1
