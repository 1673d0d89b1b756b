import random

import pytest
from pathspec import PathSpec

from moorline.base import patterns
from moorline.base.errors import Refused
from moorline.base.patterns import PathPatterns, expand_braces, has_loose_comma


def test_a_later_negation_takes_paths_out_again():
    scope = PathPatterns(["shop/**", "*.lock", "!shop/open/**"])
    paths = ["shop/a.py", "deep/uv.lock", "shop/open/a.py", "other.py"]
    assert [scope.match(path) for path in paths] == [True, True, False, False]
    assert scope.among(paths) == {"shop/a.py", "deep/uv.lock"}
    assert not PathPatterns() and not PathPatterns().match("a")


@pytest.mark.parametrize(
    ("pattern", "expanded"),
    [
        ("*.{ts, tsx}", ["*.ts", "*.tsx"]),
        ("{a,b}/{c,}d", ["a/cd", "a/d", "b/cd", "b/d"]),
        ("{a,b/{c,d}}", ["a", "b/c", "b/d"]),
        ("{{cookiecutter.name}}/**", ["{{cookiecutter.name}}/**"]),
        ("{a,b", ["{a,b"]),
    ],
)
def test_braces_give_alternatives(pattern, expanded):
    assert expand_braces(pattern) == expanded


def test_braces_work_in_negations_and_still_match_a_name_that_holds_them():
    scope = PathPatterns(["src/**", "!src/*.{md,txt}", "{a,b}.py"])
    paths = ["src/a.py", "src/a.md", "src/a.txt", "b.py", "{a,b}.py", "c.py"]
    assert scope.among(paths) == {"src/a.py", "b.py", "{a,b}.py"}
    assert scope.patterns == ["src/**", "!src/*.{md,txt}", "{a,b}.py"]
    assert has_loose_comma("a/**,b/**") and not has_loose_comma("{a,b}/**")


@pytest.mark.parametrize("pattern", ["{a,b}" * 40, "[z-a]"])
def test_a_bad_pattern_is_refused_at_once(pattern):
    with pytest.raises(Refused):
        PathPatterns([pattern])


def test_letter_case_is_ignored_only_for_a_disk_that_ignores_it(monkeypatch):
    scope = PathPatterns(["db/**"])
    for ignores in (False, True):
        monkeypatch.setattr(patterns, "DISK_IGNORES_CASE", ignores)
        assert scope.match("DB/a.sql", on_disk=True) is ignores
        assert not scope.match("DB/a.sql")


def test_random_patterns_match_as_pathspec_does():
    chance = random.Random(7)
    pieces = ["a", "b", "*", "**", "a*", "?", "[ab]", "*.b"]
    matched = 0
    for _ in range(300):
        texts = [
            chance.choice(["", "/", "!"])
            + "/".join(chance.choices(pieces, k=chance.randint(1, 3)))
            + chance.choice(["", "/"])
            for _ in range(2)
        ]
        files = ["/".join(chance.choices(["a", "b", "ab", "a.b"], k=chance.randint(1, 4))) for _ in range(10)]
        expected = set(PathSpec.from_lines("gitignore", texts).match_files(files))
        typed = PathPatterns(text.replace("/", chance.choice("/\\")) for text in texts)
        assert set(filter(typed.match, files)) == typed.among(files) == expected, texts
        matched += len(expected)
    assert matched > 250
