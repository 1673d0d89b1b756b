import random

import pytest

from moorline.journal.signatures import error_lines

TRACEBACK = """\
Traceback (most recent call last):
  File "{path}", line {line}, in <module>
    raise ValueError("not this line")
ValueError: cannot load <Cart at {address}> from {path} at {time}
"""
SHAPES = [
    TRACEBACK,
    "{path}:{line}:7: error: use of undeclared identifier 'total'\n1 error generated.",
    "{path}({line},3): error TS2304: Cannot find name 'total'.",
    "error[E0308]: mismatched types\n --> {path}:{line}:5\nerror: could not compile `shop`",
    "# shop\n./cart{line}.go:{line}:2: undefined: total",
    "Error: connect ECONNREFUSED 127.0.0.1:{line}\n    at connect ({path}:{line}:1)",
    "E   KeyError: 'sku'\n\n{path}:{line}: KeyError\n1 failed in 0.{line}s",
    "\x1b[31m{time} worker pid {line} gave up on {path} after {line}ms\x1b[0m",
]


def signature(output, command="make test"):
    return error_lines(command, output)[0].signature


@pytest.mark.parametrize("shape", SHAPES)
def test_paths_lines_times_and_addresses_do_not_count(shape):
    chance = random.Random(4)
    paths = ["/srv/app/cart.py", "src/cart.py", r"C:\Users\dev\cart.py", "../lib/other-name.py"]
    outputs = [
        shape.format(
            path=chance.choice(paths),
            line=chance.randrange(1, 9999),
            address=hex(chance.getrandbits(48)),
            time=f"2026-03-{chance.randrange(10, 28)}T10:{chance.randrange(10, 59)}:00Z",
        ).replace("\n", chance.choice(["\n", "\r\n"]))
        for _ in range(20)
    ]
    assert len(set(map(signature, outputs))) == 1


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("ModuleNotFoundError: No module named 'redis'", "ModuleNotFoundError: No module named 'yaml'"),
        ("Error: Cannot find module '@shop/cart'", "Error: Cannot find module '@shop/pay'"),
        ("HTTPError: 404 from the server", "HTTPError: 500 from the server"),
        ("error: 缓存失效", "error: 连接超时"),
        ("E   assert cart.total == 3\nE   AssertionError", "E   assert user.name\nE   AssertionError"),
    ],
)
def test_different_errors_differ(one, other):
    assert signature(one) != signature(other)


RUST_TEST = """\
   Compiling shop v0.1.0 (/srv/shop)
thread 'a' (41) panicked at src/lib.rs:1:16:
{}
test result: FAILED. 0 passed; 1 failed; 0 ignored; finished in 0.17s
error: test failed, to rerun pass `--lib`"""


@pytest.mark.parametrize(
    ("output", "one", "other"),
    [
        (RUST_TEST, "no config loaded", "assertion `left == right` failed"),
        (
            "error[E0308]: mismatched types\n  |  ^^^ expected {}, found `&str`\nerror: could not compile",
            "i32",
            "u8",
        ),
        (
            "a.c:(.text): undefined reference to `{}'\ncollect2: error: ld returned 1 exit status",
            "open",
            "shut",
        ),
        ("F401 [*] `{}` imported but unused\nFound 1 error.\n[*] 1 fixable with `--fix`.", "os", "re"),
        ("TAP version 13\nnot ok 1 - {}\n  error: '1 == 2'\n# duration_ms 230.7", "adds tax", "adds fees"),
        ("E       fixture '{}' not found\nERROR test_a.py::test_a\n1 error in 0.1s", "db", "client"),
        (
            "CONFLICT (content): Merge conflict in {}\nAutomatic merge failed; fix conflicts",
            "uv.lock",
            "a.py",
        ),
    ],
)
def test_what_a_tool_prints_around_every_error_is_not_the_signature(output, one, other):
    for lesson, met in ((one, other), (other, one)):
        assert signature(output.format(lesson)) not in dict(error_lines("make test", output.format(met)))


def test_a_bare_assertion_does_not_match_every_traceback():
    bare = "Traceback (most recent call last):\n  assert x\nAssertionError"
    assert signature(bare) not in dict(error_lines("make test", TRACEBACK))


def test_the_error_line_alone_has_the_signature_of_the_whole_output():
    whole = "collected 3 items\nE   KeyError: 'sku'\nFAILED tests/a.py::t - KeyError: 'sku'\n1 failed in 2s"
    assert signature(whole, "pytest -q") == signature("KeyError: 'sku'", "python -m pytest")


@pytest.mark.parametrize("output", ["", "AssertionError", "1 failed in 0.2s"])
def test_an_error_that_says_nothing_belongs_to_its_command(output):
    assert signature(output, "make lint") != signature(output, "make test")


@pytest.mark.parametrize(
    "output",
    [
        "3 passed",
        "0 errors, 0 failed",
        "    except KeyError:",
        "test_error_pages PASSED",
        "except ValueError",
        "a.py:3: UserWarning: ValueError: soon\n=== 1 passed, 1 xfailed, 1 warning in 0.02s ===",
    ],
)
def test_output_without_an_exit_code_is_a_failure_only_if_it_reads_as_one(output):
    assert error_lines("pytest", output, failed=False) == []


@pytest.mark.parametrize(
    ("command", "output", "signature"),
    [
        ("pytest 2>&1 | tail -5", "1 failed in 2s", "130634c7fa"),
        ('pytest | grep "a|b"', "1 failed", "baacedd9f7"),
        ('bash -c "make | tail -3"', "", "7dad8fcf8c"),
        ("make || true", "make: *** [all] Error 2", "23423b5404"),
        ("python app.py", "KeyError: 'token_id'", "c29f6d3911"),
        ("npm test", "Error: connect ECONNREFUSED 127.0.0.1:5432", "173a4c20e0"),
        ("psql", "FATAL: invalid token: abc123xyz", "67a4989074"),
        ("node x.js", "SyntaxError: Unexpected token: punc", "04d2fed221"),
        ("make", "SyntaxError: Unexpected token: 'else'", "95e566d8ab"),
        (
            "make",
            "ERROR 1045 (28000): Access denied for user 'root'@'localhost' (using password: YES)",
            "7a014b6813",
        ),
        ("app", "Error: missing password: required", "d7f6cc11c0"),
    ],
)
def test_signatures_are_those_that_version_0_2_stored(command, output, signature):
    assert error_lines(command, output)[0].signature == signature
