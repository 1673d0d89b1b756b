"""`moorline config`."""

import json

import click

from moorline.cli.common import Reply, command, edited, group, table
from moorline.core.settings import Setting
from moorline.project import Project

config = group("config", "Read and change settings.")
_scope = click.option(
    "--user", "scope", flag_value="user", default=None, help="In your own settings, not the project's."
)


def _row(setting: Setting) -> tuple[str, str, str]:
    return setting.name, json.dumps(setting.value, ensure_ascii=False), f"({setting.source})"


@command(parent=config)
@click.argument("name")
def get(project: Project, name: str) -> Reply:
    """Show a setting, and where its value comes from."""
    setting = project.config.get(name)
    return Reply(setting, table([_row(setting)]))


@command("list", config)
def list_settings(project: Project) -> Reply:
    """Show every setting, and where its value comes from."""
    settings = project.config.list()
    return Reply({"settings": settings}, table(map(_row, settings)))


@command("set", config)
@click.argument("name")
@click.argument("values", metavar="VALUE...", nargs=-1, required=True)
@_scope
def set_setting(project: Project, name: str, values: tuple[str, ...], scope: str | None) -> Reply:
    """Change a setting. A list takes one VALUE for each item."""
    setting = project.config.set(name, values[0] if len(values) == 1 else list(values), scope or "project")
    return Reply(setting, table([_row(setting)]))


@command(parent=config)
@click.argument("name")
@_scope
def unset(project: Project, name: str, scope: str | None) -> Reply:
    """Remove a setting from the file."""
    setting = project.config.set(name, None, scope or "project")
    return Reply(setting, table([_row(setting)]))


@command(parent=config)
@_scope
def edit(project: Project, scope: str | None) -> Reply:
    """Open the settings in your editor. They are checked before they are saved."""
    project.config.edit(lambda text: edited(text, ".toml"), scope or "project")
    return Reply({"saved": True}, ["Saved."])
