"""`moorline doctor`, `retention` and `completion`."""

import click
from click.shell_completion import get_completion_class

from moorline.cli.common import Reply, Styled, command, group, table
from moorline.project import Project
from moorline.upkeep.retention import DEFAULT_AGE, RetentionReport

_COLOURS = {"ok": "green", "fixed": "cyan", "warning": "yellow", "error": "red"}


@command()
@click.option("--fix", is_flag=True, help="Rebuild indexes and compiled files, and salvage damaged state.")
def doctor(project: Project, fix: bool) -> Reply:
    """Check the setup, and really launch each wired hook and MCP command."""
    diagnosis = project.doctor.examine(fix=fix)
    lines = table((check.status, check.name, check.detail) for check in diagnosis.checks)
    return Reply(diagnosis, [Styled(line, _COLOURS[line.split()[0]]) for line in lines], diagnosis.ok)


retention = group("retention", "See and drop old logs. Durable memory is never pruned.")
_age = click.option(
    "--older-than", default=DEFAULT_AGE, show_default=True, help="An age such as 12h, 30d or 8w."
)


def _reply(report: RetentionReport, hint: str) -> Reply:
    heading = (
        "",
        "had" if report.pruned else "kept",
        "deleted" if report.pruned else f"older than {report.older_than}",
    )
    sizes = f"State takes {report.state_bytes / 1e6:.1f} MB, and disposable caches {report.cache_bytes / 1e6:.1f} MB."
    return Reply(report, [*table([heading, *report.stores]), f"{sizes} {hint}".strip()])


@command(parent=retention)
@_age
def status(project: Project, older_than: str) -> Reply:
    """Count what is kept."""
    return _reply(project.retention.status(older_than), "")


@command(parent=retention)
@_age
@click.option("--dry-run", is_flag=True, help="Only count. This is the default.")
@click.option("--force", is_flag=True, help="Delete.")
def prune(project: Project, older_than: str, dry_run: bool, force: bool) -> Reply:
    """Delete old sessions, episodes, logs and finished runs, and expired working memory."""
    report = project.retention.prune(older_than, force=force and not dry_run)
    return _reply(
        report, "" if report.pruned else "Nothing was deleted: that takes --force, without --dry-run."
    )


@command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(_: Project, shell: str) -> Reply:
    """Print the completion script. Load it with: eval "$(moorline completion bash)"."""
    completer = get_completion_class(shell)
    assert completer
    script = completer(
        click.get_current_context().find_root().command, {}, "moorline", "_MOORLINE_COMPLETE"
    ).source()
    return Reply({"script": script}, [script])
