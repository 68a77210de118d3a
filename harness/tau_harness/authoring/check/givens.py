"""Whether an agent can know each graded argument. These rules match words, and understand no sentence."""

import calendar
import json
import re
from collections.abc import Callable, Iterator
from functools import cache
from itertools import pairwise, product
from typing import Any

from tau_domains.database import Database, Tables
from tau_domains.domain import Domain
from tau_domains.script import Request
from tau_domains.task import Action, Task
from tau_harness.authoring.check.findings import Flaw
from tau_harness.authoring.check.links import Links, holds_records, leaves

Place = tuple[str | int, ...]
Differs = Callable[[Place, Any], bool | None]
"""Whether another value at this place in the arguments misses the goal. None if the tools or rules refuse it."""

_SPELLED = "zero one two three four five six seven eight nine ten eleven twelve"
_NUMBER = re.compile(r"\d+(?:,\d{3})*(?:\.\d+)?")
_DATE_OR_TIME = re.compile(r"(\d{4})-(0[1-9]|1[0-2])-(\d\d)|\d\d?:\d\d")
# Ways to pick one of a customer's records without naming it.
_BY_RELATION = re.compile(
    r"\boriginal|\bpaid\b|\b(?:same|other|another|default|usual|different) (?:\w+ )?(?:card|method|payment|account|one)"
)
_BY_RANK = re.compile(r"\b(?:(?:small|larg|low|high|old|new|lat|earli|cheap)(?:er|est)|most|least|last|all|every)\b")


def words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.casefold())


def names_in(text: str) -> list[str]:
    """List the words that could be an id or an email address, without the punctuation after them."""
    return [name for word in re.findall(r"[\w.+@-]+", text) if (name := word.rstrip(".+@-"))]


def values_in(result: str) -> list[str]:
    """List the words of a tool's result, without quotes or the punctuation after them."""
    return [value for word in re.findall(r'[^\s"]+', result) if (value := word.rstrip(".,"))]


def scenarios(task: Task) -> list[str]:
    """All that the customer can say: by the instruction, and by the script in each of its wordings."""
    if not (script := task.script):
        return [task.instruction]
    requests: list[Request] = list(script.requests)
    for request in requests:
        requests += [request.otherwise] if request.otherwise else []
    facts = [*script.identity, *script.background]
    facts += [fact for request in requests for fact in (*request.facts, *request.background, *request.changes)]
    fixed = [*(fact.say for fact in facts), *(request.pushback or "" for request in requests)]
    wordings = range(max(len(request.say) for request in requests))
    told = [" ".join([*fixed, *(request.say[i % len(request.say)] for request in requests)]) for i in wordings]
    return told if task.instruction == script.prose() else [task.instruction, *told]


class Givens:
    """What the domain tells every agent, whatever the task."""

    def __init__(self, domain: Domain) -> None:
        self.domain, self.links = domain, Links(domain.tables)
        self.policy_numbers = _numbers(domain.policy)
        documents = domain.search.documents if domain.search else ()
        self.documents = _phrase(" ".join(document.content for document in documents))
        self.told = cache(self._told)
        self.texts_in = cache(self._texts_in)
        self._names = cache(self._names_in)

    def named_in(self, task: Task, customer: str) -> list[str]:
        """The records of this customer's table whose id or email the scenario gives."""
        table = self.links.customers_table(customer)
        names = self._names(table) if table else {}
        said = names_in(" ".join(scenarios(task)).casefold())
        return [names[word] for word in said if word in names]

    def _names_in(self, table: str) -> dict[str, str]:
        """An id of digits alone is left out, since any number would pass for it."""
        return {
            name.casefold(): key
            for key, record in self.domain.tables[table].items()
            for name in (key, record.get("email"))
            if isinstance(name, str) and not name.isdigit()
        }

    def _told(self, tool: str) -> str:
        offered = self.domain.offered[tool]
        described = re.sub(r"(?i)for example [^\"]*", "", json.dumps(offered.schema, ensure_ascii=False))
        return _phrase(f"{self.domain.policy} {offered.description} {described}")

    def _texts_in(self, table: str) -> set[str]:
        return {text for path, texts in self.links.values.items() if path[0] == table for text in texts}


class Knowledge:
    """What an agent can know in one task."""

    def __init__(self, givens: Givens, task: Task, customer: str | None, db: Database) -> None:
        self._givens, self._task, self._db, self._customer = givens, task, db, customer
        links = givens.links
        self._scenarios = [(text.casefold(), set(words(text))) for text in scenarios(task)]
        self._table = next((name for name in givens.domain.tables if customer in db[name]), None)
        self._shared = links.shared_tables(self._table) if self._table else list(givens.domain.tables)
        self._records: Tables = links.around(db, customer or "", task.setup)
        self._seen = set(leaves(self._records))

    def learn(self, result: str) -> None:
        """A later call may use what an earlier one returned, such as a new id."""
        self._seen.update(values_in(result))

    def flaws(self, action: Action, others: set[Any], differs: Differs) -> Iterator[Flaw]:
        """`others` are all the values in the task's reference actions."""
        if self._givens.domain.unwrap(action) != action:
            return  # its arguments are another tool's, packed into one text
        for place, value in _values(action.arguments):
            name = ".".join(step for step in place if isinstance(step, str))
            shown = f"{action.name} has {name} {json.dumps(value, ensure_ascii=False)[:80]}"
            if isinstance(value, str):
                if (found := self._ungiven_text(action.name, value)) and differs(place, f"{value}x") is not False:
                    yield Flaw(found[0], f"{shown}, {found[1]}.", self._task.id)
                rivals = (rival for rival in self._unsettled(value) if rival not in others)
                if rival := next((rival for rival in rivals if differs(place, rival)), None):
                    yield Flaw("open_choice", f"{shown}, and nothing rules out {rival}.", self._task.id)
            elif type(value) in (int, float) and not self._follows(value, action) and differs(place, value + 1):
                yield Flaw("unclear_argument", f"{shown}, which no simple sum or product gives.", self._task.id)

    def _ungiven_text(self, tool: str, value: str) -> tuple[str, str] | None:
        givens, phrase, parts = self._givens, _phrase(value), set(words(value))
        if value in self._seen or any(value in givens.texts_in(table) for table in self._shared):
            return None
        if all(phrase in _phrase(text) for text, _ in self._scenarios) or phrase in givens.told(tool) or not parts:
            return None
        if phrase in givens.documents:
            return None
        if moment := _DATE_OR_TIME.match(value):
            told = moment[1] and all(_names_date(text, int(moment[2]), int(moment[3])) for text, _ in self._scenarios)
            return None if told else ("unclear_argument", "a date or time that the scenario does not name")
        if any(value in givens.texts_in(table) for table in givens.domain.tables):
            return "unclear_argument", "which only the records of other customers hold"
        if len(value) <= 3 and value.isalpha():  # such as the code of a state that is named in full
            return "unclear_argument", "which the scenario does not spell that way"
        known = set(words(" ".join(map(str, self._seen))))
        if all(parts <= said | known for _, said in self._scenarios):
            return "unclear_argument", "which would have to be pieced together"
        some = any(parts <= said | known for _, said in self._scenarios)
        return "ungiven_argument", f"which neither {'one wording of ' * some}the scenario nor the data gives"

    def _follows(self, value: float, action: Action) -> bool:
        """Amounts and counts are worked out, so one step of arithmetic on what is known is allowed."""
        records = [self._db[table][key] for table, key in self._givens.links.named_by(self._db, action.arguments)]
        held = {leaf for leaf in (*self._seen, *leaves(records)) if type(leaf) in (int, float)}
        counts = {len(item) for record in records for item in record.values() if isinstance(item, list)}
        for text, _ in self._scenarios:
            known = _numbers(text) | held | counts | self._givens.policy_numbers | {0}
            results = (result for a, b in product(known, known) for result in (a + b, a - b, a * b, a * b / 100))
            if value not in known and not any(abs(result - value) < 0.005 for result in results):
                return False
        return True

    def _unsettled(self, value: str) -> Iterator[str]:
        """The customer's other records of this kind that the scenario does not tell from this one."""
        if not (self._table and self._customer):
            return
        for field in self._db[self._table][self._customer].values():
            if (holds_records(field) or isinstance(field, list)) and value in field:
                nested = isinstance(field, dict)
                own = self._marks(value, field)
                for rival in field:
                    if isinstance(rival, str) and rival != value:
                        marks = own - self._marks(rival, field)
                        alike = not nested or all(mark.isdigit() for mark in marks)
                        if not all(_picks(text, said, marks, nested, alike) for text, said in self._scenarios):
                            yield rival

    def _marks(self, key: str, field: Any) -> set[str]:
        """The words by which a customer could name a record."""
        records = [field[key]] if isinstance(field, dict) else [t[key] for t in self._records.values() if key in t]
        text = " ".join([key, *(str(value) for _, value in _values(records))])
        dates = [(calendar.month_name[int(m)].lower(), int(d)) for _, m, d in _DATE_OR_TIME.findall(text) if m]
        days = {f"{name}{day}" for month, day in dates for name in (month, month[:3])}
        return days | set(words(re.sub(r"T?\d\d:\d\d(?::\d\d)?", " ", text)))  # a time is no day


def _picks(text: str, said: set[str], marks: set[str], nested: bool, alike: bool) -> bool:
    said = said | {word.removesuffix("s") for word in said} | {re.sub(r"(?<=\d)[a-z]{2}$", "", word) for word in said}
    said |= {first + second for first, second in pairwise(words(text))}  # "master card", "May 20"
    named = marks & said or {mark.lstrip("0") for mark in marks} & said
    return bool(named or (nested and _BY_RELATION.search(text)) or (alike and _BY_RANK.search(text)))


def _values(value: Any, place: Place = ()) -> Iterator[tuple[Place, Any]]:
    if isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _values(item, (*place, step))
    else:
        yield place, value


def _phrase(text: str) -> str:
    return f" {' '.join(words(text))} "


def _numbers(text: str) -> set[float]:
    said = set(words(text))
    spelled = {float(value) for value, word in enumerate(_SPELLED.split()) if word in said}
    return spelled | {float(number.replace(",", "")) for number in _NUMBER.findall(text)}


def _names_date(text: str, month: int, day: int) -> bool:
    name, number = rf"\b{calendar.month_abbr[month].lower()}[a-z]*\.?", rf"0?{day}(?:st|nd|rd|th)?\b"
    return bool(re.search(rf"{name} (?:the )?{number}|\b{number} (?:of )?{name}|\b0?{month}/0?{day}\b", text))
