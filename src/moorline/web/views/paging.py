"""One page of a longer list. Every list that is cut has a `Paging`, from which its template draws the pager."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

CARDS = 20  # On one page.
ROWS = 50

T = TypeVar("T")


class Paging(NamedTuple):
    start: int
    size: int
    total: int


def fetch_page(
    fetch: Callable[[int], tuple[Sequence[T], int]], start: int, size: int
) -> tuple[Sequence[T], Paging]:
    """Call `fetch` with an offset, for its items and the total. If the list has shrunk, fetch its last page."""
    items, total = fetch(start)
    if start and start >= total:
        start = max(0, total - 1) // size * size
        items, total = fetch(start)
    return items, Paging(start, size, total)


def page_of(items: Sequence[T], start: int, size: int) -> tuple[Sequence[T], Paging]:
    return fetch_page(lambda offset: (items[offset : offset + size], len(items)), start, size)
