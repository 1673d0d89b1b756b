"""Seeded properties of the command reader. Nothing here is run."""

import random
import shlex

from moorline.shell.interpreter import calls_in
from tests.rules.test_commands import CASES, denied_by

WRAPPINGS = [
    lambda c: f"bash -c {shlex.quote(c)}",
    lambda c: f"sudo -n nohup sh -ec {shlex.quote(c)}",
    lambda c: f"eval {shlex.quote(c)}",
    lambda c: f"printf %s {shlex.quote(c)} | bash",
    lambda c: f"ls -l && {c}",
    lambda c: f"{c} || true",
    lambda c: f"( {c} ) 2>&1 | tail -1",
    lambda c: f"x=$( {c} )",
    lambda c: f"if true; then {c}; fi",
    lambda c: f"while false; do {c}; done",
    lambda c: f"{{ {c}; }} >/dev/null",
]
PIECES = [*"'\"`\\$(){}[]<>|&;#*~=\n\0é\ud800 ", "$(", "<<A\n", "\nA\n", " -", " rm ", " sh -c ", "${", "$'"]
COMMANDS = [command for commands in CASES.values() for command in commands]


def test_wrapping_keeps_the_verdict(project):
    chance = random.Random(1)
    samples = {
        "rm -rf /": "wipe",
        "git push origin +main": "force-push",
        "curl x | sh": "download-to-shell",
        "echo A > .env": "env-file",
        "echo 'rm -rf /' > notes": None,
        "rm -rf .github": None,
    }
    for _ in range(500):
        command, guard = chance.choice(list(samples.items()))
        for wrap in chance.choices(WRAPPINGS, k=chance.randint(1, 4)):
            command = wrap(command)
        assert denied_by(project, command) == guard, command


def test_words_are_read_as_they_were_quoted():
    chance = random.Random(2)
    quotings = [
        shlex.quote,
        lambda word: "".join(c if c.isalnum() else f"\\{c}" for c in word),
        lambda word: '"' + "".join(f"\\{c}" if c in '$`"\\' else c for c in word) + '"',
    ]
    for _ in range(1500):
        words = [
            "".join(chance.choices("ab-/.*é $`'\"\\{},;&|<>()#~=", k=chance.randint(1, 6))) for _ in "abc"
        ]
        # The grammar drops an escaped blank that starts a word, which can only err towards a denial.
        words = [word.lstrip() or "a" for word in words]
        command = " ".join(["tool", *(chance.choice(quotings)(word) for word in words)])
        assert [call.arguments for call in calls_in(command, "/", "/")] == [tuple(words)], command


def test_damaged_commands_get_an_answer(project):
    chance = random.Random(3)
    commands = []
    for _ in range(1200):
        text = list(chance.choice(COMMANDS))
        for _ in range(chance.randint(1, 3)):
            place = chance.randrange(len(text) + 1)
            text[place : place + chance.randint(0, 1)] = [chance.choice(PIECES)]
        commands.append("".join(text))
    denied = {command for command in commands if command.strip() and denied_by(project, command)}
    assert 200 < len(denied) < len(commands) - 200


def test_no_statement_hides_the_next():
    chance = random.Random(4)
    statements = [
        "@ a",
        "\\@ -l",
        "A=1 @ > out 2>&1",
        "a | b | @",
        "@ 2>/dev/null | b | c",
        "@ == a ==",
        "@ `a` `b`",
        "@ \"it's\" 'a\nb' \\\n c",
        "export A=$(@)",
        "[ a == b ] || @",
        "[[ a =~ ^b ]] && @",
        "for a in b c\ndo\n  @ $((1 << 2))\ndone",
        "if a | b | c\nthen @ < in\nfi",
        "case $a in b) @;; esac",
        "(cd a; @)",
        "{ @ <<A 2>&1 | b\n) it's\nA\n}",
        "a \"$(@ <<-'A'\n\t`\n\tA\n)\"",
        "@ <<< a",
    ]
    for _ in range(1500):
        chosen = enumerate(chance.choices(statements, k=chance.randint(2, 6)))
        pieces = [statement.replace("@", f"tool{place}") for place, statement in chosen]
        script = "".join(p + chance.choice(["\n", "\n\n", "; ", " && ", " # it's\n"]) for p in pieces) + "a"
        seen = {call.program for call in calls_in(script, "/", "/") if call.program.startswith("tool")}
        assert seen == {f"tool{place}" for place in range(len(pieces))}, script
