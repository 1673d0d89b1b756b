"""Picks, where many memories share a file or a long function, those that can wait until their own lines are in hand."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from moorline.code.values import Symbol
from moorline.context.lines import LineRange
from moorline.memory.places import Place, Places

_MAX_FOR_A_FILE = 3
_MAX_FOR_A_FUNCTION = 2
# A function of more lines than this does several things, and a memory is seldom about all of them.
_LONG_FUNCTION = 40
_LINES_AROUND = 3
_MIN_SHARE_IN_HAND = 1 / 3


def waiting_in_file(wanted: list[str], anchors: list[Place], scores: Mapping[str, float]) -> list[Place]:
    """Return the anchors of the memories that a read of the whole file leaves out.

    `wanted` is ranked by `scores`, which say how well each memory matches the session's prompts.
    """
    on_a_part = {place.id for place in anchors if place.name or place.lines}
    on_a_part -= {place.id for place in anchors if not place.name and not place.lines}
    crowd = [id for id in wanted if id in on_a_part]
    if len(crowd) <= _MAX_FOR_A_FILE:
        return []
    kept = ([id for id in crowd if id in scores] or crowd)[:_MAX_FOR_A_FILE]
    left_out = on_a_part.difference(kept)
    return [place for place in anchors if place.id in left_out]


def waiting_in_functions(
    places: Places,
    in_hand: list[Symbol],
    anchors: list[Place],
    lines: Sequence[LineRange],
    prompts: Callable[[], str],
) -> list[Place]:
    """Return the anchors of the memories that are about other parts of a long function than these lines."""
    waiting: list[Place] = []
    needed: set[str] = set()
    for symbol in in_hand:
        own = [place for place in anchors if place.name == symbol.name]
        is_long = symbol.kind in ("function", "method") and symbol.end - symbol.start >= _LONG_FUNCTION
        elsewhere = set()
        if is_long and len(own) > _MAX_FOR_A_FUNCTION:
            elsewhere = _about_other_lines(places, symbol, [place.id for place in own], lines, prompts())
        waiting += [place for place in own if place.id in elsewhere]
        needed.update(place.id for place in own if place.id not in elsewhere)
    return [place for place in waiting if place.id not in needed]


def _about_other_lines(
    places: Places, function: Symbol, ids: list[str], lines: Sequence[LineRange], prompts: str
) -> set[str]:
    """Return the memories whose words are mostly in other lines of the function, and not in the prompts.

    A memory that shares no word with the function may be about any of it, so it is not returned.
    """
    from moorline.search.words import terms  # Most tool hooks meet no crowd, and need no stemmer.

    code = (places.verifier.view.text(function.path) or "").split("\n")
    near = [LineRange(each.first - _LINES_AROUND, each.last + _LINES_AROUND) for each in lines]
    line_counts = Counter[str]()
    terms_in_hand = set(terms(prompts))
    for number, line in enumerate(code[function.start - 1 : function.end], function.start):
        found = set(terms(line))
        line_counts.update(found)
        if any(each.overlaps(number, number) for each in near):
            terms_in_hand |= found

    elsewhere = set()
    for id, text in places.previews(ids).items():
        shared = set(terms(text)).intersection(line_counts).difference(terms(function.name))
        # A word that is on many lines says little about which one is meant.
        weights = {term: 1 / line_counts[term] for term in shared}
        if sum(weights[term] for term in shared & terms_in_hand) < _MIN_SHARE_IN_HAND * sum(weights.values()):
            elsewhere.add(id)
    return elsewhere
