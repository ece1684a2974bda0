"""Compiles a function again with its body in a `with`, and gives it that code.

It stays the same object, so whatever has registered it calls the new code, and its signature, its
pickling and its tracebacks are as they were.
"""

import ast
import contextlib
import linecache
import warnings
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType, SimpleNamespace

from lateframe import _native

# The adapter for PyTorch replaces this.
is_compiling: Callable[[], bool] = bool


class _Marker:
    """What the new code finds among its globals."""

    def __init__(self, mark: _native.Mark) -> None:
        self._mark = mark

    def call(self) -> object:
        """`torch.compile` takes the condition for a constant, and so never meets the mark."""
        return contextlib.nullcontext() if is_compiling() else self._mark.call()

    def __reduce__(self) -> tuple[object, ...]:
        """A function may be pickled with its globals, for a process that lacks this package."""
        return SimpleNamespace, (), {"call": contextlib.nullcontext}


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _codes(inner)


def _compile(tree: ast.Module, like: CodeType) -> CodeType:
    all_codes = _codes(compile(tree, like.co_filename, "exec", dont_inherit=True))
    place = (like.co_name, like.co_firstlineno)
    return next(it for it in all_codes if (it.co_name, it.co_firstlineno) == place)


def _enclose(node: ast.FunctionDef | ast.AsyncFunctionDef, marker: str) -> None:
    start = int(ast.get_docstring(node) is not None)
    call = ast.Call(ast.Attribute(ast.Name(marker, ast.Load()), "call", ast.Load()), [], [])
    block = ast.With([ast.withitem(call)], node.body[start:] or [ast.Pass()])
    block.lineno = block.end_lineno = node.lineno
    block.col_offset = block.end_col_offset = node.col_offset
    node.body[start:] = [ast.fix_missing_locations(block)]


def rewrite(function: FunctionType, mark: _native.Mark) -> bool:
    """False if there is no source that compiles to the code that it has."""
    code, marker = function.__code__, f"__lateframe_{id(mark)}__"
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse("".join(linecache.getlines(code.co_filename, function.__globals__)))
            if _compile(tree, code) != code:
                return False
            for node in ast.walk(tree):
                if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                    first = min(it.lineno for it in (node, *node.decorator_list))
                    if (node.name, first) == (code.co_name, code.co_firstlineno):
                        _enclose(node, marker)
            new = _compile(tree, code)
    except (SyntaxError, StopIteration, RecursionError):
        return False
    if marker in new.co_names:
        function.__globals__[marker], function.__code__ = _Marker(mark), new
    return marker in new.co_names
