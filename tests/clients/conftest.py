"""The real clients, each with a home of its own, a clean environment and no way out but the scripted model."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
import tomlkit

from tests.scratch import Repo

HERE = Path(__file__).parent
MODULES = Path(os.environ.get("TEST_CLIENTS_PREFIX", HERE.parents[1] / ".cache" / "clients")) / "node_modules"
# With install scripts off, Claude Code, Copilot and OpenCode must be started from their platform packages.
PROGRAMS = {
    "claude": "@anthropic-ai/claude-code-*/claude",
    "codex": ".bin/codex",
    "copilot": "@github/copilot-*-*/copilot",
    "gemini": ".bin/gemini",
    "opencode": "opencode-*-*/bin/opencode",
}
SECONDS = 300


class Exchange(NamedTuple):
    code: int
    output: str
    log: str
    requests: list[str]  # The bodies that the model got with tools, as JSON text.


class Stage:
    def __init__(self, name, repo, home, folder, isolation):
        self.name, self.repo, self.home = name, repo, home
        self._folder, self._isolation = folder, isolation
        with socket.create_server(("127.0.0.1", 0)) as free:
            self._port = free.getsockname()[1]
        for made in ("bin", "tmp"):
            (folder / made).mkdir()
        (folder / "bin" / name).symlink_to(self.find_program())
        (folder / "bin" / "node").symlink_to(shutil.which("node"))
        self.environment = {
            "PATH": os.pathsep.join([str(folder / "bin"), str(Repo.programs), os.defpath]),
            "HOME": str(home),
            "TMPDIR": str(folder / "tmp"),
            "PWD": str(repo.root),
            "MOORLINE_HOOK_TRACE": str(folder / "trace"),
            **{name: os.environ[name] for name in ("MOORLINE_HOME", "MOORLINE_HOOK_SECONDS")},
            **getattr(self, f"_point_{name}")(f"http://127.0.0.1:{self._port}"),
        }
        self.write_home("moorline/config.toml", {"search": {"model": "none"}})

    def find_program(self):
        program = min(MODULES.glob(PROGRAMS[self.name]), default=None)
        assert program, f"{self.name} is not installed. Run `make test-clients`."
        return program

    def hooks_answered_by(self):
        return (self._folder / "trace").read_text().splitlines()

    def write_home(self, path, settings):
        """Add to one of the user's settings files."""
        file = self.home / path
        file.parent.mkdir(parents=True, exist_ok=True)
        form = tomlkit if path.endswith(".toml") else json
        file.write_text(form.dumps({**(form.loads(file.read_text()) if file.exists() else {}), **settings}))

    def run(self, command, steps=(), prompt=""):
        log = self._folder / "requests.jsonl"
        log.write_text("")
        model = [sys.executable, HERE / "scripted_model.py", str(self._port), json.dumps(steps), log]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with subprocess.Popen(
            [*self._isolation, *model, *command],
            cwd=self.repo.root,
            env=self.environment,
            text=True,
            start_new_session=True,
            **pipes,
        ) as process:
            try:
                output, errors = process.communicate(prompt, timeout=SECONDS)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
                raise
        requests = [line for line in log.read_text().splitlines() if json.loads(line).get("tools")]
        return Exchange(process.returncode, output, f"{output[-6000:]}\n{errors[-3000:]}", requests)

    def _point_claude(self, url):
        quiet = ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_AUTOUPDATER", "DISABLE_TELEMETRY")
        return {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "scripted", **dict.fromkeys(quiet, "1")}

    def _point_codex(self, url):
        provider = {
            "name": "scripted",
            "base_url": f"{url}/v1",
            "env_key": "SCRIPTED",
            "wire_api": "responses",
        }
        settings = {
            "model": "gpt-5.5",
            "model_provider": "scripted",
            "check_for_update_on_startup": False,
            "analytics": {"enabled": False},
            "features": {"plugins": False, "apps": False},
            "model_providers": {"scripted": provider},
        }
        self.write_home(".codex/config.toml", settings)
        return {"SCRIPTED": "scripted"}

    def _point_copilot(self, url):
        return {
            "COPILOT_OFFLINE": "true",
            "COPILOT_AUTO_UPDATE": "false",
            "COPILOT_PROVIDER_BASE_URL": f"{url}/v1",
            "COPILOT_MODEL": "scripted",
        }

    def _point_gemini(self, url):
        settings = {
            "model": {"name": "gemini-2.5-pro"},
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False},
        }
        self.write_home(".gemini/settings.json", settings)
        return {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": "scripted"}

    def _point_opencode(self, url):
        options = {"baseURL": f"{url}/v1", "apiKey": "scripted"}
        provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"m": {"name": "m"}}}
        self.write_home(
            ".config/opencode/opencode.json", {"model": "scripted/m", "provider": {"scripted": provider}}
        )
        quiet = (f"OPENCODE_DISABLE_{what}" for what in ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS"))
        return {**dict.fromkeys(quiet, "1"), "npm_config_offline": "true"}


@pytest.fixture(scope="session")
def isolation():
    """The words that start a command in a network namespace of its own, where the system allows one."""
    for words in (["unshare", "--net"], ["unshare", "--net", "--map-root-user"]):
        if shutil.which("unshare") and subprocess.run([*words, "true"], capture_output=True).returncode == 0:
            return words
    return []


@pytest.fixture(params=PROGRAMS)
def stage(request, repo, home, tmp_path, isolation):
    return Stage(request.param, repo, home, tmp_path, isolation)
