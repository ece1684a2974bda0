"""Records the runs of an ONNX Runtime session."""

import contextlib
import functools
import math
import operator
import os
import shutil
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator, Mapping
from datetime import timedelta
from pathlib import Path
from typing import Any, TypeVar

from lateframe import _native

_Session = TypeVar("_Session")


def wrap_onnxruntime(
    session: _Session,
    name: str = "inference",
    *,
    layers_every: int | None = 100,
    layers_over: str | timedelta | None = None,
    deadline: str | timedelta | None = None,
    keep_profiles: str | os.PathLike[str] | None = None,
) -> _Session:
    """Makes each run of an `InferenceSession` the stage `name`, and returns that same session.

    With no current frame, a run is a frame of its own, which is late past `deadline`. One run in
    `layers_every` also gets its layers' times, and its frame is set apart as sampled, unless it is
    late by more than the sampling cost. So does the next run whose input is as large as that of one
    that took longer than `layers_over`. ONNX Runtime's own files for those runs are deleted, unless
    `keep_profiles` names a folder for them.
    """
    runtime: Any = sys.modules.get("onnxruntime")
    if runtime is None or not isinstance(session, runtime.InferenceSession):
        found = type(session).__name__
        raise TypeError(f"session must be an onnxruntime.InferenceSession, not {found}")
    if layers_every is not None and operator.index(layers_every) < 1:
        raise ValueError(f"layers_every must be at least 1, or None, not {layers_every}")
    run = _native.Run(name, deadline=deadline)
    wrapped: Any = session
    sampler = None
    if layers_every is not None or layers_over is not None:
        sampler = _Sampler(wrapped, name, keep_profiles)
        sampler.every, sampler.over = layers_every, layers_over
    inference = _native.Inference(run, name, sampler)
    if not hasattr(wrapped, "_lateframe"):
        # Unlike a proxy it is still a session, and unlike methods set on it this makes no cycle
        # that would keep the model in memory.
        wrapped.__class__ = _recording_class(wrapped.__class__)
    wrapped._lateframe = inference
    return session


@functools.cache
def _recording_class(base: Any) -> type:  # noqa: ANN401
    class InferenceSession(base):  # type: ignore[misc]
        def run(
            self, output_names: object, input_feed: object, run_options: object = None
        ) -> object:
            return self._lateframe.call(base.run, (self, output_names, input_feed, run_options))

        def run_with_ort_values(
            self, output_names: object, input_dict_ort_values: object, run_options: object = None
        ) -> object:
            arguments = (self, output_names, input_dict_ort_values, run_options)
            return self._lateframe.call(base.run_with_ort_values, arguments)

        def run_with_iobinding(self, iobinding: object, run_options: object = None) -> object:
            return self._lateframe.call(base.run_with_iobinding, (self, iobinding, run_options))

    return InferenceSession


class _Sampler:
    """The native module reads `every`, `over` and `input_size` to choose the runs for `run`."""

    every: int | None
    over: str | timedelta | None

    def __init__(self, session: Any, name: str, kept: str | os.PathLike[str] | None) -> None:  # noqa: ANN401
        from lateframe._run_profiling import RunProfiling

        self._name = name
        self._kept = None if kept is None else Path(kept).absolute()
        if self._kept:
            self._kept.mkdir(parents=True, exist_ok=True)
        self._profiling: RunProfiling | None = None
        if session.get_session_options().enable_profiling:
            self._warn("its SessionOptions.enable_profiling is on, which overrides a run's")
            return
        with self._or_give_up():
            self._profiling = RunProfiling()

    @staticmethod
    def input_size(*arguments: object) -> int:
        """The elements in a run's inputs. Those that are bound beforehand count as none."""
        feeds = (it for it in arguments if isinstance(it, Mapping))
        shapes = (getattr(value, "shape", ()) for feed in feeds for value in feed.values())
        return sum(math.prod(shape() if callable(shape) else shape) for shape in shapes)

    def run(
        self, method: Callable[..., object], arguments: tuple[object, ...], sample: _native.Sample
    ) -> object:
        """All of this is inside the stage, so that none of its cost is taken for lateness."""
        *inputs, options = arguments
        profiling, layers = self._profiling, None
        with contextlib.ExitStack() as cleanup:
            if profiling and options is not None:
                # They cannot be copied, and another thread may be running with them.
                self._warn("a run that is given run_options is not sampled")
            elif profiling:
                with self._or_give_up():
                    made = tempfile.TemporaryDirectory("", "lateframe-", ignore_cleanup_errors=True)
                    folder = Path(cleanup.enter_context(made))
                    options = profiling.options(folder / "profile")
                    layers = sample.begin()
            result = method(*inputs, options)
            if layers:
                with self._or_give_up():
                    self._collect(layers, folder, sample.frame_id)
            return result

    def _collect(self, layers: _native.Layers, folder: Path, frame_id: int) -> None:
        # A run that fell back to another provider leaves two.
        profile = max(folder.iterdir(), default=None)
        if profile is None:
            raise OSError(f"ONNX Runtime wrote no profile in {folder.parent}")
        layers.record(self._name, profile)
        if self._kept:
            name = f"{self._name.replace('/', '-')}_{frame_id}_{_native.now_ns()}.json"
            shutil.move(profile, self._kept / name)

    @contextlib.contextmanager
    def _or_give_up(self) -> Iterator[None]:
        """Inference goes on whatever happens to its profile."""
        try:
            yield
        except (OSError, ValueError) as error:
            self._profiling = None
            self._warn(str(error))

    def _warn(self, why: str) -> None:
        message = f"lateframe cannot record the layers of {self._name}: {why}"
        advice = "layers_every=None silences this"
        # A filter may turn it into an error, which must not fail the inference.
        with contextlib.suppress(RuntimeWarning):
            warnings.warn(f"{message}. {advice}", RuntimeWarning, stacklevel=1)
