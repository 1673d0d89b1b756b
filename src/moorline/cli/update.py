"""`moorline update`."""

import click

from moorline.cli.common import Reply, command, group, show, table
from moorline.project import Project
from moorline.upkeep.updates import UpdateStatus

update = group("update", "Update Moorline from where it was installed.")


def _reply(status: UpdateStatus) -> Reply:
    latest = f"{status.latest or 'none found'}, as of {status.checked}" if status.checked else "not checked"
    rows = {
        "installed": f"{status.installed}, with {status.installer}",
        "source": status.source or "none: not installed from git, and update.index is not set",
        "channel": status.channel,
        "daily check": "on" if status.enabled else "off",
        "agents that may apply": ", ".join(status.agents) or "none",
        "latest": latest,
    }
    lines = table(rows.items())
    if status.available:
        lines.append("Install it with `moorline update apply`.")
    return Reply(status, lines)


@command(parent=update)
def status(project: Project) -> Reply:
    """Show the version, its source and the last check, without going online."""
    return _reply(project.updates.status())


@command(parent=update)
def check(project: Project) -> Reply:
    """Ask the source for its latest version."""
    return _reply(project.updates.check())


@command(parent=update)
@click.argument("name")
def channel(project: Project, name: str) -> Reply:
    """Follow `stable` releases, or `preview` ones too, or pin a version such as `0.3.0`."""
    return _reply(project.updates.channel(name))


@command(parent=update)
@click.option("--agents", default="", metavar="A,B", help="Agents that may apply an update.")
def enable(project: Project, agents: str) -> Reply:
    """Check daily, and tell agents of a new version at their start."""
    return _reply(project.updates.enable([name for name in agents.split(",") if name.strip()]))


@command(parent=update)
def disable(project: Project) -> Reply:
    """Stop checking, and let no agent apply an update."""
    return _reply(project.updates.enable(on=False))


@command(parent=update)
@click.argument("version", required=False)
def apply(project: Project, version: str | None) -> Reply:
    """Install the latest version, or VERSION. One that fails its self-test is rolled back."""
    applied = project.updates.apply(version, announce=lambda line: show([line], err=True))
    return Reply(applied, [applied.detail], applied.ok)
