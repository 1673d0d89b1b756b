"""The files that a formatter, or a linter that fixes what it finds, would rewrite."""

import os
import re
from collections.abc import Iterator

from moorline.shell.commands import Call, is_known, locate, read_options, some_file_in, word_set
from moorline.shell.writes import Write

# Any program that is given one of these is taken to rewrite the files that it is given.
_WRITING_OPTIONS = word_set(
    "--write --write-changes --fix --fix-only --update-all --in-place --inplace --autocorrect"
)
# Programs that have another option for the same.
_OWN_WRITING_OPTIONS = {
    **dict.fromkeys(("prettier", "gofmt", "gofumpt", "goimports", "shfmt", "codespell", "typos"), ("-w",)),
    **dict.fromkeys(("clang-format", "yapf", "autopep8", "autoflake", "swift-format", "yq"), ("-i",)),
    **dict.fromkeys(("ast-grep", "sg"), ("-U",)),
    "biome": ("--apply", "--apply-unsafe"),
    "rubocop": ("-a", "-A"),
}
# These rewrite unless they are told only to check. So does any `fmt`, `format` or `fix` subcommand.
_ALWAYS_WRITE = (
    "black",
    "isort",
    "rustfmt",
    "swiftformat",
    "stylua",
    "mdformat",
    "pyupgrade",
    "dos2unix",
    "unix2dos",
)
_NEEDS_WRITING_OPTION = ("biome", "buf", "swift")
_CHECKING_OPTIONS = word_set("--check --check-only --diff --dry-run --lint --help --emit -check -diff")
_OPTIONS_WITH_VALUES = (
    "-c --config --ignore-path --ignore-pattern --exclude --extend-exclude --skip --stdin-filename"
)


def formatted_files(call: Call) -> Iterator[Write]:
    """Yield a write for each file that is named. A folder stands for some file in it, not for all of them.

    So `black .` is not taken to change every protected file: it changes only those that are badly formatted.
    """
    if not _rewrites(call):
        return
    keeps_meaning = call.program != "yq"
    for word in filter(is_known, read_options(call.arguments, _OPTIONS_WITH_VALUES).operands):
        folder, any_depth, _ = word.partition("**")
        if any_depth or os.path.isdir(locate(word, call.cwd)):
            yield Write(some_file_in(folder or ".", call.cwd), keeps_meaning=keeps_meaning)
        elif os.path.isfile(locate(word, call.cwd)) or re.fullmatch(r"[\w.*/-]*[*/][\w.*-]*\.\w+", word):
            yield Write(word, keeps_meaning=keeps_meaning)


def _rewrites(call: Call) -> bool:
    given = set(call.arguments)
    if given & _CHECKING_OPTIONS or call.program in ("echo", "printf", "grep", "rg", "git"):
        return False
    if given & {*_WRITING_OPTIONS, *_OWN_WRITING_OPTIONS.get(call.program, ())}:
        return True
    operands = read_options(call.arguments, _OPTIONS_WITH_VALUES).operands
    has_format_subcommand = operands[:1] in (["fmt"], ["format"], ["fix"])
    return call.program in _ALWAYS_WRITE or (
        has_format_subcommand and call.program not in _NEEDS_WRITING_OPTION
    )
