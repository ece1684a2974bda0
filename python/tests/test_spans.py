import asyncio
import contextlib
import enum
import functools
import gc
import inspect
import sys
import time
from collections.abc import AsyncGenerator, Callable, Generator, Iterator
from typing import Any

import lateframe
import pytest
from conftest import MS, Finish


def test_spans_nest_and_last_as_long_as_their_blocks(finish: Finish) -> None:
    before = time.monotonic_ns()
    with lateframe.span("outer"):
        time.sleep(0.005)
        with lateframe.span("inner"):
            time.sleep(0.01)
    elapsed = time.monotonic_ns() - before
    recorded = finish()
    outer, inner = recorded.spans
    assert [(it.name, it.depth) for it in recorded.spans] == [("outer", 0), ("inner", 1)]
    assert inner.duration >= 10 * MS and 15 * MS <= outer.duration <= elapsed * 1.01
    assert outer.self_ns == outer.duration - inner.duration
    recorded.assert_healthy()


def test_arguments_keep_their_types_and_may_come_later(finish: Finish) -> None:
    with lateframe.span("tile", index=-3, scale=0.5, name="é", edge=True, big=2**63) as span:
        with lateframe.span("inner"):
            span.set(boxes=7)
    with lateframe.span("tile"):
        pass
    first, second = finish().named("tile")
    expected = {"index": -3, "scale": 0.5, "name": "é", "edge": True, "big": 2**63, "boxes": 7}
    assert (first.arguments, second.arguments) == (expected, {})
    assert first.arguments["edge"] is True


def test_an_exception_closes_the_span_and_propagates(finish: Finish) -> None:
    with pytest.raises(KeyError, match="lost"), lateframe.span("fails"):
        raise KeyError("lost")
    with lateframe.span("after"):
        pass
    recorded = finish()
    assert [(it.name, it.depth) for it in recorded.spans] == [("fails", 0), ("after", 0)]
    recorded.assert_healthy()


def test_one_name_and_one_object_may_nest_in_themselves(finish: Finish) -> None:
    kept = lateframe.span("again")
    with lateframe.span("again"), kept, kept, lateframe.span("again"):
        pass
    assert [it.depth for it in finish().spans] == [0, 1, 2, 3]


def test_generators_that_interleave_end_their_own_spans(finish: Finish) -> None:
    def steps() -> Iterator[None]:
        with lateframe.span("step"):
            yield

    first, second = steps(), steps()
    next(first), next(second)
    next(first, None)
    time.sleep(0.005)
    next(second, None)
    earlier, later = finish().spans
    assert later.end - earlier.end >= 5 * MS


def test_begin_and_end_pair_up_around_a_pause(finish: Finish) -> None:
    lateframe.begin("outer", n=1)
    lateframe.pause()
    assert not lateframe.is_recording()
    lateframe.begin("unseen")
    lateframe.resume()
    lateframe.end()
    with lateframe.span("inside"):
        pass
    lateframe.end()
    lateframe.end()
    recorded = finish()
    assert [(it.name, it.depth) for it in recorded.spans] == [("outer", 0), ("inside", 1)]
    assert recorded.one("outer").arguments == {"n": 1}
    with pytest.raises(AssertionError):
        recorded.assert_healthy()


def test_a_decorated_function_keeps_its_kind_and_signature(finish: Finish) -> None:
    @lateframe.span("plain", model="a")
    def plain(a: int, *, b: int = 2) -> int:
        """Adds."""
        return a + b

    @lateframe.span
    async def waits() -> str:
        await asyncio.sleep(0.005)
        return "done"

    assert (plain(1, b=3), plain.__doc__, plain.__name__) == (4, "Adds.", "plain")
    assert list(inspect.signature(plain).parameters) == ["a", "b"]
    assert inspect.iscoroutinefunction(waits) and asyncio.run(waits()) == "done"
    recorded = finish()
    assert recorded.one("plain").arguments == {"model": "a"}
    assert recorded.one(waits.__qualname__).duration >= 5 * MS


def test_each_step_of_a_decorated_generator_is_a_span(finish: Finish) -> None:
    @lateframe.span("step")
    def echo() -> Generator[object, object, str]:
        try:
            yield (yield "first")
        except KeyError:
            yield "caught"
        return "result"

    assert inspect.isgeneratorfunction(echo)
    steps = echo()
    assert next(steps) == "first"
    with lateframe.span("consumer"):
        pass
    assert (steps.send(5), steps.throw(KeyError())) == (5, "caught")
    with pytest.raises(StopIteration, match="result"):
        next(steps)
    recorded = finish()
    assert (len(recorded.named("step")), recorded.one("consumer").depth) == (4, 0)


def test_a_decorated_async_generator_is_closed_with_its_wrapper(finish: Finish) -> None:
    closed = []

    @lateframe.span("step")
    async def numbers() -> AsyncGenerator[int, None]:
        try:
            for number in range(5):
                await asyncio.sleep(0.002)
                yield number
        finally:
            closed.append(True)

    async def two() -> list[int]:
        source = numbers()
        taken = [await anext(source), await anext(source)]
        await source.aclose()
        return taken

    assert (asyncio.run(two()), closed) == ([0, 1], [True])
    assert [it.duration >= 2 * MS for it in finish().named("step")] == [True, True]


def test_a_span_over_a_context_manager_holds_its_entry_block_and_exit(finish: Finish) -> None:
    @lateframe.span("session")
    @contextlib.contextmanager
    def session(value: int) -> Iterator[int]:
        with lateframe.span("entry"):
            pass
        with contextlib.suppress(KeyError):
            yield value
        with lateframe.span("exit"):
            pass

    manager = session(7)
    with lateframe.span("before"):
        pass
    with manager as value, lateframe.span("block"):
        time.sleep(0.02)
        raise KeyError
    with pytest.raises(IndexError), session(8):
        raise IndexError
    recorded = finish()
    assert (value, session.__name__) == (7, "session")
    assert [(it.name, it.depth) for it in recorded.spans] == [
        ("before", 0),
        ("session", 0),
        ("entry", 1),
        ("block", 1),
        ("exit", 1),
        ("session", 0),
        ("entry", 1),
    ]
    assert recorded.named("session")[0].duration >= 20 * MS
    recorded.assert_healthy()


def test_a_timed_context_manager_still_decorates_under_other_decorators(finish: Finish) -> None:
    @contextlib.contextmanager
    def session() -> Iterator[None]:
        yield

    timed = lateframe.span("session")(functools.wraps(session)(lambda: session()))

    @timed()
    def double(number: int) -> int:
        with lateframe.span("block"):
            return 2 * number

    assert (double(1), double(2)) == (2, 4)
    assert [(it.name, it.depth) for it in finish().spans] == [("session", 0), ("block", 1)] * 2


def test_a_span_over_an_async_context_manager_holds_its_block(finish: Finish) -> None:
    @lateframe.span
    @contextlib.asynccontextmanager
    async def session() -> AsyncGenerator[str, None]:
        with contextlib.suppress(KeyError):
            yield "value"

    @session()
    async def decorated() -> None:
        await asyncio.sleep(0.02)

    async def use() -> str:
        async with session() as value:
            await asyncio.sleep(0.02)
            raise KeyError
        await decorated()
        with pytest.raises(IndexError):
            async with session():
                await asyncio.sleep(0.02)
                raise IndexError
        return value

    assert asyncio.run(use()) == "value"
    assert [it.duration >= 19 * MS for it in finish().named(session.__qualname__)] == [True] * 3


def test_a_span_that_is_freed_while_open_ends(finish: Finish) -> None:
    lateframe.span("freed", n=1).__enter__()
    with lateframe.span("after"):
        pass
    assert [(it.name, it.depth) for it in finish().spans] == [("freed", 0), ("after", 0)]


def test_any_text_is_a_name(finish: Finish) -> None:
    class Step(str, enum.Enum):
        DECODE = "decode"

    for name in [Step.DECODE, "a\udcffb", "".join(["x", "y"]), '<b>"\n']:
        with lateframe.span(name):
            pass
    names = [it.name for it in finish().spans]
    assert names[0] == "decode" and names[2:] == ["xy", '<b>"\n']
    assert names[1].replace("\ufffd", "") == "ab"


def test_spans_and_endless_names_leave_nothing_behind(finish: Finish) -> None:
    camera = lateframe.Run("camera")

    def work(names: range) -> int:
        for number in names:
            with camera.begin_frame() as frame, lateframe.stage("stage", frame, n=number):
                with lateframe.span("same"), lateframe.span("same"):
                    pass
        gc.collect()
        return sys.getallocatedblocks()

    before = work(range(100))
    assert work(range(20_000)) - before < 500
    for number in range(200_000):
        lateframe.span(f"name {number}")
    # Four for each of the 16,384 names that are remembered.
    assert sys.getallocatedblocks() - before < 70_000


def test_a_span_stays_open_while_its_name_is_forgotten_or_its_exit_is_kept(finish: Finish) -> None:
    span = lateframe.span("kept")
    leave = span.__exit__
    span.__enter__()
    del span
    with lateframe.span("kept"), contextlib.ExitStack() as stack:
        stack.enter_context(lateframe.span("stacked"))
        for number in range(20_000):
            lateframe.span(f"other {number}")
        with lateframe.span("kept"):
            pass
    leave()
    recorded = finish()
    assert [it.depth for it in recorded.spans] == [0, 1, 2, 3]
    recorded.assert_healthy()


def test_markers_and_counter_values_are_recorded(finish: Finish) -> None:
    lateframe.marker("swapped")
    for value in (3, -0.5, 2**63):
        lateframe.counter("depth", value)
    recorded = finish()
    assert [float(row["value"]) for row in recorded.rows("counters")] == [3, -0.5, 2**63]
    assert [(it["name"], it["count"]) for it in recorded.report["markers"]] == [("swapped", 1)]


untyped: Any = lateframe


@pytest.mark.parametrize(
    ("error", "call"),
    [
        (TypeError, lambda: untyped.span()),
        (TypeError, lambda: untyped.span(3)),
        (TypeError, lambda: untyped.span([])),
        (TypeError, lambda: untyped.span("a", "b")),
        (TypeError, lambda: untyped.span("a", shape=(1, 2))),
        (TypeError, lambda: untyped.span("a")(3)),
        (TypeError, lambda: untyped.span("a")(dict)),
        (TypeError, lambda: untyped.Span()),
        (TypeError, lambda: untyped.Span.__enter__(3)),
        (TypeError, lambda: untyped.stage("a", 7)),
        (TypeError, lambda: untyped.batch_stage("a", [7])),
        (TypeError, lambda: untyped.marker(b"a")),
        (TypeError, lambda: untyped.counter("a", "3")),
        (TypeError, lambda: untyped.Run("a", deadline=[])),
        (ValueError, lambda: untyped.Run("a", deadline="33")),
        (ValueError, lambda: untyped.Run("a", deadline="0ms")),
        (TypeError, lambda: untyped.Run("a", deadline=33)),
        (OverflowError, lambda: untyped.Run("a").begin_frame(-1)),
        (ValueError, lambda: untyped.Frame("no frame")),
        (TypeError, lambda: untyped.DeviceTrack("npu", "q").kernel("k", 1.5, 2.5)),
        (ValueError, lambda: untyped.Counters("no-such-counter")),
        (ValueError, lambda: untyped.Counters("memory").sample_every("0s")),
    ],
)
def test_bad_input_raises_and_recording_goes_on(
    finish: Finish, error: type[Exception], call: Callable[[], object]
) -> None:
    with lateframe.span("around"), pytest.raises(error):
        call()
    assert [it.name for it in finish().spans] == ["around"]
