"""A symbol can be anchored by the name that its own language's tools print."""

import pytest

from moorline.base.errors import NotFound, Refused

JAVA = "src/main/java/com/shop/Cart.java"
FILES = {
    "go.mod": "module example.com/m\n",
    "store/s.go": "package store\ntype Cart struct{}\nfunc (c *Cart) Total() int { return 1 }\nfunc Open() {}\n",
    "store/files/f.go": "package files\nfunc Open() {}\n",
    JAVA: "package com.shop;\nclass Cart { Cart() {} int sum(int a) { return a; } static class Item {} }\n",
    "k/Prices.kt": "package com.shop.k\nfun rate() = 1\n"
    "class Tax {\n    companion object {\n        fun zero() = 0\n    }\n}\n",
    "Cargo.toml": '[package]\nname = "my-shop"\n',
    "src/lib.rs": "mod a;\npub fn b() {}\n",
    "src/a.rs": "pub fn b() {}\npub struct Bag<T>(T);\nimpl<T> Priced for Bag<T> { fn price(&self) {} }\n",
    "lib/basket.rb": "module Shop\n  class Basket\n    def total; end\n    def empty?; end\n  end\nend\n",
    "app/Order.php": "<?php\nnamespace App\\Sales;\nclass Order { static $count = 0; function ship() {} }\n",
    "Till.cs": "namespace Shop.Tills;\nclass Till<T> { class Drawer {} void Ring(int a) {} }\n",
    "shelf.cpp": "namespace shop {\nclass Shelf { int size() const { return 1; } };\n}\n",
    "shop/money.py": "class Money:\n    def add(self): pass\n",
    "web/view.js": "class View { draw() {} #hide() {} }\n",
    "Scale.swift": "struct Scale { func weigh(for a: Int) {} }\n",
}
SPELLINGS = {
    "store/s.go::Cart.Total": "(*Cart).Total|(Cart).Total|store.(*Cart).Total|(*store.Cart).Total"
    "|func (c *Cart) Total()|example.com/m/store.(*Cart).Total|store/s.go::(*Cart).Total",
    "store/s.go::Open": "store.Open|example.com/m/store.Open|store.Open()",
    "store/files/f.go::Open": "files.Open|store/files.Open",
    f"{JAVA}::Cart": f"com.shop.Cart|{JAVA}::com.shop.Cart",
    f"{JAVA}::Cart.sum": "Cart#sum|com.shop.Cart#sum(int)|com.shop.Cart::sum",
    f"{JAVA}::Cart.Item": "com.shop.Cart$Item",
    f"{JAVA}::Cart.Cart": "com.shop.Cart.<init>",
    "k/Prices.kt::rate": "com.shop.k.rate|com.shop.k.PricesKt.rate",
    "k/Prices.kt::Tax.zero": "Tax.Companion.zero",
    "src/a.rs::b": "crate::a::b|my_shop::a::b|a::b",
    "src/lib.rs::b": "crate::b",
    "src/a.rs::Bag.price": "<Bag<T> as Priced>::price|Bag::<u8>::price|crate::a::Bag<T>::price",
    "lib/basket.rb::Shop.Basket.total": "Basket#total|Shop::Basket#total|::Shop::Basket#total",
    "lib/basket.rb::Shop.Basket.empty?": "Shop::Basket#empty?",
    "app/Order.php::Order.ship": "App\\Sales\\Order::ship|\\App\\Sales\\Order->ship()|Order@ship",
    "app/Order.php::Order.count": "Order::$count",
    "Till.cs::Till.Ring": "Shop.Tills.Till<T>.Ring(int)|Shop.Tills.Till`1.Ring",
    "Till.cs::Till.Drawer": "Shop.Tills.Till+Drawer",
    "shelf.cpp::Shelf.size": "shop::Shelf::size() const",
    "shop/money.py::Money.add": "shop.money.Money.add|shop.money:Money.add|shop/money.py::Money::add[case-1]",
    "web/view.js::View.draw": "View.prototype.draw|View#draw",
    "web/view.js::View.#hide": "View.#hide",
    "Scale.swift::Scale.weigh": "Scale.weigh(for:)",
}


@pytest.fixture
def memory(empty_repo):
    empty_repo.write(FILES)
    return empty_repo.open().memory


@pytest.mark.parametrize("ref", SPELLINGS)
def test_each_spelling_anchors_the_symbol(memory, ref):
    for number, typed in enumerate(SPELLINGS[ref].split("|")):
        assert memory.remember(f"Note {number}.", anchors=[typed]).anchors == [ref], typed


@pytest.mark.parametrize(
    "typed", ["os.Open", "org.other.Cart#sum", "crate::c::b", "(*Till).Total", "shop.Money.add"]
)
def test_a_name_from_another_package_is_not_taken_for_ours(memory, typed):
    with pytest.raises(NotFound):
        memory.remember("Note.", anchors=[typed])


def test_a_name_that_fits_two_symbols_is_refused(memory):
    with pytest.raises(Refused, match="more than one"):
        memory.remember("Note.", anchors=["Open"])


@pytest.mark.parametrize(
    ("name", "ref"),
    [
        ("(*Cart).Total", "store/s.go::Cart.Total"),
        ("crate::a::b", "src/a.rs::b"),
        ("com.shop.Cart#sum", f"{JAVA}::Cart.sum"),
    ],
)
def test_the_text_may_use_those_spellings_too(memory, name, ref):
    assert memory.remember(f"`{name}` is slow.").anchors == [ref]
