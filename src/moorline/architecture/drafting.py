"""Drafts a first policy, which describes the imports as they are."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from moorline.architecture.mapping import MapEdge, components, map_of
from moorline.architecture.violations import cycle_edges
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
_DOT_FOLDER = re.compile(r"(?:[^/]*/)*?\.[^/]*(?=/)")
_MAX_LINE_LENGTH = 100


def draft_policy(graph: ImportGraph) -> str:
    """Return the text of a commented policy that these imports pass."""
    # Dot folders hold the scripts of editors, agents and CI, which are no part of the design.
    dot_folder_of = _dot_folders(graph)
    graph = _without_files(graph, set(dot_folder_of))
    if not graph.files:
        raise Refused("There are no source files outside dot folders to draft a policy from. Add code first.")
    import_map = map_of(graph)
    sections = [_HEAD.rstrip()]
    if dot_folder_of:
        sections.append(_toml_list("ignore", map(_everything_in, sorted(set(dot_folder_of.values())))))
    else:
        sections.append('# ignore = ["**/generated/**"]')
    layered_files = sorted(set(graph.files).difference(graph.namespace_only))
    if layered_files:
        sections += [_LAYERS, *_layer_tables(layered_files, import_map.edges), _cycles_table(graph)]
    sections += ["", *(f"# {note}" for note in import_map.notes)]
    sections.append(
        "# The external packages in use. `denied` bans packages, those of the standard library too."
    )
    packages_table = ["[[packages]]", *_toml_list("allowed", sorted(import_map.packages)).split("\n")]
    # This rule is switched on only where no other could check anything.
    sections += [f"# {line}" for line in packages_table] if layered_files else packages_table
    return "\n".join([*sections, _EXAMPLES])


def _dot_folders(graph: ImportGraph) -> dict[str, str]:
    """Map each file that is inside a dot folder to that folder."""
    targets = {target for found in graph.imports for target in found.targets}
    matches = {path: _DOT_FOLDER.match(path) for path in targets.union(graph.files)}
    return {path: match[0] for path, match in matches.items() if match}


def _without_files(graph: ImportGraph, removed: set[str]) -> ImportGraph:
    return graph._replace(
        files=[path for path in graph.files if path not in removed],
        namespace_only=[path for path in graph.namespace_only if path not in removed],
        imports=[
            found._replace(targets=tuple(target for target in found.targets if target not in removed))
            for found in graph.imports
            if found.path not in removed
        ],
    )


def _layer_tables(files: list[str], edges: list[MapEdge]) -> Iterator[str]:
    folder_of = _layer_folders(files, edges)
    folders = set(folder_of.values())
    names = _layer_names(folders)
    imported = defaultdict(set)
    for edge in edges:
        imported[folder_of[edge.from_]].add(folder_of[edge.to])
    # A layer that holds only tests may import anything.
    restricted = {folder_of[path] for path in files if not is_test(path)} or folders
    # Inner folders go first and the root goes last, since the first match wins.
    for folder in sorted(folders, key=lambda folder: (-folder.count("/"), folder == "", folder)):
        lines = [
            "[[layers]]",
            f"name = {_quoted(names[folder])}",
            _toml_list("paths", [_everything_in(folder)]),
        ]
        if folder in restricted:
            lines.append(
                _toml_list("may_import", sorted(names[other] for other in imported[folder] - {folder}))
            )
        yield "\n".join([*lines, ""])


def _layer_folders(files: list[str], edges: list[MapEdge]) -> dict[str, str]:
    """Map each source file and each imported file to the folder of its layer."""
    folder_of = components(files)
    folders = set(folder_of.values())
    for edge in edges:
        if edge.to not in folder_of:
            # A style sheet or data file belongs to the nearest layer above it, or else to the root's.
            folder = posixpath.dirname(edge.to)
            while folder and folder not in folders:
                folder = posixpath.dirname(folder)
            folder_of[edge.to] = folder
    return folder_of


def _layer_names(folders: set[str]) -> dict[str, str]:
    """Name each layer after its folder, using the whole path where two folders have one name."""
    short = {folder: posixpath.basename(folder).strip() or "root" for folder in folders}
    uses = Counter(name.lower() for name in short.values())
    return {folder: name if uses[name.lower()] == 1 else folder or "/" for folder, name in short.items()}


def _everything_in(folder: str) -> str:
    """Return a pattern for a folder, with `?` for each character that a pattern would misread."""
    if not folder:
        return "**"
    return re.sub(r"[\[\]*\\,]|^[!#\s]", "?", folder) + "/**"


def _cycles_table(graph: ImportGraph) -> str:
    targets = defaultdict(list)
    for edge in cycle_edges(found for found in graph.imports if not found.type_only):
        targets[edge.path].append(edge.target)
    count = sum(len(group) for group in cycles(targets))
    if count:
        advice = "To stop new ones, turn this on and run `moorline arch baseline`."
        return f'# {count} files are in import cycles. {advice}\n# [[cycles]]\n# paths = ["**"]'
    return '# There are no import cycles. Keep it so.\n[[cycles]]\npaths = ["**"]'


def _quoted(text: str) -> str:
    import tomlkit

    return tomlkit.string(text).as_string()


def _toml_list(key: str, items: Iterable[str]) -> str:
    quoted = [_quoted(item) for item in items]
    line = f"{key} = [{', '.join(quoted)}]"
    if len(line) <= _MAX_LINE_LENGTH:
        return line
    return "\n".join([f"{key} = [", *(f"    {item}," for item in quoted), "]"])
