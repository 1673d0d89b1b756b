"""Tells from names alone which files are tests, and which package an import belongs to."""

import re
from collections.abc import Iterable

from moorline.code.manifests import is_named

_TEST_PATH = (
    r"(?:^|/)(?:[Tt]ests?|__tests__|spec|e2e|testdata|\w+\.Tests)/"
    r"|(?:^|/)(?:test_[^/]*|tests\.\w+|test\.[jt]s|conftest\.py)$"
    r"|(?:[._-](?:test|spec)|[a-z0-9]Tests?)\.\w+$"
)


def is_test(path: str) -> bool:
    return re.search(_TEST_PATH, path) is not None


def is_listed(package: str, spec: str, names: Iterable[str]) -> bool:
    """Return whether one of `names` is the package, or a module of it that `spec` imports.

    In a name, `*` stands for any text.
    """
    # The modules of a package are separated by `.`, `/`, `::` or a backslash, depending on the language.
    spec = spec.removeprefix("node:")
    prefixes = [spec[: found.start()] for found in re.finditer(r"[./:\\]|$", spec)]
    return any(
        is_named(module, name.removeprefix("node:")) for name in names for module in (package, *prefixes)
    )
