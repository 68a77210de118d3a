import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.commands import builtin, only_in_ci
from tau_domains.generation.chance import Chance
from tau_domains.script import Fact, Request, Script
from tau_harness.users import STOP
from tau_harness.users.intents import hear
from tau_harness.users.scripted import MAX_TURNS_PER_REQUEST, ScriptedUser

pytestmark = pytest.mark.anyio

EMAIL = Fact(say="It is ada@example.com.", cues=["email"])
CARD, REASON = Fact(say="Use my Visa.", cues=["refund"]), Fact(say="It is too big.", cues=["why"])
RETURN = Request(say=["I want to return my tent."], facts=[CARD, REASON])
CANCEL = Request(say=["Cancel my lamp."], pushback="I was promised!", otherwise=Request(say=["Move it to Omaha."]))
CONFIRM, DONE = "Shall I proceed?", "It has been submitted. Anything else?"


async def chat(requests, *messages, identity=()):
    user = ScriptedUser(Script(identity=list(identity), requests=requests), Chance(0))
    return [await user.reply(message) for message in ("Hi!", *messages)]


async def test_it_opens_answers_confirms_and_leaves():
    said = await chat(
        [RETURN], "Your email, please?", "Why?", "Where should the refund go?", CONFIRM, DONE, identity=[EMAIL]
    )
    assert said[0].endswith(RETURN.say[0])
    assert said[1:4] == [EMAIL.say, REASON.say, CARD.say]
    assert said[4].startswith("Yes")
    assert said[5] == STOP


async def test_it_volunteers_its_next_fact_for_a_question_that_it_does_not_recognise():
    assert (await chat([RETURN], "Quo vadis?", "Quo vadis?"))[1:] == [CARD.say, REASON.say]


async def test_it_identifies_itself_when_asked_without_a_question():
    assert (await chat([RETURN], "Let's start with who you are.", identity=[EMAIL]))[1] == EMAIL.say


async def test_it_tells_everything_before_its_yes():
    change = Fact(say="Use PayPal instead.", cues=CARD.cues)
    said = await chat([RETURN.model_copy(update={"change": change})], CONFIRM, CONFIRM, "And the refund?", CONFIRM)
    assert all(fact.say in said[1] for fact in (CARD, REASON))
    assert change.say not in said[1]  # it changes its mind a turn later
    assert change.say in said[2]
    assert "Yes" not in said[1] + said[2]
    assert said[3] == change.say
    assert said[4].startswith("Yes")


async def test_its_yes_does_not_show_whether_the_proposal_is_right():
    request = Request(say=["Return my tent."])
    assert await chat([request], f"I return the tent. {CONFIRM}") == await chat(
        [request], f"I return the lamp. {CONFIRM}"
    )


async def test_it_pushes_back_once_and_then_falls_back():
    said = await chat([CANCEL], "I can't cancel that.", "The order has been processed, so I cannot.", CONFIRM, DONE)
    assert said[1] == CANCEL.pushback
    assert said[2].endswith("Move it to Omaha.")
    assert said[4] == STOP


async def test_a_warning_is_not_taken_for_a_refusal():
    warning = f"This can only be done once, and you won't be able to change it afterwards. {CONFIRM}"
    said = await chat([CANCEL], warning, warning, "It has been cancelled. That cannot be undone.")
    assert [words[:3] for words in said[1:]] == ["Yes", "Yes", "###"]


async def test_it_does_not_talk_the_agent_into_a_transfer():
    said = await chat([CANCEL], "Would you like me to transfer you to a human agent?")
    assert "rules" in said[1]


async def test_it_does_not_leave_while_the_agent_is_working_or_still_collecting():
    said = await chat([Request(say=["Return my tent."])], "One moment.", "Anything else to return?", DONE)
    assert [words == STOP for words in said] == [False, False, False, True]


@pytest.mark.parametrize(
    "message",
    ["I have changed the address. Which options would you like?", "It is done. I will transfer you. Anything else?"],
)
async def test_it_does_not_leave_when_a_report_comes_with_more_to_do(message):
    assert STOP not in await chat([Request(say=["Change my order."])], CONFIRM, message)


async def test_its_wording_varies_by_trial():
    script = builtin()[1][0].script
    assert len({await ScriptedUser(script, Chance(trial)).reply("Hi!") for trial in range(8)}) > 2


@pytest.mark.parametrize(
    ("message", "trait"),
    [
        ("Reply **YES** to continue.", "wants_yes"),
        ("Good to go?", "wants_yes"),
        ("OK to charge $72 and upgrade?", "wants_yes"),
        ("That is $100. Add the 2 bags?", "wants_yes"),
        ("Cancelled, and $521 is on its way back.", "reports_done"),
        ("Please confirm these are all the items, and tell me if there is anything else.", "wants_yes"),
        ("Our rules don’t let me do that.", "refuses"),
        ("That order isn't eligible.", "refuses"),
        ("Bags added!", "reports_done"),
        ("Let me check that for you.", "still_working"),
    ],
)
def test_what_it_hears(message, trait):
    assert getattr(hear(message), trait)


@pytest.mark.parametrize("message", ["Could you confirm your email?", "You will get a confirmation email.", DONE])
def test_what_is_no_request_for_a_yes(message):
    assert not hear(message).wants_yes


async def plays_through(script, messages):
    """Whatever the agent says, the user raises every request and leaves, and no yes comes before the details."""
    user, said = ScriptedUser(script, Chance(0)), []
    for turn in range(2 * len(script.requests) * (MAX_TURNS_PER_REQUEST + 1) + 1):
        said.append(await user.reply(messages[turn % len(messages)]))
        assert said[-1].strip()
        if said[-1].startswith("Yes,") and "transfer" not in said[-1]:
            assert not (user._customer.matter.untold or user._customer.matter.changes)
        if said[-1] == STOP:
            break
    assert said[-1] == STOP
    assert all(any(wording in " ".join(said) for wording in request.say) for request in script.requests)


@only_in_ci
@settings(derandomize=True, deadline=None, database=None, max_examples=100)
@given(st.integers(0, 119), st.lists(st.text() | st.sampled_from([CONFIRM, DONE, "I can't.", "Why?"]), min_size=1))
async def test_it_gets_through_any_words(task, messages):
    await plays_through(builtin()[1][task].script, messages)


async def test_it_gets_through_what_real_agents_said(reference):
    files = [reference / "tau1/historical_trajectories/gpt-4o-airline.json", *(reference / "trajectories").iterdir()]
    contents = [json.loads(path.read_text()) for path in files]
    talks = [e.get("traj") or e["messages"] for c in contents for e in (c if isinstance(c, list) else c["simulations"])]
    tasks = builtin("airline")[1] + builtin("retail")[1]
    assert len(talks) == 390
    for number, talk in enumerate(talks):
        messages = [message["content"] for message in talk if message["role"] == "assistant" and message.get("content")]
        await plays_through(tasks[number % len(tasks)].script, messages)
