"""A change that an agent is about to make to one file, and the patch format that several clients use."""

from posixpath import join
from typing import NamedTuple

_BEGIN, _END, _END_OF_FILE = "*** Begin Patch", "*** End Patch", "*** End of File"
_ADD, _DELETE, _UPDATE, _MOVE = "*** Add File:", "*** Delete File:", "*** Update File:", "*** Move to:"


class Replacement(NamedTuple):
    old: str
    new: str
    everywhere: bool = False


class Edit(NamedTuple):
    """A change to one file. A move is two edits: the old path deleted, and the new one with `moved_from`."""

    path: str
    content: str | None = None  # The whole new text.
    replacements: tuple[Replacement, ...] = ()
    hunks: tuple[str, ...] = ()  # The lines of a patch's update section.
    fragment: str = ""  # New text whose place is not known, such as a notebook's cell.
    delete: bool = False
    moved_from: str = ""

    @property
    def added(self) -> str:
        """Return the text that this writes, for when the whole result cannot be computed."""
        if self.content is not None:
            return self.content
        patched = (line[1:] for line in self.hunks if line.startswith("+"))
        return "\n".join([*(each.new for each in self.replacements), *patched]) or self.fragment

    def apply(self, current: str | None) -> str | None:
        """Return the new text, given that of `moved_from or path`.

        Return None if the file is deleted, the result is unknown, or the edit does not apply.
        """
        if self.content is not None:
            return self.content
        if self.delete or not (self.replacements or self.hunks or self.moved_from):
            return None
        result = (current or "").replace("\r\n", "\n")
        for old, new, everywhere in self.replacements:
            old = old.replace("\r\n", "\n")
            # An empty `old` creates a file.
            if old not in result or (result and not old):
                return None
            result = result.replace(old, new, -1 if everywhere else 1)
        return _apply_hunks(result, self.hunks) if self.hunks else result


class _PatchSection(NamedTuple):
    header: str
    path: str
    lines: list[str]


def _patch_sections(patch: str) -> list[_PatchSection]:
    sections = []
    current: _PatchSection | None = None
    for line in patch.replace("\r\n", "\n").split("\n"):
        # Codex takes an indented header too, but in an update one space marks a line of context.
        bare = line.rstrip() if current and current.header == _UPDATE else line.strip()
        header = next((each for each in (_ADD, _DELETE, _UPDATE) if bare.startswith(each)), "")
        if header:
            current = _PatchSection(header, bare.removeprefix(header).strip(), [])
            sections.append(current)
        elif bare.startswith(_END):
            current = None
        elif current:
            current.lines.append(line)
    return sections


def parse_patch(patch: str, folder: str = "") -> tuple[Edit, ...]:
    """Return the edits of every `*** Begin Patch` envelope in the text, with paths under `folder`."""
    edits = []
    for header, named_path, lines in _patch_sections(patch):
        path = join(folder, named_path)
        if header == _ADD:
            edits.append(Edit(path, "".join(f"{line[1:]}\n" for line in lines if line.startswith("+"))))
        elif header == _DELETE:
            edits.append(Edit(path, delete=True))
        elif lines and lines[0].strip().startswith(_MOVE):
            target = join(folder, lines[0].strip().removeprefix(_MOVE).strip())
            edits += [Edit(path, delete=True), Edit(target, hunks=tuple(lines[1:]), moved_from=path)]
        else:
            edits.append(Edit(path, hunks=tuple(lines)))
    return tuple(edits)


def patch_in_command(command: str) -> tuple[Edit, ...]:
    """Codex applies `[cd FOLDER &&] apply_patch <<EOF` itself, without a shell."""
    before, found, patch = command.partition(_BEGIN)
    if not found or not ("apply_patch" in before or "applypatch" in before):
        return ()
    first = before.partition("&&")[0].strip()
    return parse_patch(patch, first[3:].strip().strip("'\"") if first.startswith("cd ") else "")


def _apply_hunks(current: str, hunks: tuple[str, ...]) -> str | None:
    lines = current.removesuffix("\n").split("\n") if current else []
    position = 0
    for heading, body in _split_hunks(hunks):
        if heading:
            found = _find(lines, [heading], position)
            if found is None:
                return None
            position = found + 1
        old = [line[1:] for line in body if line[:1] in ("", " ", "-")]
        new = [line[1:] for line in body if line[:1] in ("", " ", "+")]
        if not old:
            lines += new
            continue
        last = max(position, len(lines) - len(old))
        found = _find(lines, old, last if _END_OF_FILE in body else position)
        if found is None:
            return None
        lines[found : found + len(old)] = new
        position = found + len(new)
    return "".join(f"{line}\n" for line in lines)


def _split_hunks(lines: tuple[str, ...]) -> list[tuple[str, list[str]]]:
    hunks: list[tuple[str, list[str]]] = [("", [])]
    for line in lines:
        if line.startswith("@@"):
            hunks.append((line[2:].strip(), []))
        else:
            hunks[-1][1].append(line)
    for _, body in hunks:
        while body and not body[-1]:
            body.pop()
    return hunks


def _find(lines: list[str], wanted: list[str], start: int) -> int | None:
    """Find lines as the clients do: exactly if possible, or else ignoring the blanks around each."""
    for tidy in (str, str.rstrip, str.strip):
        have, want = [tidy(line) for line in lines], [tidy(line) for line in wanted]
        for index in range(start, len(have) - len(want) + 1):
            if have[index] == want[0] and have[index : index + len(want)] == want:
                return index
    return None
