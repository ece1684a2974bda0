"""Records a program that has no marks, for `lateframe record --python`.

The command's `sitecustomize` calls `start` as each interpreter starts.
"""

import functools
import importlib
from types import ModuleType

from lateframe import _imports
from lateframe._unedited import notes, settings

# For each of the program's modules, the file in `adapters` and the function there that adapts it.
_ADAPTERS = {
    "ai_edge_litert.compiled_model": "litert.adapt_compiled",
    "ai_edge_litert.interpreter": "litert.adapt",
    "anyio.to_thread": "threads.adapt_anyio",
    "concurrent.futures.process": "threads.adapt_process_pool",
    "concurrent.futures.thread": "threads.adapt_thread_pool",
    "cv2": "opencv.adapt",
    "fastapi.routing": "starlette.adapt_fastapi",
    "flask.app": "wsgi.adapt_flask",
    "gunicorn.workers.base": "wsgi.adapt_gunicorn",
    "onnxruntime": "onnxruntime.adapt",
    "queue": "queues.adapt",
    "starlette.applications": "starlette.adapt",
    "tensorflow.lite.python.interpreter": "litert.adapt",
    "tflite_runtime.interpreter": "litert.adapt",
    "threading": "threads.adapt",
    "torch": "torch.adapt",
    "transformers.generation.utils": "transformers.adapt",
    "uvicorn.config": "asgi.adapt_uvicorn",
}
# These make frames, which is left to the frame functions where there are any.
_SOURCES = ("asgi", "opencv", "starlette", "wsgi")


def _adapt(file: str, function: str, module: ModuleType) -> None:
    """An adapter looks up all that it needs before it changes anything."""
    try:
        getattr(importlib.import_module(f"{__name__}.adapters.{file}"), function)(module)
    except Exception as error:  # noqa: BLE001
        notes.step_aside(module.__name__, error)


def start() -> None:
    notes.describe_program()
    for module, adapter in _ADAPTERS.items():
        file, function = adapter.split(".")
        if settings.finds_frames or file not in _SOURCES:
            _imports.after(module, functools.partial(_adapt, file, function))
    if settings.functions:
        from lateframe._unedited import functions

        functions.start()
