"""Finds a project's committed folders of git hooks, which its set-up step makes `core.hooksPath`."""

import posixpath
import re

from moorline.code.naming import is_test
from moorline.code.sources import Source

HUSKY = ".husky"
_SET_UP_FILES = ("package.json", "composer.json", "Makefile", "justfile", "Taskfile.yml", "mise.toml")
_FOLDER = r"""\\?["']?(\w[\w./-]*|\.[\w./-]+)"""
_SETS_HOOKS_PATH = re.compile(rf"(?i)git config (?:set |--local )*core\.hookspath +{_FOLDER}")
_INSTALLS_HUSKY = re.compile(
    r'"(?:prepare|postinstall)": *"[^"]*?\bhusky(?: install)?(?: +([\w.][\w./-]*)|(?= *["|&;]))'
)
# Such as `.husky`, `.githooks` and `.vite-hooks`. A folder that is only called `hooks` may be the product's own.
_HOOK_SCRIPT = re.compile(r"(?:.*/)?\.(?:husky|[\w-]*hooks)/(?:pre-commit|pre-push|commit-msg)")


def hook_folders(source: Source) -> list[str]:
    """Return the folders, whether or not this clone uses them yet."""
    folders, uses_husky = [HUSKY], False
    for path in source.files():
        if _HOOK_SCRIPT.fullmatch(path) and not is_test(path):
            folders.append(posixpath.dirname(path))
        elif posixpath.basename(path) in _SET_UP_FILES and not is_test(path):
            text = (source.read(path) or b"").decode(errors="replace")
            husky_folders = _INSTALLS_HUSKY.findall(text)
            uses_husky = uses_husky or (path == "package.json" and "" in husky_folders)
            folders += [*husky_folders, *_SETS_HOOKS_PATH.findall(text)]
    named = dict.fromkeys(posixpath.normpath(folder) for folder in folders if folder and ".." not in folder)
    # Husky makes its folder when it is installed, and from then on git runs no other hooks.
    return [
        folder
        for folder in named
        if (source.is_folder(folder) or (uses_husky and folder == HUSKY))
        and not folder.startswith(".git/")
        and not folder.endswith("/_")
    ]
