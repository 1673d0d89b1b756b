import subprocess

import pytest

from moorline.code.index import CodeIndex
from moorline.code.sources import Overlay, WorkingTree
from moorline.core.workspace import Workspace


class Code:
    """A scratch git repository and its code index."""

    def __init__(self, root):
        self.root = root
        root.mkdir()
        self.git("init", "-q")
        self.workspace = Workspace(root)
        self.index = CodeIndex(self.workspace)

    def git(self, *arguments):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        subprocess.run(["git", *identity, *arguments], cwd=self.root, check=True, capture_output=True)

    def write(self, files):
        """Write each file, or delete it where its content is None."""
        for path, content in files.items():
            file = self.root / path
            if content is None:
                file.unlink()
            else:
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(content.encode() if isinstance(content, str) else content)
        return self.view()

    def view(self):
        return self.index.view()

    def fingerprint(self, path, text, name=""):
        view = self.index.view(Overlay(WorkingTree(self.workspace), {path: text.encode()}))
        return view.stamp(path, name).fingerprint

    def after(self, files, edits, anchor):
        """Stamp `path::name` in `files`, make the edits, and compare. An edit may be an (old, new) pair."""
        path, _, name = anchor.partition("::")
        stamp = self.write(files).stamp(path, name)
        for edited, edit in edits.items():
            if isinstance(edit, tuple):
                assert edit[0] in files[edited]
            self.write({edited: files[edited].replace(*edit) if isinstance(edit, tuple) else edit})
        return self.view().compare(path, name, stamp)

    def claim_after(self, files, edits, anchor, text, **options):
        """Like `after`, but record what `text` says about the anchor, and compare that."""
        path, _, name = anchor.partition("::")
        view = self.write(files)
        stamp = view.stamp(path, name)
        facts = view.claim_facts(path, name, stamp, text, **options)
        self.after(files, edits, anchor)
        return self.view().compare_claim(path, name, stamp, facts, text)

    def imports(self, files, path):
        """Each import of `path`, as its targets or else its kind and package."""
        view = self.write(files)
        found = view.imports(path)
        assert found == view.graph([path]).imports
        return {item.spec: list(item.targets) or f"{item.kind} {item.package}".strip() for item in found}


@pytest.fixture
def code(tmp_path):
    scratch = Code(tmp_path / "code")
    yield scratch
    scratch.workspace.close()
