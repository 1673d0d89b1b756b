"""In every language, a change withholds a claim only if it can touch what the claim says."""

import pytest

TEXT = "`ship` waives the fee once the weight is above 20."

# Each function logs, counts a visit, and then waives a fee. The edits below are written in terms of these parts.
BRACES = """audit("start");
{declare} visits = 1;
{declare} fee = 5;
if (weight > 20) {{
fee = waive(fee);
}}
return fee;
"""
GUARD = 'if (closed()) { return 0; }\naudit("start");'
PYTHON = """def ship(weight: int) -> int:
    audit("start")
    visits = 1
    fee = 5
    if weight > 20:
        fee = waive(fee)
    return fee
"""
GO = """package a
func ship(weight int) int {
audit("start")
visits := 1
fee := 5
if weight > 20 {
fee = waive(fee)
}
return fee
}
"""
RUBY = """def ship(weight)
 audit("start")
 visits = 1
 fee = 5
 if weight > 20
  fee = waive(fee)
 end
 fee
end
"""
PHP = """<?php
function ship(int $weight): int {
audit("start");
$visits = 1;
$fee = 5;
if ($weight > 20) {
$fee = waive($fee);
}
return $fee;
}
"""
SHELL = """ship() {
audit "start"
local visits=1
local fee=5
if (( weight > 20 )); then
fee=$(waive $fee)
fi
echo $fee
}
"""


def braces(header, declare, footer="}\n"):
    return f"{header} {{\n{BRACES.format(declare=declare)}{footer}"


# By file: the source, a new way out, and a change of annotations alone.
SAMPLES = {
    "a.py": (
        PYTHON,
        'if closed():\n        return 0\n    audit("start")',
        ("weight: int) -> int", "weight)"),
    ),
    "a.js": (braces("function ship(weight)", "let"), GUARD, ("let fee", "var fee")),
    "a.ts": (braces("function ship(weight: number)", "let"), GUARD, ("number)", "Weight): Fee")),
    "a.go": (GO, 'if closed() {\nreturn 0\n}\naudit("start")', ("weight int) int", "weight Weight) Fee")),
    "a.rs": (braces("fn ship(weight: u32) -> u32", "let mut"), GUARD, ("u32) -> u32", "Weight) -> Fee")),
    "a.java": (
        braces("class A { int ship(int weight)", "int", "}}"),
        GUARD,
        ("int ship(int", "Fee ship(long"),
    ),
    "a.cs": (braces("class A { int ship(int weight)", "var", "}}"), GUARD, ("int ship(int", "Fee ship(long")),
    "a.kt": (braces("fun ship(weight: Int): Int", "var"), GUARD, ("Int): Int", "Weight): Fee")),
    "a.scala": (braces("def ship(weight: Int): Int =", "var"), GUARD, ("Int): Int", "Weight): Fee")),
    "a.swift": (braces("func ship(weight: Int) -> Int", "var"), GUARD, ("Int) -> Int", "Weight) -> Fee")),
    "a.c": (braces("int ship(int weight)", "int"), GUARD, ("int ship(int", "long ship(long")),
    "a.cpp": (braces("int ship(int weight)", "auto"), GUARD, ("int ship(int", "Fee ship(long")),
    "a.php": (PHP, GUARD, ("int $weight): int", "Weight $weight): Fee")),
    "a.rb": (RUBY, 'return 0 if closed\n audit("start")', None),
    "a.sh": (SHELL, 'closed && return 0\naudit "start"', None),
}


def compare(code, path, edit, text=TEXT):
    source = SAMPLES[path][0]
    name = "A.ship" if "class A" in source else "ship"
    return code.claim_after({path: source}, {path: edit}, f"{path}::{name}", text)


@pytest.mark.parametrize("path", SAMPLES)
def test_a_change_elsewhere_leaves_the_claim_served(code, path):
    edits = [('"start"', '"begin"'), ("audit", "trace"), ("visits", "count"), SAMPLES[path][2]]
    for edit in filter(None, edits):
        assert compare(code, path, edit).state == "suspect", edit


@pytest.mark.parametrize("path", SAMPLES)
def test_a_local_of_the_described_statement_may_be_renamed(code, path):
    assert (
        compare(code, path, ("fee", "cost"), "`ship` waives once the weight is above 20.").state == "suspect"
    )


@pytest.mark.parametrize("path", SAMPLES)
def test_a_changed_operator_value_or_call_withholds_the_claim(code, path):
    for edit in [("> 20", ">= 20"), ("20", "25"), ("waive", "charge"), ("5", "6")]:
        found = compare(code, path, edit)
        assert found.state == "changed", edit
        assert edit[1] in found.detail
        assert edit[1] in (code.root / path).read_text().splitlines()[found.line - 1]


@pytest.mark.parametrize("path", SAMPLES)
def test_a_new_way_out_withholds_the_claim(code, path):
    source, guarded, _ = SAMPLES[path]
    first = next(line for line in source.splitlines() if "audit" in line).strip()
    found = compare(code, path, (first, guarded))
    assert found.state == "changed"
    assert found.detail.startswith("has a new way out")


@pytest.mark.parametrize("path", SAMPLES)
def test_a_text_with_nothing_specific_depends_on_the_whole_function(code, path):
    assert compare(code, path, ('"start"', '"begin"'), "`ship` is delicate.") == ("changed", "changed", 0)
