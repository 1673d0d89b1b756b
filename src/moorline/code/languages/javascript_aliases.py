"""Reads the import aliases that frameworks and bundlers define outside a tsconfig.

No settings file is run. An alias counts if its target is a literal path, alone or inside calls such as
`path.resolve(__dirname, "src")` and `fileURLToPath(new URL("./src", import.meta.url))`.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from moorline.code.nodes import Node, field_text, operands, text
from moorline.code.resolver import Resolver, table
from moorline.code.snapshot import join

_SETTINGS_FILE = re.compile(
    r"(vite|vitest|webpack|rspack|vue|astro|svelte|nuxt)(?:\.[\w-]+)?\.config\.[cm]?[jt]s|webpack\.\w+\.[cm]?[jt]s"
)
_DENO_FILES = ("deno.json", "deno.jsonc")
# Calls that only spell a path out, and their arguments that stand for the folder of the settings file.
_PATH_CALLS = re.compile(r"(?:\w+\.)*(?:resolve|join|fileURLToPath|URL|normalizePath|r)")
_OWN_FOLDER = re.compile(r"__dirname|import\.meta\.(?:url|dirname)|process\.cwd\(\)")


class FrameworkAliases(NamedTuple):
    """The aliases of one package. Each pattern has at most one `*`, as in a tsconfig's `paths`."""

    paths: dict[str, str]  # The targets are paths from the repository's root.
    provided: dict[str, str]  # Modules that no file of the repository holds, and the package that gives each.


def framework_aliases(resolver: Resolver, folder: str) -> FrameworkAliases:
    """Return the aliases that the settings files in this folder define."""
    aliases = FrameworkAliases({}, {})
    manifest = resolver.document(join(folder, "package.json"))
    packages = {*table(manifest, "dependencies"), *table(manifest, "devDependencies")}
    settings: dict[str, list[Node]] = {}
    for name in resolver.snapshot.names_in(folder, folders=False):
        match = _SETTINGS_FILE.fullmatch(name)
        file = resolver.snapshot.file(join(folder, name)) if match else None
        if match and file:
            settings.setdefault(match[1] or "webpack", []).extend(file.parsed().roots)
    if "@sveltejs/kit" in packages or "svelte" in settings:
        _add_sveltekit(aliases, folder, [*settings.get("svelte", []), *settings.get("vite", [])])
    if "nuxt" in settings:
        _add_nuxt(aliases, folder, settings["nuxt"], resolver)
    if "@vue/cli-service" in packages:
        _add(aliases, "@", join(folder, "src"))
    for roots in settings.values():
        for name, target in _literal_aliases(roots):
            _add(aliases, name, join(folder, target))
    _add_import_map(aliases, folder, resolver)
    return aliases


def _add(aliases: FrameworkAliases, name: str, target: str) -> None:
    """Add an alias for `name` and all below it. In webpack, a final `$` means only `name` itself."""
    is_exact = len(name) > 1 and name.endswith("$")
    name = name.removesuffix("$") if is_exact else name.removesuffix("/*").rstrip("/")
    target = target.removesuffix("/*")
    aliases.paths[name] = target
    if not is_exact:
        aliases.paths[f"{name}/*"] = f"{target}/*" if target else "*"


def _add_sveltekit(aliases: FrameworkAliases, folder: str, roots: list[Node]) -> None:
    lib = next(filter(None, map(_literal_path, _values_of("lib", roots))), "src/lib")
    _add(aliases, "$lib", join(folder, lib))
    generated = ("$app/*", "$env/*", "$service-worker", "*/$types", "*/$types.js", "*/$types.d.ts")
    aliases.provided.update(dict.fromkeys(generated, "@sveltejs/kit"))


def _add_nuxt(aliases: FrameworkAliases, folder: str, roots: list[Node], resolver: Resolver) -> None:
    # Nuxt 4 keeps the app in `app/`. Nuxt 3 has only a few router files there.
    has_app_folder = any(
        resolver.snapshot.is_file(place) or resolver.snapshot.is_folder(place)
        for place in (
            join(folder, f"app/{name}") for name in ("app.vue", "pages", "components", "composables")
        )
    )
    configured = next(filter(None, map(_literal_path, _values_of("srcDir", roots))), None)
    source = join(folder, configured or ("app" if has_app_folder else ""))
    targets = {"~": source, "@": source, "~~": folder, "@@": folder}
    targets |= {"#shared": join(folder, "shared"), "#server": join(folder, "server")}
    for name, target in targets.items():
        _add(aliases, name, target)
    # Nuxt and its modules generate `#imports`, `#app`, `#components` and any number of others.
    aliases.provided["#*"] = "nuxt"


def _add_import_map(aliases: FrameworkAliases, folder: str, resolver: Resolver) -> None:
    """Add Deno's `imports`, which are in its settings or in the file that `importMap` names."""
    path = resolver.first_file(join(folder, name) for name in _DENO_FILES)
    if path is None:
        return
    separate = resolver.document(path).get("importMap")
    if isinstance(separate, str):
        path = join(folder, separate)
    for name, target in table(resolver.document(path), "imports").items():
        if not isinstance(target, str):
            continue
        pattern = f"{name}*" if name.endswith("/") else name
        if target.startswith((".", "/")):
            place = join(path.rpartition("/")[0], target)
            aliases.paths[pattern] = f"{place}/*".lstrip("/") if name.endswith("/") else place
        elif not re.match(r"@?\w", name):  # Such as `$std/`. Any other name already reads as a package's.
            aliases.provided[pattern] = name.rstrip("/")


def _literal_aliases(roots: list[Node]) -> Iterator[tuple[str, str]]:
    """Yield the name and path of each entry of `alias: {name: path}` or `alias: [{find, replacement}]`."""
    for value in _values_of("alias", roots):
        if value.type == "object":
            entries = list(_properties(value).items())
        else:
            listed = [_properties(item) for item in operands(value)]
            entries = [
                (_string(item["find"]) or "", item["replacement"])
                for item in listed
                if {"find", "replacement"} <= item.keys()
            ]
        for name, target in entries:
            path = _literal_path(target)
            # A bare name may be another package, as in `react: "preact/compat"`.
            is_bare_name = _string(target) is not None and not re.match(r"[./]|src\b", path or "")
            if name and path is not None and not is_bare_name:
                yield name, path


def _values_of(key: str, roots: list[Node]) -> Iterator[Node]:
    """Yield the value of every property or variable of this name, at any depth."""
    pending = list(roots)
    while pending:
        node = pending.pop()
        value = node.child_by_field_name("value") if node.type in ("pair", "variable_declarator") else None
        if value and (field_text(node, "key") or field_text(node, "name")).strip("\"'") == key:
            yield value
        pending += reversed(node.named_children)


def _properties(node: Node) -> dict[str, Node]:
    pairs = [pair for pair in operands(node) if pair.type == "pair"]
    return {field_text(pair, "key").strip("\"'"): pair.named_children[-1] for pair in pairs}


def _string(node: Node) -> str | None:
    is_literal = node.type == "string" or (node.type == "template_string" and "${" not in text(node))
    return text(node)[1:-1] if is_literal else None


def _literal_path(node: Node) -> str | None:
    """Return the path that an expression spells, from the settings file's folder, or None if it is computed."""
    if _OWN_FOLDER.fullmatch(text(node)):
        return ""
    if node.type == "template_string" and "${" in text(node):
        start = re.match(rf"`\$\{{(?:{_OWN_FOLDER.pattern})\}}", text(node))
        rest = text(node)[start.end() : -1] if start else "${"
        return None if "${" in rest else rest
    if node.type == "member_expression" and field_text(node, "property") == "pathname":
        return _literal_path(node.named_children[0])
    is_path_call = node.type in ("call_expression", "new_expression") and _PATH_CALLS.fullmatch(
        text(node.named_children[0])
    )
    if not is_path_call:
        return _string(node)
    pieces = [_literal_path(argument) for argument in operands(node.child_by_field_name("arguments"))]
    return None if None in pieces else "/".join(filter(None, pieces))
