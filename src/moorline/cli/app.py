"""`moorline app`, `dashboard` and `projects`."""

import io
import webbrowser
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click

from moorline.base.errors import Refused
from moorline.cli.common import Reply, command, group, table
from moorline.project import Project
from moorline.web.certificates import fingerprint_of
from moorline.web.keys import CODE_MINUTES
from moorline.web.launcher import Launcher, RunningApp

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_no_open = click.option("--no-open", is_flag=True, help="Open no browser.")


@command("app")
@_no_open
@click.option("--window", is_flag=True, help="Open a native window. Needs the `window` extra.")
@click.option("--port", type=click.IntRange(0, 65535), help="By default 7439, or any that is free.")
@click.option(
    "--lan", is_flag=True, help="Also serve this network over HTTPS, and show a pairing link and QR code."
)
@click.option(
    "--address", default="", metavar="HOST", help="With --lan: this machine's name or IPv4 address."
)
@click.option(
    "--cert", "certificate", type=_FILE, help="With --lan: use this PEM certificate, not a generated one."
)
@click.option(
    "--cert-key", "certificate_key", type=_FILE, help="Its private key, if that is in another file."
)
def _start(project: Project, no_open: bool, window: bool, **options: Any) -> Reply:
    """Start the app, or use the one that is running, and open it."""
    if window and not find_spec("webview"):
        raise Refused("--window needs pywebview. Install Moorline with its `window` extra.")
    launcher = Launcher(project)
    running = launcher.start(**options)
    if not project.actor.is_person:
        hint = f"Get its token with `moorline app token {project.actor.agent}`. A person opens the pages."
        return Reply(_described(running), [f"The HTTP API is at {running.url}/api/v1/. {hint}"])
    link = launcher.link(running.url)
    pairing = launcher.link(running.network_url) if options["lan"] else ""
    if window:
        _show_window(launcher.link(running.url))
    elif not no_open:
        webbrowser.open(launcher.link(running.url))
    lines = [*_status_lines(running), f"Sign in with this link, once, within {CODE_MINUTES} minutes: {link}"]
    fingerprint = fingerprint_of(Path(running.options.certificate)) if pairing else ""
    if pairing:
        lines.append(f"Pair one other device with this link or its QR code: {pairing}")
        lines.append(f"Certificate fingerprint (SHA-256): {fingerprint}")
        if not options["certificate"]:
            lines.append(
                "Its browser will warn about the certificate. Continue only if it shows this fingerprint."
            )
        lines.append(_qr_code(pairing))
    return Reply(
        _described(running) | {"link": link, "pairing_link": pairing, "fingerprint": fingerprint}, lines
    )


def _show_window(link: str) -> None:
    import webview

    webview.create_window("Moorline", link, width=1280, height=840, text_select=True)
    try:
        webview.start(private_mode=False)  # A private window has no storage for the key.
    except webview.WebViewException as error:
        raise Refused(f"No window can be opened: {error} Or leave out --window.") from None


def _described(running: RunningApp | None) -> dict[str, object]:
    return {"running": bool(running), **(running._asdict() if running else {})}


def _status_lines(running: RunningApp) -> Iterator[str]:
    yield f"The app is running at {running.url}. `moorline app stop` stops it."
    if not running.pages:
        yield "An agent started it, so it serves only the HTTP API. `moorline app` starts it with its pages."
    if running.network_url:
        yield f"It also serves the network, at {running.network_url}."


def _qr_code(link: str) -> str:
    import segno

    drawing = io.StringIO()
    segno.make(link, error="l").terminal(drawing, compact=True, border=2)
    return drawing.getvalue().rstrip("\n")


@click.pass_context
def _start_unless_subcommand(context: click.Context, /, **options: Any) -> None:
    if not context.invoked_subcommand:
        context.invoke(_start, **options)


app = click.Group(
    "app",
    help=_start.help,
    params=_start.params,
    callback=_start_unless_subcommand,
    invoke_without_command=True,
)


@command(parent=app)
def status(project: Project) -> Reply:
    """Say whether the app is running, and where."""
    running = Launcher(project).status()
    return Reply(_described(running), _status_lines(running) if running else ["The app is not running."])


@command(parent=app)
def stop(project: Project) -> Reply:
    """Stop the app. Runs continue."""
    stopped = Launcher(project).stop()
    return Reply({"stopped": stopped}, ["Stopped the app." if stopped else "The app is not running."])


@command(parent=app)
def rotate(project: Project) -> Reply:
    """Replace the key, which signs every browser and device out."""
    Launcher(project).rotate()
    return Reply({"rotated": True}, ["Every browser is signed out. `moorline app` signs this one in again."])


@command(parent=app)
@click.argument("agent")
@click.option("--rotate", is_flag=True, help="Replace it. The old one stops working at once.")
def token(project: Project, agent: str, rotate: bool) -> Reply:
    """Print an agent's token for this project's HTTP API."""
    made = Launcher(project).token(agent, rotate=rotate)
    return Reply({"token": made}, [made])


@command()
@click.option("--out", type=click.Path(path_type=Path), metavar="FILE", help="By default, in the git folder.")
@_no_open
@click.option("--no-script", is_flag=True, help="A plain report, with no JavaScript.")
@click.option(
    "--private", is_flag=True, help="Include personal memories, prompts, commands and other projects."
)
def dashboard(project: Project, out: Path | None, no_open: bool, no_script: bool, private: bool) -> Reply:
    """Write all stored state as one read-only HTML file, and open it."""
    from moorline.web.dashboard import write_dashboard

    written = write_dashboard(project, out, private=private, script=not no_script)
    if not no_open:
        webbrowser.open(written.path.as_uri())
    return Reply(written, [f"Wrote {written.path}"])


projects = group("projects", "Keep the list of projects that the app shows.")


@command(parent=projects)
@click.argument("folder", required=False)
@click.option("--agent", metavar="NAME", help="Your default agent for its runs. An empty name removes it.")
def add(project: Project, folder: str | None, agent: str | None) -> Reply:
    """List a project, by default this one."""
    added = project.projects.add(folder, agent=agent)
    default = [f"Its runs use {added.agent} unless you name another agent."] if added.agent else []
    return Reply(added, [f"Listed {added.path}", *default])


@command(parent=projects)
def list_(project: Project) -> Reply:
    """Show the listed projects."""
    listed = project.projects.list()
    rows = table(
        (entry.id, entry.name, entry.path, entry.agent, "" if entry.present else "(gone)") for entry in listed
    )
    return Reply({"projects": listed}, rows or ["No project is listed. Run `moorline projects add`."])


@command(parent=projects)
@click.argument("which", metavar="PROJECT")
def remove(project: Project, which: str) -> Reply:
    """Take a project off the list, by its id, name or folder. Its files stay."""
    removed = project.projects.remove(which)
    return Reply(removed, [f"{removed.path} is off the list."])
