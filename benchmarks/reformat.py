"""Reformat a copy of a repository and count the fingerprints that survive.

    python benchmarks/reformat.py REPOSITORY -- ruff format --line-length 60 .

Give several commands with `--` between them. Each runs in the copy, and `--before` sets how many of them run
before the code is stamped: gofmt has no settings, so something else must first disturb the layout.

`--edits N` checks the other direction, with no formatter: it changes one token in each of N symbols, and counts
the fingerprints that change. Pygments says what is a comment, so that Moorline does not choose its own test.
Notebooks are left out.
"""

import argparse
import random
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from itertools import groupby
from pathlib import Path

from pygments import lexers, token
from pygments.util import ClassNotFound

from moorline.code.index import CodeIndex
from moorline.code.language import is_code, is_data, language_name
from moorline.core.workspace import Workspace

# Pygments has no lexer for these endings, or a wrong one.
_LEXERS = {
    ".prisma": "javascript",
    ".svelte": "html",
    ".astro": "html",
    ".vue": "html",
    ".sql": "sql",
}
_EDITS = {"=": "!=", "+": "-", "-": "+", "*": "/", "<": ">", "!": "", "?": "", "&&": "||", "||": "&&"}


def files_to_measure(copy: Path, endings: tuple[str, ...]) -> list[str]:
    paths = (file.relative_to(copy).as_posix() for file in copy.rglob("*") if file.is_file())
    return sorted(
        path for path in paths if path.endswith(endings) and language_name(path) and not is_data(path)
    )


def reformat(copy: Path, paths: list[str], commands: list[list[str]], verbose: bool) -> str:
    index = CodeIndex(Workspace(copy))
    old = index.view()
    symbols = [(path, symbol.name) for path in paths for symbol in old.symbols(path)]
    groups = {"symbols": symbols, "whole files": [(path, "") for path in paths]}
    stamps = {
        anchor: (old.stamp(*anchor), old.text(*anchor)) for group in groups.values() for anchor in group
    }
    for command in commands:
        # A formatter exits with an error for a fixture that is broken on purpose, and formats the rest.
        subprocess.run(command, cwd=copy, stdout=subprocess.DEVNULL)
    new = index.view()
    rewritten = {anchor for anchor, (_, text) in stamps.items() if new.text(*anchor) != text}
    if not rewritten:
        sys.exit("The formatter changed no text, so there is nothing to measure.")
    results = []
    for label, anchors in groups.items():
        counts: Counter[str] = Counter()
        for anchor in anchors:
            state, detail = new.compare(*anchor, stamps[anchor][0])
            counts[state] += 1
            if verbose and state != "same":
                print("::".join(anchor), detail)
        kept = counts["same"] + counts["suspect"]
        results.append(
            f"{len(anchors)} {label}, {len(rewritten.intersection(anchors))} with new text; "
            f"kept {kept} ({kept / max(len(anchors), 1):.2%}), of which suspect {counts['suspect']}"
        )
    return ". ".join(results)


def possible_edits(path: str, text: str, lines: range) -> list[tuple[int, str, str]]:
    """List each word or operator on these lines that is outside comments, as (offset, old text, new text)."""
    ending = Path(path).suffix
    try:
        lexer = (
            lexers.get_lexer_by_name(_LEXERS[ending])
            if ending in _LEXERS
            else lexers.find_lexer_class_for_filename(path)()
        )
    except (ClassNotFound, TypeError):
        return []
    edits = []
    offset, line = 0, 1
    for _, kind, value in lexer.get_tokens_unprocessed(text):
        is_comment = kind in token.Comment or kind in token.String.Doc
        for match in () if is_comment else re.finditer(r"\w+|&&|\|\||[-=+*<!?]", value):
            if line + value.count("\n", 0, match.start()) in lines:
                edits.append((offset + match.start(), match[0], _EDITS.get(match[0], f"{match[0]}7")))
        offset, line = offset + len(value), line + value.count("\n")
        if line > lines.stop:
            break
    return edits


def edit(copy: Path, paths: list[str], count: int, verbose: bool) -> str:
    index = CodeIndex(Workspace(copy))
    view = index.view()
    anchors = []
    for path in paths:
        symbols = view.symbols(path)
        # A class's fingerprint leaves out its members, and a component's markup belongs to the whole file.
        own = [symbol for symbol in symbols if not (is_code(path) and symbol.kind == "class")]
        anchors += [(path, symbol.name, range(symbol.start, symbol.end + 1)) for symbol in own]
        anchors.append((path, "", range(1, sys.maxsize)))
    choose = random.Random(0)
    made = noticed = 0
    for path, name, lines in choose.sample(anchors, min(count, len(anchors))):
        original = (copy / path).read_bytes()
        text = (copy / path).read_text(encoding="utf-8")
        # Other code may stand between two definitions of one name.
        own_lines = set((index.view().text(path, name) or "").split("\n"))
        all_lines = text.split("\n")
        edits = [
            each
            for each in possible_edits(path, text, lines)
            if all_lines[text.count("\n", 0, each[0])] in own_lines
        ]
        if not edits:
            continue
        offset, old, new = choose.choice(edits)
        stamp = index.view().stamp(path, name)
        (copy / path).write_text(text[:offset] + new + text[offset + len(old) :], encoding="utf-8")
        is_noticed = index.view().compare(path, name, stamp).state not in ("same", "suspect")
        (copy / path).write_bytes(original)
        made, noticed = made + 1, noticed + is_noticed
        if verbose and not is_noticed:
            print(f"{path}::{name}: {old!r} to {new!r} in {text[max(offset - 40, 0) : offset + 30]!r}")
    return f"{made} edits, {noticed} noticed"


def main() -> None:
    own, *commands = [list(words) for gap, words in groupby(sys.argv, "--".__eq__) if not gap]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("repository", type=Path)
    parser.add_argument("--endings", default="", help="count only these files, as in .ts,.tsx")
    parser.add_argument("--before", type=int, default=0)
    parser.add_argument("--edits", type=int, default=0)
    parser.add_argument("--verbose", action="store_true", help="name each symbol that is not the same")
    options = parser.parse_args(own[1:])
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch, "copy")
        shutil.copytree(options.repository, copy, symlinks=True, ignore=shutil.ignore_patterns(".git"))
        subprocess.run(["git", "init", "-q"], cwd=copy, check=True)
        for command in commands[: options.before]:
            subprocess.run(command, cwd=copy, check=True)
        paths = files_to_measure(copy, tuple(options.endings.split(",")))
        if options.edits:
            result = edit(copy, paths, options.edits, options.verbose)
        else:
            result = reformat(copy, paths, commands[options.before :], options.verbose)
    print(f"{options.repository.name}: {result}")


if __name__ == "__main__":
    main()
