"""What agents are told, apart from a domain's own policy and tools. To an MCP client "the user" is its operator."""

ENDED = "This conversation is over. Stop here: make no more calls, and do not start another session unless told to."
NO_EPISODE = "No customer is waiting. Tell your operator, and stop."
ID_LABEL = "session_id: "

STILL_RUNNING = "The call is still running. Make exactly the same call again to get its result. It will not run twice."
STILL_TYPING = "The customer is still typing. Send exactly the same message again to get the reply. They read it once."
STILL_OPENING = "The customer is still typing. Make exactly the same call again."

# For a chat that serves several customers.
NEXT_CUSTOMER = (
    'This conversation is over. Another customer is waiting: call start_session now, with previous set to "{id}".'
)
CHAT_FINISHED = "This chat gets no more customers. Make no more calls, and tell your operator to look at the terminal."
LAST_CUSTOMER = f"This conversation is over. {CHAT_FINISHED}"
EARLIER_CUSTOMER = 'That id is of an earlier customer, so nothing was done. Your present customer has "{id}".'
UNFINISHED = "You have not finished with this customer, so go on where you stopped."
WHICH_CHAT = (
    "Call start_session again, with previous set to the id that it last gave you in this chat, "
    'or to "none" if it has given you none.'
)
UNKNOWN_CHAT = (
    "That id is not from this sitting of the harness. If you copied it rightly, this chat cannot go on: "
    "tell your operator to open a new chat, and stop."
)
TOO_MANY_CHATS = (
    "As many chats are serving customers as --concurrency allows ({count}). Tell your operator to finish one first, "
    "or to stop the harness and resume it. Then stop."
)

_ROLE = (
    "You are a customer-service agent. Serve one customer with the tools of the MCP server 'tau'{follow}. "
    "Do not use any other tool."
)
_DATE = "Any date or time that the policy gives is the present, and overrides any other date that you were told."
_MESSAGING = (
    "The customer reads only what you send with the message_customer tool, which returns their reply. Use it for "
    "every question, confirmation and answer. Nobody else will answer you, so go on without pausing until a result "
    "says that the conversation is over."
)
_CHATTING = "The person who writes to you is the customer. Your replies go to them as they are."
_ALONE = (
    "You cannot reach the customer, and nobody will answer you. You are given their ticket, and your tools work their "
    "device too. Go on without pausing until the ticket is dealt with, and then call the done tool."
)
_STEPS = "These steps solve the case. Take your own, and talk the customer through theirs."


def briefing(policy: str | None, *, messaging: bool, solo: bool = False, steps: str = "") -> str:
    """Return the standing instructions for an agent that we did not write.

    `messaging` is for one that has only MCP, `solo` for one with no customer, and `steps` are the answers, if given.
    """
    role = _ROLE.format(follow=", and follow the policy below" if policy else "")
    parts = [role, _ALONE if solo else _MESSAGING if messaging else _CHATTING]
    if policy:
        parts += [_DATE, f"<policy>\n{policy}\n</policy>"]
    if steps:
        parts += [_STEPS, f"<resolution_steps>\n{steps}\n</resolution_steps>"]
    return "\n\n".join(parts)


def opening(words: str, *, solo: bool = False) -> str:
    return f"{'The ticket' if solo else 'The customer'} says:\n\n{words}"
