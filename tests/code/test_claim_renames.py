"""A local variable can be renamed however it is declared, and a name that is no local cannot."""

import pytest

TEXT = "`f` adds up the amount of each paid order and reports a failure."
FUNCTIONS = {
    "py": "def f(orders):\n    %s\n",
    "js": "function f(orders) {\n%s\n}",
    "ts": "function f(orders: O[]) {\n%s\n}",
    "go": "package a\nfunc f(orders []O) {\n%s\n}",
    "rs": "fn f(orders: &[O]) {\n%s\n}",
    "java": "class A { void f(List<O> orders) {\n%s\n}}",
    "cs": "class A { void f(List<O> orders) {\n%s\n}}",
    "kt": "fun f(orders: List<O>) {\n%s\n}",
    "swift": "func f(orders: [O]) {\n%s\n}",
    "scala": "def f(orders: Seq[O]): Unit = {\n%s\n}",
    "php": "<?php\nfunction f($orders) {\n%s\n}",
    "rb": "def f(orders)\n%s\nend",
    "cpp": "void f(Orders orders) {\n%s\n}",
    "c": "void f(O *orders) {\n%s\n}",
    "sh": "f() {\n%s\n}",
}
DECLARATIONS = {
    "py": [
        "for zz in orders: add(zz.amount)",
        "for i, zz in enumerate(orders): add(zz.amount)",
        "add(sum(zz.amount for zz in orders))",
        "add(map(lambda zz: zz.amount, orders))",
        "with open(orders) as zz: add(zz.amount)",
        "try: go()\n    except E as zz: report(zz.failure)",
        "if (zz := orders.paid): add(zz.amount)",
        "match orders:\n        case [zz]: add(zz.amount)",
        'zz = orders.paid\n    add(f"{zz.amount}")',
        "a, *zz = orders\n    add(zz.amount)",
        "match orders:\n        case O(paid=zz): add(zz.amount)",
        "zz: int = orders.paid\n    add(amount=zz)",
    ],
    "js": [
        "for (const zz of orders) add(zz.amount)",
        "for (let zz = 0; zz < 3; zz++) add(orders[zz].amount)",
        "orders.map(zz => add(zz.amount))",
        "orders.map(function (zz) { add(zz.amount) })",
        "orders.map((a, zz) => add(zz.amount))",
        "try { go() } catch (zz) { report(zz.failure) }",
        "const [a, zz] = orders; add(zz.amount)",
        "const {paid: zz} = orders; add(zz.amount)",
        "const zz = orders.paid; add(`${zz.amount}`)",
        "for (const [k, zz] of orders) add(zz.amount)",
        "const {a, ...zz} = orders; add(zz.amount)",
        "const [zz = 1] = orders; add(zz.amount)",
    ],
    "ts": [
        "for (const zz of orders) add(zz.amount)",
        "orders.map((zz: O) => add(zz.amount))",
        "try { go() } catch (zz: unknown) { report(zz.failure) }",
        "const {paid: zz} = orders; add(zz.amount)",
    ],
    "go": [
        "for _, zz := range orders { add(zz.amount) }",
        "if zz, ok := paid(orders); ok { add(zz.amount) }",
        "each(orders, func(zz O) { add(zz.amount) })",
        "switch zz := orders.(type) {\ncase O:\nadd(zz.amount)\n}",
        "var zz O\nadd(zz.amount)",
        "select {\ncase zz := <-orders:\nadd(zz.amount)\n}",
        "for zz := 0; zz < 3; zz++ { add(orders[zz].amount) }",
    ],
    "rs": [
        "for zz in orders { add(zz.amount); }",
        "orders.iter().map(|zz| add(zz.amount));",
        "if let Some(zz) = paid(orders) { add(zz.amount); }",
        "match paid(orders) { Ok(zz) => add(zz.amount), Err(e) => report(e) }",
        "let Some(zz) = paid(orders) else { return };\nadd(zz.amount);",
        "let (a, zz) = paid(orders);\nadd(zz.amount);",
        "let O { paid: zz, .. } = orders;\nadd(zz.amount);",
        'let zz = paid(orders);\nreport!("failure {}", zz);',
        'let zz = paid(orders);\nreport!("failure {zz}");',
        "while let Some(zz) = orders.pop() { add(zz.amount); }",
        "orders.iter().map(|(a, zz)| add(zz.amount));",
        "orders.iter().map(|zz: &O| add(zz.amount));",
    ],
    "java": [
        "for (O zz : orders) add(zz.amount);",
        "orders.forEach(zz -> add(zz.amount));",
        "orders.forEach((a, zz) -> add(zz.amount));",
        "try { go(); } catch (E zz) { report(zz.failure); }",
        "try (var zz = open(orders)) { add(zz.amount); }",
        "if (orders instanceof O zz) add(zz.amount);",
        "for (int zz = 0; zz < 3; zz++) add(orders.get(zz).amount);",
    ],
    "cs": [
        "foreach (var zz in orders) add(zz.amount);",
        "orders.ForEach(zz => add(zz.amount));",
        "orders.ForEach((a, zz) => add(zz.amount));",
        "try { go(); } catch (E zz) { report(zz.failure); }",
        "using (var zz = open(orders)) { add(zz.amount); }",
        "if (orders is O zz) add(zz.amount);",
        "if (orders.TryGet(out var zz)) add(zz.amount);",
        "var (a, zz) = orders; add(zz.amount);",
        'var zz = orders; add($"{zz.amount}");',
    ],
    "kt": [
        "for (zz in orders) add(zz.amount)",
        "orders.forEach { zz -> add(zz.amount) }",
        "try { go() } catch (zz: E) { report(zz.failure) }",
        "val (a, zz) = orders\nadd(zz.amount)",
        'val zz = orders\nadd("${zz.amount}")',
        'val zz = orders\nreport("failure $zz")',
    ],
    "swift": [
        "for zz in orders { add(zz.amount) }",
        "orders.forEach { zz in add(zz.amount) }",
        "if let zz = paid(orders) { add(zz.amount) }",
        "guard let zz = paid(orders) else { return }\nadd(zz.amount)",
        "let (a, zz) = orders\nadd(zz.amount)",
        "do { try go() } catch let zz { report(zz.failure) }",
        "switch orders {\ncase .paid(let zz): add(zz.amount)\n}",
    ],
    "scala": [
        "for (zz <- orders) add(zz.amount)",
        "orders.foreach(zz => add(zz.amount))",
        "orders match { case Paid(zz) => add(zz.amount) }",
        "val (a, zz) = orders\nadd(zz.amount)",
        "orders.foreach { zz => add(zz.amount) }",
    ],
    "php": [
        "foreach ($orders as $zz) { add($zz->amount); }",
        "foreach ($orders as $k => $zz) { add($zz->amount); }",
        "array_map(fn($zz) => add($zz->amount), $orders);",
        "array_map(function ($zz) { add($zz->amount); }, $orders);",
        "try { go(); } catch (E $zz) { report($zz->failure); }",
        "[$a, $zz] = $orders; add($zz->amount);",
        '$zz = $orders; report("failure $zz");',
    ],
    "rb": [
        "orders.each { |zz| add(zz.amount) }",
        "orders.each do |a, zz|\nadd(zz.amount)\nend",
        "begin\ngo\nrescue E => zz\nreport(zz.failure)\nend",
        "a, zz = orders\nadd(zz.amount)",
        'zz = orders\nreport("failure #{zz}")',
        "for zz in orders\nadd(zz.amount)\nend",
        "zz ||= orders\nadd(zz.amount)",
        "g = ->(zz) { add(zz.amount) }",
    ],
    "cpp": [
        "for (const auto& zz : orders) add(zz.amount);",
        "each(orders, [](const O& zz) { add(zz.amount); });",
        "try { go(); } catch (const E& zz) { report(zz.failure); }",
        "auto [a, zz] = orders; add(zz.amount);",
        "if (auto zz = paid(orders)) add(zz.amount);",
        "O zz{orders}; add(zz.amount);",
    ],
    "c": [
        "for (int zz = 0; zz < 3; zz++) add(orders[zz].amount);",
        "O *zz; zz = orders; add(zz->amount);",
        "char zz[10]; add(zz, amount);",
        "struct o a, zz; add(zz.amount);",
    ],
    "sh": [
        'for zz in "$@"; do\nadd amount "$zz"\ndone',
        'local zz\nread -r zz\nadd amount "$zz"',
    ],
}


def after_rename(code, language, body, old, new):
    path = f"A.{language}"
    anchor = f"{path}::A.f" if language in ("java", "cs") else f"{path}::f"
    return code.claim_after({path: FUNCTIONS[language] % body}, {path: (old, new)}, anchor, TEXT).state


@pytest.mark.parametrize("language", DECLARATIONS)
def test_a_renamed_local_leaves_a_memory_served(code, language):
    bodies = DECLARATIONS[language]
    assert [body for body in bodies if after_rename(code, language, body, "zz", "qq") == "changed"] == []


@pytest.mark.parametrize(
    ("language", "body"),
    [
        ("js", "const {ZZ} = orders; add(ZZ.amount)"),
        ("py", "match orders.paid:\n        case kinds.ZZ: add(amount)"),
        ("rs", "match paid(orders) { ZZ => add(amount), _ => () }"),
        ("scala", "orders match { case Paid(ZZ) => add(amount) }"),
        ("php", 'report("failure $ZZ");'),
    ],
)
def test_a_property_or_constant_in_the_same_place_is_no_local(code, language, body):
    assert after_rename(code, language, body, "ZZ", "QQ") == "changed"
