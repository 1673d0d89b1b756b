"""CPU time of the journal's operations, through the library, with long histories.

    python benchmarks/journal.py REPOSITORY [--events N]

REPOSITORY is a scratch copy that trusts the agent `claude`. Its sessions, failures, episodes and locks are
replaced by made-up ones: N log entries, and a tenth as many failures and episodes.
"""

import argparse
import json
import os
import random
import statistics
import tempfile
import time
from pathlib import Path

import moorline
from moorline.journal.log import SessionLog
from moorline.journal.signatures import ErrorLine

WORDS = ("refund", "order", "cache", "retry", "queue", "token", "index", "schema", "worker", "upload")
PER_SESSION = 100


def sentence(chance: random.Random) -> str:
    return " ".join(f"{chance.choice(WORDS)}{chance.randrange(50)}" for _ in range(14)) + "."


def fill(project: moorline.Project, events: int, transcripts: Path) -> None:
    chance, log = random.Random(1), SessionLog(project.workspace)
    for part in (project.sessions, project.failures, project.episodes):
        part.prune(0)
    for lock in project.locks.status():
        project.locks.release(lock.path, force=True)
    with log.state.transaction():
        for number in range(events):
            session = f"session-{number // PER_SESSION}"
            log.open(session, "claude")
            log.add(session, chance.choice(("prompt", "read", "edit", "command")), sentence(chance))
        for number in range(events // 10):
            project.failures.record("make", ErrorLine(f"{number % 997:010}", sentence(chance)), 1)
    for number in range(min(events // 100, 990)):
        project.locks.acquire(f"locked/{number}")
    (folder := transcripts / "projects" / "bench").mkdir(parents=True)
    for session in range(events // 10 // PER_SESSION):
        said = (
            {"type": role, "cwd": str(project.root), "message": {"content": sentence(chance)}}
            for role in ("user", "assistant") * PER_SESSION
        )
        (folder / f"{os.urandom(8).hex()}-{session}.jsonl").write_text("\n".join(map(json.dumps, said)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", type=Path)
    parser.add_argument("--events", type=int, default=100_000)
    given = parser.parse_args()
    os.environ["MOORLINE_SEARCH_MODEL"] = "none"  # Embedding would hide all else.
    owner, agent = moorline.open(given.repository), moorline.open(given.repository, agent="claude")
    chance = random.Random()
    operations = {
        "episode import, first": lambda: owner.episodes.import_(["claude"]),
        "episode import, nothing new": lambda: owner.episodes.import_(["claude"]),
        "episode search": lambda: owner.episodes.search("refund7 queue3"),
        "episode search, by an agent": lambda: agent.episodes.search("refund7 queue3"),
        "episode list": lambda: owner.episodes.list(limit=20),
        "session start": lambda: agent.sessions.start("A goal"),
        "session observe": lambda: agent.sessions.observe(sentence(chance)),
        "session checkpoint": lambda: agent.sessions.checkpoint(sentence(chance)),
        "session end": agent.sessions.end,
        "session list": agent.sessions.list,
        "session show": lambda: agent.sessions.show("session-1"),
        "failure capture": lambda: agent.failures.capture("make", "fatal: no rule"),
        "failure search": lambda: agent.failures.search("refund7"),
        "lock acquire": lambda: agent.locks.acquire("a.py"),
        "lock status": agent.locks.status,
        "context, start": owner.briefing.context,
        "context, prompt": lambda: owner.briefing.context("How are permissions checked?"),
        "brief": lambda: owner.briefing.brief("Check permissions"),
        "status": owner.briefing.status,
        "sync": owner.wiring.sync,
    }
    with tempfile.TemporaryDirectory() as transcripts:
        os.environ["CLAUDE_CONFIG_DIR"] = transcripts
        fill(owner, given.events, Path(transcripts))
        print(f"{'operation':30}{'median ms':>10}")
        for label, operation in operations.items():
            times = []
            for _ in range(1 if label.endswith("first") else 3):
                started = time.process_time()
                operation()
                times.append(1000 * (time.process_time() - started))
            print(f"{label:30}{statistics.median(times):10.1f}", flush=True)


if __name__ == "__main__":
    main()
