"""A setting does what it says, or is refused."""

import pytest

from support.commands import harness, only_in_ci
from tau_harness import evaluate


@only_in_ci
def test_domain_chooses_the_domain():
    assert harness("--domain", "Airline", "--agent", "null", "--limit", 1, "--json").json["domain"] == "airline"
    assert evaluate(domain="airline", server="airline", agent="null", limit=1).run == "runs/airline-002.db"
    assert harness("--domain", "nonsense").refused("nonsense")
    assert harness("--domain", "airline", "--server", "retail").refused("--domain", "--server")
    assert harness("--resume", "runs/airline-001.db", "--domain", "retail").refused("retail", "airline")


@pytest.mark.parametrize(
    ("same", "other"),
    [
        ("--user scripted", "--user human"),
        ("--split test", "--split train"),
        ("--max-steps 100", "--max-steps 99"),
        ("--suite builtin", "--suite tau1"),
        ("--domain retail", "--domain airline"),
    ],
)
def test_a_resumed_run_takes_the_default_that_it_used_and_no_other_value(same, other):
    run = evaluate(agent="null", limit=1).run
    assert harness("--resume", run, "-k", 2, "--json", *same.split()).json["scored"] == 2
    assert harness("--resume", run, *other.split()).refused("start a new run")


@pytest.mark.parametrize("flags", ["--judge nobody/none", "--judge-temperature 1", "--port 9000", "--agent-model x"])
def test_a_setting_that_would_do_nothing_is_refused(flags):
    assert harness(*flags.split()).refused(flags.split()[0], "is for")
