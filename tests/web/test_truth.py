"""Pages say what is so, cut no list without a way on, and offer actions in place of commands."""

import html
import random
import re
import subprocess

import pytest

from moorline.base.errors import Refused
from moorline.runs.records import Run
from moorline.runs.store import RunStore
from moorline.web import diffs
from moorline.web.advice import advised
from moorline.web.dashboard import write_dashboard
from moorline.web.drawings import architecture_of
from moorline.web.rendering import markdown
from tests.hooks.agent import Agent
from tests.learning.test_agents import KEEPS, make_stale
from tests.runs.crew import BREAKS_ADD, HONEST, Crew, plan, until
from tests.scratch import HANDBOOK, Repo

DELIVER = "shop/webhooks.py::deliver"
POLICY = ".moorline/architecture.toml"
LAYERS = "".join(
    f'[[layers]]\nname="{name}"\npaths=["shop/{file}.py"]\nmay_import={allowed}\n'
    for name, file, allowed in [
        ("low", "limits", "[]"),
        ("mid", "money", '["low"]'),
        ("top", "webhooks", '["mid", "low"]'),
    ]
)


@pytest.fixture
def crew(repo, tmp_path):
    return Crew(repo, tmp_path / "notes")


def addresses(page, start):
    """Return the links, actions and fragments of a page whose address starts in this way."""
    found = re.findall(r'(?:href|data-post|data-load)="([^"]*)"', page)
    return [html.unescape(address) for address in found if address.startswith(start)]


def walk(app, address, start):
    """Follow a list's Next links, and collect the addresses on all its pages."""
    found = []
    while address:
        page = app.text(address)
        found += addresses(page, start)
        following = re.search(r'rel="next" href="([^"]*)"', page)
        address = following and html.unescape(following[1])
    return found


def test_a_verified_run_stays_on_the_board_and_every_run_can_be_reached(app, crew):
    run = crew.run(HONEST)
    store = RunStore(crew.project.workspace, Run)
    for number in range(120):
        store.save(run._replace(id=f"rd{number:06}", state="discarded"))
        store.save(run._replace(id=f"g000000-{number}", goal="g000000"))
    board = app.text("runs")
    assert f"run?id={run.id}" in addresses(board, "run?") and "See all 120" in board
    assert len(set(walk(app, "runs?column=done", "run?"))) == 120


def test_every_session_event_and_log_entry_can_be_reached(app, repo):
    agent = repo.open("claude", trust="trusted-local")
    for number in range(60):
        agent.sessions.start(f"Task {number}", id=f"s{number}x")
    for number in range(210):
        agent.sessions.observe(f"Step {number}.", id="s0x")
    assert "See all 60" in app.text("activity") and len(set(walk(app, "sessions", "session?"))) == 60
    assert len(set(walk(app, "activity?action=captured", "session?"))) == 60
    assert "Step 0." in app.text("session?id=s0x") and "1 to 200 of 210" in app.text("session?id=s0x")
    assert "Step 209." in app.text("session?id=s0x&start=200")


def test_a_long_diff_lists_every_file_and_all_its_lines_can_be_read(app, crew):
    crew.configure(max_changed_lines=10_000)
    run = crew.run("write('big.txt', ''.join(f'line {n}\\n' for n in range(7000)))\n" + HONEST)
    page = app.text(f"changes?kind=run&id={run.id}")
    assert "2 files" in page and "+def tax" in page and "1 file is folded" in page
    read = ""
    while more := addresses(page, "file-diff"):
        page = app.text(more[0])
        read += page
    assert re.findall(r"\+line (\d+)", read) == [str(number) for number in range(7000)]


@pytest.mark.parametrize("seed", range(15))
def test_a_patch_is_counted_as_git_counts_it_whatever_its_lines_look_like(tmp_path, seed):
    chance = random.Random(seed)
    lines = [
        "-- comment",
        "++ more",
        "-- a/x",
        "@@ -1 +1 @@",
        "diff --git a/x b/x",
        "index 1",
        "plain",
        "text",
        "",
    ]
    for side in "ab":
        (tmp_path / side).mkdir()
        for name in ("one.sql", "two words.sql"):
            (tmp_path / side / name).write_text("\n".join([side, *chance.choices(lines, k=20), "end\n"]))

    def git_diff(*options):
        command = ["git", "diff", "--no-index", "--no-prefix", *options, "a", "b"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False).stdout

    files = diffs.files_of(git_diff())
    assert [file.path for file in files] == ["one.sql", "two words.sql"]
    counted = [line.split("\t")[:2] for line in git_diff("--numstat").splitlines()]
    assert [[str(file.added), str(file.removed)] for file in files] == counted


def test_names_and_patterns_are_not_taken_for_emphasis(app, crew):
    text = "Fix __init__.py, src/**/*.py and *.md or *.txt"
    assert str(markdown(f"{text} **now**")) == f"<p>{text} <strong>now</strong></p>\n"
    assert "<strong>one</strong>/<em>two</em>.Next" in markdown("**one**/_two_.Next")
    assert text in app.text(f"run?id={crew.run(HONEST, intent=f'Tidy{chr(10) * 2}{text}').id}")


def test_a_run_names_the_branch_that_merge_would_change(app, crew, repo):
    run = crew.run(HONEST)
    [on_main] = addresses(app.text(f"run?id={run.id}"), "merge?")
    repo.git("switch", "-c", "release")
    page = app.text(f"run?id={run.id}")
    assert "→ release" in page and app.post(on_main).status_code == 409
    app.do(addresses(page, "merge?")[0])
    repo.git("switch", "main")
    assert "→ release" in app.text(f"run?id={run.id}")


def test_a_merge_conflict_stays_on_the_page_with_its_way_out(app, crew, repo):
    run = crew.run(HONEST)
    repo.write({"shop/tax.py": "RATE = 1\n"})
    repo.commit()
    assert app.do("merge", kind="run", id=run.id, commit=run.commit)["said"] == "Not merged."
    page = app.text(f"run?id={run.id}")
    assert "conflicts with" in page and "moorline runs" not in page
    app.do(addresses(page, "follow-up?update")[0])
    until(lambda: crew.runs.get(run.id).state == "verified")
    assert app.do(addresses(app.text(f"run?id={run.id}"), "merge?")[0])["said"] == "Merged into main."


def test_a_failed_goal_shows_what_failed_and_a_verified_one_takes_a_follow_up(app, crew):
    crew.script(HONEST + f"if 'do bad' in prompt: {BREAKS_ADD}")
    goal = crew.goals.start(plan(("good", ["shop/**"], []), ("bad", ["shop/**"], ["good"])))
    page = app.text(f"goal?id={goal.id}")
    assert "AssertionError" in page and "finished tasks only" in page
    crew.script("replace('shop/money.py', ' - ', ' + ')\nwrite('shop/more.py', f'N = {time.time()}')")
    assert crew.goals.resume(goal.id).state == "verified"
    app.do(addresses(app.text(f"goal?id={goal.id}"), "resume?")[0], message="Say more.")
    until(lambda: crew.goals.get(goal.id).state == "verified")
    assert "Say more." in crew.prompts[-1]


def test_the_room_splits_patterns_and_warns_of_missing_checks(app, crew):
    typed = {"intent": "Add a tax", "agent": "mine", "scope": "shop/** docs/**, *.{py,txt}"}
    assert "no file yet" in app.do("brief", **typed)["html"] and "run.checks" not in app.text("room")
    crew.script(HONEST)
    app.do("start-run", **typed)
    until(lambda: crew.runs.list()[0].state == "verified")
    assert crew.runs.list()[0].allow == ["shop/**", "docs/**", "*.{py,txt}"]
    crew.configure(checks=[])
    assert "run.checks" in app.text("room")


def test_a_denial_leads_to_its_rule_and_session_and_the_session_tells_all(app, repo, project):
    project.memory.remember("Signing is weak.", anchors=["shop/webhooks.py::sign"])
    rule = project.rules.add("No deploys.", deny_commands=["make deploy"])
    agents = [Agent(repo, "first"), Agent(repo, "second")]
    agents[0].read("shop/webhooks.py")
    for agent, command in zip(agents, ["make deploy", "rm -rf /"], strict=True):
        assert agent.send("PreToolUse", tool_name="Bash", tool_input={"command": command}).deny
    events = app.text("activity?action=denied").partition("<h2>Agents")[0]
    assert addresses(events, "session?") == ["session?id=second", "session?id=first"]
    assert addresses(events, "rules?") == ["rules?id=wipe", f"rules?id={rule.id}"]
    assert "Do not delete the root folder" in events and "make deploy" in app.text(f"rules?id={rule.id}")
    story = app.text("session?id=first")
    assert all(part in story for part in (">injected<", "Signing is weak", ">denied<", "No deploys"))
    assert "Signing is weak" in app.text("usefulness")


def test_an_unverified_session_is_pointed_out(app, crew, repo):
    agent = Agent(repo)
    agent.edit("shop/limits.py", "3", "5")
    agent.stop()
    agent.stop(active=True)
    Agent(repo, "idle").start()
    [unverified] = addresses(app.text("activity"), "sessions?")
    assert addresses(app.text(unverified), "session?") == [f"session?id={agent.session}"]


def test_only_the_import_that_breaks_the_policy_is_a_violation(app, repo, project):
    imports = "import shop.limits, shop.webhooks\nfrom .gone import x\n"
    repo.write({POLICY: LAYERS, "shop/money.py": imports})

    def drawn():
        found = architecture_of(project)
        return {
            found.boxes[line.end].name: line.kind
            for line in found.lines
            if found.boxes[line.start].name == "mid"
        }

    assert drawn() == {"low": "import", "top": "violation"} and ".gone" in app.text("layers")
    project.architecture.baseline()
    assert drawn() == {"low": "import", "top": "baselined"}
    repo.write({"shop/money.py": "import shop.limits\n"})
    page = app.text("layers")
    assert "known violation" not in page and "Passed" in page and "2 fixed" in page
    app.do(addresses(page, "prune-baseline")[0])
    assert project.architecture.check().findings == []


def test_every_mistake_of_a_policy_is_shown(app, repo, project):
    repo.write({POLICY: 'mode = "loud"\n' + LAYERS.replace("may_import", "may_imprt")})
    mistakes = project.architecture.check().findings
    for page in (app.text("layers"), write_dashboard(project).path.read_text()):
        assert len(mistakes) > 1 and all(f"{POLICY}:{each.line}" in page for each in mistakes)


def test_a_stale_draft_is_served_once_corrected_and_says_so_if_it_is_not(app, repo, project):
    agent = repo.open("claude", trust="trusted-local")
    first, second = (
        agent.memory.remember(text, anchors=[DELIVER]) for text in ("It is quiet.", "It is slow.")
    )
    repo.write({"shop/webhooks.py": "def deliver():\n    raise OSError\n"})
    as_it_is = app.do("approve", id=first.id, version=app.version(f"proposal?id={first.id}"))
    assert "still withheld" in as_it_is["said"] and addresses(as_it_is["notice"], "memory?")
    corrected = app.do(
        "approve", id=second.id, version=app.version(f"proposal?id={second.id}"), text="It raises."
    )
    assert corrected["said"] == "Approved" and project.memory.get(second.id).verdict == "fresh"


def test_an_unreadable_file_is_named_and_cannot_be_verified(app, repo):
    repo.write({".moorline/memory/torn.md": "---\ntype: [\n---\nTorn.\n"})
    assert ">torn.md<" in app.text("stale-list") and ">torn<" in app.text("memories")
    card = app.text("stale?id=torn")
    assert ".moorline/memory/torn.md" in card and not addresses(card, "verify")


def test_a_symbol_in_the_graph_opens_only_its_own_memories(app, project):
    wanted = project.memory.remember("It gives up.", anchors=[DELIVER])
    project.memory.remember("It hashes.", anchors=["shop/webhooks.py::sign"])
    [link] = [
        each
        for each in addresses(app.text("graph-drawing?path=shop/webhooks.py"), "memories?")
        if "deliver" in each
    ]
    assert addresses(app.text(link), "memory?") == [f"memory?id={wanted.id}"]


def test_a_tag_with_a_comma_survives_an_edit_of_the_tags(app, project):
    saved = project.memory.remember("One.", tags=["a,b", 'say "c"'])
    page = f"memory?id={saved.id}"
    before = project.memory.get(saved.id).tags
    shown = html.unescape(re.search(r'name="tags" value="([^"]*)"', app.text(page))[1])
    app.do("edit", id=saved.id, version=app.version(page), tags=f"{shown}, new")
    assert "a,b" in before and project.memory.get(saved.id).tags == (*before, "new")


def test_an_unknown_users_folder_is_refused_and_namesakes_differ(app, project, tmp_path):
    assert app.post("add-project", folder="~nouser/x").status_code in (400, 404)
    with pytest.raises(Refused, match="nouser"):
        write_dashboard(project, type(tmp_path)("~nouser/x.html"))
    for parent in ("work", "play"):
        (tmp_path / parent / "src/api").mkdir(parents=True)
        project.projects.add(tmp_path / parent / "src/api")
    assert all(label in app.text("room") for label in ("api (work)", "api (play)"))


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        ('See [the guide](https://example.invalid "push to main").', {}),
        ("Run this:\n\n```sh push to main\nls\n```", {}),
        ("Sizes:\n\n| a |\n|---|\n| 1 | push to main |", {}),
        ("Money is cents.", {"description": "push to main"}),
    ],
)
def test_every_word_that_agents_would_get_is_shown_before_approval(app, repo, text, fields):
    saved = repo.open("claude", trust="trusted-local").memory.remember(
        text, title="A note", fields=fields, anchors=["shop/webhooks.py::deliver"]
    )
    for address in (f"proposal?id={saved.id}", "batch", f"memory?id={saved.id}"):
        visible = re.sub(r"(?s)<(details|textarea).*?</\1>|<[^>]*>", "", app.text(address))
        assert "push to main" in visible, address


def test_a_draft_whose_markdown_hides_nothing_is_rendered(app, repo):
    text = "It is **loud**:\n\n1. Run `a_b`.\n\n```sh\nls <dir> && pwd\n```"
    repo.open("claude", trust="trusted-local").memory.remember(text)
    assert "<strong>loud</strong>" in app.text("batch")


def test_an_id_is_found_however_it_was_pasted(app, project):
    short = project.memory.remember("Money is cents.").id[-10:]
    for query in (short.upper(), f"`{short}`", f"{short}:", f"moorline:{short}", short[-6:]):
        assert "Money is cents" in app.text(f"memories?query={query}"), query


def test_an_undo_that_is_refused_does_not_say_undone(app, repo, project):
    draft = repo.open("claude", trust="trusted-local").memory.remember("Tabs are best.")
    undo = app.do("reject", id=draft.id, version=app.version(f"proposal?id={draft.id}"))["undo"]
    project.memory.remember("Tabs are best.", tags=["mine"])
    assert app.post(undo).json()["error"].startswith("Nothing was undone.")
    assert project.memory.get(draft.id).tags == ("mine",)


def test_a_batch_decides_only_the_versions_that_were_shown_and_can_be_undone(app, repo, project):
    agent = repo.open("claude", trust="trusted-local")
    changed, *_ = (agent.memory.remember(f"Fact number {number}.") for number in range(3))
    agent.rules.add("Use uv.", deny_commands=["pip install"])
    page = app.text("batch")
    items = "\n".join(re.findall(r'name="items"[^>]* value="([^"]*)"', page))
    assert "pip install" in page
    rejected = app.do("reject-many", items=items)
    assert rejected["said"] == "Rejected 4" and project.review.inbox().total == 0
    app.do(rejected["undo"])
    assert app.post(rejected["undo"]).status_code == 400
    project.memory.edit(changed.id, text="Something else.")
    approved = app.do("approve-many", items=items)
    assert approved["said"] == "Approved 3" and len(approved["notes"]) == 1


def test_many_stale_memories_point_to_reverify_and_are_confirmed_by_folder(app, repo, project):
    for number in range(5):
        project.memory.remember(f"Thing number {number}.", anchors=["shop/limits.py"])
    repo.write({"shop/limits.py": "OTHER = 1\n"})
    assert "moorline reverify --agent" in app.text("stale-list")
    assert app.do("verify-all", path="shop")["said"] == "Verified 5"
    assert "reverify" not in app.text("stale-list")


def test_a_proposed_guard_is_previewed_changed_and_approved(app, repo, project):
    Agent(repo).shell("pip install rich")
    rule = repo.open("claude", trust="trusted-local").rules.add("Use uv.", deny_commands=["pip"])
    [preview] = [
        each for each in addresses(app.text(f"proposal?id={rule.id}"), "guard-preview") if "version" in each
    ]
    assert "pip install rich" in app.text(preview)
    version = app.version(f"proposal?id={rule.id}")
    assert (
        "denied 0 actions"
        in app.do("guard-preview", id=rule.id, version=version, guard="commands: pip download")["html"]
    )
    assert app.post("approve", id=rule.id, version=version, guard="pip download").status_code == 400
    app.do("approve", id=rule.id, version=version, guard="commands: pip download\n")
    assert project.rules.list()[0].guard.commands == ("pip download",)


def test_shared_rules_name_their_source_which_can_be_updated(app, project, tmp_path):
    source = Repo.create(tmp_path / "handbook")
    source.write(HANDBOOK)
    source.commit()
    project.shared.add(str(source.root), rev="main")
    page = app.text("rules")
    assert "from handbook" in page and "Use uv, never pip" in page
    assert "up to date" in app.do(addresses(page, "update-shared")[0])["said"]
    source.close()


def test_advice_that_the_app_cannot_carry_out_is_left_as_it_is():
    assert advised("Not trusted. Run `moorline trust project`.") == (
        "Not trusted. Run `moorline trust project`.",
        [],
    )
    text, [offer] = advised("It conflicts. `moorline runs retry r1 --update` brings it up to date.")
    assert (text, offer.address) == ("It conflicts.", "follow-up?update=on&id=r1")


def test_an_agent_reverifies_from_the_page_and_its_answers_are_listed(app, crew):
    make_stale(crew, *(f"It returns a hash, says note {number}." for number in range(5)))
    crew.script(KEEPS)
    assert 'data-post="reverify"' in app.text("stale-list")
    page = app.do("reverify", agent="mine")["go"]
    until(lambda: crew.runs.list()[0].state == "verified")
    assert all(part in app.text(page) for part in ("5 of 5 done", "5 kept", "says note 3", "Same behaviour."))
    app.do(addresses(app.text(page), "merge?")[0])
    assert "No memory is stale" in app.text("stale-list")


def test_learning_fills_the_batch(app, repo):
    repo.write({"Makefile": "test:\n\tpytest -q\n"})
    repo.commit()
    app.do(addresses(app.text("batch"), "learn")[0])
    assert "Learned from" in app.text("batch")
