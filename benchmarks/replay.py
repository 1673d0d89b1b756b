"""Replay a repository's history: save a memory on every Python function, then judge them commits later.

    python benchmarks/replay.py REPOSITORY... [--commits 50 200]

Python's `ast` says which functions changed, and shares no code with Moorline. A function is unchanged when
its tree is the same, docstrings aside, and so is the value of each module-level constant that it reads,
be it the module's own, imported, or written `module.NAME`.
"""

import argparse
import ast
import os
import posixpath
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

import moorline

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


class _WithoutDocstrings(ast.NodeTransformer):
    def visit_Expr(self, node: ast.Expr) -> ast.Expr | None:
        return None if isinstance(node.value, ast.Constant) and isinstance(node.value.value, str) else node

    def visit_Constant(self, node: ast.Constant) -> ast.Constant:
        return ast.Constant(node.value)  # Without the `u` of `u"text"`.


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """Those of one scope, through `if`, `try` and `with`."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.If | ast.Try | ast.ExceptHandler | ast.With):
            yield from _statements(child)
        else:
            yield child


def _functions(scope: ast.AST, prefix: str = "") -> Iterator[tuple[str, ast.AST]]:
    for node in _statements(scope):
        if isinstance(node, _FUNCTIONS):
            yield prefix + node.name, node
        elif isinstance(node, ast.ClassDef):
            yield from _functions(node, f"{prefix}{node.name}.")


def _outer_names(function: ast.AST) -> set[str]:
    """The names and `name.attribute`s that a function reads and does not bind, annotations aside."""
    read, bound, stack = set(), set(), [function]
    while stack:
        node = stack.pop()
        if isinstance(node, ast.Name):
            (read if isinstance(node.ctx, ast.Load) else bound).add(node.id)
        elif isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
            read.add(f"{node.value.id}.{node.attr}")
        elif isinstance(node, ast.arg):
            bound.add(node.arg)
        annotations = getattr(node, "annotation", None), getattr(node, "returns", None)
        stack += [child for child in ast.iter_child_nodes(node) if child not in annotations]
    declared = {name for node in ast.walk(function) if isinstance(node, ast.Global) for name in node.names}
    return {name for name in read if name.partition(".")[0] not in bound - declared}


def _imported_as(node: ast.Import | ast.ImportFrom, name: str) -> Iterator[tuple[str, int, str]]:
    """The module, its relative level and the name there, if this import supplies `name`."""
    head, _, attribute = name.partition(".")
    for alias in node.names:
        if head != (alias.asname or alias.name.partition(".")[0]):
            continue
        if isinstance(node, ast.Import):
            yield alias.name if alias.asname else head, 0, attribute
        elif attribute:
            yield f"{node.module or ''}.{alias.name}", node.level, attribute
        else:
            yield node.module or "", node.level, alias.name


class Oracle:
    def __init__(self, root: Path) -> None:
        self._trees = {}
        for path in _git(root, "ls-files", "-z", "*.py").split("\0")[:-1]:
            try:
                self._trees[path] = _WithoutDocstrings().visit(ast.parse((root / path).read_bytes()))
            except SyntaxError:
                print(f"{path} is left out: this Python cannot parse it.", file=sys.stderr)

    def functions(self) -> dict[tuple[str, str], list[object]]:
        found = defaultdict(list)
        for path, tree in self._trees.items():
            for name, node in _functions(tree):
                values = [(read, self._values(path, read)) for read in sorted(_outer_names(node))]
                found[path, name].append((ast.dump(node), [pair for pair in values if pair[1]]))
        return dict(found)

    def _values(self, path: str, name: str, hops: int = 5) -> list[str]:
        values: list[str] = []
        for node in _statements(self._trees[path]):
            if isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign) and node.value:
                targets = node.targets if isinstance(node, ast.Assign) else [node.target]
                parts = [part for target in targets for part in getattr(target, "elts", [target])]
                if any(isinstance(part, ast.Name) and part.id == name for part in parts):
                    values.append(ast.dump(node.value))
            elif isinstance(node, ast.Import | ast.ImportFrom) and hops:
                for module, level, inner in _imported_as(node, name):
                    if home := self._module(path, module, level):
                        values += self._values(home, inner, hops - 1)
        return list(dict.fromkeys(values))

    def _module(self, path: str, module: str, level: int) -> str | None:
        above = ["/".join(path.split("/")[:-count]) for count in range(1, path.count("/") + 2)]
        roots = [folder for folder in above if f"{folder}/__init__.py" not in self._trees]
        starts = above[level - 1 : level] if level else [*roots, "src"]
        stems = [posixpath.join(start, *module.split(".")).rstrip("/") for start in starts]
        files = (stem + ending for stem in stems for ending in (".py", "/__init__.py"))
        return next((file for file in files if file in self._trees), None)


def _git(root: Path, *arguments: str) -> str:
    return subprocess.run(["git", *arguments], cwd=root, check=True, stdout=subprocess.PIPE, text=True).stdout


def replay(repository: Path, commits: int, clone: Path, verbose: bool) -> bool:
    _git(clone.parent, "clone", "-q", str(repository.resolve()), clone.name)
    head = _git(clone, "rev-parse", "HEAD").strip()
    _git(clone, "checkout", "-q", f"HEAD~{commits}")
    before = Oracle(clone).functions()
    memory = moorline.open(clone).memory
    anchors = {
        memory.remember(f"{number}.", anchors=["::".join(anchor)]).id: anchor
        for number, anchor in enumerate(before)
    }
    _git(clone, "checkout", "-q", head)
    after = Oracle(clone).functions()
    elsewhere = defaultdict(list)
    for (_, name), shape in after.items():
        elsewhere[name].append(shape)

    counts: Counter[str] = Counter()
    verdicts = {listed.id: listed for listed in moorline.open(clone).memory.list().memories}
    for id, anchor in anchors.items():
        if anchor in after:
            truth = "unchanged" if after[anchor] == before[anchor] else "changed"
        else:
            truth = "moved" if before[anchor] in elsewhere[anchor[1]] else "changed"
        served = verdicts[id].verdict != "stale"
        counts.update([truth, f"{truth} {verdicts[id].verdict}", *[f"{truth} served"] * served])
        if verbose and served == (truth == "changed"):
            print(truth, verdicts[id].verdict, "::".join(anchor), verdicts[id].reason)
    unchanged = counts["unchanged"] or 1
    print(
        f"{repository.name}, {commits} commits: {len(anchors)} functions; "
        f"{counts['changed']} changed, {counts['changed served']} served; "
        f"{counts['unchanged']} unchanged, {counts['unchanged served'] / unchanged:.2%} kept, "
        f"{counts['unchanged suspect'] / unchanged:.1%} suspect; "
        f"{counts['moved']} moved, {counts['moved served']} followed"
    )
    return not counts["changed served"] and counts["unchanged served"] / unchanged >= 0.98


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("repositories", type=Path, nargs="+")
    parser.add_argument("--commits", type=int, nargs="+", default=[50, 200], help="first-parent commits back")
    parser.add_argument("--verbose", action="store_true", help="name each function judged otherwise")
    options = parser.parse_args()
    met = []
    for repository in options.repositories:
        for commits in options.commits:
            with tempfile.TemporaryDirectory() as scratch:
                os.environ["MOORLINE_HOME"] = str(Path(scratch, "home"))
                met.append(replay(repository, commits, Path(scratch, "clone"), options.verbose))
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
