"""Lists the real prompts that are taken for standing corrections, and the others that might be one.

    python benchmarks/corrections.py CLONE...

Prompts are read from the SpecStory transcripts in each clone's history. Read both lists to label them.
"""

import re
import sys

from transcripts import sessions_in

from moorline.rules.corrections import is_standing_correction

CANDIDATE = re.compile(r"\b(never|always|don.?t|do not|stop|told|again|remember|shouldn.?t|rules?)\b", re.I)


def main():
    turns = (turn for clone in sys.argv[1:] for session in sessions_in(clone) for turn in session)
    prompts = list(dict.fromkeys(turn.prompt for turn in turns if turn.prompt))
    flagged = [prompt for prompt in prompts if is_standing_correction(prompt)]
    others = [prompt for prompt in prompts if prompt not in flagged and CANDIDATE.search(prompt)]
    for label, group in (("flagged", flagged), ("other", others)):
        for prompt in group:
            print(label, " ".join(prompt.split())[:300], sep="\t")
    print(f"{len(prompts)} prompts, {len(flagged)} flagged, {len(others)} other candidates")


if __name__ == "__main__":
    main()
