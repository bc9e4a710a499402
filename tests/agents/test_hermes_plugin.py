"""The plugin without Hermes. tests/interop runs it inside the real one."""

import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from keepwell.agents.hermes.install import install, outbox, uninstall
from keepwell.agents.hermes.plugin import register, settings
from keepwell.agents.hermes.plugin.link import Breaker
from keepwell.agents.hermes.plugin.provider import KeepwellProvider
from keepwell.cli import main
from keepwell.exceptions import InvalidInput
from tests.agents.outage import no_settings, relay_to  # noqa: F401
from tests.harness import eventually

FACT, QUESTION = "The boiler is in the attic.", "Where is the boiler?"


@pytest.fixture
def start(bank, tmp_path):
    def start(session="first", run=None, **chosen):
        settings.save(tmp_path, {"url": bank.server.url, "bank": bank.name, "timeout": 60} | chosen)
        provider = KeepwellProvider()
        provider.initialize(session, hermes_home=str(tmp_path), **run or {})
        return provider

    return start


async def saved(bank, provider):
    async def sent():
        provider.on_session_end([])
        return not outbox(Path.home()).waiting()

    await eventually(sent)
    return [memory["text"] for memory in await bank.memories()][::-1]


def use(provider, tool, **arguments):
    return json.loads(provider.handle_tool_call(f"keepwell_{tool}", arguments))


def messages(*texts):
    return [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(texts)]


async def test_a_turn_is_recalled_in_another_chat_and_in_its_own_only_after_compression(bank, start):
    first = start()
    first.sync_turn(FACT, "Noted.")
    assert await saved(bank, first) == [f"User: {FACT}", "Assistant: Noted."]
    assert {(m["origin"], m["document_id"]) for m in await bank.memories()} == {("captured", "hermes:first")}
    assert FACT in start("second").prefetch(QUESTION)
    assert first.prefetch(QUESTION) == start("second").prefetch("How do I bake sourdough?") == ""
    first.on_pre_compress([])
    assert FACT in first.prefetch(QUESTION)


async def test_prefetch_keeps_to_its_limit_and_threshold_and_marks_what_is_outdated(bank, start):
    await bank.retain("Deploys moved to Wednesday.", replaces=[await bank.note("Deploys are on Monday.")])
    assert "superseded] Deploys are on Monday" in start(threshold=0).prefetch(
        "Which day were deploys before?"
    )
    assert start(limit=1).prefetch("Which day are deploys?").count("\n- ") == 1
    assert start(threshold=1).prefetch("when do we ship") == start(prefetch="off").prefetch("deploys") == ""


async def test_background_prefetch_serves_the_next_turn_once(bank, start):
    await bank.retain(FACT)
    provider = start(prefetch="background")
    assert FACT in provider.prefetch(QUESTION)
    provider.queue_prefetch(QUESTION)
    assert FACT in provider.prefetch("Thanks.")
    assert provider.prefetch("Thanks.") == ""


async def test_compression_saves_what_no_turn_has_and_nothing_twice(bank, start):
    earlier = start()
    earlier.sync_turn("Is it Köln?", "It is.")
    await saved(bank, earlier)
    resumed = start()
    resumed.sync_turn("Go on.", "Going.")
    history = messages(
        "Is it Köln?", "It is.", "Go on.", "Going.", "[CONTEXT COMPACTION] Earlier...", None, FACT
    )
    resumed.on_pre_compress(
        [{"role": "system", "content": "Be kind."}, *history, {"role": "tool", "content": "ls"}]
    )
    resumed.on_pre_compress(history)
    resumed.sync_turn(FACT, "Noted.")
    resumed.sync_turn("Go on.", "Done.")
    said = [text.partition(": ")[2] for text in await saved(bank, resumed)]
    assert said == ["Is it Köln?", "It is.", "Go on.", "Going.", FACT, "Noted.", "Go on.", "Done."]


@pytest.mark.parametrize("options", [{"capture": False}, {"run": {"platform": "cron"}}])
async def test_nothing_is_captured_when_capture_is_off_or_nobody_is_there(bank, start, options):
    provider = start(**options)
    provider.sync_turn(FACT, "Noted.")
    provider.on_pre_compress(messages(FACT))
    assert await saved(bank, provider) == []


async def test_a_group_chat_keeps_its_speakers_and_a_bot_is_not_the_user(bank, start):
    provider = start(run={"user_name": "Ada"})
    provider.sync_turn("[WIP] The draft is long.", "")
    provider.sync_turn("[Bo] I am vegan.", "", turn_author={"id": "2", "name": "Bo", "is_bot": False})
    provider.sync_turn("[Hal] Never use tabs.", "", turn_author={"id": "3", "name": "Hal", "is_bot": True})
    provider.on_pre_compress(messages("[Bo] I am vegan.", None, "[Cy] I eat fish.", None, "[Hal] Use Go."))
    assert await saved(bank, provider) == [
        "Ada: [WIP] The draft is long.",
        "Bo: I am vegan.",
        "Hal: Never use tabs.",
        "Cy: I eat fish.",
        "Hal: Use Go.",
    ]
    assert not (await bank.call("brief")).get("constraints")


class PluginContext:
    """As from Hermes 0.20.1, it takes a memory provider and does nothing with it."""

    def __init__(self):
        self.hooks, self.tools = {}, []

    def register_memory_provider(self, provider):
        pass

    def register_hook(self, name, callback):
        self.hooks[name] = callback

    def register_tool(self, name, **_):
        self.tools.append(name)


class ProviderCollector(PluginContext):
    provider = None

    def register_memory_provider(self, provider):
        self.provider = provider


async def test_the_plugin_runs_on_hooks_only_as_a_plugin_beside_another_provider(bank, tmp_path, monkeypatch):
    def registered(context, selected):
        config = SimpleNamespace(load_config=lambda: {"memory": {"provider": selected}})
        monkeypatch.setitem(sys.modules, "hermes_cli.config", config)
        register(context)
        return context

    monkeypatch.setenv("HERMES_HOME", str(tmp_path))
    gateway = SimpleNamespace(get_session_env={"HERMES_SESSION_USER_NAME": "Bo"}.get)
    monkeypatch.setitem(sys.modules, "gateway.session_context", gateway)
    settings.save(tmp_path, {"url": bank.server.url, "bank": bank.name, "timeout": 60})
    assert not registered(PluginContext(), "keepwell").hooks
    listing = registered(ProviderCollector(), "honcho")
    assert (listing.provider.name, listing.hooks) == ("keepwell", {})
    beside = registered(PluginContext(), "honcho")
    assert "keepwell_search" in beside.tools
    beside.hooks["post_llm_call"](session_id="first", user_message=f"[Bo] {FACT}")
    assert [memory["text"] for memory in await eventually(bank.memories)] == [f"Bo: {FACT}"]
    assert FACT in beside.hooks["pre_llm_call"](session_id="second", user_message=QUESTION)["context"]


def test_the_tools_store_search_show_and_delete(start):
    provider, rule = start(), "Never deploy on a Friday."
    assert len(KeepwellProvider().get_tool_schemas()) == 5  # Hermes asks before `initialize`
    [memory] = use(provider, "store", content=rule)["memory_ids"]
    assert [(r["id"], r["text"]) for r in use(provider, "search", query="deploy days")["results"]] == [
        (memory, rule)
    ]
    assert [result["id"] for result in use(provider, "search", after="2025-01-01")["results"]] == [memory]
    assert "Friday" in json.dumps(use(provider, "profile"))
    assert use(provider, "delete", id=memory)["memories"] == 1
    assert "not found" in use(provider, "delete", id="..")["error"]
    assert "`content`" in use(provider, "store")["error"]
    assert "`text`" in use(provider, "store", text=rule)["error"]


async def test_a_turn_does_not_wait_for_the_server_and_outlasts_an_outage(bank, start):
    with relay_to(bank.server.url, "silent") as relay:
        provider = start(url=relay.url)
        provider.sync_turn("One.", "Two.")
        provider.sync_turn("Three.", "Four.")

        async def called():
            return relay.calls

        await eventually(called)
        relay.state = "up"
        relay.stopping.set()
        provider.on_session_end([])
        assert await saved(bank, provider) == [
            "User: One.",
            "Assistant: Two.",
            "User: Three.",
            "Assistant: Four.",
        ]


def test_five_outages_stop_the_calls_and_refusals_do_not(bank, start):
    with relay_to(bank.server.url, "up") as relay:
        provider = start(url=relay.url)
        assert all("`limit`" in use(provider, "search", query="x", limit=-1)["error"] for _ in range(6))
        relay.state = "down"
        assert [provider.prefetch(QUESTION) for _ in range(8)] == [""] * 8
        assert "paused" in use(provider, "search", query="x")["error"]
    assert len(relay.calls) == 6 + 5


async def test_turns_outlast_the_process_and_are_sent_at_the_next_start(bank, start, tmp_path):
    with relay_to(bank.server.url, "down") as relay:
        install(tmp_path, url=relay.url, bank=bank.name)
        program = (
            "import os, sys; from keepwell.provider import KeepwellProvider; provider = KeepwellProvider(); "
            "provider.initialize('first', hermes_home='..'); provider.sync_turn('One.', 'Two.'); os._exit(0)"
        )
        subprocess.run([sys.executable, "-S", "-c", program], cwd=tmp_path / "plugins", check=True)
    assert await saved(bank, start("second")) == ["User: One.", "Assistant: Two."]


async def test_what_is_said_in_a_pause_is_not_saved_then_or_at_a_later_compression(bank, start):
    def capture(command):
        assert CliRunner().invoke(main, ["capture", command]).exit_code == 0

    provider = start(prefetch="off")
    capture("pause")
    provider.sync_turn("Private one.", "Private two.")
    provider.prefetch("Private three.")
    capture("resume")
    provider.sync_turn("Private three.", "Private four.")
    resumed = start("resumed")
    resumed.on_pre_compress(messages("Private one.", "Private two.", "Private three.", "Private four.", FACT))
    assert await saved(bank, resumed) == [f"User: {FACT}"]


def test_the_breaker_lets_one_call_try_after_two_minutes():
    now = [0]
    breaker = Breaker(lambda: now[0])
    for _ in range(5):
        breaker.failed()
    admitted = []
    for now[0] in (119, 120, 121, 240):
        admitted.append(breaker.admits())
    breaker.succeeded()
    assert (admitted, breaker.admits()) == ([False, True, False, True], True)


def test_the_json_file_overrides_the_env_file_which_overrides_the_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("KEEPWELL_API_KEY", "from-environment")
    monkeypatch.setenv("HERMES_KEEPWELL_LIMIT", "1")
    lines = [
        "export KEEPWELL_BANK='dotenv'",
        "HERMES_KEEPWELL_LIMIT=2 # few",
        'HERMES_KEEPWELL_CAPTURE="no"',
        "#KEEPWELL_URL=x",
    ]
    (tmp_path / ".env").write_text("\n".join(lines))
    settings.save(tmp_path, {"bank": "json"})
    assert settings.load(tmp_path) == settings.Settings(
        api_key="from-environment", bank="json", limit=2, capture=False
    )


@pytest.mark.parametrize("bad", [{"threshold": 2}, {"limt": 3}, {"url": "localhost"}, {"bank": "a/b"}])
def test_a_bad_setting_turns_memory_off_and_is_named(start, bad):
    warnings = []
    provider = start(run={"warning_callback": warnings.append}, **bad)
    assert next(iter(bad)) in warnings[0]
    assert (provider.prefetch(QUESTION), use(provider, "profile")) == ("", {"error": warnings[0]})


def test_the_installed_plugin_needs_only_the_standard_library(tmp_path):
    install(tmp_path, url="http://127.0.0.1:8888", bank="work")
    program = "import keepwell.provider; print(keepwell.provider.KeepwellProvider().name)"
    assert (
        subprocess.check_output([sys.executable, "-S", "-c", program], cwd=tmp_path / "plugins").strip()
        == b"keepwell"
    )


def test_install_and_uninstall_keep_the_users_own_settings(tmp_path):
    settings.save(tmp_path, {"limit": 3})
    written = install(tmp_path, url="http://127.0.0.1:9999/", bank="work")
    assert set(written) == {path for path in tmp_path.rglob("*") if path.is_file()}
    assert settings.load(tmp_path) == settings.Settings(url="http://127.0.0.1:9999", bank="work", limit=3)
    assert uninstall(tmp_path) == written
    assert (settings.saved(tmp_path), uninstall(tmp_path)) == ({"limit": 3}, [])
    (tmp_path / settings.FILE).write_text("{")
    with pytest.raises(InvalidInput, match="JSON"):
        install(tmp_path, url="http://127.0.0.1:9999", bank="work")
