"""An agent built with openai-agents.

pip install openai-agents
tau-harness --agent py:examples/agents/with_openai_agents.py:support_agent --limit 5
"""

import os

from agents import Agent, Runner
from agents.mcp import MCPServerStreamableHttp


def support_agent(mcp_url, instructions):
    history = []

    async def reply(message):
        # The framework's defaults, 5 seconds a call and 10 steps a turn, would end long turns early.
        async with MCPServerStreamableHttp({"url": mcp_url}, client_session_timeout_seconds=300) as server:
            model = os.environ.get("AGENT_MODEL", "gpt-4.1")
            agent = Agent(name="support", model=model, instructions=instructions, mcp_servers=[server])
            result = await Runner.run(agent, [*history, {"role": "user", "content": message}], max_turns=200)
        history[:] = result.to_input_list()
        return result.final_output

    return reply
