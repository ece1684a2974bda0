"""Plays the driver's part, with callback data and activity records that a real GPU gave."""

import ctypes
import json
import os
import struct
import time
from contextlib import contextmanager

STREAM_SYNCHRONIZE, BEGIN_CAPTURE, END_CAPTURE = 126, 1000, 1001
KERNEL, MEMSET = 10, 2


def real_records():
    with open(os.environ["CUPTI_RECORDS"]) as file:
        records = [json.loads(line) for line in file]
    calls = {it["correlation"]: it for it in records if "function" in it}
    return calls, [it for it in records if "kind" in it]


def inject():
    assert ctypes.CDLL(os.environ["CUDA_INJECTION64_PATH"]).InitializeInjection() == 1


def load(path, **settings):
    library = ctypes.CDLL(str(path))
    for name, value in settings.items():
        variable(library, name).value = value
    return library


def variable(library, name):
    return ctypes.c_uint32.in_dll(library, f"double_{name}")


class Driver:
    def __init__(self, **settings):
        self.cupti = load(os.environ["CUPTI_DOUBLE"], **settings)
        self.calls, self.work = real_records()
        self.correlation, self.free_ns, self.texts = 0, 0, {}
        names = (ctypes.c_void_p * 1024).in_dll(self.cupti, "double_names")
        for call in self.calls.values():
            names[call["cbid"]] = self.address(call["function"])
        names[STREAM_SYNCHRONIZE] = self.address("cuStreamSynchronize")
        names[BEGIN_CAPTURE] = self.address("cuStreamBeginCapture_v2")
        names[END_CAPTURE] = self.address("cuStreamEndCapture")
        inject()

    def variable(self, name):
        return variable(self.cupti, name)

    def await_flush(self):
        """Until one has begun and been judged."""
        flushes = self.variable("flushes")
        wanted = flushes.value + 2
        while flushes.value < wanted:
            time.sleep(0.005)

    def address(self, text):
        """It outlasts the interpreter, as the last records are read after that."""
        if text not in self.texts:
            copy = ctypes.CDLL(None).strdup
            copy.restype = ctypes.c_void_p
            self.texts[text] = copy(text.encode())
        return self.texts[text]

    def now_ns(self):
        """On the clock that CUPTI was given."""
        return ctypes.CFUNCTYPE(ctypes.c_uint64).in_dll(self.cupti, "double_clock")()

    def call(self, cbid, raw, meanwhile=lambda: None, result=0):
        kept, data = ctypes.c_uint64(0xDEAD), bytearray(raw)
        result = ctypes.c_uint32(result)
        struct.pack_into("<Q", data, 24, ctypes.addressof(result))
        struct.pack_into("<Q", data, 56, ctypes.addressof(kept))
        self.cupti.double_call(cbid, bytes(data))
        meanwhile()
        data[0] = 1
        self.cupti.double_call(cbid, bytes(data))

    def finish(self, record, start_ns, end_ns, correlation=None, name=None, kind=None):
        raw, kind = bytearray.fromhex(record["raw"]), kind or record["kind"]
        if self.variable("kinds").value >> kind & 1:
            raw[0] = kind
            struct.pack_into("<QQ", raw, 16, start_ns, end_ns)
            if correlation:
                struct.pack_into("<I", raw, 92 if kind == KERNEL else 44, correlation)
            if kind == KERNEL:
                struct.pack_into("<Q", raw, 104, self.address(name or record["name"]))
            self.cupti.double_add(bytes(raw), ctypes.c_size_t(len(raw)))

    def replay(self, first, last):
        """Makes those real calls. Their work keeps its length, and its distance from them."""
        for call in (it for at, it in self.calls.items() if first <= at <= last):

            def work(call=call):
                shift = self.now_ns() - call["time"]
                for it in self.work:
                    if it["correlation"] == call["correlation"]:
                        self.finish(it, it["start"] + shift, it["end"] + shift)

            self.call(call["cbid"], bytes.fromhex(call["raw"]), work)

    def launch(self, name, duration_ns, kind=KERNEL):
        """One that is made up, which runs when the stream is free."""
        call = next(it for it in self.calls.values() if it["function"] == "cuLaunchKernel")
        record = next(it for it in self.work if (it["kind"] == KERNEL) == (kind == KERNEL))
        raw = bytearray.fromhex(call["raw"])
        self.correlation += 1
        struct.pack_into("<I", raw, 64, self.correlation)

        def work():
            start = max(time.monotonic_ns() + 5000, self.free_ns)
            self.free_ns = start + duration_ns
            self.finish(record, start, self.free_ns, self.correlation, name, kind)

        self.call(call["cbid"], raw, work)

    def launch_nothing(self, result=0):
        call = next(it for it in self.calls.values() if it["function"] == "cuLaunchKernel")
        self.call(call["cbid"], bytes.fromhex(call["raw"]), result=result)

    @contextmanager
    def building_a_graph(self):
        self.call(BEGIN_CAPTURE, bytes(72))
        yield
        self.call(END_CAPTURE, bytes(72))

    def synchronize(self):
        def spin():
            while time.monotonic_ns() < self.free_ns:
                pass

        self.call(STREAM_SYNCHRONIZE, bytes(72), spin)
