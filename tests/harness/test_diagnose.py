import json
from pathlib import Path

from support.clients import CALCULATE, stand_in
from support.commands import episodes, harness
from support.scripted_model import Status
from support.staged_runs import HOSTILE, run_of

ANSWER = {"reasoning": "It chose blue.", "fault": "agent", "ratings": {"tone": 5, "clarity": 2}}


def diagnose(run, server, *flags, model="openai/critic"):
    return harness("diagnose", run, "--judge", model, "--judge-base-url", server.url, "--attempts", 1, *flags)


def asked(server):
    return [request for request in server.requests if not request.is_check]


def test_a_diagnosis_is_stored_shown_as_model_labelled_and_changes_no_figure(provider):
    run = run_of("run.db", ["PF", "FU"])
    before = harness("show", run, "--json").json
    server = provider(lambda _: f"```json\n{json.dumps({**ANSWER, 'reasoning': HOSTILE})}\n```")
    done = diagnose(run, server)
    assert (done.status, "Diagnosed 3 episodes" in done.out, "unpriced" in done.out) == (0, True, True)
    assert [e.diagnosis and e.diagnosis.fault for e in episodes(run)] == [None, "agent", "agent", None]
    after = harness("show", run, "--json").json
    assert after.pop("diagnoses") == {
        "openai/critic": {"episodes": 3, "faults": {"agent": 2}, "ratings": ANSWER["ratings"]}
    }
    assert {**after, "diagnoses": {}} == before
    assert "Model-labelled by openai/critic" in harness("show", run).out
    transcript = harness("show", run, 0).out
    assert ("Diagnosis, model-labelled" in transcript, "\x1b" in transcript) == (True, False)
    system, case = (message["content"] for message in asked(server)[0].messages)
    assert "Paint what is asked." in system
    assert all(part in case for part in ("You want order A red.", "Shall I go ahead?", 'expected "red", got "blue"'))


def test_the_judge_is_not_sent_what_a_client_printed(provider):
    client = stand_in("cmd", CALCULATE, ["complain", "a private log line"])
    run = harness("--agent", client, "--limit", 1, "--json").json["run"]
    server = provider(lambda _: json.dumps(ANSWER))
    assert diagnose(run, server).status == 0 and "private log" in episodes(run)[0].output
    assert "private log" not in json.dumps(asked(server)[0].messages)


def test_only_another_model_or_rubric_asks_again(provider):
    run, ratings = run_of("run.db", "PF"), {"tone": 5, "clarity": 2, "Empathy": 4.0}
    server = provider(lambda _: json.dumps({**ANSWER, "ratings": ratings}))
    Path("rubric.txt").write_text("# Ours\nempathy: It notes how the customer feels: always.\n")
    assert diagnose(run, server, "--json").json["diagnosed"] == 2
    assert (diagnose(run, server, "--json").json["skipped"], len(asked(server))) == (2, 2)
    assert diagnose(run, server, "--json", model="openai/other").json["diagnosed"] == 2
    assert diagnose(run, server, "--json", "--rubric", "rubric.txt", model="openai/other").json["diagnosed"] == 2
    assert episodes(run)[0].diagnosis.ratings == {"empathy": 4}
    assert "how the customer feels: always." in asked(server)[-1].messages[0]["content"]


def test_an_outage_keeps_what_was_done_and_a_second_go_does_the_rest(provider):
    run = run_of("run.db", "F" * 10)
    failing = provider(lambda _: json.dumps(ANSWER) if len(failing.requests) <= 3 else Status(503))
    done = diagnose(run, failing, "--concurrency", 1)
    assert (done.status, "8 left" in done.out, len(asked(failing))) == (3, True, 7)
    result = diagnose(run, provider(lambda _: json.dumps(ANSWER)), "--json").json
    assert (result["diagnosed"], result["skipped"], result["left"]) == (8, 2, 0)


def test_an_answer_out_of_form_is_never_stored(provider):
    run = run_of("run.db", "F")
    answers = iter(
        [
            "OK",
            "Fine!",
            json.dumps({**ANSWER, "fault": None}),
            json.dumps({**ANSWER, "ratings": {"tone": 9, "clarity": 1}}),
        ]
    )
    done = diagnose(run, provider(lambda _: next(answers)))
    assert (done.status, "In 3 tries" in done.err, episodes(run)[0].diagnosis) == (3, True, None)


def test_bad_input_is_refused_before_any_episode_is_sent(provider):
    run, server = run_of("run.db", "F"), provider(lambda _: Status(401, "bad key"))
    Path("rubric.txt").write_text("tone: calm\njust be nice\n")
    assert diagnose(run, server, "--rubric", "rubric.txt").refused("line 2")
    assert diagnose(run, server, "--concurrency", 0).refused("--concurrency")
    assert diagnose(run_of("none.db", "U"), server).refused("no scored episode")
    assert diagnose(run, server).refused("--judge-key-var")
    assert not asked(server)
