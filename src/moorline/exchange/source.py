"""The source of an import, and the cleaning that every file gets on its way in or out."""

import json
from base64 import b64decode
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from moorline.architecture.architecture import Architecture
from moorline.architecture.contracts import Contracts
from moorline.base.errors import Broken, Refused
from moorline.base.files import decode, digest
from moorline.base.redaction import Redactor, find_secrets, redact
from moorline.core.core import Core
from moorline.core.workspace import Workspace
from moorline.exchange.trees import Tree, read_tree
from moorline.exchange.values import Found, LeftOut
from moorline.memory import file_format, frontmatter
from moorline.memory.file_format import redact_document
from moorline.memory.memories import Memories
from moorline.memory.model import MAX_BYTES, PROJECT, SHORT_ID_LENGTH
from moorline.memory.paths import is_memory_name, is_plain_path, is_record_path
from moorline.memory.proposals import REJECTED

Fields = dict[str, Any]
T = TypeVar("T")


class _Page(NamedTuple):
    fields: Fields  # The frontmatter, with its keys in lower case.
    body: str


class ImportSource:
    """The files at a path, with the services that an importer needs to compare them with this project."""

    def __init__(
        self, path: Path, core: Core, memory: Memories, architecture: Architecture, contracts: Contracts
    ) -> None:
        self.path = path
        self.core = core
        self.workspace = core.workspace
        self.memory = memory
        self.architecture = architecture
        self.contracts = contracts

    @cached_property
    def files(self) -> Tree:
        if is_concept(self.path.name) and self.path.is_file():
            require_memory_size(self.path.stat().st_size, self.path.name)
        return read_tree(self.path)

    @cached_property
    def rejected(self) -> set[str]:
        return set(self.memory.raw.proposals.authors(REJECTED))

    @cached_property
    def waiting(self) -> dict[tuple[str, str], bytes]:
        """Return the files that the inbox would add, or that an earlier import would change, by tier and path."""
        waiting: dict[tuple[str, str], bytes] = {}
        for proposal in self.memory.raw.proposals.pending():
            waiting |= {(PROJECT, name): b64decode(encoded) for name, encoded in proposal.files}
            for revision in proposal.revisions:
                if revision.after and (not revision.before or proposal.verbatim):
                    waiting[revision.tier, f"{revision.id}.md"] = revision.after.encode()
        return waiting

    def json(self, name: str) -> Any:
        try:
            return json.loads(decode(self.files[name], name))
        except json.JSONDecodeError as error:
            raise Broken(f"{name} is not valid JSON: {error}. Fix it, or export it again.") from None

    @cached_property
    def _pages(self) -> dict[str, _Page | Refused]:
        pages: dict[str, _Page | Refused] = {}
        for name in sorted(filter(is_concept, self.files)):
            try:
                require_memory_size(len(self.files[name]))
                fields, body = frontmatter.parse(decode(self.files[name], "it"))
                pages[name] = _Page({key.lower(): value for key, value in fields.items()}, body)
            except Refused as refusal:
                pages[name] = refusal
        return pages

    def has_page_with(self, *keys: str) -> bool:
        """Return True if some Markdown file has all these keys in its frontmatter."""
        return any(isinstance(page, _Page) and page.fields.keys() >= {*keys} for page in self._pages.values())

    def each_page(self, read: Callable[[str, Fields, str], Found], under: str = "") -> Iterator[Found]:
        """Yield what `read` makes of each page's name, frontmatter and body. One bad page does not stop the rest."""
        for name, page in self._pages.items():
            if name.startswith(under):
                try:
                    yield (
                        read(name, page.fields, page.body)
                        if isinstance(page, _Page)
                        else LeftOut(name, str(page))
                    )
                except Refused as refusal:
                    yield LeftOut(name, str(refusal))

    def code(self, path: str) -> bytes | None:
        """Return the bytes of a file in this repository, or None if there is none."""
        inside = self.workspace.relative(path)
        file = self.workspace.root / (inside or "")
        return file.read_bytes() if file.is_file() else None


def counting(items: Collection[T], workspace: Workspace) -> Iterator[T]:
    """Yield each item, and report progress once it is dealt with."""
    for done, item in enumerate(items, 1):
        yield item
        workspace.progress(done, len(items))


def proposal_id(path: str, data: bytes) -> str:
    """Return an id that covers the bytes too, so that rejecting a file does not bar another of its name."""
    return f"{file_format.slug(path.removesuffix('.md'))}-{digest(path.encode() + data, SHORT_ID_LENGTH)}"


def is_concept(path: str) -> bool:
    """Return True for a file that would be a memory, which OKF calls a concept."""
    return is_memory_name(path.rpartition("/")[2]) and "/." not in f"/{path}"


def is_same(here: bytes | None, given: bytes) -> bool:
    """Compare two files, ignoring line ends, which git changes in a checkout on Windows."""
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


def cleaned(path: str, data: bytes, redactor: Redactor | None = None) -> bytes:
    """Return a file redacted, or the same bytes if it has nothing to hide. `redactor` notes what is taken out.

    Raises `Refused` for a file that cannot be made safe.
    """
    require_safe_name(path)
    text = _as_text(data)
    if text is None:
        if any(secret.certain for secret in find_secrets(data.decode("latin-1"))):
            raise Refused("it holds a secret, and is not text in which that could be masked")
        return data
    byte_order_mark = "\ufeff" if text.startswith("\ufeff") else ""
    redactor = redactor or Redactor()
    if is_concept(path) or is_record_path(path):
        with suppress(Refused):
            # This goes field by field, so that the frontmatter stays valid.
            in_fields = Redactor()
            document = redact_document(text, in_fields)
            redactor.redactions += [
                each._replace(field=f"{each.field} in {path}") for each in in_fields.redactions
            ]
            return document.encode()
    return (byte_order_mark + redactor.clean(text.removeprefix(byte_order_mark), path)).encode()


def _as_text(data: bytes) -> str | None:
    try:
        return None if b"\0" in data else data.decode()
    except UnicodeDecodeError:
        return None
