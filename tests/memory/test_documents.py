"""Documents, and questions put to them, with a mock reasoner on the loopback interface."""

import json
import random
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from moorline.base.errors import NotAllowed, Refused
from moorline.documents.passages import PASSAGE_CHARS, split
from tests.model import model_folder

GUIDE = """\
# Operations guide

How the shop is run.

## Refunds

Refunds are paid within fourteen days.

```sh
# not a heading
refund --all
```

## Backups

The database is copied to cold storage every night.
"""
FILLER = "".join(f"\n## Topic {n}\n\n{f'Filler sentence number {n} goes here. ' * 25}\n" for n in range(60))


@pytest.fixture
def guide(repo, project):
    repo.write({"docs/guide.md": GUIDE})
    return project.documents.remember_file("docs/guide.md").id


@pytest.fixture
def long_guide(repo, project, monkeypatch):
    monkeypatch.setenv("MOORLINE_REASONER_CONTEXT_CHARS", "4000")
    repo.write({"docs/long.md": GUIDE + FILLER})
    return project.documents.remember_file("docs/long.md").id


def read_about_refunds(prompt):
    found = re.search(r"\[(\d+)\][^[]*paid within fourteen|Fourteen days \[(\d+)\]", prompt)
    return f"Fourteen days [{found[1] or found[2]}]." if found else "NONE"


@pytest.fixture
def endpoint(monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.seen.append((self.path, self.headers["Authorization"], request["model"]))
            server.prompts.append(prompt := request["messages"][-1]["content"])
            self.send_response(server.status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            reply = {"choices": [{"message": {"content": server.reply(prompt)}}]}
            self.wfile.write(server.body or json.dumps(reply).encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.prompts, server.status, server.body = [], [], 200, None
        server.reply = read_about_refunds
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("MOORLINE_REASONER_URL", server.url)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_recall_searches_the_body_and_shows_the_summary(project, guide):
    [found] = project.memory.recall("cold storage").results
    assert (found.id, found.title, found.preview) == (guide, "Operations guide", "How the shop is run.")
    assert found.anchors == ["docs/guide.md"]


@pytest.mark.parametrize(
    "saved_as", [GUIDE, "\ufeff" + GUIDE.replace("\n", "\r\n")], ids=["plain", "windows"]
)
def test_ask_gives_the_section_with_its_lines(repo, saved_as):
    repo.write({"guide.md": saved_as})
    id = repo.cli("remember", "Running it", "--type", "document", "--file", "guide.md", "--json").json["id"]
    answer = repo.cli("ask", id, "When are refunds paid?", "--json").json
    [passage] = answer["passages"]
    assert (answer["mode"], answer["answer"], answer["warnings"]) == ("passages", "", [])
    assert (passage["path"], passage["start"], passage["end"]) == ("guide.md", 5, 12)
    assert "guide.md:5-12" in repo.cli("ask", id, "refunds").out
    assert "No passage matches" in repo.cli("ask", id, "zebra giraffe").out


def test_ask_finds_by_meaning(repo, guide, monkeypatch):
    monkeypatch.setenv("MOORLINE_SEARCH_MODEL", str(model_folder()))
    best = repo.open().documents.ask(guide, "how soon do customers get money back?").passages[0]
    assert best.heading.endswith("Refunds")


def test_code_is_cut_by_symbol(project):
    id = project.documents.remember_file("shop/webhooks.py").id
    [passage] = project.documents.ask(id, "hash of the payload").passages
    assert (passage.heading, passage.start, passage.end) == ("sign", 15, 16)


def test_lines_are_the_files_even_after_a_private_section(repo, project):
    repo.write({"a.md": "\n\n# A\n\n<private>\nhush\nhush\n</private>\n\n# B\n\nBananas ripen.\n"})
    id = project.documents.remember_file("a.md").id
    [passage] = project.documents.ask(id, "bananas").passages
    assert (passage.path, passage.start, passage.end) == ("a.md", 10, 12)
    assert "hush" not in repo.read(f".moorline/memory/{id}.md")


def test_a_changed_source_withholds_it_until_it_is_saved_again(repo, project, guide, endpoint):
    repo.replace("docs/guide.md", "fourteen", "thirty")
    with pytest.raises(Refused, match=r"withheld: docs/guide\.md") as refusal:
        repo.open("someone").documents.ask(guide[-10:], "refunds")
    assert not re.search("operations|fourteen", str(refusal.value).lower())
    assert not endpoint.prompts
    new = project.documents.remember_file("docs/guide.md").id
    recalled = project.memory.recall("refunds")
    assert ([result.id for result in recalled.results], recalled.withheld) == ([new], [])
    assert project.documents.remember_file("docs/guide.md").existed


def test_a_verified_old_copy_says_that_the_file_differs(repo, project, guide):
    repo.replace("docs/guide.md", "fourteen", "thirty")
    project.memory.verify(guide, text=project.memory.get(guide).text)
    answer = project.documents.ask(guide, "refunds")
    assert (answer.passages[0].path, "differs" in answer.warnings[0]) == ("", True)


def test_a_file_elsewhere_is_unanchored_and_leaves_no_path(repo, project, tmp_path):
    (tmp_path / "notes.txt").write_text(GUIDE)
    saved = project.documents.remember_file(tmp_path / "notes.txt")
    assert saved.verdict == "unanchored"
    assert tmp_path.name not in repo.read(f".moorline/memory/{saved.id}.md")
    assert project.documents.ask(saved.id, "backups").passages[0].start == 14


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No file"),
        (b"", "no text"),
        (b"\xff\xfe", "UTF-8"),
        (b"a\0b\0", "UTF-8"),
        (10_000_001, "10 MB"),
    ],
)
def test_bad_files_are_refused(repo, project, content, cause):
    if content is not None:
        repo.write({"bad.md": b"x" * content if isinstance(content, int) else content})
    with pytest.raises(Refused, match=cause):
        project.documents.remember_file("bad.md")
    assert not project.memory.list().memories


def test_an_unknown_agent_cannot_save(repo):
    with pytest.raises(NotAllowed):
        repo.open("stranger").documents.remember_file("shop/money.py")


def test_passages_hold_every_word_once_and_stay_short():
    chance = random.Random(4)
    for _ in range(50):
        lines = ["word " * chance.choice([0, 0, 3, 40, 200, 700]) for _ in range(chance.randrange(1, 30))]
        passages = split("\n".join(lines), [])
        assert sum(passage.text.count("word") for passage in passages) == "".join(lines).count("word")
        for passage in passages:
            assert len(passage.text) <= PASSAGE_CHARS
            assert passage.text in "\n".join(lines[passage.start - 1 : passage.end])


def test_what_fits_is_answered_directly(project, guide, endpoint, monkeypatch):
    monkeypatch.setenv("MOORLINE_REASONER_MODEL", "small")
    monkeypatch.setenv("MOORLINE_REASONER_KEY_VARIABLE", "SHOP_KEY")
    monkeypatch.setenv("SHOP_KEY", "not-a-real-key")
    answer = project.documents.ask(guide, "Refunds? We use postgres://u:FAKEPASS123@db/x")
    assert (answer.mode, answer.answer, answer.warnings) == ("direct", "Fourteen days [2].", [])
    assert [(passage.number, passage.start) for passage in answer.passages] == [(2, 5)]
    assert endpoint.seen == [("/v1/chat/completions", "Bearer not-a-real-key", "small")]
    assert "cold storage" in endpoint.prompts[0]
    assert "FAKEPASS123" not in endpoint.prompts[0]


@pytest.mark.parametrize(
    ("mode", "question", "used"),
    [
        ("auto", "refunds paid", "rag"),
        ("direct", "refunds paid", "rag"),
        ("rlm", "refunds paid", "rlm"),
        ("auto", "reimbursement deadline", "rlm"),
    ],
)
def test_what_does_not_fit_is_read_in_parts(project, long_guide, endpoint, mode, question, used):
    answer = project.documents.ask(long_guide, question, mode)
    assert (answer.mode, answer.answer) == (used, "Fourteen days [2].")
    assert bool(answer.warnings) == (mode == "direct")
    assert max(map(len, endpoint.prompts)) <= 4000
    assert any("Topic 59" in prompt for prompt in endpoint.prompts) == (used == "rlm")


def test_recursion_ends_however_much_the_reasoner_says(repo, project, long_guide, endpoint):
    repo.write({"huge.md": GUIDE + FILLER * 4})
    endpoint.reply = lambda _: "It goes on [1]. " * 1000
    answer = project.documents.ask(project.documents.remember_file("huge.md").id, "anything", "rlm")
    assert answer.mode == "rlm"
    assert "passages were read" in answer.warnings[0]
    assert len(endpoint.prompts) < 64
    assert max(map(len, endpoint.prompts)) <= 4000


@pytest.mark.parametrize(
    ("fault", "warning"),
    [
        ({"status": 500}, "HTTP 500"),
        ({"status": 302}, "HTTP 302"),
        ({"body": b"<html>"}, "not a chat completion"),
        ({"reply": lambda _: "NONE"}, "no answer"),
    ],
)
def test_a_failing_reasoner_falls_back_to_passages(project, guide, endpoint, fault, warning):
    vars(endpoint).update(fault)
    answer = project.documents.ask(guide, "refunds")
    assert (answer.mode, answer.passages[0].start) == ("passages", 5)
    assert warning in answer.warnings[0]


def test_invented_citations_are_named(project, guide, endpoint):
    endpoint.reply = lambda _: "A year [99], see `rows[1]`."
    answer = project.documents.ask(guide, "refunds")
    assert "[99]" in answer.warnings[0]
    assert "cites no passage" in answer.warnings[1]


def test_a_repositorys_endpoint_needs_trust(project, guide, endpoint, monkeypatch):
    monkeypatch.delenv("MOORLINE_REASONER_URL")
    assert "needs a reasoner" in project.documents.ask(guide, "refunds", "rag").warnings[0]
    project.settings.write({"reasoner.url": endpoint.url})
    assert "trust project" in project.documents.ask(guide, "refunds").warnings[0]
    project.settings.record_trust()
    assert project.documents.ask(guide, "refunds", "passages").mode == "passages"
    assert not endpoint.prompts
    assert project.documents.ask(guide, "refunds").mode == "direct"


@pytest.mark.parametrize(
    ("name", "used"), [("good", "direct"), ("broken", "passages"), ("absent", "passages")]
)
def test_a_plugin_can_be_the_reasoner(project, guide, monkeypatch, name, used):
    monkeypatch.setenv("MOORLINE_REASONER_PLUGIN", name)
    monkeypatch.setattr(
        project.plugins, "reasoner", {"good": read_about_refunds, "broken": lambda _: 1 / 0}.get
    )
    answer = project.documents.ask(guide, "refunds")
    assert (answer.mode, len(answer.warnings)) == (used, name != "good")
