"""`moorline plugin`."""

import click

from moorline.cli.common import Reply, command, group, table
from moorline.project import Project
from moorline.upkeep.scaffold import new_plugin

plugin = group("plugin", "Extend Moorline with Python.")


@command("list", plugin)
def list_plugins(project: Project) -> Reply:
    """List the installed plugins and those of .moorline/plugins, with their hooks or their problem."""
    found = project.plugins.describe()
    rows = table((entry.name, entry.source, entry.problem or ", ".join(entry.hooks)) for entry in found)
    return Reply({"plugins": found}, rows or ["No plugins. Start one with `moorline plugin new NAME`."])


@command(parent=plugin)
@click.argument("name")
def new(project: Project, name: str) -> Reply:
    """Write a working plugin to start from."""
    path = new_plugin(project.core, name)
    return Reply({"path": path}, [f"Wrote {path}. After each edit of it, run `moorline trust project`."])
