"""What the code index answers with, and how it hashes plain text."""

from typing import Literal, NamedTuple

from moorline.base.files import digest

# A fingerprint starts with its language's scheme, which rises when unchanged code hashes to something else.
SCHEMES = FIRST_SCHEME, SECOND_SCHEME = "1:", "2:"
FUNCTIONS = ("function", "method")

State = Literal["same", "suspect", "changed", "gone"]
ImportKind = Literal["internal", "external", "standard", "unresolved"]


class Symbol(NamedTuple):
    """Overloads and property pairs are one symbol, whose lines run from the first to the last of them."""

    path: str
    name: str
    kind: str  # function, method, class, constant, key or heading
    start: int
    end: int
    signature: str
    doc: str


class Stamp(NamedTuple):
    """How code looked. `members` and `calls` hold a short hash for each name, to say later what changed."""

    fingerprint: str
    members: str = ""
    calls: str = ""


class Comparison(NamedTuple):
    state: State
    detail: str = ""


SAME = Comparison("same")
CHANGED = Comparison("changed", "changed")


class Import(NamedTuple):
    path: str
    line: int
    spec: str
    targets: tuple[str, ...]
    package: str  # Of an external or standard import.
    kind: ImportKind
    type_only: bool
    names: tuple[str, ...] = ()  # What it takes from `spec`, where those may be modules too.


class ImportGraph(NamedTuple):
    imports: list[Import]
    files: list[str]
    unparsable: list[str]  # Imports that could still be read from these are in `imports`.
    namespace_only: list[str]  # Files in languages whose imports name no file.


def plain_lines(data: bytes) -> bytes:
    data = data.removeprefix(b"\xef\xbb\xbf")
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data


def text_hash(data: bytes) -> str:
    """Ignores line ends and trailing blanks, except in a binary file."""
    if b"\0" not in data:
        data = b"\n".join(line.rstrip() for line in plain_lines(data).rstrip().split(b"\n"))
    return digest(data, 16)
