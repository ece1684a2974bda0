import asyncio
import decimal
import json
import time
import uuid

import lateframe
import numpy
import pytest
from conftest import MS


def attributes(recorded):
    return [json.loads(it["attributes"] or "{}") for it in recorded.rows("frames")]


def test_a_late_token_makes_its_frame_late_and_is_explained(finish):
    chat = lateframe.Run("chat", milestones={"token": {"first": "60s", "gap": "300ms"}})
    for number in range(8):
        with chat.begin_frame(request_id=f"r{number}") as frame:
            for token in range(5):
                with lateframe.span("decode"):
                    time.sleep(0.4 if (number, token) == (6, 3) else 0.001)
                frame.milestone("token")
    recorded = finish()
    (row,) = recorded.report["milestones"]
    assert (row["first"]["count"], row["gap"]["count"]) == (8, 32)
    explained = recorded.trace.explain(6)
    (late,) = explained["late_frames"]
    assert (late["milestone"]["number"], late["cause"]["name"]) == (4, "decode")
    assert late["milestone"]["ns"] >= 400 * MS and late["attributes"] == {"request_id": "r6"}
    assert "token 4 came" in str(explained)


@pytest.mark.parametrize(
    ("milestones", "words"),
    [
        ({"token": {"frist": "1s"}}, "frist"),
        ({"token": {"gap": "fast"}}, "fast"),
        ({"token": "1s"}, "first"),
    ],
)
def test_wrong_deadlines_of_milestones_are_named(milestones, words):
    with pytest.raises((TypeError, ValueError), match=words):
        lateframe.Run("chat", milestones=milestones)


def test_every_value_is_stored_whole(finish):
    given = {
        "trace_id": (2**127 + 1, str(2**127 + 1)),
        "large": (2**64 - 1, 2**64 - 1),
        "negative": (-(2**63), -(2**63)),
        "price": (decimal.Decimal("0.1000000000000000000001"), "0.1000000000000000000001"),
        "uuid": (uuid.UUID(int=7), str(uuid.UUID(int=7))),
        "size": (numpy.int64(2**62 + 1), 2**62 + 1),
        "share": (0.25, 0.25),
        "cached": (True, True),
        "prompt": ("größe\n" * 500, "größe\n" * 500),
        "empty": ("", ""),
        "file": ("a\udc80b", "a\\udc80b"),
    }
    with lateframe.Run("chat").begin_frame(route="/old", absent=None) as frame:
        frame.set(route="/chat", **{name: it[0] for name, it in given.items()})
        with pytest.raises(TypeError, match="tokens"):
            frame.set(tokens=[1, 2])
    assert attributes(finish()) == [
        {"route": "/chat"} | {name: it[1] for name, it in given.items()}
    ]


def test_frames_are_chosen_and_grouped_by_their_attributes(finish, tmp_path):
    service = lateframe.Run("service")
    for number in range(30):
        service.begin_frame(route="/embed" if number % 3 else "/chat", tokens=number).finish()
    groups = finish().trace.report(by="route")["groups"]
    assert {it["value"]: it["frames"]["count"] for it in groups} == {"/chat": 10, "/embed": 20}
    for where, count in [({"route": "/chat"}, 10), (["route=/chat", "tokens<9"], 3)]:
        chosen = lateframe.load(tmp_path / "test.lft", where=where)
        assert chosen.report()["frames"]["count"] == count
    with pytest.raises(ValueError, match="route"):
        lateframe.load(tmp_path / "test.lft", where="rout=/chat").report()


def test_a_frame_that_is_given_up_in_good_time_is_no_miss(finish):
    chat = lateframe.Run("chat", deadline="60s")

    def stream():
        with chat.begin_frame():
            yield from range(3)

    async def serve(started):
        with chat.begin_frame():
            started.set()
            await asyncio.Event().wait()

    async def main():
        started = asyncio.Event()
        task = asyncio.create_task(serve(started))
        await started.wait()
        task.cancel()
        await asyncio.wait([task])

    asyncio.run(main())
    tokens = stream()
    next(tokens)
    tokens.close()
    with chat.begin_frame() as frame:
        frame.cancel()
    with pytest.raises(KeyError), chat.begin_frame():
        raise KeyError
    recorded = finish()
    assert [it["outcome"] for it in recorded.rows("frames")] == ["cancelled"] * 3 + ["dropped"]
    assert [recorded.report["frames"][key] for key in ("late", "cancelled", "dropped")] == [0, 3, 1]
    assert recorded.trace.explain()["late_frames"] == []


def test_a_frames_own_deadline_replaces_its_runs(finish):
    service = lateframe.Run("service", deadline="1ms")
    for deadline in [None, "60s"]:
        with service.begin_frame(deadline=deadline):
            time.sleep(0.005)
    with service.begin_frame(deadline="60s") as frame:
        frame.set_deadline("2ms")
        time.sleep(0.005)
    rows = [(it["deadline_ns"], it["late"]) for it in finish().rows("frames")]
    assert rows == [(str(MS), "true"), (str(60_000 * MS), "false"), (str(2 * MS), "true")]
