"""Routes that describe this server: its version, and the OpenAPI document, which is made from the routes."""

import inspect
import re
from collections import Counter
from functools import cache
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaMode
from pydantic_core import core_schema
from starlette.routing import compile_path

from keepwell import __version__
from keepwell.answers import ALWAYS_SHOWN, Answer
from keepwell.arguments import Arguments
from keepwell.web.rest import all_endpoints, shapes
from keepwell.web.rest.routing import Call, Download, Endpoint, Endpoints

endpoints = Endpoints()

Schema = dict[str, Any]

SCHEMAS = "#/components/schemas/"
REFUSAL = {"type": "object", "properties": {"detail": {"type": "string"}}, "required": ["detail"]}

API_LEVEL = "1.1.0"  # the newest hindsight-client that the routes are tested with
OFFERED = ("observations", "mcp", "bank_config_api", "store_document_text", "file_upload_api")
NOT_OFFERED = (
    "bank_llm_health",
    "document_export_api",
    "document_import_api",
    "audit_log",
    "llm_trace",
)


@endpoints.on("GET", "/openapi.json", gives=Schema)
async def get_openapi(_call: Call, _: Arguments) -> Any:
    """Describe these routes."""
    return document()


class _Generator(GenerateJsonSchema):
    def model_schema(self, schema: core_schema.ModelSchema) -> Schema:
        """An `Answer` may be sent without its empty fields, so only those that cannot be empty are required."""
        made = super().model_schema(schema)
        if issubclass(schema["cls"], Answer):
            fields = made["properties"]
            made["required"] = [name for name in made.get("required", ()) if _is_sent(name, fields[name])]
        return made


def _is_sent(name: str, field: Schema) -> bool:
    if "anyOf" in field:
        return False
    is_free_text = field.get("type") == "string" and not field.keys() & {"enum", "const", "format"}
    may_be_empty = is_free_text or field.get("type") in ("array", "object")
    return not may_be_empty or name == "id" or name in ALWAYS_SHOWN


@cache
def document() -> Schema:
    served = all_endpoints()
    types: list[tuple[Any, JsonSchemaMode]] = [(endpoint.arguments, "validation") for endpoint in served]
    types += [(each.gives, "serialization") for each in served if not isinstance(each.gives, Download)]
    references, shared = TypeAdapter.json_schemas(
        [(type_, mode, TypeAdapter(type_)) for type_, mode in dict.fromkeys(types)],
        ref_template=SCHEMAS + "{model}",
        schema_generator=_Generator,
    )
    paths: dict[str, Schema] = {}
    uses: Counter[str] = Counter()
    for endpoint in served:
        name = endpoint.handler.__name__
        uses[name] += 1
        operation = _operation(endpoint, references, shared["$defs"])
        operation["operationId"] = name if uses[name] == 1 else f"{name}_{uses[name]}"
        paths.setdefault(compile_path(endpoint.path)[1], {})[endpoint.method.lower()] = operation
    return {
        "openapi": "3.1.0",
        "info": {"title": "Keepwell", "version": __version__, "description": "MCP is at POST /mcp/{bank}/."},
        "paths": dict(sorted(paths.items())),
        "security": [{}, {"key": []}],
        "components": {
            "schemas": shared["$defs"] | {"Refusal": REFUSAL},
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
        },
    }


def _operation(endpoint: Endpoint, references: dict[Any, Schema], schemas: dict[str, Schema]) -> Schema:
    reference = references[endpoint.arguments, "validation"]
    arguments = schemas[reference["$ref"].removeprefix(SCHEMAS)]
    properties, required = arguments.get("properties", {}), arguments.get("required", ())
    in_path = compile_path(endpoint.path)[2]
    parameters = [
        {"name": name, "in": "path", "required": True, "schema": {"type": "string"}} for name in in_path
    ]
    if endpoint.in_query:
        parameters += [
            {"name": name, "in": "query", "required": name in required, "schema": schema}
            for name, schema in properties.items()
        ]
    operation = {
        "summary": re.sub(r"\s+", " ", inspect.getdoc(endpoint.handler) or ""),
        "description": f"Needs {endpoint.needs} access.",
        "tags": [endpoint.handler.__module__.rpartition(".")[2]],
        "parameters": parameters,
        "responses": {
            "200": {"description": "Done.", **_answer(endpoint.gives, references)},
            "default": {
                "description": "Refused, with the cause and the remedy.",
                **_as_json({"$ref": SCHEMAS + "Refusal"}),
            },
        },
    }
    if endpoint.takes_files:
        return operation | {"requestBody": {"required": True, **_as_form(reference)}}
    has_body = properties and not endpoint.in_query
    return operation | (
        {"requestBody": {"required": bool(required), **_as_json(reference)}} if has_body else {}
    )


def _answer(gives: Any, references: dict[Any, Schema]) -> Schema:
    if isinstance(gives, Download):
        return {"content": {media_type: {"schema": {"type": "string"}} for media_type in gives.media_types}}
    return _as_json(references[gives, "serialization"])


def _as_form(arguments: Schema) -> Schema:
    files = {"type": "array", "items": {"type": "string", "format": "binary"}}
    form = {"type": "object", "properties": {"files": files, "request": arguments}, "required": ["files"]}
    return {"content": {"multipart/form-data": {"schema": form}}}


def _as_json(schema: Schema) -> Schema:
    return {"content": {"application/json": {"schema": schema}}}


@endpoints.on("GET", "/v1/version", gives=shapes.ApiVersion)
@endpoints.on("GET", "/version", gives=shapes.ApiVersion)
async def get_version(call: Call, _: Arguments) -> Any:
    """Give the level of Hindsight's API that is matched, and Keepwell's own version."""
    features = dict.fromkeys(OFFERED, True) | dict.fromkeys(NOT_OFFERED, False)
    # No field may be called `version`: clients would take it for the API level.
    return {
        "api_version": API_LEVEL,
        "keepwell_version": __version__,
        "features": features | {"worker": call.services.settings.worker},
    }
