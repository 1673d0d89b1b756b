"""A run's checks test the run's code, even if the user's own checkout is installed in editable mode."""

import json
import os
import subprocess
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.runs.crew import failures

CHECK = "python tests/check_tax.py"


@pytest.fixture
def site_packages(tmp_path, monkeypatch):
    """The packages folder of a real environment that comes first on PATH."""
    home = tmp_path / "environment"
    venv.create(home, symlinks=os.name != "nt")
    paths = sysconfig.get_paths("venv", vars={"base": home, "platbase": home})
    monkeypatch.setenv("PATH", paths["scripts"], prepend=os.pathsep)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    return Path(paths["purelib"])


@pytest.mark.parametrize("install", ["path file", "import hook", "variable"])
def test_a_check_imports_the_code_of_the_run(crew, repo, site_packages, monkeypatch, install):
    source = "." if install == "import hook" else "src"
    repo.write({f"{source}/tax.py": "RATE = 5\n", "tests/check_tax.py": "import tax\nassert tax.RATE == 5\n"})
    crew.configure(checks=[CHECK])
    if install == "variable":
        monkeypatch.setenv("PYTHONPATH", str(repo.root / source))
    elif install == "path file":
        (site_packages / "tax.pth").write_text(f"{repo.root / source}\n")
    else:
        (site_packages / "tax.pth").write_text(f"import sys; sys.path.append({str(repo.root)!r})\n")
        (site_packages / "tax-1.dist-info").mkdir()
        origin = {"url": repo.root.as_uri(), "dir_info": {"editable": True}}
        (site_packages / "tax-1.dist-info/direct_url.json").write_text(json.dumps(origin))
    subprocess.run(CHECK, shell=True, cwd=repo.root, check=True)

    broken = crew.run(f"write('{source}/tax.py', 'RATE = 4\\n')")
    assert "AssertionError" in failures(broken)[CHECK]
    assert not failures(crew.run(f"write('{source}/tax.py', 'RATE = 5\\nFREE = 0\\n')"))


@pytest.mark.skipif(os.name == "nt", reason="The shim is a shell script")
def test_the_agent_and_the_check_import_it_through_a_shim(crew, repo, site_packages, tmp_path, monkeypatch):
    programs, _, other_programs = os.environ["PATH"].partition(os.pathsep)
    shim = tmp_path / "manager/shims/python"
    shim.parent.mkdir(parents=True)
    shim.write_text(f'#!/bin/sh\nexec "{programs}/python" "$@"\n')
    shim.chmod(0o755)
    monkeypatch.setenv("PATH", f"{shim.parent}{os.pathsep}{other_programs}")
    repo.write({"src/tax.py": "RATE = 5\n", "tests/check_tax.py": "import tax\nassert tax.RATE == 5\n"})
    crew.configure(checks=[CHECK])
    (site_packages / "tax.pth").write_text(f"{repo.root / 'src'}\n")

    own_test = (
        "import subprocess\nsubprocess.run(['python', '-c', 'import tax; assert tax.RATE == 4'], check=True)"
    )
    failed = failures(crew.run(f"write('src/tax.py', 'RATE = 4\\n')\n{own_test}"))
    assert list(failed) == [CHECK] and "AssertionError" in failed[CHECK]
