"""Reads architecture decision records, in Nygard's layout and in MADR's, and says which are in force."""

import posixpath
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from moorline.base.text import one_line
from moorline.exchange.sections import Section, sections_of

_MAX_STATUS_CHARS = 40
_IN_FORCE = re.compile(r"(?i)\W*(?:accepted|approved|adopted|agreed|decided|implemented|active|final|done)\b")
_NOT_IN_FORCE = re.compile(
    r"(?i)\b(?:super[sc]eded(?!\W+by\W*(?:$|none\b|n/a\b))|deprecated|rejected|obsolete|withdrawn|retired"
    r"|abandoned|reverted|replaced by)\b"
)
# `Status: accepted`, also in bold, as a list item or as a table's row.
_STATUS_LINE = re.compile(r"(?im)^[\s*_|+-]*status[*_ ]*[:|][*_ ]*([^|\n]+)")
_SUCCESSOR_LINE = re.compile(r"(?im)^[\s*_|>+-]*(super[sc]eded[ -]by\b.*)")
_DECISION_HEADING = re.compile(r"(?i)(?:\d+\.? *)?(?:the )?decision(?: outcome)?s?:?")
_NUMBER = re.compile(r"(?i)^\[?(?:adr[ _-]*)?\d+\]?(?:[.:]| -| –| —)? +")
_RECORD_NAME = re.compile(
    r"(?i)(?:^|/)(?:adrs?|decisions|decision-records)/|(?:^|/)(?:adr[_-]?)?\d{3,}[_-][^/]*$"
)
_NOT_A_RECORD = re.compile(r"(?i)template|^(?:readme|index)\.")


class DecisionRecord(NamedTuple):
    title: str
    status: str  # As written. It is empty if the record gives none.
    decision: Section | None

    @property
    def objection(self) -> str:
        """Say why the record is not in force. The result is empty if it is."""
        ended = _NOT_IN_FORCE.search(self.status)
        if ended:
            return f"its status is {ended[0].lower().removesuffix(' by')}"
        if self.status and not _IN_FORCE.match(self.status):
            return f"its status is {one_line(self.status.strip('*_. ').lower(), _MAX_STATUS_CHARS)}, not accepted"
        return ""


def read_record(path: str, fields: Mapping[str, Any], body: str) -> DecisionRecord | None:
    """Return the decision record in a Markdown file, or None if the file is something else."""
    if _NOT_A_RECORD.search(posixpath.basename(path)):
        return None
    sections = sections_of(re.sub(r"(?s)<!--.*?-->", "", body))
    decision = next((each for each in sections if _DECISION_HEADING.fullmatch(each.heading)), None)
    status = _status(fields, sections)
    signs = [bool(status), decision is not None, bool(_RECORD_NAME.search(path))]
    if signs.count(True) < 2:
        return None
    heading = next((each.heading for each in sections if each.level == 1), "")
    title = str(fields.get("title") or heading or posixpath.basename(path).removesuffix(".md"))
    return DecisionRecord(_NUMBER.sub("", title), status, decision)


def _status(fields: Mapping[str, Any], sections: list[Section]) -> str:
    """Join every statement of the status, since a record that was superseded often still says accepted too."""
    stated = [str(fields.get("status") or "")]
    stated += [each.text for each in sections if each.heading.lower().rstrip(":") == "status"]
    for opening in (each.own_text for each in sections if each.level <= 1):
        stated += _STATUS_LINE.findall(opening) + _SUCCESSOR_LINE.findall(opening)
    if any(value for key, value in fields.items() if re.fullmatch(r"super[sc]eded[ _-]?by", key)):
        stated.append("superseded")
    # A link's text is another record's title, and a line about an older record says nothing of this one.
    text = re.sub(r"\[[^\]\n]*\]\([^)\n]*\)", "link", "\n".join(stated))
    text = re.sub(r"(?i)\b(?:super[sc]edes|replaces|amends)\b.*", "", text)
    return " ".join(text.split())
