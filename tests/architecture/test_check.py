import json
import random

import pytest

from moorline.base.errors import NotFound
from moorline.code.graph import chain, cycles, routes_to
from moorline.code.sources import WorkingTree
from moorline.core.changes import Change
from moorline.core.workspace import POLICY_FILE

INVOICE = "shop/billing/invoice.py"
BAD = {INVOICE: "import os\nfrom shop.web import urls\n"}


def check(repo, *arguments, **options):
    return repo.open().architecture.check(*arguments, **{"strict": True, **options})


def places(report):
    return [(finding.rule, finding.path, finding.line) for finding in report.findings]


def test_code_that_keeps_the_policy_passes(store):
    report = check(store)
    assert (report.ok, report.findings, report.files) == (True, [], 2)
    assert store.git("status", "--porcelain") == ""


def test_review_mode_warns_and_strict_mode_fails(store):
    store.write(BAD)
    review, strict = store.cli("arch", "check", "--json"), store.cli("arch", "check", "--strict", "--json")
    assert (review.code, review.json["findings"][0]["severity"]) == (0, "warning")
    assert (strict.code, strict.json["ok"]) == (1, False)
    [finding] = strict.json["findings"]
    assert (finding["rule"], finding["path"], finding["line"]) == ("forbidden", INVOICE, 2)
    assert finding["cure"]
    store.write({POLICY_FILE: 'mode = "strict"\n' + store.read(POLICY_FILE)})
    assert store.cli("arch", "check").code == 1
    assert store.cli("check").code == 1


def test_findings_come_as_sarif_and_annotations(store):
    store.write(BAD)
    [result] = json.loads(store.cli("arch", "check", "--format", "sarif").out)["runs"][0]["results"]
    assert result["ruleId"] == "forbidden"
    assert (
        f"::error file={INVOICE},line=2" in store.cli("arch", "check", "--strict", "--format", "github").out
    )


def test_a_layer_may_import_only_the_layers_it_lists(store):
    store.write({"shop/domain/order.py": "from ..web import urls\n"})
    assert "in no layer" in check(store).findings[0].message
    store.write({POLICY_FILE: store.read(POLICY_FILE) + '[[layers]]\nname = "web"\npaths = "shop/web"\n'})
    assert "in layer web" in check(store).findings[0].message
    store.replace(POLICY_FILE, "may_import = []", 'may_import = ["web"]')
    assert check(store).ok


def test_an_indirect_import_shows_its_chain(store):
    store.write(
        {INVOICE: "import shop.a\n", "shop/a.py": "import shop.b\n", "shop/b.py": "import shop.web.urls\n"}
    )
    store.write({"shop/billing/tax.py": "from . import invoice\n"})
    assert check(store).ok
    store.write({POLICY_FILE: store.read(POLICY_FILE) + "indirect = true\n"})
    [finding] = check(store).findings
    assert f"{INVOICE} -> shop/a.py -> shop/b.py -> shop/web/urls.py" in finding.message


def test_a_cycle_is_one_finding_at_the_changed_file(store):
    store.write({POLICY_FILE: "[cycles]\n", "shop/web/urls.py": "from . import views\n"})
    store.commit()
    store.write({"shop/domain/order.py": "\nimport shop.web.urls\n"})
    report = check(store)
    assert places(report) == [("cycles", "shop/domain/order.py", 2)]
    assert f"shop/web/views.py -> {INVOICE} -> shop/domain/order.py" in report.findings[0].message


@pytest.mark.parametrize("top", ["", 'type_imports = "ignore"\n'])
def test_a_cycles_rule_can_count_type_only_imports(store, top):
    store.write({INVOICE: "from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    import shop.web.views\n"})
    store.write({POLICY_FILE: top + "[[cycles]]\ninclude_type_imports = true\n"})
    assert places(check(store)) == [("cycles", INVOICE, 3)]


def test_an_import_inside_a_function_closes_a_cycle(store):
    store.write({POLICY_FILE: "[[cycles]]\n", INVOICE: "def bill():\n    import shop.web.views\n"})
    assert places(check(store)) == [("cycles", INVOICE, 2)]


def test_type_only_imports_close_no_cycle_and_can_be_left_out(store):
    store.write({INVOICE: "from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    import shop.web.views\n"})
    store.write({POLICY_FILE: store.read(POLICY_FILE) + "[[cycles]]\n"})
    assert places(check(store)) == [("forbidden", INVOICE, 3)]
    store.write({POLICY_FILE: 'type_imports = "ignore"\n' + store.read(POLICY_FILE)})
    assert check(store).ok


@pytest.mark.parametrize(
    ("rule", "lines"),
    [
        ('denied = ["Left-Pad"]', [1]),
        ('denied = ["subprocess", "django.db"]', [2, 3]),
        ('denied = ["dj*"]', [3, 4]),
        ('allowed = ["django", "flask"]', [1]),
        ('allowed = []\npaths = ["shop/domain/**"]', []),
    ],
)
def test_packages(store, rule, lines):
    code = "import left_pad\nimport subprocess\nimport django.db.models\nimport django.dbx\n"
    store.write({INVOICE: code, POLICY_FILE: f"[packages]\n{rule}\n"})
    assert places(check(store)) == [("packages", INVOICE, line) for line in lines]


@pytest.mark.parametrize(
    ("rule", "path", "code", "lines"),
    [
        ('denied = ["django.db"]', INVOICE, "from django import http\nfrom django import http, db\n", [2]),
        (
            'allowed = ["django.db", "flask"]',
            INVOICE,
            "from django import db\nfrom django import db, http",
            [2],
        ),
        (
            'denied = ["std::fs"]',
            "src/lib.rs",
            "use std::{io, fs};\nuse std::fs::File;\nuse std::{io, net};",
            [1, 2],
        ),
        ('denied = ["node:fs"]', "a.js", "import 'fs'\nimport 'node:fs/promises'\nimport 'os'\n", [1, 2]),
    ],
)
def test_a_package_is_found_however_its_import_is_spelled(store, rule, path, code, lines):
    store.write({path: code, POLICY_FILE: f"[packages]\n{rule}\n"})
    assert places(check(store)) == [("packages", path, line) for line in lines]


def test_rules_on_the_size_and_the_tests_of_a_change(store):
    store.write({POLICY_FILE: 'max_files = 2\n[[needs_tests]]\npaths = ["shop/**"]\ntests = ["tests/**"]\n'})
    store.commit()
    store.git("checkout", "-qb", "work")
    store.write({INVOICE: "A = 1\n"})
    store.commit()
    assert check(store).ok
    assert places(check(store, "main")) == [("needs-tests", INVOICE, 1)]
    store.write({"tests/test_invoice.py": "B = 1\n"})
    assert check(store, "main").ok
    store.write({"notes.txt": "c"})
    assert [finding.rule for finding in check(store, "main").findings] == ["max-files"]


def test_ignored_files_are_neither_judged_nor_targets(store):
    store.write({**BAD, POLICY_FILE: 'ignore = ["urls.py"]\n' + store.read(POLICY_FILE)})
    assert check(store).ok


@pytest.mark.parametrize("policy", ["", '[[forbidden]]\nfrom = ["nowhere/**"]\nto = ["shop/web/**"]\n'])
def test_a_check_that_looked_at_nothing_fails_even_in_review_mode(store, policy):
    store.write({POLICY_FILE: policy})
    report = check(store, strict=False)
    assert not report.ok
    assert report.findings[0].rule == "nothing-checked"


def test_an_idle_rule_is_reported(store):
    store.replace(POLICY_FILE, "shop/billing", "shop/biling")
    report = check(store)
    assert (report.ok, places(report)) == (False, [("idle-rule", POLICY_FILE, 6)])
    assert "shop/billing/**" in report.findings[0].cure


def test_no_policy_is_a_refusal_for_arch_check_and_nothing_for_the_gate(project):
    with pytest.raises(NotFound, match="arch init"):
        project.architecture.check()
    assert project.architecture.findings(Change(project.workspace), WorkingTree(project.workspace)) == []


def test_unparsable_files_and_unresolved_imports_are_counted(store):
    store.write({INVOICE: "from shop.web import urls\nfrom .gone import x\ndef broken(:\n"})
    report = check(store)
    assert (report.unparsable, report.unresolved) == (1, 1)
    assert [finding.rule for finding in report.findings] == ["forbidden", "unparsable", "unresolved"]


def test_staged_files_are_judged_as_staged(store):
    store.write(BAD)
    assert check(store, staged=True).ok
    store.git("add", "-A")
    store.write({INVOICE: ""})
    assert not check(store, staged=True).ok


@pytest.mark.parametrize("loosen", ["edit", "delete", "baseline", "exception"])
def test_a_change_cannot_loosen_its_own_rules(store, loosen):
    store.git("checkout", "-qb", "work")
    store.write(BAD)
    architecture = store.open().architecture
    {
        "edit": lambda: store.write({POLICY_FILE: "[cycles]\n"}),
        "delete": (store.root / POLICY_FILE).unlink,
        "baseline": architecture.baseline,
        "exception": lambda: architecture.exceptions.add("forbidden", [INVOICE], reason="r", expires="9d"),
    }[loosen]()
    store.commit()
    report = check(store, "main")
    assert not report.ok
    assert [finding.rule for finding in report.findings] == ["forbidden", "policy-changed"]


def test_a_first_or_mended_policy_judges_its_own_change(store):
    policy = store.read(POLICY_FILE)
    store.write({POLICY_FILE: "[[oops"})
    broken = store.commit()
    store.git("rm", "-q", POLICY_FILE)
    absent = store.commit()
    store.write({**BAD, POLICY_FILE: policy})
    for base in (broken, absent):
        assert places(check(store, base))[0] == ("forbidden", INVOICE, 2)


def test_typescript_and_go_are_judged_too(empty_repo):
    empty_repo.write(
        {
            "core/a.ts": "import { b } from '../ui/b.js'\n",
            "ui/b.ts": "export const b = 1\n",
            "go.mod": "module example.com/m\n",
            "core/c.go": 'package core\n\nimport "example.com/m/ui"\n',
            "ui/d.go": "package ui\n",
            "ui/e.go": "package ui\n",
            POLICY_FILE: '[[forbidden]]\nfrom = "core/"\nto = "ui/"\n',
        }
    )
    assert places(check(empty_repo)) == [("forbidden", "core/a.ts", 1), ("forbidden", "core/c.go", 3)]
    empty_repo.open().architecture.baseline()
    empty_repo.write({"ui/f.go": "package ui\n"})
    assert check(empty_repo).findings == []


def test_rust_modules_that_use_their_parent_are_no_cycle(empty_repo):
    empty_repo.write(
        {
            "Cargo.toml": '[package]\nname = "m"\n',
            "src/lib.rs": "mod a;\nmod b;\npub use a::A;\npub struct Root;\n",
            "src/a.rs": "use crate::Root;\npub struct A;\n",
            "src/b.rs": "use crate::a::A;\npub struct B;\n",
            POLICY_FILE: "[cycles]\n",
        }
    )
    assert check(empty_repo).ok
    empty_repo.write({"src/a.rs": "use crate::b::B;\npub struct A;\n"})
    assert [finding.rule for finding in check(empty_repo).findings] == ["cycles"]


def test_csharp_gets_package_rules_only_and_the_check_says_so(empty_repo):
    empty_repo.write({"App/A.cs": "using Newtonsoft.Json;\nclass A {}\n", "Web/B.cs": "class B {}\n"})
    empty_repo.write({POLICY_FILE: '[[forbidden]]\nfrom = "App/"\nto = "Web/"\n'})
    report = check(empty_repo, strict=False)
    assert not report.ok
    assert "C# and Swift" in report.notes[0]
    empty_repo.write({POLICY_FILE: '[packages]\ndenied = ["Newtonsoft.Json"]\n'})
    assert places(check(empty_repo)) == [("packages", "App/A.cs", 1)]


def test_tangles_are_exactly_the_files_that_reach_each_other():
    chance = random.Random(5)
    for _ in range(200):
        names = [str(number) for number in range(chance.randint(1, 9))]
        graph = {name: chance.sample(names, chance.randint(0, min(2, len(names)))) for name in names}
        reach = {name: set(routes_to([name], graph)) for name in names}
        groups = {frozenset(other for other in reach[name] if name in reach[other]) for name in names}
        assert sorted(cycles(graph)) == sorted(sorted(group) for group in groups if len(group) > 1)


def test_walks_have_no_depth_limit_and_a_long_chain_is_shortened():
    ring = {str(number): [str((number + 1) % 10_000)] for number in range(10_000)}
    assert [len(group) for group in cycles(ring)] == [10_000]
    assert chain("9999", routes_to(["0"], ring)).endswith("9993 -> 9992 -> (9991 more) -> 0")


def test_the_one_check_warns_of_an_unparsable_file_only_while_it_changes(store):
    store.write({INVOICE: "def broken(:\n"})
    assert "[unparsable]" in store.cli("check").out
    store.commit()
    assert "[unparsable]" not in store.cli("check").out
    assert "[unparsable]" in store.cli("arch", "check").out


def test_the_one_check_reports_progress_through_imports_and_new_functions(store):
    body = "".join(f"    total = total * rate + cost({number}, rate)\n" for number in range(6))
    store.write({"shop/web/urls.py": f"def price(total, rate):\n{body}"})
    project, steps = store.open(), []
    project.workspace.progress = lambda *step: steps.append(step)
    project.gate.check()
    assert steps == [(1, 2), (2, 2), (4, 4), (1, 1)]
