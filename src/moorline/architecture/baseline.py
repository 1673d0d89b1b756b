"""The baseline lists violations that were there before, so that only new ones fail a check."""

import json
import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple
from zlib import crc32

from moorline.architecture.policy import BASELINE_FILE
from moorline.architecture.violations import Violation, ViolationKey
from moorline.base.errors import Broken
from moorline.base.files import decode
from moorline.base.findings import Finding
from moorline.base.toml_schema import VERSION, Malformed
from moorline.code.sources import Source

_SKETCH_SIZE = 8
_MIN_SHARED_LINES = 0.5
_FIRST_ENTRY_LINE = 4  # As `render_baseline` writes the file.


class Baseline(NamedTuple):
    entries: Mapping[ViolationKey, int]  # Each entry, with its line in the file.
    # A sketch is a few hashes of a file's lines. It identifies the file after a rename, without git.
    sketches: Mapping[str, str]


class BaselineComparison(NamedTuple):
    new: list[Violation]
    old: list[Violation]
    fixed: list[ViolationKey]  # Entries that no longer match a violation.


def read_baseline(data: bytes | None) -> Baseline:
    """Parse the content of a baseline file, or return an empty baseline for None. Raises `Malformed`."""
    if data is None:
        return Baseline({}, {})
    try:
        document = json.loads(decode(data, "The file"))
        if document["version"] > VERSION:
            raise _malformed("A newer Moorline wrote this file.", hint="Upgrade Moorline.")
        keys = [
            ViolationKey(str(row["rule"]), str(row["path"]), str(row["to"])) for row in document["entries"]
        ]
        sketches = {path: str(sketch) for path, sketch in document["files"].items()}
    except Malformed:
        raise
    except json.JSONDecodeError as error:
        raise _malformed(f"The file is not valid JSON: {error.msg}.", line=error.lineno) from None
    except Broken as error:
        raise _malformed(str(error)) from None
    except (KeyError, TypeError, AttributeError):
        message = "The file needs version, files, and entries that each have rule, path and to."
        raise _malformed(message) from None
    return Baseline({key: line for line, key in enumerate(keys, _FIRST_ENTRY_LINE)}, sketches)


def _malformed(message: str, *, line: int = 1, hint: str = "") -> Malformed:
    hint = hint or "Restore it from git, or delete it and run `moorline arch baseline`."
    return Malformed([Finding("policy", BASELINE_FILE, line, message, hint)])


def render_baseline(violations: Iterable[Violation], source: Source) -> str:
    """Return the text of a baseline file: one entry to a line, sorted, so that branches merge cleanly."""
    keys = sorted({violation.key for violation in violations})
    named = {key.path for key in keys} | {key.target for key in keys}
    files = sorted(named.intersection(source.files()))
    entries = ",\n".join(
        f"    {json.dumps({'rule': key.rule, 'path': key.path, 'to': key.target})}" for key in keys
    )
    sketches = ",\n".join(f'    {json.dumps(path)}: "{_sketch(source, path)}"' for path in files)
    return (
        f'{{\n  "version": {VERSION},\n  "entries": [\n{entries}\n  ],\n  "files": {{\n{sketches}\n  }}\n}}\n'
    )


def _sketch(source: Source, path: str) -> str:
    """Return the smallest hashes of a file's lines, ignoring white space."""
    lines = (b"".join(line.split()) for line in (source.read(path) or b"").splitlines())
    hashes = sorted({crc32(line) >> 8 for line in lines if line})
    return " ".join(f"{value:06x}" for value in hashes[:_SKETCH_SIZE])


def compare_with_baseline(
    baseline: Baseline, violations: Sequence[Violation], source: Source
) -> BaselineComparison:
    """Split violations into new and old ones, and list the entries that are fixed."""
    present = {violation.key for violation in violations}
    unmatched = [key for key in baseline.entries if key not in present]
    unlisted = sorted(present.difference(baseline.entries))
    renamed = _RenameMatcher(baseline, source).pair(unmatched, unlisted) if unmatched and unlisted else {}
    known = {*baseline.entries, *renamed.values()}
    # A Go import names a whole folder, so a file added there is no new debt of the importer.
    old_go_imports = {
        (violation.rule, violation.path, violation.line)
        for violation in violations
        if violation.path.endswith(".go") and violation.key in known
    }
    result = BaselineComparison(new=[], old=[], fixed=[key for key in unmatched if key not in renamed])
    for violation in violations:
        if violation.key in known or (violation.rule, violation.path, violation.line) in old_go_imports:
            result.old.append(violation)
        else:
            result.new.append(violation)
    return result


class _RenameMatcher:
    """Pairs baseline entries whose file is gone with violations in a similar file."""

    def __init__(self, baseline: Baseline, source: Source) -> None:
        self._old_sketches = baseline.sketches
        self._new_sketches: dict[str, set[str]] = {}
        self._source = source
        self._gone = set(baseline.sketches).difference(source.files())

    def pair(
        self, entries: list[ViolationKey], violations: list[ViolationKey]
    ) -> dict[ViolationKey, ViolationKey]:
        """Map entries to violations, one to one."""
        entries = [entry for entry in entries if entry.path in self._gone or entry.target in self._gone]
        # Files that kept their names are paired first, which keeps the move of a large folder quick.
        pairs = self._pair_in_buckets(entries, violations, _same_name_bucket)
        taken = set(pairs.values())
        entries = [entry for entry in entries if entry not in pairs]
        violations = [violation for violation in violations if violation not in taken]
        return pairs | self._pair_in_buckets(entries, violations, _any_name_bucket)

    def _pair_in_buckets(
        self, entries: list[ViolationKey], violations: list[ViolationKey], bucket_of: Callable[[str], str]
    ) -> dict[ViolationKey, ViolationKey]:
        """Compare only entries and violations that are equal once `bucket_of` replaces the moved files."""
        waiting: dict[ViolationKey, list[ViolationKey]] = defaultdict(list)
        for entry in entries:
            path = bucket_of(entry.path) if entry.path in self._gone else entry.path
            target = bucket_of(entry.target) if entry.target in self._gone else entry.target
            waiting[ViolationKey(entry.rule, path, target)].append(entry)
        pairs = {}
        for violation in violations:
            importer_moved = violation._replace(path=bucket_of(violation.path))
            target_moved = violation._replace(target=bucket_of(violation.target))
            both_moved = importer_moved._replace(target=target_moved.target)
            for bucket in (importer_moved, target_moved, both_moved):
                candidates = waiting.get(bucket, [])
                match = next((entry for entry in candidates if self._is_same_import(entry, violation)), None)
                if match is not None:
                    candidates.remove(match)
                    pairs[match] = violation
                    break
        return pairs

    def _is_same_import(self, old: ViolationKey, new: ViolationKey) -> bool:
        return self._is_same_file(old.path, new.path) and self._is_same_file(old.target, new.target)

    def _is_same_file(self, old: str, new: str) -> bool:
        if old not in self._gone:
            return old == new
        if posixpath.basename(old) == posixpath.basename(new):
            return True
        if new not in self._new_sketches:
            self._new_sketches[new] = set(_sketch(self._source, new).split())
        before, after = set(self._old_sketches[old].split()), self._new_sketches[new]
        return len(before & after) / max(len(before), len(after), 1) >= _MIN_SHARED_LINES


# A bucket starts with a slash, so that it never equals a real path.
def _same_name_bucket(path: str) -> str:
    return f"/{posixpath.basename(path)}"


def _any_name_bucket(path: str) -> str:
    return "/"
