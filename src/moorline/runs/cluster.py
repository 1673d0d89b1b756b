"""Runs attempts and their checks on Dask workers. Code is sent as git bundles; variables and keys never are."""

import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from moorline.base.errors import Refused
from moorline.base.files import digest
from moorline.core.workspace import Workspace
from moorline.memory.model import WORKING
from moorline.memory.proposals import Proposal
from moorline.runs.executors import AttemptJob, Executor, Worked, worktree_of
from moorline.runs.process import Reporter
from moorline.runs.quiet_git import QuietGit
from moorline.runs.records import CheckResult
from moorline.runs.settings import settings_at
from moorline.runs.worktrees import place_for
from moorline.services import Services

_CONNECT_SECONDS = 10
_MAX_BUNDLE_BYTES = 1_000_000_000
Result = TypeVar("Result")


class _Returned(NamedTuple):
    worked: Worked
    bundle: bytes  # The new commits, if any.
    proposals: list[Proposal]
    notes: dict[str, str]  # Working memory, by id.


@contextmanager
def connect(address: str, services: Services) -> Iterator["ClusterExecutor"]:
    try:
        import distributed
    except ImportError:
        hint = (
            "Install the package `distributed` beside Moorline, as with `pipx inject moorline distributed`."
        )
        raise Refused(f"--cluster needs Dask. {hint}") from None
    if services.workspace.git.run("rev-parse", "--is-shallow-repository") == "true":
        raise Refused("A shallow clone cannot be sent to a cluster. Run `git fetch --unshallow`.")
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise Refused(f"Cannot reach a Dask scheduler at {address}: {error}. Check the address.") from None
    with client:
        yield ClusterExecutor(client, services)


class ClusterExecutor(Executor):
    """Runs each step on a worker. A step needs no earlier state, so Dask can retry it on another worker."""

    def __init__(self, client: Any, services: Services) -> None:
        super().__init__(services)
        self._client = client
        self._git = QuietGit(services.workspace.root)

    def work(self, job: AttemptJob, reporter: Reporter) -> Worked:
        worked, bundle, proposals, notes = self._submit(_work, job, reporter)
        if bundle:
            _unbundle(self._git, bundle)
        tree = worktree_of(self._workspace, job.run)
        tree.git.run("reset", "--quiet", "--hard", worked.commit)
        with self._services.open_checkout(tree.path) as project:
            for proposal in proposals:
                project.memory.raw.proposals.add(proposal)
            project.memory.store.copy_working(notes)
        return worked

    def verify(self, job: AttemptJob, reporter: Reporter) -> list[CheckResult]:
        return self._submit(_verify, job, reporter)

    def _submit(
        self,
        step: Callable[[AttemptJob, bytes, type[Services], str], Result],
        job: AttemptJob,
        reporter: Reporter,
    ) -> Result:
        bundle = self._git.raw("bundle", "create", "--quiet", "-", f"refs/heads/{job.run.branch}")
        if len(bundle) > _MAX_BUNDLE_BYTES:
            raise Refused("This branch's history is over 1 GB, too much to send to a cluster. Run it here.")
        key = f"moorline-{job.run.id}-{digest(str(time.time_ns()), 8)}"
        self._client.subscribe_topic(key, lambda event: reporter.say(*event[1]))
        future = self._client.submit(step, job, bundle, type(self._services), key, key=key)
        try:
            while not future.done():
                reporter.raise_if_stopped()
                time.sleep(0.1)
            result: Result = future.result()
        except Exception as error:
            if isinstance(error, Refused) or reporter.stopped():
                reporter.raise_if_stopped()
                raise
            message = " ".join(f"{type(error).__name__}: {error}".split())[:300]
            raise Refused(f"The cluster failed ({message}). Check its workers, then retry.") from error
        finally:
            future.release()
            if self._client.status == "running":
                self._client.unsubscribe_topic(key)
        return result


def _work(job: AttemptJob, bundle: bytes, services_class: type[Services], key: str) -> _Returned:
    with _unpacked(job, bundle, services_class) as (services, here):
        tree = worktree_of(services.workspace, here.run)
        tree.open(job.run.commit)
        worked = Executor(services).work(here, _reporter_on_worker(key))
        git = QuietGit(services.workspace.root)
        new = [f"refs/heads/{job.run.branch}", f"^{job.run.commit}"]
        is_known = git.contains(job.run.commit, worked.commit)
        commits = b"" if is_known else git.raw("bundle", "create", "--quiet", "-", *new)
        with services.open_checkout(tree.path) as project:
            raw = project.memory.raw
            notes = {id: (raw.read(WORKING, id) or b"").decode() for id in raw.stored_ids(WORKING)}
            return _Returned(worked, commits, raw.proposals.pending(), notes)


def _verify(job: AttemptJob, bundle: bytes, services_class: type[Services], key: str) -> list[CheckResult]:
    with _unpacked(job, bundle, services_class) as (services, here):
        return Executor(services).verify(here, _reporter_on_worker(key))


@contextmanager
def _unpacked(
    job: AttemptJob, bundle: bytes, services_class: type[Services]
) -> Iterator[tuple[Services, AttemptJob]]:
    """Make a temporary repository on this worker's disk, for one step."""
    from distributed import get_worker

    with tempfile.TemporaryDirectory(dir=get_worker().local_directory, ignore_cleanup_errors=True) as name:
        folder = Path(name).resolve()
        (folder / "repository").mkdir()
        git = QuietGit(folder / "repository")
        git.run("init", "--quiet", "--template=")
        _unbundle(git, bundle)
        workspace = Workspace(git.folder)
        workspace.home = folder
        with services_class(workspace, None) as services:
            # A person trusted these settings where the run was started.
            settings_at(workspace, job.run.settings_from).record_trust()
            yield services, job._replace(run=job.run._replace(worktree=str(place_for(workspace, job.run.id))))


def _unbundle(git: QuietGit, bundle: bytes) -> None:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "code.bundle")
        file.write_bytes(bundle)
        git.run("bundle", "unbundle", str(file))


def _reporter_on_worker(key: str) -> Reporter:
    from distributed import get_worker

    worker = get_worker()

    def unwanted() -> bool:
        # Dask cannot interrupt a thread. It marks the task when its client releases it, or dies.
        task = worker.state.tasks.get(key)
        return task is None or task.state not in ("executing", "long-running", "resumed")

    return Reporter(lambda kind, text: worker.log_event(key, (kind, text)), unwanted)
