"""A support agent built with pydantic-ai and deployed with a2a-sdk.

It knows nothing of tau-harness. Its configuration is a model and one MCP address.

pip install 'pydantic-ai-slim[mcp,openai]' 'a2a-sdk[http-server]' uvicorn
MCP_URL=http://127.0.0.1:8765/live/mcp python examples/services/a2a_service.py
"""

import os

import uvicorn
from a2a.helpers import new_text_message
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore
from a2a.types import AgentCapabilities, AgentCard, AgentInterface, AgentSkill
from pydantic_ai import Agent, UsageLimits
from pydantic_ai.mcp import MCPToolset
from starlette.applications import Starlette

PORT = int(os.environ.get("PORT", 8000))

# The server's instructions are the policy. By default the framework would stop at a tool's second error in a row.
tools = MCPToolset(os.environ["MCP_URL"], include_instructions=True, tool_error_behavior="failed", init_timeout=30)
agent = Agent(os.environ.get("AGENT_MODEL", "openai:gpt-4.1"), toolsets=[tools])
histories = {}


class Support(AgentExecutor):
    async def execute(self, context, event_queue):
        history, limits = histories.get(context.context_id), UsageLimits(request_limit=200)
        result = await agent.run(context.get_user_input(), message_history=history, usage_limits=limits)
        histories[context.context_id] = result.all_messages()
        await event_queue.enqueue_event(new_text_message(result.output, context_id=context.context_id))

    async def cancel(self, context, event_queue):
        """It opens no task, so there is none to cancel."""


card = AgentCard(
    name="Support",
    description="Serves customers.",
    version="1.0",
    supported_interfaces=[
        AgentInterface(url=f"http://127.0.0.1:{PORT}/", protocol_binding="JSONRPC", protocol_version="1.0")
    ],
    capabilities=AgentCapabilities(streaming=False),
    default_input_modes=["text/plain"],
    default_output_modes=["text/plain"],
    skills=[AgentSkill(id="support", name="Support", description="Helps with orders.", tags=["support"])],
)
handler = DefaultRequestHandler(Support(), InMemoryTaskStore(), card)
app = Starlette(routes=[*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/")])

if __name__ == "__main__":
    uvicorn.run(app, port=PORT, log_level="warning")
