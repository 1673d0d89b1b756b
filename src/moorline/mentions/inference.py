"""Works out what a text assumes. Only what is true of the repository now is recorded, so nothing starts out false."""

import re
from collections.abc import Iterator, Sequence

from moorline.code.language import is_code
from moorline.code.manifests import is_manifest
from moorline.code.values import Symbol
from moorline.mentions import assumptions as kinds
from moorline.mentions import wording
from moorline.mentions.assumptions import Assumption
from moorline.mentions.checking import assigned_value, current_users, holds_text, problem_with
from moorline.mentions.commands import RUNNERS, Invocation
from moorline.mentions.file_kinds import is_ci_settings, is_settings, is_side_file
from moorline.mentions.given import MAX_USERS, absence_of, places_of
from moorline.mentions.named_tools import NamedTools, is_doubtful
from moorline.mentions.recognition import Clause, Mention, Sentence, looks_like_code, name_parts, sentences_in
from moorline.mentions.repository import Repository, has_word, occurrences
from moorline.mentions.uses import definitions, definitions_in
from moorline.mentions.wording import COMMON_WORDS, THING, matches

MAX_READ_CHARS = 10_000
MAX_ASSUMPTIONS = 30
_SETTING = (
    r"(?m)^[ \t-]*[\"']?([A-Za-z][\w-]{2,60})[\"']?[ \t]*[:=][ \t]*[\"']?([\w.]{1,40})[\"']?,?[ \t]*(?:#.*)?$"
)


def infer(text: str, anchors: Sequence[str], repository: Repository) -> list[Assumption]:
    """Return what a text assumes beyond `anchors`, the refs of the code that it is anchored to."""
    return _Inference(text[:MAX_READ_CHARS], anchors, repository).assumptions()


def located_names(text: str, anchors: Sequence[str], repository: Repository) -> set[str]:
    """Return the names of which a text says only where they are or who uses them, and those of scripts."""
    return _Inference(text[:MAX_READ_CHARS], anchors, repository).located_names()


class _Inference:
    def __init__(self, text: str, anchors: Sequence[str], repository: Repository) -> None:
        self._repository = repository
        self._sentences = sentences_in(text)
        self._anchored_paths = [re.sub(r"::.*|:[\d-]+$", "", ref) for ref in anchors]
        self._anchored_names = {part for ref in anchors for part in ref.partition("::")[2].split(".")}
        self._paths: dict[Mention, str] = {}
        self._located: set[Mention] = set()
        self._mentions = [mention for sentence in self._sentences for mention in sentence.mentions]
        # A bare file name is looked for beside the other paths, so those come first.
        for mention in sorted(self._mentions, key=lambda mention: "/" not in mention.path):
            self._resolve_path(mention)
        is_about_code = any("::" in ref and is_code(ref.partition("::")[0]) for ref in anchors)
        self._tools = NamedTools(repository, self._near, is_about_code=is_about_code)

    def located_names(self) -> set[str]:
        for clause in (clause for sentence in self._sentences for clause in sentence.clauses):
            self._of_use_or_place(clause)
        # In "the `build` script", the name is not that of some function `build`.
        self._located.update(each for each in self._mentions if each.name and any(self._of_command(each)))
        described = {mention.name for mention in self._mentions if mention not in self._located}
        return {mention.name for mention in self._located} - described

    def assumptions(self) -> list[Assumption]:
        found: dict[str, Assumption] = {}
        for sentence in self._sentences:
            for assumption in self._of_sentence(sentence):
                if len(found) < MAX_ASSUMPTIONS and not problem_with(assumption, self._repository):
                    found.setdefault(assumption.describe(), assumption)
        return list(found.values())

    @property
    def _near(self) -> list[str]:
        return [*self._paths.values(), *self._anchored_paths]

    def _resolve_path(self, mention: Mention) -> None:
        path = mention.path
        # In prose, "client/server", "/config" and "Node.js" are words, so only the root is asked about them.
        is_wordlike = mention.form == "prose" and re.fullmatch(r"[\w-]*(?:/[\w-]+)+|[A-Z]\w+\.js", path)
        if not path or mention.is_denied:
            return
        if is_wordlike:
            found = [self._repository.existing(path)]
        else:
            folders = [each if each.endswith("/") else each.rpartition("/")[0] for each in self._near]
            is_at_root = self._repository.existing(path) and not any(
                each.endswith("/") for each in self._near
            )
            found = self._repository.find(path, [] if is_at_root else folders)
        own = [each for each in found if not is_side_file(each)] or found
        if own and own[0]:
            self._paths[mention] = own[0]

    def _of_sentence(self, sentence: Sentence) -> Iterator[Assumption]:
        paths = list(dict.fromkeys(self._paths[each] for each in sentence.mentions if each in self._paths))
        files = [path for path in paths if not path.endswith("/")]
        for clause in sentence.clauses:
            yield from self._of_use_or_place(clause)
        commands = [each for mention in sentence.mentions for each in self._of_command(mention)]
        yield from commands
        versions = list(self._tools.of_versions(sentence, files)) if sentence.clauses else []
        yield from versions
        settled = {each.key for each in (*commands, *versions)}
        tools = list(self._of_tools(sentence, commands, versions))
        settled.update(each.name for each in tools)
        for mention in sentence.mentions:
            if mention.is_denied:
                # Code spells a product such as PowerShell in its own way.
                is_product = mention.form == "prose" and mention.name.isalpha() and mention.name[0].isupper()
                name = mention.path or (mention.name.lower() if is_product else mention.name)
                yield from self._of_absence(name, self._scope(mention))
            elif mention.is_aside:
                continue
            elif mention in self._paths:
                if self._paths[mention] not in self._anchored_paths:
                    yield Assumption(kinds.PATH, mention.path, self._paths[mention])
            elif not (mention in self._located or mention.invocations or mention.is_negated):
                yield from self._of_name(mention, files) if mention.name not in settled else ()
        if sentence.clauses:
            yield from self._of_absent_words(sentence)
            yield from tools
            yield from self._tools.of_runtime_packages(sentence)
            yield from self._of_settings(sentence, files)

    def _of_tools(
        self, sentence: Sentence, commands: list[Assumption], versions: list[Assumption]
    ) -> Iterator[Assumption]:
        """Yield the tools of a sentence, other than those that its commands and versions cover."""
        covered = " ".join(
            [*(word for each in commands for word in each.values), *(each.name for each in versions)]
        )
        taken = set(filter(self._has_exact_meaning, sentence.mentions))
        for clause in sentence.clauses:
            for tool in self._tools.of_clause(clause, sentence, taken):
                if not has_word(covered.lower(), tool.name.split()[-1].lower()):
                    yield tool

    def _has_exact_meaning(self, mention: Mention) -> bool:
        """Return True for a path, an anchored symbol, and a name in backticks that is a package or spelt as code."""
        if mention in self._paths or mention in self._located or mention.is_denied:
            return True
        if mention.name and _last(mention.name) in self._anchored_names:
            return True
        if mention.form != "code" or not mention.name:
            return False
        return looks_like_code(mention.name) or self._repository.package(mention.name, self._near) is not None

    # Absence, use and place.

    def _of_absent_words(self, sentence: Sentence) -> Iterator[Assumption]:
        for denial in re.finditer(wording.ABSENT_WORD, sentence.masked, re.IGNORECASE):
            word = "".join(denial.groups("")).lower()
            yield from self._of_absence(word, "") if word not in COMMON_WORDS else ()
        for folder in re.findall(wording.ABSENT_FOLDER, sentence.masked):
            yield from (absence._replace(name=folder) for absence in self._of_absence(f"{folder}/", ""))

    def _scope(self, mention: Mention) -> str:
        """Return the one file or folder to which a denial is limited: "`x.py` has no `main`"."""
        paths = self._paths_beside(mention)
        return paths[0] if len(paths) == 1 else ""

    def _paths_beside(self, mention: Mention) -> list[str]:
        return [self._paths[other] for other in mention.neighbours if other in self._paths]

    def _of_absence(self, name: str, scope: str) -> Iterator[Assumption]:
        if not name:
            return
        absence = absence_of(name, self._repository)
        if absence.kind == kinds.ABSENT:
            absence = absence._replace(at=absence.at or scope)
        elif scope.endswith("/") and "/" not in name:
            absence = absence._replace(at=scope + name)
        elif not is_code(name) and "*" not in name:
            absence = absence._replace(
                at=absence.at.removeprefix("**/")
            )  # Settings and lock files are at the root.
        if not places_of(absence, self._repository):
            yield absence

    def _definition(self, mention: Mention) -> Symbol | None:
        name = ".".join(name_parts(mention.name))
        nearby = [
            each
            for path in self._near
            if is_code(path)
            for each in definitions_in(self._repository, path, name)
        ]
        found = nearby or definitions(self._repository, name)
        return found[0] if len({(symbol.path, symbol.name) for symbol in found}) == 1 else None

    def _of_use_or_place(self, clause: Clause) -> list[Assumption]:
        """Return what a clause says of who uses a symbol or where it is, and add those mentions to `_located`."""
        if not clause.mentions:
            return []
        return [*self._of_use(clause), *self._of_place(clause), *self._of_collaborators(clause)]

    def _of_collaborators(self, clause: Clause) -> Iterator[Assumption]:
        """In "`Router` falls back to `Trie`", the claim is about the code of `Router`. `Trie` need only exist."""
        subject, *others = clause.mentions
        for mention in others:
            is_means = mention.name and re.search(wording.BEFORE_A_COLLABORATOR, mention.before)
            is_described = matches(wording.DESCRIBES_A_COLLABORATOR, f"{mention.after} {clause.rest}")
            symbol = self._definition(mention) if is_means and subject.name and not is_described else None
            if symbol and symbol.kind == "class":
                self._located.add(mention)
                yield Assumption(kinds.NAME, mention.name, f"{symbol.path}::{_last(symbol.name)}")

    def _of_use(self, clause: Clause) -> Iterator[Assumption]:
        sole_use = re.search(wording.SOLE_USE, clause.text, re.IGNORECASE)
        sole_user = re.search(wording.SOLE_USER, clause.text, re.IGNORECASE)
        cue = sole_use or sole_user or re.search(wording.USE, clause.text, re.IGNORECASE)
        if not cue or re.search(r"\b(?:should|must|may|can|be)\b", clause.text[: cue.end()]):
            return  # A rule about who may use something stays true when it is broken.
        position = clause.text.count(THING, 0, cue.end())
        subjects = (
            clause.mentions[position : position + 1] if cue is sole_user else clause.mentions[:position]
        )
        others = [mention for mention in clause.mentions if mention not in subjects and mention.name]
        for subject in (mention for mention in subjects if mention.name and mention not in self._paths):
            symbol = self._definition(subject)
            assumption = None
            if sole_use or sole_user:
                at = f"{symbol.path}::{symbol.name}" if symbol else ""
                assumption = self._users(Assumption(kinds.USERS, subject.name, at), others)
            elif symbol:
                assumption = Assumption(kinds.NAME, subject.name, f"{symbol.path}::{_last(symbol.name)}")
            if assumption:
                if symbol and _says_no_more(clause, cue.end()):
                    self._located.add(subject)
                yield assumption

    def _users(self, by_file: Assumption, others: list[Mention]) -> Assumption | None:
        """Follow the functions that use a symbol if the text names them, and else the files."""
        by_symbol = by_file._replace(kind=kinds.CALLERS)
        callers = current_users(by_symbol, self._repository) or []
        named = [mention for mention in others if _last(mention.name) in map(_last, callers)]
        if named and len(callers) <= MAX_USERS:
            self._located.update(named)
            return by_symbol._replace(values=tuple(callers))
        files = current_users(by_file, self._repository) or []
        is_followed = (files or by_file.at) and len(files) <= MAX_USERS
        return by_file._replace(values=tuple(files)) if is_followed else None

    def _of_place(self, clause: Clause) -> Iterator[Assumption]:
        cue = re.search(wording.PLACE, clause.text, re.IGNORECASE)
        if not cue:
            return
        position = clause.text.count(THING, 0, cue.end())
        paths = [self._paths[mention] for mention in clause.mentions[position:] if mention in self._paths]
        for subject in (mention for mention in clause.mentions[:position] if mention.name):
            name = ".".join(name_parts(subject.name))
            for path in filter(is_code, paths):
                if definitions_in(self._repository, path, name):
                    if _says_no_more(clause, cue.end()) and not subject.value:
                        self._located.add(subject)
                    yield Assumption(kinds.SYMBOL, subject.name, f"{path}::{name}")

    # Commands.

    def _of_command(self, mention: Mention) -> Iterator[Assumption]:
        invocations = mention.invocations
        if mention.form == "code" and mention.name and re.match(wording.SCRIPT_AFTER, mention.after):
            invocations = [Invocation(runner, mention.name) for runner in RUNNERS]
        for invocation in () if mention.is_aside or mention.is_negated else invocations:
            recipe = self._repository.recipe(invocation, self._near)
            if recipe:
                # The words that the clause says of this command, as far as its recipe bears them out.
                quoted = [each.text for each in mention.neighbours if not each.invocations]
                said = re.findall(
                    r"[a-z][\w-]{2,}", " ".join([mention.before, mention.after, *quoted]).lower()
                )
                words = set(said) - COMMON_WORDS - set(re.findall(r"[\w-]+", mention.text.lower()))
                shared = sorted(word for word in words if has_word(recipe.text.lower(), word))
                yield Assumption(
                    kinds.COMMAND, mention.text, f"{recipe.path}::{invocation.target}", tuple(shared)
                )
                if not mention.invocations:
                    return

    # Names and settings.

    def _of_name(self, mention: Mention, files: list[str]) -> Iterator[Assumption]:
        repository = self._repository
        is_phrase = not mention.name and mention.form == "code" and re.search(r"\w\w .*\w\w", mention.text)
        name = mention.text if is_phrase else mention.name or (mention.path if mention.form == "code" else "")
        if len(name) < 3 or name in wording.NAMING_STYLES or _last(name) in self._anchored_names:
            return
        is_code_like = looks_like_code(name) or "-" in name or name.isupper()
        package = None if is_phrase else repository.package(name, self._near, anywhere=mention.form == "code")
        is_called_a_package = matches(wording.AFTER_A_PACKAGE, mention.after)
        if package and (is_code_like or is_called_a_package or _is_said_to_be_used(mention.before)):
            yield Assumption(kinds.PACKAGE, name, f"{package.path}::{package.name}")
            return
        # Product names such as GitHub are spelt like classes, so in prose only other spellings count.
        if mention.form == "prose" and ((name[0].isupper() and "_" not in name) or name.endswith(".js")):
            return
        if re.search(r"\.(?:com|org|io|net|dev)$", name) or ("/" in name and repository.would_ignore(name)):
            return
        # An ordinary word is in many files by chance, so it is tied only to a file of its own clause.
        for path in files if is_code_like or is_phrase else self._paths_beside(mention):
            if holds_text(path, repository.text(path), name):
                yield Assumption(kinds.TEXT, name, path, self._stated_values(mention, name, path))
                return
        if any(holds_text(path, repository.text(path), name) for path in self._anchored_paths):
            return  # The anchors speak for their own files.
        if is_phrase and re.search(r"\bCI\b|\bworkflow\b", mention.sentence.text):
            paths = list(filter(is_ci_settings, repository.listing.files))
        elif is_code_like and not is_phrase:
            paths = [*repository.files_near(is_settings, self._near), *repository.candidates(name)]
        else:
            return
        holders = [
            path for path in paths if not is_side_file(path) and holds_text(path, repository.text(path), name)
        ]
        found = [
            Assumption(kinds.NAME, name, path, self._stated_values(mention, name, path))
            for path in holders[:20]
        ]
        if found:
            yield max(found, key=lambda assumption: len(assumption.values))

    def _stated_values(self, mention: Mention, name: str, path: str) -> tuple[str, ...]:
        """Return the numbers and strings that both the sentence and the file give to a name."""
        text = self._repository.text(path)
        key = name if has_word(text, name) else _last(name)
        said = mention.sentence.words - set(re.findall(r"\w+", name.lower()))
        for position in occurrences(text, key):
            assigned = assigned_value(text, position + len(key)).lower()
            if is_settings(path):
                literals = re.findall(r"\d+(?:\.\d+)*|\w+", assigned)
            else:
                numbers_and_strings = r"(?<![\w.])(\d[\d_]*(?:\.\d+)*)|[\"'](\w+)[\"']|\b(true|false)\b"
                literals = ["".join(groups) for groups in re.findall(numbers_and_strings, assigned)]
            literals = [each.replace("_", "") if each[0].isdigit() else each for each in literals]
            # An ordinary word counts as a value only if it is the whole of it.
            values = [
                each for each in literals if each in said and (each not in COMMON_WORDS or len(literals) == 1)
            ]
            if values and re.match(r"[\"'`\]]?\s*(?:[:=,]|\|\||\?\?|\w+ ?=)", assigned):
                return tuple(dict.fromkeys(values))
        return ()

    def _of_settings(self, sentence: Sentence, files: list[str]) -> Iterator[Assumption]:
        """Find settings that a sentence gives in its own words: "the line length is 88" for `line-length = 88`."""
        numbers = set(re.findall(r"(?<![\w.])\d+(?:\.\d+)*(?!\w)", sentence.masked))
        if not numbers:
            return
        named = list(filter(is_settings, files))
        quoted = " ".join(mention.text for mention in sentence.mentions)
        manifests = filter(is_manifest, self._repository.listing.tool_files)
        nearby = dict.fromkeys([*self._repository.files_near(is_settings, self._near), *manifests])
        found_keys: set[str] = set()
        for path in named or nearby:
            text = self._repository.text(path)
            for key, value in re.findall(_SETTING, text) if any(number in text for number in numbers) else ():
                words = {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", key)}
                is_described = words <= sentence.words and not words <= COMMON_WORDS
                is_only_such_value = named and len(value) > 1 and len(list(occurrences(text, value))) == 1
                if (
                    value in numbers
                    and key not in quoted
                    and key not in found_keys
                    and (is_described or is_only_such_value)
                ):
                    found_keys.add(key)
                    yield Assumption(kinds.NAME, value, f"{path}::{key}", (value,))


def _is_said_to_be_used(before: str) -> bool:
    before_list = re.sub(rf"(?:{THING},? (?:and |or )?)+$", "", before)
    return not is_doubtful(before) and matches(wording.BEFORE_A_TOOL, before_list)


def _says_no_more(clause: Clause, cue_end: int) -> bool:
    return not matches(wording.MORE_ABOUT_IT, f"{clause.text[cue_end:]} {clause.rest}")


def _last(name: str) -> str:
    return name_parts(name)[-1]
