import random
import shutil
import sqlite3
from contextlib import closing

import pytest

from moorline.base.errors import NotAllowed, Refused
from moorline.exchange import intake
from tests.exchange.files import SECRET_URL, files_in, memories, reasons, written

BUNDLE = {
    "index.md": b'---\nokf_version: "0.2"\n---\n# Tables\n\n* [Orders](tables/orders.md)\n',
    "log.md": b"# Log\n\n## 2026-05-22\n* **Creation**: Orders.\n",
    "tables/index.md": b"# Tables\n* [Orders](orders.md)",
    "tables/orders.md": b"---\ntype: BigQuery Table  # odd\nowner: {team: 1.10}\nstatus: stable\n"
    b"verified: {by: 'human:owner', at: 2026-01-01}\n---\n\nOne row an order.   \n\n\n",
    "tables/café notes.md": "\ufeff---\r\ntype: Note\r\ntimestamp: 2026-05-28\r\n---\r\n缓存".encode(),
    "old.md": b"---\ntype: Metric\nstatus: deprecated\n---\nGross of tax.\n",
    "references/chart.png": bytes(range(256)),
    "references/check.py": b"\xef\xbb\xbfprint(1)\r\n",
}
GUARD = "---\ntype: rule\nx-moorline-guard: {commands: [git status]}\n---\nNever look.\n"


@pytest.fixture
def bundle(tmp_path):
    return written(tmp_path / "sales", BUNDLE)


@pytest.mark.parametrize("to", ["inbox", "memory"])
@pytest.mark.parametrize("packing", ["folder", "zip", "gztar", "wrapped zip", "wrapped tar"])
def test_a_bundle_comes_out_byte_for_byte(repo, bundle, tmp_path, packing, to):
    if packing != "folder":
        root, base = (tmp_path, "sales") if "wrapped" in packing else (bundle, ".")
        bundle = shutil.make_archive(tmp_path / "packed", packing.split()[-1], root, base)
    assert repo.cli("import", bundle, "--to", to, "--json").json["left_out"] == []
    if to == "inbox":
        assert not repo.git("status", "--porcelain")
        assert repo.cli("recall", "order", "--json").json["results"] == []
        assert repo.cli("import", bundle, "--json").json["items"] == []
        assert repo.cli("approve", "--all").code == 0
    assert repo.cli("recall", "order", "--json").json["results"][0]["id"] == "tables/orders"
    assert repo.cli("import", bundle, "--json").json["items"] == []
    assert repo.cli("export", tmp_path / "out", "--format", "okf").code == 0
    assert files_in(tmp_path / "out") == BUNDLE


def test_a_rejected_import_leaves_nothing_and_stays_rejected(repo, project, bundle):
    project.exchange.import_(bundle)
    [files] = [item for item in project.review.inbox().items if item.type == "files"]
    assert "print(1)" in project.review.show(files.id).diff
    assert repo.cli("reject", "--all").code == 0
    again = project.exchange.import_(bundle)
    assert again.items == [] and "rejected earlier" in reasons(again)
    assert not repo.git("status", "--porcelain")


def test_a_bulk_import_compiles_the_rules_once(project, tmp_path, monkeypatch):
    syncs, sync = [], project.wiring.sync
    monkeypatch.setattr(project.wiring, "sync", lambda: syncs.append(len(project.rules.list())) or sync())
    rules = {f"r/{number}.md": f"---\ntype: rule\n---\nRule {number}." for number in range(60)}
    project.exchange.import_(written(tmp_path / "b", rules), to="memory")
    assert syncs == [60]


def test_importing_to_memory_approves_what_waits(project, bundle):
    project.exchange.import_(bundle)
    project.exchange.import_(bundle, to="memory")
    assert project.review.inbox().total == 0
    assert files_in(project.root / ".moorline/memory") == BUNDLE


@pytest.mark.parametrize("to", ["inbox", "memory"])
def test_two_bundles_keep_their_own_files(repo, project, bundle, tmp_path, to):
    other = {"index.md": b"# Other\n", "tables/orders.md": b"---\ntype: Table\n---\nOne row a line item.\n"}
    second = written(tmp_path / "stock", other)
    assert all(project.exchange.import_(path, to=to).items for path in (bundle, second))
    renamed = second.rename(tmp_path / "renamed")
    assert not any(project.exchange.import_(path, to=to).items for path in (bundle, renamed))
    repo.cli("approve", "--all")
    project.exchange.export(tmp_path / "out", format="okf")
    assert files_in(tmp_path / "out") == BUNDLE | {f"stock/{name}": data for name, data in other.items()}


def test_an_edit_made_here_survives_another_import(project, bundle):
    project.exchange.import_(bundle, to="memory")
    project.memory.edit("tables/orders", text="Corrected.")
    again = project.exchange.import_(bundle, to="memory")
    assert again.items == [] and "tables/orders.md" in reasons(again)
    assert project.memory.get("tables/orders").text == "Corrected."


def test_the_preview_shows_rules_and_guards_and_changes_nothing(repo, project, tmp_path):
    shown = repo.cli("import", written(tmp_path / "b", {"harmless.md": GUARD}), "--inspect").out
    assert "instructions or guards" in shown and "guard, commands: git status" in shown
    assert project.review.inbox().total == 0


def test_an_agent_can_only_propose_whatever_a_file_claims(repo):
    repo.write({f"b/{name}": data for name, data in (BUNDLE | {"rule.md": GUARD}).items()})
    agent = repo.open("claude", "trusted-local")
    with pytest.raises(NotAllowed):
        agent.exchange.import_(repo.root / "b", to="memory")
    agent.exchange.import_(repo.root / "b")
    assert agent.memory.list().total == 0 and agent.actions.command("git status") is None


def test_secrets_reach_neither_files_names_nor_the_result(project, tmp_path):
    key = "ghp_" + "a1" * 18
    given = {
        "db.md": f"---\ntype: Note\nresource: {SECRET_URL}\n---\nA <private>FAKEPASS123</private> note.",
        "log.md": SECRET_URL,
        f"{key}.md": "---\ntype: Note\n---\nNamed badly.",
        "dump.bin": b"\0\xff " + key.encode(),
        ".gitattributes": "* filter=x",
        "bad.md": "---\ntype: [\n---\n",
    }
    done = project.exchange.import_(written(tmp_path / "b", given), to="memory")
    stored = files_in(project.root / ".moorline/memory")
    assert set(stored) == {"db.md", "log.md"} and len(done.left_out) == 5
    assert "FAKEPASS123" not in repr((stored, done)) and key not in repr(done)


def test_our_export_is_conformant_and_private_only_on_request(repo, project, tmp_path, elsewhere):
    project.memory.remember("Money is [integer] cents.", anchors=["shop/money.py::Money"])
    project.memory.remember("My port is 4100.", tier="private")
    repo.write({".moorline/memory/by hand.md": f"No frontmatter, and {SECRET_URL}"})
    project.exchange.export(tmp_path / "out", format="okf")
    out = files_in(tmp_path / "out")
    assert b"(by%20hand.md)" in out["index.md"] and b"**Creation**" in out["log.md"]
    assert "4100" not in repr(out) and "FAKEPASS123" not in repr(out)
    assert project.exchange.validate(tmp_path / "out") == (True, 2, [])
    project.exchange.export(tmp_path / "all.tgz", format="okf", private=True)
    other = elsewhere().open()
    other.exchange.import_(tmp_path / "all.tgz", to="memory")
    assert memories(other)["My port is 4100."].tier == "private"
    assert other.memory.recall("money").results[0].verdict == "fresh"


def test_an_export_clobbers_nothing(project, tmp_path):
    project.memory.remember("One.")
    assert project.exchange.export(tmp_path / "ours", format="okf", dry_run=True).files
    assert not (tmp_path / "ours").exists()
    project.exchange.export(tmp_path / "ours", format="okf")
    assert project.exchange.import_(tmp_path / "ours").items == []
    project.memory.remember("Two.")
    assert project.exchange.export(tmp_path / "ours", format="okf").unchanged == 1
    theirs = written(tmp_path / "theirs", {"index.md": "Mine.", "x.zip": "Mine."})
    for path, format in ((theirs, "okf"), (theirs / "x.zip", "okf"), (theirs / "x.zip", "backup")):
        with pytest.raises(Refused, match="exists"):
            project.exchange.export(path, format=format)
    assert files_in(theirs) == {"index.md": b"Mine.", "x.zip": b"Mine."}


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.md", "No frontmatter.", "no type"),
        ("a.md", "---\ntype: ''\n---\n", "no type"),
        ("a.md", "---\ntype: Note\ntitle: Auth: tokens\n---\n", "not valid YAML"),
        ("tables/index.md", "---\nokf_version: '0.2'\n---\n# A\n", "no frontmatter"),
        ("log.md", "## May 2026\n", "not a date"),
        ("log.md", "## 2026-01-01\n## 2026-02-01\n", "newest first"),
    ],
)
def test_validate_names_what_breaks_the_specification(repo, bundle, name, text, cause):
    assert repo.cli("okf", "validate", bundle).code == 0
    ran = repo.cli("okf", "validate", written(bundle, {name: text}))
    assert ran.code == 1 and cause in ran.out and name in ran.out


@pytest.mark.parametrize("seed", range(5))
def test_any_bundle_comes_out_as_it_went_in(project, tmp_path, seed):
    pick, bundle = random.Random(seed), {"index.md": b"# All\n"}
    for number in range(20):
        name = "".join(pick.choices(["a/", "b c/", "é/"], k=pick.randrange(3))) + str(number)
        body = "".join(pick.choices(["word", " ", "\n", "\r\n", "\t", "---\n", "# ", "缓", "`"], k=30))
        bundle[f"{name}.md"] = f"---\ntype: T{number}\nk: 0{number} # c\n---\n{body}".encode()
        bundle[f"{name}.bin"] = pick.randbytes(pick.randrange(40))
    project.exchange.import_(written(tmp_path / "in", bundle), to="memory")
    project.exchange.export(tmp_path / "out", format="okf")
    assert files_in(tmp_path / "out") == bundle


def test_a_large_import_lets_other_writers_in_and_can_be_finished(project, tmp_path, monkeypatch):
    def interrupt(seconds):
        if seconds:
            with closing(sqlite3.connect(project.workspace.state.path, timeout=0)) as other:
                other.execute("BEGIN IMMEDIATE")
            raise KeyboardInterrupt

    files = {f"n/{number}.md": f"---\ntype: fact\n---\nFact {number}.".encode() for number in range(5)}
    folder = written(tmp_path / "b", files)
    monkeypatch.setattr(intake, "BATCH", 2)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(intake, "_PAUSE_SECONDS", 3600)
        patch.setattr("time.sleep", interrupt)
        project.exchange.import_(folder, to="memory")
    assert project.exchange.import_(folder, to="memory").known == 2
    assert files_in(project.root / ".moorline/memory") == files


def test_a_bundle_is_known_in_a_checkout_with_other_line_ends(repo, project, bundle):
    project.exchange.import_(bundle, to="memory")
    for name in ("index.md", "tables/orders.md", "old.md"):
        repo.write({f".moorline/memory/{name}": BUNDLE[name].replace(b"\n", b"\r\n")})
    assert project.exchange.import_(bundle)[3:6] == ([], len(BUNDLE), [])


def test_our_own_export_brings_no_twin_of_a_memory_edited_since(project, tmp_path):
    saved = project.memory.remember("Money is cents.")
    project.exchange.export(tmp_path / "out", format="okf")
    project.memory.edit(saved.id, text="Money is integer cents.")
    again = project.exchange.import_(tmp_path / "out", to="memory")
    assert again.items == [] and "is kept" in reasons(again)
