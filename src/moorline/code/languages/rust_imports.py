"""Rust's `mod`, `use` and paths, resolved through each crate's tree of modules."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import Any, NamedTuple

from moorline.code.language import Binding, Statement
from moorline.code.nodes import Node, field_text, keywords, line, operands, raw, text
from moorline.code.resolver import UNRESOLVED, Resolution, Resolver, among_others, internal, outside, table
from moorline.code.snapshot import join, tracked_cache
from moorline.code.sources import parents

_STANDARD = ("std", "core", "alloc", "proc_macro", "test")
_DEPENDENCIES = ("dependencies", "dev-dependencies", "build-dependencies")
_TARGET_FOLDERS = ("src/bin", "tests", "examples", "benches")
Path = tuple[str, ...]

# A statement's `form` is its kind, then the inline modules around it. The kinds are `mod` (whose `names`
# hold any `#[path]`), `use` (whose `names` are the ends of its paths) and `path`, for one in the code.


def imports(root: Node, source: bytes) -> Iterator[Statement | Binding]:
    for word in keywords(root, source, b"mod"):
        name = word.next_named_sibling
        if word.type == "mod" and name and raw(name.next_sibling) == b";" and (item := word.parent):
            start = item if item.type == "mod_item" else word  # Otherwise it is inside a macro.
            yield Statement(
                line(word), f"mod {text(name)}", _path_attribute(start), form=_form("mod", root, start)
            )
    for word in keywords(root, source, b"use"):
        if word.parent and word.parent.type == "use_declaration":
            yield from _uses(word.parent, _form("use", root, word))
    for word in keywords(root, source, b"extern"):
        if word.parent and word.parent.type == "extern_crate_declaration":
            yield Statement(line(word), field_text(word.parent, "name"), form="use")
    yield from _paths(root, source)


def _ancestors(root: Node, node: Node) -> Iterator[Node]:
    """From the top down: each step up would search from the root again."""
    above: Node | None = root
    while above and above != node:
        yield above
        above = above.child_with_descendant(node)


def _form(kind: str, root: Node, node: Node) -> str:
    inline = (field_text(above, "name") for above in _ancestors(root, node) if above.type == "mod_item")
    return " ".join([kind, *inline])


def _path_attribute(item: Node) -> list[str]:
    found: list[str] = []
    before = item.prev_named_sibling
    while before and (before.type == "attribute_item" or before.type.endswith("comment")):
        if before.type == "attribute_item":
            found += re.findall(r'\bpath\s*=\s*"([^"]+)"', text(before))
        before = before.prev_named_sibling
    return found


def _segments(path: str) -> list[str]:
    return re.findall(r"\w+|\*", path.replace("r#", ""))


def _uses(declaration: Node, form: str) -> Iterator[Statement | Binding]:
    ends: dict[str, list[tuple[str, Node]]] = {}
    stack: list[tuple[Node | None, list[str]]] = [(declaration.child_by_field_name("argument"), [])]
    while stack:
        node, prefix = stack.pop()
        if node and node.type == "use_list":
            stack += [(entry, prefix) for entry in reversed(operands(node))]
        elif node and node.type == "scoped_use_list":
            stack.append((node.child_by_field_name("list"), prefix + _segments(field_text(node, "path"))))
        elif node:
            alias = field_text(node, "alias")
            path = prefix + _segments(field_text(node, "path") if alias else text(node))
            if not path:
                continue
            ends.setdefault("::".join(path[:-1]), []).append((path[-1], node))
            here = [part for part in path if part not in ("self", "super", "crate")]
            if here and here[-1] != "*":
                yield Binding(alias or here[-1], "", ".".join(here))
    for module, found in ends.items():
        if module and len(found) > 1:
            yield Statement(line(found[0][1]), module, [end for end, _ in found], form=form)
        else:
            for end, node in found:
                yield Statement(line(node), f"{module}::{end}".strip(":").removesuffix("::self"), form=form)


def _paths(root: Node, source: bytes) -> Iterator[Statement]:
    """`crate::web::serve()` needs no `use`. Each path is listed where it first appears."""
    seen = set()
    pattern = re.compile(rb"(?<![\w$])(?<!\w::)(?<!>::)([a-z_]\w*+)(?:::\w+)+")
    for match in pattern.finditer(source, root.start_byte, root.end_byte):
        node = root.descendant_for_byte_range(*match.span(1))
        if not node or node.type not in ("identifier", "crate", "super", "self"):
            continue
        if not any(
            above.type in ("use_declaration", "visibility_modifier") for above in _ancestors(root, node)
        ):
            key = match[0].decode(), _form("path", root, node)
            if key not in seen:
                seen.add(key)
                yield Statement(line(node), key[0], form=key[1])


class _Package(NamedTuple):
    roots: list[str]  # The first file of each of its crates, the library first.
    libraries: dict[str, str]  # The first file of each crate in the repository that it can name.
    external: dict[str, str]  # Each other dependency's name in the registry, by its name in code.


class _Crate(NamedTuple):
    files: dict[Path, list[str]]  # Of each module: several, where `cfg` chooses.
    modules: dict[str, Path]  # Of each file.


class RustResolver(Resolver):
    passes_names_on = True

    def resolve(self, path: str, statement: Statement) -> Resolution | None:
        return self._resolve(path, statement) or self._through_use(path, statement)

    def _resolve(self, path: str, statement: Statement) -> Resolution | None:
        kind, *inline = statement.form.split()
        package = self._package(self.home(path, "Cargo.toml"))
        root, module = self._place(path, package)
        if kind == "mod":
            files = self._declared(path, statement, owns_folder=path == root)
            return internal(*files) if files else UNRESOLVED
        parts = _segments(statement.spec)
        here, tree = (*module, *inline), self._crate(root).files
        first = parts[0] if parts else ""
        if first in ("crate", "self", "super") or (*here, first) in tree:
            start = here
        elif first in package.libraries:
            tree, start, parts = self._crate(package.libraries[first]).files, (), parts[1:]
        elif first in _STANDARD:
            return outside(first, is_standard=True)
        elif first in package.external:
            return outside(package.external[first])
        elif kind == "path" or self._is_local(path, first):
            return None
        elif (first,) in tree:  # The 2015 edition starts at the crate's root.
            start = ()
        elif globbed := self._module_from_glob(path, tree, here, first):
            start, parts = globbed, parts[1:]
        elif dependency := _dependency_like(first, package):
            return outside(dependency)
        else:
            return UNRESOLVED
        ends = [[*parts, name] for name in statement.names] or [parts]
        files = sorted({file for end in ends for file in tree.get(_last_module(tree, start, end), ())})
        return among_others(path, files) if files else UNRESOLVED

    def _module_from_glob(self, path: str, tree: dict[Path, list[str]], here: Path, name: str) -> Path:
        """Find the module `name` that a `use` such as `super::*` brought in. It is empty if there is none."""
        for statement in self.snapshot.statements(path):
            written = [*_segments(statement.spec), *statement.names]
            if "*" in written:
                module = (*_last_module(tree, here, _segments(statement.spec)), name)
                if module in tree:
                    return module
        return ()

    def _through_use(self, path: str, statement: Statement) -> Resolution | None:
        """Resolve `ast::parse::Parser` after `use crate::ast`, if it leads on to another file."""
        first, *rest = _segments(statement.spec) or [""]
        use = self._used_modules(path).get((statement.form.partition(" ")[2], first))
        use = use or self._used_modules(path).get(("", first))
        if not use:
            return None
        longer = use._replace(spec="::".join([use.spec, *rest]), names=statement.names)
        module, found = (self._resolve(path, each) for each in (use, longer))
        if not module or not found:
            return None
        return among_others(path, (file for file in found.targets if file not in module.targets))

    @tracked_cache
    def _used_modules(self, path: str) -> dict[tuple[str, str], Statement]:
        """Give each name that a `use` brings in a statement of its own, by (inline modules, name)."""
        found = {}
        for statement in self.snapshot.statements(path):
            kind, _, inline = statement.form.partition(" ")
            specs = [f"{statement.spec}::{name}".removesuffix("::self") for name in statement.names]
            for spec in (specs or [statement.spec]) if kind == "use" else ():
                found[inline, spec.rpartition("::")[2]] = statement._replace(spec=spec, names=())
        return found

    def visible(self, path: str, parts: Sequence[str]) -> Iterator[tuple[str, Sequence[str]]]:
        """Look in the modules of each `use` or path that has the name's first part, or ends in `*`."""
        # The modules at the start of a path are no part of a symbol's name.
        modules = len(list(takewhile(str.islower, parts[:-1])))
        for statement in self.snapshot.statements(path):
            written = [*_segments(statement.spec), *statement.names]
            if parts[0] in written or ("*" in written and not modules):
                found = self.resolve(path, statement)
                yield from ((file, parts[modules:]) for file in (found.targets if found else ()))

    def _is_local(self, path: str, name: str) -> bool:
        """Return True if a `use` starts at a type, an inline module, or a name from another `use`."""
        if name[:1].isupper() or not (file := self.snapshot.file(path)):
            return True
        imported = any(remote != name for _, remote in file.table.bindings.get(name, ()))
        return imported or re.search(rb"\bmod\s+%s\b" % re.escape(name.encode()), file.source) is not None

    def _declared(self, path: str, statement: Statement, *, owns_folder: bool) -> list[str]:
        folder, _, file = path.rpartition("/")
        inline = statement.form.split()[1:]
        homes = [folder] if owns_folder or file == "mod.rs" else [path.removesuffix(".rs"), folder]
        name = statement.spec.removeprefix("mod ").removeprefix("r#")
        for home in homes:  # A file that `#[path]` names owns its folder too.
            inner = join(home, "/".join(inline))
            named = [join(inner if inline else folder, given) for given in statement.names]
            for files in (named, [join(inner, f"{name}.rs"), join(inner, f"{name}/mod.rs")]):
                if found := [file for file in files if self.snapshot.is_file(file)]:
                    return found
        return []

    @tracked_cache
    def _crate(self, root: str) -> _Crate:
        queue = [root] if root else []
        crate = files, modules = _Crate({(): [root]} if root else {}, {root: ()})
        for path in queue:
            for statement in self.snapshot.statements(path):
                kind, *inline = statement.form.split()
                if kind != "mod":
                    continue
                for depth in range(len(inline)):
                    files.setdefault((*modules[path], *inline[: depth + 1]), [path])
                module = (*modules[path], *inline, _segments(statement.spec)[-1])
                for file in self._declared(path, statement, owns_folder=path == root):
                    files.setdefault(module, []).append(file)
                    if file not in modules:
                        modules[file] = module
                        queue.append(file)
        return crate

    def _place(self, path: str, package: _Package) -> tuple[str, Path]:
        """The crate that a file is in, and its module there."""
        if path in package.roots:
            return path, ()
        for root in package.roots:
            if path in (modules := self._crate(root).modules):
                return root, modules[path]
        for root in package.roots:  # No `mod` names it yet, so go by its path.
            folder = root[: root.rfind("/") + 1]
            if path.startswith(folder):
                return root, tuple(path[len(folder) : -len(".rs")].removesuffix("/mod").split("/"))
        return path, ()

    def _manifest(self, folder: str) -> dict[str, Any]:
        return self.document(join(folder, "Cargo.toml"))

    def _library(self, folder: str) -> str:
        return join(folder, str(table(self._manifest(folder), "lib").get("path", "src/lib.rs")))

    @tracked_cache
    def _package(self, home: str) -> _Package:
        package, manifest = _Package(self._roots(home), {}, {}), self._manifest(home)
        own = table(manifest, "lib").get("name") or table(manifest, "package").get("name")
        if own and self.snapshot.is_file(self._library(home)):
            package.libraries[str(own).replace("-", "_")] = self._library(home)
        for key, folder, entry in self._dependencies(home):
            name = key.replace("-", "_")
            place = join(folder, str(entry.get("path", "..")))
            if "path" in entry and self.snapshot.is_file(library := self._library(place)):
                given = None if "package" in entry else table(self._manifest(place), "lib").get("name")
                package.libraries[str(given or name)] = library
            else:
                package.external[name] = str(entry.get("package", key))
        return package

    def _dependencies(self, home: str) -> Iterator[tuple[str, str, dict[str, Any]]]:
        """Each one's key, the folder that its `path` starts from, and its entry."""
        manifest = self._manifest(home)
        above = parents(join(home, "Cargo.toml"))
        workspace = next((folder for folder in above if "workspace" in self._manifest(folder)), home)
        shared = table(self._manifest(workspace), "workspace", "dependencies")
        for section in (manifest, *table(manifest, "target").values()):
            for listed in (table(section, kind) for kind in _DEPENDENCIES):
                for key in listed:
                    entry = table(listed, key)
                    yield (key, workspace, table(shared, key)) if "workspace" in entry else (key, home, entry)

    def _roots(self, home: str) -> list[str]:
        roots = [self._library(home), join(home, "src/main.rs")]
        for kind in ("bin", "test", "example", "bench"):
            listed = self._manifest(home).get(kind)
            for target in listed if isinstance(listed, list) else ():
                if isinstance(target, dict) and "path" in target:
                    roots.append(join(home, str(target["path"])))
        for folder in (join(home, name) for name in _TARGET_FOLDERS):
            mains = (f"{name}/main.rs" for name in self.snapshot.names_in(folder, folders=True))
            roots += sorted(
                join(folder, name) for name in (*mains, *self.snapshot.names_in(folder, folders=False))
            )
        roots.append(join(home, "build.rs"))
        files = [
            root for root in dict.fromkeys(roots) if root.endswith(".rs") and self.snapshot.is_file(root)
        ]
        # A file beside a test that the test declares is its module, and no crate of its own.
        return [root for root in files if not any(self._claims(other, root) for other in files)]

    def _claims(self, root: str, other: str) -> bool:
        is_beside = root != other and root.rpartition("/")[0] == other.rpartition("/")[0]
        return is_beside and other in self._crate(root).modules


def _dependency_like(name: str, package: _Package) -> str:
    """Find a dependency whose library has a shorter name than its package, as `rust-ini` has `ini`."""
    for key, dependency in package.external.items():
        if f"_{name}_" in f"_{key}_" or name == key.replace("_", ""):
            return dependency
    return ""


def _last_module(tree: dict[Path, list[str]], start: Path, parts: Sequence[str]) -> Path:
    """Return the last module along a path. What follows it is an item in that module."""
    module = start
    for part in parts:
        if part in ("crate", "super"):
            module = module[:-1] if part == "super" else ()
        elif (*module, part) in tree:
            module = (*module, part)
        elif part != "self":
            break
    while module and module not in tree:
        module = module[:-1]
    return module
