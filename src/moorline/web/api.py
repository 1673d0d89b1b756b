"""The HTTP API for harnesses. Each handler is given the project as the token's agent."""

import os
from importlib.metadata import version

from moorline.project import Project
from moorline.web.calls import Handler


def health(project: Project) -> object:
    return {
        "ok": True,
        "version": version("moorline"),
        "project": project.root.name,
        "agent": project.actor.agent,
        "trust": project.actor.level,
    }


def status(project: Project) -> object:
    return project.briefing.status()


def context(project: Project, query: str = "", path: str | None = None, budget: int | None = None) -> object:
    return project.briefing.context(query, path=path, budget=budget)


def sessions(project: Project, limit: int = 50) -> object:
    return {"sessions": project.sessions.list(limit=limit)}


def session(project: Project, id: str) -> object:
    return project.sessions.show(id)


def start_session(project: Project, goal: str = "", id: str | None = None) -> object:
    # Without an id, the library would use the session of whichever agent's shell started this server.
    return project.sessions.start(goal, id=id or os.urandom(6).hex())


def end_session(project: Project, id: str) -> object:
    return project.sessions.end(id)


def observe(project: Project, text: str, kind: str = "note", session: str | None = None) -> object:
    return project.sessions.observe(text, kind=kind, id=session)


ENDPOINTS: list[tuple[str, str, Handler]] = [
    ("GET", "health", health),
    ("GET", "status", status),
    ("POST", "context", context),
    ("GET", "sessions", sessions),
    ("POST", "sessions", start_session),
    ("GET", "sessions/{id}", session),
    ("POST", "sessions/{id}/end", end_session),
    ("POST", "observe", observe),
]
