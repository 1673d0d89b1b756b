"""Wall and CPU time of each page and fragment of the app and of each HTTP endpoint, and the server's peak memory.

    python benchmarks/pages.py REPOSITORY [--query TEXT] [--rounds N] [--only PATTERN]

REPOSITORY is a scratch copy that holds memories. Set MOORLINE_HOME to a scratch folder: this replaces the
app's key. The server runs in this process, so the figures include the client's, and git's time too. Requests
are over a second apart, as a reader's are, so each may pay for a scan of the memory files.
Linux and macOS only.
"""

import argparse
import gc
import re
import resource
import statistics
import sys
import time
from functools import partial
from pathlib import Path

from starlette.testclient import TestClient

import moorline
from moorline.storage import folder_watch
from moorline.web.keys import Keys
from moorline.web.launcher import Launcher
from moorline.web.rendering import url
from moorline.web.site import Site

ORIGIN, AGENT = "http://127.0.0.1:7439", "claude"


def cpu_ms():
    return 1000 * (time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]))


def report(label, request, rounds):
    walls, cpus = [], []
    for _ in range(rounds + 1):
        time.sleep(1.1)
        start, before = time.perf_counter(), cpu_ms()
        request().raise_for_status()
        walls.append(1000 * (time.perf_counter() - start))
        cpus.append(cpu_ms() - before)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    times = f"{walls[0]:8.0f}{statistics.median(walls[1:]):8.0f}{statistics.median(cpus[1:]):12.0f}"
    print(f"{label[:48]:50}{times}{peak:12.0f}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("repository", type=Path)
    parser.add_argument("--query", default="How are permissions checked?")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--only", default="", help="Time only the requests whose label matches this pattern.")
    given = parser.parse_args()
    with moorline.open(given.repository) as project:
        home, folder = project.workspace.home, f"{ORIGIN}/p/{project.projects.add().id}/"
        [first], total = project.memory.list(path=".", limit=1)
        stale = project.memory.list(verdict="stale", limit=1).memories
        project.trust.agent(AGENT, "trusted-local")
        token = Launcher(project).token(AGENT)
    path, site = first.anchors[0].partition("::")[0], Site(home, [ORIGIN])
    person = TestClient(site, folder, headers={"Authorization": f"Bearer {Keys(home).renew()}"})
    agent = TestClient(site, f"{ORIGIN}/api/v1/", headers={"Authorization": f"Bearer {token}"})
    pages = ["room", "runs", "review", "memories", url("memories", start=total // 2), "graph"]
    pages += [url("memory", id=first.id), "architecture", "activity", "projects"]
    pages += ["batch", "rules", "sessions", "usefulness"]
    pages += [url("memories", query=given.query), url("memories", verdict="stale")]
    fragments = ["waiting", "working", "inbox", url("stale", id=stale[0].id) if stale else "plans"]
    fragments += ["stale-list", "graph-drawing", url("graph-drawing", path=path), "layers"]
    pages.append(url("memories", query=given.query, verdict="fresh"))
    requests = {f"page {address}": partial(person.get, address) for address in pages}
    requests |= {f"fragment {address}": partial(person.get, address) for address in fragments}
    requests |= {f"API {name}": partial(agent.get, name) for name in ("health", "status", "sessions")}
    for name, values in [
        ("context", {}),
        ("context", {"query": given.query}),
        ("context", {"path": path}),
        ("sessions", {"goal": given.query}),
        ("observe", {"text": given.query}),
    ]:
        requests[f"API POST {name} {' '.join(values)}"] = partial(agent.post, name, json=values)
    # These three are as in the server.
    folder_watch.enable()
    gc.freeze()
    gc.set_threshold(50_000)
    print(f"{f'{total:,} memories; wall ms':50}{'first':>8}{'median':>8}{'median CPU':>12}{'MB so far':>12}")
    for label, request in requests.items():
        if re.search(given.only, label):
            report(label, request, given.rounds)


if __name__ == "__main__":
    main()
