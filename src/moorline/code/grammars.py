"""Loads tree-sitter's grammars."""

from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec

from tree_sitter import Language

from moorline.base.errors import Refused


@cache
def grammar(name: str) -> Language:
    """`name` is `package.function`."""
    package, _, function = name.partition(".")
    # Straight from the wheel's extension: the package around it costs a hook 7 ms of imports.
    found = find_spec(package)
    spec = found and PathFinder.find_spec(f"{package}._binding", found.submodule_search_locations)
    if not spec or not spec.loader:
        raise Refused(f"The grammar {package} is not installed. Install Moorline again.")
    spec.loader.exec_module(binding := module_from_spec(spec))
    return Language(getattr(binding, function)())
