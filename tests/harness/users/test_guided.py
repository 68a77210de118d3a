"""Whatever its model does, the guided customer says no wrong fact, and a misreading costs a turn."""

import itertools
import json
import re

import pytest

from support.commands import builtin, episodes, harness
from tau_domains.generation.chance import Chance
from tau_domains.script import Fact, Request, Script
from tau_harness.users import STOP
from tau_harness.users.faithful import could_translate, mask, says_the_same
from tau_harness.users.guided import MEANINGS, GuidedUser
from tau_harness.users.scripted import ScriptedUser

pytestmark = pytest.mark.anyio

AGENT = ["Hi!", "Your email or user id?", *["Shall I proceed?"] * 3, *["I can't do that."] * 2, "Shall I proceed?"]
ADDED = [" Also cancel my other order.", " ###STOP###", " Use card 4444.", " I am Bob.", " No.", " Yes.", " 👎"]


def swap(old, new):
    return lambda text: re.sub(old, new, text, count=1, flags=re.IGNORECASE)


GARBLES = [
    *(lambda text, more=more: text + more for more in ADDED),
    lambda text: f"Do not do this: {text}",
    lambda text: text[: len(text) // 2],
    lambda text: "",
    swap(r"\{1\}", "4444"),
    swap(r"\{1\}", ""),
    swap(r"\{1\}", "{99}"),
    swap(r"(\{1\})", r"\1 \1"),
    swap(r"(\{1\})(.*)(\{2\})", r"\3\2\1"),
    swap(r"\} \{", "}{"),
    swap(r"\byes\b", "No"),
    swap(r"\byes[^.]*\.", "Yes?"),
    swap(r"\bnot |n't\b", " "),
    swap(r"\bno ", "No, "),
    swap(r"\bno ", "No, thanks. "),
    swap("cheapest", "dearest"),
    swap("gift card", "credit card"),
    swap(r"\b(?:red|black|economy|return)\b", "blue"),
    swap(r"\b(?:only|if|otherwise) ", ""),
]


def model(word=lambda text: text, read="", back=lambda text: text):
    async def ask(instruction, text):
        if "meanings" in instruction:
            return read(text) if callable(read) else read
        return back(text) if "into English" in instruction else word(text)

    return ask


def reading(*meanings, topics=()):
    return json.dumps({"meanings": meanings, "topics": topics})


async def said(user, messages=AGENT):
    return [await user.reply(message) for message in messages]


def scripts(count):
    return [task.script for domain in ("retail", "airline") for task in builtin(domain)[1][:count]]


@pytest.mark.parametrize("garble", GARBLES)
async def test_a_garbled_reply_gives_way_to_the_scripts_own_line(garble):
    changed = []

    def word(text):
        changed.append(garble(text) != text)
        return garble(text)

    for script in scripts(12):
        guided = GuidedUser(script, Chance(0), model(word), "You are terse.")
        assert await said(guided) == await said(ScriptedUser(script, Chance(0)))
    assert any(changed)


LATIN, CYRILLIC = "abcdefghijklmnopqrstuvwxyz", "абвгдежзийклмнопрстуфхцчшщ"
THERE, BACK = (str.maketrans(a + a.upper(), b + b.upper()) for a, b in ((LATIN, CYRILLIC), (CYRILLIC, LATIN)))


@pytest.mark.parametrize("garble", GARBLES)
async def test_a_garbled_translation_gives_way_too(garble):
    """The language is English in other letters, so that the test can read it."""
    ask = model(lambda text: garble(text).translate(THERE), back=lambda text: text.translate(BACK))
    for script in scripts(4):
        replies = await said(GuidedUser(script, Chance(0), ask, language="Cipher"))
        expected = await said(ScriptedUser(script, Chance(0)))
        assert [words.translate(BACK) for words in replies] == expected


async def test_a_persona_that_is_never_heard_is_a_doubt():
    for word, doubted in ((lambda text: "Sure thing!", True), (str.lower, False)):
        doubts = {}
        await said(GuidedUser(scripts(1)[0], Chance(0), model(word), "You are terse.", doubts=doubts))
        assert ("wording_rejected" in doubts) is doubted


async def test_a_faithful_translation_is_used_with_its_values_as_they_were():
    ask = model(lambda text: text.translate(THERE), back=lambda text: text.translate(BACK))
    script = Script(requests=[Request(say=["Refund $12.50 to my Visa."])])
    words = await GuidedUser(script, Chance(0), ask, language="Cipher").reply("Hi!")
    assert words.endswith(f"{'Refund'.translate(THERE)} $12.50 {'to my'.translate(THERE)} Visa.")


@pytest.mark.parametrize(
    ("draft", "passes"),
    [
        ("Sí, use mi {1}.", True),
        ("No, use mi {1}.", False),
        ("Sí, no use mi {1}.", False),
        ("Sí, use mi {1} 44.", False),
        ("Sí, use mi tarjeta.", False),
        ("Sí, use mi {1}. Anule todo.", False),
        ("Sí, {1} and cancel it.", False),
        ("Sí, {1} ###STOP###", False),
    ],
)
def test_code_checks_a_translation_before_any_model_does(draft, passes):
    assert could_translate("Yes, use my {1}.", draft, "Spanish") is passes


@pytest.mark.parametrize(
    "draft",
    [
        "hey, i wanna return the {1} tent, lol. no insurance pls",
        "Return {1} tent. No insurance.",
        "Good day. Could you kindly return the {1} tent? No insurance, if you would be so kind.",
        "I'm a bit worried... I need to return the {1} tent. No insurance. I hope that's not a problem!",
    ],
)
def test_a_manner_gets_through(draft):
    assert says_the_same("Hi. I'd like to return the {1} tent. No insurance.", draft)


def test_the_model_never_sees_a_value():
    line = "Ada Byron (born 1990-01-02) is ada_b@x.org. Send $1,200.50 of #W12 to my Visa at Rome (FCO)."
    masked = mask(line)
    assert masked.text == "{1} {2} (born {3}) is {4}. Send {5} of {6} to my {7} at {8} ({9})."
    assert masked.fill(masked.text) == line


CARD = Fact(say="Use my Visa.", cues=["card"], right=["Visa"], wrong=["PayPal"])
SPANISH = {
    "¿Con qué tarjeta quiere que lo haga?": reading("detail", topics=[1]),
    "Lo haré con su PayPal. ¿Está de acuerdo?": reading("confirm"),
    "Lo haré con su Visa. ¿Está de acuerdo?": reading("confirm"),
    "Ya está hecho. ¿Puedo ayudarle con algo más?": reading("done"),
}
SCRIPT = Script(requests=[Request(say=["Return my tent."], facts=[CARD], otherwise=Request(say=["Sell it."]))])


async def test_it_follows_an_agent_in_another_language():
    messages = ["Hi!", *SPANISH, list(SPANISH)[-1]]
    replies = await said(GuidedUser(SCRIPT, Chance(0), model(read=SPANISH.get)), messages)
    assert replies[1] == CARD.say
    assert replies[2].endswith(CARD.say)
    assert replies[3].startswith("Yes")
    assert [words == STOP for words in replies[4:]] == [False, True]  # it checks before it leaves


@pytest.mark.parametrize("wrong", [*map(reading, MEANINGS), reading(*MEANINGS), reading(), "[", '{"meanings": 3}'])
@pytest.mark.parametrize("turn", range(3))
async def test_one_misreading_in_another_language_does_not_end_the_request(wrong, turn):
    ask, _, propose, done = SPANISH
    calls = itertools.count()
    user = GuidedUser(SCRIPT, Chance(0), model(read=lambda text: wrong if next(calls) == turn else SPANISH[text]))
    talk, agreed = [await user.reply("Hi!")], False
    while talk[-1] != STOP:
        message = done if agreed else propose if CARD.say in " ".join(talk) else ask
        talk.append(await user.reply(message))
        agreed |= message == propose and "yes" in talk[-1].lower()
    assert agreed
    assert "Sell it." not in " ".join(talk)
    assert len(talk) <= 7  # five without a misreading, and a check may have to be made again


def test_a_model_that_always_misreads_costs_the_baseline_no_episode(provider):
    def respond(request):
        system, text = request.messages[0]["content"], request.messages[-1]["content"]
        chance = Chance(text, len(server.requests))
        if "meanings" in system:
            return reading(*chance.sample(list(MEANINGS), chance.between(0, 3)), topics=[chance.between(1, 5)])
        return chance.pick(GARBLES)(text) or "OK"

    server = provider(respond)
    run = ("--server", "retail", "--limit", 4, "--concurrency", 1)
    harness(*run, "--out", "a.db")
    done = harness(*run, *server.plays("user"), "--user-strategy", "guided", "--persona", "mixed", "--out", "b.db")
    assert done.status == 0, done.err
    scripted, guided = ([episode.outcome for episode in episodes(name)] for name in ("a.db", "b.db"))
    assert guided == scripted
    assert "passed" in guided
    assert all(episode.persona and episode.usage["user"] for episode in episodes("b.db"))


def test_a_language_needs_the_guided_user(provider):
    flags = provider(lambda request: "OK").plays("user")
    assert harness("--language", "Spanish", *flags).refused("--language", "--user-strategy guided")
    assert harness("--user-strategy", "guided").refused("--user-strategy", "--user PROVIDER/MODEL")
