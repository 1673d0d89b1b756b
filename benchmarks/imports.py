"""Compare Moorline's import graph with each language's own tool.

    python benchmarks/imports.py grimp REPOSITORY PACKAGE_FOLDER [--tool PYTHON_WITH_GRIMP]
    python benchmarks/imports.py typescript REPOSITORY SOURCE_FOLDER --tool PATH_OF_THE_TYPESCRIPT_PACKAGE
    python benchmarks/imports.py go REPOSITORY . [--tool GO]
    python benchmarks/imports.py components REPOSITORY SOURCE_FOLDER --tool NODE_MODULES [--prepared COPY]
    python benchmarks/imports.py rustc REPOSITORY CRATE_ROOT_FILE [--tool="FLAGS OF RUSTC"]
    python benchmarks/imports.py jdeps REPOSITORY SOURCE_FOLDER
    python benchmarks/imports.py javac REPOSITORY SOURCE_FOLDER

An edge joins two files of the folder; for Go, a file's package and the package that it imports. For Java, only
edges between packages count. `--prepared` is a copy for the oracle, with the files that the framework generates.
"""

import argparse
import json
import os
import posixpath
import re
import subprocess
import sys
import tempfile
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

# Vue's or Svelte's compiler finds the scripts, and TypeScript finds and resolves their imports.
_COMPONENTS = """
const path = require("path"), load = require("module").createRequire(path.resolve(process.argv[1], "x.js"));
const ts = load("typescript"), isComponent = (file) => /[.](vue|svelte)$/.test(file), edges = [];
const files = ts.sys.readDirectory(process.argv[2], [".ts", ".tsx", ".js", ".jsx", ".vue", ".svelte"]);
const relative = (file) => path.relative(".", file).replaceAll(path.sep, "/");
const config = path.resolve(ts.sys.fileExists("tsconfig.json") ? "tsconfig.json" : "jsconfig.json");
const {options} = ts.getParsedCommandLineOfConfigFile(config, {allowJs: true}, ts.sys);
// As in the frameworks' language servers, TypeScript sees `A.vue` as `A.vue.ts`.
const real = (file) => isComponent(file.slice(0, -3)) && !ts.sys.fileExists(file) ? file.slice(0, -3) : file;
const host = {...ts.sys, fileExists: (file) => ts.sys.fileExists(file.endsWith(".ts") ? real(file) : file)};
function scripts(file, text) {
  if (file.endsWith(".vue")) {
    const {script, scriptSetup} = load("vue/compiler-sfc").parse(text).descriptor;
    return [script, scriptSetup].filter(Boolean).map(({src, content}) => src ? `import "${src}"` : content);
  }
  if (!file.endsWith(".svelte")) return [text];
  const {module, instance} = load("svelte/compiler").parse(text, {modern: true});
  return [module, instance].filter(Boolean).map(({content}) => text.slice(content.start, content.end));
}
for (const file of files)
  for (const script of scripts(file, ts.sys.readFile(file)))
    for (const {fileName} of ts.preProcessFile(script, true, true).importedFiles) {
      const {resolvedModule} = ts.resolveModuleName(fileName, path.resolve(file), options, host);
      if (resolvedModule) edges.push([relative(file), relative(real(resolvedModule.resolvedFileName))]);
    }
console.log(JSON.stringify([files.map(relative), edges]));
"""

# Each name in the source that the compiler resolves to a class, imports included.
_JAVAC = """
import com.sun.source.tree.*;
import com.sun.source.util.*;
import java.util.*;
import javax.lang.model.element.*;
import javax.tools.*;
public class Edges {
  public static void main(String[] files) throws Exception {
    var compiler = ToolProvider.getSystemJavaCompiler();
    var sources = compiler.getStandardFileManager(null, null, null).getJavaFileObjects(files);
    var options = List.of("-proc:none", "-XDshould-stop.ifError=FLOW");
    var task = (JavacTask) compiler.getTask(null, null, problem -> {}, options, null, sources);
    var units = task.parse();
    task.analyze();
    var trees = Trees.instance(task);
    for (var unit : units) new TreePathScanner<Void, Void>() {
      public Void visitIdentifier(IdentifierTree name, Void unused) { note(); return null; }
      public Void visitMemberSelect(MemberSelectTree name, Void unused) {
        note();
        return super.visitMemberSelect(name, unused);
      }
      void note() {
        var element = trees.getElement(getCurrentPath());
        if (!(element instanceof TypeElement)) return;
        var home = trees.getPath(element);
        if (home == null) return;
        var target = home.getCompilationUnit().getSourceFile().getName();
        System.out.println(unit.getSourceFile().getName() + "\\t" + target);
      }
    }.scan(unit, null);
  }
}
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


def _from_rustc(root: Path, crate: str, flags: str) -> tuple[set[str], Edges]:
    """Read the compiler's resolved paths. An edge ends at the last module that a path, or a `mod`, names.

    Only the files that build with these flags are compared.
    """
    command = ["rustc", "--edition=2021", "--crate-type=lib", "-Awarnings", "-Zunpretty=hir-tree"]
    environment = {**os.environ, "RUSTC_BOOTSTRAP": "1"}
    with subprocess.Popen(
        [*command, *flags.split(), crate], cwd=root, env=environment, stdout=subprocess.PIPE, text=True
    ) as compiler:
        dump = "".join(line.strip() for line in compiler.stdout or ())  # Most of it is indentation.
    dump = re.sub(r"\{\w+#\d+\}", "", dump)  # Such as `{impl#3}`, whose braces enclose nothing.
    homes: dict[str, str] = {}  # The file of each module, by its number.
    uses: set[tuple[str, str]] = set()
    _, *pieces = re.split(r"DefId\(0:(\d+) ~ [^()]*\) => OwnerNodes", dump)
    for number, item in zip(pieces[::2], pieces[1::2], strict=True):
        module = re.search(r"ModSpans \{inner_span: ([^:]+):", item)
        if module:
            homes[number] = module[1]
            declared_in = re.search(r"\],\},\),span: ([^:]+):", item)
            if declared_in:
                uses.add((declared_in[1], number))
        # `(#0)` marks what is written in the file, and not made by a macro.
        for path in re.finditer(
            r"Path \{span: ([^:]+):[^(]*\(#0\),res: (.*?)segments: \[((?:PathSegment \{[^{}]*\},)*)", item
        ):
            modules = re.findall(r"Def\(Mod,DefId\(0:(\d+)", path[3] + path[2])
            if modules:
                uses.add((path[1], modules[-1]))
    return set(homes.values()), {(file, homes[number]) for file, number in uses if file != homes[number]}


def _from_java(oracle: str, root: Path, folder: str) -> tuple[set[str], Edges]:
    paths = (file for file in (root / folder).rglob("*.java") if file.name != "module-info.java")
    files = sorted(file.relative_to(root).as_posix() for file in paths)
    with tempfile.TemporaryDirectory() as scratch:
        if oracle == "javac":
            Path(scratch, "Edges.java").write_text(_JAVAC)
            rows = _output(["java", f"{scratch}/Edges.java", *files], root).splitlines()
            return set(files), {(a, b) for a, _, b in (row.partition("\t") for row in rows)}
        _output(["javac", "-nowarn", "-g", "-encoding", "UTF-8", "-d", scratch, *files], root)
        pairs = re.findall(r"(?m)^ +(\S+) +-> (\S+)", _output(["jdeps", "-v", scratch], root))

    def source(name: str) -> str:
        return posixpath.join(folder, name.partition("$")[0].replace(".", "/") + ".java")

    return set(files), {(source(a), source(b)) for a, b in pairs}


def _between_folders(edges: Edges) -> Edges:
    return {(a, b) for a, b in edges if posixpath.dirname(a) != posixpath.dirname(b)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "oracle", choices=["grimp", "typescript", "go", "components", "rustc", "jdeps", "javac"]
    )
    parser.add_argument("repository", type=Path)
    parser.add_argument("folder")
    parser.add_argument("--tool")
    parser.add_argument("--prepared", type=Path)
    options = parser.parse_args()
    root = options.repository.resolve()
    if options.oracle == "go":
        files, theirs = _from_go(options.tool or "go", root)
    elif options.oracle == "rustc":
        files, theirs = _from_rustc(root, options.folder, options.tool or "")
    elif options.oracle in ("javac", "jdeps"):
        files, theirs = _from_java(options.oracle, root, options.folder)
    else:
        command = [options.tool or sys.executable, "-B", "-c", _GRIMP]
        if options.oracle == "typescript":
            command = ["node", "-e", _TYPESCRIPT, options.tool or "typescript"]
        elif options.oracle == "components":
            command = ["node", "-e", _COMPONENTS, options.tool or "node_modules"]
        files, theirs = _from_script([*command, options.folder], options.prepared or root)
    if options.oracle != "go":
        theirs = {edge for edge in theirs if files.issuperset(edge)}

    imports = CodeIndex(Workspace(root)).view().graph(sorted(files)).imports
    ours = {(found.path, target) for found in imports for target in found.targets if target in files}
    if options.oracle == "go":
        ours = {(posixpath.dirname(a), posixpath.dirname(b)) for a, b in ours}
    if options.oracle in ("javac", "jdeps"):
        ours, theirs = _between_folders(ours), _between_folders(theirs)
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
