"""The JSON file that `agent-kernel export` writes."""

from collections.abc import Iterator
from typing import Any

from moorline.base.errors import Refused
from moorline.exchange.source import ImportSource
from moorline.exchange.values import Found, ImportedEntry, LeftOut
from moorline.journal.failures import TYPE, lesson_text
from moorline.journal.signatures import error_lines
from moorline.memory.model import KNOWLEDGE, PROJECT, STANDING
from moorline.rules.rule import LEVELS, Guard, rule_fields

Record = dict[str, Any]

_TYPES = {"workflow": "procedure", "policy": "rule", "skill-trigger": "skill"}
_NOT_MEMORY = {
    "agents": "trust is given here, with `moorline trust agent`",
    "projects": "a project is listed when you run `moorline init` in it",
    **dict.fromkeys(("sessions", "observations", "commitLinks"), "another tool's sessions cannot be resumed"),
}


def recognises(source: ImportSource) -> bool:
    return len(source.files) == 1 and any(
        b'"agent-kernel-export"' in data and not name.endswith(".md") for name, data in source.files.items()
    )


def read(source: ImportSource) -> Iterator[Found]:
    [name] = source.files
    export = source.json(name)
    if str(export["schemaVersion"]) != "1":
        raise Refused(
            f"{name} has schema version {export['schemaVersion']}, and only 1 is known. Upgrade Moorline."
        )
    data = export["data"]
    for records in data.get("memories", {}).values():
        yield from (_memory(source, record) for record in records)
    yield from _guards(source, data.get("policies") or {})
    yield from (_failure(source, record) for record in data.get("failures", []))
    for record in data.get("episodes", []):
        text = record.get("text") or record.get("summary", "")
        yield ImportedEntry(
            record["id"], "episode", text, record.get("title", ""), tags=record.get("tags", [])
        )
    for key in data:
        if data[key] and key not in ("memories", "policies", "failures", "episodes"):
            yield LeftOut(key, _NOT_MEMORY.get(key, "Moorline has no place for it"))


def _existing(source: ImportSource, record: Record) -> list[str]:
    # These are files that were at hand, with no hash: one that is gone says nothing about the claim.
    return [path for path in record.get("files", []) if source.code(path) is not None]


def _memory(source: ImportSource, record: Record) -> Found:
    if (status := record.get("status", "approved")) != "approved":
        return LeftOut(record["id"], f"it is {status} in Agent Kernel")
    type = record["type"].strip().lower()
    type = type if type in STANDING else _TYPES.get(type, "fact")
    level = record.get("level") if record.get("level") in LEVELS else None
    agents = [target.removesuffix("-code") for target in record.get("targets", [])]
    try:
        fields = rule_fields(level=level, agents=agents) if type in STANDING else {}
    except Refused as refusal:
        return LeftOut(record["id"], str(refusal))
    return ImportedEntry(
        record["id"],
        type,
        record["text"],
        tier=KNOWLEDGE if record.get("scope") == "global" else PROJECT,
        tags=record.get("tags", []),
        created=record.get("createdAt", ""),
        fields=fields,
        cites=[] if type in STANDING else _existing(source, record),
    )


def _failure(source: ImportSource, record: Record) -> Found:
    evidence = record.get("evidence", {})
    if not (fix := " ".join([*record.get("fixRecipe", []), record.get("preventionRule") or ""]).strip()):
        return LeftOut(record["id"], "it has no fix, so it is no lesson yet")
    command = evidence.get("command") or ""
    error = error_lines(command, evidence.get("outputExcerpt") or record.get("errorSignature", ""))[0]
    text, tag = lesson_text(error, command, fix, record.get("rootCause") or "")
    tags, created = [tag, *record.get("tags", [])], record.get("createdAt", "")
    return ImportedEntry(
        record["id"], TYPE, text, error.line[:80], tags=tags, created=created, cites=_existing(source, record)
    )


def _guards(source: ImportSource, policies: Record) -> Iterator[Found]:
    for policy in (*policies.get("denyCommands", []), *policies.get("forbiddenDependencyPatterns", [])):
        pattern = policy.get("pattern") or policy["commandPattern"]
        name = policy.get("id", pattern)
        if "\\|" in pattern:
            yield LeftOut(name, "it spans a pipe, and guards check one command at a time")
        elif (needed := policy.get("whenFileExists")) and source.code(needed) is None:
            yield LeftOut(name, f"it holds only where {needed} exists")
        else:
            text = f"Do not run commands that match `{pattern}`. {policy.get('message', '')}"
            yield _rule(name, text, Guard(commands=(f"/{pattern}/i",)))
    for policy in policies.get("forbiddenContentPatterns", []):
        name = policy.get("id", policy["pattern"])
        if policy.get("whenProjectContains"):
            yield LeftOut(name, "it holds only in some projects. Add it with `moorline rule add`")
        else:
            text = f"Do not write code that matches `{policy['pattern']}`. {policy.get('message', '')}"
            yield _rule(name, text, Guard(content=(f"/{policy['pattern']}/i",)), *policy.get("files", []))
    if paths := tuple(policies.get("denyWritePaths", [])):
        yield _rule("denyWritePaths", f"Do not change `{'`, `'.join(paths)}`.", Guard(protected=paths))
    if paths := tuple(policies.get("requireApprovalPaths", [])):
        text = f"Ask before you change `{'`, `'.join(paths)}`."
        yield _rule("requireApprovalPaths", text, Guard(needs_person=paths))
    if policies.get("secretPatterns"):
        yield LeftOut(
            "secretPatterns", "Moorline has a guard for secrets. Add others with `moorline rule add`"
        )


def _rule(name: str, text: str, guard: Guard, *paths: str) -> Found:
    try:
        return ImportedEntry(name, "rule", text, fields=rule_fields(guard=guard, paths=paths))
    except Refused as refusal:
        return LeftOut(name, str(refusal))
