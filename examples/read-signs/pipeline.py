"""Reads the signs that a camera sees, with three ONNX models on two threads."""

import argparse
import contextlib
import queue
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import lateframe
import scene
from networks import Detector, Reader
from PIL.Image import Image

WARMUP_FRAMES = 1
Item = TypeVar("Item")
# `None` says that no more will come.
Queue = queue.Queue[tuple[lateframe.Frame, Item] | None]


def capture(frames: int, fps: float, out: Queue[Image]) -> None:
    camera, start = lateframe.Run("camera", deadline="60ms"), time.monotonic()
    for number in range(frames):
        time.sleep(max(0, start + number / fps - time.monotonic()))
        if number == WARMUP_FRAMES:
            camera.end_warmup()
        frame = camera.begin_frame()
        with lateframe.stage("capture", frame):
            picture = scene.draw(number)
        frame.ready_for("find", "pictures")
        try:
            out.put_nowait((frame, picture))
        except queue.Full:
            frame.discard("queue full")
        lateframe.counter("pictures waiting", out.qsize())


def find(detector: Detector, source: Queue[Image], out: Queue[list[Image]]) -> None:
    lateframe.set_thread_name("finder")
    with closing(out):
        for frame, picture in iter(source.get, None):
            with lateframe.stage("find", frame) as stage:
                lines = detector.find_lines(picture)
                stage.set(lines=len(lines))
            frame.ready_for("read", "lines")
            out.put((frame, lines))


def read(reader: Reader, source: Queue[list[Image]]) -> None:
    lateframe.set_thread_name("reader")
    for frame, lines in iter(source.get, None):
        # Leaving this block finishes the frame.
        with frame, lateframe.stage("read"):
            texts = reader.read(lines)
        print(f"{frame.id}: {' | '.join(texts)}")


@contextlib.contextmanager
def closing(out: Queue[Item]) -> Iterator[None]:
    try:
        yield
    finally:
        out.put(None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=50)
    parser.add_argument("--fps", type=float, default=10)
    arguments = parser.parse_args()
    if not arguments.fps > 0:
        parser.error("--fps must be above zero")

    detector, reader = Detector(), Reader()
    pictures: Queue[Image] = queue.Queue(8)
    lines: Queue[list[Image]] = queue.Queue()
    with ThreadPoolExecutor(2) as pool, closing(pictures):
        workers = [pool.submit(find, detector, pictures, lines), pool.submit(read, reader, lines)]
        capture(arguments.frames, arguments.fps, pictures)
    for worker in workers:
        worker.result()


if __name__ == "__main__":
    main()
