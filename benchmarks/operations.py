"""The operations that speed.py times, and the project that they are tried in."""

import os
import shutil
import subprocess
from collections.abc import Callable
from typing import NamedTuple

import journal
from runs import ADD_MODULE
from stores import GIT_COMMIT

import moorline

RULES, DRAFTS, LOG_ENTRIES, NOTES_TO_IMPORT, DOCUMENT_SENTENCES = 20, 20, 10_000, 100, 400
GUARDS = (
    {"deny_commands": ["make deploy-{}"]},
    {"deny_commands": ["/kubectl .*delete .*{}/"]},
    {"protect": ["generated/{}/**"]},
    {"forbid_content": ["/print\\(.*{}/"], "paths": ["*.py"]},
    {"forbid_dependencies": ["leftpad{}"]},
)


class Operation(NamedTuple):
    label: str
    method: str  # Of `Project`.
    command: str  # Its fields are filled from the arguments.
    tool: str = ""  # Empty if MCP does not offer it.
    prepare: Callable[[], dict] = dict  # Runs before each call, is not timed, and returns the arguments.
    warms_up: bool = True  # False saves a call of a slow operation that has no cache.


def add_guarded_rules(project, count):
    for number in range(count):
        template = GUARDS[number % len(GUARDS)]
        guard = {key: [each.format(number) for each in values] for key, values in template.items()}
        project.rules.add(f"Guard {number}.", **guard)


def unique_name():
    return f"n{os.urandom(4).hex()}"


class Scene:
    """A copy of a store, to which rules, drafts, a document, a journal and a shared source are added."""

    def __init__(self, bench, folder):
        self.bench, self.folder, self.root = bench, folder, folder / "repository"
        shutil.copytree(bench.root, self.root, symlinks=True)
        self.git("config", "user.name", "bench")
        self.git("config", "user.email", "bench@example.invalid")
        self.git("checkout", "-qb", "work")  # A draft on the default branch has left the inbox.
        bench.run("moorline", "index", folder=self.root)
        self.owner, self.agent = moorline.open(self.root), moorline.open(self.root, agent="claude")
        self.owner.config.set("run.checks", ["true"])
        self.owner.config.set("agents.mine.command", ["sh", "-c", ADD_MODULE])
        self.owner.config.set("reverify.command", "true {test}")
        self.owner.trust.project()
        add_guarded_rules(self.owner, RULES)
        self.drafts = [self.draft()["id"] for _ in range(DRAFTS)]
        self.document = self.owner.documents.remember_file(**self.long_file()).id
        os.environ["CLAUDE_CONFIG_DIR"] = str(folder)
        journal.fill(self.owner, LOG_ENTRIES, folder)
        self.owner.episodes.import_(["claude"])
        self.handbook = self.write_notes("handbook", RULES, "---\ntype: rule\n---\n")
        for arguments in (["init", "-qb", "main"], ["add", "-A"], [*GIT_COMMIT[1:], "Rules"]):
            subprocess.run(["git", *arguments], cwd=self.handbook, check=True)
        self.commit()
        self.start = self.git("rev-parse", "HEAD")
        self.owner.memory.embed_backlog()

    def git(self, *arguments):
        return subprocess.check_output(["git", *arguments], cwd=self.root, text=True).strip()

    def commit(self):
        self.git("add", "-A")
        self.git("commit", "--allow-empty", "-qnm", "Work")

    def reset(self):
        """Undo what an operation did to the files, so that the store keeps its size."""
        self.git("reset", "-q", "--hard", self.start)
        self.git("clean", "-qfd")
        self.owner.memory.raw.scan()

    def close(self):
        for run in self.owner.runs.list():
            if run.state == "verified":
                self.owner.runs.discard(run.id)  # Its worktree is outside the copy.
        self.owner.close()
        self.agent.close()

    # Each method below prepares one call, and returns its arguments.

    def query(self):
        return {"query": self.bench.query()}

    def text(self):
        return {"text": self.bench.text()}

    def path(self):
        return {"path": self.bench.anchor().partition("::")[0]}

    def anchored_text(self):
        return self.text() | {"anchors": [self.bench.anchor()]}

    def text_with_name(self):
        return {"text": f"`{self.bench.anchor().partition('::')[2]}`: {self.bench.text()}"}

    def draft(self):
        return {"id": self.agent.memory.remember(**self.anchored_text()).id}

    def old_draft(self):
        """An agent may change its own draft without review."""
        return {"id": self.bench.fresh.choice(self.drafts)}

    def correction(self):
        return self.old_draft() | self.text()

    def private_memory(self):
        return {"id": self.owner.memory.remember(self.bench.text(), tier="private").id, "to": "project"}

    def long_file(self):
        file = self.root / f"{unique_name()}.md"
        file.write_text("\n\n".join(self.bench.text() for _ in range(DOCUMENT_SENTENCES // 2)))
        return {"file": str(file)}

    def question(self):
        return {"id": self.document, "question": self.bench.query()}

    def staged_edit(self):
        with open(self.root / self.path()["path"], "a") as file:
            file.write(f"{unique_name()} = 1\n")
        self.git("add", "-u")
        return {"staged": True}

    def committed_edit(self):
        self.staged_edit()
        self.commit()
        return {"base": self.start}

    def stale_memory_with_proof(self):
        name = unique_name()
        module = self.root / f"{name}.py"
        module.write_text("def limit():\n    return 5\n")
        (self.root / f"test_{name}.py").write_text("def test_limit():\n    assert True\n")
        saved = self.owner.memory.remember(
            "`limit` returns 5.", anchors=[f"{name}.py::limit"], proof=[f"test_{name}.py::test_limit"]
        )
        module.write_text("def limit():\n    return max(2 + 3, 0)\n")
        if self.owner.memory.get(saved.id).verdict != "stale":
            raise RuntimeError("The edit did not make the memory stale, so there is no proof to run.")
        return {}

    def rule(self):
        return self.text() | {"deny_commands": [f"make {unique_name()}"]}

    def file_write(self):
        return self.path() | {"content": "import os\n"}

    def write_notes(self, name, count, frontmatter=""):
        (folder := self.folder / name).mkdir()
        for number in range(count):
            (folder / f"note-{number}.md").write_text(f"{frontmatter}{self.bench.text()}\n")
        return folder

    def new_source(self):
        self.reset()
        return {"url": str(self.handbook), "rev": "main"}

    def added_source(self):
        self.owner.shared.add(**self.new_source())
        return {}

    def lesson(self):
        error = f"KeyError: {unique_name()}"
        return {"command": "pytest", "error": error, "fix": self.bench.text()}

    def query_for_lesson(self):
        lesson = self.lesson()
        self.owner.failures.capture(**lesson)
        return {"query": " ".join(lesson["fix"].split()[:9])}

    def open_session(self):
        id = unique_name()
        self.owner.sessions.start("A goal", id=id)
        self.owner.sessions.observe(journal.sentence(self.bench.fresh), id=id)
        return {"id": id}

    def observation(self):
        return self.open_session() | {"text": journal.sentence(self.bench.fresh)}

    def not_wired(self):
        self.owner.wiring.uninstall()
        return {"agents": ["claude"]}

    def output(self, format):
        return {"path": str(self.folder / unique_name()), "format": format}

    def backup(self):
        file = self.folder / "backup.zip"
        if not file.exists():
            self.owner.exchange.export(file)
        return {"path": str(file), "inspect": True}

    def notes(self):
        self.reset()
        folder = self.write_notes(unique_name(), NOTES_TO_IMPORT, "---\ntype: fact\n---\n")
        return {"path": str(folder), "format": "okf", "to": "memory"}

    def task(self):
        return {"intent": f"added_{unique_name()}", "agent": "mine"}

    def verified_run(self):
        return {"id": self.owner.runs.start(**self.task()).id}

    def policy(self):
        if not (self.root / ".moorline/architecture.toml").exists():
            self.owner.architecture.init()
            self.owner.architecture.baseline()
        return {}


def operations(scene):
    """Return the operations by group."""
    return {
        "memory": [
            Operation("`recall`", "memory.recall", "recall {query}", "recall", scene.query),
            Operation("`recall --path`", "memory.recall", "recall --path {path}", "recall", scene.path),
            Operation("`remember`", "memory.remember", "remember {text}", "remember", scene.text),
            Operation(
                "`remember`, anchored",
                "memory.remember",
                "remember {text} --anchor {anchors[0]}",
                "remember",
                scene.anchored_text,
            ),
            Operation(
                "`remember`, with a name in backticks",
                "memory.remember",
                "remember {text}",
                "remember",
                scene.text_with_name,
            ),
            Operation("`get`", "memory.get", "get {id}", "get", scene.old_draft),
            Operation("`edit`", "memory.edit", "edit {id} {text}", "edit", scene.correction),
            Operation("`verify`", "memory.verify", "verify {id} --text {text}", "verify", scene.correction),
            Operation(
                "`promote`", "memory.promote", "promote {id} --to {to}", "promote", scene.private_memory
            ),
            Operation("`forget`", "memory.forget", "forget {id}", "forget", scene.draft),
            Operation("`list`, 50", "memory.list", "list --limit {limit}", "list", lambda: {"limit": 50}),
            Operation("`list`, all", "memory.list", "list"),
            Operation("`status`", "briefing.status", "status", "status"),
            Operation("`consolidate`", "memory.consolidate", "consolidate", "consolidate"),
            Operation("`index`, nothing new", "memory.index", "index"),
        ],
        "documents": [
            Operation(
                "`remember --file`",
                "documents.remember_file",
                "remember --file {file}",
                prepare=scene.long_file,
            ),
            Operation("`ask`", "documents.ask", "ask {id} {question}", "ask", scene.question),
        ],
        "checks": [
            Operation("`check`", "gate.check", "check", "check"),
            Operation("`check --staged`", "gate.check", "check --staged", "check", scene.staged_edit),
            Operation("`check --base`", "gate.check", "check --base {base}", "check", scene.committed_edit),
            Operation(
                "`reverify`, one proof",
                "learning.reverify",
                "reverify",
                prepare=scene.stale_memory_with_proof,
            ),
        ],
        "review": [
            Operation("`inbox`", "review.inbox", "inbox --list"),
            Operation("`approve`", "review.approve", "approve {id}", prepare=scene.draft),
            Operation("`reject`", "review.reject", "reject {id}", prepare=scene.draft),
            Operation(
                "`learn --dry-run`", "learning.learn", "learn --dry-run", prepare=lambda: {"dry_run": True}
            ),
        ],
        "rules": [
            Operation(
                "`rule add`",
                "rules.add",
                "rule add {text} --deny-command {deny_commands[0]}",
                prepare=scene.rule,
            ),
            Operation("`rule list`", "rules.list", "rule list"),
            Operation("`sync`", "wiring.sync", "sync"),
            Operation(
                "`guard command`",
                "actions.command",
                "guard command {text}",
                prepare=lambda: {"text": "cd doc && make html | tail -5"},
            ),
            Operation(
                "`guard path`",
                "actions.path",
                "guard path {path} --content {content}",
                prepare=scene.file_write,
            ),
            Operation("`shared add`", "shared.add", "shared add {url} --rev {rev}", prepare=scene.new_source),
            Operation("`shared update`", "shared.update", "shared update", prepare=scene.added_source),
        ],
        "sessions": [
            Operation("`context`, at a start", "briefing.context", "context"),
            Operation("`context --path`", "briefing.context", "context --path {path}", prepare=scene.path),
            Operation(
                "`brief`", "briefing.brief", "brief {intent}", prepare=lambda: {"intent": scene.bench.query()}
            ),
            Operation(
                "`session observe`",
                "sessions.observe",
                "session observe {text} --session {id}",
                prepare=scene.observation,
            ),
            Operation("`session end`", "sessions.end", "session end {id}", prepare=scene.open_session),
            Operation("`session list`", "sessions.list", "session list"),
            Operation(
                "`failure capture`",
                "failures.capture",
                "failure capture {command} --error {error} --fix {fix}",
                "failure_capture",
                scene.lesson,
            ),
            Operation(
                "`failure search`",
                "failures.search",
                "failure search {query}",
                "failure_search",
                scene.query_for_lesson,
            ),
            Operation(
                "`episode search`",
                "episodes.search",
                "episode search {query}",
                prepare=lambda: {"query": "refund7 queue3"},
            ),
            Operation(
                "`lock acquire`",
                "locks.acquire",
                "lock acquire {path}",
                "lock_acquire",
                lambda: {"path": unique_name()},
            ),
        ],
        "code": [
            Operation(
                "`arch reuse`, `find_code`", "reuse.find", "arch reuse {query}", "find_code", scene.query
            ),
            Operation("`arch impact`", "gate.impact", "arch impact {path}", prepare=scene.path),
            Operation("`arch check`", "architecture.check", "arch check", prepare=scene.policy),
        ],
        "runs": [
            Operation("`run`", "runs.start", "run {intent} --agent {agent}", prepare=scene.task),
            Operation("`merge`", "runs.merge", "merge {id}", prepare=scene.verified_run),
        ],
        "exchange": [
            Operation(
                "`export`, a backup",
                "exchange.export",
                "export {path} --format {format}",
                prepare=lambda: scene.output("backup"),
                warms_up=False,
            ),
            Operation(
                "`export`, an OKF bundle",
                "exchange.export",
                "export {path} --format {format}",
                prepare=lambda: scene.output("okf"),
                warms_up=False,
            ),
            Operation(
                "`export`, a wiki",
                "exchange.export",
                "export {path} --format {format}",
                prepare=lambda: scene.output("wiki"),
                warms_up=False,
            ),
            Operation(
                "`import --inspect`, that backup",
                "exchange.import_",
                "import {path} --inspect",
                prepare=scene.backup,
                warms_up=False,
            ),
            Operation(
                f"`import`, {NOTES_TO_IMPORT} notes",
                "exchange.import_",
                "import {path} --format {format} --to {to}",
                prepare=scene.notes,
            ),
        ],
        "upkeep": [
            Operation("`doctor`", "doctor.examine", "doctor"),
            Operation("`retention status`", "retention.status", "retention status"),
            Operation("`config list`", "config.list", "config list"),
            Operation(
                "`workflow run memory-review`",
                "workflows.run",
                "workflow run {name} --dry-run",
                prepare=lambda: {"name": "memory-review", "dry_run": True},
            ),
            Operation("`init`", "wiring.init", "init --agents {agents[0]}", prepare=scene.not_wired),
        ],
    }
