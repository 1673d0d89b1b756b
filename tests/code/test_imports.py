import json

import pytest

from moorline.code.index import CodeIndex
from moorline.code.sources import Overlay


def test_python_imports(code):
    text = """
import os.path, requests.auth, redis, json
import shop.pay.cards as cards
from . import sibling, NAME
from .. import missing_name
from ..pay import cards
from .gone import x
import shop.gone
from plugins.extra import tool
from tools import helper
"import hidden"  # import hidden
def f():
    from shop.pay.cards import *
"""
    empty = ["__init__", "web/__init__", "web/sibling", "web/json", "pay/cards"]
    files = {f"src/shop/{name}.py": "" for name in empty} | {
        "src/shop/web/views.py": text,
        "src/plugins/extra/tool.py": "",
        "redis/start.py": "",
        "packages/tools/pyproject.toml": "",
        "packages/tools/src/tools/helper.py": "",
    }
    assert code.imports(files, "src/shop/web/views.py") == {
        "os.path": "standard os",
        "json": "standard json",
        "requests.auth": "external requests",
        "redis": "external redis",
        "shop.pay.cards": ["src/shop/pay/cards.py"],
        ".": ["src/shop/web/sibling.py", "src/shop/web/__init__.py"],
        "..": ["src/shop/__init__.py"],
        "..pay": ["src/shop/pay/cards.py"],
        ".gone": "unresolved",
        "shop.gone": "unresolved",
        "plugins.extra": ["src/plugins/extra/tool.py"],
        "tools": ["packages/tools/src/tools/helper.py"],
    }


def test_a_script_imports_its_siblings_but_not_itself(code):
    files = {"scripts/stripe.py": "import stripe, common", "scripts/common.py": ""}
    assert code.imports(files, "scripts/stripe.py") == {
        "stripe": "external stripe",
        "common": ["scripts/common.py"],
    }


def test_source_roots_can_be_set(code):
    assert code.imports({"a.py": "import far", "odd/place/far.py": ""}, "a.py") == {"far": "external far"}
    assert CodeIndex(code.workspace, lambda: ["./odd/place/"]).view().imports("a.py")[0].targets == (
        "odd/place/far.py",
    )


def test_type_only_imports_and_lines(code):
    python = "if t.TYPE_CHECKING:\n import a\nelse:\n import b\nif not TYPE_CHECKING:\n import c\nelse:\n import d\n"
    script = """import type A from 'a'
import { type B } from 'b'
import { type C, D } from 'c'
export type { E } from 'd'
let x: typeof import('e')
import type from 'f'
"""
    view = code.write({"x.py": python, "x.ts": script})
    assert [(found.line, found.spec) for found in view.imports("x.py") if found.type_only] == [
        (2, "a"),
        (8, "d"),
    ]
    assert [found.spec for found in view.imports("x.ts") if found.type_only] == ["a", "b", "d", "e"]


def test_script_imports(code):
    text = """/** @jsxImportSource preact */
import a from './a.js'
import './style.css?inline'
export * from './folder'
export { b } from '@/b'
import c = require('base/c')
const d = require('../d'), e = await import(`./e`), f = import(name), g = other.require('./no')
import fs from 'node:fs/promises'
import path from 'path'
import scoped from '@scope/name/deep'
import missing from './missing'
import lost from '@/lost'
import inner from '#inner/b'
// import no from './no'
"""
    empty = [
        "src/a.ts",
        "src/style.css",
        "src/folder/index.tsx",
        "src/b.ts",
        "base/c.d.ts",
        "d.cjs",
        "src/e.js",
    ]
    files = dict.fromkeys(empty, "") | {
        "src/main.tsx": text,
        "package.json": '{"imports": {"#inner/*": {"default": "./dist/*.js"}}}',
        "tsconfig.json": '\ufeff{\r\n// Shared.\r\n"extends": ["./config/base"], "url": "http://a//b",}',
        "config/base.json": '{"compilerOptions": {"baseUrl": "..", /* x */ "paths": {"@/*": ["src/*",]}}}',
    }
    assert code.imports(files, "src/main.tsx") == {
        "preact/jsx-runtime": "external preact",
        "./a.js": ["src/a.ts"],
        "./style.css?inline": ["src/style.css"],
        "./folder": ["src/folder/index.tsx"],
        "@/b": ["src/b.ts"],
        "base/c": ["base/c.d.ts"],
        "../d": ["d.cjs"],
        "./e": ["src/e.js"],
        "node:fs/promises": "standard fs",
        "path": "standard path",
        "@scope/name/deep": "external @scope/name",
        "./missing": "unresolved",
        "@/lost": "unresolved",
        "#inner/b": ["src/b.ts"],
    }


def test_workspaces(code):
    exports = {".": {"types": "./dist/index.d.ts", "import": "./dist/index.js"}, "./icons/*": "./art/*.tsx"}
    files = {
        "packages/ui/package.json": json.dumps({"name": "@shop/ui", "exports": exports}),
        "packages/ui/src/index.ts": "",
        "packages/ui/art/cart.tsx": "",
        "packages/core/package.json": '{"name": "core", "main": "main.js"}',
        "packages/core/main.js": "",
        "packages/core/paths.json": '{"compilerOptions": {"paths": {"~/*": ["${configDir}/lib/*"]}}}',
        "apps/web/tsconfig.json": '{"references": [{"path": "./tsconfig.app.json"}]}',
        "apps/web/tsconfig.app.json": '{"extends": "core/paths.json"}',
        "apps/web/lib/x.ts": "",
        "apps/web/a.ts": "import '@shop/ui'; import '@shop/ui/icons/cart'; import 'core'; import '~/x'",
    }
    expected = {
        "@shop/ui": ["packages/ui/src/index.ts"],
        "@shop/ui/icons/cart": ["packages/ui/art/cart.tsx"],
        "core": ["packages/core/main.js"],
        "~/x": ["apps/web/lib/x.ts"],
    }
    assert (
        code.imports({**files, "package.json": '{"workspaces": ["packages/*"]}'}, "apps/web/a.ts") == expected
    )
    pnpm = {"package.json": "{}", "pnpm-workspace.yaml": "packages:\n  # All.\n  - 'packages/**'\nother: 1\n"}
    assert code.imports(pnpm, "apps/web/a.ts") == expected


def test_a_broken_tsconfig_is_reported(code):
    graph = code.write({"tsconfig.json": '{"extends":', "a.ts": "import 'b'"}).graph()
    assert graph.unparsable == ["tsconfig.json"]


def test_go_imports(code):
    text = """package main
import "net/http"
import (
    db "shop/store"
    _ "shop/gone"
    "example.com/lib/text"
    "example.com/tools"
    "golang.org/x/sync/errgroup"
    "gopkg.in/yaml.v3/inner"
)
"""
    files = {
        "go.work": "use (\n\t./app\n\t./tools // Ours.\n)\n",
        "app/go.mod": "module shop\r\nrequire (\r\n\tgopkg.in/yaml.v3 v3.0.1\r\n)\r\nreplace example.com/lib => ../lib",
        "app/main.go": text,
        "tools/go.mod": "module example.com/tools\n",
    } | dict.fromkeys(
        ["app/store/a.go", "app/store/b.go", "app/store/a_test.go", "lib/text/a.go", "tools/a.go"], ""
    )
    assert code.imports(files, "app/main.go") == {
        "net/http": "standard net/http",
        "shop/store": ["app/store/a.go", "app/store/b.go"],
        "shop/gone": "unresolved",
        "example.com/lib/text": ["lib/text/a.go"],
        "example.com/tools": ["tools/a.go"],
        "golang.org/x/sync/errgroup": "external golang.org/x/sync",
        "gopkg.in/yaml.v3/inner": "external gopkg.in/yaml.v3",
    }


def test_imports_of_a_file_not_yet_written(code):
    source = code.write({"shop/web.py": ""}).source
    view = code.index.view(Overlay(source, {"shop/new/a.py": b"from shop import web"}))
    assert view.imports("shop/new/a.py")[0].targets == ("shop/web.py",)


def test_a_broken_file_is_counted_and_keeps_its_imports(code):
    graph = code.write({"a.py": "x = (\nimport b\n", "b.py": "", "notes.txt": ""}).graph()
    assert (graph.files, graph.unparsable) == (["a.py", "b.py"], ["a.py"])
    assert [(found.line, found.targets) for found in graph.imports] == [(2, ("b.py",))]


def test_a_workspace_pattern_may_name_hidden_folders(code):
    files = {
        "pnpm-workspace.yaml": "packages:\n  - 'examples/.*/*'\n",
        "examples/.test/api/package.json": '{"name": "api"}',
        "examples/.test/api/index.ts": "",
        "a.ts": "import 'api'",
    }
    assert code.imports(files, "a.ts") == {"api": ["examples/.test/api/index.ts"]}


@pytest.mark.parametrize("path", ["a.tsx", "a.jsx"])
def test_a_bare_ampersand_in_jsx_is_no_syntax_error(code, path):
    text = 'const f = (a, b) => <a href="/?a=1&b=2" c={a & b}>Q&A &amp; more</a>'
    assert code.write({path: text}).graph().unparsable == []
    assert code.after({path: text}, {path: (" c=", "\n  c=")}, f"{path}::f").state == "same"
    assert code.after({path: text}, {path: ("1&b", "1+b")}, f"{path}::f").state == "changed"


def test_two_languages_with_a_namespace_of_one_name_keep_their_own(code):
    files = {
        "A.java": "import Shop.Cart;",
        "java/Cart.java": "package Shop;\nclass Cart {}",
        "b.php": "<?php\nuse Shop\\Cart;",
        "php/Cart.php": "<?php\nnamespace Shop;\nclass Cart {}",
    }
    targets = [found.targets for found in code.write(files).graph().imports]
    assert targets == [("java/Cart.java",), ("php/Cart.php",)]
