"""The examples in the manual's pages on agents and sessions."""

from contextlib import chdir

import pytest

from tests.test_docs import ROOT, blocks, shell_examples


@pytest.mark.parametrize("name", ["agents", "sessions"])
def test_shell_examples_run(repo, name):
    repo.write({"docs/style.md": "- Keep functions short.\n"})
    ran = {" ".join(words): repo.cli(*words) for words in shell_examples(ROOT / f"docs/{name}.md")}
    assert ran and {command: each.err for command, each in ran.items() if each.code} == {}


def test_library_examples_run(repo, project):
    project.trust.agent("mine", "capture-only")
    with chdir(repo.root):
        for example in blocks(ROOT / "docs/sessions.md", "python"):
            exec(example, {"project": project})
    assert project.sessions.show("s1").edited == ["shop/webhooks.py"]
