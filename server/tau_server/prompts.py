"""What agents are told, apart from a domain's own policy and tools. To an MCP client "the user" is its operator."""

ENDED = "This conversation is over. Stop here: make no more calls, and do not start another session unless told to."
NO_EPISODE = "No customer is waiting. Tell your operator, and stop."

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


def briefing(policy: str | None, *, messaging: bool) -> str:
    """The standing instructions for an agent that we did not write. `messaging` is for one that has only MCP."""
    role = _ROLE.format(follow=", and follow the policy below" if policy else "")
    parts = [role, _MESSAGING if messaging else _CHATTING]
    return "\n\n".join([*parts, _DATE, f"<policy>\n{policy}\n</policy>"] if policy else parts)


def opening(words: str) -> str:
    return f"The customer says:\n\n{words}"
