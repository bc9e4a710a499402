"""One stateless MCP server for every bank: the bank is in the URL, or else in a header."""

import logging
from typing import Any

import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.transport_security import TransportSecuritySettings
from mcp.shared.exceptions import MCPError

from keepwell import __version__
from keepwell.exceptions import InvalidInput, KeepwellError
from keepwell.web.requests import BUG, bank_of, services_of
from keepwell.web.tools import INSTRUCTIONS, INTENTS

logger = logging.getLogger(__name__)

PATHS = ("/mcp/{bank}/", "/mcp/{bank}", "/mcp/", "/mcp")
# Names that programs written for Hindsight call. They are not listed, so that an agent has one tool for one job.
UNLISTED = {"sync_retain": "retain"}

_INTENTS = {intent.name: intent for intent in INTENTS}
_TOOLS = {intent.name: intent.tool() for intent in INTENTS}


async def _list_tools(_context: Any, _params: Any) -> types.ListToolsResult:
    return types.ListToolsResult(tools=list(_TOOLS.values()))


async def _call_tool(
    context: ServerRequestContext[Any], params: types.CallToolRequestParams
) -> types.CallToolResult:
    """Text alone, with no structured copy: some clients would show the model both."""
    assert context.request is not None
    state = context.request.state  # for the metrics
    intent = _INTENTS.get(UNLISTED.get(params.name, params.name))
    if intent is None:
        state.status = InvalidInput.status
        message = f"There is no tool {params.name[:40]!r}. The tools are: {', '.join(_INTENTS)}."
        raise MCPError(types.INVALID_PARAMS, message)
    state.operation = f"mcp_{intent.name}"
    try:
        bank = bank_of(context.request)
        arguments = intent.arguments.parse(_without_bank_id(params.arguments or {}, bank))
        answer = await intent.run(services_of(context.request), bank, arguments)
    except KeepwellError as error:
        state.status = error.status
        return types.CallToolResult(content=[types.TextContent(text=str(error))], is_error=True)
    except Exception:
        state.status = 500
        logger.exception("The %s tool hit a bug", params.name)
        return types.CallToolResult(content=[types.TextContent(text=BUG)], is_error=True)
    return types.CallToolResult(content=[types.TextContent(text=answer.render())])


def _without_bank_id(arguments: dict[str, Any], bank: str) -> dict[str, Any]:
    """A program written for Hindsight may name the bank again in each call."""
    if str(arguments.get("bank_id") or bank).lower() != bank.lower():
        raise InvalidInput(
            f"`bank_id` names another bank than this connection's, '{bank}'. Connect to /mcp/<bank_id>/ instead."
        )
    return {name: value for name, value in arguments.items() if name != "bank_id"}


# Some clients ask for these whatever the server says that it has.
async def _no_resources(_context: Any, _params: Any) -> types.ListResourcesResult:
    return types.ListResourcesResult(resources=[])


async def _no_templates(_context: Any, _params: Any) -> types.ListResourceTemplatesResult:
    return types.ListResourceTemplatesResult(resource_templates=[])


async def _no_prompts(_context: Any, _params: Any) -> types.ListPromptsResult:
    return types.ListPromptsResult(prompts=[])


def session_manager() -> StreamableHTTPSessionManager:
    server: Server[Any] = Server(
        "keepwell",
        version=__version__,
        title="Keepwell",
        instructions=INSTRUCTIONS,
        get_tool_input_schema=lambda name: _TOOLS[name].input_schema if name in _TOOLS else None,
        on_list_tools=_list_tools,
        on_call_tool=_call_tool,
        on_list_resources=_no_resources,
        on_list_resource_templates=_no_templates,
        on_list_prompts=_no_prompts,
    )
    # The middleware checks Host and Origin, for every route.
    unchecked = TransportSecuritySettings(enable_dns_rebinding_protection=False)
    return StreamableHTTPSessionManager(
        server, json_response=True, stateless=True, security_settings=unchecked
    )
