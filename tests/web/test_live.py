"""Open pages follow their data, and slips do no harm. These run in real headless Chromium."""

import pytest

from tests.hooks.agent import Agent
from tests.runs.crew import HONEST, Crew
from tests.web.conftest import SlowReply, expect_toast, go

pytestmark = pytest.mark.browser
DELIVER = "shop/webhooks.py::deliver"
READY_CARD = "article:focus:not(.settled) [data-key=r]:visible"


def propose(repo, count):
    agent = repo.open("claude", trust="propose-only")
    return [agent.memory.remember(f"Fact number {number}.").id for number in range(count)]


def test_review_notices_new_decided_and_newly_stale_items(page, repo, project):
    project.memory.remember("Delivery gives up quietly.", anchors=[DELIVER])
    go(page, "review")
    page.wait_for_selector("text=Nothing waits")
    page.wait_for_selector("text=No memory is stale")
    [id] = propose(repo, 1)
    repo.write({"shop/webhooks.py": "def deliver():\n    raise OSError\n"})
    page.wait_for_selector("#inbox [data-key=a]")
    page.wait_for_selector("#stale h3:has-text('Delivery')")
    page.wait_for_selector("#waiting:text('1')")
    project.review.approve(id)
    page.wait_for_selector("#inbox .settled:has-text('No longer waiting')")


def test_a_memory_that_changes_says_so_and_waits_to_be_loaded(page, project):
    saved = project.memory.remember("Money is cents.")
    go(page, f"memory?id={saved.id}")
    project.memory.edit(saved.id, text="Money is euros.")
    page.wait_for_selector("text=has changed since")
    assert "cents" in page.inner_text(".prose")
    page.click("text=Load the current version")
    page.wait_for_selector(".prose:has-text('euros')")
    page.wait_for_selector(".conflict", state="detached")


def test_activity_shows_a_new_session_and_a_stopped_server(page, repo, launcher):
    go(page, "activity")
    page.wait_for_selector("text=No sessions yet")
    Agent(repo).prompt("Add a sales tax")
    page.wait_for_selector(".tile:has-text('Add a sales tax')")
    assert page.locator("text=No sessions yet").count() == 0
    launcher.stop()
    page.wait_for_selector("#offline:has-text('not running'):visible")


def test_the_keys_reach_every_draft_past_the_first_page_before_any_stale_memory(page, repo, project):
    project.memory.remember("Delivery gives up quietly.", anchors=[DELIVER])
    repo.write({"shop/webhooks.py": "def deliver():\n    raise OSError\n"})
    propose(repo, 22)
    go(page, "review")
    page.wait_for_selector(".pager:has-text('1 to 20 of 22')")
    for number in range(22):
        page.wait_for_selector(f"#inbox article:nth-child({number + 1}):focus [data-key=a]:visible")
        page.keyboard.press("a")
    page.wait_for_selector("#stale article:focus")
    assert project.review.inbox().total == 0


def test_a_slow_list_does_not_reopen_a_card_that_was_decided_meanwhile(page, repo):
    propose(repo, 3)
    go(page, "review")
    page.wait_for_selector("article:nth-child(2) [data-key=r]")
    page.wait_for_selector(READY_CARD)
    outdated = SlowReply(page, "**/inbox*")
    outdated.wait()  # The page refreshes the list by itself.
    page.keyboard.press("r")
    page.wait_for_selector(".settled:has-text('Rejected')")
    with page.expect_request("**/review"):  # The next refresh begins only when this one has ended.
        outdated.deliver()
    assert page.locator(".settled:has-text('Rejected') [data-undo]").count() == 1


def test_a_slow_reply_does_not_pull_the_focus_back(page, repo, project):
    first, second, third = propose(repo, 3)
    go(page, "review")
    page.wait_for_selector("article:nth-child(3) [data-key=r]")
    page.wait_for_selector(READY_CARD)
    reply = SlowReply(page, "**/approve?*")
    page.keyboard.type("ajj")
    reply.deliver()
    page.wait_for_selector(".settled:has-text('Approved')")
    page.wait_for_selector("h2 .count:text-is('2')")
    page.keyboard.press("r")
    page.wait_for_selector(".settled:has-text('Rejected')")
    assert project.review.waiting() == [second] and project.memory.get(first)
    page.keyboard.press("u")
    page.wait_for_selector("article:nth-child(3):not(.settled)")
    assert project.review.waiting() == [second, third]


def test_a_double_click_removes_one_project_and_undo_brings_it_back(page, project, tmp_path):
    for name in ("alpha", "beta"):
        (tmp_path / name).mkdir()
        project.projects.add(tmp_path / name)
    go(page, "projects")
    page.dblclick(".row:first-child button", delay=150)
    page.wait_for_selector(".switcher a:text('alpha')", state="detached")
    assert [entry.name for entry in project.projects.list()] == ["beta", project.root.name]
    page.click("button:has-text('Undo')")
    page.wait_for_selector(".row:first-child:not(.settled)")
    assert len(project.projects.list()) == 3


def test_a_refresh_that_overtakes_the_reply_does_not_take_away_the_undo(page, project, tmp_path):
    (tmp_path / "alpha").mkdir()
    project.projects.add(tmp_path / "alpha")
    go(page, "projects")
    reply = SlowReply(page, "**/remove-project?*")
    page.click(".row:first-child button")
    reply.wait()
    page.wait_for_selector(".switcher a:text('alpha')", state="detached")
    reply.deliver()
    page.click("button:has-text('Undo')")
    page.wait_for_selector(".switcher a:text('alpha')", state="attached")


def test_an_update_does_not_move_a_button_while_it_is_pressed(page, project):
    saved = project.memory.remember("Money is cents.")
    go(page, f"memory?id={saved.id}")
    earlier = SlowReply(page, "**/memory?*")
    earlier.wait()  # No other refresh begins until this one has ended.
    project.memory.edit(saved.id, text="Money is euros.")
    update = SlowReply(page, "**/memory?*")
    earlier.deliver()
    update.wait()
    page.hover("[data-key=e]")
    page.mouse.down()
    with page.expect_request_finished(lambda request: "/memory?" in request.url):
        update.deliver()
    page.mouse.up()
    page.wait_for_selector("[name=text]:visible")
    page.wait_for_selector("text=has changed since")


def test_forgetting_is_undone(page, project):
    saved = project.memory.remember("Money is cents.", tier="private")
    go(page, f"memory?id={saved.id}")
    page.on("dialog", lambda dialog: dialog.accept())
    page.click("button:has-text('Forget')")
    page.click("button:has-text('Undo')")
    page.wait_for_selector("a.row:has-text('Money is cents')")


def test_a_renamed_function_is_anchored_anew_with_one_click(page, repo, project):
    saved = project.memory.remember("Delivery gives up quietly.", anchors=[DELIVER])
    repo.commit()
    repo.replace("shop/webhooks.py", "def deliver", "def send")
    go(page, "review")
    page.click("button:has-text('Still true of send')")
    page.wait_for_selector(".settled:has-text('Verified')")
    shown = project.memory.get(saved.id)
    assert (shown.verdict, shown.anchors) == ("fresh", ["shop/webhooks.py::send"])


def test_a_long_diff_is_read_to_its_end_and_a_conflict_has_a_button(page, repo, tmp_path):
    crew = Crew(repo, tmp_path / "notes")
    crew.configure(max_changed_lines=10_000)
    run = crew.run("write('big.txt', ''.join(f'line {n}\\n' for n in range(3100)))\n" + HONEST)
    repo.write({"shop/tax.py": "RATE = 1\n"})
    repo.commit()
    go(page, f"run?id={run.id}")
    page.click("summary:has-text('big.txt')")
    page.click("summary:has-text('more lines')")
    page.wait_for_selector("text=+line 3099")
    page.click("button:has-text('Merge')")
    page.wait_for_selector("text=Update and verify again")
    page.reload()
    page.click("text=Update and verify again")
    page.wait_for_selector(".log :text('Attempt 2')")
    page.wait_for_selector(".lead .badge:text('verified')")


def test_a_batch_is_ticked_by_key_and_approved(page, repo, project):
    first, second, third = propose(repo, 3)
    go(page, "batch")
    page.keyboard.type("jxjjx")
    page.click("text=Approve ticked")
    expect_toast(page, "Approved 2")
    assert project.review.waiting() == [second] and project.memory.get(first) and project.memory.get(third)


def test_long_labels_are_whole_on_a_phone(page, repo, project):
    names = [f"payment_provider_integration_adapters_{end}" for end in ("inbound", "outbound")]
    repo.write({f"{name}/code.py": "def run():\n    return 1\n" for name in names})
    for name in names:
        project.memory.remember(f"It runs for {name}.", anchors=[f"{name}/code.py::run"])
    page.set_viewport_size({"width": 360, "height": 800})
    is_cut = "e => e.scrollWidth > e.clientWidth || e.parentNode.scrollHeight > e.parentNode.clientHeight"
    for view in ("graph", "architecture"):
        go(page, view)
        page.wait_for_selector(".node")
        assert not any(label.evaluate(is_cut) for label in page.locator(".node > :first-child").all()), view
