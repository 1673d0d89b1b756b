"""What names give away: which files are tests, and which package an import belongs to."""

import re
from collections.abc import Iterable

_TEST_PATH = (
    r"(?:^|/)(?:[Tt]ests?|__tests__|spec|e2e|testdata|\w+\.Tests)/"
    r"|(?:^|/)(?:test_[^/]*|tests\.\w+|test\.[jt]s|conftest\.py)$"
    r"|(?:[._-](?:test|spec)|[a-z0-9]Tests?)\.\w+$"
)


def is_test(path: str) -> bool:
    return re.search(_TEST_PATH, path) is not None


def is_listed(package: str, spec: str, names: Iterable[str]) -> bool:
    """Whether a name is the package, or a part of it that `spec` imports. `*` stands for any text."""
    from moorline.code.manifests import is_named

    # The parts of a package are set off by `.`, `/`, `::` or a backslash, depending on the language.
    spec = spec.removeprefix("node:")
    parts = [spec[: found.start()] for found in re.finditer(r"[./:\\]|$", spec)]
    return any(is_named(part, name.removeprefix("node:")) for name in names for part in (package, *parts))
