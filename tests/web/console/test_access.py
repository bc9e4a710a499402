import re

import pytest

from keepwell.operations import keys
from keepwell.web import console
from tests.web.console.visitor import Visitor, words

PREFIX = "/ui/banks/{bank}"


def bank_routes(method):
    """Of every page or action in a bank, so that a new one cannot be left out of these tests."""
    paths = [
        route.path for route in console.routes if method in route.methods and route.path.startswith(PREFIX)
    ]
    return [path.removeprefix(PREFIX).lstrip("/").replace("{id}", "any") for path in paths]


async def test_a_signed_out_visitor_signs_in_and_comes_back(jar, locked, admin_key):
    visitor = Visitor(jar, locked, "demo")
    asked = await visitor.get("beliefs", status="all")
    assert asked.url.path == "/ui/sign-in"
    for file in re.findall(r'"(/ui/static/[^"]+)"', asked.text):
        assert (await visitor.get(file)).url.path.startswith("/ui/static/")
    assert "unknown or revoked" in words(await visitor.sign_in("kw_wrong"))
    answer = await visitor.sign_in(admin_key, back=asked.url.params["back"])
    assert answer.url == visitor.url("beliefs?status=all")
    assert {"HttpOnly", "SameSite=strict", "Path=/ui"} <= set(
        answer.history[0].headers["set-cookie"].split("; ")
    )
    await visitor.post("/ui/sign-out")
    assert (await visitor.get()).url.path == "/ui/sign-in"


async def test_no_page_or_action_works_while_signed_out(jar, locked):
    visitor = Visitor(jar, locked, "demo")
    answers = [await visitor.get(path) for path in (*bank_routes("GET"), "/", "/ui/doctor")]
    answers += [await visitor.post(path) for path in bank_routes("POST")]
    assert {answer.url.path for answer in answers} == {"/ui/sign-in"}


async def test_the_cookie_counts_only_in_the_console(jar, http, locked, admin_key):
    await Visitor(jar, locked, "demo").sign_in(admin_key)
    cookie = {"Cookie": "; ".join(f"{name}={value}" for name, value in jar.cookies.items())}
    assert (await http.get(f"{locked.url}/ui", headers=cookie)).status_code == 200
    assert (await http.get(f"{locked.url}/v1/default/banks", headers=cookie)).status_code == 401
    assert (await http.post(f"{locked.url}/mcp/demo/", headers=cookie)).status_code == 401


async def test_a_key_opens_only_its_own_banks(jar, server, visitor, bank, key_for):
    other = bank.beside(f"{bank.name}-other")
    await other.note("Invoices are sent in euros.")
    await bank.rest("PUT", f"/links/{other.name}")
    await visitor.sign_in(await key_for("admin"))
    for path in ("/ui", "/ui/doctor", "", "recall?q=invoices"):
        page = await visitor.read(path)
        assert other.name not in page
        assert "euros" not in page
    elsewhere = Visitor(jar, server, other.name)
    answers = [await elsewhere.get(path) for path in bank_routes("GET")]
    answers += [await elsewhere.post(path) for path in bank_routes("POST")]
    assert {answer.status_code for answer in answers} == {403}


async def test_a_read_key_sees_no_action_and_can_take_none(visitor, bank, conflict, key_for):
    await visitor.sign_in(await key_for("read"))
    for page in [*(await visitor.crawl()).values(), await visitor.get("recall", q="billing port")]:
        assert page.status_code == 200
        assert not re.search('method="post"|/forget', page.text.partition("<main")[2])
    for path in bank_routes("POST"):
        assert "needs a key with write access" in words(await visitor.post(path))


async def test_a_revoked_key_signs_its_visitor_out(visitor, bank, database, key_for):
    await bank.rest("PUT")
    await visitor.sign_in(await key_for("write"))
    await keys.revoke(database, f"write {bank.name}")
    assert "Your key no longer works" in words(await visitor.get())


@pytest.mark.parametrize(
    "headers",
    [
        {},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "http://localhost:3000", "Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
async def test_a_form_from_anywhere_else_is_refused(visitor, headers):
    for path in (*bank_routes("POST"), "/ui/sign-in", "/ui/sign-out"):
        response = await visitor.post(path, headers)
        assert response.status_code == 403
        assert "not sent from this console" in words(response)


async def test_pages_forbid_foreign_content_framing_and_caching(visitor):
    for path in ("/ui", "/ui/sign-in", "/ui/nowhere"):
        headers = (await visitor.get(path)).headers
        policy = headers["content-security-policy"]
        assert set(re.findall(r"(?<=[a-z] )[^;]+", policy)) == {"'none'", "'self'"}
        assert "default-src 'none'" in policy
        assert "frame-ancestors 'none'" in policy
        assert headers["cache-control"] == "no-store"
