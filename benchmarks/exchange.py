"""Time and peak memory of `dashboard`, and of `export` and `import` in each format, as whole processes.

    python benchmarks/exchange.py REPOSITORY [--only PART,...]

REPOSITORY is a scratch copy that holds anchored memories, and is left as it is. Set MOORLINE_HOME to a
scratch folder. Each import goes into a new clone that has the code but no memory, index or cache. The other
tools' stores are made here, from the same texts. Linux and macOS only.
"""

import argparse
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from multiprocessing import Process
from pathlib import Path

import moorline
from moorline.memory import frontmatter

OURS = {"backup": "backup.zip", "okf": "okf", "wiki": "wiki"}
OTHERS = ("kage", "agent-kit", "agent-kernel", "memkernel")
PARTS = ("dashboard", *OURS, *OTHERS)


def report(label, folder, *arguments):
    started = time.monotonic()
    command = [Path(sys.executable).with_name("moorline"), *arguments]
    child = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    _, child.returncode, usage = os.wait4(child.pid, 0)
    if child.returncode:
        sys.exit(f"{label} failed.")
    peak = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    print(f"{label:40}{sum(usage[:2]):8.2f}{time.monotonic() - started:8.2f}{peak:8.0f}", flush=True)


def empty_clone(repository, work):
    shutil.rmtree(clone := work / "clone", ignore_errors=True)
    subprocess.run(["git", "clone", "-q", "--shared", "--no-checkout", repository, clone], check=True)
    subprocess.run(["git", "checkout", "-q", "HEAD", "--", ".", ":!.moorline"], cwd=clone, check=True)
    return clone


def write_store(repository, format, folder):
    with moorline.open(repository) as project:
        notes = [(m.id, m.text, m.anchors[0].path) for m in project.memory.raw.list() if m.anchors]
    folder.mkdir()
    if format == "agent-kernel":
        records = [{"id": id, "type": "note", "text": text, "files": [path]} for id, text, path in notes]
        export = {"format": "agent-kernel-export", "schemaVersion": 1, "data": {"memories": {"": records}}}
        (folder / "export.json").write_text(json.dumps(export))
    elif format == "memkernel":
        with closing(sqlite3.connect(folder / "chroma.sqlite3")) as store, store:
            store.execute(
                "CREATE TABLE embedding_metadata (id, key, string_value, int_value, float_value, bool_value)"
            )
            store.executemany(
                "INSERT INTO embedding_metadata VALUES (?, 'chroma:document', ?, NULL, NULL, NULL)",
                enumerate(text for _, text, _ in notes),
            )
    else:
        for id, text, path in notes:
            kage = {"x-kage-id": id, "x-kage-paths": [path]}
            fields = kage if format == "kage" else {"id": id, "tier": "project"}
            (folder / f"{id}.md").write_bytes(frontmatter.render(fields, text).encode())


def measure(part, repository, work):
    path = work / OURS.get(part, part)
    if part == "dashboard":
        report(part, repository, part, "--no-open", "--out", path)
        print(f"  its file: {path.stat().st_size / 1e6:.1f} MB")
    elif part in OTHERS:
        # In a process of its own, since a child's peak memory starts at its parent's.
        (writer := Process(target=write_store, args=(repository, part, path))).start()
        writer.join()
        report(f"import {part}", empty_clone(repository, work), "import", path, "--format", part)
    else:
        report(f"export {part}", repository, "export", path, "--format", part)
        report(f"import {part}, all known", repository, "import", path, "--inspect")
        for options in ([], ["--to", "memory"], *([["--replace"]] if part == "backup" else [])):
            clone = empty_clone(repository, work)
            report(" ".join(["import", part, *options]), clone, "import", path, *options)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("repository", type=Path)
    parser.add_argument("--only", default=",".join(PARTS))
    given = parser.parse_args()
    print(f"{'':40}{'CPU s':>8}{'wall s':>8}{'MB':>8}")
    for part in given.only.split(","):
        with tempfile.TemporaryDirectory() as work:
            measure(part, given.repository.resolve(), Path(work))


if __name__ == "__main__":
    main()
