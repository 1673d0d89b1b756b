"""A first policy, which describes the imports as they are."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable

import tomlkit

from moorline.architecture.mapping import components, map_of
from moorline.architecture.violations import in_cycles
from moorline.base.errors import Refused
from moorline.base.toml_schema import VERSION
from moorline.code.graph import cycles
from moorline.code.naming import is_test
from moorline.code.values import ImportGraph

_HEAD = f"""\
# What may import what. Drafted from the imports as they are, so it passes: now take out what you do not want.
# Patterns are written as in .gitignore. `moorline arch validate` explains mistakes.
version = {VERSION}

# "review" warns. "strict" fails the check, and stops an agent's edit before it lands.
mode = "review"

# max_files = 40  # The most files that one change may touch.
"""
_LAYERS = """
# A file belongs to the first layer that matches it. A layer may import itself and the layers that it lists;
# with no may_import it may import anything."""
_EXAMPLES = """
# [[forbidden]]
# from = ["src/billing/**"]
# to = ["src/web/**"]
# indirect = true  # Also through other files.
# reason = "Billing runs without the web server."

# [[needs_tests]]
# paths = ["src/**"]
# tests = ["tests/**"]
"""


def draft(graph: ImportGraph) -> str:
    # Dot folders hold the scripts of editors, agents and CI, which are no part of the design.
    targets = (target for found in graph.imports for target in found.targets)
    hidden = {
        path: m[0] for path in {*graph.files, *targets} if (m := re.match(r"(?:[^/]*/)*?\.[^/]*(?=/)", path))
    }
    graph = graph._replace(
        files=[path for path in graph.files if path not in hidden],
        namespace_only=[path for path in graph.namespace_only if path not in hidden],
        imports=[
            found._replace(targets=tuple(target for target in found.targets if target not in hidden))
            for found in graph.imports
            if found.path not in hidden
        ],
    )
    if not graph.files:
        raise Refused("There are no source files outside dot folders to draft a policy from. Add code first.")
    ignore = _list("ignore", map(_everything_in, sorted(set(hidden.values()))))
    linked = sorted(set(graph.files).difference(graph.namespace_only))
    found = map_of(graph)
    sections = [_HEAD.rstrip(), ignore if hidden else '# ignore = ["**/generated/**"]']
    if linked:
        sections += [
            _LAYERS,
            *_layers(linked, [(edge.from_, edge.to) for edge in found.edges]),
            _cycles(graph),
        ]
    off = "# " if linked else ""
    sections += [
        "",
        *(f"# {note}" for note in found.notes),
        "# The external packages in use. `denied` bans packages, those of the standard library too.",
        f"{off}[[packages]]",
        *(off + line for line in _list("allowed", sorted(found.packages)).split("\n")),
    ]
    return "\n".join([*sections, _EXAMPLES])


def _layers(files: list[str], edges: list[tuple[str, str]]) -> Iterable[str]:
    home = components(files)
    folders = set(home.values())
    for _, target in edges:
        # A style sheet or data file: it falls to the nearest layer above it, or else to the root's.
        folder = target
        while target not in home:
            folder = folder.rpartition("/")[0]
            if not folder or folder in folders:
                home[target] = folder
    folders = set(home.values())
    short = {folder: folder.rpartition("/")[2].strip() or "root" for folder in folders}
    uses = Counter(name.lower() for name in short.values())
    names = {folder: name if uses[name.lower()] == 1 else folder or "/" for folder, name in short.items()}
    imported = defaultdict(set)
    for path, target in edges:
        imported[home[path]].add(home[target])
    with_code = {home[path] for path in files if not is_test(path)} or folders
    # Inner folders go first, since the first match wins.
    for folder in sorted(folders, key=lambda folder: (-folder.count("/"), not folder, folder)):
        lines = ["[[layers]]", f"name = {_quoted(names[folder])}", _list("paths", [_everything_in(folder)])]
        if folder in with_code:
            lines.append(_list("may_import", sorted(names[other] for other in imported[folder] - {folder})))
        yield "\n".join([*lines, ""])


def _everything_in(folder: str) -> str:
    return re.sub(r"[\[\]*\\]|^[!#\s]", "?", folder) + "/**" if folder else "**"


def _cycles(graph: ImportGraph) -> str:
    targets = defaultdict(list)
    for path, target, _ in in_cycles(graph.imports):
        targets[path].append(target)
    if count := sum(map(len, cycles(targets))):
        advice = "To stop new ones, turn this on and run `moorline arch baseline`."
        return f'# {count} files are in import cycles. {advice}\n# [[cycles]]\n# paths = ["**"]'
    return '# There are no import cycles. Keep it so.\n[[cycles]]\npaths = ["**"]'


def _quoted(text: str) -> str:
    return tomlkit.string(text).as_string()


def _list(key: str, items: Iterable[str]) -> str:
    quoted = [_quoted(item) for item in items]
    line = f"{key} = [{', '.join(quoted)}]"
    return line if len(line) <= 100 else "\n".join([f"{key} = [", *(f"    {item}," for item in quoted), "]"])
