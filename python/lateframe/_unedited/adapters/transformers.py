"""Each `generate` is a stage, with `prefill` and `decode` inside it and a milestone for each token."""

import functools
from typing import Any

from lateframe import _native
from lateframe._unedited import holding
from lateframe._unedited.adapters.torch import state


def adapt(module: Any) -> None:  # noqa: ANN401
    generate, should_stop = module.GenerationMixin.generate, module.StoppingCriteriaList.__call__

    @functools.wraps(generate)
    def wrapper(self: object, *args: object, **kwargs: object) -> object:
        if state.phase or state.is_inside:
            return generate(self, *args, **kwargs)
        prompt = args[0] if args else kwargs.get("input_ids", kwargs.get("inputs"))
        shape: tuple[int, ...] = getattr(prompt, "shape", ())
        with holding.model_call("generate", lambda: shape[0] if shape else None):
            if len(shape) == 2 and (frame := _native.current_frame()):
                frame.set(prompt_tokens=shape[1])
            state.phase = "prefill"
            try:
                return generate(self, *args, **kwargs)
            finally:
                state.phase = None

    @functools.wraps(should_stop)
    def count_token(self: object, *args: object, **kwargs: object) -> object:
        """Every way of decoding asks this once for each step."""
        if state.phase:
            state.phase, current = "decode", _native.current_frame()
            for frame in [current] if current else holding.holder().frames:
                frame.milestone("token")
        return should_stop(self, *args, **kwargs)

    module.GenerationMixin.generate, module.StoppingCriteriaList.__call__ = wrapper, count_token
