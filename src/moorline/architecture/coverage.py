"""Which files a policy judges, and which parts of it judge nothing."""

from collections.abc import Callable, Iterator, Sequence

from moorline.architecture.paths import Paths, Pattern, matched_by
from moorline.architecture.policy import NEEDS_TESTS, PACKAGES, Policy
from moorline.base.findings import Finding
from moorline.code.language import is_code, language_name, load_language
from moorline.core.workspace import POLICY_FILE

IDLE = "idle-rule"
NAMESPACE_NOTE = "C# and Swift import namespaces, not files, so only package rules judge those files ({})."


def governed(policy: Policy, files: Sequence[str]) -> list[str]:
    """The source files whose imports a rule is about."""
    code = [path for path in files if is_code(path)]
    scopes = [layer.paths for layer in policy.layers if layer.may_import is not None]
    scopes += [rule.paths for rule in policy.rules if rule.kind != NEEDS_TESTS]
    left = set(code) - policy.ignore.among(code)
    judged: set[str] = set()
    for scope in scopes:
        judged |= (found := scope.among(left))
        left -= found
    return sorted(judged)


def _is_blind(path: str) -> bool:
    name = language_name(path)
    return name is not None and load_language(name).namespace_only


def idle_parts(policy: Policy, files: Sequence[str], severity: str) -> Iterator[Finding]:
    """A rule that can never fire is reported with `severity`; one idle pattern among others is a warning."""
    ignored = policy.ignore.among(files)

    def is_kept(path: str) -> bool:
        return path not in ignored

    def is_target(path: str) -> bool:  # Anything can be imported: a style sheet, a JSON file.
        return is_kept(path) and not _is_blind(path)

    def members(paths: Paths, counts: Callable[[str], bool]) -> Iterator[str]:
        return (p for pattern in paths for p in matched_by(pattern, files) if counts(p) and paths.match(p))

    def report(what: str, paths: Paths, counts: Callable[[str], bool], level: str) -> Iterator[Finding]:
        idle = [pattern for pattern in paths if not any(map(counts, matched_by(pattern, files)))]
        has_files = not idle and paths and paths[-1][0][0] != "!"
        is_idle = not (has_files or any(members(paths, counts)))
        for pattern in idle:
            cause, cure = _diagnose(pattern, files, ignored)
            message = f"In {what}, {pattern[0]} {cause}."
            yield Finding(IDLE, POLICY_FILE, pattern[3], message, cure, level if is_idle else "warning")
        if is_idle and paths and not idle:
            message = f"In {what}, the ! patterns leave no file."
            cure = "Put a pattern that adds files first."
            yield Finding(IDLE, POLICY_FILE, paths[0][3], message, cure, level)

    yield from report("ignore", policy.ignore, bool, "warning")
    for layer in policy.layers:
        yield from report(f"layer {layer.name}", layer.paths, is_target, severity)
        homes = map(policy.layer_of, members(layer.paths, is_target))
        if (taker := next(homes, None)) and taker is not layer and layer not in homes:
            message = f"Layer {layer.name} has no file: earlier layers, such as {taker.name}, take them all."
            yield Finding(IDLE, POLICY_FILE, layer.line, message, f"Move it above {taker.name}.", severity)
    for rule in policy.rules:
        what = f"rule {rule.name}"
        if rule.kind == NEEDS_TESTS:
            yield from report(what, rule.paths, is_kept, severity)
            yield from report(what, rule.to, bool, "warning")  # With no tests yet, the rule does fire.
        elif rule.kind == PACKAGES:
            yield from report(what, rule.paths, lambda path: is_code(path) and is_kept(path), severity)
        else:
            yield from report(what, rule.paths, lambda path: is_code(path) and is_target(path), severity)
            yield from report(what, rule.to, is_target, severity)


def _diagnose(pattern: Pattern, files: Sequence[str], ignored: set[str]) -> tuple[str, str]:
    from difflib import get_close_matches

    if matched := set(matched_by(pattern, files)):
        if matched <= ignored:
            return "matches only ignored files", "Remove it here, or from ignore."
        if any(map(_is_blind, matched)):
            return "matches only C# or Swift, whose imports name no file", "Use a [[packages]] rule for them."
        return "matches no file in a language that Moorline reads", "Correct it or remove it."
    if "," in pattern[0]:
        return "matches no file", "Braces and commas are not expanded: write one pattern for each."
    stem = pattern[0].strip("!/*").replace("\\", "/")
    folders = sorted({path.rpartition("/")[0] for path in files} - {""})
    endings = (f"/{stem.lower()}", f"/{stem.lower().replace('.', '/')}")
    deeper = [folder for folder in folders if f"/{folder.lower()}".endswith(endings)]
    if likely := deeper or get_close_matches(stem, folders, n=1, cutoff=0.9):
        return "matches no file", f"Did you mean {likely[0]}/**?"
    return "matches no file", "Correct it or remove it. Patterns start at the repository's root."
