import json

import pytest

from moorline import NotAllowed


def append(path, *records):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a", encoding="utf-8") as file:
        file.writelines(f"{json.dumps(record)}\n" for record in records)


@pytest.fixture
def claude(home, repo):
    def write(*messages, cwd=repo.root, name="one"):
        common = {"cwd": str(cwd), "sessionId": name, "timestamp": "2026-03-01T10:00:00.123Z"}
        records = [
            {**common, "type": role, "message": {"content": said}, **dict(*rest)}
            for role, said, *rest in messages
        ]
        append(
            path := home / ".claude/projects/-shop" / f"{name}.jsonl", {"type": "queue-operation"}, *records
        )
        return path

    return write


def text(words):
    return [{"type": "text", "text": words}]


def test_only_the_conversation_of_this_project_is_imported(project, claude, tmp_path):
    claude(
        ("user", "Caveat: generated", {"isMeta": True}),
        ("user", "<command-name>/clear</command-name>"),
        (
            "user",
            "Why do refunds fail on postgres://u:FAKEPASS123@db/x? <system-reminder>hidden</system-reminder>",
        ),
        ("assistant", [{"type": "thinking", "thinking": "hmm"}, *text("Let me look.")]),
        ("user", [{"type": "tool_result", "content": "file contents"}]),
        ("assistant", text("The ledger rounds twice.")),
        ("user", "Summary of earlier talk", {"isCompactSummary": True}),
    )
    claude(("user", "Refunds elsewhere"), cwd=tmp_path, name="two")
    assert project.episodes.search("refunds") == []
    assert project.episodes.import_()[:2] == (1, 1)
    [found] = project.episodes.search("refunds")
    assert found[1:] == (
        "claude",
        "one",
        "2026-03-01T10:00:00Z",
        "Why do refunds fail on postgres://u:[redacted]@db/x?",
        "The ledger rounds twice.",
    )


def test_codex_in_both_of_its_formats(home, repo, project):
    def event(payload):
        return {"timestamp": "2026-03-01T10:00:00Z", "type": "event_msg", "payload": payload}

    injected = {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "# AGENTS.md"}]}
    append(
        home / ".codex/sessions/2026/03/01/rollout-1.jsonl",
        {"type": "session_meta", "payload": {"id": "t1", "cwd": str(repo.root / "shop")}},
        {"type": "response_item", "payload": injected},
        event({"type": "user_message", "message": "修改缓存"}),
        event({"type": "agent_message", "message": "Done."}),
        event({"type": "item_completed", "item": {"type": "UserMessage", "content": text("And the queue?")}}),
        event(
            {
                "type": "item_completed",
                "item": {"type": "AgentMessage", "content": [{"type": "Text", "text": "Too."}]},
            }
        ),
    )
    assert repo.cli("episode", "import", "--client", "codex", "--json").json["episodes"] == 2
    assert [e[4:] for e in project.episodes.list()] == [("And the queue?", "Too."), ("修改缓存", "Done.")]
    [found] = repo.cli("episode", "search", "缓存", "--json").json["episodes"]
    assert "Done." in repo.cli("episode", "show", found["id"]).out


def test_import_is_incremental_and_survives_bad_lines(project, claude):
    path = claude(("user", "First question"), ("assistant", text("Working on it")))
    assert [project.episodes.import_().episodes for _ in range(2)] == [1, 0]
    with path.open("ab") as file:
        file.write(b'\xff\xfe\n[1]\n{"type": "user", "message": 3}\n{"cut\n')
    claude(("assistant", text("Finished the migration")), ("user", "Second question"))
    assert project.episodes.import_().episodes == 2
    assert [e.reply for e in project.episodes.search("first")] == ["Finished the migration"]
    assert project.episodes.search("working") == []
    project.workspace.databases.discard_caches()
    assert project.episodes.prune(86400, dry_run=True) == project.episodes.prune(86400) == 2


def test_pruned_episodes_stay_away(project, claude):
    claude(("user", "First question"))
    project.episodes.import_()
    project.episodes.prune(0)
    assert project.episodes.import_().episodes == 0
    assert project.episodes.search("question") == []


def test_a_memory_does_not_live_on_in_an_episode(repo, project, claude):
    old, new = "Receivers catch up from the orders feed.", "Signatures rotate every Monday at noon."
    saved = project.memory.remember(old)
    claude(
        ("user", "<moorline>\n- injected\n</moorline>Tell me about outages"),
        ("assistant", text(f"I recall: {old} See {saved.id}. {new} That is all.")),
    )
    project.episodes.import_()
    assert project.episodes.list()[0][4:] == (
        "Tell me about outages",
        f"See {saved.id[-10:]}. {new} That is all.",
    )
    project.memory.remember(new)
    assert "Monday" not in repr(repo.open("claude").episodes.search("outages"))


def test_only_a_person_imports(repo):
    with pytest.raises(NotAllowed):
        repo.open("claude", "trusted-local").episodes.import_()


def test_copilots_sessions_are_told_apart_and_its_subagents_left_out(home, repo, project):
    for session, question in (("a", "Why so slow?"), ("b", "Why so fast?")):
        append(
            home / f".copilot/session-state/{session}/events.jsonl",
            {"type": "session.start", "data": {"sessionId": session, "context": {"cwd": str(repo.root)}}},
            {"type": "user.message", "data": {"content": question, "transformedContent": "Injected"}},
            {"type": "user.message", "data": {"content": "Look around", "source": "agent-a"}, "agentId": "x"},
            {"type": "assistant.message", "data": {"content": "The cache."}},
            {"type": "assistant.message", "data": {"content": "Looked."}, "agentId": "x"},
        )
    assert project.episodes.import_(["copilot"])[:2] == (2, 2)
    found = {(each.session, each.prompt, each.reply) for each in project.episodes.list()}
    assert found == {("a", "Why so slow?", "The cache."), ("b", "Why so fast?", "The cache.")}


def test_geminis_additions_and_repeated_records_are_left_out(home, repo, project):
    folder = home / ".gemini/tmp/shop"
    parts = [{"text": "<hook_context>Injected</hook_context>"}, {"text": "Why so slow?"}]
    question = {
        "id": "1",
        "type": "user",
        "content": [*parts, {"text": "--- Content from referenced files ---\nx"}],
    }
    reply = {
        "id": "3",
        "type": "gemini",
        "content": [{"text": "Hmm", "thought": True}, {"text": "The cache."}],
    }
    append(
        folder / "chats/session-1.jsonl",
        {"sessionId": "s", "kind": "main"},
        {"id": "0", "type": "user", "content": [{"text": "<session_context>\nFiles</session_context>"}]},
        question,
        {"id": "2", "type": "user", "content": [{"functionResponse": {}}, {"text": "A file's text"}]},
        reply,
        {"$set": {"lastUpdated": "now"}},
        {"id": "4", "type": "user", "content": "Thanks."},
        question,
        reply,
    )
    assert project.episodes.import_(["gemini"])[:2] == (0, 0)
    (folder / ".project_root").write_text(str(repo.root))
    project.episodes.import_(["gemini"])
    found = {(each.session, each.prompt, each.reply) for each in project.episodes.list()}
    assert found == {("s", "Why so slow?", "The cache."), ("s", "Thanks.", "")}
