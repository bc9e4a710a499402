"""A server that can be down, in front of the real one."""

import os
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2
import pytest


@pytest.fixture(autouse=True)
def no_settings(monkeypatch, tmp_path):
    """Keeps the user's own settings out of code that runs in the test's process."""
    for name in [name for name in os.environ if "KEEPWELL_" in name or name.startswith("XDG_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))


class _Relay(BaseHTTPRequestHandler):
    """`server.state` is `up`, `down`, `silent`, `lossy` or `buggy`.

    A lossy one makes the call and loses its answer. A buggy one fails on the word "Poison".
    """

    def do_POST(self):
        body, state = self.rfile.read(int(self.headers["content-length"])), self.server.state
        self.server.calls.append(self.headers)
        if state == "silent":
            self.server.stopping.wait()
        elif state == "down":
            self.send_error(503)
        elif state == "buggy" and b"Poison" in body:
            self.send_error(500)
        else:
            answer = httpx2.post(
                self.server.target + self.path, content=body, timeout=60, trust_env=False, verify=False
            )
            if state != "lossy":
                self.send_response(answer.status_code)
                self.end_headers()
                self.wfile.write(answer.content)

    def log_message(self, *_):
        pass


@contextmanager
def relay_to(target, state):
    with ThreadingHTTPServer(("127.0.0.1", 0), _Relay) as relay:
        relay.target, relay.state, relay.calls, relay.stopping = target, state, [], threading.Event()
        relay.url = f"http://127.0.0.1:{relay.server_port}"
        threading.Thread(target=relay.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield relay
        finally:
            relay.stopping.set()
            relay.shutdown()
