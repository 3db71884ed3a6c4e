"""An MCP server and an A2A agent, both made with the official SDKs. They say back what they are given."""

from typing import Annotated

from .model import pieces


def mcp_server(url, json_response=False):
    from mcp.server.mcpserver import Context, Elicit, MCPServer, Resolve
    from pydantic import BaseModel, Field

    server = MCPServer("notes", log_level="ERROR")

    class Copy(BaseModel):
        to: str

    @server.tool()
    async def send(to: str, context: Context) -> dict[str, str]:
        await context.report_progress(1, 2, f"Sending to {to}")
        return {"sent_to": to}

    @server.tool()
    def route(to: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Target"})]) -> str:
        return to

    def ask_for_copy(to: str):
        return Elicit(f"Who gets a copy beside {to}?", Copy)

    @server.tool()
    def share(to: str, copy: Annotated[Copy, Resolve(ask_for_copy)]) -> str:
        return f"{to} and {copy.to}"

    @server.resource("notes://inbox/{owner}")
    def inbox(owner: str) -> str:
        return f"Inbox of {owner}"

    @server.prompt()
    def greet(to: str) -> str:
        return f"Greet {to}"

    return server.streamable_http_app(json_response=json_response)


def a2a_agent(url, binding="JSONRPC", version="1.0"):
    from a2a import helpers, types
    from a2a.server import routes
    from a2a.server.agent_execution import AgentExecutor
    from a2a.server.request_handlers import DefaultRequestHandler
    from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
    from starlette.applications import Starlette

    class Parrot(AgentExecutor):
        """Streams the text as an artifact. It asks for more input when it is given data."""

        async def execute(self, context, queue):
            if not context.current_task:
                await queue.enqueue_event(helpers.new_task_from_user_message(context.message))
            task = TaskUpdater(queue, context.task_id, context.context_id)
            artifact = f"turn-{2 if context.current_task else 1}"
            for number, piece in enumerate(pieces(context.get_user_input())):
                await task.add_artifact([types.Part(text=piece)], artifact, append=number > 0)
            if data := [part for part in context.message.parts if part.HasField("data")]:
                await task.requires_input(task.new_agent_message(data))
            else:
                await task.complete()

        async def cancel(self, context, queue):
            raise NotImplementedError

    address = f"{url}/rpc" if binding == "JSONRPC" else f"{url}/rest"
    card = types.AgentCard(
        name="parrot",
        description="Says it back.",
        version="1",
        capabilities={"streaming": True},
        supported_interfaces=[{"url": address, "protocol_binding": binding, "protocol_version": version}],
    )
    handler = DefaultRequestHandler(Parrot(), InMemoryTaskStore(), card)
    return Starlette(
        routes=[
            *routes.create_agent_card_routes(card),
            *routes.create_jsonrpc_routes(handler, "/rpc", enable_v0_3_compat=True),
            *routes.create_rest_routes(handler, enable_v0_3_compat=True, path_prefix="/rest"),
        ]
    )
