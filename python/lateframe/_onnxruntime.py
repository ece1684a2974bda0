"""Records the runs of an ONNX Runtime session."""

import contextlib
import functools
import itertools
import operator
import os
import shutil
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from lateframe import _native
from lateframe._native import Frame, current_frame, is_recording, served_frames

if TYPE_CHECKING:
    from lateframe._run_profiling import RunProfiling

_Session = TypeVar("_Session")
_Method = Callable[..., object]


def wrap_onnxruntime(
    session: _Session,
    name: str = "inference",
    *,
    layers_every: int | None = 100,
    deadline: str | float | timedelta | None = None,
    keep_profiles: str | os.PathLike[str] | None = None,
) -> _Session:
    """Makes each run of an `InferenceSession` the stage `name`, and returns that same session.

    With no current frame, a run is a frame of its own, which is late past `deadline`. One run in
    `layers_every` also gets its layers' times, and its frame is set apart as sampled. ONNX Runtime's
    own files for those runs are deleted, unless `keep_profiles` names a folder for them.
    """
    runtime: Any = sys.modules.get("onnxruntime")
    if runtime is None or not isinstance(session, runtime.InferenceSession):
        found = type(session).__name__
        raise TypeError(f"session must be an onnxruntime.InferenceSession, not {found}")
    if layers_every is not None and operator.index(layers_every) < 1:
        raise ValueError(f"layers_every must be at least 1, or None, not {layers_every}")
    wrapped: Any = session
    recorder = _Recorder(_native.Run(name, deadline=deadline))
    if layers_every is not None:
        recorder.sample_layers(wrapped, layers_every, keep_profiles)
    if not hasattr(wrapped, "_lateframe"):
        # Unlike a proxy it is still a session, and unlike methods set on it this makes no cycle
        # that would keep the model in memory.
        wrapped.__class__ = _recording_class(wrapped.__class__)
    wrapped._lateframe = recorder
    return session


@functools.cache
def _recording_class(base: Any) -> type:  # noqa: ANN401
    class InferenceSession(base):  # type: ignore[misc]
        def run(
            self, output_names: object, input_feed: object, run_options: object = None
        ) -> object:
            return self._lateframe.call(super().run, (output_names, input_feed), run_options)

        def run_with_ort_values(
            self, output_names: object, input_dict_ort_values: object, run_options: object = None
        ) -> object:
            inputs = (output_names, input_dict_ort_values)
            return self._lateframe.call(super().run_with_ort_values, inputs, run_options)

        def run_with_iobinding(self, iobinding: object, run_options: object = None) -> object:
            return self._lateframe.call(super().run_with_iobinding, (iobinding,), run_options)

    return InferenceSession


class _Recorder:
    def __init__(self, run: _native.Run) -> None:
        self._run = run
        self._name = run.name
        self._stage = _native.stage(run.name)
        self._numbers = itertools.count()
        # 0 with no sampling.
        self._every = 0
        self._profiling: RunProfiling
        self._kept: Path | None = None

    def sample_layers(self, session: Any, every: int, kept: str | os.PathLike[str] | None) -> None:  # noqa: ANN401
        from lateframe._run_profiling import RunProfiling

        if kept is not None:
            self._kept = Path(kept).absolute()
            self._kept.mkdir(parents=True, exist_ok=True)
        if session.get_session_options().enable_profiling:
            self._warn("its SessionOptions.enable_profiling is on, which overrides a run's")
            return
        with self._or_give_up():
            self._profiling = RunProfiling()
            self._every = every

    def call(self, method: _Method, inputs: tuple[object, ...], options: object) -> object:
        if not is_recording():
            return method(*inputs, options)
        is_due = self._is_due(options)
        if current_frame():
            stage = self._stage
        elif batch := served_frames():
            stage = _native.batch_stage(self._name, batch)
        else:
            frame = self._run.begin_frame()
            with frame, self._stage:
                return self._sample(method, inputs) if is_due else method(*inputs, options)
        with stage:
            return self._sample(method, inputs) if is_due else method(*inputs, options)

    def _is_due(self, options: object) -> bool:
        """From the second run on, since the first allocates and tunes."""
        every = self._every
        if not every or (next(self._numbers) - 1) % every:
            return False
        if options is not None:
            # They cannot be copied, and another thread may be running with them.
            self._warn("a run that is given run_options is not sampled")
        return options is None

    def _sample(self, method: _Method, inputs: tuple[object, ...]) -> object:
        """All of this is inside the stage, so that none of its cost is taken for lateness."""
        frames: list[Frame] = served_frames()
        with contextlib.ExitStack() as cleanup:
            options = layers = None
            # Another thread may have paused or ended the recording.
            if frames:
                with self._or_give_up():
                    made = tempfile.TemporaryDirectory(
                        prefix="lateframe-", ignore_cleanup_errors=True
                    )
                    folder = Path(cleanup.enter_context(made))
                    options = self._profiling.options(folder / "profile")
                    for frame in frames:
                        frame.mark_sampled()
                    layers = _native.Layers(frames[-1])
            result = method(*inputs, options)
            if layers:
                with self._or_give_up():
                    self._collect(layers, folder, frames[-1])
            return result

    def _collect(self, layers: _native.Layers, folder: Path, frame: Frame) -> None:
        # A run that fell back to another provider leaves two.
        profile = max(folder.iterdir(), default=None)
        if profile is None:
            raise OSError(f"ONNX Runtime wrote no profile in {folder.parent}")
        layers.record(self._name, profile)
        if self._kept:
            name = f"{self._name.replace('/', '-')}_{frame.id}_{_native.now_ns()}.json"
            shutil.move(profile, self._kept / name)

    @contextlib.contextmanager
    def _or_give_up(self) -> Iterator[None]:
        """Inference goes on whatever happens to its profile."""
        try:
            yield
        except (OSError, ValueError) as error:
            self._every = 0
            self._warn(str(error))

    def _warn(self, why: str) -> None:
        message = f"lateframe cannot record the layers of {self._name}: {why}"
        warnings.warn(f"{message}. layers_every=None silences this", RuntimeWarning, stacklevel=1)
