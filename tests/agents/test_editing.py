"""Managed blocks and entries change nothing else, and come out again."""

import json
import random
import tomllib

import pytest

from moorline.agents import entries
from moorline.agents.client import ConfigEntry
from moorline.agents.managed import HASH, MARKDOWN, block_of, strip_blocks, with_block, without_block
from moorline.base import jsonc
from moorline.base.errors import Broken

HOOK = {"hooks": [{"command": "moorline-hook claude"}]}
OURS = [
    ConfigEntry("a.json", ("servers", "moorline"), {"args": ["x"]}),
    ConfigEntry("a.json", ("hooks", "Stop"), HOOK, "item"),
]


def test_any_text_takes_a_block_and_gives_it_back():
    chance = random.Random(4)
    pieces = ["", "# Title", "text ", "\u2028", "\x0c", "Đ 缓存", "- see moorline:begin", "#!/bin/sh"]
    pieces.append("```\n<!-- moorline:begin -->\n```")
    for _ in range(1000):
        end = chance.choice(["\n", "\r\n"])
        text = "\n".join(chance.choices(pieces, k=chance.randrange(6))).replace("\n", end)
        body = "\n".join(["rule", *chance.choices([*pieces, "```", "<!-- moorline:end -->"], k=3)])
        wired = with_block(text, body, chance.choice([MARKDOWN, HASH]))
        assert without_block(wired) == text
        assert with_block(wired, body, MARKDOWN) == wired
        assert block_of(with_block(wired, "other", MARKDOWN)).strip() == "other"
        assert "\r\n" not in text or "\n" not in wired.replace("\r\n", "")


def test_text_after_the_block_keeps_its_line():
    wired = with_block("one", "rule", MARKDOWN) + "two\n"
    assert without_block(wired) == "one\ntwo\n"
    assert strip_blocks(wired).split("\n").index("two") == wired.split("\n").index("two")


@pytest.mark.parametrize(
    "text",
    [
        "<!-- moorline:begin -->\nmine\n",
        "# moorline:end\n# moorline:begin\n",
        "# moorline:begin\n# moorline:end\n" * 2,
        "```\nnever closed\n",
    ],
)
def test_damage_is_refused(text):
    with pytest.raises(Broken):
        with_block(text, "rule", MARKDOWN)


def random_json(chance, depth=0):
    """Text as people write it, and its value."""

    def gap():
        return chance.choice(["", " ", "\n  ", "\n\t", " /* a, } */ ", " // b ]\n"])

    if depth and (depth > 2 or chance.random() < 0.4):
        value = chance.choice(["http://a//b", 'q"/*', 1.5, None, True, "é"])
        return json.dumps(value), value
    members = [random_json(chance, depth + 1) for _ in range(chance.randrange(depth == 0, 4))]
    is_object = not depth or chance.random() < 0.5
    texts = [gap() + f'"k{index}":' * is_object + text + gap() for index, (text, _) in enumerate(members)]
    inside = ",".join(texts) + chance.choice(["", ","] if members else [""]) + gap()
    values = [value for _, value in members]
    return (
        (f"{{{inside}}}", {f"k{i}": v for i, v in enumerate(values)})
        if is_object
        else (f"[{inside}]", values)
    )


def test_any_json_takes_entries_and_gives_them_back():
    chance = random.Random(5)
    for _ in range(400):
        text, value = random_json(chance)
        wired = entries.add(text, OURS)
        assert jsonc.load(wired) == {
            **value,
            "servers": {"moorline": {"args": ["x"]}},
            "hooks": {"Stop": [HOOK]},
        }
        assert entries.add(wired, OURS) == wired
        assert entries.remove(wired, OURS) == text


def test_any_member_can_be_removed():
    chance = random.Random(6)
    for _ in range(400):
        text, value = random_json(chance)
        key = chance.choice(list(value))
        assert jsonc.load(jsonc.remove(text, [key])) == {name: value[name] for name in value if name != key}


def test_spoilt_json_is_refused_or_read_as_json_reads_it():
    chance = random.Random(7)
    for _ in range(2000):
        text = json.dumps(random_json(chance)[1])
        at = chance.randrange(len(text))
        text = text[:at] + chance.choice(["", *'{}[]",:x\\']) + text[at + 1 :]
        try:
            expected = json.loads(text)
        except ValueError:
            try:
                jsonc.load(text)
            except Broken:
                continue
            assert any(leniency in text.replace(" ", "") for leniency in (",}", ",]", "/*", "//"))
        else:
            assert jsonc.load(text) == expected
    with pytest.raises(Broken):
        jsonc.load("[" * 5000)


def test_a_handler_that_the_user_put_in_our_group_stays():
    text = json.dumps({"hooks": {"Stop": [{"hooks": [*HOOK["hooks"], {"command": "say done"}]}]}})
    assert json.loads(entries.add(text, OURS))["hooks"] == json.loads(text)["hooks"]
    assert json.loads(entries.remove(text, OURS)) == {
        "hooks": {"Stop": [{"hooks": [{"command": "say done"}]}]}
    }


@pytest.mark.parametrize(
    "text",
    [
        'model = "x" # mine\n',
        '[servers.other]\ncommand = "x"\n\n[tui]\nbell = true\n',
        'servers.other.command = "x"\n',
        'servers = { other = { command = "x" } }\n',
        "[servers.a]\nx = 1\n\n[tui]\nbell = true\n\n[servers.b]\nx = 2\n",
        "# only a comment\r\n",
    ],
)
def test_toml_in_any_layout(text):
    ours = [ConfigEntry("a.toml", ("servers", "moorline"), {"args": ["x"]})]
    wired = entries.add(text, ours)
    before = tomllib.loads(text)
    assert tomllib.loads(wired) == {
        **before,
        "servers": {**before.get("servers", {}), "moorline": {"args": ["x"]}},
    }
    removed = entries.remove(wired + "# later\n", ours)
    assert tomllib.loads(removed) == before and "# later" in removed
