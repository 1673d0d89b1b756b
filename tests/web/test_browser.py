"""The app and the dashboard in real headless Chromium."""

import pytest

from moorline.web.dashboard import write_dashboard
from moorline.web.views import PAGES
from tests.runs.crew import HONEST, Crew
from tests.web.conftest import expect_toast, go

pytestmark = pytest.mark.browser
DELIVER = "shop/webhooks.py::deliver"


def test_the_key_is_in_no_address_or_cookie_and_rotation_signs_out(page, launcher):
    assert page.url.endswith("/room") and page.context.cookies() == []
    page.keyboard.press("4")
    page.wait_for_selector("h1:text('Memory')")
    page.go_back()
    page.wait_for_selector("h1:text('Room')")
    page.reload()
    page.wait_for_selector("h1:text('Room')")
    launcher.rotate()
    page.keyboard.press("3")
    page.wait_for_selector("text=signed out")
    page.goto(launcher.link(launcher.status().url))
    page.wait_for_selector("h1:text('Room')")


def test_proposals_are_approved_edited_and_rejected_by_key(page, repo, project):
    agent = repo.open("claude", trust="propose-only")
    for text in ("Money is cents.", "Tax is rounded.", "Tabs are best."):
        agent.memory.remember(text)
    first, second, third = (item.text.strip() for item in project.review.inbox().items)
    go(page, "review")
    for card in (1, 2, 3):  # Each loads by itself, in any order.
        page.wait_for_selector(f"article:nth-of-type({card}) .actions:visible")
    page.keyboard.press("a")
    page.wait_for_selector(".settled")
    page.keyboard.press("e")
    page.keyboard.type("Rather, ")
    page.keyboard.press("Control+Enter")
    page.wait_for_selector(".settled + .settled")
    page.keyboard.press("r")
    page.wait_for_selector(".settled:has-text('Rejected')")
    kept = {project.memory.get(row.id).text.strip() for row in project.memory.list().memories}
    assert {text.replace("Rather, ", "") for text in kept} == {first, second} and third not in kept
    assert sum("Rather, " in text for text in kept) == 1


def test_a_stale_memory_is_verified_beside_its_diff(page, repo, project):
    saved = project.memory.remember("Delivery gives up quietly.", anchors=[DELIVER])
    repo.replace("shop/limits.py", "3", "5")
    page.click("text=Review")
    page.wait_for_selector(".added:has-text('MAX_TRIES = 5')")
    page.wait_for_selector("article:focus")
    page.keyboard.press("v")
    page.wait_for_selector(".settled:has-text('Verified')")
    assert project.memory.get(saved.id).verdict == "fresh"


def test_a_memory_is_searched_for_and_edited(page, project):
    saved = project.memory.remember("Delivery gives up quietly.", anchors=[DELIVER], tags=["a,b"])
    project.memory.remember("Money is cents.")
    tags = project.memory.get(saved.id).tags
    go(page, "memories")
    page.keyboard.type("/delivery\n")
    page.wait_for_selector("a.row:only-child")
    page.select_option("[name=verdict]", "fresh")
    page.wait_for_url("**/memories?query=delivery&verdict=fresh")
    page.click("a.row:only-child")
    page.click("button:has-text('Edit')")
    page.fill("[name=text]", "Delivery gives up **loudly**.")
    page.click("button:text('Save')")
    page.wait_for_selector(".prose strong:text('loudly')")
    assert project.memory.get(saved.id)[8:10] == (tags, [DELIVER])


def test_a_run_is_briefed_started_followed_and_merged(page, repo, tmp_path):
    crew = Crew(repo, tmp_path / "notes")
    crew.project.rules.add("Money is integer cents.")
    repo.commit()
    crew.script(
        f"print('Thinking', flush=True)\nwhile not (notes / 'go').exists(): time.sleep(0.05)\n{HONEST}"
    )
    go(page, "room")
    page.fill("[name=intent]", "Add a sales tax")
    page.select_option("[name=agent]", "mine")
    page.wait_for_selector("#brief :text('integer cents')")
    try:
        page.click("text=Start run")
        page.wait_for_selector(".log :text('Thinking')")
    finally:
        (crew.notes / "go").touch()
    page.wait_for_selector(".added:has-text('def tax')")
    page.click("button:has-text('Merge')")
    page.wait_for_selector(".lead .badge:text('merged')")
    assert "def tax" in repo.read("shop/tax.py")


def test_an_event_appears_live(page, repo, project):
    saved = project.memory.remember("Delivery gives up quietly.", anchors=[DELIVER])
    go(page, "activity?action=injected")
    page.wait_for_selector("text=Nothing yet")
    repo.open("claude").briefing.context(path="shop/webhooks.py")
    page.wait_for_selector(f".event [href$='{saved.id}']")
    page.wait_for_selector("text=Nothing yet", state="hidden")


def test_stored_markup_runs_nothing_and_every_page_fits_a_phone(page, marked_up):
    page.set_viewport_size({"width": 360, "height": 2000})
    for address in [
        "room",
        "runs",
        "graph",
        "architecture",
        "projects",
        "usefulness",
        "sessions",
        *marked_up,
    ]:
        if address.partition("?")[0] in PAGES:
            go(page, address)
            page.wait_for_selector("main:not(:has(.loading:visible))")
            state = page.evaluate(
                "[window.hit, document.images.length, document.documentElement.scrollWidth]"
            )
            assert state == [None, 0, 360], address


def test_the_dashboard_filters_and_copies_under_its_own_policy(blank, project, marked_up):
    project.memory.remember("Money is cents.\n\n| a |\n|--:|\n| 1 |")
    blank.context.grant_permissions(["clipboard-read", "clipboard-write"])
    blank.goto(write_dashboard(project).path.as_uri())
    blank.click("[data-copy]")
    expect_toast(blank, "Copied")
    assert blank.evaluate("navigator.clipboard.readText()").startswith("moorline approve ")
    blank.fill("[data-filter]", "money cents")
    assert blank.locator(".entry:visible").count() == 1 and blank.evaluate("window.hit") is None
    blank.fill("[data-filter]", "no such words")
    assert blank.locator("text=Nothing matches").is_visible()
