import os
import sys

import pytest

from moorline.runs.process import Reporter, execute
from tests.runs.crew import is_alive


def run(code, folder, limit="1m", stdin=""):
    said = []
    reporter = Reporter(lambda _, text: said.append(text), lambda: False)
    command = [sys.executable, "-S", "-u", "-c", code] if isinstance(code, str) else code
    return execute(command, folder, os.environ, limit, reporter, stdin=stdin), said


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux hands over processes that leave their group")
def test_no_process_outlives_the_command(tmp_path):
    code = "from subprocess import *\nfor own in (0, 1): print(Popen(['sleep', '600'], start_new_session=own).pid)"
    ended, pids = run(code, tmp_path)
    assert not ended.problem and len(pids) == 2 and not any(map(is_alive, pids))


def test_input_that_is_never_read_blocks_nothing(tmp_path):
    assert run("print('Đ 缓存'.encode().hex())", tmp_path, stdin="缓" * 500_000)[0] == (
        "",
        "Đ 缓存".encode().hex(),
    )


def test_a_descendant_that_holds_the_unread_input_does_not_hold_up_the_end(tmp_path):
    code = "import subprocess, sys; subprocess.Popen([sys.executable, '-S', '-c', 'import time; time.sleep(600)'])"
    assert not run(code, tmp_path, "20s", stdin="x" * 1_000_000)[0].problem


def test_a_flood_of_output_is_bounded(tmp_path):
    ended, said = run("for n in range(1500): print(n, 'x ' * 1000)\nraise SystemExit(4)", tmp_path)
    assert ended.problem == "It exited with code 4." and "1499 x" in ended.tail and len(ended.tail) <= 4000
    assert len(said) < 1100 and "not logged" in said[-1]


def test_a_secret_over_several_lines_is_masked(tmp_path):
    key = (
        "-----BEGIN RSA PRIVATE"
        + " KEY-----\nMIIEowIBAAKCAQEA7bq98s1Lz\nQmFzZTY0\n-----END RSA PRIVATE KEY-----"
    )
    ended, said = run("print(open(0).read())", tmp_path, stdin=f"a\n{key}\n<private>\nb\n</private>c")
    assert said == ["a", "[redacted]", "c"] and ended.tail == "a\n[redacted]\nc"


def test_a_missing_program_is_named(tmp_path):
    assert "Cannot start no-such-program" in run(["no-such-program"], tmp_path)[0].evidence
