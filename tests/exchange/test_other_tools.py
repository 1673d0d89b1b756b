import gzip
import json
from hashlib import sha256

import pytest

from tests.exchange.files import SAMPLES, files_in, memories, reasons, written

RECORDED = b"57cfdd1ce85f99a69d88af42cffd49030ec0d398f6585f6cdab30571ad491681"


@pytest.fixture
def store(tmp_path):
    data = gzip.decompress((SAMPLES / "memkernel/chroma.sqlite3.gz").read_bytes())
    return written(tmp_path / "store", {"chroma.sqlite3": data})


@pytest.mark.parametrize("then", ["nothing", "approve", "reject"])
@pytest.mark.parametrize(
    ("sample", "format", "count"),
    [
        ("kage", "kage", 1),
        ("agent-kernel/export.json", "agent-kernel", 9),
        ("agent-kit/dot-agent", "agent-kit", 6),
        ("agent-kit/knowledge", "agent-kit", 1),
        ("memkernel/wiki", "wiki", 7),
        (None, "memkernel", 14),
    ],
)
def test_each_is_detected_waits_in_the_inbox_and_is_imported_once(
    repo, project, store, sample, format, count, then
):
    path = SAMPLES / sample if sample else store
    preview = project.exchange.import_(path, inspect=True)
    assert (preview.format, len(preview.items), project.review.inbox().total) == (format, count, 0)
    assert project.exchange.import_(path).items == preview.items
    assert (project.review.inbox().total, project.memory.list().total) == (count, 0)
    assert then == "nothing" or repo.cli(then, "--all").code == 0
    assert project.exchange.import_(path).items == []
    assert project.memory.list().total == (count if then == "approve" else 0)


@pytest.mark.parametrize(("change", "verdict"), [("none", "fresh"), ("edit", "stale"), ("delete", "stale")])
def test_a_kage_packet_is_anchored_and_stale_if_its_hash_differs(repo, project, tmp_path, change, verdict):
    cited = repo.root / "shop/webhooks.py"
    today = sha256(cited.read_bytes()).hexdigest().encode()
    packets = {name: data.replace(RECORDED, today) for name, data in files_in(SAMPLES / "kage").items()}
    if change == "edit":
        repo.replace("shop/webhooks.py", "range(MAX_TRIES)", "range(MAX_TRIES + 1)")
    elif change == "delete":
        cited.unlink()
    project.exchange.import_(written(tmp_path / ".agent_memory", packets), to="memory")
    [memory] = memories(project).values()
    assert (
        memory.text == "deliver stops at MAX_TRIES and drops the event, because the queue must not back up."
    )
    assert memory.refs == ["shop/webhooks.py::deliver"]
    assert (memory.type, project.memory.get(memory.id).verdict) == ("gotcha", verdict)


def test_a_kage_packet_with_blanks_at_its_line_ends_keeps_its_hashes(project, tmp_path):
    packets = {name: data.replace(b"\n", b" \r\n") for name, data in files_in(SAMPLES / "kage").items()}
    project.exchange.import_(written(tmp_path / ".agent_memory", packets), to="memory")
    assert [row.verdict for row in project.memory.list().memories] == ["stale"]


def test_agent_kernel_keeps_levels_targets_guards_lessons_and_episodes(project, tmp_path):
    export = json.loads((SAMPLES / "agent-kernel/export.json").read_bytes())
    export["data"]["memories"]["rules"][0] |= {"targets": ["claude-code"], "type": "Rule"}
    export["data"]["memories"]["rules"][1]["status"] = "rejected"
    done = project.exchange.import_(
        written(tmp_path / "k", {"e.json": json.dumps(export)}) / "e.json", to="memory"
    )
    [rule] = [rule for rule in project.rules.list() if "cents" in rule.text]
    assert (rule.level, rule.agents, rule.tier) == ("critical", ("claude",), "knowledge")
    assert "Ask first" in project.actions.command("terraform  destroy -auto-approve").reason
    assert project.actions.path("generated/api.py") and not project.actions.command("terraform plan")
    [lesson] = project.failures.search("ERR_MODULE_NOT_FOUND").lessons
    assert "explicit extension" in lesson.text
    assert project.failures.capture("npm test", "ERR_MODULE_NOT_FOUND").signature == lesson.signature
    assert "JSONB" in next(iter(memories(project, type="episode")))
    assert "rejected in Agent Kernel" in reasons(done) and "agents: trust" in reasons(done)
    assert project.trust.list().agents == {}


def test_agent_kernels_architecture_is_enforced_here(repo, project):
    path = SAMPLES / "agent-kernel/architecture"
    assert "--to memory" in reasons(project.exchange.import_(path)) and not project.architecture.policy()
    breach = 'import "../infrastructure/db";\nimport "../util";\n'
    sources = {"domain/order.ts": breach, "domain/cart.ts": breach, "infrastructure/db.ts": "", "util.ts": ""}
    repo.write({f"src/{name}": text for name, text in sources.items()})
    repo.commit()
    assert len(project.exchange.import_(path, to="memory").items) == 3
    assert project.exchange.import_(path, to="memory").items == []
    findings = project.architecture.check(strict=True).findings
    assert [f.path for f in findings if f.rule == "domain-no-infra"] == ["src/domain/cart.ts"]
    assert {f.line for f in findings if f.rule == "layers"} == {1}
    assert project.contracts.denial("shop/money.py") and not project.contracts.denial("src/domain/a.ts")


def test_agent_kits_private_tier_stays_private(project):
    project.exchange.import_(SAMPLES / "agent-kit/dot-agent", to="memory")
    found = memories(project)
    assert found["My dev server runs on port 4100."].tier == "private"
    assert found["The webhook test needs a 10 s timeout."].tier == "working"
    money = found["Never use floats.\n\n---\n\nSee the ledger."]
    assert (money.title, money.tags) == ('Money: "integer" cents', ("billing", "money, cents"))
    assert "4100" not in repr(files_in(project.root / ".moorline"))


def test_memkernel_is_only_read_and_gives_no_chunks_or_superseded_records(repo, project, store):
    repo.write({"src/orders.py": "changed = 1\n"})
    before = files_in(store)
    done = project.exchange.import_(store, to="memory")
    found = memories(project)
    assert files_in(store) == before and "1 of the records: they are superseded" in reasons(done)
    assert (
        "Use MySQL for orders." not in found and found["Money is stored as integer cents."].importance == 0.9
    )
    assert [text[-24:] for text in memories(project, type="document")] == ["No refund after 30 days."]
    assert [row.verdict for row in project.memory.list(type="code").memories] == ["stale"]
    assert project.exchange.import_(SAMPLES / "memkernel/wiki")[3:5] == ([], 7)
