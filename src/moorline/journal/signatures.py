"""Names an error by the line that says what went wrong, whatever the place, time or address."""

import re
from typing import NamedTuple

from moorline.base.files import digest
from moorline.base.text import MAX_INPUT_CHARS, one_line, scrubbed
from moorline.journal.commands import unfiltered

_LINE_CHARS = 300
_MOST = 8
_LINES_AT_EACH_END = 60
_CUES = (
    *("error", "exception", "fatal", "panic", "fail", "err!"),
    *("not found", "denied", "no such", "undefined", "fault", ".go:", "not ok ", ", found ", "conflict ("),
)
# Words that fit any failure, as in `1 failed in 2s` or `assert None`.
_EMPTY_WORDS = {
    *("build", "code", "command", "error", "errors", "exit", "fail", "failed", "failure", "failures", "in"),
    *("make", "passed", "status", "test", "tests", "found", "warning", "warnings", "skipped", "deselected"),
    *("assert", "assertion", "left", "right", "true", "false", "none", "panic", "mismatched", "types"),
}
# What runners print around any failure, in lower case.
_STOCK_PHRASES = (
    *("could not compile", "to rerun pass", "ld returned", "make: ***", "a complete log of this run"),
    *("fixable with", "node.js v", "tap version", "# duration_ms", "test session starts", "test result: "),
    *("for more information about", "error: aborting due to", "command failed with exit code"),
)
# What the clients say in place of a command's output, or beside it.
_WRAPPING = ("Exit code", "Exit Code:", "(no output)", "(empty)")
# Best first. The group drops what a runner puts before the message, such as pytest's `E` or a file name.
_EXCEPTION = (
    r"(?:^|[\s:])([A-Za-z_][\w.]{0,80}(?:Error|Exception)(?: \[\w+\])?: \S.*)"
    r"|^(?:E {3,})?([\w.]{1,80}(?:Error|Exception))$"
)
_DIAGNOSTIC = (
    r"(?i)(?:^|: |[)\]-] )((?:fatal error|error|fatal|panic)(?:\[\w+\]| [A-Z]+\d+| \[\w+\])?: \S.*)"
    r"|\^ (expected .*, found .*)"
)
_OTHER = (
    r"(?:^E {3,}(?![ +?-])|^npm (?:ERR!|error) |^\S+\.go:\d+:\d+: |^not ok \d+ - )(\S.*)"
    r"|([^\s:]+: (?:command not found|not found|No such file or directory|Permission denied).*)"
    r"|(undefined reference to .*|Segmentation fault.*|^(?:--- FAIL:|FAILED|FAIL|CONFLICT) .*|^test \S+ \.\.\. FAILED)"
)
_NOISE = (
    (
        r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d[\d:.,]*(?:Z|[+-]\d\d:?\d\d)?)?|\b\d\d?:\d\d:\d\d(?:[.,]\d+)?",
        "<time>",
    ),
    (r"\b\d+(?:\.\d+)? ?(?:[mµn]?s|secs?|seconds?|minutes?)\b", "<time>"),
    (
        r"\b0x[0-9a-fA-F]+|\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|\b(?=[a-f]*\d)[0-9a-f]{7,}\b",
        "<id>",
    ),
    (r"(?:\b\d{1,3}(?:\.\d{1,3}){3}|\blocalhost|\[?::1\]?)(?::\d+|', \d+)?", "<address>"),
    (
        r"""(?<=['"])(?:[A-Za-z]:\\|/)[^'"]+(?=['"])"""
        r"|(?<![\w@:/.-])(?:[A-Za-z]:|~|\.\.?)?[/\\][\w.@+~/\\-]+"
        r"|(?<![\w@:/.-])[\w.-]+[/\\][\w./\\-]*\.\w+|\b[\w.-]+\.[a-z]+(?=[:(]\d)",
        "<path>",
    ),
    (r"(?<=<path>)(?:(?::\d+)+|\(\d+(?:, ?\d+)?\))", ""),
    (r"(?i)\b(line|column|col|char|position|pid|port|process|goroutine|thread)[ =:]+\d+", r"\1"),
)


class Sign(NamedTuple):
    signature: str
    line: str  # As it was printed, scrubbed.


def signs(command: str, output: str, *, failed: bool = True) -> list[Sign]:
    """The errors in a command's output, the most telling first.

    Unless the command is known to have `failed`, only lines in the shape of an error count.
    """
    output = output[-MAX_INPUT_CHARS:]
    if not failed and (not _has_cue(output) or _ends_in_a_pass(output)):
        return []
    if "panicked at" in output:
        # Rust puts the message on a line of its own.
        output = re.sub(r"(?m)^thread .{0,300} panicked at .{0,300}:\r?\n", "panic: ", output)
    command = unfiltered(scrubbed(command))
    printed = (line.strip() for line in scrubbed(output).splitlines())
    lines = [line[: 2 * _LINE_CHARS] for line in printed if line and not line.startswith(_WRAPPING)]
    cued = [line for line in lines if _has_cue(line) or line.startswith("E   ")]
    del cued[_LINES_AT_EACH_END:-_LINES_AT_EACH_END]
    # A traceback ends with what was raised; a compiler starts with the error that caused the rest.
    found = _matches(_EXCEPTION, cued[::-1]) + _matches(_DIAGNOSTIC, cued) + _matches(_OTHER, cued)
    # An error of no known shape is most often the last line, or the first.
    ends = lines[-1:] + lines[:1] if failed else []
    printed_as: dict[str, str] = {}
    for line in found[: _MOST - len(ends)] + ends:
        printed_as.setdefault(_essence(line), line)
    if not printed_as:
        return [Sign(digest(_essence(command), 10), "(no output)")] if failed else []
    ranked = sorted(
        printed_as, key=lambda each: (_is_stock(each), printed_as[each] not in found, _says_little(each))
    )
    # What says little is the same failure only under the same command.
    tie = f" {_essence(command)}" if any(map(_says_little, ranked)) else ""
    return [
        Sign(digest(each + tie * _says_little(each), 10), one_line(printed_as[each], _LINE_CHARS))
        for each in ranked
    ]


def _has_cue(text: str) -> bool:
    lowered = text.lower()
    return any(cue in lowered for cue in _CUES)


def _ends_in_a_pass(output: str) -> bool:
    """Tests that pass may still log an error, or warn of one."""
    last = output.rstrip().rpartition("\n")[2].lower()
    return " passed" in last and not _has_cue(last.replace(" 0 failed", "").replace("xfailed", ""))


def _matches(pattern: str, lines: list[str]) -> list[str]:
    found: dict[str, None] = {}
    for line in lines:
        if match := re.search(pattern, line):
            found[match[match.lastindex or 0]] = None
            if len(found) == _MOST:
                break
    return list(found)


def _says_little(essence: str) -> bool:
    words = "".join(c if c.isalpha() or c in "<>" else " " for c in essence).split()
    telling = [word for word in words if word[0] != "<" and word not in _EMPTY_WORDS]
    return (len(telling) < 2 and essence.isascii()) or _is_stock(essence)


def _is_stock(essence: str) -> bool:
    return any(phrase in essence for phrase in _STOCK_PHRASES)


def _essence(text: str) -> str:
    text = one_line(text, _LINE_CHARS * 2)
    # Every pattern needs a digit or a slash, and compiling them is a cost that a hook can often skip.
    if any(character in "0123456789/\\" for character in text):
        for pattern, mark in _NOISE:
            text = re.sub(pattern, mark, text)
    return text.casefold()
