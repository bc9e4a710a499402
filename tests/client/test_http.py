import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from keepwell.client.http import Http, bank_path, call
from keepwell.exceptions import InvalidInput, NotFound, TooLarge, Unavailable
from tests.agents.outage import relay_to
from tests.harness import environment

SLOW_IMPORTS = {"asyncio", "chardet", "filelock", "httpx2", "numpy", "psutil", "pydantic", "sqlalchemy"}
PROGRAM = """
import sys
from keepwell.cli import main
main(standalone_mode=False)
print(*sys.modules, file=sys.stderr)
"""


@contextmanager
def answering(*answers):
    """A server that gives each answer on a connection of its own, and then hangs up unannounced."""
    hung_up = threading.Semaphore(0)

    def serve():
        for answer in answers:
            with listener.accept()[0] as connection:
                connection.recv(1 << 16)
                connection.sendall(answer)
            hung_up.release()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        with Http(f"http://127.0.0.1:{listener.getsockname()[1]}", None, timeout=30) as http:
            yield http, hung_up


@pytest.mark.parametrize("command", ["--help", "retain Lunch", "recall lunch", "brief", "mcp"])
def test_a_command_that_finds_its_server_running_imports_no_slow_library(bank, command):
    env = environment(bank.server.home, **bank.server.settings | {"bank": bank.name})
    words = [sys.executable, "-c", PROGRAM, *command.split()]
    done = subprocess.run(words, env=env, input="", capture_output=True, text=True, check=True)
    assert not SLOW_IMPORTS & set(done.stderr.split())


def test_a_connection_that_the_server_has_closed_is_not_used_again():
    answer = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}"
    with answering(answer, answer) as (http, hung_up):
        for _ in range(2):
            assert call(http, "GET", "/health") == {}
            hung_up.acquire()


@pytest.mark.parametrize(
    "answer",
    [
        b"",
        b"Hello.\r\n",
        b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n{}",
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n",
    ],
)
def test_a_download_that_is_cut_short_is_an_error(answer):
    with answering(answer) as (http, _), pytest.raises(Unavailable, match="download"):
        list(http.download("/export"))


def test_threads_share_connections_and_a_refusal_spoils_none(bank):
    def read(number):
        with pytest.raises(NotFound, match=f"page-{number}-"):
            call(http, "GET", bank_path(bank.name, f"/records/page-{number}-"))

    with Http(bank.server.url, None) as http, ThreadPoolExecutor(4) as pool:
        path = bank_path(bank.name, "/memories")
        with pytest.raises(TooLarge):
            call(http, "POST", path, json={"items": [{"content": "x" * 40_000_000}]})
        assert call(http, "POST", path, json={"items": [{"content": "Tea is at four."}]})["memory_ids"]
        list(pool.map(read, range(20)))


def test_only_a_server_on_another_machine_is_reached_through_the_proxy(server, monkeypatch):
    with relay_to(server.url, "down") as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "")
        with Http(server.url, None) as http:
            assert call(http, "GET", "/health")["store"]
        with Http("http://memory.invalid", "key") as http, pytest.raises(Unavailable):
            call(http, "POST", "/v1/default/banks/work/reflect", json={})
    assert [(headers["host"], headers["authorization"]) for headers in proxy.calls] == [
        ("memory.invalid", "Bearer key")
    ]


def test_a_key_that_cannot_be_sent_is_refused_without_being_shown():
    with pytest.raises(InvalidInput, match="API key") as refused:
        Http("http://127.0.0.1:8888", "first\nsecond")
    assert "first" not in str(refused.value)
