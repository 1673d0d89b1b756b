"""The `moorline` command: finds the subcommand, and turns errors into exit codes."""

import io
import sys
from collections.abc import Sequence
from importlib import import_module

import click

from moorline.base.errors import VersionConflict, explain, suggest
from moorline.cli.common import shared_options, show

# Each command's module under `cli`, imported only when it is run.
DAILY = {
    "init": ("wiring", "Set up this repository and wire its agents."),
    "remember": ("memory", "Save what you learned, tied to the code it describes."),
    "recall": ("recall", "Find memories that are still true."),
    "check": ("check", "Check memories, rules and architecture against the code."),
    "inbox": ("review", "Review what agents saved or proposed."),
    "run": ("runs", "Have an agent do a task, and verify the result."),
    "app": ("app", "Open all this in the browser."),
}
OTHERS = {
    "Memory": {
        "get": "recall",
        "list": "recall",
        "edit": "memory",
        "verify": "memory",
        "forget": "memory",
        "learn": "learning",
        "reverify": "learning",
        "promote": "memory",
        "consolidate": "memory",
        "ask": "ask",
    },
    "Review": {"approve": "review", "reject": "review", "trust": "review", "audit": "review"},
    "Rules": {"rule": "rules", "guard": "rules", "sync": "wiring", "shared": "shared", "arch": "arch"},
    "Sessions": {
        "context": "context",
        "status": "context",
        "session": "sessions",
        "failure": "failures",
        "episode": "episodes",
        "lock": "locks",
    },
    "Runs": {"brief": "context", "runs": "runs", "merge": "runs", "goal": "goals"},
    "Data": {
        "import": "exchange",
        "export": "exchange",
        "okf": "exchange",
        "dashboard": "app",
        "retention": "upkeep",
        "index": "memory",
    },
    "Extend": {"mcp": "mcp", "plugin": "plugins", "workflow": "workflows"},
    "Upkeep": {
        "doctor": "upkeep",
        "config": "config",
        "projects": "app",
        "update": "update",
        "completion": "upkeep",
        "uninstall": "wiring",
    },
}
MODULES = {name: module for name, (module, _) in DAILY.items()} | {
    name: module for section in OTHERS.values() for name, module in section.items()
}
_RUN_BY_GIT = {"merge-driver": "check"}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        module = MODULES.get(cmd_name) or _RUN_BY_GIT.get(cmd_name)
        if not module:
            if ctx.resilient_parsing:
                return None
            raise click.UsageError(f"No command {cmd_name!r}.{suggest(cmd_name, MODULES)}", ctx)
        names = vars(import_module(f"moorline.cli.{module}"))
        attribute = cmd_name.replace("-", "_")
        # A function whose name would shadow a keyword or a builtin ends in an underscore.
        found: click.Command = names.get(f"{attribute}_") or names[attribute]
        return found

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Every day"):
            formatter.write_dl([(name, summary) for name, (_, summary) in DAILY.items()])
        with formatter.section("More (moorline COMMAND --help)"):
            formatter.write_dl([(title, ", ".join(section)) for title, section in OTHERS.items()])

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        self.format_commands(ctx, formatter)


cli = _Commands(
    "moorline",
    params=shared_options(),
    options_metavar="[--json] [--project DIR] [--version]",
    context_settings={"help_option_names": ["-h", "--help"]},
)
click.version_option(package_name="moorline", message="%(prog)s %(version)s")(cli)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. Return 0 on success, 1 if a check failed, and 2 for a refusal or bad usage."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    try:
        return (
            cli.main(arguments, prog_name="moorline", standalone_mode=False, windows_expand_args=False) or 0
        )
    except click.exceptions.NoArgsIsHelpError as request:
        click.echo(request.format_message())
        return 0
    except click.UsageError as error:
        path = error.ctx.command_path if error.ctx else "moorline"
        message = f"{' '.join(error.format_message().split())} See `{path} --help`."
    except click.ClickException as error:
        message = error.format_message()
    except click.Abort:
        return 130
    except Exception as error:
        message = explain(error) or ""
        if not message:
            raise
        if isinstance(error, VersionConflict) and error.diff:
            message += f"\n{error.diff}"
    show([f"moorline: {message}"], err=True)
    return 2
