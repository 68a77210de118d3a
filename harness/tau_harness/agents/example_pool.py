"""Play few-shot as tau1 does: each episode draws five conversations from a file of ready-made transcripts."""

import json
import re

from tau_domains.errors import InputError, warn
from tau_domains.generation.chance import Chance
from tau_domains.suites.checkout import CheckoutSource
from tau_domains.text_files import read_text
from tau_harness.config.settings import Settings
from tau_harness.results.runfile import is_run_file
from tau_harness.suites.benchmark import Benchmark, source_of

COUNT = 5
_KEY = "messages_display"


def read_pool(settings: Settings, benchmark: Benchmark) -> str:
    """Return the transcripts to draw from, as JSON, or "" if the run's examples are not in tau1's form."""
    if settings.agent_strategy != "few-shot" or not benchmark.suite.verbatim:
        return ""
    source, path = source_of(settings), settings.examples
    if path and not is_run_file(path) and re.match(rf'\s*\{{\s*"{_KEY}"', text := read_text(path)):
        try:
            pool = _transcripts(text)
        except ValueError as error:
            raise InputError(f"{path} cannot be read: {error}.") from None
    elif not path and isinstance(source, CheckoutSource) and source.examples_file:
        pool = source.read(source.examples_file, _transcripts)
    else:
        return ""
    customers = {task.customer for task in benchmark.tasks.values()}
    if shared := sum(not customers.isdisjoint(re.findall(r"\w+", transcript)) for transcript in pool):
        warn(
            f"{shared} of the {len(pool)} few-shot examples are about customers under test, and may give answers away. "
            "They are used, as upstream uses them. For unseen tasks, give --examples a run on other ones."
        )
    return json.dumps(pool)


def is_pool(examples: str) -> bool:
    """Tell a pool from examples that are a fixed part of the prompt, which start with a blank line."""
    return examples.startswith("[")


def draw(pool: list[str], chance: Chance) -> str:
    """Return the examples of one episode, to follow the policy."""
    return "".join(f"\n\nExample {number}:\n{text}" for number, text in enumerate(chance.shuffled(pool)[:COUNT], 1))


def _transcripts(text: str) -> list[str]:
    pool = []
    for number, line in enumerate(text.split("\n"), 1):
        try:
            if line.strip():
                pool.append("" + json.loads(line)[_KEY])
        except (ValueError, LookupError, TypeError, RecursionError):
            raise ValueError(f'line {number} is not of the form {{"{_KEY}": "..."}}') from None
    if not pool:
        raise ValueError("it holds no example")
    return pool
