"""For each HTTP client, the source of `send(method, url, body)`, which gives the status and the JSON that came back."""

_HTTPX = """
import {0}
async def send(method, url, body=None):
    response = {0}.request(method, url, json=body, follow_redirects=True)
    return response.status_code, response.json()
"""
_ASYNC_HTTPX = """
import {0}
client = {0}.AsyncClient(follow_redirects=True)
async def send(method, url, body=None):
    response = await client.request(method, url, json=body)
    return response.status_code, response.json()
"""

CLIENTS = {
    "httpx": _HTTPX.format("httpx"),
    "httpx, async": _ASYNC_HTTPX.format("httpx"),
    "httpx2": _HTTPX.format("httpx2"),
    "httpx2, async": _ASYNC_HTTPX.format("httpx2"),
    "requests": """
import requests
session = requests.Session()
async def send(method, url, body=None):
    response = session.request(method, url, json=body)
    return response.status_code, response.json()
""",
    "aiohttp": """
import aiohttp
async def send(method, url, body=None):
    async with aiohttp.ClientSession() as session, session.request(method, url, json=body) as response:
        return response.status, await response.json()
""",
    "urllib": """
import json, urllib.error, urllib.request
async def send(method, url, body=None):
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(url, data, {"Content-Type": "application/json"}, method=method)
    try:
        response = urllib.request.urlopen(request)
    except urllib.error.HTTPError as error:
        response = error
    with response:
        return response.status, json.load(response)
""",
}
