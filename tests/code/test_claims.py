"""Which changes touch a claim about a function, a class or a data file."""

import json
import random

import pytest

from moorline.code.claims.words import words_in

DELIVER = """\
MAX_TRIES = 3
LABEL = "hook"


def deliver(event, base=2):
    log.info(LABEL)
    if event.empty:
        return None
    started = now()
    limit = 60
    for attempt in range(MAX_TRIES):
        delay = min(base ** attempt, limit)
        if post(event):
            break
        sleep(delay)
    metrics.observe(now() - started)
    validate(event)
    archive(event)
    return event


def post(event):
    trace(event)
    response = http.send(event, timeout=5)
    return response.ok


def validate(event):
    return event.id > 0
"""
BACKOFF = "`deliver` computes the delay as the minimum of a power of the attempt and a limit."
TRIES = "`deliver` tries at most three times."
ARCHIVE = "`deliver` archives the event."


def after(code, edit, text, anchor="a.py::deliver", source=DELIVER, **options):
    return code.claim_after({"a.py": source}, {"a.py": edit}, anchor, text, **options)


@pytest.mark.parametrize(
    ("text", "edit", "detail"),
    [
        (BACKOFF, ("base ** attempt", "base * attempt"), "changed `delay = min(base * attempt, limit)`"),
        (BACKOFF, ("base ** attempt", "attempt ** base"), "uses another variable in `delay = min(attempt"),
        (BACKOFF, ("attempt, limit)", "attempt, started)"), "`delay = min(base ** attempt, started)`"),
        (BACKOFF, ("attempt, limit)", "attempt, limit) + jitter"), "changed `delay ="),
        (BACKOFF, ("min(base", "max(base"), "changed `delay = max("),
        (BACKOFF, ("limit = 60", "limit = 90"), "changed `limit = 90`"),
        (BACKOFF, ("limit = 60", "limit = settings.cap"), "changed `limit = settings.cap`"),
        ("`deliver` stops at an empty one.", ("return None", "warn()"), "changed `warn()`"),
        (BACKOFF, ("base=2", "base=3"), "changed `base=3`"),
        (
            BACKOFF,
            ("        if post", "        delay = 0\n        if post"),
            "has a new assignment, `delay = 0`",
        ),
        (BACKOFF, ("        delay =", "        if slow:\n            delay ="), "under other conditions"),
        (
            BACKOFF,
            ("        delay =", "        if slow:\n            continue\n        delay ="),
            "way out, `continue`",
        ),
        (BACKOFF, ("if event.empty", "if event.late"), "changed `if event.late`"),
        (BACKOFF, ("def deliver", "@cache\ndef deliver"), "changed its header"),
        (BACKOFF, ("def deliver", "async def deliver"), "changed its header"),
        (TRIES, ("MAX_TRIES = 3", "MAX_TRIES = 5"), "changed `for attempt in range(MAX_TRIES)`"),
        (ARCHIVE, ("    archive(event)\n", ""), "lost a statement after `validate(event)`"),
        (
            ARCHIVE,
            ("validate(event)\n    archive(event)", "archive(event)\n    validate(event)"),
            "another order",
        ),
        (ARCHIVE, ("    archive(event)", "    archive(event, force=True)"), "changed `archive(event, force"),
        (
            "`deliver` archives without locking.",
            ("    archive(", "    lock()\n    archive("),
            "gained `lock()`",
        ),
        (
            "`deliver` always archives.",
            ("    return event\n", "    if x:\n        undo()\n    return event\n"),
            "no exception",
        ),
        (
            "`deliver` has no type annotation on its base.",
            ("base=2", "base: int = 2"),
            "changed `base: int = 2`",
        ),
    ],
)
def test_a_change_that_touches_the_claim(code, text, edit, detail):
    found = after(code, edit, text)
    assert found.state == "changed"
    assert detail in found.detail


@pytest.mark.parametrize(
    ("text", "edit"),
    [
        (BACKOFF, ("event, base=2):", "event: Event, base: int = 2) -> Event:")),
        (BACKOFF, ("started", "began")),
        (BACKOFF, ('LABEL = "hook"', 'LABEL = "webhook"')),
        (BACKOFF, ("    validate(event)\n", "")),
        (BACKOFF, ("    archive(", "    if late:\n        return None\n    archive(")),
        (BACKOFF, ("    limit =", "    def skip():\n        return 1\n    limit =")),
        (TRIES, ("limit = 60", "limit = 90")),
        (TRIES, ("range(MAX_TRIES)", "range(3)")),
        (ARCHIVE, ("        sleep(", "        if slow:\n            continue\n        sleep(")),
    ],
)
def test_a_change_that_does_not(code, text, edit):
    assert after(code, edit, text) == ("suspect", "changed, but not in what the memory describes", 0)


@pytest.mark.parametrize(
    ("text", "edit", "detail"),
    [
        ("`deliver` archives an event twice by mistake.", ("    validate(event)\n", ""), "may fix the fault"),
        ("`deliver` counts an archived event twice.", ("    log.info(LABEL)\n", ""), "may fix the fault"),
        (
            "`deliver` goes on after it archives: a return is missing.",
            ("    return event\n", "    finish()\n    return event\n"),
            "gained `finish()`, which may fix",
        ),
        (
            "`deliver` archives, but does not touch `event_log`.",
            ("    return event\n", "    flush(event_log)\n    return event\n"),
            "gained `flush(event_log)`, which the memory may rule out",
        ),
        (
            "`deliver` turns down malformed identifiers, so the archive stays clean for auditors.",
            ("    validate(event)\n", ""),
            "lost a statement after `metrics.observe",
        ),
    ],
)
def test_a_change_that_has_none_of_the_words_can_touch_the_claim(code, text, edit, detail):
    found = after(code, edit, text)
    assert found.state == "changed"
    assert detail in found.detail


@pytest.mark.parametrize(
    ("text", "edit"),
    [
        ("`deliver` archives too late, which is a bug.", ("started", "began")),
        (f"{ARCHIVE}\n\n```text\nFix a bug\n```", ("    log.info(LABEL)\n", "")),
    ],
)
def test_a_rename_fixes_no_fault_and_a_quotation_reports_none(code, text, edit):
    assert after(code, edit, text).state == "suspect"


def test_a_long_statement_keeps_its_main_call_but_not_each_inner_one(code):
    source = "def read(path):\n    return yaml.load(text_of(path), Loader=SafeLoader, strict=True)\n"
    text = "`read` uses the safe YAML loader."
    assert after(code, ("yaml.load(", "yaml.load_all("), text, "a.py::read", source).state == "changed"
    assert after(code, ("text_of", "content_of"), text, "a.py::read", source).state == "suspect"


def test_the_return_of_a_described_value_is_part_of_the_claim(code):
    source = "def price(cart):\n    log(cart)\n    net = discounted(cart)\n    return net\n"
    found = after(
        code, ("return net", "return net * 2"), "`price` applies the discount.", "a.py::price", source
    )
    assert found.detail == "changed `return net * 2`"


@pytest.mark.parametrize(
    ("name", "edit", "state"),
    [
        ("LIMIT", ("pub const", "const"), "suspect"),
        ("LIMIT", ("= 5", "= 6"), "changed"),
        ("LIMIT", ("u8 = 5", "u32 = 5"), "changed"),
        ("size", ("parse::<u8>", "parse::<u32>"), "changed"),
    ],
)
def test_visibility_is_an_annotation_and_a_type_that_decides_a_value_is_not(code, name, edit, state):
    files = {"a.rs": "pub const LIMIT: u8 = 5;\nfn size(s: &str) {\n log(s);\n s.parse::<u8>();\n}\n"}
    text = "`size` parses a number below `LIMIT`."
    assert code.claim_after(files, {"a.rs": edit}, f"a.rs::{name}", text).state == state


def test_a_rewrite_touches_every_claim(code):
    rewritten = (
        "def deliver(event):\n" + "".join(f"    step{n}()\n" for n in range(9)) + "    archive(event)\n"
    )
    assert after(code, rewritten, ARCHIVE).detail == "was rewritten"


def test_a_number_alone_describes_nothing(code):
    assert after(code, ("log.info", "log.warn"), "See ticket 60.").state == "changed"


def test_a_syntax_error_touches_every_claim(code):
    assert after(code, ("log.info(LABEL)", "log.info(LABEL"), ARCHIVE).state == "changed"


def test_a_reason_quotes_no_secret(code):
    token = "ghp_" + "a1B2c3D4e5F6" * 3
    assert token not in after(code, ("archive(event)", f'archive("{token}")'), ARCHIVE).detail


@pytest.mark.parametrize(
    ("text", "edit", "state"),
    [
        (BACKOFF, ("timeout=5", "timeout=9"), "same"),
        (ARCHIVE, ("event.id > 0", "event.id > 1"), "same"),
        ("`deliver` stops once a post succeeds.", ("response.ok", "response.sent"), "suspect"),
        ("`deliver` stops once a post succeeds.", ("def post(event)", "def post(event: Event)"), "same"),
        ("`deliver` sleeps, and sends with a timeout of five.", ("timeout=5", "timeout=9"), "suspect"),
        ("`deliver` sleeps, and sends with a timeout of five.", ("trace(event)", "count(event)"), "same"),
        ("`deliver` validates.", ("def validate", "def check"), "suspect"),
        ("`deliver` is delicate.", ("timeout=5", "timeout=9"), "suspect"),
    ],
)
def test_a_callee_is_put_to_the_same_test(code, text, edit, state):
    assert after(code, edit, text).state == state


@pytest.mark.parametrize(
    ("text", "edit", "state"),
    [
        ("`deliver` retries `post`.", ("trace(event)", "count(event)"), "same"),
        ("`deliver` retries `post`.", "def post():\n    a()\n", "suspect"),
        (
            "`deliver` retries `post`, which sends with a timeout of five.",
            ("timeout=5", "timeout=9"),
            "changed",
        ),
    ],
)
def test_a_function_named_in_passing_withholds_only_where_the_text_describes_it(code, text, edit, state):
    assert after(code, edit, text, "a.py::post", in_passing=True).state == state


CLIENT = """class Client(Base):
    retries = 3
    label = 'a'
    def send(self): return 1
    def close(self): return 2
"""


@pytest.mark.parametrize(
    ("edit", "state"),
    [
        (("retries = 3", "retries = 4"), "changed"),
        (("(Base)", "(Other)"), "changed"),
        (("def send", "def post"), "changed"),
        (("return 1", "return 5"), "suspect"),
        (("'a'", "'b'"), "suspect"),
        (("return 2", "return 5"), "same"),
    ],
)
def test_a_class_depends_on_the_members_that_the_text_describes(code, edit, state):
    assert after(code, edit, "`Client` retries when sending.", "a.py::Client", CLIENT).state == state


PACKAGE = {
    "name": "shop",
    "version": "1.2.0",
    "engines": {"node": ">=18"},
    "scripts": {"test": "vitest run", "lint": "eslint ."},
    "devDependencies": {"typescript": "^5.1.0"},
}
PYPROJECT = """[project]
name = "shop"
version = "1.2.0"
requires-python = ">=3.11"
dependencies = ["click>=8", "httpx>=0.27"]

[tool.ruff]
line-length = 100
"""
COMPOSE = "services:\n  db:\n    image: postgres:16\n  web:\n    image: shop\n    ports: ['80:80']\n"
FILES = {"package.json": json.dumps(PACKAGE, indent=2), "pyproject.toml": PYPROJECT, "compose.yml": COMPOSE}
NO_DEPENDENCIES = "Shop has no runtime dependencies."


@pytest.mark.parametrize(
    ("anchor", "text", "edit", "detail"),
    [
        ("package.json", NO_DEPENDENCIES, ("1.2.0", "1.3.0"), ""),
        ("package.json", NO_DEPENDENCIES, ("^5.1.0", "^5.2.0"), ""),
        (
            "package.json",
            NO_DEPENDENCIES,
            ('"engines"', '"dependencies": {"a": "1"}, "engines"'),
            "key `dependencies`",
        ),
        ("package.json", "Shop needs Node version 18.", ("1.2.0", "1.3.0"), ""),
        ("package.json", "Shop needs Node version 18.", (">=18", ">=20"), "changed its key `engines.node`"),
        ("package.json", "The test script runs vitest.", ("eslint .", "biome check"), ""),
        (
            "package.json",
            "The test script runs vitest.",
            ("vitest run", "jest"),
            "changed its key `scripts.test`",
        ),
        (
            "package.json",
            "The test script runs vitest.",
            ('"test"', '"check"'),
            "lost its key `scripts.test`",
        ),
        ("package.json::scripts", "Linting is by eslint.", ("vitest run", "jest"), ""),
        ("package.json", "The version is bumped by hand.", ("1.2.0", "1.3.0"), "changed its key `version`"),
        ("package.json", "This file is delicate.", ("1.2.0", "1.3.0"), "changed"),
        ("package.json", "The test script runs vitest.", ('"shop",', '"shop"'), "changed"),
        ("pyproject.toml", "We need click 8 or later.", ("0.27", "0.28"), ""),
        ("pyproject.toml", "We need click 8 or later.", ("click>=8", "click>=9"), "`project.dependencies`"),
        (
            "pyproject.toml",
            "The only dependencies are click and httpx.",
            ('"]', '", "rich"]'),
            "`project.dependencies`",
        ),
        ("pyproject.toml", "Ruff's line length is 100.", ("1.2.0", "2.0.0"), ""),
        ("pyproject.toml", "Ruff's line length is 100.", ("100", "88"), "`tool.ruff.line-length`"),
        (
            "pyproject.toml",
            "Python 3.11 is the oldest supported.",
            ("3.11", "3.12"),
            "`project.requires-python`",
        ),
        ("compose.yml", "The database is Postgres 16.", ("80:80", "81:80"), ""),
        ("compose.yml", "The database is Postgres 16.", (":16", ":17"), "`services.db.image`"),
    ],
)
def test_a_data_file_narrows_to_keys(code, anchor, text, edit, detail):
    found = code.claim_after(FILES, {anchor.partition("::")[0]: edit}, anchor, text)
    assert found.state == ("changed" if detail else "same")
    assert detail in found.detail


def recorded(code, text=BACKOFF):
    view = code.write({"a.py": DELIVER})
    stamp = view.stamp("a.py", "deliver")
    return stamp, view.claim_facts("a.py", "deliver", stamp, text)


def test_facts_count_only_for_the_text_and_stamp_that_they_were_recorded_for(code):
    stamp, facts = recorded(code)
    later = code.write({"a.py": DELIVER.replace("log.info", "log.warn")}).stamp("a.py", "deliver")
    view = code.write({"a.py": DELIVER.replace("archive", "discard")})
    assert (
        view.compare_claim("a.py", "deliver", stamp, facts, BACKOFF.replace(" a ", "\n  a ")).state
        == "suspect"
    )
    assert view.compare_claim("a.py", "deliver", stamp, facts, ARCHIVE).state == "changed"
    assert view.compare_claim("a.py", "deliver", later, facts, BACKOFF).state == "changed"
    assert view.compare_claim("a.py", "deliver", stamp, f"9{facts}", BACKOFF).state == "changed"


def test_damaged_facts_never_raise(code):
    stamp, facts = recorded(code)
    view = code.write({"a.py": DELIVER.replace("min(", "max(")})
    chance = random.Random(1)
    for _ in range(200):
        start = chance.randrange(len(facts))
        damaged = (
            facts[:start] + chance.choice(["", ".", " ", "-", "é"]) + facts[start + chance.randrange(9) :]
        )
        assert view.compare_claim("a.py", "deliver", stamp, damaged, BACKOFF).state in ("changed", "suspect")


def test_facts_survive_a_formatter(code):
    _, facts = recorded(code)
    formatted = DELIVER.replace(
        "min(base ** attempt, limit)", "min(\n  base**attempt,  # Grows.\n  (limit),\n)"
    )
    view = code.write({"a.py": formatted.replace('"hook"', "'hook'").replace("\n", "\r\n")})
    assert view.claim_facts("a.py", "deliver", view.stamp("a.py", "deliver"), BACKOFF) == facts


def test_stored_facts_are_recorded_as_they_were(code):
    """If this must change, raise `facts.VERSION`: stored facts would be compared under other rules."""
    assert recorded(code)[1] == (
        "2 1e6a53 statements fb5.tpm.npbrv73lpd.nl3.ruegkigvcxne3.tjd.6a2.0lpsvpzlnx.vawckx2vquoesc7ale8"
        ".3xhb3v22vk3cuzv73oxgvquvpz.6v4gkigczgvcx.466.bf9mcc6vk3.azn.1qw.slb.nux"
        " 14.0.2 73.cx.k3.pz.qu.z9 20221 10 0 0"
    )


@pytest.mark.parametrize(
    ("prose", "name"),
    [
        ("maximum tries", "MAX_TRIES"),
        ("throws errors", "raise_exception"),
        ("normalising paths", "normalizePath"),
    ],
)
def test_prose_and_code_reduce_to_the_same_words(prose, name):
    assert words_in(prose) == words_in(name)
