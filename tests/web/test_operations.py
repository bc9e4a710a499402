async def retain(bank, operation):
    await bank.rest(
        "POST", "/memories", json={"items": [{"content": f"Step {operation}."}], "operation_id": operation}
    )


async def listed(bank, **query):
    return [
        (o["id"], o["status"]) for o in (await bank.rest("GET", "/operations", params=query))["operations"]
    ]


async def test_a_large_retain_is_followed_until_it_is_completed(bank):
    items = [{"content": f"Crate {n} weighs {n * 3} kg."} for n in range(13)]
    path = "/operations/" + (await bank.rest("POST", "/memories", json={"items": items}))["operation_id"]
    assert (await bank.rest("GET", path))["status"] in ("pending", "processing", "completed")
    await bank.settled()
    assert (await bank.rest("GET", path))["status"] == "completed"
    assert (await bank.beside("another").rest("GET", path))["status"] == "not_found"


async def test_an_operations_status_is_that_of_its_jobs(bank, database):
    sql = """INSERT INTO jobs (bank, kind, records, operation, attempts, failed, error, due_at)
             SELECT id, 'embed', '{}', :operation, :attempts, :failed, :error, now() + interval '1 day'
             FROM banks WHERE name = :bank"""
    for operation in ("done", "waiting", "broken/1"):
        await retain(bank, operation)
    async with database.write() as db:
        await db.run(sql, bank=bank.name, operation="waiting", attempts=0, failed=False, error=None)
        await db.run(sql, bank=bank.name, operation="broken/1", attempts=3, failed=True, error="No model.")
    everything = [("broken/1", "failed"), ("waiting", "pending"), ("done", "completed")]
    assert await listed(bank) == everything
    for operation, status in everything:
        assert await listed(bank, status=status) == [(operation, status)]
    broken = await bank.rest("GET", "/operations/broken%2F1")
    assert (broken["error_message"], broken["retry_count"]) == ("No model.", 2)
    await bank.rest("DELETE")


JOB = """INSERT INTO jobs (bank, kind, records, operation, failed, due_at)
         SELECT id, :kind, '{}', :operation, :failed, now() + interval '1 day' FROM banks WHERE name = :bank"""


async def test_a_cancelled_operation_keeps_its_text_and_can_be_retried(bank, database):
    await retain(bank, "a/1")
    assert (await bank.request("DELETE", "/operations/a%2F1")).status_code == 409
    async with database.write() as db:
        await db.run(JOB, bank=bank.name, kind="extract", operation="a/1", failed=False)
    await bank.rest("DELETE", "/operations/a%2F1")
    await bank.rest("POST", "/maintain")
    assert await listed(bank, status="cancelled") == [("a/1", "cancelled")]
    assert await listed(bank, status="completed") == []
    assert (await bank.settled())["total_nodes"] == 1
    await bank.rest("POST", "/operations/a%2F1/retry")
    await bank.settled()
    assert await listed(bank) == [("a/1", "completed")]
    assert (await bank.request("POST", "/operations/a%2F1/retry")).status_code == 409
    assert (await bank.request("POST", "/operations/b/retry")).status_code == 404


async def test_retrying_one_failed_operation_leaves_the_others(bank, database):
    for operation in ("first", "second"):
        await retain(bank, operation)
        async with database.write() as db:
            await db.run(JOB, bank=bank.name, kind="embed", operation=operation, failed=True)
    await bank.rest("POST", "/operations/first/retry")
    await bank.settled()
    assert await listed(bank) == [("second", "failed"), ("first", "completed")]
    await bank.rest("DELETE")
