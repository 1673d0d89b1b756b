"""From what a writer typed to anchors that are stamped with today's code."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING

from moorline.base.errors import NotFound, Refused, suggest
from moorline.base.files import digest
from moorline.core.workspace import MEMORY_FOLDER, Workspace
from moorline.memory.line_ranges import lines_fingerprint, plain_lines
from moorline.memory.model import Anchor

if TYPE_CHECKING:
    from moorline.code.index import CodeView
    from moorline.code.values import Symbol

MAX_ANCHORS = 200
_MAX_NAMED = 30
_MAX_CHOICES = 5
_MAX_REF_CHARS = 1000
_DATA_KINDS = ("key", "heading")
# A word that opens a sentence, follows a dot, is called, or is said to be a function.
_AS_CODE = (
    r"(?m)(?:(?:^|[.!?] )(?:(?:Only|But|So|Then|When|If) )?|\.|function |method )(\w+)"
    r"|\b(\w+)(?=\(| function| method)"
)


class Anchoring:
    def __init__(self, workspace: Workspace, view: CodeView) -> None:
        self._workspace = workspace
        self._view = view
        self.choices: list[str] = []  # What the names in backticks that fit several symbols may mean.

    def resolve(self, refs: Iterable[str], text: str = "") -> list[Anchor]:
        """Anchors for `refs`, made sharper by the symbols that `text` names, and for those in its backticks."""
        given = [refs] if isinstance(refs, str) else list(refs)
        if len(given) > MAX_ANCHORS:
            raise Refused(f"A memory takes at most {MAX_ANCHORS} anchors. Split it, or anchor a folder.")
        mentions = Mentions(text)
        exact = [ref for typed in given for ref in self._exact(typed.strip(), mentions)]
        exact += self._quoted(mentions, exact)
        exact += [method for ref in exact for method in self._named_methods(Anchor(ref), mentions)]
        return [self.stamp(ref) for ref in dict.fromkeys(exact)]

    def stamp(self, ref: str) -> Anchor:
        anchor = Anchor(ref, commit=self._workspace.refs.head()[:12])
        if ref.endswith("/") and not anchor.name:
            if not self._view.source.is_folder(ref.rstrip("/")):
                raise NotFound(f"No folder {ref}. Anchor one that exists.")
            return Anchor(ref)
        if anchor.lines:
            lines = self._lines(anchor)
            return anchor._replace(fingerprint=lines_fingerprint(lines), members=digest(lines[0], 6))
        if not (stamp := self._view.stamp(anchor.path, anchor.name)):
            raise NotFound(
                f"{ref} no longer exists. Anchor what took its place (--anchor): `get` suggests it."
            )
        return anchor._replace(fingerprint=stamp.fingerprint, members=stamp.members, calls=stamp.calls)

    def _exact(self, typed: str, mentions: Mentions) -> list[str]:
        if not typed or len(typed) > _MAX_REF_CHARS or not typed.isprintable():
            raise Refused("An anchor is one line: path::Name, Name, path:10-20, path or folder/.")
        anchor = Anchor(typed)
        path = self._repository_path(anchor.path)
        if typed.isidentifier() and path.rpartition("/")[2] != typed:
            return [_ref(self._by_bare_name(typed, path))]  # `Money` is the class, not the folder `money`.
        if self._view.source.read(path) is None:
            if self._view.source.is_folder(path) and typed == anchor.path:
                return [f"{path}/"]
            return [_ref(self._by_bare_name(typed, path))]
        if anchor.name:
            return [_ref(self._in_file(path, anchor.name.strip()))]
        if anchor.lines:
            return self._enclosing(Anchor(f"{path}:{anchor.lines[0]}-{anchor.lines[1]}"))
        named = [symbol for symbol in self._view.symbols(path) if mentions.names(symbol)]
        sure = any(map(mentions.surely_names, named)) and len(named) <= _MAX_NAMED
        return [_ref(symbol) for symbol in named] if sure else [path]

    def _repository_path(self, typed: str) -> str:
        path = self._workspace.typed_path(typed)
        if path == "." or ".git" in path.lower().split("/"):
            raise Refused(f"{typed} is not inside the repository's files. Anchor a file or folder in it.")
        if f"{path}/".startswith(f"{MEMORY_FOLDER}/"):
            raise Refused(f"{typed} is memory, not code. Anchor the code that it describes.")
        return self._as_spelled(path)

    def _as_spelled(self, path: str) -> str:
        """macOS and Windows open `Shop/x.py` for `shop/x.py`, but git and other clones would not."""
        spelled = ""
        for name in path.split("/"):
            names = self._view.source.entries(spelled)
            alike = [name] if name in names else [n for n in names if n.casefold() == name.casefold()]
            spelled = posixpath.join(spelled, alike[0] if len(alike) == 1 else name)
        return spelled

    def _by_bare_name(self, typed: str, path: str) -> Symbol:
        name = _dotted(typed)
        if re.fullmatch(r"[\w$.]+[?!]?", name) and (found := self._view.named(name)):
            return _only(typed, found)
        if re.search(r"[/\\]|\.\w{1,4}(?:$|:)", typed):
            files = self._view.source.files()
            same_name = [file for file in files if file.endswith(f"/{path.rpartition('/')[2]}")]
            nearest = suggest(path, same_name) or suggest(path, files) or " Anchor one that exists."
            raise NotFound(f"No file {path}.{nearest}")
        names = {symbol.name.rpartition(".")[2] for symbol in self._view.all_symbols()}
        raise NotFound(f"No file or symbol {typed}.{suggest(name, names) or ' Anchor one that exists.'}")

    def _in_file(self, path: str, typed: str) -> Symbol:
        symbols = self._view.symbols(path)
        for name in (typed, _dotted(typed)):
            if found := [s for s in symbols if s.name == name] or [
                s for s in symbols if s.name.endswith(f".{name}")
            ]:
                return _only(typed, found)
        names = [symbol.name for symbol in symbols]
        cure = f" It has {', '.join(names[:8])}." if names else " Anchor the file, or lines of it."
        nearest = suggest(typed, names) or suggest(typed, (name.rpartition(".")[2] for name in names))
        raise NotFound(f"No symbol {typed} in {path}.{nearest or cure}")

    def _lines(self, anchor: Anchor) -> list[bytes]:
        first, last = anchor.lines or (0, 0)
        lines = plain_lines(self._view.source.read(anchor.path) or b"")
        if not 1 <= first <= last <= len(lines):
            raise NotFound(
                f"{anchor.path} has {len(lines)} lines, so no lines {first}-{last}. Anchor lines in it."
            )
        return lines[first - 1 : last]

    def _enclosing(self, anchor: Anchor) -> list[str]:
        """The innermost symbol around each line, and the lines themselves where one has none."""
        first, last = anchor.lines or (0, 0)
        touching = [s for s in self._view.symbols(anchor.path) if s.start <= last and s.end >= first]
        touching.sort(key=lambda symbol: symbol.end - symbol.start)
        # What lies between two definitions of a symbol is no part of it.
        own = {
            s: plain_lines((self._view.text(s.path, s.name) or "").encode()) for s in touching[:MAX_ANCHORS]
        }
        refs: dict[str, None] = {}
        for number, line in enumerate(self._lines(anchor), first):
            if line:
                inner = next((s for s in own if s.start <= number <= s.end and line in own[s]), None)
                refs[_ref(inner) if inner else anchor.ref] = None
        return list(refs) if 0 < len(refs) <= _MAX_NAMED else [anchor.ref]

    def _quoted(self, mentions: Mentions, refs: list[str]) -> list[str]:
        """A name is looked for in the files already anchored first, which settles most ambiguity."""
        paths = dict.fromkeys(Anchor(ref).path for ref in refs if not ref.endswith("/"))
        at_hand = [s for path in paths for s in self._view.symbols(path) if s.kind not in _DATA_KINDS]
        found = {
            name: [s for s in at_hand if f".{s.name}".endswith(f".{name}")] for name in mentions.identifiers
        }
        if unknown := [name for name, symbols in found.items() if not symbols]:
            found |= self._view.named_all(unknown)
        # What is left may be `module.name`.
        for name in [name for name, symbols in found.items() if not symbols and "." in name]:
            module, _, tail = name.partition(".")
            found[name] = [s for s in self._view.named(tail) if module in re.split(r"[/.]", s.path)[-3:-1]]
        outermost_first = (sorted(each, key=lambda s: s.name.count(".")) for each in found.values())
        meanings = [list(dict.fromkeys(map(_ref, symbols))) for symbols in outermost_first]
        sure = [each[0] for each in meanings if len(each) == 1]
        self.choices = [ref for each in meanings if len(each) > 1 for ref in each[:_MAX_CHOICES]]
        written_out = (Anchor(span.removesuffix("()")) for span in mentions.quoted if "::" in span)
        return sure + [
            a.ref for a in written_out if any(s.name == a.name for s in self._view.symbols(a.path))
        ]

    def _named_methods(self, anchor: Anchor, mentions: Mentions) -> list[str]:
        symbols = self._view.symbols(anchor.path) if anchor.name else []
        members = (s for s in symbols if s.kind == "method" and s.name.rpartition(".")[0] == anchor.name)
        return [_ref(method) for method in members if mentions.names(method)]


class Mentions:
    """The names in a memory's text."""

    def __init__(self, text: str) -> None:
        self._words = set(re.findall(r"[\w$]+", text, re.ASCII)) | set(re.findall(r"\w+", text))
        prose = re.sub(r"(?s)```.*?(?:```|\Z)", "", text)
        self.quoted = list(dict.fromkeys(re.findall(r"`([^`\n]{1,200})`", prose)))
        self._as_code = {word for words in re.findall(_AS_CODE, text) for word in words}
        self._as_code.update(re.findall(r"\w+", " ".join(self.quoted)))
        names = (
            _dotted(re.sub(r"^(?:await|new) |^([\w$.]+) ?= ?[^=].*", r"\1", span)) for span in self.quoted
        )
        self.identifiers = [n for n in names if re.fullmatch(r"(?!\d)[\w$]{2,}(?:\.[\w$]+)*[?!]?", n)][
            :_MAX_NAMED
        ]

    def names(self, symbol: Symbol) -> bool:
        # Keys and headings are everyday words, so they count only in backticks.
        if symbol.kind in _DATA_KINDS:
            return symbol.name in self.quoted
        last = symbol.name.rpartition(".")[2]
        return last in self.identifiers or (len(last) > 2 and last in self._words)

    def surely_names(self, symbol: Symbol) -> bool:
        """Of a symbol that it `names`. "We log it" may well not mean the function `log`."""
        last = symbol.name.rpartition(".")[2]
        return not (last.isalpha() and last.islower()) or last in self._as_code


def renamed_in(text: str, old: str, new: str, others: Collection[str]) -> str:
    """`text` with a symbol's new name in each pair of backticks that names or calls it, and none of `others`."""
    before, after = (Anchor(ref).name.rpartition(".")[2] for ref in (old, new))
    if before == after or any(after in name.split(".") for name in Mentions(text).identifiers):
        return text  # It tells of the rename, or of something else by the new name.
    named = re.compile(
        rf"(`(?:await |new )?)((?:[\w$./@-]+(?:\.|::|#|->))?@?){re.escape(before)}((?:\(.*\))?`)"
    )

    def follow(span: re.Match[str]) -> str:
        if found := named.fullmatch(span[0]):
            name = _dotted(found[2] + before)
            if _may_mean(name, old) and not any(_may_mean(name, other) for other in others):
                return found[1] + found[2] + after + found[3]
        return span[0]

    return re.sub(r"(?s)```.*?(?:```|\Z)|``[^\n]*?``|`[^`\n]{1,200}`", follow, text)


def _may_mean(name: str, ref: str) -> bool:
    """Whether a dotted name is an ending of the symbol's, which may start with its module or its file."""
    anchor = Anchor(ref)
    module = posixpath.splitext(anchor.path)[0].replace("/", ".")
    return any(f".{start}.{anchor.name}".endswith(f".{name}") for start in (module, anchor.path))


def _dotted(name: str) -> str:
    """`Money::add()`, `Money#add` and `self.add(x)` as the index spells them."""
    return re.sub(r"::|#|->", ".", re.sub(r"^(?:@|self\.|this\.)|\(.*\)$", "", name.strip()))


def _ref(symbol: Symbol) -> str:
    return f"{symbol.path}::{symbol.name}"


def _only(typed: str, found: list[Symbol]) -> Symbol:
    if len(refs := list(dict.fromkeys(map(_ref, found)))) > 1:
        more = f" and {len(refs) - _MAX_CHOICES} more" if len(refs) > _MAX_CHOICES else ""
        raise Refused(f"{typed} names more than one symbol. Choose: {', '.join(refs[:_MAX_CHOICES])}{more}.")
    return found[0]
