"""Restamps the stale memories whose proof, a test, is unchanged and still passes."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from moorline.base.errors import Refused
from moorline.base.redaction import redact
from moorline.core.settings import Settings
from moorline.memory.model import Anchor, Memory, short_id
from moorline.memory.settling import Decision
from moorline.memory.verdicts import STALE
from moorline.runs.process import Reporter, execute
from moorline.runs.python_path import importing_from
from moorline.runs.verification import environment
from moorline.services import Services

PROOF_COMMAND = "reverify.command"
_PLACEHOLDER = re.compile(r"(?<!\$)\{(test|path|folder|name)\}")
# A proof is text from a memory file, which anyone can commit. It must not be able to add to the command.
_PLAIN = re.compile(r"(?!-)[\w./:@+-]*")
# Test runners exit with 0 when they skip a test or match none. These read their summaries.
_RAN_NONE = re.compile(
    r"(?im)no tests? (?:to run|ran|found|files)|\b0 (?:tests?|passed|passing|examples?)\b|\bskipped\b|^--- SKIP"
    r"|tests run: 0\b|^\W*pass 0\b"
)
_RAN_SOME = re.compile(
    r"(?im)\b[1-9]\d* (?:passed|passing)\b|^--- PASS|^ok\s+\S+\s+\S+$|^\W*pass [1-9]|tests run: [1-9].*skipped: 0"
)


class ProofResult(NamedTuple):
    id: str  # The memory's short id.
    problem: str  # Why it was not restamped. It is empty if it was.


def proof_command(settings: Settings) -> str:
    """Return the trusted template that runs one test, or an empty string if none is set."""
    template: str = settings.get(PROOF_COMMAND).strip()
    if template and not _PLACEHOLDER.search(template):
        raise Refused(
            f"{PROOF_COMMAND} does not say where the test goes. Put {{test}}, {{path}} or {{name}} in it, "
            "as in `pytest -q {test}`."
        )
    return template


class Prover:
    def __init__(self, checkout: Services, template: str, limit: str, reporter: Reporter) -> None:
        """Run tests in `checkout` with the command `template`, each for at most the duration `limit`."""
        self._checkout = checkout
        self._template = template
        self._limit = limit
        self._reporter = reporter
        self._problems: dict[
            str, str
        ] = {}  # By command, so that a test which proves several memories runs once.

    def restamp(self, memories: Sequence[Memory]) -> Iterator[ProofResult]:
        """Try each of these stale memories that has a proof."""
        for memory in memories:
            if memory.proofs:
                yield ProofResult(short_id(memory.id), self._restamp(memory))

    def _restamp(self, memory: Memory) -> str:
        memories = self._checkout.memory
        # The token is taken first, so that an edit which is made while the test runs is not vouched for.
        shown = memories.get(memory.id)
        verifier = memories.raw.verifier()
        verdict = verifier.verdict(memory)
        if verifier.verdict(memory._replace(stale_after="")).reason != verdict.reason:
            return "its date has passed, which no test settles"
        if verdict.broken:
            return "something that its text mentions has changed, which no test settles"
        for proof in memory.proofs:
            checked = verifier.anchor(proof)
            if checked.verdict == STALE:
                return f"its proof {proof.ref} {checked.reason}"
            problem = self._run(Anchor(checked.now_at or proof.ref))
            if problem:
                return f"its proof {proof.ref} {problem}"
        reason = f"Its proof passed: {', '.join(proof.ref for proof in memory.proofs)}"
        [settled] = memories.settle([Decision(memory.id, shown.token, reason=reason)])
        if settled.saved and settled.saved.status == "proposed":
            return "its proof passed, and the new stamp waits in the inbox"
        return settled.refused.rstrip(".")

    def _run(self, test: Anchor) -> str:
        """Run one test, and say what is wrong. The result is empty if it passed."""
        values = {
            "test": "::".join([test.path, *filter(None, test.name.split("."))]),
            "path": test.path,
            "folder": posixpath.dirname(test.path) or ".",
            "name": test.name.rpartition(".")[2],
        }
        used = [values[name] for name in _PLACEHOLDER.findall(self._template)]
        if not all(map(_PLAIN.fullmatch, used)):
            return "has characters in its name that are not put into a shell command"
        if not all(used):
            return f"is a whole file, and {PROOF_COMMAND} needs the name of a test"
        command = _PLACEHOLDER.sub(lambda found: values[found[1]], self._template)
        if command not in self._problems:
            self._problems[command] = self._problem_with(command)
        return self._problems[command]

    def _problem_with(self, command: str) -> str:
        self._reporter.say("stage", f"Proving: {redact(command)}")
        root = self._checkout.root
        variables = importing_from(root, environment(self._checkout.actor.agent or "proof", root))
        ended = execute(command, root, variables, self._limit, self._reporter)
        if ended.problem:
            return f"failed. {ended.problem.rstrip('.')}"
        if _RAN_NONE.search(ended.tail) and not _RAN_SOME.search(ended.tail):
            return "was skipped, or not found by the command"
        return ""
