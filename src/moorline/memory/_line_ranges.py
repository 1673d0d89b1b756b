"""Fingerprints for a range of lines that no symbol encloses."""

from moorline.base.files import digest


def stripped_lines(data: bytes) -> list[bytes]:
    """Split a file into lines, without a byte order mark or trailing whitespace."""
    return [line.rstrip() for line in data.removeprefix(b"\xef\xbb\xbf").splitlines()]


def lines_fingerprint(lines: list[bytes]) -> str:
    return "1:" + digest(b"\n".join(lines), 16)


def line_hash(line: bytes) -> str:
    return digest(line, 6)


def find_lines(lines: list[bytes], count: int, fingerprint: str, first_line_hash: str) -> list[int]:
    """Return each line number at which `count` lines with this fingerprint now start."""
    starts = (start for start, line in enumerate(lines) if line_hash(line) == first_line_hash)
    return [start + 1 for start in starts if lines_fingerprint(lines[start : start + count]) == fingerprint]
