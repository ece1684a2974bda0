"""Starts the server, and sends it requests from a few clients. Other flags go to the server."""

import argparse
import json
import os
import random
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from pathlib import Path

CLIENTS = 3
STALL_SECONDS = 3.0
SENTENCES = [
    "The harbour was quiet that morning.",
    "A small boat came in with the tide, and nobody on the pier knew its name.",
    "Write down what the keeper of the lighthouse saw.",
    "It had rained for three days.",
]


@dataclass
class Exchange:
    """One request as its client saw it, with times in seconds on the monotonic clock."""

    request_id: str
    fault: str | None
    sent: float = 0
    tokens: list[float] = field(default_factory=list)
    text: str = ""


def ask(port: int, number: int, fault: str | None) -> Exchange:
    draw = random.Random(number)
    exchange = Exchange(f"{draw.getrandbits(24):06x}", fault)
    prompt = " ".join(draw.choices(SENTENCES, k=85 if fault == "prompt" else draw.randint(1, 3)))
    body = json.dumps({"prompt": prompt, "max_tokens": draw.randint(20, 30)})
    head = f"POST / HTTP/1.0\r\nX-Request-Id: {exchange.request_id}\r\nContent-Length: {len(body)}"
    time.sleep(draw.uniform(0, 0.3))
    with socket.socket() as connection:
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 if fault == "stall" else 65536)
        connection.connect(("127.0.0.1", port))
        exchange.sent = time.monotonic()
        connection.sendall(f"{head}\r\n\r\n{body}".encode())
        with connection.makefile("rb") as lines:
            for line in filter(lambda it: it.startswith(b"["), lines):
                exchange.tokens.append(time.monotonic())
                exchange.text += json.loads(line)[0][0]
                if fault == "stall" and len(exchange.tokens) == 2:
                    time.sleep(STALL_SECONDS)
                if fault == "stop" and len(exchange.tokens) == 5:
                    break
    return exchange


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=30)
    parser.add_argument(
        "--faults", default="prompt,stop", help="of prompt, stall and stop, in turn"
    )
    parser.add_argument("--times", type=Path, help="write the clients' own times here, as JSON")
    options, for_server = parser.parse_known_args()
    faults = options.faults.split(",")
    planted = {
        number: faults[number // 10 % len(faults)] for number in range(7, options.requests, 10)
    }

    command = [sys.executable, str(Path(__file__).with_name("server.py")), *for_server]
    # One core is left for the clients and for the server's other threads.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", str(max(1, len(os.sched_getaffinity(0)) - 1)))
    with (
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server,
        ThreadPoolExecutor(CLIENTS) as clients,
    ):
        assert server.stdout
        port = int(server.stdout.readline() or sys.exit("the server did not start"))
        exchanges = []
        for it in clients.map(
            lambda n: ask(port, n, planted.get(n) or None), range(options.requests)
        ):
            print(it.request_id, json.dumps(it.text[:70]))
            exchanges.append(asdict(it))
    if options.times:
        options.times.write_text(json.dumps(exchanges))


if __name__ == "__main__":
    main()
