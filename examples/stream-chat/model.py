"""DistilGPT2 in NumPy, with a cache of keys and values for each sequence."""

from collections.abc import Sequence

import numpy
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from safetensors.numpy import load_file
from tokenizers import Tokenizer

REPOSITORY = "distilbert/distilgpt2"
LAYERS, HEADS, HEAD_SIZE, CONTEXT = 6, 12, 64, 1024

Array = NDArray[numpy.float32]


class Cache:
    """The keys and values of one sequence so far."""

    def __init__(self, room: int) -> None:
        self.both = numpy.empty((LAYERS, 2, HEADS, room, HEAD_SIZE), numpy.float32)
        self.length = 0


class Model:
    def __init__(self) -> None:
        self.tokenizer = Tokenizer.from_file(
            hf_hub_download(REPOSITORY, "tokenizer.json")
        ).compile()
        found = load_file(hf_hub_download(REPOSITORY, "model.safetensors"))
        self._weights = {name.removeprefix("transformer."): it for name, it in found.items()}

    def extend(self, caches: Sequence[Cache], tokens: Sequence[Sequence[int]]) -> Array:
        """Adds each sequence's tokens to its cache, and returns the state after the last of each."""
        ends = numpy.cumsum([len(it) for it in tokens])
        places = [c.length + numpy.arange(len(it)) for c, it in zip(caches, tokens, strict=True)]
        state: Array = self._weights["wte.weight"][numpy.concatenate(tokens)]
        state += self._weights["wpe.weight"][numpy.concatenate(places)]
        for layer in range(LAYERS):
            name = f"h.{layer}"
            mixed = self._linear(self._norm(state, f"{name}.ln_1"), f"{name}.attn.c_attn")
            each = zip(caches, numpy.split(mixed, ends[:-1]), strict=True)
            attended = numpy.concatenate([_attend(cache, layer, own) for cache, own in each])
            state += self._linear(attended, f"{name}.attn.c_proj")
            wide = self._linear(self._norm(state, f"{name}.ln_2"), f"{name}.mlp.c_fc")
            wide *= 0.5 + 0.5 * numpy.tanh(0.7978845608 * wide * (1 + 0.044715 * wide * wide))
            state += self._linear(wide, f"{name}.mlp.c_proj")
        for cache, own in zip(caches, tokens, strict=True):
            cache.length += len(own)
        last: Array = state[ends - 1]
        return last

    def scores(self, states: Array) -> Array:
        """For each state, the score of every token that may come next."""
        scores: Array = (self._weights["wte.weight"] @ self._norm(states, "ln_f").T).T
        return scores

    def _linear(self, rows: Array, name: str) -> Array:
        result: Array = rows @ self._weights[f"{name}.weight"] + self._weights[f"{name}.bias"]
        return result

    def _norm(self, rows: Array, name: str) -> Array:
        centred = rows - rows.mean(-1, keepdims=True)
        scaled = centred / numpy.sqrt(centred.var(-1, keepdims=True) + 1e-5)
        result: Array = scaled * self._weights[f"{name}.weight"] + self._weights[f"{name}.bias"]
        return result


def _attend(cache: Cache, layer: int, mixed: Array) -> Array:
    start, end = cache.length, cache.length + len(mixed)
    parts = mixed.reshape(len(mixed), 3, HEADS, HEAD_SIZE).transpose(1, 2, 0, 3)
    cache.both[layer, :, :, start:end] = parts[1:]
    keys, values = cache.both[layer, :, :, :end]
    weights = parts[0] @ keys.transpose(0, 2, 1) / HEAD_SIZE**0.5
    weights += numpy.triu(numpy.full((len(mixed), end), -numpy.inf, numpy.float32), start + 1)
    weights = numpy.exp(weights - weights.max(-1, keepdims=True))
    attended: Array = (weights / weights.sum(-1, keepdims=True)) @ values
    return attended.transpose(1, 0, 2).reshape(len(mixed), -1)
