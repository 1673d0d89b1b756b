"""The results of one of the doctor's checks."""

from collections.abc import Iterable

OK, FIXED, WARNING, ERROR = "ok", "fixed", "warning", "error"

# Each note is one of those statuses, and a sentence.
Notes = Iterable[tuple[str, str]]
