"""Versions, by which a write proves that it is about what its author was shown.

A version is two hashes: one of the document or proposal, and one of the code that it is anchored to.
"""

import threading
from collections import OrderedDict
from difflib import unified_diff
from functools import cached_property

from moorline.base.errors import VersionConflict
from moorline.base.files import digest
from moorline.memory._evidence import code_of, for_display
from moorline.memory.model import Anchor, short_id
from moorline.memory.verdicts import Verdict, Verifier

_HASH_LENGTH = 8
_MAX_KEPT_CHARS = 8_000_000


class _ShownTexts:
    """The texts behind the hashes that this process gave out, so that a conflict can show a diff.

    They are never written to disk, where they would outlive a memory that is forgotten.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._texts: OrderedDict[str, str] = OrderedDict()
        self._chars = 0

    def keep(self, hashed: str, text: str) -> None:
        with self._lock:
            self._chars += len(text) - len(self._texts.pop(hashed, ""))
            self._texts[hashed] = text
            while self._chars > _MAX_KEPT_CHARS:
                _, oldest = self._texts.popitem(last=False)
                self._chars -= len(oldest)

    def get(self, hashed: str) -> str | None:
        with self._lock:
            return self._texts.get(hashed)


_shown = _ShownTexts()


class ItemVersion:
    """The current version of a memory or an inbox item."""

    def __init__(self, id: str, content: str, verdict: Verdict, verifier: Verifier) -> None:
        """`content` is all that a decision would apply to: a memory's document, or a whole proposal."""
        self._label = f"memory {short_id(id)}"
        self._content = content
        self._content_hash = digest(content, _HASH_LENGTH)
        self._places = [anchor for anchor in map(Anchor, verdict.places) if not anchor.is_folder]
        self._broken = [f"{each.assumption.label} {each.reason}" for each in verdict.broken]
        self._verifier = verifier

    def __str__(self) -> str:
        return f"{self._content_hash}.{self._code_hash}"

    def show(self) -> str:
        """Return the version for a reader, and keep its texts in case it comes back outdated."""
        _shown.keep(self._content_hash, self._content)
        _shown.keep(self._code_hash, self._code_text())
        return str(self)

    def require(self, version: str | None, *, with_code: bool = True) -> None:
        """Raise `VersionConflict` unless `version` is None or this one.

        Pass `with_code=False` for a write whose effect does not depend on the code.
        """
        if version is None:
            return
        content_hash, _, code_hash = version.strip().partition(".")
        changed, diff = [], []
        if content_hash != self._content_hash:
            changed.append(self._label)
            diff += _diff(self._label, _shown.get(content_hash), self._content)
        if with_code and code_hash != self._code_hash:
            changed.append("its code" if changed else f"the code of {self._label}")
            diff += _diff("code", _shown.get(code_hash), self._code_text())
        if changed:
            subject = " and ".join(changed)
            raise VersionConflict(
                f"{subject[0].upper()}{subject[1:]} changed since it was shown. "
                "Nothing was saved: look at it again.",
                diff=for_display(diff),
                version=self.show(),
            )

    @cached_property
    def _code_hash(self) -> str:
        """Return the code's half of the version, which changes with anything that a verdict rests on.

        It covers the broken assumptions and, for each anchor, the symbol's stamp and what the symbol reads.
        An anchor with no symbol, or whose symbol is gone, counts with all the bytes of its file.
        """
        states = list(self._broken)
        for place in self._places:
            view = self._verifier.view
            stamp = view.stamp(place.path, place.name) if place.name else None
            if stamp:
                states.append(f"{place.ref} {tuple(stamp)} {view.reads(place.path, place.name)}")
            else:
                states.append(f"{place.ref} {digest(view.source.read(place.path) or b'')}")
        return digest("\n".join(states), _HASH_LENGTH)

    def _code_text(self) -> str:
        """Return the anchored code and the definitions that it uses, each under its ref."""
        sections = {}
        for place in self._places:
            view = self._verifier.view
            code = code_of(place, view)
            # A symbol that is gone was shown by its likely new name, somewhere in the file.
            sections[place.ref] = view.text(place.path) if code is None else code
            for path, name in view.uses(place.path, place.name) if place.name else ():
                sections[f"{path}::{name}"] = view.text(path, name)
        return "\n".join([*(f"{ref}\n{code or '(gone)'}" for ref, code in sections.items()), *self._broken])


def _diff(label: str, shown: str | None, now: str) -> list[str]:
    """Return the changed lines. If another process showed the old text, return all of the new one."""
    if shown is None:
        return [f"{label} is now:", *(f" {line}" for line in now.splitlines())]
    return list(
        unified_diff(shown.splitlines(), now.splitlines(), f"{label} (shown)", f"{label} (now)", lineterm="")
    )
