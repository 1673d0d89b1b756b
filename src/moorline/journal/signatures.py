"""Gives an error a signature: a hash of the line that says what went wrong, without paths, times and ids.

Lessons are stored under these signatures, so the signature of an output must not change.
"""

import re
from typing import NamedTuple

from moorline.base.files import digest
from moorline.base.redaction import MASK
from moorline.base.text import MAX_INPUT_CHARS, one_line, scrubbed

_MAX_LINE_CHARS = 300
_MAX_ERRORS = 8
_LINES_AT_EACH_END = 60
_MAX_COMMAND_CHARS = 4000
_FILTERS = ("tail ", "head ", "tee ", "grep ", "cat ", "true ", "echo ")
_ERROR_WORDS = (
    *("error", "exception", "fatal", "panic", "fail", "err!"),
    *("not found", "denied", "no such", "undefined", "fault", ".go:", "not ok ", ", found ", "conflict ("),
)
# Words that fit any failure, as in `1 failed in 2s` or `assert None`.
_GENERIC_WORDS = {
    *("build", "code", "command", "error", "errors", "exit", "fail", "failed", "failure", "failures", "in"),
    *("make", "passed", "status", "test", "tests", "found", "warning", "warnings", "skipped", "deselected"),
    *("assert", "assertion", "left", "right", "true", "false", "none", "panic", "mismatched", "types"),
}
# Test runners and build tools print these around any failure. They are in lower case.
_STOCK_PHRASES = (
    *("could not compile", "to rerun pass", "ld returned", "make: ***", "a complete log of this run"),
    *("fixable with", "node.js v", "tap version", "# duration_ms", "test session starts", "test result: "),
    *("for more information about", "error: aborting due to", "command failed with exit code"),
)
# The clients put these in place of a command's output, or beside it.
_CLIENT_NOTICES = ("Exit code", "Exit Code:", "(no output)", "(empty)")
# The three kinds of error line, best first.
# The group drops what a runner puts before the message, such as pytest's `E` or a file name.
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
# Signatures hash a mask in place of the value in `token: X` or `(using password: YES)`, whether or not the
# redactor takes it for a secret. This keeps stored signatures the same when the redactor gets more exact.
_LABELLED_VALUE = (
    r"(?i)(?:pass(?:word|wd|phrase)|secret|token|credentials?|(?-i:_PASS|_PWD|;Pwd)"
    r"|(?:api|access|private|secret|account|signing|encryption)[_-]?key(?:_base)?)"
    r"(?:[\"']? ?(?:=>|:=|[:=]) ?[\"'](?P<quoted>[^\"']{4,})|(?:=| ?[:=] |:(?!:))(?P<bare>[^\s\"'`,;&=]{4,}))"
)
_UNMASKED_VALUE = (
    r"[$<{%*(].*|\[(?!redacted).*|(?i:x{3,}|\.{3}|pass(?:word|wd)?|secret|user|example|changeme|none|null)\W*"
    r"|[A-Za-z_][\w.]*[(\[].*|[A-Za-z_]+(?:\.[A-Za-z_]\w*)+|[A-Z]+(?:_[A-Z]+)+|\d{1,5}(?:\w|:\d+)?"
    r"|(?i:true|false|include|same-origin|omit)|[~.]{0,2}/[a-z._-]+/[\w./-]*|https?://[a-z./-]+"
)


class ErrorLine(NamedTuple):
    signature: str
    line: str  # As it was printed, scrubbed.


def error_lines(command: str, output: str, *, failed: bool = True) -> list[ErrorLine]:
    """Return the errors in a command's output, the most specific first.

    Unless the command is known to have `failed`, only lines in the shape of an error count.
    """
    output = output[-MAX_INPUT_CHARS:]
    if not failed and (not _has_error_word(output) or _ends_in_a_pass(output)):
        return []
    lines = _printed_lines(output)
    recognised = _recognised_errors(lines)
    # An error of no known shape is most often the last line, or the first.
    ends = lines[-1:] + lines[:1] if failed else []
    printed_as: dict[str, str] = {}
    for line in recognised[: _MAX_ERRORS - len(ends)] + ends:
        printed_as.setdefault(_normalised(line), line)
    if not printed_as:
        return [ErrorLine(digest(_normalised_command(command), 10), "(no output)")] if failed else []

    def rank(error: str) -> tuple[bool, bool, bool]:
        return _is_stock_phrase(error), printed_as[error] not in recognised, _is_vague(error)

    errors = []
    for error in sorted(printed_as, key=rank):
        # A vague error is the same failure only under the same command.
        identity = f"{error} {_normalised_command(command)}" if _is_vague(error) else error
        errors.append(ErrorLine(digest(identity, 10), one_line(printed_as[error], _MAX_LINE_CHARS)))
    return errors


def _printed_lines(output: str) -> list[str]:
    if "panicked at" in output:
        # Rust puts the message on a line of its own.
        output = re.sub(r"(?m)^thread .{0,300} panicked at .{0,300}:\r?\n", "panic: ", output)
    lines = (line.strip() for line in scrubbed(output).splitlines())
    return [line[: 2 * _MAX_LINE_CHARS] for line in lines if line and not line.startswith(_CLIENT_NOTICES)]


def _recognised_errors(lines: list[str]) -> list[str]:
    likely = [line for line in lines if _has_error_word(line) or line.startswith("E   ")]
    del likely[_LINES_AT_EACH_END:-_LINES_AT_EACH_END]
    # A traceback ends with what was raised; a compiler starts with the error that caused the rest.
    return _matches(_EXCEPTION, likely[::-1]) + _matches(_DIAGNOSTIC, likely) + _matches(_OTHER, likely)


def _has_error_word(text: str) -> bool:
    lowered = text.lower()
    return any(word in lowered for word in _ERROR_WORDS)


def _ends_in_a_pass(output: str) -> bool:
    """Tests that pass may still log an error, or warn of one."""
    last = output.rstrip().rpartition("\n")[2].lower()
    return " passed" in last and not _has_error_word(last.replace(" 0 failed", "").replace("xfailed", ""))


def _matches(pattern: str, lines: list[str]) -> list[str]:
    found: dict[str, None] = {}
    for line in lines:
        if match := re.search(pattern, line):
            found[match[match.lastindex or 0]] = None
            if len(found) == _MAX_ERRORS:
                break
    return list(found)


def _is_vague(error: str) -> bool:
    words = "".join(c if c.isalpha() or c in "<>" else " " for c in error).split()
    specific = [word for word in words if not word.startswith("<") and word not in _GENERIC_WORDS]
    return (len(specific) < 2 and error.isascii()) or _is_stock_phrase(error)


def _is_stock_phrase(error: str) -> bool:
    return any(phrase in error for phrase in _STOCK_PHRASES)


def _normalised_command(command: str) -> str:
    """Drop output filters such as `| tail -5`, then normalise.

    This cuts at any `|` or `;`, even a quoted one. Stored signatures hash the result, so it cannot follow
    the shell parser, whose answers improve from version to version.
    """
    command = scrubbed(command)[:_MAX_COMMAND_CHARS].strip()
    while (cut := max(command.rfind("|"), command.rfind(";"))) > 0:
        last = f"{command[cut + 1 :].strip()} "
        if not last.startswith(_FILTERS) or "&&" in last or "\n" in last:
            break
        command = command[:cut].rstrip("| ")
    return _normalised(command.removesuffix("2>&1"))


def _normalised(text: str) -> str:
    """Replace what differs between two occurrences of one error, such as times, ids and paths."""
    text = re.sub(_LABELLED_VALUE, _mask_labelled_value, one_line(text, _MAX_LINE_CHARS * 2))
    if any(character in "0123456789/\\" for character in text):
        for pattern, placeholder in _NOISE:
            text = re.sub(pattern, placeholder, text)
    return text.casefold()


def _mask_labelled_value(match: re.Match[str]) -> str:
    written = match["quoted"] or match["bare"]
    label, value = match[0].removesuffix(written), written.rstrip(".,:;)")
    if re.fullmatch(_UNMASKED_VALUE, value):
        return match[0]
    if match["bare"] and not (label.endswith("=") and label.isupper()):
        is_one_word = value.isalpha() and value.islower()
        names_a_secret = re.fullmatch(r"(?i)[a-z_]*(?:(?:password|secret|token)[a-z_]*|key)", value)
        is_assigned_password = label.endswith("=") and "pass" in label.lower()
        is_prose = re.fullmatch(r"[A-Za-z][a-z_-]*", value) and not is_assigned_password
        if (names_a_secret and not is_one_word) or is_prose:
            return match[0]
    return label + MASK
