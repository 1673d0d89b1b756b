"""The files that a call would write, move or delete."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from fnmatch import fnmatchcase
from itertools import islice
from typing import NamedTuple

from moorline.core.workspace import TEAM_FOLDER
from moorline.shell.commands import PIPE, UNKNOWN, Call, git_call, is_known, locate, read_options

# A hook cannot list a huge folder. Paths that a guard names outright are checked without listing.
_MAX_ENTRIES = 2_000
_NOT_LISTED = (".git", "node_modules", ".venv", "venv", "__pycache__")


class Write(NamedTuple):
    path: str  # Absolute.
    text: str | None = None  # None where it is not known.
    partial: bool = False  # `text` is added to the file, and is not the whole of it.
    removes: bool = False
    within: bool = False  # The path was not named: it is in a folder that was.
    keeps_text: bool = False  # Only its mode or owner changes.


def writes_of(call: Call) -> Iterator[Write]:
    """Paths are as typed: they may be patterns or folders. `each_file` gives the files."""
    for target, text, append in call.redirects:
        if not target.startswith(("/dev/", PIPE)):
            yield Write(locate(target, call.cwd), text, partial=append or not is_known(text))
    if call.program == "git":
        call = git_call(call)
        call = call._replace(program=" ".join(["git", *call.arguments[:1]]), arguments=call.arguments[1:])
    if call.program in WRITERS:
        for write in WRITERS[call.program](call):
            if write.path and not write.path.startswith(("/dev/", PIPE)):
                yield write._replace(path=locate(write.path, call.cwd))


def each_file(write: Write, named: Iterable[str] = ()) -> Iterator[Write]:
    """The write for each path that its pattern matches, and for the files in a folder that it removes.

    `named` are paths to look at first, in case the folder is too large to list.
    """
    for path in _matching(write.path):
        yield write._replace(path=path)
        if write.removes and not os.path.islink(path):
            starts = [start for start in named if start.startswith(os.path.join(path, ""))]
            for start in (*starts, path):
                files = (file for file in (start, *entries_below(start)) if os.path.isfile(file))
                yield from (Write(file, removes=True, within=True) for file in files if file != path)


def _matching(pattern: str) -> list[str]:
    if not is_known(pattern) or not re.search(r"[*?[]", pattern) or os.path.lexists(pattern):
        return [pattern]
    from glob import iglob

    start, deep, name = pattern.partition(f"{os.sep}**{os.sep}")
    found = list(islice(iglob(start or os.sep), _MAX_ENTRIES))
    if deep:
        return [
            p for folder in found for p in entries_below(folder) if fnmatchcase(os.path.basename(p), name)
        ]
    # Brackets that match nothing are part of a new file's name.
    return found or ([] if "*" in pattern else [pattern])


def entries_below(folder: str) -> list[str]:
    """Nearest first."""
    found: list[str] = []
    folders = [folder]
    for current in folders:
        try:
            with os.scandir(current) as entries:
                for entry in islice(entries, _MAX_ENTRIES - len(found)):
                    found.append(entry.path)
                    if entry.name not in _NOT_LISTED and entry.is_dir(follow_symlinks=False):
                        folders.append(entry.path)
        except (OSError, ValueError):
            continue
        if len(found) >= _MAX_ENTRIES:
            break
    return found


def _removed(call: Call) -> list[Write]:
    options = read_options(call.arguments, "-n -s" if call.program == "shred" else "")
    if options.has("--cached", "--dry-run", "-n") and call.program == "git rm":
        return []
    return [Write(path, removes=True) for path in options.operands]


def _removed_by_cmd(call: Call) -> list[Write]:
    """Its switches look like paths. Without `/s`, `rmdir` deletes no file."""
    words = [word for word in call.arguments if not re.fullmatch(r"//?[A-Za-z]", word)]
    if call.program == "rmdir" and not {"/s", "//s", "-recurse"} & {word.lower() for word in call.arguments}:
        return []
    return [Write(path, removes=True) for path in read_options(words).operands]


def _changed(valued: str = "", most: int | None = None) -> Callable[[Call], list[Write]]:
    return lambda call: [Write(path) for path in read_options(call.arguments, valued).operands[:most]]


def _permitted(call: Call) -> list[Write]:
    """The mode may look like an option, as in `chmod -x`."""
    words = [word for word in call.arguments if not re.fullmatch(r"-[Rfvch]+|--.*", word)]
    return [Write(path, keeps_text=True) for path in words[1:]]


def _output(*names: str) -> Callable[[Call], list[Write]]:
    def writes(call: Call) -> list[Write]:
        options = read_options(call.arguments, " ".join([*names, "-X", "-H", "-d"]))
        return [Write(path) for path in options.values(*names) if path != "-"]

    return writes


def _teed(call: Call) -> list[Write]:
    options = read_options(call.arguments)
    partial = options.has("-a", "--append") or not is_known(call.stdin)
    return [Write(path, call.stdin, partial) for path in options.operands]


def _copied(call: Call) -> Iterator[Write]:
    valued = "-e --exclude --include" if call.program == "rsync" else "-t -S -m -o -g --target-directory"
    # PowerShell's `-Path` is no cluster that holds `-t`.
    options = read_options(call.arguments, "" if call.program.endswith("-item") else valued)
    folders = options.values("-t", "--target-directory")
    *sources, target = options.operands + folders[-1:] or [""]
    if call.program == "ln" and not sources:
        sources, target = [target], "."
    if call.program == "rsync" and ":" in target[2:]:
        return
    into = folders or len(sources) > 1 or target.endswith("/") or os.path.isdir(locate(target, call.cwd))
    for source in sources:
        if call.program.endswith(("mv", "move-item")):
            yield Write(source, removes=True)
        contents_only = source.endswith("/.") or (call.program == "rsync" and source.endswith("/"))
        for path in _matching(locate(source, call.cwd)):
            nested = into and not contents_only and not options.has("-T")
            copy = os.path.join(target, os.path.basename(path)) if nested else target
            yield Write(copy)
            yield from (
                Write(copy + p[len(path) :], within=True) for p in entries_below(path) if os.path.isfile(p)
            )


def _edited_in_place(call: Call) -> list[Write]:
    # BSD sed takes the backup's ending as a word of its own, which is usually empty.
    words = ["-i" if word.startswith("-i") else word for word in call.arguments if word]
    options = read_options(words, "-e -f --expression --file" if "sed" in call.program else "-e -E -I -M")
    if not options.has("-i", "--in-place"):
        return []
    scripts = options.values("-e", "-f", "--expression", "--file") or options.values("-E")
    files = options.operands if scripts else options.operands[1:]
    script = "\n".join(scripts or options.operands[:1])
    # Only what a script puts in counts as new: `s/banned/fine/` takes forbidden text out.
    replacements = re.findall(r"\bs([/|#,@:])(?:\\.|(?!\1)[^\\])*\1((?:\\.|(?!\1)[^\\])*)\1", script)
    inserted = re.findall(r"(?m)(?:^|[\d$/])[aic][\\ ]\s*(.+)", script)
    added = "\n".join([*(new.replace("\\", "") for _, new in replacements), *inserted])
    return [Write(path, added + UNKNOWN, partial=True) for path in files]


def _restored(call: Call) -> Iterator[Write]:
    options = read_options(call.arguments, "-b -B -s --source --orphan")
    if options.has("--staged", "-S") and not options.has("--worktree", "-W"):
        return
    paths, sources = options.operands, options.values("-s", "--source")
    if call.program == "git checkout" and "--" in call.arguments:
        paths = list(call.arguments[call.arguments.index("--") + 1 :])
    elif call.program == "git checkout" and paths and not os.path.lexists(locate(paths[0], call.cwd)):
        paths = paths[1:]  # The first is a branch.
    sources += options.operands[: len(options.operands) - len(paths)]
    # Going back to what is committed is how an agent undoes a change that a guard forbids.
    from_elsewhere = set(sources) - {"HEAD", "@"}
    for place in (locate(path, call.cwd) for path in paths):
        if from_elsewhere or options.has("--ours", "--theirs") or TEAM_FOLDER in place.split(os.sep):
            yield Write(place)
        if from_elsewhere:
            yield from (Write(file, within=True) for file in entries_below(place) if os.path.isfile(file))


def _patched(call: Call) -> Iterator[Write]:
    if {"--check", "--dry-run", "--stat"} & set(call.arguments):
        return
    header = r"(?m)^(?:\+\+\+|---) (?:[ab]/)?([^\t\r\n]+).*"
    pieces = re.split(header, call.stdin)
    for path, hunks in zip(pieces[1::2], pieces[2::2], strict=True):
        yield Write(path, "\n".join(re.findall(r"(?m)^\+(.*)", hunks)) + UNKNOWN, partial=True)


WRITERS: dict[str, Callable[[Call], Iterable[Write]]] = {
    **dict.fromkeys(("rm", "unlink", "shred", "trash", "rimraf", "git rm", "remove-item"), _removed),
    **dict.fromkeys(("del", "rd", "rmdir"), _removed_by_cmd),
    **dict.fromkeys(("cp", "mv", "ln", "install", "rsync", "git mv", "copy-item", "move-item"), _copied),
    **dict.fromkeys(("sed", "gsed", "perl"), _edited_in_place),
    **dict.fromkeys(("git checkout", "git restore"), _restored),
    **dict.fromkeys(("patch", "git apply"), _patched),
    **dict.fromkeys(("tee", "sponge"), _teed),
    "touch": _changed("-d -r -t --date --reference"),
    "truncate": _changed("-s -r --size --reference"),
    **dict.fromkeys(("set-content", "add-content", "out-file"), _changed(most=1)),
    **dict.fromkeys(("chmod", "chown"), _permitted),
    "curl": _output("-o", "--output"),
    "wget": _output("-O", "--output-document"),
    "sort": _output("-o", "--output"),
    "dd": lambda call: [Write(word[3:]) for word in call.arguments if word.startswith("of=")],
}
