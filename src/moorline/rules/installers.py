"""Recognises commands that add a package."""

from typing import NamedTuple

from moorline.code.manifests import package_name
from moorline.shell import Call, read_options


class _Installer(NamedTuple):
    manifest: str
    subcommands: tuple[str, ...]  # Those that add a package.


class Installation(NamedTuple):
    packages: list[str]
    manifest: str  # The name of the file that would declare them.


_NODE = _Installer("package.json", ("install", "i", "add", "a"))
_PYTHON = _Installer("pyproject.toml", ("install", "add"))
_INSTALLERS = {
    **dict.fromkeys(("npm", "pnpm", "yarn", "bun", "deno", "expo"), _NODE),
    **dict.fromkeys(
        ("pip", "uv", "poetry", "pdm", "pipenv", "pipx", "conda", "mamba", "rye", "pixi"), _PYTHON
    ),
    "go": _Installer("go.mod", ("get", "install")),
    "cargo": _Installer("Cargo.toml", ("add", "install")),
    "gem": _Installer("Gemfile", ("install",)),
    "bundle": _Installer("Gemfile", ("add",)),
    "composer": _Installer("composer.json", ("require",)),
}
_OPTIONS_WITH_VALUES = (
    "-r -c -F --requirement --constraint --filter --prefix --workspace --group --features --index-url"
)


def installation_by(call: Call) -> Installation | None:
    """Return the packages that a call would add, or None if it is no install command."""
    installer = _INSTALLERS.get(call.program)
    if installer is None:
        return None
    operands = read_options(call.arguments, _OPTIONS_WITH_VALUES).operands
    # Up to two words may come before the subcommand, as in `uv pip install` and `yarn workspace web add`.
    for position, word in enumerate(operands[:3]):
        if word in ("run", "exec"):
            break
        if word in installer.subcommands:
            return Installation(
                [package_name(each.removeprefix("npm:")) for each in operands[position + 1 :]],
                installer.manifest,
            )
    return None
