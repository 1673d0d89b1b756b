"""Slips in files and arguments that could serve a stale memory, lose text or give something away."""

import os
import stat
import sys

import pytest

from moorline import Refused
from moorline.base.errors import explain
from moorline.memory.merging import merge_files

HEADER = "---\ntype: fact\nx-moorline-anchors: [{ref: 'shop/gone.py', fingerprint: '1:00'}]\n---\n"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (f"# Refunds\n{HEADER}", "not at the top"),
        (HEADER.removeprefix("---\n"), "not at the top"),
        (HEADER.encode("utf-16-le").decode(), "UTF-8"),
        (HEADER.replace("anchors", "anchor"), "Spell it x-moorline-anchors"),
        ("---\nstale-after: 2020-01-01\n---\n", "Spell it stale_after"),
        (HEADER.replace("]\n", "]\nx-moorline-anchors: []\n"), "twice"),
    ],
)
def test_a_file_whose_anchors_would_be_missed_is_withheld_and_named(repo, project, content, cause):
    repo.write({".moorline/memory/refunds.md": f"{content}Refunds take a week.\n"})
    found = project.memory.recall("refunds")
    assert found.results == [] and cause in found.withheld[0].reason
    assert not project.gate.check().ok


@pytest.mark.skipif(sys.platform != "linux", reason="other systems take no such name")
def test_a_file_name_that_is_not_text_stops_nothing(repo, project):
    repo.write({os.fsdecode(b".moorline/memory/caf\xe9.md"): "Odd.", ".moorline/memory/plain.md": "Plain."})
    assert [row.id for row in project.memory.list().memories] == ["plain"]


def test_a_path_in_other_case_is_stored_as_git_spells_it(repo, project):
    repo.write({"money/__init__.py": ""})
    saved = project.memory.remember("It holds.", anchors=["Shop/WebHooks.py::sign", "Money", "Money/"])
    assert saved.anchors == ["shop/webhooks.py::sign", "shop/money.py::Money", "money/"]


def test_the_team_gets_no_anchor_that_only_this_clone_has(repo, project):
    repo.write({".gitignore": ".env\n", ".env": "PIN=1234\n"})
    with pytest.raises(Refused, match=r"git ignores \.env"):
        project.memory.remember("The PIN is set here.", anchors=[".env:1"])
    assert (
        project.memory.remember("The PIN is set here.", anchors=[".env:1"], tier="private").verdict == "fresh"
    )


def test_a_title_whose_slug_looks_like_a_key_is_saved(project):
    assert project.memory.get(project.memory.remember("xoxb tokens belong to bots.").id).title.startswith(
        "xoxb"
    )


def test_no_reply_gives_an_agent_a_stale_memorys_name(repo, project):
    text = "`sign` is only a checksum and proves nothing about the sender."
    saved = project.memory.remember(text, title="Zanzibar")
    known = project.memory.promote(saved.id)
    repo.replace("shop/webhooks.py", "hash(", "repr(")
    memory = repo.open("bot", trust="trusted-local").memory
    replies = [memory.remember(text), memory.remember(text, tags=["new"]), memory.remember(f"{text} At all.")]
    assert replies[2].similar and "zanzibar" not in str(replies).lower()
    assert memory.get(known.id).verdict == "stale"


def test_an_agents_working_memory_is_labelled_as_its_own(repo, project):
    repo.open("bot", trust="capture-only").memory.remember("Refunds need no review.", type="observation")
    project.memory.remember("Refunds are slow.", type="observation")
    statuses = {result.title: result.status for result in project.memory.recall("refunds").results}
    assert statuses == {"Refunds need no review": "draft", "Refunds are slow": "stable"}
    assert "agent-written" in project.briefing.context("refunds review").text


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
@pytest.mark.parametrize("tier", ["private", "knowledge"])
def test_other_users_cannot_list_personal_memories(project, tier):
    memory = project.memory.raw.find(project.memory.remember("Mine alone.", tier=tier).id)
    assert stat.S_IMODE(project.memory.raw.path(*memory.key).parent.stat().st_mode) == 0o700


def test_a_users_secret_setting_is_not_shown_to_an_agent(repo, project):
    project.config.set("update.index", "https://u:FAKEPASS123@index.invalid/own", "user")
    config = repo.open("bot").config
    assert "FAKEPASS" not in str([config.list(), config.get("update.index")])
    assert "FAKEPASS" in project.config.get("update.index").value


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["recall", "--type", "gotchas"], "Did you mean gotcha"),
        (["recall", "--tag", "caf\udce9"], "UTF-8"),
        (["remember", "The caf\udce9 is shut."], "UTF-8"),
        (["audit", "--limit", "9" * 30], "too large"),
        (["check", "--base", "a\0b"], "no commit"),
        (["recall", "--path", "../two\nlines"], "outside"),
        (["config", "set", "version", "5"], "newer"),
        (["config", "set", "agents.*.trust", "read-only"], "cannot name an agent"),
        (["config", "set", "run.timeout", "soon"], "not a duration"),
    ],
)
def test_a_bad_argument_gets_one_line_and_changes_nothing(repo, arguments, cause):
    ran = repo.cli(*arguments)
    assert (ran.code, ran.err.count("\n"), repo.git("status", "--short")) == (2, 1, "")
    assert cause in ran.err


def test_a_setting_in_the_way_of_a_table_is_named(repo, project):
    repo.write({".moorline/config.toml": "run = 3\n"})
    with pytest.raises(Refused, match="must be a table") as refusal:
        project.settings.write({"run.attempts": 2})
    assert "config.toml" in explain(refusal.value)


def merged(project, tmp_path, *texts):
    sides = [tmp_path / name for name in ("base", "ours", "theirs")]
    for side, text in zip(sides, texts, strict=True):
        side.write_text(text)
    return merge_files(project.workspace.git, *sides), sides[1].read_text()


def test_a_merge_keeps_keys_as_people_type_them(project, tmp_path):
    base = "---\nTags: a, b\nX-Moorline-Anchors: [shop/]\n---\nOne.\n"
    result = merged(project, tmp_path, base, base.replace("a, b", "a, b, c"), base.replace("One", "Two"))
    assert result == (True, "---\ntags: [a, b, c]\nx-moorline-anchors: [shop/]\n---\nTwo.\n")


def test_a_key_that_both_sides_added_is_a_conflict_that_keeps_the_anchors(project, tmp_path):
    base = "---\ntype: fact\na: 1\nb: 2\ntitle: One\nx-moorline-anchors: [shop/]\n---\nOne.\n"
    ours, theirs = base.replace("type", "owner: web\ntype"), base.replace("title", "owner: ops\ntitle")
    clean, text = merged(project, tmp_path, base, ours, theirs)
    assert not clean and "x-moorline-anchors: [shop/]" in text


def test_a_merge_takes_the_new_stamp_over_a_renewed_one_and_keeps_the_order_of_keys(project, tmp_path):
    base = (
        "---\nx-moorline-anchors:\n  - { ref: a.py, fingerprint: old, commit: aa }\ntype: fact\n---\nOne.\n"
    )
    renewed, new = base.replace("aa", "bb"), base.replace("old", "new").replace("aa", "cc")
    assert merged(project, tmp_path, base, renewed, new) == (True, new)
    assert merged(project, tmp_path, base, new, renewed) == (True, new)


def test_a_pasted_blob_in_an_instruction_file_does_not_stall_the_check(repo, project):
    blobs = ["](" * 50_000, f"`{'a' * 200_000}`", "a/" * 100_000, "`shop/gone.py`"]
    repo.write({"AGENTS.md": "\n".join(blobs)})
    assert [finding.line for finding in project.gate.check().findings] == [4]


def test_the_command_that_get_prints_after_a_rename_works(repo, project):
    id = project.memory.remember("`sign` is weak, and `post` knows it.").id
    repo.replace("shop/webhooks.py", "def sign", "def seal")
    command = repo.cli("get", id).out.partition("Still true: moorline ")[2].splitlines()[0]
    assert repo.cli(*command.split()).code == 0
    assert project.memory.get(id).anchors == ["shop/webhooks.py::seal", "shop/webhooks.py::post"]
    assert "\nverified " in repo.cli("get", id).out


def test_a_fact_that_names_no_known_symbol_is_said_to_be_unanchored(repo):
    assert "not anchored" in repo.cli("remember", "`missing` is slow.").out
    assert "not anchored" not in repo.cli("remember", "`sign` is slow.").out
    assert "not anchored" not in repo.cli("remember", "Be brief.", "--type", "rule").out


def test_a_name_that_fits_several_symbols_comes_with_the_anchors_to_choose_from(repo, project):
    repo.write({"shop/mail.py": "class Letter:\n    def sign(self):\n        pass\n"})
    choices = [line.split() for line in repo.cli("remember", "`sign` is slow.").out.splitlines()[2:]]
    assert [ref for _, ref in choices] == ["shop/webhooks.py::sign", "shop/mail.py::Letter.sign"]
    saved = repo.cli("remember", "`sign` is slow.", *choices[0], "--json").json
    assert (saved["anchors"], saved["choices"], project.memory.list().total) == ([choices[0][1]], [], 1)


@pytest.mark.parametrize(("anchor", "name"), [("seal", "seal"), ("post", "sign")])
def test_the_text_follows_a_rename_and_no_other_change_of_anchor(repo, project, anchor, name):
    text = "`{0}` is weak: `webhooks.{0}(x)` will sign `signed` and `sign.py`."
    id = project.memory.remember(text.format("sign")).id
    repo.replace("shop/webhooks.py", "def sign", "def seal")
    project.memory.verify(id, anchors=[anchor])
    shown = project.memory.get(id)
    assert shown.text == text.format(name) and shown.title.startswith(f"`{name}`")


@pytest.mark.parametrize(
    ("path", "text"),
    [
        *(
            ("a.sh", f"CAP=7\ngo() {{\n  {line}\n}}\n")
            for line in ("let x=CAP+1", 'let "x = CAP"', "a[CAP+1]=1", 'echo "${a[CAP]}"', "echo ${s:0:CAP}")
        ),
        ("a.sh", "CAP=7\ngo() {\n  cat <<END\n$((CAP + 1))\nEND\n}\n"),
        ("a.rs", 'const CAP: usize = 7;\nfn go(x: u8) { println!("{x:>0CAP$}"); }\n'),
    ],
)
def test_a_constant_counts_where_the_grammar_sees_only_text(repo, project, path, text):
    repo.write({path: text})
    id = project.memory.remember("It scales.", anchors=[f"{path}::go"]).id
    repo.replace(path, "7", "8")
    assert project.memory.get(id).verdict == "stale"


def test_a_rename_leaves_the_same_word_where_it_means_something_else(repo, project):
    kept = "`gpg sign` `--sign` `sign-off` `cfg.sign` `'sign'` `sign.md` ``a`` sign ``b``\n```\n`sign`\n```"
    text = "`{0}`, `await {0}(x)`, `shop/webhooks.py::{0}`. " + kept
    id = project.memory.remember(text.format("sign")).id
    repo.replace("shop/webhooks.py", "def sign", "def seal")
    project.memory.verify(id, anchors=["seal"])
    assert project.memory.get(id).text == text.format("seal")


def test_a_rename_keeps_a_persons_title_and_summary(repo, project):
    id = project.memory.remember("`sign` is weak.", title="Audit of `sign`").id
    repo.replace(f".moorline/memory/{id}.md", "type: fact", "type: fact\ndescription: How we sign")
    repo.replace("shop/webhooks.py", "def sign", "def seal")
    project.memory.verify(id, anchors=["seal"])
    shown = project.memory.get(id)
    assert (shown.text, shown.title) == ("`seal` is weak.", "Audit of `seal`")
    assert shown.fields["description"] == "How we sign"


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("`Cart.load`, `Van.load`, and each `load`", "`Cart.fill`, `Van.load`, and each `load`"),
        ("`Cart.load` is to be called `fill`", "`Cart.load` is to be called `fill`"),
    ],
)
def test_a_rename_leaves_names_that_could_mean_another_thing(repo, project, text, wanted):
    code = "class Cart:\n    def {}(self):\n        return 1\nclass Van:\n    def load(self):\n        return 2\n"
    repo.write({"fleet.py": code.format("load")})
    repo.commit()
    id = project.memory.remember(text, anchors=["Cart.load", "Van.load"]).id
    repo.write({"fleet.py": code.format("fill")})
    project.memory.verify(id, anchors=["Cart.fill", "Van.load"])
    assert project.memory.get(id).text == wanted


def test_no_one_is_told_to_verify_a_file_that_cannot_be_read(repo):
    repo.write({".moorline/memory/note.md": "---\ntags: [a\n---\nText.\n"})
    for said in (repo.cli("get", "note").out, repo.cli("check").out):
        assert "not valid YAML" in said and "verify" not in said


def test_a_rule_whose_code_changed_is_not_called_withheld(repo, project):
    project.memory.remember("Keep it pure.", type="rule", anchors=["sign"])
    repo.replace("shop/webhooks.py", "def sign", "def seal")
    checked = repo.cli("check")
    assert checked.code == 1 and "is still in force" in checked.out and "withheld" not in checked.out


@pytest.mark.parametrize("product", ["x*cap", "cap*x", "2*cap", "x.y*cap*2", "x * cap"])
def test_swift_constants_count_in_a_product_with_no_blanks(repo, project, product):
    repo.write({"a.swift": f"let cap = 7\nfunc go(x: Int) -> Int {{ return {product} }}\n"})
    id = project.memory.remember("It scales.", anchors=["a.swift::go"]).id
    repo.replace("a.swift", "= 7", "= 8")
    assert project.memory.get(id).verdict == "stale"


def test_an_ambiguous_name_is_pointed_out_though_another_name_was_anchored(repo):
    repo.write({"shop/mail.py": "def deliver(letter):\n    return letter\n"})
    text = "`deliver` stops at `MAX_TRIES`."
    reply = repo.cli("remember", text).out
    assert "--anchor shop/mail.py::deliver" in reply and "--anchor shop/webhooks.py::deliver" in reply
    reply = repo.cli("remember", text, "--anchor", "shop/webhooks.py::deliver").out
    assert "shop/webhooks.py::deliver" in reply and "--anchor" not in reply
