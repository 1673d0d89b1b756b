"""Finds the memories on the symbols, files and commands that a prompt names."""

import re
from collections.abc import Iterator

from moorline.context.packages import Package
from moorline.memory.model import Memory, short_id
from moorline.memory.places import Place, Places
from moorline.memory.raw import RawMemories
from moorline.search.words import terms

# Of a long prompt, the request is at one end or the other.
_END_CHARS = 2000
_SEPARATOR = r"\.#|\.|::|#"
_NAME = rf"[^\W\d][\w$]*(?:(?:{_SEPARATOR})[^\W\d][\w$]*)*"
_IDENTIFIER_SHAPE = r"[_$]|[a-z][A-Z]|[A-Z]{2}[a-z]{2}"
_PATH = r"[\w@.-]*(?:/[\w@.\[\]-]*)+|[\w-]+(?:\.\w+)+|\b[A-Z][a-z]+file\b"
_KIND_OF_CODE = "function|method|class|helper|constant|struct|interface|middleware|fn|func|def"
# A word that follows one of these with no article is likely a name.
_BEFORE_A_NAME = (
    "deprecate|rename|refactor|inline|simplify|rewrite|explain|tests? for|calls? to|callers of"
    "|(?:why|how|what|where|when) (?:is|does)"
)
_QUOTED = r"`([^`\n]{4,200})`|\"([^\"\n]{12,200})\""
# Among Chinese, Japanese or Korean words, one in Latin letters is a name.
_FIRST_CJK, _LAST_CJK = "\u3040", "\ud7a3"
_MAY_HOLD_A_QUOTE = (
    r"[`\"\n]|(?<!\w)'|\s--?\w|\./|[A-Z]_[A-Z]|(?i:error|fail|warn|cannot|can't|says|prints|\b(?:run|runs|running|ran"
    r"|make|just|npm|npx|pnpm|yarn|bun|uv|pip|poetry|python|pytest|tox|go|cargo|git|docker|mvn|gradle|bundle|rake)\b)"
)
_MAX_FOR_A_PATH = 3
_MAX_SEARCHED_FOR_QUOTES = 8
_AROUND_CHARS = 16
# An ordinary word names a symbol if the prompt shares this many other terms with the memory, or half of its own.
_SHARED_TERMS = 2
# These are in requests on any subject, so they neither name a symbol nor support a name.
_REQUEST_TERMS = frozenset(
    terms("add change check create fix get make new remove run set test update use work")
)


class PromptNames:
    """The things that one prompt names."""

    def __init__(self, places: Places, raw: RawMemories, prompt: str, package: Package) -> None:
        self._places = places
        self._raw = raw
        self._package = package
        if len(prompt) > 2 * _END_CHARS:
            prompt = f"{prompt[:_END_CHARS]}\n{prompt[-_END_CHARS:]}"
        self._prompt = prompt
        self._terms = set(terms(prompt))
        places.names.refresh()
        self._paths = self._anchored_paths()

    def memories(self) -> list[str]:
        """Return the short ids of the memories on what the prompt names, the surest first."""
        return list(dict.fromkeys([*self._on_symbols(), *self._quoting(), *self._on_paths()]))

    def _on_symbols(self) -> list[str]:
        anchors = [place for mention in self._mentions() for place in self._anchors_meant(mention)]
        scores = self._places.keyword_scores(self._prompt, {place.id for place in anchors})

        def order(place: Place) -> tuple[bool, bool, int, float]:
            in_named_file = place.path in self._paths
            return (
                not place.is_first,
                not in_named_file,
                self._package.distance([place.path]),
                -scores.get(place.id, 0),
            )

        return [place.id for place in sorted(anchors, key=order)]

    def _mentions(self) -> Iterator[re.Match[str]]:
        """Yield the names in the prompt. A part of a path is not one."""
        # The ASCII pass finds a name between Chinese or Japanese words, which have no spaces.
        for flags in (re.NOFLAG,) if self._prompt.isascii() else (re.NOFLAG, re.ASCII):
            for mention in re.finditer(_NAME, self._prompt, flags):
                around = self._prompt[max(mention.start() - 1, 0) : mention.end() + 1]
                if "/" not in around or "::" in mention[0]:
                    yield mention

    def _anchors_meant(self, mention: re.Match[str]) -> list[Place]:
        *qualifiers, own_name = re.split(_SEPARATOR, mention[0])
        names = self._places.names.symbols([own_name])
        is_sure = bool(names) and self._is_written_as_code(mention)
        if qualifiers:
            qualified = [name for name in names if re.split(_SEPARATOR, name)[-2:-1] == qualifiers[-1:]]
            if qualified:
                return self._places.on_symbols(qualified)
            if qualifiers[-1][:1].isupper():
                # `Context.invoke` does not mean `Command.invoke`, but it is a mention of `Context`.
                return self._places.on_symbols(self._places.names.symbols(qualifiers[-1:]))
            # `ctx.invoke` may mean any `invoke`, or none of them.
            is_sure = bool(re.search(_IDENTIFIER_SHAPE, own_name))
        anchors = self._places.on_symbols(names)
        return (
            anchors if is_sure else self._with_support([each for each in anchors if each.is_first], own_name)
        )

    def _is_written_as_code(self, mention: re.Match[str]) -> bool:
        """Return False for a name that may be an ordinary word, like `batch` in "send them in one batch"."""
        name = mention[0]
        before = self._prompt[max(mention.start() - _AROUND_CHARS, 0) : mention.start()]
        after = self._prompt[mention.end() : mention.end() + _AROUND_CHARS]
        return bool(
            re.search(_IDENTIFIER_SHAPE, name)
            or before.endswith("`")
            or after.startswith("()")
            or (name.istitle() and re.search("[a-z,] $", before))
            or any(_FIRST_CJK <= character <= _LAST_CJK for character in before[-2:] + after[:2])
            or re.match(rf" (?:{_KIND_OF_CODE})\b", after)
            or re.search(rf"(?i)\b(?:{_KIND_OF_CODE}|{_BEFORE_A_NAME}) $", before)
        )

    def _with_support(self, anchors: list[Place], word: str) -> list[Place]:
        """Keep the anchors that an ordinary word is likely to mean, going by the rest of the prompt."""
        own_terms = set(terms(word)) - _REQUEST_TERMS
        if not own_terms or not anchors:
            return []
        others = self._terms - own_terms - _REQUEST_TERMS
        if len(others) <= 1:  # A request as short as "speed up batch" is about each of its words.
            return anchors
        needed = min(_SHARED_TERMS, len(others) // 2)
        memories = self._raw.list(ids=[place.id for place in anchors])
        supported = {
            short_id(memory.id)
            for memory in memories
            if len(others.intersection(terms(memory.preview))) >= needed
        }
        return [place for place in anchors if place.id in supported or place.path in self._paths]

    def _anchored_paths(self) -> list[str]:
        """Return the anchored files and folders that the prompt names. A name that several files have is none."""
        found: list[str] = []
        for written in dict.fromkeys(re.findall(_PATH, self._prompt.replace("\\", "/"))):
            ending = written.lstrip("@").removeprefix("./").rstrip("./")
            paths = self._places.names.paths(ending)
            nearest = min((self._package.distance([path]) for path in paths), default=0)
            paths = [path for path in paths if path == ending or self._package.distance([path]) == nearest]
            found += [ending] if ending in paths else paths if len(paths) == 1 else []
        return found

    def _on_paths(self) -> list[str]:
        ids = []
        for path in self._paths:
            anchors = self._places.of_memories_on(path.rstrip("/"))
            here = list(dict.fromkeys(place.id for place in anchors if place.path == path))
            scores = self._places.keyword_scores(self._prompt, here)
            ids += sorted(here, key=lambda id: -scores.get(id, 0))[:_MAX_FOR_A_PATH]
        return ids

    def _quoting(self) -> list[str]:
        """Return the memories that quote a command, an option or a message which the prompt holds word for word."""
        if not re.search(_MAY_HOLD_A_QUOTE, self._prompt):  # This spares most prompts a second search.
            return []
        prompt = " ".join(self._prompt.split())
        matches = self._raw.with_words(self._prompt, _MAX_SEARCHED_FOR_QUOTES)
        return [
            short_id(memory.id)
            for memory in matches
            if any(
                quote in prompt and re.search(rf"(?<![\w-]){re.escape(quote)}(?![\w-])", prompt)
                for quote in _quotes(memory)
            )
        ]


def _quotes(memory: Memory) -> Iterator[str]:
    """Yield what a memory quotes that is too particular to be in a prompt by chance."""
    for code, message in re.findall(_QUOTED, memory.text[: 2 * _END_CHARS]):
        quote = " ".join((code or message).split())
        is_phrase = " " in quote and len(terms(quote)) >= (2 if code else 3)
        if is_phrase or re.fullmatch(r"--\w+(?:-\w+)+|[A-Z]+(?:_[A-Z0-9]+)+", quote):
            yield quote
