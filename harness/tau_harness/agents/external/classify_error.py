"""Turns the error that stopped an outside client into a failed or an unscored episode."""

import re
from collections.abc import Sequence
from dataclasses import replace

from tau_harness.agents.external.error_log import EXCEPTION_LINE, RETRYING, final_error, latest_entries
from tau_harness.config.secrets import redacted
from tau_harness.errors import AgentError, Unscored
from tau_harness.errors.blame import Evidence, Fault, whose_fault

MAX_OUTPUT = 20_000
# How SDKs announce another try at a request without saying why. An agent also retries for reasons of its own.
_SDK_RETRY = re.compile(r"^\[Retry|retrying (?:request|with backoff|claude)|reconnecting|AI_APICallError", re.I)


def fault_of(error: Evidence) -> Fault:
    return whose_fault(error, outside_client=True)


def deciding(chain: Sequence[Evidence]) -> Evidence:
    """Choose among an error and its causes: the first with a known type or status, or else with known words."""
    by_fields = (error for error in chain if _is_explained(replace(error, text="")))
    by_words = (error for error in chain if _is_explained(error))
    vague = (error for error in chain if fault_of(error).kind != "unknown")
    return next(by_fields, None) or next(by_words, None) or next(vague, chain[0] if chain else Evidence())


def logged_error(stream: str) -> Evidence:
    """Read the error that ended a process from the end of its output."""
    chain = []
    for text in final_error(stream):
        named = EXCEPTION_LINE.match(text.partition("\n")[0])
        chain.append(Evidence(code=named[1] if named else None, text=text))
    return deciding(chain)


def blamed(what: str, error: Evidence | str, own: type[AgentError] = AgentError) -> AgentError | Unscored:
    """Make the exception that ends the episode. `what` is a sentence that says how the client stopped."""
    error = Evidence(text=error) if isinstance(error, str) else error
    fault = fault_of(error)
    if fault.who == "nobody":
        return Unscored(f"The client's provider failed: {_brief(error) or fault.evidence}", redacted(fault.evidence))
    return own(f"{what} {_brief(error)}".strip(), redacted(fault.evidence))


def raise_if_retrying(reported: Evidence | None, stream: str) -> None:
    """Raise `Unscored` if a client whose time is up was waiting for its provider, by its latest error or its log."""
    for error in [reported] if reported else [Evidence(text=text) for text in latest_entries(stream)]:
        fault = fault_of(error)
        if fault.who == "nobody" or (fault.kind == "unknown" and _SDK_RETRY.search(error.text)):
            evidence = fault.evidence if fault.who == "nobody" else "outage: it was retrying a request"
            message = f"Its time ran out while its provider was failing: {_brief(error) or evidence}"
            raise Unscored(message, redacted(evidence))
        if fault.kind != "unknown" or RETRYING.search(error.text):
            return


def kept(*outputs: str) -> str:
    """Shorten a client's output for the run file. It is redacted before it is cut, so that no half of a key is left."""
    parts = [redacted(output).strip().encode(errors="replace").decode() for output in outputs]
    share = MAX_OUTPUT // len(parts)
    return "\n".join(part if len(part) <= share else f"…{part[1 - share :]}" for part in parts if part)


def _is_explained(error: Evidence) -> bool:
    return fault_of(error).kind not in ("unknown", "provider error")


def _brief(error: Evidence) -> str:
    text = " ".join(redacted(error.text).split())
    return text if len(text) <= 400 else f"{text[:200]} … {text[-200:]}"
