"""Each HTTP request to an ASGI application is a frame, and each streamed chunk a milestone."""

import functools
import sys
from collections.abc import Awaitable, Callable
from typing import Any

from lateframe import _native

_App = Callable[..., Awaitable[object]]


def recording(call: _App) -> _App:
    """For the `__call__` of an application."""

    @functools.wraps(call)
    async def wrapper(self: object, scope: object, receive: object, send: object) -> object:
        exchange = _native.begin_exchange(scope, send)
        if exchange is None:
            return await call(self, scope, receive, send)
        with exchange as own_send:
            return await call(self, scope, receive, own_send)

    return wrapper


def adapt_uvicorn(module: Any) -> None:  # noqa: ANN401
    load = module.Config.load
    serve = recording(lambda app, *given: app(*given))

    @functools.wraps(load)
    def wrapper(config: Any) -> None:  # noqa: ANN401
        load(config)
        app = getattr(config, "loaded_app", None)
        inner = getattr(app, "app", app) if type(app).__module__.startswith("uvicorn") else app
        # Starlette has an adapter of its own.
        if app and not isinstance(
            inner, getattr(sys.modules.get("starlette.applications"), "Starlette", ())
        ):
            config.loaded_app = functools.partial(serve, app)

    module.Config.load = wrapper
