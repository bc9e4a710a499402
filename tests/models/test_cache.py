import asyncio
import json
import os
import socket
import subprocess
import sys
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import psutil
import pytest

from keepwell.exceptions import Unavailable
from keepwell.models.cache import cache_entry, load_network
from keepwell.models.defaults import EMBEDDING_MODEL, default_cache

WARM_START = """
import os, sys
events = []
sys.addaudithook(lambda event, _: events.append(event))
from keepwell.models import defaults, embedder, entailment, reranker
embedder.LocalEmbedder(defaults.EMBEDDING_MODEL, defaults.default_cache())
assert not {"huggingface_hub", "onnx", "safetensors"} & set(sys.modules)
assert not {"socket.connect", "socket.getaddrinfo", "subprocess.Popen"} & set(events)
assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
"""


@contextmanager
def mirror(monkeypatch, model, folder):
    """A hub that serves the folder as the main branch of one model, and nothing else."""
    files = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if path.is_file()}
    listing = {"id": model, "siblings": [{"rfilename": name} for name in files]}

    class Mirror(BaseHTTPRequestHandler):
        def do_GET(self):
            path = self.path.partition("?")[0]
            name = path.removeprefix(f"/{model}/resolve/main/")
            if name not in files and path != f"/api/models/{model}":
                self.send_error(404)
                return
            body = files[name].read_bytes() if name in files else json.dumps(listing).encode()
            self.send_response(200)
            self.send_header("content-length", str(len(body)))
            self.send_header("etag", f'"{zlib.crc32(body)}"')
            self.send_header("x-repo-commit", "0" * 40)
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(body)

        do_HEAD = do_GET

    with HTTPServer(("127.0.0.1", 0), Mirror) as hub:
        use_hub(monkeypatch, hub.server_port)
        serving = threading.Thread(target=hub.serve_forever, args=(0.01,))
        serving.start()
        try:
            yield
        finally:
            hub.shutdown()
            serving.join()


@pytest.fixture
def hub_socket(monkeypatch):
    """Stands where the hub would be. It refuses connections until a test has it listen."""
    with socket.socket() as hub:
        hub.bind(("127.0.0.1", 0))
        use_hub(monkeypatch, hub.getsockname()[1])
        yield hub


def use_hub(monkeypatch, port):
    monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{port}")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)


def folders_in(cache):
    return [path for path in cache.iterdir() if path.is_dir()]


def test_a_warm_start_needs_no_network_and_no_builder():
    load_network("embedding", EMBEDDING_MODEL, default_cache())
    environment = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    subprocess.run([sys.executable, "-c", WARM_START], check=True, env=environment)


def test_two_builders_at_once_leave_one_entry_and_clear_an_interrupted_build(model_folder, tmp_path):
    cache = tmp_path / "cache"
    entry = cache_entry("embedding", str(model_folder), cache)
    (entry.with_suffix(".partial") / "built").mkdir(parents=True)
    (entry.with_suffix(".partial") / "built/weights.bin").write_bytes(b"cut short")
    with ThreadPoolExecutor() as pool:
        first, second = pool.map(lambda _: load_network("embedding", str(model_folder), cache), range(2))
    assert (first.run("same") == second.run("same")).all()
    assert folders_in(cache) == [entry]


def test_a_cache_inside_the_model_folder_is_reused(model_folder):
    before = cache_entry("embedding", str(model_folder), model_folder / "cache")
    load_network("embedding", str(model_folder), model_folder / "cache")
    assert cache_entry("embedding", str(model_folder), model_folder / "cache") == before


async def test_the_builder_ends_when_its_parent_is_killed(hub_socket, tmp_path):
    hub_socket.listen()
    hub_socket.settimeout(60)
    program = (
        "import sys, pathlib, keepwell.models.cache as c; c.load_network('rerank', 'a/b', pathlib.Path())"
    )
    with subprocess.Popen([sys.executable, "-c", program], cwd=tmp_path) as parent:
        connection, _ = await asyncio.to_thread(hub_socket.accept)
        builders = psutil.Process(parent.pid).children()
        parent.kill()
    with connection:
        connection.settimeout(60)
        while connection.recv(4096):  # Only the builder's end closes the connection.
            pass
    assert builders


def test_no_network_and_no_cache_is_explained(hub_socket, tmp_path):
    with pytest.raises(Unavailable, match=r"hub cannot be reached.*Connect.*KEEPWELL_MODEL_CACHE"):
        load_network("embedding", EMBEDDING_MODEL, tmp_path)
    assert folders_in(tmp_path) == []


def test_an_unknown_name_is_explained(monkeypatch, tmp_path):
    with (
        mirror(monkeypatch, EMBEDDING_MODEL, tmp_path),
        pytest.raises(Unavailable, match=r"'no/such'.*404.*spelling.*KEEPWELL_RERANK_MODEL"),
    ):
        load_network("rerank", "no/such", tmp_path)


def test_a_default_model_comes_from_a_mirror_that_has_only_its_main_branch(monkeypatch, published, tmp_path):
    with mirror(monkeypatch, EMBEDDING_MODEL, published(EMBEDDING_MODEL)):
        assert load_network("embedding", EMBEDDING_MODEL, tmp_path).manifest.name == EMBEDDING_MODEL


def test_a_default_model_whose_files_have_changed_is_refused(monkeypatch, model_folder, tmp_path):
    with (
        mirror(monkeypatch, EMBEDDING_MODEL, model_folder),
        pytest.raises(Unavailable, match=r"not those that this release was made with.*upgrade Keepwell"),
    ):
        load_network("embedding", EMBEDDING_MODEL, tmp_path / "cache")
    assert folders_in(tmp_path / "cache") == []


def test_a_missing_folder_is_explained(hub_socket, tmp_path):
    with pytest.raises(Unavailable, match="neither a folder nor a hub name"):
        load_network("embedding", str(tmp_path / "not/there"), tmp_path)


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("config.json", json.dumps({"model_type": "t5"}), r"architecture \(t5\)"),
        ("config.json", "{", r"config\.json is not valid JSON"),
        ("model.safetensors", "not weights", "SafetensorError"),
        ("modules.json", json.dumps([{"type": "models.Dense"}]), r"not supported \(Dense\)"),
    ],
)
def test_a_broken_folder_is_explained(model_folder, tmp_path, file, content, cause):
    (model_folder / file).write_text(content)
    with pytest.raises(Unavailable, match=f"{cause}.*KEEPWELL_EMBEDDING_MODEL"):
        load_network("embedding", str(model_folder), tmp_path / "cache")


def test_a_model_for_another_task_is_explained(model_folder, tmp_path):
    with pytest.raises(Unavailable, match="made for another task"):
        load_network("rerank", str(model_folder), tmp_path / "cache")


def test_a_cache_that_cannot_be_written_is_explained(model_folder, tmp_path):
    (tmp_path / "a file").touch()
    with pytest.raises(Unavailable, match=r"a file.*KEEPWELL_MODEL_CACHE"):
        load_network("embedding", str(model_folder), tmp_path / "a file")


def test_a_damaged_entry_names_the_folder_to_delete(model_folder, tmp_path):
    load_network("embedding", str(model_folder), tmp_path / "cache")
    (entry,) = folders_in(tmp_path / "cache")
    os.truncate(entry / "weights.bin", 1000)
    with pytest.raises(Unavailable, match=f"damaged.*Delete .*{entry.name}"):
        load_network("embedding", str(model_folder), tmp_path / "cache")
