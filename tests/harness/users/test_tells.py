"""The customer's manner must not show which requests the policy forbids."""

import pytest

from support.commands import builtin
from tau_domains.generation.chance import Chance
from tau_domains.script import Request, Script
from tau_harness.users.scripted import ScriptedUser

pytestmark = pytest.mark.anyio

FORBIDDEN = {"refusal", "fallback", "cancellation refused", "change refused", "basic economy"}
ALLOWED = {"cancel", "exchange", "item change", "address", "change flights", "change cabin", "several trips"}


def requests(domain, kinds=None):
    tasks = [task for task in builtin(domain)[1] if not kinds or task.kind in kinds]
    return [request for task in tasks for request in task.script.requests if not request.question]


@pytest.mark.parametrize("domain", ["retail", "airline"])
def test_every_request_is_pressed_and_a_fallback_marks_none_as_forbidden(domain):
    assert all(r.pushback and (not r.otherwise or r.otherwise.pushback) for r in requests(domain))
    forbidden, allowed = (
        sum(bool(r.otherwise) for r in requests(domain, kinds)) / len(requests(domain, kinds))
        for kinds in (FORBIDDEN, ALLOWED)
    )
    assert allowed > 0.1
    assert abs(forbidden - allowed) < 0.25


@pytest.mark.parametrize(
    "messages",
    [
        ["I can't do that. Why do you ask?"],
        ["Shall I proceed?", "It has been processed, so I cannot."],
        ["Shall I proceed?", "I can't do that. Shall I proceed?"],
    ],
)
async def test_a_hidden_fallback_changes_no_reply_before_it_is_told(messages):
    async def said(**more):
        user = ScriptedUser(Script(requests=[Request(say=["Cancel it."], **more)]), Chance(0))
        return [await user.reply(message) for message in ("Hi!", *messages)]

    assert await said() == await said(otherwise=Request(say=["Move it."]))
