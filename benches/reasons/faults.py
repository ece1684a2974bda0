"""A detector with one kind of fault in one frame of 20: faults.py KIND SHORTEST_MS LONGEST_MS FRAMES."""

import contextlib
import gc
import json
import mmap
import os
import queue
import random
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable

import lateframe

KIND, SHORTEST, LONGEST, FRAMES = sys.argv[1], *map(int, sys.argv[2:5])
RANDOM = random.Random(1)
SCORES = [RANDOM.random() for _ in range(2000)]
HELPER = """
import sys, time
open("/proc/self/comm", "w").write("helper")
for line in sys.stdin:
    end = time.monotonic() + float(line)
    while time.monotonic() < end:
        time.sleep(0.0002) if sys.argv[1] == "io" else None
    print(flush=True)
"""


def repeat(seconds: float, work: Callable[[], object]) -> None:
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        work()


def rank() -> list[float]:
    return sorted(SCORES)[:10]


def decode_tile() -> None:
    with lateframe.span("decode_tile"):
        repeat(0.001, rank)


def rebuild_index(seconds: float) -> None:
    repeat(seconds, rank)


def grow_buffer(seconds: float) -> None:
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        with mmap.mmap(-1, 1 << 20, flags=mmap.MAP_PRIVATE) as buffer:
            buffer[::4096] = bytes(256)


def back_off(seconds: float) -> None:
    time.sleep(seconds)


def serialize_metrics(seconds: float) -> None:
    repeat(seconds, lambda: json.dumps(SCORES[:200]))


def upload_batch(seconds: float) -> None:
    time.sleep(seconds)


class Detector:
    def __init__(self) -> None:
        self.results = threading.Lock()
        self.requests: queue.Queue[float] = queue.Queue()
        self.done: queue.Queue[int] = queue.Queue()
        self.started = threading.Event()
        self.heap = [[at] for at in range(100_000)] if KIND == "gc" else []
        self.socket, theirs = socket.socketpair()
        command = [sys.executable, "-c", HELPER, KIND]
        self.helper = subprocess.Popen(command, stdin=theirs.fileno(), stdout=theirs.fileno())
        for name, work in [("uploader", self.serve), ("ticker", self.tick), ("writer", self.write)]:
            threading.Thread(target=work, name=name, daemon=True).start()

    def serve(self) -> None:
        while seconds := self.requests.get():
            with self.results if KIND == "lock" else contextlib.nullcontext():
                self.started.set()
                (upload_batch if KIND == "lock" else serialize_metrics)(seconds)

    def tick(self) -> None:
        while True:
            time.sleep(0.01)

    def write(self) -> None:
        while True:
            self.done.get()

    def lookup(self) -> None:
        with self.results:
            pass

    def fetch_labels(self, seconds: float) -> None:
        self.socket.sendall(f"{seconds}\n".encode())
        self.socket.recv(1)

    def size_heap(self, seconds: float) -> None:
        start = time.monotonic()
        gc.collect()
        count = int(len(self.heap) * min(4, seconds / (time.monotonic() - start)))
        self.heap = self.heap[:count] + [[at] for at in range(count - len(self.heap))]

    def strike(self, seconds: float) -> None:
        if KIND in ("lock", "gil"):
            self.started.clear()
            self.requests.put(seconds)
            self.started.wait()
        if KIND == "gil":
            repeat(seconds, lambda: time.sleep(0))
        elif KIND == "repeats":
            repeat(seconds, decode_tile)
        elif KIND in ("preempted", "throttled"):
            self.socket.sendall(f"{seconds}\n".encode())
        else:
            faults: dict[str, Callable[[float], object]] = {
                "input": rebuild_index,
                "gc": lambda _: gc.collect(),
                "page_faults": grow_buffer,
                "code": rebuild_index,
                "lock": lambda _: self.lookup(),
                "io": self.fetch_labels,
                "sleep": back_off,
            }
            faults[KIND](seconds)


def main() -> None:
    run = lateframe.Run("camera", deadline="5ms")
    if KIND == "preempted":
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    detector = Detector()
    if KIND == "preempted":
        os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
    time.sleep(0.2)
    for at in range(FRAMES):
        seconds = RANDOM.uniform(SHORTEST, LONGEST) / 1e3 * (at % 20 == 10)
        if seconds and KIND == "gc":
            detector.size_heap(seconds)
        boxes = RANDOM.randint(20, 30) + int(25e3 * seconds) * (KIND == "input")
        with run.begin_frame(at), lateframe.span("track", boxes=boxes):
            decode_tile()
            if seconds:
                detector.strike(seconds)
            repeat(0.001, rank)
        detector.done.put(at)
        time.sleep(0.003)
    detector.helper.kill()


main()
