"""Ruby's `require`, `require_relative`, `load` and `autoload`."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property

from moorline.code.language import Statement
from moorline.code.nodes import Node, field_text, keywords, line, operands, text
from moorline.code.resolver import UNRESOLVED, Resolution, Resolver, internal, outside
from moorline.code.snapshot import join
from moorline.code.sources import parents

# What Ruby ships with, default and bundled gems included, less the test frameworks and Rake.
_STANDARD = """English abbrev base64 benchmark bigdecimal bundler cgi continuation coverage csv date delegate
did_you_mean digest drb erb etc expect fcntl fiber fiddle fileutils find forwardable getoptlong io ipaddr irb
json logger matrix mkmf monitor mutex_m net/ftp net/http net/https net/imap net/pop net/protocol net/smtp nkf
objspace observer open-uri open3 openssl optparse ostruct pathname pp prettyprint prime prism pstore psych pty
random rbconfig rdoc readline reline resolv rinda ripper rubygems securerandom set shellwords singleton socket
stringio strscan syslog tempfile thread time timeout tmpdir tsort un uri weakref yaml zlib"""
_BESIDE = (
    r"""File\.expand_path\(\s*["']([^"'#]+)["']\s*,\s*(__dir__|__FILE__)\s*\)"""
    r"""|File\.join\(\s*__dir__\s*,\s*["']([^"'#]+)["']\s*\)|"#\{__dir__\}/([^"#]+)\""""
)


def imports(root: Node, source: bytes) -> Iterator[Statement]:
    for word in keywords(root, source, rb"require(?:_relative)?|(?:auto)?load"):
        call = word.parent
        if not call or call.child_by_field_name("method") != word:
            continue
        arguments = operands(call.child_by_field_name("arguments"))
        if not arguments or field_text(call, "receiver") not in ("", "Kernel"):
            continue
        verb, given = text(word), text(arguments[-1 if text(word) == "autoload" else 0])
        if literal := re.fullmatch(r"""["']([^"'#]+)["']""", given):
            yield Statement(line(call), literal[1], form="relative" if verb == "require_relative" else "")
        elif beside := re.fullmatch(_BESIDE, given):
            spec = beside[1] or beside[3] or beside[4]
            yield Statement(
                line(call), spec.removeprefix("../") if beside[2] == "__FILE__" else spec, form="relative"
            )


class RubyResolver(Resolver):
    def resolve(self, path: str, statement: Statement) -> Resolution:
        spec = statement.spec
        is_relative = bool(statement.form) or spec.startswith(".")
        standard = next((name for name in _STANDARD.split() if f"{spec}/".startswith(f"{name}/")), "")
        folders = self._folders(path, statement, is_standard=bool(standard))
        if file := self.first_file(
            join(folder, spec + ending) for folder in folders for ending in (".rb", "")
        ):
            return internal(file)
        if is_relative:
            return UNRESOLVED
        return outside(standard or spec.removesuffix(".rb").partition("/")[0], is_standard=bool(standard))

    def visible(self, path: str, parts: Sequence[str]) -> Iterator[tuple[str, Sequence[str]]]:
        """Look in the required files, and in those that an autoloader would take for the name."""
        file = self.snapshot.file(path)
        if not file or not parts[0][:1].isupper():
            return
        candidates = []
        for statement in self.snapshot.statements(path):
            # Passing it as standard leaves out the search for other gems, which lists every file.
            folders = self._folders(path, statement, is_standard=True)
            candidates.append(
                self.first_file(
                    join(folder, statement.spec.removesuffix(".rb") + ".rb") for folder in folders
                )
            )
        homes = [folder for above in parents(path) for folder in (above, join(above, "lib"))]
        homes += [folder for above in parents(path) for folder in self.folders_below(join(above, "app"), 2)]
        snake_case = [re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", part).lower() for part in parts]
        for count in range(len(parts), 0, -1):
            candidates.append(
                self.first_file(join(home, "/".join(snake_case[:count]) + ".rb") for home in homes)
            )
        enclosing = [name.split(".") for name, kind in file.table.kinds.items() if kind == "class"]
        for candidate in filter(None, dict.fromkeys(candidates)):
            yield from ((candidate, [*outer, *parts]) for outer in [*reversed(enclosing), []])

    def _folders(self, path: str, statement: Statement, *, is_standard: bool) -> Iterator[str]:
        if statement.form:
            yield path.rpartition("/")[0]
            return
        if statement.spec.startswith("."):  # From where Ruby was started, which is most often the root.
            yield ""
            return
        yield from self.snapshot.roots
        for folder in parents(path):
            if folder.rpartition("/")[2] in ("test", "spec"):
                yield folder
            yield join(folder, "lib")
        if not is_standard:
            yield from self._gems

    @cached_property
    def _gems(self) -> list[str]:
        specs = (path for path in self.snapshot.files if path.endswith(".gemspec"))
        return [join(path.rpartition("/")[0], "lib") for path in specs]
