import pytest

from moorline.base.errors import Refused
from moorline.code.sources import Commit, Overlay, Staged, WorkingTree
from moorline.core.workspace import Workspace


def sources(code):
    return WorkingTree(code.workspace), Staged(code.workspace), Commit(code.workspace, "HEAD")


def commit(code):
    code.git("add", "-A")
    code.git("commit", "-qm", "Change")


def test_each_source_has_its_own_version(code):
    code.write({"é dir/a b.py": "committed", "old": "", ".gitignore": "*.log"})
    commit(code)
    code.write({"é dir/a b.py": "staged"})
    code.git("add", "-A")
    code.write({"é dir/a b.py": "edited", "old": None, "new": "", "x.log": ""})
    tree, staged, head = sources(code)
    assert [s.read("é dir/a b.py") for s in (tree, staged, head)] == [b"edited", b"staged", b"committed"]
    assert tree.files() == [".gitignore", "new", "é dir/a b.py"]
    assert staged.files() == head.files() == [".gitignore", "old", "é dir/a b.py"]
    for source in (tree, staged, head):
        assert source.is_folder("é dir")
        assert source.entries("é dir") == {"a b.py": False}
        assert not source.is_folder(".gitignore")
        assert source.read("é dir") is source.read("missing") is None


def test_reads_stay_inside_the_repository(code, tmp_path):
    (tmp_path / "outside").write_text("secret")
    code.write({"sub/inside": "ours"})
    links = {"out": "../outside", "up": "..", "in": "sub/inside", "loop": "loop", "meta": ".git/config"}
    for name, target in links.items():
        (code.root / name).symlink_to(target)
    commit(code)
    paths = ["../outside", "sub/../../outside", str(tmp_path / "outside"), "out", "up/outside", "loop"]
    for source in sources(code):
        assert [p for p in (*paths, ".git/config", "meta", "a\0b", "x" * 5000) if source.read(p)] == []
        assert not source.is_folder("..")
        assert not source.entries("up")
        assert source.read("in") == b"ours"


def test_files_inside_a_submodule_are_read(code):
    code.write({"vendor/lib/a.py": "x = 1"})
    for arguments in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Start"]):
        code.git("-C", "vendor/lib", *arguments)
    code.git("submodule", "add", "./vendor/lib", "vendor/lib")
    commit(code)
    for source in sources(code):
        assert source.read("vendor/lib/a.py") == b"x = 1"
        assert source.is_folder("vendor/lib")
        assert source.is_folder("vendor")
        assert source.files() == [".gitmodules"]


def test_a_folder_without_git(tmp_path):
    for path in ("a.py", "node_modules/b.js", "build/c.py", "sub/d.py"):
        (tmp_path / path).parent.mkdir(exist_ok=True)
        (tmp_path / path).touch()
    (tmp_path / ".gitignore").write_bytes(b"\xef\xbb\xbfbuild/\r\n")
    assert WorkingTree(Workspace(tmp_path)).files() == [".gitignore", "a.py", "sub/d.py"]


def test_an_overlay_adds_and_replaces(code):
    code.write({"a": "old", "b": "kept"})
    overlay = Overlay(WorkingTree(code.workspace), {"a": b"new", "sub/c": b""})
    assert [overlay.read(path) for path in overlay.files()] == [b"new", b"kept", b""]
    assert overlay.entries("")["sub"] is overlay.is_folder("sub") is True


def test_an_unknown_commit_is_refused(code):
    with pytest.raises(Refused, match="nowhere"):
        Commit(code.workspace, "nowhere")


def test_the_git_process_ends_with_its_view(code):
    code.write({"a.py": "from b import N\ndef f(): return N", "b.py": "N = 1"})
    commit(code)
    view = code.index.view(Commit(code.workspace, "HEAD"))
    assert view.stamp("a.py", "f") == code.view().stamp("a.py", "f")
    process = view.source._blobs.process
    assert process.poll() is None
    del view
    assert process.returncode == 0


def test_files_are_listed_where_git_cannot_run(code, monkeypatch):
    code.write({"a/b.py": "", "x.log": "", ".gitignore": "*.log"})
    monkeypatch.setenv("PATH", "")
    assert WorkingTree(code.workspace).files() == [".gitignore", "a/b.py"]


def test_a_commit_can_be_limited_to_some_paths(code):
    code.write({"app/[id].ts": "a", "app/i.ts": "b", "c.ts": "c"})
    commit(code)
    limited = Commit(code.workspace, "HEAD", ["app/[id].ts", "new.ts"])
    assert (limited.files(), limited.read("app/[id].ts")) == (["app/[id].ts"], b"a")


def test_memories_are_not_listed_as_code(code):
    code.write({"a.py": "", ".moorline/memory/old.md": "", ".moorline/config.toml": ""})
    code.git("add", "-A")
    code.write({".moorline/memory/new.md": ""})
    for source in (WorkingTree(code.workspace), Staged(code.workspace)):
        assert source.files() == [".moorline/config.toml", "a.py"]
        assert source.read(".moorline/memory/old.md") == b""
        assert source.is_folder(".moorline/memory")


@pytest.mark.parametrize("index_option", ["--index-version=4", "--split-index"])
def test_a_tracked_file_that_gitignore_names_is_followed_in_every_index_format(code, index_option):
    files = {"app/use.py": "from app.version import N\ndef f(): return N", "app/version.py": "N = 1"}
    code.write({**files, "app/version.log": "", ".gitignore": "version.*"})
    code.git("add", "-f", *files)
    stamp = code.view().stamp("app/use.py", "f")
    code.git("update-index", index_option)
    assert code.view().compare("app/use.py", "f", stamp).state == "same"
    tree = WorkingTree(code.workspace)
    assert tree.is_tracked("app/version.py")
    assert tree.ignores("app/version.log")
    assert code.write({"app/version.py": "N = 2"}).compare("app/use.py", "f", stamp).state == "changed"


@pytest.mark.parametrize("index_option", ["--no-sparse-index", "--sparse-index"])
def test_files_outside_a_sparse_checkout_are_read_from_git(code, index_option):
    code.write(
        {"app/use.py": "from lib.conf import N\ndef f(): return N", "lib/conf.py": "N = 1", "app/x": ""}
    )
    (code.root / "lib/link.py").symlink_to("conf.py")
    commit(code)
    stamps = {ref: code.view().stamp(*ref) for ref in [("app/use.py", "f"), ("lib/conf.py", "N")]}
    code.git("sparse-checkout", "set", index_option, "app")
    assert not (code.root / "lib").exists()
    view = code.write({"app/x": None})
    assert {ref: view.stamp(*ref) for ref in stamps} == stamps
    assert view.source.files() == ["app/use.py", "lib/conf.py", "lib/link.py"]
    assert view.source.is_folder("lib")
    assert view.source.read("lib/link.py") == b"N = 1"
    assert view.source.read("app/x") is None


def test_listing_a_partial_clone_downloads_nothing(code, tmp_path):
    code.write({"top.py": "A = 1", "lib/conf.py": "N = 1"})
    commit(code)
    code.git("config", "uploadpack.allowFilter", "true")
    code.git("clone", "-q", "--sparse", "--filter=blob:none", code.root.as_uri(), str(tmp_path / "partial"))
    tree = WorkingTree(Workspace(tmp_path / "partial"))
    assert tree.files() == ["top.py"]
    assert tree.is_folder("lib")
