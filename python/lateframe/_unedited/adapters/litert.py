"""Each invocation of a LiteRT or TensorFlow Lite model is a stage, named for the model's file."""

import functools
import os
import weakref
from collections.abc import Callable
from typing import Any

from lateframe._unedited import holding

_Method = Callable[..., object]

_names: "weakref.WeakKeyDictionary[object, str]" = weakref.WeakKeyDictionary()


def _recording(method: _Method) -> _Method:
    @functools.wraps(method)
    def wrapper(self: object, /, *args: object, **kwargs: object) -> object:
        with holding.model_call(_names.get(self, "litert")):
            return method(self, *args, **kwargs)

    return wrapper


def adapt(module: Any) -> None:  # noqa: ANN401
    interpreter, runner = module.Interpreter, module.SignatureRunner
    make, invoke, call = interpreter.__init__, interpreter.invoke, runner.__call__

    @functools.wraps(make)
    def name_model(self: object, *args: object, **kwargs: object) -> None:
        make(self, *args, **kwargs)
        path = args[0] if args else kwargs.get("model_path")
        if isinstance(path, str | os.PathLike):
            _names[self] = os.path.basename(path)

    interpreter.__init__ = name_model
    interpreter.invoke, runner.__call__ = _recording(invoke), _recording(call)


def adapt_compiled(module: Any) -> None:  # noqa: ANN401
    model = module.CompiledModel
    model.run_by_name, model.run_by_index = map(_recording, (model.run_by_name, model.run_by_index))
