"""A check that could not see some code says so, and in strict mode fails until that code is excused."""

import pytest

POLICY = ".moorline/architecture.toml"
UNSEEN = {
    "unreadable": {"shop/billing/tax.ex": "import Shop.Web\n"},
    "unparsable": {"shop/billing/tax.py": "def broken(:\n"},
    "unresolved": {"shop/billing/tax.ts": 'import "@/web/page"\nimport "./gone"\n'},
}
each_kind = pytest.mark.parametrize("kind", UNSEEN)


def findings(repo):
    report = repo.open().architecture.check(strict=True)
    return [(finding.rule, finding.path, finding.severity) for finding in report.findings]


@each_kind
def test_it_warns_in_review_mode_and_fails_in_strict_mode(store, kind):
    store.write(UNSEEN[kind])
    store.commit()
    assert findings(store) == [(kind, *UNSEEN[kind], "error")]
    review = store.cli("arch", "check")
    assert review.code == 0 and f"[{kind}]" in review.out
    assert f"[{kind}]" not in store.cli("check").out
    assert store.cli("check", "--strict").code == 1


@each_kind
@pytest.mark.parametrize("excuse", ["ignore", "baseline", "exception"])
def test_the_policy_can_excuse_it(store, kind, excuse):
    store.write(UNSEEN[kind])
    (path,) = UNSEEN[kind]
    if excuse == "ignore":
        store.write({POLICY: f'ignore = ["{path}"]\n' + store.read(POLICY)})
    elif excuse == "baseline":
        store.open().architecture.baseline()
    else:
        added = store.cli("arch", "exception", "add", kind, path, "--reason", "Known.", "--expires", "30d")
        assert added.code == 0, added.err
    assert findings(store) == []


def test_the_baseline_does_not_excuse_a_later_import_in_the_same_file(store):
    store.write(UNSEEN["unresolved"])
    store.open().architecture.baseline()
    store.replace("shop/billing/tax.ts", "./gone", "./other")
    assert ("unresolved", "shop/billing/tax.ts", "error") in findings(store)


def test_generated_code_and_files_under_no_rule_are_not_reported(store):
    store.write(
        {
            ".gitignore": "_version.py\nshop/generated/\n",
            "shop/billing/about.py": "from ._version import VERSION\n",
            "shop/billing/client.ts": 'import "../generated/client"\nimport "@/generated/types"\n',
            "shop/web/page.ex": "",
            "shop/web/page.py": "from .gone import x\ndef broken(:\n",
        }
    )
    assert findings(store) == []
