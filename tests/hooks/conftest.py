import pytest

from moorline.agents.registry import client_named
from moorline.hooks import in_process
from moorline.hooks.listener import HookListener
from moorline.hooks.main import TRACE_VARIABLE
from tests.hooks.program import NOTE, PAYLOADS, payload, run


@pytest.fixture
def noted(repo, project):
    """The short id of a memory about `a.txt`."""
    repo.write({"a.txt": "hello\n"})
    project.settings.write({f"agents.{client}.trust": "trusted-local" for client in PAYLOADS})
    saved = project.memory.remember(NOTE, anchors=["a.txt"], title="Zanzibar kiosk")
    repo.commit()
    return saved.id[-10:]


@pytest.fixture
def guarded(repo, project, noted):
    """A call that a stored rule denies."""
    project.rules.add("Deploy from CI.", deny_commands=["make deploy"])
    return {"tool_input": {"command": "make deploy"}}


@pytest.fixture
def trace(tmp_path, monkeypatch):
    """A function that lists who answered each hook so far."""
    file = tmp_path / "trace"
    file.touch()
    monkeypatch.setenv(TRACE_VARIABLE, str(file))
    return lambda: file.read_text().splitlines()


@pytest.fixture
def listener(repo, monkeypatch):
    """The server's side, on a thread of the test's process."""
    monkeypatch.setattr(
        "moorline.hooks.listener._QUEUE_SECONDS", 60
    )  # A busy machine must not make it decline.
    started = HookListener(repo.root, "claude")
    started.start()
    yield started
    started.stop()


@pytest.fixture(params=["in process", "server"])
def answered_by(request):
    if request.param == "server":
        request.getfixturevalue("listener")
    return request.param


@pytest.fixture
def send(repo, answered_by, trace):
    """A function that sends one captured event and returns the hook's standard output."""

    def send_event(client, step, **changes):
        data = payload(repo, client, step, **changes)
        if answered_by == "server":
            done = run(repo, data, client=client)
            assert set(trace()) == {"server"}
            return done.stdout.decode()
        event = client_named(client).parse(data)
        return client_named(client).render(event, in_process.answer(event)).stdout

    return send_event
