import io
import stat
import tarfile
import zipfile

import pytest

from moorline.exchange import trees
from tests.exchange.files import written

NOTE = b"---\ntype: Note\n---\nFine.\n"


def zipped(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in {"fine.md": NOTE, **members}.items():
            archive.writestr(name, data)
    return path


def tarred(path, name, **attributes):
    info = tarfile.TarInfo(name)
    for attribute, value in attributes.items():
        setattr(info, attribute, value)
    path.write_bytes(info.tobuf() + bytes(1024))
    return path


def assert_refused(repo, path, cause):
    ran = repo.cli("import", path, "--to", "memory")
    assert ran.code == 2 and cause in ran.err and ran.err.count("\n") == 1
    assert not repo.git("status", "--porcelain")


@pytest.mark.parametrize("name", ["../x.md", "a/../../x.md", "/x.md", "..\\x.md", "C:/x.md"])
def test_a_path_that_climbs_out_is_refused(repo, tmp_path, name):
    assert_refused(repo, zipped(tmp_path / "a.zip", {name: NOTE}), "climbs out")
    assert_refused(repo, tarred(tmp_path / "a.tar", name), "climbs out")


@pytest.mark.parametrize("type", [tarfile.SYMTYPE, tarfile.LNKTYPE, tarfile.CHRTYPE, tarfile.FIFOTYPE])
def test_links_and_devices_in_a_tar_are_refused(repo, tmp_path, type):
    assert_refused(repo, tarred(tmp_path / "a.tar", "x.md", type=type, linkname="y.md"), "link or a device")


def test_links_in_a_zip_or_a_folder_are_refused(repo, tmp_path):
    link = zipfile.ZipInfo("x.md")
    link.external_attr = stat.S_IFLNK << 16
    assert_refused(repo, zipped(tmp_path / "a.zip", {link: "fine.md"}), "link or a device")
    (written(tmp_path / "b", {"fine.md": NOTE}) / "x.md").symlink_to(repo.root / "pyproject.toml")
    assert_refused(repo, tmp_path / "b", "link or a device")


def test_limits_are_judged_before_any_member_is_read(repo, tmp_path, monkeypatch):
    bomb = zipped(tmp_path / "bomb.zip", {"zeros": bytes(33_000_000)})
    many = zipped(tmp_path / "many.zip", {f"{number}.md": NOTE for number in range(5)})
    monkeypatch.delattr(zipfile.ZipFile, "open")
    assert_refused(repo, bomb, "too large")
    assert_refused(repo, tarred(tmp_path / "a.tar", "x.md", size=10**9), "too large")
    with tarfile.open(tmp_path / "long.tar", "w", format=tarfile.PAX_FORMAT) as archive:
        archive.addfile(tarfile.TarInfo("x" * 100_000))  # The name goes into an extended header.
    with monkeypatch.context() as small:
        small.setattr(trees, "MAX_BYTES", 20_000)
        assert_refused(repo, tmp_path / "long.tar", "too large")
    monkeypatch.setattr(trees, "MAX_FILES", 5)
    assert_refused(repo, many, "more than 5 files")


def test_what_cannot_be_read_is_named(repo, tmp_path):
    cut = tmp_path / "cut.zip"
    cut.write_bytes(zipped(io.BytesIO(), {}).getvalue()[:-30])
    assert_refused(repo, cut, "not a whole zip")
    assert_refused(repo, zipped(tmp_path / "a.zip", {"a": "", "a/b.md": NOTE}), "both a file and a folder")
    assert_refused(repo, tmp_path / "absent", "no file or folder")
    assert_refused(repo, written(tmp_path / "text", {"a.txt": "Hello"}), "give --format")
    assert_refused(repo, repo.root, "whole project")
    odd = '{"format": "agent-kernel-export", "schemaVersion": 1, "data": {"memories": 3}}'
    assert_refused(repo, written(tmp_path / "k", {"e.json": odd}) / "e.json", "not laid out")
