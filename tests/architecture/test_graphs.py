"""The kept graph is always the one that would be worked out anew."""

import random

from moorline.code.graph_cache import GraphCache
from moorline.code.index import CodeView
from moorline.code.sources import WorkingTree
from moorline.storage import folder_watch

ALIAS = '{"compilerOptions": {"paths": {"@/*": ["%s/*"]}}}'
VERSIONS = {
    "app/a.py": ["", "import app.b\n", "\nfrom app import c\nimport yaml\n", "import lib\ndef broken(:\n"],
    "app/b.py": [None, "", "from . import a\n"],
    "app/c.py": [None, "import os\n"],
    "third/lib.py": [""],
    "web/main.ts": ["", "import '@/x'\n", "import './one/x'\n"],
    "web/one/x.ts": [""],
    "web/two/x.ts": [""],
    "web/tsconfig.json": ["{", ALIAS % "one", ALIAS % "two"],
    "j/A.java": ["import p.B;\n", "import q.B;\n"],
    "j/B.java": ["package p;\n", "package q;\n"],
    "Cargo.toml": ['[package]\nname = "m"\n'],
    "src/lib.rs": ["mod a;\nmod b;\n", '#[path = "b.rs"]\nmod a;\n'],
    "src/a.rs": ["", "use crate::b::B;\n"],
    "src/b.rs": ["pub struct B;\n", "use crate::a::A;\n"],
    ".moorline/config.toml": ["", '[code]\nsource_roots = ["third"]\n'],
}


def graphs(repo):
    with repo.open() as project:
        tree = WorkingTree(project.workspace)
        found = (
            GraphCache(project.workspace, project.code, tree).graph(tree.files()),
            project.code.view().graph(),
        )
    return [graph._replace(unparsable=sorted(graph.unparsable)) for graph in found]


def test_any_run_of_edits_gives_the_true_graph(empty_repo):
    chance = random.Random(1)
    empty_repo.write({path: versions[-1] for path, versions in VERSIONS.items()})
    edited = [path for path, versions in VERSIONS.items() if versions[1:]]
    for _ in range(120):
        path = chance.choice(edited)
        if (text := chance.choice(VERSIONS[path])) is None:
            (empty_repo.root / path).unlink(missing_ok=True)
        else:
            empty_repo.write({path: text})
        kept, true = graphs(empty_repo)
        assert kept == true, path


def test_only_the_changed_file_is_resolved_again(store, monkeypatch):
    store.write({f"shop/domain/m{number}.py": "" for number in range(9)})
    architecture = store.open().architecture
    assert architecture.check().findings == []
    asked, original = [], CodeView.graph
    monkeypatch.setattr(CodeView, "graph", lambda view, paths: asked.append(paths) or original(view, paths))
    assert architecture.check().findings == []
    store.write({"shop/billing/invoice.py": "import shop.web.urls\n"})
    assert [finding.rule for finding in architecture.check().findings] == ["forbidden"]
    assert asked == [["shop/billing/invoice.py"]]


def test_the_overview_keeps_up_with_a_watched_tree(store, monkeypatch):
    monkeypatch.setattr(folder_watch, "_inotify", None)
    folder_watch.enable()
    project = store.open()
    project.code.watch.start()

    def violations():
        return [violation.path for violation in project.architecture.overview().violations.new]

    assert violations() == []
    for path in ("shop/billing/pdf.py", "shop/billing/new/pdf.py"):
        store.write({path: "import shop.web.urls\n"})
        assert violations() == [path]
        (store.root / path).unlink()
        assert violations() == []
