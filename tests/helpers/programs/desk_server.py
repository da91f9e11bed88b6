"""An MCP server of a help desk. Each call that really runs leaves a line in `ran.txt`."""

import sys
from pathlib import Path

from mcp.server import MCPServer
from mcp.types import ToolAnnotations

import truebar

server = MCPServer("desk")


def ran(name):
    with Path(__file__).with_name("ran.txt").open("a") as file:
        print(name, file=file)


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def search(query: str) -> str:
    ran("search")
    return f"about {query}"


@server.tool()
def open_ticket(subject: str) -> str:
    ran("open_ticket")
    return "T-live"


@server.tool()
@truebar.tool
def close_ticket(subject: str) -> str:
    ran("close_ticket")
    return "T-live"


if len(sys.argv) > 1:
    server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
else:
    server.run()
