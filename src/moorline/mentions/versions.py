"""Reads which packages, and which versions of packages and languages, a repository declares."""

import json
import posixpath
import re
import tomllib
from functools import lru_cache
from typing import Any

from moorline.code.manifests import declared_in, package_name

VERSION = r"\d{1,4}(?:\.\d{1,4}){0,3}"
VERSION_CATALOG = "pnpm-workspace.yaml"  # It has the versions that a package.json gives as `catalog:`.
_TO_VERSION = rf"[\s\"':=<>~^!v(-]{{0,12}}({VERSION})"
# The words by which a text names each language.
LANGUAGES = {
    **{name: name for name in ("node", "python", "go", "rust", "ruby", "java", "php", "pnpm", "yarn", "bun")},
    "node.js": "node",
    "nodejs": "node",
    "golang": "go",
    "msrv": "rust",
    "rustc": "rust",
    "jdk": "java",
}
# For each language: the files that declare its version, most binding first, and what precedes the version there.
_DECLARATIONS = {
    "node": {r"package\.json": r'"node"', r"\.nvmrc|\.node-version": r"\A"},
    "python": {
        r"pyproject\.toml": r"(?m:^\s*(?:requires-python|python))",
        r"setup\.(?:py|cfg)": r"python_requires",
        r"\.python-version": r"\A",
        r"Pipfile": r"python_version",
    },
    "go": {r"go\.mod": r"(?m:^go)"},
    "rust": {r"Cargo\.toml": r"rust-version", r"rust-toolchain(?:\.toml)?": r"(?:channel|\A)"},
    "ruby": {
        r".*\.gemspec": r"required_ruby_version",
        r"\.ruby-version": r"\A(?:ruby)?",
        r"Gemfile": r"(?m:^ruby)",
    },
    "java": {
        r"pom\.xml": r"<(?:java\.version|maven\.compiler\.(?:release|source)|release)",
        r"build\.gradle(?:\.kts)?": r"(?:JavaLanguageVersion\.of|jvmToolchain|VERSION_|sourceCompatibility)",
        r"\.java-version": r"\A",
    },
    "php": {r"composer\.json": r'"php"'},
    **{name: {r"package\.json": rf'"{name}["@]'} for name in ("pnpm", "yarn", "bun")},
}
_ANY_LANGUAGE = r"\.tool-versions|\.?mise\.toml|Dockerfile"


def declaring_files(language: str) -> list[str]:
    """Return patterns for the names of the files that may declare a language's version, most binding first."""
    return [*_DECLARATIONS[language], _ANY_LANGUAGE]


def declared_versions(subject: str, path: str, text: str) -> list[str]:
    """Return the versions that a file gives for a language or a package. A range gives both of its ends."""
    if path.endswith("pom.xml"):
        text = _with_maven_properties(text)
    for files, prefix in _DECLARATIONS.get(subject, {}).items():
        if re.fullmatch(files, posixpath.basename(path)):
            found: list[str] = re.findall(prefix + _TO_VERSION, text)
            # Java 8 is declared as 1.8.
            return found + [each[2:] for each in found if subject == "java" and each.startswith("1.")]
    subject = subject.rpartition(":")[2] if path.endswith("pom.xml") else subject
    spellings = [word for word, language in LANGUAGES.items() if language == subject] or [subject]
    name = "|".join("[-_.]".join(map(re.escape, re.split("[-_.]", word))) for word in spellings)
    # The version may follow extras, or be a key of the package's own table or element.
    between = (
        r"(?:\[[\w, -]*\])?(?:-version|[\"']?\s*[=:]\s*\{[^}]{0,200}?version"
        r"|\]\s*version|</artifactId>\s*<version|[\"'],)?"
    )
    pattern = rf"(?i)(?<![\w/@-])(?:{name})(?!\w){between}{_TO_VERSION}(?:[ ,|]+[<>=~^]+ ?({VERSION}))?"
    return [version for bounds in re.findall(pattern, text) for version in bounds if version]


def _with_maven_properties(text: str) -> str:
    properties = dict(re.findall(r"<([\w.-]+)>([^<$]+)</", text))
    return re.sub(r"\$\{([\w.-]+)\}", lambda used: properties.get(used[1], used[0]), text)


def is_version(stated: str, declared: str) -> bool:
    """Return True if a declared version is the stated one, as far as that goes: 4.5.1 is 4, and 18 is 18.0."""
    wanted = [int(part) for part in stated.split(".")]
    return [*map(int, declared.split(".")), 0, 0, 0][: len(wanted)] == wanted


@lru_cache(maxsize=256)
def packages_in(path: str, text: str) -> dict[str, str]:
    """Map each spelling by which a text may name a package of this manifest to the package."""
    spellings = {}
    for package in sorted(declared_in(path, text)):
        spellings[spelling_of(package)] = package
        if not package.startswith("@"):  # A Go module or a Maven artifact goes by its last part.
            spellings.setdefault(spelling_of(re.split("[/:]", re.sub(r"/v\d+$", "", package))[-1]), package)
    return spellings


def spelling_of(package: str) -> str:
    return package.lower().replace("_", "-")


def runtime_packages(path: str, text: str) -> list[str] | None:
    """Return the packages that a project needs when it runs, or None if this file does not say."""
    name = posixpath.basename(path)
    try:
        if name == "go.mod":
            return sorted(declared_in(path, text))
        if name == "package.json":
            return _names(json.loads(text).get("dependencies"))
        if name == "composer.json":
            return [package for package in _names(json.loads(text).get("require")) if "/" in package]
        if name == "Cargo.toml":
            return _names(tomllib.loads(text).get("dependencies"))
        if name == "pyproject.toml":
            data = tomllib.loads(text)
            poetry = data.get("tool", {}).get("poetry", {}).get("dependencies")
            if poetry or "project" in data:
                return [
                    each for each in _names(poetry or data["project"].get("dependencies")) if each != "python"
                ]
    except (ValueError, AttributeError, TypeError, RecursionError):
        return None
    return None


def _names(requirements: Any) -> list[str]:
    return sorted({package_name(requirement) for requirement in requirements or ()})
