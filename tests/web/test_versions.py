"""A decision in the app applies to the version that was shown. These run in real headless Chromium."""

import pytest

from tests.runs.crew import HONEST, Crew
from tests.web.conftest import expect_toast, go

pytestmark = pytest.mark.browser
DELIVER = "shop/webhooks.py::deliver"
ADDED = "A person added this paragraph."
TYPED = "Typed in the app."


def append(project, id):
    """Edit a memory's file, as a person would in another editor."""
    with open(project.root / project.memory.get(id).path, "a", encoding="utf-8") as file:
        file.write(f"\n{ADDED}\n")


def press(page, label):
    page.get_by_role("button", name=label, exact=True).click()


def expect_conflict(page, changed):
    """Wait for the refusal, which must show the line that changed."""
    page.wait_for_selector(f".conflict .added:has-text('{changed}')")
    assert page.locator(".settled").count() == 0


def load_current(page):
    press(page, "Load the current version")
    page.wait_for_selector(".conflict:not(:has(button))")


def open_review(page):
    go(page, "review")
    page.wait_for_selector("article .actions:visible")


def draft(repo, text="Delivery gives up quietly.", **options):
    return repo.open("claude", trust="trusted-local").memory.remember(text, **options)


def stale_memory(repo, project):
    saved = project.memory.remember("Delivery gives up quietly.", anchors=[DELIVER])
    repo.commit()
    repo.replace("shop/limits.py", "3", "5")
    return saved


@pytest.mark.parametrize("editor", ["memory", "draft", "stale"])
def test_an_editor_keeps_both_the_other_edit_and_what_was_typed(page, repo, project, editor):
    if editor == "memory":
        saved = project.memory.remember("Delivery gives up quietly.")
        go(page, f"memory?id={saved.id}")
    else:
        saved = draft(repo) if editor == "draft" else stale_memory(repo, project)
        open_review(page)
    page.click("[data-key=e]")
    page.fill("[name=text]", TYPED)
    append(project, saved.id)
    page.keyboard.press("Control+Enter")
    expect_conflict(page, ADDED)
    assert page.input_value("[name=text]") == TYPED and ADDED in project.memory.get(saved.id).text
    load_current(page)
    assert ADDED in page.inner_text(".prose") and page.input_value("[name=text]") == TYPED
    page.fill("[name=text]", f"{TYPED}\n\n{ADDED}")
    page.keyboard.press("Control+Enter")
    expect_toast(page)
    assert project.memory.get(saved.id).text.strip() == f"{TYPED}\n\n{ADDED}"


def test_a_save_from_a_second_tab_is_not_overwritten(page, project):
    saved = project.memory.remember("Delivery gives up quietly.")
    go(page, f"memory?id={saved.id}")
    second = page.context.new_page()
    second.goto(page.url)
    second.click("[data-key=e]")
    page.click("[data-key=e]")
    page.fill("[name=title]", "Typed title")
    second.fill("[name=text]", ADDED)
    press(second, "Save")
    expect_toast(second, "Saved")
    press(page, "Save")
    expect_conflict(page, ADDED)
    load_current(page)
    press(page, "Save")
    page.wait_for_selector("h1:text('Typed title')")
    assert project.memory.get(saved.id).text.strip() == ADDED


def test_a_guard_that_was_added_to_an_open_proposal_is_not_approved_unseen(page, repo, project):
    agent = repo.open("claude", trust="trusted-local")
    agent.rules.add("Be careful with releases.")
    open_review(page)
    agent.rules.add("Be careful with releases.", deny_commands=["git push"])
    press(page, "Approve")
    expect_conflict(page, "git push")
    with page.expect_response("**/approve?*") as second_try:
        page.keyboard.press("a")
    assert second_try.value.status == 409 and project.rules.list() == []
    load_current(page)
    press(page, "Approve")
    page.wait_for_selector(".settled")
    assert "git push" in project.rules.list()[0].guard.commands


@pytest.mark.parametrize(
    ("view", "label"), [("review", "Approve"), ("review", "Reject"), ("memory", "Approve")]
)
def test_a_draft_that_changed_is_neither_approved_nor_rejected(page, repo, project, view, label):
    saved = draft(repo)
    if view == "review":
        open_review(page)
    else:
        go(page, f"memory?id={saved.id}")
    append(project, saved.id)
    press(page, label)
    expect_conflict(page, ADDED)
    current = project.memory.get(saved.id)
    assert current.status == "draft" and ADDED in current.text
    load_current(page)
    press(page, label)
    expect_toast(page)
    assert project.review.inbox().total == 0


@pytest.mark.parametrize("view", ["review", "memory"])
def test_still_true_does_not_stamp_code_that_was_never_shown(page, repo, project, view):
    saved = stale_memory(repo, project)
    go(page, "review" if view == "review" else f"memory?id={saved.id}")
    page.wait_for_selector(".added:has-text('MAX_TRIES = 5')")
    repo.replace("shop/limits.py", "5", "70")
    press(page, "Still true")
    expect_conflict(page, "MAX_TRIES = 70")
    assert project.memory.get(saved.id).verdict == "stale"
    load_current(page)
    press(page, "Still true")
    expect_toast(page, "Verified")
    assert project.memory.get(saved.id).verdict == "fresh"


@pytest.mark.parametrize("view", ["review", "memory"])
def test_forget_does_not_delete_a_paragraph_that_was_never_shown(page, repo, project, view):
    saved = stale_memory(repo, project)
    go(page, "review" if view == "review" else f"memory?id={saved.id}")
    page.wait_for_selector(".added")
    append(project, saved.id)
    page.on("dialog", lambda dialog: dialog.accept())
    press(page, "Forget")
    expect_conflict(page, ADDED)
    assert ADDED in project.memory.get(saved.id).text


def test_merge_does_not_land_a_newer_commit(page, repo, tmp_path):
    crew = Crew(repo, tmp_path / "notes")
    run = crew.run(HONEST)
    go(page, f"run?id={run.id}")
    page.wait_for_selector(".added:has-text('def tax')")
    page.fill("[name=message]", TYPED)
    crew.script("write('unseen.txt', 'not reviewed')")
    crew.runs.retry(run.id, "Add a file")
    press(page, "Merge")
    expect_conflict(page, "not reviewed")
    assert crew.is_untouched()
    load_current(page)
    assert page.input_value("[name=message]") == TYPED
    press(page, "Merge")
    page.wait_for_selector(".lead .badge:text('merged')")
    assert repo.read("unseen.txt") == "not reviewed"


@pytest.mark.parametrize("view", ["review", "memory"])
@pytest.mark.parametrize("change", ["rewrites", "supersedes"])
def test_a_draft_is_shown_beside_the_text_that_it_replaces(page, repo, project, change, view):
    old = stale_memory(repo, project)
    agent = repo.open("claude", trust="trusted-local")
    if change == "rewrites":
        new = agent.memory.verify(
            old.id, text="Delivery raises an error.", token=agent.memory.get(old.id).token
        )
    else:
        new = agent.memory.remember("Delivery raises an error.", supersedes=old.id)
    go(page, "review" if view == "review" else f"memory?id={new.id}")
    assert "Delivery gives up quietly." in page.inner_text(".replaced")
    assert page.locator(".replaced").is_visible() and "Delivery raises an error." in page.inner_text(".prose")


def test_a_draft_that_its_agent_committed_still_waits_for_review(page, repo, monkeypatch):
    assert repo.cli("init", "--agents", "claude").code == 0
    draft(repo)
    with monkeypatch.context() as shell:
        shell.setenv("MOORLINE_AGENT", "claude")
        repo.commit()
    open_review(page)
    assert "Delivery gives up quietly." in page.inner_text("article")
    press(page, "Approve")
    page.wait_for_selector(".settled")
    assert repo.open().review.inbox().total == 0
