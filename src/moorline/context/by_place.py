"""Ranks the memories for a file, or for some of its lines, by where they are anchored."""

import re
from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import NamedTuple

from moorline.code.values import Symbol
from moorline.context import crowds
from moorline.context.lines import LineRange, text_at
from moorline.memory.places import Place, Places

# Lines that span more symbols than this are being browsed, and all that they call would be too much.
_MAX_CALLERS = 3
_MAX_ON_CALLEES = 2
# This many memories fit into a file's budget in any order.
_ALWAYS_FIT = 3


class Closeness(IntEnum):
    """The degrees to which a memory bears on some lines, the closest first."""

    ON_THE_LINES = 0
    ALSO_ON_THE_LINES = 1  # It is mainly about other code.
    ON_THE_CLASS = 2
    ON_A_CALLEE = 3
    ON_THE_FILE = 4
    ON_A_FOLDER = 5


class Ranking(NamedTuple):
    """Short ids of memories."""

    wanted: list[str]  # Those to deliver, the most needed first.
    on_the_lines: list[str]  # Those among them that are anchored to the very code in hand.
    in_file: list[str]  # All that are anchored in the file, whether wanted or not.
    names: list[str]  # The symbols in hand.
    can_wait: list[
        Place
    ]  # The anchors of those wanted that are likely about other lines than the ones in hand.


def rank_for_file(
    places: Places,
    path: str,
    anchors: list[Place],
    lines: Sequence[LineRange] | None,
    prompts: Callable[[], str],
) -> Ranking:
    """Rank the memories for these lines, or for the whole file if `lines` is None.

    `anchors` are those of the file's memories. Equally close ones are ordered by how well they match the prompts.
    """
    anchors = _anchors_here(anchors, path)
    symbols = places.verifier.view.symbols(path) if lines and places.has_symbol_anchors() else []
    in_hand, around = _symbols_at(symbols, lines or ())
    closeness: dict[str, Closeness] = {}
    for place in anchors:
        found = _closeness(place, lines, in_hand, around) if lines else _closeness_to_file(place)
        if found is not None:
            closeness[place.id] = min(found, closeness.get(place.id, found))
    on_callees = _on_callees(places, path, in_hand, lines) if lines and len(in_hand) <= _MAX_CALLERS else []
    for id in [id for id in on_callees if id not in closeness][:_MAX_ON_CALLEES]:
        closeness[id] = Closeness.ON_A_CALLEE

    scores = places.keyword_scores(prompts(), closeness) if len(closeness) > _ALWAYS_FIT else {}
    # The nearest folder is that of the package in hand.
    depths = {place.id: place.path.count("/") for place in anchors if place.path.endswith("/")}

    def order(id: str) -> tuple[Closeness, float, int]:
        depth = depths[id] if closeness[id] == Closeness.ON_A_FOLDER else 0
        # For a whole file, what the session is about counts for more than the kind of anchor.
        level = Closeness.ON_THE_LINES if id in scores and not lines else closeness[id]
        return level, -scores.get(id, 0), -depth

    wanted = sorted(closeness, key=order)
    if lines:
        touched = [symbol for symbol in symbols if symbol.name in in_hand]
        can_wait = crowds.waiting_in_functions(places, touched, anchors, lines, prompts)
    else:
        # Without a prompt, nothing says which part of the file matters.
        can_wait = crowds.waiting_in_file(wanted, anchors, scores) if wanted and prompts() else []
    closest = Closeness.ALSO_ON_THE_LINES if lines else Closeness.ON_THE_FILE
    return Ranking(
        wanted=wanted,
        on_the_lines=[id for id in wanted if closeness[id] <= closest],
        in_file=list(dict.fromkeys(place.id for place in anchors if not place.path.endswith("/"))),
        names=in_hand,
        can_wait=can_wait,
    )


def _anchors_here(anchors: list[Place], path: str) -> list[Place]:
    """Keep the anchors that are about this file. A memory that has none is about code that moved here."""

    def is_here(place: Place) -> bool:
        is_above = place.path.endswith("/") and path.startswith(place.path)
        return place.path == path or is_above or place.path.startswith(f"{path}/")

    not_moved = {place.id for place in anchors if is_here(place)}
    return [place for place in anchors if is_here(place) or place.id not in not_moved]


def _symbols_at(symbols: list[Symbol], lines: Sequence[LineRange]) -> tuple[list[str], list[str]]:
    """Return the names of the symbols at these lines, and apart from them the classes that only enclose one."""
    touched = [symbol for symbol in symbols if any(each.overlaps(symbol.start, symbol.end) for each in lines)]
    parents = {symbol.name.rpartition(".")[0] for symbol in touched if symbol.kind != "constant"}
    in_hand: list[str] = []
    around: list[str] = []
    for symbol in touched:
        shows_its_head = any(each.overlaps(symbol.start, symbol.start) for each in lines)
        only_encloses = symbol.kind == "class" and symbol.name in parents and not shows_its_head
        (around if only_encloses else in_hand).append(symbol.name)
    return in_hand, around


def _closeness(
    place: Place, lines: Sequence[LineRange], in_hand: list[str], around: list[str]
) -> Closeness | None:
    if not place.name and not place.lines:
        return Closeness.ON_A_FOLDER if place.path.endswith("/") else Closeness.ON_THE_FILE
    if place.name in in_hand or (place.lines and any(each.overlaps(*place.lines) for each in lines)):
        return Closeness.ON_THE_LINES if place.is_first else Closeness.ALSO_ON_THE_LINES
    return Closeness.ON_THE_CLASS if place.is_first and place.name in around else None


def _closeness_to_file(place: Place) -> Closeness:
    if place.path.endswith("/"):
        return Closeness.ON_A_FOLDER
    return Closeness.ON_THE_LINES if place.is_first else Closeness.ALSO_ON_THE_LINES


def _on_callees(places: Places, path: str, callers: list[str], lines: Sequence[LineRange]) -> list[str]:
    """Return the memories that are mainly about a function which these lines call, or a constant that they read."""
    view = places.verifier.view
    used = {target for name in callers for target in view.uses(path, name)}
    anchors = places.on_symbols({name for _, name in used})
    anchors = [place for place in anchors if place.is_first and (place.path, place.name) in used]
    code = text_at(view.text(path) or "", lines) if anchors else ""
    return list(dict.fromkeys(place.id for place in anchors if _is_used_in(code, place.name)))


def _is_used_in(code: str, name: str) -> bool:
    """Return True if the code has a symbol's own name, or calls its class, which is how a constructor is used."""
    *owners, own_name = map(re.escape, name.split("."))
    spellings = [rf"{own_name}(?!\w)", *(rf"{owner}\(" for owner in owners[-1:])]
    return re.search(rf"(?<!\w)(?:{'|'.join(spellings)})", code) is not None
