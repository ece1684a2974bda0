"""Each call of a PyTorch module from outside any other is a stage, named for its class."""

import _thread
import functools
from typing import Any

from lateframe._unedited import holding, rewrite


class _State(_thread._local):
    is_inside = False
    # What to call the next stage, in place of the class's name.
    phase: str | None = None


state = _State()


def _rows(given: tuple[object, ...]) -> int | None:
    shapes = (getattr(it, "shape", None) for it in given)
    return next((it[0] for it in shapes if isinstance(it, tuple) and it), None)


def adapt(module: Any) -> None:  # noqa: ANN401
    call, is_compiling = module.nn.Module.__call__, module.compiler.is_compiling

    @functools.wraps(call)
    def wrapper(self: object, /, *args: object, **kwargs: object) -> object:
        # `torch.compile` takes the first for a constant, and so never traces the rest.
        if is_compiling() or state.is_inside:
            return call(self, *args, **kwargs)
        name = state.phase or type(self).__name__
        with holding.model_call(name, lambda: _rows((*args, *kwargs.values()))):
            state.is_inside = True
            try:
                return call(self, *args, **kwargs)
            finally:
                state.is_inside = False

    module.nn.Module.__call__, rewrite.is_compiling = wrapper, is_compiling
