"""An HTTP request as a frame. Of the request, only its method, route and status are stored."""

import _contextvars
from typing import Any

from lateframe import _native
from lateframe._unedited import runs

_METHODS = {"GET", "HEAD", "POST", "PUT", "DELETE", "CONNECT", "OPTIONS", "TRACE", "PATCH"}
_LONGEST_WORD = 24

current: "_contextvars.ContextVar[Request | None]" = _contextvars.ContextVar(
    "lateframe.request", default=None
)


def _template(path: str) -> str:
    """A part that is not a plain word is taken for an id, which may be a secret too."""

    def is_word(part: str) -> bool:
        letters = part.translate(dict.fromkeys(b"-_."))
        is_version = part[:1] == "v" and part[1:].isdigit()
        return len(part) <= _LONGEST_WORD and (letters.isalpha() or is_version or not part)

    return "/".join(part if is_word(part) else "*" for part in path.split("/"))


class Request:
    """Its run is its route, so its frame begins, at the time of its arrival, once that is known."""

    __slots__ = ("_arrived_ns", "_frame", "_method", "_stage", "has_ended")

    # Whether a framework that names routes is loaded. Otherwise a route is made from the path.
    has_router = False

    def __init__(self, method: str, path: str, socket: Any) -> None:  # noqa: ANN401
        self._arrived_ns = _native.arrival_ns(socket.fileno()) if socket else _native.now_ns()
        self._method = method if method in _METHODS else "OTHER"
        self._frame: _native.Frame | None = None
        self.has_ended = False
        if not self.has_router:
            self.begin(_template(path))

    def begin(self, route: str = "(no route)") -> _native.Frame:
        if self._frame is None:
            name = f"{self._method} {route}"
            self._frame = runs.of_source(name).begin_frame(sensor_ns=self._arrived_ns)
            self._stage = _native.stage(name, self._frame).__enter__()
        return self._frame

    def end(self, status: int | None, error: BaseException | None = None) -> None:
        """With neither a status nor an error, the client has gone."""
        if self.has_ended:
            return
        self.has_ended, frame = True, self.begin()
        self._stage.__exit__(None, None, None)
        if isinstance(error, Exception) and not isinstance(error, ConnectionError):
            frame.discard(type(error).__name__)
        elif status is None:
            frame.cancel()
        else:
            frame.set(status=status)
            if status < 500:
                frame.finish()
            else:
                frame.discard(f"status {status}")


def is_in_one() -> bool:
    """A server's next request may inherit the context of its last."""
    request = current.get()
    return request is not None and not request.has_ended
