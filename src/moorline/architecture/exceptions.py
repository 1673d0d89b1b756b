"""Exceptions: a rule is waived for some files, by someone, for a reason, until a day."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from moorline.architecture.paths import Paths
from moorline.architecture.policy import EXCEPTIONS_FILE
from moorline.base import clock
from moorline.base.errors import NotFound, Refused, suggest
from moorline.base.files import digest, read_bytes, read_text, write_atomically
from moorline.base.toml_schema import VERSION, TomlTable, compiled
from moorline.core.workspace import Workspace

if TYPE_CHECKING:
    from moorline.architecture.parts import Parts

_HEADER = (
    f"# Waivers of rules in architecture.toml. See `moorline arch exception --help`.\nversion = {VERSION}\n"
)


class Exemption(NamedTuple):
    id: str
    rule: str
    paths: list[str]
    to: list[str]  # Empty: whatever they import.
    owner: str
    reason: str
    expires: str  # The last day on which it holds, in UTC.
    expired: bool


class Waiver(NamedTuple):
    """An exception, ready to match."""

    shown: Exemption
    paths: Paths
    to: Paths
    line: int

    def covers(self, rule: str, path: str, target: str) -> bool:
        holds = not self.shown.expired and self.shown.rule.casefold() == rule.casefold()
        return holds and self.paths.match(path) and (not self.to or self.to.match(target))


def read_waivers(workspace: Workspace, data: bytes | None) -> list[Waiver]:
    """Raises `Malformed`."""
    rows = compiled(workspace, EXCEPTIONS_FILE, data, "policy", ["exceptions"], _rows) if data else []
    waivers = []
    for rule, paths, to, owner, reason, expires, line in rows:
        scope = Paths(paths).patterns, Paths(to).patterns
        shown = Exemption(_id(rule, *scope), rule, *scope, owner, reason, expires, expires < clock.today())
        waivers.append(Waiver(shown, Paths(paths), Paths(to), line))
    return waivers


def _rows(top: TomlTable) -> list[tuple[Any, ...]]:
    rows = []
    for table in top.tables("exceptions"):
        table.expect(["rule", "paths", "owner", "reason", "expires"], ["to"])
        details = (table.text("owner"), table.text("reason"), table.parsed("expires", clock.day))
        rows.append((table.text("rule"), table.paths("paths"), table.paths("to"), *details, table.line()))
    return rows


def _id(rule: str, paths: Sequence[str], to: Sequence[str]) -> str:
    return digest(repr((rule, sorted(paths), sorted(to))), 8)


class Exceptions:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._path = parts.workspace.root / EXCEPTIONS_FILE

    def add(
        self,
        rule: str,
        paths: Sequence[str],
        *,
        reason: str,
        expires: str,
        owner: str | None = None,
        to: Sequence[str] = (),
    ) -> Exemption:
        """Waive `rule` for `paths`. `expires` is a date or a time from now, such as `30d`.

        One with the same rule and scope is replaced, which is how an exception is renewed.
        """
        from moorline.base.redaction import redact_all

        self._parts.actor.require_person("add an architecture exception")
        self._require_rule(rule)
        paths, to = ([pattern.strip() for pattern in given if pattern.strip()] for given in (paths, to))
        owner = (owner or "").strip() or self._parts.actor.name.removeprefix("human:")
        entry = {"rule": rule, "paths": paths, **({"to": to} if to else {}), "owner": owner}
        entry = redact_all({**entry, "reason": reason.strip(), "expires": _last_day(expires)})
        if not paths or not entry["reason"].strip():
            raise Refused("An exception needs the paths that it covers and a reason. Give both.")
        added = self._rewrite(_id(rule, entry["paths"], entry.get("to", ())), entry)[-1]
        self._parts.audit.record("exception-added", added.id, f"{rule}: {reason}")
        return added

    def revoke(self, id: str) -> Exemption:
        self._parts.actor.require_person("revoke an architecture exception")
        known = {exemption.id: exemption for exemption in self.list()}
        if id not in known:
            cure = suggest(id, known) or " See `moorline arch exception list`."
            raise NotFound(f"There is no exception {id!r}.{cure}")
        self._rewrite(id, None)
        self._parts.audit.record("exception-revoked", id)
        return known[id]

    def _require_rule(self, rule: str) -> None:
        if (policy := self._parts.architecture.policy()) is None:
            raise NotFound("There is no policy to make an exception to. Run `moorline arch init`.")
        if rule not in (names := policy.names()):
            raise NotFound(f"The policy has no rule {rule!r}. Use one of: {', '.join(names)}.")

    def _rewrite(self, without: str, entry: dict[str, Any] | None) -> Sequence[Exemption]:
        import tomlkit

        workspace = self._parts.workspace
        with workspace.state.transaction():  # Two people's commands must not lose each other's entry.
            present = self.list()
            document = tomlkit.parse(read_text(self._path) or _HEADER)
            key = next((key for key in document if key.lower() == "exceptions"), "exceptions")
            tables: Any = document.setdefault(key, tomlkit.aot())
            if not isinstance(tables, list):
                raise Refused(
                    f"{EXCEPTIONS_FILE} says [{key}]. Write [[{key}]], so that it can hold several."
                )
            for position in reversed(range(len(present))):
                if present[position].id == without:
                    del tables[position]
            if entry:
                tables.append(entry)
            data = tomlkit.dumps(document).encode()
            waivers = read_waivers(workspace, data)
            write_atomically(self._path, data)
        return [waiver.shown for waiver in waivers]

    def list(self) -> Sequence[Exemption]:
        return [waiver.shown for waiver in read_waivers(self._parts.workspace, read_bytes(self._path))]


def _last_day(expires: str) -> str:
    spelled = expires.strip()
    is_duration = spelled[-1:].isalpha() and spelled[:-1].strip().isdecimal()
    if is_duration and clock.duration(spelled) > clock.duration("36500d"):
        raise Refused(f"{spelled} is too far off. Give a shorter time, such as 30d.")
    day = clock.now(clock.duration(spelled))[:10] if is_duration else clock.day(spelled)
    if day < clock.today():
        raise Refused(f"{day} has passed. Give a later date, or a time from now such as 30d.")
    return day
