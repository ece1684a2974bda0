"""Each run of an `InferenceSession` is a stage, named for the model's file."""

import functools
import os
from collections.abc import Callable
from typing import Any

from lateframe._unedited import holding


def _rows(given: tuple[object, ...]) -> int | None:
    feeds = (it for it in given if isinstance(it, dict))
    shapes = (getattr(value, "shape", None) for feed in feeds for value in feed.values())
    return next((it[0] for it in shapes if isinstance(it, tuple) and it), None)


def _recording(method: Callable[..., object]) -> Callable[..., object]:
    @functools.wraps(method)
    def wrapper(session: object, *args: object, **kwargs: object) -> object:
        # `wrap_onnxruntime` has made it a stage already.
        if hasattr(session, "_lateframe"):
            return method(session, *args, **kwargs)
        name = os.path.basename(getattr(session, "_model_path", None) or "onnxruntime")
        with holding.model_call(name, lambda: _rows((*args, *kwargs.values()))):
            return method(session, *args, **kwargs)

    return wrapper


def adapt(module: Any) -> None:  # noqa: ANN401
    session, names = module.InferenceSession, ("run", "run_with_iobinding", "run_with_ort_values")
    for name, method in [(it, getattr(session, it)) for it in names]:
        setattr(session, name, _recording(method))
