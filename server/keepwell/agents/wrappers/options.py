"""How a wrapped client uses memory. Later wins: the wrapping, `memory_options`, then the call."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Annotated, Any, Literal, Self, TypedDict, Unpack

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from keepwell.exceptions import InvalidInput
from keepwell.text.bank_names import check_bank_name
from keepwell.vocabulary import Budget, ResultType, TagsMatch

CALL_PREFIX = "keepwell_"

Mode = Literal["recall", "reflect", "off"]


class MemoryOptions(TypedDict, total=False):
    bank_id: str
    mode: Mode
    budget: Budget
    types: Sequence[ResultType]
    tags: Sequence[str]
    tags_match: TagsMatch
    limit: int
    max_tokens: int
    threshold: float
    retain: bool
    document_id: str
    timeout: float


class Options(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    bank_id: Annotated[str, AfterValidator(check_bank_name)]
    mode: Mode = "recall"
    budget: Budget = "mid"
    types: list[ResultType] = []
    tags: list[str] = []
    tags_match: TagsMatch = "any"
    limit: int = Field(10, ge=1)
    max_tokens: int = Field(1024, ge=1)
    threshold: float = Field(0, ge=0, le=1)
    retain: bool = True
    document_id: str | None = None
    timeout: float | None = Field(None, gt=0, le=600)

    def updated(self, changes: Mapping[str, Any]) -> Self:
        try:
            return self.model_validate(dict(self) | dict(changes)) if changes else self
        except ValidationError as error:
            problem = error.errors()[0]
            raise InvalidInput(
                f"Memory option `{problem['loc'][0]}`: {problem['msg']}. "
                f"The options are: {', '.join(MemoryOptions.__annotations__)}."
            ) from None

    def for_call(self, arguments: dict[str, Any]) -> Self:
        """Takes the call's own options out of its arguments."""
        names = [name for name in arguments if name.startswith(CALL_PREFIX)]
        return self.updated(
            {**(_scoped.get() or {}), **{n.removeprefix(CALL_PREFIX): arguments.pop(n) for n in names}}
        )


_scoped: ContextVar[Mapping[str, Any] | None] = ContextVar("keepwell_options", default=None)


@contextmanager
def memory_options(**options: Unpack[MemoryOptions]) -> Iterator[None]:
    """Override options for the wrapped calls that this thread or task makes inside the block."""
    token = _scoped.set({**(_scoped.get() or {}), **options})
    try:
        yield
    finally:
        _scoped.reset(token)
