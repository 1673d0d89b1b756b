"""Turns what a writer typed into anchors that are stamped with today's code."""

import os
import posixpath
import re
from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING

from moorline.base import caller
from moorline.base.errors import NotFound, Refused, suggest
from moorline.code.language import is_code, language_name
from moorline.code.native_names import find_native
from moorline.code.values import Symbol
from moorline.core.workspace import MEMORY_FOLDER, Workspace
from moorline.memory._line_ranges import line_hash, lines_fingerprint, stripped_lines
from moorline.memory._mentions import DATA_KINDS, MAX_NAMED_SYMBOLS, Mentions, dotted, last_part
from moorline.memory.model import Anchor
from moorline.mentions.repository import Repository

if TYPE_CHECKING:
    from moorline.code.index import CodeView

MAX_ANCHORS = 200
_MAX_CHOICES = 5
_MAX_REF_CHARS = 1000


class Anchoring:
    """Turns the refs that a writer gives, and the names in a text, into anchors on today's code."""

    def __init__(self, workspace: Workspace, view: "CodeView", repository: Repository | None = None) -> None:
        """Pass a `repository` to have each anchor also record which other files hold the same code."""
        self._repository = repository
        self._workspace = workspace
        self._view = view
        # After `resolve`: the symbols that an ambiguous name in backticks may mean. None of them was anchored.
        self.choices: list[str] = []

    def resolve(
        self, refs: Iterable[str], text: str = "", *, in_prose: bool = False, located: Collection[str] = ()
    ) -> list[Anchor]:
        """Return anchors for `refs`, and for the symbols that `text` has in backticks.

        A file narrows to those of its symbols that the text names, and a class brings its named methods.
        With `in_prose`, qualified names count without backticks too. The names `located` get no anchor of their own.
        """
        given = [refs] if isinstance(refs, str) else list(refs)
        if len(given) > MAX_ANCHORS:
            raise Refused(f"A memory takes at most {MAX_ANCHORS} anchors. Split it, or anchor a folder.")
        mentions = Mentions(text, in_prose=in_prose, skipped=located)
        resolved = [ref for typed in given for ref in self._resolve_typed(typed.strip(), mentions)]
        resolved += self._resolve_quoted(mentions, resolved)
        resolved += [method for ref in resolved for method in self._named_methods(Anchor(ref), mentions)]
        links = dict(filter(None, map(self._link_in, given)))
        return [
            self.stamp(ref)._replace(link=links.get(Anchor(ref).path, "")) for ref in dict.fromkeys(resolved)
        ]

    def stamp(self, ref: str) -> Anchor:
        """Return the anchor for an exact ref, with the hashes of the code that is there now."""
        anchor = Anchor(ref, commit=self._workspace.refs.head()[:12])
        if anchor.is_folder:
            if not self._view.source.is_folder(ref.rstrip("/")):
                raise NotFound(f"No folder {ref}. Anchor one that exists.")
            return Anchor(ref)  # A folder only has to exist, so it needs no hash and no commit.
        if anchor.lines:
            lines = self._lines_of(anchor)
            # A line range has no members. The field holds its first line's hash, to find it again if it moves.
            return anchor._replace(fingerprint=lines_fingerprint(lines), members=line_hash(lines[0]))
        self._view.refuse_if_too_large(anchor.path)
        stamp = self._view.stamp(anchor.path, anchor.name)
        if not stamp:
            raise NotFound(
                f"{ref} no longer exists. Anchor what took its place (--anchor): `get` suggests it."
            )
        moves = self._view.moves
        copies = moves.copies(anchor.path, anchor.name, stamp, self._possible_copies(anchor))
        return anchor._replace(
            fingerprint=stamp.fingerprint,
            members=stamp.members,
            calls=stamp.calls,
            reads=self._view.reads(anchor.path, anchor.name),
            copies=f"{copies} {moves.namesakes(self._namesakes(anchor))}".strip(),
        )

    def _possible_copies(self, anchor: Anchor) -> set[str]:
        """Narrow the search for copies to the files that have the code's words, or the same file name."""
        repository = self._repository
        if repository is None:
            return set()
        words = " ".join(self._view.moves.telling_words(anchor.path, anchor.name))
        found = _files_with(repository, words) if words else set()
        if not (anchor.name and is_code(anchor.path)):
            found.update(repository.listing.by_name.get(posixpath.basename(anchor.path), ()))
        return found

    def _namesakes(self, anchor: Anchor) -> set[str]:
        """Return the other files that have the same file name, and the words of the symbol's name."""
        repository = self._repository
        if repository is None or not anchor.name:
            return set()
        others = set(repository.listing.by_name.get(posixpath.basename(anchor.path), ())) - {anchor.path}
        return others and others & _files_with(repository, anchor.name.replace(".", " "))

    def _resolve_typed(self, typed: str, mentions: Mentions) -> list[str]:
        """Return the exact refs for one anchor as it was typed: a name, a folder, a symbol, lines or a file."""
        if not typed or len(typed) > _MAX_REF_CHARS or not typed.isprintable():
            raise Refused("An anchor is one line: path::Name, Name, path:10-20, path or folder/.")
        # Ruby's `::Cart` and PHP's `\App\Cart` start at the top namespace, which is no path.
        typed = re.sub(r"^(?:::|\\(?=[^.]+$))(?=\w)", "", typed)
        anchor = Anchor(typed)
        path = self._repository_path(anchor.path)
        if typed.isidentifier() and posixpath.basename(path) != typed:
            return [_ref(self._find_anywhere(typed, path))]  # `Money` is the class, not the folder `money`.
        self._view.refuse_if_too_large(path)
        if self._view.source.read(path) is None:
            if self._view.source.is_folder(path) and typed == anchor.path:
                return [f"{path}/"]
            return [_ref(self._find_anywhere(typed, path))]
        if anchor.name:
            return [_ref(self._find_in_file(path, anchor.name.strip()))]
        if anchor.lines:
            return self._symbols_around(path, *anchor.lines)
        if language_name(path) == "component":
            return [path]  # Its markup is in no symbol, and is part of whatever is said about it.
        named = [symbol for symbol in self._view.symbols(path) if mentions.may_name(symbol)]
        if any(map(mentions.names_as_code, named)) and len(named) <= MAX_NAMED_SYMBOLS:
            return [_ref(symbol) for symbol in named]
        return [path]

    def _link_in(self, typed: str) -> tuple[str, str] | None:
        """Return the file that a typed anchor leads to and its path as typed, if a symbolic link lies between."""
        written = Anchor(typed.strip()).path.replace("\\", "/")
        for folder in (self._workspace.root, caller.cwd()):
            link = self._workspace.inside(os.path.abspath(folder / written))
            if link and self._view.exists(link):
                real = self._view.source.real_path(link)
                return (real, link) if real and real.casefold() != link.casefold() else None
        return None

    def _repository_path(self, typed: str) -> str:
        path = self._workspace.typed_path(typed)
        if path == "." or ".git" in path.lower().split("/"):
            raise Refused(f"{typed} is not inside the repository's files. Anchor a file or folder in it.")
        if f"{path}/".startswith(f"{MEMORY_FOLDER}/"):
            raise Refused(f"{typed} is memory, not code. Anchor the code that it describes.")
        return self._with_real_case(path)

    def _with_real_case(self, path: str) -> str:
        """Spell a path as the disk does. macOS and Windows open `Shop/x.py` for `shop/x.py`, but git would not."""
        spelled = ""
        for name in path.split("/"):
            entries = self._view.source.entries(spelled)
            alike = [name] if name in entries else [e for e in entries if e.casefold() == name.casefold()]
            spelled = posixpath.join(spelled, alike[0] if len(alike) == 1 else name)
        return spelled

    def _find_anywhere(self, typed: str, path: str) -> Symbol:
        """Return the one symbol of this name in the repository, or raise with the nearest files or names."""
        name = dotted(typed)
        found = self._view.named(name) if re.fullmatch(r"[\w$.]+[?!]?", name) else []
        found = found or find_native(self._view, typed)
        if found:
            return _only(typed, found)
        looks_like_a_path = re.search(r"[/\\]|\.\w{1,4}(?:$|:)", typed)
        if looks_like_a_path:
            files = self._view.source.files()
            same_name = [file for file in files if file.endswith(f"/{posixpath.basename(path)}")]
            hint = suggest(path, same_name) or suggest(path, files) or " Anchor one that exists."
            raise NotFound(f"No file {path}.{hint}")
        names = {last_part(symbol.name) for symbol in self._view.all_symbols()}
        raise NotFound(f"No file or symbol {typed}.{suggest(name, names) or ' Anchor one that exists.'}")

    def _find_in_file(self, path: str, typed: str) -> Symbol:
        """Return the file's one symbol that has this name, or whose dotted name ends with it."""
        symbols = self._view.symbols(path)
        for name in (typed, dotted(typed)):
            exact = [symbol for symbol in symbols if symbol.name == name]
            found = exact or [symbol for symbol in symbols if symbol.name.endswith(f".{name}")]
            if found:
                return _only(typed, found)
        found = find_native(self._view, typed, path)
        if found:
            return _only(typed, found)
        names = [symbol.name for symbol in symbols]
        hint = (
            self._hint_if_nested(path, typed, symbols)
            or suggest(typed, names)
            or suggest(typed, map(last_part, names))
        )
        if not hint:
            hint = f" It has {', '.join(names[:8])}." if names else " Anchor the file, or lines of it."
        raise NotFound(f"No symbol {typed} in {path}.{hint}")

    def _hint_if_nested(self, path: str, name: str, symbols: Collection[Symbol]) -> str:
        definition = re.compile(rf"\b(?:def|function|fn|fun|func|const|let)\s+{re.escape(last_part(name))}\b")
        for number, line in enumerate((self._view.text(path) or "").split("\n"), 1):
            outer = (
                [each for each in symbols if each.start < number <= each.end]
                if definition.search(line)
                else []
            )
            if outer:
                return f" It is inside {outer[-1].name}, at line {number}. Anchor that symbol, or a range of lines."
        return ""

    def _lines_of(self, anchor: Anchor) -> list[bytes]:
        first, last = anchor.lines or (0, 0)
        lines = stripped_lines(self._view.source.read(anchor.path) or b"")
        if not 1 <= first <= last <= len(lines):
            raise NotFound(
                f"{anchor.path} has {len(lines)} lines, so no lines {first}-{last}. Anchor lines in it."
            )
        return lines[first - 1 : last]

    def _symbols_around(self, path: str, first: int, last: int) -> list[str]:
        """Return the innermost symbol around each of these lines, and the range itself if a line has none."""
        line_range = Anchor(f"{path}:{first}-{last}")
        overlapping = [each for each in self._view.symbols(path) if each.start <= last and each.end >= first]
        innermost_first = sorted(overlapping, key=lambda symbol: symbol.end - symbol.start)[:MAX_ANCHORS]
        # A symbol that is defined twice spans the lines between its definitions, but they are not its own.
        own_lines = {
            symbol: stripped_lines((self._view.text(path, symbol.name) or "").encode())
            for symbol in innermost_first
        }

        def ref_for(number: int, line: bytes) -> str:
            for symbol in innermost_first:
                if symbol.start <= number <= symbol.end and line in own_lines[symbol]:
                    return _ref(symbol)
            return line_range.ref

        numbered = enumerate(self._lines_of(line_range), first)
        refs = list(dict.fromkeys(ref_for(number, line) for number, line in numbered if line))
        return refs if 0 < len(refs) <= MAX_NAMED_SYMBOLS else [line_range.ref]

    def _resolve_quoted(self, mentions: Mentions, anchored: list[str]) -> list[str]:
        """Return a ref for each name in backticks that can mean only one symbol, and fill `choices` for the rest."""
        refs = []
        self.choices = []
        for found in self._refs_by_name(mentions.identifiers, anchored).values():
            meanings = sorted(dict.fromkeys(found), key=lambda ref: Anchor(ref).name.count("."))
            if len(meanings) == 1:
                refs += meanings
            else:
                self.choices += meanings[:_MAX_CHOICES]
        for span in mentions.quoted:
            anchor = Anchor(span.removesuffix("()"))  # The text may hold a whole `path::Name`.
            if "::" in span and any(symbol.name == anchor.name for symbol in self._view.symbols(anchor.path)):
                refs.append(anchor.ref)
        return refs

    def _refs_by_name(self, names: list[str], anchored: list[str]) -> dict[str, list[str]]:
        """Look each name up in the anchored files, which settles most ambiguity, and then in the repository."""
        paths = dict.fromkeys(anchor.path for anchor in map(Anchor, anchored) if not anchor.is_folder)
        nearby = [each for path in paths for each in self._view.symbols(path) if each.kind not in DATA_KINDS]
        found = {
            name: [_ref(each) for each in nearby if f".{each.name}".endswith(f".{name}")] for name in names
        }
        unknown = [name for name, refs in found.items() if not refs]
        if unknown:
            found |= self._view.refs_named(unknown)
        for name, refs in found.items():
            if not refs and "." in name:  # It may be `module.name`.
                module, _, rest = name.partition(".")
                alike = self._view.refs_named([rest])[rest]
                in_module = [ref for ref in alike if module in _module_names(Anchor(ref).path)]
                found[name] = in_module or list(map(_ref, find_native(self._view, name)))
        return found

    def _named_methods(self, anchor: Anchor, mentions: Mentions) -> list[str]:
        """Return the methods of an anchored class that the text names."""
        symbols = self._view.symbols(anchor.path) if anchor.name else []
        methods = (
            each for each in symbols if each.kind == "method" and each.name.rpartition(".")[0] == anchor.name
        )
        return [_ref(method) for method in methods if mentions.may_name(method)]


def _module_names(path: str) -> list[str]:
    """Return the folder and the file's stem, by either of which a text may call its module."""
    return re.split(r"[/.]", path)[-3:-1]


def _ref(symbol: Symbol) -> str:
    return f"{symbol.path}::{symbol.name}"


def _files_with(repository: Repository, words: str) -> set[str]:
    return {path for tests in (False, True) for path in repository.candidates(words, tests=tests)}


def _only(typed: str, found: list[Symbol]) -> Symbol:
    """Return the symbol that was found, or refuse if there are several."""
    refs = list(dict.fromkeys(map(_ref, found)))
    if len(refs) > 1:
        more = f" and {len(refs) - _MAX_CHOICES} more" if len(refs) > _MAX_CHOICES else ""
        raise Refused(f"{typed} names more than one symbol. Choose: {', '.join(refs[:_MAX_CHOICES])}{more}.")
    return found[0]
