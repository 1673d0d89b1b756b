import random
import sys

import pytest

from moorline.base.errors import Broken, NotAllowed, Refused
from moorline.core.workspace import POLICY_FILE

INVOICE = "shop/billing/invoice.py"
RULE = '[[forbidden]]\nfrom = ["shop/billing/**"]\nto = ["shop/web/**"]\n'


@pytest.mark.parametrize(
    ("policy", "line", "words"),
    [
        ('\n[[forbidden]\nfrom = ["a"]\n', 2, "not valid TOML"),
        ('[[forbidden]]\nfrom = ["a",\n', 3, "not valid TOML"),
        ("\n[[forbiden]]\n", 2, "Did you mean forbidden"),
        (RULE + RULE.replace("from", "form"), 5, "Did you mean from"),
        (RULE + 'mode = "strict"\n', 4, "above the first"),
        (RULE + 'indirect = "yes"\n', 4, "true or false"),
        (RULE + '[[forbidden]]\nfrom = ["a"]\n', 4, "to is missing"),
        ('mode = "strikt"\n', 1, "review, strict"),
        ("\nmax_files = 0\n", 2, "1 or more"),
        ("version = 2\nnovelty = 1\n", 1, "Upgrade"),
        ("cycles = true\n", 1, "[[cycles]]"),
        ("\n[packages]\n", 2, "neither allows nor denies"),
        ('[[layers]]\nname = "web"\npaths = "a"\nmay_import = [\n  "webb",\n]\n', 5, "Did you mean web"),
        ('[[layers]]\nname = "a"\npaths = "a"\n' * 2, 5, "Two layers"),
        ('[[layers]]\nname = "a"\npaths = [1]\n', 3, "list of texts"),
        (RULE.encode("utf-16"), 1, "UTF-8"),
    ],
)
def test_a_mistake_is_named_with_its_line_and_fails_closed(store, policy, line, words):
    store.write({POLICY_FILE: policy})
    architecture = store.open().architecture
    for result in (architecture.validate(), architecture.check()):
        first = result.findings[0]
        assert (result.ok, first.path, first.line) == (False, POLICY_FILE, line)
        assert words in f"{first.message} {first.cure}"
    assert f"{POLICY_FILE}:{line}:" in architecture.denial("README.md", None)
    with pytest.raises(Broken):
        architecture.policy()


def test_a_policy_as_people_type_it_means_the_same(store):
    typed = (
        '\ufeffMode = "Strict"\r\n[Forbidden]\r\nFrom = \'.\\shop\\billing\\\'\r\nto = [" ./shop/web "]\r\n'
    )
    store.write({POLICY_FILE: typed, INVOICE: "import shop.web.urls\n"})
    assert [(f.rule, f.severity) for f in store.open().architecture.check().findings] == [
        ("forbidden", "error")
    ]


@pytest.mark.parametrize(
    ("pattern", "words"),
    [
        ("shop.domain", "Did you mean shop/domain/**"),
        ("domain/**", "Did you mean shop/domain/**"),
        ("shop/a/**,shop/b/**", "A comma does not separate"),
    ],
)
def test_validate_explains_a_pattern_that_matches_nothing(store, pattern, words):
    store.replace(POLICY_FILE, "shop/domain/**", pattern)
    ran = store.cli("arch", "validate")
    assert ran.code == 1
    assert words in ran.out
    assert f"{POLICY_FILE}:3" in ran.out


def test_one_idle_pattern_warns_and_a_hidden_layer_fails(store):
    store.replace(POLICY_FILE, '"shop/domain/**"', '"shop/**", "old/**"')
    result = store.open().architecture.validate()
    assert (result.ok, len(result.findings)) == (True, 1)
    store.write(
        {POLICY_FILE: store.read(POLICY_FILE) + '[[layers]]\nname = "web"\npaths = ["shop/web/**"]\n'}
    )
    assert "Move it above domain" in store.open().architecture.validate().findings[-1].cure


def test_the_draft_passes_at_once_and_catches_a_new_direction(store):
    (store.root / POLICY_FILE).unlink()
    assert store.cli("arch", "init", "--dry-run").out.startswith("# ")
    assert not (store.root / POLICY_FILE).exists()
    assert store.cli("arch", "init").code == 0
    architecture = store.open().architecture
    assert architecture.check(strict=True).findings == architecture.validate().findings == []
    store.write({"shop/domain/order.py": "import shop.web.views\n"})
    assert {finding.rule for finding in architecture.check().findings} == {"layers", "cycles"}
    with pytest.raises(Refused, match="exists"):
        architecture.init()


@pytest.mark.parametrize("seed", range(12))
def test_the_draft_of_any_tree_passes(empty_repo, seed):
    chance = random.Random(seed)
    names = ["src", "src", "src", "lib", "tests", "[id]", "a b", "#x", "root", "Đ"]
    folders = ["".join(f"{n}/" for n in chance.choices(names, k=chance.randint(0, 3))) for _ in range(9)]
    files = [f"{folder}f{number}.{'js' if number else 'json'}" for number, folder in enumerate(folders)]
    for path in files:
        up = "../" * path.count("/") or "./"
        empty_repo.write({path: "".join(f"import '{up}{other}'\n" for other in chance.sample(files, 2))})
    architecture = empty_repo.open().architecture
    architecture.init()
    assert architecture.check(strict=True).findings == []


def test_changing_the_policy_is_for_people(store):
    architecture = store.open("claude", "trusted-local").architecture
    for change in (
        architecture.init,
        architecture.baseline,
        lambda: architecture.adopt({}),
        lambda: architecture.exceptions.add("layers", ["shop"], reason="r", expires="1d"),
        lambda: architecture.exceptions.revoke("a"),
    ):
        with pytest.raises(NotAllowed):
            change()


def test_an_adopted_policy_is_validated_before_it_is_written(project):
    with pytest.raises(Broken):
        project.architecture.adopt({"forbidden": [{"from": ["shop"]}]})
    assert project.architecture.policy() is None
    project.architecture.adopt({"forbidden": [{"from": ["shop/webhooks.py"], "to": ["shop/limits.py"]}]})
    assert project.architecture.check().findings[0].rule == "forbidden"


def test_the_summary_holds_the_rules_of_the_given_paths(store):
    summary = store.open().architecture.summary
    assert len(summary()) == 2
    assert summary([INVOICE]) == ["shop/billing/** must not import shop/web/**."]


def test_only_strict_mode_denies_an_edit_and_only_one_that_adds_a_forbidden_import(store):
    architecture, bad = store.open().architecture, "\nfrom shop.web import urls\n"
    assert architecture.denial(INVOICE, bad) is None
    store.write({POLICY_FILE: 'mode = "strict"\n' + store.read(POLICY_FILE)})
    assert architecture.denial(INVOICE, bad).startswith(
        f"{INVOICE}:2 would break the architecture [forbidden]."
    )
    assert architecture.denial("shop/billing/new/file.py", bad)
    assert architecture.denial(INVOICE, "# from shop.web import urls\n") is None
    assert not architecture.guards("shop/web/views.py")
    store.write({INVOICE: bad})
    assert architecture.denial(INVOICE, f"A = 1\n{bad}") is None
    assert architecture.denial(INVOICE, f"{bad}import shop.web.views\n")
    architecture.exceptions.add("forbidden", [INVOICE], reason="Being moved", expires="1d")
    assert architecture.denial(INVOICE, "import shop.web.views\n") is None


def test_an_edit_that_adds_no_import_is_judged_without_a_process(empty_repo, monkeypatch):
    order = "package shop;\nimport java.util.List;\nimport org.other.Thing;\nclass Order {}\n"
    policy = 'mode = "strict"\n[[forbidden]]\nfrom = ["shop/**"]\nto = ["web/**"]\n'
    empty_repo.write({"shop/Order.java": order, "web/Page.java": "package web;", POLICY_FILE: policy})
    architecture = empty_repo.open().architecture
    assert architecture.denial("shop/Order.java", order.replace("org.other.Thing", "web.Page"))
    monkeypatch.setattr("subprocess.Popen", None)
    assert (
        architecture.denial("shop/Order.java", "// Moved down.\n" + order.replace("{}", "{ int n; }")) is None
    )


def test_each_package_of_a_monorepo_is_drafted_as_a_layer(empty_repo):
    files = ["packages/client/src/a.ts", "packages/server/src/a.ts", "apps/web/a.ts", "scripts/ci/a.ts"]
    empty_repo.write(dict.fromkeys(files, ""))
    architecture = empty_repo.open().architecture
    architecture.init()
    assert {layer.name for layer in architecture.policy().layers} == {"client", "server", "web", "scripts"}


def test_the_map_counts_a_go_import_once(empty_repo):
    library = dict.fromkeys(["lib/a.go", "lib/b.go"], "package lib")
    empty_repo.write({"go.mod": "module m", "app/a.go": 'package app\nimport "m/lib"', **library})
    assert "-> lib (1)" in empty_repo.cli("arch", "map", "--depth", "1").out


@pytest.mark.skipif(sys.platform == "win32", reason="Windows takes no quote in a name")
def test_the_map_in_three_forms(store):
    store.write(
        {'shop/we"b/x.py': "from . import gone\nimport shop.domain.order\n", "shop/web/bad.py": "def (:"}
    )
    found = store.cli("arch", "map", "--json").json
    assert {"from": "shop/web/views.py", "to": INVOICE, "line": 2, "type_only": False} in found["edges"]
    assert (found["packages"], found["standard"]) == ({"flask": 1}, {"decimal": 1})
    text = store.cli("arch", "map").out
    assert "shop/billing (1 file)\n  -> shop/domain (1)" in text
    assert "1 unresolved, 1 unparsable" in text
    diagram = store.cli("arch", "map", "--format", "mermaid").out
    assert 'n2["shop/we#34;b (1)"]' in diagram
    assert "n0 -->|1| n1" in diagram


def test_braces_give_alternatives_in_a_policy(store):
    policy = '[[forbidden]]\nfrom = "shop/{billing,domain}/**"\nto = "shop/web/{urls,views}.py"\n'
    store.write({POLICY_FILE: policy, INVOICE: "import shop.web.urls\n"})
    findings = store.open().architecture.check().findings
    assert [(finding.rule, finding.path) for finding in findings] == [("forbidden", INVOICE)]


def test_dot_folders_get_no_layer_and_the_draft_passes(empty_repo):
    empty_repo.write({".github/release.py": "import app.main, yaml\n", "docs/.site/config.js": ""})
    with pytest.raises(Refused, match="outside dot folders"):
        empty_repo.open().architecture.init()
    empty_repo.write({"app/main.py": "", "index.js": "import './.cache/a.js'\n", ".cache/a.js": ""})
    architecture = empty_repo.open().architecture
    assert "yaml" not in architecture.init().text
    assert [layer.name for layer in architecture.policy().layers] == ["app", "root"]
    assert architecture.policy().ignore.patterns == [".cache/**", ".github/**", "docs/.site/**"]
    assert architecture.check(strict=True).findings == []


def test_folders_of_one_name_are_drafted_under_their_paths(empty_repo):
    empty_repo.write(dict.fromkeys(["apps/web/a.ts", "packages/web/a.ts"], ""))
    architecture = empty_repo.open().architecture
    architecture.init()
    assert {layer.name for layer in architecture.policy().layers} == {"apps/web", "packages/web"}
