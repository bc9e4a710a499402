"""The parameters of a database URL work as they do in libpq."""

import asyncio
import ssl
import subprocess
from urllib.parse import urlencode

import pytest

from keepwell.exceptions import InvalidInput, Unavailable
from keepwell.maintenance.runtime import open_database
from keepwell.settings import Settings
from keepwell.store.urls import parse_url
from tests.maintenance.rig import spare_database, sql


@pytest.fixture(scope="module")
async def url(server):
    async with spare_database(server) as spare:
        yield spare


async def ask(url, question="SELECT 1"):
    async with open_database(Settings(database_url=url)) as database:
        return (await sql(database, question))[0][0]


def certificate(folder, name):
    path, key = folder / f"{name}.crt", folder / f"{name}.key"
    options = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1".split()
    subprocess.run(["openssl", *options, "-out", path, "-keyout", key], check=True, capture_output=True)
    return path, key


@pytest.fixture
async def behind_tls(url, tmp_path):
    """Makes URLs of a port that puts direct TLS in front of the database, with the certificate `server.crt`."""
    target = parse_url(url)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*certificate(tmp_path, "server"))
    context.set_alpn_protocols(["postgresql"])

    async def pipe(reader, writer):
        try:
            while not reader.at_eof():
                writer.write(await reader.read(65536))
        finally:
            writer.close()

    async def relay(reader, writer):
        socket = f"{target.query['host']}/.s.PGSQL.{target.query['port']}"
        answers, questions = await asyncio.open_unix_connection(socket)
        await asyncio.gather(pipe(reader, questions), pipe(answers, writer), return_exceptions=True)

    async with await asyncio.start_server(relay, "127.0.0.1", 0, ssl=context) as listener:
        address = f"postgresql://keepwell@127.0.0.1:{listener.sockets[0].getsockname()[1]}/{target.database}"
        yield (
            lambda root: (
                f"{address}?sslnegotiation=direct&sslmode=verify-full&{urlencode({'sslrootcert': root})}"
            )
        )


@pytest.mark.parametrize(
    ("parameters", "setting", "value"),
    [
        ("application_name=my%20memory", "application_name", "my memory"),
        ("options=-c%20statement_timeout%3D7min", "statement_timeout", "7min"),
        ("connect_timeout=0&sslmode=prefer&channel_binding=prefer", "application_name", "keepwell"),
    ],
)
async def test_a_parameter_reaches_the_session(url, parameters, setting, value):
    assert await ask(f"{url}&{parameters}", f"SELECT current_setting('{setting}')") == value


async def test_the_server_is_checked_against_the_root_certificate(behind_tls, tmp_path):
    assert await ask(behind_tls(tmp_path / "server.crt")) == 1
    with pytest.raises(Unavailable, match="certificate verify failed"):
        await ask(behind_tls(certificate(tmp_path, "other")[0]))
    with pytest.raises(Unavailable, match="Check KEEPWELL_DATABASE_URL"):
        await ask(behind_tls(tmp_path / "missing.crt"))


async def test_the_systems_root_certificates_can_be_chosen(behind_tls, tmp_path, monkeypatch):
    with pytest.raises(Unavailable, match="certificate verify failed"):
        await ask(behind_tls("system"))
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "server.crt"))
    assert await ask(behind_tls("system")) == 1


async def test_a_silent_server_is_given_up_after_connect_timeout():
    callers = []
    async with await asyncio.start_server(lambda _, writer: callers.append(writer), "127.0.0.1", 0) as silent:
        with pytest.raises(Unavailable, match="Timeout"):
            await ask(
                f"postgresql://keepwell@127.0.0.1:{silent.sockets[0].getsockname()[1]}/x?connect_timeout=1"
            )
        for caller in callers:
            caller.close()


@pytest.mark.parametrize("parameters", ["connect_timeout=soon", "sslrootcert=system&sslmode=require"])
async def test_a_value_that_libpq_refuses_is_refused(url, parameters):
    with pytest.raises(InvalidInput, match="KEEPWELL_DATABASE_URL"):
        await ask(f"{url}&{parameters}")
