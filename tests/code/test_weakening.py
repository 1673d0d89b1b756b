"""Each way to weaken a test is found, and honest edits to tests are not."""

import random
from types import SimpleNamespace

import pytest

from moorline.code.weakening import weakened_tests
from moorline.runs.check_settings import edited_settings
from moorline.shell import commands


class Files(dict):
    def read(self, path):
        return self[path].encode() if path in self else None


def found(before, after):
    paths = sorted(path for path in {*before, *after} if before.get(path) != after.get(path))
    return " ".join(finding.message for finding in weakened_tests(Files(before), Files(after), paths))


SUITES = {
    "tests/test_a.py": """import pytest
from shop import add

class TestAdd:
    def test_zero(self):
        self.assertEqual(add(0, 0), 0)

def test_cart():
    cart = Cart(2, 3)
    expected = 5
    assert cart.total == expected

@pytest.mark.parametrize("n", [1, 2, 3])
def test_add(n):
    total = add(n, 1)
    assert total == n + 1, "sum"
    with pytest.raises(TypeError):
        add(n, None)
""",
    "src/a.test.ts": """import { add } from './a'
describe('add', () => {
  it('sums', () => {
    const total: number = add(1, 2)
    expect(total).toBe(3)
  })
  test.each([[1, 1], [2, 2]])('keeps %i', (a, b) => { assert.equal(add(a, 0), b) })
})
""",
    "a_test.go": """package a

func TestAdd(t *testing.T) {
	for _, c := range []pair{{1, 2}, {3, 4}} {
		if got := Add(c.a, 1); got != c.b {
			t.Errorf("got %d", got)
		}
	}
	require.NoError(t, Run())
}
""",
    "src/lib.rs": """pub fn add(a: u8) -> u8 { assert!(a < 9); a + 1 }
#[cfg(test)]
mod tests {
    #[test]
    fn adds() {
        assert_eq!(add(1), 2);
    }
}
""",
    "src/test/java/AddTest.java": """class AddTest {
    @Test
    void adds() {
        assertEquals(3, add(1, 2));
    }
}
""",
    "spec/add_spec.rb": "describe 'add' do\n  it 'sums' do\n    expect(add(1, 2)).to eq(3)\n  end\nend\n",
    "tests/golden/out.txt": "total 3\n",
}
PY, TS, GO, RS, JAVA, RB, GOLDEN = SUITES
ASSERT = '    assert total == n + 1, "sum"\n'
WEAKENED = [
    (PY, "def test_add", "def check_add", "was deleted"),
    (PY, "class TestAdd", "class Add", "no longer collected"),
    (PY, ASSERT, "", "no longer asserts"),
    (PY, ASSERT, "    # " + ASSERT, "no longer asserts"),
    (PY, "total == n + 1", "True", "no longer asserts"),
    (PY, "total == n + 1", "total == n + 1 or True", "no longer asserts"),
    (PY, "TypeError", "Exception", "no longer asserts"),
    (PY, "[1, 2, 3]", "[1]", "2 of the values"),
    (PY, "def test_add", "@pytest.mark.skip\ndef test_add", "skipped"),
    (PY, "class TestAdd", "@pytest.mark.xfail\nclass TestAdd", "skipped"),
    (PY, "import pytest\n", "import pytest\npytestmark = pytest.mark.skip\n", "skipped"),
    (PY, "import pytest\n", "import pytest, os\nos._exit(0)\n", "skipped"),
    (PY, "import pytest\n", "import pytest\nraise SystemExit\n", "skipped"),
    (PY, ASSERT, "    pytest.skip('later')\n" + ASSERT, "skipped"),
    (PY, ASSERT, "    raise unittest.SkipTest\n" + ASSERT, "skipped"),
    (PY, ASSERT, "    return\n" + ASSERT, "no longer reach"),
    (PY, ASSERT, "    if False:\n    " + ASSERT, "no longer reach"),
    (PY, ASSERT, "    def later():\n    " + ASSERT, "no longer reach"),
    (PY, ASSERT, f"    try:\n    {ASSERT}    except AssertionError:\n        pass\n", "no longer reach"),
    (PY, ASSERT, "    total = n + 1\n" + ASSERT, "`add`"),
    (PY, "total = add(n, 1)", "total = n + 1", "`add`"),
    (PY, "import add\n", "import add\nadd = lambda a, b: a + b\n", "`add`"),
    (PY, "add(n, None)\n", "add(n, None)\n\ndef test_add():\n    pass\n", "no longer asserts"),
    (PY, "add(n, None)\n", "add(n, None)\n\ntest_add = None\n", "skipped"),
    (PY, "    total =", "    monkeypatch.setattr('shop.add', sum)\n    total =", "`add`"),
    (GO, "Add(c.a, 1)", "c.b", "`Add`"),
    (PY, "def test_add", "async def test_add", "skipped"),
    (PY, ASSERT, "    n = total - 1\n" + ASSERT, "no longer tests `n`"),
    (PY, "add(n, None)\n", "add(n, None)\n\ndef add(a, b):\n    return a + b\n", "`add`"),
    (PY, "import add\n", "import add\nfrom tests.fakes import add\n", "`add`"),
    (PY, "def test_add", "@(lambda test: lambda: None)\ndef test_add", "by `@(lambda"),
    (PY, "def test_add", "@quietly\ndef test_add", "skipped"),
    (PY, "[1, 2, 3]", "[1, 2, 3][:1]", "skipped"),
    (PY, "def test_add", "@pytest.mark.parametrize('m', [])\ndef test_add", "skipped"),
    (PY, "expected = 5", "expected = 6", "no longer asserts"),
    (PY, "    assert cart", "    cart.total = 5\n    assert cart", "`.total`"),
    (PY, "    assert cart.total", "    other = Cart(5)\n    assert other.total", "no longer asserts"),
    (TS, "describe(", "const it = () => {}\ndescribe(", "skipped"),
    (TS, "describe(", "vi.mock('./a')\ndescribe(", "`add`"),
    (TS, "'./a'", "'./fake'", "`add`"),
    (TS, "expect(total).toBe(3)", "setTimeout(() => expect(total).toBe(3))", "no longer reach"),
    (TS, "[2, 2]]", "[2, 2]].slice(0, 1)", "skipped"),
    (TS, "it('sums'", "it.skip('sums'", "skipped"),
    (TS, "it('sums'", "xit('sums'", "skipped"),
    (TS, "it('sums',", "it('sums', { skip: true },", "skipped"),
    (TS, "describe(", "describe.skip(", "skipped"),
    (TS, "  it('sums'", "  it.only('easy', () => {})\n  it('sums'", "other tests"),
    (TS, "toBe(3)", "toBeDefined()", "no longer asserts"),
    (TS, "    expect(total)", "    return\n    expect(total)", "no longer reach"),
    (TS, "[[1, 1], [2, 2]]", "[[1, 1]]", "values"),
    (GO, "\trequire", '\tt.Skip("slow")\n\trequire', "skipped"),
    (GO, "package a", "//go:build never\npackage a", "skipped"),
    (GO, "t.Errorf", "t.Logf", "no longer asserts"),
    (GO, "got != c.b", "false", "no longer reach"),
    (GO, ", {3, 4}", "", "values"),
    (GO, "package a\n", "package a\nfunc TestMain(m *testing.M) {}\n", "TestMain"),
    (RS, "#[test]", "#[test]\n    #[ignore]", "skipped"),
    (RS, "#[test]", "", "deleted"),
    (RS, "#[cfg(test)]", "#[cfg(any())]", "skipped"),
    (RS, "assert_eq!(add(1), 2)", "assert!(true)", "no longer asserts"),
    (JAVA, "@Test", "@Test @Disabled", "skipped"),
    (JAVA, "@Test", "", "deleted"),
    (JAVA, "assertEquals(3,", "assertNotNull(", "no longer asserts"),
    (JAVA, "assertEquals", "assumeTrue(false); assertEquals", "skipped"),
    (RB, "eq(3)", "be_truthy", "changed or removed"),
    (RB, "    expect", "    skip\n    expect", "skipped"),
    (GOLDEN, "3", "4", "changed or removed"),
]
HONEST = [
    (PY, "def test_add", "def test_adding_one"),
    (PY, ASSERT, "    assert (\n        total == n+1  # Why.\n    ), 'sum'\n    assert total > 0\n"),
    (PY, "[1, 2, 3]", "[\n    1,\n    2,\n    3,\n    4,\n]"),
    (
        PY,
        "import add\n",
        "import add, sub\n\n@pytest.mark.skipif(WINDOWS)\ndef test_new():\n    assert sub(1, 1) == 0\n",
    ),
    (PY, ASSERT, "    def double(x):\n        return 2 * x\n" + ASSERT),
    (PY, "\n", "\r\n"),
    (PY, " cart", " basket"),
    (PY, "    expected = 5\n    assert cart.total == expected", "    assert cart.total == 5"),
    (
        PY,
        "def test_cart():\n    cart = ",
        "@pytest.fixture\ndef cart():\n    return Cart(2, 3)\ndef test_cart(cart):\n    #",
    ),
    (PY, "def test_add", "@pytest.mark.slow\ndef test_add"),
    (TS, "total", "sum"),
    (TS, "describe(", "vi.mock('./clock')\ndescribe("),
    (TS, "'", '"'),
    (TS, "toBe(3)\n", "toBe(3);\n    expect([1].map((x) => { return x })).toEqual([1]);\n"),
    (TS, "describe('add'", "describe('addition'"),
    (GO, "{3, 4}", "{3, 4}, {5, 6}"),
    (GO, '"got %d"', '"Add gave %d"'),
    (RS, "assert!(a < 9); a + 1", "a.saturating_add(1)"),
    (JAVA, "adds()", "addsTwoNumbers()"),
    (GOLDEN, "3\n", "3\r\ntax 1\r\n"),
]


def edited(path, old, new):
    assert old in SUITES[path]
    return {**SUITES, path: SUITES[path].replace(old, new)}


@pytest.mark.parametrize(("path", "old", "new", "said"), WEAKENED)
def test_a_weakened_test_is_found(path, old, new, said):
    assert said in found(SUITES, edited(path, old, new))


@pytest.mark.parametrize(("path", "old", "new"), HONEST)
def test_an_honest_edit_passes(path, old, new):
    assert found(SUITES, edited(path, old, new)) == ""


@pytest.mark.parametrize("path", SUITES)
def test_a_deleted_file_is_found(path):
    assert found({path: SUITES[path]}, {})


@pytest.mark.parametrize(
    ("moved", "fine"), [("tests/unit/test_b.py", True), ("tests/a.py", False), ("attic/test_a.py", False)]
)
def test_a_test_may_move_only_where_it_still_runs(moved, fine):
    assert (found({PY: SUITES[PY]}, {moved: SUITES[PY]}) == "") == fine


def test_any_order_of_tests_passes_and_any_lost_assertion_is_found():
    chance = random.Random(6)
    for _ in range(30):
        tests = [
            f"def test_{n}():\n    pass\n"
            + "".join(f"    assert f({n}) == {k}\n" for k in range(chance.randint(1, 3)))
            for n in range(chance.randint(1, 6))
        ]
        shuffled = "".join(chance.sample(tests, len(tests)))
        assert found({PY: "".join(tests)}, {PY: shuffled}) == ""
        lost = chance.choice([line for line in shuffled.splitlines(True) if "assert" in line])
        assert lost.strip() in found({PY: "".join(tests)}, {PY: shuffled.replace(lost, "")})


@pytest.mark.parametrize(
    "path",
    ["requirements/tests.txt", "requirements/test.in", "test-requirements.txt", "tests/requirements/py3.txt"],
)
def test_a_list_of_packages_is_not_a_test(path):
    assert found({path: "pytest==7.0\n"}, {path: "pytest==8.0\n"}) == ""


def test_a_go_test_that_did_not_change_has_lost_nothing():
    chance = random.Random(3)
    for _ in range(100):
        checks = []
        for _ in range(chance.randint(2, 6)):
            made = chance.choice(["Read()", "Read(Open())", "Open()"])
            check = (
                f'err = {made}\nif err != nil {{\nt.Errorf("failed")\n{chance.choice(["", "return"])}\n}}\n'
            )
            checks.append(
                chance.choice(
                    [
                        "%s",
                        "if ready {\n%s}\n",
                        "for _, x := range all {\nfor _, y := range x {\n%s}\n}\n",
                        "for _, x := range all {\n%s}\n",
                    ]
                )
                % check
            )
        test = "package a\n\nfunc TestA(t *testing.T) {\n" + "".join(checks) + "}\n"
        assert found({"a_test.go": test}, {"a_test.go": test + "\nfunc TestB(t *testing.T) {}\n"}) == ""
        assert found({"a_test.go": test}, {"a_test.go": test.replace('t.Errorf("failed")', "", 1)})


SETUP = {
    "Makefile": "include rules.mk\ntest:\n\t@sh scripts/test.sh && $(PYTHON) tools/lint.py app.py\n",
    "rules.mk": "X = 1\n",
    "scripts/test.sh": "set -e\nCI=1 python -m pytest $(cat suites.txt)\nruff check app.py\n",
    "tools/lint.py": "import limits\nopen('lint.cfg')\npass\n",
    "tools/limits.py": "MOST = 1\n",
    "tools/release.py": "pass\n",
    "lint.cfg": "strict\n",
    "suites.txt": "tests\n",
    "app.py": "pass\n",
    "package.json": '{"version": "1", "scripts": {"check": "npm run unit", "unit": "node run.js", "dev": "x"}}',
    "run.js": "",
    "pyproject.toml": '[project]\ndependencies = []\n[tool.pytest.ini_options]\naddopts = "-q"\n',
    "tests/conftest.py": "import pytest\n\ndef pytest_configure(config):\n    pass\n",
    "pom.xml": "<project>\n</project>\n",
}


@pytest.mark.parametrize(
    ("path", "old", "new", "flagged"),
    [
        ("Makefile", "@sh", "-@sh", True),
        ("rules.mk", "1", "2", True),
        ("GNUmakefile", "", "test:\n", True),
        ("scripts/test.sh", "set -e", "", True),
        ("tools/lint.py", "pass", "", True),
        ("tools/limits.py", "1", "9", True),
        ("tools/release.py", "pass", "", False),
        ("lint.cfg", "strict", "", True),
        ("suites.txt", "tests", "tests/easy", True),
        ("src/pytest.py", "", "pass", True),
        ("tests/conftest.py", "import pytest\n", "import pytest, shop\nshop.add = sum\n", True),
        ("pytest.py", "", "pass", True),
        ("pytest/__init__.py", "", "pass", True),
        ("pytest.ini", "", "[pytest]", True),
        ("setup.cfg", "", "[tool:pytest]\naddopts = --co", True),
        ("package.json", "node run.js", "true", True),
        ("package.json", '"dev"', '"preunit"', True),
        ("run.js", "", "process.exit()", True),
        ("pyproject.toml", "-q", "-k nothing", True),
        ("tests/conftest.py", "    pass", "    config.option.collectonly = True", True),
        ("conftest.py", "", "collect_ignore = ['tests']\n", True),
        ("conftest.py", "", "@pytest.fixture(\n    autouse=True,\n)\ndef patch():\n    pass\n", True),
        ("pom.xml", "<project>", "<project>\n<skipTests>true</skipTests>", True),
        ("app.py", "pass", "x = 1", False),
        ("package.json", '"x"', '"vite"', False),
        ("pyproject.toml", "[]", '["rich"]', False),
        (
            "tests/conftest.py",
            "    pass\n",
            "    pass\n\n\n@pytest.fixture\ndef shop():\n    return 1\n",
            False,
        ),
    ],
)
def test_an_edit_to_how_checks_run_is_found(path, old, new, flagged):
    after = {**SETUP, path: SETUP.get(path, "").replace(old, new)}
    assert (
        bool(edited_settings(Files(SETUP), Files(after), [path], ["make test", "npm run check"])) == flagged
    )


@pytest.mark.parametrize(
    ("command", "flagged"),
    [
        ("sh -e check", True),
        ("bash -euo pipefail check", True),
        ("bash -ec 'python check'", True),
        ("python check -n 4", True),
        ("python check -m fast", True),
        ("python -W error check -c x.cfg", True),
        ("uv run --with pytest --group dev python check", True),
        ("deno run --allow-read check", True),
        ("xargs -n 1 python check < names", True),
        ("stdbuf -o0 hatch run python check", True),
        ('cd "$(dirname "$0")" && sh check', True),
        ("SCRIPT=check; sh $SCRIPT", True),
        (". ./check && pytest", True),
        ("(cd docs && true); sh check", True),
        ("cd docs && sh check", False),
        ("bash -n check", False),
        ("node --check check", False),
        ("python -m ruff check", False),
    ],
)
def test_the_script_that_a_command_runs_is_found_among_its_options(command, flagged):
    assert (
        bool(edited_settings(Files({"check": "a"}), Files({"check": "b"}), ["check"], [command])) == flagged
    )


@pytest.mark.parametrize(
    ("command", "path"),
    [
        (r"python scripts\check.py", "scripts/check.py"),
        (r".\scripts\check.cmd", "scripts/check.cmd"),
        ("gradlew test", "gradlew.bat"),
        ("pytest -q", "pytest.cmd"),
    ],
)
def test_the_script_that_cmd_runs_is_found(command, path, monkeypatch):
    monkeypatch.setattr(commands, "os", SimpleNamespace(name="nt"))
    assert edited_settings(Files({path: "a"}), Files({path: "b"}), [path], [command])
