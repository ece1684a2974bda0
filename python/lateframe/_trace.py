"""Reading traces."""

import html
import io
import json
import operator
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from lateframe import _native

if TYPE_CHECKING:
    import pandas
    import polars

_Path = str | os.PathLike[str]
_Duration = str | timedelta
_Ids = int | Iterable[int]
_Table = Literal["frames", "spans", "counters", "samples"]
_Format = Literal["chrome", "perfetto", "folded", "flamegraph", "csv", "parquet"]


class Answer(Mapping[str, Any]):
    """Prints as the command's text, and is a mapping of the fields of its JSON."""

    def __init__(self, text: str, as_json: str) -> None:
        self._text = text
        self._json = as_json

    @cached_property
    def _fields(self) -> dict[str, Any]:
        fields: dict[str, Any] = json.loads(self._json)
        return fields

    def __getitem__(self, key: str) -> Any:  # noqa: ANN401
        return self._fields[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields)

    def __len__(self) -> int:
        return len(self._fields)

    def __repr__(self) -> str:
        return self._text.rstrip("\n")


class Trace:
    """One or more traces that `load` opened. In a notebook it shows as the HTML report."""

    def __init__(self, paths: list[Path], native: _native.Trace) -> None:
        self._paths = paths
        self._native = native

    def report(self, *, by: str | None = None) -> Answer:
        """Latency, stages, spans and counters, and latency for each value of the attribute `by`."""
        return Answer(*self._native.report(by))

    def explain(self, ids: _Ids | None = None, *, run: str | None = None) -> Answer:
        """Why frames were late, or where the time of those with these `ids` went."""
        return Answer(*self._native.explain((_ranges(ids), run, None, None, False)))

    def predict(
        self,
        *,
        scale: Mapping[str, float] | None = None,
        workers: Mapping[str, int] | None = None,
        rate: float | None = None,
    ) -> Answer:
        """The figures with spans' times scaled, other numbers of workers, or another rate."""
        scales, counts = list(dict(scale or {}).items()), list(dict(workers or {}).items())
        return Answer(*self._native.predict(scales, counts, rate))

    def diff(self, after: "Trace") -> Answer:
        """What changed from this trace to `after`."""
        if not isinstance(after, Trace):
            raise TypeError(f"after must be a Trace from load(), not {type(after).__name__}")
        return Answer(*self._native.diff(after._native))

    def to_html(self) -> str:
        """The report as one page that needs no network."""
        return self._native.html()

    def to_pandas(self, table: _Table = "spans") -> "pandas.DataFrame":
        """A table with nullable types. It needs pandas and pyarrow."""
        import pandas

        return pandas.read_parquet(self._parquet(table), dtype_backend="numpy_nullable")

    def to_polars(self, table: _Table = "spans") -> "polars.DataFrame":
        """A table. It needs Polars."""
        import polars

        return polars.read_parquet(self._parquet(table))

    def export(
        self,
        path: _Path,
        format: _Format,
        *,
        table: _Table = "spans",
        ids: _Ids | None = None,
        run: str | None = None,
        start: _Duration | None = None,
        end: _Duration | None = None,
        late: bool = False,
    ) -> None:
        """Writes it for another tool, as `lateframe export` does. A failure leaves `path` alone."""
        target = Path(path).resolve()
        if target.exists() and any(it.exists() and target.samefile(it) for it in self._paths):
            raise ValueError(f"{path} is a trace being read; choose another output")
        chosen = (_ranges(ids), run, start, end, late)
        if target.exists() and not target.is_file():
            return self._native.export(target, format, table, chosen)
        if not target.parent.is_dir():
            raise FileNotFoundError(f"the folder of {path} does not exist")
        with tempfile.TemporaryDirectory(dir=target.parent) as folder:
            draft = Path(folder, target.name)
            self._native.export(draft, format, table, chosen)
            draft.replace(target)

    def _parquet(self, table: str) -> io.BytesIO:
        return io.BytesIO(self._native.table(table, ([], None, None, None, False)))

    def __repr__(self) -> str:
        return f"<lateframe.Trace of {', '.join(map(str, self._paths))}>"

    def _repr_html_(self) -> str:
        # With no `allow-same-origin`, the page cannot reach the notebook or its server.
        return (
            '<iframe title="lateframe report" sandbox="allow-scripts" '
            'style="width: 100%; height: 800px; border: 0" '
            f'srcdoc="{html.escape(self.to_html())}"></iframe>'
        )


def load(
    path: _Path,
    *more: _Path,
    frame: str | None = None,
    deadline: _Duration | None = None,
    warmup: int | None = None,
    where: str | Iterable[str] | Mapping[str, object] = (),
    last: _Duration | None = None,
) -> Trace:
    """Opens traces as one: lateframe's own, boards' dumps, other tools', or folders of them.

    `frame` names a span to take as the frame, and `deadline` and `warmup` replace the trace's own.
    `where` keeps to the frames with some attributes, as `"route=/chat"` or `{"route": "/chat"}` does.
    `last` keeps to the frames of that much time at the end.
    """
    paths = [Path(it) for it in (path, *more)]
    if isinstance(where, Mapping):
        where = [f"{name}=={value}" for name, value in where.items()]
    conditions = [where] if isinstance(where, str) else list(where)
    native = _native.Trace(paths, frame, deadline, warmup, conditions, last)
    return Trace([it.absolute() for it in paths], native)


def _ranges(ids: _Ids | None) -> list[tuple[int, int]]:
    if ids is None:
        return []
    if isinstance(ids, range) and ids.step == 1 and ids:
        return [(ids[0], ids[-1])]
    each = [operator.index(it) for it in (ids if isinstance(ids, Iterable) else [ids])]
    if not each:
        raise ValueError("ids is empty; leave it out to choose all frames")
    return [(it, it) for it in each]
