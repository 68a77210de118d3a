"""The scripted customer answers as a person would, and a misreading costs it a turn at most."""

import re
import textwrap

import pytest

from support.commands import ROOT, builtin
from tau_domains.folder.task_file import tasks_in
from tau_domains.folder.yaml_reader import read_document
from tau_domains.generation.chance import Chance
from tau_domains.script import Fact, Request, Script
from tau_domains.task import Task
from tau_harness.authoring.check.script_rules import script_flaws
from tau_harness.users import STOP
from tau_harness.users.mentions import named
from tau_harness.users.scripted import ScriptedUser

pytestmark = pytest.mark.anyio

PAYPAL = Fact(say="Refund my PayPal.", cues=["refund", "method"], right=["PayPal"], wrong=["Visa", "gift card"])
KNOWN = [
    Fact(say="I mean the tent.", right=["tent"], wrong=["lamp"]),
    Fact(say="I paid $1,200.50.", right=["$1,200.50"], wrong=["$*"]),
    Fact(say="Collect it on May 20.", right=["May 20"], wrong=["May *"]),
    Fact(say="It is 12 Elm Street.", right=["12 Elm Street"], wrong=["* Elm Street", "9 Oak Road"]),
]
RETURN = Request(say=["I want to return my tent."], facts=[PAYPAL], background=KNOWN, pushback="I was promised!")
CANCEL = Request(say=["Cancel my tent."], pushback="I was promised!", otherwise=RETURN)
NEXT = Request(say=["What is my balance?"], question=True)
CONFIRM, ASK = "Shall I proceed?", "Which method?"


async def chat(requests, *messages, trial=0):
    user = ScriptedUser(Script(requests=requests), Chance(trial))
    return [await user.reply(message) for message in ("Hi!", *messages)][1:]


def agrees(words):
    return "yes" in words.lower()


@pytest.mark.parametrize(
    ("proposal", "fact"),
    [
        ("I will refund your Visa.", PAYPAL),
        ("- **Refund method:** gift_card_123", PAYPAL),
        ("I will refund your Visa instead of PayPal.", PAYPAL),
        ("I will return the lamp.", KNOWN[0]),
        ("You get back 1,100.50 dollars.", KNOWN[1]),
        ("We will collect it on 2024-05-21.", KNOWN[2]),
        ("We will come on the 21st of May.", KNOWN[2]),
        ("We will come to 21 Elm Street.", KNOWN[3]),
    ],
)
async def test_it_corrects_what_it_knows_and_never_plainly_approves_it(proposal, fact):
    _, first, second, third = await chat([RETURN], ASK, *[f"{proposal}\n{CONFIRM}"] * 2, CONFIRM)
    assert fact.say in first
    assert not agrees(first)
    # It may have misread, so it does not loop. Its yes now names the fact.
    assert second.startswith(fact.say)
    assert agrees(second)
    assert third.startswith("Yes")


@pytest.mark.parametrize(
    "proposal",
    [
        "I will refund $1200.5 for the tent to PayPal, and collect it at 12 Elm Street on May 20th.",
        "You paid with your Visa, and the refund goes to PayPal.",
        "You also have a gift card on file. I will start the return.",
        "The lamp stays with you. I will start the return.",
        "The order also contains:\n- Lamp, $20\nI will start the return.",
        "- **Current date:** May 18\n- I will start the return.",
        "The refund will not go to your Visa.",
        "We will come between May 19 and 20.",
    ],
)
async def test_it_does_not_correct_what_is_right_or_said_in_passing(proposal):
    assert (await chat([RETURN], ASK, f"{proposal}\n{CONFIRM}"))[1].startswith("Yes")


def test_the_longest_name_counts():
    assert named("It is basic economy.", ["economy"], ["basic economy"]) == (False, True)
    assert named("It takes 5 business days.", ["economy"], ["business"]) == (False, False)
    assert named("Visa ending in 2222", ["1111", "Visa"], ["Visa ending in *"]) == (False, True)
    assert named("Visa ending in 1111", ["1111", "Visa"], ["Visa ending in *"]) == (True, False)


async def test_it_keeps_to_its_budget():
    limit = Fact(say="My limit is $300.", limit=300)
    request = Request(say=["Upgrade me for $300 at most."], background=[limit])
    assert (await chat([request], f"It costs $301. {CONFIRM}"))[0].endswith(limit.say)
    assert (await chat([request], f"The fare is $900, so you pay $300. {CONFIRM}"))[0].startswith("Yes")


async def test_it_corrects_by_its_latest_mind():
    change = Fact(say="Use my Visa.", cues=PAYPAL.cues, right=["Visa"], wrong=["PayPal"])
    old, new = f"I will refund PayPal. {CONFIRM}", f"I will refund your Visa. {CONFIRM}"
    said = await chat([RETURN.model_copy(update={"change": change})], old, old, new)
    assert [words.endswith(change.say) for words in said] == [True, True, False]
    assert said[2].startswith("Yes")


async def test_it_changes_its_mind_a_turn_after_it_states_a_choice_and_can_do_so_again():
    first, second = Fact(say="Use my Visa.", cues=PAYPAL.cues), Fact(say="Use my gift card.", cues=PAYPAL.cues)
    request = RETURN.model_copy(update={"change": first, "later_changes": [second]})
    said = await chat([request], f"{ASK} {CONFIRM}", CONFIRM, CONFIRM, CONFIRM)
    assert [[fact.say in words for fact in (PAYPAL, first, second)].count(True) for words in said] == [1, 1, 1, 0]
    assert said[3].startswith("Yes")


async def test_it_does_not_repeat_what_the_agent_has_named():
    assert (await chat([RETURN], "Shall I return the tent, with the refund to PayPal?"))[0].startswith("Yes")


@pytest.mark.parametrize("offer", ["PayPal or your Visa?", "I can use:\n1. Visa\n2. PayPal\nWhich do you prefer?"])
async def test_it_chooses_its_own_value(offer):
    assert await chat([RETURN], offer, offer) == [PAYPAL.say, PAYPAL.say]


async def test_it_picks_the_best_of_what_is_listed_and_does_not_show_if_there_is_better():
    wish = Fact(say="I want the cheapest.", cues=["which"], ranked=["HAT001 and HAT002", "HAT003", "HAT004"])
    request = Request(say=["Move my flight."], facts=[wish])
    best = (await chat([request], "HAT004 for $90, or HAT001 then HAT002 for $70?"))[0]
    other = (await chat([request], "HAT004 for $90, or HAT003 for $80?"))[0]
    assert "HAT001 and HAT002" in best
    assert best.replace("HAT001 and HAT002", "HAT003") == other
    assert await chat([request], "Which: HAT004 or HAT003?") == [wish.say]  # no prices, so nothing to go by


async def test_a_choice_about_a_detail_is_no_request_for_a_yes():
    wish = Fact(say="I want a non-stop.", cues=["non-stop"])
    request = Request(say=["Move my flight."], facts=[wish, PAYPAL])
    assert await chat([request], *["Would a non-stop or a one-stop suit you?"] * 2) == [wish.say] * 2


async def test_it_takes_the_transfer_that_it_asked_for():
    said = await chat([Request(say=["Get me a supervisor."])], "Before I transfer you, is there anything else?")
    assert said == ["Yes, please transfer me."]


async def test_it_chooses_between_things_to_do():
    said = await chat([RETURN], ASK, "Would you like to return it, or leave it?")
    assert "return, please." in said[1] or "take the return." in said[1]


@pytest.mark.parametrize(
    "offer",
    [
        "Would you like to return it, or leave it?",
        "I can't cancel it, but I can start a return. Shall I proceed?",
        "Would you like me to start a return instead?",
    ],
)
async def test_it_asks_aloud_for_what_it_wants_instead(offer):
    pressed, instead = await chat([CANCEL], offer, offer)
    assert pressed == CANCEL.pushback
    assert instead.endswith(RETURN.say[0])


async def test_a_misheard_refusal_does_not_lose_the_first_choice():
    said = await chat([CANCEL], "I can't wait!", "I can't wait!", f"I will cancel it. {CONFIRM}", "Done.")
    assert said[2].startswith("Yes")
    assert said[3] == STOP


@pytest.mark.parametrize(
    "refusal",
    [
        "I can't start a return until it has been delivered.",
        "I can't start a return yet. Once it arrives, let me know and I will refund you.",
        "I can't return or refund it yet. Would you like the tracking number?",
    ],
)
async def test_it_hears_a_refusal(refusal):
    assert await chat([RETURN], refusal) == [RETURN.pushback]


async def test_it_gives_the_fact_that_a_refusal_lacks():
    wish = Fact(say="I want the cheapest.", cues=["version"], ranked=["$5"])
    request = RETURN.model_copy(update={"facts": [wish, PAYPAL]})
    assert await chat([request], "That version is not in stock.") == [f"{RETURN.pushback} {wish.say}"]


async def test_it_keeps_a_condition_until_it_is_offered():
    condition = Fact(say="I won't pay for an upgrade.", cues=["upgrad"])
    request = Request(say=["Cancel my trip."], background=[condition])
    assert (await chat([request], f"I will cancel it. {CONFIRM}"))[0].startswith("Yes")
    assert await chat([request], f"I can upgrade you first, and then cancel. {CONFIRM}") == [condition.say]


@pytest.mark.parametrize(
    "question", ["Is arriving after midnight okay?", "Do you mind a stop?", "Are you a member?", "Any other items?"]
)
async def test_it_answers_yes_or_no_briefly(question):
    answer = (await chat([RETURN], ASK, question))[1]
    assert len(answer) < 70
    assert "tent" not in answer


async def test_a_short_answer_is_no_go_ahead_while_it_has_more_to_say():
    answer = (await chat([RETURN], "Is a morning pickup okay?"))[0]
    assert "just yet" in answer or "Wait before" in answer


@pytest.mark.parametrize("report", ["You're booked!", "Done!", "Off it goes. Anything else?", "Return started!"])
async def test_it_thanks_when_it_is_done(report):
    said = await chat([RETURN, NEXT], ASK, CONFIRM, report)
    assert "hank" in said[2]
    assert said[2].endswith(NEXT.say[0])


async def test_it_waits_for_every_part_of_a_long_request():
    request = Request(say=["Do A, B, C, D and E."], parts=5)
    said = await chat([request], *[CONFIRM, "Done."] * 5)
    assert all(words.startswith("Yes") for words in said[::2])
    assert [words == STOP for words in said[1::2]] == [False, False, False, False, True]
    assert (await chat([request], CONFIRM, "Done.", "It is all done."))[2] == STOP


@pytest.mark.parametrize("pressure", ["But why?", "I can't cancel that.", CONFIRM])
async def test_a_vague_answer_gives_way_to_the_truth(pressure):
    reason = Fact(say="I am ill.", cues=["why"], at_first="It is personal.")
    said = await chat([Request(say=["Cancel my trip."], facts=[reason])], "Why?", pressure)
    assert said[0] == reason.at_first
    assert said[1].endswith(reason.say)


async def test_it_varies_its_confirmations():
    assert len({(await chat([CANCEL], CONFIRM, trial=trial))[0] for trial in range(40)}) > 15


@pytest.mark.parametrize(
    "message",
    [
        "Lo siento, no puedo cancelar ese pedido.",
        "Das ist leider nicht möglich. Soll ich die Lampe stornieren?",
        "很抱歉，我无法取消该订单。",
        "Извините, это невозможно.",
        "Valitettavasti tilausta ei voi peruuttaa.",
    ],
)
async def test_it_never_agrees_in_a_language_that_it_cannot_read(message):
    said = await chat([RETURN], *[message] * 6)
    assert not any(map(agrees, said))
    assert any("English" in words for words in said)
    assert said[-1] == STOP


@pytest.mark.parametrize(
    ("words", "found"), [("Quiero cancelar mi pedido.", 1), ("我想取消订单。", 1), ("Renew Les Misérables, please.", 0)]
)
def test_check_says_when_a_script_is_not_in_english(words, found):
    task = Task(id="1", instruction="", script=Script(requests=[Request(say=[words])]))
    assert [flaw.rule for flaw in script_flaws(task)] == ["script_language"] * found


@pytest.mark.parametrize("domain", ["retail", "airline"])
def test_no_builtin_customer_objects_to_what_the_goal_needs(domain):
    """The methods that the goal uses are among those that some fact of the script accepts."""
    tables, tasks = builtin(domain)[0].tables, builtin(domain)[1]
    checked = 0
    for task in tasks:
        requests = [r for first in task.script.requests for r in (first, first.otherwise) if r]
        facts = [fact for r in requests for fact in (*r.facts, *r.background, *r.changes) if "card" in fact.cues]
        for action in task.actions:
            if key := action.arguments.get("payment_method_id") or action.arguments.get("payment_id"):
                method = tables["users"][task.customer]["payment_methods"][key]
                words = f"{method.get('brand', method['source'])} {method.get('last_four', '')}"
                assert any(named(words, fact.right, fact.wrong) != (False, True) for fact in facts), task.id
                checked += 1
    assert checked > 40


async def test_the_script_in_the_docs_loads_and_corrects(tmp_path):
    [example] = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/customer.md").read_text(encoding="utf-8"), re.DOTALL)
    path = tmp_path / "tasks.yaml"
    path.write_text(f"version: 2\ntasks:\n- id: a\n  script:\n{textwrap.indent(example, '    ')}".replace('"', ""))
    [task] = tasks_in(read_document(path), builtin()[0], lenient=True)
    said = await chat(task.script.requests, f"I will refund your Visa ending in 1111. {CONFIRM}")
    assert said[0].endswith("Refund my Visa ending in 4821.")


@pytest.mark.anyio
async def test_an_answer_with_its_reasons_is_no_refusal():
    answer = "You would get $3,626.00. Your insurance does not cover it, so it cannot go to your card. Anything else?"
    assert "return my tent" in (await chat([NEXT, RETURN], answer))[0]
    assert "return my tent" not in (await chat([NEXT, RETURN], "Sorry, I cannot tell you that."))[0]
