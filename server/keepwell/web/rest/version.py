"""Which API this server speaks."""

from typing import Any

from keepwell import __version__
from keepwell.arguments import Arguments
from keepwell.web.rest.routing import Call, Endpoints

endpoints = Endpoints()

API_LEVEL = "1.1.0"  # the newest hindsight-client that the routes are tested with
OFFERED = ("observations", "mcp", "bank_config_api", "store_document_text")
NOT_OFFERED = (
    "bank_llm_health",
    "file_upload_api",
    "document_export_api",
    "document_import_api",
    "audit_log",
    "llm_trace",
)


@endpoints.on("GET", "/version")
async def get_version(call: Call, _: Arguments) -> Any:
    """Give the level of Hindsight's API that is matched, and Keepwell's own version."""
    features = dict.fromkeys(OFFERED, True) | dict.fromkeys(NOT_OFFERED, False)
    # No field may be called `version`: clients would take it for the API level.
    return {
        "api_version": API_LEVEL,
        "keepwell_version": __version__,
        "features": features | {"worker": call.services.settings.worker},
    }
