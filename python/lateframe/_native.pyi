import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import timedelta
from types import TracebackType
from typing import Any, SupportsFloat, TypeAlias, TypeVar, final, overload
from uuid import UUID

from typing_extensions import Self

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Path: TypeAlias = str | os.PathLike[str]
_Duration: TypeAlias = str | timedelta
_Value: TypeAlias = str | SupportsFloat | UUID
_Chosen: TypeAlias = tuple[
    list[tuple[int, int]], str | None, _Duration | None, _Duration | None, bool
]

__version__: str
__all__ = [
    "Call",
    "Counters",
    "Counts",
    "Current",
    "DeviceTrack",
    "Exchange",
    "Frame",
    "Inference",
    "Layers",
    "Mark",
    "Reading",
    "Recording",
    "Request",
    "Run",
    "Sample",
    "Sampler",
    "Span",
    "Trace",
    "__version__",
    "batch_stage",
    "begin",
    "begin_exchange",
    "begin_request",
    "catch_fatal_signals",
    "command",
    "counter",
    "current_frame",
    "end",
    "expect_routes",
    "finish_at",
    "forget_current_frame",
    "has_ended",
    "is_recording",
    "is_unsupervised",
    "keeps_traceparent",
    "leave",
    "marker",
    "name_route",
    "note_exit",
    "now_ns",
    "pause",
    "prepare_to_exit",
    "resume",
    "set_thread_name",
    "snapshot",
    "span",
    "stage",
    "stage_apart",
]

@final
class Span:
    """A named interval: use it in a `with`, or as a decorator."""

    def __enter__(self) -> Self: ...
    def __exit__(self, *exception: object) -> None: ...
    def __call__(self, function: _Function, /) -> _Function: ...
    def set(self, **arguments: _Value) -> None:
        """Attaches values to the open span."""

@overload
def span(name: str, /, **arguments: _Value) -> Span:
    """A span, for a `with` or as a decorator."""

@overload
def span(name: _Function, /, **arguments: _Value) -> _Function:
    """Decorates a function with a span of its own name."""

def stage(name: str, /, frame: Frame | None = None, **arguments: _Value) -> Span:
    """A span that works on `frame`, or else on the current frame."""

def batch_stage(name: str, /, frames: Iterable[Frame], **arguments: _Value) -> Span:
    """One span that works on all of `frames`."""

def begin(name: str, /, **arguments: _Value) -> None:
    """Begins a span that `end` ends, in the same thread or task."""

def end() -> None:
    """Ends the innermost span that `begin` began in this thread or task."""

def marker(name: str) -> None:
    """Records a named instant."""

def counter(name: str, value: SupportsFloat) -> None:
    """Records a counter's value."""

def now_ns() -> int:
    """`CLOCK_MONOTONIC`: the clock on which sensor and kernel times are given."""

def set_thread_name(name: str) -> None:
    """Names this thread's track."""

@final
class Run:
    """One running pipeline: a named series of frames."""

    def __new__(
        cls,
        name: str,
        *,
        deadline: _Duration | None = None,
        milestones: Mapping[str, Mapping[str, _Duration | None]] | None = None,
    ) -> Self: ...
    @staticmethod
    def join(name: str) -> Run:
        """Stands for the newest run of this name that another process or library has started."""
    @property
    def name(self) -> str: ...
    def begin_frame(
        self,
        id: int | None = None,
        *,
        sensor_ns: int | None = None,
        deadline: _Duration | None = None,
        **attributes: _Value | None,
    ) -> Frame:
        """Begins the next frame, or the one with your `id`; now, or at a past time."""
    def frame(self, id: int) -> Frame:
        """The frame with this id. This does not begin it."""
    def end_warmup(self) -> None:
        """Marks the frames begun so far as warm-up."""

@final
class Frame:
    """One frame of a `Run`. In a `with` it is the current frame, and leaving that ends it."""

    def __new__(cls, text: str) -> Self: ...
    @property
    def id(self) -> int: ...
    def ready_for(self, stage: str, resource: str) -> None:
        """Notes that it is now ready for `stage`, and waits on `resource` until that begins."""
    def milestone(self, name: str, /) -> None:
        """Notes that it has reached a point such as a token, as it may many times."""
    def set(self, **attributes: _Value | None) -> None:
        """Describes it, at any time before its end. `None` sets nothing."""
    def set_deadline(self, deadline: _Duration) -> None:
        """Gives it a deadline of its own, from its begin, in place of its run's."""
    def mark_sampled(self) -> None:
        """Sets it apart as slowed on purpose by a profiler, in the stage that is open."""
    def finish(self) -> None:
        """Ends it with a result."""
    def discard(self, reason: str) -> None:
        """Ends it as dropped."""
    def cancel(self) -> None:
        """Ends it as given up by whoever asked for it. Within its deadlines that is no miss."""
    def as_current(self) -> Current:
        """For a `with` in which it is the current frame, and which does not end it."""
    def __enter__(self) -> Self: ...
    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
        /,
    ) -> None: ...
    def __reduce__(self) -> tuple[type[Frame], tuple[str]]: ...
    def __eq__(self, other: object, /) -> bool: ...
    def __hash__(self) -> int: ...

@final
class Current:
    def __enter__(self) -> Frame: ...
    def __exit__(self, *exception: object) -> None: ...

def current_frame() -> Frame | None:
    """The frame of the innermost `with` on a frame or a stage, unless it has been ended."""

@final
class DeviceTrack:
    """The queue `name` of the processor `domain`."""

    def __new__(cls, domain: str, name: str) -> Self: ...
    def kernel(
        self,
        name: str,
        start_ns: int,
        end_ns: int,
        *,
        frame: Frame | None = None,
        bytes: int = 0,
        request_id: int = 0,
        input_index: int | None = None,
        output_slot: int | None = None,
        phase: str | None = None,
        stage: str | None = None,
        in_segment: str | None = None,
        out_segment: str | None = None,
    ) -> None:
        """Records an invocation, with times on the clock of `now_ns`."""

@final
class Counters:
    """Counters that are read together, by the names that `lateframe counters` lists."""

    def __new__(cls, names: str | Sequence[str], *, process: bool = False) -> Self: ...
    def span(self, name: str, /, **arguments: _Value) -> Span:
        """A span whose end records each counter."""
    def stage(self, name: str, /, frame: Frame | None = None, **arguments: _Value) -> Span:
        """A stage whose end records each counter."""
    def read(self) -> Counts:
        """Reads them all, whether or not a recording is on."""
    def between(self, before: Counts, after: Counts) -> dict[str, Reading]:
        """Each counter in its mode, by its name, which ends in any mode but the default."""
    def sample_every(self, period: _Duration) -> Sampler:
        """Starts a thread that records their values on the timeline."""

@final
class Counts:
    """All of some `Counters` at one moment."""

@final
class Reading:
    """One counter's value. It is scaled up where `coverage` is below 1."""

    @property
    def value(self) -> float | None: ...
    @property
    def coverage(self) -> float: ...
    @property
    def problem(self) -> str | None: ...

@final
class Sampler:
    """Samples counters until it is stopped, leaves its `with`, or is freed."""

    def stop(self) -> None: ...
    def __enter__(self) -> Self: ...
    def __exit__(self, *exception: object) -> None: ...

def is_recording() -> bool:
    """Whether a recording is on, and not paused."""

def pause() -> None:
    """Stops this process from recording new events."""

def resume() -> None:
    """Undoes `pause`."""

def snapshot(path: _Path) -> None:
    """Saves all that the current recording holds as a finished trace."""

@final
class Recording:
    def __new__(
        cls,
        path: _Path,
        ring: bool,
        paused: bool,
        pool_size: int | str | None,
        max_size: int | str | None,
        counters: str | Sequence[str],
        count_spans: str | Sequence[str],
    ) -> Self: ...
    @property
    def environment(self) -> list[tuple[str, str]]: ...
    def finish(self, has_failed: bool) -> None: ...
    def make_readable(self) -> None: ...

def note_exit() -> None: ...
def leave() -> None: ...
def is_unsupervised() -> bool: ...
def catch_fatal_signals() -> None: ...

@final
class Trace:
    def __new__(
        cls,
        paths: Sequence[_Path],
        frame: str | None,
        deadline: _Duration | None,
        warmup: int | None,
        conditions: Sequence[str],
        last: _Duration | None,
    ) -> Self: ...
    def report(self, by: str | None) -> tuple[str, str]: ...
    def explain(self, chosen: _Chosen) -> tuple[str, str]: ...
    def predict(
        self,
        scale: Sequence[tuple[str, float]],
        workers: Sequence[tuple[str, int]],
        rate: float | None,
    ) -> tuple[str, str]: ...
    def diff(self, after: Trace) -> tuple[str, str]: ...
    def html(self) -> str: ...
    def table(self, name: str, chosen: _Chosen) -> bytes: ...
    def export(self, path: _Path, format: str, table: str, chosen: _Chosen) -> None: ...

@final
class Inference:
    def __new__(cls, run: Run, name: str, sampling: object | None) -> Self: ...
    def call(self, method: Callable[..., object], arguments: tuple[object, ...]) -> object: ...

@final
class Sample:
    @property
    def frame_id(self) -> int: ...
    def begin(self) -> Layers: ...

@final
class Layers:
    def record(self, stage: str, profile: _Path) -> None: ...

@final
class Mark:
    def __new__(cls, name: str, run: Run | None) -> Self: ...
    def call(self) -> Call: ...

@final
class Call:
    def __enter__(self) -> None: ...
    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
        /,
    ) -> None: ...

@final
class Request:
    def note_chunk(self) -> None: ...
    def end(self, status: int | None, kind: type[BaseException] | None) -> None: ...

@final
class Exchange:
    def send(self, message: object) -> object: ...
    def __enter__(self) -> object: ...
    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
        /,
    ) -> None: ...

def command(arguments: Sequence[str]) -> int: ...
def stage_apart(name: str, frame: Frame) -> Span: ...
def finish_at(frame: Frame, at_ns: int | None) -> None: ...
def has_ended(frame: Frame) -> bool: ...
def begin_request(
    method: object, path: object, socket: object, traceparent: object
) -> Request | None: ...
def keeps_traceparent() -> bool: ...
def begin_exchange(scope: object, send: object) -> Exchange | None: ...
def expect_routes() -> None: ...
def name_route(prefix: str, route: str) -> None: ...
def forget_current_frame() -> None: ...
def prepare_to_exit() -> None: ...
