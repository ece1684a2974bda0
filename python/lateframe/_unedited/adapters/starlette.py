"""Finds the requests of Starlette and FastAPI under any server, and names their routes."""

import functools
import sys
from typing import Any

from lateframe import _native
from lateframe._unedited.adapters import asgi


def _name_routes(route_class: Any) -> None:  # noqa: ANN401
    handle, name_route = route_class.handle, _native.name_route

    @functools.wraps(handle)
    def wrapper(route: Any, scope: Any, receive: object, send: object) -> object:  # noqa: ANN401
        # FastAPI keeps the prefix of an included router apart from its routes.
        whole = scope["fastapi"].get("effective_route_context") if "fastapi" in scope else None
        name_route(scope.get("root_path") or "", getattr(whole, "path", "") or route.path)
        return handle(route, scope, receive, send)

    route_class.handle = wrapper


def adapt(module: Any) -> None:  # noqa: ANN401
    call = asgi.recording(module.Starlette.__call__)
    _name_routes(sys.modules["starlette.routing"].Route)
    module.Starlette.__call__ = call
    _native.expect_routes()


def adapt_fastapi(module: Any) -> None:  # noqa: ANN401
    if "handle" in vars(module.APIRoute):
        _name_routes(module.APIRoute)
