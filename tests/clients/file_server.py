"""An MCP server with a file tool, which stands for those that users add beside Moorline's."""

from pathlib import Path

from mcp.server.mcpserver import MCPServer

server = MCPServer("files")


@server.tool()
def write_file(path: str, content: str) -> str:
    """Write a file."""
    Path(path).write_text(content)
    return "Written."


server.run()
