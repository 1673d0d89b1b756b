"""Events captured from real clients, and a way to run the hook program on one."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

PAYLOADS = json.loads(Path(__file__).with_name("payloads.json").read_text())
NOTE = "Đ 缓存: the greeting is checked by the kiosk before it opens, so changing the greeting needs a kiosk release."
# On a busy machine a server is slow, which must not make a test's hook take the work back.
_PATIENT = "from moorline.hooks import limits, main; limits.TAKEOVER_SECONDS = 60"


def payload(repo, client, step, **changes):
    text = json.dumps(PAYLOADS[client][step]).replace('"/repo', json.dumps(str(repo.root))[:-1])
    text = re.sub(r'(session_id|sessionID)": "[^"]*', r'\1": "s1', text)
    return {**json.loads(text), "cwd": str(repo.root), **changes}


def run(repo, data, *, python=(), setup="", client="claude", **environment):
    """Run `setup` and then the hook. An empty value in `environment` removes that variable."""
    program = [sys.executable, *python, "-c", f"{_PATIENT}\n{setup}\nmain.main()"]
    raw = data if isinstance(data, bytes) else json.dumps(data, ensure_ascii=False).encode()
    environment = {name: value for name, value in (os.environ | environment).items() if value}
    return subprocess.run(
        [*program, client], input=raw, cwd=repo.root, capture_output=True, env=environment, timeout=120
    )
