"""Turns texts into unit vectors through an OpenAI-compatible embeddings endpoint."""

from collections.abc import Sequence
from contextlib import AsyncExitStack
from typing import Self

import httpx2
import numpy as np
from pydantic import BaseModel, ValidationError

from keepwell.exceptions import InvalidInput, Unavailable
from keepwell.models.embedder import Vector
from keepwell.models.remote import (
    Fault,
    FaultCause,
    bearer,
    checked_url,
    fault_of,
    http_client,
    with_retries,
)
from keepwell.text.hosts import checked_key

MODEL, KEY, URL = "KEEPWELL_EMBEDDING_MODEL", "KEEPWELL_EMBEDDING_API_KEY", "KEEPWELL_EMBEDDING_URL"

# Small enough for self-hosted servers, and for a waiting caller's request to get its turn soon.
BATCH = 32
# Deadlines for one batch. The long one leaves a local server time to load its model.
WAITING_SECONDS = 15.0
BULK_SECONDS = 120.0


class Row(BaseModel):
    embedding: list[float]
    index: int = 0


class Body(BaseModel):
    data: list[Row]


class RemoteEmbedder:
    """Made by `connect`, which learns the width of the vectors."""

    def __init__(self, url: str, model: str, key: str, seconds: float) -> None:
        self.name = model
        self.dimensions = 0
        self._url = url.removesuffix("/embeddings") + "/embeddings"
        self._seconds = seconds
        self._http = http_client(url, bearer(key), BULK_SECONDS)

    @classmethod
    async def connect(
        cls, base_url: str, model: str, api_key: str | None = None, *, seconds: float = WAITING_SECONDS
    ) -> Self:
        if not model.strip():
            raise InvalidInput(f"{URL} needs {MODEL}. Set it to a model that the endpoint serves.")
        embedder = cls(checked_url(base_url, URL), model.strip(), checked_key(api_key, KEY), seconds)
        async with AsyncExitStack() as on_failure:
            on_failure.push_async_callback(embedder.close)
            embedder.dimensions = (await embedder.embed_bulk(["width"])).shape[1]
            on_failure.pop_all()
        return embedder

    async def embed(self, texts: Sequence[str]) -> Vector:
        return await self._vectors(texts, self._seconds)

    async def embed_bulk(self, texts: Sequence[str]) -> Vector:
        return await self._vectors(texts, BULK_SECONDS)

    async def close(self) -> None:
        await self._http.aclose()

    async def _vectors(self, texts: Sequence[str], seconds: float) -> Vector:
        starts = range(0, len(texts), BATCH)
        batches = [await self._batch(texts[start : start + BATCH], seconds) for start in starts]
        return np.concatenate(batches) if batches else np.empty((0, self.dimensions), np.float32)

    async def _batch(self, texts: Sequence[str], seconds: float) -> Vector:
        try:
            vectors = await with_retries(lambda: self._request(texts), seconds)
        except Fault as fault:
            message = fault.explain("The embeddings endpoint", model=MODEL, key=KEY, url=URL)
            raise Unavailable(message) from None
        if self.dimensions not in (0, vectors.shape[1]):
            raise Unavailable(
                f"The embeddings endpoint now gives {vectors.shape[1]} dimensions, not {self.dimensions}. "
                f"Serve the same model as before under {MODEL}."
            )
        return vectors

    async def _request(self, texts: Sequence[str]) -> Vector:
        # Endpoints refuse an empty text, and a lone surrogate cannot be sent.
        inputs = [text.encode(errors="replace").decode().strip() or "." for text in texts]
        try:
            response = await self._http.post(self._url, json={"model": self.name, "input": inputs})
        except httpx2.RequestError:
            raise Fault(FaultCause.UNREACHABLE) from None
        if not response.is_success:
            raise fault_of(response)
        return _unit_rows(response.content, len(texts))


def _unit_rows(content: bytes, count: int) -> Vector:
    try:
        rows = sorted(Body.model_validate_json(content).data, key=lambda row: row.index)
    except ValidationError:
        raise Fault(FaultCause.NOT_AN_ANSWER) from None
    if len(rows) != count or len({len(row.embedding) for row in rows}) != 1:
        raise Fault(FaultCause.NOT_AN_ANSWER)
    vectors = np.array([row.embedding for row in rows])
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    if not (np.isfinite(lengths).all() and lengths.all()):
        raise Fault(FaultCause.NOT_AN_ANSWER)
    return np.asarray(vectors / lengths, np.float32)
