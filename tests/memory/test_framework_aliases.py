"""A memory's constants and callees are followed through a framework's aliases, in the same way in every clone."""

import pytest

from moorline.code.fingerprints import Fingerprints
from moorline.code.indirect import IndirectUses

LIBRARY = "export const MAX = 3\nexport const OTHER = 5\nexport function post() { return 7 }\n"
HOOK = "import {{ MAX, post }} from '{}'\nexport function send() {{ return post(MAX) }}\n"
SVELTEKIT = {
    "package.json": '{"devDependencies": {"@sveltejs/kit": "2"}}',
    "tsconfig.json": '{"extends": "./.svelte-kit/tsconfig.json"}',
    ".gitignore": ".svelte-kit\n",
}
GENERATED = {".svelte-kit/tsconfig.json": '{"compilerOptions": {"paths": {"$lib/*": ["../src/lib/*"]}}}'}
VITE = "export default {{ resolve: {{ alias: {{ '@': path.resolve(__dirname, '{}') }} }} }}"
FRAMEWORKS = {
    "SvelteKit": (SVELTEKIT, "$lib/limits"),
    "SvelteKit, built": (SVELTEKIT | GENERATED, "$lib/limits"),
    "Nuxt": ({"nuxt.config.ts": "export default {}"}, "~/src/lib/limits"),
    "Deno": ({"deno.json": '{"imports": {"lib/": "./src/lib/"}}'}, "lib/limits.ts"),
    "Vite": ({"vite.config.ts": VITE.format("src/lib")}, "@/limits"),
    "webpack": (
        {"webpack.config.js": "module.exports = { resolve: { alias: { l: './src/lib' } } }"},
        "l/limits",
    ),
}


def remember(repo, settings, spec):
    """Save a memory on `send`, and return a function that gives its verdict after an edit of the library."""
    repo.write({**settings, "src/lib/limits.ts": LIBRARY, "src/hook.ts": HOOK.format(spec)})
    repo.commit()
    memories = repo.open().memory
    saved = memories.remember("Sending will post the max.", anchors=["src/hook.ts::send"])

    def verdict(old="", new=""):
        repo.write({"src/lib/limits.ts": LIBRARY.replace(old, new)})
        return memories.get(saved.id).verdict

    return verdict


@pytest.mark.parametrize(("settings", "spec"), FRAMEWORKS.values(), ids=FRAMEWORKS)
def test_constants_and_callees_are_followed(empty_repo, settings, spec):
    verdict = remember(empty_repo, settings, spec)
    assert [verdict(), verdict("5", "6"), verdict("3", "4"), verdict("7", "8"), verdict()] == [
        *("fresh", "fresh", "stale", "suspect", "fresh")
    ]


def test_an_alias_that_is_pointed_elsewhere_counts(empty_repo):
    verdict = remember(empty_repo, *FRAMEWORKS["Vite"])
    empty_repo.write({"same/limits.ts": LIBRARY, "other/limits.ts": LIBRARY.replace("3", "4")})
    assert verdict() == "fresh"
    for folder, expected in [("same", "fresh"), ("other", "stale")]:
        empty_repo.write({"vite.config.ts": VITE.format(folder)})
        assert verdict() == expected


def test_a_callee_counts_with_its_own_aliased_constants(empty_repo):
    between = (
        "import { MAX as N } from '@/limits'\nexport const MAX = 1\nexport function post() { return N }\n"
    )
    verdict = remember(empty_repo, FRAMEWORKS["Vite"][0] | {"src/post.ts": between}, "./post")
    assert [verdict("5", "6"), verdict("3", "4")] == ["fresh", "suspect"]


def test_a_stamp_from_a_built_clone_holds_in_a_fresh_one(empty_repo):
    verdict = remember(empty_repo, *FRAMEWORKS["SvelteKit, built"])
    (empty_repo.root / ".svelte-kit/tsconfig.json").unlink()
    assert verdict() == "fresh"


def test_a_stamp_from_a_fresh_clone_holds_in_a_built_one(empty_repo):
    verdict = remember(empty_repo, *FRAMEWORKS["SvelteKit"])
    empty_repo.write(GENERATED)
    assert verdict() == "fresh"


def test_an_older_stamp_that_went_through_the_generated_tsconfig_holds(empty_repo, monkeypatch):
    stamp = Fingerprints.stamp
    with monkeypatch.context() as older:
        older.setattr(Fingerprints, "stamp", lambda self, *symbol: stamp(self.aliased, *symbol))
        older.setattr(IndirectUses, "stamp", lambda *_: "")
        older.setattr("moorline.code.index.CodeView.claim_facts", lambda *_, **__: "")
        verdict = remember(empty_repo, *FRAMEWORKS["SvelteKit"])
    assert [verdict(), verdict("3", "4"), verdict("7", "8")] == ["fresh", "stale", "suspect"]
