"""How every caller's arguments are read: cleaned, coerced by declared type, and refused by name."""

import difflib
import json
import math
import re
from collections.abc import Mapping
from datetime import datetime
from functools import cache
from types import UnionType
from typing import Annotated, Any, ClassVar, Self, Union, get_args, get_origin

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator
from pydantic_core import ErrorDetails

from keepwell.exceptions import InvalidInput
from keepwell.text.clean import clean
from keepwell.text.timestamps import parse_timestamp

MAX_REQUEST_BYTES = 4 * 1024 * 1024
MAX_ITEMS = 1000
MAX_QUERY_BYTES = 32 * 1024
MAX_TAGS = 64
MAX_LABEL_LENGTH = 256
MAX_METADATA_BYTES = 16 * 1024
MAX_METADATA_DEPTH = 8
YEARS = range(1000, 9000)  # outside them is some language's zero time, or its greatest
BLANK = re.compile(r"[\s\u200b-\u200d\u2060\ufeff]*")


def _timestamp(value: Any) -> Any:
    if isinstance(value, datetime):
        value = value.isoformat()
    try:
        parsed = parse_timestamp(str(value))
    except InvalidInput as error:
        raise ValueError(str(error)) from None
    if parsed.year not in YEARS:
        raise ValueError(
            f"the year must be from {YEARS[0]} to {YEARS[-1]}. Leave it out if the time is not known"
        )
    return parsed


def _query(text: str) -> str:
    size = len(text.encode())
    if size > MAX_QUERY_BYTES:
        raise ValueError(
            f"it is {size} bytes, and the limit is {MAX_QUERY_BYTES} (32 KB). Send the part that matters"
        )
    return text


def _label(text: str) -> str:
    if len(text) > MAX_LABEL_LENGTH:
        raise ValueError(f"it is {len(text)} characters, and the limit is {MAX_LABEL_LENGTH}")
    return text.strip()


def _tags(tags: list[str]) -> list[str]:
    if len(tags) > MAX_TAGS:
        raise ValueError(f"there are {len(tags)} tags, and the limit is {MAX_TAGS}")
    return [tag for tag in dict.fromkeys(map(_label, tags)) if tag]


def _cleaned(value: Any, depth: int) -> Any:
    if isinstance(value, dict | list) and depth > MAX_METADATA_DEPTH:
        raise ValueError(f"it is nested deeper than the limit of {MAX_METADATA_DEPTH} levels")
    if isinstance(value, dict):
        return {clean(str(key)): _cleaned(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        return [_cleaned(item, depth + 1) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    return clean(value) if isinstance(value, str) else value


def _metadata(metadata: dict[str, Any]) -> dict[str, Any]:
    metadata = dict(_cleaned(metadata, 1))
    size = len(json.dumps(metadata, ensure_ascii=False).encode())
    if size > MAX_METADATA_BYTES:
        raise ValueError(
            f"it is {size} bytes, and the limit is {MAX_METADATA_BYTES} (16 KB). Put long text in content"
        )
    return metadata


Timestamp = Annotated[datetime, BeforeValidator(_timestamp)]
QueryText = Annotated[str, AfterValidator(_query)]
Label = Annotated[str, AfterValidator(_label)]
Tags = Annotated[list[str], AfterValidator(_tags)]
Metadata = Annotated[dict[str, Any], BeforeValidator(lambda v: _metadata(v) if isinstance(v, dict) else v)]


class Arguments(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True, populate_by_name=True)

    # Options that other servers' clients send, with the values at which ignoring one changes nothing.
    harmless: ClassVar[Mapping[str, tuple[Any, ...] | None]] = {}
    # Lists that mean something when empty. Any other empty argument counts as left out.
    may_be_empty: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def parse(cls, raw: Any) -> Self:
        if not isinstance(raw, dict):
            raise InvalidInput("The arguments must be a JSON object.")
        try:
            return cls.model_validate(raw)
        except ValidationError as error:
            raise InvalidInput(" ".join(_explain(cls, problem) for problem in error.errors()[:3])) from None

    @model_validator(mode="before")
    @classmethod
    def _read(cls, raw: Any) -> Any:
        if not isinstance(raw, dict):
            return raw
        containers, read = _containers(cls), {}
        for name, value in raw.items():
            value = _coerce(value, containers.get(name))
            if (
                value is None
                or (value == [] and name not in cls.may_be_empty)
                or value == {}
                or (isinstance(value, str) and BLANK.fullmatch(value))
            ):
                continue
            if name in cls.harmless:
                values = cls.harmless[name]
                if values is not None and value not in values:
                    raise ValueError(f"Keepwell does not support `{name}`. Leave it out")
            elif name not in containers:
                missing = [
                    known
                    for known, field in cls.model_fields.items()
                    if field.is_required() and known not in raw
                ]
                raise ValueError(_unknown(clean(name)[:40], list(containers), missing))
            else:
                read[name] = value
        return read


@cache
def _containers(model: type[Arguments]) -> dict[str, type | None]:
    """Whether each argument is a list, a dict or neither."""
    return {field.alias or name: _container(field.annotation) for name, field in model.model_fields.items()}


def _container(annotation: Any) -> type | None:
    origin = get_origin(annotation)
    if origin in (Annotated, Union, UnionType):
        return _container(get_args(annotation)[0])
    return origin if origin in (list, dict) else None


def _coerce(value: Any, container: type | None) -> Any:
    if isinstance(value, str):
        value = clean(value)
        if container and value.lstrip().startswith(("[", "{", "null")):
            try:
                value = json.loads(value)
            except (ValueError, RecursionError):
                return value
    if container is list and isinstance(value, str):
        return [part.strip() for part in value.split(",") if part.strip()]
    if container is list and isinstance(value, list):
        return [clean(item) if isinstance(item, str) else item for item in value if item not in (None, "")]
    return value


def _unknown(name: str, known: list[str], missing: list[str]) -> str:
    nearest = missing or difflib.get_close_matches(name, known, n=1)
    hint = f" Did you mean `{nearest[0]}`?" if nearest else ""
    return f"There is no argument `{name}`.{hint} The arguments are: {', '.join(known)}"


def _explain(model: type[Arguments], problem: ErrorDetails) -> str:
    name = ".".join(map(str, problem["loc"]))
    if problem["type"] == "missing":
        field = model.model_fields.get(name)
        return f"`{name}` is required and must not be empty. {(field and field.description) or ''}".strip()
    message = problem["msg"].removeprefix("Value error, ").rstrip(".")
    return f"`{name}`: {message}." if name else f"{message}."
