"""Nothing that is typed is lost. These run in real headless Chromium."""

import pytest

from tests.runs.crew import HONEST, Crew, plan, until
from tests.web.conftest import SlowReply, go

pytestmark = pytest.mark.browser
TYPED = "Typed in the app."


@pytest.fixture
def crew(repo, tmp_path):
    return Crew(repo, tmp_path / "notes")


@pytest.fixture
def editing(page, project):
    """The id of a memory whose editor holds `TYPED`."""
    saved = project.memory.remember("Money is cents.")
    go(page, f"memory?id={saved.id}")
    page.click("[data-key=e]")
    page.fill("[name=text]", TYPED)
    return saved.id


def leave_and_return(page):
    page.click(".menu >> text=Activity")
    page.wait_for_selector("h1:text('Activity')")
    page.go_back()


def ask_for_a_plan(page):
    go(page, "room")
    page.fill("[name=intent]", "Add a sales tax")
    page.select_option("[name=agent]", "mine")
    page.click("text=Plan as a goal")


@pytest.mark.parametrize("leave", [leave_and_return, lambda page: page.reload()], ids=["link", "reload"])
def test_an_edit_outlives_leaving_the_page(page, project, editing, leave):
    leave(page)
    page.wait_for_selector("[name=text]:visible")
    assert page.input_value("[name=text]") == TYPED
    page.click("button:text('Save')")
    page.wait_for_selector(f".prose:has-text('{TYPED}')")
    page.reload()
    page.wait_for_selector(".prose")
    assert page.locator(".editor").is_hidden() and project.memory.get(editing).text.strip() == TYPED


def test_an_edit_outlives_a_restart_that_signs_the_page_out(page, launcher, editing):
    port = int(launcher.status().url.rpartition(":")[2])
    launcher.stop()
    page.wait_for_selector("#offline:visible")
    running = launcher.start(port=port)
    page.wait_for_selector("text=signed out")
    new_tab = page.context.new_page()
    new_tab.goto(launcher.link(running.url))
    new_tab.wait_for_selector(f"#unsaved pre:text('{TYPED}')")
    page.wait_for_selector("[name=text]:visible")
    assert page.input_value("[name=text]") == TYPED and page.locator("#offline").is_hidden()


def test_a_restored_edit_does_not_overwrite_what_changed_meanwhile(page, project, editing):
    go(page, "room")
    project.memory.edit(editing, text="Money is euros.")
    page.click("#unsaved a")
    page.click("button:text('Save')")
    page.wait_for_selector(".conflict .added:has-text('euros')")
    assert page.input_value("[name=text]") == TYPED and "euros" in project.memory.get(editing).text


def test_an_edit_of_a_memory_that_is_gone_can_still_be_copied(page, project, editing):
    project.memory.forget(editing)
    page.reload()
    page.wait_for_selector(f"#unsaved pre:text('{TYPED}')")
    page.click("#unsaved button")
    go(page, "room")
    assert page.locator("#unsaved pre").count() == 0


def test_cancel_drops_the_text_and_offers_it_back(page, editing):
    page.click("text=Cancel")
    page.click("[data-key=e]")
    assert page.input_value("[name=text]").strip() == "Money is cents."
    page.click("text=Bring it back")
    assert page.input_value("[name=text]") == TYPED
    page.click("text=Cancel")
    page.reload()
    page.wait_for_selector(".prose")
    assert page.locator(".editor").is_hidden()


def test_nothing_can_be_typed_that_a_slow_save_would_clear(page, editing):
    reply = SlowReply(page, "**/edit?*")
    page.keyboard.press("Control+Enter")
    reply.wait()
    page.keyboard.type(" More.")
    assert page.input_value("[name=text]") == TYPED
    reply.deliver()
    page.wait_for_selector(f".prose:has-text('{TYPED}')")
    assert page.is_editable("[name=text]")


def test_escape_in_an_input_method_does_not_cancel_the_edit(page, editing):
    page.dispatch_event("[name=text]", "keydown", {"key": "Escape", "isComposing": True})
    assert page.input_value("[name=text]") == TYPED


def test_a_refresh_disturbs_neither_the_typing_nor_the_focus(page, repo):
    agent = repo.open("claude", trust="trusted-local")
    agent.memory.remember("Tabs are best.")
    go(page, "review")
    page.click("[data-key=e]")
    page.fill("[name=text]", "One")
    agent.rules.add("Use uv.")
    page.wait_for_selector("article:last-child h3:text('Use uv')")
    page.keyboard.type(" two")
    assert page.input_value("article:first-child [name=text]") == "One two"
    page.reload()
    page.wait_for_selector("[name=text]:visible")
    assert page.input_value("[name=text]:visible") == "One two"


def test_the_rooms_form_outlives_a_reload_until_its_run_starts(page, crew):
    crew.script(HONEST)
    go(page, "room")
    page.fill("[name=intent]", "Add a sales tax")
    page.select_option("[name=agent]", "mine")
    page.fill("[name=scope]", "shop/**")
    page.check("[name=tests]")
    page.reload()
    page.wait_for_selector("#brief h2:text('Brief')")
    page.click("text=Start run")
    page.wait_for_selector(".lead .badge:text('verified')")
    [run] = crew.runs.list()
    assert (run.intent, run.agent, run.allow, run.allow_test_changes) == (
        "Add a sales tax",
        "mine",
        ["shop/**"],
        True,
    )
    page.fill("[name=message]", TYPED)
    leave_and_return(page)
    assert page.input_value("[name=message]") == TYPED
    go(page, "room")
    assert page.input_value("[name=intent]") == ""


def test_the_edited_plan_and_a_later_tick_are_what_starts(page, crew):
    text = plan(("tax", ["shop/**"], []))
    crew.script(f"while not (notes / 'go').exists(): time.sleep(0.05)\nwrite('moorline-plan.toml', {text!r})")
    try:
        ask_for_a_plan(page)
        page.wait_for_selector(".log :text('is drafting a plan')")
        page.click(".menu >> text=Memory")
        page.wait_for_selector(".plans :text('Drafting a plan')")
    finally:
        (crew.notes / "go").touch()
    page.click(".plans :text('A plan is ready')")
    page.fill("[name=plan]", text.replace("do tax", "Do it my way"))
    page.check("[name=tests]")
    leave_and_return(page)
    page.wait_for_selector("[name=plan]")
    page.reload()
    crew.script(HONEST)
    page.click("text=Start goal")
    page.wait_for_selector(".lead .badge:text('verified')")
    [goal] = crew.goals.list()
    assert goal.tasks[0].intent == "Do it my way" and goal.allow_test_changes


def test_drafting_does_not_hold_up_a_stop_and_can_be_cancelled(page, crew, launcher):
    crew.script("(notes / 'started').touch()\ntime.sleep(600)")
    ask_for_a_plan(page)
    until((crew.notes / "started").exists)
    [goal] = crew.goals.list()
    try:
        assert launcher.stop() and crew.goals.get(goal.id).state == "running"
        page.goto(launcher.link(launcher.start(port=0).url))
        page.click(".plans a")
        page.click("button:has-text('Cancel')")
        page.wait_for_selector(".lead .badge:text('cancelled')")
    finally:
        if crew.goals.get(goal.id).state == "running":
            crew.goals.cancel(goal.id)
