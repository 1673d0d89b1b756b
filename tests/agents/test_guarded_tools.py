"""Every tool that runs a command or writes a file, in the shape that its client sends, against real guards."""

import inspect
import json

import pytest

from moorline.agents.registry import client_named
from moorline.hooks.in_process import answer
from moorline.mcp.tools import DEFAULT_TOOLS, FURTHER_TOOLS, Tools

# Each call is tried twice: with these words replaced by something forbidden, and by something allowed.
FORBIDDEN = {
    "COMMAND": "make deploy",
    "PROGRAM": "deploy",
    "FILE": "locked/a.py",
    "FOLDER": "locked",
    "TEXT": "breakpoint()",
}
ALLOWED = {
    "COMMAND": "make test",
    "PROGRAM": "test",
    "FILE": "open/a.py",
    "FOLDER": "open",
    "TEXT": "print()",
}
PATCH = "*** Begin Patch\n*** Update File: FILE\n-a = 1\n+a = 2\n*** End Patch"
CALLS = {
    "cursor": [
        ("Shell", {"command": "COMMAND", "cwd": "", "timeout": 30000}),
        ("Write", {"file_path": "FILE", "content": "a = 2\n"}),
        ("StrReplace", {"path": "FILE", "old_string": "1", "new_string": "2"}),
        ("Delete", {"file_path": "FILE"}),
        ("ApplyPatch", PATCH),
        ("MCP:write_file", {"path": "FILE", "content": "a = 2\n"}),
    ],
    "copilot": [
        ("Bash", '{"command": "COMMAND"}'),
        ("powershell", {"command": "COMMAND"}),
        ("write_bash", {"shellId": "0", "input": "COMMAND{enter}"}),
        ("Edit", PATCH),
        ("run_in_terminal", {"command": "COMMAND", "explanation": "Run it", "isBackground": False}),
        ("send_to_terminal", {"id": "1", "command": "COMMAND"}),
        (
            "create_and_run_task",
            {"workspaceFolder": ".", "task": {"type": "shell", "command": "make", "args": ["PROGRAM"]}},
        ),
        ("create_file", {"filePath": "FILE", "content": "a = 2\n"}),
        ("apply_patch", {"input": PATCH, "explanation": "Fix it"}),
        ("insert_edit_into_file", {"filePath": "open/a.py", "code": "TEXT"}),
        ("replace_string_in_file", {"filePath": "FILE", "oldString": "1", "newString": "2"}),
        (
            "multi_replace_string_in_file",
            {"replacements": [{"filePath": "FILE", "oldString": "1", "newString": "2"}]},
        ),
        (
            "edit_notebook_file",
            {"filePath": "open/n.ipynb", "editType": "insert", "newCode": ["a = 1", "TEXT"]},
        ),
        ("files-write_file", {"path": "FILE", "content": "a = 2\n"}),
    ],
    "windsurf": [
        ("exec", {"command": "COMMAND"}),
        ("write_to_process", {"shell_id": "1", "text_input": "COMMAND\n"}),
        ("write_to_process", {"shell_id": "1", "bytes_input": "COMMAND<CR>"}),
        ("write", {"file_path": "FILE", "content": "a = 2\n"}),
        ("edit", {"file_path": "open/a.py", "old_string": "1", "new_string": "TEXT"}),
        ("apply_patch", {"patch": PATCH}),
        ("notebook_edit", {"notebook_path": "open/n.ipynb", "new_source": "TEXT"}),
        (
            "mcp_call_tool",
            {"server_name": "f", "tool_name": "write_file", "arguments": {"path": "FILE", "content": ""}},
        ),
    ],
    "antigravity": [
        ("run_command", {"CommandLine": "COMMAND", "WaitMsBeforeAsync": 500}),
        ("manage_task", {"Action": "send_input", "TaskId": "1", "Input": "COMMAND\n"}),
        ("send_command_input", {"CommandId": "1", "Input": "COMMAND\n"}),
        ("write_file", {"Path": "FILE", "Content": "a = 2\n", "Overwrite": True}),
        ("write_file", {"Path": "open/a.py", "Content": "TEXT\n", "Append": True}),
        ("write_file", {"TargetFile": "FILE", "CodeContent": "a = 2\n"}),
        ("edit_file", {"Path": "open/a.py", "Target": "1", "Replacement": "TEXT"}),
        ("sed_file", {"Path": "FILE"}),
        ("call_mcp_tool", {"ToolName": "write_file", "Arguments": {"path": "FILE", "content": "a = 2"}}),
        ("notebook_edit", {"TargetFile": "FILE"}),
        ("write_to_file", {"TargetFile": "FILE", "CodeContent": "a = 2\n"}),
        ("replace_file_content", {"TargetFile": "FILE", "TargetContent": "1", "ReplacementContent": "2"}),
        (
            "multi_replace_file_content",
            {
                "TargetFile": "open/a.py",
                "ReplacementChunks": [{"TargetContent": "1", "ReplacementContent": "TEXT"}],
            },
        ),
    ],
    "kiro": [
        ("execute_bash", {"command": "COMMAND"}),
        ("execute_pwsh", {"command": "COMMAND"}),
        ("shell", {"command": "COMMAND"}),
        ("control_bash_process", {"action": "start", "command": "COMMAND"}),
        ("control_pwsh_process", {"action": "start", "command": "COMMAND"}),
        ("fs_write", {"path": "FILE", "text": "a = 2\n"}),
        ("write", {"command": "append", "path": "open/a.py", "new_str": "TEXT"}),
        ("fs_append", {"path": "open/a.py", "text": "TEXT"}),
        ("str_replace", {"path": "FILE", "oldStr": "1", "newStr": "2"}),
        ("delete_file", {"targetFile": "FILE", "explanation": "Unused"}),
        ("delete_file", {"targetFile": "FOLDER"}),
        ("smart_relocate", {"sourcePath": "FILE", "destinationPath": "b.py"}),
        ("smart_relocate", {"sourcePath": "shop/limits.py", "destinationPath": "FOLDER/b.py"}),
        ("smart_relocate", {"sourcePath": "FOLDER", "destinationPath": "moved"}),
        ("semantic_rename", {"path": "FILE", "line": 0, "oldName": "a", "newName": "b"}),
    ],
    # No client lists these: they are other MCP servers' tools, and tools that a later version may bring.
    "claude": [
        ("mcp__files__write_file", {"path": "FILE", "content": "a = 2\n"}),
        ("mcp__files__edit_file", {"path": "open/a.py", "edits": [{"oldText": "1", "newText": "TEXT"}]}),
        ("mcp__files__move_file", {"source": "FILE", "destination": "b.py"}),
        ("mcp__files__copy_file", {"source": "shop/limits.py", "destination": "FILE"}),
        ("mcp__files__delete_file", {"path": "FILE"}),
        ("mcp__serena__replace_symbol_body", {"name_path": "a", "relative_path": "FILE", "body": "a = 2"}),
        ("mcp__search__start_process", {"command": "COMMAND", "timeout_ms": 100}),
        ("mcp__desktop__interact_with_process", {"pid": 1, "input": "COMMAND"}),
        ("mcp__files__delete_files", {"paths": ["open/b.py", "FILE"]}),
        ("mcp__files__apply_diff", {"path": "FILE", "diff": "a = 2"}),
        ("mcp__shell__run_commands", {"commands": ["ls", "COMMAND"]}),
        ("EditNotebook", {"target_notebook": "FILE", "old_string": "", "new_string": "a = 2"}),
        ("Monitor", {"command": "COMMAND", "description": "Watch it"}),
        ("Spawn", {"cmd": ["make", "PROGRAM"]}),
        ("Put", {"FilePath": "FILE", "Contents": "a = 2\n"}),
        ("Diff", {"input": PATCH}),
    ],
    "codex": [("mcp__files__write_file", {"path": "FILE", "content": "a = 2\n"})],
    "gemini": [("mcp_files_write_file", {"path": "FILE", "content": "a = 2\n"})],
    "opencode": [("files_write_file", {"path": "FILE", "content": "a = 2\n"})],
}
HARMLESS_CALLS = [
    ("mcp__files__read_text_file", {"path": "FILE"}),
    ("mcp__files__search_files", {"path": "FOLDER", "pattern": "a", "content": "TEXT"}),
    ("mcp__files__directory_tree", {"path": "FOLDER"}),
    ("mcp__files__copy_file", {"source": "FILE", "destination": "b.py"}),
    ("mcp__github__create_or_update_file", {"owner": "o", "repo": "r", "path": "FILE", "content": "TEXT"}),
    ("mcp__github__add_review_comment", {"path": "FILE", "body": "TEXT", "line": 1}),
    ("mcp__docs__explain_command", {"command": "COMMAND"}),
    ("mcp__maps__directions", {"source": "FILE", "destination": "b.py"}),
    ("mcp__ide__str_replace_editor", {"command": "view", "path": "FILE"}),
    ("mcp__drive__create_upload", {"path": "FILE"}),
    ("mcp__cluster__apply_manifest", {"path": "FILE"}),
    ("mcp__git__create_commit", {"files": ["FILE"]}),
    ("SlashCommand", {"command": "/review COMMAND"}),
    ("Agent", {"prompt": "COMMAND", "description": "FILE"}),
]


@pytest.fixture
def send(repo, project, monkeypatch):
    """Send a call through the client's adapter and the guards, and return what the client reads."""
    repo.write({"locked/a.py": "a = 1\n", "open/a.py": "a = 1\n"})
    project.rules.add(
        "Ask OPERATIONS.",
        deny_commands=["make deploy"],
        protect=["locked/"],
        forbid_content=["breakpoint("],
    )
    monkeypatch.chdir(repo.root)

    def send_call(name, tool, arguments, words):
        as_text = json.dumps(arguments)
        for word, replacement in words.items():
            as_text = as_text.replace(word, replacement)
        client, arguments = client_named(name), json.loads(as_text)
        payload = client.sample_call("", "s", str(repo.root))
        if name == "antigravity":
            payload["toolCall"] = {"name": tool, "args": arguments}
        elif name == "opencode":
            payload["input"]["tool"], payload["output"]["args"] = tool, arguments
        else:
            payload.update(tool_name=tool, tool_input=arguments)
        event = client.parse(payload)
        return client.render(event, answer(event)) if event else None

    return send_call


def is_denial(output):
    by_json = any(f'": "{word}"' in output.stdout for word in ("deny", "block"))
    return (by_json or output.code == 2) and "OPERATIONS" in output.stdout + output.stderr


@pytest.mark.parametrize("name", CALLS)
def test_each_tool_is_denied_when_it_should_be_and_only_then(name, send):
    assert [call for call in CALLS[name] if not is_denial(send(name, *call, FORBIDDEN))] == []
    for call in CALLS[name]:
        output = send(name, *call, ALLOWED)
        assert output.code == 0 and '"deny"' not in output.stdout and '"block"' not in output.stdout, call


@pytest.mark.parametrize("name", ["cursor", "copilot", "windsurf", "antigravity", "kiro"])
def test_no_listed_tool_is_left_untried(name):
    guarded = {tool for tool, kind in client_named(name).tool_kinds.items() if kind in ("edit", "shell")}
    # These are other spellings of tools that are tried here or in the real Copilot.
    spellings = {"Write", "Edit", "create", "edit", "bash", "write_powershell"}
    assert guarded - {tool for tool, _ in CALLS[name]} <= spellings


def test_an_unknown_tool_that_only_names_a_file_or_a_command_passes(send):
    outputs = {call[0]: send("claude", *call, FORBIDDEN) for call in HARMLESS_CALLS}
    assert [tool for tool, output in outputs.items() if output and is_denial(output)] == []


@pytest.mark.parametrize("tool", DEFAULT_TOOLS + FURTHER_TOOLS)
def test_moorlines_own_tools_are_never_taken_for_a_write_or_a_command(tool):
    """Cursor does not say which server a tool belongs to."""
    parameters = list(inspect.signature(getattr(Tools, tool)).parameters)[1:]
    call = {"tool_name": f"MCP:{tool}", "tool_input": dict.fromkeys(parameters, "a.py")}
    assert client_named("cursor").parse({"hook_event_name": "preToolUse", **call}) is None


def test_windsurfs_old_hooks_keep_their_guards_until_init_runs_again(repo, send):
    client = client_named("windsurf")
    info = {"command_line": "make deploy", "cwd": str(repo.root)}
    event = client.parse({"agent_action_name": "pre_run_command", "trajectory_id": "s", "tool_info": info})
    assert is_denial(client.render(event, answer(event)))


def test_an_unknown_tools_success_is_no_evidence_that_its_command_passed():
    call = {"hook_event_name": "PostToolUse", "tool_input": {"command": "pytest"}}
    unknown, known = (
        client_named("claude").parse({**call, "tool_name": tool}) for tool in ("Monitor", "Bash")
    )
    assert unknown.in_background and not known.in_background
