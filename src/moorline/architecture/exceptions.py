"""An exception turns one rule of the policy off for some files. It has an owner, a reason and a last day."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from moorline.architecture.policy import EXCEPTIONS_FILE, Policy
from moorline.architecture.violations import ViolationKey
from moorline.base import clock
from moorline.base.errors import NotFound, Refused, suggest
from moorline.base.files import digest, read_bytes, read_text, write_atomically
from moorline.base.patterns import PathPatterns
from moorline.base.redaction import redact_all
from moorline.base.toml_schema import VERSION, TomlTable, read_checked
from moorline.core.core import Core

_HEADER = f"# Exceptions to rules in architecture.toml. See `moorline arch exception --help`.\nversion = {VERSION}\n"
_MAX_DURATION = "36500d"


class PolicyException(NamedTuple):
    """An exception as it is shown to users."""

    id: str
    rule: str
    paths: list[str]
    to: list[str]  # Empty covers whatever the files import.
    owner: str
    reason: str
    expires: str  # The last day on which it holds, in UTC.
    expired: bool


class ParsedException(NamedTuple):
    """An exception with its patterns ready to match."""

    exception: PolicyException
    paths: PathPatterns
    to: PathPatterns
    line: int

    def covers(self, violation: ViolationKey) -> bool:
        if self.exception.expired or self.exception.rule.casefold() != violation.rule.casefold():
            return False
        return self.paths.match(violation.path) and (not self.to or self.to.match(violation.target))


def read_exceptions(data: bytes | None) -> list[ParsedException]:
    """Parse the content of an exceptions file, if there is one. Raises `Malformed`."""
    if not data:
        return []
    return read_checked(data, _build_exceptions, path=EXCEPTIONS_FILE, rule="policy", keys=["exceptions"])


def _build_exceptions(top: TomlTable) -> list[ParsedException]:
    parsed = []
    for table in top.tables("exceptions"):
        table.expect(["rule", "paths", "owner", "reason", "expires"], ["to"])
        rule, paths, to = table.text("rule"), table.paths("paths"), table.paths("to")
        expires = table.parsed("expires", clock.day)
        exception = PolicyException(
            id=_exception_id(rule, paths.patterns, to.patterns),
            rule=rule,
            paths=paths.patterns,
            to=to.patterns,
            owner=table.text("owner"),
            reason=table.text("reason"),
            expires=expires,
            expired=expires < clock.today(),
        )
        parsed.append(ParsedException(exception, paths, to, table.line()))
    return parsed


def _exception_id(rule: str, paths: Sequence[str], to: Sequence[str]) -> str:
    return digest(repr((rule, sorted(paths), sorted(to))), 8)


class PolicyExceptions:
    """Adds, lists and revokes the exceptions of a project."""

    def __init__(self, core: Core, current_policy: Callable[[], Policy | None]) -> None:
        self._core = core
        self._current_policy = current_policy
        self._path = core.workspace.root / EXCEPTIONS_FILE

    def add(
        self,
        rule: str,
        paths: Sequence[str],
        *,
        reason: str,
        expires: str,
        owner: str | None = None,
        to: Sequence[str] = (),
    ) -> PolicyException:
        """Turn `rule` off for `paths`. `expires` is a date or a time from now, such as `30d`.

        An exception with the same rule and scope is replaced, which is how one is renewed.
        """
        actor = self._core.actor
        actor.require_person("add an architecture exception")
        self._require_rule(rule)
        entry: dict[str, Any] = {"rule": rule, "paths": _not_blank(paths)}
        if _not_blank(to):
            entry["to"] = _not_blank(to)
        entry["owner"] = (owner or "").strip() or actor.name.removeprefix("human:")
        entry["reason"] = reason.strip()
        entry["expires"] = _last_day(expires)
        entry = redact_all(entry)
        if not entry["paths"] or not entry["reason"].strip():
            raise Refused("An exception needs the paths that it covers and a reason. Give both.")
        same_id = _exception_id(rule, entry["paths"], entry.get("to", ()))
        added = self._rewrite(remove_id=same_id, append=entry)[-1]
        self._core.audit.record("exception-added", added.id, f"{rule}: {reason}")
        return added

    def revoke(self, id: str) -> PolicyException:
        self._core.actor.require_person("revoke an architecture exception")
        known = {exception.id: exception for exception in self.list()}
        if id not in known:
            hint = suggest(id, known) or " See `moorline arch exception list`."
            raise NotFound(f"There is no exception {id!r}.{hint}")
        self._rewrite(remove_id=id)
        self._core.audit.record("exception-revoked", id)
        return known[id]

    def _require_rule(self, rule: str) -> None:
        policy = self._current_policy()
        if policy is None:
            raise NotFound("There is no policy to make an exception to. Run `moorline arch init`.")
        if rule not in policy.rule_names():
            raise NotFound(f"The policy has no rule {rule!r}. Use one of: {', '.join(policy.rule_names())}.")

    def _rewrite(self, *, remove_id: str, append: dict[str, Any] | None = None) -> Sequence[PolicyException]:
        """Edit the file, keeping its comments, and return the exceptions that it then holds."""
        import tomlkit

        # The transaction is a lock: two commands at once must not lose each other's entry.
        with self._core.workspace.state.transaction():
            present = self.list()
            document = tomlkit.parse(read_text(self._path) or _HEADER)
            key = next((key for key in document if key.lower() == "exceptions"), "exceptions")
            tables: Any = document.setdefault(key, tomlkit.aot())
            if not isinstance(tables, list):
                raise Refused(
                    f"{EXCEPTIONS_FILE} says [{key}]. Write [[{key}]], so that it can hold several."
                )
            for position in reversed(range(len(present))):
                if present[position].id == remove_id:
                    del tables[position]
            if append:
                tables.append(append)
            data = tomlkit.dumps(document).encode()
            written = read_exceptions(data)
            write_atomically(self._path, data)
        return [parsed.exception for parsed in written]

    def list(self) -> Sequence[PolicyException]:
        return [parsed.exception for parsed in read_exceptions(read_bytes(self._path))]


def _not_blank(patterns: Sequence[str]) -> list[str]:
    return [pattern.strip() for pattern in patterns if pattern.strip()]


def _last_day(expires: str) -> str:
    """Turn a date or a duration into a date that has not passed."""
    typed = expires.strip()
    is_duration = typed[-1:].isalpha() and typed[:-1].strip().isdecimal()
    if is_duration and clock.duration(typed) > clock.duration(_MAX_DURATION):
        raise Refused(f"{typed} is too far off. Give a shorter time, such as 30d.")
    day = clock.now(clock.duration(typed))[:10] if is_duration else clock.day(typed)
    if day < clock.today():
        raise Refused(f"{day} has passed. Give a later date, or a time from now such as 30d.")
    return day
