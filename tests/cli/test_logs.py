import json
import logging
import traceback

import pytest
from sqlalchemy.exc import IntegrityError

from keepwell.cli.serve import JsonLines, TextLines
from tests.maintenance.rig import sql

PRIVATE = "".join(reversed("sdrow etavirp"))  # as a traceback quotes source lines


def record(logger, message, error=None):
    return logging.LogRecord(
        logger, logging.ERROR, "a.py", 1, message, (), error and (type(error), error, None)
    )


@pytest.mark.parametrize("formatter", [TextLines(), JsonLines()])
async def test_a_database_errors_traceback_names_the_constraint_and_not_the_row(database, formatter):
    with pytest.raises(IntegrityError) as caught:
        await sql(database, "INSERT INTO missed_reads VALUES (:name), (:name)", name=PRIVATE)
    assert PRIVATE in "".join(traceback.format_exception(caught.value))
    line = formatter.format(record("keepwell.web", "A bug", caught.value))
    assert PRIVATE not in line
    assert "sqlstate=23505" in line and "missed_reads_pkey" in line and "test_logs.py" in line


@pytest.mark.parametrize(
    "logged",
    [
        record("uvicorn.error", "A bug", KeyError(PRIVATE)),
        record("uvicorn.error", "A bug", ExceptionGroup("tasks", [ValueError(PRIVATE)])),
        record("mcp.server", f"Failed to validate {PRIVATE}"),
        record("asyncio", f"Task exception was never retrieved\nfuture: {PRIVATE}"),
    ],
)
def test_no_other_way_into_the_log_carries_text(logged):
    line = JsonLines().format(logged)
    assert PRIVATE not in line and "\n" not in line
    assert json.loads(line).keys() >= {"time", "level", "logger", "message"}
