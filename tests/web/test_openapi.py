import re

import pytest
from jsonschema import Draft202012Validator

from keepwell import __version__
from keepwell.web.rest import all_endpoints
from tests.web.test_operations import JOB


@pytest.fixture(scope="module")
async def document(server, http):
    return (await http.get(f"{server.url}/openapi.json")).json()


def test_every_route_is_described_once_with_its_parameters(document):
    operations = [(path, each) for path, methods in document["paths"].items() for each in methods.values()]
    assert len({each["operationId"] for _, each in operations}) == len(all_endpoints())
    for path, each in operations:
        assert each["summary"], path
        assert [p["name"] for p in each["parameters"] if p["in"] == "path"] == re.findall(r"{(.*?)}", path)


def test_the_schemas_are_valid_and_refer_only_to_each_other(document):
    schemas = document["components"]["schemas"]
    assert set(re.findall(r"'\$ref': '#/components/schemas/(.*?)'", str(document))) <= set(schemas)
    for schema in schemas.values():
        Draft202012Validator.check_schema(schema)


def test_a_bodys_schema_tells_a_good_request_from_a_bad_one(document):
    body = document["paths"]["/v1/default/banks/{bank}/memories"]["post"]["requestBody"]
    validator = Draft202012Validator(
        body["content"]["application/json"]["schema"] | {"components": document["components"]}
    )
    assert validator.is_valid({"items": [{"content": "x", "tags": ["a"]}], "async": True})
    assert not validator.is_valid({"items": [{"tags": ["a"]}]})


async def test_the_api_level_is_told_apart_from_keepwells_version(server, http):
    answer = (await http.get(f"{server.url}/version")).json()
    assert (answer["api_version"], answer["keepwell_version"], answer.get("version")) == (
        "1.1.0",
        __version__,
        None,
    )


def closed(schema):
    """The schema, changed to refuse any field that it does not name."""
    return {"additionalProperties": False} | schema


class Tour:
    """Calls routes, and checks each answer against what the document says of it."""

    def __init__(self, document, bank):
        self.bank, self.paths = bank, document["paths"]
        self.schemas = {name: closed(schema) for name, schema in document["components"]["schemas"].items()}
        self.unvisited = {
            (method.upper(), path) for path, methods in self.paths.items() for method in methods
        }

    async def __call__(self, route, body=None, *, id="", query=None, **options):
        method, path = route.replace("~", "/v1/default/banks/{bank}").split()
        url = self.bank.server.url + path.format(bank=self.bank.name, id=id, other=id)
        response = await self.bank.http.request(method, url, json=body, params=query, **options)
        assert response.status_code == 200, (route, response.text)
        self.unvisited.discard((method, path))
        media_type = response.headers["content-type"].partition(";")[0]
        schema = self.paths[path][method.lower()]["responses"]["200"]["content"][media_type]["schema"]
        answer = response.json() if media_type == "application/json" else response.text
        assert schema, f"{route} does not say what it gives"
        validator = Draft202012Validator(schema | {"components": {"schemas": self.schemas}})
        assert [(route, error.json_path, error.message) for error in validator.iter_errors(answer)] == []
        return answer


async def test_every_routes_real_answer_has_the_shape_that_the_document_gives(document, bank, database):
    call = Tour(document, bank)
    for visit in (visit_bank, visit_memories, visit_reflection, visit_digests):
        await visit(call)
    await visit_maintenance(call, database)
    await visit_erasures(call)
    assert call.unvisited == set()


async def visit_bank(call):
    await call("PUT ~", {"mission": "Run the shop.", "policy": {"hold_digests": True}})
    await call("PATCH ~", {"name": "Shop"})
    await call("PATCH ~/config", {"updates": {"reflect_mission": "Sell lamps."}})
    await call("PUT ~/links/{other}", id=f"{call.bank.name}-other")
    for path in ("/openapi.json", "/version", "/v1/version", "/v1/default/banks", "/v1/default/templates"):
        await call(f"GET {path}")
    for path in ("", "/profile", "/config", "/links", "/audit"):
        await call(f"GET ~{path}")


async def visit_memories(call):
    item = {
        "content": "Alice Chen works at Northwind.",
        "kind": "fact",
        "tags": ["staff"],
        "document_id": "staff",
    }
    old = (await call("POST ~/memories", {"items": [item]}))["memory_ids"]
    await call(
        "POST ~/memories",
        {"items": [{"content": "Alice Chen works at Contoso.", "kind": "fact", "replaces": old}]},
    )
    await call("POST ~/memories", {"items": [{"content": "Order lamps from Alice Chen.", "kind": "todo"}]})
    await call(
        "POST ~/memories", {"items": [{"content": "Alice Chen's badge is half made.", "kind": "handoff"}]}
    )
    await call("POST ~/files/retain", files={"files": ("van.txt", b"The van is blue.")})
    include = {"entities": {}, "chunks": {}, "source_facts": {}}
    for types in ([], ["observation"]):
        search = {"query": "Alice Chen", "types": types, "include": include, "trace": True}
        assert (await call("POST ~/memories/recall", search))["results"]
    assert (await call("POST ~/memories/recall", {"limit": 1}))["next_cursor"]
    assert (await call("POST ~/memories/for-prompt", {"query": "Where does Alice Chen work?"}))["results"]
    belief = (await call("GET ~/observations", query={"status": "superseded"}))["items"][0]["id"]
    entity = (await call("GET ~/entities"))["items"][0]["id"]
    for path in ("observations/{id}", "observations/{id}/history", "memories/{id}", "memories/{id}/history"):
        await call(f"GET ~/{path}", id=belief)
    for record in (old[0], entity, "staff"):
        await call("GET ~/records/{id}", id=record)
    await call("GET ~/entities/{id}", id=entity)
    await call("GET ~/memories/list", query={"type": "observation"})
    await call("GET ~/documents/{id}", id="staff")
    await call("PATCH ~/documents/{id}", {"tags": ["people"]}, id="staff")
    for path in ("memories/list", "documents", "tags", "stats", "export"):
        await call(f"GET ~/{path}")
    await call("POST ~/revise", {"id": belief, "action": "pin"})


async def visit_reflection(call):
    directive = (await call("POST ~/directives", {"name": "Tone", "content": "Be brief."}))["id"]
    model = (await call("POST ~/mental-models", {"name": "Work", "source_query": "Where does Alice work?"}))[
        "id"
    ]
    await call("POST ~/mental-models/{id}/refresh", id=model)
    await call.bank.settled()
    await call("POST ~/reflect", {"query": "Where does Alice work?"})
    for path in ("brief", "directives", "mental-models", "mental-models/{id}/history"):
        await call(f"GET ~/{path}", id=model)
    await call("POST ~/mental-models/{id}/clear", id=model)
    for path, id in (("directives", directive), ("mental-models", model)):
        await call(f"GET ~/{path}/{{id}}", id=id)
        await call(f"PATCH ~/{path}/{{id}}", {"name": "Renamed"}, id=id)
        await call(f"DELETE ~/{path}/{{id}}", id=id)
    # It needs an LLM, and answers with the operation's own type.
    call.unvisited.remove(("POST", "/v1/default/banks/{bank}/enrich"))


async def visit_digests(call):
    said = (
        "We decided to use PostgreSQL for billing because it has transactions.",
        "Never deploy on a Friday.",
    )
    turns = [{"role": "user", "content": text} for text in said]
    digest = (await call("POST ~/ingest", {"conversations": [{"turns": turns}], "marks": {"a": ["1"]}}))[
        "digest"
    ]
    for route in ("GET ~/ingest/marks", "POST ~/digests", "GET ~/digests", "GET ~/digests/{id}"):
        await call(route, id=digest)
    first = (await call("GET ~/digests/{id}", id=digest))["items"][0]["position"]
    await call("POST ~/digests/{id}/reject", {"items": [first]}, id=digest)
    await call("POST ~/digests/{id}/approve", id=digest)
    await call("POST ~/digests/{id}/undo", id=digest)


async def visit_maintenance(call, database):
    await call("POST ~/memories", {"items": [{"content": "The shed is locked."}], "operation_id": "shed"})
    async with database.write() as db:
        await db.run(JOB, bank=call.bank.name, kind="extract", operation="shed", failed=False)
    await call("GET ~/operations/{id}", id="unknown")
    for path in ("jobs", "operations", "operations/{id}", "doctor"):
        await call(f"GET ~/{path}", id="shed")
    await call("DELETE ~/operations/{id}", id="shed")
    await call("POST ~/operations/{id}/retry", id="shed")
    for route in (
        "POST ~/jobs/retry",
        "POST ~/maintain",
        "GET ~/reports",
        "POST ~/scan",
        "GET /v1/default/doctor",
    ):
        await call(route)


async def visit_erasures(call):
    other = f"{call.bank.name}-other"
    await call("POST ~/merge", {"source": other})
    await call("DELETE ~/links/{other}", id=other)
    await call("POST ~/purge", {"tags": ["people"], "dry_run": True})
    await call("DELETE ~/documents/{id}", id="staff")
    await call("DELETE ~/observations/{id}", id=(await call("GET ~/observations"))["items"][0]["id"])
    await call("DELETE ~/memories/{id}", id=(await call.bank.memories())[0]["id"])
    await call("DELETE ~/memories")
    await call("POST ~/rename", {"bank_id": f"{call.bank.name}-old"})
    call.bank = call.bank.beside(f"{call.bank.name}-old")
    await call("DELETE ~")
