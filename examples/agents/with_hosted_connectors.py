"""Agents whose provider calls the tools itself, through the hosted MCP connector of OpenAI or of Anthropic.

The provider must reach our server, so lead a tunnel to port 8765 and give its address:

tau-harness --agent py:examples/agents/with_hosted_connectors.py:openai_agent --public-url https://TUNNEL --limit 5
tau-harness --agent py:examples/agents/with_hosted_connectors.py:anthropic_agent --public-url https://TUNNEL --limit 5

`mcp_url` holds an unguessable id that ends with its episode, so it needs no token.
"""

import os

import httpx2


async def post(url, headers, body):
    """Send once. The providers' SDKs retry by default, which could repeat a turn whose tools have already run."""
    async with httpx2.AsyncClient(timeout=600) as http:
        response = await http.post(url, headers=headers, json=body)
    if response.is_error:
        raise RuntimeError(f"status {response.status_code}: {response.text}")
    return response.json()


def openai_agent(mcp_url, instructions):
    url = os.environ.get("OPENAI_BASE_URL", "https://api.openai.com/v1") + "/responses"
    headers = {"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"}
    request = {
        "model": os.environ.get("AGENT_MODEL", "gpt-4.1"),
        "instructions": instructions,
        "tools": [{"type": "mcp", "server_label": "tau", "server_url": mcp_url, "require_approval": "never"}],
    }

    async def reply(message):
        response = await post(url, headers, {**request, "input": message})
        request["previous_response_id"] = response["id"]
        parts = [part for item in response["output"] if item["type"] == "message" for part in item["content"]]
        return "\n\n".join(part.get("text") or part.get("refusal", "") for part in parts)

    return reply


def anthropic_agent(mcp_url, instructions):
    url = os.environ.get("ANTHROPIC_BASE_URL", "https://api.anthropic.com") + "/v1/messages"
    headers = {
        "x-api-key": os.environ["ANTHROPIC_API_KEY"],
        "anthropic-version": "2023-06-01",
        "anthropic-beta": "mcp-client-2025-11-20",
    }
    messages = []
    request = {
        "model": os.environ.get("AGENT_MODEL", "claude-sonnet-4-5"),
        "max_tokens": 8000,
        "system": instructions,
        "messages": messages,
        "mcp_servers": [{"type": "url", "url": mcp_url, "name": "tau"}],
        "tools": [{"type": "mcp_toolset", "mcp_server_name": "tau"}],
    }

    async def reply(message):
        messages.append({"role": "user", "content": message})
        texts = []
        while True:
            response = await post(url, headers, request)
            messages.append({"role": "assistant", "content": response["content"]})
            texts += [block["text"] for block in response["content"] if block["type"] == "text"]
            if response["stop_reason"] != "pause_turn":  # a long turn is paused, and goes on when it is sent back
                return "\n\n".join(texts)

    return reply
