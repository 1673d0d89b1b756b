"""Reformat a copy of a repository and count the fingerprints that survive.

    python benchmarks/reformat.py REPOSITORY -- ruff format --line-length 60 .

Give several commands with `--` between them. Each runs in the copy, and `--before` sets how many of them run
before the code is stamped: gofmt has no settings, so something else must first disturb the layout.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from itertools import groupby
from pathlib import Path

from moorline.code.index import CodeIndex
from moorline.core.workspace import Workspace


def measure(copy: Path, commands: list[list[str]], endings: tuple[str, ...], verbose: bool) -> Counter[str]:
    workspace = Workspace(copy)
    index = CodeIndex(workspace)
    old = index.view()
    anchors = [(symbol.path, symbol.name) for symbol in old.all_symbols() if symbol.path.endswith(endings)]
    stamps = {anchor: (old.stamp(*anchor), old.text(*anchor)) for anchor in anchors}
    for command in commands:
        # A formatter exits with an error for a fixture that is broken on purpose, and formats the rest.
        subprocess.run(command, cwd=copy, stdout=subprocess.DEVNULL)
    new = index.view()
    counts = Counter(symbols=len(stamps))
    for anchor, (stamp, text) in stamps.items():
        state, detail = new.compare(*anchor, stamp)
        counts[state] += 1
        counts["rewritten"] += new.text(*anchor) != text
        if verbose and state != "same":
            print("::".join(anchor), detail)
    workspace.close()
    return counts


def main() -> None:
    own, *commands = [list(words) for gap, words in groupby(sys.argv, "--".__eq__) if not gap]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("repository", type=Path)
    parser.add_argument("--endings", default="", help="count only these files, as in .ts,.tsx")
    parser.add_argument("--before", type=int, default=0)
    parser.add_argument("--verbose", action="store_true", help="name each symbol that is not the same")
    options = parser.parse_args(own[1:])
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch, "copy")
        shutil.copytree(options.repository, copy, symlinks=True, ignore=shutil.ignore_patterns(".git"))
        subprocess.run(["git", "init", "-q"], cwd=copy, check=True)
        for command in commands[: options.before]:
            subprocess.run(command, cwd=copy, check=True)
        counts = measure(copy, commands[options.before :], tuple(options.endings.split(",")), options.verbose)
    if not counts["rewritten"]:
        sys.exit("The formatter changed no symbol's text, so there is nothing to measure.")
    kept = counts["same"] + counts["suspect"]
    print(
        f"{options.repository.name}: {counts['symbols']} symbols, {counts['rewritten']} with new text; "
        f"kept {kept} ({kept / counts['symbols']:.2%}), of which suspect {counts['suspect']}"
    )


if __name__ == "__main__":
    main()
