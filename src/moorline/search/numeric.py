"""Imports numpy without its thread pool, which takes longer to start than a whole search."""

import os

_was_set = "OPENBLAS_NUM_THREADS" in os.environ
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np  # noqa: E402

if not _was_set:
    del os.environ["OPENBLAS_NUM_THREADS"]  # The programs that Moorline starts keep their own default.

Floats = np.ndarray[tuple[int, ...], np.dtype[np.float32]]

__all__ = ["Floats", "np", "unit"]


def unit(vector: Floats) -> Floats:
    return vector / np.float32(np.linalg.norm(vector) or 1)
