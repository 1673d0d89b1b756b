"""The time of each operation through the library, MCP and the command line.

    python benchmarks/speed.py REPOSITORY WORK [--memories 100,1000,10000] [--only PATTERN] [--cpu]

stores.py describes REPOSITORY and WORK, and operations.py lists the operations. Each store is copied first, and
stays as it is. A figure is the median of calls made back to back, after one that warms up. No query is asked twice.
"""

import re
import resource
import statistics
import sys
import tempfile
import time
import traceback
from contextlib import closing, contextmanager
from operator import attrgetter
from pathlib import Path

from operations import Scene, operations
from stores import (
    MOORLINE_SERVER,
    cpu_ms,
    figure,
    mcp_server,
    open_store,
    print_table,
    store_parser,
    use_scratch_home,
)

import moorline

# A slow operation is not repeated past this, though it is always timed once.
SECONDS_FOR_EACH = 1.0
FAILED = "failed"


def wall_ms():
    return 1000 * time.perf_counter()


@contextmanager
def library(scene):
    """Yield a function that performs an operation, and a clock of the CPU time that this interface uses."""
    with moorline.open(scene.root) as project:
        yield (
            lambda operation, arguments: attrgetter(operation.method)(project)(**arguments),
            lambda: cpu_ms(resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN),
        )


@contextmanager
def mcp(scene):
    with mcp_server([*MOORLINE_SERVER, "--tools", "all"], scene.root) as server:

        def server_cpu_ms():
            # This is what clock_getcpuclockid returns on Linux. psutil counts only hundredths of a second.
            own = time.clock_gettime(~server.process.pid << 3 | 2)
            times = server.process.cpu_times()
            return 1000 * (own + times.children_user + times.children_system)

        yield lambda operation, arguments: server.call(operation.tool, arguments), server_cpu_ms


@contextmanager
def command_line(scene):
    def perform(operation, arguments):
        words = [word.format(**arguments) for word in operation.command.split()]
        scene.bench.run("moorline", *words, folder=scene.root)

    yield perform, lambda: cpu_ms(resource.RUSAGE_CHILDREN)


INTERFACES = {"Library": library, "MCP": mcp, "Command": command_line}


def median_ms(operation, perform, clock, rounds):
    if operation.warms_up:
        perform(operation, operation.prepare())
    samples, deadline = [], time.monotonic() + SECONDS_FOR_EACH
    while not samples or (len(samples) < rounds and time.monotonic() < deadline):
        arguments = operation.prepare()
        started = clock()
        perform(operation, arguments)
        samples.append(clock() - started)
    return statistics.median(samples)


def measure(scene, interface, options):
    """Return the time of each chosen operation that the interface offers, by label."""
    cells = {}
    with INTERFACES[interface](scene) as (perform, cpu_clock):
        for group, members in operations(scene).items():
            for operation in members:
                offered = operation.tool or interface != "MCP"
                if offered and re.search(options.only, f"{group} {operation.label}"):
                    clock = cpu_clock if options.cpu else wall_ms
                    try:
                        cells[operation.label] = figure(median_ms(operation, perform, clock, options.rounds))
                    except (moorline.Refused, RuntimeError):
                        traceback.print_exc()
                        cells[operation.label] = FAILED
                    print(interface, operation.label, cells[operation.label], file=sys.stderr)
                    scene.reset()
    return cells


def main():
    parser = store_parser(__doc__, rounds=5)
    parser.add_argument(
        "--only", default="", help="Time the operations whose group or label matches this pattern."
    )
    parser.add_argument("--interfaces", type=lambda text: text.split(","), default=",".join(INTERFACES))
    parser.add_argument("--cpu", action="store_true", help="Report CPU time, for a busy machine. Linux only.")
    options = parser.parse_args()
    use_scratch_home(options.work / "home")
    cells = {}
    for count in options.memories:
        with (
            tempfile.TemporaryDirectory(dir=options.work) as folder,
            closing(Scene(open_store(options, count), Path(folder))) as scene,
        ):
            for interface in options.interfaces:
                cells[interface, count] = measure(scene, interface, options)
    columns = {
        f"{interface}, {count:,}": cells[interface, count]
        for interface in options.interfaces
        for count in options.memories
    }
    unit = "CPU milliseconds" if options.cpu else "Milliseconds"
    print_table(f"{unit}, on {options.repository.name}", columns)
    if any(FAILED in column.values() for column in columns.values()):
        sys.exit("Some operations failed.")


if __name__ == "__main__":
    main()
