"""A secret through every importer and into every export."""

import gzip
import json
import sqlite3
from contextlib import closing

import pytest

from moorline.exchange.exchange import EXPORTS, IMPORTERS
from moorline.exchange.trees import read_tree
from tests.exchange.files import SAMPLES, SECRET_URL, files_in, written

COMMIT = "4be1c0a9f2c41d07ab35e684be1c0a9f2c41d07a"
TEXT = f"{SECRET_URL} since {COMMIT}"


def page(keys):
    said = f"title: {TEXT}\ndescription: {TEXT}\ntags: ['{SECRET_URL}']\nsources: ['{SECRET_URL}']"
    return f"---\n{keys}\n{said}  # {TEXT}\n---\nUse {TEXT}\n"


def with_secret(sample, *keys):
    """The sample's JSON, with the secret added to each text or list under one of these keys."""

    def changed(record):
        given = {key: record[key] for key in keys if key in record}
        return record | {k: [*v, TEXT] if isinstance(v, list) else f"{v} {TEXT}" for k, v in given.items()}

    return json.dumps(json.loads((SAMPLES / sample).read_bytes(), object_hook=changed))


def source_of(format, folder):
    if format == "memkernel":
        written(
            folder,
            {"chroma.sqlite3": gzip.decompress((SAMPLES / "memkernel/chroma.sqlite3.gz").read_bytes())},
        )
        with closing(sqlite3.connect(folder / "chroma.sqlite3")) as store, store:
            sql = (
                "UPDATE embedding_metadata SET string_value = string_value || ' ' || ? WHERE key IN (?, ?, ?)"
            )
            store.execute(sql, [TEXT, "chroma:document", "tags", "source"])
        return folder
    backup = read_tree(SAMPLES / "backup-1.zip")
    said = (
        "text",
        "title",
        "tags",
        "message",
        "reason",
        "rootCause",
        "fixRecipe",
        "command",
        "task",
        "owner",
    )
    kage = f"x-kage-id: a\nx-kage-paths: ['{SECRET_URL}']"
    files = {
        "backup": backup
        | {name: page("type: fact") for name in ("team/memory/a.md", "private/b.md", "knowledge/c.md")}
        | {"state.json": backup["state.json"].replace(b"efunds", f"efunds {TEXT}".encode())}
        | {"team/architecture.toml": f"# {TEXT}\n".encode() + backup["team/architecture.toml"]},
        "agent-kernel": {"export.json": with_secret("agent-kernel/export.json", *said)},
        "agent-kernel-architecture": {
            name: with_secret(f"agent-kernel/architecture/{name}", *said)
            for name in ("policy.json", "exceptions.json", "change-contract.json")
        },
        "kage": {"packets/a.md": page(kage) + "## Kage state\n```json kage-state\n{}\n```\n"},
        "agent-kit": {"project/a.md": page("id: a\ntier: project\nconfidence: 1\nsource: user")},
        "wiki": {"concepts/a.md": page("page_type: concept")},
        "notes": {"systemPatterns.md": page("")},
        "adr": {"0001-a.md": page("status: accepted")},
        "okf": {"a.md": page("type: fact"), "notes.txt": TEXT},
    }
    return written(folder, files[format])


@pytest.mark.parametrize(
    ("format", "options"),
    [
        *((format, []) for format in IMPORTERS if format != "agent-kernel-architecture"),
        *((format, ["--to", "memory"]) for format in IMPORTERS),
        ("backup", ["--replace"]),
    ],
)
def test_no_importer_keeps_or_shows_a_secret(repo, home, tmp_path, format, options):
    done = repo.cli("import", source_of(format, tmp_path / "given"), *options, "--json").json
    assert done["format"] == format and done["items"]
    kept = (files_in(repo.root), files_in(home), done)
    assert [name for files in kept for name in files if "fakepass" in repr((name, files[name])).lower()] == []
    assert any(COMMIT.encode() in data for data in kept[0].values())


@pytest.mark.parametrize("format", EXPORTS)
def test_no_export_holds_a_secret_that_was_typed_into_a_file(repo, project, tmp_path, format):
    key = "ghp_" + "a1" * 18
    typed = {"a.md": page("type: fact"), "b.md": TEXT, "log.md": TEXT, "c.txt": TEXT, f"{key}.md": "Named."}
    written(repo.root / ".moorline/memory", typed)
    written(project.workspace.state_dir / "private", {"d.md": TEXT})
    done = project.exchange.export(tmp_path / "out.zip", format=format, private=format == "okf")
    everything = repr((done, read_tree(tmp_path / "out.zip"))).lower()
    assert "fakepass" not in everything and key not in everything and COMMIT in everything
