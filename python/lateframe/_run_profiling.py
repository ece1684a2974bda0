"""Switches ONNX Runtime's profiler on for one run.

Only its C API can do that. Its wheel has the C library beside the Python module, from the same build,
so this hands that library the C++ object inside a Python `RunOptions`.
"""

import ctypes
import functools
import os
from ctypes import CFUNCTYPE, POINTER, PYFUNCTYPE, c_char_p, c_uint32, c_void_p, py_object
from pathlib import Path
from typing import Any

# The C API's table of functions only ever grows, so `RunOptionsEnableProfiling` keeps its place.
_API_VERSION = 25
_ENABLE_PROFILING = 415

# pybind11 gives an object's address to a caller that names its C++ ABI and type.
_ABI = b"system_libstdcpp_gxx_abi_1xxx_use_cxx11_abi_1"
_TYPE = b"13OrtRunOptions"
_TYPE_OF_TYPE = b"St9type_info"
# A `std::type_info` is a table of methods, which pybind11 does not call, and a name.
_TYPE_INFO = (c_char_p * 2)(None, _TYPE)

_new_capsule = PYFUNCTYPE(py_object, c_void_p, c_char_p, c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)
_open_capsule = PYFUNCTYPE(c_void_p, py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class RunProfiling:
    """Making one is an `OSError` if this build of ONNX Runtime has no way to profile one run."""

    def __init__(self) -> None:
        import onnxruntime

        self._new_options = onnxruntime.RunOptions
        self._enable = _find_function(Path(onnxruntime.__file__).parent, onnxruntime.__version__)
        _address(self._new_options())

    def options(self, prefix: Path) -> object:
        """A run with these writes its profile to a file whose path starts with `prefix`."""
        options = self._new_options()
        if self._enable(_address(options), os.fsencode(prefix)):
            raise OSError("ONNX Runtime refused to profile a run")
        return options


@functools.cache
def _find_function(package: Path, version: str) -> Any:  # noqa: ANN401
    if tuple(map(int, version.split(".")[:2])) < (1, _API_VERSION):
        raise OSError(f"they need ONNX Runtime 1.{_API_VERSION} or later, and this is {version}")
    library = ctypes.CDLL(str(package / "capi" / f"libonnxruntime.so.{version}"))
    library.OrtGetApiBase.restype = POINTER(CFUNCTYPE(POINTER(c_void_p), c_uint32))
    table = library.OrtGetApiBase()[0](_API_VERSION)
    if not table:
        raise OSError(f"ONNX Runtime {version} lacks version {_API_VERSION} of the C API")
    return CFUNCTYPE(c_void_p, c_void_p, c_char_p)(table[_ENABLE_PROFILING])


def _address(options: object) -> int:
    conduit = getattr(options, "_pybind11_conduit_v1_", None)
    wanted = _new_capsule(_TYPE_INFO, _TYPE_OF_TYPE, None)
    capsule = conduit and conduit(_ABI, wanted, b"raw_pointer_ephemeral")
    if capsule is None:
        raise OSError("this ONNX Runtime was built with another C++ ABI than its wheels on PyPI")
    return int(_open_capsule(capsule, _TYPE))
