"""An embedding service on asyncio and ONNX Runtime that pads each batch to its longest text.

It takes a line of JSON for each request. With `--by-length`, a long text goes alone to a second worker.
"""

import asyncio
import json
import sys
from concurrent.futures import ThreadPoolExecutor

import lateframe
import numpy
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
MOST_IN_A_BATCH, FILL_SECONDS, LONG = 12, 0.01, 64

Item = tuple[lateframe.Frame, list[int], asyncio.Future[float]]

embed = lateframe.Run("embed", deadline="150ms")
tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
tokenizer.padding = tokenizer.truncation = None
encoder = tokenizer.compile()
settings = onnxruntime.SessionOptions()
settings.intra_op_num_threads = 1
session = onnxruntime.InferenceSession(hf_hub_download(REPOSITORY, "onnx/model.onnx"), settings)


def infer(batch: list[Item]) -> list[float]:
    with lateframe.batch_stage("model", [it[0] for it in batch]):
        ids = numpy.zeros((len(batch), max(len(it[1]) for it in batch)), numpy.int64)
        for row, (_, own, _) in zip(ids, batch, strict=True):
            row[: len(own)] = own
        feed = {"input_ids": ids, "attention_mask": numpy.sign(ids), "token_type_ids": ids * 0}
        return [float(it[0, 0]) for it in session.run(None, feed)[0]]


async def serve_batches(waiting: asyncio.Queue[Item], most: int) -> None:
    worker = ThreadPoolExecutor(1, "model")
    while True:
        batch = [await waiting.get()]
        await asyncio.sleep(FILL_SECONDS if waiting.empty() else 0)
        batch += [waiting.get_nowait() for _ in range(min(waiting.qsize(), most - 1))]
        results = await asyncio.get_running_loop().run_in_executor(worker, infer, batch)
        for (_, _, future), result in zip(batch, results, strict=True):
            future.set_result(result)


async def main() -> None:
    queues: list[asyncio.Queue[Item]] = [asyncio.Queue(), asyncio.Queue()]
    batchers = list(map(asyncio.create_task, map(serve_batches, queues, [MOST_IN_A_BATCH, 1])))

    async def handle(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        async for line in reader:
            asked = json.loads(line)
            with embed.begin_frame(request_id=asked["id"]) as frame:
                with lateframe.span("tokenize"):
                    ids = encoder.encode(asked["text"]).ids[:512]
                frame.set(tokens=len(ids))
                future = asyncio.get_running_loop().create_future()
                frame.ready_for("model", "batcher")
                queues["--by-length" in sys.argv and len(ids) > LONG].put_nowait(
                    (frame, ids, future)
                )
                writer.write(b"%f\n" % await future)
        writer.close()

    async with await asyncio.start_server(handle, "127.0.0.1") as server:
        print(server.sockets[0].getsockname()[1], flush=True)
        await asyncio.to_thread(sys.stdin.read)
    for batcher in batchers:
        batcher.cancel()


asyncio.run(main())
