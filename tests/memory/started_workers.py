from moorline.memory import workers


def noted_workers(monkeypatch):
    """Allow one worker at a time, and return the list to which each one that starts is added."""
    monkeypatch.setattr(workers, "core_count", lambda: 2)
    started, start = [], workers._start

    def start_and_note(program, job):
        started.append(start(program, job))
        return started[-1]

    monkeypatch.setattr(workers, "_start", start_and_note)
    return started
