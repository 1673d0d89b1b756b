"""Reads Go's `go.mod` and `go.work` files."""

import re


def directives(content: str, verb: str) -> list[list[str]]:
    """Return the words that follow a verb such as `require`, for each of its lines, alone or in a block."""
    plain = re.sub(r'//.*|["`]', "", content)
    found = re.findall(rf"(?m)^\s*{verb}\b[ \t]*(?:\(([^)]*)\)|(.+))", plain)
    lines = [entry.split() for block, single in found for entry in (block or single).splitlines()]
    return [words for words in lines if len(words) > (verb == "replace")]
