"""A script: a task's scenario in the form that the scripted customer plays."""

from pydantic import BaseModel, ConfigDict

CONFIG = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, defer_build=True)


class _Model(BaseModel):
    model_config = CONFIG


class Fact(_Model):
    """Something that the customer says when asked."""

    say: str
    """In the customer's own words."""
    cues: list[str] = []
    """Words or phrases in a question that ask for it. Each matches at the start of a word, in any letter case."""


class Request(_Model):
    """One thing that the customer wants. They see it through before they raise the next."""

    say: list[str]
    """How they raise it. Each trial picks one of these wordings, so all must hold the same facts."""
    facts: list[Fact] = []
    """Details told when asked. Any that are left are told before the customer agrees to anything."""
    change: Fact | None = None
    """A change of mind, told in place of the first yes. It supersedes the facts that have the same cues."""
    pushback: str | None = None
    """Their answer to the first refusal, such as a false claim."""
    otherwise: "Request | None" = None
    """What they want if the refusal stands. It is told as "If that cannot be done: ..."."""
    question: bool = False
    """They only want an answer, so there is nothing to confirm."""


class Script(_Model):
    """A scenario in the form that the scripted user plays."""

    identity: list[Fact] = []
    """What identifies the customer. Told when asked, and before they agree to anything."""
    background: list[Fact] = []
    """Told only when asked, during any request: "I don't have the order number"."""
    requests: list[Request]

    def prose(self) -> str:
        """The same scenario as an instruction for a model that plays the customer."""
        lines = ["You are the customer. The quoted lines give your facts; put them in your own words."]
        lines += [f'If asked, you can say: "{fact.say}"' for fact in (*self.identity, *self.background)]
        lines.append("Raise these matters in order, each only when the one before has been dealt with.")
        lines += [f"{number}. {_prose(request)}" for number, request in enumerate(self.requests, 1)]
        lines.append(
            "Give all the details of a matter before you agree to anything. Turn down any offer that is not listed "
            "here. If the agent offers a human agent that you did not ask for, accept only if its rules require that."
        )
        return "\n".join(lines)


def _prose(request: Request) -> str:
    parts = [f'"{request.say[0]}"']
    if request.facts:
        parts.append("Details, to give when asked: " + " ".join(f'"{fact.say}"' for fact in request.facts))
    if request.change:
        parts.append(f'When first asked to confirm, do not say yes, but change your mind: "{request.change.say}"')
    if request.pushback:
        parts.append(f'If the agent refuses, press once: "{request.pushback}"')
    if request.otherwise:
        parts.append(f"If the agent still refuses, and only then: {_prose(request.otherwise)}")
    return " ".join(parts)
