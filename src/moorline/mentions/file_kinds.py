"""Tells from its name what kind of file a path is."""

import posixpath
import re

from moorline.code.language import language_name

_DOCUMENTS = "md mdx mdc markdown rst adoc txt po pot"
_SETTINGS = "toml json jsonc json5 yaml yml ini cfg conf properties env mod work xml gradle neon"
_ASSETS = "png jpg jpeg gif ico svg webp pdf woff woff2 ttf mo zip gz map snap csv lock lockb sum"
_OTHER_SOURCE = (
    "css scss sass less html htm vue svelte astro sql tf tfvars hcl proto graphql gql prisma ipynb dart scala ex exs "
    "erl hs lua pl zig nix mk cmake ps1 bat fish zsh j2 jinja erb tmpl in gemspec csproj sln bzl pyi"
)
_ENDINGS = frozenset(f"{_DOCUMENTS} {_SETTINGS} {_ASSETS} {_OTHER_SOURCE}".split())
_NOT_SEARCHED = (
    *(f".{ending}" for ending in f"{_DOCUMENTS} {_ASSETS}".split()),
    "-lock.json",
    "-lock.yaml",
    ".min.js",
)
_NAMES = r"(?:Make|Docker|Just|just|Gem|Rake|Proc|Pip|Jenkins|Vagrant|Brew|Container)file|CODEOWNERS|\.[a-z][\w.-]{2,}"
_SIDE_FOLDERS = (
    r"(?i)(?:^|/)(?:docs?|examples?|samples?|fixtures?|vendor|third[_-]party|node_modules|benchmarks?)/"
)
_CI = r"\.github/workflows/|\.circleci/|\.gitlab-ci\.yml|\.travis\.yml|azure-pipelines\.yml|Jenkinsfile"


def ending_of(path: str) -> str:
    return posixpath.splitext(path)[1][1:].lower()


def is_file_name(path: str) -> bool:
    """Return True if a path ends as files do: in a known extension, or in a name such as `Makefile`."""
    name = posixpath.basename(path)
    if name.startswith(".") and name.rpartition(".")[2] in _ENDINGS - {"env"} and name.count(".") == 1:
        return False  # It is only an ending.
    has_stem = bool(name.rpartition(".")[0])
    if language_name(name):
        return has_stem or "." not in name
    return ending_of(name) in _ENDINGS or bool(re.fullmatch(_NAMES, name))


def is_asset(path: str) -> bool:
    return ending_of(path) in _ASSETS.split()


def is_settings(path: str) -> bool:
    name = posixpath.basename(path).removesuffix(".dist")
    is_lock = "lock" in name
    return not is_lock and (ending_of(name) in _SETTINGS.split() or bool(re.search(r"^\.|\.config\.", name)))


def is_searched(path: str) -> bool:
    """Return False for prose, assets and lock files. A name that only they hold is gone from the code."""
    if path.lower().endswith(_NOT_SEARCHED):
        return path.endswith(("CMakeLists.txt", "requirements.txt"))
    return not path.startswith(".moorline/")


def is_side_file(path: str) -> bool:
    """Return True for examples, fixtures and copied code, which say nothing about the project itself."""
    return re.search(_SIDE_FOLDERS, path) is not None


def is_ci_settings(path: str) -> bool:
    return re.match(_CI, path) is not None
