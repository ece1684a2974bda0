"""Each HTTP request to an ASGI application is a frame, and each streamed chunk a milestone."""

import functools
from collections.abc import Awaitable, Callable
from typing import Any

from lateframe._unedited import requests

Message = dict[str, Any]
Send = Callable[[Message], Awaitable[None]]
App = Callable[[Message, Any, Send], Awaitable[object]]


class _Exchange:
    __slots__ = ("_cycle", "_send", "_start", "request")

    def __init__(self, scope: Message, send: Send) -> None:
        self._send = send
        self._start: Message = {}
        # Uvicorn's object for the request knows the socket, and whether the client has gone.
        self._cycle = getattr(send, "__self__", None)
        transport = getattr(self._cycle, "transport", None)
        socket = transport and transport.get_extra_info("socket")
        self.request = requests.Request(scope["method"], scope["path"], socket)

    async def send(self, message: Message) -> None:
        kind = message["type"]
        if kind == "http.response.start":
            self._start = message
            return await self._send(message)
        await self._send(message)
        if getattr(self._cycle, "disconnected", False):
            self.request.end(None)
        elif message.get("more_body"):
            if message.get("body") and self._is_stream():
                self.request.begin().milestone("chunk")
        elif kind in ("http.response.body", "http.response.pathsend"):
            self.request.end(int(self._start.get("status", 200)))
        return None

    def _is_stream(self) -> bool:
        headers = self._start.get("headers")
        return not isinstance(headers, list) or all(it[0] != b"content-length" for it in headers)


async def serve(app: App, scope: Message, receive: object, send: Send) -> object:
    if scope["type"] != "http" or requests.is_in_one():
        return await app(scope, receive, send)
    exchange = _Exchange(scope, send)
    token = requests.current.set(exchange.request)
    try:
        result = await app(scope, receive, exchange.send)
    except BaseException as error:
        exchange.request.end(None, error)
        raise
    exchange.request.end(None)
    requests.current.reset(token)
    return result


def adapt_uvicorn(module: Any) -> None:  # noqa: ANN401
    load = module.Config.load

    @functools.wraps(load)
    def wrapper(config: Any) -> None:  # noqa: ANN401
        load(config)
        if hasattr(config, "loaded_app"):
            config.loaded_app = functools.partial(serve, config.loaded_app)

    module.Config.load = wrapper
