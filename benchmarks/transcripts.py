"""Reads the SpecStory transcripts of real agent sessions from a clone's history."""

import re
import subprocess
from typing import NamedTuple

PROMPT = re.compile(r"^_\*\*User[^\n]*\*\*_\n(.*?)\n---\n", re.DOTALL | re.MULTILINE)
STEP = re.compile(
    r"^```bash\n(?P<command>(?:(?!```).)*?)\n```\n\n```\n(?P<output>.*?)^```$"
    r"|^```diff\n(?P<diff>.*?)^```$|^Read file: (?P<read>[^\n]+)",
    re.DOTALL | re.MULTILINE,
)


class Step(NamedTuple):
    kind: str  # command, edit or read
    subject: str  # The command, the diff or the path. A transcript does not say which file was edited.
    output: str = ""  # It does not hold exit codes either.


class Turn(NamedTuple):
    prompt: str
    steps: list[Step]
    reply: str  # What the agent wrote after its last step.


def git(clone, *arguments):
    done = subprocess.run(["git", "-C", clone, *arguments], capture_output=True)
    return done.stdout.decode(errors="replace").replace("\r\n", "\n")


def sessions_in(clone):
    """Yield the turns of each transcript, in its last version."""
    options = ("--all", "--format=", "--raw", "--no-abbrev", "--no-renames", "--diff-filter=d")
    blobs = {}
    for line in filter(None, git(clone, "log", *options, "--", ".specstory/history").splitlines()):
        blobs.setdefault(line.partition("\t")[2], line.split()[3])
    for blob in dict.fromkeys(blobs.values()):
        _, *parts = PROMPT.split(git(clone, "cat-file", "blob", blob))
        yield [turn_of(prompt, answer) for prompt, answer in zip(parts[::2], parts[1::2], strict=True)]


def turn_of(prompt, answer):
    steps, end = [], 0
    for found in STEP.finditer(answer):
        end = found.end()
        if found["command"]:
            steps.append(Step("command", found["command"], found["output"]))
        else:
            steps.append(Step("read", found["read"]) if found["read"] else Step("edit", found["diff"]))
    return Turn(prompt.strip(), steps, re.sub(r"(?m)^(?:---|_\*\*.*\*\*_)$", "", answer[end:]).strip())
