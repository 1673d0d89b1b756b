"""The baseline and exceptions."""

import pytest

from moorline.architecture.policy import BASELINE_FILE, EXCEPTIONS_FILE
from moorline.base.errors import Refused
from moorline.core.workspace import POLICY_FILE

INVOICE = "shop/billing/invoice.py"
DEBT = "from shop.web import urls\n\n\ndef bill(order):\n    total = order.total\n    return total\n"


@pytest.fixture
def architecture(store):
    store.write({INVOICE: DEBT, POLICY_FILE: 'mode = "strict"\n' + store.read(POLICY_FILE)})
    store.commit()
    return store.open().architecture


def rules(report):
    return [finding.rule for finding in report.findings]


def test_old_debt_passes_on_any_line_and_new_debt_fails(store, architecture):
    assert store.cli("arch", "baseline", "--json").json["added"] == 1
    store.write({INVOICE: "\n\n" + DEBT})
    report = architecture.check()
    assert (report.findings, report.baselined) == ([], 1)
    store.write({INVOICE: "import shop.web.views\n" + DEBT})
    assert [(finding.rule, finding.line) for finding in architecture.check().findings] == [("forbidden", 1)]


@pytest.mark.parametrize(
    ("source", "target"), [("bills", "urls"), ("invoice", "routes"), ("bills", "routes")]
)
def test_the_baseline_follows_renamed_files(store, architecture, source, target):
    architecture.baseline()
    (store.root / INVOICE).unlink()
    (store.root / "shop/web/urls.py").rename(store.root / f"shop/web/{target}.py")
    store.write({f"shop/billing/{source}.py": DEBT.replace("urls", target)})
    assert architecture.check().findings == []
    architecture.baseline(prune=True)
    assert f"{source}.py" in store.read(BASELINE_FILE)


def test_a_copy_or_an_unrelated_file_does_not_inherit_debt(store, architecture):
    architecture.baseline()
    store.write({"shop/billing/copy.py": DEBT})
    assert rules(architecture.check()) == ["forbidden"]
    (store.root / INVOICE).unlink()
    store.write({"shop/billing/copy.py": "import shop.web.urls\nA = 1\nB = 2\n"})
    assert rules(architecture.check()) == ["forbidden", "baseline-fixed"]


def test_fixed_entries_are_reported_and_pruning_takes_on_no_debt(store, architecture):
    architecture.baseline()
    store.write({INVOICE: ""})
    report = architecture.check()
    assert (report.ok, report.fixed, rules(report)) == (True, 1, ["baseline-fixed"])
    assert INVOICE in store.read(BASELINE_FILE).splitlines()[report.findings[0].line - 1]
    store.write({"shop/billing/new.py": "import shop.web.views\n"})
    assert architecture.baseline(prune=True)[1:] == (0, 0, 1)
    assert rules(architecture.check()) == ["forbidden"]


def test_an_old_tangle_may_not_grow(store, architecture):
    store.write({POLICY_FILE: "[cycles]\n", "a.py": "import b\n", "b.py": "import a, c\n", "c.py": ""})
    architecture.baseline()
    store.commit()
    assert architecture.check().findings == []
    store.write({"c.py": "import a\n"})
    assert [finding.path for finding in architecture.check().findings] == ["c.py"]


def test_waiving_one_import_waives_its_cycle_and_no_other(store, architecture):
    store.write({POLICY_FILE: "[cycles]\n", "a.py": "import b\n", "b.py": "import a, c\n", "c.py": ""})
    architecture.exceptions.add("cycles", ["a.py"], to=["b.py"], reason="Old", expires="1w")
    assert architecture.check().findings == []
    store.write({"c.py": "import b\n"})
    assert rules(architecture.check()) == ["cycles"]


@pytest.mark.parametrize(
    ("path", "text", "line"),
    [
        (BASELINE_FILE, '{\n"version": 1,\n<<<<<<< HEAD\n', 3),
        (BASELINE_FILE, "[]", 1),
        (BASELINE_FILE, '{"version": 2}', 1),
        (EXCEPTIONS_FILE, '\n[[exceptions]]\nrule = "forbidden"\n', 2),
    ],
)
def test_broken_debt_files_fail_the_check(store, architecture, path, text, line):
    store.write({path: text})
    report = architecture.check()
    assert (report.ok, report.findings[0].path, report.findings[0].line) == (False, path, line)


def test_an_exception_from_adding_to_revoking(store, architecture):
    add = ("arch", "exception", "add", "forbidden", "--reason", "See postgres://u:FAKEPASS123@db/x", "--json")
    store.cli(*add, "shop/billing/**", "--to", "shop/web/views.py", "--expires", "30d")
    assert not architecture.check().ok
    store.write({EXCEPTIONS_FILE: "# Keep me.\n" + store.read(EXCEPTIONS_FILE)})
    store.cli(*add, INVOICE, "--expires", "1d")
    renewed = store.cli(*add, INVOICE, "--expires", "1 March 2999", "--owner", "billing").json
    report = architecture.check()
    assert (report.ok, report.excepted) == (True, 1)
    listed = store.cli("arch", "exception", "list", "--json").json["exceptions"]
    assert [entry["owner"] for entry in listed] == ["tester", "billing"]
    assert listed[1]["expires"] == "2999-03-01"
    assert store.cli("arch", "exception", "revoke", renewed["id"]).code == 0
    assert not architecture.check().ok
    assert store.read(EXCEPTIONS_FILE).startswith("# Keep me.")
    assert "FAKEPASS123" not in store.read(EXCEPTIONS_FILE)


def test_an_exception_stops_at_its_expiry_and_the_baseline_does_not_absorb_it(store, architecture):
    architecture.exceptions.add("forbidden", [INVOICE], reason="Being moved", expires="2999-01-01")
    assert architecture.baseline().entries == 0
    store.replace(EXCEPTIONS_FILE, '"2999-01-01"', "2020-01-01")
    assert rules(architecture.check()) == ["forbidden", "exception-expired"]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"rule": "forbiden"}, "forbidden, layers"),
        ({"expires": "2020-01-01"}, "has passed"),
        ({"expires": "01/02/2030"}, "YYYY-MM-DD"),
        ({"expires": "99999999999999999w"}, "too far"),
        ({"reason": " "}, "reason"),
        ({"paths": []}, "paths"),
    ],
)
def test_a_bad_exception_is_refused(store, architecture, changes, words):
    given = {"rule": "forbidden", "paths": [INVOICE], "reason": "r", "expires": "1d", **changes}
    with pytest.raises(Refused, match=words):
        architecture.exceptions.add(**given)
    assert not (store.root / EXCEPTIONS_FILE).exists()


def test_an_exception_typed_by_hand_holds_in_any_case_or_is_reported(store):
    entry = 'paths = "shop/billing/**"\nowner = "o"\nreason = "r"\nexpires = 2999-01-01\n'
    store.write({"shop/billing/invoice.py": "import shop.web.urls\n"})
    for rule, found in (("Forbidden", []), ("forbiden", ["idle-rule", "forbidden"])):
        store.write({EXCEPTIONS_FILE: f'[[exceptions]]\nrule = "{rule}"\n{entry}'})
        assert [finding.rule for finding in store.open().architecture.check().findings] == found
