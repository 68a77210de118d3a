"""A script: a task's scenario in the form that the scripted customer plays."""

from pydantic import BaseModel, ConfigDict, PositiveInt

CONFIG = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, defer_build=True)


class _Model(BaseModel):
    model_config = CONFIG


class Fact(_Model):
    """Something that the customer knows, and says when asked."""

    say: str
    """In the customer's own words."""
    cues: list[str] = []
    """Words or phrases in a question that ask for it. Each matches at the start of a word, in any letter case."""
    right: list[str] = []
    """Ways in which an agent may name the one value that this fact settles: ["4821", "Visa"]. Each matches whole words
    in any letter case. Offered a choice, the customer picks this. Give only what the customer would know, and never
    what the records or the policy decide, such as which version is the cheapest."""
    wrong: list[str] = []
    """Values that the customer knows to be wrong: ["PayPal", "ending in *"], where * stands for any number. A proposal
    that names one of them, and none of `right`, is corrected with `say`."""
    ranked: list[str] = []
    """The options that meet their criteria, best first, as an agent would list them: ["$42.50", "HAT001 and HAT002"].
    Offered a list with prices, the customer picks the best that is on it, which need not be the best of all."""
    limit: float | None = None
    """The most that they will pay. A proposal is corrected with `say` if it names amounts, all of them are higher, and
    it names none of `right`."""
    at_first: str | None = None
    """A vague or misremembered first answer. `say` follows when they are asked again, refused or asked to confirm.
    A mistake that only the records can settle belongs in `say`, with no `right` or `wrong`."""


class Request(_Model):
    """One thing that the customer wants. They see it through before they raise the next."""

    say: list[str]
    """How they raise it. Each trial picks one of these wordings, so all must hold the same facts."""
    facts: list[Fact] = []
    """Details told when asked. Any that are left are told before the customer agrees to anything."""
    background: list[Fact] = []
    """Never volunteered. Told when the agent asks or offers it ("I won't pay for an upgrade"), or to correct it. A
    detail that the opening gives goes here too, with `right` and `wrong` and no cues, so that it can be corrected."""
    change: Fact | None = None
    """A change of mind, told in place of the first yes. It supersedes the facts that have the same cues."""
    later_changes: list[Fact] = []
    """More changes of mind after `change`, each told in place of the next yes."""
    pushback: str | None = None
    """Their answer to the first refusal: a claim, true or false. They never give a request up without saying it. Give
    allowed requests one too, and fallbacks as often as forbidden ones, or their presence tells the two apart."""
    otherwise: "Request | None" = None
    """What they want if the refusal stands. It is told as "If that cannot be done: ..."."""
    question: bool = False
    """They only want an answer, so there is nothing to confirm."""
    parts: PositiveInt = 1
    """How many things `say` asks for at once. The customer has patience and confirmations enough for each."""

    @property
    def changes(self) -> list[Fact]:
        """Return every change of mind, in order."""
        return [self.change, *self.later_changes] if self.change else list(self.later_changes)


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
        lines += [f"If asked, you can say: {_quoted(fact)}" for fact in (*self.identity, *self.background)]
        lines.append("Raise these matters in order, each only when the one before has been dealt with.")
        lines += [f"{number}. {_prose(request)}" for number, request in enumerate(self.requests, 1)]
        lines.append(
            "Give all the details of a matter before you agree to anything. Turn down any offer that is not listed "
            "here. If the agent offers a human agent that you did not ask for, accept only if its rules require that."
        )
        return "\n".join(lines)


def _quoted(fact: Fact) -> str:
    if fact.at_first:
        return f'"{fact.at_first}" (and when asked again, refused or asked to confirm: "{fact.say}")'
    return f'"{fact.say}"'


def _prose(request: Request) -> str:
    parts = [f'"{request.say[0]}"']
    if request.facts:
        parts.append("Details, to give when asked: " + " ".join(map(_quoted, request.facts)))
    given = {fact.say for fact in request.facts}
    if more := dict.fromkeys(_quoted(fact) for fact in request.background if fact.say not in given):
        parts.append(f"Only if the agent asks, offers it or gets it wrong: {' '.join(more)}")
    for number, change in enumerate(request.changes):
        when = "next" if number else "first"
        parts.append(f'When {when} asked to confirm, do not say yes, but change your mind: "{change.say}"')
    if request.pushback:
        parts.append(f'If the agent refuses, press once: "{request.pushback}"')
    if request.otherwise:
        parts.append(f"If the agent still refuses, and only then: {_prose(request.otherwise)}")
    return " ".join(parts)
