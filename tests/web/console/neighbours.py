"""Other servers on loopback: a static site, and a proxy that ends TLS."""

import asyncio
import ssl
import threading
from contextlib import asynccontextmanager, contextmanager
from datetime import UTC, datetime, timedelta
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec


@contextmanager
def site_of(folder):
    """Serves a folder, and gives the port."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        try:
            yield site.server_port
        finally:
            site.shutdown()


@asynccontextmanager
async def tls_proxy(upstream: str, folder):
    """Forwards one request on each connection, with its Host and with X-Forwarded-Proto, as Caddy does."""
    address = urlsplit(upstream)

    async def copy(source, target):
        while not source.at_eof():
            target.write(await source.read(65536))

    async def forward(from_client, to_client):
        from_server, to_server = await asyncio.open_connection(address.hostname, address.port)
        to_server.write(await from_client.readline() + b"X-Forwarded-Proto: https\r\nConnection: close\r\n")
        sending = asyncio.create_task(copy(from_client, to_server))
        sending.add_done_callback(lambda _: to_server.close())
        await copy(from_server, to_client)
        to_client.close()
        sending.cancel()

    proxy = await asyncio.start_server(forward, "127.0.0.1", 0, ssl=_self_signed(folder / "proxy.pem"))
    try:
        yield f"https://127.0.0.1:{proxy.sockets[0].getsockname()[1]}"
    finally:
        proxy.close()


def _self_signed(file) -> ssl.SSLContext:
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=localhost")
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + timedelta(days=1))
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    file.write_bytes(private + builder.sign(key, hashes.SHA256()).public_bytes(pem))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(file)
    return context
