"""A webhook on loopback."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

SECRET = "/services/T0/B0/s3cr3t"
ALERTS = '[alerts]\nwebhook_env = "TIEOUT_WEBHOOK_URL"\n'


class Hook(BaseHTTPRequestHandler):
    """Takes messages, and plays a provider that refuses every key."""

    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status = self.server.statuses.pop(0) if self.server.statuses else 200
        if status == 200 and self.path == SECRET:
            self.server.messages.append(message["text"])
        self.answer(status)

    def do_GET(self):
        self.answer(401)

    def answer(self, status):
        self.send_response(status)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def listening():
    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        server.messages, server.statuses = [], []
        server.origin = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
