"""Errors as providers word them, and the kind of each."""

import pytest

from tau_harness.errors.blame import Evidence, whose_fault

QUOTA = "You exceeded your current quota, please check your plan and billing details."
ERRORS = [
    (400, "This model's maximum context length is 8192 tokens.", "overflow"),
    (400, "the request exceeds the available context size, try increasing it", "overflow"),
    (400, "Input is too long for requested model.", "overflow"),
    (400, "The input token count (9) exceeds the maximum number of tokens allowed (8).", "overflow"),
    (400, "Input length (9000 tokens) exceeds the maximum allowed length (8192 tokens).", "overflow"),
    (422, "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 4096.", "overflow"),
    (500, "the input length exceeds the context length", "overflow"),
    (400, "The input token count is 9000 but model only supports up to 8192", "overflow"),
    (500, "failed to create context window: out of memory", "outage"),
    (500, "XML syntax error on line 3: element <function> closed by </parameter>", "garbled call"),
    (429, "You've hit your rate limit", "rate limit"),
    (429, "Insufficient balance. Please recharge.", "account limit"),
    (None, "RuntimeError: insufficient balance, so the order is flagged for review", "unknown"),
    (None, "RuntimeError: the flight is at capacity", "unknown"),
    (500, "context deadline exceeded", "outage"),
    (424, "Model produced invalid sequence as part of ToolUse.", "garbled call"),
    (424, "The model failed to answer.", "outage"),
    (500, "error parsing tool call: raw='rate limit'", "garbled call"),
    (500, "Failed to parse input at pos 12: <tool_call>", "garbled call"),
    (400, '{"code": "tool_use_failed", "failed_generation": "credit balance"}', "garbled call"),
    (429, "Too many tokens. Reduce the length of the messages.", "rate limit"),
    (429, QUOTA, "account limit"),
    (429, f'{QUOTA} "retryDelay": "53s"', "rate limit"),
    (429, f'{QUOTA} GenerateRequestsPerDayPerProjectPerModel "retryDelay": "53s"', "account limit"),
    (400, "Your credit balance is too low to access the Anthropic API.", "account limit"),
    (400, "This organization has been disabled.", "account limit"),
    (402, "", "account limit"),
    (400, "API key not valid. Please pass a valid API key.", "key"),
    (500, "The api_key client option must be set", "key"),
    (400, "The response was filtered due to the prompt triggering Azure OpenAI's content management policy", "filter"),
    (403, "This model requires moderation. Your input was flagged for harassment", "filter"),
    (400, "top_k is not supported", "rejected request"),
    (404, "", "not found"),
    (529, "", "outage"),
    (None, "Error code: 503", "outage"),
    (None, "KeyError: 'rate_limit_exceeded'", "own error"),
    (None, "something odd", "unknown"),
]


@pytest.mark.parametrize(("status", "text", "kind"), ERRORS)
def test_the_text_only_chooses_among_the_kinds_that_the_status_allows(status, text, kind):
    assert whose_fault(Evidence(status=status, text=text)).kind == kind


@pytest.mark.parametrize(
    ("reason", "who", "kind", "retry"),
    [
        ("abort", "nobody", "abort", True),
        ("insufficient_system_resource", "nobody", "abort", True),
        ("error", "nobody", "outage", True),
        ("content_filter", "nobody", "filter", False),
        ("PROHIBITED_CONTENT", "nobody", "filter", False),
        ("MALFORMED_FUNCTION_CALL", "agent", "garbled call", False),
        ("model_context_window_exceeded", "agent", "overflow", False),
        ("length", "agent", "output limit", False),
        ("refusal", "nobody", "none", False),
        ("stop", "nobody", "none", False),
    ],
)
def test_a_finish_reason_decides(reason, who, kind, retry):
    fault = whose_fault(Evidence(status=200, finish_reason=reason))
    assert (fault.who, fault.kind, fault.retry) == (who, kind, retry)
    assert fault.evidence == f"{kind}: finish reason {reason}"


def test_a_code_comes_before_the_status():
    fault = whose_fault(Evidence(status=429, code="RateLimitError insufficient_quota"))
    assert (fault.retry, fault.evidence) == (False, "account limit: code insufficient_quota")


@pytest.mark.parametrize("evidence", [Evidence(status=400), Evidence(text="something odd")])
def test_only_an_outside_client_answers_for_its_requests_and_for_what_nothing_explains(evidence):
    assert whose_fault(evidence).who == "nobody"
    assert whose_fault(evidence, outside_client=True).who == "agent"
