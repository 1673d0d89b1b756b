import random
import re

import pytest

from moorline.code.sources import Overlay, WorkingTree
from tests.languages.samples import CODE, SAMPLES, unmark

GOLDEN = {
    "order.rs": "a222 0508 b611 eaf1 3bc9 ef0c fe6b a42a 0477 1d45 5c20 f011",
    "Order.java": "5cad 1527 4bbd 6b03 c659 fb3a fec3 4c0a 9644 17bb 2762 788c 83e8",
    "Order.kt": "b2de f27e 0fa4 81cc d273 f5f8 b41b 8c79 b2f2 9710 a796",
    "Order.scala": "26d0 e619 70cc 75e3 8569 30e7 0390 c2e5 f052 32fa 1be5",
    "Order.cs": "e7cd c48a c898 c35a 1d75 0c2a d0be b6d5 6b6f f805 3f41 6e6a 0ce9 2325",
    "order.rb": "348c d960 5bbf b05a d886 5db8 37b7 70f2 affe",
    "Order.php": "f58a b931 89ec 7dee 864d fcd9 dcb8 22ec 297f 453f",
    "Order.swift": "87c4 cba4 6ebc 0ff6 552c e286 8bf7 e411 3fba 9fdf 1303 aef3",
    "order.c": "0a5a cbd8 5518 a836 1b4e 314c 90e6 093f 4f73 f36f c82e 6358 3fed",
    "order.cpp": "dbe2 c99e 48b9 4d13 b578 ff46 cee9 89d6 d7d3 b48e 9dcd 7b7d f14e",
    "order.sh": "8258 78c9 003e e3e4 2a48 8013",
    "a.json": "a0db 9827 d724 4fd6",
    "a.toml": "4350 dd89 45ae 74b6 74b6 4962 e485 6580 f42d ad58",
    "a.yaml": "26b3 0e42 59f1 9681 158b 8bd1 48d4 26ea 83ed",
    "a.md": "37fe b33d 517f d3ae",
}


def view_of(code, path, text):
    return code.index.view(Overlay(WorkingTree(code.workspace), {path: text.encode()}))


def fingerprints(code, path, text):
    view = view_of(code, path, text)
    names = ["", *(symbol.name for symbol in view.symbols(path))]
    return {name: view.stamp(path, name).fingerprint for name in names}


def named(code, path, ending):
    symbols = view_of(code, path, SAMPLES[path].text).symbols(path)
    return next(symbol.name for symbol in symbols if symbol.name.rpartition(".")[2] == ending)


@pytest.mark.parametrize("path", SAMPLES)
def test_symbols(code, path):
    view = code.write({path: SAMPLES[path].text})
    marks = {"function": "()", "method": "()", "class": "{}"}
    found = [symbol.name + marks.get(symbol.kind, "") for symbol in view.symbols(path)]
    assert sorted(found) == sorted(map(unmark, SAMPLES[path].symbols.split()))
    assert view.graph().unparsable == []


@pytest.mark.parametrize("path", SAMPLES)
def test_golden_fingerprints(code, path):
    """A failure means that stored fingerprints no longer match: raise SCHEME."""
    found = fingerprints(code, path, SAMPLES[path].text)
    assert " ".join(value[2:6] for value in found.values()) == GOLDEN[path]


def respaced(sample, rng):
    def gap(match):
        if match[0] == " ":
            comment = f" {sample.inline_comment} " if rng.random() < 0.2 else " "
            return comment + " " * rng.randrange(3)
        return rng.choice(
            ["\n", "\r\n", " \n", "\n\n", f"\n{sample.line_comment}\n", f" {sample.line_comment}\n"]
        )

    return unmark(re.sub(r" |(?<!¶)\n", gap, sample.marked))


@pytest.mark.parametrize("path", SAMPLES)
def test_layout_and_comments_never_change_a_fingerprint(code, path):
    expected = fingerprints(code, path, SAMPLES[path].text)
    for seed in range(12):
        text = "\ufeff" * (seed % 2) + respaced(SAMPLES[path], random.Random(seed))
        assert fingerprints(code, path, text) == expected, text


def mutations(marked, rng):
    """Each word, operator and blank of a literal, changed in turn, with its line."""
    for match in re.finditer(r"[^\W·]+|[-+*/<>=!?&|$@%^~:.]|(?<![#>·\n¶-])·", marked):
        token = match[0]
        if token == "·":
            changed = "··"
        elif token[0].isalnum() or token[0] == "_":
            changed = token + rng.choice("123" if token.isdigit() else "qxz")
        else:
            changed = rng.choice([other for other in "%^" if other != token])
        line = unmark(marked[: match.start()]).count("\n") + 1
        yield line, unmark(marked[: match.start()] + changed + marked[match.end() :])


@pytest.mark.parametrize("path", SAMPLES)
def test_a_changed_token_always_changes_the_file_and_its_symbol(code, path):
    sample = SAMPLES[path]
    view = code.write({path: sample.text})
    lines = unmark(sample.marked).split("\n")
    stamps = {symbol.name: view.stamp(path, symbol.name) for symbol in view.symbols(path)}
    texts = {name: view.text(path, name).split("\n") for name in stamps}
    for line, text in mutations(sample.marked, random.Random(1)):
        after = view_of(code, path, text)
        assert after.compare(path, "", view.stamp(path)).state == "changed", text
        around = [
            s.name
            for s in view.symbols(path)
            if s.start <= line <= s.end and lines[line - 1] in texts[s.name]
        ]
        states = {after.compare(path, name, stamps[name]).state for name in around}
        assert states != {"same"}, text


@pytest.mark.parametrize("path", CODE)
@pytest.mark.parametrize(
    ("value", "state"), [("30", "changed"), ("70", "suspect"), ("50", "same"), ("90", "same")]
)
def test_constants_and_calls_are_followed(code, path, value, state):
    anchor = f"{path}::{named(code, path, 'pay')}"
    assert code.after({path: CODE[path].text}, {path: (value, "11")}, anchor).state == state


@pytest.mark.parametrize("path", CODE)
def test_a_syntax_error_spoils_only_its_own_function(code, path):
    files, broken = {path: CODE[path].text}, {path: ("90", "90 + )")}
    assert code.after(files, broken, f"{path}::{named(code, path, 'pay')}").state == "same"
    assert code.after(files, broken, f"{path}::{named(code, path, 'other')}").state in ("changed", "gone")
    assert code.view().graph().unparsable == [path]


@pytest.mark.parametrize("path", SAMPLES)
def test_no_damaged_file_raises(code, path):
    text, rng = SAMPLES[path].text, random.Random(2)
    for _ in range(25):
        start = rng.randrange(len(text))
        damaged = text[:start] + text[start + rng.choice([1, 5, 40, len(text)]) :]
        assert fingerprints(code, path, damaged)[""]
        view_of(code, path, damaged).imports(path)
