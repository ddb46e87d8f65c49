"""An MCP client that shares no code with Tandem, driven a line at a time.

Usage: mcp_client.py MODE URL, or mcp_client.py MODE PROGRAM ARGUMENT...
It prints the tools' names, then answers each line of [name, arguments] with the result.
"""

import asyncio
import json
import os
import sys
from typing import Any

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client


async def main(mode: str, target: str, *arguments: str) -> None:
    server: Any = StdioServerParameters(command=target, args=list(arguments), env=dict(os.environ))
    if target.startswith("http"):
        headers = {"Authorization": "Bearer " + os.environ["TANDEM_TOKEN"]}
        web = httpx2.AsyncClient(headers=headers, timeout=60, trust_env=False)
        server = streamable_http_client(target, http_client=web)
    async with Client(server, mode=mode) as client:
        tools = (await client.list_tools()).tools
        print(json.dumps([tool.name for tool in tools]), flush=True)
        print(json.dumps({tool.name: tool.model_dump(by_alias=True)["annotations"] for tool in tools}), flush=True)
        while line := await asyncio.to_thread(sys.stdin.readline):
            result = await client.call_tool(*json.loads(line))
            print(result.model_dump_json(by_alias=True), flush=True)


asyncio.run(main(*sys.argv[1:]))
