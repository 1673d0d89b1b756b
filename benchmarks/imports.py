"""Compare Moorline's import graph with each language's own tool.

    python benchmarks/imports.py grimp REPOSITORY PACKAGE_FOLDER [--tool PYTHON_WITH_GRIMP]
    python benchmarks/imports.py typescript REPOSITORY SOURCE_FOLDER --tool PATH_OF_THE_TYPESCRIPT_PACKAGE
    python benchmarks/imports.py go REPOSITORY . [--tool GO]

An edge joins two files of the folder; for Go, a file's package and the package that it imports.
"""

import argparse
import json
import os
import posixpath
import subprocess
import sys
from pathlib import Path

from moorline.code.index import CodeIndex
from moorline.core.workspace import Workspace

Edges = set[tuple[str, str]]

_GRIMP = """
import grimp, json, os, sys
folder, package = os.path.split(sys.argv[1])
sys.path.insert(0, os.path.abspath(folder))
graph = grimp.build_graph(package, cache_dir=None)
def path(module):
    stem = os.path.join(folder, *module.split("."))
    return (stem + "/__init__.py" if os.path.isdir(stem) else stem + ".py").replace(os.sep, "/")
edges = [(path(a), path(b)) for a in graph.modules for b in graph.find_modules_directly_imported_by(a)]
print(json.dumps([[path(module) for module in graph.modules], edges]))
"""

# The compiler's own record of what each file's imports resolved to, under the nearest tsconfig.
_TYPESCRIPT = """
const ts = require(process.argv[1]), path = require("path");
const host = {...ts.sys, onUnRecoverableConfigFileDiagnostic(problem) { throw problem.messageText; }};
const files = ts.sys.readDirectory(process.argv[2], [".ts", ".tsx", ".mts", ".js", ".jsx"], ["**/node_modules"]);
const relative = (file) => path.relative(".", file).replaceAll(path.sep, "/"), projects = {}, edges = [];
for (const file of files)
  (projects[ts.findConfigFile(path.resolve(file, ".."), ts.sys.fileExists)] ??= []).push(relative(file));
for (const [config, own] of Object.entries(projects)) {
  const {options} = ts.getParsedCommandLineOfConfigFile(config, {allowJs: true, noLib: true, types: []}, host);
  ts.createProgram(own, options).forEachResolvedModule(({resolvedModule}, _name, _mode, file) => {
    if (resolvedModule && own.includes(relative(file)))
      edges.push([relative(file), relative(resolvedModule.resolvedFileName)]);
  });
}
console.log(JSON.stringify([files.map(relative), edges]));
"""


def _output(command: list[str], root: Path, **variables: str) -> str:
    environment = {**os.environ, **variables}
    return subprocess.run(
        command, cwd=root, env=environment, check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def _from_script(command: list[str], root: Path) -> tuple[set[str], Edges]:
    files, edges = json.loads(_output(command, root))
    return set(files), {(a, b) for a, b in edges}


def _from_go(go: str, root: Path) -> tuple[set[str], Edges]:
    """`go list` sees only the files that build on this system, so only those are compared."""
    fields = [".GoFiles .CgoFiles .TestGoFiles .XTestGoFiles", ".Imports .TestImports .XTestImports"]
    lists = ["".join(f'{{{{join {name} " "}}}} ' for name in group.split()) for group in fields]
    template = "|".join(["{{.ImportPath}}", "{{.Dir}}", *lists])
    listed = _output([go, "list", "-e", "-f", template, "./..."], root, GOPROXY="off", GOTOOLCHAIN="local")
    rows = [row.split("|") for row in listed.splitlines()]
    folders = {name: "/".join(Path(place).relative_to(root).parts) for name, place, _, _ in rows}
    files = {posixpath.join(folders[name], file) for name, _, names, _ in rows for file in names.split()}
    return files, {(folders[a], folders[b]) for a, _, _, names in rows for b in names.split() if b in folders}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("oracle", choices=["grimp", "typescript", "go"])
    parser.add_argument("repository", type=Path)
    parser.add_argument("folder")
    parser.add_argument("--tool")
    options = parser.parse_args()
    root = options.repository.resolve()
    if options.oracle == "go":
        files, theirs = _from_go(options.tool or "go", root)
    else:
        command = [options.tool or sys.executable, "-B", "-c", _GRIMP]
        if options.oracle == "typescript":
            command = ["node", "-e", _TYPESCRIPT, options.tool or "typescript"]
        files, theirs = _from_script([*command, options.folder], root)
        theirs = {edge for edge in theirs if files.issuperset(edge)}

    imports = CodeIndex(Workspace(root)).view().graph(sorted(files)).imports
    ours = {(found.path, target) for found in imports for target in found.targets if target in files}
    if options.oracle == "go":
        ours = {(posixpath.dirname(a), posixpath.dirname(b)) for a, b in ours}
    if not ours or not theirs:
        sys.exit(f"Moorline found {len(ours)} edges and {options.oracle} {len(theirs)}: nothing to compare.")
    for label, edges in (("only Moorline", ours - theirs), (f"only {options.oracle}", theirs - ours)):
        for edge in sorted(edges):
            print(f"{label}: {' -> '.join(edge)}")
    shared = len(ours & theirs)
    print(
        f"{root.name}: {len(files)} files; {options.oracle} {len(theirs)} edges, Moorline {len(ours)}; "
        f"precision {shared / len(ours):.2%}, recall {shared / len(theirs):.2%}"
    )


if __name__ == "__main__":
    main()
