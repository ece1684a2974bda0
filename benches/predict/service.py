"""A threaded service to record: requests come at random, and a pool of threads runs the model."""

import argparse
import hashlib
import queue
import random
import threading
import time

import lateframe

Request = tuple[lateframe.Frame, float]
PAYLOAD = bytes(400_000)


def serve(requests: "queue.Queue[Request | None]") -> None:
    while request := requests.get():
        frame, seconds = request
        with lateframe.stage("model", frame):
            time.sleep(seconds)  # As a call to a remote accelerator does.
        with lateframe.stage("encode", frame):
            hashlib.sha256(PAYLOAD).digest()
        frame.finish()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=3)
    parser.add_argument("--rate", type=float, default=100, help="requests a second")
    parser.add_argument("--model-ms", type=float, default=20)
    arguments = parser.parse_args()
    run, chance = lateframe.Run("requests", deadline="100ms"), random.Random(1)
    requests: queue.Queue[Request | None] = queue.Queue()
    workers = [threading.Thread(target=serve, args=[requests]) for _ in range(arguments.workers)]
    for worker in workers:
        worker.start()
    due = time.monotonic()
    for _ in range(1000):
        due += chance.expovariate(arguments.rate)
        time.sleep(max(0, due - time.monotonic()))
        frame = run.begin_frame()
        with lateframe.stage("parse", frame):
            sum(range(20_000))
        frame.ready_for("model", "request queue")
        requests.put((frame, arguments.model_ms / 1e3 * chance.lognormvariate(0, 0.4)))
    for _ in workers:
        requests.put(None)
    for worker in workers:
        worker.join()


if __name__ == "__main__":
    main()
