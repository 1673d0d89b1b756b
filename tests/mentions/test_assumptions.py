"""What a memory's text mentions is checked, and so is what its writer gives as absent, users, proof and until."""

import json
import random

import pytest

from moorline import Refused
from moorline.code.sources import Commit, Staged
from moorline.mentions.recognition import mentions_in
from moorline.storage import folder_watch
from tests.interfaces import INTERFACES, connect
from tests.scratch import Repo

PACKAGE = {
    "version": "1.0.0",
    "engines": {"node": ">=18.0.0"},
    "scripts": {"test": "npm run test:unit", "test:unit": "mocha --check-leaks", "deliver": "node ship.js"},
    "devDependencies": {"zod": "^3.22.1", "left-pad": "1.3.0"},
}
FILES = {
    ".gitignore": "dist/\n*.pyc\n",
    "package.json": json.dumps(PACKAGE, indent=2),
    "pyproject.toml": (
        '[project]\nname = "shop"\nversion = "1.0"\nrequires-python = ">=3.10"\ndependencies = ["httpx>=0.27,<1"]\n'
        "\n[tool.ruff]\nline-length = 88\n"
    ),
    "Makefile": "RUNNER = richgo\n\nlint:\n\t$(RUNNER) vet\n\nseed: lint\n\t./scripts/seed.sh\n",
    "Dockerfile": "FROM python:3.10-slim\n",
    ".pre-commit-config.yaml": "repos:\n  - rev: 22.1.0\n    hooks:\n      - id: black\n",
    "tox.ini": "[testenv:typing]\ncommands = mypy\n",
    "go.mod": "module shop\n\ngo 1.21\n\nrequire github.com/spf13/pflag v1.0.5\n",
    "scripts/seed.sh": "echo seeded\n",
    "shop/settings.py": 'import os\n\n\ndef url():\n    return os.environ.get("SHOP_URL", "localhost")\n',
    "shop/api/routes.py": "from shop.webhooks import deliver\n\n\ndef hook(event):\n    return deliver(event)\n",
    ".github/workflows/release.yml": "jobs:\n  build:\n    steps:\n      - run: python -m build\n",
    "tests/test_money.py": "from shop.money import Money\n\n\ndef test_add():\n    assert Money(1).add(Money(2))\n",
}
CALLS_POST = "from shop.webhooks import post\n\n\ndef again(event):\n    return post(event)\n"


@pytest.fixture
def repo(repo):
    repo.write(FILES)
    repo.commit()
    return repo


def apply(repo, change):
    """A change is files to write, a path to delete, or a path with an old and a new text."""
    if isinstance(change, dict):
        repo.write(change)
    elif isinstance(change, str):
        repo.git("rm", "-rqf", change)
    else:
        repo.replace(*change)


# Each row: a text, a change that leaves it true, a change that makes it false, and words of the reason.
CLAIMS = [
    (
        "Seeding is done by scripts/seed.sh.",
        {"scripts/seed.sh": "true\n"},
        "scripts/seed.sh",
        "seed.sh is gone",
    ),
    ("Routes go in `shop/api/`.", {"shop/api/a.pyc": "", "shop/b.py": ""}, "shop/api", "shop/api/ is gone"),
    ("See routes.py for the URLs.", {"shop/api/routes.py": ""}, "shop/api", "routes.py is gone"),
    (
        "Money.add never rounds.",
        ("shop/money.py", "EUR", "EUR"),
        ("shop/money.py", "def add", "def plus"),
        "Money.add",
    ),
    (
        "Run make seed first.",
        ("Makefile", "vet", "vet ."),
        ("Makefile", "seed:", "fill:"),
        "make seed is no longer",
    ),
    (
        "`make lint` needs richgo.",
        ("Makefile", "vet", "vet ."),
        ("Makefile", "richgo", "go"),
        "no longer has richgo",
    ),
    (
        "`npm test` runs mocha.",
        ("package.json", "1.0.0", "1.1.0"),
        ("package.json", "mocha", "jest"),
        "mocha",
    ),
    (
        "The `deliver` script publishes.",
        ("shop/webhooks.py", "def deliver", "def send"),
        ("package.json", '"deliver"', '"ship"'),
        "deliver is no longer defined in package.json",
    ),
    (
        "Types:\n\n```sh\n$ tox -e typing\n```",
        {"tox.ini": "", "tox.toml": "[env.typing]\n"},
        "tox.toml",
        "tox -e typing is no longer defined",
    ),
    (
        "It needs Node 18.",
        ("package.json", "18.0.0", "18.4.0"),
        ("package.json", ">=18", ">=20"),
        "package.json has 20",
    ),
    (
        "We support Python 3.10 and up.",
        ("pyproject.toml", '"1.0"', '"2.0"'),
        ("pyproject.toml", "3.10", "3.11"),
        "3.11",
    ),
    ("Flags come from pflag, at v1.0.5.", ("go.mod", "1.21", "1.22"), ("go.mod", "1.0.5", "1.0.9"), "1.0.9"),
    ("The zod in use is v3.", ("package.json", "3.22.1", "3.24.0"), ("package.json", "^3", "^4"), "has 4"),
    (
        "HTTP goes through httpx.",
        ("pyproject.toml", "0.27", "0.28"),
        ("pyproject.toml", "httpx", "urllib3"),
        "httpx",
    ),
    (
        "Pad with `left-pad`.",
        ("package.json", "1.3.0", "2.0.0"),
        ("package.json", "left-pad", "pad"),
        "dependency",
    ),
    (
        "The line length is 88.",
        ("pyproject.toml", '"1.0"', '"2.0"'),
        ("pyproject.toml", "88", "100"),
        "line-length",
    ),
    (
        "Keep `line-length = 88`.",
        ("pyproject.toml", " = 88", "=88"),
        ("pyproject.toml", "88", "880"),
        "no longer has 88",
    ),
    (
        "Set SHOP_URL before starting.",
        {"shop/settings.py": "", "shop/env.py": FILES["shop/settings.py"]},
        {"shop/env.py": "", "README.md": "Set SHOP_URL."},
        "SHOP_URL is gone",
    ),
    (
        "`.github/workflows/release.yml` runs `python -m build`.",
        (".github/workflows/release.yml", "-m build", "-m build --wheel"),
        (".github/workflows/release.yml", "python -m", "uv"),
        "python -m build is no longer in",
    ),
    ("There is no uv.lock.", {"tests/data/uv.lock": ""}, {"uv.lock": ""}, "uv.lock exists now"),
    (
        "`sign` uses `Money`.",
        ("shop/money.py", "EUR", "USD"),
        ("shop/webhooks.py", "def sign", "def seal"),
        "sign is gone",
    ),
    (
        "There is no GraphQL support.",
        {"docs/a.py": "import graphql\n"},
        {"shop/a.py": "import graphql\n"},
        "exists",
    ),
    ("We don't use redis.", {"shop/a.py": "# Not redis.\n"}, {"shop/a.py": "import redis\n"}, "in shop/a.py"),
    (
        "`shop/money.py` has no `subtract`.",
        {"shop/a.py": "subtract = 1\n"},
        ("shop/money.py", "add", "subtract"),
        "exists",
    ),
    (
        "The npm package has no runtime dependencies.",
        ("package.json", "left-pad", "pad"),
        ("package.json", '"scripts"', '"dependencies": {"ms": "2"}, "scripts"'),
        "ms added",
    ),
    (
        "Code is formatted with black.",
        (".pre-commit-config.yaml", "22.1.0", "23.1.0"),
        (".pre-commit-config.yaml", "black", "ruff-format"),
        "black is gone",
    ),
    (
        "github.com/spf13/pflag is the only dependency, used for flags.",
        ("go.mod", "v1.0.5", "v1.0.6"),
        ("go.mod", "require ", "require golang.org/x/time v0.5.0\nrequire "),
        "golang.org/x/time added",
    ),
    (
        "`post` is only called from `deliver`.",
        {"tests/test_post.py": CALLS_POST, "shop/blog.py": "post = 1\nprint(post)\n"},
        ("shop/webhooks.py", "hash(payload)", "post(payload)"),
        "sign added",
    ),
    *(
        (text, {"tests/test_post.py": CALLS_POST}, {"shop/retry.py": CALLS_POST}, "added")
        for text in (
            "Nothing but `deliver` calls `post`.",
            "Only deliver calls `post`.",
            "`post` is not called from anywhere other than `deliver`.",
        )
    ),
    (
        "`deliver` is the only caller of `post`.",
        {"shop/retry.py": "from shop.webhooks import post as send\n"},
        {"shop/retry.py": "from shop.webhooks import post as send\n\n\ndef again():\n    send(1)\n"},
        "again added",
    ),
    ("This project lacks a Justfile.", {"shop/a.py": ""}, {"Justfile": ""}, "exists now"),
    ("package-lock.json is not committed.", {"shop/a.py": ""}, {"package-lock.json": ""}, "exists now"),
    ("There is no migrations folder.", {"docs/migrations/a.md": ""}, {"migrations/1.sql": ""}, "exists now"),
    (
        "`post` is used only in the webhooks module.",
        ("shop/webhooks.py", '"https"', '"http"'),
        {"shop/retry.py": CALLS_POST},
        "shop/retry.py added",
    ),
    (
        "`sign` lives in `shop/webhooks.py`.",
        ("shop/webhooks.py", "hash(payload)", "0"),
        {"shop/webhooks.py": "", "shop/signing.py": "def sign(payload):\n    return 0\n"},
        "no longer defined in shop/webhooks.py",
    ),
]


@pytest.mark.parametrize(("text", "harmless", "fatal", "reason"), CLAIMS, ids=[row[0] for row in CLAIMS])
def test_a_claim_goes_stale_only_when_what_it_mentions_changes(repo, project, text, harmless, fatal, reason):
    saved = project.memory.remember(text)
    assert saved.verdict == "fresh"
    assert saved.depends_on or saved.anchors
    apply(repo, harmless)
    assert project.gate.check().memories == []
    repo.commit()
    apply(repo, fatal)
    shown = project.memory.get(saved.id)
    assert shown.verdict == "stale"
    assert reason in shown.reason
    assert all(evidence.diff for evidence in shown.evidence)
    assert shown.evidence
    assert [row.id for row in project.gate.check().memories] == [saved.id]


@pytest.mark.parametrize(
    "text",
    [
        "Never use `eval_rule`.",
        "Don't import redis.",
        "Make sure that it works, and/or ask on GitHub. Node.js is fine.",
        "Name files like `shop/money.py`.",
        "Names are `camelCase`.",
        "The build leaves `dist/app.js` behind.",
        "Orders over 18 euros ship free.",
        "Since Python 3.10 unions are short.",
    ],
)
def test_rules_examples_and_ordinary_words_assume_nothing(repo, project, text):
    repo.write({"dist/app.js": ""})
    assert project.memory.remember(text).verdict == "unanchored"


def test_a_text_that_goes_on_to_describe_a_symbol_keeps_its_anchor(project):
    saved = project.memory.remember("`sign` lives in `shop/webhooks.py`. It hashes the payload.")
    assert saved.anchors == ["shop/webhooks.py::sign"]


def test_a_made_up_file_is_refused_with_the_nearest_names(project):
    with pytest.raises(Refused, match=r"No file shop/webhook.py. Did you mean shop/webhooks.py"):
        project.memory.remember("Retries are in `shop/webhook.py`.")
    with pytest.raises(Refused, match="Did you mean shop/"):
        project.memory.remember("`shop/quota.py` writes a log, and does not reset.")
    saved = project.memory.remember("Retries are few.")
    for change in (project.memory.edit, project.memory.verify):
        with pytest.raises(Refused, match=r"shop/api/routes\.py"):
            change(saved.id, text="Retries are in `shop/routes.py`.")


@pytest.mark.parametrize(
    ("text", "type"),
    [
        ("Limits are in `shop/rates.py`.", "document"),
        ("Limits are in `shop/rates.py`.", "task"),
        ("It ends with:\n```\n`shop/rates.py` crashed\n```", "fact"),
        ("The fault is in `django/db/models.py`.", "fact"),
        ("One module for each topic, for example `shop/rates.py`.", "convention"),
        ("We will put limits in `shop/rates.py`.", "decision"),
        ("There is no `shop/rates.py`.", "fact"),
        ("`shop/rates.py` will hold the limits.", "decision"),
        ("`shop/rates.py` is generated by the build.", "fact"),
        ("`shop/rates.py` was removed.", "fact"),
        ("The script generates `shop/rates.py`.", "fact"),
        ("Handlers are in `shop/<topic>/views.py` and `shop/foo.py`.", "fact"),
        ("Bytecode is in `shop/money.pyc`; the routes are in `api/routes.py`.", "fact"),
    ],
)
def test_a_missing_file_that_is_not_claimed_to_exist_is_accepted(project, text, type):
    assert project.memory.remember(text, type=type).verdict != "stale"


@pytest.mark.parametrize("interface", INTERFACES)
def test_the_options_work_through_every_interface(repo, interface):
    repo.open("bot", "trusted-local")
    with connect(interface, repo, "bot") as call:
        saved = call(
            "remember",
            text="Sending is simple.",
            absent=["RateLimiter", "shop/queue/"],
            users=["post"],
            proof=["test_add"],
            until="1 March 2999",
        )
        assert saved["depends_on"] == [
            "no RateLimiter",
            "no shop/queue/",
            "the users of post (shop/webhooks.py)",
        ]
        assert saved["proof"] == ["tests/test_money.py::test_add"]
        repo.write({"shop/retry.py": CALLS_POST})
        shown = call("get", id=saved["id"])
        assert (shown["verdict"], shown["fields"]["stale_after"]) == ("stale", "2999-03-01")
        assert "shop/retry.py:5: return post(event)" in shown["evidence"][0]["diff"]
        assert call("verify", id=saved["id"], token=shown["token"])["verdict"] == "fresh"
        repo.write({"shop/limiter.py": "class RateLimiter:\n    pass\n"})
        shown = call("get", id=saved["id"])
        assert shown["reason"] == "RateLimiter exists now, in shop/limiter.py"
        with pytest.raises(Refused, match="Correct the text"):
            call("verify", id=saved["id"], token=shown["token"])
        corrected = call("verify", id=saved["id"], token=shown["token"], text="Sending is limited.")
        assert corrected["verdict"] == "fresh"
        assert "no longer depends" in corrected["warnings"][0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"absent": ["MAX_TRIES"]}, "not absent"),
        ({"absent": ["shop/money.py"]}, "not absent"),
        ({"absent": ["dist/app.js"]}, "git ignores"),
        ({"absent": ["../x.py"]}, "not inside"),
        ({"absent": ["a\nb"]}, "one line"),
        ({"users": ["delivr"]}, "Did you mean deliver"),
        ({"proof": ["tests/test_money.py::test_sub"]}, "test_add"),
        ({"proof": ["tests/"]}, "not one test"),
        ({"until": "2001-01-01"}, "not in the future"),
        ({"until": "soon"}, "not a clear date"),
        ({"absent": ["uv.lock"], "tier": "knowledge"}, "all projects"),
    ],
)
def test_options_that_cannot_hold_are_refused(project, options, message):
    with pytest.raises(Refused, match=message):
        project.memory.remember("A claim.", **options)
    assert project.memory.list().total == 0


@pytest.mark.parametrize(
    ("absent", "files"),
    [
        ("*.proto", {"shop/api/order.proto": ""}),
        ("Money.subtract", {"shop/money.py": "class Money:\n    def subtract(self): ...\n"}),
        ("shop/limits.py::TIMEOUT", {"shop/limits.py": "TIMEOUT = 1\n"}),
        ("express.json", {"shop/app.js": "app.use(express.json())\n"}),
        ("migrations", {"shop/migrations/0001.py": ""}),
        ("LICENSE", {"LICENSE": "MIT"}),
        ("celery", {"requirements.txt": "Celery==5\n"}),
    ],
)
def test_each_form_of_absent(repo, project, absent, files):
    saved = project.memory.remember("Not here.", absent=[absent])
    repo.write(files)
    assert project.memory.get(saved.id).verdict == "stale"


def test_an_edit_follows_the_text_and_vouches_for_nothing(repo, project):
    saved = project.memory.remember("It needs Node 18.", users=["post"], until="2999-01-01")
    repo.replace("package.json", ">=18", ">=20")
    assert project.memory.edit(saved.id, text="It still needs Node 18.").verdict == "stale"
    edited = project.memory.edit(saved.id, text="It needs Node 20.", users=[], until="")
    assert (edited.verdict, edited.depends_on) == ("fresh", ["node 20 in package.json"])
    fields = project.memory.get(saved.id).fields
    assert (fields["x-moorline-format"], "stale_after" in fields) == ("1", False)


def test_a_mention_that_is_edited_out_by_hand_no_longer_counts(repo, project):
    saved = project.memory.remember("Seed with scripts/seed.sh today.", title="Seeding")
    repo.git("rm", "-q", "scripts/seed.sh")
    repo.replace(project.memory.get(saved.id).path, "with scripts/seed.sh today", "by hand")
    assert project.memory.get(saved.id).verdict == "unanchored"


def test_a_token_lapses_when_more_has_changed(repo):
    agent = repo.open("bot", "trusted-local")
    saved = agent.memory.remember("Sending is simple.", users=["post"])
    repo.write({"shop/retry.py": CALLS_POST})
    token = agent.memory.get(saved.id).token
    repo.write({"shop/later.py": CALLS_POST})
    with pytest.raises(Refused, match="token"):
        agent.memory.verify(saved.id, token=token)


def test_bulk_verification_leaves_a_text_that_names_what_is_gone(repo, project):
    saved = project.memory.remember("It needs Node 18.")
    repo.replace("package.json", ">=18", ">=20")
    assert project.memory.verify_all()[0].refused
    assert "no longer checked" in project.memory.verify(saved.id).warnings[0]


def test_a_proof_is_stamped_and_has_no_part_in_the_verdict(repo, project):
    saved = project.memory.remember("Sums work.", proof=["tests/test_money.py::test_add[case]"])

    def is_intact():
        [proof] = project.memory.raw.find(saved.id).proofs
        return project.memory.raw.verifier().anchor(proof).verdict != "stale"

    repo.replace("shop/money.py", "+ other", "- other")
    assert is_intact()
    repo.replace("tests/test_money.py", "assert ", "")
    assert not is_intact()
    assert project.memory.verify(saved.id).verdict == "unanchored"
    assert is_intact()


def test_memories_are_found_by_the_paths_that_they_are_about(project):
    ids = {
        path: project.memory.remember(text).id
        for path, text in {
            "scripts/seed.sh": "scripts/seed.sh is slow.",
            "uv.lock": "There is no uv.lock.",
            "shop/api/routes.py": "Keep `shop/api/` thin.",
        }.items()
    }
    project.memory.remember("All of `shop/` is typed, and `make lint` is quick.")
    for path, id in ids.items():
        assert [result.id for result in project.memory.recall(path=path).results] == [id]
    assert project.memory.recall(path="Makefile").results == []


def test_fix_adds_assumptions_to_memories_that_were_saved_without_them(repo, project):
    header = "---\ntype: fact\n{}---\n"
    repo.write(
        {
            ".moorline/memory/node.md": header.format("") + "It needs Node 18.\n",
            ".moorline/memory/old.md": header.format("stale_after: 2001-01-01\n") + "Run `make seed`.\n",
        }
    )
    assert project.memory.get("node").verdict == "unanchored"
    assert [project.gate.check(fix=True).upgraded for _ in range(2)] == [1, 0]
    assert project.memory.get("old").depends_on == []
    repo.replace("package.json", ">=18", ">=20")
    assert project.memory.get("node").verdict == "stale"


def test_every_state_of_the_repository_gets_its_own_verdict(repo, project, tmp_path):
    saved = project.memory.remember("Sending is simple.", users=["post"], absent=["RateLimiter"])
    before = repo.commit()
    repo.write({"shop/retry.py": CALLS_POST})
    workspace = project.memory.raw._workspace

    def verdict(source):
        return project.memory.raw.verifier(source).verdict(project.memory.raw.find(saved.id)).verdict

    assert (verdict(None), verdict(Staged(workspace))) == ("stale", "fresh")
    after = repo.commit()
    repo.git("clone", "-q", "--depth=1", repo.root.as_uri(), tmp_path / "shallow")
    shallow = Repo(tmp_path / "shallow")
    assert shallow.open().memory.get(saved.id).reason == project.memory.get(saved.id).reason
    shallow.close()
    (repo.root / "shop/retry.py").unlink()
    sources = (None, Staged(workspace), Commit(workspace, before), Commit(workspace, after))
    assert list(map(verdict, sources)) == ["fresh", "stale", "fresh", "stale"]


@pytest.mark.parametrize("seed", range(3))
def test_a_watching_server_misses_no_edit(repo, monkeypatch, seed):
    monkeypatch.setattr(folder_watch, "_inotify", None)
    folder_watch.enable()
    (repo.root / "empty/inner").mkdir(parents=True)
    server = repo.open()
    saved = server.memory.remember("No limits.", absent=["RateLimiter"])
    chance = random.Random(seed)
    holders = set()
    for _ in range(40):
        path = chance.choice(
            ["shop/a.py", "shop/api/b.py", "new/deep/c.py", "empty/inner/d.py", "dist/e.py", None]
        )
        if path:
            action = chance.choice(["add", "clear", "delete", "delete"])
            repo.write({path: "RateLimiter = 1\n" if action == "add" else "x = 1\n"})
            holders = holders | {path} if action == "add" else holders - {path}
            if action == "delete":
                (repo.root / path).unlink()
        assert (server.memory.get(saved.id).verdict == "stale") == bool(holders - {"dist/e.py"})


def test_any_text_is_read_without_error(project):
    pieces = [
        *"`/.:#()[]<>*@$§\0\n |\\-=",
        "```",
        "make ",
        "no ",
        "Node ",
        "18",
        "shop",
        "money.py",
        "post",
        "é",
    ]
    pieces += [" is only called from ", " is in ", "There is no ", "npm run ", "../", "::", "tox -e ", "cd "]
    chance = random.Random(1)
    for _ in range(150):
        text = "".join(chance.choices(pieces, k=chance.randint(1, 25)))
        assert all(1 <= mention.line <= text.count("\n") + 1 for mention in mentions_in(text))
        try:
            assert project.memory.remember(f"A {text}".replace("\0", "")).verdict != "stale"
        except Refused as refusal:
            assert str(refusal).startswith("No file")
