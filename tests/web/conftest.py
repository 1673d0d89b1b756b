"""The app in this process and in Chromium, and a store in which every field holds markup."""

import re
import shutil

import pytest
from starlette.testclient import TestClient

from moorline.web.keys import Keys
from moorline.web.launcher import Launcher
from moorline.web.site import Site

ORIGIN = "http://127.0.0.1:7439"
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
PATIENCE_MS = 60_000
# A toast goes away by itself, so a test on a busy machine could miss it.
_RECORD_TOASTS = """new MutationObserver(() => {
    const text = document.querySelector("#toast:not(.bad)")?.textContent;
    if (text) document.documentElement.dataset.toast = text;
}).observe(document, { subtree: true, childList: true })"""
MARKUP = "<img src=x onerror=window.hit=1></textarea>\"'><script>window.hit=1</script>"
LINKS = (
    "[a](javascript:window.hit=1) [b](JaVaScRiPt:window.hit=1) <javascript:window.hit=1> "
    "![c](https://example.invalid/c.png) [d](data:text/html,x) [e](../forget)"
)


class App:
    def __init__(self, project):
        self.keys = Keys(project.workspace.home)
        self.key, self.folder = self.keys.renew(), f"/p/{project.projects.add().id}/"
        self.stranger = TestClient(Site(project.workspace.home, [ORIGIN]), ORIGIN)
        self.headers = {"Authorization": f"Bearer {self.key}", "Origin": ORIGIN}

    def get(self, address):
        return self.stranger.get(self.folder + address, headers=self.headers)

    def text(self, address):
        response = self.get(address)
        assert response.status_code == 200, response.text
        return response.text

    def post(self, address, **values):
        return self.stranger.post(self.folder + address, json=values, headers=self.headers)

    def version(self, address):
        """Return the version that a page's buttons and editors would send."""
        [version] = set(re.findall(r"version=([\w.]+)", self.text(address)))
        return version

    def do(self, address, **values):
        response = self.post(address, **values)
        assert response.status_code == 200, response.text
        return response.json()


@pytest.fixture
def app(project):
    return App(project)


@pytest.fixture
def launcher(project):
    """Stops the server that a test starts."""
    yield (made := Launcher(project))
    made.stop()


@pytest.fixture
def marked_up(repo, project):
    """Fills the store with markup, and returns the addresses that show it."""
    text = f"{MARKUP}\n\n{LINKS}"
    repo.write({"shop/odd.py": f"def odd():\n    return {MARKUP!r}\n"})
    repo.write({".moorline/architecture.toml": '[[layers]]\nname = "<img src=x>"\npaths = ["shop/**"]\n'})
    repo.commit()
    saved = project.memory.remember(
        text, title=MARKUP, tags=[MARKUP[:28]], anchors=["shop/odd.py::odd"], fields={"<img>": MARKUP}
    )
    repo.replace("shop/odd.py", "return", "yield")
    project.rules.add(text, title=MARKUP, deny_commands=["'<img src=x>'"])
    agent = repo.open("claude", trust="propose-only")
    proposal = agent.memory.remember(f"Also {text}", title=MARKUP, reason=MARKUP)
    project.review.reject(agent.memory.remember(f"Not {text}").id, MARKUP)
    session = agent.sessions.start(MARKUP)
    agent.sessions.observe("<img src=y> was seen")
    agent.failures.capture(MARKUP, f"ValueError: {MARKUP}")
    return [
        *("review", "inbox", "stale-list", "memories", "graph-drawing", "layers", "activity"),
        *("batch", "rules"),
        *(f"memory?id={saved.id}", f"stale?id={saved.id}", f"proposal?id={proposal.id}"),
        *(f"session?id={session.id}", "memories?tag=<img src=x>", "memory?id=<img src=x>"),
    ]


@pytest.fixture(scope="module")
def playwright():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as started:
        yield started


def chromium_program():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    assert program, "These tests need Chromium on PATH."
    return program


@pytest.fixture(scope="module")
def browser(playwright):
    return playwright.chromium.launch(executable_path=chromium_program(), args=QUIET)


@pytest.fixture
def blank(browser):
    """A page in a new profile. A script error, or anything that the content policy blocks, fails the test."""
    faults = []
    with browser.new_context() as context:
        context.set_default_timeout(PATIENCE_MS)
        context.add_init_script(_RECORD_TOASTS)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        yield page
    assert faults == []


@pytest.fixture
def page(blank, launcher):
    blank.goto(launcher.link(launcher.start(port=0).url))
    blank.wait_for_selector("h1")
    return blank


def expect_toast(page, text=""):
    """Wait until the latest toast that is no error holds `text`, whether or not it is still shown."""
    page.wait_for_selector(f"html[data-toast*='{text}']" if text else "html[data-toast]")


class SlowReply:
    """The server answers the next request for `address`, but the page gets the reply only on `deliver`."""

    def __init__(self, page, address):
        self._page, self._held = page, []
        page.route(
            address, lambda route: self._held.append((route, route.fetch(timeout=PATIENCE_MS))), times=1
        )

    def wait(self):
        while not self._held:
            self._page.wait_for_timeout(20)  # Playwright calls the route's handler only while it waits.

    def deliver(self):
        self.wait()
        [(route, response)] = self._held
        route.fulfill(response=response)


def go(page, address):
    page.goto(f"{page.url.partition('?')[0].rpartition('/')[0]}/{address}")
    page.wait_for_selector("h1")
