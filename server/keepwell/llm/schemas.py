"""JSON Schemas, which may be a user's own: checking one, adapting it, and validating against it."""

import copy
from collections.abc import Iterator
from typing import Any

import re2
from jsonschema import Draft202012Validator, SchemaError, ValidationError, validators
from referencing import Registry, Specification
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012, specification_with

from keepwell.exceptions import InvalidInput

Schema = dict[str, Any]

# Keywords that strict modes refuse, or whose meaning changes when objects are closed.
NOT_STRICT = {"allOf", "oneOf", "not", "if", "prefixItems", "dependentSchemas", "dependentRequired"}
TYPING = {"type", "anyOf", "enum", "const", "$ref"}

QUIET = re2.Options()
QUIET.log_errors = False


def check_schema(schema: Schema) -> None:
    """Refuses a schema that is malformed, describes no object, or would need the network or backtracking."""
    try:
        _dialect(schema).check_schema(schema)
        for node in _nodes(schema):
            _check_node(node, schema)
    except SchemaError as error:
        raise InvalidInput(f"The schema is not valid JSON Schema at {error.json_path}. Correct it.") from None
    except RecursionError:
        raise InvalidInput("The schema is nested too deeply. Flatten it.") from None
    if "object" not in schema.get("type", "object"):
        raise InvalidInput('The schema must describe an object. Wrap it in one with "type": "object".')


def fits(value: Any, schema: Schema) -> bool:
    # An empty registry fetches nothing. A `$schema` would switch back to the stock validator on a `$ref`.
    bare = copy.deepcopy(schema)
    for node in list(_nodes(bare)):
        node.pop("$schema", None)
    validator = validators.extend(_dialect(schema), {"pattern": _linear_pattern})
    try:
        return bool(validator(bare, registry=Registry()).is_valid(value))
    except (Unresolvable, RecursionError):
        return False


def closed(schema: Schema, *, allow_optional: bool) -> Schema | None:
    """A copy whose objects take no other properties, or None if that would bar answers that are wanted."""
    adapted = copy.deepcopy(schema)
    for node in list(_nodes(adapted)):
        if NOT_STRICT & node.keys() or not TYPING & node.keys():
            return None
        if "object" in node.get("type", ()):
            names, required = set(node.get("properties", ())), set(node.get("required", ()))
            if not names or node.get("additionalProperties") or required - names:
                return None
            untyped = any(isinstance(inner, bool) for inner in node["properties"].values())
            if untyped or (names - required and not allow_optional):
                return None
            node["additionalProperties"] = False
    return adapted


def _check_node(node: Schema, root: Schema) -> None:
    if "patternProperties" in node:
        raise InvalidInput("The schema uses patternProperties. Use propertyNames with a pattern instead.")
    try:
        re2.compile(node.get("pattern", ""), QUIET)
        reference = node.get("$ref") or node.get("$dynamicRef")
        if reference:
            resource = _specification(root).create_resource(root)
            Registry().resolver_with_root(resource).lookup(reference)
    except re2.error:
        raise InvalidInput("A pattern in the schema is not RE2 syntax. Avoid lookaround.") from None
    except (Unresolvable, ValueError):
        raise InvalidInput("A $ref points outside the schema or at nothing. Put it under $defs.") from None


def _nodes(schema: Schema) -> Iterator[Schema]:
    specification = _specification(schema)
    pending: list[Any] = [schema]
    while pending:
        node = pending.pop()
        if isinstance(node, dict):
            yield node
            pending.extend(specification.subresources_of(node))


def _specification(schema: Schema) -> Specification[Any]:
    return specification_with(str(schema.get("$schema")), default=DRAFT202012)


def _dialect(schema: Schema) -> Any:
    return validators.validator_for({"$schema": str(schema.get("$schema"))}, default=Draft202012Validator)


def _linear_pattern(_validator: Any, pattern: str, value: Any, _schema: Schema) -> Iterator[ValidationError]:
    if isinstance(value, str) and not re2.search(pattern.encode(), value.encode(errors="replace")):
        yield ValidationError("The text does not match the pattern.")
