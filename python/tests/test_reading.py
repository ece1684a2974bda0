import json
import os
import threading
import time
from html.parser import HTMLParser
from pathlib import Path

import lateframe
import pytest
from conftest import MS

NAMES = ['="</iframe><script>', "NA", "step"]
EVENTS = [
    {"ph": "X", "name": name, "pid": 1, "tid": 1, "ts": start + depth, "dur": length - 2 * depth}
    for start, length in [(0, 1000), (10_000, 1000), (20_000, 5000)]
    for depth, name in enumerate(reversed(NAMES))
]


@pytest.fixture
def trace(tmp_path: Path) -> lateframe.Trace:
    (tmp_path / "t.json").write_text(json.dumps(EVENTS))
    return lateframe.load(tmp_path / "t.json", frame="step", deadline="2ms")


def test_another_tools_trace_is_reported_explained_and_compared(
    trace: lateframe.Trace, tmp_path: Path
) -> None:
    frames = trace.report()["frames"]
    assert (frames["count"], frames["late"], frames["latency"]["max_ns"]) == (3, 1, 5 * MS)
    assert [(it["id"], it["cause"]["name"]) for it in trace.explain()["late_frames"]] == [
        (2, NAMES[0])
    ]
    assert [it["id"] for it in trace.explain(range(2))["other_frames"]] == [0, 1]
    warmed = lateframe.load(tmp_path / "t.json", frame="step", warmup=1)
    assert warmed.report()["frames"]["count"] == 2
    assert trace.diff(trace)["schema"] == 1


def test_a_change_is_predicted_and_one_that_makes_no_sense_is_refused(
    trace: lateframe.Trace,
) -> None:
    found = trace.predict(scale={"step": 0.25})
    assert [found[it]["late"] for it in ("before", "after")] == [1, 0]
    assert found["after"]["latency"]["max_ns"] == 1.25 * MS
    assert "predicted" in str(found)
    with pytest.raises(ValueError, match='the nearest that it has: "step"'):
        trace.predict(scale={"stop": 0.5})
    with pytest.raises(ValueError, match="cannot have -1 workers"):
        trace.predict(workers={"NA": -1})


def test_tables_keep_names_and_whole_numbers(trace: lateframe.Trace) -> None:
    for table in (trace.to_pandas, trace.to_polars):
        assert set(table()["name"]) == set(NAMES)
        assert sorted(table("frames")["latency_ns"]) == [MS, MS, 5 * MS]
        assert len(table("counters")) == 0


def test_an_export_has_the_chosen_frames_and_a_failed_one_loses_nothing(
    trace: lateframe.Trace, tmp_path: Path
) -> None:
    path = tmp_path / "out.json"
    trace.export(path, "chrome", ids=[2])
    written = path.read_text()
    assert [it["dur"] for it in json.loads(written)["traceEvents"] if it["name"] == "NA"] == [4998]
    with pytest.raises(ValueError, match="start is after"):
        trace.export(path, "chrome", start="2s", end="1s")
    with pytest.raises(ValueError, match="being read"):
        trace.export(tmp_path / "t.json", "chrome")
    assert path.read_text() == written
    assert sorted(it.name for it in tmp_path.iterdir()) == ["out.json", "t.json"]


def test_a_notebook_gets_the_page_in_one_sandboxed_frame(trace: lateframe.Trace) -> None:
    tags = []

    class Parser(HTMLParser):
        def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
            tags.append((tag, dict(attrs)))

    Parser().feed(trace._repr_html_())
    ((tag, attributes),) = tags
    assert (tag, attributes["sandbox"]) == ("iframe", "allow-scripts")
    assert attributes["srcdoc"] == trace.to_html()


def test_what_is_no_trace_raises_an_error_that_names_it(tmp_path: Path) -> None:
    with pytest.raises(FileNotFoundError, match="missing.lft"):
        lateframe.load(tmp_path / "missing.lft")
    (tmp_path / "notes.txt").write_text("not a trace")
    with pytest.raises(ValueError, match="notes.txt"):
        lateframe.load(tmp_path / "notes.txt")


def test_other_threads_run_while_a_trace_is_read(tmp_path: Path) -> None:
    # With the GIL held, the writer could never feed the pipe.
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    threading.Timer(0.05, pipe.write_text, [json.dumps(EVENTS)]).start()
    assert len(lateframe.load(pipe).report()["spans"]) == 3


def test_the_last_stretch_and_the_late_frames_can_be_chosen(finish, tmp_path):
    camera = lateframe.Run("camera", deadline="200ms")
    with camera.begin_frame():
        time.sleep(0.25)
    time.sleep(1)
    camera.begin_frame().finish()
    finish()
    assert lateframe.load(tmp_path / "test.lft", last="900ms").report()["frames"]["count"] == 1
    lateframe.load(tmp_path / "test.lft").export(tmp_path / "a", "csv", table="frames", late=True)
    assert len((tmp_path / "a").read_text().splitlines()) == 2
