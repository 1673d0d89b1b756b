"""Finds JavaScript and TypeScript modules as bundlers and the TypeScript compiler do."""

import re
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from moorline.code.language import Statement, language_name
from moorline.code.languages.javascript_aliases import FrameworkAliases, framework_aliases
from moorline.code.resolver import UNRESOLVED, Resolution, Resolver, internal, outside, strings, table
from moorline.code.snapshot import join, tracked_cache
from moorline.code.sources import parents

_STANDARD = """
    assert async_hooks buffer child_process cluster console constants crypto dgram diagnostics_channel dns
    domain events fs http http2 https inspector module net os path perf_hooks process punycode querystring
    readline repl stream string_decoder sys timers tls trace_events tty url util v8 vm wasi worker_threads
    zlib bun
"""
_RUNTIMES = ("node:", "bun:", "cloudflare:")
_ENDINGS = (".ts", ".tsx", ".d.ts", ".js", ".jsx", ".mjs", ".cjs", ".json")
# TypeScript code names the file that will be compiled from the one it means.
_COMPILED_FROM = {
    "js": (".ts", ".tsx", ".d.ts"),
    "jsx": (".tsx", ".ts"),
    "mjs": (".mts", ".d.mts"),
    "cjs": (".cts", ".d.cts"),
}
_BUILD_FOLDER = r"^(?:\./)?(?:dist|build|lib|out)/(?:(?:types|esm|cjs|es|src)/)?"
_LONGEST_EXTENDS = 16


class _TsconfigPaths(NamedTuple):
    """From a tsconfig. Both folders are repository paths."""

    paths: Mapping[str, Any] = {}
    paths_folder: str = ""
    base_url: str | None = None


class NodeResolver(Resolver):
    has_aliases = True

    def resolve(self, path: str, statement: Statement) -> Resolution:
        return self._resolve(join(path, "../file"), statement.spec)

    @tracked_cache
    def _resolve(self, path: str, spec: str) -> Resolution:
        """Where a module is depends on the importing file's folder alone."""
        if target := self._find(path, spec):
            return internal(target)
        if by_framework := self._resolve_by_framework(path, spec.partition("?")[0]):
            return by_framework
        package = _package(spec.removeprefix("npm:").removeprefix("jsr:"))
        if spec.startswith(_RUNTIMES) or package in _STANDARD.split():
            return outside(package.removeprefix("node:"), is_standard=True)
        if not re.match(r"@?\w", spec) or self._is_ours(path, spec):
            return UNRESOLVED
        return outside(package)

    def _resolve_by_framework(self, path: str, spec: str) -> Resolution | None:
        """Try the aliases of each package above the file, nearest first."""
        for aliases in map(self._framework_aliases, parents(path)):
            for place in _mapped(aliases.paths, spec):
                if target := self._module(place):
                    return internal(target)
                if "node_modules" not in place:
                    return UNRESOLVED
            for package in _mapped(aliases.provided, spec):
                return outside(package)
        return None

    @tracked_cache
    def _framework_aliases(self, folder: str) -> FrameworkAliases:
        return framework_aliases(self, folder)

    def follow(self, path: str, spec: str, parts: Sequence[str]) -> Iterator[tuple[str, Sequence[str]]]:
        return _names_in(self._find(join(path, "../file"), spec), path, parts)

    def follow_aliases(
        self, path: str, spec: str, parts: Sequence[str]
    ) -> Iterator[tuple[str, Sequence[str]]]:
        for target in self._resolve(join(path, "../file"), spec).targets:
            yield from _names_in(target, path, parts)

    @tracked_cache
    def _find(self, path: str, spec: str) -> str | None:
        return next(filter(None, map(self._module, self._places(path, spec.partition("?")[0]))), None)

    def _places(self, path: str, spec: str) -> Iterator[str]:
        if spec.partition("/")[0] in (".", ".."):
            place = join(path.rpartition("/")[0], spec)
            yield f"{place}/" if spec.endswith(("/", ".")) else place
            return
        for aliases in self._aliases_for(path):
            base = aliases.paths_folder if aliases.base_url is None else aliases.base_url
            yield from (join(base, target) for target in _mapped(aliases.paths, spec))
            if aliases.base_url is not None:
                yield join(aliases.base_url, spec)
        yield from (join(root, spec) for root in self.snapshot.roots)
        if spec.startswith("#"):
            folder = self.home(path, "package.json")
            yield from _with_sources(folder, _mapped(table(self._manifest(folder), "imports"), spec))
        elif (home := self._workspace(path, _package(spec))) is not None:
            yield from self._entry_points(home, "." + spec[len(_package(spec)) :])

    def _is_ours(self, path: str, spec: str) -> bool:
        """Return True if an import that found no file was meant for the repository."""
        patterns = [{k: v for k, v in a.paths.items() if k != "*"} for a in self._aliases_for(path)]
        aliased = [target for paths in patterns for target in _mapped(paths, spec)]
        if any("node_modules" not in target for target in aliased):
            return True
        return self._workspace(path, _package(spec)) is not None

    def _module(self, place: str) -> str | None:
        if place.startswith("..") or "node_modules" in place.split("/"):
            return None
        folder = place.rstrip("/")
        if file := self._file(place):
            return file
        if not self.snapshot.is_folder(folder):
            return None
        return next(
            filter(None, map(self._file, [*self._entry_points(folder, "."), join(folder, "index")])), None
        )

    def _file(self, place: str) -> str | None:
        stem, _, ending = place.rpartition(".")
        sources = [stem + source for source in _COMPILED_FROM.get(ending, ())]
        # Beside its hand-written declarations, the file that runs is the one that matters.
        candidates = [*(source for source in sources if ".d." not in source[len(stem) :]), place, *sources]
        return self.first_file([*candidates, *(place + added for added in _ENDINGS)])

    def _entry_points(self, folder: str, subpath: str) -> Iterator[str]:
        manifest = self._manifest(folder)
        exports = manifest.get("exports")
        if not (isinstance(exports, dict) and any(key.startswith(".") for key in exports)):
            exports = {".": exports}
        targets = _mapped(exports, subpath)
        if subpath == ".":
            targets += strings([manifest.get(key) for key in ("source", "main", "module", "types")])
            targets += ["index", "src/index"] if manifest else []
        else:
            targets += [subpath, f"src/{subpath}"]
        return _with_sources(folder, targets)

    def _manifest(self, folder: str) -> dict[str, Any]:
        return self.document(join(folder, "package.json"))

    def _workspace(self, path: str, package: str) -> str | None:
        """The folder of the repository's own package of that name."""
        for folder in parents(path):
            if package in (packages := self._packages_under(folder)):
                return packages[package]
        return None

    @tracked_cache
    def _packages_under(self, folder: str) -> dict[str, str]:
        manifest = self._manifest(folder)
        pnpm = self.snapshot.text(join(folder, "pnpm-workspace.yaml"))
        listed = "".join(re.findall(r"(?m)^packages:(.*(?:\n(?:[\s#-].*)?)*)", pnpm))
        patterns = [
            *strings(manifest.get("workspaces")),
            *re.findall(r"[!\w.*][^\s,\]'\"]*", re.sub("#.*", "", listed)),
        ]
        left_out = [join(folder, pattern[1:]) for pattern in patterns if pattern.startswith("!")]
        homes = [home for pattern in patterns for home in self._matching(folder, pattern.split("/"))]
        homes = [home for home in homes if not any(fnmatchcase(home, pattern) for pattern in left_out)]
        # A package can import itself by name only through its `exports`.
        homes += [folder] if "exports" in manifest else []
        packages = {str(self._manifest(home).get("name")): home for home in homes if self._manifest(home)}
        for group in ("dependencies", "devDependencies"):
            for name, version in table(manifest, group).items():
                if str(version).startswith(("file:", "link:")):
                    packages[name] = join(folder, version[5:])
        return {name: home for name, home in packages.items() if self.snapshot.is_folder(home)}

    def _matching(self, folder: str, pattern: list[str]) -> Iterator[str]:
        if not pattern:
            yield folder
        elif "*" not in pattern[0]:
            yield from self._matching(join(folder, pattern[0]), pattern[1:])
        else:
            for name in self.snapshot.names_in(folder, folders=True):
                is_hidden = name == "node_modules" or (name[0] == "." and pattern[0][0] != ".")
                if not is_hidden and fnmatchcase(name, pattern[0]):
                    yield from self._matching(inner := join(folder, name), pattern[1:])
                    if pattern[0] == "**" and inner.count("/") < 6:
                        yield from self._matching(inner, pattern)

    def _aliases_for(self, path: str) -> list[_TsconfigPaths]:
        """Those of the nearest tsconfig, then of the projects in its folder that it refers to."""
        configs = (
            join(folder, name) for folder in parents(path) for name in ("tsconfig.json", "jsconfig.json")
        )
        return self._aliases(self.first_file(configs) or "")

    @tracked_cache
    def _aliases(self, config: str) -> list[_TsconfigPaths]:
        folder = config.rpartition("/")[0]
        others = [join(folder, other) for other in strings(self.document(config).get("references"))]
        beside = [other for other in others if other.rpartition("/")[0] == folder]
        return [self._read_aliases(each, _TsconfigPaths(), ()) for each in (config, *beside)]

    def _read_aliases(self, config: str, aliases: _TsconfigPaths, heirs: tuple[str, ...]) -> _TsconfigPaths:
        if config in heirs or len(heirs) > _LONGEST_EXTENDS:
            return aliases
        folder, document = config.rpartition("/")[0], self.document(config)
        for spec in strings(document.get("extends")):
            home = None if spec.startswith(".") else self._workspace(config, _package(spec))
            place = join(folder, spec) if home is None else join(home, spec[len(_package(spec)) :])
            for parent in filter(
                self.snapshot.is_file, (place, f"{place}.json", join(place, "tsconfig.json"))
            ):
                # A generated file, such as SvelteKit's, is in some clones only, and all must give one answer.
                if not self.snapshot.ignores(parent):
                    aliases = self._read_aliases(parent, aliases, (*heirs, config))
        options = table(document, "compilerOptions")
        # `${configDir}` is the folder of the tsconfig that the search began with.
        first = "../" * config.count("/") + (heirs or (config,))[0].rpartition("/")[0] + "/"
        if isinstance(base_url := options.get("baseUrl"), str):
            aliases = aliases._replace(base_url=join(folder, base_url.replace("${configDir}", first)))
        if paths := table(options, "paths"):
            paths = {key: [t.replace("${configDir}", first) for t in strings(paths[key])] for key in paths}
            aliases = aliases._replace(paths=paths, paths_folder=folder)
        return aliases


def _names_in(target: str | None, path: str, parts: Sequence[str]) -> Iterator[tuple[str, Sequence[str]]]:
    """List the names in the module `target` that the file `path` may mean by `parts`."""
    # Following a plain module's names into a component would change its stored fingerprints.
    if target and (language_name(target) != "component" or language_name(path) == "component"):
        yield target, parts
        # A CommonJS module is its own default export.
        yield target, parts[1:] if parts and parts[0] == "default" else ["default", *parts]


def _package(spec: str) -> str:
    if "://" in spec:
        return "/".join(spec.split("/")[:3])
    name = "/".join(spec.split("/")[: 2 if spec.startswith("@") else 1])
    return name[:1] + name[1:].partition("@")[0]


def _mapped(patterns: Mapping[str, Any], spec: str) -> list[str]:
    """The targets of the exact key, or else of the `*` pattern with the longest start."""
    if spec in patterns:
        return strings(patterns[spec])
    for pattern in sorted(patterns, key=lambda pattern: -pattern.find("*")):
        start, star, end = pattern.partition("*")
        if star and spec.startswith(start) and spec[len(start) :].endswith(end):
            middle = spec[len(start) : len(spec) - len(end)]
            return [target.replace("*", middle) for target in strings(patterns[pattern])]
    return []


def _with_sources(folder: str, targets: list[str]) -> Iterator[str]:
    """A manifest names built files. Their sources come first: they are there whether or not it was built."""
    for target in targets:
        source, built = re.subn(_BUILD_FOLDER, "src/", target)
        if built:
            yield join(folder, re.sub(r"(\.d)?\.[cm]?[jt]s$", "", source))
    yield from (join(folder, target) for target in targets)
