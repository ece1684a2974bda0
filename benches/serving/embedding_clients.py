"""Starts the embedding service and sends it bursts of texts, a few of them long.

It writes the clients' own times to the file that it is given. Other arguments go to the service.
"""

import asyncio
import json
import random
import subprocess
import sys
import time
from pathlib import Path

CLIENTS, BURSTS, LONG_EVERY = 8, 600, 24
SENTENCE = "the quiet harbour saw a small boat come in with the morning tide"

Connection = tuple[asyncio.StreamReader, asyncio.StreamWriter]


async def ask(connection: Connection, number: int, is_long: bool) -> dict[str, object]:
    draw, (reader, writer) = random.Random(number), connection
    text = " ".join(draw.choices(SENTENCE.split(), k=480 if is_long else draw.randint(5, 25)))
    await asyncio.sleep(draw.uniform(0, 0.008))
    sent = time.monotonic()
    writer.write(json.dumps({"id": f"r{number}", "text": text}).encode() + b"\n")
    await reader.readline()
    fault = "padding" if is_long else None
    return {"request_id": f"r{number}", "fault": fault, "sent": sent, "tokens": [time.monotonic()]}


async def load(port: int) -> list[dict[str, object]]:
    connections = [await asyncio.open_connection("127.0.0.1", port) for _ in range(CLIENTS)]
    draw, exchanges = random.Random(0), []
    for burst in range(BURSTS):
        size = draw.randint(3, CLIENTS)
        long = draw.randrange(size) if burst % LONG_EVERY == LONG_EVERY // 2 else None
        asked = (ask(connections[at], burst * CLIENTS + at, at == long) for at in range(size))
        exchanges += await asyncio.gather(*asked)
        await asyncio.sleep(draw.uniform(0, 0.02))
    for _, writer in connections:
        writer.close()
        await writer.wait_closed()
    return exchanges


command = [sys.executable, str(Path(__file__).with_name("embeddings.py")), *sys.argv[2:]]
with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as service:
    assert service.stdout
    Path(sys.argv[1]).write_text(json.dumps(asyncio.run(load(int(service.stdout.readline())))))
