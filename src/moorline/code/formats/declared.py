"""The facts about a file in a declarative format, in the shape that `Parsed` gives for one with a grammar."""

from collections.abc import Sequence

from moorline.base.files import digest
from moorline.code.formats.reading import Declaration, Format, Token
from moorline.code.language import Language
from moorline.code.parsing import CachedScan, OutlineEntry, Parsed, SymbolHashes, SymbolTable

_MAX_SIGNATURE_CHARS = 200


class Declared(Parsed):
    """It has no syntax tree and no imports. Each of its symbols is a key, whose hash covers all that is in it."""

    def __init__(self, source: bytes, language: Language, format: Format) -> None:
        self.source, self.size, self.language = source, len(source), language
        self.roots = []
        self.has_error = False
        self._format = format
        self._tokens = format.tokens(source.decode(errors="replace"))
        self._declarations: dict[str, list[Declaration]] = {}
        for declaration in format.declarations(self._tokens):
            if declaration.name and declaration.tokens:
                self._declarations.setdefault(declaration.name, []).append(declaration)

    def table(self) -> SymbolTable:
        names = self._declarations
        return SymbolTable(dict.fromkeys(names, "key"), dict.fromkeys(names, 1), bases={}, bindings={})

    def outline(self) -> list[OutlineEntry]:
        lines = self.source.decode(errors="replace").split("\n")
        entries = []
        for name, declarations in self._declarations.items():
            spans = sorted({(each.tokens[0].line, each.tokens[-1].last_line) for each in declarations})
            signature = lines[spans[0][0] - 1][:_MAX_SIGNATURE_CHARS].strip().rstrip("{( ")
            entries.append(OutlineEntry(name, "key", spans, signature, doc=""))
        return entries

    def hashes(self, name: str, cached: CachedScan) -> SymbolHashes:
        if not name:
            return SymbolHashes(self._hash(self._tokens), "", [], [])
        declarations = self._declarations[name]
        own = self._hash([token for each in declarations for token in (*each.context, *each.tokens)])
        reads = {read for each in declarations for read in each.reads} - {name}
        return SymbolHashes(own, own, sorted(reads), [])

    def _hash(self, tokens: Sequence[Token]) -> str:
        return digest("\0".join(filter(None, (self._format.spelling(token.text) for token in tokens))), 16)
