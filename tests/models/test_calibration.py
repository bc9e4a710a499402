import numpy as np
import pytest

from keepwell.digests.novelty import MAY_RESTATE, MAY_RIVAL
from keepwell.models.calibration import scale_of
from keepwell.models.defaults import MULTILINGUAL_MODEL, default_cache
from keepwell.models.embedder import LocalEmbedder
from keepwell.reflection.salience import choose

NOTES = ["Deploys happen every Monday.", "Every Monday, deploys happen.", "Omar has two cats."]


async def test_the_default_embedders_cosines_stay_as_they_are(local_embedder):
    cosines = np.linspace(-1, 1, 41, dtype=np.float32)
    assert (await scale_of(local_embedder)).likeness(cosines).tolist() == cosines.tolist()


@pytest.mark.parametrize("model", [MULTILINGUAL_MODEL, "intfloat/e5-small-v2"])
async def test_with_another_embedder_a_repeat_is_alike_and_another_subject_is_not(model):
    embedder = LocalEmbedder(model, default_cache())
    scale = await scale_of(embedder)
    note, repeat, other = embeddings = await embedder.embed(NOTES)
    assert scale.between(note, note) == pytest.approx(1, abs=0.001)
    assert scale.between(note, repeat) >= MAY_RESTATE
    assert scale.between(note, other) < MAY_RIVAL
    assert choose(embeddings, [1, 0.9, 0.2], 2, scale) == [(0, 1), (2, 0)]
