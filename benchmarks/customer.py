"""Time the scripted customer on hostile messages, at a tenth of the limit on messages and at the limit.

A ratio near 10 is linear, and one near 100 is quadratic. Run: python benchmarks/customer.py
"""

import time

import anyio

from tau_domains.generation.chance import Chance
from tau_domains.script import Fact, Request, Script
from tau_harness.users import mentions
from tau_harness.users.intents import hear
from tau_harness.users.scripted import ScriptedUser
from tau_server.limits import MAX_TEXT

UNITS = (
    *"!?. \n-*_$1,:(a'é不",
    *("1,", "1.", "$1 ", "1 ", "- a\n", "a:\n", "a? ", "? or ", "or ", "ok to ", "ok ", "i just ", "is it ", ", is "),
    *(
        "which ",
        "the new ",
        "from ",
        "not ",
        "only ",
        "can't ",
        "can't. ",
        "may 1 ",
        "please ",
        "cancel ",
        "have left ",
    ),
    *("HAT001 ", "HAT001 HAT002 ", "visa ending in ", "xcard", "do you mind? ", "yes or ", "is already shipped "),
)
FACT = Fact(say="Visa.", cues=["card"], right=["Visa"], wrong=["$*", "* Elm"], ranked=["HAT001 and HAT002"], limit=1)
SCRIPT = Script(requests=[Request(say=["Cancel it."], facts=[FACT])])


async def seconds(message: str) -> float:
    hear.cache_clear()
    mentions.tokens.cache_clear()
    user = ScriptedUser(SCRIPT, Chance(0))
    await user.reply("Hi!")
    started = time.process_time()
    await user.reply(message)
    return time.process_time() - started


async def main() -> None:
    rows = []
    for unit in UNITS:
        for form in ("{}x", "Please confirm {}x?", "Which would you like, $1 or {}x?"):
            tenth, whole = [await seconds(form.format(unit * (n // len(unit)))) for n in (MAX_TEXT // 10, MAX_TEXT)]
            rows.append((whole, whole / tenth, form.format(unit)))
    print(f"The slowest of {len(rows)} messages of {MAX_TEXT:,} characters:")
    for whole, ratio, text in sorted(rows, reverse=True)[:5]:
        print(f"{whole * 1000:6.0f} ms, {ratio:4.1f} times a tenth of it: {text!r}")


if __name__ == "__main__":
    anyio.run(main)
