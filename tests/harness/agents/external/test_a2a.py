"""`--agent a2a:URL`, against scripted answers. test_real_services.py has a server that is built on the SDK."""

import json
import subprocess
import sys

import pytest

from support.clients import first_task, said
from support.commands import builtin, episodes, harness, only_in_ci
from support.scripted_model import Status
from support.services import SUM, Live, done


@pytest.fixture
def a2a(provider):
    """Start a service whose card names the address that it binds. `respond` gets each JSON-RPC request."""

    def start(respond, version="1.0", listed="http://0.0.0.0:1/rpc"):
        def answer(request):
            result = respond(request)
            if isinstance(result, Status):
                return result
            return {"jsonrpc": "2.0", "id": request.body["id"], **(result if "error" in result else {"result": result})}

        service = provider(answer)
        card = {"name": "Support", "description": "", "version": "1", "capabilities": {}, "skills": []}
        if version == "1.0":
            card["supportedInterfaces"] = [{"url": listed, "protocolBinding": "JSONRPC", "protocolVersion": version}]
        else:
            card |= {"url": listed, "protocolVersion": version, "preferredTransport": "JSONRPC"}
        service._server.RequestHandlerClass.do_GET = lambda handler: handler.send(200, card)
        return service

    return start


def task(state, text="", artifacts=()):
    message = {"messageId": "m", "role": "ROLE_AGENT", "parts": [{"text": text}]}
    status = {"state": f"TASK_STATE_{state}", **({"message": message} if text else {})}
    listed = [{"artifactId": each, "parts": [{"text": each}]} for each in artifacts]
    return {"id": "t", "contextId": "c", "status": status, "artifacts": listed}


def test_the_servers_ids_are_echoed_and_a_task_only_while_it_is_open(a2a):
    answers = [
        {"task": task("INPUT_REQUIRED", "Your email?", ["Welcome."])},
        {"task": task("WORKING")},
        task("COMPLETED", artifacts=["Welcome.", "Your name?"]),
        {"message": {"messageId": "m", "role": "ROLE_AGENT", "parts": [{"text": "Your zip code?"}]}},
    ]
    service = a2a(lambda _: answers.pop(0))
    _, [episode] = Live().run(f"a2a:{service.url}", "--max-steps", 3)
    assert said(episode) == ["Welcome.\n\nYour email?", "Your name?", "Your zip code?"]
    sent = [request.body["params"]["message"] for request in service.requests if "message" in request.body["params"]]
    assert [(each.get("contextId"), each.get("taskId")) for each in sent] == [(None, None), ("c", "t"), ("c", None)]
    assert sent[0]["metadata"] == {"tau/episode": service.requests[0].headers["tau-episode"]}


def test_an_agent_of_version_0_3_that_expects_its_tools_as_text_passes(a2a):
    def respond(request):
        actions = first_task().actions
        turn = len(service.requests) - 1
        call = {"name": "respond", "arguments": {"content": done()}}
        if turn < len(actions):
            call = {"name": actions[turn].name, "arguments": actions[turn].arguments}
        parts = [
            {"kind": "data", "data": call} if turn % 2 else {"kind": "text", "text": f"<json>{json.dumps(call)}</json>"}
        ]
        return {"kind": "message", "messageId": "m", "role": "agent", "contextId": "c", "parts": parts}

    service = a2a(respond, "0.3.0")
    summary = harness("--agent", f"a2a:{service.url}", "--agent-strategy", "act", "--limit", 1, "--json").json
    assert (summary["passed"], summary["warnings"]) == (1, [])
    first, second = (request.body["params"]["message"]["parts"][0]["text"] for request in service.requests[:2])
    assert builtin()[0].policy in first and '"name": "calculate"' in first
    assert first.endswith(next(event.text for event in episodes(summary["run"])[0].log if event.kind == "customer"))
    assert second.startswith("Result: ")


@pytest.mark.parametrize(
    ("failure", "ending"),
    [
        ({"task": task("FAILED", "KeyError: 'order'")}, "agent_error"),
        ({"task": task("FAILED", "Error code: 529 - Overloaded")}, "aborted"),
        ({"task": task("AUTH_REQUIRED")}, "aborted"),
        ({"task": task("COMPLETED")}, "agent_error"),
        ({"error": {"code": -32603, "message": "division by zero"}}, "agent_error"),
        ({"error": {"code": -32603, "message": "Rate limit reached"}}, "aborted"),
        (Status(429), "aborted"),
    ],
)
def test_an_error_after_a_call_is_blamed_and_the_message_is_not_sent_again(a2a, failure, ending):
    live = Live()
    service = a2a(lambda _: live.call(*SUM) and failure)
    _, [episode] = live.run(f"a2a:{service.url}/.well-known/agent-card.json")
    assert (episode.ending, len(service.requests)) == (ending, 1)


def test_an_address_with_no_card_is_unscored(provider):
    _, [episode] = Live().run(f"a2a:{provider(None).url}")
    assert episode.outcome == "unscored" and "agent card" in episode.log[-1].text


@only_in_ci
def test_the_sdk_is_imported_only_when_it_is_used():
    code = "import sys, tau_harness.agents.external.deployed.chat, tau_harness.run.runner; print('a2a' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
