"""Says what a user could record, from the program's source. `lateframe record` runs this as a script.

Its arguments are the program's script and its command line. Each line of its input is a MODULE:NAME
that never appeared, with the module's file if it was imported. With none, it looks for a frame loop.
"""

import ast
import contextlib
import difflib
import itertools
import shlex
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path

_MOST_FILES = 200
_MOST_NAMES = 3
_LOOPS = (ast.While, ast.For, ast.AsyncFor)

_Function = ast.FunctionDef | ast.AsyncFunctionDef


def _read(path: Path) -> ast.Module | None:
    with contextlib.suppress(OSError, SyntaxError, ValueError, RecursionError):
        return ast.parse(path.read_bytes())
    return None


def _modules(script: Path) -> dict[str, ast.Module]:
    """The script, and what it and the command line name in its folder or the current one."""
    folders, found = [script.parent, Path()], dict[str, ast.Module]()
    waiting = [("__main__", script)]

    def seek(name: str) -> None:
        places = (it.joinpath(*name.split(".")) for it in folders)
        files = (it for place in places for it in (Path(f"{place}.py"), place / "__init__.py"))
        waiting.extend((name, it) for it in itertools.islice(filter(Path.is_file, files), 1))

    for word in sys.argv[2:]:
        if all(map(str.isidentifier, word.split(":")[0].split("."))):
            seek(word.split(":")[0])
    for name, path in waiting:
        if name in found or len(found) == _MOST_FILES or (tree := _read(path)) is None:
            continue
        found[name] = tree
        for node in ast.walk(tree):
            if isinstance(node, ast.Import):
                for alias in node.names:
                    seek(alias.name)
            elif isinstance(node, ast.ImportFrom):
                parts = [*name.split(".")[: -node.level or 0], node.module or ""]
                base = ".".join(filter(None, parts))
                for inner in [base, *(f"{base}.{alias.name}" for alias in node.names)]:
                    seek(inner.strip("."))
    return found


def _functions(node: ast.AST, prefix: str) -> Iterator[tuple[str, _Function]]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, _Function):
            yield prefix + child.name, child
        else:
            inner = f"{prefix}{child.name}." if isinstance(child, ast.ClassDef) else prefix
            yield from _functions(child, inner)


def _called(node: ast.AST) -> list[str]:
    calls = (it.func for it in ast.walk(node) if isinstance(it, ast.Call))
    return [getattr(it, "attr", getattr(it, "id", "")) for it in calls]


def _suggest(modules: dict[str, ast.Module], functions: dict[str, _Function]) -> Iterator[str]:
    """The best is the function in a loop from which most of the program's code can be reached."""
    by_name = {node.name: place for place, node in functions.items()}

    def callees(node: ast.AST) -> list[str]:
        return list(dict.fromkeys(by_name[it] for it in _called(node) if it in by_name))

    def weight(place: str) -> int:
        reached = [place]
        for each in reached:
            reached.extend(it for it in callees(functions[each]) if it not in reached)
        return sum(len(list(ast.walk(functions[it]))) for it in reached)

    loops = (it for tree in modules.values() for it in ast.walk(tree) if isinstance(it, _LOOPS))
    in_loops = dict.fromkeys(it for loop in loops for part in loop.body for it in callees(part))
    ranked = sorted(in_loops, key=weight, reverse=True)[:_MOST_NAMES]
    if not ranked:
        yield "no frames were recognised; name the function that handles one with --frame-function MODULE:NAME"
        return
    yield f"no frames were recognised; these functions are called in a loop: {', '.join(ranked)}"
    stages = [f"--stage-function {it}" for it in callees(functions[ranked[0]]) if it != ranked[0]]
    flags = " ".join([f"--frame-function {ranked[0]}", *stages[: 2 * _MOST_NAMES]])
    yield f"try: lateframe record {flags} -- {shlex.join(sys.argv[2:])}"


def _nearest(given: str, places: list[str]) -> list[str]:
    def likeness(place: str) -> float:
        (module, name), (own_module, own) = given.split(":"), place.split(":")
        pairs = [(name, own), (name, own.split(".")[-1]), (module, own_module)]
        whole, last, of_module = (difflib.SequenceMatcher(a=a, b=b).ratio() for a, b in pairs)
        return max(whole, last) + of_module / 10

    return sorted(places, key=likeness, reverse=True)[:_MOST_NAMES]


def main() -> None:
    warnings.simplefilter("ignore")
    missing = [it.rstrip("\n").partition(" ")[::2] for it in sys.stdin]
    modules = _modules(Path(sys.argv[1]))
    for given, file in missing:
        if file and (tree := _read(Path(file))):
            modules[given.split(":")[0]] = tree
    functions = {
        place: node
        for name, tree in modules.items()
        for place, node in _functions(tree, f"{name}:")
    }
    for given, _ in missing:
        nearest = _nearest(given, list(functions))
        advice = f"; the nearest names: {', '.join(nearest)}" if nearest else ""
        print(f"the function {given} never appeared{advice}")
    if not missing:
        print(*_suggest(modules, functions), sep="\n")


if __name__ == "__main__":
    main()
