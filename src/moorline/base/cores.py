"""Counts the processor cores that work can be shared among."""

import os
import sys


def core_count() -> int:
    """Return the number of cores that this process may run on."""
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
