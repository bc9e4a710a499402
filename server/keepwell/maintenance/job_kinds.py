"""The kinds of job, and what runs each."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from keepwell.beliefs import judging, second_opinion
from keepwell.operations import extraction, indexing
from keepwell.reflection import refresh
from keepwell.services import Services
from keepwell.store.jobs import JobKind


@dataclass(frozen=True)
class Duty:
    kind: JobKind
    run: Callable[[Services, int, Sequence[int]], Awaitable[None]]
    after: tuple[JobKind, ...] = ()  # waits until its bank has none of these left
    at_once: int = 1


DUTIES = (
    # Two, so that the embedder has work while the other writes.
    Duty("embed", indexing.embed_stored, at_once=2),
    # Building an index at the end of a load is several times cheaper than growing it.
    Duty("index", indexing.build_index, after=("embed",)),
    Duty("judge", judging.judge_stored, after=("embed",)),
    Duty("rejudge", judging.rejudge_stored, after=("embed",)),
    # After the local judge, whose beliefs the LLM's facts join.
    Duty("extract", extraction.extract_stored, after=("embed", "judge"), at_once=2),
    Duty("review", second_opinion.review_stored),
    # Not after the LLM's jobs: a slow LLM must not hold the mental models back.
    Duty("refresh", refresh.refresh_models, after=("embed", "judge", "rejudge")),
)
