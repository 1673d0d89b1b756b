"""The same edit gets the same verdict in every language, and the reason quotes the statement that changed."""

import pytest

DISCOUNT = "`price` gives orders over 100 a discount, rounded up with the customer rate."
BODY = """
    track($cart);
    LET $total = subtotal($cart);
    LET $fee = shipping($cart);
    if ($total > 100) {
        $total = discount($total * (1 - $rate), ROUND_UP);
        audit($cart);
    }
    return $total + $fee;
"""


def braced(header, declaration, end=""):
    return header + " {" + BODY.replace("LET ", declaration).replace("$", "") + "}\n" + end


def indented(header, condition_end, block_end):
    body = BODY.replace("LET ", "").replace("$", "").replace(";", "").replace("    }\n", block_end)
    return header + body.replace("(total > 100) {", "total > 100" + condition_end) + block_end.lstrip()


SOURCES = {
    "a.py::price": indented("def price(cart, rate):", ":", ""),
    "a.rb::price": indented("def price(cart, rate)", "", "    end\n"),
    "a.ts::price": braced("function price(cart: Cart, rate: number): number", "let "),
    "a.go::price": braced("package a\nfunc price(cart Cart, rate float64) float64", "var "),
    "a.rs::price": braced("fn price(cart: &Cart, rate: f64) -> f64", "let mut "),
    "a.kt::price": braced("fun price(cart: Cart, rate: Double): Double", "var "),
    "a.c::price": braced("double price(Cart *cart, double rate)", "double "),
    "A.java::A.price": braced("class A {\ndouble price(Cart cart, double rate)", "double ", "}\n"),
    "A.cs::A.price": braced("class A {\ndouble price(Cart cart, double rate)", "var ", "}\n"),
    "a.php::price": "<?php\nfunction price($cart, $rate) {" + BODY.replace("LET ", "") + "}\n",
}
EDITS = {
    ("1 - ", "1 + "): "changed",
    ("> 100", "< 100 && vip()"): "changed",
    ("> 100", "> limit()"): "changed",
    ("audit($cart)", "$total = 0"): "changed",
    ("track($cart)", "return 0"): "changed",
    ("fee", "postage"): "suspect",
    ("audit(", "journal("): "suspect",
}


def compare(code, anchor, source, edit, text):
    path = anchor.partition("::")[0]
    return code.claim_after({path: source}, {path: edit}, anchor, text)


@pytest.mark.parametrize("anchor", SOURCES)
def test_an_edit_gets_the_same_verdict_in_every_language(code, anchor):
    def spelled(part):
        part = part.replace("&&", "and") if ".py" in anchor else part
        return part if ".php" in anchor else part.replace("$", "")

    found = {
        edit: compare(code, anchor, SOURCES[anchor], tuple(map(spelled, edit)), DISCOUNT).state
        for edit in EDITS
    }
    assert found == EDITS


DELIVER = """\
def deliver(self, source, target):
    warnings = []
    data = read(source)
    if data.banned:
        raise Denied()
    if data.old:
        warnings.append(OUTDATED)
    else:
        track(data)
        send(data)
    for item in data.items:
        publish(item)
    self.limit = data.size
    transfer(source, target)
"""
SENDS, PUBLISHES = "`deliver` sends it.", "`deliver` publishes each one."


@pytest.mark.parametrize(
    ("text", "edit", "detail"),
    [
        (SENDS, ("send(data)", "send()"), "changed `send()`"),
        (SENDS, ("send(data)", "send(str(data))"), "changed `send(str(data))`"),
        (SENDS, ("send(data)", "send(data.body)"), "changed `send(data.body)`"),
        (SENDS, ("send(data)", "send(data)\n        send(data)"), "runs `send(data)` once more"),
        (SENDS, ("        send", "    send"), "runs `send(data)` under other conditions"),
        (SENDS, ("    else", "    elif data.new:\n        keep()\n    else"), "under other conditions"),
        (SENDS, ("if data.banned", "if not data.banned"), "changed `if not data.banned`"),
        (SENDS, ("data.banned", "data.banned or data.late"), "way out, `if data.banned or data.late`"),
        (SENDS, ("    data = read(source)\n", ""), "lost a statement after `warnings = []`"),
        (PUBLISHES, ("data.items", "filter(ok, data.items)"), "changed `for item in filter("),
        (PUBLISHES, ("data.items", "data.items[1:]"), "changed `for item in data.items[1:]`"),
        ("`deliver` sends what is not outdated.", ("append(OUTDATED)", "insert(0, OUTDATED)"), "insert("),
        ("`deliver` limits by size.", ("    transfer", "    self.limit = 0\n    transfer"), "assignment"),
        ("`deliver` transfers source to target.", ("source, target):", "target, source):"), "another"),
    ],
)
def test_a_small_edit_that_changes_the_behaviour(code, text, edit, detail):
    found = compare(code, "a.py::deliver", DELIVER, edit, text)
    assert (found.state, detail in found.detail) == ("changed", True), found


RUBY = "def pay(order)\n  return if order.nil?\n  track(order)\n  charge(order)\nend\n"
GO = "package a\nfunc pay(order Order) {\n\ttrack(order)\n\tcharge(order)\n}\n"
RUST = """\
fn pay(order: Order) -> Done {
    track(order);
    match order.kind {
        Gift => wrap(order),
        Sale => charge(order),
    }
}
"""
CSHARP = "class A {\n  public int pay(Order order) => charge(order);\n}\n"
JAVA = "class A {\n  void pay(Order order) {\n    charge(order);\n  }\n}\n"
SCRIPT = "function pay(orders) {\n  orders.map(function (order) { return charge(order) })\n}\n"


@pytest.mark.parametrize(
    ("anchor", "source", "edit", "expected"),
    [
        ("a.rb::pay", RUBY, ("track(order)", "fail Closed if closed?"), "changed"),
        ("a.rb::pay", RUBY, ("return if", "return unless"), "changed"),
        ("a.go::pay", GO, ("track(order)", "log.Fatalln(order)"), "changed"),
        ("a.go::pay", GO, ("track(order)", "ensure(order)"), "suspect"),
        ("a.rs::pay", RUST, ("track(order)", "ensure!(order.ok)"), "changed"),
        ("a.rs::pay", RUST, ("wrap(order)", "wrap(order)?"), "suspect"),
        ("a.rs::pay", RUST, ("charge(order)", "charge(&mut *order)"), "suspect"),
        ("a.rs::pay", RUST, ("charge(order)", "charge(-order)"), "changed"),
        ("a.sh::pay", "pay() {\n  track\n  charge -a\n}\n", ("-a", "-A"), "changed"),
        ("A.cs::A.pay", CSHARP, ("public int", "internal long"), "suspect"),
        ("A.cs::A.pay", CSHARP, ("public", "public async"), "changed"),
        ("A.java::A.pay", JAVA, ("order) {", "order) throws Declined {"), "suspect"),
        ("a.js::pay", SCRIPT, ("function (order) { return charge(order) }", "o => charge(o)"), "suspect"),
    ],
)
def test_the_forms_of_one_language(code, anchor, source, edit, expected):
    assert compare(code, anchor, source, edit, "`pay` charges.").state == expected


@pytest.mark.parametrize(
    ("edit", "detail"),
    [
        (("def pay", "async def pay"), "changed its header to `@cache async def pay(order)`"),
        (("    amount = total(order)\n", ""), "lost a statement after `@cache def pay(order)`"),
        (("(order):", "(basket):"), "no longer declares a variable of `amount = total(order)`"),
    ],
)
def test_a_reason_does_not_call_an_unchanged_statement_changed(code, edit, detail):
    source = "@cache\ndef pay(order):\n    amount = total(order)\n    charge(amount)\n"
    assert compare(code, "a.py::pay", source, edit, "`pay` charges.").detail == detail


def test_a_return_that_was_implied_changes_nothing(code):
    source = "def pay(order):\n    if order is not None:\n        return charge(order)\n"
    edit = source + "    return None\n"
    text = "`pay` returns None without ever reaching the charge."
    assert compare(code, "a.py::pay", source, edit, text).state == "suspect"


def test_a_condition_is_followed_past_a_variable_that_was_extracted_from_it(code):
    source = "def pay(order):\n    if is_due(order.bills.last(2)):\n        charge(order)\n"
    edit = ("if is_due(order.bills.last(2))", "bills = order.bills.last(2)\n    if is_due(bills)")
    assert compare(code, "a.py::pay", source, edit, "`pay` charges.").state == "suspect"


@pytest.mark.parametrize(
    ("removed", "expected"),
    [("    if not order:\n        return\n", "suspect"), ("    flush()\n", "changed")],
)
def test_a_loosely_tied_text_outlasts_only_the_removal_of_an_early_exit(code, removed, expected):
    source = "def pay(order):\n    if not order:\n        return\n    charge(order)\n    flush()\n"
    text = "`pay` charges through the bank, which settles overnight in euros."
    assert compare(code, "a.py::pay", source, (removed, ""), text).state == expected
