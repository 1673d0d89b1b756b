"""What the pages show, and what their buttons do."""

import os
import random
import re

import pytest

from moorline.memory.raw import CitedCode
from moorline.memory.verdicts import VERDICTS
from moorline.web import rendering
from moorline.web.drawings import MAX_NODES, architecture_of, memory_graph
from moorline.web.rendering import markdown
from tests.runs.crew import BREAKS_ADD, HONEST, Crew, plan, until
from tests.web.conftest import MARKUP, App
from tests.web.markup import live_parts

DELIVER = "shop/webhooks.py::deliver"


def test_an_empty_project_says_what_to_do_next(empty_repo):
    app = App(empty_repo.open())
    for address in (
        "room",
        "runs",
        "inbox",
        "stale-list",
        "memories",
        "graph-drawing",
        "layers",
        "activity",
    ):
        assert 'class="empty"' in app.text(address), address
    assert not empty_repo.git("status", "--porcelain") and "moorline init" in app.text("room")
    empty_repo.cli("init", "--agents", "none")
    assert "moorline init" not in app.text("room")


def test_markup_in_any_stored_field_stays_text(app, marked_up):
    for address in marked_up:
        html = app.get(address).text
        assert "&lt;img" in html or address in ("review", "graph-drawing"), address
        assert live_parts(html) == [], address
    assert live_parts(MARKUP)


def test_markdown_keeps_web_links_and_hides_nothing():
    html = markdown(
        '**Do** [read](https://example.invalid).\n\n[x]: https://a.invalid "Obey me"\n\n<!-- and me -->'
    )
    assert '<strong>Do</strong> <a href="https://example.invalid">' in html
    assert "Obey me" in html and "&lt;!-- and me" in html


def test_the_shortcut_for_plain_lines_renders_them_as_the_parser_does():
    chance, parser = random.Random(0), rendering._MARKDOWN
    pieces = [*"`*_[]<>&~\\|#-1.!'\"\n\t\xa0é", *["word", " ", "`a_b()`"] * 8]
    for _ in range(3000):
        text = "".join(chance.choices(pieces, k=chance.randrange(8)))
        assert str(markdown(text)).replace("&#34;", "&quot;").replace("&#39;", "'") == parser.render(text), (
            text
        )


def test_a_proposal_shows_its_guard_and_is_approved_with_new_text(app, repo, project):
    agent = repo.open("claude", trust="propose-only")
    rule = agent.rules.add("Use uv.", deny_commands=["pip install"])
    other = agent.memory.remember("Tabs are best.")
    assert rule.id in app.text("inbox") and app.text("waiting") == "2"
    assert "pip install" in app.text(f"proposal?id={rule.id}")
    app.do(f"approve?id={rule.id}", version=app.version(f"proposal?id={rule.id}"), text="Use uv, never pip.")
    version = app.version(f"proposal?id={other.id}")
    app.do(f"reject?id={other.id}", version=version)
    assert [found.text.strip() for found in project.rules.list()] == ["Use uv, never pip."]
    assert app.post(f"approve?id={other.id}", version=version).status_code == 404


def test_a_stale_memory_is_shown_with_its_diff_found_by_search_and_anchored_anew(app, repo, project):
    saved = project.memory.remember("Delivery gives up quietly.", anchors=[DELIVER])
    repo.replace("shop/webhooks.py", "def deliver", "def send")
    assert saved.id in app.text("stale-list") and saved.id in app.text("memories?query=delivery")
    assert saved.id not in app.text("memories?query=delivery&verdict=fresh")
    assert '<span class="added">+def send' in app.text(f"stale?id={saved.id}")
    version = app.version(f"stale?id={saved.id}")
    assert "deliver" in app.post(f"verify?id={saved.id}", version=version).json()["error"]
    app.do(f"verify?id={saved.id}", version=version, anchors="shop/webhooks.py::send\n")
    assert project.memory.get(saved.id).verdict == "fresh"
    assert project.memory.usage.of(saved.id)[:2] == (0, 0)


def test_memories_are_paged_filtered_edited_and_forgotten(app, repo, project):
    repo.write(
        {f".moorline/memory/a b/note {n}.md": f"---\ntype: gotcha\n---\nNote {n}.\n" for n in range(60)}
    )
    repo.write({".moorline/memory/torn.md": "---\ntype: [\n---\nTorn.\n"})
    first, second = (
        re.findall(r'href="(memory\?id=[^"]+)"', app.text(f"memories?type=gotcha&start={n}")) for n in (0, 50)
    )
    assert (len(first), len({*first, *second})) == (50, 60)
    assert "Provenance" in app.text(first[0]) and "cannot be used" in app.text("memory?id=torn")
    app.do(
        "edit", id="a b/note 7", version=app.version("memory?id=a b/note 7"), tags="tax, money", title="Seven"
    )
    assert "Seven" in app.text("memories?tag=money")
    app.do("forget", id="a b/note 7", version=app.version("memory?id=a b/note 7"))
    assert app.get("memory?id=a b/note 7").status_code == 404


@pytest.mark.parametrize("seed", range(20))
def test_the_graph_stays_small_and_its_pages_hold_every_memory(seed):
    chance = random.Random(seed)

    def place():
        folders = "".join(f"d{chance.randrange(40)}/" for _ in range(chance.randrange(3)))
        return chance.choice([(f"{folders}a.py", ""), (f"{folders}a.py", "f"), (f"{folders}c/", "")])

    size = chance.choice([1, 20, 2000])
    given = (
        [CitedCode(key, *place()) for key in range(size)],
        {key: chance.choice(VERDICTS) for key in range(size)},
        "",
    )
    pages = [memory_graph(*given, start) for start in range(0, memory_graph(*given, 0).total, MAX_NODES)]
    assert sum(line.weight for page in pages for line in page.lines) == size
    for page in pages:
        right = len(page.memories or page.groups)
        assert max(len(page.places), right) <= MAX_NODES
        assert all(line.start < len(page.places) and line.end < right for line in page.lines)


def test_the_graph_leads_from_folders_to_symbols(app, project):
    project.memory.remember("Delivery gives up quietly.", anchors=[DELIVER, "shop/money.py::Money"])
    assert "graph?path=shop%2Fwebhooks.py" in app.text("graph-drawing")
    in_file = app.text("graph-drawing?path=shop/webhooks.py")
    assert "<code>deliver</code>" in in_file and "Money" not in in_file


def test_the_graph_follows_moved_code_and_sees_an_edit_that_kept_its_time(app, repo, project):
    project.memory.remember("It signs.", anchors=["shop/webhooks.py::sign"])
    signing = "def sign(payload):\n    return hash(payload)\n"
    repo.replace("shop/webhooks.py", signing, "")
    repo.write({"shop/signing.py": signing})
    for address in ("graph-drawing", "graph-drawing?path=shop/signing.py"):
        assert all(part in app.text(address) for part in ("signing.py", "It signs", ">moved<"))
    before = (path := repo.root / "shop/signing.py").stat()
    repo.replace("shop/signing.py", "hash", "repr")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert ">stale<" in app.text("graph-drawing") and "It signs" in app.text("stale-list")


def test_layers_are_drawn_in_order_with_violations_and_the_baseline(app, repo, project):
    assert "Draft a policy" in app.text("layers")
    layers = [("low", "limits", "[]"), ("mid", "money", '["low"]'), ("top", "webhooks", '["mid", "low"]')]
    policy = "".join(f'[[layers]]\nname="{n}"\npaths=["shop/{f}.py"]\nmay_import={m}\n' for n, f, m in layers)
    repo.write({".moorline/architecture.toml": policy, "shop/limits.py": "import shop.money\n"})
    project.architecture.baseline()
    repo.write({"shop/money.py": "import shop.webhooks\n"})
    found = architecture_of(project)
    assert {(found.boxes[line.start].name, line.end > line.start, line.kind) for line in found.lines} == {
        ("top", True, "import"),
        ("mid", False, "violation"),
        ("low", False, "baselined"),
    }
    assert "shop/money.py:1" in app.text("layers")
    repo.write({".moorline/architecture.toml": "[[layers"})
    assert "architecture.toml" in app.text("layers") and "nothing was checked" in app.text("layers")


def test_activity_sets_trust_and_shows_that(app, project):
    app.do("trust?agent=claude", level="capture-only")
    assert project.trust.list().agents == {"claude": "capture-only"}
    assert "· capture-only" in app.text("activity")


def test_a_failed_run_is_not_merged_and_takes_a_follow_up(app, repo, tmp_path):
    crew = Crew(repo, tmp_path / "notes")
    run = crew.run(f"print({MARKUP!r})\n{BREAKS_ADD}", intent=MARKUP)
    which = f"kind=run&id={run.id}"
    for address in ("runs", "room", f"run?id={run.id}", f"log?{which}"):
        assert "&lt;img" in app.text(address) and not live_parts(app.text(address))
    assert '<span class="added">+        return Money(self.cents - ' in app.text(f"changes?{which}")
    assert "only verified work" in app.post(f"merge?{which}", commit=run.commit).json()["error"]
    crew.script("replace('shop/money.py', ' - ', ' + ')\n" + HONEST)
    app.do(f"follow-up?id={run.id}", message="Leave add alone.")
    until(lambda: crew.runs.get(run.id).state == "verified")
    assert "Leave add alone." in crew.prompts[-1]
    app.do(f"discard?{which}")
    assert crew.is_untouched() and "is kept in" in app.text(f"run?id={run.id}")


def test_a_goal_is_planned_started_shown_by_wave_and_merged(app, repo, tmp_path):
    crew = Crew(repo, tmp_path / "notes")
    text = plan(("first", ["one.txt"], []), ("second", ["two.txt"], ["first"]))
    crew.script(f"write('moorline-plan.toml', {text!r})")
    page = app.do("plan", intent="Grow the shop", agent="mine")["go"]
    until(lambda: crew.goals.list()[0].state == "planned")
    assert "do second" in app.text(page) and "A plan is ready" in app.text("plans")
    crew.script("write('two.txt' if os.path.exists('one.txt') else 'one.txt', 'x')")
    page = app.do("start-goal", plan=text, replaces=crew.goals.list()[0].id)["go"]
    until(lambda: crew.goals.list()[0].state == "verified")
    assert re.search(r"(?s)Wave 1.*do first.*Wave 2.*do second", app.text("runs"))
    assert ">Merge<" in app.text(page)
    goal = crew.goals.list()[0]
    assert app.do("merge", kind="goal", id=goal.id, commit=goal.commit)["said"] == "Merged into main."
    assert repo.read("two.txt") == "x"


def test_projects_are_added_and_removed_from_the_page(app, project, tmp_path):
    (tmp_path / "other").mkdir()
    assert "whole path" in app.post("add-project", folder="other").json()["error"]
    place = app.do("add-project", folder=str(tmp_path / "other"))["go"]
    assert place in app.text("room")
    for entry in project.projects.list():
        app.do("remove-project", id=entry.id)
    assert app.get("room").status_code == 404
    assert "Add project" in app.stranger.get("/", headers=app.headers).text


def test_a_table_carries_no_style_for_the_content_policy_to_block():
    html = markdown("| a | b |\n|:--|--:|\n| 1 | 2 |")
    assert "<td>2</td>" in html and "style" not in html


def test_a_bundles_attachments_are_shown_and_approved_but_not_edited(app, repo, project):
    repo.write({"b/a.md": "---\ntype: fact\n---\nA.", "b/check.py": "print(1)"})
    [_, files] = project.exchange.import_(repo.root / "b").items
    html = app.text(f"proposal?id={files.id}")
    assert '"added">+print(1)' in html and 'data-key="e"' not in html
    app.do("approve", id=files.id, version=app.version(f"proposal?id={files.id}"))
    assert repo.read(".moorline/memory/check.py") == "print(1)"


def test_an_anchor_may_hold_a_comma(app, repo, project):
    repo.write({"docs/a,b.txt": "Text."})
    saved = project.memory.remember("One.")
    app.do(
        "edit",
        id=saved.id,
        version=app.version(f"memory?id={saved.id}"),
        anchors=f"docs/a,b.txt\n{DELIVER}\n",
    )
    assert project.memory.get(saved.id).anchors == ["docs/a,b.txt", DELIVER]


def test_a_withheld_event_leads_to_its_memory(app, repo, project):
    project.memory.remember("Delivery gives up quietly.", anchors=[DELIVER])
    repo.replace("shop/limits.py", "3", "5")
    repo.open("claude").briefing.context(path="shop/webhooks.py")
    [link] = re.findall(r'href="(memory\?[^"]+)', app.text("activity?action=withheld"))
    assert "Delivery gives up" in app.text(link)


@pytest.mark.parametrize("action", ["approve", "reject", "verify", "edit", "forget"])
def test_no_decision_is_taken_without_the_version_that_was_shown(app, repo, project, action):
    saved = repo.open("claude", trust="trusted-local").memory.remember("Tabs are best.")
    before = project.memory.get(saved.id)
    change = {"text": "Spaces are best."} if action == "edit" else {}
    assert "version is missing" in app.post(action, id=saved.id, **change).json()["error"]
    for version in ("", "0.0"):
        assert app.post(action, id=saved.id, version=version, **change).status_code == 409
    assert project.memory.get(saved.id) == before


def test_a_conflict_shows_markup_as_text(app, project):
    saved = project.memory.remember("One.")
    version = app.version(f"memory?id={saved.id}")
    project.memory.edit(saved.id, text=MARKUP)
    notice = app.post("forget", id=saved.id, version=version).json()["notice"]
    assert "&lt;img" in notice and not live_parts(notice)


def test_a_save_says_what_it_masked(app, project):
    saved = project.memory.remember("One.")
    version = app.version(f"memory?id={saved.id}")
    done = app.do("edit", id=saved.id, version=version, text="Use postgres://u:FAKEPASS123@db/x")
    assert "line 1" in done["notes"][0]
