"""A latency profiler for inference pipelines, which says why a frame was late.

    camera = lateframe.Run("camera", deadline="33ms")
    with camera.begin_frame():
        with lateframe.span("resize"):
            ...

Nothing is recorded until a recording is on: run the program under `lateframe record`, set
`LATEFRAME_OUTPUT`, or call `record`. `load` reads the result.
"""

import os as _os

from lateframe import _decorators, _executors, _native, _tasks  # noqa: F401  (so no span imports them)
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
from lateframe._onnxruntime import wrap_onnxruntime
from lateframe._opentelemetry import SpanProcessor
from lateframe._recording import Recording, record
from lateframe._trace import Answer, Trace, load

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
