"""The manual stays true: what it names exists, and its links lead somewhere."""

import re
import shlex
import tomllib

import click
import pytest

from moorline.cli.main import cli
from tests.manual import PAGES, ROOT, blocks, commands
from tests.reference import reference

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def test_the_reference_is_current():
    assert (ROOT / "docs/commands.md").read_text(encoding="utf-8").strip() == reference(), (
        "Run `make reference`."
    )


def test_help_fits_one_screen(repo):
    assert len(repo.cli("--help").out.splitlines()) <= 24


@each_page
def test_examples_name_real_commands_and_options(page):
    inline = re.findall(r"`moorline ([a-z][^`]*)`", page.read_text(encoding="utf-8"))
    typed = commands("".join(text for language, text in blocks(page) if language == "sh"))
    fenced = [shlex.split(line, comments=True)[1:] for line in typed if line.startswith("moorline ")]
    for words in [*fenced, *map(str.split, inline)]:
        command, rest = cli, list(words)
        while isinstance(command, click.Group) and rest and re.fullmatch(r"[a-z][a-z-]*", rest[0]):
            command = command.get_command(click.Context(command, resilient_parsing=True), rest.pop(0))
            assert command, words
        known = {flag for option in command.params for flag in (*option.opts, *option.secondary_opts)}
        assert {word for word in rest if re.fullmatch(r"--[a-z-]+", word)} <= known | {"--help"}, words


def test_the_library_page_names_real_methods(project):
    table = (ROOT / "docs/library.md").read_text(encoding="utf-8").partition("| Service | Methods |")[2]
    rows = re.findall(r"(?m)^\| (`.*) \| (.*) \|$", table.partition("\n\n")[0])
    assert rows
    for parts, methods in rows:
        for part, listed in zip(re.findall(r"`(\w+)`", parts), methods.split(";"), strict=True):
            assert set(re.findall(r"`(\w+)`", listed)) <= set(dir(getattr(project, part))), part


@each_page
def test_links_lead_somewhere(page):
    for path, fragment in re.findall(
        r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)", page.read_text(encoding="utf-8")
    ):
        target = page.parent / path if path else page
        assert target.exists(), path
        if fragment:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8"))
            assert fragment in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]


def test_the_package_table_has_every_layer_in_its_order():
    page = (ROOT / "docs/development.md").read_text(encoding="utf-8")
    table = page.partition("| Packages | Job |")[2].partition("\n\n")[0]
    row_of = {
        name: row
        for row, packages in enumerate(re.findall(r"(?m)^\| (`.*?) \|", table))
        for name in re.findall(r"`(\w+)", packages)
    }
    layers = tomllib.loads((ROOT / ".moorline/architecture.toml").read_text(encoding="utf-8"))["layers"]
    assert set(row_of) == {layer["name"] for layer in layers}
    for layer in layers:
        assert [name for name in layer["may_import"] if row_of[name] <= row_of[layer["name"]]] == []


def test_the_modules_that_the_development_page_names_exist():
    page = (ROOT / "docs/development.md").read_text(encoding="utf-8")
    named = re.findall(r"`(\w+/[\w/]+\.py)`", page)
    folders = (ROOT, ROOT / "src", ROOT / "src/moorline")
    assert named
    assert [path for path in named if not any((folder / path).is_file() for folder in folders)] == []
