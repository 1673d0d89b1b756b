"""Every test gets a home of its own and no agent's marker; `repo` is a real git repository."""

import os

import pytest

from moorline.core.actors import AGENT_MARKERS
from tests.scratch import SHOP, Repo


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    try:
        return (yield)
    except OSError as error:
        if getattr(error, "winerror", None) == 1314:
            pytest.skip("Windows makes symbolic links only in Developer Mode")
        raise


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("home")
    foreign = ("MOORLINE_", "GIT_", "GITHUB_", "XDG_", "CLAUDE", "CODEX_")
    for name in list(os.environ):
        if name in AGENT_MARKERS or name.startswith(foreign) or name == "PYTHONDONTWRITEBYTECODE":
            monkeypatch.delenv(name)
    (folder / ".gitconfig").write_text(
        "[user]\nname = tester\nemail = tester@example.invalid\n[init]\ndefaultBranch = main\n"
        "[core]\nfsync = none\n[gc]\nauto = 0\n"
    )
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("USERPROFILE", str(folder))
    monkeypatch.setenv(
        "WIN_PD_OVERRIDE_APPDATA", str(folder / "AppData")
    )  # platformdirs asks Windows itself.
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("MOORLINE_HOME", str(folder / "moorline"))
    monkeypatch.setenv("MOORLINE_SEARCH_MODEL", "none")
    monkeypatch.setenv("MOORLINE_HOOK_SECONDS", "60")  # A busy machine must not cut a hook short.
    monkeypatch.setenv("PATH", os.pathsep.join([str(Repo.programs), os.environ["PATH"]]))
    return folder


@pytest.fixture
def empty_repo(tmp_path):
    """A repository with no commits."""
    created = Repo.create(tmp_path / "my shop")
    yield created
    created.close()


@pytest.fixture
def repo(empty_repo):
    """A small Python shop, committed on main."""
    empty_repo.write(SHOP)
    empty_repo.commit("Open the shop")
    return empty_repo


@pytest.fixture
def project(repo):
    """The shop, opened by its owner."""
    return repo.open()
