"""Wall time and CPU time of `moorline check`, with its caches and in a fresh clone.

    python benchmarks/check.py REPOSITORY WORK [--memories 100,1000,10000] [--rounds N]

It uses the same stores in WORK as `hooks.py`, and fills any that is missing. Linux and macOS only.
"""

import argparse
import shutil
import statistics
import time
from pathlib import Path

from speed import Bench, print_table, use_scratch_home


def measure(bench, rounds):
    clone = bench.work / "fresh"
    if not clone.exists():
        bench.run("git", "clone", "-q", ".", clone)
    wall, cpu = {"fresh clone": [], "warm": []}, {"fresh clone": [], "warm": []}
    for _ in range(rounds):
        shutil.rmtree(clone / ".git/moorline", ignore_errors=True)
        for state in ("fresh clone", "warm", "warm"):
            started = time.perf_counter()
            cpu[state].append(bench.run("moorline", "check", folder=clone) / 1000)
            wall[state].append(time.perf_counter() - started)
    return {
        f"`check`, {state}": f"{statistics.median(wall[state]):.2f} ({statistics.median(cpu[state]):.2f})"
        for state in wall
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("repository", type=Path)
    parser.add_argument("work", type=lambda text: Path(text).resolve())
    parser.add_argument("--memories", default="100,1000,10000")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    use_scratch_home(options.work / "home")
    cells_by_count = {
        count: measure(Bench(options.repository, options.work / str(count), count), options.rounds)
        for count in map(int, options.memories.split(","))
    }
    print_table("Seconds: median wall time (CPU time of all its processes)", cells_by_count)


if __name__ == "__main__":
    main()
