"""The values that the code index returns, and the hash of a file that has no grammar."""

from typing import Literal, NamedTuple

from moorline.base.files import digest

# A fingerprint starts with its language's scheme, which rises when unchanged code hashes to something else.
SCHEMES = FIRST_SCHEME, SECOND_SCHEME = "1:", "2:"
FUNCTIONS = ("function", "method")
# A list of lines takes many times the room of their text, so a large file is split a piece at a time.
_PIECE_BYTES = 1 << 20

State = Literal["same", "suspect", "changed", "gone"]
ImportKind = Literal["internal", "external", "standard", "unresolved"]


class Symbol(NamedTuple):
    """A named part of a file. Overloads and property pairs are one symbol, from the first to the last."""

    path: str
    name: str
    kind: str  # function, method, class, constant, key or heading
    start: int
    end: int
    signature: str
    doc: str


class Stamp(NamedTuple):
    """The hashes of some code. `members` and `calls` hold one for each name, to say later what changed."""

    fingerprint: str
    members: str = ""
    calls: str = ""


class ClaimComparison(NamedTuple):
    """The difference between today's code and what a text says about it."""

    state: State
    detail: str = ""
    line: int = 0  # Where the change is in today's file, if it is at one place.


class Comparison(NamedTuple):
    """The result of comparing code with a stamp. `detail` continues a sentence that starts with its name."""

    state: State
    detail: str = ""


SAME = Comparison("same")
CHANGED = Comparison("changed", "changed")


class Import(NamedTuple):
    path: str
    line: int
    spec: str
    targets: tuple[str, ...]
    package: str  # Set for an external or standard import.
    kind: ImportKind
    type_only: bool
    names: tuple[str, ...] = ()  # The names taken from `spec`, in languages where those may be modules too.


class ImportGraph(NamedTuple):
    imports: list[Import]
    files: list[str]
    unparsable: list[str]  # Imports that could still be read from these are in `imports`.
    namespace_only: list[str]  # Files in languages whose imports name no file.


def with_plain_line_ends(data: bytes) -> bytes:
    """Drop a byte order mark, and end every line with a line feed alone."""
    data = data.removeprefix(b"\xef\xbb\xbf")
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data


def text_hash(data: bytes) -> str:
    """Hash text without regard to line ends and trailing blanks. A binary file is hashed as it is."""
    if b"\0" in data:
        return digest(data, 16)
    text = with_plain_line_ends(data).rstrip()
    pieces = []
    start = 0
    while start < len(text):
        end = text.find(b"\n", start + _PIECE_BYTES)
        end = len(text) if end < 0 else end
        pieces.append(b"\n".join(map(bytes.rstrip, text[start:end].split(b"\n"))))
        start = end + 1
    del text
    return digest(b"\n".join(pieces), 16)
