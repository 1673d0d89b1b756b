"""A scripted Claude Code session: each step does its work and sends the events that the client would."""

from moorline.agents.registry import client_named
from moorline.hooks.in_process import answer


class Agent:
    def __init__(self, repo, session="session-1", trust="trusted-local", client="claude"):
        self.repo, self.session, self.client = repo, session, client
        self.project = repo.open(client, trust)

    def send(self, name, **fields):
        payload = {"hook_event_name": name, "session_id": self.session, "cwd": str(self.repo.root), **fields}
        found = answer(client_named(self.client).parse(payload))
        log = self.project.workspace.state_dir / "hook.log"
        assert not log.exists(), log.read_text()
        return found

    def start(self, source="startup"):
        return self.send("SessionStart", source=source).context

    def prompt(self, text):
        return self.send("UserPromptSubmit", prompt=text).context

    def read(self, path, **fields):
        call = {"tool_name": "Read", "tool_input": {"file_path": str(self.repo.root / path)}, **fields}
        return self.send("PreToolUse", **call).context + self.send("PostToolUse", **call).context

    def edit(self, path, old, new):
        change = {"file_path": str(self.repo.root / path), "old_string": old, "new_string": new}
        call = {"tool_name": "Edit", "tool_input": change}
        before = self.send("PreToolUse", **call)
        assert not before.deny
        self.repo.replace(path, old, new)
        return before.context + self.send("PostToolUse", **call).context

    def shell(self, command, output="", code=0, does=lambda: None):
        """The command is not run; `does` stands in for it."""
        call = {"tool_name": "Bash", "tool_input": {"command": command}}
        before = self.send("PreToolUse", **call)
        assert not before.deny
        output = does() or output
        if self.client == "codex":
            after = self.send("PostToolUse", tool_response=output, **call)
        elif code:
            after = self.send("PostToolUseFailure", error=f"Exit code {code}\n{output}", **call)
        else:
            after = self.send("PostToolUse", tool_response={"stdout": output}, **call)
        return before.context + after.context

    def compact(self):
        self.send("PreCompact")
        return self.start("compact")

    def stop(self, active=False):
        return self.send("Stop", stop_hook_active=active).continue_with

    def end(self):
        self.send("SessionEnd")
