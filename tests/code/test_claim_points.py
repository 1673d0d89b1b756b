"""A text that makes several points depends on each of them, and on little else."""

import pytest

from tests.memory.test_indirect import verdicts_after

LAUNCH = """\
def launch(url, wait):
    if len(url) > 2000:
        raise ValueError("That is far too long")
    if WINDOWS:
        if wait:
            return start_and_wait(url)
        return start(url)
    command = build_command("open", url, background=not wait)
    history.remember(url)
    if not exists(command):
        return 127
    return run(command)
"""
TWO_POINTS = (
    "`launch` builds the open command, in the background unless you wait. A missing program gives 127."
)
ROUTES = """\
def routes(app):
    app.register([("/", home, GET), ("/cart", cart, GET), ("/pay", pay, POST), ("/help", faq, GET)])
"""


def state(code, source, text, *edits, anchor="a.py::launch"):
    edited = source
    for old, new in edits:
        assert old in edited
        edited = edited.replace(old, new)
    path = anchor.partition("::")[0]
    return code.claim_after({path: source}, {path: edited}, anchor, text).state


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (("127", "1"), "changed"),
        (("not exists", "exists"), "changed"),
        (("    if not exists(command):\n        return 127\n", ""), "changed"),
        (("history.remember", "history.append"), "suspect"),
        (("2000", "4000"), "suspect"),
        (("> 2000", "< 2000"), "changed"),
    ],
)
def test_a_lesser_point_counts_too(code, edit, expected):
    assert state(code, LAUNCH, TWO_POINTS, edit) == expected


def test_a_lesser_point_does_not_count_in_a_sweeping_change(code):
    edits = [("exists(", "is_file("), ("history.remember", "history.append")]
    assert state(code, LAUNCH, TWO_POINTS, edits[0]) == "changed"
    assert state(code, LAUNCH, TWO_POINTS, *edits) == "suspect"


def test_a_branch_that_always_leaves_is_one_way_out(code):
    text = "`launch` builds the open command."
    inside = (
        "        return start(url)\n",
        "        try:\n            return start(url)\n        except OSError:\n            return 1\n",
    )
    falls_through = (
        "        return start(url)\n",
        "        if quiet:\n            return 0\n        if loud:\n            return 1\n",
    )
    assert state(code, LAUNCH, text, inside) == "suspect"
    assert state(code, LAUNCH, text, falls_through) == "changed"


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (('("/help", faq, GET)', '("/help", faq, GET), ("/news", news, GET)'), "suspect"),
        (("faq, GET", "manual, GET"), "suspect"),
        (("pay, POST", "pay, PUT"), "changed"),
        (('("/pay", pay, POST)', '("/news", news, GET)'), "changed"),
    ],
)
def test_each_row_of_a_table_stands_alone(code, edit, expected):
    assert state(code, ROUTES, "To pay takes a POST.", edit, anchor="a.py::routes") == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Building the open command leaks a handle.", "changed"),
        ("Building the open command here prevents a leak.", "suspect"),
        ("Past fix: leak when building the open command\n```\nIt never closed the flush.\n```", "suspect"),
        ("Building the open command never needs a flush.", "changed"),
        ("Do not remove the flush flag. It builds the open command.", "suspect"),
    ],
)
def test_only_a_present_fault_or_absence_makes_added_code_count(code, text, expected):
    assert state(code, LAUNCH, text, ("    return run", "    flush()\n    return run")) == expected


@pytest.mark.parametrize(
    ("anchor", "function", "declaration"),
    [
        ("a.py::get", "def get(url):\n    %s\n    return fetch(url, %s)\n", "timeout = 30"),
        ("A.java::A.get", "class A { Page get(Url url) { %s return fetch(url, %s); } }", "int timeout = 30;"),
    ],
)
def test_a_variable_may_be_inlined_or_extracted(code, anchor, function, declaration):
    text, path = "It fetches with a timeout of 30.", anchor.partition("::")[0]
    named, inline = function % (declaration, "timeout"), function % ("", "30")
    for before, after in ((named, inline), (inline, named)):
        assert code.claim_after({path: before}, {path: after}, anchor, text).state == "suspect"
        assert (
            code.claim_after({path: before}, {path: after.replace("30", "60")}, anchor, text).state
            == "changed"
        )


def test_the_reason_names_a_constant_that_changed_under_an_unchanged_statement(code):
    source = 'KNOWN = ["a", "b"]\ndef check(key):\n    return key in KNOWN\n'
    found = code.claim_after(
        {"a.py": source}, {"a.py": ('"b"', '"c"')}, "a.py::check", "The key must be known."
    )
    assert found.detail == "has another `KNOWN` in `return key in KNOWN`"


def test_an_extracted_variable_is_no_exception_to_always(code):
    text = "`launch` always builds the open command."
    extracted = ("    history.remember(url)\n", "    entry = url\n    history.remember(entry)\n")
    added = ("    history.remember(url)\n", "    entry = lock(url)\n    history.remember(url)\n")
    assert state(code, LAUNCH, text, extracted) == "suspect"
    assert state(code, LAUNCH, text, added) == "changed"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A new option must be added to `KNOWN`, or `send` drops it.", "suspect"),
        ("`send` drops an option that is not in `KNOWN`, such as the proxy.", "stale"),
    ],
)
def test_a_table_may_grow_if_the_text_asks_for_that(empty_repo, text, expected):
    files = {
        "a.py": "from known import KNOWN\ndef send(options): go([each for each in options if each in KNOWN])\n",
        "known.py": 'KNOWN = ["timeout"]\n',
    }
    anchors = ["a.py::send", "known.py::KNOWN"]
    edit = ('"timeout"', '"timeout", "proxy"')
    assert verdicts_after(empty_repo, files, text, edit, anchors=anchors) == [expected]
