import json
import re
from functools import cache
from importlib import import_module

import pytest

from support.commands import EVERYTHING, episodes, harness, only_in_ci
from tau_domains.catalog import find_source
from tau_domains.generation.bulletins import adjustments
from tau_domains.generation.chance import Chance
from tau_domains.generation.days import ago
from tau_domains.generation.handbook import figure
from tau_domains.generation.scenarios import Unfit
from tau_harness.authoring.check.task_rules import TaskRules
from tau_harness.grading.state_diff import differences

SEEDS = range(20 if EVERYTHING else 2)
pytestmark = pytest.mark.parametrize("name", ["retail", "airline"])


@cache
def hard(name, seed=0):
    source = find_source(name, "hard", seed=seed)
    return source, source.domain()


def outcomes(name, seed, agent, folder):
    path = folder / f"{agent}.db"
    harness("run", "--server", name, "--suite", "hard", "--seed", seed, "--agent", agent, "--out", path)
    return [(episode.outcome, episode.ending) for episode in episodes(path)]


@pytest.mark.parametrize("seed", SEEDS if EVERYTHING else [0])
def test_only_the_oracle_passes(name, seed, tmp_path, monkeypatch):
    monkeypatch.setattr(f"tau_domains.{name}.hard.tasks.COUNT", 3)
    assert outcomes(name, seed, "oracle", tmp_path) == [("passed", "customer_left")] * 3
    if seed < 3:
        assert outcomes(name, seed, "null", tmp_path) == [("failed", "customer_left")] * 3
        played = outcomes(name, seed, "baseline", tmp_path)
        assert [outcome for outcome, _ in played] == ["failed"] * 3
        assert "agent_error" not in [ending for _, ending in played]


@pytest.mark.parametrize("seed", SEEDS)
def test_refusing_everything_fails_and_so_does_granting_anything_that_is_ruled_out(name, seed):
    _, domain = hard(name, seed)
    kinds = import_module(f"tau_domains.{name}.hard.tasks").PLOT.kinds(domain)
    granted = 0
    for kind, user_id in zip(kinds.values(), domain.tables["users"], strict=False):
        try:
            scenario = kind(domain.open(), user_id, Chance(seed, user_id))
        except Unfit:
            continue
        goal = domain.after(scenario.actions)
        assert goal.changes()
        assert all(request.pushback for request in scenario.script.requests if not request.question)
        for action in scenario.declined:
            state = domain.after([action, *scenario.actions])
            assert differences(goal, state, exact=False, unordered=domain.unordered)
            granted += 1
    assert granted


@only_in_ci
def test_check_finds_nothing(name):
    source, domain = hard(name)
    flaws = TaskRules(domain).flaws
    assert [flaw for task in source.tasks(domain, count=20 if EVERYTHING else 5) for flaw in flaws(task)] == []


@only_in_ci
def test_the_splits_share_no_household_and_each_kind_comes_up(name):
    source, domain = hard(name)
    test, train = (source.tasks(domain, split, 15) for split in ("test", "train"))
    users = domain.tables["users"]
    seen = [{key for t in tasks for key in (t.customer, *users[t.customer]["household"])} for tasks in (test, train)]
    assert seen[0].isdisjoint(seen[1])
    assert len({task.kind for task in test}) == 5


@only_in_ci
def test_a_seed_gives_the_same_suite_and_a_restored_one_keeps_its_rules(name):
    source, domain = hard(name)
    assert source.domain().digest == domain.digest != hard(name, 1)[1].digest
    restored = find_source(name, "hard", seed=99).restored(domain.policy, json.loads(json.dumps(domain.tables)))
    assert source.tasks(restored, count=5) == source.tasks(domain, count=5)


def test_the_rules_object_to_any_other_amount(name):
    source, domain = hard(name)
    changed = set()
    for task in source.tasks(domain, count=10):
        db = domain.open()
        for action in task.actions:
            for key in {"refund", "fee", "fees", "amount", "charge", "credit"} & set(action.arguments):
                wrong = action.model_copy(update={"arguments": {**action.arguments, key: action.arguments[key] + 1}})
                assert domain.rules(db, wrong)
                negative = domain.call(db, action.name, {**action.arguments, key: -1})
                assert negative.status == "refused"
                changed.add(action.name)
            domain.call(db, action.name, action.arguments)
    assert len(changed) == 5


def test_every_figure_follows_from_what_the_search_tools_show(name):
    """Reads the handbook as the policy tells an agent to, with no look at the hidden figures."""
    _, domain = hard(name)
    db = domain.open()

    def found(query):
        numbers = list(json.loads(domain.call(db, "search_handbook", {"query": query}).text)["results"])
        articles = json.loads(domain.call(db, "read_articles", {"article_ids": numbers}).text)
        return [article for article in articles if article["status"] == "in force"]

    def standing(number):
        """The notices on an article or notice that have not been withdrawn."""
        notices = [notice for notice in found(number) if number in notice["text"]]
        return [n for n in notices if not any("withdrawn" in later["text"] for later in standing(n["article_id"]))]

    for key in [key for key in domain.tables["figures"] if not key.startswith("bulletins")][
        1 :: 1 if EVERYTHING else 3
    ]:
        topic, scope = key.split("/")
        title = f"{topic}: {scope}"
        (article,) = [a for a in found(title) if a["title"] == title and "corporate" not in a["text"]]
        texts = {"": article["text"]}
        for notice in standing(article["article_id"]):
            whole = " ".join([notice["text"], *(later["text"] for later in standing(notice["article_id"]))])
            texts[re.findall(r"\d{4}-\d\d-\d\d", whole)[-1]] = re.findall(r": ([^.]+)", whole)[-1]
        for day in (ago(500), *filter(None, texts)):
            text = texts[max(start for start in texts if start <= day)]
            assert re.search(rf"\b{figure(db, topic, scope, on=day)}\b", text)


def test_a_bulletin_says_all_that_it_tests(name):
    """Reads each bulletin's text back, and holds it against records on both sides of its conditions."""
    _, domain = hard(name)
    db, articles = domain.open(), domain.tables["articles"]
    notices = {key: article["text"] for key, article in articles.items() if article["title"] == "Notice"}
    lifted = {text.split()[0] for text in notices.values() if "is withdrawn" in text}
    standing = [text for key, text in notices.items() if key not in lifted]
    withdrawn = {text.split()[0] for text in standing if "is withdrawn" in text}
    edits = (re.fullmatch(r"In (\w+), the (\w+) condition now reads: (.+)\.", text) for text in standing)
    amended = {edit[1]: (["first", "second", "third"].index(edit[2]), edit[3]) for edit in edits if edit}
    for series in import_module(f"tau_domains.{name}.hard.terms").SERIES:
        texts = {key: a["text"] for key, a in articles.items() if a["title"] == f"Bulletin: {series.name}"}
        forms = [(feature, re.escape(feature.text).replace(r"\{\}", "(.+)")) for feature in series.features]

        def holds(clause, facts, forms=forms):
            [(feature, said)] = [(f, m[1]) for f, form in forms if (m := re.fullmatch(form, clause))]
            if not feature.unit:
                return facts[feature.name] in re.split(", | or ", said)
            return (facts[feature.name] >= int(re.search(r"\d+", said)[0])) == said.startswith("at least")

        chance, hits = Chance("facts"), 0
        for _ in range(20):
            facts, expected = {feature.name: chance.pick(feature.values) for feature in series.features}, {}
            for key in texts.keys() - withdrawn:
                rule, _, exception = texts[key].removesuffix(".").partition(". This does not apply if ")
                clauses = rule.partition(" if ")[2].split("; and ")
                if key in amended:
                    clauses[amended[key][0]] = amended[key][1]
                if all(holds(clause, facts) for clause in clauses) and not (exception and holds(exception, facts)):
                    expected[key] = int(re.search(r"\d+", rule)[0]) * (1 if rule.startswith("Add") else -1)
            assert adjustments(db, series.name, facts) == expected
            hits += len(expected)
        assert hits > 10


def test_case_notes_do_not_show_their_meaning(name):
    _, domain = hard(name)
    shown = json.loads(
        domain.call(domain.open(), "get_case_notes", {"user_id": next(iter(domain.tables["users"]))}).text
    )
    assert {tuple(note) for note in shown} == {("date", "by", "text")}


def test_the_handbook_tools_refuse_bad_input(name):
    _, domain = hard(name)
    db = domain.open()
    assert domain.call(db, "search_handbook", {"query": "fee", "page": 0}).status == "refused"
    assert domain.call(db, "read_articles", {"article_ids": ["KB0123"]}).status == "refused"
    assert json.loads(domain.call(db, "search_handbook", {"query": ""}).text) == {"matches": 0, "results": {}}
