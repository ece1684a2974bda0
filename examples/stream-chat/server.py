"""Streams a language model's tokens over HTTP, as a line of JSON each."""

import argparse
import json
import socket
import sys
import threading
import weakref
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import lateframe
from engine import Engine, Request
from model import CONTEXT, Cache, Model

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--prefill-chunk", type=int, default=CONTEXT, help="tokens to read in one step")
parser.add_argument("--skip-slow-clients", action="store_true", help="never wait for a client")
options = parser.parse_args()

chat = lateframe.Run("chat", milestones={"token": {"first": "1s", "gap": "400ms"}})
model = Model()
engine = Engine(model, options.prefill_chunk, options.skip_slow_clients)
# A request begins when its connection is accepted, before it has a thread.
accepted: weakref.WeakKeyDictionary[socket.socket, int] = weakref.WeakKeyDictionary()


class Server(ThreadingHTTPServer):
    # So that leaving its `with` waits for the requests in flight.
    daemon_threads = False

    def get_request(self) -> tuple[socket.socket, object]:
        connection, address = super().get_request()
        accepted[connection] = lateframe.now_ns()
        return connection, address


class Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        began_ns, request_id = accepted.pop(self.connection), self.headers["X-Request-Id"]
        with chat.begin_frame(sensor_ns=began_ns, request_id=request_id) as frame:
            with lateframe.span("tokenize"):
                asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                wanted = asked["max_tokens"]
                prompt = model.tokenizer.encode(asked["prompt"]).ids[: CONTEXT - wanted]
            frame.set(prompt_tokens=len(prompt))
            request = Request(frame, prompt, wanted, Cache(len(prompt) + wanted))
            frame.ready_for("prefill", "engine")
            engine.arrivals.put(request)
            try:
                self.stream(request, wanted)
            except ConnectionError:
                request.is_abandoned = True
                frame.cancel()

    def stream(self, request: Request, count: int) -> None:
        # With a small buffer, a client that stops reading is felt within a short answer.
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1)
        self.send_response_only(200)
        self.end_headers()
        for _ in range(count):
            choices = request.unsent.get()
            with lateframe.span("send"):
                self.wfile.write(json.dumps(choices).encode() + b"\n")
            request.frame.milestone("token")


with Server(("127.0.0.1", 0), Handler) as server:
    model.scores(model.extend([Cache(8)], [range(8)]))
    threading.Thread(target=engine.run, name="engine", daemon=True).start()
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(server.server_port, flush=True)
    sys.stdin.read()
    server.shutdown()
