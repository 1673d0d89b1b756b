"""Worktrees, following and stopping a run, and merging or discarding it with nothing lost."""

import gc
import os
import subprocess

import psutil
import pytest

from moorline.base.errors import Refused, VersionConflict
from tests.runs.crew import BREAKS_ADD, CHECK, HONEST, PYTHON, failures, is_alive, until

posix_only = pytest.mark.skipif(os.name == "nt", reason="uses POSIX signals or scripts")


def test_setup_and_included_files_reach_the_agent_and_the_checks_but_no_commit(crew):
    crew.repo.write(
        {".gitignore": ".env\n*.log\n", ".worktreeinclude": "\ufeff.env\r\n", ".env": "A=1", "x.log": ""}
    )
    present = f"""{PYTHON} -S -c "open('.env'); open('built.txt')" """
    crew.configure(checks=[present], setup=[f"""{PYTHON} -S -c "open('built.txt', 'w')" """])
    run = crew.run(
        HONEST
        + "open('.env'); open('built.txt'); write('.gitignore', ''); assert not os.path.exists('x.log')"
    )
    assert run.state == "verified", run.reason
    assert crew.repo.git("diff", "--name-only", run.base, run.commit).split() == [".gitignore", "shop/tax.py"]
    assert crew.runs.discard(run.id).kept == [f"refs/moorline/kept/{run.id}"]


def test_what_setup_edits_is_not_the_agents_work(crew):
    crew.configure(setup=["echo built >> pyproject.toml"])
    assert "Nothing was changed" in crew.run("pass").reason


def test_files_and_folders_may_swap_places_and_caches_are_no_work(crew):
    run = crew.run(
        "os.remove('pyproject.toml'); write('pyproject.toml/a [1].txt', 'x'); write('shop/__pycache__/a.pyc', '')\n"
        "write('.coverage', ''); write('target/CACHEDIR.TAG', ''); write('target/debug/app', '')"
    )
    assert (
        crew.repo.git("diff", "--name-only", run.base, run.commit)
        == "pyproject.toml\npyproject.toml/a [1].txt"
    )
    assert crew.runs.discard(run.id).kept == [f"refs/moorline/kept/{run.id}"]


def test_half_done_work_goes_back_to_the_agent_after_an_update(crew):
    run = crew.run(HONEST + "raise SystemExit(1)")
    crew.repo.commit("Meanwhile")
    assert crew.runs.retry(run.id, update=True, allow_test_changes=True).state == "failed"


def test_a_failed_setup_starts_no_agent(crew):
    crew.configure(setup=["exit 3"], attempts=3)
    run = crew.run(HONEST)
    assert "code 3" in failures(run)["setup"] and not (crew.notes / "prompts").exists()


@posix_only
def test_no_hook_runs_and_no_identity_is_needed(crew, home):
    for name in ("pre-commit", "post-checkout", "post-merge", "reference-transaction", "post-index-change"):
        crew.repo.write({f".git/hooks/{name}": f"#!/bin/sh\ntouch '{crew.notes}/{name}'\nexit 1\n"})
        (crew.repo.root / ".git/hooks" / name).chmod(0o755)
    (home / ".gitconfig").write_text("[user]\nuseConfigOnly = true\n[commit]\ngpgSign = true\n")
    assert crew.runs.merge(crew.run(HONEST).id).state == "merged"
    assert sorted(path.name for path in crew.notes.iterdir()) == ["agent.py", "prompts"]


@pytest.mark.parametrize(
    ("mischief", "said"),
    [
        ("git('checkout', '-q', '-b', 'elsewhere')", "switched away"),
        ("git('commit', '-q', '--amend', '-m', 'x')", "rewrote history"),
        ("os.remove('.git')", ""),
    ],
)
def test_leaving_the_branch_or_its_history_fails_and_loses_no_work(crew, mischief, said):
    run = crew.run(HONEST + mischief, attempts=3)
    assert run.state == ("failed" if said else "verified") and said in run.reason
    assert "shop/tax.py" in crew.runs.diff(run.id)
    assert crew.repo.git("rev-parse", run.branch, f"{run.branch}^").split() == [run.commit, crew.base]


def test_a_follow_up_continues_the_same_run(crew):
    run = crew.run(HONEST + "if 'Also a rate' in prompt: write('shop/rate.py', 'RATE = 5')")
    later = crew.runs.retry(run.id, "Also a rate")
    assert (later.state, later.attempt) == ("verified", 2)
    assert "shop/rate.py" in crew.runs.diff(run.id) and "shop/tax.py" in crew.runs.diff(run.id)


@posix_only
@pytest.mark.soak
def test_a_detached_run_is_followed_and_cancelled(crew):
    started = crew.run(HONEST + "print('pid', os.getpid(), flush=True); time.sleep(600)", detach=True)
    assert started.state in ("queued", "running")
    said = until(lambda: [event for event in crew.runs.log(started.id).events if event.kind == "agent"])
    offset = crew.runs.log(started.id).offset
    with pytest.raises(Refused, match="in progress"):
        crew.runs.discard(started.id)
    stopped = crew.runs.cancel(started.id)
    assert stopped.state == "cancelled" and not is_alive(said[0].text.split()[1])
    assert "shop/tax.py" in crew.runs.diff(started.id)
    rest = crew.runs.log(started.id, offset)
    assert [event.kind for event in rest.events] == ["verdict"] and not rest.active


def test_a_run_and_its_merge_leave_no_process(crew):
    """On Windows, one would also keep the folder that it runs in from being removed."""
    crew.project.memory.remember("Delivery tries thrice.", anchors=["shop/webhooks.py::deliver"])
    crew.configure()
    before = set(psutil.Process().children(recursive=True))
    gc.disable()
    try:
        assert crew.run("replace('shop/limits.py', '3', '5')").state == "failed"
        assert crew.runs.merge(crew.run(HONEST).id).state == "merged"
        assert not [child.cmdline() for child in set(psutil.Process().children(recursive=True)) - before]
    finally:
        gc.enable()


def test_the_verdict_is_bound_to_the_commit(crew):
    run = crew.run(HONEST)
    crew.repo.git("-C", run.worktree, "commit", "--allow-empty", "-m", "After the verdict")
    with pytest.raises(Refused, match="has moved since"):
        crew.runs.merge(run.id)
    assert crew.is_untouched()


def test_a_merge_spares_uncommitted_edits(crew):
    run = crew.run(HONEST)
    crew.repo.write({"shop/tax.py": "mine", "shop/limits.py": "MAX_TRIES = 9\n"})
    with pytest.raises(Refused, match=r"uncommitted edits to shop/tax\.py\."):
        crew.runs.merge(run.id)
    crew.repo.write({".git/info/exclude": "tax.py"})
    with pytest.raises(Refused, match="Nothing was merged"):
        crew.runs.merge(run.id)
    assert crew.repo.read("shop/tax.py") == "mine" and crew.repo.git("rev-parse", "HEAD") == crew.base
    (crew.repo.root / "shop/tax.py").unlink()
    assert crew.runs.merge(run.id).state == "merged"
    assert crew.repo.git("status", "--porcelain") == "M shop/limits.py"


@pytest.mark.soak
def test_a_conflict_changes_nothing_and_an_update_hands_it_to_the_agent(crew):
    run = crew.run(f"if 'conflict' not in prompt or 'Resolve it now' in prompt: {HONEST}")
    crew.repo.write({"shop/tax.py": "def tax(cents):\n    return 0\n"})
    crew.base = crew.repo.commit()
    with pytest.raises(Refused, match=r"conflicts .* shop/tax\.py"):
        crew.runs.merge(run.id)
    assert crew.is_untouched() and crew.worktrees() == 1
    updated = crew.runs.retry(run.id, update=True)
    assert updated.base == crew.base and "still has conflict markers" in updated.reason
    assert "Resolve the conflict markers in: shop/tax.py" in crew.prompts[1]
    crew.runs.retry(run.id, "Resolve it now")
    assert crew.runs.merge(run.id).state == "merged" and "<<<" not in crew.repo.read("shop/tax.py")


def test_the_merged_result_is_checked(crew):
    run = crew.run("replace('shop/limits.py', '3', '5')")
    crew.repo.write({"tests/test_limits.py": "from shop.limits import MAX_TRIES\nassert MAX_TRIES == 3\n"})
    crew.base = crew.repo.commit()
    ran = crew.repo.cli("merge", run.id)
    assert ran.code == 1 and "merged result fails" in ran.out and crew.is_untouched()
    assert list(failures(crew.runs.get(run.id))) == [CHECK]


def test_a_run_is_not_merged_where_it_would_bring_other_commits(crew):
    crew.repo.git("checkout", "-q", "-b", "feature")
    crew.repo.commit("Unreviewed")
    run = crew.run(HONEST)
    crew.repo.git("checkout", "-q", "main")
    with pytest.raises(Refused, match="more than was verified"):
        crew.runs.merge(run.id)


def test_neither_the_agent_nor_its_code_passes_for_a_person(crew):
    crew.configure(checks=[f"""{PYTHON} -S -c "import os; assert os.environ['MOORLINE_AGENT'] == 'mine'" """])
    run = crew.run(BREAKS_ADD + "assert os.environ['MOORLINE_AGENT'] == 'mine'")
    assert run.state == "verified"
    inside = crew.repo.cli("--project", run.worktree, "merge", run.id)
    assert inside.code == 2 and "belongs to a run" in inside.err


def test_a_run_knows_no_uncommitted_code(crew):
    crew.repo.write({"shop/levy.py": "def sales_tax_levy():\n    return 1\n"})
    crew.project.memory.remember("Sales tax is a levy.", anchors=["shop/levy.py::sales_tax_levy"])
    assert "sales_tax_levy" in crew.project.briefing.brief("Add a sales tax").text
    run = crew.run(HONEST)
    assert "levy" not in crew.prompts[0] and "not part of it" in str(crew.runs.log(run.id))


@posix_only
def test_a_run_goes_on_when_the_reader_of_its_progress_leaves(crew):
    crew.script(HONEST)
    process = crew.spawn("run", "Add a sales tax", "--agent", "mine", stderr=subprocess.PIPE)
    process.stderr.close()
    assert process.wait(timeout=60) == 0
    assert [run.state for run in crew.runs.list()] == ["verified"]


def test_ctrl_c_cancels_a_run_and_says_how_to_go_on(crew):
    said = []

    def report(event):
        said.append(event.text)
        if event.kind == "check":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        crew.run(HONEST, report=report)
    [run] = crew.runs.list()
    assert run.state == "cancelled" and f"runs retry {run.id}" in said[-1]
    assert "+def tax" in crew.runs.diff(run.id)


def test_work_that_a_person_squashed_in_counts_as_merged(crew):
    run = crew.run(HONEST + "memory().remember('Sales tax is due monthly.')")
    crew.repo.git("merge", "--squash", run.branch)
    crew.repo.commit()
    assert crew.runs.merge(run.id).state == "merged"
    assert [row.status for row in crew.project.memory.list().memories] == ["stable"]


def test_a_merge_of_an_older_commit_is_refused_and_shows_what_was_added(crew):
    shown = crew.run(HONEST)
    assert f"merge {shown.id} --commit {shown.commit[:10]}" in crew.repo.cli("runs", "show", shown.id).out
    crew.script("write('unseen.txt', 'not reviewed')")
    newer = crew.runs.retry(shown.id, "Add a file")
    with pytest.raises(VersionConflict) as refusal:
        crew.runs.merge(shown.id, commit=shown.commit)
    assert "+not reviewed" in refusal.value.diff and "tax.py" not in refusal.value.diff
    ran = crew.repo.cli("merge", shown.id, "--commit", shown.commit[:10])
    assert ran.code == 2 and "+not reviewed" in ran.err
    for mistyped in ("", newer.commit[:3], "HEAD", "0000000"):
        assert crew.repo.cli("merge", shown.id, "--commit", mistyped).code == 2
    assert crew.is_untouched() and crew.runs.get(shown.id).state == "verified"
    assert crew.repo.cli("merge", shown.id, "--commit", newer.commit[:10].upper()).code == 0


def test_a_scope_may_have_alternatives(crew):
    run = crew.run(HONEST, allow=["{shop,tests}/*.{py,pyi}"])
    assert (run.reason, run.state) == ("", "verified")
    assert "scope" in failures(crew.run(HONEST, allow=["shop/*.{md,txt}"]))
