"""Lists the real prompts that are taken for standing corrections, and the others that might be one.

    python benchmarks/corrections.py CLONE...

Prompts are read from the SpecStory transcripts in each clone's history. Read both lists to label them.
"""

import re
import subprocess
import sys

from moorline.rules.corrections import is_standing_correction

PROMPT = re.compile(r"^_\*\*User[^\n]*\*\*_\n(.*?)\n---\n", re.DOTALL | re.MULTILINE)
CANDIDATE = re.compile(r"\b(never|always|don.?t|do not|stop|told|again|remember|shouldn.?t|rules?)\b", re.I)


def git(clone, *arguments):
    return subprocess.run(["git", "-C", clone, *arguments], capture_output=True).stdout.decode(
        errors="replace"
    )


def prompts_in(clone):
    changes = git(clone, "log", "--all", "--format=", "--raw", "--no-abbrev", "--", ".specstory/history")
    for blob in dict.fromkeys(line.split()[3] for line in changes.splitlines() if line):
        yield from (prompt.strip() for prompt in PROMPT.findall(git(clone, "cat-file", "blob", blob)))


def main():
    prompts = list(dict.fromkeys(prompt for clone in sys.argv[1:] for prompt in prompts_in(clone) if prompt))
    flagged = [prompt for prompt in prompts if is_standing_correction(prompt)]
    others = [prompt for prompt in prompts if prompt not in flagged and CANDIDATE.search(prompt)]
    for label, group in (("flagged", flagged), ("other", others)):
        for prompt in group:
            print(label, " ".join(prompt.split())[:300], sep="\t")
    print(f"{len(prompts)} prompts, {len(flagged)} flagged, {len(others)} other candidates")


if __name__ == "__main__":
    main()
