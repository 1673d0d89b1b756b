"""Branches that verify one memory merge in plain git, and the result serves only what a branch checked."""

import random

import pytest

import moorline
from moorline.base import clock
from moorline.base.errors import Refused
from moorline.memory.paths import RECORDS_FOLDER
from tests.scratch import Repo

TEXT = "`send` waits for the timeout and then retries. `sign` uses the salt, and `store` the bucket."
# The values in the code, by name. Only `banner` is in a statement that the text says nothing about.
START = {"timeout": 1, "retries": 1, "banner": 1, "salt": 1, "bucket": 1}
OWNERS = {"timeout": "send", "retries": "send", "salt": "sign", "bucket": "store"}
CODE = """\
def send(event):
    wait(timeout={timeout})
    first(event)
    second(event)
    log(banner={banner})
    third(event)
    fourth(event)
    return post(event, retries={retries})


def sign(payload):
    return digest(payload, salt={salt})


def store(payload):
    return put(payload, bucket={bucket})
"""


class Team:
    """One repository whose branches are worked on by different people, at different times."""

    def __init__(self, repo, monkeypatch):
        self.repo = repo
        self.values = {"main": dict(START)}
        self._minutes = 0
        real_now = clock.now
        monkeypatch.setattr(clock, "now", lambda offset=0: real_now(offset + 60 * self._minutes))
        repo.write({"app.py": CODE.format(**START)})
        self.id = self.memory().remember(TEXT).id
        repo.commit()

    def memory(self, agent=None):
        return self.repo.open(agent, "trusted-local" if agent else None).memory

    def branch(self, name):
        self.repo.git("switch", "-qc", name, "main")
        self.repo.git("config", "user.name", name)
        self.values[name] = dict(self.values["main"])

    def change(self, branch, **values):
        self.values[branch] |= values
        self.repo.write({"app.py": CODE.format(**self.values[branch])})
        self._minutes += 1

    def pull_request(self, name, text=None, **values):
        self.branch(name)
        self.change(name, **values)
        self.memory().verify(self.id, text=text)
        self.repo.commit()

    def merge(self, *branches):
        """Merge into main with no merge driver. Git fails the test if there is a conflict."""
        self.repo.git("switch", "-q", "main")
        before = dict(self.values["main"])
        for branch in branches:
            self.repo.git("merge", "--no-ff", "--no-edit", branch)
            self.values["main"] |= {
                key: new for key, new in self.values[branch].items() if new != before[key]
            }
        assert self.repo.read("app.py") == CODE.format(**self.values["main"])
        return self.memory().get(self.id)

    @property
    def records(self):
        return sorted((self.repo.root / RECORDS_FOLDER).glob("*"))


@pytest.fixture
def team(empty_repo, monkeypatch):
    return Team(empty_repo, monkeypatch)


def test_branches_that_changed_different_anchors_leave_the_memory_fresh(team):
    for round in (2, 3):  # In the second round, both branches also delete the same records.
        team.pull_request(f"ann{round}", salt=round)
        team.pull_request(f"bob{round}", bucket=round)
        shown = team.merge(f"ann{round}", f"bob{round}")
        assert shown.verdict == "fresh"
        assert {check["by"] for check in shown.fields["verified"]} >= {
            f"human:ann{round}",
            f"human:bob{round}",
        }
        assert team.repo.open().gate.check().ok
        assert team.repo.open().gate.check(staged=True).ok
    team.memory().verify(team.id)
    assert len(team.records) == 1


def test_a_change_elsewhere_in_the_function_leaves_the_other_branchs_check_standing(team):
    team.pull_request("ann", retries=2)
    team.pull_request("bob", banner=2)
    assert team.merge("ann", "bob").verdict == "suspect"


def test_two_changes_that_nobody_saw_together_are_withheld(team):
    team.pull_request("ann", timeout=2)
    team.pull_request("bob", retries=2)
    assert team.merge("ann", "bob").verdict == "stale"


def test_a_verification_does_not_vouch_for_words_from_another_branch(team):
    team.pull_request("ann", salt=2)
    team.branch("bob")
    team.repo.replace(f".moorline/memory/{team.id}.md", "uses the salt", "uses salt 1")
    team.repo.commit()
    assert team.merge("ann", "bob").verdict == "stale"


def test_a_correction_merges_with_an_agents_verification(team):
    team.pull_request("ann", text=TEXT + " Twice.", timeout=2)
    team.branch("bob")
    team.change("bob", salt=2)
    agent = team.memory("claude")
    assert agent.verify(team.id, version=agent.get(team.id).version).status == "draft"
    team.repo.commit()
    shown = team.merge("ann", "bob")
    assert (shown.text, shown.verdict, shown.status) == (TEXT + " Twice.", "stale", "stable")


def test_an_agents_verification_waits_in_the_inbox_and_can_be_undone(team):
    team.pull_request("ann", salt=2)
    team.merge("ann")
    agent, review = team.memory("claude"), team.repo.open().review
    team.change("main", salt=3)
    team.repo.commit()
    agent.verify(team.id, version=agent.get(team.id).version)
    assert [item.id for item in review.inbox().items] == [team.id]
    review.reject(team.id)
    assert team.repo.git("status", "--porcelain") == ""
    agent.verify(team.id, version=agent.get(team.id).version)
    review.approve(team.id)
    shown = team.memory().get(team.id)
    assert (shown.status, shown.verdict, len(team.records)) == ("stable", "fresh", 1)


def test_a_record_that_is_not_staged_is_named_by_the_commit_check(team):
    team.change("main", salt=2)
    team.memory().verify(team.id)
    team.repo.git("add", "--update")
    report = team.repo.open().gate.check(staged=True)
    assert not report.ok
    assert f"git add {RECORDS_FOLDER}" in report.memories[0].reason


class TestCommitAll:
    @pytest.fixture(autouse=True)
    def hook(self, team):
        assert team.repo.cli("init", "--agents", "claude").code == 0
        team.repo.commit()

    def committed_records(self, team):
        return team.repo.git("ls-tree", "-r", "--name-only", "HEAD", "--", RECORDS_FOLDER).splitlines()

    def test_it_takes_each_new_record(self, team, tmp_path):
        for salt in (2, 3):
            team.change("main", salt=salt)
            team.memory().verify(team.id)
            team.repo.git("commit", "-qam", "Change the salt")
            assert len(self.committed_records(team)) == 1
            assert team.repo.git("status", "--porcelain") == ""
        team.repo.git("clone", "-q", ".", tmp_path / "teammate")
        with moorline.open(tmp_path / "teammate") as teammate:
            assert teammate.memory.get(team.id).verdict == "fresh"

    def test_it_works_from_a_subfolder_of_a_linked_worktree(self, team, tmp_path):
        team.repo.git("worktree", "add", "-q", tmp_path / "linked")
        team.repo = Repo(tmp_path / "linked")
        team.change("main", salt=2)
        team.memory().verify(team.id)
        team.repo.git("-C", ".moorline", "commit", "-qam", "Change the salt")
        team.repo.close()
        assert len(self.committed_records(team)) == 1

    def test_it_leaves_out_the_record_of_a_memory_that_is_not_tracked(self, team):
        id = team.memory().remember("`store` puts it in the bucket.").id
        team.change("main", bucket=2)
        team.memory().verify(id)
        team.repo.git("commit", "-qam", "Change the bucket")
        assert team.records and not self.committed_records(team)

    @pytest.mark.parametrize("chosen", [(), ("notes.txt",), ("--include", "notes.txt")])
    def test_a_commit_of_chosen_files_takes_nothing_else(self, team, chosen):
        team.change("main", salt=2)
        team.memory().verify(team.id)
        team.repo.write({"notes.txt": "Hello\n"})
        team.repo.git("add", "notes.txt")
        team.repo.git("commit", "-qm", "Add notes", *chosen)
        assert team.repo.git("show", "--name-only", "--format=") == "notes.txt"


def test_an_open_project_sees_records_come_and_go(team):
    memory = team.memory()
    team.change("main", salt=2)
    team.repo.commit()
    team.branch("ann")
    memory.verify(team.id)
    team.repo.commit()
    for branch, found in (("main", 0), ("ann", 1), ("main", 0)):
        team.repo.git("switch", "-q", branch)
        assert len(memory.recall("salt").results) == found


def test_a_sparse_checkout_reads_records_from_git(team):
    team.pull_request("ann", salt=2)
    team.repo.git("sparse-checkout", "set", "docs")
    assert not team.records
    assert team.memory().get(team.id).verdict == "fresh"


@pytest.mark.parametrize("damage", [b"", b"\xff\x00", b"---\nwording: [\n---\n", b"---\n- a\n---\n"])
def test_a_damaged_record_leaves_the_older_stamps(team, damage):
    team.pull_request("ann", salt=2)
    team.records[0].write_bytes(damage)
    assert team.memory().get(team.id).verdict == "stale"


def test_edits_that_keep_the_claim_keep_the_verification(team):
    team.pull_request("ann", salt=2)
    path = f".moorline/memory/{team.id}.md"
    team.memory().edit(team.id, tags=["signing"])
    team.repo.replace(path, "retries. ", "retries.\n")
    for file in (team.repo.root / path, *team.records):
        file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    assert team.memory().get(team.id).verdict == "fresh"
    team.memory().edit(team.id, text=TEXT + " Really.")
    assert (team.memory().get(team.id).verdict, team.records) == ("fresh", [])


def test_forgetting_a_memory_deletes_its_records(team):
    team.pull_request("ann", salt=2)
    team.memory().forget(team.id)
    assert team.records == []


@pytest.mark.parametrize(("format", "name"), [("backup", "copy.zip"), ("okf", "copy")])
def test_an_export_carries_the_verification(team, tmp_path, format, name):
    team.pull_request("ann", salt=2)
    exchange = team.repo.open().exchange
    exchange.export(tmp_path / name, format=format)
    assert exchange.import_(tmp_path / name, to="memory").left_out == []
    team.memory().forget(team.id)
    exchange.import_(tmp_path / name, to="memory")
    assert team.memory().get(team.id).verdict == "fresh"


def test_a_link_in_place_of_the_records_is_not_written_through(team, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (team.repo.root / RECORDS_FOLDER).symlink_to(tmp_path / "elsewhere")
    with pytest.raises(Refused, match="is a link"):
        team.memory().verify(team.id)
    assert list((tmp_path / "elsewhere").iterdir()) == []


@pytest.mark.parametrize("seed", range(4))
def test_any_branches_merge_and_serve_only_what_one_of_them_checked(team, seed):
    rng = random.Random(seed)
    for round in range(3):
        names = rng.sample(sorted(START), rng.randint(2, 4))
        branches = [f"person{round}-{number}" for number in range(rng.randint(2, len(names)))]
        for number, branch in enumerate(branches):
            team.branch(branch)
            for name in names[number :: len(branches)]:
                team.change(branch, **{name: team.values[branch][name] + 1})
                team.memory().verify(team.id)
                team.repo.commit()
        rng.shuffle(branches)
        verdict = team.merge(*branches).verdict

        def was_checked(function, names, branches=branches):
            own = [name for name in names if OWNERS.get(name, "send") == function]
            merged = team.values["main"]
            return any(all(team.values[each][name] == merged[name] for name in own) for each in branches)

        if all(was_checked(function, START) for function in OWNERS.values()):
            assert verdict == "fresh"
        if not all(was_checked(function, OWNERS) for function in OWNERS.values()):
            assert verdict == "stale"
