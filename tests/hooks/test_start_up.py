"""What a hook without a server loads and leaves behind. Its time is mostly imports."""

import json
import os
import subprocess
import sys
from importlib.util import find_spec

import pytest
from platformdirs.macos import MacOS
from platformdirs.unix import Unix

import moorline
from moorline.base import library_answers
from moorline.base.deferred_imports import DEFERRED
from moorline.core.workspace import user_home
from moorline.hooks import faults
from tests.hooks.program import payload, run

# Prints the modules that were really loaded, just before the hook ends.
LIST_MODULES = """
import os, sys
def listing_exit(code, exit=os._exit):
    print(*(name for name, module in sys.modules.items() if "__file__" in vars(module)), file=sys.stderr, flush=True)
    exit(code)
os._exit = listing_exit
"""
NEVER_FOR_A_TOOL = {
    "hashlib",
    "numpy",
    "platformdirs",
    "shutil",
    "tempfile",
    "yaml",
    "moorline.agents.launching",
    "moorline.context.turn_end",
    "moorline.journal.sessions",
    "moorline.memory.store",
}


@pytest.mark.parametrize(
    ("step", "unneeded"),
    [
        ("before_read", {"difflib", "moorline.rules.guards", "moorline.shell.parser"}),
        ("before_edit", {"moorline.shell.parser", "moorline.journal.failures", "moorline.context.evidence"}),
        ("before_shell", {"moorline.code.index", "moorline.journal.failures", "moorline.journal.locks"}),
    ],
)
def test_a_tool_hook_loads_only_what_its_event_needs(repo, project, guarded, step, unneeded):
    done = run(repo, payload(repo, "claude", step), setup=LIST_MODULES)
    loaded = set(done.stderr.decode().split())
    assert "moorline.context.lifecycle" in loaded
    assert not (project.workspace.state_dir / faults.LOG_FILE).exists()
    # Python 3.12 and later import these two for the grammar of shell commands.
    for_the_grammar = {"shutil", "tempfile"} if step == "before_shell" else set()
    assert loaded & (NEVER_FOR_A_TOOL | unneeded) - for_the_grammar == set()


def test_the_next_hook_knows_the_rules_patterns_without_their_libraries(repo, project, noted):
    project.rules.add("Leave the notes alone.", protect=["*.txt"], deny_commands=["/make +deploy/"])
    edit = payload(repo, "claude", "before_edit")
    for imports_them in (True, False):
        done = run(repo, edit, setup=LIST_MODULES)
        assert b"Leave the notes alone" in done.stdout
        assert {"pathspec", "regex"} & set(done.stderr.decode().split()) == (
            {"pathspec", "regex"} if imports_them else set()
        )


def test_kept_answers_neither_open_a_guard_nor_outlast_its_pattern(repo, project, noted):
    saved = project.rules.add("Leave the notes alone.", protect=["*.md"])
    rule_file, edit = project.memory.raw.path("project", saved.id), payload(repo, "claude", "before_edit")
    assert b"deny" not in run(repo, edit).stdout
    rule_file.write_text(rule_file.read_text().replace("*.md", "*.txt"))
    assert b"Leave the notes alone" in run(repo, edit).stdout
    answers = project.workspace.local_dir / "cache/library-answers.json"
    for damaged in (answers.read_text()[:-9], "[]", ""):
        answers.write_text(damaged)
        assert b"Leave the notes alone" in run(repo, edit).stdout


def test_an_upgrade_of_a_library_drops_its_kept_answers(tmp_path, monkeypatch):
    library, asked = tmp_path / "slow_library.py", []
    library.write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    doubled = library_answers.from_library("slow_library")(lambda text: asked.append(text) or text * 2)
    for modified in (1, 1, 2):
        os.utime(library, (modified, modified))
        library_answers._code_version.cache_clear()
        with library_answers.kept_in(tmp_path / "answers.json"):
            assert (doubled("a"), doubled("b"), doubled("a")) == ("aa", "bb", "aa")
    assert asked == ["a", "b", "a", "b"]


def test_every_deferred_module_exists():
    assert [name for name in DEFERRED if not find_spec(name)] == []


def test_a_deferred_module_acts_as_the_real_one_in_the_usual_forms_of_import():
    script = """
import sys
from concurrent.futures import ThreadPoolExecutor
from moorline.base import deferred_imports
deferred_imports.enable()
import difflib, tempfile
import difflib
from moorline.search import words
assert "Stemmer" not in sys.modules and "__file__" not in vars(difflib)
with ThreadPoolExecutor(8) as pool:
    assert len(set(pool.map(lambda _: words.terms, range(8)))) == 1
from moorline.search.words import terms
assert terms is words.terms and "Stemmer" in sys.modules
tempfile.tempdir = "chosen"
assert tempfile.gettempdir() == "chosen" and not hasattr(difflib, "nothing")
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_plugin_or_workflow_gets_the_real_modules(tmp_path):
    plugin = tmp_path / "plugin.py"
    plugin.write_text(
        "import importlib.util\n"
        "import moorline.memory.settling as settling\n"
        "from ipaddress import *\n"
        "assert ip_address and settling.Decision and importlib.util.find_spec('difflib')\n"
    )
    script = f"""
from pathlib import Path
from moorline.base import deferred_imports
deferred_imports.enable()
import difflib
from moorline.core.plugins import load_module
load_module(Path({str(plugin)!r}))
assert difflib.SequenceMatcher
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_what_hooks_leave_in_the_log_is_kept_and_the_log_stays_short(repo, project, noted):
    log = project.workspace.state_file.with_name("state.db-wal")
    project.close()
    shorter_logs = "import moorline.storage.databases as databases; databases._MAX_LOG_BYTES_LEFT = 150_000"
    prompts, sizes = [f"Question {number}" for number in range(8)], []
    for prompt in prompts:
        run(repo, payload(repo, "claude", "prompt", prompt=prompt), setup=shorter_logs)
        sizes.append(log.stat().st_size if log.exists() else 0)
    assert min(sizes) == 0 < max(sizes) <= 150_000
    with moorline.open(repo.root) as reopened:
        logged = reopened.sessions.show("s1").log
    assert [entry.subject for entry in logged if entry.kind == "prompt"] == prompts


def test_a_rule_that_is_added_between_two_hooks_binds_the_second(repo, project, noted):
    project.close()
    call = payload(repo, "claude", "before_shell", tool_input={"command": "make deploy"})
    assert b"deny" not in run(repo, call).stdout
    with moorline.open(repo.root) as reopened:
        reopened.rules.add("Deploy from CI.", deny_commands=["make deploy"])
    assert "Deploy from CI" in json.loads(run(repo, call).stdout)["reason"]


@pytest.mark.skipif(os.name != "posix", reason="These are the folders of other systems")
@pytest.mark.parametrize(("platform", "folders"), [("linux", Unix), ("darwin", MacOS)])
def test_the_home_is_where_platformdirs_puts_it(monkeypatch, platform, folders):
    for name in ("MOORLINE_HOME", "XDG_DATA_HOME"):
        monkeypatch.delenv(name, raising=False)
    expected = folders("moorline", appauthor=False).user_data_path
    monkeypatch.setattr(sys, "platform", platform)
    assert user_home() == expected
