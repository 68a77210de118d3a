"""Reads the errors and the token counts in the messages of an ACP agent."""

from tau_harness.agents.external.readers import FROM_PROVIDER, Json, usage
from tau_harness.errors.blame import Evidence
from tau_harness.results.types import Usage

# "service" is the adapters' default, and Claude's uses it for an overflow too.
_CATEGORIES = {
    "access": "authentication_failed",
    "connection": "connection_error",
    "request": "bad_request",
    "service": FROM_PROVIDER,
}


def session_failure(message: Json) -> Evidence | None:
    """Read an error in the form that a preset's `capabilities` can ask for."""
    match message:
        case {"_meta": {"jetbrains": {"air": {"sessionFailure": dict(failure)}}}}:
            category, actions = str(failure.get("category")), str(failure.get("actions"))
            code = _CATEGORIES.get(category)
            if category == "limit" and "new_session" in actions:  # so the limit is the session's, not the account's
                code = "context_exhausted"
            elif category == "limit" and "actions" in failure:
                passing = "retry" in actions or failure.get("severity") == "warning"
                code = "rate_limited" if passing else "usage_limit_reached"
            elif category == "limit":
                code = FROM_PROVIDER
            return Evidence(
                code=code, text=" ".join(str(failure[key]) for key in ("title", "details") if key in failure)
            )
    return None


def turn_usage(response: Json) -> Usage:
    """Count a turn's tokens. Cached tokens are input and thinking is output, each counted once."""
    tokens = given if isinstance(given := response.get("usage"), dict) else {}
    thinking = usage(tokens, (), ("thoughtTokens",)).output_tokens
    match response:
        case {"_meta": {"quota": {"token_count": {"input_tokens": int()} as counts}}}:
            # Gemini CLI's form. Its input includes the cached tokens, and no total includes its thinking.
            turn = usage(counts, ("input_tokens",), ("output_tokens",))
            turn.output_tokens += thinking
            return turn
    turn = usage(tokens, ("inputTokens", "cachedReadTokens", "cachedWriteTokens"), ("outputTokens",))
    if tokens.get("totalTokens") != turn.input_tokens + turn.output_tokens:  # else the output includes it already
        turn.output_tokens += thinking
    return turn
