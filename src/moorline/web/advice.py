"""Turns the command-line advice in the library's messages into the app's own buttons and links."""

import re
from typing import NamedTuple
from urllib.parse import quote

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+(?=[A-Z`])")


class Offer(NamedTuple):
    label: str
    address: str
    is_action: bool = False  # False for a link to a page.


class Advised(NamedTuple):
    text: str
    offers: list[Offer]


class _Replacement(NamedTuple):
    """Replaces a sentence that holds `pattern`. The pattern's group fills the `{}` in the offer's address."""

    pattern: str
    offer: Offer | None = None
    sentence: str = ""


_REPLACEMENTS = (
    _Replacement(
        r"moorline runs retry ([\w-]+) --update",
        Offer("Update and verify again", "follow-up?update=on&id={}", is_action=True),
    ),
    _Replacement(
        r"^Commit a fix.*moorline goal resume", sentence="Commit a fix to your branch, then resume."
    ),
    _Replacement(r"^Then `moorline goal merge", sentence="Then merge again here."),
    _Replacement(r"moorline goal (?:merge|status) (g\w+)", Offer("Open the goal", "goal?id={}")),
    _Replacement(r"moorline (?:runs list|goal status)", Offer("See all runs", "runs")),
    _Replacement(r"--allow-test-changes", sentence="If that is intended, follow up and let it change tests."),
    _Replacement(r"Change --jobs"),
    _Replacement(r"\(--anchor\)", sentence="Correct it, and anchor what took its place."),
    _Replacement(r"Pass --agent", sentence="Set `agent` in the plan."),
    _Replacement(r"moorline verify (\w{10})\b", Offer("Open the memory", "memory?id={}")),
    _Replacement(r"moorline inbox", Offer("Open Review", "review")),
    _Replacement(r"`moorline list`", Offer("See all memories", "memories")),
    _Replacement(r"moorline session list", Offer("See all sessions", "sessions")),
    _Replacement(r"moorline projects list", Offer("See all projects", "projects")),
    _Replacement(
        r"moorline arch baseline --prune", Offer("Drop the fixed entries", "prune-baseline", is_action=True)
    ),
    _Replacement(
        r"moorline arch exception revoke ([\w-]+)",
        Offer("Revoke the exception", "revoke-exception?id={}", is_action=True),
    ),
)


def advised(message: str) -> Advised:
    """Take out each sentence that names a command which the app can carry out, and offer that instead."""
    sentences, offers = [], []
    for sentence in _SENTENCE_END.split(message):
        for replacement in _REPLACEMENTS:
            match = re.search(replacement.pattern, sentence)
            if match:
                sentence = replacement.sentence
                if replacement.offer:
                    address = replacement.offer.address.format(*map(quote, match.groups()))
                    offers.append(replacement.offer._replace(address=address))
                break
        sentences.append(sentence)
    return Advised(" ".join(filter(None, sentences)), list(dict.fromkeys(offers)))
