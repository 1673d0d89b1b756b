"""Records what a text says about an anchor, and later decides whether a change to the anchor touches that."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from moorline.base.redaction import redact
from moorline.code.claims.body import Body
from moorline.code.claims.constants import read_constant, words_of_constant
from moorline.code.claims.data_files import is_data_file, read_data_file
from moorline.code.claims.described import DescribedBody
from moorline.code.claims.facts import CALLEE, KEYS, MEMBERS, STATEMENTS, ClaimFacts, short_hash
from moorline.code.claims.function_change import FunctionChange
from moorline.code.claims.function_facts import ENTRY_COUNT, read_function, write_function
from moorline.code.claims.keys import compare_keys, record_keys
from moorline.code.claims.leaves import plain_name
from moorline.code.claims.statements import CodeStatement, statements_of
from moorline.code.claims.words import ClaimText, words_in
from moorline.code.fingerprints import Fingerprints
from moorline.code.names import Target
from moorline.code.snapshot import tracked_cache
from moorline.code.source_file import File
from moorline.code.values import FUNCTIONS, ClaimComparison, Comparison, Stamp

_MAX_QUOTED_CHARS = 70
# A statement in a function that the described code does not call must share this many words with the text.
_MIN_WORDS_IN_CALLEE = 2
_ABOUT_INHERITANCE = re.compile(
    r"(?i)\b(?:inherit|sub-?class|super-?class|base|extend|implement|deriv|decorat)"
)
_UNTOUCHED = "changed, but not in what the memory describes"


_SAME = ClaimComparison("same")


class Claims:
    """Works on the code that its fingerprints see. Stamps here have no scheme before their fingerprint."""

    def __init__(self, fingerprints: Fingerprints) -> None:
        self._fingerprints = fingerprints
        self.snapshot = fingerprints.snapshot

    def record(self, path: str, name: str, text: str, *, in_passing: bool) -> ClaimFacts | None:
        """Return None if nothing ties the text to a part of the anchor, so that all of it must count.

        A symbol that the text names `in_passing` needs no such tie.
        """
        claim = ClaimText(text, name)
        if is_data_file(path):
            data = read_data_file(self.snapshot, path)
            entries = record_keys(data, name, claim) if data else None
            return None if entries is None else ClaimFacts(KEYS, entries)
        file = self.snapshot.file(path)
        if file is None:
            return None
        kind = file.table.kinds.get(name)
        if kind == "class":
            members = list(self._described_members(file, name, claim, in_passing=in_passing))
            if not members and not in_passing:
                return None
            if not in_passing or _ABOUT_INHERITANCE.search(text):
                members.append("")
            return ClaimFacts(MEMBERS, [short_hash([member]) for member in members])
        if kind not in (*FUNCTIONS, "constant"):
            return None
        # A lower-case constant is mostly a function or a shared object. The code that reads a value answers for it.
        is_callee = in_passing and (kind in FUNCTIONS or not name.rpartition(".")[2].isupper())
        function = self._function(Target(file, name), claim, in_passing=is_callee)
        # A constant is one statement, so to name it is to describe that.
        is_named_constant = (
            name in file.table.constants and name.rpartition(".")[2] in ClaimText(text).code_names
        )
        if not function or not (function.best_matches or is_callee or is_named_constant):
            return None
        uses = [
            f"{short_hash([use])}{hashed}" for use, hashed in self._relevant_uses(file, name, function, text)
        ]
        return ClaimFacts(CALLEE if is_callee else STATEMENTS, [*write_function(function), *uses])

    def compare(
        self, path: str, name: str, stamp: Stamp, whole: Comparison, facts: ClaimFacts, text: str
    ) -> ClaimComparison:
        """Narrow `whole`, the comparison of the whole anchor. It stands wherever the facts cannot decide."""
        claim = ClaimText(text, name)
        if is_data_file(path):
            data = read_data_file(self.snapshot, path) if facts.kind == KEYS else None
            return compare_keys(data, name, facts.entries, claim) if data else ClaimComparison(*whole)
        file = self.snapshot.file(path)
        if file is None:
            return ClaimComparison(*whole)
        kind = file.table.kinds.get(name)
        found = None
        if kind == "constant" and name.rpartition(".")[2] in claim.names_to_extend:
            found = ClaimComparison("suspect", _UNTOUCHED)
        elif facts.kind == MEMBERS and kind == "class":
            found = self._compare_members(file, name, stamp, facts)
        elif facts.kind in (STATEMENTS, CALLEE) and kind in (*FUNCTIONS, "constant"):
            with suppress(ValueError):  # The facts were damaged by hand.
                found = self._compare_function(Target(file, name), stamp, facts, text)
        return found or ClaimComparison(*whole)

    def involved_names(self, file: File, name: str, facts: ClaimFacts, text: str) -> set[str] | None:
        """Return the names in the parts of a symbol that a text describes, or None if that cannot be told."""
        claim = ClaimText(text, name)
        if file.table.kinds[name] == "class":
            members = (f"{name}.{member}" for member in self._described_members(file, name, claim))
            spelled = [use for member in members for use in file.hashes(member).reads]
        else:
            function = self._function(Target(file, name), claim, in_passing=facts.kind == CALLEE)
            if function is None:
                return None
            positions = function.described | function.related
            spelled = [each for position in positions for each in function.body.names[position]]
        return {*claim.code_names, *re.findall(r"\w+", " ".join(spelled))}

    def _function(
        self, target: Target, claim: ClaimText, *, in_passing: bool = False
    ) -> DescribedBody | None:
        file, name = target
        rows = file.fact(f"statements {name}", lambda parsed: statements_of(parsed, name))
        if not rows:
            return None
        read = self._fingerprints.constants_read(file, name)
        constants = [read_constant(file, use, constant) for use, constant in read if constant != target]
        may_be_type = file.table.kinds[name] not in FUNCTIONS and name not in file.table.constants
        body = Body([CodeStatement(*row) for row in rows], constants)
        return DescribedBody(body, claim, in_passing=in_passing, may_be_type=may_be_type)

    def _compare_function(
        self, target: Target, stamp: Stamp, facts: ClaimFacts, text: str
    ) -> ClaimComparison | None:
        file, name = target
        function = self._function(target, ClaimText(text, name), in_passing=facts.kind == CALLEE)
        if function is None:
            return None
        recorded = read_function(facts.entries[:ENTRY_COUNT], function.claim)
        if self._fingerprints.symbol_hash(file, name) == stamp.fingerprint:
            return self._compare_uses(target, stamp, function, facts.entries[ENTRY_COUNT:], text)
        changes = FunctionChange(recorded, function, partial(self._helpers, target, function.claim))
        change = changes.first_to_best_matches() if facts.kind == CALLEE else changes.first_relevant()
        if change is None:
            is_unaffected = facts.kind == CALLEE and changes.first_relevant() is None
            return _SAME if is_unaffected else ClaimComparison("suspect", _UNTOUCHED)
        statement = function.body.statements[change.position]
        return ClaimComparison(
            "changed", change.wording.replace("{}", _quoted(statement.source)), statement.line
        )

    def _helpers(self, target: Target, claim: ClaimText, called: str) -> Iterator[DescribedBody]:
        """Yield the repository's functions that the target calls by this name. Code may have moved into them."""
        for use, callees in self._fingerprints.functions_used(*target).items():
            if plain_name(use.rpartition(".")[2]) == called:
                yield from filter(
                    None, (self._function(callee, claim) for callee in callees if callee != target)
                )

    def _compare_uses(
        self, target: Target, stamp: Stamp, function: DescribedBody, entries: list[str], text: str
    ) -> ClaimComparison | None:
        """Check the functions and imports that an unchanged function uses."""
        changed = dict(self._fingerprints.changed_uses(*target, stamp))
        if not changed:
            return None
        now = {f"{short_hash([use])}{hashed}" for use, hashed in self._relevant_uses(*target, function, text)}
        differing = now.symmetric_difference(entries)
        for use, detail in changed.items():
            if any(entry.startswith(short_hash([use])) for entry in differing):
                return ClaimComparison("suspect", detail)
        return _SAME

    def _relevant_uses(
        self, file: File, name: str, function: DescribedBody, text: str
    ) -> Iterator[tuple[str, str]]:
        """Yield each function or outside import that bears on the text, with a hash of the part that does."""
        involved = function.claim.code_names.union(*(function.body.names[at] for at in function.best_matches))
        for entry in self._fingerprints.outside_imports(file, name):
            if entry.name in involved:
                yield entry.name, short_hash([entry.hash])
        for use, callees in self._fingerprints.functions_used(file, name).items():
            is_involved = use.rpartition(".")[2] in involved
            parts = [part for callee in callees for part in self._callee_parts(callee, text, is_involved)]
            if parts:
                yield use, short_hash(parts)

    @tracked_cache
    def _callee_parts(self, callee: Target, text: str, is_involved: bool) -> list[str]:
        """Hash the statements of a callee that the text describes. Failing that, all count if it is involved."""
        function = self._function(callee, ClaimText(text, callee.name))
        if function is None:
            return [self._fingerprints.symbol_hash(*callee)] if is_involved else []
        own_words = function.claim.subject_words
        is_described = any(
            len(function.shared_words[position] - own_words) >= (1 if is_involved else _MIN_WORDS_IN_CALLEE)
            for position in function.best_matches
        )
        if is_described:
            return [function.logic_hash(position) for position in sorted(function.described)]
        return function.hashes if is_involved else []

    def _described_members(
        self, file: File, name: str, claim: ClaimText, *, in_passing: bool = False
    ) -> Iterator[str]:
        """Yield the members that the text names, and the fields whose name or value has one of its words.

        If the class is named only `in_passing`, the text must have every word of the member's name.
        """
        words = claim.words - claim.subject_words
        for other, kind in file.table.kinds.items():
            member = other.removeprefix(f"{name}.")
            if member == other:
                continue
            own_words = words_in(member) if kind in FUNCTIONS else words_of_constant(Target(file, other))
            is_named_in_words = bool(words_in(member)) and words_in(member) <= words
            if member in claim.code_names or (is_named_in_words if in_passing else own_words & words):
                yield member

    def _compare_members(
        self, file: File, name: str, stamp: Stamp, facts: ClaimFacts
    ) -> ClaimComparison | None:
        changes = list(self._fingerprints.changed_members(file, name, stamp))
        if not changes:
            return None
        relevant = [found for member, found in changes if short_hash([member]) in facts.entries]
        for found in sorted(relevant, key=lambda found: found.state != "changed"):
            return ClaimComparison(*found)
        if any(found.state == "changed" for _, found in changes):
            return ClaimComparison("suspect", _UNTOUCHED)
        for _, detail in self._fingerprints.changed_uses(file, name, stamp):
            return ClaimComparison("suspect", detail)
        return _SAME


def _quoted(source: str) -> str:
    """Quote code for a reason, without any secret in it."""
    code = redact(source).replace("`", "'")
    return f"`{code}`" if len(code) <= _MAX_QUOTED_CHARS else f"`{code[: _MAX_QUOTED_CHARS - 1]}…`"
