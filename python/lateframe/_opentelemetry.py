"""Takes frames and stages from the spans of OpenTelemetry's SDK."""

import asyncio
import contextlib
import functools
import sys
import time
from collections.abc import Iterable, Mapping
from datetime import timedelta
from typing import Any, NamedTuple

from lateframe import _native

# A span's name should come from a small set. Past this many, the others share one run.
_MAX_RUNS = 256
_OTHER_RUNS = "(other root spans)"
# Spans that begin and never end are forgotten past this many, the oldest first.
_MAX_OPEN = 100_000
# A span's own time is taken for the frame's where it is at least this long ago.
_PAST_NS = 1_000_000

_Duration = str | timedelta


class _Open(NamedTuple):
    frame: _native.Frame
    entered: _native.Span | _native.Current
    # The address of the exception that was being handled at its start.
    handled: int


class SpanProcessor:
    """Makes each root span a frame with its `trace_id`, and each span inside one a stage.

        provider.add_span_processor(lateframe.SpanProcessor(deadline="200ms"))

    A root span has no parent in this process, and its name is the frame's run. `deadline` and
    `milestones` are as for a `Run`. Of a root span's attributes, only those that `attributes` names
    are stored.
    """

    def __init__(
        self,
        *,
        deadline: _Duration | None = None,
        milestones: Mapping[str, Mapping[str, _Duration | None]] | None = None,
        attributes: Iterable[str] = (),
    ) -> None:
        self._new_run = functools.partial(_native.Run, deadline=deadline, milestones=milestones)
        self._runs = {_OTHER_RUNS: self._new_run(_OTHER_RUNS)}
        self._attributes = [attributes] if isinstance(attributes, str) else list(attributes)
        # By the ids of the trace and the span.
        self._open: dict[tuple[int, int], _Open] = {}
        # By the id of the trace, for a span whose parent has already ended.
        self._roots: dict[int, _native.Frame] = {}

    def on_start(self, span: Any, parent_context: object = None) -> None:  # noqa: ANN401
        if not _native.is_recording():
            return
        own, parent = span.get_span_context(), span.parent
        entered: _native.Span | _native.Current
        if parent is None or parent.is_remote:
            frame = self._roots[own.trace_id] = self._begin(span)
            frame.set(trace_id=f"{own.trace_id:032x}")
            if _native.keeps_traceparent():
                frame.set(traceparent=f"00-{own.trace_id:032x}-{own.span_id:016x}-01")
            entered = frame.as_current()
        else:
            around = self._open.get((parent.trace_id, parent.span_id))
            found = around.frame if around else self._roots.get(own.trace_id)
            if found is None:
                return
            frame, entered = found, _native.stage_apart(span.name, found)
        entered.__enter__()
        self._open[own.trace_id, own.span_id] = _Open(frame, entered, id(sys.exc_info()[1]))
        if len(self._open) > _MAX_OPEN:
            self._forget_oldest()

    def on_end(self, span: Any) -> None:  # noqa: ANN401
        own = span.get_span_context()
        found = self._open.pop((own.trace_id, own.span_id), None)
        if found is None:
            return
        frame, entered, handled = found
        entered.__exit__(None, None, None)
        if isinstance(entered, _native.Span):
            return
        if self._roots.get(own.trace_id) is frame:
            self._roots.pop(own.trace_id, None)
        frame.set(**{name: _scalar(span.attributes.get(name)) for name in self._attributes})
        # The SDK notes no exception that is not an `Exception`, but ends the span while it is raised.
        error = sys.exc_info()[1]
        if isinstance(error, asyncio.CancelledError | GeneratorExit) and id(error) != handled:
            frame.cancel()
        elif span.status.is_ok:
            _native.finish_at(frame, _past_ns(span.end_time))
        else:
            frame.discard("error")

    def _on_ending(self, span: object) -> None:
        """The SDK calls this on every processor."""

    def shutdown(self) -> None:
        """The recording is not this processor's to end."""

    def force_flush(self, timeout_millis: int = 0) -> bool:
        """Every event is with the recording already."""
        return True

    def _begin(self, span: Any) -> _native.Frame:  # noqa: ANN401
        name = span.name if span.name in self._runs or len(self._runs) <= _MAX_RUNS else _OTHER_RUNS
        run = self._runs.get(name) or self._runs.setdefault(name, self._new_run(name))
        return run.begin_frame(sensor_ns=_past_ns(span.start_time))

    def _forget_oldest(self) -> None:
        # Another thread may change the table meanwhile, and will then do the same.
        with contextlib.suppress(RuntimeError, KeyError):
            key = next(iter(self._open))
            self._open.pop(key).entered.__exit__(None, None, None)
            self._roots.pop(key[0], None)


def _past_ns(unix_ns: int) -> int | None:
    ago_ns, now_ns = time.time_ns() - unix_ns, _native.now_ns()
    return now_ns - ago_ns if _PAST_NS <= ago_ns < now_ns else None


def _scalar(value: Any) -> Any:  # noqa: ANN401
    return value if value is None or isinstance(value, str | int | float) else str(value)
