"""`#include`, resolved without the compiler's flags: by the usual folders, then by how a path ends."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property

from moorline.code.language import Statement
from moorline.code.nodes import Node
from moorline.code.resolver import UNRESOLVED, Resolution, Resolver, internal, nearest, outside
from moorline.code.snapshot import join, tracked_cache
from moorline.code.sources import parents

# Of C, POSIX, Windows and the compilers. C++'s own headers are known by having no ending.
_STANDARD = """aio alloca assert complex conio cpuid crtdbg ctype direct dirent dlfcn endian err errno execinfo
fcntl features fenv float fnmatch ftw getopt glob grp iconv ifaddrs intrin inttypes io iso646 langinfo libgen
limits locale malloc math memory mqueue mstcpip netdb poll process pthread pwd regex sched search semaphore
setjmp signal spawn stdalign stdarg stdatomic stdbit stdbool stdckdint stddef stdint stdio stdlib stdnoreturn
string strings syslog tchar termios tgmath threads time uchar ucontext unistd utime wchar wctype windows
winsock2 wordexp ws2tcpip arm_acle arm_neon emmintrin immintrin nmmintrin x86intrin xmmintrin"""
_STANDARD_FOLDERS = ("sys/", "arpa/", "net/", "netinet/", "linux/", "asm/", "mach/", "bits/")
_MAX_HEADERS = 200


def includes(root: Node, source: bytes) -> Iterator[Statement]:
    """Read from the text, since macros often keep a grammar from making sense of the rest."""
    for match in re.finditer(rb'(?m)^[ \t]*(#)[ \t]*include(?:_next)?[ \t]*(["<])([^">\n]+)[">]', source):
        node = root.descendant_for_byte_range(*match.span(1))
        if node and node.type not in ("comment", "raw_string_content", "preproc_arg"):
            row = node.start_point[0] + source.count(b"\n", node.start_byte, match.start(1))
            yield Statement(row + 1, match[3].decode(errors="replace"), form=match[2].decode())


class IncludeResolver(Resolver):
    def resolve(self, path: str, statement: Statement) -> Resolution:
        spec, is_quoted = statement.spec.replace("\\", "/"), statement.form == '"'
        is_standard = (
            spec.removesuffix(".h").lower() in _STANDARD.split()
            or spec.startswith(_STANDARD_FOLDERS)
            or re.fullmatch(r"(?:experimental/)?[a-z_0-9]+", spec) is not None
        )
        may_be_ours = is_quoted or not is_standard
        if may_be_ours and (
            files := self._probed(path, spec, is_quoted) or self._searched(path, spec, is_quoted)
        ):
            return internal(*files)
        if is_standard:
            return outside(spec, is_standard=True)
        library = spec.partition("/")[0]
        if is_quoted and (library in (spec, ".", "..") or library in self._folders):
            return UNRESOLVED  # Generated, most likely.
        return outside(re.sub(r"\.h\w*$", "", library))

    def visible(self, path: str, parts: Sequence[str]) -> Iterator[tuple[str, Sequence[str]]]:
        word = parts[0].encode()
        for header in self._headers(path):
            if word in (self.snapshot.read(header) or b""):
                # A header's `extern` constant has its value in the source file of the same name.
                source = self.first_file(
                    header.rpartition(".")[0] + ending for ending in (".c", ".cc", ".cpp")
                )
                if source and re.search(
                    rb"extern\b[^;(]*\b%s\b" % re.escape(word), self.snapshot.read(header) or b""
                ):
                    yield source, parts
                yield header, parts

    @tracked_cache
    def _headers(self, path: str) -> list[str]:
        """List the repository's files that a file includes, directly or through others."""
        found = [path]
        for including in found:  # The list grows as more are found.
            for statement in self.snapshot.statements(including) if len(found) < _MAX_HEADERS else ():
                spec, is_quoted = statement.spec.replace("\\", "/"), statement.form == '"'
                files = self._probed(including, spec, is_quoted)
                if not files and is_quoted:
                    folders = (
                        folder for above in parents(including) for folder in self.folders_below(above, 2)
                    )
                    files = list(filter(None, [self.first_file(join(folder, spec) for folder in folders)]))
                found += [file for file in files if file not in found]
        return found[1:]

    def _probed(self, path: str, spec: str, is_quoted: bool) -> list[str]:
        folders = [path.rpartition("/")[0]] if is_quoted else []
        folders += self.snapshot.roots
        for above in parents(path):
            # A bare `<name.h>` is not looked for beside the file that includes it.
            folders += [join(above, "include"), join(above, "src")]
            folders += [above] if is_quoted or not above or "/" in spec else []
        files = (join(folder, spec) for folder in folders)
        return next(([file] for file in files if self.snapshot.is_file(file)), [])

    def _searched(self, path: str, spec: str, is_quoted: bool) -> list[str]:
        ending = f"/{spec}" if is_quoted or "/" in spec else f"/include/{spec}"
        alike = self._by_name.get(spec.rpartition("/")[2], ())
        return nearest(path, [file for file in alike if file.endswith(ending)])

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        files: dict[str, list[str]] = {}
        for path in self.snapshot.files:
            files.setdefault(path.rpartition("/")[2], []).append(path)
        return files

    @cached_property
    def _folders(self) -> set[str]:
        return {folder for path in self.snapshot.files for folder in path.split("/")[:-1]}
