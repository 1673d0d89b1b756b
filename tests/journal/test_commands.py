import pytest

from moorline.journal.commands import hides_exit_code, moorline_command, only_views, unfiltered


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("pytest 2>&1 | tail -5", "pytest"),
        ('pytest | grep "a|b" | head', "pytest"),
        ("make || true", "make"),
        ("make; echo done", "make"),
        ("git commit -m 'a | tail b'", "git commit -m 'a | tail b'"),
        ("make | tee log && deploy", "make | tee log && deploy"),
    ],
)
def test_filters_at_the_end_are_not_part_of_a_command(command, expected):
    assert unfiltered(command) == expected
    assert hides_exit_code(command) == (command != expected)


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("moorline remember 'a secret plan'", "moorline remember"),
        ("cd x && timeout 9 uv run moorline --json --project . recall plan", "moorline recall"),
        ("bash -c 'python -m moorline lock acquire a.py'", "moorline lock acquire"),
        ("cat .moorline/memory/plan.md", "(a command on .moorline/memory)"),
        ("git commit -m 'moorline is set up'", None),
    ],
)
def test_the_arguments_of_moorline_are_never_logged(command, expected):
    assert moorline_command(command) == expected


def test_a_search_is_not_a_failure_but_what_it_is_piped_into_can_be():
    assert only_views("cd src && grep -r 'a; make' .", failed=True)
    assert not only_views("cat list | xargs make", failed=True)
