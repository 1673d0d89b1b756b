"""Checks the imports of one file's new content before an agent writes it."""

from moorline.architecture.exceptions import read_exceptions
from moorline.architecture.policy import EXCEPTIONS_FILE, Policy
from moorline.architecture.violations import Violation, file_violations
from moorline.code.index import CodeIndex
from moorline.code.sources import Overlay, Source


def added_violation(
    code: CodeIndex, tree: Source, policy: Policy, path: str, content: bytes
) -> Violation | None:
    """Return the first violation that writing `content` to `path` would add.

    Indirect imports and cycles need the whole graph, so they are left to the full check.
    """
    before = code.view(tree)
    after = code.view(Overlay(tree, {path: content}))
    # Most edits add no import, and comparing statements needs no other file.
    if after.import_statements(path) <= before.import_statements(path):
        return None
    violations = file_violations(policy, after.imports(path))
    if not violations:
        return None
    existing = {violation.key for violation in file_violations(policy, before.imports(path))}
    added = [violation for violation in violations if violation.key not in existing]
    exceptions = read_exceptions(tree.read(EXCEPTIONS_FILE)) if added else []
    for violation in added:
        if not any(exception.covers(violation.key) for exception in exceptions):
            return violation
    return None
