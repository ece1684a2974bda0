import http.client
import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import MS, Recorded
from programs import counts, late_frames, server, told, write

COMMON = """
    import asyncio, time

    def look_up(number):
        time.sleep(0.4 if number == 15 else 0.002)

    def words():
        for word in "one", "two", "three":
            time.sleep(0.02)
            yield word
"""
FASTAPI = """
    import asyncio, time
    from common import look_up, words
    from fastapi import APIRouter, FastAPI
    from fastapi.responses import StreamingResponse

    app, router, tasks = FastAPI(), APIRouter(), []

    @router.get("/{number}")
    def item(number: int):
        look_up(number)
        return number

    app.include_router(router, prefix="/items")
    app.mount("/hook/{token}", inner := FastAPI())
    inner.get("/x")(lambda: 1)

    @app.get("/stream")
    def stream():
        return StreamingResponse(words())

    @app.get("/fail")
    async def fail():
        raise KeyError

    @app.get("/quick")
    async def quick():
        await asyncio.sleep(0.002)

    def flush_metrics():
        open("blocked", "w").close()
        time.sleep(0.5)

    async def in_the_background():
        await asyncio.sleep(0.1)
        flush_metrics()

    @app.get("/background")
    async def background():
        tasks.append(asyncio.create_task(in_the_background()))

    @app.get("/handler")
    async def handler():
        await asyncio.sleep(0.1)
        flush_metrics()
"""
FLASK = """
    from common import look_up, words
    from flask import Flask

    app = Flask(__name__)

    @app.get("/items/<int:number>")
    def item(number):
        look_up(number)
        return str(number)

    app.add_url_rule("/stream", view_func=words)

    @app.get("/fail")
    def fail():
        raise KeyError
"""
FLAGS = "--python --deadline 250ms"
UVICORN = "uvicorn app:app --fd {} --no-access-log"


def ask(port, path, **headers):
    """The status, the body, and the nanoseconds that it took."""
    connection, start = http.client.HTTPConnection("127.0.0.1", port), time.monotonic_ns()
    connection.request("GET", path, b"secret body", {"Authorization": "secret header", **headers})
    with connection.getresponse() as response:
        answer = response.status, response.read(), time.monotonic_ns() - start
    connection.close()
    return answer


@pytest.mark.parametrize(
    ("source", "line", "route"),
    [
        (FASTAPI, UVICORN, "GET /items/{number}"),
        (FASTAPI, f"{UVICORN} --loop asyncio --http h11", "GET /items/{number}"),
        (FLASK, "gunicorn app:app -b fd://{} -w 2 --preload", "GET /items/<int:number>"),
        (FLASK, "gunicorn app:app -b fd://{} --threads 2", "GET /items/<int:number>"),
    ],
    ids=["uvloop", "asyncio", "workers", "threads"],
)
def test_each_request_is_a_frame_of_its_route(tmp_path, source, line, route):
    write(tmp_path, app=source, common=COMMON)
    with server(tmp_path, FLAGS, line) as port:
        # Meanwhile `record` reads each worker's symbols.
        for _ in range(20):
            assert ask(port, "/secret-path")[0] == 404
            time.sleep(0.08)
        answers = [ask(port, f"/items/{number}?key=secret") for number in range(30)]
        assert (ask(port, "/stream")[1], ask(port, "/fail")[0]) == (b"onetwothree", 500)
    assert [it[1] for it in answers] == [b"%d" % number for number in range(30)]
    trace = Recorded(tmp_path / "trace.lft")
    assert counts(trace, "runs", "count", "dropped") == {
        "GET (no route)": (20, 0),
        route: (30, 0),
        "GET /stream": (1, 0),
        "GET /fail": (0, 1),
    }
    (chunks,) = trace.report["milestones"]
    assert (chunks["run"], chunks["gap"]["count"]) == ("GET /stream", 2)
    slow = max(
        (it for it in late_frames(trace) if it["run"] == route), key=lambda it: it["latency_ns"]
    )
    assert told(slow) == ("sleep", "look_up") and slow["latency_ns"] > 400 * MS
    assert slow["cause"]["name"] == ("item" if source is FASTAPI else route)
    assert slow["latency_ns"] < answers[15][2] + 10 * MS
    assert slow["attributes"] == {"status": 200}
    assert b"secret" not in (tmp_path / "trace.lft").read_bytes()
    trace.assert_healthy()


@pytest.mark.parametrize("blocker", ["/background", "/handler"])
def test_the_wait_for_a_blocked_loop_goes_to_the_code_that_blocked_it(tmp_path, blocker):
    write(tmp_path, app=FASTAPI, common=COMMON)
    with server(tmp_path, FLAGS, UVICORN) as port, ThreadPoolExecutor() as other:
        for _ in range(30):
            ask(port, "/quick")
        other.submit(ask, port, blocker)
        while not (tmp_path / "blocked").exists():
            time.sleep(0.001)
        client_ns = ask(port, "/quick")[2]
    # It was not even read until the loop went on.
    (late,) = (it for it in late_frames(Recorded(tmp_path / "trace.lft")) if it["id"] == 30)
    assert told(late) == ("sleep", "flush_metrics")
    assert late["latency_ns"] == pytest.approx(client_ns, rel=0.25)


def test_a_client_that_leaves_a_stream_cancels_its_frame(tmp_path):
    source = """
        import asyncio

        async def app(scope, receive, send):
            await send({"type": "http.response.start", "status": 200, "headers": []})
            await send({"type": "http.response.body", "body": b"one", "more_body": True})
            while (await receive())["type"] != "http.disconnect":
                pass
            await send({"type": "http.response.body", "body": b""})
        """
    write(tmp_path, app=source)
    with server(tmp_path, "--python", f"{UVICORN} --lifespan off") as port:
        connection = http.client.HTTPConnection("127.0.0.1", port)
        connection.request("GET", "/v1/users/4711/chat?key=1")
        with connection.getresponse() as response:
            assert response.read(3) == b"one"
        connection.close()
    trace = Recorded(tmp_path / "trace.lft")
    assert counts(trace, "runs", "count", "cancelled") == {"GET /v1/users/*/chat": (0, 1)}


def test_a_mounted_application_stores_no_part_of_its_path(tmp_path):
    write(tmp_path, app=FASTAPI, common=COMMON)
    with server(tmp_path, FLAGS, UVICORN) as port:
        assert ask(port, "/hook/secret/x")[0] == 200
    assert counts(Recorded(tmp_path / "trace.lft"), "runs") == {"GET /hook/*/x": 1}


def test_an_application_with_no_routes_is_known_by_its_paths(tmp_path):
    source = "import flask\ndef app(environ, start):\n    start('200 OK', [])\n    return [b'1']"
    write(tmp_path, app=source)
    with server(tmp_path, FLAGS, "gunicorn app:app -b fd://{}") as port:
        assert ask(port, "/reset/XkQzPw/alice.smith")[1] == b"1"
    assert counts(Recorded(tmp_path / "trace.lft"), "runs") == {"GET /reset/*/*": 1}


@pytest.mark.parametrize(
    ("source", "line"),
    [(FASTAPI, UVICORN), (FLASK, "gunicorn app:app -b fd://{}")],
    ids=["asgi", "wsgi"],
)
@pytest.mark.parametrize("sends", [False, True])
def test_a_traceparent_is_stored_only_for_a_receiver(tmp_path, source, line, sends):
    write(tmp_path, app=source, common=COMMON)
    parent = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        receiver = f" --otlp http://127.0.0.1:{closed.getsockname()[1]}"
        with server(tmp_path, "--python" + receiver * sends, line) as port:
            for header in parent, "secret":
                assert ask(port, "/items/1", traceparent=header)[0] == 200
    rows = Recorded(tmp_path / "trace.lft").rows("frames")
    stored = [json.loads(it["attributes"]).get("traceparent") for it in rows]
    assert stored == [parent if sends else None, None]
