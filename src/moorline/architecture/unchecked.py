"""Finds the code that a check could not see, so that the check does not pass in silence.

These are violations like any other, so the baseline and exceptions can excuse them.
"""

import posixpath
from collections.abc import Collection, Iterator, Sequence
from functools import cache

from moorline.architecture.coverage import in_scope
from moorline.architecture.policy import UNPARSABLE, UNREADABLE, UNRESOLVED, Policy
from moorline.architecture.violations import Violation
from moorline.code.language import is_code
from moorline.code.snapshot import join
from moorline.code.sources import Source, ignore_files, is_ignored, parents
from moorline.code.values import Import, ImportGraph

# Programming languages whose files import others. One that Moorline can read is not reported.
_SOURCE_ENDINGS = """
    astro clj cljs coffee cr cu dart elm erl ex exs fs gleam groovy hs jl lua m marko ml mm nim pl pm purs
    pyx r res scala sol svelte vb vue zig
"""
_EXCUSE = "or excuse it: add it to ignore, or have a person run `moorline arch baseline`."


def unchecked_violations(
    policy: Policy, graph: ImportGraph, governed: Collection[str], source: Source, files: Sequence[str]
) -> list[Violation]:
    return [
        *_unreadable_files(policy, files),
        *_unparsable_files(policy, graph, governed),
        *_unresolved_imports(policy, graph, governed, source),
    ]


def _unreadable_files(policy: Policy, files: Sequence[str]) -> Iterator[Violation]:
    endings = tuple(f".{ending}" for ending in _SOURCE_ENDINGS.split())
    others = [path for path in files if path.lower().endswith(endings) and not is_code(path)]
    for path in in_scope(policy, others):
        message = (
            f"Moorline cannot read {posixpath.splitext(path)[1]} files, so their imports are not checked."
        )
        yield Violation(UNREADABLE, path, "", 1, message, f"Check them with another tool, {_EXCUSE}")


def _unparsable_files(policy: Policy, graph: ImportGraph, governed: Collection[str]) -> Iterator[Violation]:
    for path in graph.unparsable:
        # A broken build file, such as a tsconfig, is in no layer and still decides what imports mean.
        if path in governed or not (is_code(path) or policy.ignore.match(path)):
            message = "Could not be parsed in full, so some imports may have gone unchecked."
            yield Violation(UNPARSABLE, path, "", 1, message, f"Fix its syntax, {_EXCUSE}")


def _unresolved_imports(
    policy: Policy, graph: ImportGraph, governed: Collection[str], source: Source
) -> Iterator[Violation]:
    read = cache(source.read)
    rules_by_folder: dict[str, list[tuple[str, bytes]]] = {}

    @cache
    def would_ignore(place: str) -> bool:
        folder = place.rpartition("/")[0]
        if folder not in rules_by_folder:
            rules_by_folder[folder] = ignore_files(place, read)
        return is_ignored(place, rules_by_folder[folder])

    for found in graph.imports:
        if found.kind != "unresolved" or found.path not in governed:
            continue
        if found.type_only and not policy.type_imports:
            continue
        # Generated code is absent from a fresh clone. No rule could apply to it anyway, since git ignores it.
        if not any(map(would_ignore, _likely_places(found))):
            message = f"Imports {found.spec}, which looks local but matches no file, so it was not checked."
            hint = f"Correct the import, name its folder in the setting code.source_roots, {_EXCUSE}"
            yield Violation(UNRESOLVED, found.path, found.spec, found.line, message, hint)


def _likely_places(found: Import) -> Iterator[str]:
    """Guess the paths that an unresolved import stands for, well enough to match them with a `.gitignore`."""
    ending = posixpath.splitext(found.path)[1]
    spec = found.spec
    if ending in (".py", ".pyi"):
        name = spec.lstrip(".")
        dots = len(spec) - len(name)
        spec = ("./" + "../" * (dots - 1) if dots else "") + name.replace(".", "/")
    if spec.startswith("."):
        stems = [join(posixpath.dirname(found.path), spec)]
    else:
        tail = spec if spec[0].isalnum() else spec.partition("/")[2]  # `@/` and the like stand for a folder.
        stems = [join(folder, f"{inner}/{tail}") for folder in parents(found.path) for inner in (".", "src")]
    for stem in stems:
        if not stem.startswith(".."):
            yield from (stem, stem + ending, f"{stem}/index{ending}")
