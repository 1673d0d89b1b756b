"""Follows names into other files in the languages where fingerprints stop at the edge of a file.

`Names` cannot be taught this, because what it finds is hashed into stored fingerprints.
"""

from collections.abc import Sequence

from moorline.code.names import AliasedNames, Reached, Target, defined_in
from moorline.code.source_file import File

_MAX_DEPTH = 6
_MAX_FILES_TRIED = 300


class WiderNames(AliasedNames):
    def ancestors(self, file: File, name: str) -> list[Target]:
        """List a class and then the classes of the repository that it inherits from."""
        return self._lineage(file, name)

    def _top_level(
        self, file: File, parts: Sequence[str], seen: set[tuple[str, ...]], depth: int
    ) -> list[Reached]:
        reached = super()._top_level(file, parts, seen, depth)
        # In Ruby, another file may add the wanted member to a module that this file opens too.
        if any(map(self._follow_members, reached)) or depth > _MAX_DEPTH:
            return reached
        resolver = self._resolver(file)
        for path, rest in resolver.visible(file.path, parts):
            visit = (path, *rest)
            if visit in seen or len(seen) > _MAX_FILES_TRIED:
                continue
            seen.add(visit)
            other = self._shared_file(path)
            if other is None:
                continue
            if resolver.passes_names_on:
                found = self._top_level(other, rest, seen, depth + 1)
            else:
                found = defined_in(other, rest)
            if any(map(self._follow_members, found)):
                return found
        return reached
