"""Finding code, near-duplicates and impact."""

import os

import pytest

from moorline.base.errors import NotFound, Refused
from moorline.code.sources import Staged, WorkingTree
from moorline.core.changes import Change
from moorline.storage import file_tracker
from tests.model import model_folder

PLANS = '''\
DATABASE = "postgres://u:FAKEPASS123@db/x"


def cancel_subscription(user):
    """Stop the renewal at the end of the period."""


def cancel_subscription_email(user):
    """Tell a user that we cancel the subscription, and how to undo a cancel of the subscription."""


def prorate(plan, days):
    """The price of part of a month."""
    total = 0
    for item in plan.items:
        if item.price > 0 and days < item.period:
            total += round(item.price * days / item.period, 2)
    return max(total, plan.minimum)
'''
COPY = """\
def partial_cost(offer: Offer, used: int):
    result = 0  # In euros.
    for entry in offer.items:
        if entry.price > 0 and used < entry.period:
            result += round(entry.price * used / entry.period, 3)
    return max(result, offer.minimum)
"""
UNLIKE = """\
def overdue(account, today):
    late = []
    for bill in account.bills:
        if bill.due < today and not bill.paid:
            late.append(format_bill(bill, today - bill.due))
    return sorted(late, key=len)
"""


@pytest.fixture
def plans(repo):
    repo.write({"shop/plans.py": PLANS})
    repo.commit()
    return repo


def names(project, query):
    return [match.name for match in project.reuse.find(query).results]


def duplicates(repo, staged=False):
    project = repo.open()
    source = (Staged if staged else WorkingTree)(project.workspace)
    return project.reuse.findings(Change(project.workspace, staged=staged), source)


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("cancel subscription", "cancel_subscription"),
        ("cancelSubscription", "cancel_subscription"),
        ("stop a renewal", "cancel_subscription"),
        ("plan days", "prorate"),
        ("Money.add()", "Money.add"),
        ("Money", "Money"),
    ],
)
def test_symbols_are_found_by_name_signature_and_doc(plans, project, query, first):
    assert names(project, query)[0] == first


def test_symbols_are_found_by_meaning(plans, monkeypatch):
    assert names(plans.open(), "terminate membership") == []
    monkeypatch.setenv("MOORLINE_SEARCH_MODEL", str(model_folder()))
    assert names(plans.open(), "terminate membership")[0].startswith("cancel_subscription")


def test_odd_queries(plans, project):
    for query in ("zebra giraffe safari", '"', "a::b", "C++", "NOT", "缓存", "\udcff"):
        assert names(project, query) == []
    with pytest.raises(Refused):
        project.reuse.find(" ")


def test_a_secret_in_a_constant_is_masked(plans):
    ran = plans.cli("arch", "reuse", "DATABASE")
    assert "shop/plans.py:1" in ran.out
    assert "FAKEPASS123" not in ran.out


def test_results_follow_the_code(plans, project, monkeypatch):
    monkeypatch.setattr(file_tracker, "_FINE_TICK_NS", 0)
    assert names(project, "prorate") == ["prorate"]
    file = plans.root / "shop/plans.py"
    status = file.stat()
    plans.replace("shop/plans.py", "prorate", "portion")
    if os.name != "nt":  # There Python gives no change time, so nothing would show this edit.
        os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert (names(project, "prorate"), names(project, "portion")) == ([], ["portion"])
    plans.write({"shop/plans.py": "\n" + plans.read("shop/plans.py")})
    assert project.reuse.find("portion").results[0].line == 13
    file.unlink()
    assert names(project, "portion") == []


def test_a_copy_with_other_names_is_a_warning(plans):
    plans.write({"shop/offers.py": f"{UNLIKE}\n\n{COPY}"})
    [finding] = duplicates(plans)
    assert (finding.rule, finding.path, finding.line) == ("duplicate", "shop/offers.py", 9)
    assert "prorate (shop/plans.py:12)" in finding.message
    assert duplicates(plans, staged=True) == []
    ran = plans.cli("check", "--json")
    assert (ran.code, ran.json["findings"][0]["rule"]) == (0, "duplicate")
    plans.commit()
    plans.write({"shop/offers.py": plans.read("shop/offers.py") + "\nA = 1\n"})
    assert duplicates(plans) == []


def test_moved_functions_and_tests_are_no_duplicates(plans):
    plans.write({"shop/plans.py": "", "shop/offers.py": PLANS, "tests/test_offers.py": COPY})
    assert duplicates(plans) == []


def test_of_two_new_functions_the_later_is_reported(repo):
    body = "(xs) {\n let n = 0\n for (const x of xs) { if (x.price > 0) { n += x.price * x.count } }\n return n\n}"
    repo.write(
        {"a.js": f"function sum{body}", "b.ts": f"const total = function {body.replace('xs', 'rows')}"}
    )
    assert [finding.path for finding in duplicates(repo)] == ["b.ts"]


def test_impact_lists_dependants_tests_and_memories(repo, project):
    repo.write({"shop/api.py": "from shop import webhooks\n", "tests/test_api.py": "import shop.api\n"})
    repo.write({"tests/test_money.py": "import shop.money\n"})
    kept = project.memory.remember("Delivery is tried thrice.", anchors=["shop/webhooks.py::deliver"])
    project.memory.remember("Signing uses a zebra.", anchors=["shop/webhooks.py::sign"])
    project.memory.remember("Amounts are cents.", anchors=["shop/money.py::Money"])
    repo.replace("shop/webhooks.py", "hash(payload)", "id(payload)")
    ran = repo.cli("arch", "impact", "shop/limits.py", "--json")
    dependants = [(entry["path"], entry["distance"]) for entry in ran.json["dependants"]]
    assert dependants == [("shop/webhooks.py", 1), ("shop/api.py", 2)]
    assert ran.json["tests"] == ["tests/test_api.py"]
    assert ([memory["id"] for memory in ran.json["memories"]], ran.json["withheld"]) == ([kept.id], 1)
    assert "zebra" not in ran.out
    assert "tests/test_money.py" in repo.cli("arch", "impact", "shop/").out
    with pytest.raises(NotFound, match=r"shop/limits\.py"):
        project.gate.impact("shop/limit.py")


def test_impact_finds_go_tests_which_import_nothing(empty_repo):
    empty_repo.write({"go.mod": "module m\n", "a/a.go": "package a\n", "a/a_test.go": "package a\n"})
    assert empty_repo.open().gate.impact("a/a.go").tests == ["a/a_test.go"]


SHORT = """\
def stream(self, default):
    if self.out is not None and self.out.is_open(self.mode, self.encoding):
        return self.out
    return self.parent.stream(default) if self.has_parent() else default
"""
NOTHING_TO_SHARE = {
    "type.ts": "const a = (x: X): Handler<E, P, R extends void ? Reply : Array<Map<R, P[]>>> | H<E, P, I> => x\n",
    "test.rs": "#[test]\nfn a() { let p = Printer::new().heading(true).build(); assert_eq!(p.x(1), p.y(2)); }\n",
    "forward.py": "def get(**o):\n    return send(" + ", ".join(f"{c}={c}" for c in "abcdefghijkl") + ")\n",
    "Overloads.java": "class E {\n" + "".join(f"  E(T{n} a) {{ super(a); }}\n" for n in range(6)) + "}\n",
}


def test_what_has_no_logic_to_share_is_no_duplicate(repo):
    repo.write({**NOTHING_TO_SHARE, "a.py": SHORT})
    repo.commit()
    repo.write({f"new/{name}": text for name, text in {**NOTHING_TO_SHARE, "a.py": SHORT}.items()})
    assert [finding.path for finding in duplicates(repo)] == ["new/a.py"]
    repo.write({"new/a.py": SHORT.replace("self.out", "self.err", 1).replace("encoding", "errors")})
    assert duplicates(repo) == []


def test_renamed_callbacks_and_interpolations_are_still_a_copy(repo):
    template = """\
def {0}({1}, {2}):
    for {3} in {1}:
        if {2}({3}.first) or {2}({3}.last):
            warn(f"{{{3}}} of {{{1}}}", {2}({3}.size))
"""
    repo.write({"a.py": template.format(*"abcd"), "b.py": template.format(*"wxyz")})
    assert "100% like a" in duplicates(repo)[0].message


def test_what_lies_between_a_declaration_and_its_body_is_no_part_of_it(repo):
    between = "  int sum() { return a(b(1), c(2)) + d(e(3), h(4)) + i(j(5), k(6)) + l(7); }\n"
    repo.write({"a.cc": f"struct A {{\n  A();\n  ~A();\n{between}}};\nA::A() {{}}\nA::~A() {{}}\n"})
    assert duplicates(repo) == []


BRACES = (
    "{ if (ready(X, 1)) { send(first(X), 2); } /* NOTE */ store(last(X), 3); return total(X, 4) + rest(X); }"
)
TEMPLATES = {
    "a.js": f"const NAME = (X) => {BRACES}",
    "a.ts": f"export function NAME(X: number): number {BRACES}",
    "a.go": f"package a\nfunc NAME(X int) int {BRACES}",
    "a.rs": f"fn NAME<'a>(X: &'a str) -> i32 {BRACES}",
    "A.java": f"class A {{ int NAME(int X) {BRACES} }}",
    "A.cs": f"class A {{ int NAME(int X) {BRACES} }}",
    "a.kt": f"fun NAME(X: Int): Int {BRACES}".replace(";", "\n").replace("*/", "*/\n"),
    "a.swift": f"func NAME(X: Int) -> Int {BRACES}",
    "a.c": f"int NAME(int X) {BRACES}",
    "a.cc": f"int A::NAME(int X) {BRACES}",
    "a.php": f"<?php\nfunction NAME(X) {BRACES}".replace("X", "$X"),
    "a.rb": "def NAME(X)\n  send(first(X), 2) if ready(X, 1) # NOTE\n  store(last(X), 3)\n  total(X, 4) + rest(X)\nend",
}


@pytest.mark.parametrize("file", TEMPLATES)
def test_a_copy_with_other_names_and_comments_is_found_in_each_language(repo, file):
    for folder, name, variable, note in (("one", "old", "item", "a"), ("two", "copy", "entry", "it's (b")):
        text = TEMPLATES[file].replace("NAME", name).replace("X", variable).replace("NOTE", note)
        repo.write({f"{folder}/{file}": f"{text}\n"})
    [finding] = duplicates(repo)
    assert finding.path == f"two/{file}" and "100% like" in finding.message
