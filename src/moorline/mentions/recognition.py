"""Finds the things that a text mentions. Only the repository can say what each of them is."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple

from moorline.mentions import wording
from moorline.mentions.commands import IN_PROSE, Invocation, invocations_in
from moorline.mentions.file_kinds import is_file_name
from moorline.mentions.wording import THING, matches

# Lengths are bounded throughout, as a pasted blob would otherwise take these patterns minutes.
_FENCE = (
    r"(?ms)^[ \t>]{0,12}(?P<mark>`{3,9}|~{3,9})[ \t]*+(?P<language>[\w+-]*+)[^\n`]*+\n"
    r"(?P<body>.*?)(?:^[ \t>]*(?P=mark)|\Z)"
)
_SHELLS = ("", "sh", "bash", "zsh", "shell", "console", "fish", "powershell", "pwsh")
_TOKEN = (
    r"(?P<skipped><!--.{0,2000}?-->|\b[a-z]{2,12}://[^\s)>`]{1,2000})"
    r"|``[ ]?(?P<double>[^\n]{1,200}?)[ ]?``|`(?P<code>[^`\n]{1,200})`"
    r"|\]\((?![a-z]{2,12}:)<?(?P<link>[^)\s#>]{1,200}+)[^)\n]{0,200}\)"
    r"|(?<![^\s(*])@(?P<import>[\w./-]{0,200}\w)"
    rf"|(?P<command>{IN_PROSE})"
    r"|(?<![\w/.:@~$\\<{*}>-])(?P<word>(?:\.{0,2}/|\.|--)?\w[\w-]{0,80}+(?:(?:/\.?|\.|::|#|->)\w[\w-]{0,80}+){0,16}+"
    r"(?:/|\(\))?)(?![*<{]\w|(?<=/)[*<{\[])"
)
_LOOKS_LIKE_CODE = r"[/_#]|::|->|\(\)|^--|^\.\w|[a-z][A-Z]|[A-Za-z]\w\.[A-Za-z]"
_SENTENCE_END = (
    r"(?<!\be\.g)(?<!\bi\.e)(?<!\betc)[.!?]\s+|。|\n[ \t>]*(?:\n|(?=[-*+#|] |#|\d+[.)] ))|(?<=\|)\n"
)
_CLAUSE_END = rf"[;:] |[—–]| - |, (?=(?:so|but|because|while|whereas|then)\b|and (?!{THING}))"
_PATH = (
    r"(?P<path>(?:\.{0,2}/)*[\w.@+$()\[\]-]+(?:/[\w.@+$()\[\]-]+)*/?)"
    r"(?::\d+(?:[-:]\d+)?|#L\d+\S*|::?(?P<symbol>[A-Za-z_][\w.:]*)(?:\(\))?)?"
)
_NAME = r"(?:await |new |\$\{?|@)?(?P<name>(?:--)?(?!\d)[\w$][\w$-]*(?:(?:\.|::|#|->|:)[\w$-]+)*[?!]?)\}?(?:\(.*\))?"
_ASSIGNMENT = r"(?:export )?(?P<name>[\w$.-]+)(?: ?= ?|: )(?P<value>[^=].*)"
_SPACES = re.compile(r"\s{2,}|[^\S ]")
_MARKUP = re.compile(r"[\0*\"“”]+")
_CONTEXT_CHARS = 300

Form = Literal["code", "prose", "link", "import", "argument", "fence"]


class Clause(NamedTuple):
    """A part of a sentence, with `THING` in place of each mention."""

    text: str
    mentions: list["Mention"]
    rest: str  # The text that follows it, in the same form.


class Sentence:
    def __init__(self, text: str, masked: str) -> None:
        self.text = " ".join(text.split())
        self.masked = masked
        self.mentions: list[Mention] = []
        self.clauses: list[Clause] = []

    @cached_property
    def words(self) -> set[str]:
        """Return the words and numbers of the sentence, in lower case."""
        return set(re.findall(r"\d+(?:\.\d+)+|\w+", self.text.lower()))

    @cached_property
    def is_hedged(self) -> bool:
        """Return True if the sentence may be about an example, plan, generated file, other project or the past."""
        return matches(wording.HEDGE, self.masked)


class Mention:
    """One code span, link, command, or word that is spelt like code."""

    def __init__(self, text: str, form: Form, line: int, sentence: Sentence) -> None:
        self.text = text
        self.form = form  # An argument is a word of a command. A fence gives each of its lines.
        self.line = line
        self.sentence = sentence
        self.before = ""  # The rest of its clause, with `THING` in place of other mentions.
        self.after = ""
        self.neighbours: list[Mention] = []  # The mentions of its clause, itself among them.
        self.command = ""  # For an argument, the whole command.

    @cached_property
    def _path_match(self) -> re.Match[str] | None:
        if self.form == "fence":
            return None
        found = re.fullmatch(_PATH, self.text.replace("\\", "/") if self.form == "code" else self.text)
        if not found or not found["path"].strip("./") or "..." in found["path"]:
            return None
        is_path = self.form == "link" or "/" in found["path"] or is_file_name(found["path"])
        return found if is_path else None

    @property
    def path(self) -> str:
        """Return the path that this may be, without any line number or symbol. It is empty if it cannot be one."""
        return self._path_match["path"].removeprefix("./") if self._path_match else ""

    @property
    def symbol_in_path(self) -> str:
        """`Name` for `path::Name`."""
        return (self._path_match["symbol"] or "").replace("::", ".") if self._path_match else ""

    @cached_property
    def name(self) -> str:
        """Return the identifier, key or option that this may be, without arguments or a value."""
        found = re.fullmatch(_NAME, self.text) or re.fullmatch(_ASSIGNMENT, self.text)
        is_written_as_name = self.form in ("code", "prose")
        return re.sub(r"^(?:self|this)\.", "", found["name"]) if found and is_written_as_name else ""

    @property
    def value(self) -> str:
        """`88` for `line-length = 88`."""
        found = re.fullmatch(_ASSIGNMENT, self.text)
        return found["value"] if found else ""

    @cached_property
    def invocations(self) -> list[Invocation]:
        """Return the targets and scripts that this runs, if it is a command."""
        return invocations_in(self.text) if " " in self.text else []

    @cached_property
    def is_denied(self) -> bool:
        """Return True if the text states that this does not exist. A prohibition is no such statement."""
        return (
            matches(wording.DENIAL_BEFORE, self.before)
            or bool(re.match(wording.DENIAL_AFTER, self.after, re.IGNORECASE))
            or (is_file_name(self.path) and matches(wording.BARE_DENIAL_BEFORE, self.before))
        )

    @property
    def is_negated(self) -> bool:
        return self.is_denied or matches(wording.NEGATION_BEFORE, self.before)

    @property
    def may_be_missing(self) -> bool:
        """Return True if the sentence does not claim that this exists here and now."""
        written = [mention for mention in self.sentence.mentions if mention.form != "argument"]
        pieces = self.sentence.masked.split(THING)
        position = written.index(self) + 1
        earlier, later = THING.join(pieces[:position]), THING.join(pieces[position:])
        return matches(wording.HEDGE, earlier) or matches(wording.HEDGE_AFTER, later)

    @property
    def is_forbidden(self) -> bool:
        """Return True if the text says not to use this, which makes sense whether or not it exists."""
        return matches(wording.FORBIDDEN_BEFORE, self.before)

    @property
    def is_aside(self) -> bool:
        """Return True if this is given as an example, or as how things once were."""
        return matches(wording.ASIDE_BEFORE, self.before)


def looks_like_code(word: str) -> bool:
    """Return True if a word is spelt as no English word is."""
    return bool(re.search(_LOOKS_LIKE_CODE, word))


def name_parts(name: str) -> list[str]:
    """Return `["Money", "add"]` for `Money.add`, `Money::add` and `Money#add`."""
    return re.split(r"\.|::|#|->", name)


def mentions_in(text: str) -> list[Mention]:
    return [mention for sentence in sentences_in(text) for mention in sentence.mentions]


@lru_cache(maxsize=64)
def sentences_in(text: str) -> list[Sentence]:
    """Split Markdown into sentences with their mentions. Each line of a shell's code block counts as one."""
    text = text.replace(THING, " ")
    sentences: list[Sentence] = []
    position, line = 0, 1
    for fence in re.finditer(_FENCE, text):
        sentences += _prose(text[position : fence.start()], line)
        line += text.count("\n", position, fence.start())
        if fence["language"].lower() in _SHELLS:
            introduction = sentences[-1].masked if sentences else ""
            sentences += _shell_lines(fence["body"], line + 1, introduction)
        line += fence[0].count("\n")
        position = fence.end()
    return sentences + list(_prose(text[position:], line))


class _Token(NamedTuple):
    text: str
    form: Form
    start: int
    end: int


def _tokens(text: str) -> Iterator[_Token]:
    # In ASCII mode a name is found between Chinese or Japanese words, which have no spaces.
    for found in re.finditer(_TOKEN, text, re.DOTALL | re.ASCII):
        group = found.lastgroup or ""
        written = found[group].strip()
        if group in ("double", "code"):
            yield _Token(written, "code", *found.span())
        elif group == "link":
            yield _Token(written, "link", *found.span())
        elif group == "import":
            yield _Token(written, "import", *found.span())
        elif group == "word" and written.isalpha() and written[1:].islower() and not written.endswith("file"):
            continue  # Most words end here.
        elif group == "command" or (group == "word" and (looks_like_code(written) or is_file_name(written))):
            yield _Token(written, "prose", *found.span())


def _prose(text: str, first_line: int) -> Iterator[Sentence]:
    tokens = list(_tokens(text))
    # Mentions are blanked to their own length, so that their dots end no sentence and positions stay true.
    pieces, position = [], 0
    for token in tokens:
        pieces += [text[position : token.start], THING.ljust(token.end - token.start, "\0")]
        position = token.end
    blanked = "".join([*pieces, text[position:]])
    starts = [token.start for token in tokens]
    line_starts = [found.end() for found in re.finditer("\n", text)]
    for start, end in _split(_SENTENCE_END, blanked, 0, len(blanked)):
        sentence = Sentence(text[start:end], _masked(blanked[start:end]))
        for first, last in _split(_CLAUSE_END, blanked, start, end):
            clause = Clause(_masked(blanked[first:last]), [], _masked(blanked[last : last + _CONTEXT_CHARS]))
            for token in tokens[bisect_right(starts, first - 1) : bisect_right(starts, last - 1)]:
                line = first_line + bisect_right(line_starts, token.start)
                mention = Mention(token.text, token.form, line, sentence)
                mention.before = _masked(blanked[max(first, token.start - _CONTEXT_CHARS) : token.start])
                mention.after = _masked(blanked[token.end : min(last, token.end + _CONTEXT_CHARS)])
                mention.neighbours = clause.mentions
                clause.mentions.append(mention)
                sentence.mentions += [mention, *_arguments(mention)]
            sentence.clauses.append(clause)
        if sentence.text:
            yield sentence


def _split(separator: str, text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    for found in re.compile(separator).finditer(text, start, end):
        yield start, found.start()
        start = found.end()
    yield start, end


def _masked(blanked: str) -> str:
    return _SPACES.sub(" ", _MARKUP.sub("", blanked))


def _shell_lines(body: str, first_line: int, introduction: str) -> Iterator[Sentence]:
    for number, line in enumerate(body.split("\n"), first_line):
        command, _, comment = f" {line[:_CONTEXT_CHARS]}".partition(" #")
        command = command.strip().removeprefix("$ ")
        if command:
            sentence = Sentence(command, f"{introduction} {comment}")
            mention = Mention(command, "fence", number, sentence)
            sentence.mentions = [mention, *_arguments(mention)]
            yield sentence


def _arguments(command: Mention) -> list[Mention]:
    """Return the words of a command that may be paths. What it writes to, or moves, need not exist."""
    is_command = (" " in command.text or command.form == "fence") and re.match(
        r"[a-z./]|[A-Z_]+=", command.text
    )
    if not is_command or (command.value and " =" in command.text):
        return []
    read = re.sub(
        r"(?:>>?|\s-o|--out\w*)[ =]?\s*\S+|\b(?:mkdir|touch|rm|cp|mv|tee|git)\s[^&|;]*", " ", command.text
    )
    arguments = [
        Mention(word.strip("\"';"), "argument", command.line, command.sentence) for word in read.split()
    ]
    for argument in arguments:
        argument.before, argument.after, argument.command = command.before, command.after, command.text
    return [argument for argument in arguments if argument.path]
