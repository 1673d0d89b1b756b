"""Seeded fuzzing: any input is understood or refused, and never raises anything else."""

import random

import pytest

from moorline import Refused
from moorline.base.redaction import redact
from moorline.core.settings import parse_settings
from moorline.memory import frontmatter
from moorline.memory.anchoring import Anchoring
from moorline.memory.file_format import read_memory, redact_document
from moorline.memory.verdicts import FRESH

ODD = [
    "\0",
    "\n",
    "\r",
    "\r\n",
    "\t",
    " ",
    "\ufeff",
    "\x85",
    "\u2028",
    "é",
    "缓",
    "😀",
    "\\",
    '"',
    "'",
    "²",
    "٣",
]
REFS = [
    "shop",
    "/",
    "money.py",
    "webhooks.py",
    "::",
    ":",
    "-",
    ".",
    "..",
    "Money",
    "add",
    "deliver",
    "1",
    "7",
    "0",
]
REFS += [
    "shop/money.py",
    "shop/webhooks.py:",
    "pyproject.toml::",
    "project",
    "()",
    "#",
    "*",
    ".git",
    "9" * 5000,
]
YAML = [
    "---\n",
    "...\n",
    ": ",
    "- ",
    "? ",
    "[",
    "]",
    "{",
    "}",
    ",",
    "&a ",
    "*a",
    "!!set ",
    "|\n",
    ">\n",
    " # c",
    "\n  ",
]
YAML += [
    "<<",
    "%YAML 1.1\n",
    "~",
    "tags",
    "type: ",
    "ref",
    "a:" + "9" * 5000,
    "stale_after: ",
    '"\\ud800"',
    '"\\0"',
]
DOCUMENT = """\
---
type: gotcha  # Why not.
title: 'Café 😀: three tries'
tags:
  - webhooks
  - "no"
notes: |
  Kept # as it is
stale_after: 2999-01-01
generated: {by: claude/agent, at: '2027-01-02T10:00:00Z'}
x-moorline-anchors:
- {ref: 'shop/webhooks.py:4-5', fingerprint: '1:9f2c41d07ab35e68', commit: 4be1c0a}
- ref: shop/money.py::Money
---
It drops the event.
"""


def mutated(chance, text, pieces):
    for _ in range(chance.randint(1, 3)):
        start = chance.randrange(len(text) + 1)
        end = start + chance.choice([0, 0, 1, 5, 40])
        text = text[:start] + chance.choice(["", chance.choice(pieces), chance.choice(ODD)]) + text[end:]
    return text


@pytest.mark.parametrize("seed", range(3))
def test_any_anchor_is_refused_or_is_fresh_and_inside_the_repository(project, seed):
    chance, judge, resolved = random.Random(seed), project.memory.raw.verifier(), 0
    anchoring = Anchoring(project.workspace, judge.view)
    for _ in range(600):
        typed = "".join(chance.choices(REFS * 4 + ODD, k=chance.randint(1, 4)))
        try:
            anchors = anchoring.resolve([typed], f"About `{typed}`.")
        except Refused:
            continue
        resolved += 1
        for anchor in anchors:
            assert judge.anchor(anchor).verdict == FRESH, typed
            assert project.workspace.relative(anchor.path) == anchor.path.rstrip("/")
    assert resolved > 10


@pytest.mark.parametrize("seed", range(3))
def test_any_file_is_named_as_broken_or_survives_a_rewrite(seed):
    chance, usable = random.Random(seed), 0
    for _ in range(700):
        text = mutated(chance, DOCUMENT, YAML)
        if read_memory("note", "project", text.encode()).problem:
            continue
        fields, body = frontmatter.parse(text)
        changes = {chance.choice(["tags", "title", "notes", "status", "x-moorline-anchors"]): "draft"}
        try:
            rewritten = frontmatter.rewrite(text, changes)
            redact_document(text)
        except Refused:
            continue
        usable += 1
        assert frontmatter.parse(rewritten) == (fields | changes, body), text
    assert usable > 200


def test_no_damaged_file_stops_the_rest_or_loses_its_anchors_unnoticed(repo, project):
    chance = random.Random(0)
    texts = {f"note-{number}": mutated(chance, DOCUMENT, YAML) for number in range(400)}
    repo.write({f".moorline/memory/{id}.md": text for id, text in texts.items()})
    assert project.gate.check().judged == len(texts)
    for result in project.memory.recall(limit=len(texts)).results:
        assert "\nx-moorline-anchors:\n- {ref" not in texts[result.id]
    for id in list(texts)[:60]:
        project.memory.get(id)


def test_any_settings_are_read_or_refused():
    chance, read = random.Random(0), 0
    text = 'version = 1\n[run]\nchecks = ["pytest"]\ntimeout = "5m"\n[agents.mine]\ntrust = "read-only"\n'
    for _ in range(2000):
        try:
            read += bool(
                parse_settings(mutated(chance, text, [*"[]{}=.#-", "1979-05-27", "true"]).encode(), "it")
            )
        except Refused as refusal:
            assert str(refusal).startswith("it")
    assert read > 100


def test_redacting_twice_is_redacting_once():
    chance = random.Random(0)
    pieces = ["password", "token", "=", ": ", "Zq7Zq7Zq7Zq7", "://", "u:", "@db", "Bearer ", "--", *ODD]
    for _ in range(3000):
        clean = redact("".join(chance.choices(pieces, k=8)))
        assert redact(clean) == clean
