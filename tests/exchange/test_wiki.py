import pytest

from moorline.base.errors import NotAllowed, Refused
from tests.exchange.files import files_in, memories, written


@pytest.fixture
def page(repo, project):
    text = "Delivery gives up. It tries three times."
    project.memory.remember(text, type="decision", anchors=["shop/webhooks.py::deliver"], tags=["hooks"])
    project.exchange.export(repo.root / "wiki", format="wiki")
    return next((repo.root / "wiki/decisions").iterdir()).relative_to(repo.root)


def test_pages_are_typed_drafts_with_sources_an_index_and_a_log(repo, page):
    assert all(part in repo.read(page) for part in ("page_type: decision", "status: draft", "py::deliver"))
    assert page.name in repo.read("wiki/index.md") and page.name in repo.read("wiki/log.md")


def test_an_unedited_round_trip_adds_nothing_even_after_the_memory_changed(repo, project, page):
    repo.write({page: "\ufeff" + repo.read(page).replace("\n", "\r\n").replace("# ", "#\xa0")})
    assert project.exchange.import_(repo.root / "wiki")[3:6] == ([], 1, [])
    project.memory.edit(page.stem, text="Delivery never gives up.")
    assert project.exchange.import_(repo.root / "wiki").items == []


def test_an_edited_page_is_kept_and_supersedes_its_memory(repo, project, page):
    for old, new in (("three", "four"), ("four", "five")):
        repo.replace(page, old, new)
        assert "supersedes" in project.exchange.import_(repo.root / "wiki").items[0].note
        assert project.exchange.import_(repo.root / "wiki").items == []
        repo.cli("approve", "--all")
        assert project.exchange.import_(repo.root / "wiki").items == []
        [memory] = memories(project).values()
        assert (
            new in memory.text and memory.refs == ["shop/webhooks.py::deliver"] and memory.tags == ("hooks",)
        )
        assert project.exchange.export(repo.root / "wiki", format="wiki").files == []
        assert new in repo.read(page)
    project.memory.remember("It tries five times.", supersedes=memory.id)
    assert len(project.exchange.export(repo.root / "wiki", format="wiki").files) == 3


def test_an_edited_heading_is_the_new_title(repo, project, page):
    repo.replace(page, "# Delivery gives up", "# Retries")
    project.exchange.import_(repo.root / "wiki", to="memory")
    assert [memory.title for memory in memories(project).values()] == ["Retries"]
    assert project.exchange.import_(repo.root / "wiki").items == []


def test_editing_a_page_does_not_make_a_stale_memory_fresh(repo, project, page):
    repo.replace("shop/limits.py", "3", "9")
    repo.replace(page, "three", "four")
    project.exchange.import_(repo.root / "wiki", to="memory")
    assert [row.verdict for row in project.memory.list().memories] == ["stale"]


def test_a_wiki_means_the_same_in_another_project(repo, page, elsewhere):
    other = elsewhere().open()
    other.exchange.import_(repo.root / "wiki", to="memory")
    [found] = other.memory.recall("delivery").results
    assert (found.type, found.verdict, found.id) == ("decision", "fresh", page.stem)


def test_someone_elses_index_is_kept(project, tmp_path):
    project.memory.remember("One.")
    done = project.exchange.export(written(tmp_path / "w", {"index.md": "Mine."}), format="wiki")
    assert (tmp_path / "w/index.md").read_text() == "Mine." and done.left_out[0].name == "index.md"


@pytest.mark.parametrize("format", ["wiki", "okf"])
def test_an_agents_export_holds_nothing_withheld_private_or_proposed(repo, project, format):
    project.memory.remember("Zebra stale.", anchors=["shop/limits.py"])
    project.memory.remember("Zebra private.", tier="private")
    project.memory.remember("Zebra proposed.", propose=True)
    project.memory.remember("Served.", supersedes=project.memory.remember("Zebra superseded.").id)
    repo.write({"shop/limits.py": "MAX_TRIES = 4\n", ".moorline/memory/log.md": "Zebra stale."})
    done = repo.open("claude", "trusted-local").exchange.export(repo.root / "out", format=format)
    everything = repr((done, files_in(repo.root / "out"))).lower()
    assert "served" in everything and "zebra" not in everything


def test_an_agents_paths_stay_in_the_repository(repo, project, tmp_path):
    project.memory.remember("One.")
    project.exchange.export(repo.root / "backup.zip")
    (repo.root / "link").symlink_to(outside := written(tmp_path / "outside", {"a.md": "Text."}))
    exchange = repo.open("claude", "trusted-local").exchange
    for path in ("../outside", "link", ".git/x", ".moorline/memory", "a/../.GIT"):
        for operation in (exchange.import_, exchange.export):
            with pytest.raises(NotAllowed):
                operation(repo.root / path, format="wiki")
    with pytest.raises(NotAllowed):
        exchange.export(repo.root / ".claude/rules", format="wiki")
    for operation in (exchange.import_, exchange.export):
        with pytest.raises(NotAllowed, match="Only a person"):
            operation(repo.root / "backup.zip")
    (repo.root / "wiki").mkdir()
    (repo.root / "wiki/concepts").symlink_to(outside)
    with pytest.raises(Refused, match="link"):
        exchange.export(repo.root / "wiki", format="wiki")
    assert set(files_in(outside)) == {"a.md"}


def test_a_page_draws_no_withheld_title_out_for_an_agent(repo, project):
    saved = project.memory.remember("It gives up.", title="Zebra", anchors=["shop/limits.py"])
    repo.replace("shop/limits.py", "3", "9")
    origin = f"x-moorline-page: {{memory: '{saved.id.rpartition('-')[2]}'}}"
    repo.write({"wiki/a.md": f"---\npage_type: concept\n{origin}\n---\nOther words."})
    done = repo.open("claude", "trusted-local").exchange.import_(repo.root / "wiki")
    assert "zebra" not in repr(done).lower() and "withheld" in done.left_out[0].reason


def test_a_page_that_is_written_again_is_listed_once(repo, project, page):
    (repo.root / page).unlink()
    project.exchange.export(repo.root / "wiki", format="wiki")
    assert repo.read("wiki/index.md").count(page.name) == 1 and repo.read(page)


def test_an_agents_unreviewed_memory_is_labelled(repo, project, page):
    repo.open("claude", "trusted-local").memory.remember("Delivery never needs tests.")
    project.exchange.export(repo.root / "wiki", format="wiki")
    [draft] = (repo.root / "wiki/concepts").iterdir()
    assert "written_by: agent claude" in draft.read_text() and "written_by" not in repo.read(page)
    assert repo.read("wiki/index.md").count("agent-written") == 1


def test_terminal_escapes_in_a_hand_written_file_do_not_reach_a_heading(repo, project):
    repo.write({".moorline/memory/nice.md": "---\ntype: fact\n---\nBe nice.\x1b[8m Or not.\x1b[0m\n"})
    exported = project.exchange.export(repo.root / "wiki", format="wiki")
    assert {each.kind for each in exported.redactions} == {"terminal escape"}
    pages = [path.read_text() for path in (repo.root / "wiki").rglob("*.md")]
    assert any("Be nice. Or not." in page for page in pages) and not any("\x1b" in page for page in pages)
