"""The finish reasons, codes, statuses and words by which providers and clients report each kind of fault."""

import re
from typing import Literal

Kind = Literal[
    "none",
    "overflow",
    "garbled call",
    "output limit",
    "own error",
    "filter",
    "abort",
    "rate limit",
    "account limit",
    "key",
    "not found",
    "outage",
    "provider error",
    "rejected request",
    "unknown",
]


def _table(names: dict[Kind, str]) -> dict[str, Kind]:
    return {name: kind for kind, listed in names.items() for name in listed.split()}


def plain_code(code: str) -> str:
    """Give `openai.RateLimitError`, `rate_limit_error` and `rateLimit` one spelling."""
    return re.sub(r"[^a-z]", "", code.rpartition(".")[2].lower()).removesuffix("error").removesuffix("exception")


# `refusal` is not here: a model's own refusal is its reply.
FINISH_REASONS = _table(
    {
        "overflow": "model_context_window_exceeded model_length context_length_exceeded error_limit",
        "output limit": "length max_tokens max_output_tokens repetition",
        "garbled call": """malformed_function_call unexpected_tool_call too_many_tool_calls malformed_tool_use
            malformed_model_output malformed_response""",
        "filter": """content_filter content_filtered guardrail_intervened sensitive error_toxic safety recitation
            language blocklist prohibited_content spii model_armor jailbreak image_safety image_prohibited_content
            image_recitation escalation""",
        "abort": """abort aborted cancelled canceled user_cancel interrupted preempted timeout time_limit unload
            insufficient_system_resource engine_overloaded""",
        "rejected request": "missing_thought_signature",
        "outage": "error network_error server_error failed other",
    }
)

# Codes that say more than the status that they come with, as `plain_code` spells them.
CODES = _table(
    {
        "overflow": """contextlengthexceeded contextwindowexceeded exceedcontextsize contextoverflow
            contextwindowoverflow modelcontextwindowexceeded prompttoolong tokenslimitreached contextexhausted
            blockinglimit rapidrefillbreaker""",
        "garbled call": """toolusefailed malformedfunctioncall outputparsefailed invalidtoolgeneration modelbehavior
            unexpectedtoolcall malformedtooluseexhausted incompletetoolcall""",
        "output limit": "maxoutputtokens messageoutputlength maxtokensreached maxtokensexceeded lengthfinishreason",
        "own error": """maxturns maxturnsexceeded errormaxturns graphrecursion fatalturnlimited errormaxbudgetusd
            sessionbudgetexceeded noresponsetext thinkingonlyresponse""",
        "filter": """contentfilter contentpolicyviolation responsibleaipolicyviolation datainspectionfailed
            contentfilterfinishreason cyberpolicy misalignmentpolicyviolation safetyblocked recitationblocked
            otherblocked""",
        "account limit": """insufficientquota usagelimitreached usagenotincluded billing billinghardlimitreached
            billingnotactive insufficientbalance insufficientcredits budgetexceeded exceededcurrentquota arrearage
            terminalquota accountdeactivated organizationdeactivated accessterminated accountonhold
            orgdisabledcredential usagelimitexceeded freeusagelimit""",
        "key": """invalidapikey authentication authenticationfailed expiredtoken nocredentials providerauth
            oauthorgnotallowed verificationrequired cloudcredential fatalauthentication loadapikey""",
        "abort": "nofinishreason",
        "not found": "providermodelnotfound modelnotfound deploymentnotfound",
        "rate limit": "ratelimit ratelimitexceeded ratelimited throttling toomanyrequests retryablequota",
    }
)
# Codes that say no more than a status would.
BROAD_CODES = _table(
    {
        "rate limit": "resourceexhausted",
        "key": "unauthorized unauthenticated unrecognizedclient",
        "outage": """overloaded serveroverloaded server internalserver serviceunavailable badgateway modeltimeout
            modelnotready modelstream deadlineexceeded apiconnection apitimeout connect connection connectionrefused
            connectionreset connectionaborted clientconnector endpointconnection remoteprotocol serverdisconnected
            remotedisconnected incompleteread chunkedencoding readtimeout writetimeout connecttimeout pooltimeout
            read write proxy gai transportlost""",
        "rejected request": "badrequest invalidrequest unprocessableentity",
    }
)

# Codes that say only that a request to the provider failed.
VAGUE_CODES = _table({"provider error": "api aiapicall modelapi"})


def kind_of_status(status: int) -> Kind:
    if status in (408, 409, 424, 425, 498, 499) or status >= 500:
        return "outage"
    if status == 451:
        return "filter"
    known: dict[int, Kind] = {401: "key", 402: "account limit", 403: "key", 404: "not found", 407: "key"}
    return "rate limit" if status == 429 else known.get(status, "rejected request")


# What else a status can stand for, in order. Ollama and llama.cpp answer 500 to a garbled call, Bedrock 424,
# and Anthropic 400 to an empty account.
NARROWER: dict[Kind, tuple[Kind, ...]] = {
    "rate limit": ("account limit",),
    "key": ("account limit", "filter"),
    "outage": ("garbled call", "overflow", "account limit", "filter", "key"),
    "rejected request": ("garbled call", "overflow", "account limit", "filter", "key", "not found", "rate limit"),
}

# Whole phrases, since an agent has quotas and unauthorized refunds of its own to speak of. A space stands for
# `_` or `-` too, so that `rate limit` also finds `rate_limit`.
_PHRASES: dict[Kind, tuple[str, ...]] = {
    "garbled call": (
        r"tool use failed|tool call validation failed|failed to call a function|output parse failed",  # Groq
        r"(?:failed to|error|could not|unable to) pars\w{1,3} (?:the )?(?:tool|function) call",  # Ollama, llama.cpp
        r"failed to parse input at pos|does not match the expected .{0,30}format",  # llama.cpp
        r"malformed (?:function|tool) (?:call|use)|invalid sequence as part of tool ?use",  # Gemini, Bedrock
        r"model (?:produced|generated) (?:an )?invalid (?:content|tool|function)|invalid tool generation",
        r"unexpected tokens remaining in message header|HarmonyError|unexpected token \d+ while expecting",  # vLLM
        r"xml syntax error on line|now finding less tool calls|no tool calls or response was generated",
        r"failed to generate (?:a )?(?:valid )?(?:tool|function) call",
        r"tool choice is none, but model called|tool call could not be parsed",
    ),
    "overflow": (
        # A server that runs out of memory speaks of its context too, so the word alone is not enough.
        r"(?:exceed|longer|larger|greater|room|beyond|fit|reach|overflow).{0,99}context.?(?:length|window|size|limit)",
        r"context.?(?:length|window|size|limit).{0,60}(?:exceed|overflow|full|reached|too (?:long|large|small))",
        r"context.?overflow|maximum (?:context|prompt length|model length|input length)|too many total text bytes",
        r"(?:input|prompt) tokens?(?: count| length)? .{0,30}(?:exceed|too long|only supports)",
        r"(?:prompt|input|conversation) (?:is |was )?too (?:long|large)|model token limit|context shift is disabled",
        r"exceeds the maximum number of tokens|reduce the length of the (?:messages|prompt)|max (?:model|seq) len",
        r"too many (?:input )?tokens[:.]|too many input tokens|range of input length should be",
        r"tokens \+ .max new tokens. must be|.inputs. must have less than|exceeds? (?:the )?max(?:imum)? length",
        r"input length .{0,40}exceeds|prompt token count of \d+ exceeds|current length is \d+ while limit",
        r"more than max tokens allowed",
        r"total (?:message )?(?:tokens?|size) .{0,40}exceed|max.tokens must be at least 1, got -",
    ),
    "output limit": (r"output token max|response was truncated because it exceeded",),
    "own error": (
        r"empty response(?! from)|no final response text|max(?:imum)? (?:session |number of )?turns|loop detected",
        r"agent loop died|token budget exhausted|^fatal error: (?!.*(?:connect|network))|^sandbox error",  # Codex
    ),
    "account limit": (
        r"insufficient (?:quota|credits)|your credit balance is too low|^credit balance is too low|out of credits",
        r"\byou(?:.ve|.have)? (?:hit|reached) your (?!rate|concurr|request).{0,40}(?:limit|cap|budget)\b",
        r"usage limits?\b|out of (?:extra )?usage|(?:session|weekly|5-hour) limit reached",
        r"(?:organization|usage allocation) has been (?:disabled|deactivated|suspended)|disabled organization",
        r"seat type doesn.t include|requires usage credits|to use codex with your chatgpt plan",
        r"quota exceeded. check your plan|exceeded your current quota|exhausted your .{0,20}quota",
    ),
    "filter": (
        r"content (?:filter|management policy|policy violation)|ResponsibleAIPolicyViolation|our safety system",
        r"violat\w{1,3} our usage polic|data inspection failed|content exists risk|violated guardrail",
        r"blocked due to (?:safety|recitation|other policy)",
    ),
    "key": (
        r"\b(?:unauthori[sz]ed|unauthenticated)\b(?!\s\w)|authentication.?(?:error|failed|required)",
        r"not logged in|/login\b|(?:access|oauth|refresh|security) token .{0,40}(?:refreshed|expired|revoked|invalid)",
        r"(?:invalid|incorrect|missing|expired|no)\W(?:\w{1,12} )?(?:x-)?api.?key|api key client option",
        r"api.?key (?:is |was )?(?:not valid|not set|not found|invalid|missing|expired|required)",
        r"(?:locate|load|missing|invalid|default) credentials",
    ),
    "not found": (r"model not found|\bmodel\b.{0,99}\b404\b|\b404\b.{0,99}\bmodel\b|issue with the selected model",),
    "rate limit": (
        r"(?<![\w-])rate.?limit(?:s|ed|ing)?(?![\w-])|too many requests|resource.?exhausted",
        r"quota (?:exceeded|exhausted)|QuotaE(?:rror|xceeded)",
        r"\bthrottled\b(?!\s\w)|exceeded your current quota|exhausted your capacity",
    ),
    "abort": (r"stream ended without a finish reason|unknown finish reason",),
    "outage": (
        r"no capacity available|socket connection was closed|stream idle timeout",
        r"\boverloaded\b(?!\s\w)|high demand|model is at capacity|internal.?server.?error|bad.?gateway|gateway.?time",
        r"service.?unavailable|connect(?:ion)?.?(?:error|refused|reset|failed|timeout)|network.?error",
        r"(?:cannot|unable to|failed to) connect\b(?!\s(?!to\b)\w)|(?:stream|server) disconnected",
        r"error sending request|name resolution|request timed out|error while reading the server response",
    ),
    "provider error": (r"\bAPI.?Error\b",),
}
# An agent's own code could say these of a customer, so they count only beside a provider's status or code.
_AFTER_A_STATUS: dict[Kind, tuple[str, ...]] = {
    "account limit": (
        r"insufficient (?:balance|credit|funds)|credit balance|budget has been exceeded|key limit exceeded",
        r"(?:monthly|daily|spend(?:ing)?|hard) (?:limit|cap) (?:has been )?(?:reached|exceeded)",
        r"(?:organization|account|workspace) (?:has been|is|was) (?:disabled|deactivated|suspended)",
        r"(?:requests|tokens).?per.?day|request too large for .{0,200}per min",
    ),
    "filter": (r"flagged (?:for|by|as) |(?:prohibited|inappropriate) content|blocked by .{0,30}(?:guardrail|safety)",),
}


def _compiled(rows: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(rows).replace(" ", r"[\s_-]"), re.I)


WORDS = {kind: _compiled(rows) for kind, rows in _PHRASES.items()}
_MORE_WORDS = {kind: _compiled(rows) for kind, rows in _AFTER_A_STATUS.items()}
# Gemini words its limit for a minute just as OpenAI words an empty account.
_FOR_A_MINUTE = re.compile(r"retry.?delay|retry in|per.?minute|resource.exhausted|gemini-api", re.I)
_FOR_A_DAY = re.compile(r"per.?day", re.I)


def words_for(kind: Kind, text: str, *, after_status: bool = False) -> str:
    """Find the words in the text that show this kind of fault, if any."""
    found = WORDS[kind].search(text)
    if not found and after_status and kind in _MORE_WORDS:
        found = _MORE_WORDS[kind].search(text)
    if not found:
        return ""
    passing = "current quota" in found[0] and _FOR_A_MINUTE.search(text) and not _FOR_A_DAY.search(text)
    return "" if passing and kind == "account limit" else found[0][:60]


# A bare number is no status: amounts and ids look the same.
PRINTED_STATUS = re.compile(
    r"""(?:status|http|(?<!key)error|code(?=\\?["'=]))(?:.?code|/[\d.]{1,3})?
    [\s"':=(\\]{1,6}(4[0-2]\d|5[0-3]\d)\b(?![.,]\d)
    |\b([45]\d\d)\W{1,3}(?:unauthori[sz]ed|forbidden|rate|too\ many|payment\ required|bad\ request)""",
    re.I | re.X,
)
# Names that only a program writes: `rate_limit_error`, `ReadTimeout`, `RESOURCE_EXHAUSTED`.
PRINTED_CODE = re.compile(r"\b(?:[A-Za-z]+(?:_[A-Za-z]+)+|[A-Z]+[a-z]+(?:[A-Z][a-z]+)+)\b")
NETWORK_FAILURE = re.compile(r"\bE(?:CONNRE[A-Z]+|NOTFOUND|TIMEDOUT|AI_AGAIN)\b|fetch failed|socket hang up")
LEADING_TYPE = re.compile(r"\W{0,9}(?:\w{1,40}\.){0,9}(\w{1,40}(?:Error|Exceeded))\b")
# Nothing in the message of these can point to a provider.
BUGS = {
    *(f"{name}Error" for name in ("Key", "Index", "Attribute", "Name", "UnboundLocal", "Assertion", "ZeroDivision")),
    *(f"{name}Error" for name in ("Recursion", "Reference", "Range", "Validation", "NotImplemented", "FileNotFound")),
    *(f"{name}Error" for name in ("Import", "ModuleNotFound")),
    "UsageLimitExceeded",  # pydantic-ai's own limit on requests. With a small u, it is Codex's limit on a plan.
}
# These may pass on a provider's status or code, but their words are those of the agent's own code.
IN_OWN_WORDS = {f"{name}Error" for name in ("Value", "Type", "Lookup", "Permission", "Syntax", "JSONDecode")}
