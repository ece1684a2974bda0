"""Names the routes of Starlette and FastAPI, and finds their requests under any server."""

import functools
import sys
from typing import Any

from lateframe._unedited import requests
from lateframe._unedited.adapters import asgi


def _name_routes(route_class: Any) -> None:  # noqa: ANN401
    handle = route_class.handle

    @functools.wraps(handle)
    def wrapper(route: Any, scope: asgi.Message, receive: object, send: object) -> object:  # noqa: ANN401
        if request := requests.current.get():
            # FastAPI keeps the prefix of an included router apart from its routes.
            whole = scope.get("fastapi", {}).get("effective_route_context")
            request.begin(scope.get("root_path", "") + (getattr(whole, "path", "") or route.path))
        return handle(route, scope, receive, send)

    route_class.handle = wrapper


def adapt(module: Any) -> None:  # noqa: ANN401
    call = module.Starlette.__call__
    _name_routes(sys.modules["starlette.routing"].Route)

    @functools.wraps(call)
    async def wrapper(
        self: object, scope: asgi.Message, receive: object, send: asgi.Send
    ) -> object:
        if requests.is_in_one():
            return await call(self, scope, receive, send)
        return await asgi.serve(functools.partial(call, self), scope, receive, send)

    module.Starlette.__call__ = wrapper
    requests.Request.has_router = True


def adapt_fastapi(module: Any) -> None:  # noqa: ANN401
    if "handle" in vars(module.APIRoute):
        _name_routes(module.APIRoute)
