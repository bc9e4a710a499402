import re

from tests.harness import Bank, Server, eventually
from tests.scripted_llm import KEY, MODEL, ScriptedLlm, Status
from tests.web.console.visitor import Visitor


async def test_health_gives_the_time_of_a_clean_doctor_run(visitor, bank):
    await bank.load(["Invoices are sent in euros."])
    assert "Doctor has not run here yet" in await visitor.read("health")
    doctor = await visitor.read("doctor")
    assert "Needs attention" not in doctor
    assert re.search(
        r"Doctor last ran \d+ \w+ \d{4}, \d\d:\d\d UTC ok Nothing is wrong\.", await visitor.read("health")
    )


async def test_health_and_doctor_agree_on_a_failing_llm_and_a_missing_model(tmp_path, jar):
    with ScriptedLlm(default=Status(401, "The key has expired.")) as llm:
        settings = {"llm_provider": "openai-compatible", "llm_model": MODEL, "llm_api_key": KEY}
        (tmp_path / "empty").mkdir()
        with Server(
            tmp_path, llm_base_url=llm.config().base_url, rerank_model=tmp_path / "empty", **settings
        ) as server:
            bank, visitor = Bank(server, "work", jar), Visitor(jar, server, "work")
            await bank.note("Invoices are sent in euros.")

            async def has_failed():
                return (await bank.rest("GET", "/stats"))["llm"]["last_error"]

            await eventually(has_failed)
            findings = (await bank.rest("GET", "/doctor"))["findings"]
            failures = {each["check"]: each["message"] for each in findings if each["state"] == "failure"}
            assert failures.keys() >= {"llm", "rerank_model"}
            for page in (await visitor.read("health"), await visitor.read("doctor")):
                assert "The last call to the LLM failed" in page
                assert "Check the KEEPWELL_LLM_* settings" in page
                assert "failure Rerank model" in page
                assert KEY not in page
