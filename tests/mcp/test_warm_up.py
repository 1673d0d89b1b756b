from moorline.mcp import warm_up
from moorline.storage import folder_watch


def test_warming_up_saves_and_counts_nothing(repo, project, monkeypatch):
    monkeypatch.setattr(folder_watch, "_inotify", None)
    folder_watch.enable()
    repo.write({"shop/limits.py": "def throttle():\n    pass\n"})
    project.memory.remember("`throttle` does not limit requests yet.", anchors=["shop/limits.py::throttle"])
    repo.commit()
    state = project.workspace.state.connection
    before = list(state.iterdump())
    for text in ("def throttle():\n    pass\n", "x = 1\n"):
        repo.write({"shop/limits.py": text})
        assert len(list(warm_up.steps(repo.open("bot")))) > 3
        assert repo.git("status", "--porcelain", ".moorline") == ""
        assert [line for line in state.iterdump() if line not in before and line.startswith("INSERT")] == []


def test_an_empty_project_can_be_warmed_up(project):
    assert list(warm_up.steps(project)) and project.memory.raw.list() == []
