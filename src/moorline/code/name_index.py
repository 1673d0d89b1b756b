"""Which source files may define a name. It only narrows a search: the answers come from today's bytes."""

import time
from collections.abc import Callable, Collection

from moorline.code.language import is_code
from moorline.code.snapshot import Snapshot
from moorline.code.sources import WorkingTree

# Up to here, searching every file's bytes for each name is quicker than learning every file's names.
_NAMES_WORTH_SEARCHING = 12
_NAMES_A_READING_COSTS = 6  # Each view that searches must first read every file.
# Listing a larger repository costs more than a whole recall may, so its listing serves for a second.
_LARGE = 1000
_SECONDS_TRUSTED = 1.0


class Directory:
    """Outlives views, which it tells apart by their sources."""

    def __init__(self) -> None:
        self._searched = 0
        self._last_view: object = None
        self._known: dict[str, tuple[object, tuple[str, ...]]] = {}
        self._paths: dict[str, list[str]] = {}  # As sets they would take twice the room.
        self._refreshed_for: object = None
        self._trusted_until = 0.0

    def candidates(self, layout: Snapshot, names: Collection[str]) -> list[str]:
        """Among these are all the source files with a symbol whose name ends in one of `names`."""
        self._searched += len(names)
        if self._searched > _NAMES_WORTH_SEARCHING:
            if self._refreshed_for is not layout.source and time.monotonic() > self._trusted_until:
                self._refresh(layout)
            each = ([set(self._paths.get(word, ())) for word in name.split(".")] for name in names)
            return sorted({path for paths in each for path in set.intersection(*paths)})
        self._searched += _NAMES_A_READING_COSTS * (self._last_view is not layout.source)
        self._last_view = layout.source
        words = [word.encode(errors="replace") for name in names if (word := name.rpartition(".")[2])]
        paths = filter(is_code, layout.files if words else ())
        return [path for path in paths if any(map((layout.read(path) or b"").__contains__, words))]

    def _refresh(self, layout: Snapshot) -> None:
        """Read again each file that was written to since last time."""
        source, listed = layout.source, layout.listed()
        version: Callable[[str], object] = source.version if isinstance(source, WorkingTree) else str
        versions = {path: version(path) for path in listed.files if is_code(path)}
        for path in [path for path, (old, _) in self._known.items() if versions.get(path, self) != old]:
            for word in self._known.pop(path)[1]:
                self._paths[word].remove(path)
        for path in versions.keys() - self._known.keys():
            words = set(".".join(file.table.kinds).split(".")) if (file := listed.file(path)) else set()
            self._known[path] = versions[path], tuple(words)
            for word in words:
                self._paths.setdefault(word, []).append(path)
        self._refreshed_for = layout.source
        self._trusted_until = time.monotonic() + _SECONDS_TRUSTED * (len(listed.files) > _LARGE)
