"""What only a real browser can show."""

import re
import shutil
from datetime import UTC, datetime

import pytest
from playwright.async_api import async_playwright, expect

from tests.web.console.neighbours import site_of, tls_proxy

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
SECTIONS = ("", "/recall?q=deploys", "/work", "/review", "/health", "/connect")
LISTS = ("/beliefs?status=all", "/memories", "/entities", "/mental-models", "/digests")

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not on PATH")
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
async def browser():
    async with async_playwright() as playwright:
        launched = await playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)
        yield launched
        await launched.close()


@pytest.fixture
async def page(browser):
    """Fails the test if a script throws, or the content policy blocks anything."""
    opened, problems = await browser.new_page(), []
    opened.on("pageerror", problems.append)
    opened.on("console", lambda message: "Content Security" in message.text and problems.append(message.text))
    yield opened
    await opened.close()
    assert problems == []


@pytest.fixture
async def example(page, locked, admin_key):
    """Signs in by keyboard, and gives the example's address."""
    await page.goto(address := f"{locked.url}/ui/banks/demo")
    await expect(page.get_by_label("Key")).to_be_focused()
    await page.keyboard.insert_text(admin_key)
    await page.keyboard.press("Enter")
    await page.wait_for_url(address)
    return address


async def test_every_page_fits_a_phone_and_loads_nothing_from_elsewhere(page, locked, example):
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    await page.set_viewport_size({"width": 360, "height": 740})

    async def check(address):
        assert (await page.goto(address)).ok
        assert await page.evaluate("document.documentElement.scrollWidth") <= 360, address

    for address in (f"{locked.url}/ui", *(example + section for section in SECTIONS)):
        await check(address)
    for section in LISTS:
        await check(example + section)
        await check(locked.url + await page.locator("main .card a").first.get_attribute("href"))
    assert requested
    assert all(address.startswith(f"{locked.url}/ui") for address in requested)
    assert await page.evaluate("document.cookie") == ""


async def test_the_theme_follows_the_system(page, server):
    await page.goto(f"{server.url}/ui/sign-in")
    brightness = {}
    for theme in ("light", "dark"):
        await page.emulate_media(color_scheme=theme)
        colour = await page.evaluate("getComputedStyle(document.body).backgroundColor")
        brightness[theme] = int(re.search(r"\d+", colour)[0])
    assert brightness["dark"] < 50 < 200 < brightness["light"]


async def test_moving_the_date_by_keyboard_shows_what_held_then(page, example):
    await page.keyboard.press("/")
    await page.keyboard.insert_text("which day are deploys")
    await page.keyboard.press("Enter")
    monday = page.locator(".result", has_text="Deploys are on Monday").first
    await expect(monday).to_contain_text("superseded")
    slider = page.get_by_role("slider")
    for _ in range(5):
        await slider.press("PageDown")
    await expect(monday).to_contain_text("active")
    await expect(slider).to_be_focused()
    assert "Wednesday" not in await page.locator("#results").inner_text()
    assert "as_of=2" in page.url


async def test_a_conflict_is_corrected_and_forgotten_without_scripts(browser, visitor, bank, conflict):
    async with await browser.new_context(java_script_enabled=False) as context:
        page = await context.new_page()
        await page.goto(visitor.url("review"))
        await page.get_by_text("Correct…").first.press("Enter")
        await page.get_by_label("The right statement").first.fill("Billing listens on port 7070.")
        await page.get_by_role("button", name="Save correction").press("Enter")
        await expect(page.get_by_role("status")).to_contain_text("Corrected.")
        assert (await bank.statuses())["Billing listens on port 7070."] == "active"
        await page.goto(visitor.url(f"beliefs/{conflict[1]}"))
        await page.get_by_role("link", name="Forget…").press("Enter")
        await page.get_by_role("button", name="Forget for good").press("Enter")
        await expect(page.get_by_role("status")).to_contain_text("Forgotten.")
    assert "Billing listens on port 9090." not in await bank.statuses()


async def test_a_page_on_another_loopback_port_cannot_send_a_form(page, visitor, bank, tmp_path):
    memory = await bank.note("Invoices are sent in euros.")
    (tmp_path / "index.html").write_text(
        f'<form method="post" action="{visitor.url("forget")}"><input name="id" value="{memory}">'
        '<button name="confirmed" value="true">Send</button></form>'
    )
    with site_of(tmp_path) as port:
        await page.goto(f"http://127.0.0.1:{port}/")
    await page.get_by_role("button").click()
    await expect(page.locator("main")).to_contain_text("not sent from this console")
    assert len(await bank.memories()) == 1


async def test_typing_a_date_gives_results_and_no_error_on_the_way(page, example):
    await page.goto(f"{example}/recall?q=which+day+are+deploys")
    statuses = []
    page.on("response", lambda response: statuses.append(response.status))
    today = datetime.now(UTC).date()
    await page.locator("input[type=date]").press_sequentially(f"{today:%m%d%Y}")
    await expect(page.locator("#results")).to_contain_text(f"as of {today.day} {today:%b %Y}")
    assert set(statuses) == {200}


async def test_a_score_stays_on_one_line(page, example):
    await page.set_viewport_size({"width": 360, "height": 740})
    await page.goto(f"{example}/recall?q=deploys")
    lines = await page.locator(".score").first.evaluate(
        """score => {
            score.style.width = "1ch";
            const range = document.createRange();
            range.selectNodeContents(score);
            return range.getClientRects().length;
        }"""
    )
    assert lines == 1


async def test_a_link_from_another_site_leaves_the_other_tabs_signed_in(page, example, tmp_path):
    (tmp_path / "index.html").write_text(f'<a href="{example}" target="_blank">Console</a>')
    with site_of(tmp_path) as port:
        await page.goto(f"http://localhost:{port}/")
    async with page.expect_popup() as opened:
        await page.get_by_role("link").click()
    await (await opened.value).wait_for_load_state()
    await page.goto(example)
    assert page.url == example


async def test_rejecting_a_whole_digest_asks_first(page, example, demo):
    await page.goto(f"{example}/review")
    await expect(page.get_by_role("button", name="Reject for good")).to_be_hidden()
    await page.get_by_text("Reject all…").click()
    await expect(page.get_by_role("button", name="Reject for good")).to_be_visible()
    assert [digest["status"] for digest in (await demo.rest("GET", "/digests"))["items"]] == ["held"]


async def test_signing_in_and_out_works_behind_a_tls_proxy(browser, locked, admin_key, tmp_path):
    async with (
        tls_proxy(locked.url, tmp_path) as url,
        await browser.new_context(ignore_https_errors=True) as context,
    ):
        page = await context.new_page()
        await page.goto(f"{url}/ui/banks/demo/connect")
        await page.get_by_label("Key").fill(admin_key)
        await page.keyboard.press("Enter")
        await expect(page.locator("main")).to_contain_text(f"{url}/mcp/demo/")
        assert [cookie["secure"] for cookie in await context.cookies()] == [True]
        await page.get_by_role("button", name="Sign out").click()
        await expect(page.get_by_role("status")).to_contain_text("signed out")
        assert page.url.startswith(url)
