"""Splits a Markdown document of instructions into pieces that each keep their meaning when read alone.

A piece opens with the headings and labels that it stood under. Blocks that depend on each other stay in one
piece. When in doubt they are kept together, since a long rule does less harm than an inverted one.
"""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

# Headings have the ranks 1 to 6. A bold line, or a short one such as `Never:`, ranks below them all.
_LABEL_RANK = 7
_MAX_LABEL_WORDS = 8
_MIN_WORDS_OF_HEADING_AS_RULE = 3

_GENERIC_HEADING = re.compile(
    r"(?:\W|\d|(?:agents?|ai|claude|gemini|copilot|codex|cursor|md|team|project|repo(?:sitory)?|general"
    r"|notes?|rules?|guide(?:lines?)?|guidance|instructions?|for|the|and)\b)*",
    re.IGNORECASE,
)
_LIMITING_WORD = re.compile(
    r"\b(?:never|not?|don.?ts?|avoid\w*|forbid\w*|prohibit\w*|ban(?:ned)?|anti\W?patterns?|mistakes?|bad"
    r"|deprecated|legacy|when|if|only|before|after|refuse\w*|reject\w*|disallow\w*"
    # The same in German, French, Spanish, Portuguese and Russian, then in Chinese, Japanese and Korean.
    r"|nie(?:mals)?|nicht|verbot\w*|jamais|interdi\w*|nunca|proh?ibid\w*|никогда|запре\w*)\b"
    r"|禁止|严禁|不要|금지|[❌🚫⛔]",
    re.IGNORECASE,
)
# Words that forbid without saying what, and so are about the text after them: `Don't`, `Things to avoid`.
_OPEN_PROHIBITION = re.compile(
    rf"\W*(?:(?:(?:do|must|strictly) )?(?:{_LIMITING_WORD.pattern})(?: (?:do|use|allowed))?"
    rf"|(?:what|things) [\w ]*(?:{_LIMITING_WORD.pattern})[\w ]*)\W*",
    re.IGNORECASE,
)
_POINTS_FORWARD = re.compile(
    r"\b(?:the following|as follows|below|(?:none of|any of|all of|do) these|this section|this heading"
    r"|(?:rules|everything) here|these (?:rules|guidelines|instructions) (?:only )?(?:apply|are for))\b|[:：][\s*_]*$",
    re.IGNORECASE,
)
_POINTS_BACK = re.compile(
    r"\W*(?:this(?! (?:project|repo|codebase|file|document))|th(?:at|ese|ose|ey|en)|it|otherwise|instead|however"
    r"|but|unless|except(?:ions?)?|why|reason|rationale|because|e\.g|for (?:example|instance)|examples?"
    r"|the (?:only )?exceptions?|carve.out|do (?:this|that|so)|good|bad|wrong|(?:in)?correct|right)\b",
    re.IGNORECASE,
)
_MENTIONS_EARLIER = re.compile(r"\b(?:the above|(?:rules?|steps?|list|items?|commands?) above)\b", re.I)
_GREETING = re.compile(
    r"(?:(?:hi|hello|hey|welcome|thanks|thank you|good luck|happy \w+ing|have fun)\b"
    r"|this (?:file|document|guide) (?:provides|gives|contains|offers) (?:guidance|instructions|guidelines|context))"
    r"(?:[^.!:\n]|\.(?=\w))*(?:[.!]+\s*|\Z)",
    re.IGNORECASE,
)
_LINK = re.compile(r"!?\[(?:[^][]|\[[^][]*\])*\](?:\([^)]*\)|\[[^]]*\])|<?https?://\S+|(?<!\S)@\S+")
_LONE_PATH = re.compile(r"[\w./-]+\.mdc?")
_TAG_LINE = re.compile(r"<(?P<closing>/?)(?P<name>[A-Za-z][\w-]*)(?P<attributes>\s[^<>]*)?>")
_SUMMARY = re.compile(r"(?:<details[^>]*>\s*)?<summary>(.*)</summary>")
_LAYOUT_TAGS = ("details", "div", "p", "br", "hr", "img", "a", "center", "picture", "source")


class Piece(NamedTuple):
    text: str
    line: int
    heading: str  # The nearest one.


class _Block(NamedTuple):
    kind: Literal["heading", "paragraph", "item", "other", "open", "close"]
    start: int
    stop: int
    text: str
    rank: int = 0


class _Context(NamedTuple):
    """A heading, label, tag or lead-in that the blocks after it stand under."""

    rank: int
    words: str
    is_tag: bool = False


@dataclass
class _Group:
    """Blocks that must be read together."""

    contexts: list[_Context]
    blocks: list[_Block]


def split(text: str, *, has_title: bool) -> Iterator[Piece]:
    """Yield the pieces of a document. With `has_title`, a lone first heading only names the project."""
    lines = _without_comments(text).split("\n")
    blocks, link_targets = _parse(lines)
    if has_title and _is_title(blocks):
        blocks = blocks[1:]
    for group in _groups(blocks):
        body = _body(group.blocks, lines)
        if not _says_something(
            body, is_under_limit=any(_LIMITING_WORD.search(c.words) for c in group.contexts)
        ):
            continue
        names = [each.words for each in group.contexts if not _GENERIC_HEADING.fullmatch(each.words)]
        if names:
            starts_with_words = group.blocks[0].kind != "other" and not body.startswith(("- ", "* ", "+ "))
            separator = " " if starts_with_words else "\n\n"
            body = f"{' > '.join(names)}:{separator}{body}"
        used = [
            f"[{label}]: {target}" for label, target in link_targets.items() if f"[{label}]" in body.lower()
        ]
        heading = group.contexts[-1].words if group.contexts else ""
        yield Piece("\n\n".join([body, *used]), group.blocks[0].start + 1, heading)


def _without_comments(text: str) -> str:
    """Blank out HTML comments that have lines of their own, keeping the line numbers."""
    pattern = r"(?ms)^(?P<fence>```+|~~~+).*?^(?P=fence)|^<!--.*?-->"
    return re.sub(pattern, lambda found: found[0] if found["fence"] else "\n" * found[0].count("\n"), text)


def _parse(lines: list[str]) -> tuple[list[_Block], dict[str, str]]:
    """Return the top-level blocks, with a bullet list as its items, and the targets of reference links."""
    from markdown_it import MarkdownIt  # Slow to import, and only `sync --import` needs it.

    # A tag on a line of its own becomes a block of its own, so that it does not swallow the text around it.
    source = ["***" if _TAG_LINE.fullmatch(line.rstrip()) or _SUMMARY.match(line) else line for line in lines]
    found: dict[str, dict[str, dict[str, str]]] = {}
    tokens = MarkdownIt("commonmark", {"html": False}).enable("table").parse("\n".join(source), found)
    blocks: list[_Block] = []
    taken = 0
    for position, token in enumerate(tokens):
        if not token.map or token.map[0] < taken or token.type == "bullet_list_open":
            continue
        start, taken = token.map
        text = "\n".join(lines[start:taken]).rstrip()
        if token.type == "hr":
            blocks += filter(None, [_tag_block(text, start)])
        elif token.type == "heading_open":
            blocks.append(_Block("heading", start, taken, tokens[position + 1].content, int(token.tag[1])))
        elif token.type == "list_item_open":
            blocks.append(_Block("item", start, taken, _without_bullet(text)))
        elif token.type == "paragraph_open" and _is_label(text):
            blocks.append(_Block("heading", start, taken, text, _LABEL_RANK))
        elif token.type == "paragraph_open" and lines[start].endswith("**") and _is_label(lines[start]):
            blocks.append(_Block("heading", start, start + 1, lines[start], _LABEL_RANK))
            blocks.append(_Block("paragraph", start + 1, taken, text.partition("\n")[2]))
        else:
            blocks.append(
                _Block("paragraph" if token.type == "paragraph_open" else "other", start, taken, text)
            )
    return blocks, {label.lower(): link["href"] for label, link in found.get("references", {}).items()}


def _tag_block(line: str, number: int) -> _Block | None:
    """Read a line such as `<never>`, `</never>` or `<summary>Old ways</summary>`."""
    summary, tag = _SUMMARY.fullmatch(line.rstrip()), _TAG_LINE.fullmatch(line.rstrip())
    if summary:
        return _Block("open", number, number + 1, re.sub(r"</?\w+>", "", summary[1]))
    if not tag:
        return None
    if tag["closing"]:
        is_context = tag["name"] == "details" or tag["name"] not in _LAYOUT_TAGS
        return _Block("close", number, number + 1, "") if is_context else None
    words = f"{tag['name'].replace('_', ' ')}{tag['attributes'] or ''}"
    return None if tag["name"] in _LAYOUT_TAGS else _Block("open", number, number + 1, words)


def _without_bullet(item: str) -> str:
    bullet = re.match(r"\s*[-*+]\s*", item)
    assert bullet
    return textwrap.dedent(" " * bullet.end() + item[bullet.end() :]).strip()


def _is_label(text: str) -> bool:
    """Return True for a line that serves as a heading: `**Never**`, `NEVER` or `❌ **Avoid:**`."""
    words = text.split()
    if "\n" in text or len(words) > _MAX_LABEL_WORDS or _POINTS_BACK.match(text):
        return False
    is_bold = re.fullmatch(r"\W*?(\*\*|__)[^*]*[^*.!]\1:?", text) is not None
    return is_bold or (text.isupper() and not text.endswith((".", "!")))


def _is_title(blocks: list[_Block]) -> bool:
    ranks = [block.rank for block in blocks if block.kind == "heading"]
    is_lone = bool(blocks) and blocks[0].rank == 1 and ranks.count(1) == 1 and 2 in ranks
    return is_lone and not _LIMITING_WORD.search(blocks[0].text)


def _groups(blocks: list[_Block]) -> Iterator[_Group]:
    """Follow the outline of the document, and group the blocks of each section."""
    contexts: list[_Context] = []
    section: list[_Block] = []
    heading: _Block | None = None
    for block in [*blocks, _Block("heading", 0, 0, "")]:
        if block.kind in ("paragraph", "item", "other"):
            section.append(block)
            continue
        runs = _runs(section)
        rank = heading.rank if heading else 0
        has_subsection = block.kind == "open" or (block.kind == "heading" and block.rank > rank)
        ends_in_lead_in = bool(runs) and runs[-1][-1].kind == "paragraph" and _leads_in(runs[-1][-1])
        lead_in = runs[-1].pop() if has_subsection and ends_in_lead_in else None
        governed = _runs_under(heading, runs)
        yield from (_Group(list(contexts), run) for run in runs[:governed] if run)
        if governed < len(runs):
            contexts.pop()
            yield from (_Group(list(contexts), run) for run in runs[governed:] if run)
        if heading and not section and not has_subsection and _is_rule(heading):
            yield _Group(contexts[:-1], [heading])
        if lead_in:
            contexts.append(_Context(rank, _plain(lead_in.text)))
        contexts = _contexts_after(block, contexts)
        section, heading = [], block if block.kind == "heading" else None


def _runs_under(heading: _Block | None, runs: list[list[_Block]]) -> int:
    """Return how many of a section's runs its heading governs. A label such as `**Never:**` ends with its list."""
    kinds = [run[0].kind if run else "paragraph" for run in runs]
    is_labelled_list = heading is not None and heading.rank == _LABEL_RANK and kinds[:1] == ["item"]
    return kinds.index("paragraph") if is_labelled_list and "paragraph" in kinds else len(runs)


def _contexts_after(block: _Block, contexts: list[_Context]) -> list[_Context]:
    """Return what the text stands under after a heading or a tag. No heading closes a tag."""
    if block.kind == "open":
        return [*contexts, _Context(0, _plain(block.text), is_tag=True)]
    if block.kind == "close":
        tags = [position for position, each in enumerate(contexts) if each.is_tag]
        return contexts[: tags[-1]] if tags else contexts
    kept = [each for each in contexts if each.is_tag or each.rank < block.rank]
    return [*kept, _Context(block.rank, _plain(block.text))]


def _is_rule(heading: _Block) -> bool:
    """Return True if a heading with nothing under it is an instruction, as `## Never use pip` is."""
    return len(heading.text.split()) >= _MIN_WORDS_OF_HEADING_AS_RULE


def _runs(section: list[_Block]) -> list[list[_Block]]:
    """Divide the blocks of one section into runs that can be read apart."""
    runs: list[list[_Block]] = []
    for block in section:
        if runs and _mentions_earlier_list(block, runs[-1][-1]):
            runs = [[*(earlier for run in runs for earlier in run), block]]
        elif runs and _continues(runs[-1], block):
            runs[-1].append(block)
        elif block.kind != "paragraph" or _GREETING.sub("", block.text).strip():
            runs.append([block])
    return runs


def _mentions_earlier_list(block: _Block, previous: _Block) -> bool:
    """Return True for a remark on all that came before, such as `These apply only to releases.`"""
    follows_list = block.kind == "paragraph" and previous.kind == "item"
    return bool(_MENTIONS_EARLIER.search(block.text) or (follows_list and _POINTS_BACK.match(block.text)))


def _continues(run: list[_Block], block: _Block) -> bool:
    first, last = run[0], run[-1]
    if block.kind == "other" or _POINTS_BACK.match(block.text):
        return True
    if block.kind == "item":
        # Any text before a list may introduce it, and so may an item with nothing nested under it.
        introduces = first.text.rstrip("*_").endswith((":", "：")) or _OPEN_PROHIBITION.fullmatch(first.text)
        return any(each.kind != "item" for each in run) or bool(introduces)
    # A lead-in that is followed by paragraphs may govern any number of them.
    governs_paragraphs = _leads_in(first) and all(each.kind == "paragraph" for each in run)
    return governs_paragraphs or (last.kind == "paragraph" and _leads_in(last))


def _leads_in(block: _Block) -> bool:
    return block.kind == "paragraph" and bool(
        _POINTS_FORWARD.search(block.text) or _OPEN_PROHIBITION.fullmatch(block.text)
    )


def _body(blocks: list[_Block], lines: list[str]) -> str:
    first, last = blocks[0], blocks[-1]
    text = first.text if first is last else "\n".join(lines[first.start : last.stop]).strip("\n").rstrip()
    while greeting := _GREETING.match(text):
        text = text[greeting.end() :]
    return text


def _says_something(body: str, *, is_under_limit: bool) -> bool:
    """Return False for links, imports and file names alone, unless a heading such as `Never edit` uses them."""
    if is_under_limit:
        return bool(body)
    return re.search(r"[^\W\d_]", _LINK.sub("", body)) is not None and not _LONE_PATH.fullmatch(body)


def _plain(heading: str) -> str:
    return " ".join(heading.replace("**", "").split()).rstrip(":： ")
