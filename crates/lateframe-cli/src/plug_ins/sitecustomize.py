"""Starts lateframe in each interpreter under `lateframe record --python`.

Any version of Python may run this, so it keeps to what all of them can read.
"""

# ruff: noqa: ANN001, ANN202
import os
import sys


def _run_the_programs_own():
    # type: () -> None
    folder, this = os.path.dirname(__file__), sys.modules.pop(__name__)
    sys.path[:] = [it for it in sys.path if it != folder]
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if "sitecustomize" not in str(error):
            raise
    finally:
        sys.modules.setdefault("sitecustomize", this)


def _start():
    # type: () -> None
    if sys.version_info[:2] < (3, 10) or "t" in getattr(sys, "abiflags", ""):
        raise ImportError("it takes CPython 3.10 or later, with the GIL")
    # The command's own copy is sure to suit it. The rest of that one's environment stays out of sight.
    package = os.environ.get("LATEFRAME_PYTHON_PACKAGE")
    if package and "lateframe" not in sys.modules:
        from importlib import machinery, util

        spec = machinery.PathFinder.find_spec("lateframe", [os.path.dirname(package)])
        if spec and spec.loader:
            sys.modules["lateframe"] = util.module_from_spec(spec)
            try:
                spec.loader.exec_module(sys.modules["lateframe"])
            except BaseException:
                del sys.modules["lateframe"]
                raise
    from lateframe import _unedited

    _unedited.start()


def _make_way(names):
    # type: (set[str]) -> None
    """The script's folder will come first on the path, and may have modules of these names."""
    script = getattr(sys, "argv", [""])[0]
    folder = os.path.dirname(os.path.realpath(script)) if os.path.isfile(script) else "."
    for name in names:
        first = os.path.join(folder, name.partition(".")[0])
        is_own = os.path.exists(first + ".py") or os.path.exists(first + "/__init__.py")
        if is_own and name.partition(".")[0] != "lateframe":
            del sys.modules[name]


def _start_or_say_why():
    # type: () -> None
    try:
        before = set(sys.modules)
        _start()
        _make_way(set(sys.modules) - before)
    except Exception as error:  # noqa: BLE001
        try:
            with open(os.environ["LATEFRAME_NOTES"], "a") as notes:
                notes.write(
                    "failed " + str(sys.executable) + " is not recorded: " + str(error) + "\n"
                )
        except (OSError, KeyError):
            pass


try:
    _run_the_programs_own()
finally:
    _start_or_say_why()
