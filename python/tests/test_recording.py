import os
from pathlib import Path
from typing import Any

import lateframe
import pytest
from conftest import COMMAND, Recorded, run, write_script


def mark(name: str) -> None:
    with lateframe.span(name):
        pass


def test_only_what_happens_while_it_is_on_is_recorded(tmp_path: Path) -> None:
    environment = dict(os.environ)
    mark("before")
    with lateframe.span("straddles"):
        recording = lateframe.record(tmp_path / "t.lft", paused=True)
    mark("paused")
    lateframe.resume()
    mark("first")
    lateframe.snapshot(tmp_path / "early.lft")
    mark("second")
    recording.finish()
    recording.finish()
    mark("after")
    assert [it.name for it in Recorded(tmp_path / "early.lft").spans] == ["first"]
    assert [it.name for it in Recorded(recording.path).spans] == ["first", "second"]
    assert dict(os.environ) == environment and not lateframe.is_recording()


def test_the_file_stays_within_its_size_and_the_rest_is_counted(tmp_path: Path) -> None:
    with lateframe.record(tmp_path / "t.lft", max_size="64 kB") as recording:
        for _ in range(50_000):
            mark("work")
    assert recording.path.stat().st_size <= 64_000
    assert recording.load().report()["health"]["lost_events"] > 0


@pytest.mark.parametrize("is_from_outside", [False, True])
def test_the_stated_cost_takes_in_the_interpreter(tmp_path: Path, is_from_outside: bool) -> None:
    script = write_script(
        tmp_path,
        f"""
        import lateframe, timeit
        def marked():
            for _ in range(100):
                with lateframe.span("op"): pass
        if not {is_from_outside}:
            lateframe.record("t.lft")
        with lateframe.Run("model").begin_frame(), lateframe.span("infer"):
            print(min(timeit.repeat(marked, number=1, repeat=20)) * 1e9 / 100)
        """,
    )
    record = [COMMAND, "record", "-o", "t.lft", "--"] if is_from_outside else []
    measured_ns = float(run([*record, *script], tmp_path).stdout)
    recorded = Recorded(tmp_path / "t.lft")
    cost = recorded.report["health"]["cost"]
    # The recorder's own share is about a fifth. Both sides are the least of several timings.
    assert measured_ns / 3 < cost["span_ns"] < measured_ns * 3
    assert cost["frame_ns"] == cost["events_ns"]
    assert {it.name for it in recorded.spans} == {"infer", "op"}


def test_a_second_recording_is_refused_and_the_first_goes_on(tmp_path: Path) -> None:
    with lateframe.record(tmp_path / "first.lft") as recording:
        with pytest.raises(RuntimeError, match="first.lft"):
            lateframe.record(tmp_path / "second.lft")
        mark("work")
    assert Recorded(recording.path).one("work")
    with pytest.raises(RuntimeError, match="no recording"):
        lateframe.snapshot(tmp_path / "none.lft")


@pytest.mark.parametrize(
    ("error", "path", "options"),
    [
        (FileNotFoundError, "missing/t.lft", {}),
        (ValueError, "t.lft", {"pool_size": 1}),
        (ValueError, "t.lft", {"max_size": "large"}),
        (ValueError, "t.lft", {"counters": "no-such-counter"}),
        (TypeError, "t.lft", {"counters": 3}),
    ],
)
def test_a_bad_option_starts_nothing_and_loses_nothing(
    tmp_path: Path, error: type[Exception], path: str, options: dict[str, Any]
) -> None:
    (tmp_path / "t.lft").write_text("earlier")
    with pytest.raises(error):
        lateframe.record(tmp_path / path, **options)
    assert not lateframe.is_recording() and (tmp_path / "t.lft").read_text() == "earlier"
