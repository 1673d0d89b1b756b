"""A folder of architecture decision records. Only those that are in force come in."""

from collections.abc import Iterator
from functools import partial
from hashlib import sha256

from moorline.exchange.decision_records import read_record
from moorline.exchange.source import Fields, ImportSource
from moorline.exchange.values import Found, ImportedEntry, LeftOut


def recognises(source: ImportSource) -> bool:
    # Pages with a type are an OKF bundle, which keeps its bytes.
    if source.has_page_with("type"):
        return False
    return any(
        isinstance(found, ImportedEntry)
        or (isinstance(found, LeftOut) and found.reason.startswith("its status"))
        for found in read(source)
    )


def read(source: ImportSource) -> Iterator[Found]:
    return source.each_page(partial(_entry, source))


def _entry(source: ImportSource, name: str, fields: Fields, body: str) -> Found:
    record = read_record(f"{source.path.name}/{name}", fields, body)
    if record is None:
        return LeftOut(name, "it is not a decision record")
    if record.objection:
        return LeftOut(name, record.objection)
    # A record in this repository is anchored to its file, so that a later change of status withholds it.
    file = source.path / name if source.path.is_dir() else source.path
    path = source.workspace.relative(file) if file.suffix == ".md" else None
    hashes = {path: sha256(source.files[name]).hexdigest()} if path else {}
    return ImportedEntry(name, "decision", body, record.title, cites=list(hashes), hashes=hashes)
