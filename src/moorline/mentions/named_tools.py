"""Works out what a sentence assumes of the tools, packages and versions that it names in plain words."""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from moorline.code.manifests import is_manifest
from moorline.mentions import assumptions as kinds
from moorline.mentions import wording
from moorline.mentions.assumptions import Assumption
from moorline.mentions.checking import version_files
from moorline.mentions.recognition import Clause, Mention, Sentence
from moorline.mentions.repository import Repository
from moorline.mentions.tools import Tool, plain_name
from moorline.mentions.versions import (
    LANGUAGES,
    VERSION,
    VERSION_CATALOG,
    declared_versions,
    is_version,
    runtime_packages,
)
from moorline.mentions.wording import COMMON_WORDS, PLATFORMS_AND_UTILITIES, THING, matches

_WORD = r"@?[A-Za-z][\w./:-]{0,80}(?<![./:-])"
_STATED_VERSION = rf"(?<![\w.])v?({VERSION})(?:\.x)?(?![\w%]|\.\d| ?(?:ms|seconds?|times|files|tests)\b)"
_BEFORE_A_VERSION = r"`?,? ?(?:[@<>=~^≥]{1,2} ?|(?:at |is )?version |at )?"
_MAX_CHARS_TO_VERSION = 40
_CONTEXT_CHARS = 300
_MAX_WORDS_IN_A_NAME = 3
# A language is not watched as a tool. A package manager is, since a project can change to another one.
_NOT_WATCHED = PLATFORMS_AND_UTILITIES | LANGUAGES.keys() - {"pnpm", "yarn", "bun"}


class _Phrase(NamedTuple):
    """One word, or a few capitalised ones, that may be the name of a tool."""

    text: str
    before: str  # The rest of its clause.
    after: str

    @property
    def opens_clause(self) -> bool:
        return not self.before.strip("-# ")

    @property
    def is_proper_name(self) -> bool:
        """Return True if its capitals mark it as a name. Those of `API`, or of a sentence's first word, do not."""
        own_letters = self.text[1:] if self.opens_clause else self.text
        return own_letters != own_letters.lower() and not self.text.removesuffix("s").isupper()

    @property
    def is_introduced(self) -> bool:
        """Return True if it follows a word that often comes before the name of a tool."""
        if matches(wording.BEFORE_ANY_NOUN, self.before):
            return self.is_proper_name or matches(wording.AFTER_A_PACKAGE, self.after)
        return matches(wording.BEFORE_A_TOOL, self.before)

    @property
    def is_complete(self) -> bool:
        """Return True unless it only qualifies the next word, as "mock" does in "with mock data"."""
        return matches(wording.AFTER_A_WHOLE_NAME, self.after)


class NamedTools:
    """Reads the sentences of one text."""

    def __init__(self, repository: Repository, near: Sequence[str], *, is_about_code: bool) -> None:
        """`near` has the paths that the text is about. It `is_about_code` if it is anchored to a symbol."""
        self._repository = repository
        self._near = near
        self._is_about_code = is_about_code

    # Tools that are used, or absent.

    def of_clause(
        self, clause: Clause, sentence: Sentence, taken: Collection[Mention]
    ) -> Iterator[Assumption]:
        """Yield the tools that a clause says are used or absent. The mentions `taken` are something else."""
        if matches(wording.PAST, sentence.masked) or matches(wording.CHANGE_OF_TOOLS, sentence.masked):
            return
        text = _with_names(clause, taken)
        may_deny = matches(wording.ANY_NEGATION, text)
        last_kind, last_end = "", 0
        for word in re.finditer(_WORD, text):
            if word.start() < last_end:
                continue
            between = text[last_end : word.start()]
            for phrase in _phrases_at(text, word.start(), word.end()):
                if not may_deny and not self._repository.tools(plain_name(phrase.text)):
                    continue  # Most words end here, before the slower tests of their wording.
                assumption = self._of_phrase(phrase, last_kind, between)
                if assumption:
                    last_kind, last_end = assumption.kind, word.start() + len(phrase.text)
                    yield assumption
                    break

    def _of_phrase(self, phrase: _Phrase, last_kind: str, between: str) -> Assumption | None:
        """`between` is the text since the clause's last tool, which gave an assumption of `last_kind`."""
        key = plain_name(phrase.text)
        if len(key) < 2 or phrase.text.lower() in _NOT_WATCHED:
            return None
        continues_list = matches(wording.BETWEEN_LISTED_TOOLS, between)
        follows_used_tool = last_kind in (kinds.TOOL, kinds.CONFIGURED_TOOL)
        is_contrasted = follows_used_tool and matches(wording.BETWEEN_CONTRASTED_TOOLS, between)
        if _is_denied(
            phrase, is_implied=is_contrasted or (continues_list and last_kind == kinds.ABSENT_TOOL)
        ):
            return Assumption(kinds.ABSENT_TOOL, phrase.text.lower())
        is_listed = continues_list and follows_used_tool
        if not (is_listed or phrase.is_proper_name or phrase.is_introduced) or is_doubtful(phrase.before):
            return None
        for tool in self._repository.tools(key, self._near):
            if self._means(phrase, tool, is_listed):
                kind = kinds.CONFIGURED_TOOL if tool.is_only_configured else kinds.TOOL
                return Assumption(kind, phrase.text, tool.path)
        return None

    def _means(self, phrase: _Phrase, tool: Tool, is_listed: bool) -> bool:
        """Return True if the wording rules out that the phrase has the tool's name by chance."""
        is_package = tool.is_whole and is_manifest(tool.path) and not tool.is_only_configured
        is_called_a_package = matches(wording.AFTER_A_PACKAGE, phrase.after)
        follows_cue = (is_listed and tool.is_whole) or matches(wording.BEFORE_A_MEANS, phrase.before)
        is_a_means = follows_cue and phrase.is_complete
        if phrase.text.lower() in COMMON_WORDS:
            return is_package and (phrase.is_proper_name or is_called_a_package or is_a_means)
        if phrase.opens_clause and not phrase.is_proper_name:
            is_full_name = is_package and plain_name(tool.name) == plain_name(phrase.text)
            return is_full_name or (tool.is_whole and matches(wording.AFTER_A_SUBJECT, phrase.after))
        if is_package:
            return True
        if self._is_about_code:
            return False
        if phrase.is_proper_name:
            return tool.is_whole or is_listed or phrase.is_introduced
        return not phrase.text.isalpha() or (is_a_means and tool.starts_with(phrase.text))

    def of_runtime_packages(self, sentence: Sentence) -> Iterator[Assumption]:
        """Yield what "has no runtime dependencies" or "is the only dependency" assumes."""
        claim = re.search(wording.RUNTIME_DEPENDENCIES, sentence.masked, re.IGNORECASE)
        if not claim:
            return
        says_none = matches(r"\bno\b|zero|free", claim[0])
        for path in self._repository.files_near(is_manifest, self._near):
            packages = runtime_packages(path, self._repository.text(path))
            if packages is not None and says_none != bool(packages):
                yield Assumption(kinds.RUNTIME_PACKAGES, claim[0], path, tuple(packages))
                return

    # Versions.

    def of_versions(self, sentence: Sentence, files: list[str]) -> Iterator[Assumption]:
        """Yield the versions that a sentence states. They are looked for first in the `files` that it names."""
        text = sentence.text
        for stated in re.finditer(_STATED_VERSION, text):
            start = max(0, stated.start() - 3 * _MAX_CHARS_TO_VERSION)
            for word in reversed(list(re.compile(_WORD).finditer(text, start, stated.start()))):
                between = text[word.end() : stated.start()]
                is_adjacent = bool(re.fullmatch(_BEFORE_A_VERSION, between))
                is_plainly_version = "." in stated[1] or stated[0].startswith("v") or "version" in between
                if not is_adjacent and (not is_plainly_version or len(between) > _MAX_CHARS_TO_VERSION):
                    continue
                if matches(wording.BEFORE_A_PAST_VERSION, text[: word.start()]):
                    break
                phrase = _Phrase(word[0], text[: word.start()], between)
                assumption = self._version(phrase, stated[1], files, is_adjacent)
                if assumption:
                    yield assumption._replace(name=text[word.start() : stated.end()])
                    break

    def _version(
        self, phrase: _Phrase, stated: str, files: list[str], is_adjacent: bool
    ) -> Assumption | None:
        for subject, path in self._declarations(phrase, files, is_adjacent):
            declared = declared_versions(subject, path, self._repository.text(path))
            if any(is_version(stated, version) for version in declared):
                return Assumption(kinds.VERSION, phrase.text, f"{path}::{subject}", (stated,))
        return None

    def _declarations(
        self, phrase: _Phrase, files: list[str], is_adjacent: bool
    ) -> Iterator[tuple[str, str]]:
        """Yield each language or tool that the phrase may mean, with a file that may declare its version."""
        language = LANGUAGES.get(phrase.text.lower())
        if language:
            paths = (files, version_files(language, self._near, self._repository))
            yield from ((language, path) for group in paths for path in group)
            return
        is_name = is_adjacent and phrase.is_proper_name
        if phrase.text.lower() in COMMON_WORDS - {"click", "requests"} and not is_name:
            return
        for tool in self._repository.tools(plain_name(phrase.text), self._near):
            if tool.is_whole or is_name:
                yield from ((tool.name, path) for path in (*files, tool.path, VERSION_CATALOG))


def is_doubtful(before: str) -> bool:
    """Return True if what follows these words is negated, or is only an example."""
    return matches(wording.NEGATION_BEFORE, before) or matches(wording.ASIDE_BEFORE, before)


def _is_denied(phrase: _Phrase, *, is_implied: bool) -> bool:
    if phrase.text.lower() in COMMON_WORDS:
        return False
    if (phrase.is_proper_name or phrase.opens_clause) and matches(wording.UNUSED_AFTER, phrase.after):
        return True
    is_stated = phrase.is_proper_name and matches(wording.DENIAL_BEFORE, phrase.before)
    is_said = is_implied or is_stated or matches(wording.UNUSED_BEFORE, phrase.before)
    return is_said and matches(wording.AFTER_AN_ABSENT_TOOL, phrase.after)


def _with_names(clause: Clause, taken: Collection[Mention]) -> str:
    """Return a clause's text with its mentions written out, where they may be a tool or a command that runs one."""
    pieces = clause.text.split(THING)
    for position, mention in enumerate(clause.mentions):
        pieces[position] += THING if mention in taken else _as_tool(mention)
    return "".join(pieces)


def _as_tool(mention: Mention) -> str:
    command = re.match(rf"({_WORD}) [\w.-]", mention.text)
    if command:
        return f"{command[1]} {THING}"
    if mention.form == "import":
        return f"@{mention.text}"
    return mention.text if mention.form != "link" and re.fullmatch(_WORD, mention.text) else THING


def _phrases_at(text: str, start: int, first_end: int) -> list[_Phrase]:
    """Return the phrases that start with a word, longest first."""
    ends = [first_end]
    while text[start].isupper() and len(ends) < _MAX_WORDS_IN_A_NAME:
        following = re.compile(rf" (?=[A-Z]){_WORD}").match(text, ends[-1])
        if not following:
            break
        ends.append(following.end())
    before = text[max(0, start - _CONTEXT_CHARS) : start]
    return [_Phrase(text[start:end], before, text[end : end + _CONTEXT_CHARS]) for end in reversed(ends)]
