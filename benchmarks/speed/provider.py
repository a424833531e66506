"""A provider that answers at once, so that what is timed is the proxy."""

import asyncio
import socket
import sys

import uvloop
from aiohttp import web

from tests.support.provider import PATHS, frames_for, reply_for

ANSWER = "Open the settings page, choose your account, and follow the steps that are shown there. " * 2
REPLIES = {path: reply_for(protocol, ANSWER) for protocol, path in PATHS.items()}
STREAMS = {path: frames_for(protocol, REPLIES[path]) for protocol, path in PATHS.items()}
BODIES = {path: web.json_response(reply).body for path, reply in REPLIES.items()}


async def handle(request: web.BaseRequest) -> web.StreamResponse:
    body = await request.content.read()
    if b'"stream": true' not in body and b'"stream":true' not in body:
        return web.Response(body=BODIES.get(request.path, b"{}"), content_type="application/json")
    response = web.StreamResponse(headers={"content-type": "text/event-stream"})
    await response.prepare(request)
    await response.write(b"".join(STREAMS[request.path]))
    return response


async def serve(port: int) -> None:
    runner = web.ServerRunner(web.Server(handle, access_log=None))
    await runner.setup()
    listener = socket.create_server(("127.0.0.1", port))
    await web.SockSite(runner, listener, backlog=1024).start()
    await asyncio.Event().wait()


if __name__ == "__main__":
    uvloop.run(serve(int(sys.argv[-1])))
