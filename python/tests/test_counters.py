import mmap
import time
from pathlib import Path

import lateframe
import pytest
from conftest import Finish, Recorded

# Never touched, and far more than the drain maps meanwhile.
SIZE = 2 << 30


def test_a_counted_span_and_two_readings_see_what_was_mapped(finish: Finish) -> None:
    counters = lateframe.Counters(["memory.virtual:delta", "memory.virtual"])
    with counters.span("warm"):
        pass
    before = counters.read()
    with counters.stage("map", lateframe.Run("camera").frame(1)):
        memory = mmap.mmap(-1, SIZE)
    readings = counters.between(before, counters.read())
    memory.close()
    change, level = readings["memory.virtual:delta"], readings["memory.virtual"]
    assert change.value == pytest.approx(SIZE, rel=0.1)
    assert (change.coverage, change.problem) == (1, None) and (level.value or 0) > SIZE
    assert finish().one("map").counters["memory.virtual:delta"] == pytest.approx(SIZE, rel=0.1)
    with pytest.raises(ValueError, match="these counters"):
        lateframe.Counters("memory").between(before, before)


def test_what_the_machine_lacks_has_no_value_and_a_reason() -> None:
    counters = lateframe.Counters("temperature.no-such-zone")
    (reading,) = counters.between(counters.read(), counters.read()).values()
    assert reading.value is None and reading.problem


def test_a_sampler_records_until_its_block_ends(finish: Finish) -> None:
    with lateframe.Counters("memory", process=True).sample_every("1ms"):
        time.sleep(0.5)
    with lateframe.span("after"):
        time.sleep(0.01)
    recorded = finish()
    times = [int(row["time_ns"]) for row in recorded.rows("counters")]
    assert len(times) >= 2 and max(times) <= recorded.one("after").start


def test_a_recording_counts_the_spans_that_it_names(tmp_path: Path) -> None:
    with lateframe.record(tmp_path / "t.lft", counters="memory", count_spans=["conv*"]) as it:
        for name in ("conv_1", "conv_1", "other"):
            with lateframe.span(name):
                pass
    assert [list(span.counters) for span in Recorded(it.path).spans] == [["memory"], ["memory"], []]
