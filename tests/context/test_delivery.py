"""Which memories come with some lines, an edit or a prompt, and in which order."""

import random
import shutil
import subprocess

import pytest

from moorline.agents.edits import Edit, Replacement
from moorline.agents.events import Event
from moorline.agents.tools import with_call
from moorline.context.lines import lines_printed, lines_to_change
from tests.hooks.agent import Agent

HOOKS = "shop/webhooks.py"
NOTES = {
    f"{HOOKS}::post": "POSTING is for secure addresses.",
    f"{HOOKS}::deliver": "DELIVERY gives up silently.",
    f"{HOOKS}::sign": "SIGNING is weak.",
    "shop/money.py::Money": "AMOUNTS are whole cents.",
    "shop/money.py::Money.add": "ADDING ignores the currency.",
    "shop/money.py::Money.__init__": "CREATING checks nothing.",
}


@pytest.fixture
def notes(project):
    return {ref: project.memory.remember(text, anchors=[ref]).id[-10:] for ref, text in NOTES.items()}


@pytest.fixture
def agent(repo):
    return Agent(repo)


def served(context):
    """Return the first word of each memory in the context, in order."""
    return [line.partition("] ")[2].split()[0] for line in context.splitlines() if line.startswith("- [")]


def read(agent, path, first, count):
    call = {"file_path": path, "offset": first, "limit": count}
    return agent.send("PostToolUse", tool_name="Read", tool_input=call).context


def test_some_lines_bring_their_own_memories_then_their_callees_and_the_rest_waits(notes, agent):
    assert served(read(agent, HOOKS, 9, 3)) == ["DELIVERY", "POSTING"]
    assert served(agent.read(HOOKS)) == ["SIGNING"]


@pytest.mark.parametrize("edit", [False, True])
def test_a_harness_can_name_the_lines(notes, agent, edit):
    assert served(agent.project.lifecycle.touch("s", [HOOKS], edit=edit, lines=(15, 16))) == ["SIGNING"]


def test_a_method_brings_its_class_and_the_files_own_memories_but_not_its_siblings(project, notes, agent):
    project.memory.remember("FOLDER is frozen.", anchors=["shop/"])
    project.memory.remember("FILE is shared.", anchors=["shop/money.py"])
    assert served(read(agent, "shop/money.py", 5, 1)) == ["CREATING", "AMOUNTS", "FILE", "FOLDER"]


def test_a_memory_on_a_line_range_follows_its_lines(repo, project, agent):
    project.memory.remember("RANGE is odd.", anchors=[f"{HOOKS}:15-16"])
    repo.replace(HOOKS, "from shop", "\n\n\nfrom shop")
    assert read(agent, HOOKS, 14, 3) == "" and served(read(agent, HOOKS, 19, 1)) == ["RANGE"]


def test_a_memory_follows_code_that_moved_into_the_file(repo, notes, agent):
    function = "def sign(payload):\n    return hash(payload)\n"
    repo.replace(HOOKS, function, "")
    repo.write({"shop/crypto.py": f"KEY = 1\n\n\n{function}"})
    assert read(agent, "shop/crypto.py", 1, 1) == "" and served(read(agent, "shop/crypto.py", 4, 2)) == [
        "SIGNING"
    ]


@pytest.mark.parametrize(
    "command", [f"sed -n '15,16p' {HOOKS}", f"tail -2 {HOOKS}", f"nl -ba {HOOKS} | sed -n 15,99p"]
)
def test_a_shell_command_that_prints_some_lines(repo, notes, command):
    assert served(Agent(repo, client="codex").shell(command)) == ["SIGNING"]


def test_an_edit_brings_its_own_memory_though_it_did_not_fit_with_the_file(project, notes, agent):
    for number in range(20):
        project.memory.remember(f"Note {number} on posting.", anchors=[f"{HOOKS}::post"], importance=0.9)
    assert "SIGNING" not in agent.read(HOOKS)
    assert served(agent.edit(HOOKS, "hash(payload)", "hash(payload)  # Weak.")) == ["SIGNING"]


def test_a_patch_brings_the_memories_of_each_hunk(repo, notes):
    patch = (
        f"*** Begin Patch\n*** Update File: {HOOKS}\n@@\n-    return hash(payload)\n+    return 1\n"
        "*** Update File: shop/money.py\n@@\n-        self.cents = cents\n+        self.cents = 0\n*** End Patch"
    )
    answer = Agent(repo, client="codex").send(
        "PreToolUse", tool_name="apply_patch", tool_input={"command": patch}
    )
    assert served(answer.context) == ["SIGNING", "CREATING", "AMOUNTS"]


@pytest.mark.parametrize("is_announced", [True, False])
def test_a_client_that_takes_context_only_after_the_edit(repo, notes, is_announced):
    agent = Agent(repo, client="gemini")
    change = {"file_path": HOOKS, "old_string": "hash(payload)", "new_string": "hash(payload)  # Weak."}
    if is_announced:
        change = {"file_path": HOOKS, "content": (repo.root / HOOKS).read_text().rstrip() + "  # Weak.\n"}
    call = {"tool_name": "write_file" if is_announced else "replace", "tool_input": change}
    if is_announced:
        agent.send("BeforeTool", **call)
    repo.replace(HOOKS, "hash(payload)", "hash(payload)  # Weak.")
    assert served(agent.send("AfterTool", **call).context) == ["SIGNING"]


def test_a_whole_file_is_ranked_by_the_sessions_prompts(project, agent):
    project.settings.write({"context.prompt_budget": 0})
    project.memory.remember("ZEBRA crossings time out.", anchors=[f"{HOOKS}::sign"], importance=0.1)
    for number in range(20):
        project.memory.remember(f"Note {number}.", anchors=[f"{HOOKS}::post"])
    agent.prompt("Why is the zebra slow?")
    assert served(agent.read(HOOKS))[0] == "ZEBRA"


def test_a_long_memory_keeps_its_opening_and_the_sentences_that_matter(project, agent):
    opening = "The sender was first written for one customer and then grew into what the whole shop relies on today."
    filler = " ".join(f"Meeting {number} went over the plan." for number in range(30))
    project.memory.remember(
        f"{opening} {filler} Signing must stay last. That is all.", anchors=[f"{HOOKS}::sign"]
    )
    context = read(agent, HOOKS, 16, 1)
    assert f"] {opening} … Signing must stay last. …\n" in context and context.count("The sender") == 1


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("deprecate deliver", ["DELIVERY"]),
        ("Could we rename `post` to something clearer some day?", ["POSTING"]),
        ("Have Money.add() return early for zero, with a comment", ["ADDING"]),
        ("请修改sign函数", ["SIGNING"]),
        ("Does deliver really give up silently after the third round of attempts?", ["DELIVERY"]),
        ("deliver gives 303", ["DELIVERY"]),
        ("Add more tests", []),
        ("Write a blog post about our quarterly numbers", []),
        ("Look at Wallet.add and tell me about overflow", []),
        ("Tidy the imports in docs/sign/index.md and elsewhere", []),
    ],
)
def test_a_prompt_that_names_a_symbol(notes, agent, prompt, expected):
    assert served(agent.prompt(prompt)) == expected


def test_a_prompt_that_names_a_path_a_command_or_an_error(project, notes, agent):
    project.memory.remember("SEEDING with `make seed-db` wipes the orders table first, also on staging.")
    project.failures.capture("pytest", "OSError: port 8080 is taken", fix="Stop the dev server.")
    assert sorted(served(agent.prompt("Tidy up money.py, please"))) == ["ADDING", "AMOUNTS", "CREATING"]
    assert served(agent.prompt("Please run make seed-db and then draft my quarterly report")) == ["SEEDING"]
    assert "Stop the dev server." in agent.prompt("What now?\n\nOSError: port 9090 is taken\n")


def test_a_named_memory_that_is_stale_is_withheld(repo, notes, agent):
    repo.replace(HOOKS, "hash(payload)", "1")
    context = agent.prompt("deprecate `sign`")
    assert notes[f"{HOOKS}::sign"] in context and "SIGNING" not in context


class TestMonorepo:
    @pytest.fixture(autouse=True)
    def packages(self, repo, project):
        for name in ("api", "web"):
            repo.write({f"apps/{name}/package.json": "{}", f"apps/{name}/a.js": "function loadAll() {}\n"})
            repo.write({f"apps/{name}/b.js": ""})
            text = f"{name.upper()} loads lazily."
            project.memory.remember(text, anchors=[f"apps/{name}/a.js::loadAll"])
            project.rules.add(f"RULE-{name} applies.", paths=[f"apps/{name}/**"])
        project.rules.add("RULE-all applies.", paths=["**/*.js"])

    @pytest.mark.parametrize(("name", "other"), [("api", "WEB"), ("web", "API")])
    def test_the_package_that_a_session_runs_in_comes_first(self, repo, agent, monkeypatch, name, other):
        folder = repo.root / "apps" / name
        expected = [f"RULE-{name}", name.upper(), other]
        assert served(agent.send("SessionStart", cwd=str(folder)).context) == expected
        monkeypatch.chdir(folder)
        assert served(repo.open().briefing.context().text) == expected

    @pytest.mark.parametrize(("name", "other"), [("api", "WEB"), ("web", "API")])
    def test_so_does_the_package_whose_files_it_touched(self, agent, name, other):
        assert served(agent.read(f"apps/{name}/b.js")) == [f"RULE-{name}", "RULE-all"]
        assert served(agent.prompt("Speed up loadAll")) == [name.upper(), other]


@pytest.mark.parametrize(
    ("arguments", "lines"),
    [
        ({"offset": 10, "limit": 5}, (10, 14)),
        ({"limit": 5}, (1, 5)),
        ({"start_line": 3, "end_line": 4}, (3, 4)),
        ({"view_range": [3, 9]}, (3, 9)),
        ({"view_range": [1, -1]}, None),
        ({"offset": "x", "limit": None}, None),
    ],
)
def test_the_lines_of_each_clients_read(arguments, lines):
    assert with_call(Event("c", "after_tool", ""), "read", "read", {"path": "a", **arguments}).lines == lines


@pytest.mark.skipif(not shutil.which("sed"), reason="It compares with the real programs.")
def test_the_printed_lines_are_those_that_the_real_programs_print(tmp_path):
    (tmp_path / "f").write_text("".join(f"{number}\n" for number in range(1, 41)))
    chance = random.Random(3)
    forms = (
        "head -{a}",
        "head -n {b}",
        "tail -n {b}",
        "tail -n +{a}",
        "sed -n {a},{b}p",
        "sed -n '{a},$p'",
        "tail",
    )
    for _ in range(60):
        first, second = (
            chance.choice(forms).format(a=chance.randint(1, 9), b=chance.randint(9, 50)) for _ in "ab"
        )
        command = f"{first} f | {second}"
        real = subprocess.run(
            command, shell=True, cwd=tmp_path, capture_output=True, check=True
        ).stdout.split()
        expected = [(int(real[0]), int(real[-1]))] if real else None
        assert lines_printed(command, tmp_path, tmp_path / "f", 40) == expected, command


def test_the_changed_lines_leave_out_the_context_of_an_edit():
    edit = Edit("f", replacements=(Replacement("a\nb\nc\nd\ne", "a\nB\nB\nc\ne"),))
    assert lines_to_change([edit], "0\na\nb\nc\nd\ne\n") == ([(3, 3), (5, 5)], [(3, 4), (5, 6)])


def test_a_callee_comes_only_with_the_lines_that_call_it(notes, agent):
    assert served(read(agent, HOOKS, 12, 1)) == ["DELIVERY"]
    assert served(read(agent, HOOKS, 10, 1)) == ["POSTING"]


def test_a_constructor_comes_with_a_call_of_its_class_but_not_with_each_field_that_it_sets(
    repo, project, agent
):
    cart = "class Cart {\n constructor() {\n  this.items = [];\n }\n all() {\n  return this.items;\n }\n}\n"
    repo.write(
        {
            "cart.js": cart,
            "shop/free.py": "from shop.money import Money\n\n\ndef free():\n    return Money(0)\n",
        }
    )
    project.memory.remember("EMPTY at first.", anchors=["cart.js::Cart.constructor"])
    project.memory.remember("CREATING checks nothing.", anchors=["shop/money.py::Money.__init__"])
    assert read(agent, "cart.js", 6, 1) == ""
    assert served(read(agent, "shop/free.py", 5, 1)) == ["CREATING"]


class TestCrowdedFile:
    @pytest.fixture(autouse=True)
    def crowd(self, project):
        project.settings.write({"context.prompt_budget": 0})
        project.memory.remember("ZEBRA crossings time out.", anchors=[f"{HOOKS}::sign"])
        project.memory.remember("FILE is shared.", anchors=[HOOKS])
        for number in range(4):
            project.memory.remember(f"Note {number}.", anchors=[f"{HOOKS}::post"])

    def test_what_the_prompts_are_not_about_is_named_once_and_comes_with_its_lines(self, agent):
        agent.prompt("Why is the zebra slow?")
        context = agent.read(HOOKS)
        assert served(context) == ["ZEBRA", "FILE"] and f"- {HOOKS}: post\n" in context
        assert agent.read(HOOKS) == ""
        assert served(agent.edit(HOOKS, "def post(event):", "def post(event):  # Slow.")) == ["Note"] * 4

    def test_a_later_prompt_brings_others(self, project, agent):
        project.memory.remember("GIRAFFE necks overflow.", anchors=[f"{HOOKS}::deliver"])
        agent.prompt("Why is the zebra slow?")
        agent.read(HOOKS)
        agent.prompt("Now the giraffe")
        assert served(agent.read(HOOKS)) == ["GIRAFFE"]

    def test_a_prompt_that_matches_none_brings_three(self, agent):
        agent.prompt("Tidy up")
        assert served(agent.read(HOOKS)) == ["Note", "Note", "Note", "FILE"]

    def test_without_a_prompt_all_come(self, agent):
        assert len(served(agent.read(HOOKS))) == 6

    def test_an_edit_of_the_whole_file_brings_all(self, agent):
        agent.project.lifecycle.prompt("s", "Why is the zebra slow?")
        assert len(served(agent.project.lifecycle.touch("s", [HOOKS], edit=True))) == 6


class TestLongFunction:
    @pytest.fixture(autouse=True)
    def function(self, repo, project):
        project.settings.write({"context.prompt_budget": 0})
        filler = ["step()"] * 20
        body = ["charge(card)", *filler, "reserve(stock)", *filler, "email(receipt)"]
        repo.write({"order.py": "def place():\n" + "".join(f"    {line}\n" for line in body)})
        self.save = lambda text: project.memory.remember(text, anchors=["order.py::place"])
        self.save("PAYMENT: `place` charges the card first.")
        self.save("MAIL: the receipt is emailed last.")

    def test_two_memories_come_with_any_line(self, agent):
        assert sorted(served(read(agent, "order.py", 23, 1))) == ["MAIL:", "PAYMENT:"]

    def test_more_come_each_with_its_own_part(self, agent):
        self.save("STORE: stock is reserved for an hour.")
        self.save("ALL of this runs in one transaction.")
        assert sorted(served(read(agent, "order.py", 23, 1))) == ["ALL", "STORE:"]
        assert served(agent.edit("order.py", "email(receipt)", "email(receipt)  # Slow.")) == ["MAIL:"]
        agent.prompt("Refuse an expired card")
        assert served(read(agent, "order.py", 23, 1)) == ["PAYMENT:"]


def test_a_session_starts_with_what_holds_for_all_work_and_what_no_file_brings(project, agent):
    project.memory.remember("URGENT: signing is weak.", anchors=[f"{HOOKS}::sign"], importance=0.9)
    project.memory.remember("CHANGES go in the log.", type="convention")
    project.memory.remember("RELEASES are on Mondays.")
    for number in range(8):
        project.memory.remember(f"Note {number}.", anchors=[f"{HOOKS}::post"])
    assert served(agent.send("SessionStart").context) == ["URGENT:", "CHANGES", "RELEASES", *["Note"] * 3]
