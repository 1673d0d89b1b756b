"""Works out which files a policy applies to, and which of its patterns and rules have no effect."""

from collections.abc import Callable, Iterator, Sequence
from difflib import get_close_matches
from functools import cache

from moorline.architecture.policy import NEEDS_TESTS, PACKAGES, ImportRule, Layer, Policy
from moorline.base.findings import Finding
from moorline.base.patterns import PathPattern, PathPatterns, has_loose_comma
from moorline.code.language import is_code, language_name, load_language
from moorline.core.workspace import POLICY_FILE

IDLE = "idle-rule"
NAMESPACE_NOTE = "C# and Swift import namespaces, not files, so only package rules check those files ({})."


def governed_files(policy: Policy, files: Sequence[str]) -> list[str]:
    """Return the source files whose imports some rule applies to."""
    return in_scope(policy, [path for path in files if is_code(path)])


def in_scope(policy: Policy, paths: Sequence[str]) -> list[str]:
    """Return those of the paths that a layer or an import rule limits."""
    scopes = [layer.paths for layer in policy.layers if layer.may_import is not None]
    scopes += [rule.paths for rule in policy.rules if rule.kind != NEEDS_TESTS]
    remaining = set(paths) - policy.ignore.among(paths)
    governed: set[str] = set()
    for scope in scopes:
        governed |= scope.among(remaining)
        remaining -= governed
    return sorted(governed)


def idle_findings(policy: Policy, files: Sequence[str], severity: str) -> list[Finding]:
    """Report rules that can never fire with `severity`, and other patterns that match nothing as warnings."""
    return list(_IdleSearch(policy, files, severity).findings())


def _imports_namespaces(path: str) -> bool:
    name = language_name(path)
    return name is not None and load_language(name).namespace_only


class _IdleSearch:
    def __init__(self, policy: Policy, files: Sequence[str], severity: str) -> None:
        self._policy = policy
        self._files = files
        self._matched = cache(lambda pattern: pattern.among(files))
        self._severity = severity
        self._ignored = policy.ignore.among(files)

    def findings(self) -> Iterator[Finding]:
        yield from self._in_patterns("ignore", self._policy.ignore, _any_file, "warning")
        for layer in self._policy.layers:
            yield from self._in_layer(layer)
        for rule in self._policy.rules:
            yield from self._in_rule(rule)

    def _is_included(self, path: str) -> bool:
        return path not in self._ignored

    def _is_source(self, path: str) -> bool:
        return self._is_included(path) and is_code(path)

    def _can_be_imported(self, path: str) -> bool:
        # This is not limited to source files: a style sheet or a JSON file can be imported too.
        return self._is_included(path) and not _imports_namespaces(path)

    def _imports_files(self, path: str) -> bool:
        return self._is_source(path) and not _imports_namespaces(path)

    def _in_layer(self, layer: Layer) -> Iterator[Finding]:
        yield from self._in_patterns(
            f"layer {layer.name}", layer.paths, self._can_be_imported, self._severity
        )
        earlier = None
        for path in filter(self._can_be_imported, sorted(self._among_files(layer.paths))):
            owner = self._policy.layer_of(path)
            if owner is layer:
                return
            earlier = earlier or owner
        if earlier:
            message = (
                f"Layer {layer.name} has no file: earlier layers, such as {earlier.name}, take them all."
            )
            hint = f"Move it above {earlier.name}."
            yield Finding(IDLE, POLICY_FILE, layer.line, message, hint, self._severity)

    def _in_rule(self, rule: ImportRule) -> Iterator[Finding]:
        owner = f"rule {rule.name}"
        if rule.kind == NEEDS_TESTS:
            yield from self._in_patterns(owner, rule.paths, self._is_included, self._severity)
            # The rule does fire while there are no tests yet, so this is only a warning.
            yield from self._in_patterns(owner, rule.to, _any_file, "warning")
        elif rule.kind == PACKAGES:
            yield from self._in_patterns(owner, rule.paths, self._is_source, self._severity)
        else:
            yield from self._in_patterns(owner, rule.paths, self._imports_files, self._severity)
            yield from self._in_patterns(owner, rule.to, self._can_be_imported, self._severity)

    def _in_patterns(
        self, owner: str, patterns: PathPatterns, counts: Callable[[str], bool], severity: str
    ) -> Iterator[Finding]:
        """Report each pattern that matches no file that `counts`. Use `severity` if the whole list is idle."""
        if not patterns:
            return
        idle = [pattern for pattern in patterns if not self._matches_any(pattern, counts)]
        has_files = any(map(counts, self._among_files(patterns)))
        for pattern in idle:
            cause, hint = self._diagnose(pattern)
            message = f"In {owner}, {pattern.text} {cause}."
            yield Finding(
                IDLE, POLICY_FILE, pattern.line, message, hint, "warning" if has_files else severity
            )
        if not has_files and not idle:
            message = f"In {owner}, the ! patterns leave no file."
            hint = "Put a pattern that adds files first."
            yield Finding(IDLE, POLICY_FILE, next(iter(patterns)).line, message, hint, severity)

    def _among_files(self, patterns: PathPatterns) -> set[str]:
        """Return `patterns.among` all files, going through them only once for each pattern."""
        return patterns.among(set().union(*map(self._matched, patterns)))

    def _matches_any(self, pattern: PathPattern, counts: Callable[[str], bool]) -> bool:
        return any(map(counts, self._matched(pattern)))

    def _diagnose(self, pattern: PathPattern) -> tuple[str, str]:
        """Return why a pattern is idle, and a hint."""
        matched = self._matched(pattern)
        if not matched:
            return "matches no file", self._hint_for_unmatched(pattern.text)
        if matched <= self._ignored:
            return "matches only ignored files", "Remove it here, or from ignore."
        if any(map(_imports_namespaces, matched)):
            return "matches only C# or Swift, whose imports name no file", "Use a [[packages]] rule for them."
        return "matches no file in a language that Moorline reads", "Correct it or remove it."

    def _hint_for_unmatched(self, pattern: str) -> str:
        if has_loose_comma(pattern):
            return "A comma does not separate patterns: list each by itself, or write {a,b}."
        stem = pattern.strip("!/*").replace("\\", "/")
        folders = sorted({path.rpartition("/")[0] for path in self._files} - {""})
        # People leave out the leading folders, or write a module's dotted name.
        endings = (f"/{stem.lower()}", f"/{stem.lower().replace('.', '/')}")
        likely = [folder for folder in folders if f"/{folder.lower()}".endswith(endings)]
        likely = likely or get_close_matches(stem, folders, n=1, cutoff=0.9)
        if likely:
            return f"Did you mean {likely[0]}/**?"
        return "Correct it or remove it. Patterns start at the repository's root."


def _any_file(path: str) -> bool:
    return True
