"""What the tests of export and import share."""

import io
import json
from contextlib import ExitStack
from pathlib import Path

from keepwell.transfer.load import import_export
from keepwell.transfer.notes import import_notes
from keepwell.transfer.sources import open_sources

FIXTURES = Path(__file__).parents[1] / "fixtures"
SAMPLE = FIXTURES / "export-1.jsonl"
TOKEN = "ghp_" + "k3Jd8sLq0Zx7Vb2Nm5Tr9Wy4Pc6Hf1Ga8EuQ"


async def exported(bank, **options) -> bytes:
    response = await bank.request("GET", "/export", **options)
    assert response.status_code == 200, response.text
    return response.content


def records(export: bytes, name: str) -> list[dict]:
    return [record for record in map(json.loads, export.splitlines()) if record["record"] == name]


def after_header(export: bytes) -> list[bytes]:
    return export.splitlines()[1:]


async def load(services, bank, export: bytes, **options):
    return await import_export(services, bank.name, io.BytesIO(export), "bank.jsonl", **options)


async def load_paths(services, bank, *paths, encoding=None, **options):
    with ExitStack() as stack:
        return await import_notes(services, bank.name, open_sources(paths, encoding, stack), **options)


async def exists(bank) -> bool:
    return (await bank.request("GET")).status_code == 200


def save(path: Path, text: str, encoding: str = "utf-8") -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode(encoding))
    return path


def read(path: Path):
    """The notes that an import of the path would store, and its remarks."""
    with ExitStack() as stack:
        [source] = open_sources([path], None, stack)
        names = {file: source.files.name(file) for file in source.files.paths} if source.files else {}
        return list(source.notes(names)), source.remarks
