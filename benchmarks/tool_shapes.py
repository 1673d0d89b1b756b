"""Shows how the hook would read each tool of other MCP servers: as a write, as a command, or not at all.

Usage: python benchmarks/tool_shapes.py 'SERVER COMMAND'...

Each server is only asked for its list of tools. A call is made up from each schema, once with its required
arguments and once with all of them, and is not sent.
"""

import shlex
import sys

import anyio
from mcp import Client, StdioServerParameters

from moorline.agents.events import Event
from moorline.agents.tools import with_call


def example(schema, *, only_required):
    schema = (schema.get("anyOf") or [schema])[0]
    if schema.get("type") == "object":
        properties = schema.get("properties", {})
        names = schema.get("required", []) if only_required else properties
        return {name: example(properties.get(name, {}), only_required=only_required) for name in names}
    if schema.get("type") == "array":
        return [example(schema.get("items", {}), only_required=only_required)]
    return {"boolean": False, "integer": 1, "number": 1}.get(str(schema.get("type")), "word")


async def main(servers):
    for server in servers:
        program, *arguments = shlex.split(server)
        async with Client(StdioServerParameters(command=program, args=arguments), mode="legacy") as client:
            tools = (await client.list_tools()).tools
        for tool in tools:
            calls = (example(tool.input_schema, only_required=each) for each in (True, False))
            kinds = [with_call(Event("", "before_tool", ""), tool.name, None, call).kind for call in calls]
            print(*kinds, tool.name, ",".join(tool.input_schema.get("properties", ())), sep="\t")


if __name__ == "__main__":
    anyio.run(main, sys.argv[1:])
