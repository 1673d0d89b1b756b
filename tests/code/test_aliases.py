"""Aliases that frameworks define resolve in a fresh clone, which has none of their generated files."""

import pytest

VITE = """
import path from "node:path"
export default defineConfig({ resolve: { alias: {
  "@": fileURLToPath(new URL("./src", import.meta.url)),
  ui: path.resolve(__dirname, "src", "ui"),
  "~db": `${__dirname}/src/db`,
  root: "/src",
  react: "preact/compat",
  computed: folderOf(mode),
} } })
"""
DB = "web/src/db/query.ts"
CASES = {
    "SvelteKit": (
        {
            "web/package.json": '{"devDependencies": {"@sveltejs/kit": "2"}}',
            "web/tsconfig.json": '{"extends": "./.svelte-kit/tsconfig.json"}',
            "web/svelte.config.js": "export default { kit: { alias: { $db: 'src/db', 'ui/*': 'src/ui/*' } } }",
            "web/src/lib/index.ts": "",
        },
        {
            "$lib": ["web/src/lib/index.ts"],
            "$db/query": [DB],
            "ui/button.js": ["web/src/ui/button.ts"],
            "$lib/gone": "unresolved",
            "$app/stores": "external @sveltejs/kit",
            "./$types": "external @sveltejs/kit",
        },
    ),
    "Nuxt with srcDir": (
        {"web/nuxt.config.ts": "export default defineNuxtConfig({ srcDir: 'src/' })", "web/shared/a.ts": ""},
        {
            "~/db/query": [DB],
            "@/db/query": [DB],
            "~~/src/db/query": [DB],
            "#shared/a": ["web/shared/a.ts"],
            "#imports": "external nuxt",
        },
    ),
    "Nuxt 4": (
        {"web/nuxt.config.ts": "export default {}", "web/app/app.vue": "", "web/app/a.ts": ""},
        {"~/a": ["web/app/a.ts"]},
    ),
    "Deno": (
        {
            "deno.jsonc": '{"imports": {"@/": "./web/src/", "db": "./web/src/db/query.ts", "$std/": "jsr:@std/"},}'
        },
        {"@/db/query.ts": [DB], "db": [DB], "$std/path.ts": "external $std"},
    ),
    "Deno with a separate map": (
        {"deno.json": '{"importMap": "web/map.json"}', "web/map.json": '{"imports": {"db/": "./src/db/"}}'},
        {"db/query.ts": [DB]},
    ),
    "Vite": (
        {"web/vite.config.ts": VITE},
        {
            "@/db/query": [DB],
            "ui/button": ["web/src/ui/button.ts"],
            "~db/query?raw": [DB],
            "root/db/query": [DB],
            "react": "external react",
            "computed/x": "external computed",
            "@scope/x": "external @scope/x",
        },
    ),
    "Vite with a list": (
        {"web/vite.config.mjs": "const alias = [{ find: 'db', replacement: resolve('src/db') }]"},
        {"db/query": [DB]},
    ),
    "webpack": (
        {
            "webpack.config.js": "module.exports = { resolve: { alias: { q$: path.join('web/src/db/query') } } }"
        },
        {"q": [DB], "q/other": "external q"},
    ),
}


@pytest.mark.parametrize(("settings", "expected"), CASES.values(), ids=CASES)
def test_aliases(code, settings, expected):
    page = "".join(f'import "{spec}"\n' for spec in expected)
    files = {DB: "", "web/src/ui/button.ts": "", "web/src/page.ts": page} | settings
    assert code.imports(files, "web/src/page.ts") == expected


@pytest.mark.parametrize(
    ("files", "module", "expected"),
    [
        ({"src/__init__.py": "", "src/queue.py": ""}, "queue", "standard queue"),
        ({"src/io.py": ""}, "io", "standard io"),
        ({"src/queue.py": ""}, "queue", ["src/queue.py"]),
    ],
)
def test_only_a_folder_on_the_path_hides_the_standard_library(code, files, module, expected):
    assert code.imports(files | {"src/report.py": f"import {module}\n"}, "src/report.py") == {
        module: expected
    }


@pytest.mark.parametrize(
    "line",
    [
        'await original<typeof import("./a")>()',
        'make<import("./a").Clock>()',
        'let all: import("./a").Clock[]',
    ],
)
def test_an_import_in_a_type_is_read(code, line):
    graph = code.write({"a.ts": "", "b.ts": f"// A test\n{line}\n"}).graph()
    assert graph.unparsable == []
    assert [(found.line, found.targets, found.type_only) for found in graph.imports] == [(2, ("a.ts",), True)]


def test_a_long_class_is_cut_after_the_method_with_its_last_import(code):
    methods = "".join(f"\n    def f{number}(self):\n        return {number}\n" for number in range(60))
    late = "\n    def late(self):\n        import os\n"
    files = {
        "late.py": f"class A:\n{methods}{late}{methods}",
        "quoted.py": f'import json\nclass A:\n    """{late}{methods}"""\n{methods}',
        "broken.py": f"class A:\n    x = (\n{methods}{late}{methods}",
    }
    graph = code.write(files).graph()
    assert graph.unparsable == ["broken.py"]
    found = [(each.path, each.spec) for each in graph.imports if each.path != "broken.py"]
    assert found == [("late.py", "os"), ("quoted.py", "json")]


def test_a_long_file_gives_its_last_import_and_none_from_a_string(code):
    filler = "".join(f"def f{number}():\n    return {number}\n" for number in range(60))
    files = {
        "late.py": f"import json\n{filler}def last():\n    from os import (\n        path,\n    )\n{filler}",
        "quoted.py": f'import json\nTEXT = """\nimport os\n{filler}"""\n{filler}',
    }
    graph = code.write(files).graph()
    assert graph.unparsable == []
    found = [(each.path, each.spec) for each in graph.imports]
    assert found == [("late.py", "json"), ("late.py", "os"), ("quoted.py", "json")]
