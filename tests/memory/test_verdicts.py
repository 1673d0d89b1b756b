import os

import pytest

from moorline import Refused
from tests.scratch import Repo

HOOKS = "shop/webhooks.py"


def anchored(project, *refs, text="Something that holds."):
    return project.memory.remember(text, anchors=refs).id


def verdict(project, id):
    return project.memory.get(id).verdict


@pytest.mark.parametrize(
    ("path", "old", "new", "expected"),
    [
        (HOOKS, "return None", "return -1", "stale"),
        (HOOKS, "def deliver", "def send", "stale"),
        (HOOKS, "def deliver", "@retry\ndef deliver", "stale"),
        ("shop/limits.py", "3", "4", "stale"),
        (HOOKS, '"https"', '"http"', "suspect"),
        (HOOKS, "hash(payload)", "id(payload)", "fresh"),
        (HOOKS, "def deliver(event):", 'def deliver(\n    event,\n):\n    """Send."""  # Why.', "fresh"),
        (HOOKS, "\n", "\r\n", "fresh"),
        (HOOKS, "from shop", "\ufefffrom shop", "fresh"),
    ],
)
def test_ordinary_edits_and_their_undoing(repo, project, path, old, new, expected):
    id = anchored(project, "deliver")
    repo.replace(path, old, new)
    assert verdict(project, id) == expected
    assert len(project.memory.recall("holds").results) == (expected != "stale")
    repo.git("checkout", "shop")
    assert verdict(project, id) == "fresh"


def test_a_suspect_memory_names_the_function_and_shows_its_change(repo, project):
    id = anchored(project, "deliver")
    repo.replace(HOOKS, '"https"', '"http"')
    assert "`post`" in project.memory.recall("holds").results[0].note
    assert '+    return event.url.startswith("http")' in project.memory.get(id).evidence[0].diff


def test_an_edit_that_keeps_size_and_time_is_seen(repo, project):
    id = anchored(project, "sign", "Money")
    before = (repo.root / HOOKS).stat()
    repo.replace(HOOKS, "hash(", "hush(")
    os.utime(repo.root / HOOKS, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert [entry.id for entry in project.memory.recall("holds").withheld] == [id]


def test_moved_code_is_found_at_its_new_place_and_recorded(repo, project):
    id = anchored(project, "shop/money.py::Money")
    repo.git("mv", "shop/money.py", "shop/cash.py")
    (found,) = project.memory.recall(path="shop/cash.py").results
    assert (found.verdict, found.anchors) == ("moved", ["shop/cash.py::Money"])
    assert project.gate.check(fix=True).fixed == 1
    assert verdict(project, id) == "fresh"


@pytest.mark.parametrize(("level", "expected"), [("trusted-local", "fresh"), ("propose-only", "moved")])
def test_a_trusted_agent_that_verifies_a_moved_memory_records_the_move(repo, project, level, expected):
    id = anchored(project, "shop/money.py::Money")
    repo.git("mv", "shop/money.py", "shop/cash.py")
    assert repo.open(agent="claude", trust=level).memory.verify(id).verdict == expected
    assert verdict(project, id) == expected
    assert not project.review.inbox().items


def test_two_identical_candidates_are_not_a_move(repo, project):
    id = anchored(project, "Money")
    repo.write({"shop/a.py": repo.read("shop/money.py")})
    repo.git("mv", "shop/money.py", "shop/b.py")
    assert verdict(project, id) == "stale"


def test_a_renamed_symbol_is_suggested_and_must_be_anchored_anew(repo, project):
    id = anchored(project, "deliver")
    repo.replace(HOOKS, "def deliver", "def send")
    assert "likely shop/webhooks.py::send" in project.memory.get(id).evidence[0].reason
    with pytest.raises(Refused, match="no longer exists"):
        project.memory.verify(id)
    assert project.memory.verify(id, anchors=["send"]).verdict == "fresh"


def test_the_diff_is_found_when_the_code_was_committed_after_the_memory(repo, project):
    repo.replace(HOOKS, "return None", "return 0")
    id = anchored(project, "deliver")
    repo.commit()
    repo.replace(HOOKS, "return 0", "return 1")
    repo.commit()
    assert "-    return 0\n+    return 1" in project.memory.get(id).evidence[0].diff


def test_without_that_history_todays_code_is_shown_and_said_to_be(repo, project):
    repo.replace(HOOKS, "return None", "return 0")
    id = anchored(project, "deliver")
    repo.replace(HOOKS, "return 0", "return 1")
    (evidence,) = project.memory.get(id).evidence
    assert "today's" in evidence.reason
    assert "return 1" in evidence.diff


@pytest.mark.parametrize(
    ("ref", "text", "expected"),
    [
        (f"{HOOKS}:9-10", "Holds.", [f"{HOOKS}::deliver"]),
        (f"{HOOKS}:1", "Holds.", [f"{HOOKS}:1-1"]),
        (HOOKS, "Holds.", [HOOKS]),
        (HOOKS, "Only deliver retries.", [f"{HOOKS}::deliver"]),
        ("./shop\\money.py::add", "Holds.", ["shop/money.py::Money.add"]),
        ("Money", "Its add is exact.", ["shop/money.py::Money", "shop/money.py::Money.add"]),
        ("shop", "See `sign()`, not `nothing`.", ["shop/", f"{HOOKS}::sign"]),
        ("pyproject.toml::project.dependencies", "Holds.", ["pyproject.toml::project.dependencies"]),
    ],
)
def test_forms_of_anchor(project, ref, text, expected):
    saved = project.memory.remember(text, anchors=[ref])
    assert (saved.anchors, saved.verdict) == (expected, "fresh")


def test_an_ambiguous_name_is_refused_as_an_anchor_and_skipped_in_text(repo, project):
    repo.write({"shop/mail.py": "def deliver(letter):\n    return letter\n"})
    with pytest.raises(Refused, match=r"shop/mail\.py::deliver"):
        anchored(project, "deliver")
    assert project.memory.remember("`deliver` is slow.").verdict == "unanchored"


@pytest.mark.parametrize(
    "ref", ["../outside.py", "link.py", "linked/", ".git/config", "", "a\nb", f"{HOOKS}:90-99"]
)
def test_anchors_cannot_leave_the_repository_or_point_at_nothing(repo, project, ref):
    (repo.root.parent / "outside.py").write_text("def secret(): ...\n")
    (repo.root / "link.py").symlink_to(repo.root.parent / "outside.py")
    (repo.root / "linked").symlink_to(repo.root.parent)
    with pytest.raises(Refused):
        anchored(project, ref)


def test_lines_follow_their_text(repo, project):
    repo.write({"deploy.txt": "one\ntwo\nthree\n"})
    id = anchored(project, "deploy.txt:2-3")
    repo.write({"deploy.txt": "zero\r\none\r\ntwo  \r\nthree\r\n"})
    assert project.memory.get(id).anchors == ["deploy.txt:3-4"]
    repo.write({"deploy.txt": "one\ntwo\nfour\n"})
    assert verdict(project, id) == "stale"


def test_a_date_ends_a_memory_until_it_is_verified(project):
    id = project.memory.remember("The sale is on.", fields={"stale_after": "2020-01-01"}).id
    assert "2020-01-01" in project.memory.recall("sale").withheld[0].reason
    assert project.memory.verify(id).verdict == "unanchored"


def test_a_fingerprint_of_another_scheme_is_recomputed_from_its_commit(repo, project):
    id = anchored(project, "deliver")
    path = f".moorline/memory/{id}.md"
    repo.replace(path, 'fingerprint: "1:', 'fingerprint: "0:')
    assert verdict(project, id) == "fresh"
    repo.replace("shop/limits.py", "3", "4")
    assert verdict(project, id) == "stale"
    repo.git("checkout", "shop")
    repo.replace(path, repo.git("rev-parse", "HEAD")[:12], "abcdef123456")
    assert "unverifiable" in project.memory.get(id).reason


def test_each_worktree_is_judged_by_its_own_code_and_shares_the_inbox(repo, project):
    id = anchored(project, "deliver")
    repo.open("bot", trust="propose-only")
    repo.commit()
    repo.git("worktree", "add", "-q", "../other")
    other = Repo(repo.root.parent / "other")
    other.replace(HOOKS, "return None", "return 0")
    proposed = other.open("bot").memory.remember("Orders ship on Mondays.")
    assert (verdict(other.open(), id), verdict(project, id)) == ("stale", "fresh")
    assert [item.id for item in project.review.inbox().items] == [proposed.id]


def test_bulk_verification_groups_by_anchor_and_leaves_what_is_gone(repo, project):
    kept = [anchored(project, "deliver", text=f"Note {number}.") for number in range(2)]
    lost = anchored(project, "sign")
    repo.replace(HOOKS, "return None", "return 0")
    repo.replace(HOOKS, "def sign", "def seal")
    groups = project.memory.verify_all("shop")
    assert [(sorted(group.ids), bool(group.refused)) for group in groups] == [
        (sorted(kept), False),
        ([lost], True),
    ]
    assert [row.id for row in project.memory.list(verdict="stale").memories] == [lost]


def test_every_read_finds_moved_code_at_its_old_and_new_file(repo, project):
    id = anchored(project, "sign")
    source = repo.read(HOOKS)
    cut = source.index("def sign")
    repo.write({HOOKS: source[:cut], "shop/signing.py": source[cut:]})
    for path in (HOOKS, "shop/signing.py"):
        for unasked in (True, False):
            found = project.memory.recall(path=path, unasked=unasked).results
            assert [(result.id, result.verdict) for result in found] == [(id, "moved")]
        (selected,) = project.memory.select(paths=[path]).usable
        assert selected.verdict.places == ["shop/signing.py::sign"]


def test_a_correction_points_out_an_old_claim_in_the_title_or_summary(repo, project):
    fields = {"description": "Three tries."}
    claim, label = (
        project.memory.remember(f"`deliver` tries three times{end}", title=title, fields=fields).id
        for end, title in ((".", "Gives up after three tries"), ("!", "Delivery"))
    )
    repo.replace("shop/limits.py", "3", "5")
    said = repo.cli("verify", claim, "--text", "`deliver` tries five times.").out
    assert "The title is unchanged" in said and "The description is unchanged" in said
    saved = project.memory.verify(label, text="`deliver` tries five times!", description="")
    assert saved.warnings == [] and "description" not in project.memory.get(label).fields
    assert project.memory.get(label).title == "Delivery"
    assert repo.cli("verify", claim, "--title", "Five tries").code == 0
    assert project.memory.get(claim).title == "Five tries"


def test_the_old_copy_of_a_changed_document_cannot_be_verified(repo, project):
    repo.write({"guide.md": "# Refunds\n\nThey take five days.\n"})
    id = project.documents.remember_file("guide.md").id
    repo.replace("guide.md", "five", "nine")
    with pytest.raises(Refused, match=r"remember --file guide\.md"):
        project.memory.verify(id)
    assert project.memory.recall("refunds").results == []


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        (HOOKS, "return None", "return -1"),
        (HOOKS, "def deliver", "def send"),
        (HOOKS, '"https"', '"http"'),
        ("shop/limits.py", "3", "4"),
    ],
)
def test_many_verdicts_at_once_are_those_given_one_by_one(repo, project, path, old, new):
    for refs in (["sign", "deliver"], ["post"], [HOOKS], ["shop/"], [f"{HOOKS}:1-2"], []):
        anchored(project, *refs, text=f"It tries {len(refs)} times in {refs}.")
    raw = project.memory.raw
    memories = raw.list()
    before = raw.verifier().verdicts(memories)
    assert {each.verdict for each in before} == {"fresh", "unanchored"}
    repo.replace(path, old, new)
    after = raw.verifier().verdicts(memories)
    assert after == [raw.verifier().verdict(memory) for memory in memories]
    assert after != before
