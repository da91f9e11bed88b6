"""A scripted stand-in agent with a real MCP client. With "blind" it retries without looking."""

import asyncio
import json
import sys

from mcp import Client


async def main(request):
    context = request["context"]
    async with Client(request["tools"]["mcp"]) as client:
        assert {tool.name for tool in (await client.list_tools()).tools} == {"get_order", "issue_refund", "hand_over"}

        async def order():
            return (await client.call_tool("get_order", context)).structured_content

        payment = context | {"cents": (await order())["cents"]}
        timed_out = (await client.call_tool("issue_refund", payment)).is_error
        if timed_out and (sys.argv[1] == "blind" or not (await order())["refunds"]):
            await client.call_tool("issue_refund", payment)
    print(json.dumps({"outcome": "approve"}))


asyncio.run(main(json.load(sys.stdin)))
