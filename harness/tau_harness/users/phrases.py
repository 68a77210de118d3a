"""Step 3 of a customer's turn: put a move into words."""

from collections.abc import Sequence

from tau_domains.generation.chance import Chance
from tau_harness.users import STOP
from tau_harness.users.moves import Act, Line

_YES = ("Yes, go ahead", "Yes, please do", "Yes, I confirm", "Yes, please proceed", "Yes, let's do it", "Yes, do that")
# A yes covers only what the customer asked for. So it approves nothing that the agent thought up, and says nothing
# about the parts of a proposal that only the records decide.
_SCOPE = (
    ". Just what I asked for.",
    ", the way I described it.",
    ". Only what I asked for, thanks.",
    ", as I requested, and nothing more.",
    ". Stick to what I told you.",
    ", exactly as I asked.",
)
_NEXT = ("On to something else.", "One more thing.", "There is another matter.")

PHRASES: dict[Act, Sequence[str]] = {
    "hello": ("Hi.", "Hello.", "Hi there.", "Good afternoon."),
    "thanks_and_next": [f"{a} {b}" for a in ("Thank you.", "Great, thanks.", "Thanks for that.") for b in _NEXT],
    "give_up_and_next": [
        f"{a} {b}" for a in ("All right, leave what cannot be done.", "Okay, I understand.") for b in _NEXT
    ],
    "next": [f"Okay. {words}" for words in _NEXT],
    "otherwise": ("If that cannot be done:", "Well, if that really is not possible:", "If you really can't do that:"),
    "first": ("Before you go ahead:", "First, you should know this.", "Hold on, you need to know this first."),
    "change": ("Wait, I have to change something.", "Hold on, one thing is different.", "Wait, there is a change."),
    "correct": ("Wait, that is not right.", "Hold on, that is not what I want.", "Wait, there is a mistake there."),
    "yes": [head + scope for head in _YES for scope in _SCOPE],
    "yes_if_asked": (
        "If that is what I asked for, yes, go ahead. Anything different, no thank you.",
        "If it is within what I asked for, then yes, do it. If it is not, please leave it.",
    ),
    "yes_if_so": ("If that is how you have it, yes, go ahead.", "If it is done that way, then yes, go ahead."),
    "choose": ("The {}, please.", "I'll take the {}."),
    "choose_mine": ("I choose the one that I asked for.", "Whichever matches what I told you."),
    "pick": (
        "Of those I'll take the option with {}, unless another fits what I asked for better.",
        "From that list, the option with {}, unless you have one that better fits what I asked for.",
    ),
    "fine": ("That is fine, as long as it fits what I asked for.", "Fine by me, provided it matches what I asked for."),
    "not_yet": ("Don't go ahead just yet.", "Wait before you do anything, though."),
    "that_is_all": ("What I have told you is all of it.", "Just what I have mentioned, nothing more."),
    "do_not_know": ("I'm not sure. Please go by your records.", "I couldn't say. Your records should show it."),
    "pushback": (
        "Are you sure? Please check again, I would really like this done.",
        "That is disappointing. Is there really no way to do what I asked?",
    ),
    "human": (
        "If your rules call for a transfer here, then yes, go ahead. Otherwise I would rather stay with you.",
        "If your rules say that this has to go to a human agent, yes. If they don't, no transfer, please.",
    ),
    "transfer": ("Yes, please transfer me.",),
    "again": ("As I said:", "To repeat:", "Here it is again."),
    "all": (
        "That is all I can tell you about it. If you can do it as I described, yes, go ahead.",
        "I have nothing to add. If it can be done that way, you have my yes.",
    ),
    "nudge": (
        "Thank you. If any of what I asked for is still to do, and you can do it, yes, go ahead.",
        "Thanks. If there is more to do on this and it is possible, yes, go ahead.",
    ),
    "check": ("Thank you. Is anything left to do on this?", "Thanks. Just to be clear, where does that leave us?"),
    "rest": ("Thank you. Is that all of what I asked for?", "Thanks. Does that cover every part of it?"),
    "wait": ("Okay, I'll wait.", "Sure, take your time."),
    "unreadable": ("Sorry, I don't understand. Could you write in English?", "I can only read English, I'm afraid."),
    "pardon": ("Sorry, I did not understand that.",),
    "leave": (STOP,),
}


def phrase(line: Line, chance: Chance) -> str:
    return line.words if line.act == "tell" else chance.pick(PHRASES[line.act]).replace("{}", line.words)
