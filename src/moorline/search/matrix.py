"""The vectors of one index in memory, one byte a dimension, searched exactly."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from moorline.search.numeric import Floats, np

# Rows widened to floats at a time: few enough to stay in the processor's cache.
_BLOCK = 256
_SCALE_BYTES = 4
_MAX_COMPARED_IN_FULL = 12_000
_ROWS_TO_A_CENTRE, _CENTRES_TO_A_ROW = 400, 4


def pack(vector: Floats) -> bytes:
    """Pack a vector as one byte for each dimension, then the factor that makes their length 1."""
    small = np.round(vector * (127 / np.abs(vector).max())).astype(np.int8)
    return b"".join([small.tobytes(), np.array(1 / np.linalg.norm(small), "<f4").tobytes()])


class Matrix:
    """Holds a row for each chunk. The rows of one text are adjacent; a dropped row keeps its place."""

    def __init__(self, row_bytes: int) -> None:
        self._row = np.dtype([("vector", "i1", (row_bytes - _SCALE_BYTES,)), ("scale", "<f4")])
        self._bytes = bytearray()
        self._keys = np.empty(0, np.int64)
        self._alive = np.empty(0, np.bool_)

    @property
    def is_mostly_dead(self) -> bool:
        return bool(np.count_nonzero(self._alive) * 2 < len(self._alive))

    def add(self, keys: Sequence[int], vectors: Sequence[bytes]) -> None:
        added = np.repeat(keys, np.fromiter(map(len, vectors), np.int64) // self._row.itemsize)
        self._bytes += b"".join(vectors)
        self._keys = np.concatenate([self._keys, added])
        self._alive = np.concatenate([self._alive, np.ones(len(added), np.bool_)])

    def drop(self, keys: Sequence[int]) -> None:
        self._alive[self._places(keys)] = False

    def _floats(self, places: np.ndarray) -> Floats:
        rows = np.frombuffer(self._bytes, self._row)[places]
        widened: Floats = rows["vector"] * rows["scale"][:, None]
        return widened

    def _places(self, keys: Collection[int] | None) -> np.ndarray:
        if keys is None:
            return np.flatnonzero(self._alive)
        wanted = np.sort(np.fromiter(keys, np.int64, len(keys)))
        if not len(wanted):
            return wanted
        nearest = wanted[np.searchsorted(wanted[:-1], self._keys)]
        return np.flatnonzero(self._alive & (nearest == self._keys))

    def nearest(self, query: Floats, among: Collection[int] | None, limit: int) -> list[int]:
        """Return the keys of the texts that hold the nearest chunks."""
        rows = np.frombuffer(self._bytes, self._row)
        vectors = rows["vector"]
        scores = np.empty(len(rows), np.float32)
        for start in range(0, len(rows), _BLOCK):
            np.dot(vectors[start : start + _BLOCK].astype(np.float32), query, scores[start : start + _BLOCK])
        places = self._places(among)
        scores = (scores * rows["scale"])[places]
        if not len(scores):
            return []
        # A text has several chunks, so more chunks are taken than texts are wanted.
        count = min(8 * limit, len(scores))
        best = np.argpartition(-scores, count - 1)[:count]
        ordered = self._keys[places[best[np.argsort(-scores[best])]]]
        return list(dict.fromkeys(ordered.tolist()))[:limit]

    def chunks_of(self, keys: Collection[int]) -> tuple[list[int], np.ndarray, Floats]:
        """Return those of `keys` that have vectors, the first row of each, and the rows."""
        places = self._places(keys)
        owners = self._keys[places]
        starts = np.flatnonzero(np.diff(owners, prepend=owners[:1] - 1))
        return owners[starts].tolist(), starts, self._floats(places)

    def near_pairs(self, threshold: float, maximum: int) -> list[tuple[int, int, float]]:
        """Pair each text with up to `maximum` earlier ones whose mean vector is this close."""
        keys, starts, vectors = self.chunks_of(set(self._keys.tolist()))
        means = np.add.reduceat(vectors, starts)
        means /= np.linalg.norm(means, axis=1, keepdims=True)
        partners: dict[int, dict[int, float]] = defaultdict(dict)
        for group in _neighbourhoods(means):
            for row, other, cosine in _close_rows(means[group], threshold, maximum):
                partners[keys[group[row]]][keys[group[other]]] = min(cosine, 1.0)
        return [
            (other, key, close[other])
            for key, close in partners.items()
            for other in sorted(close, key=close.__getitem__, reverse=True)[:maximum]
        ]


def _neighbourhoods(vectors: Floats) -> list[np.ndarray]:
    """Return groups of rows within which to compare. Comparing all with all would grow with the square."""
    if len(vectors) <= _MAX_COMPARED_IN_FULL:
        return [np.arange(len(vectors))]
    centres = vectors[::_ROWS_TO_A_CENTRE]
    nearest = np.argpartition(-(vectors @ centres.T), _CENTRES_TO_A_ROW)[:, :_CENTRES_TO_A_ROW]
    return [np.flatnonzero((nearest == centre).any(axis=1)) for centre in range(len(centres))]


def _close_rows(vectors: Floats, threshold: float, maximum: int) -> Iterator[tuple[int, int, float]]:
    for start in range(0, len(vectors), _BLOCK):
        block = vectors[start : start + _BLOCK] @ vectors[: start + _BLOCK].T
        block[:, start:] = np.tril(block[:, start:], -1)  # A row pairs only with earlier ones.
        for row in np.flatnonzero(block.max(axis=1) >= threshold):
            cosines = block[row]
            close = np.flatnonzero(cosines >= threshold)
            for other in close[np.argsort(-cosines[close])[:maximum]]:
                yield start + int(row), other, float(cosines[other])
