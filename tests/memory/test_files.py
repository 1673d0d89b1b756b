"""Memory files as people write, save and merge them."""

import random

import pytest
import yaml

from moorline import Broken, Refused
from moorline.memory import frontmatter
from tests.scratch import Repo

CLEAN = (
    "---\ntype: gotcha\ntitle: Cache\ntags: [a, b]\nstale_after: 2999-03-01\n---\nThe cache is per worker.\n"
)
AWKWARD = [
    "no",
    "1.10",
    "2026-03-01",
    "0123456",
    "1e5",
    "fix #12",
    "Auth: tokens",
    "*.py",
    "null",
    "'",
    "- x",
]
PIECES = [
    *AWKWARD,
    " ",
    "\n",
    "\t",
    "---",
    "#",
    ": ",
    "é",
    "缓存",
    "😀",
    '"',
    "\\",
    "{",
    "]",
    "&a",
    "\x85",
    "\u2028",
]


def read(repo, project, text, name="note"):
    repo.write({f".moorline/memory/{name}.md": text})
    return project.memory.raw.find(name)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\ufeff\r\n\r\n" + CLEAN.replace("\n", "\r\n"),
        "\n  \n" + CLEAN,
        CLEAN.replace("---\n", "---  \n").rstrip(),
        CLEAN.replace("[a, b]", "a, b"),
        CLEAN.replace("[a, b]", "\n  - a\n  - b"),
        CLEAN.replace("type: gotcha", "Type: Gotcha"),
        CLEAN.replace("2999-03-01", "March 1, 2999"),
        CLEAN.replace("2999-03-01", "2999/3/1"),
        CLEAN.replace("2999-03-01", "2999-03-01T00:00:00Z"),
    ],
)
def test_a_file_as_people_save_it_reads_and_edits_like_the_clean_one(repo, project, text):
    expected = read(repo, project, CLEAN, "clean")._replace(id="note", fields={}, digest="")
    assert read(repo, project, text)._replace(fields={}, digest="") == expected
    project.memory.edit("note", tags=["c"], type="fact")
    assert project.memory.raw.find("note")._replace(fields={}, digest="") == expected._replace(
        tags=("c",), type="fact"
    )
    assert ("\r\n" in text) == ("\r\n" in repo.read(".moorline/memory/note.md"))


@pytest.mark.parametrize("title", ["no", "1.10", "2026-03-01", "0123456", "fix #12", "Auth: tokens", "*.py"])
def test_typed_titles_stay_text(repo, project, title):
    assert read(repo, project, CLEAN.replace("Cache", title)).title == title


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("[a, b]", "[a, b"), "line 5"),
        (CLEAN.replace("2999-03-01", "01/03/2999"), "YYYY-MM-DD"),
        (CLEAN.replace("---\nThe", "The"), "never ends"),
        (CLEAN.replace("type: gotcha", "x-moorline-format: 2"), "newer Moorline"),
        (CLEAN.replace("[a, b]", "[" * 500 + "]" * 500), "nested"),
        (CLEAN.encode("utf-16"), "UTF-8"),
    ],
)
def test_a_bad_file_is_named_and_does_not_stop_the_rest(repo, project, text, cause):
    good = project.memory.remember("The cache is cleared at night.")
    read(repo, project, text)
    assert [result.id for result in project.memory.recall("cache").results] == [good.id]
    (finding,) = project.gate.check().findings
    assert finding.path == ".moorline/memory/note.md"
    assert cause in finding.message


def test_aliases_cannot_blow_up():
    levels = "".join(f"k{n}: &k{n} [{', '.join([f'*k{n - 1}'] * 9)}]\n" for n in range(1, 12))
    with pytest.raises(Broken, match="expand"):
        frontmatter.parse(f"---\nk0: &k0 [x]\n{levels}---\n")


def test_a_bare_file_is_a_memory_and_reserved_names_and_links_are_not(repo, project):
    (repo.root.parent / "diary.md").write_text("Deploys are a secret.")
    repo.write(
        {".moorline/memory/index.md": "# Deploys", ".moorline/memory/ops/deploys.md": "# Deploys\nFridays."}
    )
    (repo.root / ".moorline/memory/link.md").symlink_to(repo.root.parent / "diary.md")
    (found,) = project.memory.recall("deploys").results
    assert (found.id, found.title, found.type, found.verdict) == (
        "ops/deploys",
        "Deploys",
        "fact",
        "unanchored",
    )
    repo.write({".moorline/memory/ops/more.md": "Deploys need a second person."})
    assert len(project.memory.recall("deploys").results) == 2


def test_a_rewrite_keeps_unknown_keys_types_and_comments(repo, project):
    header = "# Why.\ntype: Playbook\nowner: {team: 缓存}  # Ask.\ntags:\n  # Sorted.\n  - a\n\n# Last.\nx: |\n  # y\n"
    read(repo, project, f"---\n{header}---\nOld.\n")
    project.memory.edit("note", tags=["b"])
    expected = header.replace("tags:\n  # Sorted.\n  - a\n", "# Sorted.\ntags: [b]\n")
    assert repo.read(".moorline/memory/note.md") == f"---\n{expected}---\nOld.\n"


def test_a_hand_edit_is_served_at_once(repo, project):
    saved = project.memory.remember("Refunds take a week.")
    project.memory.recall("refunds")
    repo.replace(f".moorline/memory/{saved.id}.md", "a week", "a year")
    assert project.memory.recall("refunds").results[0].preview == "Refunds take a year."


@pytest.mark.parametrize("seed", range(4))
def test_any_fields_survive_rendering_and_rewriting(seed):
    chance = random.Random(seed)

    def value(depth=0):
        shape = chance.randrange(4) if depth < 2 else 0
        if shape < 2:
            return "".join(chance.choices(PIECES, k=chance.randint(1, 4)))
        items = [value(depth + 1) for _ in range(chance.randrange(3))]
        return items if shape == 2 else {f"k{n}": item for n, item in enumerate(items)}

    for _ in range(100):
        fields = {key: value() for key in ("type", "title", "tags", "other")}
        body = f"a{''.join(chance.choices(PIECES, k=6))}z"
        text = frontmatter.render(fields, body)
        assert frontmatter.parse(text) == (fields, body)
        assert next(yaml.safe_load_all(text[: text.index("\n---\n") + 1])) == fields
        changes = {chance.choice([*fields, "new"]): value()}
        assert frontmatter.parse(frontmatter.rewrite(text, changes)) == (fields | changes, body)


def test_limits_are_refused_at_once(project):
    with pytest.raises(Refused, match="10 MB"):
        project.memory.remember("é" * 5_000_001)
    with pytest.raises(Refused, match="conflict"):
        project.memory.remember("<<<<<<< a\nx\n=======\ny\n>>>>>>> b")
    assert project.memory.list().total == 0


@pytest.fixture
def clones(repo, project):
    id = project.memory.remember("One.\n\nTwo.\n\nThree.", title="Count", anchors=["deliver"]).id
    repo.write({".gitattributes": ".moorline/memory/*.md merge=moorline\n"})
    repo.git("config", "merge.moorline.driver", "moorline merge-driver %O %A %B")
    repo.replace("shop/limits.py", "3", "4")
    repo.commit()
    repo.git("clone", "-q", ".", "../clone")
    other = Repo(repo.root.parent / "clone")
    other.git("config", "user.name", "second")

    def merge():
        repo.commit()
        other.commit()
        repo.git("pull", "--no-rebase", "--no-edit", other.root, check=False)
        return repo.git("diff", "--name-only", "--diff-filter=U")

    return id, other.open(), merge


def test_two_notes_with_one_title_and_two_verifications_merge_cleanly(project, clones):
    id, other, merge = clones
    for side, text in ((project, "Per worker."), (other, "Cleared at night.")):
        side.memory.remember(text, title="Cache")
        side.memory.remember("Both learned this.")
        side.memory.verify(id)
    other.memory.edit(id, text="One.\n\nTwo.\n\nFour.")
    assert merge() == ""
    shown = project.memory.get(id)
    assert (shown.verdict, shown.text, project.memory.list().total) == ("fresh", "One.\n\nTwo.\n\nFour.", 4)
    # Only one of them saw the new words.
    assert {check["by"] for check in shown.fields["verified"]} == {"human:second"}


def test_rewriting_one_line_twice_conflicts_and_is_withheld(project, clones):
    id, other, merge = clones
    project.memory.verify(id, text="One.\n\nZwei.\n\nThree.")
    other.memory.verify(id, text="One.\n\nDeux.\n\nThree.")
    assert merge() == f".moorline/memory/{id}.md"
    found = project.memory.recall("count three")
    assert found.results == []
    assert "merge conflict" in found.withheld[0].reason
