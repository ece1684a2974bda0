"""Continuous batching: requests join and leave the batch between one step and the next."""

import contextlib
import queue
from dataclasses import dataclass, field

import lateframe
import numpy
from model import Array, Cache, Model

MOST_IN_A_BATCH = 8
# The tokens that may wait for a client, and how many others each is sent with.
MOST_UNSENT = 4
ALTERNATIVES = 40
# So small a model would answer most prompts with empty lines.
LINE_BREAKS = [198, 628]

# Each token with its score, the chosen one first.
Choices = list[tuple[str, float]]


@dataclass(eq=False)
class Request:
    frame: lateframe.Frame
    # The tokens that the model has yet to read.
    unread: list[int]
    wanted: int
    cache: Cache
    unsent: queue.Queue[Choices] = field(default_factory=lambda: queue.Queue(MOST_UNSENT))
    is_abandoned: bool = False


class Engine:
    def __init__(self, model: Model, prefill_chunk: int, skips_slow_clients: bool) -> None:
        self.arrivals: queue.SimpleQueue[Request] = queue.SimpleQueue()
        self._model = model
        self._prefill_chunk = prefill_chunk
        self._skips_slow_clients = skips_slow_clients
        self._prompts: list[Request] = []
        self._running: list[Request] = []

    def run(self) -> None:
        while True:
            self._running = [it for it in self._running if it.wanted and not it.is_abandoned]
            batch = [
                it for it in self._running if not self._skips_slow_clients or not it.unsent.full()
            ]
            self._admit(is_idle=not batch and not self._prompts)
            if self._prompts and len(self._running) < MOST_IN_A_BATCH:
                self._prefill(min(self._prompts, key=lambda it: len(it.unread)))
            if batch:
                self._decode(batch)

    def _admit(self, is_idle: bool) -> None:
        with contextlib.suppress(queue.Empty):
            self._prompts.append(self.arrivals.get(is_idle, timeout=0.02))
            while True:
                self._prompts.append(self.arrivals.get_nowait())

    def _prefill(self, request: Request) -> None:
        chunk = request.unread[: self._prefill_chunk]
        del request.unread[: self._prefill_chunk]
        with lateframe.stage("prefill", request.frame):
            state = self._model.extend([request.cache], [chunk])
            if request.unread:
                return
            choices = self._choose(request, self._model.scores(state)[0])
        self._prompts.remove(request)
        self._running.append(request)
        self._deliver(request, choices)

    def _decode(self, batch: list[Request]) -> None:
        with lateframe.batch_stage("decode", [it.frame for it in batch]):
            states = self._model.extend([it.cache for it in batch], [it.unread for it in batch])
            chosen = list(map(self._choose, batch, self._model.scores(states)))
        for request, choices in zip(batch, chosen, strict=True):
            self._deliver(request, choices)

    def _choose(self, request: Request, scores: Array) -> Choices:
        scores[LINE_BREAKS] = -numpy.inf
        some = numpy.argpartition(scores, -ALTERNATIVES)[-ALTERNATIVES:]
        best = [int(it) for it in some[numpy.argsort(-scores[some])]]
        request.unread, request.wanted = best[:1], request.wanted - 1
        return [(self._model.tokenizer.decode([it]), float(scores[it])) for it in best]

    def _deliver(self, request: Request, choices: Choices) -> None:
        with lateframe.stage("deliver", request.frame):
            while not request.is_abandoned:
                with contextlib.suppress(queue.Full):
                    return request.unsent.put(choices, timeout=0.5)
