"""An agent built with pydantic-ai.

pip install 'pydantic-ai-slim[mcp,openai]'
tau-harness --agent py:examples/agents/with_pydantic_ai.py:support_agent --limit 5
"""

import os

from pydantic_ai import Agent, UsageLimits
from pydantic_ai.mcp import MCPToolset


def support_agent(mcp_url, instructions):
    # The framework's defaults stop at a tool's second error in a row, and after 50 requests.
    tools = MCPToolset(mcp_url, tool_error_behavior="failed", init_timeout=30)
    agent = Agent(os.environ.get("AGENT_MODEL", "openai:gpt-4.1"), instructions=instructions, toolsets=[tools])
    history = []

    async def reply(message):
        result = await agent.run(message, message_history=history, usage_limits=UsageLimits(request_limit=200))
        history[:] = result.all_messages()
        return result.output

    return reply
