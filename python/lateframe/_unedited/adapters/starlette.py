"""Finds the requests of Starlette and FastAPI under any server, and names their routes."""

import functools
import sys
from typing import Any

from lateframe import _native
from lateframe._unedited.adapters import asgi, routes


def _without_parameters(scope: Any) -> str:  # noqa: ANN401
    """The path at which an application is mounted."""
    values = set(map(str, scope.get("path_params", {}).values()))
    return "/".join("*" if it in values else it for it in scope["root_path"].split("/"))


def _name_routes(route_class: Any) -> None:  # noqa: ANN401
    handle, name_route = route_class.handle, _native.name_route

    @functools.wraps(handle)
    def wrapper(route: Any, scope: Any, receive: object, send: object) -> object:  # noqa: ANN401
        # FastAPI keeps the prefix of an included router apart from its routes.
        whole = scope["fastapi"].get("effective_route_context") if "fastapi" in scope else None
        prefix = scope.get("root_path") and _without_parameters(scope)
        name_route(prefix or "", getattr(whole, "path", "") or route.path)
        return handle(route, scope, receive, send)

    route_class.handle, route_class.__init__ = wrapper, routes.expecting(route_class.__init__)


def adapt(module: Any) -> None:  # noqa: ANN401
    call = asgi.recording(module.Starlette.__call__)
    _name_routes(sys.modules["starlette.routing"].Route)
    module.Starlette.__call__ = call


def adapt_fastapi(module: Any) -> None:  # noqa: ANN401
    if "handle" in vars(module.APIRoute):
        _name_routes(module.APIRoute)
