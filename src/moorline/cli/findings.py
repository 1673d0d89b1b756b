"""Formats findings as text, as GitHub annotations, as SARIF or as a GitLab code quality report."""

import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from urllib.parse import quote

import click

from moorline.base.files import digest
from moorline.base.findings import Finding
from moorline.cli.common import Styled

# Each of these is one JSON document, so a command prints nothing else with it.
JSON_FORMATS = ("sarif", "gitlab")

findings_format = click.option(
    "--format",
    type=click.Choice(["text", "github", *JSON_FORMATS], case_sensitive=False),
    default=lambda: "github" if os.environ.get("GITHUB_ACTIONS") == "true" else "text",
    help="How to print findings. The default is text, or github in GitHub Actions.",
)


def finding_lines(findings: Iterable[Finding], format: str) -> Iterator[str | Styled]:
    """Format findings for printing."""
    if format == "sarif":
        yield json.dumps(_sarif(list(findings)), indent=2)
    elif format == "gitlab":
        yield json.dumps(_code_quality_report(list(findings)), indent=2)
    elif format == "github":
        yield from map(_annotation, findings)
    else:
        for finding in findings:
            place = f"{finding.path}:{finding.line}" if finding.line else finding.path
            head = f"{finding.severity} [{finding.rule}] {finding.message}"
            yield Styled(
                f"{place}: {head}" if finding.path else head,
                "red" if finding.severity == "error" else "yellow",
            )
            if finding.cure:
                yield f"  {finding.cure}"


def _annotation(finding: Finding) -> str:
    def escaped(text: str, special: str = "") -> str:
        return text.translate({ord(character): quote(character) for character in "%\r\n" + special})

    place = f"file={escaped(finding.path, ':,')},line={max(finding.line, 1)}," if finding.path else ""
    title = escaped(f"Moorline {finding.rule}", ":,")
    return f"::{finding.severity} {place}title={title}::{escaped(finding.message_with_hint)}"


def _sarif(findings: list[Finding]) -> dict[str, object]:
    results = [
        {
            "ruleId": finding.rule,
            "level": finding.severity,
            "message": {"text": finding.message_with_hint},
            "partialFingerprints": {"moorline/v1": identity},
            "locations": [
                {
                    "physicalLocation": {
                        "artifactLocation": {"uri": quote(finding.path or ".")},
                        "region": {"startLine": max(finding.line, 1)},
                    }
                }
            ],
        }
        for finding, identity in zip(findings, _identities(findings), strict=True)
    ]
    rules = [{"id": rule} for rule in sorted({finding.rule for finding in findings})]
    return {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{"tool": {"driver": {"name": "Moorline", "rules": rules}}, "results": results}],
    }


def _code_quality_report(findings: list[Finding]) -> list[dict[str, object]]:
    return [
        {
            "check_name": finding.rule,
            "description": finding.message_with_hint,
            "fingerprint": identity,
            "severity": "major" if finding.severity == "error" else "minor",
            "location": {"path": finding.path or ".", "lines": {"begin": max(finding.line, 1)}},
        }
        for finding, identity in zip(findings, _identities(findings), strict=True)
    ]


def _identities(findings: list[Finding]) -> Iterator[str]:
    """Yield a hash for each finding, by which a hosting service recognises it in the next commit's report.

    The hash leaves out the line and the details after the message's first colon, since both change while the
    problem stays. Findings that are otherwise alike are numbered, because GitLab shows only one for each hash.
    """
    seen = Counter[tuple[str, str, str]]()
    for finding in findings:
        subject = (finding.rule, finding.path, finding.message.partition(": ")[0])
        seen[subject] += 1
        yield digest(json.dumps([*subject, seen[subject]]))
