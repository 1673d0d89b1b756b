import shutil

import pytest

from moorline import Refused
from moorline.exchange import intake
from moorline.exchange.trees import packed, read_tree
from moorline.memory.model import MAX_BYTES
from tests.scratch import Repo


@pytest.fixture
def private(repo):
    repo.commit()
    repo.open().memory.remember("My own note.", tier="private")
    return repo


def refused(repo, **options):
    return [f.path for f in repo.open().gate.check(**options).findings if f.rule == "private-backup"]


@pytest.mark.parametrize("name", ["backup.zip", "new/my [old] copy", "#1.tgz"])
def test_git_does_not_take_a_backup(private, name):
    private.open().exchange.export(private.root / name)
    assert (private.root / name).exists() and private.git("status", "--porcelain") == ""


def test_git_does_not_take_a_private_bundle_in_another_repository(private, tmp_path):
    other = Repo.create(tmp_path / "other")
    private.open().exchange.export(other.root / "bundle", format="okf", private=True)
    assert list(other.root.glob("bundle/my-own-note*")) and other.git("status", "--porcelain") == ""


def test_a_place_that_git_cannot_be_made_to_ignore_is_refused(private):
    private.write({".gitignore": "!*.zip\n"})
    for name, options in [("backup.zip", {}), ("shop", {"format": "okf", "private": True})]:
        with pytest.raises(Refused, match="outside the repository"):
            private.open().exchange.export(private.root / name, **options)
    assert private.git("status", "--porcelain") == "?? .gitignore"


@pytest.mark.parametrize("name", ["backup.zip", "backup.tar", "backup.tgz"])
def test_check_refuses_a_backup_that_was_copied_in_under_any_name(private, tmp_path, name):
    base = private.git("rev-parse", "HEAD")
    private.open().exchange.export(tmp_path / name)
    shutil.copy(tmp_path / name, private.root / "data.bin")
    assert refused(private) == ["data.bin"]
    private.git("add", "-A")
    assert private.cli("check", "--staged").code == 1
    private.commit()
    assert refused(private, base=base) == ["data.bin"]


def test_check_refuses_an_unpacked_backup(private, tmp_path):
    private.open().exchange.export(tmp_path / "backup.zip")
    private.write({f"old/{name}": data for name, data in read_tree(tmp_path / "backup.zip").items()})
    assert refused(private) == ["old/moorline-backup.json"]


def test_other_archives_and_a_backup_of_shared_memory_pass(repo, tmp_path):
    repo.open().memory.remember("Orders ship on Mondays.")
    repo.open().exchange.export(tmp_path / "backup.zip")
    files = {"private/key.md": b"text", "state.json": b'{"sessions": [1]}'}
    repo.write({name: packed(files, name) for name in ("a.zip", "a.tgz")})
    repo.write({"cut.zip": b"PK\x03\x04 cut", "cut.gz": b"\x1f\x8b cut"})
    shutil.copy(tmp_path / "backup.zip", repo.root)
    assert refused(repo) == []


def test_an_oversize_memory_is_left_out_before_it_is_redacted(project, tmp_path, monkeypatch):
    (tmp_path / "bundle").mkdir()
    (tmp_path / "bundle/big.md").write_text("---\ntype: fact\n---\n" + "x" * MAX_BYTES)
    monkeypatch.setattr(intake, "cleaned", None)
    for path in ("bundle/big.md", "bundle"):
        with pytest.raises(Refused, match="is larger than 10 MB"):
            project.exchange.import_(tmp_path / path)
    (left_out,) = project.exchange.import_(tmp_path / "bundle", format="okf").left_out
    assert "larger than 10 MB" in left_out.reason
