"""A webhook's receiver or a tile server, on loopback."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.may_answer.wait(60)
        if not self.server.status:
            return  # hangs up
        if self.server.status < 300:
            self.server.received.append((dict(self.headers), body))
        self.send_response(self.server.status)
        self.send_header("Retry-After", "0.5")
        self.end_headers()

    def do_GET(self):
        self.server.received.append((dict(self.headers), self.path))
        self.send_response(200)
        self.send_header("Content-Type", "image/svg+xml")
        self.end_headers()
        self.wfile.write(b'<svg xmlns="http://www.w3.org/2000/svg"/>')

    def log_message(self, *_):
        pass


class Endpoint(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/hidden-path"
        self.status, self.received, self.may_answer = 204, [], threading.Event()
        self.may_answer.set()

    @property
    def bodies(self):
        return [json.loads(body) for _, body in self.received]


@contextmanager
def serving():
    with Endpoint() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.may_answer.set()
        server.shutdown()
