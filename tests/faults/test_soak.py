"""Many processes at once, and kills at any moment. Children are forked, so that none pays for imports."""

import itertools
import json
import multiprocessing
import os
import random
import signal
import time
from subprocess import PIPE, Popen

import pytest

import moorline
from moorline.storage.database import is_damaged
from tests.faults.shop import assert_sound

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork and SIGKILL")
KINDS = [{}, {}, {"tier": "private"}, {"tier": "knowledge"}, {"type": "observation"}, {"propose": True}]
HAND_WRITTEN = "# Ours\n\nWritten by hand.\n"


def forked(function, *arguments):
    """The caller has no database open: SQLite's locks do not survive a fork."""
    process = multiprocessing.get_context("fork").Process(target=function, args=arguments)
    process.start()
    return process


def word(*numbers):
    """One that no other note has, and that search does not split."""
    return "zq" + "x".join(map(str, numbers)).translate(str.maketrans("0123456789", "bcdfghjklm")) + "q"


def acknowledge(log, id, text):
    with open(log, "ab", buffering=0) as file:
        file.write(json.dumps([id, text]).encode() + b"\n")


def acknowledged(log):
    return dict(map(json.loads, log.read_text().splitlines())) if log.exists() else {}


def assert_kept(project, promised):
    """A text of None was forgotten, and one of "" was being changed. Each text ends in its own word."""
    waiting = {proposal.id for proposal in project.memory.raw.proposals.pending()}
    for id, text in promised.items():
        if text is None:
            with pytest.raises(moorline.NotFound):
                project.memory.get(id)
        elif text and id not in waiting:
            assert project.memory.get(id).text == text
            assert id in [result.id for result in project.memory.recall(text.split()[-1]).results]


def write_one(project, chance, log, name):
    saved = project.memory.remember(text := f"Note {name}", **chance.choice(KINDS))
    acknowledge(log, saved.id, text)
    step = chance.random()
    if saved.status == "proposed":
        if step < 0.5:
            project.review.approve(saved.id)
    elif step < 0.3:
        acknowledge(log, saved.id, "")
        project.memory.edit(saved.id, text=(text := f"Corrected {name}"))
        acknowledge(log, saved.id, text)
    elif step < 0.45:
        acknowledge(log, saved.id, "")
        project.memory.forget(saved.id)
        acknowledge(log, saved.id, text := None)
    return {saved.id: text}


def mixed_work(root, number, log, seconds):
    chance, project, code = random.Random(number), moorline.open(root), root / f"worker{number}.py"
    deadline = time.monotonic() + seconds
    # A name of its own: while a file is being rewritten, its function would have moved to a twin.
    code.write_text(original := f"def {word(number)}():\n    return 0\n")
    anchored = project.memory.remember(f"Work {word(number)}", anchors=[f"{code.name}::{word(number)}"]).id
    for turn in itertools.count():
        assert_kept(project, write_one(project, chance, log, word(number, turn)))
        holds = chance.random() < 0.5
        code.write_text(original if holds else original.replace("0", "1"))
        assert [result.id for result in project.memory.recall(path=code.name).results] == [anchored] * holds
        assert_sound(project)
        other = log.with_name(f"{chance.randrange(16)}.log")
        # Another's earlier writes are settled; only its last may be changing.
        assert_kept(project, dict(list(acknowledged(other).items())[-2:-1]))
        if chance.random() < 0.05:
            assert (anchored in [row.id for row in project.gate.check().memories]) != holds
        if chance.random() < 0.2:
            project.close()
            project = moorline.open(root)
        if time.monotonic() > deadline:
            return


@pytest.mark.parametrize(("count", "seconds"), [(4, 0.5), pytest.param(16, 60, marks=pytest.mark.soak)])
def test_processes_that_read_and_write_at_once_lose_nothing(shop, tmp_path, count, seconds):
    shop.git("worktree", "add", "-q", "../other")
    logs = [tmp_path / f"{number}.log" for number in range(count)]
    workers = [forked(mixed_work, shop.root, number, log, seconds) for number, log in enumerate(logs)]
    # Another worktree shares the state and the caches, but has an index of its own.
    with moorline.open(shop.root.with_name("other")) as other:
        while any(worker.is_alive() for worker in workers):
            assert_sound(other)
            time.sleep(0.1)
    assert [worker.exitcode for worker in workers] == [0] * count
    project = shop.open()
    for log in logs:
        assert_kept(project, promised := acknowledged(log))
        assert promised
    assert project.doctor.examine().ok


@pytest.mark.soak
def test_fifty_hooks_leave_no_process(shop):
    event = json.dumps({"hook_event_name": "SessionStart", "cwd": str(shop.root), "source": "clear"}).encode()
    for _ in range(50):
        with Popen(["moorline-hook", "claude"], stdin=PIPE, stdout=PIPE, start_new_session=True) as hook:
            assert b"builtin hash" in hook.communicate(event)[0]
        with pytest.raises(ProcessLookupError):
            os.killpg(hook.pid, 0)


def import_some(project, chance, log, name):
    texts = {f"{name}-{number}": f"Imported {name}{word(number)}" for number in range(5)}
    (bundle := log.with_name(name)).mkdir()
    for id, text in texts.items():
        (bundle / f"{id}.md").write_text(f"---\ntype: fact\n---\n{text}\n")
    for item in project.exchange.import_(bundle, to=chance.choice(["memory", "inbox"])).items:
        acknowledge(log, item.id, texts[item.source.removesuffix(".md")])


def sync_a_rule(project, chance, log, name):
    id = project.rules.add(text := f"Always {name}", paths=chance.choice([(), ["shop/**"]])).id
    acknowledge(log, id, text)
    acknowledge(log, id, "")
    project.memory.forget(id)
    acknowledge(log, id, None)


def work_until_killed(root, work, seed, log):
    chance, project = random.Random(seed), moorline.open(root)
    for turn in itertools.count():
        work(project, chance, log, word(seed, turn))


@pytest.mark.parametrize(
    ("first", "kills"),
    [(1000, 9), *(pytest.param(n, 100, marks=pytest.mark.soak) for n in range(0, 500, 100))],
)
def test_a_kill_at_any_moment_loses_nothing_that_was_acknowledged(shop, tmp_path, first, kills):
    shop.write({"AGENTS.md": HAND_WRITTEN})
    assert shop.cli("init", "--agents", "claude,codex,cursor").code == 0
    chance, works, longest, everything = random.Random(first), [write_one, import_some, sync_a_rule], {}, {}
    for number, work in enumerate(works):
        with moorline.open(shop.root) as project:
            work(project, chance, tmp_path / "warming.log", word(9999, number))
        started = time.monotonic()
        with moorline.open(shop.root) as project:
            work(project, chance, tmp_path / "warming.log", word(9998, number))
        longest[work] = 0.03 + 3 * (time.monotonic() - started)
    for seed in range(first, first + kills):
        work, log = works[seed % 3], tmp_path / f"{seed}.log"
        child = forked(work_until_killed, shop.root, work, seed, log)
        time.sleep(chance.uniform(0, longest[work]))
        child.kill()
        child.join()
        assert child.exitcode == -signal.SIGKILL
        everything |= (promised := acknowledged(log))
        # Half of the time, the next victim meets what this one left.
        if chance.random() < 0.5:
            with moorline.open(shop.root) as project:
                assert_kept(project, promised)
                assert_sound(project)
                assert project.memory.raw.problems() == []
        assert shop.read("AGENTS.md").startswith(HAND_WRITTEN)
    assert len(everything) > kills // 10
    assert_kept(project := shop.open(), everything)
    project.wiring.sync()
    assert [finding for finding in project.gate.check().findings if finding.severity == "error"] == []
    assert not any(map(is_damaged, project.workspace.state_dir.rglob("*.db")))
