"""The paper's methods for agents and users."""

import json
import subprocess
from pathlib import Path

import pytest

from support.commands import HARNESS, builtin, episodes, harness, only_in_ci, solving
from support.completions import said
from support.scripted_model import Status, by_model, in_turn, render

STOP = "###STOP###"
BRIEF = in_turn("Please help me.", STOP)


def task():
    return builtin()[1][0]


def run(server, *flags, roles=("agent", "user")):
    done = harness("--tasks", 0, "--json", *server.plays(*roles), *flags)
    return done, episodes(done.json["run"]) if done.out else None


def test_tool_calling_passes_with_the_policy_a_stable_prefix_and_the_published_temperatures(provider):
    server = provider(by_model(agent=in_turn(*solving(task())), user=BRIEF))
    done, [episode] = run(server)
    first, last = server.asked("agent")[0].body, server.asked("agent")[-1].body
    assert (done.status, episode.outcome) == (0, "passed")
    assert first["messages"][0]["content"] == builtin()[0].policy
    assert (last["messages"][:2], last["tools"]) == (first["messages"], first["tools"])
    assert (first["temperature"], server.asked("user")[0].body["temperature"]) == (0, 1)
    assert task().instruction in server.asked("user")[0].messages[0]["content"]
    assert task().instruction not in json.dumps(last)


def test_no_policy_and_max_steps(provider):
    server = provider(by_model(agent=in_turn([("calculate", {"expression": "1"})]), user=BRIEF))
    done, [episode] = run(server, "--no-policy", "--max-steps", 4)
    assert (episode.ending, episode.steps, done.json["identity"]["no_policy"]) == ("step_limit", 4, True)
    assert "Identify the customer" not in json.dumps(server.asked("agent")[0].body)


@pytest.mark.parametrize("strategy", ["react", "act"])
def test_the_text_strategies_work_on_a_model_without_tool_calling(provider, strategy):
    def written(step):
        name, arguments = ("respond", {"content": step}) if isinstance(step, str) else step[0]
        return f"Thought: a secret plan\nAction:\n```json\n{json.dumps({'name': name, 'arguments': arguments})}\n```"

    script = in_turn("Action: {broken", *map(written, solving(task())))
    agent = lambda request: Status(400, "tools are not supported") if request.tools else script(request)  # noqa: E731
    server = provider(by_model(agent=agent, user=BRIEF))
    assert run(server)[0].refused("--agent-strategy react")
    _, [episode] = run(server, "--agent-strategy", strategy)
    assert episode.outcome == "passed"
    assert [event.status for event in episode.log if event.kind == "call"][:2] == ["invalid", "ok"]
    assert ("Thought:" in server.asked("agent")[0].messages[0]["content"]) == (strategy == "react")
    assert "secret" not in json.dumps([request.body for request in server.asked("user")])


def test_an_action_that_the_servers_parser_made_into_a_call_is_still_an_action(provider):
    steps = [[("respond", {"content": step})] if isinstance(step, str) else step for step in solving(task())]
    server = provider(by_model(agent=in_turn(*steps), user=BRIEF))
    assert run(server, "--agent-strategy", "act")[1][0].outcome == "passed"
    assert not any("tool_calls" in message for message in server.asked("agent")[-1].messages)


@pytest.mark.parametrize(
    ("reply", "outcome", "words", "evidence"),
    [
        (said("length", reasoning_content="hm"), "failed", "max_tokens", "3 empty replies"),
        (said(reasoning_content="hm"), "failed", "only reasoning", "3 empty replies"),
        (said("content_filter"), "unscored", "content filter", "filter: finish reason content_filter"),
        (Status(424, "invalid sequence as part of ToolUse"), "failed", "could not parse", "garbled call: status 424"),
    ],
)
def test_an_ending_without_a_reply_gives_its_reason_and_evidence(provider, reply, outcome, words, evidence):
    done, [episode] = run(provider(by_model(agent=in_turn(solving(task())[0], reply), user=BRIEF)))
    recorded = episode.model_dump_json()
    assert (episode.outcome, words in recorded, evidence in recorded) == (outcome, True, True)
    assert any(words in warning for warning in done.json["warnings"]) == ("empty" in evidence)


@only_in_ci
def test_few_shot_examples_come_from_passed_episodes_of_other_tasks(provider):
    harness("--agent", "oracle", "--tasks", "0-2", "--out", "earlier.db")
    harness("--agent", "oracle", "--tasks", "0", "--out", "same.db")
    harness("--agent", "null", "--tasks", "1-2", "--out", "failed.db")
    server = provider(by_model(agent=in_turn(*solving(task())), user=BRIEF))
    assert run(server, "--agent-strategy", "few-shot", "--examples", "earlier.db")[1][0].outcome == "passed"
    prompt = server.asked("agent")[0].messages[0]["content"]
    assert [json.dumps(t.actions[0].arguments) in prompt for t in builtin()[1][:3]] == [False, True, True]
    for useless in ("same.db", "failed.db"):
        assert run(server, "--agent-strategy", "few-shot", "--examples", useless)[0].refused("not under test")


def test_few_shot_examples_never_have_the_customer_of_a_task_under_test(provider):
    call = {"function": {"name": "get_user_details", "arguments": {"user_id": task().customer}}}
    Path("examples.jsonl").write_text(json.dumps({"messages": [{"role": "assistant", "tool_calls": [call]}]}))
    done, _ = run(provider(BRIEF), "--agent-strategy", "few-shot", "--examples", "examples.jsonl")
    assert done.refused("not under test")


def test_a_few_shot_example_without_calls_is_used_unless_it_names_a_customer_under_test(provider):
    for who, used in (("somebody_1", True), (task().customer, False)):
        Path("examples.jsonl").write_text(json.dumps({"messages": [{"role": "user", "content": f"I am {who}."}]}))
        done, _ = run(provider(BRIEF), "--agent-strategy", "few-shot", "--examples", "examples.jsonl")
        assert done.status == (0 if used else 2)


def test_few_shot_examples_from_a_file_are_checked_for_the_answer_too(provider):
    action = task().actions[0]
    call = {"function": {"name": action.name, "arguments": json.dumps(action.arguments)}}
    sums = {"function": {"name": "calculate", "arguments": {"expression": "1"}}}
    lines = [{"role": "assistant", "content": "Héllo from a file", "tool_calls": [sums]}]
    lines += [{"role": "assistant", "tool_calls": [call]}, {"role": "user", "content": "From any task"}]
    text = "\r\n\r\n".join(json.dumps({"messages": [message]}, ensure_ascii=False) for message in lines)
    Path("examples.jsonl").write_bytes(text.encode("utf-8-sig"))
    server = provider(by_model(agent=in_turn("No."), user=BRIEF))
    run(server, "--agent-strategy", "few-shot", "--examples", "examples.jsonl")
    prompt = server.asked("agent")[0].messages[0]["content"]
    assert "Héllo from a file" in prompt
    assert json.dumps(action.arguments) not in prompt and "From any task" not in prompt
    Path("examples.jsonl").write_text('\n{"turns": []}')
    assert run(server, "--agent-strategy", "few-shot", "--examples", "examples.jsonl")[0].refused("line 2")


def anthropic(whole):
    whole["content"].insert(0, {"type": "thinking", "thinking": "hm", "signature": "SIGNED"})


def gemini(whole):
    whole["candidates"][0]["content"]["parts"][0]["thoughtSignature"] = "SIGNED"


def openai(whole):
    message = whole["choices"][0]["message"]
    message |= {"reasoning_content": "hm", "vendor_state": {"blob": "SIGNED"}}
    for call in message.get("tool_calls", []):
        call["extra_content"] = {"google": {"thought_signature": "CALL-MARK"}}


@only_in_ci
@pytest.mark.parametrize(
    ("model", "sign", "kept"),
    [
        ("anthropic/claude-sonnet-4-5", anthropic, lambda m: m["content"][0].get("signature") == "SIGNED"),
        ("gemini/gemini-3-pro-preview", gemini, lambda m: m["parts"][0].get("thoughtSignature") == "SIGNED"),
        (
            "openai/agent",
            openai,
            lambda m: (
                (m.get("vendor_state"), m.get("reasoning_content")) == ({"blob": "SIGNED"}, "hm")
                and all("CALL-MARK" in str(call.get("extra_content")) for call in m.get("tool_calls") or [])
            ),
        ),
    ],
    ids=["anthropic", "gemini", "openai"],
)
def test_a_server_that_rejects_a_history_without_its_signatures_is_satisfied(provider, model, sign, kept):
    script = in_turn("Who are you?", *solving(task()))

    def respond(request):
        if request.model == "user":
            return in_turn("Please help me.", "It is me.", STOP)(request)
        if not all(kept(m) for m in request.messages if m["role"] in ("assistant", "model")):
            return Status(400, f"a signature was lost: {request.messages[1:]}")
        whole, _ = render(request, script(request))
        sign(whole)
        return whole

    server = provider(respond)
    _, [episode] = run(server, "--agent", model, "--agent-base-url", server.url, roles=["user"])
    assert (episode.outcome, episode.verdict.reasons) == ("passed", [])
    last = [request for request in server.requests if request.model != "user"][-1]
    assert json.dumps(last.body).count("cache_control") == (2 if sign is anthropic else 0)


def customer_words(episode):
    return [event.text for event in episode.log if event.kind == "customer"]


@pytest.mark.parametrize(
    ("strategy", "reply"),
    [
        ("llm", f"<think>soon {STOP}</think>My zip is 19122"),
        ("llm", f"soon {STOP}</think>\nMy zip is 19122"),
        ("llm", f"My zip is 19122 <think>cut off {STOP}"),
        ("llm", f"<|channel>thought\nsoon {STOP}<channel|>My zip is 19122"),
        ("llm", f"[THINK]soon {STOP}[/THINK]My zip is 19122"),
        ("react", f"**Thought**\nsoon {STOP}\n\n**Response**\nMy zip is 19122"),
        ("react", f"Thought: soon {STOP}\n**Response:** My zip is 19122"),
        ("react", f"Thought: I got the agent's response: soon {STOP}\nResponse: My zip is 19122"),
        ("react", f"User Response: My zip is 19122\nThought: soon {STOP}"),
    ],
)
def test_a_users_reasoning_is_not_relayed_and_stops_nothing(provider, strategy, reply):
    server = provider(by_model(user=in_turn(reply, reply, f"Response: {STOP}" if strategy == "react" else STOP)))
    _, [episode] = run(server, "--agent", "null", "--user-strategy", strategy, roles=["user"])
    assert customer_words(episode) == ["My zip is 19122", "My zip is 19122", STOP]


@pytest.mark.parametrize("strategy", ["verify", "reflection"])
def test_a_checked_user_tries_again_when_its_reply_strays(provider, strategy):
    drafts = iter(["I invent things", "I keep to the script", STOP])

    def user(request):
        asked = request.messages[-1]["content"]
        if "true or false" in asked:
            return "False." if "I invent things" in asked else "True"
        return "OK" if request.is_check else "Stop inventing." if "what is wrong" in asked else next(drafts)

    server = provider(user)
    _, [episode] = run(server, "--agent", "null", "--user-strategy", strategy, roles=["user"])
    assert customer_words(episode) == ["I keep to the script", STOP]
    assert ("Stop inventing." in json.dumps([r.body for r in server.requests])) == (strategy == "reflection")
    assert episode.usage["user"].calls == len(server.asked("user"))


def test_personas_are_mixed_across_trials_and_leave_the_scenario_alone(provider):
    server = provider(BRIEF)
    _, played = run(server, "--agent", "null", "--persona", "Terse, slang", "-k", 4, roles=["user"])
    prompts = {request.messages[0]["content"] for request in server.asked("user")}
    assert sorted(episode.persona for episode in played) == ["slang", "slang", "terse", "terse"]
    assert len(prompts) == 2
    assert all(task().instruction in prompt for prompt in prompts)
    assert run(server, "--persona", "grumpy", roles=["user"])[0].refused("grumpy", "terse")


@pytest.mark.parametrize(("empties", "outcome"), [(1, "failed"), (2, "unscored")])
def test_an_empty_user_is_reminded_once(provider, empties, outcome):
    replies = iter([""] * empties + ["Hello", STOP])
    server = provider(lambda request: "OK" if request.is_check else next(replies))
    assert run(server, "--agent", "null", roles=["user"])[1][0].outcome == outcome
    assert "held no message" in server.asked("user")[1].messages[-1]["content"]


@only_in_ci
@pytest.mark.parametrize(("typed", "status"), [("hello\n\n/stop\n", 0), ("hello\n", 3)])
def test_a_person_can_play_the_customer(typed, status):
    command = [*HARNESS, "--user", "human", "--agent", "oracle", "--tasks", "0", "--json"]
    done = subprocess.run(command, input=typed, capture_output=True, text=True)
    assert (done.returncode, json.loads(done.stdout)["passed"]) == (status, int(not status))
    assert task().instruction.splitlines()[-1] in done.stderr
    assert "Agent: That is done." in done.stderr
