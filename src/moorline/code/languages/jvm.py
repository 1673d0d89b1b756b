"""Imports of Java, Kotlin and Scala, which share packages and may import each other's classes."""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from itertools import takewhile

from moorline.code.language import Binding, Statement
from moorline.code.nodes import Node, child, line, text
from moorline.code.resolver import UNRESOLVED, NamespaceResolver, Resolution, among_others, nearest, outside
from moorline.code.snapshot import join, tracked_cache
from moorline.code.sources import parents
from moorline.code.wider_names import WiderNames

# Other `javax` packages, such as `javax.inject`, come from libraries.
_JAVAX = """accessibility annotation.processing crypto imageio lang management naming net print rmi script
security.auth security.cert security.sasl smartcardio sound sql swing tools transaction.xa xml"""
_STANDARD = (
    *("java.", "jdk.", "sun.", "kotlin.", "org.w3c.dom.", "org.xml.sax.", "org.ietf.jgss."),
    *("com.sun.net.", "com.sun.management.", "com.sun.source."),
    *(f"javax.{name}." for name in _JAVAX.split()),
)
_SOURCE_FOLDERS = ("src/main/java", "src/main/kotlin", "src/main/scala", "src/commonMain/kotlin")
_BUILD_FILES = ("pom.xml", "settings.gradle", "settings.gradle.kts", "build.sbt")
# A class's full name in the code, such as `com.shop.Cart`, needs no import.
_FULL_NAME = re.compile(rb"(?<![\w.$])([a-z]\w*+)(?:\.[a-z]\w*+)++\.[A-Z]\w*")
_INLINE = "inline"  # The form of such a name's statement.
BASE = "base"  # The form of a Java class's base. Its nested types are inherited, and so need no import.
# Any other inline name that is not in the repository may be a variable and its fields.
_LIBRARY_ROOTS = ("com.", "org.", "javax.", "jakarta.", "android.", "androidx.", "kotlinx.")
_WORD_IN_CODE = (
    r'''(?s)//[^\n]*|/\*.*?(?:\*/|\Z)|""".*?"""|"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)'|([\w$]+)'''
)


def imports(root: Node, source: bytes) -> Iterator[Statement | Binding]:
    seen = set()
    for node in root.named_children:
        if node.type in ("import_declaration", "import"):
            name = child(node, "scoped_identifier", "qualified_identifier", "identifier")
            parts = re.findall(r"[\w$]+", text(name))
            if parts:
                yield Statement(line(node), ".".join(parts) + (".*" if child(node, "asterisk", "*") else ""))
            # A file may import the members of its own classes.
            inside = parts[len(_package(parts)) :]
            if len(inside) > 1:
                yield Binding(inside[-1], "", ".".join(inside))
        elif not node.type.startswith("package_") and not node.is_extra:
            for match in _FULL_NAME.finditer(source, node.start_byte, node.end_byte):
                first = node.descendant_for_byte_range(*match.span(1))
                if first and first.type in ("identifier", "type_identifier") and match[0] not in seen:
                    seen.add(match[0])
                    yield Statement(line(first), match[0].decode(), form=_INLINE)


def _package(parts: list[str]) -> list[str]:
    """By convention, the names before the first capital."""
    return list(takewhile(lambda part: not part[:1].isupper(), parts[:-1])) or parts[:1]


class JvmResolver(NamespaceResolver):
    files = r".*\.(?:java|kt|scala)"
    # Scala may write a package as several clauses.
    declaration = (
        r"(?s:/\*.*?(?:\*/|\Z))|//.*|"
        r"(?m:^)[ \t]*package\s+((?!object\s)[\w.`]+(?:\s+package\s+(?!object\s)[\w.`]+)*)(?s:.*)"
    )

    @cached_property
    def namespaces(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for path in filter(re.compile(self.files).fullmatch, self.snapshot.files):
            found.setdefault(".".join(self._own_package(path)), []).append(path)
        return found

    def resolve(self, path: str, statement: Statement) -> Resolution | None:
        if statement.form == BASE:
            return among_others(path, self._inherited_types(path, statement.spec))
        parts = statement.spec.split(".")
        package = ".".join(_package(parts))
        is_standard = statement.spec.startswith(_STANDARD)
        for count in range(0 if is_standard else len(parts) - 1, 0, -1):
            names = self.members(".".join(parts[:count]))
            if parts[count] == "*" and names:
                files = {file for name in self._used(path, names) for file in nearest(path, names[name])}
                return among_others(path, _outside_tests(path, sorted(files)))
            if parts[count] in names:
                return among_others(path, nearest(path, names[parts[count]]))
        if statement.form == _INLINE and not (is_standard or statement.spec.startswith(_LIBRARY_ROOTS)):
            return None
        if not is_standard and package in self.namespaces:  # Generated, most likely.
            return UNRESOLVED
        return outside(package, is_standard=is_standard)

    def _inherited_types(self, path: str, base: str) -> list[str]:
        """List the files in other packages whose nested types a Java file inherits from `base`, and names."""
        places = self.visible(path, base.split("."))
        nested = next(filter(None, (self._nested_types(home, ".".join(name)) for home, name in places)), {})
        package = self._own_package(path)
        homes = {name: home for name, home in nested.items() if self._own_package(home) != package}
        named = homes.keys() & self._words(path) if homes else set()
        file = self.snapshot.file(path) if named else None
        if file is None:
            return []
        others = [*file.table.kinds, *(found.spec for found in file.imports().statements)]
        named -= {other.rpartition(".")[2] for other in others}
        return sorted({homes[name] for name in named})

    @tracked_cache
    def _nested_types(self, path: str, name: str) -> dict[str, str]:
        """Map each type that is nested in a class or in its ancestors to its file. The nearest one counts."""
        file = self.snapshot.file(path)
        nested: dict[str, str] = {}
        for ancestor in WiderNames(self.snapshot).ancestors(file, name) if file else ():
            for member, kind in ancestor.file.table.kinds.items():
                owner, _, own_name = member.rpartition(".")
                if kind == "class" and owner == ancestor.name:
                    nested.setdefault(own_name, ancestor.file.path)
        return nested

    def _used(self, path: str, names: Collection[str]) -> Collection[str]:
        """Narrow a wildcard to the classes that a Java file names. If it names none, it depends on the package.

        Kotlin and Scala also use what they do not name, such as operators and implicit values.
        """
        return (path.endswith(".java") and self._words(path).intersection(names)) or names

    @tracked_cache
    def _words(self, path: str) -> set[str]:
        return set(re.findall(_WORD_IN_CODE, self.snapshot.text(path)))

    def visible(self, path: str, parts: Sequence[str]) -> Iterator[tuple[str, Sequence[str]]]:
        """Look in the imported packages and the file's own, in the folders that their names stand for."""
        wanted: list[tuple[Sequence[str], Sequence[str]]] = []
        for statement in self.snapshot.statements(path):
            imported = statement.spec.split(".")
            package = _package(imported)
            inside = imported[len(package) :]
            if statement.spec.startswith(_STANDARD) or statement.form in (_INLINE, BASE):
                continue
            if inside[-1:] == ["*"]:
                wanted.append((package, [*inside[:-1], *parts]))
            elif inside[:1] == [parts[0]]:
                wanted.insert(0, (package, parts))
        wanted.append((self._own_package(path), parts))
        qualifier = list(takewhile(str.islower, parts[:-1]))
        if len(qualifier) > 1:
            wanted.append((qualifier, parts[len(qualifier) :]))
        for package_parts, name in wanted:
            folders = [join(root, "/".join(package_parts)) for root in self._source_roots(path)]
            if package_parts == self._own_package(path):
                folders.insert(0, path.rpartition("/")[0])
            for folder in filter(self.snapshot.is_folder, dict.fromkeys(folders)):
                if self.snapshot.is_file(join(folder, f"{name[0]}.java")):
                    yield join(folder, f"{name[0]}.java"), name
                yield from ((file, name) for file in self.files_with(folder, name[0], ".kt", ".scala"))

    @tracked_cache
    def package_clauses(self, path: str) -> str:
        return next(filter(None, re.findall(self.declaration, self.snapshot.text(path))), "")

    def _own_package(self, path: str) -> list[str]:
        return re.findall(r"[\w$]+", re.sub(r"\s+package\s+", ".", self.package_clauses(path)))

    @tracked_cache
    def _source_roots(self, path: str) -> list[str]:
        """List the file's own source folder, then those of its module and of the build's other modules."""
        folder = path.rpartition("/")[0]
        own = f"/{folder}".removesuffix("/" + "/".join(self._own_package(path))).lstrip("/")
        modules = [above for above in parents(path) if self.snapshot.is_folder(join(above, "src"))][:1]
        for above in parents(path):
            if self.first_file(join(above, name) for name in _BUILD_FILES):
                modules += self.folders_below(above, 2)
        usual = (join(module, name) for module in modules for name in _SOURCE_FOLDERS)
        return list(dict.fromkeys([own, *self.snapshot.roots, *filter(self.snapshot.is_folder, usual)]))

    def defined_in(self, path: str) -> list[str]:
        stem, _, ending = path.rpartition("/")[2].rpartition(".")
        defined = [stem]
        if ending == "kt" and (file := self.snapshot.file(path)):
            # Java sees a Kotlin file's functions as a class.
            classes = re.findall(r'@file:\s*JvmName\("(\w+)', file.source.decode(errors="replace"))
            defined = [*file.table.kinds, *(classes or [f"{stem}Kt"])]
        elif ending == "scala" and (file := self.snapshot.file(path)):
            defined = list(file.table.kinds)
        return [name for name in defined if "." not in name and name != "package-info"]


def _outside_tests(path: str, files: list[str]) -> list[str]:
    """Tests share a package with the code that they test, but only tests beside them can import them."""

    def tests(file: str) -> str:
        match = re.match(r"(?:.*/)?src/\w*[tT]est/", file)
        return match[0] if match else ""

    return [file for file in files if tests(file) in ("", tests(path))] or files
