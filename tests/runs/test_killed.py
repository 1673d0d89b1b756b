"""SIGKILL at each stage, and a worker that dies: the work goes on, once, and no process is left."""

import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress

import pytest

from tests.runs.crew import CHECK, PYTHON, is_alive, plan, until

pytestmark = [pytest.mark.soak, pytest.mark.skipif(os.name == "nt", reason="uses POSIX signals")]

# Stops at a named point, the given time that it is reached, and says which processes are there.
PAUSE = """\
import os, pathlib, subprocess, sys, time
notes = pathlib.Path(__file__).parent
def pause(point):
    with open(notes / point, "a") as count:
        count.write("x")
    if (notes / "stop-at").read_text() == f"{point} {len((notes / point).read_text())}":
        child = subprocess.Popen(["sleep", "600"], start_new_session=sys.platform == "linux")
        (notes / "pids.new").write_text(f"{os.getpid()} {child.pid} {os.getppid()}")
        (notes / "pids.new").rename(notes / "pids")
        time.sleep(600)
if __name__ == "__main__":
    pause(sys.argv[1])
"""
AGENT = """\
from pause import pause
task = prompt.split()[3]
with open(f"{task}.txt", "a") as work:
    work.write("x")
pause("agent")
"""
TASKS = ("a", ["a.txt"], []), ("b", ["b.txt"], []), ("c", ["c.txt"], ["a", "b"])


def arrange(crew, point=""):
    (crew.notes / "pause.py").write_text(PAUSE)
    (crew.notes / "stop-at").write_text(point)
    (crew.notes / "plan.toml").write_text(plan(*TASKS))
    pause = f"{PYTHON} '{crew.notes}/pause.py'"
    crew.configure(checks=[CHECK, f"{pause} check"], setup=[f"{pause} setup"])
    crew.script(AGENT)


def paused(crew, moorline):
    until(lambda: (crew.notes / "pids").exists() or moorline.poll() is not None)
    assert moorline.poll() is None, crew.goals.list()
    return (crew.notes / "pids").read_text().split()


def finish(crew):
    """Resume and merge the goal. Returns how often each task's agent worked."""
    (goal,) = crew.goals.list()
    if goal.state not in ("verified", "merged"):
        goal = crew.goals.resume(goal.id)
    if goal.state != "merged":
        assert crew.goals.merge(goal.id).state == "merged", goal
    subjects = crew.repo.git("log", "--format=%s").splitlines()
    assert subjects.count(f"Merge {goal.id}: Grow the shop") == 1
    merges = [subject for subject in subjects if subject.startswith("Merge")]
    assert len(merges) == len(set(merges))
    assert crew.worktrees() == 0 and not crew.repo.git("status", "--porcelain")
    return [len(crew.repo.read(f"{task}.txt")) for task in "abc"]


@pytest.mark.parametrize(
    ("point", "worked"),
    [
        ("setup 1", [1, 1, 1]),
        ("agent 1", [2, 1, 1]),  # What it wrote before the kill is still there.
        ("check 1", [1, 1, 1]),  # The agent is not asked again.
        ("check 3", [1, 1, 1]),  # While the second task is being integrated.
        ("agent 3", [1, 1, 2]),
    ],
)
def test_a_killed_goal_resumes(crew, point, worked):
    arrange(crew, point)
    moorline = crew.spawn("goal", "run", crew.notes / "plan.toml", "--jobs", "1")
    pids = paused(crew, moorline)
    moorline.kill()
    moorline.wait()
    until(lambda: not any(map(is_alive, pids[:2])), 10)
    assert crew.goals.list()[0].state == "interrupted" and crew.is_untouched()
    assert finish(crew) == worked


def test_a_merge_killed_in_its_checks_changed_nothing(crew):
    arrange(crew, "check 5")
    goal = crew.goals.start(plan(*TASKS))
    moorline = crew.spawn("goal", "merge", goal.id)
    pids = paused(crew, moorline)
    os.killpg(moorline.pid, signal.SIGKILL)
    moorline.wait()
    until(lambda: not any(map(is_alive, pids[:2])), 10)
    assert crew.is_untouched() and finish(crew) == [1, 1, 1]


# Runs the command line, and kills itself just after its nth git command or saved record.
SELF_KILLING = """\
import itertools, os, sys
from moorline.cli.main import main
from moorline.runs import store
from moorline.runs import merging
from moorline.runs import quiet_git
from moorline.runs import worktrees
steps = itertools.count(1)
def fatal(function):
    def wrapped(*arguments, **options):
        result = function(*arguments, **options)
        if next(steps) == int(sys.argv[1]):
            os.killpg(0, 9)
        return result
    return wrapped
store.RunStore.save = fatal(store.RunStore.save)
merging.TargetBranch.advance = fatal(merging.TargetBranch.advance)
for name in ("set_branch", "commit_tree"):
    setattr(quiet_git.QuietGit, name, fatal(getattr(quiet_git.QuietGit, name)))
worktrees.Worktree.delete = fatal(worktrees.Worktree.delete)
sys.exit(main(sys.argv[2:]))
"""


def test_a_goal_survives_a_kill_between_any_two_steps(crew):
    """Each process gets one step further than the last, and from step one again after any progress."""
    arrange(crew)
    kills, step, seen = 0, 0, set()
    while not (goals := crew.goals.list()) or goals[0].state != "merged":
        if not goals:
            arguments = ["run", crew.notes / "plan.toml"]
        else:
            arguments = ["merge" if goals[0].state == "verified" else "resume", goals[0].id]
        progress = tuple((run.state, run.stage, run.base) for run in crew.runs.list())
        step = step + 1 if progress in seen else 1
        seen.add(progress)
        done = subprocess.run(
            [sys.executable, "-c", SELF_KILLING, str(step), "goal", *arguments],
            cwd=crew.repo.root,
            capture_output=True,
            start_new_session=True,
        )
        assert done.returncode in (0, -9), done.stderr
        kills += 1
        assert step < 40
    assert kills > 20 and min(finish(crew)) >= 1


def test_eight_tasks_run_at_once_and_a_cancel_ends_them_all(crew):
    crew.script(
        "task = prompt.split()[3]; write(f'{task}.txt', 'x'); (notes / f'{os.getpid()}.pid').touch()\n"
        "time.sleep(0 if (notes / 'go').exists() else 600)"
    )
    goal = crew.goals.start(plan(*((name, [f"{name}.txt"], []) for name in "abcdefgh")), jobs=8, detach=True)
    until(lambda: len(list(crew.notes.glob("*.pid"))) == 8)
    cancelled = crew.goals.cancel(goal.id)
    assert {cancelled.state, *(task.state for task in cancelled.tasks)} == {"cancelled"}
    assert not any(is_alive(path.stem) for path in crew.notes.glob("*.pid"))
    (crew.notes / "go").touch()
    assert finish(crew) == [1, 1, 1]


@pytest.fixture
def cluster(tmp_path):
    """A scheduler and two worker processes, on loopback, with folders of their own."""
    distributed = pytest.importorskip("distributed")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        free = probe.getsockname()[1]
    with distributed.LocalCluster(
        n_workers=0,
        host="127.0.0.1",
        dashboard_address=f"127.0.0.1:{free}",
        scheduler_kwargs={"dashboard": False},
    ) as scheduler:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", scheduler.scheduler_address]
        command += ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command += ["--no-nanny", "--nthreads", "1"]
        workers = [
            subprocess.Popen(
                [*command, "--local-directory", tmp_path / name],
                env=os.environ | {"WORKER": name, "MOORLINE_HOME": str(tmp_path / name)},
                stderr=subprocess.DEVNULL,
            )
            for name in ("one", "two")
        ]
        try:
            until(lambda: len(scheduler.scheduler.workers) == 2)
            yield scheduler.scheduler_address, dict(zip(("one", "two"), workers, strict=True))
        finally:
            for worker in workers:
                with suppress(ProcessLookupError):
                    worker.kill()
                worker.wait()


def test_a_goal_survives_a_killed_worker(crew, cluster, monkeypatch):
    address, workers = cluster
    arrange(crew, "agent 3")
    monkeypatch.setenv("COORDINATOR_KEY", "stays here")
    crew.script(
        "assert 'COORDINATOR_KEY' not in os.environ and os.environ['WORKER'] in os.getcwd()\n"
        "(notes / 'worker').write_text(os.environ['WORKER']); print('hello from afar')\n"
        "memory().remember(f'{prompt.split()[3]} took place far away.')\n"
        "memory().remember(f'Saw {prompt.split()[3]} far away.', type='observation')\n"
        "memory().remember('Stay near.', type='rule')\n" + AGENT
    )
    moorline = crew.spawn("goal", "run", crew.notes / "plan.toml", "--cluster", address)
    pids = paused(crew, moorline)
    workers[(crew.notes / "worker").read_text()].kill()
    until(lambda: not any(map(is_alive, pids[:2])), 10)
    assert moorline.wait(300) == 0, crew.goals.list()
    assert "hello from afar" in str(crew.runs.log(crew.goals.list()[0].tasks[0].run))
    assert finish(crew) == [1, 1, 1] and len(crew.project.memory.recall("far away").results) == 6
    assert {item.text for item in crew.project.review.inbox().items} == {"Stay near."}


def test_a_killed_coordinator_leaves_no_agent_on_a_worker(crew, cluster):
    arrange(crew, "agent 1")
    moorline = crew.spawn("goal", "run", crew.notes / "plan.toml", "--cluster", cluster[0], "--jobs", "1")
    pids = paused(crew, moorline)
    moorline.kill()
    moorline.wait()
    until(lambda: not any(map(is_alive, pids[:2])), 30)
    assert finish(crew) == [1, 1, 1]
