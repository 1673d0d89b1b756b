"""PHP's `use`, full names and `require`, resolved through Composer's autoload rules."""

import re
from collections.abc import Iterator, Sequence

from moorline.code.language import Statement
from moorline.code.nodes import Node, child, children, first_operand, keywords, line, text
from moorline.code.resolver import (
    UNRESOLVED,
    NamespaceResolver,
    Resolution,
    internal,
    nearest,
    outside,
    strings,
    table,
)
from moorline.code.snapshot import join, tracked_cache
from moorline.code.sources import parents

_STANDARD = ("Random\\", "Dom\\", "FFI\\", "Pdo\\", "BcMath\\", "Uri\\")
_INCLUDED = r"""\(?\s*(?:(__DIR__|dirname\(\s*(__FILE__|__DIR__)\s*\))\s*\.\s*)?["']([^"'$]+)["']\s*\)?"""


def imports(root: Node, source: bytes) -> Iterator[Statement]:
    for word in keywords(root, source, b"use"):
        if (use := word.parent) and use.type == "namespace_use_declaration":
            prefix = text(child(use, "namespace_name"))
            for clause in children(child(use, "namespace_use_group") or use, "namespace_use_clause"):
                name = text(child(clause, "qualified_name", "name"))
                yield Statement(line(clause), f"{prefix}\\{name}".lstrip("\\"))
    for word in keywords(root, source, rb"(?:require|include)(?:_once)?"):
        is_include = word.parent and word.parent.type == f"{word.type}_expression"
        if is_include and (match := re.fullmatch(_INCLUDED, text(first_operand(word.parent)))):
            start = "./.." if match[2] == "__DIR__" else "." if match[1] else ""
            yield Statement(line(word), start + match[3], form="file")
    seen = set()
    for full in keywords(root, source, rb"(?<![\w\\])(?:\\\w+){2,}"):
        in_code = full.type == "qualified_name" and full.parent and full.parent.type != "namespace_use_clause"
        if in_code and text(full) not in seen:
            seen.add(text(full))
            yield Statement(line(full), text(full)[1:])


class PhpResolver(NamespaceResolver):
    # For what PSR-4 cannot find: functions, class maps, and the other packages of a repository.
    files = r"(?!(?:.*/)?vendor/).*\.php"
    declaration = r"(?m)^(?:<\?php)?[ \t]*namespace\s+([\w\\]+)"

    def resolve(self, path: str, statement: Statement) -> Resolution:
        spec = statement.spec
        if statement.form:
            return self._included(path, statement.spec)
        namespace, _, name = spec.rpartition("\\")
        files = self._autoloaded(path, spec) or nearest(path, self.members(namespace).get(name, ()))
        if files or spec in self.namespaces:  # A `use` may name a namespace, which is no file.
            return internal(*files)
        if not namespace or spec.startswith(_STANDARD):
            return outside(namespace or name, is_standard=True)
        if namespace in self.namespaces:
            return UNRESOLVED
        return outside("\\".join(namespace.split("\\")[:2]))

    def visible(self, path: str, parts: Sequence[str]) -> Iterator[tuple[str, Sequence[str]]]:
        """Look in the class that a `use` names, in the required files, and beside the file."""
        name = parts[0]
        if name.startswith("$"):
            return
        for statement in self.snapshot.statements(path):
            if statement.form:
                yield from ((file, parts) for file in self._included(path, statement.spec).targets)
            elif statement.spec.rpartition("\\")[2] == name:
                yield from ((file, parts) for file in self._autoloaded(path, statement.spec))
        if name[:1].isupper():
            yield from ((file, parts) for file in self.files_with(path.rpartition("/")[0], name, ".php"))

    def _included(self, path: str, spec: str) -> Resolution:
        for folder in (path.rpartition("/")[0], *self.snapshot.roots, ""):
            file = join(folder, spec)
            if f"/{file}".endswith("/vendor/autoload.php"):
                return outside("composer")
            if self.snapshot.is_file(file):
                return internal(file)
        return UNRESOLVED

    def _autoloaded(self, path: str, spec: str) -> list[str]:
        rules = [rule for folder in parents(path) for rule in self._autoload(folder)]
        for prefix, folder in [*rules, *(("", root) for root in self.snapshot.roots)]:
            file = join(folder, spec[len(prefix) :].replace("\\", "/") + ".php")
            if spec.startswith(prefix) and self.snapshot.is_file(file):
                return [file]
        return []

    @tracked_cache
    def _autoload(self, folder: str) -> list[tuple[str, str]]:
        """Each PSR-4 prefix with a folder for it, the longest first."""
        manifest = self.document(join(folder, "composer.json"))
        rules = [
            (prefix, join(folder, place))
            for section in ("autoload", "autoload-dev")
            for prefix, places in table(manifest, section, "psr-4").items()
            for place in strings(places)
        ]
        return sorted(rules, key=lambda rule: -len(rule[0]))
