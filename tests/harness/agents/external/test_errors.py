"""Whose fault it is when a client stops, by the events and logs that the real clients write."""

import json
from types import SimpleNamespace

import pytest

from tau_harness.agents.external import readers
from tau_harness.agents.external.acp_readers import session_failure, turn_usage
from tau_harness.agents.external.classify_error import deciding, fault_of, logged_error, raise_if_retrying
from tau_harness.agents.external.python_call import _causes
from tau_harness.errors import Unscored

HEAD = 'Traceback (most recent call last):\n  File "a.py", line 1, in f\n    retry_on_rate_limit()\n'
BUG, OUTAGE = f"{HEAD}KeyError: 'choices'\n", f"{HEAD}openai.APIConnectionError: Connection error.\n"
FROM = "\nThe above exception was the direct cause of the following exception:\n\n"
DURING = "\nDuring handling of the above exception, another exception occurred:\n\n"
NOISE = [
    "DEBUG 200 OK headers={'x-ratelimit-remaining-requests': '4999'}\n",
    "WARNING: rate limit hit, retrying in 1s\nINFO: retry succeeded\n",
    "Failed to export traces: Connection refused\n",
    "ERROR:openai.agents:[non-fatal] Tracing client error 401\n",
    "WARNING: maximum context length is near\n",
    "cache: connection refused, going on without it\n",
    f"Exception ignored in: <function Client.__del__>\n{HEAD}ConnectionResetError: reset\n",
    f"Exception in thread Thread-1:\n{HEAD}KeyError: 1\n",
]


@pytest.mark.parametrize("noise", NOISE)
@pytest.mark.parametrize(
    ("error", "who"),
    [
        (BUG, "agent"),
        (f"{HEAD}mine.GaveUp: no plan\n", "agent"),
        ("TypeError: Cannot read properties of undefined\n    at f (a.js:1:1)\n\nNode.js v22.1.0\n", "agent"),
        (OUTAGE, "nobody"),
        ("Error: request failed\n    at f (a.js:1:1) {\n  status: 529\n}\n\nNode.js v22.1.0\n", "nobody"),
    ],
)
def test_a_log_before_or_after_the_error_decides_nothing(noise, error, who):
    assert fault_of(logged_error(noise + error)).who == who
    if "succeeded" not in noise:  # after an error, that says that the client got over it
        assert fault_of(logged_error(error + noise)).who == who


@pytest.mark.parametrize(
    ("stream", "who"),
    [
        (f"{OUTAGE}{FROM}{HEAD}RuntimeError: the run failed", "nobody"),
        (f"{OUTAGE}{DURING}{BUG}", "agent"),
        (f"{BUG}{FROM}{HEAD}RuntimeError: a rate limit, perhaps", "agent"),
        (f"{OUTAGE}{BUG}", "agent"),
        (f"{OUTAGE}INFO: retry succeeded\ngiving up: no plan", "agent"),
        (f"{OUTAGE}fatal: no plan", "agent"),
        (f"{OUTAGE}Error: the run failed", "nobody"),
        (f"WARNING: attempt 1 failed\n{OUTAGE}Error: the model wrote no JSON", "agent"),
        (f"{HEAD}httpx.HTTPStatusError: Server error '503 Service Unavailable'\nFor more information check", "nobody"),
        (
            '  + Exception Group Traceback (most recent call last):\n  |   File "a.py", line 1\n'
            "  | ExceptionGroup: errors (1 sub-exception)\n  +-+---------------- 1 ----------------\n"
            '    | Traceback (most recent call last):\n    |   File "a.py", line 1\n    |     f()\n'
            "    | httpx.ReadTimeout\n    +------------------------------------\n",
            "nobody",
        ),
        ("rate limit hit\ngiving up: no plan", "agent"),
        ("Error: status 429, retrying", "agent"),
        ("Error: no cache\nYou've hit your session limit", "nobody"),
    ],
)
def test_only_the_error_that_ended_it_counts(stream, who):
    assert fault_of(logged_error(stream)).who == who


@pytest.mark.parametrize(
    "stream",
    [
        "WARNING: rate limit hit, retrying in 60s",
        "INFO:openai._base_client:Retrying request to /chat/completions in 8 seconds",
        'POST http://m/v1 "HTTP/1.1 429 Too Many Requests"\nPOST http://s/mcp "HTTP/1.1 200 OK"',
        'level=ERROR message="stream error" error.error="AI_APICallError: odd words"',
        "Attempt 3 failed. Retrying with backoff... _ApiError: odd\n    at f (a.js:1:1) {\n  status: 503\n}",
    ],
)
def test_time_spent_waiting_for_a_provider_is_unscored(stream):
    with pytest.raises(Unscored) as raised:
        raise_if_retrying(None, stream)
    assert raised.value.evidence


@pytest.mark.parametrize("stream", [*NOISE[:5], 'level=ERROR error="AI_APICallError: prompt is too long"'])
def test_a_harmless_log_does_not_excuse_running_out_of_time(stream):
    assert raise_if_retrying(None, stream) is None


def raised(name, message="", base=Exception, cause=None, **fields):
    error = type(name, (base,), fields)(message)
    error.__cause__ = cause
    return error


@pytest.mark.parametrize(
    ("error", "kind"),
    [
        (KeyError("rate_limit_exceeded"), "own error"),
        (AssertionError("Error code: 503"), "own error"),
        (ValueError("the rate limit of this card"), "unknown"),
        (raised("NoSuchKey", "status 429", KeyError), "own error"),
        (raised("Wrapped", "overloaded", cause=IndexError()), "own error"),
        (raised("Odd", "context length", status_code=429), "rate limit"),
        (raised("Odd", "service unavailable", status_code=400), "rejected request"),
        (raised("Odd", response=SimpleNamespace(status_code=502)), "outage"),
        (raised("ClientError", code=503), "outage"),
        (raised("RateLimitError", status_code=429, code="insufficient_quota"), "account limit"),
        (
            raised(
                "ClientError",
                "Model produced invalid sequence as part of ToolUse",
                response={"Error": {"Code": "ModelErrorException"}, "ResponseMetadata": {"HTTPStatusCode": 424}},
            ),
            "garbled call",
        ),
        (raised("UsageLimitExceeded", "usage limit of 50 requests"), "own error"),
        (SystemExit(503), "unknown"),
    ],
)
def test_an_exception_s_type_and_status_come_before_its_words(error, kind):
    assert fault_of(deciding(_causes(error))).kind == kind


def read(client, *events):
    return readers.READERS[client]("\n".join(map(json.dumps, events)))


def result(text, **fields):
    return {"type": "result", "subtype": "success", "is_error": True, "result": text, **fields}


REJECTED = {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "rateLimitType": "seven_day"}}


@pytest.mark.parametrize(
    ("events", "kind"),
    [
        ([result("You've hit your session limit · resets 3pm")], "account limit"),
        ([result("Odd words", api_error_status=429)], "rate limit"),
        ([result("Odd words", api_error_status=400, api_error="org_disabled_credential")], "account limit"),
        ([{"type": "assistant", "error": "billing_error"}, result("Odd words")], "account limit"),
        ([{"type": "assistant", "error": "oauth_org_not_allowed"}, result("Odd words")], "key"),
        ([REJECTED, result("Odd words")], "account limit"),
        ([REJECTED], "account limit"),
        ([REJECTED, {"type": "assistant"}, result("", subtype="error_max_turns")], "own error"),
        ([result("Odd words", terminal_reason="api_error")], "provider error"),
        ([result("Odd words", api_error_status=400, terminal_reason="prompt_too_long")], "overflow"),
        ([result("API Error: odd", terminal_reason="malformed_tool_use_exhausted")], "garbled call"),
        ([{"type": "assistant", "error": "max_output_tokens"}, result("API Error: odd")], "output limit"),
        ([result("API Error: odd", api_error_status=400)], "rejected request"),
    ],
)
def test_claude_code_s_fields_come_before_its_words(events, kind):
    assert fault_of(read("claude", *events).error).kind == kind


@pytest.mark.parametrize(
    ("message", "who"),
    [
        ("Selected model is at capacity. Please try a different model.", "nobody"),
        ("Your workspace is out of credits. Add credits to continue.", "nobody"),
        ("You hit your spend cap set in your workspace.", "nobody"),
        ("Error while reading the server response: eof", "nobody"),
        ("Your access token could not be refreshed. Please log out and sign in again.", "nobody"),
        ("Words of a later release", "nobody"),
        ("Codex ran out of room in the model's context window.", "agent"),
        ("Incomplete response returned, reason: max_output_tokens", "agent"),
        ("internal error; agent loop died unexpectedly", "agent"),
        ('{"error": {"type": "invalid_request_error", "message": "unexpected field"}}', "agent"),
    ],
)
def test_codex_s_errors(message, who):
    assert fault_of(read("codex", {"type": "turn.failed", "error": {"message": message}}).error).who == who


def step(reason):
    return {"type": "step_finish", "part": {"reason": reason, "tokens": {}}}


def failure(name, **data):
    return {"type": "error", "error": {"name": name, "data": {"message": "Odd words", **data}}}


@pytest.mark.parametrize(
    ("client", "event", "kind"),
    [
        ("gemini", {"type": "result", "error": {"type": "TerminalQuotaError", "message": "Odd"}}, "account limit"),
        ("gemini", {"type": "error", "message": "The model response was blocked due to safety settings."}, "filter"),
        ("gemini", {"type": "error", "message": "Model stream ended without a finish reason."}, "abort"),
        ("gemini", {"type": "error", "message": "Model stream ended with malformed function call."}, "garbled call"),
        ("gemini", {"type": "error", "message": "Loop detected, stopping execution"}, "own error"),
        ("opencode", failure("APIError", statusCode=402), "account limit"),
        ("opencode", failure("APIError", statusCode=400), "rejected request"),
        ("opencode", failure("APIError"), "provider error"),
        ("opencode", failure("ProviderAuthError"), "key"),
        ("opencode", failure("ContextOverflowError"), "overflow"),
        ("opencode", step("content-filter"), "filter"),
        ("opencode", step("unknown"), "outage"),
    ],
)
def test_the_errors_of_gemini_cli_and_opencode(client, event, kind):
    assert fault_of(read(client, event).error).kind == kind


def test_opencode_may_get_over_an_error():
    report = read("opencode", failure("ContextOverflowError"), {"type": "text", "part": {"text": "Hi"}}, step("stop"))
    assert (report.answer, report.error, report.recovered) == ("Hi", None, True)


@pytest.mark.parametrize(
    ("category", "actions", "title", "who"),
    [
        ("limit", [], "Odd words", "nobody"),
        ("limit", ["retry"], "Odd words", "nobody"),
        ("limit", ["new_session"], "API Error: odd", "agent"),
        ("access", ["login"], "Odd words", "nobody"),
        ("connection", ["retry"], "Odd words", "nobody"),
        ("service", ["retry"], "Odd words", "nobody"),
        ("service", ["retry"], "Prompt is too long", "agent"),
        ("request", [], "API Error: odd", "agent"),
        ("request", [], "Your ANTHROPIC_API_KEY belongs to a disabled organization", "nobody"),
    ],
)
def test_the_categories_of_the_acp_adapters(category, actions, title, who):
    failed = {"category": category, "actions": actions, "title": title}
    assert fault_of(session_failure({"_meta": {"jetbrains": {"air": {"sessionFailure": failed}}}})).who == who


@pytest.mark.parametrize(
    "words",
    ["Error: rate limit exceeded", "I renewed it.\nAPI Error: 529 Overloaded", "You've hit your session limit"],
)
def test_an_agent_does_not_escape_by_speaking_of_an_outage(words):
    assert readers.plain(words).answer == words
    assert read("claude", result(words, is_error=False)).answer == words


TOKENS = {"inputTokens": 100, "outputTokens": 10, "cachedReadTokens": 40, "thoughtTokens": 5}
QUOTA = {"quota": {"token_count": {"input_tokens": 100, "output_tokens": 10}}}


@pytest.mark.parametrize(
    ("response", "counts"),
    [
        ({"_meta": QUOTA}, (100, 10)),
        ({"usage": TOKENS | {"totalTokens": 110}, "_meta": QUOTA}, (100, 15)),  # Gemini CLI
        ({"usage": TOKENS | {"totalTokens": 150}}, (140, 10)),  # Codex
        ({"usage": TOKENS | {"totalTokens": 155}}, (140, 15)),
        ({"usage": None}, (0, 0)),
    ],
)
def test_cached_and_thinking_tokens_are_counted_once(response, counts):
    turn = turn_usage(response)
    assert (turn.input_tokens, turn.output_tokens) == counts


def test_gemini_cli_s_thinking_is_output():
    stats = {"total_tokens": 130, "input_tokens": 100, "output_tokens": 10}
    assert read("gemini", {"type": "result", "stats": stats}).usage.output_tokens == 30
