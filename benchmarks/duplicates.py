"""Measures the `duplicate` warning on real code.

    python benchmarks/duplicates.py planted FOLDER...     # recall
    python benchmarks/duplicates.py warnings FOLDER...    # a sample of warnings, to label for precision

`planted` copies functions of at least six statements and changes each copy: `renamed` gives the function and
all that it binds new names; `edited` also changes a literal and adds a statement; `cut` instead drops one.
`warnings` takes all of a folder's code as new. Both work on a copy of the folder.
"""

import argparse
import os
import random
import re
import shutil
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

import moorline
from moorline.code.language import language_name, load_language
from moorline.code.naming import is_test
from moorline.code.parsing import syntax_tree
from moorline.code.sources import WorkingTree
from moorline.core.changes import Change

KINDS = ("renamed", "edited", "cut")
FEWEST_STATEMENTS = 6
BLOCKS = ("block", "statement_block", "statement_list")
LITERALS = ("string_content", "string_fragment", "interpreted_string_literal_content", "integer", "number")


def git(folder, *arguments):
    identity = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid"]
    subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True)


def warnings_in(project):
    return project.reuse.findings(Change(project.workspace), WorkingTree(project.workspace))


def nodes_of(node, symbol):
    """With the field that each fills in its parent."""
    for place, child in enumerate(node.children):
        first, last = child.start_point[0] + 1, child.end_point[0] + 1
        if first >= symbol.start and last <= symbol.end:
            yield child, node.field_name_for_child(place)
        if first <= symbol.end and last >= symbol.start:
            yield from nodes_of(child, symbol)


def is_statement(node):
    is_docstring = node.type == "expression_statement" and node.children[0].type == "string"
    return node.parent.type in BLOCKS and node.is_named and "comment" not in node.type and not is_docstring


def binds(node, field):
    kind = node.parent.type
    is_declared = field in ("name", "pattern") and re.search("declarat|definition|parameter|_item|for", kind)
    is_assigned = field == "left" and re.search("assignment|for_", kind)
    is_listed = kind in ("parameters", "pattern_list", "tuple_pattern", "array_pattern", "as_pattern_target")
    in_go_list = kind == "expression_list" and node.parent == node.parent.parent.child_by_field_name("left")
    return bool(
        is_declared or is_assigned or is_listed or in_go_list or (kind == "typed_parameter" and not field)
    )


def copy_of(source, symbol, nodes, kind, chance):
    own = symbol.name.rpartition(".")[2].encode()
    names = [
        (node, field)
        for node, field in nodes
        if node.type == "identifier" and field not in ("attribute", "field")
        if not (field == "name" and node.parent.type in ("keyword_argument", "method_invocation"))
    ]
    bound = {node.text for node, field in names if binds(node, field)} - {b"self", b"cls", b"_"}
    new = {name: b"v%x" % chance.getrandbits(32) for name in sorted({own, *bound})}
    edits = [
        (node.start_byte, node.end_byte, new[node.text]) for node, _ in names if node.text in bound - {own}
    ]
    edits += [
        (n.start_byte, n.end_byte, new[own]) for n, field in nodes if n.text == own and field == "name"
    ][:1]
    # Only a one-line statement with a sibling after it can be dropped or followed in any language.
    plain = [n for n, _ in nodes if is_statement(n) and b"\n" not in n.text and n.next_named_sibling]
    if kind != "renamed" and not plain:
        return None
    if kind == "cut":
        gone = chance.choice(plain)
        edits = [edit for edit in edits if not gone.start_byte <= edit[0] < gone.end_byte]
        edits.append((gone.start_byte, gone.end_byte, b""))
    elif kind == "edited":
        at = chance.choice(plain)
        edits.append((at.start_byte, at.start_byte, b'trace("step", 1);\n' + b" " * at.start_point[1]))
        literals = [n for n, _ in nodes if n.type in LITERALS and b"\n" not in n.text]
        edits += [(n.start_byte, n.end_byte, b"77") for n in chance.sample(literals, len(literals[:1]))]
    lines = source.splitlines(keepends=True)
    offset = len(b"".join(lines[: symbol.start - 1]))
    text = b"".join(lines[symbol.start - 1 : symbol.end])
    for start, end, replacement in sorted(edits, reverse=True):
        text = text[: start - offset] + replacement + text[end - offset :]
    return new[own].decode(), text


def planted(folder, count):
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "Add the code")
    project, chance = moorline.open(folder), random.Random(1)
    symbols = project.code.view().all_symbols()
    functions = [s for s in symbols if s.kind in ("function", "method") and not is_test(s.path)]
    chance.shuffle(functions)
    kinds, copies = {}, defaultdict(dict)
    for symbol in functions:
        source = (folder / symbol.path).read_bytes()
        nodes = list(nodes_of(syntax_tree(source, load_language(language_name(symbol.path))), symbol))
        kind = KINDS[len(kinds) % len(KINDS)]
        is_long = sum(is_statement(node) for node, _ in nodes) >= FEWEST_STATEMENTS
        is_rust_test = symbol.name.startswith("tests.") or any(node.text == b"#[test]" for node, _ in nodes)
        if is_long and not is_rust_test and (made := copy_of(source, symbol, nodes, kind, chance)):
            kinds[made[0]] = kind
            copies[symbol.path][symbol.end] = made[1]
        if len(kinds) == count * len(KINDS):
            break
    for path, after in copies.items():
        lines = enumerate((folder / path).read_bytes().splitlines(), 1)
        (folder / path).write_bytes(b"".join(line + b"\n" + after.get(n, b"") for n, line in lines))
    found = {finding.message.split()[0].rpartition(".")[2] for finding in warnings_in(project)}
    groups = ([name for name in kinds if kinds[name] == kind] for kind in KINDS)
    print(f"| {folder.name} |", *(f"{len(found.intersection(names))} of {len(names)} |" for names in groups))


def sample(folder, count):
    git(folder, "commit", "-qm", "Start", "--allow-empty")
    project = moorline.open(folder)
    findings, view = warnings_in(project), project.code.view()
    total = sum(s.kind in ("function", "method") and not is_test(s.path) for s in view.all_symbols())
    print(f"# {folder.name}: {len(findings)} warnings in {total} functions")
    for finding in random.Random(1).sample(findings, min(count, len(findings))):
        name, other, path = re.fullmatch(r"(\S+) is .* like (\S+) \((.*):\d+\)\.", finding.message).groups()
        print(
            f"## {finding.path}: {finding.message}\n{view.text(finding.path, name)}\n{view.text(path, other)}"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measure", choices=["planted", "warnings"])
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--count", type=int, default=40, help="Of each kind of copy, or of warnings shown.")
    options = parser.parse_args()
    if options.measure == "planted":
        print("| Copies found |", *(f"{kind} |" for kind in KINDS), "\n|---|---|---|---|")
    for given in options.folders:
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["MOORLINE_HOME"] = str(Path(scratch) / "home")
            folder = Path(scratch).resolve() / given.resolve().name
            shutil.copytree(
                given, folder, symlinks=True, ignore=shutil.ignore_patterns(".git", "node_modules")
            )
            git(folder, "init", "-q")
            (planted if options.measure == "planted" else sample)(folder, options.count)


if __name__ == "__main__":
    main()
