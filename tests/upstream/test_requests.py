"""On tau1 and tau3 we send the very requests that upstream's harnesses were recorded sending."""

import json
from collections import Counter
from pathlib import Path

import pytest

from support.banking import make_checkout
from support.commands import EVERYTHING, harness
from support.recorded_requests import checkouts, play, recorded_cases, recorded_requests, recorded_specs
from tau_domains.banking.source import BankingSource
from tau_domains.catalog import find_source
from tau_domains.suites import download, tau3_words
from tau_domains.suites.tau1 import Tau1Source
from tau_domains.suites.tau3 import Tau3Source
from tau_domains.suites.tau3_tools import Toolkit

DOMAINS = ("retail", "airline")
GROUPS = [
    *(("tau1", domain, strategy) for domain in DOMAINS for strategy in ("tool-calling", "act", "react")),
    *(("tau3", domain, "tool-calling") for domain in DOMAINS),
]
SAMPLE = [("tau1", "airline", "tool-calling"), ("tau1", "retail", "react"), ("tau3", "retail", "tool-calling")]


def cases_of(reference, *group):
    return [case for case in recorded_cases(reference) if (case["suite"], case["domain"], case["strategy"]) == group]


def said(case, role, position=0):
    return case["requests"][role]["last"]["messages"][position]["content"]


def words_in_recordings(reference, source):
    """What a source would read from upstream's Python files, cut out of one recorded episode for each text."""
    first, domain = cases_of(reference, source.suite, source.name, "tool-calling")[0], source.domain()
    specs = recorded_specs(first, "agent")
    texts = source.tools_text("agent", specs, "the recording")
    if source.suite == "tau1":
        scenario = next(task for task in source.tasks(domain) if task.id == str(first["task"])).instruction
        texts["user"] = said(first, "user").replace(scenario, "{scenario}")
        listed = json.dumps([{"type": "function", "function": spec} for spec in specs])
        for strategy in ("act", "react"):
            prompt = said(cases_of(reference, "tau1", source.name, strategy)[0], "agent")
            texts[f"{strategy}_instruction"] = prompt.split(listed)[1]
        return texts
    judged = next(case for case in recorded_cases(reference) if "judge" in case["requests"])
    question = said(judged, "judge", 1)
    before, after = question.split("assistant: ")[0], question.rpartition("###STOP###")[2]
    return texts | {
        "agent": said(first, "agent").replace(domain.policy, "{policy}"),
        "judge": said(judged, "judge"),
        "judge_case": f"{before}{{conversation}}{after.partition('[')[0]}{{assertions}}{after.rpartition(']')[2]}",
    }


def compare(provider, cases, data, *flags):
    """Assert that the rewards and the requests are upstream's, and count the requests by role."""
    sent, episodes = play(provider, cases, "--data", data, "--wording", "upstream", *flags)
    same = Counter()
    for case in cases:
        task = str(case["task"])
        assert episodes[task].outcome == ("passed" if case["reward"] else "failed"), case["case"]
        assert sent[task].keys() <= case["requests"].keys()
        for role in case["requests"]:
            if role == "judge" and not case["reward"] and not sent[task][role]:
                continue  # it had failed already
            expected = recorded_requests(case, role)
            assert sent[task][role] == expected, (case["case"], role)
            assert json.dumps(sent[task][role]) == json.dumps(expected), "the order of keys differs"
            same[role] += len(expected)
    print(f"identical requests: {dict(same)}")
    return same


@pytest.mark.parametrize("group", GROUPS if EVERYTHING else SAMPLE, ids="-".join)
def test_the_recorded_requests_are_sent_given_the_recorded_words(group, reference, provider, monkeypatch):
    for kind in (Tau1Source, Tau3Source):
        monkeypatch.setattr(kind, "word_files", lambda _source: [])
        monkeypatch.setattr(kind, "read_words", lambda source: words_in_recordings(reference, source))
    cases = cases_of(reference, *group)
    if not EVERYTHING:
        cases = [case for case in cases if "judge" in case["requests"]] or cases[-2:]
    assert compare(provider, cases, reference / group[0])["agent"] > 0


def test_the_groups_hold_all_970_requests(reference):
    cases = [case for group in GROUPS for case in cases_of(reference, *group)]
    assert len(cases) == 47
    roles = [(case, role) for case in cases for role in case["requests"] if role != "judge" or case["reward"]]
    assert sum(len(case["requests"][role]["lengths"]) for case, role in roles) == 970


@pytest.mark.parametrize("group", GROUPS, ids="-".join)
def test_the_recorded_requests_are_sent_from_a_real_checkout(group, reference, provider):
    assert compare(provider, cases_of(reference, *group), checkouts() / group[0])["agent"] > 0


def test_telecoms_254_requests_are_sent_from_a_real_checkout(reference, provider):
    cases = cases_of(reference, "tau3", "telecom", "tool-calling")
    assert (len(cases), compare(provider, cases, checkouts() / "tau3").total()) == (6, 254)


def test_telecoms_requests_are_sent_given_the_recorded_words(reference, provider, monkeypatch):
    cases = cases_of(reference, "tau3", "telecom", "tool-calling")

    def words(source):
        tools = source.tools_text("customer", recorded_specs(cases[0], "user"), "the recording")
        return words_in_recordings(reference, source) | tools

    monkeypatch.setattr(Tau3Source, "word_files", lambda _source: [])
    monkeypatch.setattr(Tau3Source, "read_words", words)
    assert compare(provider, cases if EVERYTHING else cases[:1], reference / "tau3")["user"] > 0


def compare_banking(provider, cases, data):
    return sum(compare(provider, [case], data, "--retrieval", case["retrieval"]).total() for case in cases)


def test_bankings_61_requests_are_sent_from_a_real_checkout(reference, provider):
    cases = cases_of(reference, "tau3", "banking", "tool-calling")
    assert (len(cases), compare_banking(provider, cases, checkouts() / "tau3")) == (6, 61)


def test_bankings_requests_are_sent_given_the_recorded_words(reference, tmp_path, provider, monkeypatch):
    retail = find_source("retail", "tau3", reference / "tau3")
    prompts = {name: text for name, text in words_in_recordings(reference, retail).items() if name != "agent_tools"}
    read = BankingSource.read
    # The checkout is made of the recorded docstrings, and has no files of prompts.
    monkeypatch.setattr(BankingSource, "word_files", lambda _source: [])
    monkeypatch.setattr(
        BankingSource,
        "read",
        lambda source, name, parse: (
            prompts if name in (tau3_words.AGENT_FILE, tau3_words.JUDGE_FILE) else read(source, name, parse)
        ),
    )
    cases = cases_of(reference, "tau3", "banking", "tool-calling")
    chosen = cases if EVERYTHING else [case for case in cases if case["retrieval"] == "golden_retrieval"]
    assert compare_banking(provider, chosen, make_checkout(reference, tmp_path / "tau3")) == (61 if EVERYTHING else 16)


@pytest.mark.parametrize("mode", ["solo", "plan"])
def test_telecoms_other_modes_have_upstreams_prompts_from_a_real_checkout(mode, provider):
    server, data = provider(lambda request: "###STOP###" if request.model == "user" else [("done", {})]), checkouts()
    flags = ["--server", "telecom", "--suite", "tau3", "--data", data / "tau3", "--mode", mode, "--limit", 1]
    for role in ("agent",) if mode == "solo" else ("agent", "user"):
        flags += [f"--{role}", f"openai/{role}", f"--{role}-base-url", f"{server.url}/v1"]
    done = harness(*flags, "--json")
    assert (done.status, done.json["identity"]["wording"]) == (0, "upstream")
    assert ("<resolution_steps>" in done.json["identity"]["prompts"]["agent"]) == (mode == "plan")
    if mode == "solo":
        last = server.requests[-1]
        assert [message["role"] for message in last.messages] == ["system"]
        assert (len(last.tools), last.tools[-1], last.body["tool_choice"]) == (44, (None, "done"), "required")


@pytest.mark.parametrize(
    ("suite", "domain"),
    [*((s, d) for s in ("tau1", "tau3") for d in DOMAINS), ("tau3", "telecom"), ("tau3", "banking")],
)
def test_every_file_with_words_has_a_checksum(suite, domain):
    source = find_source(domain, suite)
    assert {*source.word_files(), source.examples_file} - {None} <= download.checksums(suite).keys()


@pytest.mark.parametrize("suite", ["tau1", "tau3"])
def test_the_checksums_are_those_of_a_real_checkout(suite):
    checkout, known = checkouts() / suite, download.checksums(suite)
    assert all(Path(checkout, name).is_file() for name in known)
    assert download.altered(suite, "retail", checkout, also=known) == []


def test_the_tools_of_telecom_and_banking_are_read_as_recorded(reference):
    source = find_source("retail", "tau3", checkouts() / "tau3")
    telecom, banking = "src/tau2/domains/telecom", "src/tau2/domains/banking_knowledge"
    search = {"bm25": ["KBSearch"], "bm25_grep": ["KBSearch", "Grep"], "grep_only": ["Grep"]}
    toolkits = {
        ("telecom", "agent"): Toolkit(f"{telecom}/tools.py", "TelecomTools"),
        ("telecom", "user"): Toolkit(
            f"{telecom}/user_tools.py", "TelecomUserTools", (f"{telecom}/user_data_model.py",)
        ),
        ("banking", "agent"): Toolkit(f"{banking}/tools.py", "KnowledgeTools"),
        ("banking", "user"): Toolkit(f"{banking}/tools.py", "KnowledgeUserTools"),
    }
    for (domain, role), toolkit in toolkits.items():
        specs, cases = source.read_toolkit(toolkit), cases_of(reference, "tau3", domain, "tool-calling")
        assert len(cases) == 6
        for case in cases:
            recorded, read = recorded_specs(case, role), specs
            if (domain, role) == ("banking", "user"):  # each task gives the customer some of them
                read = [spec for spec in specs if spec["name"] in (one["name"] for one in recorded)]
            elif domain == "banking":
                mixins = [f"{name}Mixin" for name in search.get(case["retrieval"], ())]
                kits = [Toolkit(f"{banking}/retrieval_mixins.py", mixin) for mixin in mixins]
                read = [spec for kit in kits for spec in source.read_toolkit(kit)] + specs
            assert json.dumps(read) == json.dumps(recorded), case["case"]


def test_the_solo_and_plan_prompts_are_read_from_a_real_checkout():
    source = find_source("retail", "tau3", checkouts() / "tau3")
    solo, plan = (source.read(tau3_words.AGENT_FILE, read) for read in (tau3_words.solo_texts, tau3_words.plan_texts))
    assert "`done`" in solo["agent_solo"]
    assert solo["agent_solo"].endswith("{policy}\n</policy>\n<ticket>\n{ticket}\n</ticket>")
    assert plan["agent_plan"].endswith("<resolution_steps>\n{steps}\n</resolution_steps>")
    assert "user" in plan["plan_step_customer"]
    assert "user" not in plan["plan_step_agent"]
    (done,) = source.read_toolkit(tau3_words.DONE)
    assert (done["name"], done["parameters"]["properties"]) == ("done", {})
