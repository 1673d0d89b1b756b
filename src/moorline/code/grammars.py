"""Loads tree-sitter's grammars."""

from functools import cache
from importlib import import_module

from tree_sitter import Language

from moorline.base.errors import Refused


@cache
def grammar(name: str) -> Language:
    """Load the grammar that the function `package.function` returns."""
    package, _, function = name.partition(".")
    try:
        module = import_module(package)
    except ImportError:
        raise Refused(f"The grammar {package} is not installed. Install Moorline again.") from None
    return Language(getattr(module, function)())
