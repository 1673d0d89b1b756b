"""Finds the package of a monorepo that a session is working in."""

import os
import posixpath
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

_MANIFESTS = (
    *("package.json", "pyproject.toml", "setup.py", "go.mod", "Cargo.toml", "pom.xml", "build.gradle"),
    *(
        "build.gradle.kts",
        "composer.json",
        "Gemfile",
        "Package.swift",
        "deno.json",
        "pubspec.yaml",
        "mix.exs",
    ),
)
_MANIFEST_ENDINGS = (".csproj", ".gemspec")
INSIDE, SHARED, ELSEWHERE = range(3)


class Package(NamedTuple):
    """A folder with a manifest. The folder is empty if the work is in no package below the repository's root."""

    folder: str = ""

    def distance(self, paths: Iterable[str]) -> int:
        """Say whether these paths or patterns are inside the package, shared by all packages, or elsewhere."""
        if not self.folder:
            return SHARED
        return min(map(self._distance, paths), default=SHARED)

    def _distance(self, path: str) -> int:
        path = path.lstrip("/")
        if f"{path}/".startswith(f"{self.folder}/"):
            return INSIDE
        fixed_part = path.partition("::")[0].partition("*")[0]
        above = fixed_part.rpartition("/")[0]
        return SHARED if not above or self.folder.startswith(f"{above}/") else ELSEWHERE


def package_of(root: Path, paths: Iterable[str]) -> Package:
    """Return the package of the first of these files or folders that is in one."""
    for path in paths:
        folder = path
        while folder not in ("", "."):
            if _has_manifest(root / folder):
                return Package(folder)
            folder = posixpath.dirname(folder)
    return Package()


def _has_manifest(folder: Path) -> bool:
    try:
        return any(name in _MANIFESTS or name.endswith(_MANIFEST_ENDINGS) for name in os.listdir(folder))
    except OSError:  # It is a file, or it is gone.
        return False
