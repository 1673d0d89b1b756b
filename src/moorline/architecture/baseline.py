"""The baseline: violations that were there before, and so do not fail a check."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import NamedTuple
from zlib import crc32

from moorline.architecture.policy import BASELINE_FILE
from moorline.architecture.violations import Violation
from moorline.base.errors import Broken
from moorline.base.files import decode
from moorline.base.findings import Finding
from moorline.base.toml_schema import VERSION, Malformed
from moorline.code.sources import Source

Key = tuple[str, str, str]  # Rule, file, what it imports.

_SKETCH_SIZE = 8
_ALIKE = 0.5
_FIRST_ENTRY_LINE = 4


class Baseline(NamedTuple):
    entries: Mapping[Key, int]  # Each with its line.
    # A few hashes of each file's lines. They identify it after a rename, with no need of git's history.
    sketches: Mapping[str, str]


class Sorted(NamedTuple):
    new: list[Violation]
    old: list[Violation]
    fixed: list[Key]


def read_baseline(data: bytes | None) -> Baseline:
    """Raises `Malformed`."""
    if data is None:
        return Baseline({}, {})
    line, cure = 1, "Restore it from git, or delete it and run `moorline arch baseline`."
    try:
        document = json.loads(decode(data, "The file"))
        if document["version"] <= VERSION:
            keys = [(str(row["rule"]), str(row["path"]), str(row["to"])) for row in document["entries"]]
            sketches = {path: str(sketch) for path, sketch in document["files"].items()}
            return Baseline({key: line for line, key in enumerate(keys, _FIRST_ENTRY_LINE)}, sketches)
        message, cure = "A newer Moorline wrote this file.", "Upgrade Moorline."
    except json.JSONDecodeError as error:
        line, message = error.lineno, f"The file is not valid JSON: {error.msg}."
    except Broken as error:
        message = str(error)
    except (KeyError, TypeError, AttributeError):
        message = "The file needs version, files, and entries that each have rule, path and to."
    raise Malformed([Finding("policy", BASELINE_FILE, line, message, cure)])


def render(violations: Iterable[Violation], source: Source) -> str:
    """One entry to a line, sorted, so that branches merge and reviews are short."""
    keys = sorted({violation.key for violation in violations})
    files = sorted({path for key in keys for path in key[1:]}.intersection(source.files()))
    entries = ",\n".join(
        f"    {json.dumps({'rule': rule, 'path': path, 'to': to})}" for rule, path, to in keys
    )
    sketches = ",\n".join(f'    {json.dumps(path)}: "{_sketch(source, path)}"' for path in files)
    return (
        f'{{\n  "version": {VERSION},\n  "entries": [\n{entries}\n  ],\n  "files": {{\n{sketches}\n  }}\n}}\n'
    )


def _sketch(source: Source, path: str) -> str:
    lines = (b"".join(line.split()) for line in (source.read(path) or b"").splitlines())
    return " ".join(f"{value:06x}" for value in sorted({crc32(x) >> 8 for x in lines if x})[:_SKETCH_SIZE])


def sort_out(baseline: Baseline, violations: Sequence[Violation], source: Source) -> Sorted:
    present = {violation.key for violation in violations}
    unmatched = [key for key in baseline.entries if key not in present]
    renamed = _renamed(baseline, unmatched, sorted(present.difference(baseline.entries)), source)
    known = {*baseline.entries, *renamed.values()}
    # A Go import names a whole folder, so a file added there is no new debt of the importer.
    go_imports = {(v.rule, v.path, v.line) for v in violations if v.path.endswith(".go") and v.key in known}
    result = Sorted([], [], [key for key in unmatched if key not in renamed])
    for violation in violations:
        is_old = violation.key in known or (violation.rule, violation.path, violation.line) in go_imports
        (result.old if is_old else result.new).append(violation)
    return result


def _renamed(baseline: Baseline, lost: list[Key], found: list[Key], source: Source) -> dict[Key, Key]:
    """Pairs entries whose file is gone with violations of a file like it. An entry excuses one at most."""
    if not lost or not found:
        return {}
    gone = set(baseline.sketches).difference(source.files())
    sketch = cache(lambda path: set(_sketch(source, path).split()))

    def alike(old: str, new: str) -> bool:
        if old == new or old not in gone:
            return old == new
        before = set(baseline.sketches[old].split())
        shared = len(before & sketch(new)) / max(len(before), len(sketch(new)), 1)
        return shared >= _ALIKE or _name(old) == _name(new)

    pairs: dict[Key, Key] = {}
    # Files that kept their names pair first, which keeps the move of a large folder quick.
    for stand_in in (_name, lambda _: ""):
        waiting: dict[Key, list[Key]] = defaultdict(list)
        for rule, path, to in lost:
            if (rule, path, to) not in pairs and (path in gone or to in gone):
                ends = [f"/{stand_in(end)}" if end in gone else end for end in (path, to)]
                waiting[rule, ends[0], ends[1]].append((rule, path, to))
        taken = set(pairs.values())
        for rule, path, to in (key for key in found if key not in taken):
            any_path, any_to = f"/{stand_in(path)}", f"/{stand_in(to)}"
            for bucket in ((rule, any_path, to), (rule, path, any_to), (rule, any_path, any_to)):
                candidates = waiting.get(bucket, [])
                if old := next(
                    (key for key in candidates if alike(key[1], path) and alike(key[2], to)), None
                ):
                    candidates.remove(old)
                    pairs[old] = rule, path, to
                    break
    return pairs


def _name(path: str) -> str:
    return path.rpartition("/")[2]
