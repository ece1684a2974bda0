"""Recording from code."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from lateframe import _ending, _native
from lateframe._trace import Trace, load

if TYPE_CHECKING:
    from typing_extensions import Self

# A recording goes on whether or not the caller keeps it.
_running: set["Recording"] = set()


class Recording:
    """A recording that `record` started. It ends at `finish`, after its `with`, or at exit."""

    def __init__(self, path: Path, native: _native.Recording) -> None:
        self.path = path
        self._native = native
        self._replaced = {name: os.environ.get(name) for name, _ in native.environment}
        os.environ.update(native.environment)
        _running.add(self)

    def finish(self) -> None:
        """Ends the recording, in every process that shares it, and closes the trace.

        An `OSError` means that the trace lacks events, as on a full disk. What it has is readable.
        """
        self._end(has_failed=False)

    def _end(self, *, has_failed: bool) -> None:
        _running.discard(self)
        while self._replaced:
            name, value = self._replaced.popitem()
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
        self._native.finish(has_failed)

    def load(self) -> Trace:
        """Opens what has been recorded so far."""
        self._native.make_readable()
        return load(self.path)

    def __enter__(self) -> "Self":
        return self

    def __exit__(self, kind: type[BaseException] | None, *_rest: object) -> None:
        self._end(has_failed=kind is not None and issubclass(kind, Exception))

    def __fspath__(self) -> str:
        return os.fspath(self.path)


def record(
    path: str | os.PathLike[str] = "trace.lft",
    *,
    ring: bool = False,
    paused: bool = False,
    pool_size: int | str | None = None,
    max_size: int | str | None = None,
    counters: str | Sequence[str] = (),
    count_spans: str | Sequence[str] = (),
) -> Recording:
    """Starts recording this process, and those that it starts from now on, to `path`.

    The options are those of `lateframe record`. Under that command its recording goes on, and
    `path` gets a copy of this part. It is a `RuntimeError` if this program has one on already.
    """
    whole = Path(path).absolute()
    native = _native.Recording(whole, ring, paused, pool_size, max_size, counters, count_spans)
    _ending.prepare()
    return Recording(whole, native)
