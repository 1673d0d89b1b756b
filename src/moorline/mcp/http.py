"""Serves streamable HTTP on loopback only, behind a token. The SDK checks Host and Origin."""

import socket

import uvicorn
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from moorline.base.auth_tokens import is_token
from moorline.base.errors import Refused
from moorline.mcp.server import Server

HOST = "127.0.0.1"


def listen(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        raise Refused(
            f"Cannot listen on port {port}: {error.strerror}. Choose another with --port."
        ) from None


def serve(server: Server, listener: socket.socket, token: str) -> None:
    app = _requiring_token(
        token, server.streamable_http_app(host=HOST, json_response=True, stateless_http=True)
    )
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])


def _requiring_token(token: str, app: ASGIApp) -> ASGIApp:
    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or is_token(
            Headers(scope=scope).get("authorization", ""), f"Bearer {token}"
        ):
            await app(scope, receive, send)
        else:
            hint = "Send the token as `Authorization: Bearer`."
            await PlainTextResponse(hint, 401, {"WWW-Authenticate": "Bearer"})(scope, receive, send)

    return guarded
