"""Word the next step for a model that fails its check, and for each doubt that its replies raise."""

import re

from tau_harness.config.model import ModelConfig
from tau_harness.errors.blame import Fault
from tau_harness.models.reply import CALL_LOST, CALLS_AS_TEXT, ONLY_REASONING, REPLY_CUT
from tau_server.shell import quote

PROMPT_CUT = "prompt_cut"
TOOL_PARSER = (
    "Start its server with the model's tool parser (vLLM: --enable-auto-tool-choice --tool-call-parser NAME; "
    "SGLang: --tool-call-parser NAME; llama.cpp: --jinja), or use --agent-strategy react."
)
REASONING_PARSER = "Check that the server's reasoning parser suits the model."
EMPTY_ACCOUNT = "The account is out of credit or over its quota, so trying again cannot help. Add credit or raise it."
_DOUBTS = {
    CALLS_AS_TEXT: f"The {{role}} model's tool calls came as text, and only the well-formed were run. {TOOL_PARSER}",
    CALL_LOST: f"The {{role}} model's server announced a tool call and sent only text. {TOOL_PARSER}",
    ONLY_REASONING: f"A reply of the {{role}} model held only reasoning. {REASONING_PARSER}",
    REPLY_CUT: (
        "A reply of the {role} model was cut off at the limit on its length. "
        "Raise max_tokens in --{role}-params, or give its server a longer context."
    ),
    PROMPT_CUT: (
        "The {role} model's server counts too few prompt tokens, so it seems to truncate the prompt. Give it a longer "
        "context: for Ollama, set OLLAMA_CONTEXT_LENGTH, or num_ctx in --{role}-params with ollama_chat/NAME."
    ),
}
ABOUT_TEMPLATE = re.compile(r"alternat|template|jinja|start with a user|first message", re.IGNORECASE)


def doubt(kind: str, role: str) -> tuple[str, str]:
    """Return a doubt's key and sentence. Each role has its own key, since each has its own remedy."""
    return kind if role == "agent" else f"{role}_{kind}", _DOUBTS[kind].format(role=role)


def after_failed_check(config: ModelConfig, fault: Fault, cause: str, with_tools: bool) -> str:
    role, cause = config.name, cause.lower()
    if fault.kind == "account limit":
        return EMPTY_ACCOUNT
    if fault.kind == "key":
        usual = "" if config.base_url else "Set the provider's key variable, or name your own with "
        return f"{usual or 'Name the variable that holds its key with '}--{role}-key-var."
    if re.search(r"/responses|responses (?:api|endpoint)", cause) and "responses/" not in config.model:
        provider, _, name = config.model.partition("/") if "/" in config.model else ("", "", config.model)
        spelling = f"{'azure' if provider == 'azure' else 'openai'}/responses/{name}"
        return f"To call it through the Responses API, write --{role} {spelling}."
    if re.search(r"system (?:role|message|prompt)|developer instruction", cause):
        return f"""If it takes no system message, give --{role}-params {quote('{"supports_system_message": false}')}."""
    if "certificate" in cause:
        return "Name the bundle that holds the server's certificate in SSL_CERT_FILE."
    if with_tools and re.search(r"--enable-auto-tool-choice|--jinja", cause):
        return TOOL_PARSER
    if fault.retry and not ABOUT_TEMPLATE.search(cause):
        where = f"that a server answers at {config.base_url}" if config.base_url else "the provider"
        return f"Check {where}, and run again."
    if refused := [name for name in config.params if re.search(rf"\b{re.escape(name.lower())}\b", cause)]:
        return f"Leave {refused[0]} out, or give a value that it takes."
    if with_tools and re.search(r"tool|function", cause):
        return "For a model without tool calling, use --agent-strategy react."
    return f"Check the model's name, --{role}-base-url and --{role}-params."


def user_first(role: str) -> str:
    return (
        "Its chat template needs the user to speak first, and this suite opens with the agent's greeting. "
        f"""To leave that out, give --{role}-params {quote('{"user_first": true}')}. The run records it."""
    )
