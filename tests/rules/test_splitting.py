import pytest

from moorline.shell import calls_in, pipelines_in


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("a | b && c", [["a", "b"], ["c"]]),
        ("cd x && pytest -q 2>&1 | tail -5", [["cd x"], ["pytest -q 2>&1", "tail -5"]]),
        ("a || b; c\nd &", [["a"], ["b"], ["c"], ["d"]]),
        ("grep 'a|b;c' é.txt |& wc -l", [["grep 'a|b;c' é.txt", "wc -l"]]),
        ("echo $(a | b) > out # c; d", [["echo $(a | b) > out"]]),
        ("for f in a b; do X=1 lint $f; done", [["X=1 lint $f"]]),
        ("cat <<END\na; b\nEND\nls", [["cat <<END\na; b\nEND"], ["ls"]]),
        ("", []),
    ],
)
def test_commands_are_split_as_typed(command, expected):
    pipelines = pipelines_in(command)
    assert [[simple.text for simple in pipeline] for pipeline in pipelines] == expected
    assert all(command[each.start : each.end] == each.text for pipeline in pipelines for each in pipeline)


def test_a_call_keeps_its_program_as_typed():
    calls = calls_in("timeout 5 ./scripts/Test.sh -q", "/repo")
    assert [(call.program, call.executable) for call in calls] == [
        ("timeout", "timeout"),
        ("test.sh", "./scripts/Test.sh"),
    ]
