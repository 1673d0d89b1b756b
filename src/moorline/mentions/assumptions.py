"""An assumption is one fact about the repository that a text depends on, as it is stored with the text."""

from typing import Any, NamedTuple

from moorline.base.errors import Broken

PATH = "path"  # `at` exists.
ABSENT = "absent"  # `name` is not in the file or folder `at`, or with no `at` anywhere.
ABSENT_PATH = "absent-path"  # There is no path `at`. It may be a pattern.
SYMBOL = "symbol"  # The symbol `at` is defined.
TEXT = "text"  # The file `at` holds `name`, with `values` beside it.
NAME = "name"  # Some file does, and `at` is the first to look in.
COMMAND = "command"  # The target `at` is defined, and its recipe has the words `values`.
PACKAGE = "package"  # The package `at` is declared.
TOOL = "tool"  # Some file installs or runs the tool `name`, and `at` is the first to look in.
CONFIGURED_TOOL = "configured-tool"  # The same, but a file of its settings is enough.
ABSENT_TOOL = "absent-tool"  # No file installs, runs or configures the tool `name`.
VERSION = "version"  # The language or package `at` is declared with the version in `values`.
RUNTIME_PACKAGES = "runtime-packages"  # The manifest `at` declares just `values` for run time.
USERS = "users"  # The files `values` use the symbol `at`, or with no `at` the word `name`.
CALLERS = "callers"  # The symbols `values` do.


class Assumption(NamedTuple):
    kind: str
    name: str  # As the text has it, or as the writer gave it.
    at: str = ""  # A path, or `path::name`.
    values: tuple[str, ...] = ()
    given: bool = False  # True if the writer gave it, and False if it was read from the text.

    @property
    def path(self) -> str:
        return self.at.partition("::")[0]

    @property
    def key(self) -> str:
        """Return the symbol, target, package or language within `path`."""
        return self.at.partition("::")[2]

    @property
    def label(self) -> str:
        """Return the name for messages. For a setting that the text describes in words, `name` is only the value."""
        return self.key if self.kind == NAME and self.name in self.values else self.name

    @property
    def as_given(self) -> str:
        """Return the value of `absent` or `users` that would produce this assumption."""
        return f"{self.at}::{self.name}" if self.kind == ABSENT and self.at else self.name

    @property
    def subjects(self) -> list[str]:
        """Return the paths that the text is about, so that whoever works on one of them should be given it."""
        if self.kind == USERS:
            return [path for path in (self.path, *self.values) if path]
        if self.kind == ABSENT_PATH:
            return [self.at.removeprefix("**/")]
        is_top_folder = self.path.count("/") == 1 and self.path.endswith("/")
        if self.kind in (PATH, SYMBOL, CALLERS, VERSION, RUNTIME_PACKAGES) and not is_top_folder:
            return [self.path] if self.path else []
        return []

    def describe(self) -> str:
        """Return the words that complete "It depends on"."""
        values = ", ".join(self.values)
        if self.kind == PATH:
            return self.at
        if self.kind in (ABSENT, ABSENT_PATH, ABSENT_TOOL):
            return f"no {self.name}" + (f" in {self.at}" if self.kind == ABSENT and self.at else "")
        if self.kind in (USERS, CALLERS):
            return f"the {self.kind} of {self.name} ({values or 'none'})"
        if self.kind == RUNTIME_PACKAGES:
            return f"the runtime dependencies in {self.path} ({values or 'none'})"
        if self.kind == VERSION:
            return f"{self.key} {values} in {self.path}"
        subject = f"the package {self.key}" if self.kind == PACKAGE else self.label
        place = "" if self.kind == NAME else f" in {self.path}"
        return subject + place + (f" ({values})" if values else "")

    def entry(self) -> dict[str, Any]:
        """Return this as an entry of frontmatter."""
        fields = self._asdict() | {"values": list(self.values), "given": "yes" if self.given else ""}
        return {key: value for key, value in fields.items() if value}


def from_entry(entry: Any) -> Assumption:
    """Read an entry of frontmatter, in which every scalar is text."""
    fields = entry if isinstance(entry, dict) else {}
    kind, name, at = (fields.get(key, "") for key in ("kind", "name", "at"))
    values = fields.get("values") or []
    values = values if isinstance(values, list) else [values]
    if not kind or not name or not all(isinstance(part, str) for part in (kind, name, at, *values)):
        raise Broken(
            "an assumption has no kind or no name. Write it as {kind: path, name: a.py, at: src/a.py}"
        )
    return Assumption(kind, name, at, tuple(values), given=bool(fields.get("given")))


def still_stated(assumptions: list[Assumption], text: str) -> tuple[Assumption, ...]:
    """Leave out what a text no longer says, as after an edit by hand."""
    words = " ".join(text.lower().split()) if assumptions else ""
    kept = []
    for assumption in assumptions:
        if assumption.kind in (TEXT, NAME, COMMAND):
            stated = tuple(value for value in assumption.values if value.lower() in words)
            assumption = assumption._replace(values=stated)
        if assumption.given or " ".join(assumption.name.lower().split()) in words:
            kept.append(assumption)
    return tuple(kept)
