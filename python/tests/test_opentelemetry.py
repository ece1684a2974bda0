import asyncio
import contextlib
import json
import time

import lateframe
import pytest
from opentelemetry import propagate
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.trace import set_span_in_context

TRACE_ID = "4bf92f3577b34da6a3ce929d0e0e4736"


def tracer_with(**options):
    provider = TracerProvider()
    provider.add_span_processor(lateframe.SpanProcessor(**options))
    return provider.get_tracer("test")


def test_a_root_span_is_a_frame_that_is_found_by_its_trace_id(finish, tmp_path):
    tracer = tracer_with(deadline="300ms", attributes=["http.route"])
    remote = propagate.extract({"traceparent": f"00-{TRACE_ID}-00f067aa0ba902b7-01"})
    for number in range(8):
        context, given = remote if number == 5 else None, {"http.route": "/a", "user": "secret"}
        with tracer.start_as_current_span("GET /a", context, attributes=given):
            with tracer.start_as_current_span("query"), lateframe.span("own"):
                time.sleep(0.4 if number == 5 else 0.001)
            with tracer.start_as_current_span("render"):
                pass
    recorded = finish()
    assert [(it["name"], it["count"]) for it in recorded.report["runs"]] == [("GET /a", 8)]
    assert {(it.name, it.stage) for it in recorded.spans} == {
        ("query", "query"),
        ("own", "query"),
        ("render", "render"),
    }
    found = lateframe.load(tmp_path / "test.lft", where={"trace_id": TRACE_ID})
    (late,) = found.explain()["late_frames"]
    assert late["attributes"] == {"trace_id": TRACE_ID, "http.route": "/a"}
    assert late["cause"]["stage"] == "query"
    assert b"secret" not in (tmp_path / "test.lft").read_bytes()
    recorded.assert_healthy()


def test_spans_of_tasks_that_interleave_keep_their_frames_and_outcomes(finish):
    tracer, ids = tracer_with(), {}

    async def serve(number):
        with tracer.start_as_current_span("request") as root:
            ids[number] = f"{root.get_span_context().trace_id:032x}"
            with tracer.start_as_current_span(f"step {number}"):
                await asyncio.sleep(0.001 if number < 2 else 60)
            if number == 1:
                raise KeyError

    async def main():
        tasks = [asyncio.create_task(serve(number)) for number in range(3)]
        await tasks[0]
        with pytest.raises(KeyError):
            await tasks[1]
        tasks[2].cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await tasks[2]

    asyncio.run(main())
    recorded = finish()
    rows = [
        (json.loads(it["attributes"])["trace_id"], it["outcome"]) for it in recorded.rows("frames")
    ]
    assert rows == list(zip(ids.values(), ["finished", "dropped", "cancelled"], strict=True))
    assert [recorded.one(f"step {number}").frame for number in range(3)] == [0, 1, 2]
    recorded.assert_healthy()


def test_spans_that_are_started_and_ended_in_any_order_are_whole(finish):
    tracer = tracer_with()
    roots = [tracer.start_span("job") for _ in range(2)]
    steps = [tracer.start_span("step", set_span_in_context(it)) for it in roots]
    for span in [*steps, *roots]:
        span.end()
    recorded = finish()
    assert [it.frame for it in recorded.named("step")] == [0, 1]
    assert recorded.report["frames"]["count"] == 2 and lateframe.current_frame() is None
    recorded.assert_healthy()


def test_a_span_with_its_own_times_has_that_latency(finish):
    start = time.time_ns() - 90_000_000
    tracer_with().start_span("job", start_time=start).end(start + 10_000_000)
    assert finish().report["frames"]["latency"]["max_ns"] == pytest.approx(10_000_000, rel=0.5)


def test_a_span_in_the_clean_up_of_a_cancelled_task_is_not_cancelled(finish):
    tracer = tracer_with()
    try:
        raise asyncio.CancelledError
    except asyncio.CancelledError:
        tracer.start_span("clean up").end()
    assert finish().report["frames"]["count"] == 1
