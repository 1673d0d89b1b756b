"""`moorline mcp`."""

import gc

import click

from moorline.agents.clients.cursor import WORKSPACE_PLACEHOLDER
from moorline.base.auth_tokens import token_in
from moorline.cli.common import project_folder, shared_options, show
from moorline.core.actors import agent_in_environment
from moorline.project import open_project


@click.command(params=shared_options())
@click.option("--agent", metavar="NAME", help="Whose trust level applies. An unknown agent is read-only.")
@click.option(
    "--tools", type=click.Choice(["default", "all"]), default="default", help="Which tools to offer."
)
@click.option(
    "--http", "over_http", is_flag=True, help="Serve streamable HTTP on loopback, in place of stdio."
)
@click.option("--port", type=click.IntRange(0, 65535), default=8765, show_default=True, help="With --http.")
def mcp(agent: str | None, tools: str, over_http: bool, port: int) -> None:
    """Serve the tools to an agent over MCP."""
    from moorline.mcp.server import Server, answering_hooks

    folder = "." if project_folder() == WORKSPACE_PLACEHOLDER else project_folder()
    # Whoever is at the other end, it is not the owner.
    with open_project(folder, agent=agent or agent_in_environment() or "unknown") as project:
        server = Server(project, all_tools=tools == "all")
        gc.freeze()  # Else each full collection walks the SDK's many objects in the middle of a call.
        with answering_hooks(project):
            if not over_http:
                server.run()
                return
            from moorline.mcp.http import HOST, listen, serve

            token_file = project.workspace.state_dir / "mcp-token"
            token = token_in(token_file)
            with listen(port) as listener:
                address = f"http://{HOST}:{listener.getsockname()[1]}/mcp"
                show([f"Serving {address} with the bearer token in {token_file}"], err=True)
                serve(server, listener, token)
