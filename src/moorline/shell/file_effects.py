"""The files that a call would write, move or delete."""

import os
import re
from collections.abc import Callable, Iterable, Iterator

from moorline.core.workspace import TEAM_FOLDER
from moorline.shell.commands import (
    PIPE,
    UNKNOWN,
    Call,
    git_call,
    is_known,
    locate,
    read_options,
    some_file_in,
)
from moorline.shell.formatters import formatted_files
from moorline.shell.writes import Write, entries_below, paths_matching

# Takes a call of one program, and returns its writes. Their paths may still be relative.
_Effects = Callable[[Call], Iterable[Write]]

_SED_REPLACEMENT = re.compile(r"\bs([/|#,@:])(?:\\.|(?!\1)[^\\])*\1(?P<new>(?:\\.|(?!\1)[^\\])*)\1")
_SED_INSERTION = re.compile(r"(?m)(?:^|[\d$/])[aic][\\ ]\s*(.+)")


def writes_of(call: Call) -> Iterator[Write]:
    """Yield a call's writes. Their paths are as typed, so they may be patterns or folders: see `each_file`."""
    writes = [
        Write(
            redirect.target,
            redirect.text,
            partial=redirect.append or not is_known(redirect.text),
            copied_from=_file_printed_by(call.parent),
        )
        for redirect in call.redirects
    ]
    if call.program == "git":
        git = git_call(call)
        call = git._replace(program=" ".join(["git", *git.arguments[:1]]), arguments=git.arguments[1:])
    if not call.program.startswith("git ") or call.program in _EFFECTS:
        writes += _EFFECTS.get(call.program, formatted_files)(call)
    for write in writes:
        if write.path and not write.path.startswith(("/dev/", PIPE)):
            yield write._replace(path=locate(write.path, call.cwd))


def changes_files(program: str) -> bool:
    """Return True for a program whose job is to write, move or delete the files that it is given."""
    return program in _EFFECTS


def _file_printed_by(call: Call | None) -> str:
    """Return the file in `cat FILE`, or "" for any other call."""
    is_cat = call is not None and call.program == "cat" and len(call.arguments) == 1
    return locate(call.arguments[0], call.cwd) if call and is_cat else ""


def _remove(call: Call) -> list[Write]:
    options = read_options(call.arguments, "-n -s" if call.program == "shred" else "")
    if call.program == "git rm" and options.has("--cached", "--dry-run", "-n"):
        return []
    return [Write(path, removes=True) for path in options.operands]


def _remove_in_cmd(call: Call) -> list[Write]:
    """Read `del` and `rmdir`, whose switches look like paths. Without `/s`, `rmdir` deletes no file."""
    is_recursive = any(word.lower() in ("/s", "//s", "-recurse") for word in call.arguments)
    if call.program == "rmdir" and not is_recursive:
        return []
    words = [word for word in call.arguments if not re.fullmatch(r"//?[A-Za-z]", word)]
    return [Write(path, removes=True) for path in read_options(words).operands]


def _write_operands(valued: str = "", operands: slice = slice(None)) -> _Effects:
    """Return the effects of a program that writes its operands, or a slice of them."""
    return lambda call: [Write(path) for path in read_options(call.arguments, valued).operands[operands]]


def _write_option(*names: str) -> _Effects:
    """Return the effects of a program that writes the file which one of these options names."""

    def effects(call: Call) -> list[Write]:
        options = read_options(call.arguments, " ".join([*names, "-X", "-H", "-d"]))
        return [Write(path) for path in options.values(*names) if path != "-"]

    return effects


def _change_permissions(call: Call) -> list[Write]:
    # The mode may look like an option, as in `chmod -x`, so only the real options are left out.
    mode_and_paths = [word for word in call.arguments if not re.fullmatch(r"-[Rfvch]+|--.*", word)]
    return [Write(path, keeps_meaning=True) for path in mode_and_paths[1:]]


def _touch(call: Call) -> list[Write]:
    paths = read_options(call.arguments, "-d -r -t --date --reference").operands
    return [Write(path, keeps_meaning=True) for path in paths]


def _tee(call: Call) -> list[Write]:
    options = read_options(call.arguments)
    partial = options.has("-a", "--append") or not is_known(call.stdin)
    return [Write(path, call.stdin, partial) for path in options.operands]


def _copy_or_move(call: Call) -> Iterator[Write]:
    """Read `cp`, `mv`, `ln`, `install`, `rsync` and their PowerShell forms."""
    valued = "-e --exclude --include" if call.program == "rsync" else "-t -S -m -o -g --target-directory"
    # PowerShell's `-Path` is no cluster that holds `-t`.
    options = read_options(call.arguments, "" if call.program.endswith("-item") else valued)
    target_folders = options.values("-t", "--target-directory")
    *sources, target = options.operands + target_folders[-1:] or [""]
    if call.program == "ln" and not sources:
        sources, target = [target], "."
    is_remote = call.program == "rsync" and ":" in target[2:]
    if is_remote or options.has("--dry-run") or (call.program in ("rsync", "git mv") and options.has("-n")):
        return
    keeps_existing = call.program == "cp" and options.has("-n", "--no-clobber")
    target_is_folder = (
        bool(target_folders)
        or len(sources) > 1
        or target.endswith("/")
        or os.path.isdir(locate(target, call.cwd))
    )
    for source in sources:
        if call.program.endswith(("mv", "move-item")):
            yield Write(source, removes=True)
        contents_only = source.endswith("/.") or (call.program == "rsync" and source.endswith("/"))
        goes_inside = target_is_folder and not contents_only and not options.has("-T")
        for path in paths_matching(locate(source, call.cwd)):
            copy = os.path.join(target, os.path.basename(path)) if goes_inside else target
            if not (keeps_existing and os.path.isfile(locate(copy, call.cwd))):
                yield Write(copy, copied_from=path)
            for file in filter(os.path.isfile, entries_below(path)):
                yield Write(copy + file.removeprefix(path), within=True)


def _sed_in_place(call: Call) -> list[Write]:
    """Read `sed -i`, `perl -i` and `ruby -i`."""
    # BSD sed takes the backup's ending as a word of its own, which is usually empty.
    words = ["-i" if word.startswith("-i") else word for word in call.arguments if word]
    options = read_options(words, "-e -f --expression --file" if "sed" in call.program else "-e -E -I -M -r")
    if not options.has("-i", "--in-place"):
        return []
    scripts = options.values("-e", "-f", "--expression", "--file") or options.values("-E")
    files = options.operands if scripts else options.operands[1:]
    script = "\n".join(scripts or options.operands[:1])
    # Only what a script puts in counts as new: `s/banned/fine/` takes forbidden text out.
    replacements = [found["new"].replace("\\", "") for found in _SED_REPLACEMENT.finditer(script)]
    added = "\n".join([*replacements, *_SED_INSERTION.findall(script)])
    return [Write(path, added + UNKNOWN, partial=True) for path in files]


def _awk_in_place(call: Call) -> list[Write]:
    options = read_options(call.arguments, "-i -f -e -v -F --include --file --source --assign")
    if not any(name.startswith("inplace") for name in options.values("-i", "--include")):
        return []
    words = options.operands if options.has("-f", "-e", "--file", "--source") else options.operands[1:]
    return [Write(word) for word in words if not re.match(r"\w+=", word)]


def _scripted_edit(call: Call) -> list[Write]:
    """Read `ed`, `ex` and `vim`. They are taken to write only if their commands hold `w`, `wq` or `x`."""
    options = read_options(call.arguments, "-c --cmd -u")
    commands = [*options.values("-c"), *(word for word in options.operands if word.startswith("+"))]
    if not re.search(r"(?m)(?:^|[|+:]) *(?:wq?a?|x)!?$", "\n".join([*commands, call.stdin])):
        return []
    return [Write(path) for path in options.operands if path not in commands]


def _unpack(call: Call) -> list[Write]:
    """Read `tar -x` and `unzip`, which write files of unknown names into a folder."""
    options = read_options(call.arguments, "-C -d -f --directory --file")
    extracts = options.has("-x", "--extract") or re.fullmatch(r"x[a-zJ]*", "".join(call.arguments[:1]))
    if call.program == "tar" and not extracts:
        return []
    return [Write(some_file_in(folder, call.cwd)) for folder in options.values("-C", "-d", "--directory")]


def _git_restore(call: Call) -> Iterator[Write]:
    """Read `git restore` and `git checkout`.

    Going back to what is committed is no write: it is how an agent undoes a change that a guard forbids.
    """
    options = read_options(call.arguments, "-b -B -s --source --orphan")
    if options.has("--staged", "-S") and not options.has("--worktree", "-W"):
        return
    paths = options.operands
    if call.program == "git checkout" and "--" in call.arguments:
        paths = list(call.arguments[call.arguments.index("--") + 1 :])
    elif call.program == "git checkout" and paths and not os.path.lexists(locate(paths[0], call.cwd)):
        paths = paths[1:]  # The first is a branch.
    revisions = options.values("-s", "--source") + options.operands[: len(options.operands) - len(paths)]
    from_other_revision = any(revision not in ("HEAD", "@") for revision in revisions)
    for place in (locate(path, call.cwd) for path in paths):
        # In Moorline's own folder, even going back would undo a person's uncommitted rule.
        if from_other_revision or options.has("--ours", "--theirs") or TEAM_FOLDER in place.split(os.sep):
            yield Write(place, from_git=True)
        if from_other_revision:
            files = filter(os.path.isfile, entries_below(place))
            yield from (Write(file, within=True, from_git=True) for file in files)


def _patch(call: Call) -> Iterator[Write]:
    """Read a patch that is given on standard input."""
    if {"--check", "--dry-run", "--stat"} & set(call.arguments):
        return
    pieces = re.split(r"(?m)^(?:\+\+\+|---) (?:[ab]/)?([^\t\r\n]+).*", call.stdin)
    for path, hunks in zip(pieces[1::2], pieces[2::2], strict=True):
        yield Write(path, "\n".join(re.findall(r"(?m)^\+(.*)", hunks)) + UNKNOWN, partial=True)


_EFFECTS: dict[str, _Effects] = {
    **dict.fromkeys(
        ("rm", "unlink", "shred", "trash", "rimraf", "del-cli", "git rm", "remove-item"), _remove
    ),
    **dict.fromkeys(("del", "rd", "rmdir"), _remove_in_cmd),
    **dict.fromkeys(
        ("cp", "mv", "ln", "install", "rsync", "git mv", "copy-item", "move-item"), _copy_or_move
    ),
    **dict.fromkeys(("sed", "gsed", "perl", "ruby"), _sed_in_place),
    **dict.fromkeys(("awk", "gawk"), _awk_in_place),
    **dict.fromkeys(("git checkout", "git restore"), _git_restore),
    **dict.fromkeys(("patch", "git apply"), _patch),
    **dict.fromkeys(("tee", "sponge"), _tee),
    **dict.fromkeys(("set-content", "add-content", "out-file"), _write_operands(operands=slice(1))),
    **dict.fromkeys(("chmod", "chown"), _change_permissions),
    **dict.fromkeys(("ed", "ex", "vi", "vim", "nvim"), _scripted_edit),
    **dict.fromkeys(("tar", "unzip"), _unpack),
    "sd": _write_operands("-f -n --flags", operands=slice(2, None)),
    "touch": _touch,
    "truncate": _write_operands("-s -r --size --reference"),
    "curl": _write_option("-o", "--output"),
    "wget": _write_option("-O", "--output-document"),
    "sort": _write_option("-o", "--output"),
    "dd": lambda call: [Write(word.removeprefix("of=")) for word in call.arguments if word.startswith("of=")],
}
