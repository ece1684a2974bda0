"""A latency profiler for inference pipelines, which says why a frame was late.

    camera = lateframe.Run("camera", deadline="33ms")
    with camera.begin_frame():
        with lateframe.span("resize"):
            ...

Nothing is recorded until a recording is on: run the program under `lateframe record`, set
`LATEFRAME_OUTPUT`, or call `record`. `load` reads the result.
"""

import os as _os
import typing as _typing

from lateframe import _ending, _executors, _native  # noqa: F401
from lateframe._native import (
    Counters,
    Counts,
    DeviceTrack,
    Frame,
    Reading,
    Run,
    Sampler,
    Span,
    __version__,
    batch_stage,
    begin,
    counter,
    current_frame,
    end,
    is_recording,
    marker,
    now_ns,
    pause,
    resume,
    set_thread_name,
    snapshot,
    span,
    stage,
)

# These are imported when first used, so that a program that only records starts sooner.
_MODULES = {
    "Answer": "_trace",
    "Recording": "_recording",
    "SpanProcessor": "_opentelemetry",
    "Trace": "_trace",
    "load": "_trace",
    "record": "_recording",
    "wrap_onnxruntime": "_onnxruntime",
}

if _typing.TYPE_CHECKING:
    from lateframe._onnxruntime import wrap_onnxruntime
    from lateframe._opentelemetry import SpanProcessor
    from lateframe._recording import Recording, record
    from lateframe._trace import Answer, Trace, load
else:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'lateframe' has no attribute {name!r}")
        module = __import__(f"lateframe.{_MODULES[name]}", fromlist=[name])
        return globals().setdefault(name, getattr(module, name))

    def __dir__() -> list[str]:
        return sorted({*globals(), *_MODULES})


__all__ = [
    "Answer",
    "Counters",
    "Counts",
    "DeviceTrack",
    "Frame",
    "Reading",
    "Recording",
    "Run",
    "Sampler",
    "Span",
    "SpanProcessor",
    "Trace",
    "__version__",
    "batch_stage",
    "begin",
    "counter",
    "current_frame",
    "end",
    "is_recording",
    "load",
    "marker",
    "now_ns",
    "pause",
    "record",
    "resume",
    "set_thread_name",
    "snapshot",
    "span",
    "stage",
    "wrap_onnxruntime",
]

_executors.install()
_os.register_at_fork(after_in_child=_native.forget_current_frame)
