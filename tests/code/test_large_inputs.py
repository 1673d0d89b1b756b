"""Large files give the same answers as small ones, at a cost that grows linearly."""

import tracemalloc

import pytest

from moorline.base.errors import Refused
from moorline.base.files import digest
from moorline.code import conditions
from moorline.code.index import MAX_ANCHORED_BYTES
from moorline.code.values import text_hash


@pytest.mark.parametrize("blank_lines", [0, 1])
def test_yaml_keys_are_found_past_32768_lines(code, blank_lines):
    start = "limits:\n  tries: 3\n" + "\n" * blank_lines + "paths:\n"
    stamp = code.write({"api.yml": start}).stamp("api.yml", "limits.tries")
    view = code.write({"api.yml": start + "".join(f"  p{n}:\n    get: {n}\n" for n in range(16_500))})
    assert view.compare("api.yml", "limits.tries", stamp).state == "same"
    for n in (16_381, 16_382, 16_383, 16_499):
        assert view.text("api.yml", f"paths.p{n}") == f"  p{n}:\n    get: {n}\n"


def test_a_yaml_text_may_span_line_32768(code):
    block = "text: |\n" + "  line\n" * 10 + "after: 1\n"
    stamp = code.write({"a.yml": block}).stamp("a.yml", "text")
    view = code.write({"a.yml": "\n" * 32_763 + block})
    assert view.compare("a.yml", "text", stamp).state == "same"
    assert view.text("a.yml", "after") == "after: 1\n"


def chain(count):
    branches = "".join(f"elif os.a{n}: X = {n}\n" for n in range(count))
    return f"import os\nif os.a: X = 0\n{branches}else: Y = 1\ndef f(): return X\n"


def test_a_chain_of_conditions_is_not_read_again_for_each_branch(code, monkeypatch):
    read = []
    tokenize = conditions.tokenize
    monkeypatch.setattr(
        conditions, "tokenize", lambda nodes, syntax: read.extend(nodes) or tokenize(nodes, syntax)
    )
    assert code.write({"g.py": chain(300)}).stamp("g.py", "f")
    assert len(read) < 3 * 300


def test_the_last_branch_of_a_very_long_chain_covers_every_condition(code):
    assert code.after({"g.py": chain(3000)}, {"g.py": ("os.a2990:", "os.b:")}, "g.py::Y").state == "changed"


def test_hashing_a_large_text_takes_little_more_room_than_the_text():
    text = b"1,2,3 \n" * 1_500_000
    tracemalloc.start()
    hashed = text_hash(text)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert hashed == digest(text.replace(b" ", b"").rstrip(), 16)
    assert peak < 5 * len(text)


def test_a_file_past_the_limit_is_not_read(code):
    stamp = code.write({"data.csv": "1"}).stamp("data.csv")
    with open(code.root / "data.csv", "wb") as file:
        file.truncate(MAX_ANCHORED_BYTES + 1)
    assert code.view().compare("data.csv", "", stamp) == (
        "changed",
        "is over 250 MB, which is too large to check",
    )
    with pytest.raises(Refused, match="over 250 MB"):
        code.view().refuse_if_too_large("data.csv")
