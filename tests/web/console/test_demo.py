def test_the_example_is_filled_with_no_server_running(locked):
    assert locked.filling.returncode == 0, locked.filling.stderr
    assert "Run `keepwell serve`" in locked.filling.stdout


async def test_the_example_is_marked_as_one_and_has_something_for_every_page(demo):
    assert "Example" in (await demo.rest("GET"))["name"]
    beliefs = await demo.beliefs()
    assert {belief["status"] for belief in beliefs} == {"active", "contested", "superseded", "retracted"}
    assert any(belief["status"] == "superseded" and belief["proof_count"] >= 3 for belief in beliefs)
    assert min(model["version"] for model in (await demo.rest("GET", "/mental-models"))["items"]) > 1
    assert [digest["status"] for digest in (await demo.rest("GET", "/digests"))["items"]] == ["held"]
    assert (await demo.rest("GET", "/reports"))["total"]
    assert {"handoff", "todos"} <= (await demo.rest("GET", "/brief")).keys()


async def test_a_second_run_changes_nothing_unless_it_is_told_to_reset(locked, demo, admin_key):
    story = [memory["text"] for memory in await demo.memories()]
    await demo.note("A note of my own.")
    assert "already holds the example" in locked.run("demo", api_key=admin_key).stdout
    assert len(await demo.memories()) == len(story) + 1
    assert f"{locked.url}/ui/banks/demo" in locked.run("demo", "--reset", api_key=admin_key).stdout
    assert [memory["text"] for memory in await demo.memories()] == story


async def test_a_real_bank_is_never_touched(server, bank):
    await bank.note("Invoices are sent in euros.")
    refused = server.run("demo", "--bank", bank.name, "--reset")
    assert refused.returncode == 1
    assert "is not the example" in refused.stderr
    assert len(await bank.memories()) == 1
