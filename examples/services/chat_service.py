"""A support agent built with pydantic-ai and deployed behind an OpenAI-compatible chat endpoint.

It knows nothing of tau-harness. Its configuration is a model and one MCP address, to which it connects at start-up.

pip install 'pydantic-ai-slim[mcp,openai]' starlette uvicorn
MCP_URL=http://127.0.0.1:8765/live/mcp python examples/services/chat_service.py
"""

import os
from contextlib import asynccontextmanager

import uvicorn
from pydantic_ai import Agent, UsageLimits
from pydantic_ai.mcp import MCPToolset
from pydantic_ai.messages import ModelRequest, ModelResponse, TextPart, UserPromptPart
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

# The server's instructions are the policy. By default the framework would stop at a tool's second error in a row.
tools = MCPToolset(os.environ["MCP_URL"], include_instructions=True, tool_error_behavior="failed", init_timeout=30)
agent = Agent(os.environ.get("AGENT_MODEL", "openai:gpt-4.1"), toolsets=[tools])


async def complete(request):
    *earlier, latest = (await request.json())["messages"]
    history = [
        ModelRequest([UserPromptPart(each["content"])])
        if each["role"] == "user"
        else ModelResponse([TextPart(each["content"])])
        for each in earlier
    ]
    result = await agent.run(latest["content"], message_history=history, usage_limits=UsageLimits(request_limit=200))
    message = {"role": "assistant", "content": result.output}
    return JSONResponse({"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]})


@asynccontextmanager
async def connected(_app):
    async with agent:
        yield


app = Starlette(routes=[Route("/v1/chat/completions", complete, methods=["POST"])], lifespan=connected)

if __name__ == "__main__":
    uvicorn.run(app, port=int(os.environ.get("PORT", 8000)), log_level="warning")
