"""One source serves several projects: pinned, copied, updated, and checked for hand edits."""

import shutil

import pytest

from moorline import NotAllowed, NotFound, Refused
from tests.scratch import HANDBOOK, Repo

COPY = ".moorline/memory/shared/handbook"


@pytest.fixture
def handbook(tmp_path):
    source = Repo.create(tmp_path / "handbook")
    source.write(HANDBOOK)
    source.commit()
    yield source
    source.close()


@pytest.fixture
def project(repo, handbook):
    assert repo.cli("init", "--agents", "agents-md").code == 0
    assert repo.cli("shared", "add", "../handbook", "--rev", "main").code == 0
    return repo.open()


def denies(repo, command):
    return repo.cli("guard", "command", command).code == 1


def shared_findings(project, **options):
    return [(f.path, f.message) for f in project.gate.check(**options).findings if f.rule == "shared"]


def test_a_copy_is_compiled_enforced_and_recalled_in_a_clone_without_its_source(repo, project, handbook):
    assert project.shared.list()[0].items == [
        "clocks",
        "rules/no-pip",
        "rules/no-print",
        "skills/release/SKILL",
    ]
    assert "Use uv, never pip." in repo.read("AGENTS.md")
    assert [rule.title for rule in project.rules.list(type="skill")] == ["release"]
    repo.commit()
    shutil.move(handbook.root, handbook.root.with_name("gone"))
    repo.git("clone", "-q", ".", "../clone")
    clone = Repo(repo.root.with_name("clone"))
    assert denies(clone, "pip install rich")
    assert "UTC" in clone.cli("recall", "timestamps").out
    assert clone.cli("check").code == 0
    assert "handbook is pinned to a commit of" in clone.cli("doctor").out


def test_an_update_carries_changed_guards_and_removals_and_a_pinned_project_stays(repo, project, handbook):
    other = Repo.create(repo.root.with_name("other"))
    first = handbook.git("rev-parse", "--short", "HEAD")
    handbook.replace("rules/no-pip.md", '"pip install"', '"poetry add"')
    handbook.git("rm", "-q", "rules/no-print.md")
    handbook.commit()
    assert other.cli("shared", "add", handbook.root.as_uri(), "--rev", first).code == 0

    (update,) = project.shared.update()
    changes = [(change.item, change.change, change.changes_guard) for change in update.changes]
    assert changes == [("rules/no-pip", "changed", True), ("rules/no-print", "removed", True)]
    assert denies(repo, "poetry add rich") and not denies(repo, "pip install rich")
    assert "print" not in repo.read("AGENTS.md")
    assert other.cli("shared", "update", "--json").json["sources"][0]["changes"] == []
    assert denies(other, "pip install rich")


def test_a_source_that_cannot_be_reached_stays_and_does_not_stop_the_others(repo, project, handbook):
    handbook.git("clone", "-q", ".", "../second")
    project.shared.add(str(handbook.root.with_name("second")), rev="main", name="away")
    shutil.move(handbook.root.with_name("second"), handbook.root.with_name("gone"))
    handbook.replace("clocks.md", "UTC", "GMT")
    handbook.commit()
    ran = repo.cli("shared", "update")
    assert ran.code == 1 and "away: Cannot get main" in ran.out
    assert "GMT" in repo.read(f"{COPY}/clocks.md")
    assert "UTC" in repo.read(".moorline/memory/shared/away/clocks.md")
    assert shared_findings(project) == []


def test_an_excluded_item_stays_out_and_excluding_does_not_move_the_pin(repo, project, handbook):
    pinned = project.shared.list()[0].commit
    handbook.replace("clocks.md", "UTC", "GMT")
    handbook.commit()
    assert project.shared.update("handbook", exclude=["no-pip"])[0].commit == pinned
    assert project.shared.update()[0].commit != pinned
    assert not denies(repo, "pip install rich")
    project.shared.update("handbook", include=["rules/no-pip.md"])
    assert denies(repo, "pip install rich")
    with pytest.raises(NotFound, match="Did you mean"):
        project.shared.update("handbook", exclude=["rules/no-pipp"])


def test_hand_edits_are_reported_and_never_overwritten_unasked(repo, project):
    repo.replace(f"{COPY}/rules/no-pip.md", '"pip install"', '"pip download"')
    (repo.root / COPY / "clocks.md").unlink()
    repo.write({f"{COPY}/mine.md": "Ours alone.\n"})
    edits = {edit.item: edit.change for edit in project.shared.list()[0].edits}
    assert edits == {"clocks": "deleted", "mine": "added", "rules/no-pip": "edited"}
    assert len(shared_findings(project)) == 3
    for overwrite in (project.shared.update, project.shared.remove):
        with pytest.raises(Refused, match="changed by hand"):
            overwrite("handbook")
    assert repo.read(f"{COPY}/mine.md") == "Ours alone.\n"
    project.shared.update("handbook", force=True)
    assert shared_findings(project) == [] and denies(repo, "pip install rich")


def test_formatting_and_stamping_are_not_hand_edits(repo, project):
    repo.replace(f"{COPY}/skills/release/SKILL.md", "* Tag *first*.", "- Tag _first_.")
    repo.write({f"{COPY}/rules/no-pip.md": repo.read(f"{COPY}/rules/no-pip.md").replace("\n", "\r\n")})
    project.gate.check(fix=True)
    project.memory.verify("shared/handbook/clocks")
    assert shared_findings(project) == []


def test_formatted_code_and_tables_are_not_hand_edits(repo, tmp_path):
    source = Repo.create(tmp_path / "guides")
    source.write({"a.md": "---\ntype: rule\n---\nCall it.\n\n|a|\n|-|\n\n```js\nf('a')\n```\n"})
    source.commit()
    with repo.open() as project:
        project.shared.add(str(source.root), rev="HEAD")
        copy = ".moorline/memory/shared/guides/a.md"
        repo.replace(copy, "|a|\n|-|\n\n```js\nf('a')", '| a   |\n| --- |\n\n```js\nf("a");')
        assert shared_findings(project) == []
        repo.replace(copy, 'f("a")', 'f("b")')
        assert len(shared_findings(project)) == 1


def test_only_approved_memories_that_hold_anywhere_are_copied_and_nothing_that_runs(repo, tmp_path):
    source = Repo.create(tmp_path / "platform")
    source.write({"app.py": "def serve():\n    return 1\n", ".moorline/plugins/run.py": "raise SystemExit\n"})
    with source.open() as platform:
        platform.memory.remember("It returns one.", anchors=["app.py::serve"])
        platform.rules.add(
            "Never deploy by hand.", anchors=["app.py::serve"], deny_commands=["kubectl apply"]
        )
    source.write({".moorline/memory/unsure.md": "---\ntype: fact\nstatus: draft\n---\nUnreviewed.\n"})
    (source.root / ".moorline/memory/link.md").symlink_to("../../app.py")
    source.commit()
    project = repo.open()
    added = project.shared.add(str(source.root), rev="main")
    assert [change.title for change in added.changes] == ["Never deploy by hand"]
    assert len(added.skipped) == 2
    assert len([path for path in (repo.root / ".moorline").rglob("*") if path.is_file()]) == 2
    assert project.gate.check().ok and denies(repo, "kubectl apply -f x")


def test_a_broken_item_in_the_source_drops_no_guard(repo, project, handbook):
    handbook.replace("rules/no-pip.md", "commands:", "comands:")
    handbook.commit()
    with pytest.raises(Refused, match=r"no-pip\.md in the source"):
        project.shared.update("handbook")
    assert denies(repo, "pip install rich")


def test_removing_leaves_nothing(repo, project):
    assert repo.cli("shared", "remove", "handbook").code == 0
    assert not denies(repo, "pip install rich")
    assert not list((repo.root / ".moorline").rglob("shared*/**/*.md"))
    assert not (repo.root / ".moorline/shared.toml").exists()


@pytest.mark.parametrize(
    ("url", "options", "cause"),
    [
        ("https://dev:FAKEPASS123@127.0.0.1:1/x.git", {}, "credential"),
        ("ext::touch ran", {"name": "odd"}, "not allowed"),
        ("../handbook", {"name": "../up"}, "cannot name a source"),
        ("../handbook", {"rev": "--all"}, "not the name of a branch"),
        ("../handbook", {"rev": "nowhere"}, "Cannot get nowhere"),
    ],
)
def test_bad_input_is_refused_and_writes_nothing(repo, handbook, url, options, cause):
    with pytest.raises(Refused, match=cause):
        repo.open().shared.add(url, **{"rev": "main"} | options)
    assert repo.git("status", "--short") == ""


def test_an_agent_cannot_change_a_source(repo, project):
    agent = repo.open("claude", trust="trusted-local")
    for call in (agent.shared.update, lambda: agent.shared.remove("handbook")):
        with pytest.raises(NotAllowed):
            call()


@pytest.mark.parametrize(
    ("old", "new"), [("clocks =", '"../../x" ='), ("exclude", "exlude"), ("= 1", "= 2"), ('"main"', '""')]
)
def test_a_damaged_pin_file_is_named(repo, project, old, new):
    repo.replace(".moorline/shared.toml", old, new)
    with pytest.raises(Refused, match=r"shared\.toml"):
        project.shared.list()


def test_importing_a_changed_rule_again_updates_it(repo, handbook):
    project = repo.open()
    project.exchange.import_(handbook.root / "rules", to="memory")
    handbook.replace("rules/no-pip.md", '"pip install"', '"poetry add"')
    (proposed,) = project.exchange.import_(handbook.root / "rules").items
    assert denies(repo, "pip install rich")
    project.review.approve(proposed.id)
    assert denies(repo, "poetry add rich") and not denies(repo, "pip install rich")
