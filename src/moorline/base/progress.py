"""The callback through which slow work reports its progress, since the library never prints."""

from collections.abc import Callable

# Called with (done, total).
Progress = Callable[[int, int], None]
