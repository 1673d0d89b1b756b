"""Measures how close texts are to a query in meaning."""

from collections.abc import Collection
from itertools import accumulate

from moorline.search.matrix import Matrix
from moorline.search.numeric import Floats, np, unit
from moorline.search.query import Query
from moorline.search.ranking import Meaning
from moorline.search.words import terms

# Shares of closeness: the nearest chunk; the second nearest; the first, which says what a text is about;
# and the query word that the text answers least, so that a text on half of the question falls behind.
_NEAREST, _SECOND, _OPENING, _WEAKEST = 0.45, 0.15, 0.21, 0.19


class QueryVector:
    def __init__(self, query: Query, pieces: list[str], vectors: Floats) -> None:
        weights = np.array(_piece_weights(query, pieces), np.float32)
        self._plain = unit(vectors.mean(axis=0))
        # Halfway towards the query's rare words: a name that is in every text should not decide.
        self._leaning = unit(self._plain + unit(weights @ vectors))
        weighted = vectors[weights > 0] if weights.any() else self._plain[None]
        self._pieces = weighted / np.linalg.norm(weighted, axis=1, keepdims=True)

    def nearest(self, matrix: Matrix, among: Collection[int] | None, limit: int) -> list[int]:
        return matrix.nearest(self._leaning, among, limit)

    def meanings(self, matrix: Matrix, keys: Collection[int]) -> dict[int, Meaning]:
        """Measure those of `keys` that have vectors."""
        owners, starts, vectors = matrix.chunks_of(keys)
        if not owners:
            return {}
        # There is a row for each chunk. The columns are the plain query, the leaning one, and each piece.
        cosines = vectors @ np.vstack([self._plain, self._leaning, self._pieces]).T
        best = np.maximum.reduceat(cosines, starts)
        leaning, sizes = cosines[:, 1], np.diff(starts, append=len(vectors))
        ordered = leaning[np.lexsort((-leaning, np.repeat(starts, sizes)))]
        second_nearest = ordered[np.where(sizes > 1, starts + 1, starts)]
        closeness = (
            _NEAREST * best[:, 1]
            + _SECOND * second_nearest
            + _OPENING * leaning[starts]
            + _WEAKEST * best[:, 2:].min(axis=1)
        )
        return dict(zip(owners, map(Meaning, best[:, 0].tolist(), closeness.tolist()), strict=True))


def _piece_weights(query: Query, pieces: list[str]) -> list[float]:
    """Give each piece the weight of the word that it is part of."""
    # WordPiece marks the pieces that continue a word; the other tokenizers, those that begin one.
    marks_starts = any(piece[:1] in "▁Ġ" for piece in pieces)
    starts = [piece[:1] in "▁Ġ" if marks_starts else not piece.startswith("##") for piece in pieces]
    numbers = list(accumulate(starts))
    spelled = dict.fromkeys(numbers, "")
    for number, piece in zip(numbers[1:-1], pieces[1:-1], strict=True):
        spelled[number] += piece.lstrip("#▁Ġ")
    unknown = max(query.weights.values())
    weights = {
        number: max((query.weights.get(term, unknown) for term in terms(word)), default=0.0)
        for number, word in spelled.items()
    }
    return [weights[number] for number in numbers]
