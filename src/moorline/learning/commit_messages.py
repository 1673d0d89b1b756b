"""Tells fixes and reverts from other commits, and finds the part of a message that explains the change."""

import re
from typing import NamedTuple

from moorline.base.git import Git

MAX_COMMITS = 5000
_FIX = re.compile(
    r"(?i)\b(?:fix(?:e[sd])?|bug(?:fix)?|hotfix|regression|prevent(?:s|ed)?|avoid(?:s|ed)?|don'?t|do not|never|crash"
    r"|panic|leak|race|deadlock|work ?around|correct(?:ly)?|restore|guard|handle|preserve|ensure|security)\b"
)
_CLOSES_ISSUE = re.compile(r"(?i)\b(?:fix(?:e[sd])?|close[sd]?|resolve[sd]?):? +(?:#|https?://|gh-)")
# Changes that teach nothing about how the product behaves.
_ROUTINE = re.compile(
    r"(?i)^(?:docs?|tests?|ci|chore|build|style|refactor|feat|perf|release|bump|add(?:s|ed)?|implement|merge)\b"
    r"|^\w+\((?:docs?|tests?|ci|deps|build|lint|examples?)\)"
    r"|\b(?:typos?|spelling|lint(?:er|ing)?|clippy|flake8|mypy|pyright|typing|type hints?|docstrings?|docs"
    r"|documentation|readme|changelog|comments?|formatting|whitespace|tests?|coverage|(?:compiler|build) warnings?)\b"
)
_TRAILER = re.compile(
    r"(?i)^\s*(?:[\w-]+-by:|change-id:|-{3,}|\(cherry picked|https?://\S+$|pr-url:|git-svn-id:|.*generated with \["
    r"|this reverts commit \w+\.?$|(?:fix(?:e[sd])?|close[sd]?|resolve[sd]?|refs?|see(?: also)?|related(?: to)?)"
    r":?(?:[ ,]+(?:and |issue )?(?:\S*#\d+|https?://\S+|gh-\d+))+\.?$)"
)
# In a squashed pull request, the paragraphs after one of these are about the review, not about the fault.
_SIDE_TOPIC = re.compile(
    r"(?i)^(?:[*-] |#+ )?(?:(?:tests?|docs?|chore|style|ci|refactor)\b|address(?:ed)? |apply suggest|verified\b"
    r"|(?:also,? )?(?:add(?:s|ed)?|update[sd]?|includes?) (?:\S+ ){0,3}(?:tests?|changelog|docs)\b|regression tests?\b"
    r"|thanks\b|testing\b|test plan|\[[ x]\] |.*\byour (?:pull request|PR)\b)"
)
# Words that give a cause or a consequence, and words that name a fault.
_CAUSE = re.compile(
    r"(?i)\b(?:because|otherwise|since|so that|caus(?:e[sd]?|ing)|due to|led to|leads? to|result(?:s|ed|ing) in"
    r"|to (?:avoid|prevent)|which (?:meant|means|made|makes)|would|must|cannot|can't|instead of|rather than"
    r"|previously|as a result|turns out|the (?:problem|reason|issue) (?:is|was))\b|, so\b"
)
_FAULT = re.compile(
    r"(?i)\b(?:br(?:eaks?|oke|oken)|crash\w*|panic\w*|leak\w*|race|deadlock\w*|hang(?:s|ing)?|overflow\w*|corrupt\w*"
    r"|regress\w*|silently|vulnerab\w*|bypass\w*|infinite|lost|los(?:es|ing)|wrong\w*|incorrect\w*|fail(?:s|ed|ing|ure)?"
    r"|twice|double|dropp?(?:s|ed)|throws?|threw|rais(?:es|ed))\b"
)


class LoggedCommit(NamedTuple):
    hash: str
    date: str
    subject: str
    body: str

    @property
    def is_revert(self) -> bool:
        return re.match(r"(?i)revert\b", self.subject) is not None

    @property
    def is_fix(self) -> bool:
        says_so = _FIX.search(self.subject) or _CLOSES_ISSUE.search(self.body) or _FAULT.search(self.body)
        return bool(says_so) and not _ROUTINE.search(self.subject) and not self.is_revert

    @property
    def summary(self) -> str:
        """Return the subject without its conventional prefix and the number of its pull request."""
        subject = re.sub(r"(?:\s*\(#\d+\))+$", "", self.subject)
        if self.is_revert:
            subject = re.sub(r'(?i)^revert(?:\(.*?\))?:? *(?:"(.*)"$)?', r"\1", subject)
        prefix = r"(?i)^(?:(?:fix|bugfix|feat|perf|refactor)(?:\(.*?\))?!?: *|fixe[sd] #\d+(?:, #\d+)* -- )"
        return re.sub(prefix, "", subject).rstrip(". ")


def recent_commits(git: Git) -> list[LoggedCommit]:
    """Return the latest commits that are not merges, newest first."""
    options = ["--no-merges", "--no-show-signature", "--encoding=UTF-8", f"--max-count={MAX_COMMITS}"]
    log = git.ask("log", "-z", *options, "--format=%H%n%as%n%s%n%b") or ""
    records = (f"{record}\n".replace("\r", "").split("\n", 3) for record in log.split("\0") if record)
    return [LoggedCommit(*record) for record in records]


def reverted_hashes(commits: list[LoggedCommit]) -> tuple[str, ...]:
    """Return the hashes, possibly abbreviated, of the commits that a later one says it reverts."""
    bodies = "\n".join(commit.body for commit in commits)
    return tuple(re.findall(r"(?i)\breverts? (?:commit )?([0-9a-f]{7,64})\b", bodies))


def is_routine(subject: str) -> bool:
    return _ROUTINE.search(subject) is not None


def explanation(commit: LoggedCommit) -> list[str]:
    """Return the paragraphs of a message that are prose about the change, each on one line."""
    body = re.sub(r"(?s)```.*?```|<!--.*?-->", "\n\n    code\n\n", commit.body)
    body = "\n".join("" if _TRAILER.match(line) else line for line in body.split("\n"))
    paragraphs: list[str] = []
    for block in re.split(r"\n[ \t]*\n", body):
        lines = [line for line in block.split("\n") if line.strip()]
        text = " ".join(block.split())
        is_squashed_subject = text.startswith("* ") and len(lines) == 1
        if _SIDE_TOPIC.match(text) or is_squashed_subject:
            if paragraphs:
                break
        elif lines and all(line.startswith(("    ", "\t")) for line in lines):
            # The code is left out, and so is the sentence that introduced it.
            if paragraphs and paragraphs[-1].endswith(":"):
                paragraphs[-1] = "".join(paragraphs[-1].rpartition(". ")[:2]).strip()
        elif len(text.split()) >= 5 and not text.startswith("#"):
            paragraphs.append(text.removeprefix("* "))
    return [paragraph for paragraph in paragraphs if paragraph]


def strength(quote: str) -> float:
    """Rate from 0 to 1 how well a text explains a fault. A text that gives no cause or consequence gets 0."""
    causes = len({found.lower() for found in _CAUSE.findall(quote)})
    faults = len({found.lower() for found in _FAULT.findall(quote)})
    words = len(quote.split())
    if words < 8 or not (causes or faults):
        return 0
    return min(causes, 3) * 0.15 + min(faults, 3) * 0.1 + min(words, 50) * 0.005
