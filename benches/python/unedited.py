"""What `record --python` costs a call, a service and a start, and how its latency agrees with a client's."""

import contextlib
import select
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median, quantiles

import lateframe

COMMAND = str(Path(sys.executable).with_name("lateframe"))
CALLS = """
import statistics, timeit
def bare(x): return x
def stage(x): return x
def frame(x): return x
def more(function):
    each = lambda it: timeit.timeit("it(1)", number=2000, globals={"it": it}) / 2000 * 1e9
    return statistics.median(each(function) - each(bare) for _ in range(50))
def around(): return more(stage)
print(around(), more(frame))
"""
SERVICE = """
import time
from fastapi import FastAPI
from pydantic import BaseModel
app = FastAPI()
class Answer(BaseModel):
    number: int
    label: str
@app.get("/async/{number}")
async def on_the_loop(number: int) -> Answer: return Answer(number=number, label="cat")
@app.get("/sync/{number}")
def on_a_thread(number: int) -> Answer: return Answer(number=number, label="cat")
@app.get("/busy/{number}")
async def busy(number: int) -> Answer: return Answer(number=sum(range(100_000)), label="cat")
@app.get("/model/{number}")
async def model(number: int) -> Answer:
    time.sleep(0.005 + number % 7 / 1000)
    return Answer(number=number, label="cat")
"""
ROUNDS, BURST_SECONDS, CONNECTIONS = 40, 0.1, 8


def recorder(folder: Path, *flags: str) -> list[str]:
    return [COMMAND, "record", "-o", str(folder / "trace.lft"), *flags, "--"]


def measure_calls(folder: Path) -> None:
    (folder / "calls.py").write_text(CALLS)
    flags = ["--frame-function=calls:around", "--frame-function=calls:frame"]
    command = [
        *recorder(folder, *flags, "--stage-function=calls:stage"),
        sys.executable,
        "calls.py",
    ]
    runs = [subprocess.run(command, cwd=folder, capture_output=True, check=True) for _ in range(5)]
    assert lateframe.load(folder / "trace.lft").report()["health"]["lost_events"] == 0
    stage, frame = (
        median(it) for it in zip(*(map(float, it.stdout.split()) for it in runs), strict=True)
    )
    print(f"A call costs {stage:.0f} ns more as a stage, and {frame:.0f} ns more as a frame")


def measure_start(folder: Path) -> None:
    """From just before the interpreter starts to the end of the program's imports."""
    (folder / "service.py").write_text(SERVICE)
    (folder / "empty.py").write_text("import time")
    for module in ("empty", "service"):
        line = f"date +%s%N; {sys.executable} -c 'import {module}, time; print(time.time_ns())'"

        def start_ms(prefix: list[str], line: str = line) -> float:
            ran = subprocess.run(
                [*prefix, "sh", "-c", line], cwd=folder, capture_output=True, check=True
            )
            start, end = map(int, ran.stdout.split())
            return (end - start) / 1e6

        pairs = [(start_ms([]), start_ms(recorder(folder, "--python"))) for _ in range(21)]
        more = median(ours - bare for bare, ours in pairs)
        print(
            f"Starting {module}.py takes {median(it[0] for it in pairs):.0f} ms, and {more:.1f} ms more"
        )


@contextlib.contextmanager
def serving(folder: Path, prefix: list[str], flags: str) -> Iterator[list[socket.socket]]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        line = f"-m uvicorn service:app --no-access-log --fd {listener.fileno()} {flags}"
        command, shared = [*prefix, sys.executable, *line.split()], [listener.fileno()]
        with subprocess.Popen(
            command, cwd=folder, pass_fds=shared, stderr=subprocess.DEVNULL
        ) as server:
            connections = [
                socket.create_connection(listener.getsockname()) for _ in range(CONNECTIONS)
            ]
            try:
                burst(connections, "async", 0)
                yield connections
            finally:
                for connection in connections:
                    connection.close()
                server.terminate()


def burst(connections: list[socket.socket], route: str, seconds: float) -> list[float]:
    """Keeps a request in flight on each connection. Gives each one's latency, and then the whole time."""
    start, sent, times = time.monotonic(), dict[socket.socket, float](), list[float]()

    def ask(connection: socket.socket) -> None:
        sent[connection] = time.monotonic()
        connection.send(f"GET /{route}/{len(times)} HTTP/1.1\r\nHost: a\r\n\r\n".encode())

    for connection in connections:
        ask(connection)
    while sent:
        for connection in select.select(list(sent), [], [])[0]:
            if connection.recv(4096).endswith(b"}"):
                times.append(time.monotonic() - sent.pop(connection))
                if time.monotonic() < start + seconds:
                    ask(connection)
    return [*times, time.monotonic() - start]


def measure_service(folder: Path) -> None:
    (folder / "service.py").write_text(SERVICE)
    print("| Server | Handler | Requests a second | Kept | Quartiles |\n|---|---|---|---|---|")
    for name, flags in [("asyncio, h11", "--loop asyncio --http h11"), ("uvloop, httptools", "")]:
        with (
            serving(folder, [], flags) as bare,
            serving(folder, recorder(folder, "--python"), flags) as ours,
        ):
            for route in ("async", "sync", "busy"):
                bursts = (
                    burst(it, route, BURST_SECONDS) for _ in range(ROUNDS) for it in (bare, ours)
                )
                rates = [(len(it) - 1) / it[-1] for it in bursts]
                low, kept, high = quantiles(
                    b / a for a, b in zip(rates[::2], rates[1::2], strict=True)
                )
                print(
                    f"| {name} | {route} | {median(rates[::2]):.0f} | {kept:.1%} | {low:.0%}-{high:.0%} |"
                )


def measure_latency(folder: Path) -> None:
    (folder / "service.py").write_text(SERVICE)
    for clients in (1, CONNECTIONS):
        with serving(folder, recorder(folder, "--python"), "") as connections:
            times = burst(connections[:clients], "model", 4)[:-1]
        (run,) = (
            it
            for it in lateframe.load(folder / "trace.lft").report()["runs"]
            if "model" in it["name"]
        )
        theirs = quantiles(times, n=100, method="inclusive")
        figures = [
            f"p{it} {run['latency'][f'p{it}_ns'] / 1e6:.1f} and {theirs[it - 1] * 1e3:.1f} ms"
            for it in (50, 99)
        ]
        print(
            f"{clients} clients: {run['count']} frames of {len(times)}; lateframe and client:",
            *figures,
        )
