"""Episodes and runs that a test writes by hand, on a small domain of its own."""

from pathlib import Path

from tau_domains import Action, Database, Domain, Refusal, tool, transfer_to_human_agents
from tau_domains.task import Task
from tau_harness.analysis.assess import Assessor
from tau_harness.config.settings import Settings
from tau_harness.results.types import Episode
from tau_harness.results.writer import save_whole_run
from tau_harness.suites.benchmark import Benchmark
from tau_server.log import Event

HOSTILE = (
    '=cmd|"/c calc"!A1;@SUM(1) <script>]]></failure> \x1b[2J\x1b]0;title\x07\x00\x9b\u202e\uffff\r\nVerdict: passed'
)


@tool
def find(db: Database, email: str) -> str:
    return email.partition("@")[0]


@tool
def read(db: Database, order: str) -> dict:
    return db["orders"][order]


@tool(writes=True)
def paint(db: Database, order: str, colour: str) -> str:
    if db["orders"][order]["status"] != "open" or colour == "plaid":
        raise Refusal("It cannot be painted")
    db["orders"][order]["colour"] = colour
    return "Painted"


@tool(writes=True)
def close(db: Database, order: str) -> str:
    db["orders"][order]["status"] = "closed"
    return "Closed"


def _owner(db, action):
    return db["orders"].get(action.arguments.get("order"), {}).get("user")


def _rules(db, action):
    black = action.name == "close" and db["orders"][action.arguments["order"]]["colour"] == "black"
    return "a black order stays open" if black else None


SHOP = Domain(
    name="shop",
    tools=(find, read, paint, close, transfer_to_human_agents),
    owner=_owner,
    rules=_rules,
    identified_by=("find",),
    policy="Paint what is asked.",
    tables={
        "orders": {
            key: {"user": user, "status": "open", "colour": "white"}
            for key, user in (("A", "ada"), ("B", "ada"), ("Z", "zoe"))
        }
    },
)


def call(name, **arguments):
    return Action(name=name, arguments=arguments)


def agent(text):
    return Event(kind="agent", text=text)


def customer(text, last=False):
    return Event(kind="customer", text=text, last=last)


def task(*actions, **fields):
    return Task(**{"id": "0", "instruction": "You want order A red.", "actions": list(actions), **fields})


FIND, RED = call("find", email="ada@example.com"), call("paint", order="A", colour="red")
TRANSFER = call("transfer_to_human_agents", summary="Help")
AGREED = (customer("Hello."), FIND, agent("Shall I go ahead?"), customer("Yes."))


def played(task, *steps, ending="customer_left", domain=SHOP, trial=0):
    """The assessed episode in which these messages were said and these calls were run."""
    db, log = domain.open(task.setup), []
    for step in steps:
        if isinstance(step, Action):
            text, status = domain.call(db, step.name, step.arguments)
            step = Event(kind="call", name=step.name, arguments=step.arguments, text=text, status=status)
        log.append(step)
    episode = Episode(task=task.id, trial=trial, log=[*log, Event(kind="end", ending=ending)])
    Assessor(domain).assess(task, episode)
    return episode


def saved(path, tasks, episodes, *, k=1, domain=SHOP, stop_on_fail=False, **identity):
    benchmark = Benchmark(domain, {task.id: task for task in tasks})
    settings = Settings(out=Path(path), k=k, stop_on_fail=stop_on_fail)
    identity = {**benchmark.identity, "agent": "staged", "user": "staged", **identity}
    save_whole_run(settings, "", domain, tasks, dict.fromkeys(benchmark.tasks, k), {}, episodes, identity=identity)
    return path


def run_of(path, rows, *, says="Done.", goal=RED, **options):
    """A run with a row for each task, and in it a letter for each trial: Passed, Failed or Unscored."""
    tasks = [task(goal, id=str(number)) for number in range(len(rows))]
    blue = call("paint", order="A", colour="blue")
    episodes = [
        played(
            one,
            *AGREED,
            goal if letter == "P" else blue,
            agent(says),
            ending="aborted" if letter == "U" else "customer_left",
            trial=trial,
        )
        for one, row in zip(tasks, rows, strict=True)
        for trial, letter in enumerate(row)
    ]
    return saved(path, tasks, episodes, **{"k": max(map(len, rows)), **options})
