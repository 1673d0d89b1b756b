"""Finds a symbol by the name that its own language's tools print, such as `(*Cart).Total` or `crate::a::b`."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from moorline.code.sources import Source, parents
from moorline.code.values import Symbol

if TYPE_CHECKING:
    from moorline.code.index import CodeView

# Each step rewrites a pattern. Together they leave only names, with dots between them.
_STEPS = (
    (r"^<(?:&|mut |dyn )*([\w:]+)[^ ]* as .*>(?=::)", r"\1"),  # Rust: `<Cart as Priced>::total`.
    (r"[.#]<init>|\.#?ctor\b", ".constructor"),
    (r"(?:::)?<.*?>+(?=[.:#(]|$)|\[[^\]]*\]|`\d+", ""),  # Type arguments, and pytest's parameters.
    (r"\((?:\w+ )?\*?([\w./-]+)\)(?:\.| (?=\w))", r"\1."),  # Go: `(*Cart).Total` and `(c *Cart) Total`.
    (r"\(.*\)(?: const)?$", ""),
    (r"^(?:@|\$?(?:self|this)(?:\.|->)|global::|func )", ""),
    (r"\.prototype\.|\.Companion\.|::\$?|->|(?<=\w)[#$+:@](?=\w)|[\\/]", "."),
)
# These files stand for their folder.
_INDEX_STEMS = ("__init__", "index", "mod", "lib", "main")
_DECLARED_NAMESPACE = re.compile(r"(?m)^(?:<\?php)?[ \t]*(?:package|namespace)[ \t]+([\w.:\\]+)")


def plain_name(typed: str) -> str:
    """Return a name with dots between its parts, and without receivers, parameters and type arguments."""
    name = typed.strip()
    for pattern, replacement in _STEPS:
        name = re.sub(pattern, replacement, name)
    return name.strip(".")


def find_native(view: "CodeView", typed: str, path: str = "") -> list[Symbol]:
    """Return the symbols that a name means, in one file or anywhere.

    Symbols carry no package or module, so that part of the name must fit the place where a symbol is.
    """
    parts = plain_name(typed).split(".")
    if not all(re.fullmatch(r"[#~]?[\w$-]+[?!=]?", part) for part in parts):
        return []
    spellings = [parts]
    if len(parts) > 1 and parts[-1] == "constructor":
        spellings.append([*parts[:-1], parts[-2]])  # Java and C# name it after its class.
    for spelling in spellings:
        last = spelling[-1]
        candidates = view.symbols(path) if path else view.named(last)
        found = [symbol for symbol in candidates if _is_meant(view.source, symbol, spelling)]
        if found:
            # `shop.Cart.Cart` is the constructor, though it could be read as the class in the file `Cart`.
            depth = max(min(symbol.name.count("."), len(spelling) - 1) for symbol in found)
            return [symbol for symbol in found if symbol.name.count(".") >= depth]
    return []


def _is_meant(source: Source, symbol: Symbol, parts: list[str]) -> bool:
    own = symbol.name.split(".")
    if len(parts) <= len(own):
        return _ends_with(own, parts)
    qualifiers = parts[: -len(own)]
    return _ends_with(parts, own) and any(
        _ends_with(container, qualifiers) for container in _containers(source, symbol.path)
    )


def _ends_with(parts: Sequence[str], ending: Sequence[str]) -> bool:
    return list(parts[-len(ending) :]) == list(ending)


def _containers(source: Source, path: str) -> Iterator[list[str]]:
    """Yield each full name that the package, module or namespace of a file may go by."""
    folder, _, file_name = path.rpartition("/")
    stem, ending = posixpath.splitext(file_name)
    module = folder if stem in _INDEX_STEMS else f"{folder}/{stem}"
    yield _split(module)
    if ending not in (".py", ".pyi", ".rs"):
        yield _split(folder)
    nested: list[str] = []
    for declared in _DECLARED_NAMESPACE.findall(_text(source, path)):
        nested += _split(declared)
        yield from (_split(declared), list(nested))
    if ending == ".kt":
        yield [*nested, f"{stem}Kt"]
    if ending == ".go":
        home, name = _manifest(source, path, "go.mod", r"(?m)^module\s+(\S+)")
        yield _split(f"{name}/{folder.removeprefix(home)}")
    if ending == ".rs":
        _, name = _manifest(source, path, "Cargo.toml", r'(?m)^name\s*=\s*"([^"]+)"')
        inside = _split(f"/{module}/".rpartition("/src/")[2])
        yield from (["crate", *inside], [name.replace("-", "_"), *inside])


def _manifest(source: Source, path: str, file_name: str, name_pattern: str) -> tuple[str, str]:
    """Return the folder of the nearest such manifest, and the name that it declares."""
    for folder in parents(path):
        declared = re.search(name_pattern, _text(source, posixpath.join(folder, file_name)))
        if declared:
            return folder, declared[1]
    return "", ""


def _text(source: Source, path: str) -> str:
    return (source.read(path) or b"").decode("utf-8-sig", errors="replace")


def _split(name: str) -> list[str]:
    return re.findall(r"[^./:\\]+", name)
