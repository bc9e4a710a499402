"""Bringing any embedder's cosines onto the default embedder's scale, on which all levels are set.

One model gives unrelated texts cosines around 0.05 and another around 0.75. A straight line gives the cosines
of a few unrelated questions and notes the same mean and spread as the default embedder gives them, so that
an off-topic question is as likely to come back empty with one embedder as with another.
"""

from dataclasses import dataclass
from typing import TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from keepwell.models.defaults import EMBEDDING_MODEL
from keepwell.models.embedder import Embedder, Vector

Cosines = TypeVar("Cosines", float, NDArray[np.floating])

# Each note answers its own question and none of the others.
PROBES = {
    "Which port does staging use?": "The staging server listens on 8443, behind the proxy.",
    "How do I run the tests?": "Run the suite with `make check`; it needs Docker.",
    "Why did the upload fail?": "Files over 2 GB were rejected because the gateway timed out.",
    "Who approves expenses?": "Receipts go to Noor in finance, who signs them off each Friday.",
    "What is she allergic to?": "Lena cannot eat peanuts or shellfish.",
    "When is the dentist?": "My check-up with Dr Abara is on 12 March at nine.",
    "Where are the backups kept?": "Nightly dumps are copied to a bucket in Frankfurt.",
    "What car do I drive?": "I traded the old hatchback for an electric Kia last spring.",
    "How much is the rent?": "The landlord raised the flat to 1,150 a month.",
    "Which language is the app written in?": "We rewrote the mobile client in Kotlin.",
    "What does my son play?": "Mateo has cello lessons after school.",
    "How should commit messages look?": "Keep the subject line short and in the imperative.",
    "Where did we go on holiday?": "We spent two weeks in August walking in Slovenia.",
    "What do I feed the dog?": "Biscuit gets a cup of dry lamb kibble morning and evening.",
    "Who is our biggest customer?": "Halden Freight brings in a third of our revenue.",
    "How do users sign in?": "Login is by passkey, with an emailed link as the fallback.",
    "What did the plumber say?": "The leak under the sink comes from a cracked trap, which he will replace.",
    "Am I training for anything?": "I signed up for the half marathon in October.",
    "Which font do the slides use?": "All presentations are set in Source Sans, dark on white.",
    "When should the tomatoes be planted?": "Seedlings go into the garden after the last frost.",
    "What book is the club reading?": "This month we chose a novel by Ishiguro.",
    "Why is the query slow?": "The orders table has no index on its date column.",
    "How do I take my coffee?": "I like a flat white with oat milk and no sugar.",
    "What is the thesis about?": "Her dissertation studies how glaciers in Patagonia retreat.",
    "Is the contract signed?": "Legal returned the agreement with both signatures yesterday.",
    "How hot should the oven be?": "Bake the loaf at 230 degrees for forty minutes.",
    "Who is on call?": "Pavel carries the pager until Monday.",
    "What did the advert achieve?": "The radio campaign doubled visits to the shop.",
    "Where is the spare key?": "The neighbour at number 14 can let you into the house.",
    "How is the pension invested?": "Most of my retirement savings are in index funds.",
    "What is the wifi called?": "The guest network is named Harbour, and changes its code weekly.",
    "Which licence is the library under?": "The package is released as Apache 2.0.",
}
# What the default embedder gives for the unrelated pairs.
DEFAULT_MEAN, DEFAULT_SPREAD = 0.048, 0.074
LEAST_SPREAD = 0.001
# Up to here, which is where the unrelated pairs end, the line was measured.
UNRELATED_UP_TO = 0.3


@dataclass(frozen=True)
class Scale:
    slope: float = 1.0
    offset: float = 0.0

    def __call__(self, cosines: Cosines) -> Cosines:
        return self.slope * cosines + self.offset

    def likeness(self, cosines: Cosines) -> Cosines:
        """For levels that ask whether two texts say much the same.

        The line may give equal texts as little as 0.8, so above the unrelated pairs it is bent to end at 1.
        """
        line = self(cosines)
        stretch = (1 - self(1.0)) / max(self(1.0) - UNRELATED_UP_TO, LEAST_SPREAD)
        return line + stretch * (line - UNRELATED_UP_TO) * (line > UNRELATED_UP_TO)

    def between(self, one: Vector | None, other: Vector | None) -> float:
        """The likeness of two unit vectors, or 0 if one is missing."""
        return 0 if one is None or other is None else self.likeness(float(one @ other))


_scales: WeakKeyDictionary[Embedder, Scale] = WeakKeyDictionary()


async def scale_of(embedder: Embedder) -> Scale:
    """An embedder is measured at its first use."""
    if embedder.name == EMBEDDING_MODEL:
        return Scale()
    if embedder not in _scales:
        cosines = await unrelated_cosines(embedder)
        slope = DEFAULT_SPREAD / max(float(cosines.std()), LEAST_SPREAD)
        _scales[embedder] = Scale(slope, DEFAULT_MEAN - slope * float(cosines.mean()))
    return _scales[embedder]


async def unrelated_cosines(embedder: Embedder) -> Vector:
    """The cosine of each question with every note but its own."""
    questions, notes = np.split(await embedder.embed([*PROBES, *PROBES.values()]), 2)
    return np.extract(~np.eye(len(PROBES), dtype=bool), questions @ notes.T)
