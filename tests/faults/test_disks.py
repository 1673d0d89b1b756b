"""Full and read-only disks, and files that belong to someone else."""

import os
import shutil
import subprocess
from contextlib import contextmanager, suppress

import pytest

from moorline import Refused
from moorline.base.errors import explain
from tests.faults.shop import Shell, assert_sound, stock
from tests.scratch import SHOP, Repo

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions and limits")
NOBODY = 65534


@contextmanager
def mounted(folder, *arguments):
    if (
        not shutil.which("mount")
        or subprocess.run(["mount", *arguments, folder], capture_output=True).returncode
    ):
        pytest.skip("needs the right to mount")
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.fixture
def unprivileged():
    """What to put before a command, so that permissions bind it."""
    if os.geteuid():
        return ()
    prefix = ("setpriv", "--bounding-set=-all", "--inh-caps=-all")
    if not shutil.which("setpriv") or subprocess.run([*prefix, "true"], capture_output=True).returncode:
        pytest.skip("root cannot give up its rights here")
    return prefix


@pytest.fixture(params=["used", "new clone"])
def checkout(request, shop):
    if request.param == "used":
        return shop.root
    shop.git("clone", "-q", "--no-hardlinks", ".", "../clone")
    return shop.root.with_name("clone")


def assert_works_without_state(shell):
    shell.assert_reads()
    shell.assert_saves_a_draft()
    shell.assert_refused("Nothing was saved", "remember", "Ship it.", "--type", "task")
    shell.assert_refused("Nothing was saved", "remember", "Never ship.", "--type", "rule")


def test_a_git_folder_without_write_permission(checkout, unprivileged):
    subprocess.run(["chmod", "-R", "a-w", checkout / ".git"], check=True)
    assert_works_without_state(Shell(checkout, unprivileged))
    subprocess.run(["chmod", "-R", "u+w", checkout / ".git"], check=True)


def test_a_git_folder_mounted_read_only_with_a_damaged_index_and_a_writer_outside(shop):
    project = shop.open()
    index = project.workspace.index.path
    project.close()
    index.write_bytes(index.read_bytes()[:8192] + b"\xa5" * 200_000)
    project.audit.record("open")
    project.memory.store.copy_working({"note": "---\ntype: task\n---\nShip the refunds."})
    with mounted(shop.root / ".git", "-o", "bind,ro", shop.root / ".git"):
        assert_works_without_state(shell := Shell(shop.root))
        assert "Ship the refunds" in shell.run("moorline", "recall", "refunds").stdout


def test_a_repository_of_another_user(shop, unprivileged):
    if os.geteuid():
        pytest.skip("only root can give files away")
    shop.open().memory.remember("My signatures are my own business.", tier="private")
    shop.close()
    subprocess.run(["chown", "-R", str(NOBODY), shop.root], check=True)
    (shop.root / ".moorline/memory").chmod(0o777)
    assert_works_without_state(shell := Shell(shop.root, unprivileged))
    assert "business" not in shell.run("moorline", "recall", "signatures").stdout
    shell.assert_refused("safe.directory", "check")


@pytest.fixture
def small_disk(tmp_path):
    (folder := tmp_path / "disk").mkdir()
    with mounted(folder, "-t", "tmpfs", "-o", "size=6m", "tmpfs"):
        repo = Repo.create(folder / "shop")
        repo.write(SHOP)
        yield stock(repo)
        repo.close()


def fill(repo, leaving=0):
    with suppress(OSError), open(filler := repo.root.parent / "filler", "wb", buffering=0) as file:
        while True:
            file.write(bytes(65536))
    os.truncate(filler, filler.stat().st_size - leaving)
    return filler


def write_until_full(project):
    """The memories that were acknowledged. Each refusal must be one that a user can act on."""
    acknowledged, kinds = {}, [{}, {"type": "task"}, {"tier": "private"}, {"propose": True}]
    for number in range(16):
        text = f"Order {number} is late. " + "Very late. " * 300
        try:
            acknowledged[project.memory.remember(text.strip(), **kinds[number % 4]).id] = text.strip()
        except Exception as error:
            assert isinstance(error, Refused) or "disk space" in explain(error)
    return acknowledged


def assert_kept(project, acknowledged):
    waiting = {item.id: item.text for item in project.review.inbox().items}
    found = {result.id for result in project.memory.recall("order late", limit=50).results}
    for id, text in acknowledged.items():
        assert waiting.get(id) == text or (id in found and project.memory.get(id).text == text)
    assert project.memory.raw.problems() == []
    assert not list(project.root.rglob("*.moorline-tmp"))


@pytest.mark.parametrize("leaving", [0, 40_000, 100_000, 300_000, 700_000])
@pytest.mark.parametrize("running", [False, True], ids=["started full", "filled later"])
def test_a_full_disk_loses_nothing_and_reading_goes_on(small_disk, leaving, running):
    project = small_disk.open()
    if running:
        assert_sound(project)
    filler = fill(small_disk, leaving)
    acknowledged = write_until_full(project)
    assert len(acknowledged) < 16
    assert_sound(project)
    filler.unlink()
    assert_kept(small_disk.open(), acknowledged)


@pytest.mark.parametrize("leaving", [0, 100_000])
def test_hooks_on_a_full_disk(small_disk, leaving):
    fill(small_disk, leaving)
    Shell(small_disk.root).assert_reads()


def test_a_server_that_started_on_a_full_disk_saves_once_there_is_room(small_disk, monkeypatch):
    monkeypatch.setattr("moorline.storage.database._COPY_SECONDS", -1)
    filler, project = fill(small_disk), small_disk.open()
    with pytest.raises(Refused, match="Nothing was saved"):
        project.memory.remember("Ship it.", type="task")
    filler.unlink()
    assert (
        small_disk.open().memory.get(project.memory.remember("Ship it.", type="task").id).text == "Ship it."
    )


@pytest.mark.parametrize("most_bytes", [2000, 60_000, 250_000])
def test_a_limit_on_the_size_of_files_loses_nothing_and_reading_goes_on(shop, most_bytes):
    import resource

    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, before[1]))
    try:
        acknowledged = write_until_full(project := shop.open())
        assert_sound(project)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert len(acknowledged) < 16
    assert_kept(shop.open(), acknowledged)


def test_a_memory_that_may_not_be_read_is_named_and_stops_no_other(shop, unprivileged):
    shop.write({".moorline/memory/locked.md": "Signatures are locked away."})
    (shop.root / ".moorline/memory/locked.md").chmod(0)
    shell = Shell(shop.root, unprivileged)
    listed = shell.run("moorline", "list").stdout
    assert "no permission to read it" in listed and "fresh" in listed
    (shop.root / ".moorline/memory/locked.md").chmod(0o644)
    assert "locked away" in shell.run("moorline", "recall", "signatures").stdout
