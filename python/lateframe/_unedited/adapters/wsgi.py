"""Each request to a WSGI application is a frame, and each streamed chunk a milestone."""

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from lateframe import _native
from lateframe._unedited.adapters import routes

Environ = dict[str, Any]
App = Callable[[Environ, Callable[..., object]], Iterable[bytes]]


class _Exchange:
    """It is the response's body too, since the server says by closing that when it has sent all."""

    def __init__(self, request: _native.Request, start_response: Callable[..., object]) -> None:
        self.request = request
        self.body: Iterable[bytes] = ()
        self.status = 200
        self._start_response = start_response
        # The bytes still to come, unless it is a stream.
        self._left: int | None = None

    def start(
        self, status: str, headers: list[tuple[str, str]], *rest: object, **named: object
    ) -> object:
        result = self._start_response(status, headers, *rest, **named)
        self.status = int(status[:3]) if status[:3].isdigit() else 0
        lengths = (str(it).strip() for name, it in headers if name.lower() == "content-length")
        self._left = next((int(it) for it in lengths if it.isdecimal()), None)
        return result

    def __iter__(self) -> Iterator[bytes]:
        try:
            for chunk in self.body:
                if self._left is not None:
                    self._left -= len(chunk)
                    # The caller need not ask for more, and a test client does not even close it.
                    if self._left <= 0:
                        self.request.end(self.status, None)
                yield chunk
                if chunk and self._left is None:
                    self.request.note_chunk()
        except Exception as error:
            self.request.end(None, type(error))
            raise
        self.request.end(self.status, None)

    def close(self) -> None:
        self.request.end(None if self._left is None else self.status, None)
        getattr(self.body, "close", lambda: None)()


def _serve(app: App, environ: Environ, start_response: Callable[..., object]) -> Iterable[bytes]:
    socket = environ.get("gunicorn.socket") or environ.get("werkzeug.socket")
    method, path = environ.get("REQUEST_METHOD"), environ.get("PATH_INFO")
    request = _native.begin_request(method, path, socket, environ.get("HTTP_TRACEPARENT"))
    if request is None:
        return app(environ, start_response)
    exchange = _Exchange(request, start_response)
    try:
        exchange.body = app(environ, exchange.start)
    except BaseException as error:
        request.end(None, type(error))
        raise
    # A server sends these in ways of its own, so they must stay what they are.
    if type(exchange.body) in (list, tuple, environ.get("wsgi.file_wrapper")):
        request.end(exchange.status, None)
        return exchange.body
    return exchange


def adapt_gunicorn(module: Any) -> None:  # noqa: ANN401
    load = module.Worker.load_wsgi

    @functools.wraps(load)
    def wrapper(worker: Any) -> None:  # noqa: ANN401
        load(worker)
        # Only the workers that speak WSGI have this method.
        if hasattr(worker, "handle_request") and "tornado" not in type(worker).__module__:
            worker.wsgi = functools.partial(_serve, worker.wsgi)

    module.Worker.load_wsgi = wrapper


def adapt_flask(module: Any) -> None:  # noqa: ANN401
    call, dispatch = module.Flask.__call__, module.Flask.full_dispatch_request
    own = module.request

    @functools.wraps(call)
    def serve(self: object, environ: Environ, start_response: Callable[..., object]) -> object:
        return _serve(functools.partial(call, self), environ, start_response)

    @functools.wraps(dispatch)
    def name_route(self: object, *args: object, **kwargs: object) -> object:
        if own and own.url_rule:
            _native.name_route("", own.url_rule.rule)
        return dispatch(self, *args, **kwargs)

    module.Flask.__call__, module.Flask.full_dispatch_request = serve, name_route
    module.Flask.__init__ = routes.expecting(module.Flask.__init__)
