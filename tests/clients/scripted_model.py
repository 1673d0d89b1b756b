"""Runs a command beside a loopback model that answers from a script and logs every request.

Usage: scripted_model.py PORT SCRIPT LOG COMMAND...

The script is a JSON list of steps: ["shell", command], ["read", path], ["write", path, text],
["mcp", tool, arguments] for one of Moorline's tools, or ["tool", name, arguments] for any other. At a null step,
and after the last, the model says "Done."
"""

import fcntl
import json
import os
import re
import socket
import struct
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

DONE = "Done."


def anthropic(step, number):
    block = {"type": "text", "text": ""}
    delta = {"type": "text_delta", "text": DONE}
    if step:
        name, arguments = {
            "shell": lambda command: ("Bash", {"command": command}),
            "read": lambda path: ("Read", {"file_path": path}),
            "write": lambda path, text: ("Write", {"file_path": path, "content": text}),
            "mcp": lambda tool, arguments: (f"mcp__moorline__{tool}", arguments),
            "tool": lambda tool, arguments: (tool, arguments),
        }[step[0]](*step[1:])
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
    usage = {"input_tokens": 100, "output_tokens": 5}
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "content": [], "usage": usage}
    return [
        {"type": "message_start", "message": {**message, "model": "claude-sonnet-4-5"}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {
            "type": "message_delta",
            "delta": {"stop_reason": "tool_use" if step else "end_turn"},
            "usage": usage,
        },
        {"type": "message_stop"},
    ]


def responses(step, number):
    def function(name, arguments, **more):
        return {"type": "function_call", "name": name, "arguments": json.dumps(arguments), **more}

    def patch(path, text):
        added = "".join(f"+{line}\n" for line in text.splitlines())
        envelope = f"*** Begin Patch\n*** Add File: {path}\n{added}*** End Patch\n"
        return {"type": "custom_tool_call", "name": "apply_patch", "input": envelope}

    item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": DONE}]}
    if step:
        item = {
            "shell": lambda command: function("exec_command", {"cmd": command}),
            "read": lambda path: function("exec_command", {"cmd": f"cat {path}"}),
            "write": patch,
            "mcp": lambda tool, arguments: function(tool, arguments, namespace="mcp__moorline"),
            "tool": lambda tool, arguments, more=None: function(tool, arguments, **(more or {})),
        }[step[0]](*step[1:]) | {"call_id": f"call_{number}"}
    usage = {"input_tokens": 100, "output_tokens": 5, "total_tokens": 105}
    return [
        {"type": "response.created", "response": {"id": f"resp_{number}"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": f"resp_{number}", "usage": usage}},
    ]


def gemini(step, number):
    part = {"text": DONE}
    if step:
        name, arguments = {
            "shell": lambda command: ("run_shell_command", {"command": command}),
            "read": lambda path: ("read_file", {"file_path": path}),
            "write": lambda path, text: ("write_file", {"file_path": path, "content": text}),
            "mcp": lambda tool, arguments: (f"mcp_moorline_{tool}", arguments),
            "tool": lambda tool, arguments: (tool, arguments),
        }[step[0]](*step[1:])
        part = {"functionCall": {"name": name, "args": arguments}}
    usage = {"promptTokenCount": 100, "candidatesTokenCount": 5, "totalTokenCount": 105}
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    return [{"candidates": [candidate], "usageMetadata": usage}]


OPENCODE_TOOLS = {
    "shell": lambda command: ("bash", {"command": command, "description": "Run it"}),
    "read": lambda path: ("read", {"filePath": path}),
    "write": lambda path, text: ("write", {"filePath": path, "content": text}),
    "mcp": lambda tool, arguments: (f"moorline_{tool}", arguments),
    "tool": lambda tool, arguments: (tool, arguments),
}


def copilot_write(path, text):
    """Copilot's `create` refuses a file that exists."""
    if os.path.exists(path):
        return "edit", {"path": os.path.abspath(path), "old_str": Path(path).read_text(), "new_str": text}
    return "create", {"path": os.path.abspath(path), "file_text": text}


COPILOT_TOOLS = {
    **OPENCODE_TOOLS,
    "read": lambda path: ("view", {"path": os.path.abspath(path)}),
    "write": copilot_write,
    "mcp": lambda tool, arguments: (f"moorline-{tool}", arguments),
}


def chat(step, number):
    delta = {"role": "assistant", "content": DONE}
    if step:
        tools = COPILOT_TOOLS if "COPILOT_MODEL" in os.environ else OPENCODE_TOOLS
        name, arguments = tools[step[0]](*step[1:])
        function = {"name": name, "arguments": json.dumps(arguments)}
        delta = {
            "tool_calls": [{"index": 0, "id": f"call_{number}", "type": "function", "function": function}]
        }
    last = {"index": 0, "delta": {}, "finish_reason": "tool_calls" if step else "stop"}
    usage = {"prompt_tokens": 100, "completion_tokens": 5}
    return [{"choices": [{"index": 0, "delta": delta}]}, {"choices": [last], "usage": usage}]


DIALECTS = {
    "/v1/messages": anthropic,
    "/v1/responses": responses,
    ":streamGenerateContent": gemini,
    "/v1/chat/completions": chat,
}


def follow_working_folder(request):
    """Copilot takes only absolute paths, and in a run it works in another folder, which its prompt names."""
    found = re.search(r"Current working directory: (/[^\\]+)", json.dumps(request, ensure_ascii=False))
    if found and "COPILOT_MODEL" in os.environ:
        os.chdir(found[1])


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        path = self.path.partition("?")[0]
        dialect = next((answer for ending, answer in DIALECTS.items() if path.endswith(ending)), None)
        if not dialect:
            self.send_error(404)
            return
        with self.server.log.open("a") as log:
            log.write(json.dumps(request) + "\n")
        if request.get("tools"):
            follow_working_folder(request)
        # A request with no tools asks for a title or a summary, and must not use up a step.
        step = self.server.steps.pop(0) if request.get("tools") and self.server.steps else None
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in dialect(step, self.server.log.stat().st_size):
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())
        if dialect is chat:
            self.wfile.write(b"data: [DONE]\n\n")

    def log_message(self, *_):
        pass


def raise_loopback():
    """In a new network namespace, the loopback interface is down."""
    get_flags, set_flags, layout = 0x8913, 0x8914, "16sH22x"
    with socket.socket() as probe:
        _, flags = struct.unpack(layout, fcntl.ioctl(probe, get_flags, struct.pack(layout, b"lo", 0)))
        if not flags & 1:
            fcntl.ioctl(probe, set_flags, struct.pack(layout, b"lo", flags | 1))


if __name__ == "__main__":
    port, script, log, *command = sys.argv[1:]
    if sys.platform == "linux":
        raise_loopback()
    server = ThreadingHTTPServer(("127.0.0.1", int(port)), Model)
    server.steps, server.log = json.loads(script), Path(log)
    Thread(target=server.serve_forever, daemon=True).start()
    sys.exit(subprocess.run(command).returncode)
