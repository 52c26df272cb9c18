"""Passes an API request with `?shard=NAME` to a worker of that shard.

That worker checks the token and answers as it would its own caller, so its limits, its shadow
mode and its audit apply.
"""

import asyncio
from contextlib import aclosing, suppress

from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse
from pydantic import TypeAdapter
from starlette.datastructures import Headers
from starlette.responses import Response, StreamingResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from stream_ee.cluster.calls import Calls, Reply, ShardError
from stream_ee.web.app import MOST_BODY_BYTES

HTTP = "http"
"""The kind of call. A head in JSON is a request's first line, and an answer's first piece."""

_REQUEST = TypeAdapter(tuple[str, str, str, dict[str, str]])
"""The method, the path, the query and the headers."""
_ANSWER = TypeAdapter(tuple[int, dict[str, str]])
_PASSED_ON = ("authorization", "content-type")
_QUERY_ENCODING = "latin-1"


class Relay:
    def __init__(self, app: ASGIApp, calls: Calls) -> None:
        self._app, self._calls = app, calls

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_api = scope["type"] == "http" and scope["path"].startswith("/api/")
        shard = Request(scope).query_params.get("shard") if is_api else None
        if shard and shard in self._calls.others:
            await self._pass_on(shard, scope, receive, send)
        else:
            await self._app(scope, receive, send)  # It refuses what is for any other shard.

    async def _pass_on(self, shard: str, scope: Scope, receive: Receive, send: Send) -> None:
        request, body = Request(scope, receive), b""
        async for part in request.stream():
            if len(body := body + part) > MOST_BODY_BYTES:
                return await _refusal(413, "The request is too large.")(scope, receive, send)
        headers = {name: request.headers[name] for name in _PASSED_ON if name in request.headers}
        query = scope["query_string"].decode(_QUERY_ENCODING)
        call = _REQUEST.dump_json((request.method, scope["path"], query, headers)) + b"\n" + body
        async with aclosing(self._calls.pieces(shard, HTTP, call)) as pieces:
            try:
                status, headers = _ANSWER.validate_json(await anext(p async for p in pieces if p))
            except ShardError as error:
                unsure = "" if request.method == "GET" else " Check whether this was done."
                return await _refusal(503, f"{error}{unsure}")(scope, receive, send)
            # An answer that is left unfinished closes the connection, so none passes for whole.
            with suppress(ShardError):
                await StreamingResponse(pieces, status, headers)(scope, receive, send)
        return None


def _refusal(status: int, detail: str) -> Response:
    return JSONResponse({"detail": detail}, status)


async def answer_request(app: FastAPI, _caller: str, call: bytes, reply: Reply) -> None:
    head, _, body = call.partition(b"\n")
    method, path, query, headers = _REQUEST.validate_json(head)
    scope = {
        "type": "http",
        "method": method,
        "path": path,
        "query_string": query.encode(_QUERY_ENCODING),
        "headers": Headers(headers).raw,
    }
    messages: asyncio.Queue[Message] = asyncio.Queue()
    messages.put_nowait({"type": "http.request", "body": body})

    async def send(message: Message) -> None:
        if message["type"] == "http.response.start":
            sent = dict(Headers(raw=message["headers"]))
            await reply(_ANSWER.dump_json((message["status"], sent)))
        else:
            await reply(message.get("body", b""))

    await app(scope, messages.get, send)
