"""Formats findings as text, as GitHub annotations or as SARIF."""

import json
import os
from collections.abc import Iterable, Iterator
from urllib.parse import quote

import click

from moorline.base.findings import Finding
from moorline.cli.common import Styled

findings_format = click.option(
    "--format",
    type=click.Choice(["text", "github", "sarif"], case_sensitive=False),
    default=lambda: "github" if os.environ.get("GITHUB_ACTIONS") == "true" else "text",
    help="How to print findings. The default is text, or github in GitHub Actions.",
)


def finding_lines(findings: Iterable[Finding], format: str) -> Iterator[str | Styled]:
    """Format findings for printing. SARIF is one JSON document, so print nothing else with it."""
    if format == "sarif":
        yield json.dumps(_sarif(list(findings)), indent=2)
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
    return f"::{finding.severity} {place}title={title}::{escaped(_sentence(finding))}"


def _sarif(findings: list[Finding]) -> dict[str, object]:
    results = [
        {
            "ruleId": finding.rule,
            "level": finding.severity,
            "message": {"text": _sentence(finding)},
            "locations": [
                {
                    "physicalLocation": {
                        "artifactLocation": {"uri": quote(finding.path or ".")},
                        "region": {"startLine": max(finding.line, 1)},
                    }
                }
            ],
        }
        for finding in findings
    ]
    rules = [{"id": rule} for rule in sorted({finding.rule for finding in findings})]
    return {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{"tool": {"driver": {"name": "Moorline", "rules": rules}}, "results": results}],
    }


def _sentence(finding: Finding) -> str:
    return f"{finding.message} {finding.cure}".strip()
