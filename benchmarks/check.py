"""Wall time of `moorline check`, with its caches and in a fresh clone, and of other first calls.

    python benchmarks/check.py REPOSITORY WORK [--memories 100,1000,10000] [--rounds N] [--first-calls] [--cpu]

stores.py describes REPOSITORY and WORK. `--first-calls` adds one sample of each call that finds its caches
missing or out of date: in a fresh clone, after a pull, and in a new worktree.
"""

import shutil
import statistics
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from stores import GIT_COMMIT, open_store, print_with_goals, store_parser, use_scratch_home

FRESH, WARM = "`check` in a fresh clone", "`check`, warm"
GOALS = {FRESH: (1.5, 3), WARM: (0.3, 0.6)}


class CheckBench:
    """Times commands in a clone of one store. `samples` holds seconds by row."""

    def __init__(self, bench, folder, cpu):
        self.bench, self.cpu = bench, cpu
        self.clone, self.worktree = folder / "clone", folder / "worktree"
        bench.run("git", "clone", "-q", ".", self.clone)
        self.samples = defaultdict(list)

    def time(self, row, *arguments, folder=None):
        started = time.perf_counter()
        cpu_ms = self.bench.run("moorline", *arguments, folder=folder or self.clone)
        self.samples[row].append(cpu_ms / 1000 if self.cpu else time.perf_counter() - started)

    def git(self, *arguments):
        self.bench.run("git", *arguments, folder=self.clone)

    def drop_caches(self):
        shutil.rmtree(self.clone / ".git/moorline", ignore_errors=True)

    def checks(self):
        self.drop_caches()
        self.time(FRESH, "check")
        for _ in range(2):
            self.time(WARM, "check")

    def first_calls(self):
        self.git("worktree", "add", "-q", "--detach", self.worktree)
        self.time("`check` in a new worktree", "check", folder=self.worktree)
        self.git("checkout", "-qb", "behind")
        self.git("rm", "-q", *sorted((self.clone / ".moorline/memory").glob("*.md"))[::10])
        self.git(*GIT_COMMIT[1:], "Fewer")
        self.drop_caches()
        self.time("`recall` in a fresh clone", "recall", self.bench.query())
        self.git("checkout", "-q", "-")
        self.time("`recall` after a pull brings a tenth of the memories", "recall", self.bench.query())
        self.time(
            "`arch reuse` in a fresh clone, which parses every file", "arch", "reuse", self.bench.query()
        )


def measure(options, count):
    with tempfile.TemporaryDirectory(dir=options.work) as folder:
        bench = CheckBench(open_store(options, count), Path(folder), options.cpu)
        for _ in range(options.rounds):
            bench.checks()
        if options.first_calls:
            bench.first_calls()
    return {row: statistics.median(seconds) for row, seconds in bench.samples.items()}


def main():
    parser = store_parser(__doc__, rounds=3)
    parser.add_argument("--first-calls", action="store_true")
    parser.add_argument(
        "--cpu", action="store_true", help="Report the CPU time of all processes, for a busy machine."
    )
    options = parser.parse_args()
    use_scratch_home(options.work / "home")
    values_by_count = {count: measure(options, count) for count in options.memories}
    title = f"{'CPU seconds' if options.cpu else 'Seconds'}, on {options.repository.name}"
    print_with_goals(title, values_by_count, GOALS, "{:.2f}".format)


if __name__ == "__main__":
    main()
