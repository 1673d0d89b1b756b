"""Agent Kernel's `.agent-kernel/architecture` folder: its policy, exceptions and change contract."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from moorline.architecture.policy import LAYERS
from moorline.base import clock
from moorline.core.workspace import POLICY_FILE
from moorline.exchange.source import ImportSource
from moorline.exchange.values import Found, Known, LeftOut, Setup

Record = dict[str, Any]

_MARKS = {
    "policy.json": b'"blockOn"',
    "exceptions.json": b'"ruleId"',
    "change-contract.json": b'"allowedFiles"',
}
_REST = "everything else"


def _names(source: ImportSource) -> dict[str, str]:
    """Return where the source has each of Agent Kernel's three files."""
    return {
        kind: name
        for kind, mark in _MARKS.items()
        for name in (kind, f"architecture/{kind}")
        if mark in source.files.get(name, b"")
    }


def recognises(source: ImportSource) -> bool:
    return bool(_names(source))


def read(source: ImportSource) -> Iterator[Found]:
    names = _names(source)
    if name := names.get("policy.json"):
        if (source.workspace.root / POLICY_FILE).exists():
            yield LeftOut(name, f"{POLICY_FILE} exists, and is kept")
        else:
            yield Setup(
                name, "Architecture policy", partial(source.architecture.adopt, _policy(source.json(name)))
            )
            yield LeftOut(f"severities, thresholds and source roots in {name}", "Moorline's policy has none")
    if name := names.get("exceptions.json"):
        yield from (_exception(source, record) for record in source.json(name)["exceptions"])
    if name := names.get("change-contract.json"):
        yield _contract(source, name, source.json(name))
    for name in sorted(source.files.keys() - names.values()):
        yield LeftOut(name, "it holds no policy, exception or contract. An export is imported by itself")


def _policy(policy: Record) -> Record:
    layers = [_layer(layer) for layer in policy.get("layers", [])]
    forbidden = [_forbidden_import(rule) for rule in policy.get("forbiddenDependencies", [])]
    packages = {"denied": denied} if (denied := policy.get("deniedExternalPackages")) else {}
    if policy.get("enforceExternalAllowlist"):
        packages["allowed"] = policy.get("allowedExternalPackages", [])
    document = {
        "mode": policy.get("mode"),
        "ignore": policy.get("ignore"),
        "max_files": policy.get("maxFilesPerChange"),
        "layers": layers and [*layers, {"name": _REST, "paths": ["**"]}],
        "forbidden": forbidden,
        "packages": packages and [packages],
        "cycles": policy.get("rules", {}).get("cycles", {}).get("enabled") and [{"paths": ["**"]}],
    }
    return {key: value for key, value in document.items() if value}


def _layer(given: Record) -> Record:
    layer = {"name": given["name"], "paths": given["include"]}
    allowed = given.get("mayDependOn", [])
    if "*" not in allowed:
        # In Agent Kernel a layer may import files that are in no layer. Here those files need one.
        layer["may_import"] = [*allowed, _REST]
    return layer


def _forbidden_import(given: Record) -> Record:
    optional = {"name": given.get("id"), "reason": given.get("message")}
    return {key: value for key, value in optional.items() if value} | {
        "from": given["from"],
        "to": given["to"],
    }


def _exception(source: ImportSource, record: Record) -> Found:
    exceptions = source.architecture.exceptions
    paths, expires = record.get("files"), record.get("expiresAt")
    if record.get("status", "active") != "active" or (expires and clock.day(expires) < clock.today()):
        return LeftOut(record["id"], "it is revoked or has expired")
    if not (expires and paths and record.get("ruleId")):
        return LeftOut(
            record["id"], "an exception needs a rule, files and a last day. See `moorline arch exception`"
        )
    rule = LAYERS if record["ruleId"].startswith("layer:") else record["ruleId"]
    if any((one.rule, one.paths) == (rule, paths) for one in exceptions.list()):
        return Known(record["id"])
    details = {"reason": record["reason"], "expires": clock.day(expires), "owner": record.get("owner")}
    return Setup(record["id"], f"Exception to {rule}", partial(exceptions.add, rule, paths, **details))


def _contract(source: ImportSource, name: str, record: Record) -> Found:
    contracts = source.contracts
    if record.get("status") != "active":
        return LeftOut(name, "it is not active")
    if here := contracts.show():
        return Known(name) if here.task == record["task"] else LeftOut(name, "this worktree has a contract")
    start = partial(
        contracts.start,
        record["task"],
        owner=record.get("owner"),
        allow=record["allowedFiles"],
        forbid=record.get("forbiddenFiles", []),
        expect=record.get("expectedFiles", []),
        dependencies=record.get("allowedNewDependencies"),
        tests=record.get("requiredTests", []),
    )
    return Setup(name, f"Contract: {record['task']}", start)
