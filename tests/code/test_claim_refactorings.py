"""A refactoring of the described code leaves a claim served, unless it also changes what the code does."""

import random
import re

import pytest

PRICE = """\
def price(cart, rate):
    total = subtotal(cart)
    if total > 100:
        raise ValueError("The order is too large to be priced at once")
    discounted = apply(total * (1 - rate), describe(cart.owner), rounding=UP)
    cart.save(discounted)
    return discounted
"""
DISCOUNT = "`price` applies the discount rate, rounding up."
LIMIT = "`price` raises for an order that is too large."
APPLY = "    discounted = apply(total * (1 - rate), describe(cart.owner), rounding=UP)\n"
GUARD = '    if total > 100:\n        raise ValueError("The order is too large to be priced at once")\n'


def state(code, source, edit, text, anchor="a.py::price"):
    path = anchor.partition("::")[0]
    return code.claim_after({path: source}, {path: edit}, anchor, text).state


def extracted(expression):
    return APPLY, f"    net = {expression}\n" + APPLY.replace("total * (1 - rate)", "net")


def in_helper(guard):
    return PRICE.replace(GUARD, "    check(total)\n") + f"\n\ndef check(total):\n{guard}"


@pytest.mark.parametrize(
    ("text", "edit"),
    [
        (DISCOUNT, extracted("total * (1 - rate)")),
        (DISCOUNT, ("describe(", "label(")),
        (DISCOUNT, ("apply(", "_apply(")),
        (DISCOUNT, ("cart, rate):", "cart, rate, context):")),
        (DISCOUNT, ("subtotal(cart)", "cast(Money, subtotal(cart))")),
        (DISCOUNT, (APPLY, "    rate = typing.cast(float, rate)\n" + APPLY)),
        (DISCOUNT, (APPLY, "    assert isinstance(rate, float)\n" + APPLY)),
        ("`price` always applies the discount rate.", (APPLY, '    log.debug("rate %s", rate)\n' + APPLY)),
        (LIMIT, ("to be priced at once", "for one invoice")),
        (
            LIMIT,
            ('"The order is too large to be priced at once"', 'f"{cart.id!r}: order too large by {total}"'),
        ),
        (LIMIT, in_helper(GUARD)),
        ("If there is no coupon, `price` applies the discount rate.", ("describe(", "label(")),
    ],
)
def test_a_refactoring_leaves_the_claim_served(code, text, edit):
    assert state(code, PRICE, edit, text) == "suspect"


@pytest.mark.parametrize(
    ("text", "edit"),
    [
        (DISCOUNT, extracted("total * (1 + rate)")),
        (DISCOUNT, extracted("total * (1 - rate) * 2")),
        (DISCOUNT, ("total * (1 - rate)", "total * 1 - rate")),
        (DISCOUNT, ("(1 - rate)", "(rate - 1)")),
        (DISCOUNT, ("describe(", "max(")),
        (DISCOUNT, ("total * (1 - rate)", "min(total, 1 - rate)")),
        (DISCOUNT, ("rounding=UP", "rounding=DOWN")),
        (DISCOUNT, (APPLY, "    rate = clamp(rate)\n" + APPLY)),
        ("`price` takes a cart and a rate.", ("cart, rate):", "cart, rate, context):")),
        (LIMIT, ("is too large", "is too small")),
        (LIMIT, ("is too large", "is not too large")),
        (LIMIT, ("> 100:", "> 100 and strict:")),
        (LIMIT, ("if total > 100:", "if not total > 100:")),
        (LIMIT, in_helper(GUARD.replace("> 100", ">= 100"))),
        (LIMIT, in_helper("    log(total)\n")),
        ("`price` applies the rate with no regard to who is buying.", ("describe(", "label(")),
    ],
)
def test_a_change_of_behaviour_is_not_taken_for_a_refactoring(code, text, edit):
    assert state(code, PRICE, edit, text) == "changed"


def test_a_query_is_not_a_message(code):
    source = 'def price(db):\n    return db.run("select amount from orders where paid order by amount asc")\n'
    assert state(code, source, ("asc", "desc"), "`price` reads the paid orders.") == "changed"


def test_a_log_line_counts_if_the_text_is_about_logging(code):
    source = 'def price(cart):\n    log.info("pricing")\n    return total(cart)\n'
    assert state(code, source, ("log.info", "log.error"), "`price` logs at info level.") == "changed"


def test_a_way_out_in_another_branch_is_not_before_the_statement(code):
    source = "def price(cart):\n    if cart.empty:\n        reset(cart)\n    else:\n        charge(cart)\n"
    edit = ("reset(cart)\n", "reset(cart)\n        return 0\n")
    assert state(code, source, edit, "`price` charges.") == "suspect"
    assert (
        state(code, source, ("charge(cart)", "return 0\n        charge(cart)"), "`price` charges.")
        == "changed"
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [("`unit` knows only seconds.", "changed"), ("`unit` abbreviates seconds.", "suspect")],
)
def test_another_case_withholds_a_text_that_lists_them(code, text, expected):
    source = 'fn unit(u: Unit) -> Name {\n    match u {\n        Second => short("s"),\n    }\n}\n'
    edit = ('"s"),\n', '"s"),\n        Hour => long("h"),\n')
    assert state(code, source, edit, text, "a.rs::unit") == expected


def test_a_condition_that_gains_a_value_is_changed(code):
    source = 'def price(cart):\n    if cart.kind in ("a", "b"):\n        waive(cart)\n'
    assert state(code, source, ('"b")', '"b", "c")'), "`price` waives some.") == "changed"


def test_a_value_that_the_statement_has_twice_cannot_be_dropped_once(code):
    source = "def price(cart):\n    return Quote(None, cart.total, None)\n"
    assert state(code, source, ("total, None", "total, cart.note"), "`price` makes a quote.") == "changed"


def test_other_spellings_of_a_go_signature_or_a_raise_change_nothing(code):
    source = "package a\nfunc price(a int, b int) {\n\tcache = map[string]interface{}{}\n}\n"
    edited = source.replace("a int,", "a,").replace("interface{}", "any")
    assert (
        state(code, source, edited, "`price` takes two numbers and clears the cache.", "a.go::price")
        == "suspect"
    )
    raises = "def price(cart):\n    raise Frozen()\n"
    assert state(code, raises, ("Frozen()", "Frozen"), "`price` always raises `Frozen`.") == "suspect"


def test_a_later_break_cuts_a_described_loop_short(code):
    source = "def price(cart):\n    for item in cart:\n        charge(item)\n        count(item)\n"
    edit = ("count(item)\n", "count(item)\n        break\n")
    assert state(code, source, edit, "`price` charges for each.") == "changed"


def test_a_result_without_return_is_part_of_the_claim(code):
    source = "fn price(cart: Cart) -> u32 {\n    let net = discounted(cart);\n    net\n}\n"
    assert (
        state(code, source, ("    net\n", "    net * 2\n"), "`price` applies the discount.", "a.rs::price")
        == "changed"
    )


def test_a_named_type_must_stay_but_may_arrive(code):
    source = "def price(cart) -> Money:\n    return Money(cart.total)\n"
    text = "`price` returns the total as `Money`."
    assert state(code, source, ("-> Money", "-> float"), text) == "changed"
    assert state(code, source.replace(" -> Money", ""), source, text) == "suspect"


IS_LARGE = (
    "function isLarge(order) {\n  return order.items.some(function (item) { return item.weight > 20 })\n}\n"
)


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        ("const isLarge = order => order.items.some((each) => { return each.weight > 20 })\n", "suspect"),
        ("const isLarge = order => order.items.some((each) => { return each.weight > 25 })\n", "changed"),
        (
            "const isLarge = async order => order.items.some((each) => { return each.weight > 20 })\n",
            "changed",
        ),
    ],
)
def test_a_function_may_become_an_arrow_function(code, edit, expected):
    assert state(code, IS_LARGE, edit, "`isLarge` looks for a weight above 20.", "a.js::isLarge") == expected


def test_rust_format_arguments_may_be_inlined(code):
    source = 'fn report(count: u8) {\n    println!("{} left", count);\n}\n'
    text, anchor = "`report` says how many are left.", "a.rs::report"
    assert state(code, source, ('"{} left", count', '"{count} left"'), text, anchor) == "suspect"
    assert state(code, source, ('"{} left"', '"{:x} left"'), text, anchor) == "changed"


SETTINGS = "const settings = { timeout: 5, retries: 3 }\nmodule.exports = settings\n"


@pytest.mark.parametrize(
    "user",
    [
        "const { timeout } = require('./settings')\nfunction wait() { return sleep(timeout) }\n",
        "const settings = require('./settings')\nfunction wait() { return sleep(settings.timeout) }\n",
    ],
)
@pytest.mark.parametrize(("edit", "expected"), [(("3", "4"), "suspect"), (("5", "6"), "changed")])
def test_only_the_entry_that_is_read_counts_of_an_object(code, user, edit, expected):
    files = {"a.js": user, "settings.js": SETTINGS}
    found = code.claim_after(files, {"settings.js": edit}, "a.js::wait", "`wait` sleeps for the timeout.")
    assert found.state == expected


@pytest.mark.parametrize(
    ("user", "edit"),
    [
        ("const { db } = require('./settings')\nfunction wait() { return sleep(db.timeout) }\n", ("9", "8")),
        ("const { timeout: db } = require('./settings')\nfunction wait() { return sleep(db) }\n", ("5", "6")),
        ("const db = require('./settings')\nfunction wait() { return sleep(db) }\n", ("5", "6")),
        (
            "const all = require('./settings')\nfunction wait() { return sleep(all.timeout) }\n",
            ("db:", "[name]:"),
        ),
    ],
)
def test_an_entry_is_not_mistaken_for_another_of_its_name(code, user, edit):
    files = {"a.js": user, "settings.js": SETTINGS.replace("retries: 3", "db: { timeout: 9 }")}
    found = code.claim_after(files, {"settings.js": edit}, "a.js::wait", "`wait` sleeps.")
    assert found.state == "changed"


@pytest.mark.parametrize(("edit", "expected"), [(("3", "4"), "suspect"), (("5", "6"), "changed")])
def test_an_entry_counts_only_in_the_statement_that_reads_it(code, edit, expected):
    user = (
        "const all = require('./settings')\nfunction wait() {\n  note(all.retries)\n  sleep(all.timeout)\n}\n"
    )
    files = {"a.js": user, "settings.js": SETTINGS}
    assert code.claim_after(files, {"settings.js": edit}, "a.js::wait", "`wait` sleeps.").state == expected


@pytest.mark.parametrize(("default", "expected"), [("True", "suspect"), ("False", "changed")])
def test_a_constants_literal_may_be_given_a_name(code, default, expected):
    source = "ROUNDS = True\n\n\ndef price(cart):\n    return total(cart, ROUNDS)\n"
    edit = ("ROUNDS = True", f"DEFAULT = {default}\nROUNDS = DEFAULT")
    assert state(code, source, edit, "`price` rounds the total.") == expected


@pytest.mark.parametrize("edit", [("except Timeout", "except (Timeout, Refused)"), ("E, F]", "E, F, G]")])
def test_a_list_or_an_except_that_gains_an_item(code, edit):
    source = "def price():\n    try:\n        ask()\n    except Timeout:\n        retry([A, B, C, D, E, F])\n"
    assert state(code, source, edit, "`price` will retry.") == "changed"


def test_noise_neither_raises_nor_hides_a_change(code):
    """Renamed locals, log lines and unrelated statements go in at random, with and without a changed operator."""
    chance = random.Random(3)
    for _ in range(8):
        header, *statements = re.split(
            r"(?m)^(?=    \S)", PRICE.replace("total", chance.choice(["total", "sum_"]))
        )
        for number in range(chance.randrange(1, 4)):
            noise = chance.choice([f'    log.info("rate {number}")\n', f"    metrics.count({number})\n"])
            statements.insert(chance.randrange(len(statements)), noise)
        noisy = "".join([header, *statements]).replace("subsum_", "subtotal")
        assert state(code, PRICE, noisy, DISCOUNT) == "suspect", noisy
        assert state(code, PRICE, noisy.replace("1 - rate", "1 + rate"), DISCOUNT) == "changed", noisy


def test_a_name_in_backticks_may_be_a_string_in_the_code(code):
    source = 'package a\nfunc level(name string) {\n\taudit("start")\n\tallow("warn")\n}\n'
    text = "`level` audits its start, and knows `warn`."
    assert state(code, source, ('"warn"', '"warning"'), text, "a.go::level") == "changed"


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (("new Cache(5)", "new Cache<string>(5)"), "suspect"),
        (("const cache = new Cache(5)", "export const cache = new Cache(5) as Store"), "suspect"),
        (("Cache(5)", "Cache(6)"), "changed"),
        (("ready && ", ""), "changed"),
        (("keep(cache)", "freeze(keep(cache), true)"), "changed"),
    ],
)
def test_types_inside_a_constant_do_not_count_but_operands_and_wrappers_do(code, edit, expected):
    source = "const cache = new Cache(5)\nfunction get(a, b) { return ready && a.open(b.key, b.mode) && keep(cache) }\n"
    assert state(code, source, edit, "`get` keeps the cache.", "a.ts::get") == expected


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        (
            "Cart.ship",
            "function Cart() {}\nCart.prototype.ship = function (a) { % }",
            "class Cart { ship(a) { % } }",
        ),
        ("ship", "exports.ship = function (a) { % }", "export function ship(a) { % }"),
    ],
)
def test_a_prototype_may_become_a_class_and_an_export_change_its_form(code, name, before, after):
    source, text = before.replace("%", "waive(a, 5)"), "`ship` waives five."
    assert state(code, source, after.replace("%", "waive(a, 5)"), text, f"a.js::{name}") == "suspect"
    assert state(code, source, after.replace("%", "waive(a, 6)"), text, f"a.js::{name}") == "changed"
