import json
import shutil
import subprocess
import sys
import sysconfig
import threading
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest

from moorline import NotAllowed, Refused
from moorline.upkeep import installation
from tests.scratch import Repo

SOURCE = Path(__file__).parents[2]


def test_no_source_is_guessed_and_agents_are_authorised_first(repo, project):
    with pytest.raises(Refused, match="not installed from a git URL"):
        project.updates.apply()
    agent = repo.open("bot", trust="trusted-local").updates
    for attempt in (agent.apply, agent.check, agent.enable):
        with pytest.raises(NotAllowed):
            attempt()


@pytest.fixture
def index(project):
    """A private package index on loopback, set as the source."""
    files = ["moorline-8.0-py3-none-any.whl", "moorline-8.1rc1.tar.gz"]
    links = (
        "".join(f'<a href="{name}">{name}</a>' for name in files) + "<a data-yanked>moorline-9.0.tar.gz</a>"
    )

    class Page(BaseHTTPRequestHandler):
        def do_GET(self):
            is_known = self.headers["Authorization"] == f"Basic {b64encode(b'me:FAKE@PASS123').decode()}"
            self.send_response(200 if is_known and self.path == "/index/moorline/" else 401)
            self.end_headers()
            self.wfile.write(links.encode())

    with HTTPServer(("127.0.0.1", 0), Page) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        url = f"http://me:FAKE%40PASS123@127.0.0.1:{server.server_port}/index"
        project.config.set("update.index", url, "user")
        yield url
        server.shutdown()


def test_checks_are_off_until_enabled_then_cached_and_reach_agents(repo, project, index):
    assert project.updates.due_check() is None
    project.updates.enable()
    with ThreadPoolExecutor() as pool:
        pool.submit(project.updates.due_check()).result()
    assert (project.updates.status().latest, project.updates.due_check()) == ("8.0", None)
    assert "Moorline 8.0 is out" in repo.open("bot").lifecycle.start("one")
    project.updates.channel("preview")
    assert project.updates.check().latest == "8.1rc1"

    project.config.set("update.index", f"{index}/gone", "user")
    project.updates.due_check()()
    assert not project.updates.status().available and project.updates.due_check() is None
    refused = repo.cli("update", "check")
    assert "401" in refused.err
    assert "PASS123" not in refused.err + repo.cli("update", "status").out
    assert "PASS123" not in (project.workspace.home / "update.json").read_text()


def test_what_an_earlier_source_offered_is_forgotten(repo, project, index):
    project.updates.enable()
    assert project.updates.check().available
    project.config.set("update.index", None, "user")
    status = project.updates.status()
    assert (status.source, status.latest, status.checked, status.available) == ("", "", "", False)
    assert project.updates.due_check() is None and "is out" not in repo.open("bot").lifecycle.start("one")


def test_on_windows_the_command_is_given_and_not_run(project, index, monkeypatch):
    monkeypatch.setattr("moorline.upkeep.updates.sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr("moorline.upkeep.installation.install", lambda *_: pytest.fail("It installed."))
    with pytest.raises(Refused, match=r"Close your agents, then run: .* install .*==8\.0"):
        project.updates.apply()


def test_the_self_test_writes_to_no_repository_around_it(repo, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(repo.root))
    installation.install(["git", "version"], installation.installed().version)
    assert not repo.git("status", "--porcelain")


@pytest.mark.soak
def test_a_real_update_and_a_real_rollback(repo, tmp_path):
    upstream = Repo.create(tmp_path / "upstream")
    shutil.copytree(SOURCE / "src", upstream.root / "src", ignore=shutil.ignore_patterns("__pycache__"))
    upstream.write({"README.md": ""})

    def release(version):
        text = (SOURCE / "pyproject.toml").read_text()
        upstream.write({"pyproject.toml": text.replace('\nversion = "', f'\nversion = "{version}"  # "', 1)})
        upstream.commit()
        upstream.git("tag", "-am", version, f"v{version}")

    release("1.0")
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    # The dependencies are borrowed from this environment, so that only Moorline is installed.
    (site,) = (tmp_path / "venv").glob("lib/*/site-packages")
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    subprocess.run([tmp_path / "venv/bin/pip", "install", "-q", f"git+{upstream.root.as_uri()}"], check=True)

    def update(*arguments):
        ran = subprocess.run(
            [tmp_path / "venv/bin/moorline", "update", *arguments, "--json"],
            cwd=repo.root,
            capture_output=True,
        )
        assert ran.stdout, ran.stderr
        return json.loads(ran.stdout)

    release("1.1")
    assert (update("apply")["ok"], update("status")["installed"]) == (True, "1.1")
    upstream.write({"src/moorline/memory/verdicts.py": "raise RuntimeError('a broken release')"})
    release("1.2")
    failed = update("apply")
    assert (failed["ok"], update("status")["installed"]) == (False, "1.1")
    assert "a broken release" in failed["detail"]
    assert "Rolled back" in repo.cli("audit", "--action", "update").out


def test_a_pinned_version_is_the_only_one_offered(repo, project, index):
    assert repo.cli("update", "channel", "nightly").code == 2
    assert project.updates.channel("v8.1RC1").channel == "8.1rc1"
    assert (project.updates.check().latest, project.updates.status().available) == ("8.1rc1", True)
    project.updates.channel("7.7")
    assert not project.updates.check().available
    assert "There is no version 7.7" in repo.cli("update", "apply").err
    project.updates.channel(project.updates.status().installed)
    assert "up to date" in project.updates.apply().detail
