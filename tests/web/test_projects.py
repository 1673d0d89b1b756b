"""The list of projects."""

import pytest


def test_projects_are_listed_once_by_their_root_and_removed_by_name_or_folder(repo, tmp_path):
    (twin := tmp_path / "a" / "my shop").mkdir(parents=True)
    for folder in ([], ["shop"], [twin]):
        assert repo.cli("projects", "add", *folder).code == 0
    twin.rmdir()
    listed = repo.cli("projects", "list", "--json").json["projects"]
    assert {entry["path"]: entry["present"] for entry in listed} == {str(repo.root): True, str(twin): False}
    assert "More than one" in repo.cli("projects", "remove", "my shop").err
    assert repo.cli("projects", "remove", twin).code == repo.cli("projects", "remove", "my shop").code == 0
    assert "No listed project" in repo.cli("projects", "remove", "my shop").err
    assert "not a folder" in repo.cli("projects", "add", twin).err


@pytest.mark.parametrize(("text", "cause"), [("{", "Fix it"), ('{"version": 99}', "newer Moorline")])
def test_a_list_that_cannot_be_read_is_named_and_left_alone(repo, project, text, cause):
    project.projects.add()
    (file := project.workspace.home / "projects.json").write_text(text)
    ran = repo.cli("projects", "add")
    assert (ran.code, cause in ran.err, file.read_text()) == (2, True, text)
