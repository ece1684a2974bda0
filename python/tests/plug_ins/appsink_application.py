"""Applications around an appsink, for the system's Python. The argument names one."""

import queue
import sys
import threading
import time

import gi

gi.require_version("Gst", "1.0")
from gi.repository import Gst

CAPS = "video/x-raw,width=64,height=48,format=I420,framerate=25/1"
CAMERA = f"videotestsrc name=camera is-live=true num-buffers=30 ! {CAPS}"
BACK = f"appsrc name=in is-live=true format=time caps={CAPS} ! fakesink name=end async=false"


def play(text, *names):
    pipeline = Gst.parse_launch(text)
    pipeline.set_state(Gst.State.PLAYING)
    return pipeline, *map(pipeline.get_by_name, names)


def samples(sink):
    return iter(lambda: sink.emit("pull-sample"), None)


def infer(number, sample):
    """Takes 300 ms over frame 20, and gives a new buffer with no timestamp."""
    time.sleep(0.3 if number == 20 else 0.001)
    return Gst.Buffer.new_wrapped(bytes(sample.get_buffer().get_size()))


def loop():
    pipeline, sink, source = play(f"{CAMERA} ! appsink name=out {BACK}", "out", "in")
    for number, sample in enumerate(samples(sink)):
        result = infer(number, sample)
        result.pts = number * 40 * Gst.MSECOND
        source.emit("push-buffer", result)
    source.emit("end-of-stream")
    return pipeline


def worker():
    """A callback hands each sample to a thread, which keeps its timestamp."""
    pipeline = Gst.parse_launch(f"{CAMERA} ! appsink name=out emit-signals=true {BACK}")
    sink, source, line = pipeline.get_by_name("out"), pipeline.get_by_name("in"), queue.Queue()
    sink.connect("new-sample", lambda _: line.put(sink.emit("pull-sample")) or Gst.FlowReturn.OK)
    pipeline.set_state(Gst.State.PLAYING)
    for number in range(30):
        sample = line.get()
        result = infer(number, sample)
        result.pts = sample.get_buffer().pts
        source.emit("push-buffer", result)
    source.emit("end-of-stream")
    return pipeline


def branches():
    """Behind a tee, one sink is read throughout. The other keeps one buffer, and is read last."""
    pipeline, every, last = play(
        f"{CAMERA} ! tee name=t ! queue ! appsink name=every sync=false "
        "t. ! queue ! appsink name=last sync=false drop=true max-buffers=1 wait-on-eos=false",
        "every",
        "last",
    )
    ended = threading.Event()
    last.set_property("emit-signals", True)
    last.connect("eos", lambda _: ended.set())
    assert sum(1 for _ in samples(every)) == 30
    ended.wait()
    assert sum(1 for _ in samples(last)) == 1
    return pipeline


def converter():
    """What it pushes does not come from what it has pulled, although one thread does both."""
    front = f"appsrc name=in format=time caps={CAPS} ! appsink name=out sync=false"
    pipeline, sink, source = play(front, "out", "in")
    for _ in range(30):
        source.emit("push-buffer", Gst.Buffer.new_wrapped(bytes(64 * 72)))
        sink.emit("pull-sample")
    source.emit("end-of-stream")
    return pipeline


Gst.init(None)
played = globals()[sys.argv[1]]()
played.get_bus().timed_pop_filtered(Gst.CLOCK_TIME_NONE, Gst.MessageType.EOS)
played.set_state(Gst.State.NULL)
