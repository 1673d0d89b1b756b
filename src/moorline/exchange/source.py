"""What is being imported, and the cleaning that every file gets on its way in or out."""

import json
from base64 import b64decode
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from moorline.base.errors import Broken, Refused
from moorline.base.files import decode, digest
from moorline.base.redaction import find_secrets, redact
from moorline.core.workspace import Workspace
from moorline.exchange.parts import Parts
from moorline.exchange.trees import Tree, read_tree
from moorline.exchange.values import Found, LeftOut
from moorline.memory import file_format, frontmatter
from moorline.memory.backends import is_memory_name
from moorline.memory.kinds import PROJECT
from moorline.memory.model import MAX_BYTES, SHORT_ID_LENGTH
from moorline.memory.proposals import REJECTED
from moorline.memory.store import is_plain_path, redact_document

Fields = dict[str, Any]
T = TypeVar("T")


class ImportSource:
    def __init__(self, path: Path, parts: Parts) -> None:
        self.path = path
        self.parts = parts

    @cached_property
    def files(self) -> Tree:
        if is_concept(self.path.name) and self.path.is_file():
            require_memory_size(self.path.stat().st_size, self.path.name)
        return read_tree(self.path)

    @cached_property
    def rejected(self) -> set[str]:
        return set(self.parts.memory.proposals.authors(REJECTED))

    @cached_property
    def waiting(self) -> dict[tuple[str, str], bytes]:
        """The files that the inbox would add, or that an earlier import would change, by tier and path."""
        waiting: dict[tuple[str, str], bytes] = {}
        for proposal in self.parts.memory.proposals.pending():
            waiting |= {(PROJECT, name): b64decode(encoded) for name, encoded in proposal.files}
            for tier, id, before, after in proposal.revisions:
                if after and (not before or proposal.verbatim):
                    waiting[tier, f"{id}.md"] = after.encode()
        return waiting

    def json(self, name: str) -> Any:
        try:
            return json.loads(decode(self.files[name], name))
        except json.JSONDecodeError as error:
            raise Broken(f"{name} is not valid JSON: {error}. Mend it, or export it again.") from None

    @cached_property
    def _pages(self) -> dict[str, tuple[Fields, str] | Refused]:
        pages: dict[str, tuple[Fields, str] | Refused] = {}
        for name in sorted(filter(is_concept, self.files)):
            try:
                require_memory_size(len(self.files[name]))
                fields, body = frontmatter.parse(decode(self.files[name], "it"))
                pages[name] = {key.lower(): value for key, value in fields.items()}, body
            except Refused as refusal:
                pages[name] = refusal
        return pages

    def has_page_with(self, *keys: str) -> bool:
        return any(isinstance(page, tuple) and page[0].keys() >= {*keys} for page in self._pages.values())

    def each_page(self, read: Callable[[str, Fields, str], Found], under: str = "") -> Iterator[Found]:
        """What `read` makes of each page's name, frontmatter and body. One bad page does not stop the rest."""
        for name, page in self._pages.items():
            if name.startswith(under):
                try:
                    yield read(name, *page) if isinstance(page, tuple) else LeftOut(name, str(page))
                except Refused as refusal:
                    yield LeftOut(name, str(refusal))

    def code(self, path: str) -> bytes | None:
        """A cited file of this repository."""
        inside = self.parts.workspace.relative(path)
        file = self.parts.workspace.root / (inside or "")
        return file.read_bytes() if file.is_file() else None


def counting(items: Collection[T], workspace: Workspace) -> Iterator[T]:
    """Each item, reported as progress once it is dealt with."""
    for done, item in enumerate(items, 1):
        yield item
        workspace.progress(done, len(items))


def proposal_id(path: str, data: bytes) -> str:
    """Of the bytes too: rejecting one bundle's file must not bar another's of the same name."""
    return f"{file_format.slug(path.removesuffix('.md'))}-{digest(path.encode() + data, SHORT_ID_LENGTH)}"


def is_concept(path: str) -> bool:
    return is_memory_name(path.rpartition("/")[2]) and "/." not in f"/{path}"


def is_same(here: bytes | None, given: bytes) -> bool:
    """Line ends aside, which git changes in a checkout on Windows."""
    return here is not None and here.replace(b"\r\n", b"\n") == given.replace(b"\r\n", b"\n")


def require_memory_size(size: int, name: str = "it") -> None:
    """Refuse an oversize memory before it is parsed or redacted, which would take seconds."""
    if size > MAX_BYTES:
        raise Refused(f"{name} is larger than {MAX_BYTES // 10**6} MB, the limit for a memory. Split it")


def require_safe_name(path: str) -> None:
    if redact(path) != path:
        raise Refused("its name holds a secret or an invisible character")
    if not is_plain_path(path):
        raise Refused("it is hidden, or has a name that some systems cannot store")


def cleaned(path: str, data: bytes) -> bytes:
    """The same bytes, where there is nothing to hide. Refuses a file that cannot be made safe."""
    require_safe_name(path)
    try:
        text = data.decode()
    except UnicodeDecodeError:
        text = "\0"
    if "\0" not in text:
        with suppress(Refused):
            if is_concept(path):
                return redact_document(text).encode()
        mark = "\ufeff" if text.startswith("\ufeff") else ""
        return (mark + redact(text)).encode()
    if any(secret.certain for secret in find_secrets(data.decode("latin-1"))):
        raise Refused("it holds a secret, and is not text in which that could be masked")
    return data
