"""The main flows in Firefox, and a phone that pairs over TLS."""

import base64
import hashlib
import shutil
import ssl

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from tests.runs.crew import HONEST, Crew
from tests.web.conftest import PATIENCE_MS, QUIET, chromium_program
from tests.web.firefox import running_firefox

pytestmark = pytest.mark.browser


@pytest.fixture
def firefox(launcher, tmp_path):
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    if not program:
        pytest.skip("Firefox is not on PATH.")
    with running_firefox(program, tmp_path / "profile") as browser:
        browser.send("Navigate", url=launcher.link(launcher.start(port=0).url))
        yield browser


def test_review_editing_and_a_run_work_in_firefox(firefox, repo, tmp_path):
    crew = Crew(repo, tmp_path / "notes")
    memory = crew.project.memory
    saved = memory.remember("Delivery gives up quietly.", anchors=["shop/webhooks.py::deliver"])
    repo.commit()
    firefox.click(".menu a", "Review")
    firefox.find(".empty", "Nothing waits")
    repo.open("claude", trust="propose-only").memory.remember("Tabs are best.")
    firefox.click("#inbox button", "Reject")
    firefox.type(".settled", "u")
    firefox.click("#inbox button", "Approve")
    firefox.find(".settled", "Approved")
    repo.replace("shop/webhooks.py", "def deliver", "def send")
    firefox.click("#stale button", "Still true of send")
    firefox.find(".settled", "Verified")

    firefox.click("#stale h3 a")
    firefox.click("[data-editable] button", "Edit")
    firefox.type("[name=text]", " It is **loud**.")
    firefox.send("Refresh")
    firefox.click("button", "Save")
    firefox.find(".prose strong", "loud")
    assert memory.get(saved.id).verdict == "fresh"

    repo.commit()
    crew.script(HONEST)
    firefox.click(".menu a", "Room")
    firefox.type("[name=intent]", "Add a sales tax")
    firefox.type("[name=agent]", "mine")
    firefox.find("#brief h2", "Brief")
    firefox.click("button", "Start run")
    firefox.find(".added", "def tax")
    firefox.click("button", "Merge")
    firefox.find(".lead .badge", "merged")
    assert "def tax" in repo.read("shop/tax.py")


def test_a_phone_pairs_over_tls_and_approves_a_draft(playwright, launcher, repo, project):
    repo.open("claude", trust="trusted-local").memory.remember("Tabs are best.")
    started = repo.cli("app", "--no-open", "--port", "0", "--lan", "--address", "127.0.0.1", "--json").json
    port = int(started["network_url"].rpartition(":")[2])
    certificate = x509.load_pem_x509_certificate(ssl.get_server_certificate(("127.0.0.1", port)).encode())
    assert (
        started["fingerprint"]
        == hashlib.sha256(certificate.public_bytes(Encoding.DER)).digest().hex(":").upper()
    )
    # Like a person who has compared the fingerprints, the browser accepts this one certificate.
    key = certificate.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
    accepted = (
        f"--ignore-certificate-errors-spki-list={base64.b64encode(hashlib.sha256(key).digest()).decode()}"
    )
    with playwright.chromium.launch(executable_path=chromium_program(), args=[*QUIET, accepted]) as browser:
        phone = browser.new_page(viewport={"width": 390, "height": 800}, is_mobile=True, has_touch=True)
        phone.set_default_timeout(PATIENCE_MS)
        phone.goto(started["pairing_link"])
        phone.tap(".menu >> text=Review")
        phone.tap("[data-key=a]")
        phone.wait_for_selector(".settled:has-text('Approved')")
        assert phone.url.startswith("https://") and project.review.inbox().total == 0
        second_phone = browser.new_page()
        second_phone.set_default_timeout(PATIENCE_MS)
        second_phone.goto(started["pairing_link"])
        second_phone.wait_for_selector("text=signed out")
