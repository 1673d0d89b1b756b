"""Removing a worktree's folder."""

from moorline.runs.worktrees import _remove


def test_a_folder_is_removed_whole_and_no_link_in_it_is_followed(tmp_path):
    kept = tmp_path / "outside/one/two/kept.txt"
    tree = tmp_path / "tree"
    for file in (kept, tree / "a/b/c/file.txt", tree / "a/file.txt"):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("text")
    for link in ("link", "a/link", "a/b/link"):
        (tree / link).symlink_to(tmp_path / "outside", target_is_directory=True)
    _remove(tree)
    assert not tree.exists()
    assert kept.exists()
