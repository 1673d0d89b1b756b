"""Finds where code has gone: to another file, or under another name."""

import difflib
import posixpath
import re
from collections.abc import Callable, Collection, Container, Iterable, Iterator
from itertools import islice

from moorline.base.files import digest
from moorline.code.language import is_code, language_name
from moorline.code.name_index import NameIndex
from moorline.code.snapshot import Snapshot
from moorline.code.values import Comparison, Stamp

_MIN_RENAMED_LIKENESS = 0.6
_PATH_HASH_CHARS = 6
_MAX_COPIES = 8
_MAX_TELLING_WORDS = 20
_MANY_COPIES = "many"
# In an anchor's `copies`, this starts the entry of a file that only has the same file name and symbol name.
_NAMESAKE = "~"


class Moves:
    def __init__(
        self, snapshot: Snapshot, name_index: NameIndex, compare: Callable[[str, str, Stamp], Comparison]
    ) -> None:
        """`compare` takes a path, a symbol's name and a stamp, and compares the stamp with the code there."""
        self._snapshot = snapshot
        self._name_index = name_index
        self._compare = compare

    def telling_words(self, path: str, name: str) -> list[str]:
        """Return some words that any copy of a symbol, or with no name of a file, must have too."""
        file = self._snapshot.file(path)
        if file is None:
            spelled = (self._snapshot.read(path) or b"")[:2000].decode(errors="replace").rpartition("\n")[0]
        elif name:
            spelled = " ".join([name, *file.hashes(name).reads])
        else:
            spelled = " ".join(file.table.kinds)
        return list(dict.fromkeys(re.findall(r"\w+", spelled, re.ASCII)))[:_MAX_TELLING_WORDS]

    def copies(self, path: str, name: str, stamp: Stamp, candidates: Iterable[str]) -> str:
        """Record which candidates hold this very code already, so that `moved_to` takes none for its new place."""
        alike = (other for other in sorted(candidates) if other != path and _format(other) == _format(path))
        if name:
            alike = (other for other in alike if self._may_define(other, path, name))
        found = islice(self._identical(alike, path, name, stamp), _MAX_COPIES + 1)
        hashes = [digest(other, _PATH_HASH_CHARS) for other in found]
        return " ".join(hashes) if len(hashes) <= _MAX_COPIES else _MANY_COPIES

    def namesakes(self, paths: Collection[str]) -> str:
        """Record files that may have a symbol of the same name, so that `moved_and_edited_to` takes none of them."""
        hashes = [digest(path, _PATH_HASH_CHARS) for path in sorted(paths)]
        return " ".join(
            _NAMESAKE + each for each in (hashes if len(hashes) <= _MAX_COPIES else [_MANY_COPIES])
        )

    def _may_define(self, other: str, path: str, name: str) -> bool:
        """Rule out, without parsing it, a file that only uses a name: it lacks the word before it, such as `def`."""
        file = self._snapshot.file(path)
        signature = file.symbols[name].signature if file else ""
        own_name = re.escape(name.rpartition(".")[2])
        start = re.search(rf"\b(def|class|fn|func|fun|struct|enum)\s+{own_name}\b", signature)
        return (
            not start
            or re.search(rf"{start[1]}\s+{own_name}".encode(), self._snapshot.read(other) or b"") is not None
        )

    def moved_to(self, path: str, name: str, stamp: Stamp, copies: str = "") -> str | None:
        """Find the one other file that has come to hold this very symbol, or with no name to be this very file."""
        old = {entry for entry in copies.split() if not entry.startswith(_NAMESAKE)}
        if _MANY_COPIES in old:
            return None
        found: set[str] = set()
        for candidates in self._new_homes(path, name, stamp):
            found.update(self._identical(candidates, path, name, stamp))
            new = [other for other in found if digest(other, _PATH_HASH_CHARS) not in old]
            # While an old copy is missing, a new file may be that copy under another name.
            if new and len(found) - len(new) >= len(old):
                return new[0] if len(new) == 1 else None
        return None

    def moved_and_edited_to(self, path: str, name: str, copies: str) -> str | None:
        """Find a symbol whose file went to another folder, whatever happened to its code."""
        old = {entry.removeprefix(_NAMESAKE) for entry in copies.split()}
        if not name or _MANY_COPIES in old or self._snapshot.is_file(path):
            return None
        files = filter(None, map(self._snapshot.file, self._with_same_file_name(path)))
        found = {digest(file.path, _PATH_HASH_CHARS): file.path for file in files if name in file.table.kinds}
        new = [other for hashed, other in found.items() if hashed not in old]
        # While an old namesake is missing, the new file may be that one.
        present = {digest(other, _PATH_HASH_CHARS) for other in self._snapshot.files} if new and old else old
        return new[0] if len(new) == 1 and old <= present else None

    def _with_same_file_name(self, path: str) -> list[str]:
        return [
            other for other in self._snapshot.files if posixpath.basename(other) == posixpath.basename(path)
        ]

    def _identical(self, candidates: Iterable[str], path: str, name: str, stamp: Stamp) -> Iterator[str]:
        # A class whose methods differ may be a mere namesake.
        states = ("same",) if stamp.members else ("same", "suspect")
        return (
            other
            for other in candidates
            if other != path and self._compare(other, name, stamp).state in states
        )

    def _new_homes(self, path: str, name: str, stamp: Stamp) -> Iterator[list[str]]:
        if name and is_code(path):
            files = filter(
                None, map(self._snapshot.file, self._name_index.candidates(self._snapshot, {name}))
            )
            yield [file.path for file in files if name in file.table.kinds]
            return
        yield self._with_same_file_name(path)
        alike = [other for other in self._snapshot.files if _format(other) == _format(path)]
        if stamp.members and not name:
            files = filter(None, map(self._snapshot.file, alike))
            alike = [file.path for file in files if file.names_hash() == stamp.members]
        yield alike

    def renamed_to(self, path: str, name: str, old_text: str, old_names: Container[str] = ()) -> str | None:
        """Guess, for display, which symbol of the file is `old_text` under a new name, which is none of `old_names`."""

        def words(text: str, own_name: str) -> list[str]:
            return [
                word for word in re.findall(r"\w+|\S", text[:20_000]) if word != own_name.rpartition(".")[2]
            ]

        file = self._snapshot.file(path)
        if file is None:
            return None
        others = (other for other in file.symbols if other != name and other not in old_names)
        matcher = difflib.SequenceMatcher(b=words(old_text, name))
        best, likeness = None, _MIN_RENAMED_LIKENESS
        for other in others:
            matcher.set_seq1(words(file.text_of(other) or "", other))
            if matcher.quick_ratio() > likeness and matcher.ratio() > likeness:
                best, likeness = other, matcher.ratio()
        return best


def _format(path: str) -> str:
    return language_name(path) or posixpath.splitext(path)[1]
