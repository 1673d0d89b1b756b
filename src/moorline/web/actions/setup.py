"""Trust, the list of projects, shared sources and the architecture policy."""

from pathlib import Path

from moorline.base.errors import Refused
from moorline.project import Project
from moorline.web.actions.done import Done
from moorline.web.rendering import url


def trust(project: Project, agent: str, level: str) -> Done:
    project.trust.agent(agent, level)
    return Done(f"{agent} is now {level}.")


def add_project(project: Project, folder: str) -> Done:
    folder = folder.strip().strip('"')  # Windows copies a path with quotes around it.
    if not folder.startswith("~") and not Path(folder).is_absolute():
        raise Refused("A page has no current folder. Give the whole path.")
    added = project.projects.add(folder)
    return Done(f"Added {added.name}.", f"/p/{added.id}/room")


def remove_project(project: Project, id: str) -> Done:
    removed = project.projects.remove(id)
    return Done("Off the list", undo=url("add-project", folder=removed.path) if removed.present else "")


def update_shared(project: Project, name: str) -> Done:
    [update] = project.shared.update(name)
    if update.error:
        raise Refused(update.error)
    changes = [
        f"{each.change.capitalize()}{', with its guard' if each.changes_guard else ''}: {each.title}"
        for each in update.changes
    ]
    said = f"{name} is updated. Review and commit the changes." if changes else f"{name} is up to date."
    return Done(said, notes=[*changes, *update.warnings])


def draft_policy(project: Project) -> Done:
    return Done(f"Wrote {project.architecture.init().path}. Read it, and commit it.")


def prune_baseline(project: Project) -> Done:
    return Done(f"Dropped {project.architecture.baseline(prune=True).fixed} fixed entries.")


def revoke_exception(project: Project, id: str) -> Done:
    project.architecture.exceptions.revoke(id)
    return Done("The exception is revoked.")
